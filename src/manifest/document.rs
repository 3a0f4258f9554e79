//! The documents of a file, and the objects in each.

use std::{borrow::Cow, cell::OnceCell, path::Path};

use serde_json::{Value, value::RawValue};

use super::{
    FileError, Location, Origin, Source,
    yaml::{self, Fault, Node},
};
use crate::{
    diagnostic::{Code, Diagnostic, FieldPath, Severity},
    model::{Kind, Name},
    wire::{self, DecodeError, Header, Identity},
};

const MAX_LIST_DEPTH: usize = 8;
const MAX_WARNINGS: usize = 20;
const HANDWRITTEN_BYTES: usize = 256 << 10;

pub struct Document<'a> {
    source: &'a Source,
    /// As written, with the `---` line before it if there is one.
    pub text: &'a str,
    /// `null` if it is empty. A large JSON document is not copied.
    json: Result<Cow<'a, str>, FileError>,
    /// One value of a JSON stream, which needs no separator.
    pub is_json: bool,
    pub warnings: Vec<FileError>,
    tree: OnceCell<Option<Node>>,
}

/// One object: a whole document, or an item of a List.
pub struct Item<'a> {
    document: &'a Document<'a>,
    /// From the root of the document.
    pub path: FieldPath,
    pub json: &'a str,
    pub api_version: Name,
    pub kind: Name,
    pub identity: Identity,
    /// Only within a large JSON document, which is never parsed into a tree whole.
    tree: OnceCell<Option<Node>>,
}

impl Source {
    /// As for kubectl, a file that starts with `{` is a stream of JSON values, and what follows them is YAML.
    pub fn documents(&self) -> impl Iterator<Item = Document<'_>> {
        let (mut values, mut rest) = (Vec::new(), self.text.as_str());
        while rest.trim_start().starts_with('{') {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
            match stream.next() {
                Some(Ok(_)) => {
                    let value;
                    (value, rest) = rest.split_at(
                        rest.len()
                            - rest[stream.byte_offset()..]
                                .trim_start_matches(['\r', '\n'])
                                .len(),
                    );
                    values.push(self.json_document(value));
                }
                // The first may be YAML in flow style. But if it is broken JSON, this is the better message.
                Some(Err(error)) if !values.is_empty() || self.is_broken_json(rest) => {
                    let line: usize = rest
                        .split_inclusive('\n')
                        .take(error.line().saturating_sub(1))
                        .map(str::len)
                        .sum();
                    let message = format!("invalid JSON: {}", wire::without_position(&error));
                    let fault = Fault {
                        at: line + error.column().saturating_sub(1),
                        message,
                    };
                    values.push(self.document(std::mem::take(&mut rest), Err(fault), true));
                }
                _ => break,
            }
        }
        values
            .into_iter()
            .chain(yaml::split(rest).map(|text| self.document(text, yaml::to_json(text), false)))
    }

    fn is_broken_json(&self, text: &str) -> bool {
        Path::new(&self.name)
            .extension()
            .is_some_and(|ending| ending == "json")
            && !text.contains("{{")
            && yaml::split(text)
                .next()
                .is_some_and(|first| yaml::to_json(first).is_err())
    }

    /// A person may have written a small one, so it gets YAML's care for repeated keys and for `3.0`.
    fn json_document<'a>(&'a self, text: &'a str) -> Document<'a> {
        match Some(text)
            .filter(|text| text.len() < HANDWRITTEN_BYTES)
            .map(yaml::to_json)
        {
            Some(Ok(converted)) => self.document(text, Ok(converted), true),
            _ => Document {
                source: self,
                text,
                json: Ok(text.trim().into()),
                is_json: true,
                warnings: Vec::new(),
                tree: OnceCell::new(),
            },
        }
    }

    fn document<'a>(
        &'a self,
        text: &'a str,
        converted: Result<(String, Vec<Fault>), Fault>,
        is_json: bool,
    ) -> Document<'a> {
        let placed = |Fault { at, message }, severity| {
            FileError::new(
                self.location(self.offset_of(text) + at),
                Diagnostic::new(Code::File, severity, message),
            )
        };
        let (json, warnings) = match converted {
            Ok((json, warnings)) => (
                Ok(json.into()),
                warnings
                    .into_iter()
                    .take(MAX_WARNINGS)
                    .map(|warning| placed(warning, Severity::Warning))
                    .collect(),
            ),
            Err(fault) => (Err(placed(fault, Severity::Error)), Vec::new()),
        };
        Document {
            source: self,
            text,
            json,
            is_json,
            warnings,
            tree: OnceCell::new(),
        }
    }
}

impl<'a> Document<'a> {
    pub fn json(&self) -> Result<&str, FileError> {
        self.json.as_deref().map_err(Clone::clone)
    }

    /// Its text, changed as little as can be, to mean `new`. `None` if it would have to be written afresh.
    pub fn edited(&self, old: &Value, new: &Value) -> Option<String> {
        yaml::edited(self.text, old, new)
    }

    pub fn error(&self, error: &DecodeError) -> FileError {
        FileError::new(self.locate(&error.field), diagnostic_of(error))
    }

    fn locate(&self, field: &FieldPath) -> Location {
        self.source.location(self.offset_in(
            self.text,
            self.tree.get_or_init(|| Node::parse(self.text)).as_ref(),
            field,
        ))
    }

    fn offset_in(&self, part: &str, tree: Option<&Node>, field: &FieldPath) -> usize {
        self.source.offset_of(part) + tree.map_or(0, |tree| tree.offset_of(field))
    }

    /// Hands over each object, or what is wrong with it. One bad item does not hide the others.
    pub fn each_item(&'a self, each: &mut dyn FnMut(Result<Item<'a>, FileError>)) {
        match self.json() {
            Ok(json) => self.visit(json, FieldPath::default(), None, each),
            Err(_) if self.may_be_a_stranger() && !self.source.mentions_api_version() => {}
            Err(error) => each(Err(error)),
        }
    }

    /// Whether it is passed over if it is no Kubernetes object.
    pub fn may_be_a_stranger(&self) -> bool {
        self.source.origin == Origin::Found && !self.json.as_ref().is_ok_and(|json| json == "null")
    }

    fn visit(
        &'a self,
        json: &'a str,
        path: FieldPath,
        list: Option<&Item<'_>>,
        each: &mut dyn FnMut(Result<Item<'a>, FileError>),
    ) {
        if json == "null" {
            return;
        }
        let mut item = Item {
            document: self,
            path,
            json,
            api_version: Name::default(),
            kind: Name::default(),
            identity: Identity::default(),
            tree: OnceCell::new(),
        };
        let skips_strangers = self.may_be_a_stranger() && list.is_none();
        let Header {
            api_version,
            kind,
            metadata,
            items,
        } = match wire::decode(json) {
            Ok(header) => header,
            Err(_)
                if skips_strangers
                    && !(json.starts_with('{')
                        && json.contains("\"apiVersion\"")
                        && json.contains("\"metadata\"")) =>
            {
                return;
            }
            Err(_) if !json.starts_with('{') => {
                return each(Err(item.fault(
                    "",
                    "this is not a Kubernetes object, which is a map with apiVersion and kind",
                )));
            }
            Err(error) => return each(Err(item.error(&error))),
        };
        // The items of a typed list, such as a NodeList, need not repeat their kind.
        let typed = list.filter(|list| list.kind != "List");
        item.kind = kind
            .or_else(|| Some(typed?.kind.strip_suffix("List")?.into()))
            .unwrap_or_default();
        item.api_version = api_version
            .or_else(|| Some(typed?.api_version.clone()))
            .unwrap_or_default();
        let is_meant = if item.api_version.is_empty() {
            Kind::ALL.iter().any(|kind| kind.name() == item.kind) || item.kind == "DaemonSet"
        } else {
            !item.kind.is_empty() || metadata.is_some()
        };
        if skips_strangers && !is_meant {
            return;
        }
        item.identity = metadata.unwrap_or_default();
        if let Some(missing) = [("kind", &item.kind), ("apiVersion", &item.api_version)]
            .iter()
            .find(|(_, value)| value.is_empty())
        {
            return each(Err(item.fault(
                missing.0,
                "it is missing; every Kubernetes object needs one",
            )));
        }
        // For kubectl, whatever has items is a list.
        if item.kind != "List"
            && !items
                .is_some_and(|items| items.get().starts_with('[') || item.kind.ends_with("List"))
        {
            return each(Ok(item));
        }
        match items
            .map(|items| serde_json::from_str::<Vec<&RawValue>>(items.get()))
            .transpose()
        {
            Ok(items) if item.path.steps().len() < 2 * MAX_LIST_DEPTH => {
                for (index, inner) in items.into_iter().flatten().enumerate() {
                    self.visit(
                        inner.get(),
                        item.path.clone().field("items").index(index),
                        Some(&item),
                        each,
                    );
                }
            }
            Ok(_) => each(Err(item.fault(
                "items",
                &format!("Lists nest over {MAX_LIST_DEPTH} deep; flatten them"),
            ))),
            Err(_) => each(Err(item.fault("items", "it must be a list"))),
        }
    }
}

fn diagnostic_of(error: &DecodeError) -> Diagnostic {
    Diagnostic::error(Code::File, &error.message).at(error.field.clone())
}

impl Item<'_> {
    pub fn is_stored(&self) -> bool {
        self.document.source.origin == Origin::Cluster
    }

    pub fn group(&self) -> &str {
        wire::group(&self.api_version)
    }

    /// Where a field of this object is written, or else the nearest of its parents.
    pub fn locate(&self, field: &FieldPath) -> Location {
        let document = self.document;
        if matches!(document.json, Ok(Cow::Borrowed(_))) {
            // The object itself starts where its JSON does, which takes no tree to find.
            let tree = if field.steps().is_empty() {
                &None
            } else {
                self.tree.get_or_init(|| Node::parse(self.json))
            };
            document
                .source
                .location(document.offset_in(self.json, tree.as_ref(), field))
        } else {
            document.locate(&self.path.join(field))
        }
    }

    pub fn error(&self, error: &DecodeError) -> FileError {
        self.located(diagnostic_of(error))
    }

    /// Places a diagnostic, whose field starts at the root of this object, in the file.
    pub fn located(&self, diagnostic: Diagnostic) -> FileError {
        let root = FieldPath::default();
        let name = self.identity.name.as_ref();
        FileError {
            location: self.locate(diagnostic.field.as_ref().unwrap_or(&root)),
            object: name.map(|name| format!("{} {name}", self.kind)),
            diagnostic: Box::new(diagnostic),
        }
    }

    fn fault(&self, field: &str, message: &str) -> FileError {
        self.error(&DecodeError::new(FieldPath::of(field), message))
    }
}
