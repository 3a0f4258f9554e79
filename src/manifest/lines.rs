//! From a byte of a file to its line and column, at a cost that does not grow with the file.

use super::Position;
use crate::text;

/// Marks are a fixed distance apart, and not one to a line, because a whole List may be on one line.
const STRIDE: usize = 512;
const SHOWN_CHARACTERS: usize = 200;
/// Enough for one character more than is shown, so that a longer line is seen to be longer.
const SHOWN_BYTES: usize = (SHOWN_CHARACTERS + 1) * 4;

/// A mark for every [`STRIDE`] bytes of a text.
pub struct LineIndex(Vec<Mark>);

#[derive(Clone, Copy)]
struct Mark {
    offset: usize,
    line: usize,
    column: usize,
    line_start: usize,
}

impl LineIndex {
    pub fn of(text: &str) -> Self {
        let mut mark = Mark {
            offset: 0,
            line: 1,
            column: 1,
            line_start: 0,
        };
        let marks = (0..=text.len()).step_by(STRIDE).map(|offset| {
            mark = mark.moved_to(text, offset);
            mark
        });
        Self(marks.collect())
    }

    /// `text` must be the one that these are of.
    pub fn position(&self, text: &str, offset: usize) -> Position {
        let offset = offset.min(text.len());
        let Mark {
            offset,
            line,
            column,
            line_start,
        } = self.0[offset / STRIDE].moved_to(text, offset);
        let limit = text.ceil_char_boundary(line_start + SHOWN_BYTES);
        let end = text
            .get(offset..limit)
            .and_then(|rest| rest.find(['\r', '\n']))
            .map_or(limit, |at| offset + at);
        Position {
            line,
            column,
            text: text::clip(&text[line_start..end], SHOWN_CHARACTERS).into(),
        }
    }
}

impl Mark {
    fn moved_to(self, text: &str, offset: usize) -> Self {
        let offset = text.floor_char_boundary(offset);
        let passed = &text[self.offset..offset];
        match passed.rsplit_once('\n') {
            None => Self {
                offset,
                column: self.column + passed.chars().count(),
                ..self
            },
            Some((_, last)) => Self {
                offset,
                line: self.line + passed.matches('\n').count(),
                column: last.chars().count() + 1,
                line_start: offset - last.len(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_has_the_place_that_counting_from_the_start_gives() {
        let written = [
            "",
            "a: é",
            &"€".repeat(700),
            "",
            &"🚢".repeat(200),
            &"🚢".repeat(201),
            &"x".repeat(STRIDE),
        ];
        for newline in ["\n", "\r\n"] {
            let (text, mut start) = (written.join(newline), 0);
            let lines = LineIndex::of(&text);
            for (index, line) in written.iter().enumerate() {
                for at in 0..=line.len() {
                    let column = line[..line.floor_char_boundary(at)].chars().count() + 1;
                    let expected = Position {
                        line: index + 1,
                        column,
                        text: text::clip(line, 200).into(),
                    };
                    assert_eq!(lines.position(&text, start + at), expected);
                }
                start += line.len() + newline.len();
            }
            assert_eq!(
                lines.position(&text, usize::MAX),
                lines.position(&text, text.len())
            );
        }
    }
}
