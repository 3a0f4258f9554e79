//! From a field's path to its place in a document. JSON is YAML, so one parser serves both.

use serde_saphyr::granit_parser::{Event, Parser};

use crate::diagnostic::{FieldPath, Step};

/// The offset of the field. If it is absent, or comes through an alias, that of its nearest written parent.
pub fn offset_of(document: &str, field: &FieldPath) -> usize {
    let events = Parser::new_from_str(document).map_while(Result::ok);
    let mut events = events
        .filter(|(event, _)| {
            !matches!(event, Event::StreamStart | Event::DocumentStart(..) | Event::Comment(..) | Event::Anchor(..))
        })
        .map(|(event, span)| (event, (span.start.line(), span.start.col() + 1)));
    let Some((mut node, mut place)) = events.next() else { return 0 };
    for step in field.steps() {
        let child = match (&node, step) {
            (Event::MappingStart(..), Step::Field(name) | Step::Key(name)) => value_of(name, &mut events),
            (Event::SequenceStart(..), Step::Index(index)) => item_at(*index, &mut events),
            _ => None,
        };
        let Some(child) = child else { break };
        (node, place) = child;
    }
    offset_at(document, place.0, place.1)
}

/// An event, with its line and column.
type Placed<'a> = (Event<'a>, (usize, usize));

/// The start of the value, at the place of its key.
fn value_of<'a>(name: &str, events: &mut impl Iterator<Item = Placed<'a>>) -> Option<Placed<'a>> {
    loop {
        let (key, place) = events.next().filter(|(event, _)| !matches!(event, Event::MappingEnd))?;
        skip(&key, events);
        let (value, _) = events.next()?;
        if matches!(&key, Event::Scalar(text, ..) if text == name) {
            return Some((value, place));
        }
        skip(&value, events);
    }
}

fn item_at<'a>(index: usize, events: &mut impl Iterator<Item = Placed<'a>>) -> Option<Placed<'a>> {
    for _ in 0..index {
        let (item, _) = events.next().filter(|(event, _)| !matches!(event, Event::SequenceEnd))?;
        skip(&item, events);
    }
    events.next().filter(|(event, _)| !matches!(event, Event::SequenceEnd))
}

/// Passes over the rest of the node that begins with `start`.
fn skip<'a>(start: &Event<'_>, events: &mut impl Iterator<Item = Placed<'a>>) {
    let nesting = |event: &Event<'_>| match event {
        Event::MappingStart(..) | Event::SequenceStart(..) => 1,
        Event::MappingEnd | Event::SequenceEnd => -1,
        _ => 0,
    };
    let mut depth = nesting(start);
    while depth > 0 {
        depth += events.next().map_or(-1, |(event, _)| nesting(&event));
    }
}

/// Lines and columns count from 1.
pub fn offset_at(text: &str, line: usize, column: usize) -> usize {
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let before = text[start..].chars().take_while(|c| *c != '\n').take(column.saturating_sub(1));
    start + before.map(char::len_utf8).sum::<usize>()
}
