//! Values as block YAML, laid out as kubectl does it.

use serde_json::Value;

use super::scalar;
use crate::text::printable_json;

pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    block(&mut out, value, 0);
    out
}

/// Whether it takes lines of its own.
pub fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|list| !list.is_empty())
}

/// The first line goes on from where `out` ends, and the others are indented.
fn block(out: &mut String, value: &Value, indent: usize) {
    let margin = |out: &mut String, index: usize| {
        out.extend(std::iter::repeat_n(' ', if index > 0 { indent } else { 0 }))
    };
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                margin(out, index);
                let inner = if value.is_object() {
                    indent + 2
                } else {
                    indent
                };
                let gap = if is_block(value) {
                    format!("\n{:inner$}", "")
                } else {
                    " ".into()
                };
                out.extend([&string(key), ":", &gap]);
                block(out, value, inner);
            }
        }
        Value::Array(list) if !list.is_empty() => {
            for (index, item) in list.iter().enumerate() {
                margin(out, index);
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::String(text) => out.extend([&string(text), "\n"]),
        _ => out.extend([&value.to_string(), "\n"]),
    }
}

/// Bare only if no reader could take it for anything else.
fn string(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"-_./".contains(&c));
    if is_word && scalar::plain(&text.to_ascii_lowercase()).is_ok_and(|value| value.is_string()) {
        text.into()
    } else {
        to_flow(&text.into())
    }
}

/// Whether go-yaml gives this JSON its own meaning. It knows neither an escaped slash nor a surrogate pair, and JSON
/// leaves some characters bare that YAML refuses, or takes for a line break.
pub fn reads_as_yaml(json: &str) -> bool {
    let is_misread = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    !["\\/", "\\ud", "\\uD"]
        .iter()
        .any(|escape| json.contains(escape))
        && !json.contains(is_misread)
}

/// In flow style, on one line.
pub fn to_flow(value: &Value) -> String {
    printable_json(&value.to_string()).into()
}
