//! Where each part of a document is written. JSON is YAML, so one parser serves both.

use std::ops::Range;

use granit_parser::{Event, StructureStyle};
use serde_json::Value;

use super::{
    events::{self, Events, MAX_DEPTH, Stop},
    scalar,
};
use crate::diagnostic::{FieldPath, Step};

pub struct Node {
    /// That of a block ends with its last value. An absent value's is empty, and comes just after the colon.
    pub span: Range<usize>,
    pub anchor: Option<usize>,
    pub is_flow: bool,
    pub content: Content,
}

pub enum Content {
    Scalar,
    Alias(usize),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

pub struct Entry {
    /// Absent for a merge.
    pub key: Option<String>,
    pub start: usize,
    pub value: Node,
}

impl Node {
    pub fn parse(text: &str) -> Option<Self> {
        events::read(text, |events| Self::read(text, events.next()?, events, 0)).ok()
    }

    /// The offset of the field. If it is absent, or comes through an alias, that of its nearest written parent.
    pub fn offset_of(&self, field: &FieldPath) -> usize {
        let (mut node, mut offset) = (self, self.span.start);
        for step in field.steps() {
            let child = match (&node.content, step) {
                (Content::Map(entries), Step::Field(name) | Step::Key(name)) => entries
                    .iter()
                    .rfind(|entry| entry.key.as_deref() == Some(name))
                    .map(|entry| (&entry.value, entry.start)),
                (Content::List(items), Step::Index(index)) => {
                    items.get(*index).map(|item| (item, item.span.start))
                }
                _ => None,
            };
            let Some(child) = child else { break };
            (node, offset) = child;
        }
        offset
    }

    fn read(
        text: &str,
        (event, mut span): (Event<'_>, Range<usize>),
        events: &mut Events<'_>,
        depth: usize,
    ) -> Result<Self, Stop> {
        let (anchor, mut items, mut entries) = (event.anchor_id(), Vec::new(), Vec::new());
        let leaf = |span, content| {
            Ok(Self {
                span,
                anchor,
                is_flow: false,
                content,
            })
        };
        let (is_map, is_flow) = match event {
            Event::Scalar(..) => return leaf(span, Content::Scalar),
            Event::Alias(anchor) => return leaf(span, Content::Alias(anchor)),
            Event::SequenceStart(style, ..) if depth < MAX_DEPTH => {
                (false, style == StructureStyle::Flow)
            }
            Event::MappingStart(style, ..) if depth < MAX_DEPTH => {
                (true, style == StructureStyle::Flow)
            }
            _ => return Err(Stop::at(span.start, "there is no node here")),
        };
        loop {
            let next = events.next()?;
            if matches!(next.0, Event::SequenceEnd | Event::MappingEnd) {
                span.end = if is_flow {
                    text[next.1.start..]
                        .find([']', '}'])
                        .map_or(next.1.end, |at| next.1.start + at + 1)
                } else {
                    span.end
                };
                let content = if is_map {
                    Content::Map(entries)
                } else {
                    Content::List(items)
                };
                return Ok(Self {
                    span,
                    anchor,
                    is_flow,
                    content,
                });
            }
            let key = is_map.then(|| key_of(&next.0)).flatten();
            let first = Self::read(text, next, events, depth + 1)?;
            if !is_map {
                span.end = first.span.end;
                items.push(first);
                continue;
            }
            let mut value = Self::read(text, events.next()?, events, depth + 1)?;
            if value.span.is_empty() {
                let colon =
                    first.span.end + text[first.span.end..].find(':').map_or(0, |at| at + 1);
                value.span = colon..colon;
            }
            span.end = value.span.end;
            entries.push(Entry {
                key,
                start: first.span.start,
                value,
            });
        }
    }
}

fn key_of(event: &Event<'_>) -> Option<String> {
    let (text, style) = event
        .scalar()
        .filter(|(text, style)| !scalar::is_merge(text, *style))?;
    match scalar::resolve(text.into(), style, event.tag()).ok()? {
        Value::String(key) => Some(key),
        other => Some(other.to_string()),
    }
}
