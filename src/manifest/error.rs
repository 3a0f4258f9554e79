//! A problem in a user's file, and the place where it is written.

use std::fmt;

use crate::{
    diagnostic::{Code, Diagnostic, Severity},
    wire::DecodeError,
};

/// A place in a file. `Display` gives `file:line:column`, or the file alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// Absent for the file as a whole, and for an object that came from the cluster.
    pub position: Option<Position>,
}

/// A line and a column, which both count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// The text of the line, cut short if it is long.
    pub text: String,
}

/// A [`Diagnostic`] about a file, with its location. It may be only a warning.
///
/// `Display` gives `web.yaml:6:3: Deployment web: spec.replica: unknown field ...`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{location}: {}", self.headline())]
pub struct FileError {
    pub location: Location,
    /// The object at fault, such as `Deployment web`, if it has a name.
    pub object: Option<String>,
    /// Its field starts at the root of the object. The box keeps a `Result` small.
    pub diagnostic: Box<Diagnostic>,
}

impl Location {
    /// The file as a whole.
    pub fn of_file(file: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            position: None,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(Position { line, column, .. }) = &self.position {
            write!(f, ":{line}:{column}")?;
        }
        Ok(())
    }
}

impl FileError {
    /// A diagnostic that is about no named object.
    pub fn new(location: Location, diagnostic: Diagnostic) -> Self {
        Self {
            location,
            object: None,
            diagnostic: Box::new(diagnostic),
        }
    }

    /// An error about a file as a whole.
    pub fn of_file(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(
            Location::of_file(file),
            Diagnostic::error(Code::File, message),
        )
    }

    /// Whether this is an error, and not just a warning.
    pub fn is_error(&self) -> bool {
        self.diagnostic.severity == Severity::Error
    }

    /// All that `Display` gives after the location: the object, the field and the problem.
    pub fn headline(&self) -> String {
        let diagnostic = &self.diagnostic;
        let mut parts = Vec::new();
        if let Some(object) = &self.object {
            parts.push(object.clone());
        }
        if let Some(field) = &diagnostic.field
            && !field.steps().is_empty()
        {
            parts.push(field.to_string());
        }
        // As in a compiler's output, a lone clause after a location takes no full stop.
        if diagnostic.fix.is_none() && diagnostic.detail.is_none() {
            parts.push(diagnostic.message.clone());
        } else {
            parts.push(diagnostic.to_string());
        }
        parts.join(": ")
    }
}

/// A field that cannot be decoded, as an error in the file that holds it.
pub(super) fn diagnostic(error: &DecodeError) -> Diagnostic {
    Diagnostic::error(Code::File, &error.message).at(error.field.clone())
}
