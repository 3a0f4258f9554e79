//! GitHub's workflow commands, which Actions shows as annotations on a pull request.

use std::io::{self, Write};

use super::{CiMessage, FilePosition};
use crate::text::one_line;

/// Writes a line such as `::error file=web.yaml,line=13,col=9,title=berth never::TEXT` for each
/// message.
pub fn github(out: &mut dyn Write, messages: &[CiMessage<'_>]) -> io::Result<()> {
    for message in messages {
        write!(out, "::{} ", message.level())?;
        if let Some(FilePosition { path, line, column }) = message.position() {
            let file = escape_property(&one_line(path));
            write!(out, "file={file},line={line},col={column},")?;
        }
        let text = escape_data(&message.text);
        writeln!(out, "title=berth {}::{text}", message.code.name())?;
    }
    Ok(())
}

/// A line break would end the command, and let the rest of the text start another.
fn escape_data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

/// A comma would end the property, and two colons would end all of them.
fn escape_property(value: &str) -> String {
    escape_data(value).replace(':', "%3A").replace(',', "%2C")
}
