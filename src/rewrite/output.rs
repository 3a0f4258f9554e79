//! Applies the planned patches, and joins the documents into one text.

use anyhow::Context;
use serde::Serialize;
use serde_json::Value;

use super::{PlannedDocument, PlannedItem};
use crate::{
    diagnostic::FieldPath,
    manifest::{self, Location},
    render::print_warning,
    text::printable_json,
};

pub const BYTE_ORDER_MARK: char = '\u{feff}';
const DOCUMENT_SEPARATOR: &str = "---";

/// A v1 List.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectList {
    api_version: &'static str,
    kind: &'static str,
    items: Vec<Value>,
}

/// Every object, patched, in one List.
pub fn json_list(plans: &[PlannedDocument<'_>]) -> anyhow::Result<String> {
    let mut items = Vec::new();
    for planned in plans.iter().flat_map(|plan| &plan.items) {
        let item = &planned.item;
        let mut object: Value =
            serde_json::from_str(item.json).with_context(|| location(planned))?;
        apply_patch(planned, &mut object)?;
        // An item of a typed list may lack these two fields.
        object["apiVersion"] = item.api_version.as_str().into();
        object["kind"] = item.kind.as_str().into();
        items.push(object);
    }
    let list = ObjectList {
        api_version: "v1",
        kind: "List",
        items,
    };
    Ok(serde_json::to_string_pretty(&list)? + "\n")
}

/// Every document, patched, and otherwise as its author wrote it.
pub fn yaml_stream(plans: &[PlannedDocument<'_>]) -> anyhow::Result<String> {
    let manifests: Vec<_> = plans.iter().filter(|plan| is_manifest(plan)).collect();
    let non_blank = manifests
        .iter()
        .filter(|plan| !is_blank(plan.document.text));
    let has_several = non_blank.count() > 1;

    let mut stream = String::new();
    for plan in manifests {
        let text = patched_text(plan)?;
        if has_several {
            append_document(&mut stream, text, plan.document.is_json)?;
        } else {
            if !is_blank(&text) {
                end_line(&mut stream);
            }
            stream.push_str(&text);
        }
    }
    Ok(stream)
}

/// A folder may hold YAML that is no manifest, such as a chart's values. That is left out.
fn is_manifest(plan: &PlannedDocument<'_>) -> bool {
    !plan.items.is_empty() || !plan.document.may_be_a_stranger()
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn end_line(stream: &mut String) {
    if !stream.is_empty() && !stream.ends_with('\n') {
        stream.push('\n');
    }
}

/// Adds one of several documents to a YAML stream.
fn append_document(stream: &mut String, mut text: String, is_json: bool) -> anyhow::Result<()> {
    if is_json && !manifest::reads_as_yaml(&text) {
        text = manifest::to_yaml(&serde_json::from_str(&text)?);
    }
    if is_blank(&text) {
        return Ok(());
    }
    end_line(stream);
    // kubectl takes a file that starts with a brace for JSON, in which there are no separators.
    // So even the first document needs a separator if it is JSON.
    let needs_separator = is_json || !stream.is_empty();
    if needs_separator && !text.starts_with(DOCUMENT_SEPARATOR) {
        stream.push_str(DOCUMENT_SEPARATOR);
        stream.push('\n');
    }
    stream.push_str(&text);
    Ok(())
}

/// The document's text with its patches applied, edited in place where that can be done.
fn patched_text(plan: &PlannedDocument<'_>) -> anyhow::Result<String> {
    let PlannedDocument { document, items } = plan;
    let Some(first_patched) = items.iter().find(|planned| !planned.patches.is_empty()) else {
        return Ok(document.text.into());
    };
    let original: Value =
        serde_json::from_str(document.json()?).with_context(|| location(first_patched))?;
    let mut patched = original.clone();
    for planned in items {
        let object = patched
            .pointer_mut(&planned.item.path.pointer())
            .context("an item of the List is missing")?;
        apply_patch(planned, object)?;
    }

    if let Some(text) = document.edited(&original, &patched) {
        return Ok(text);
    }
    print_warning(format_args!(
        "{}: this document cannot be changed in place, so it is written afresh, \
         without its comments",
        location(first_patched)
    ));
    if document.is_json {
        Ok(printable_json(&format!("{patched:#}\n")).into())
    } else {
        Ok(manifest::to_yaml(&patched))
    }
}

/// `object` is the item's own JSON.
fn apply_patch(planned: &PlannedItem<'_>, object: &mut Value) -> anyhow::Result<()> {
    for patch in &planned.patches {
        let pod = object
            .pointer_mut(&patch.template.pointer())
            .context("the pod template is missing")?;
        json_patch::patch(pod, &patch.operations)
            .with_context(|| planned.item.locate(&patch.template))?;
    }
    Ok(())
}

fn location(planned: &PlannedItem<'_>) -> Location {
    planned.item.locate(&FieldPath::default())
}
