//! The Kubernetes objects in a document: the document itself, or the items of a List.

use std::cell::OnceCell;

use serde_json::value::RawValue;

use super::{Document, FileError, Location, SourceOrigin, yaml::YamlNode};
use crate::{
    diagnostic::{Code, Diagnostic, FieldPath},
    model::{Kind, Name},
    wire::{self, DecodeError, Header, Identity},
};

const MAX_LIST_DEPTH: usize = 8;

/// One object: a whole document, or an item of a List.
pub struct Item<'a> {
    document: &'a Document<'a>,
    /// From the root of the document to the object.
    pub path: FieldPath,
    pub json: &'a str,
    pub api_version: Name,
    pub kind: Name,
    pub identity: Identity,
    /// Used only within large JSON, which is never parsed into one tree.
    tree: OnceCell<Option<YamlNode>>,
}

impl<'a> Item<'a> {
    /// An item whose header has yet to be read.
    fn new(document: &'a Document<'a>, path: FieldPath, json: &'a str) -> Self {
        Self {
            document,
            path,
            json,
            api_version: Name::default(),
            kind: Name::default(),
            identity: Identity::default(),
            tree: OnceCell::new(),
        }
    }

    /// Another handle on the same object.
    pub fn share(&self) -> Self {
        Self {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            identity: Identity {
                name: self.identity.name.clone(),
                namespace: self.identity.namespace.clone(),
            },
            ..Self::new(self.document, self.path.clone(), self.json)
        }
    }

    /// Whether the object came from the API server, which has validated it.
    pub fn is_stored(&self) -> bool {
        self.document.source().origin == SourceOrigin::Cluster
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        wire::group(&self.api_version)
    }

    /// Where a field of this object is written, or else the nearest of its parents.
    pub fn locate(&self, field: &FieldPath) -> Location {
        if !self.document.is_verbatim_json() {
            return self.document.locate(&self.path.join(field));
        }
        let source = self.document.source();
        let mut offset = source.offset_of(self.json);
        // The object itself starts where its JSON does, which takes no tree to find.
        if !field.steps().is_empty()
            && let Some(tree) = self.tree.get_or_init(|| YamlNode::parse(self.json))
        {
            offset += tree.offset_of(field);
        }
        source.location(offset)
    }

    /// Locates a diagnostic whose field starts at the root of this object.
    pub fn located(&self, diagnostic: Diagnostic) -> FileError {
        let root = FieldPath::default();
        let name = self.identity.name.as_ref();
        let kind = if self.kind.is_empty() {
            "object"
        } else {
            &self.kind
        };
        FileError {
            location: self.locate(diagnostic.field.as_ref().unwrap_or(&root)),
            object: name.map(|name| format!("{kind} {name}")),
            diagnostic: Box::new(diagnostic),
        }
    }

    /// Locates an error from decoding this object.
    pub fn error(&self, error: &DecodeError) -> FileError {
        self.located(super::error::diagnostic(error))
    }

    fn invalid(&self, field: &str, message: impl Into<String>) -> FileError {
        self.located(Diagnostic::error(Code::File, message).at(FieldPath::of(field)))
    }

    /// Whether a value in a file of unknown purpose is meant as a Kubernetes object. Other tools
    /// use these keys too: a Chart.yaml has an `apiVersion`, and a Drone pipeline has a `kind`.
    fn looks_like_an_object(&self, has_metadata: bool) -> bool {
        if self.api_version.is_empty() {
            self.kind == "DaemonSet" || Kind::ALL.iter().any(|kind| kind.name() == self.kind)
        } else {
            !self.kind.is_empty() || has_metadata
        }
    }

    /// For kubectl, whatever has items is a list.
    fn is_list(&self, items: Option<&RawValue>) -> bool {
        match items {
            Some(items) => items.get().starts_with('[') || self.kind.ends_with("List"),
            None => self.kind == "List",
        }
    }
}

/// Passes each object in `json`, which is the whole of `document`, to `each`.
pub(super) fn for_each<'a>(
    document: &'a Document<'a>,
    json: &'a str,
    each: &mut dyn FnMut(Result<Item<'a>, FileError>),
) {
    visit(Item::new(document, FieldPath::default(), json), None, each);
}

/// Passes on the item, or each item within it if it is a List. `parent` is the List that holds it.
fn visit<'a>(
    mut item: Item<'a>,
    parent: Option<&Item<'_>>,
    each: &mut dyn FnMut(Result<Item<'a>, FileError>),
) {
    match read_header(&mut item, parent) {
        Ok(Contents::Nothing) => {}
        Ok(Contents::Object) => each(Ok(item)),
        Ok(Contents::List(values)) => {
            for (index, value) in values.into_iter().enumerate() {
                let path = item.path.clone().field("items").index(index);
                let child = Item::new(item.document, path, value.get());
                visit(child, Some(&item), each);
            }
        }
        Err(error) => each(Err(error)),
    }
}

/// What a JSON value turns out to hold.
enum Contents<'a> {
    /// It is empty, or it is plainly not meant for Kubernetes.
    Nothing,
    Object,
    List(Vec<&'a RawValue>),
}

/// Fills in the item's `apiVersion`, kind and identity.
fn read_header<'a>(
    item: &mut Item<'a>,
    parent: Option<&Item<'_>>,
) -> Result<Contents<'a>, FileError> {
    let json = item.json;
    if json == "null" {
        return Ok(Contents::Nothing);
    }
    let may_skip = parent.is_none() && item.document.may_be_a_stranger();
    let header: Header<'a> = match wire::decode(json) {
        Ok(header) => header,
        Err(_) if may_skip && !has_object_keys(json) => return Ok(Contents::Nothing),
        Err(_) if !json.starts_with('{') => {
            let message =
                "this is not a Kubernetes object, which is a map with apiVersion and kind";
            return Err(item.invalid("", message));
        }
        Err(error) => return Err(item.error(&error)),
    };

    // The items of a typed list, such as a NodeList, need not repeat their kind.
    if let Some(list) = parent
        && list.kind != "List"
    {
        item.kind = list.kind.strip_suffix("List").unwrap_or_default().into();
        item.api_version = list.api_version.clone();
    }
    if let Some(kind) = header.kind {
        item.kind = kind;
    }
    if let Some(api_version) = header.api_version {
        item.api_version = api_version;
    }
    if may_skip && !item.looks_like_an_object(header.metadata.is_some()) {
        return Ok(Contents::Nothing);
    }
    item.identity = header.metadata.unwrap_or_default();

    for (field, value) in [("kind", &item.kind), ("apiVersion", &item.api_version)] {
        if value.is_empty() {
            return Err(item.invalid(field, "it is missing; every Kubernetes object needs one"));
        }
    }
    if item.is_list(header.items) {
        list_items(item, header.items).map(Contents::List)
    } else {
        Ok(Contents::Object)
    }
}

/// Whether JSON whose header cannot be decoded still seems meant as a Kubernetes object.
fn has_object_keys(json: &str) -> bool {
    json.starts_with('{') && json.contains("\"apiVersion\"") && json.contains("\"metadata\"")
}

fn list_items<'a>(
    list: &Item<'_>,
    items: Option<&'a RawValue>,
) -> Result<Vec<&'a RawValue>, FileError> {
    let Ok(values) = serde_json::from_str(items.map_or("[]", RawValue::get)) else {
        return Err(list.invalid("items", "it must be a list"));
    };
    // Each enclosing List adds two steps to the path: `items` and an index.
    let depth = list.path.steps().len() / 2;
    if depth >= MAX_LIST_DEPTH {
        let message = format!("Lists nest over {MAX_LIST_DEPTH} deep; flatten them");
        return Err(list.invalid("items", message));
    }
    Ok(values)
}
