//! JSON of an unknown shape, which is parsed only along the paths that are asked for.

use std::cell::OnceCell;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{json::decode, scalar::Entries};
use crate::{
    diagnostic::{FieldPath, Step},
    model::{List, Map, PatternStep},
};

/// A JSON value. Each list and map within it is parsed at most once.
pub struct JsonTree<'a> {
    pub text: &'a str,
    children: OnceCell<Children<'a>>,
}

enum Children<'a> {
    OfList(List<JsonTree<'a>>),
    OfMap(Map<JsonTree<'a>>),
    None,
}

impl<'a> JsonTree<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            children: OnceCell::new(),
        }
    }

    /// The value at `path`, unless it is absent or null.
    pub fn get(&self, path: &FieldPath) -> Option<&Self> {
        let mut steps = path.steps().iter();
        steps.try_fold(self, |parent, step| Some(parent.child(step)?.1))
    }

    /// The value at `path`, if it has this type.
    pub fn read<T: Deserialize<'a>>(&self, path: &FieldPath) -> Option<T> {
        decode(self.get(path)?.text).ok()
    }

    /// The path of every value that `pattern` matches.
    pub fn find(&self, pattern: &[PatternStep]) -> Vec<FieldPath> {
        let mut found = vec![(FieldPath::default(), self)];
        for step in pattern {
            let mut next = Vec::new();
            for (path, parent) in found {
                let children = match step {
                    PatternStep::Named(name) => {
                        Vec::from_iter(parent.child(&Step::Field(name.clone())))
                    }
                    PatternStep::Every => parent.all_children(),
                };
                next.extend(
                    children
                        .into_iter()
                        .map(|(step, child)| (path.clone().step(step), child)),
                );
            }
            found = next;
        }
        found.into_iter().map(|(path, _)| path).collect()
    }

    /// In a list, a field's name stands for a position. The step that is returned says which it was.
    fn child(&self, step: &Step) -> Option<(Step, &Self)> {
        let (step, child) = match (self.children(), step) {
            (Children::OfMap(fields), Step::Field(name) | Step::Key(name)) => {
                (step.clone(), fields.get(name)?)
            }
            (Children::OfList(items), Step::Index(index)) => (step.clone(), items.get(*index)?),
            (Children::OfList(_), Step::Field(name)) => {
                return self.child(&Step::Index(name.parse().ok()?));
            }
            _ => return None,
        };
        (child.text != "null").then_some((step, child))
    }

    fn all_children(&self) -> Vec<(Step, &Self)> {
        let steps: Vec<_> = match self.children() {
            Children::OfList(items) => (0..items.len()).map(Step::Index).collect(),
            Children::OfMap(fields) => fields.keys().cloned().map(Step::Key).collect(),
            Children::None => Vec::new(),
        };
        steps.iter().filter_map(|step| self.child(step)).collect()
    }

    fn children(&self) -> &Children<'a> {
        let subtree = |raw: &'a RawValue| Self::new(raw.get());
        let parse = || match self.text.trim_start().bytes().next()? {
            b'[' => {
                let items: List<&RawValue> = decode(self.text).ok()?;
                Some(Children::OfList(items.into_iter().map(subtree).collect()))
            }
            b'{' => {
                let fields: Entries<&RawValue> = decode(self.text).ok()?;
                Some(Children::OfMap(fields.into_map(subtree)))
            }
            _ => None,
        };
        self.children
            .get_or_init(|| parse().unwrap_or(Children::None))
    }
}
