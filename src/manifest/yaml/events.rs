//! The parser's events for one document, with the slips that go-yaml forgives forgiven.

use std::{borrow::Cow, ops::Range};

use granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput};

use super::{Fault, line_end, line_start};

/// Within the 128 levels that the JSON parser takes.
pub const MAX_DEPTH: usize = 120;
/// Each costs another pass over the document.
const MAX_REPAIRS: usize = 200;
/// Stands for `\'`, and is as long. Unicode has not assigned it.
const ESCAPED_QUOTE: &str = "\u{378}";
/// Stands for a lone `-` within brackets, as in `[cat, -]`.
const DASH: &str = "x";

pub struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Before any repair.
    text: &'a str,
    has_escaped_quotes: bool,
}

pub enum Stop {
    Syntax(ScanError),
    Fault(Fault),
}

impl Stop {
    pub fn at(at: usize, message: impl Into<String>) -> Self {
        Self::Fault(Fault {
            at,
            message: message.into(),
        })
    }
}

impl<'a> Events<'a> {
    /// The next that starts or ends a node, or ends the text.
    pub fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Stop> {
        loop {
            let Some(next) = self.parser.next_event() else {
                return Ok((Event::StreamEnd, 0..0));
            };
            let (mut event, span) = next.map_err(Stop::Syntax)?;
            match &mut event {
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => continue,
                Event::Scalar(text, ..) if span.slice(self.text) == Some("-") && text == DASH => {
                    *text = "-".into()
                }
                Event::Scalar(text, ..) if self.has_escaped_quotes => {
                    *text = text.replace(ESCAPED_QUOTE, "'").into()
                }
                _ => {}
            }
            return Ok((event, span.byte_range().unwrap_or_default()));
        }
    }
}

/// Each repair keeps every byte in its place, so offsets hold for `text` itself.
pub fn read<T>(text: &str, build: impl Fn(&mut Events<'_>) -> Result<T, Stop>) -> Result<T, Fault> {
    let (mut repaired, mut passes) = (Cow::Borrowed(text), 0);
    loop {
        let options = granit_parser::options! { emit_comments: false };
        let has_escaped_quotes = passes > 0 && !text.contains(ESCAPED_QUOTE);
        let error = match build(&mut Events {
            parser: Parser::new_from_str_with_options(&repaired, options),
            text,
            has_escaped_quotes,
        }) {
            Ok(whole) => return Ok(whole),
            Err(Stop::Fault(fault)) => return Err(explained(text, fault)),
            Err(Stop::Syntax(error)) => error,
        };
        let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
        let is_safe = |(_, with): &(_, String)| {
            passes < MAX_REPAIRS && !(with == ESCAPED_QUOTE && text.contains(with))
        };
        match repair(&repaired, at, error.kind()).filter(is_safe) {
            Some((range, with)) => repaired.to_mut().replace_range(range, &with),
            None => {
                return Err(explained(
                    text,
                    Fault {
                        at,
                        message: format!("invalid YAML: {}", error.info()),
                    },
                ));
            }
        }
        passes += 1;
    }
}

fn repair(text: &str, at: usize, kind: &ErrorKind) -> Option<(Range<usize>, String)> {
    let rest = text.get(at..)?;
    let (range, with) = match kind {
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => {
            let length = rest.find(['\r', '\n']).unwrap_or(rest.len());
            (0..length, " ".repeat(length))
        }
        // Files that were joined with `cat` each bring their own.
        ErrorKind::BomInsideDocument if rest.starts_with('\u{feff}') => (0..3, "\n\n\n".into()),
        ErrorKind::UnknownQuotedScalarEscape => {
            let is_escape = |at: &usize| {
                rest[..*at]
                    .bytes()
                    .rev()
                    .take_while(|byte| *byte == b'\\')
                    .count()
                    % 2
                    == 0
            };
            let escape = rest
                .match_indices("\\'")
                .map(|(at, _)| at)
                .find(is_escape)?;
            (escape..escape + 2, ESCAPED_QUOTE.into())
        }
        _ if rest.starts_with('-') && rest[1..].starts_with([',', ']', '}']) => (0..1, DASH.into()),
        _ => return None,
    };
    Some((at + range.start..at + range.end, with))
}

/// The parser stumbles within a line of the commonest causes, and names none of them.
fn explained(text: &str, fault: Fault) -> Fault {
    let at = text.floor_char_boundary(fault.at);
    let (start, end) = (line_start(text, at), line_end(text, at));
    let near = line_start(text, start.saturating_sub(1))..line_end(text, end);
    // One line may hold a whole List, so each is searched once, and not again for every match in it.
    let in_a_line = |find: fn(&str) -> Option<usize>| {
        let mut start = near.start;
        text[near.clone()].split_inclusive('\n').find_map(|line| {
            start += line.len();
            Some(start - line.len() + find(line)?)
        })
    };
    if let Some(at) = in_a_line(template_as_a_value) {
        Fault {
            at,
            message: crate::text::UNRENDERED.into(),
        }
    } else if let Some(at) = in_a_line(indenting_tab) {
        Fault {
            at,
            message: "invalid YAML: a tab cannot indent; replace it with spaces".into(),
        }
    } else if let Some(at) = in_a_line(|line| line.find('\u{a0}')) {
        Fault {
            at,
            message: "invalid YAML: this is a no-break space, as web pages have; type a plain one"
                .into(),
        }
    } else {
        fault
    }
}

fn template_as_a_value(line: &str) -> Option<usize> {
    let bare = line.split(['"', '\'', '#']).next()?;
    bare.match_indices("{{").map(|(at, _)| at).find(|at| {
        let before = bare[..*at].trim_end();
        before.is_empty() || before.ends_with([':', '-'])
    })
}

fn indenting_tab(line: &str) -> Option<usize> {
    let tab = line.find('\t')?;
    matches!(line[..tab].trim(), "" | "-").then_some(tab)
}
