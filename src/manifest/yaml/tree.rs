//! Where each part of a document is written. JSON is YAML, so one parser serves both.

use std::ops::Range;

use granit_parser::{Event, StructureStyle};
use serde_json::Value;

use super::{
    events::{self, EventReader, MAX_DEPTH, SpannedEvent, YamlError},
    scalar,
};
use crate::diagnostic::{FieldPath, Step};

/// A value in a document, and the bytes that it takes.
pub struct YamlNode {
    /// A block ends where its last value does. An absent value has an empty span, just after the
    /// colon.
    pub span: Range<usize>,
    /// The parser's number for the node's anchor.
    pub anchor: Option<usize>,
    /// Whether it is a map or a list in brackets.
    pub is_flow: bool,
    pub content: YamlContent,
}

/// What kind of value a node is, with its children.
pub enum YamlContent {
    Scalar,
    /// With the number of its anchor.
    Alias(usize),
    List(Vec<YamlNode>),
    Map(Vec<MapEntry>),
}

/// A key and its value, as written. A key may be repeated.
pub struct MapEntry {
    /// Absent for a `<<`, and for a key that is not a scalar.
    pub key: Option<String>,
    pub key_offset: usize,
    pub value: YamlNode,
}

impl YamlNode {
    /// The root of a document. `None` if the document is empty or broken.
    pub fn parse(text: &str) -> Option<Self> {
        let root = events::read(text, |events| {
            let first = events.next()?;
            TreeBuilder { text, events }.node(first, 0)
        });
        root.ok()
    }

    /// The offset of a field. If the field is absent, or comes through an alias, this is the
    /// offset of its nearest parent that is written.
    pub fn offset_of(&self, field: &FieldPath) -> usize {
        let mut node = self;
        let mut offset = self.span.start;
        for step in field.steps() {
            match (&node.content, step) {
                (YamlContent::Map(entries), Step::Field(name) | Step::Key(name)) => {
                    let Some(entry) = last_entry(entries, name) else {
                        break;
                    };
                    node = &entry.value;
                    offset = entry.key_offset;
                }
                (YamlContent::List(items), Step::Index(index)) => {
                    let Some(item) = items.get(*index) else {
                        break;
                    };
                    node = item;
                    offset = item.span.start;
                }
                _ => break,
            }
        }
        offset
    }
}

/// Of a repeated key, the last entry counts.
fn last_entry<'a>(entries: &'a [MapEntry], key: &str) -> Option<&'a MapEntry> {
    entries
        .iter()
        .rfind(|entry| entry.key.as_deref() == Some(key))
}

struct TreeBuilder<'r, 'a> {
    text: &'r str,
    events: &'r mut EventReader<'a>,
}

impl TreeBuilder<'_, '_> {
    /// Reads the node that starts with the event `first`.
    fn node(&mut self, first: SpannedEvent<'_>, depth: usize) -> Result<YamlNode, YamlError> {
        let mut node = YamlNode {
            span: first.span,
            anchor: first.event.anchor_id(),
            is_flow: false,
            content: YamlContent::Scalar,
        };
        match first.event {
            Event::Scalar(..) => {}
            Event::Alias(anchor) => node.content = YamlContent::Alias(anchor),
            Event::SequenceStart(style, ..) if depth < MAX_DEPTH => {
                node.is_flow = style == StructureStyle::Flow;
                self.read_list(&mut node, depth + 1)?;
            }
            Event::MappingStart(style, ..) if depth < MAX_DEPTH => {
                node.is_flow = style == StructureStyle::Flow;
                self.read_map(&mut node, depth + 1)?;
            }
            _ => return Err(YamlError::invalid(node.span.start, "there is no node here")),
        }
        Ok(node)
    }

    fn read_list(&mut self, list: &mut YamlNode, depth: usize) -> Result<(), YamlError> {
        let mut items = Vec::new();
        let mut next = self.events.next()?;
        while next.event != Event::SequenceEnd {
            let item = self.node(next, depth)?;
            list.span.end = item.span.end;
            items.push(item);
            next = self.events.next()?;
        }
        list.content = YamlContent::List(items);
        self.include_closing_bracket(list, &next);
        Ok(())
    }

    fn read_map(&mut self, map: &mut YamlNode, depth: usize) -> Result<(), YamlError> {
        let mut entries = Vec::new();
        let mut next = self.events.next()?;
        while next.event != Event::MappingEnd {
            let entry = self.entry(next, depth)?;
            map.span.end = entry.value.span.end;
            entries.push(entry);
            next = self.events.next()?;
        }
        map.content = YamlContent::Map(entries);
        self.include_closing_bracket(map, &next);
        Ok(())
    }

    /// Reads the entry whose key starts with the event `first`.
    fn entry(&mut self, first: SpannedEvent<'_>, depth: usize) -> Result<MapEntry, YamlError> {
        let key = key_name(&first.event);
        let key_span = self.node(first, depth)?.span;
        let value_start = self.events.next()?;
        let mut value = self.node(value_start, depth)?;
        if value.span.is_empty() {
            let after_colon = match self.text[key_span.end..].find(':') {
                Some(colon) => key_span.end + colon + 1,
                None => key_span.end,
            };
            value.span = after_colon..after_colon;
        }
        Ok(MapEntry {
            key,
            key_offset: key_span.start,
            value,
        })
    }

    fn include_closing_bracket(&self, node: &mut YamlNode, end: &SpannedEvent<'_>) {
        if node.is_flow {
            node.span.end = match self.text[end.span.start..].find([']', '}']) {
                Some(bracket) => end.span.start + bracket + 1,
                None => end.span.end,
            };
        }
    }
}

/// The key as it is in the document's JSON.
fn key_name(event: &Event<'_>) -> Option<String> {
    if scalar::is_merge_key(event) {
        return None;
    }
    let (text, style) = event.scalar()?;
    match scalar::resolve(text.into(), style, event.tag()).ok()? {
        Value::String(key) => Some(key),
        other => Some(other.to_string()),
    }
}
