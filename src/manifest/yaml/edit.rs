//! Writes additions into a document's own text, so that its comments, order and quoting stay.

use std::ops::Range;

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::{
    emit, line_end, line_start, to_json, to_yaml,
    tree::{Content, Entry, Node},
};
use crate::text::printable_json;

/// `text` means `old`, and the result means `new`, which only adds to it. `None` if its layout defeats that.
pub fn edited(text: &str, old: &Value, new: &Value) -> Option<String> {
    let mut editor = Editor {
        text,
        edits: Vec::new(),
        anchors: HashMap::default(),
    };
    editor.visit(&Node::parse(text)?, old, new, Some(0));
    // Stable, so that at one place the inner additions come before the outer.
    editor.edits.sort_by_key(|(range, _)| range.start);
    let (mut out, mut done, newline) = (
        String::new(),
        0,
        if text.contains("\r\n") { "\r\n" } else { "\n" },
    );
    for (range, with) in editor.edits {
        out.push_str(text.get(done..range.start)?);
        if range.start == text.len() && !out.ends_with('\n') {
            out.push_str(newline);
        }
        out.push_str(&with.replace('\n', newline));
        done = range.end;
    }
    out.push_str(text.get(done..)?);
    (serde_json::from_str::<Value>(&to_json(&out).ok()?.0).ok()? == *new).then_some(out)
}

struct Editor<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
    /// What each anchor meant, and what it comes to mean.
    anchors: HashMap<usize, (&'a Value, &'a Value)>,
}

impl<'a> Editor<'a> {
    /// `indent` is that of the key or the dash before the node, and is absent within brackets.
    fn visit(&mut self, node: &Node, old: &'a Value, new: &'a Value, indent: Option<usize>) {
        self.anchors
            .extend(node.anchor.map(|anchor| (anchor, (old, new))));
        match (&node.content, old, new) {
            (Content::Map(entries), Value::Object(old), Value::Object(new))
                if !entries.is_empty() =>
            {
                self.map(node, entries, old, new);
            }
            (Content::List(items), Value::Array(old), Value::Array(new)) if !items.is_empty() => {
                let first = items[0].span.start;
                // A comment or an anchor may stand between the dash and its item, and have hyphens of its own.
                let mut dashes = self.text[..first].rmatch_indices('-').map(|(at, _)| at);
                let is_dash = |at: &usize| {
                    self.text[line_start(self.text, *at)..*at]
                        .trim_matches([' ', '-'])
                        .is_empty()
                };
                let start = if node.is_flow {
                    first
                } else {
                    dashes.find(is_dash).unwrap_or(first)
                };
                for ((item, old), new) in items.iter().zip(old).zip(new) {
                    self.visit(item, old, new, (!node.is_flow).then(|| self.column(start)));
                }
                self.append(
                    node,
                    start,
                    items[items.len() - 1].span.end,
                    &new.iter().skip(old.len()).cloned().collect(),
                );
            }
            (Content::Alias(anchor), ..)
                if self.anchors.get(anchor).map_or(old, |(_, now)| now) == new => {}
            (Content::Alias(_), ..) => self.replace(node, new, indent),
            _ if old != new => self.replace(node, new, indent),
            _ => {}
        }
    }

    fn map(
        &mut self,
        node: &Node,
        entries: &[Entry],
        old: &'a Map<String, Value>,
        new: &'a Map<String, Value>,
    ) {
        let start = entries[0].start;
        let last_written: HashMap<&str, usize> = entries
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| Some((entry.key.as_deref()?, index)))
            .collect();
        for (index, Entry { key, value, .. }) in entries.iter().enumerate() {
            match key.as_deref() {
                None => self.pin_merge(value),
                // Only the last of a repeated key counts.
                Some(key) if last_written[key] != index => {}
                Some(key) => {
                    if let Some((old, new)) = old.get(key).zip(new.get(key)) {
                        self.visit(value, old, new, (!node.is_flow).then(|| self.column(start)));
                    }
                }
            }
        }
        // A key that a merge brought in is written out, and then overrides it.
        let added = new.iter().filter(|(key, value)| {
            !last_written.contains_key(key.as_str()) && old.get(*key) != Some(value)
        });
        let added = Value::Object(
            added
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        );
        self.append(
            node,
            start,
            entries[entries.len() - 1].value.span.end,
            &added,
        );
    }

    /// A merge must go on bringing what it did, though its anchor has changed.
    fn pin_merge(&mut self, node: &Node) {
        match &node.content {
            Content::Alias(anchor) => {
                if let Some((was, _)) = self
                    .anchors
                    .get(anchor)
                    .copied()
                    .filter(|(was, now)| was != now)
                {
                    self.replace(node, was, None);
                }
            }
            Content::List(maps) => maps.iter().for_each(|map| self.pin_merge(map)),
            Content::Scalar | Content::Map(_) => {}
        }
    }

    fn replace(&mut self, node: &Node, value: &Value, indent: Option<usize>) {
        let Range { start, end } = node.span;
        let colon = self.text[..start].trim_end_matches(' ');
        if node.is_flow && self.text[start..end].contains('#') {
            // Only comments are between its brackets.
            let json = emit::to_flow(value);
            self.edits
                .push((start + 1..start + 1, json[1..json.len() - 1].into()));
        } else if let Some(indent) =
            indent.filter(|_| emit::is_block(value) && colon.ends_with(':'))
        {
            // A comment after the old value stays on the key's line.
            let (after, indent) = (
                line_end(self.text, end),
                if value.is_object() {
                    indent + 2
                } else {
                    indent
                },
            );
            self.edits.extend([
                (colon.len()..end, String::new()),
                (after..after, indented(&to_yaml(value), indent)),
            ]);
        } else {
            let gap = if start == end { " " } else { "" };
            self.edits
                .push((start..end, format!("{gap}{}", emit::to_flow(value))));
        }
    }

    /// Adds the entries or items of `more`, in line with the first, which is at `start`. The last ends at `end`.
    fn append(&mut self, node: &Node, start: usize, end: usize, more: &Value) {
        if !emit::is_block(more) {
            return;
        }
        let text = self.text;
        if !node.is_flow {
            let indent = self.column(start);
            let at = self.after_block(end, indent);
            return self.edits.push((at..at, indented(&to_yaml(more), indent)));
        }
        if !starts_its_line(text, start) {
            let json = emit::to_flow(more);
            return self
                .edits
                .push((end..end, format!(", {}", &json[1..json.len() - 1])));
        }
        let json = printable_json(&format!("{more:#}")).into_owned();
        let lines: Vec<_> = json
            .lines()
            .filter_map(|line| line.strip_prefix("  "))
            .collect();
        let (lines, after) = (
            indented(&lines.join("\n"), self.column(start)),
            line_end(text, end),
        );
        if text[end..].starts_with(',') && after < node.span.end {
            self.edits
                .push((after..after, format!("{},\n", lines.trim_end())));
        } else {
            self.edits
                .push((end..end, format!(",\n{}", lines.trim_end())));
        }
    }

    /// The start of the line after a block's last value, and after the comments that are indented under that value.
    fn after_block(&self, end: usize, indent: usize) -> usize {
        // A literal ends only where the next line's text begins.
        let start = line_start(self.text, end);
        let at = if self.text[start..end].trim().is_empty() {
            start
        } else {
            line_end(self.text, end)
        };
        let is_under = |line: &&str| {
            line.trim_start().starts_with('#') && line.len() - line.trim_start().len() > indent
        };
        at + self.text[at..]
            .split_inclusive('\n')
            .take_while(is_under)
            .map(str::len)
            .sum::<usize>()
    }

    fn column(&self, at: usize) -> usize {
        self.text[line_start(self.text, at)..at]
            .trim_start_matches('\u{feff}')
            .len()
    }
}

/// It looks back over blanks only, because the line may hold a whole List.
fn starts_its_line(text: &str, at: usize) -> bool {
    let before = text[..at].trim_end_matches([' ', '\t', '\r']);
    before.is_empty() || before.ends_with('\n')
}

fn indented(text: &str, indent: usize) -> String {
    text.lines()
        .flat_map(|line| [" ".repeat(indent), line.into(), "\n".into()])
        .collect()
}
