//! The documents of a file, and the objects in each.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{FileError, Location, Source, locate, yaml};
use crate::{
    diagnostic::FieldPath,
    model::Name,
    wire::{self, DecodeError, Header, Identity},
};

const MAX_LIST_DEPTH: usize = 8;

pub struct Document<'a> {
    source: &'a Source,
    /// As written, with the `---` line before it if there is one.
    pub text: &'a str,
    /// `null` if it is empty.
    json: Result<Cow<'a, str>, FileError>,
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
}

impl Source {
    /// As for kubectl, a file that starts with `{` is a stream of JSON values, unless its first is not JSON.
    pub fn documents(&self) -> Box<dyn Iterator<Item = Document<'_>> + '_> {
        let mut values = serde_json::Deserializer::from_str(&self.text).into_iter::<&RawValue>().peekable();
        let is_json = self.text.trim_start().starts_with('{') && values.peek().is_some_and(Result::is_ok);
        if !is_json || yaml::has_separator(&self.text) {
            return Box::new(yaml::split(&self.text).map(|text| {
                let json =
                    yaml::to_json(text).map_err(|(offset, message)| self.error(self.offset_of(text) + offset, message));
                Document { source: self, text, json }
            }));
        }
        Box::new(values.map(|value| match value {
            Ok(value) => Document { source: self, text: value.get(), json: Ok(value.get().into()) },
            Err(error) => {
                let offset = locate::offset_at(&self.text, error.line(), error.column());
                let message = format!("invalid JSON: {}", wire::without_position(&error));
                Document { source: self, text: "", json: Err(self.error(offset, message)) }
            }
        }))
    }

    fn error(&self, offset: usize, message: String) -> FileError {
        FileError { location: self.location(offset), message }
    }

    /// `part` must be a slice of the text.
    fn offset_of(&self, part: &str) -> usize {
        part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr())
    }
}

impl<'a> Document<'a> {
    pub fn json(&self) -> Result<&str, FileError> {
        self.json.as_deref().map_err(Clone::clone)
    }

    pub fn is_json(&self) -> bool {
        matches!(self.json, Ok(Cow::Borrowed(_)))
    }

    pub fn error(&self, error: &DecodeError) -> FileError {
        FileError { location: self.locate(self.text, &error.field), message: error.to_string() }
    }

    fn locate(&self, within: &str, field: &FieldPath) -> Location {
        self.source.location(self.source.offset_of(within) + locate::offset_of(within, field))
    }

    /// Hands over each object, or what is wrong with it. One bad item does not hide the others.
    pub fn each_item(&'a self, each: &mut dyn FnMut(Result<Item<'a>, FileError>)) {
        match self.json() {
            Ok(json) => self.visit(json, FieldPath::default(), None, each),
            Err(error) => each(Err(error)),
        }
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
        };
        let skips_strangers = self.source.found && list.is_none();
        let Header { api_version, kind, metadata, items } = match wire::decode(json) {
            Ok(header) => header,
            Err(_) if !json.starts_with('{') && skips_strangers => return,
            Err(_) if !json.starts_with('{') => {
                return each(Err(
                    item.fault("", "this is not a Kubernetes object, which is a map with apiVersion and kind")
                ));
            }
            Err(error) => return each(Err(item.error(&error))),
        };
        // The items of a typed list, such as a NodeList, need not repeat their kind.
        let typed = list.filter(|list| list.kind != "List");
        item.kind = kind.or_else(|| Some(typed?.kind.strip_suffix("List")?.into())).unwrap_or_default();
        item.api_version = api_version.or_else(|| Some(typed?.api_version.clone())).unwrap_or_default();
        item.identity = metadata.unwrap_or_default();
        if item.kind.is_empty() && skips_strangers {
            return;
        }
        if let Some(missing) =
            [("kind", &item.kind), ("apiVersion", &item.api_version)].iter().find(|(_, value)| value.is_empty())
        {
            return each(Err(item.fault(missing.0, "it is missing; every Kubernetes object needs one")));
        }
        if !item.kind.ends_with("List") || items.is_none() && item.kind != "List" {
            return each(Ok(item));
        }
        match items.map(|items| serde_json::from_str::<Vec<&RawValue>>(items.get())).transpose() {
            Ok(items) if item.path.steps().len() < 2 * MAX_LIST_DEPTH => {
                for (index, inner) in items.into_iter().flatten().enumerate() {
                    self.visit(inner.get(), item.path.clone().field("items").index(index), Some(&item), each);
                }
            }
            Ok(_) => each(Err(item.fault("items", &format!("Lists nest over {MAX_LIST_DEPTH} deep; flatten them")))),
            Err(_) => each(Err(item.fault("items", "it must be a list"))),
        }
    }
}

impl Item<'_> {
    pub fn group(&self) -> &str {
        wire::group(&self.api_version)
    }

    /// Where a field of this object is written, or else the nearest of its parents.
    pub fn locate(&self, field: &FieldPath) -> Location {
        if self.document.is_json() {
            self.document.locate(self.json, field)
        } else {
            self.document.locate(self.document.text, &self.path.join(field))
        }
    }

    pub fn error(&self, error: &DecodeError) -> FileError {
        let object = self.identity.name.as_ref().map_or_else(String::new, |name| format!("{} {name}: ", self.kind));
        FileError { location: self.locate(&error.field), message: format!("{object}{error}") }
    }

    fn fault(&self, field: &str, message: &str) -> FileError {
        self.error(&DecodeError::new(FieldPath::of(field), message))
    }
}
