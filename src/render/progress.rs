//! One line on a terminal that says how far a long run has come.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

const PERIOD: Duration = Duration::from_millis(250);

/// Shows a count once the work has taken a while, and clears it when dropped.
pub struct ProgressLine {
    activity: &'static str,
    last_shown: Instant,
}

impl ProgressLine {
    pub fn new(activity: &'static str) -> Self {
        Self {
            activity,
            last_shown: Instant::now(),
        }
    }

    pub fn show(&mut self, done: usize, total: usize) {
        if self.last_shown.elapsed() >= PERIOD {
            self.last_shown = Instant::now();
            replace_status_line(&format!("{}: {done} of {total}", self.activity));
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        replace_status_line("");
    }
}

/// Does nothing unless standard error is a terminal.
pub fn replace_status_line(text: &str) {
    const CLEAR_LINE: &str = "\r\x1b[K";
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "{CLEAR_LINE}{text}");
    }
}
