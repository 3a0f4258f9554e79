//! From a byte offset in a file to its line and column, at a cost that does not grow with the file.

use super::Position;
use crate::text;

/// The bytes between two checkpoints. There is not one for each line, because a whole List may
/// be on one line.
const STRIDE: usize = 512;
const SHOWN_CHARACTERS: usize = 200;
/// Enough for one character more than is shown, so that a longer line is seen to be longer.
const SHOWN_BYTES: usize = (SHOWN_CHARACTERS + 1) * 4;

/// The line and column at every [`STRIDE`] bytes of a text.
pub struct LineIndex {
    checkpoints: Vec<Cursor>,
}

#[derive(Clone, Copy)]
struct Cursor {
    offset: usize,
    line: usize,
    column: usize,
    line_start: usize,
}

impl LineIndex {
    /// Indexes the text, in one pass.
    pub fn of(text: &str) -> Self {
        let mut cursor = Cursor {
            offset: 0,
            line: 1,
            column: 1,
            line_start: 0,
        };
        let mut checkpoints = Vec::with_capacity(text.len() / STRIDE + 1);
        for offset in (0..=text.len()).step_by(STRIDE) {
            cursor.advance_to(text, offset);
            checkpoints.push(cursor);
        }
        Self { checkpoints }
    }

    /// The position of the byte at `offset`. `text` must be the text that was indexed.
    pub fn position(&self, text: &str, offset: usize) -> Position {
        let offset = offset.min(text.len());
        let mut cursor = self.checkpoints[offset / STRIDE];
        cursor.advance_to(text, offset);

        let mut line_end = text.ceil_char_boundary(cursor.line_start + SHOWN_BYTES);
        if let Some(rest) = text.get(cursor.offset..line_end)
            && let Some(length) = rest.find(['\r', '\n'])
        {
            line_end = cursor.offset + length;
        }
        Position {
            line: cursor.line,
            column: cursor.column,
            text: text::clip(&text[cursor.line_start..line_end], SHOWN_CHARACTERS).into(),
        }
    }
}

impl Cursor {
    /// As in YAML, a line ends with LF, with CRLF or with a bare CR.
    fn advance_to(&mut self, text: &str, offset: usize) {
        let offset = text.floor_char_boundary(offset);
        for character in text[self.offset..offset].chars() {
            self.offset += character.len_utf8();
            let ends_line = match character {
                '\n' => true,
                '\r' => !text[self.offset..].starts_with('\n'),
                _ => false,
            };
            if ends_line {
                self.line += 1;
                self.column = 1;
                self.line_start = self.offset;
            } else {
                self.column += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_has_the_position_that_counting_from_the_start_gives() {
        let lines = [
            "",
            "a: é",
            &"€".repeat(700),
            "",
            &"🚢".repeat(200),
            &"🚢".repeat(201),
            &"x".repeat(STRIDE),
        ];
        for newline in ["\n", "\r\n", "\r"] {
            let text = lines.join(newline);
            let index = LineIndex::of(&text);
            let mut line_start = 0;
            for (number, line) in (1..).zip(lines) {
                for offset in 0..=line.len() {
                    let expected = Position {
                        line: number,
                        column: line[..line.floor_char_boundary(offset)].chars().count() + 1,
                        text: text::clip(line, 200).into(),
                    };
                    assert_eq!(index.position(&text, line_start + offset), expected);
                }
                line_start += line.len() + newline.len();
            }
            assert_eq!(
                index.position(&text, usize::MAX),
                index.position(&text, text.len())
            );
        }
    }
}
