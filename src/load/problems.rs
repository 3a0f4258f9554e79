//! What is wrong with the user's files themselves.

use super::workloads;
use crate::{
    annotation,
    config::Config,
    diagnostic::{Code, Diagnostic, Severity},
    manifest::{Document, FileError, Item, Source},
    render::{print_error, print_warning},
};

/// More misspelt fields than this in one object would bury the rest of the output.
const MAX_LINT_PROBLEMS: usize = 10;

/// The errors and warnings about files so far. Each is printed on standard error at once, and
/// kept for the exit status and for the output formats that point at lines.
#[derive(Default)]
pub struct FileProblems {
    reported: Vec<FileError>,
}

impl FileProblems {
    /// Prints and keeps an error or a warning.
    pub fn report(&mut self, problem: FileError) {
        if problem.is_error() {
            print_error(&problem);
        } else {
            print_warning(&problem);
        }
        self.reported.push(problem);
    }

    /// Reports what the lint found in an object, with this severity.
    pub fn report_lint(&mut self, item: &Item<'_>, found: Vec<Diagnostic>, severity: Severity) {
        for mut diagnostic in found.into_iter().take(MAX_LINT_PROBLEMS) {
            diagnostic.severity = severity;
            self.report(item.located(diagnostic));
        }
    }

    /// Reports a Namespace that the webhook would deny for the name of its placement.
    pub fn report_unknown_placement(&mut self, item: &Item<'_>, config: &Config) {
        if !item.is_stored()
            && let Some(namespace) = workloads::namespace_in(item)
            && let Some(unknown) = annotation::unknown_placement_of(&namespace, config)
        {
            self.report(item.located(unknown));
        }
    }

    /// Like `Result::ok`, but reports the error.
    pub fn ok<T>(&mut self, result: Result<T, FileError>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.report(error);
                None
            }
        }
    }

    /// The files that could be read. The others are reported.
    pub fn readable_sources(
        &mut self,
        results: impl Iterator<Item = Result<Source, FileError>>,
    ) -> Vec<Source> {
        let mut sources = Vec::new();
        for result in results {
            sources.extend(self.ok(result));
        }
        sources
    }

    /// The objects of a document that could be read. The others are reported, and so are the
    /// document's own warnings.
    pub fn readable_items<'a>(&mut self, document: &'a Document<'a>) -> Vec<Item<'a>> {
        for warning in &document.warnings {
            self.report(warning.clone());
        }
        let mut items = Vec::new();
        document.each_item(&mut |result| items.extend(self.ok(result)));
        items
    }

    /// Whether any problem keeps the command from doing its whole job.
    pub fn has_errors(&self) -> bool {
        self.errors().any(|code| code != Code::Annotation)
    }

    /// Whether the webhook would deny an object that is no workload.
    pub fn has_denials(&self) -> bool {
        self.errors().any(|code| code == Code::Annotation)
    }

    fn errors(&self) -> impl Iterator<Item = Code> {
        let errors = self.reported.iter().filter(|problem| problem.is_error());
        errors.map(|error| error.diagnostic.code)
    }

    /// Every problem, in the order in which it was found.
    pub fn all(&self) -> &[FileError] {
        &self.reported
    }
}
