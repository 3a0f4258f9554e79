//! A document as JSON text.

use std::ops::Range;

use foldhash::HashMap;
use granit_parser::Event;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{
    Fault,
    events::{self, Events, MAX_DEPTH, Stop},
    scalar,
};
use crate::text::quoted;

/// With what kubectl passes over in silence, and an author would want to know. An empty document is `null`.
pub fn to_json(text: &str) -> Result<(String, Vec<Fault>), Fault> {
    events::read(text, |events| {
        // It grows with the text, so that it stops an alias bomb and no honest file.
        let spare_bytes = text
            .len()
            .saturating_mul(1000)
            .min(16 * text.len() + (64 << 20));
        let mut reader = Reader {
            events,
            anchors: HashMap::default(),
            spare_bytes,
            warnings: Vec::new(),
        };
        let json = match reader.events.next()? {
            (Event::StreamEnd, _) => return Ok(("null".into(), Vec::new())),
            first => reader.node(first, 0)?,
        };
        let (next, span) = reader.events.next()?;
        if next != Event::StreamEnd {
            reader.warn(
                span.start,
                "kubectl ignores what follows the end of a document; put a --- line before it"
                    .into(),
            );
        }
        Ok((json, reader.warnings))
    })
}

struct Reader<'r, 'a> {
    events: &'r mut Events<'a>,
    anchors: HashMap<usize, String>,
    spare_bytes: usize,
    warnings: Vec<Fault>,
}

/// Each value, and whether its key is written in the map itself.
type Entries = IndexMap<String, (String, bool)>;

impl Reader<'_, '_> {
    fn node(
        &mut self,
        (event, span): (Event<'_>, Range<usize>),
        depth: usize,
    ) -> Result<String, Stop> {
        let (anchor, fault) = (event.anchor_id(), |message| Stop::at(span.start, message));
        let json = match event {
            Event::Scalar(text, style, _, tag) => scalar::resolve(text, style, tag.as_deref())
                .map_err(fault)?
                .to_string(),
            Event::Alias(anchor) => {
                let json = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| fault("this alias is inside its own anchor".into()))?;
                let too_many = || {
                    fault(
                        "aliases expand this document past the limit; write it out with fewer"
                            .into(),
                    )
                };
                self.spare_bytes = self
                    .spare_bytes
                    .checked_sub(json.len())
                    .ok_or_else(too_many)?;
                json.clone()
            }
            _ if depth >= MAX_DEPTH => {
                return Err(fault(format!(
                    "this nests over {MAX_DEPTH} deep; flatten it"
                )));
            }
            Event::SequenceStart(..) => self.list(depth + 1)?,
            Event::MappingStart(..) => self.map(depth + 1)?,
            _ => return Err(fault("invalid YAML: the document breaks off".into())),
        };
        self.anchors
            .extend(anchor.map(|anchor| (anchor, json.clone())));
        Ok(json)
    }

    fn list(&mut self, depth: usize) -> Result<String, Stop> {
        let mut json = String::from("[");
        loop {
            match self.events.next()? {
                (Event::SequenceEnd, _) => return Ok(json + "]"),
                item => json.extend([
                    if json.len() > 1 { "," } else { "" },
                    &self.node(item, depth)?,
                ]),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<String, Stop> {
        let mut entries = Entries::new();
        loop {
            let (key, span) = self.events.next()?;
            if key == Event::MappingEnd {
                let mut json = String::from("{");
                for (key, (value, _)) in entries {
                    json.extend([if json.len() > 1 { "," } else { "" }, &key, ":", &value]);
                }
                return Ok(json + "}");
            }
            let (at, is_merge) = (
                span.start,
                key.scalar()
                    .is_some_and(|(text, style)| scalar::is_merge(text, style)),
            );
            let key = self.node((key, span), depth)?;
            if key.starts_with(['{', '[', 'n']) {
                return Err(Stop::at(
                    at,
                    "invalid YAML: a key must be a word or a number",
                ));
            }
            let (key, value) = (
                if key.starts_with('"') {
                    key
                } else {
                    format!("\"{key}\"")
                },
                self.events.next()?,
            );
            let value = self.node(value, depth)?;
            if is_merge {
                self.merge(&value, at, &mut entries)?;
            } else if let Some((_, true)) = entries.insert(key.clone(), (value, true)) {
                self.warn(
                    at,
                    format!(
                        "{} is written twice, and only the last counts; remove one",
                        quoted(key.trim_matches('"'))
                    ),
                );
            }
        }
    }

    /// Of several maps the first wins. But unlike in the standard, each wins over a key that is written before the `<<`.
    fn merge(&mut self, json: &str, at: usize, entries: &mut Entries) -> Result<(), Stop> {
        let list = if json.starts_with('[') {
            json.into()
        } else {
            format!("[{json}]")
        };
        let maps: Vec<IndexMap<String, &RawValue>> = serde_json::from_str(&list)
            .map_err(|_| Stop::at(at, "invalid YAML: << takes a map, or a list of maps"))?;
        for (key, value) in maps.into_iter().rev().flatten() {
            let old = entries.insert(
                serde_json::Value::from(key.as_str()).to_string(),
                (value.get().into(), false),
            );
            if old.is_some_and(|(old, is_written)| is_written && old != value.get()) {
                self.warn(
                    at,
                    format!(
                        "for kubectl this overrides the {} above it; move << to the top",
                        quoted(&key)
                    ),
                );
            }
        }
        Ok(())
    }

    fn warn(&mut self, at: usize, message: String) {
        self.warnings.push(Fault { at, message });
    }
}
