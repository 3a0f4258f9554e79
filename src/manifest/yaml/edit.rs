//! Writes additions into a document's own text, so that its comments, order and quoting stay.
//!
//! The editor walks the document's tree together with its old and new values, and collects edits
//! to the text. The result is read back, and is used only if it means the new value.

use std::ops::Range;

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::{
    emit, line_end, line_start, to_json, to_yaml,
    tree::{MapEntry, YamlContent, YamlNode},
};
use crate::text::printable_json;

/// `text` means `old`, and the result means `new`, which only adds to `old`. Returns `None` if
/// the layout of the text defeats that.
pub fn edited(text: &str, old: &Value, new: &Value) -> Option<String> {
    let mut editor = Editor {
        text,
        edits: Vec::new(),
        anchors: HashMap::default(),
    };
    editor.visit(&YamlNode::parse(text)?, Change { old, new }, Some(0));
    let result = apply(text, editor.edits)?;

    let meaning: Value = serde_json::from_str(&to_json(&result).ok()?.json).ok()?;
    if meaning != *new {
        return None;
    }
    Some(result)
}

/// Replaces a range of the text. An empty range is an insertion.
struct TextEdit {
    range: Range<usize>,
    replacement: String,
}

/// Returns `None` if two edits overlap.
fn apply(text: &str, mut edits: Vec<TextEdit>) -> Option<String> {
    // The sort is stable, so that at one offset the inner additions come before the outer.
    edits.sort_by_key(|edit| edit.range.start);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut out = String::new();
    let mut copied = 0;
    for TextEdit { range, replacement } in edits {
        out.push_str(text.get(copied..range.start)?);
        if range.start == text.len() && !out.ends_with('\n') {
            out.push_str(newline);
        }
        out.push_str(&replacement.replace('\n', newline));
        copied = range.end;
    }
    out.push_str(text.get(copied..)?);
    Some(out)
}

/// What a node means now, and what it must come to mean.
#[derive(Clone, Copy)]
struct Change<'a> {
    old: &'a Value,
    new: &'a Value,
}

struct Editor<'a> {
    text: &'a str,
    edits: Vec<TextEdit>,
    /// The change to each anchored node so far, which its aliases would share.
    anchors: HashMap<usize, Change<'a>>,
}

impl<'a> Editor<'a> {
    /// `indent` is that of the key or the dash before the node. It is absent within brackets.
    fn visit(&mut self, node: &YamlNode, change: Change<'a>, indent: Option<usize>) {
        if let Some(anchor) = node.anchor {
            self.anchors.insert(anchor, change);
        }
        match (&node.content, change.old, change.new) {
            (YamlContent::Map(entries), Value::Object(old), Value::Object(new))
                if !entries.is_empty() =>
            {
                self.visit_map(node, entries, old, new);
            }
            (YamlContent::List(items), Value::Array(old), Value::Array(new))
                if !items.is_empty() =>
            {
                self.visit_list(node, items, old, new);
            }
            // An alias stays only if its anchor comes to mean just what the alias must.
            (YamlContent::Alias(anchor), old, new) => {
                let through_anchor = self.anchors.get(anchor).map_or(old, |change| change.new);
                if through_anchor != new {
                    self.replace(node, new, indent);
                }
            }
            (_, old, new) => {
                if old != new {
                    self.replace(node, new, indent);
                }
            }
        }
    }

    /// `items` is not empty.
    fn visit_list(
        &mut self,
        list: &YamlNode,
        items: &[YamlNode],
        old: &'a [Value],
        new: &'a [Value],
    ) {
        let mut start = items[0].span.start;
        if !list.is_flow {
            start = self.dash_before(start).unwrap_or(start);
        }
        let indent = self.child_indent(list, start);
        for ((item, old), new) in items.iter().zip(old).zip(new) {
            self.visit(item, Change { old, new }, indent);
        }
        let added = new.iter().skip(old.len()).cloned().collect();
        self.append(list, start..items[items.len() - 1].span.end, &added);
    }

    /// `entries` is not empty.
    fn visit_map(
        &mut self,
        map: &YamlNode,
        entries: &[MapEntry],
        old: &'a Map<String, Value>,
        new: &'a Map<String, Value>,
    ) {
        let mut last_index_of_key = HashMap::default();
        for (index, entry) in entries.iter().enumerate() {
            if let Some(key) = &entry.key {
                last_index_of_key.insert(key.as_str(), index);
            }
        }

        let start = entries[0].key_offset;
        let indent = self.child_indent(map, start);
        for (index, entry) in entries.iter().enumerate() {
            let Some(key) = entry.key.as_deref() else {
                self.preserve_merge(&entry.value);
                continue;
            };
            // Only the last of a repeated key counts.
            if last_index_of_key[key] == index
                && let Some(old) = old.get(key)
                && let Some(new) = new.get(key)
            {
                self.visit(&entry.value, Change { old, new }, indent);
            }
        }

        // A changed key that a merge brought in is written out too, and so overrides the merge.
        let mut added = Map::new();
        for (key, value) in new {
            if !last_index_of_key.contains_key(key.as_str()) && old.get(key) != Some(value) {
                added.insert(key.clone(), value.clone());
            }
        }
        let end = entries[entries.len() - 1].value.span.end;
        self.append(map, start..end, &Value::Object(added));
    }

    /// A `<<` must go on bringing in what it did, so an alias of a changed anchor is written out.
    fn preserve_merge(&mut self, merged: &YamlNode) {
        match &merged.content {
            YamlContent::Alias(anchor) => {
                if let Some(&Change { old, new }) = self.anchors.get(anchor)
                    && old != new
                {
                    self.replace(merged, old, None);
                }
            }
            YamlContent::List(maps) => {
                for map in maps {
                    self.preserve_merge(map);
                }
            }
            YamlContent::Scalar | YamlContent::Map(_) => {}
        }
    }

    /// Replaces a scalar, an alias, or an empty map or list.
    fn replace(&mut self, node: &YamlNode, value: &Value, indent: Option<usize>) {
        let Range { start, end } = node.span;
        let before = self.text[..start].trim_end_matches(' ');
        if node.is_flow && self.text[start..end].contains('#') {
            // The brackets hold only comments, which stay.
            self.insert(start + 1, flow_without_brackets(value));
        } else if let Some(key_indent) = indent
            && emit::is_block(value)
            && before.ends_with(':')
        {
            // A comment after the old value stays on the key's line.
            self.edit(before.len()..end, String::new());
            let block = indented(&to_yaml(value), emit::indent_under_key(value, key_indent));
            self.insert(line_end(self.text, end), block);
        } else {
            let space = if start == end { " " } else { "" };
            self.edit(start..end, format!("{space}{}", emit::to_flow(value)));
        }
    }

    /// Adds the entries or items of `added` to a map or a list, in the style of its `children`.
    /// That range runs from the first key, dash or item to the end of the last value.
    fn append(&mut self, parent: &YamlNode, children: Range<usize>, added: &Value) {
        if !emit::is_block(added) {
            return;
        }
        if !parent.is_flow {
            let indent = self.column(children.start);
            let offset = self.end_of_block(children.end, indent);
            self.insert(offset, indented(&to_yaml(added), indent));
        } else if starts_its_line(self.text, children.start) {
            self.append_flow_lines(parent, children, added);
        } else {
            self.insert(children.end, format!(", {}", flow_without_brackets(added)));
        }
    }

    /// For brackets that hold one child on each line, as indented JSON and KYAML do.
    fn append_flow_lines(&mut self, parent: &YamlNode, children: Range<usize>, added: &Value) {
        let json = printable_json(&format!("{added:#}")).into_owned();
        // Only the lines between the outer brackets are indented.
        let inner_lines: Vec<_> = json
            .lines()
            .filter_map(|line| line.strip_prefix("  "))
            .collect();
        let lines = indented(&inner_lines.join("\n"), self.column(children.start));
        let lines = lines.trim_end();

        let next_line = line_end(self.text, children.end);
        let has_trailing_comma = self.text[children.end..].starts_with(',');
        if has_trailing_comma && next_line < parent.span.end {
            self.insert(next_line, format!("{lines},\n"));
        } else {
            self.insert(children.end, format!(",\n{lines}"));
        }
    }

    fn insert(&mut self, offset: usize, text: String) {
        self.edit(offset..offset, text);
    }

    fn edit(&mut self, range: Range<usize>, replacement: String) {
        self.edits.push(TextEdit { range, replacement });
    }

    /// The dash of the block item at `offset`. A comment or an anchor may stand between the two,
    /// and have hyphens of its own.
    fn dash_before(&self, offset: usize) -> Option<usize> {
        for (hyphen, _) in self.text[..offset].rmatch_indices('-') {
            let before = &self.text[line_start(self.text, hyphen)..hyphen];
            if before.trim_matches([' ', '-']).is_empty() {
                return Some(hyphen);
            }
        }
        None
    }

    /// The start of the line that follows a block's last value, which ends at `value_end`, and
    /// follows the comments that are indented under that value.
    fn end_of_block(&self, value_end: usize, indent: usize) -> usize {
        // The span of a literal scalar runs up to the text of the next line.
        let mut end = line_start(self.text, value_end);
        if !self.text[end..value_end].trim().is_empty() {
            end = line_end(self.text, value_end);
        }
        for line in self.text[end..].split_inclusive('\n') {
            let content = line.trim_start();
            if !content.starts_with('#') || line.len() - content.len() <= indent {
                break;
            }
            end += line.len();
        }
        end
    }

    /// The indent of a block's keys or dashes, the first of which is at `first_child`.
    fn child_indent(&self, parent: &YamlNode, first_child: usize) -> Option<usize> {
        if parent.is_flow {
            None
        } else {
            Some(self.column(first_child))
        }
    }

    /// Counts from 0.
    fn column(&self, offset: usize) -> usize {
        let before = &self.text[line_start(self.text, offset)..offset];
        before.trim_start_matches('\u{feff}').len()
    }
}

/// This looks back over blanks only, because the line may hold a whole List.
fn starts_its_line(text: &str, offset: usize) -> bool {
    let before = text[..offset].trim_end_matches([' ', '\t', '\r']);
    before.is_empty() || before.ends_with('\n')
}

/// The entries of a map or the items of a list, on one line.
fn flow_without_brackets(value: &Value) -> String {
    let flow = emit::to_flow(value);
    flow[1..flow.len() - 1].into()
}

fn indented(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let mut out = String::new();
    for line in text.lines() {
        out.extend([&margin, line, "\n"]);
    }
    out
}
