//! The parser's events for one document.
//!
//! go-yaml accepts a few things that the standard forbids, so manifests in the wild have them.
//! When the parser stops at one, [`read`] replaces it in a copy of the text, and starts again. A
//! replacement is as long as what it replaces, so every offset holds for the original text.

use std::{borrow::Cow, ops::Range};

use granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput};

use super::{ParseProblem, line_end, line_start};
use crate::text::UNRENDERED;

/// Within the 128 levels that the JSON parser takes.
pub const MAX_DEPTH: usize = 120;
/// Each repair costs another pass over the document.
const MAX_REPAIRS: usize = 200;
/// Stands in for `\'`. Unicode has not assigned this character.
const QUOTE_PLACEHOLDER: &str = "\u{378}";
/// Stands in for a lone `-` within brackets, as in `[cat, -]`.
const DASH_PLACEHOLDER: &str = "x";

/// One pass of the parser over a document, with the placeholders turned back.
pub struct EventReader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The text before any repair.
    original: &'a str,
    may_have_quote_placeholders: bool,
}

/// An event, and the bytes of the document that it came from.
pub struct SpannedEvent<'a> {
    pub event: Event<'a>,
    pub span: Range<usize>,
}

/// Why a pass over a document ended early.
pub enum YamlError {
    /// The parser stopped. A repair may get past this.
    Syntax(ScanError),
    /// The syntax is sound, but it has no meaning as JSON.
    Invalid(ParseProblem),
}

impl YamlError {
    pub fn invalid(offset: usize, message: impl Into<String>) -> Self {
        Self::Invalid(ParseProblem::new(offset, message))
    }
}

impl<'a> EventReader<'a> {
    /// The next event that starts or ends a node, or that ends the text.
    pub fn next(&mut self) -> Result<SpannedEvent<'a>, YamlError> {
        while let Some(next) = self.parser.next_event() {
            let (mut event, span) = next.map_err(YamlError::Syntax)?;
            match &mut event {
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => continue,
                Event::Scalar(text, ..) => {
                    if text == DASH_PLACEHOLDER && span.slice(self.original) == Some("-") {
                        *text = "-".into();
                    } else if self.may_have_quote_placeholders {
                        *text = text.replace(QUOTE_PLACEHOLDER, "'").into();
                    }
                }
                _ => {}
            }
            let span = span.byte_range().unwrap_or_default();
            return Ok(SpannedEvent { event, span });
        }
        Ok(SpannedEvent {
            event: Event::StreamEnd,
            span: 0..0,
        })
    }
}

/// Runs `build` over the events of `text`, and again after each repair.
pub fn read<T>(
    text: &str,
    build: impl Fn(&mut EventReader<'_>) -> Result<T, YamlError>,
) -> Result<T, ParseProblem> {
    let mut repaired = Cow::Borrowed(text);
    let mut repair_count = 0;
    loop {
        let options = granit_parser::options! { emit_comments: false };
        let result = build(&mut EventReader {
            parser: Parser::new_from_str_with_options(&repaired, options),
            original: text,
            may_have_quote_placeholders: repair_count > 0 && !text.contains(QUOTE_PLACEHOLDER),
        });
        let error = match result {
            Ok(output) => return Ok(output),
            Err(YamlError::Invalid(problem)) => return Err(with_likely_cause(text, problem)),
            Err(YamlError::Syntax(error)) => error,
        };
        let offset = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
        match find_repair(&repaired, offset, error.kind()) {
            Some(repair) if repair_count < MAX_REPAIRS && repair.is_reversible(text) => {
                let range = repair.offset..repair.offset + repair.replacement.len();
                repaired.to_mut().replace_range(range, &repair.replacement);
                repair_count += 1;
            }
            Some(_) | None => {
                let problem = ParseProblem::new(offset, format!("invalid YAML: {}", error.info()));
                return Err(with_likely_cause(text, problem));
            }
        }
    }
}

/// Text that overwrites as many bytes at `offset`.
struct Repair {
    offset: usize,
    replacement: String,
}

impl Repair {
    /// A placeholder cannot be turned back if the author wrote that character too.
    fn is_reversible(&self, original: &str) -> bool {
        self.replacement != QUOTE_PLACEHOLDER || !original.contains(QUOTE_PLACEHOLDER)
    }
}

/// The repair for a syntax error at `offset`, if go-yaml accepts what is written there.
fn find_repair(text: &str, mut offset: usize, kind: &ErrorKind) -> Option<Repair> {
    let rest = text.get(offset..)?;
    let replacement = match kind {
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => {
            let comment_length = rest.find(['\r', '\n']).unwrap_or(rest.len());
            " ".repeat(comment_length)
        }
        // Files that were joined with `cat` each bring their own byte order mark.
        ErrorKind::BomInsideDocument if rest.starts_with('\u{feff}') => "\n\n\n".into(),
        ErrorKind::UnknownQuotedScalarEscape => {
            offset += find_escaped_quote(rest)?;
            QUOTE_PLACEHOLDER.into()
        }
        _ if rest.starts_with('-') && rest[1..].starts_with([',', ']', '}']) => {
            DASH_PLACEHOLDER.into()
        }
        _ => return None,
    };
    Some(Repair {
        offset,
        replacement,
    })
}

/// The first `\'` whose backslash is not itself escaped.
fn find_escaped_quote(text: &str) -> Option<usize> {
    for (offset, _) in text.match_indices("\\'") {
        let backslashes_before = offset - text[..offset].trim_end_matches('\\').len();
        if backslashes_before.is_multiple_of(2) {
            return Some(offset);
        }
    }
    None
}

/// A common mistake that the parser does not name.
struct LikelyCause {
    /// Finds the mistake in one line.
    find: fn(&str) -> Option<usize>,
    message: &'static str,
}

const LIKELY_CAUSES: [LikelyCause; 4] = [
    LikelyCause {
        find: find_unquoted_template,
        message: UNRENDERED,
    },
    LikelyCause {
        find: find_indenting_tab,
        message: "invalid YAML: a tab cannot indent; replace it with spaces",
    },
    LikelyCause {
        find: |line| line.find('\u{a0}'),
        message: "invalid YAML: this is a no-break space, as web pages have; type a plain one",
    },
    LikelyCause {
        find: |line| line.find('\0'),
        message: "invalid YAML: this is a NUL byte, as in UTF-32, or UTF-16 with no byte order \
                  mark; save the file as UTF-8",
    },
];

/// Replaces the problem by its likely cause. The parser stops within a line of each of these.
fn with_likely_cause(text: &str, problem: ParseProblem) -> ParseProblem {
    let offset = text.floor_char_boundary(problem.offset);
    let previous_line_start = line_start(text, line_start(text, offset).saturating_sub(1));
    let next_line_end = line_end(text, line_end(text, offset));
    // One line may hold a whole List, so it is searched once for a cause, and not once a match.
    for cause in &LIKELY_CAUSES {
        let mut start = previous_line_start;
        for line in text[previous_line_start..next_line_end].split_inclusive('\n') {
            if let Some(column) = (cause.find)(line) {
                return ParseProblem::new(start + column, cause.message);
            }
            start += line.len();
        }
    }
    problem
}

/// A `{{` that starts the line or a value, before any quotes or comment.
fn find_unquoted_template(line: &str) -> Option<usize> {
    let unquoted = line.split(['"', '\'', '#']).next()?;
    for (offset, _) in unquoted.match_indices("{{") {
        let before = unquoted[..offset].trim_end();
        if before.is_empty() || before.ends_with([':', '-']) {
            return Some(offset);
        }
    }
    None
}

fn find_indenting_tab(line: &str) -> Option<usize> {
    let tab = line.find('\t')?;
    match line[..tab].trim() {
        "" | "-" => Some(tab),
        _ => None,
    }
}
