//! The last step before JSON leaves berth, as output or as a log line.

use std::io::{self, Write};

use crate::text::printable_json;

/// A writer that escapes the characters which JSON leaves bare but a terminal would obey.
///
/// Each write must hold whole characters, as those of `write!` and of `serde_json` do. So a buffer
/// goes inside this writer, and not around it.
pub struct Printable<W>(pub W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        // The text is passed on in a single write, so that the log lines of two threads do not mix.
        self.0.write_all(printable_json(&text).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
