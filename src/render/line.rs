//! Coloured lines for a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::text::one_line;

/// The colour of a line, by what the line means.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Faint,
    Good,
    Caution,
    Bad,
}

impl Tone {
    pub(super) fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Caution => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }

    /// Writes one line. The text is escaped first, so the only control codes are berth's own.
    pub(super) fn line(self, out: &mut dyn Write, text: &str) -> io::Result<()> {
        let style = self.style();
        writeln!(out, "{style}{}{style:#}", one_line(text))
    }
}
