//! Standard output. Each function takes care of buffering, and of a reader that goes away.

use std::io::{self, BufWriter, Write};

use anyhow::Context;
use clap::ValueEnum;

use crate::render::Printable;

/// `-o`, for the commands that print text or JSON.
#[derive(Clone, Copy, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
}

/// Prints output that has no colour, such as JSON. What a terminal would obey is escaped here, so
/// that no format can forget to.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    print_to(io::stdout().lock(), |out| write(&mut Printable(out)))
}

/// Prints text in colour. The colour is taken out again, unless the text goes to a terminal and
/// `NO_COLOR` is not set.
pub fn print_styled(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    print_to(anstream::stdout().lock(), write)
}

/// Prints a user's own file, whose bytes must stay as they are.
pub fn print_verbatim(text: &str) -> anyhow::Result<()> {
    print_to(io::stdout().lock(), |out| out.write_all(text.as_bytes()))
}

fn print_to(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::new(out);
    match write(&mut out).and_then(|()| out.flush()) {
        // A reader that has had enough, such as `head`, is no error.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}
