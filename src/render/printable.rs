//! The last step before JSON leaves berth, as output or as a log line.

use std::io::{self, Write};

use crate::text::printable_json;

/// Escapes what JSON leaves bare and a terminal would obey. Each write must be whole characters, as those of `write!`
/// and of `serde_json` are, so a buffer goes inside this and not around it.
pub struct Printable<W>(pub W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // One write for one, so that the log lines of two threads do not mix.
        self.0
            .write_all(printable_json(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
