//! Users' files: from paths to the objects in them as JSON, and from a field back to its line.

mod document;
mod lines;
mod lint;
mod source;
mod stream;
mod yaml;

use std::fmt;

pub use self::{
    document::{Document, Item},
    lint::{NearMisses, near_misses},
    source::{Origin, Source, is_manifest},
    stream::each_listed,
    yaml::{reads_as_yaml, to_yaml},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub position: Option<Position>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// Both count from 1.
    pub line: usize,
    pub column: usize,
    /// The whole line.
    pub text: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.position
            .iter()
            .try_for_each(|position| write!(f, ":{}:{}", position.line, position.column))
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{location}: {message}")]
pub struct FileError {
    pub location: Location,
    pub message: String,
}
