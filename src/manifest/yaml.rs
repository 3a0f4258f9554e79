//! YAML, read as kubectl reads it: split at `---`, and each document turned into JSON.

use std::borrow::Cow;

use serde_json::Value;

use super::locate;

const MAX_DEPTH: usize = 128;

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n', '#']))
}

pub fn has_separator(text: &str) -> bool {
    text.starts_with("---") || text.contains("\n---")
}

/// The parts add up to the whole text. Each but the first starts with its separator.
pub fn split(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let starts = text.match_indices("\n---").map(|(newline, _)| newline + 1);
        let end = starts.into_iter().find(|start| is_separator(&text[*start..])).unwrap_or(text.len());
        let document;
        (document, text) = text.split_at(end);
        Some(document).filter(|document| !document.is_empty())
    })
}

/// Fails with the offset of the fault.
pub fn to_json(text: &str) -> Result<Cow<'static, str>, (usize, String)> {
    // Limits grow with the text, so that they stop an alias bomb and no honest file.
    let events = 2 * text.len() + 1_000_000;
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        emit_comments: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: events,
            max_nodes: events,
            max_aliases: events,
            max_anchors: events,
            max_merge_keys: events,
            max_recorded_anchor_events: events,
            max_total_scalar_bytes: 4 * text.len() + (64 << 20),
            max_total_comment_bytes: text.len(),
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: events },
    };
    match serde_saphyr::from_str_with_options::<Value>(text, options) {
        Ok(value) => Ok(value.to_string().into()),
        Err(error) => {
            let place = |at: serde_saphyr::Location| {
                (usize::try_from(at.line()).unwrap_or(1), usize::try_from(at.column()).unwrap_or(1))
            };
            let (line, column) = error.location().map_or((1, 1), place);
            let message = crate::wire::without_position(
                &error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter),
            );
            Err((locate::offset_at(text, line, column), format!("invalid YAML: {message}")))
        }
    }
}

pub fn to_yaml(value: &Value) -> Result<String, serde_saphyr::ser::Error> {
    serde_saphyr::to_string(value)
}
