//! The documents of a file, each as JSON.

use std::{borrow::Cow, cell::OnceCell, iter, path::Path};

use serde_json::{Value, value::RawValue};

use super::{
    FileError, Item, Location, Source, SourceOrigin, item,
    yaml::{self, Converted, ParseProblem, YamlNode},
};
use crate::{
    diagnostic::{Code, Diagnostic, FieldPath, Severity},
    wire::{self, DecodeError},
};

const MAX_WARNINGS: usize = 20;
/// A JSON value of this size was written by a program, and is taken as it stands.
const MAX_HANDWRITTEN_BYTES: usize = 256 << 10;
const AFTER_BARE_CR: &str = "kubectl ignores a document that follows a bare carriage return; \
                             save the file with LF or CRLF line ends";

/// One YAML document, or one value of a JSON stream.
pub struct Document<'a> {
    source: &'a Source,
    /// As written, with the `---` line before it if there is one.
    pub text: &'a str,
    /// `null` if the document is empty. Large JSON is borrowed from the source.
    json: Result<Cow<'a, str>, FileError>,
    /// Whether it is a value of a JSON stream, which needs no separator.
    pub is_json: bool,
    /// What kubectl accepts in silence, but the author may not mean, such as a repeated key.
    pub warnings: Vec<FileError>,
    /// Parsed only when a field has to be located.
    tree: OnceCell<Option<YamlNode>>,
}

impl Source {
    /// As for kubectl, a file that starts with `{` is a stream of JSON values, and whatever
    /// follows those values is YAML.
    pub fn documents(&self) -> impl Iterator<Item = Document<'_>> {
        let (json_documents, rest) = leading_json(self);
        json_documents.into_iter().chain(yaml_documents(self, rest))
    }
}

/// The documents in `text`, which is the end of the source. Each is parsed when it is reached.
fn yaml_documents<'a>(source: &'a Source, text: &'a str) -> impl Iterator<Item = Document<'a>> {
    let mut parts = yaml::split(text);
    let mut follows_a_document = false;
    iter::from_fn(move || {
        let text = parts.next()?;
        let mut document = match yaml::to_json(text) {
            Ok(converted) => Document::converted(source, text, converted),
            Err(problem) => Document::broken(source, text, problem),
        };
        // kubectl misses such a separator, and then reads only the document before it.
        if follows_a_document
            && source.is_separator_after_cr(source.offset_of(text))
            && !document.is_empty()
        {
            let problem = ParseProblem::new(0, AFTER_BARE_CR);
            let warning = located(source, text, problem, Severity::Warning);
            document.warnings.insert(0, warning);
        }
        // Comments above the first `---` are not a document.
        follows_a_document = !document.is_empty() || text.starts_with("---");
        Some(document)
    })
}

/// The JSON values at the start of the source, and the text that follows them.
fn leading_json(source: &Source) -> (Vec<Document<'_>>, &str) {
    let mut documents = Vec::new();
    let mut rest = source.text.as_str();
    while rest.trim_start().starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        match values.next() {
            Some(Ok(_)) => {
                let after = rest[values.byte_offset()..].trim_start_matches(['\r', '\n']);
                let text = &rest[..rest.len() - after.len()];
                documents.push(Document::from_json(source, text));
                rest = after;
            }
            // A first value that is not JSON may be YAML in flow style.
            Some(Err(error)) if !documents.is_empty() || is_broken_json_file(source) => {
                documents.push(Document::from_broken_json(source, rest, &error));
                rest = "";
            }
            Some(Err(_)) | None => break,
        }
    }
    (documents, rest)
}

/// Whether the JSON parser's message is the better one, for a file that is not valid JSON. The
/// YAML reader has a better one for an unrendered template.
fn is_broken_json_file(source: &Source) -> bool {
    let extension = Path::new(&source.name).extension().unwrap_or_default();
    if extension != "json" || source.text.contains("{{") {
        return false;
    }
    let first_document = yaml::split(&source.text).next();
    first_document.is_some_and(|text| yaml::to_json(text).is_err())
}

impl<'a> Document<'a> {
    fn new(source: &'a Source, text: &'a str, json: Result<Cow<'a, str>, FileError>) -> Self {
        Self {
            source,
            text,
            json,
            is_json: false,
            warnings: Vec::new(),
            tree: OnceCell::new(),
        }
    }

    fn converted(source: &'a Source, text: &'a str, converted: Converted) -> Self {
        let mut document = Self::new(source, text, Ok(converted.json.into()));
        for warning in converted.warnings.into_iter().take(MAX_WARNINGS) {
            let warning = located(source, text, warning, Severity::Warning);
            document.warnings.push(warning);
        }
        document
    }

    fn broken(source: &'a Source, text: &'a str, problem: ParseProblem) -> Self {
        let error = located(source, text, problem, Severity::Error);
        Self::new(source, text, Err(error))
    }

    /// `text` is valid JSON. If a person may have written it, it goes through the YAML reader,
    /// which warns of repeated keys and takes `3.0` for a count.
    fn from_json(source: &'a Source, text: &'a str) -> Self {
        let mut document = if text.len() < MAX_HANDWRITTEN_BYTES
            && let Ok(converted) = yaml::to_json(text)
        {
            Self::converted(source, text, converted)
        } else {
            Self::new(source, text, Ok(text.trim().into()))
        };
        document.is_json = true;
        document
    }

    fn from_broken_json(source: &'a Source, text: &'a str, error: &serde_json::Error) -> Self {
        let lines_before = text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1));
        let line_start: usize = lines_before.map(str::len).sum();
        let problem = ParseProblem::new(
            line_start + error.column().saturating_sub(1),
            format!("invalid JSON: {}", wire::without_position(error)),
        );
        Self {
            is_json: true,
            ..Self::broken(source, text, problem)
        }
    }

    /// The document as JSON, which is `null` if it is empty.
    pub fn json(&self) -> Result<&str, FileError> {
        self.json.as_deref().map_err(Clone::clone)
    }

    /// The text, changed as little as possible so that it means `new` in place of `old`. `None`
    /// if it would have to be written afresh.
    pub fn edited(&self, old: &Value, new: &Value) -> Option<String> {
        yaml::edited(self.text, old, new)
    }

    /// Locates an error whose field starts at the root of the document.
    pub fn error(&self, error: &DecodeError) -> FileError {
        FileError::new(self.locate(&error.field), super::error::diagnostic(error))
    }

    /// Passes each object to `each`, or what is wrong with it. One bad item of a List does not
    /// hide the others.
    pub fn each_item(&'a self, each: &mut dyn FnMut(Result<Item<'a>, FileError>)) {
        match self.json() {
            Ok(json) => item::for_each(self, json, each),
            Err(_) if self.may_be_a_stranger() && !self.source.mentions_api_version() => {}
            Err(error) => each(Err(error)),
        }
    }

    /// Whether the document is skipped in silence if it is no Kubernetes object, as a chart's
    /// values in a folder are.
    pub fn may_be_a_stranger(&self) -> bool {
        self.source.origin == SourceOrigin::Found && !self.is_empty()
    }

    fn is_empty(&self) -> bool {
        matches!(self.json.as_deref(), Ok("null"))
    }

    /// Whether the JSON is a slice of the source, so that an offset in it is a place in the file.
    pub(super) fn is_verbatim_json(&self) -> bool {
        matches!(self.json, Ok(Cow::Borrowed(_)))
    }

    pub(super) fn source(&self) -> &'a Source {
        self.source
    }

    /// Where a field of the document is written, or else the nearest of its parents.
    pub(super) fn locate(&self, field: &FieldPath) -> Location {
        let mut offset = self.source.offset_of(self.text);
        if let Some(tree) = self.tree.get_or_init(|| YamlNode::parse(self.text)) {
            offset += tree.offset_of(field);
        }
        self.source.location(offset)
    }
}

/// Locates a problem in `text`, which is a document of `source`.
fn located(source: &Source, text: &str, problem: ParseProblem, severity: Severity) -> FileError {
    FileError::new(
        source.location(source.offset_of(text) + problem.offset),
        Diagnostic::new(Code::File, severity, problem.message),
    )
}
