//! The results of `berth check` as messages on lines of files, for CI systems.
//!
//! This file turns problems in files, denials and advice into one list of [`CiMessage`]s. `github`
//! prints that list as workflow commands, and `sarif` as a SARIF log.

mod github;
mod sarif;

use itertools::Itertools;

pub use self::{github::github, sarif::sarif};
use super::{check::CheckResult, workload_title};
use crate::{
    diagnostic::{Code, Diagnostic, Severity},
    manifest::{FileError, Location},
    text::one_line,
};

/// The name of standard input in a [`Location`]. A CI system has no such file to point at.
const STDIN: &str = "<stdin>";

/// One error or warning, ready to be shown beside a line.
pub struct CiMessage<'a> {
    code: Code,
    severity: Severity,
    /// One line or more, each of which has been escaped.
    text: String,
    location: Option<&'a Location>,
}

/// A place in a file of the repository. Lines and columns count from 1.
struct FilePosition<'a> {
    path: &'a str,
    line: usize,
    column: usize,
}

/// The problems in the files, and then each workload's cause and advice.
pub fn messages<'a>(problems: &'a [FileError], results: &'a [CheckResult]) -> Vec<CiMessage<'a>> {
    let mut messages: Vec<_> = problems.iter().map(CiMessage::of_file).collect();
    for result in results {
        let title = workload_title(&result.workload);
        // Where the webhook would say nothing, as in the mode `skip`, CI says nothing either.
        if let Some(cause) = result.decision.reported_cause() {
            let location = result.location.as_ref();
            messages.push(CiMessage::of_workload(&title, cause, location));
        }
        for (warning, location) in result.located_advice() {
            messages.push(CiMessage::of_workload(&title, warning, location));
        }
    }
    messages
}

impl<'a> CiMessage<'a> {
    fn of_file(problem: &'a FileError) -> Self {
        let diagnostic = &problem.diagnostic;
        Self::new(&problem.headline(), diagnostic, Some(&problem.location))
    }

    fn of_workload(title: &str, diagnostic: &Diagnostic, location: Option<&'a Location>) -> Self {
        Self::new(&format!("{title}: {diagnostic}"), diagnostic, location)
    }

    fn new(headline: &str, diagnostic: &Diagnostic, location: Option<&'a Location>) -> Self {
        let lines = [headline].into_iter().chain(diagnostic.further_lines());
        Self {
            code: diagnostic.code,
            severity: diagnostic.severity,
            text: lines.map(one_line).join("\n"),
            location,
        }
    }

    /// Whether this fails the check.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// For `--warnings-as-errors`.
    pub fn make_error(&mut self) {
        self.severity = Severity::Error;
    }

    /// The severity, by the name that both SARIF and GitHub have for it.
    fn level(&self) -> &'static str {
        match self.severity {
            Severity::Error => "error",
            Severity::Warning | Severity::Advisory => "warning",
        }
    }

    /// For a format that needs a position even where the repository has no file.
    fn position_outside_files(&self) -> FilePosition<'a> {
        let position = self
            .location
            .and_then(|location| location.position.as_ref());
        FilePosition {
            path: if self.location.is_some() {
                "stdin"
            } else {
                "cluster"
            },
            line: position.map_or(1, |position| position.line),
            column: position.map_or(1, |position| position.column),
        }
    }

    /// A message about a file as a whole goes on its first line.
    fn position(&self) -> Option<FilePosition<'a>> {
        let Location { file, position } = self.location?;
        if file == STDIN {
            return None;
        }
        Some(FilePosition {
            path: file.strip_prefix("./").unwrap_or(file),
            line: position.as_ref().map_or(1, |position| position.line),
            column: position.as_ref().map_or(1, |position| position.column),
        })
    }
}
