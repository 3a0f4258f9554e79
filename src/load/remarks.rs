//! What is wrong with the files themselves. Each is told at once, and kept for the formats that point at lines.

use super::ExitStatus;
use crate::{
    manifest::{Document, FileError, Item, Source},
    render::{ci::Note, print_error, print_warning},
};

#[derive(Default)]
pub struct Remarks(pub Vec<Note>);

impl Remarks {
    pub fn add(&mut self, remark: FileError, is_error: bool) {
        if is_error {
            print_error(&remark);
        } else {
            print_warning(&remark);
        }
        let message = remark.headline();
        let location = remark.location;
        let (line, column) = location.position.map_or((1, 1), |at| (at.line, at.column));
        self.0.push(Note {
            rule: "file",
            is_error,
            lines: vec![message],
            place: Some((location.file, line, column)),
        });
    }

    pub fn keep<T>(&mut self, result: Result<T, FileError>) -> Option<T> {
        result.map_err(|error| self.add(error, true)).ok()
    }

    /// Goes on past a file that cannot be read.
    pub fn sources(
        &mut self,
        sources: impl Iterator<Item = Result<Source, FileError>>,
    ) -> Vec<Source> {
        sources.filter_map(|source| self.keep(source)).collect()
    }

    /// Goes on past a document or an item that cannot be read.
    pub fn items<'a>(&mut self, document: &'a Document<'a>) -> Vec<Item<'a>> {
        for warning in &document.warnings {
            self.add(warning.clone(), false);
        }
        let mut items = Vec::new();
        document.each_item(&mut |item| items.extend(self.keep(item)));
        items
    }

    pub fn status(&self) -> ExitStatus {
        if self.0.iter().any(|note| note.is_error) {
            ExitStatus::Error
        } else {
            ExitStatus::Success
        }
    }
}
