//! Values as block YAML, laid out as kubectl lays them out.
//!
//! serde-saphyr's emitter is not used, because it writes the characters that reorder or hide text
//! as they are, such as U+202E, with or without `quote_all`. berth's output must escape them, and
//! that cannot be done afterwards, since an escape means nothing outside double quotes. The test
//! below shows this.

use serde_json::Value;

use super::scalar;
use crate::text::printable_json;

/// The value as a block of lines, each with its line break.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_block(&mut out, value, 0);
    out
}

/// The value in flow style, on one line.
pub fn to_flow(value: &Value) -> String {
    printable_json(&value.to_string()).into()
}

/// Whether the value takes lines of its own, as a map or a list that is not empty does.
pub fn is_block(value: &Value) -> bool {
    match value {
        Value::Object(map) => !map.is_empty(),
        Value::Array(list) => !list.is_empty(),
        _ => false,
    }
}

/// The indent of a block under a key. A list's dashes line up with the key.
pub fn indent_under_key(value: &Value, key_indent: usize) -> usize {
    if value.is_object() {
        key_indent + 2
    } else {
        key_indent
    }
}

/// The first line goes on from where `out` ends, and the others are indented.
fn write_block(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                if index > 0 {
                    write_indent(out, indent);
                }
                write_entry(out, key, value, indent);
            }
        }
        Value::Array(list) if !list.is_empty() => {
            for (index, item) in list.iter().enumerate() {
                if index > 0 {
                    write_indent(out, indent);
                }
                out.push_str("- ");
                write_block(out, item, indent + 2);
            }
        }
        Value::String(text) => {
            write_string(out, text);
            out.push('\n');
        }
        _ => {
            out.push_str(&value.to_string());
            out.push('\n');
        }
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, key_indent: usize) {
    let indent = indent_under_key(value, key_indent);
    write_string(out, key);
    if is_block(value) {
        out.push_str(":\n");
        write_indent(out, indent);
    } else {
        out.push_str(": ");
    }
    write_block(out, value, indent);
}

fn write_indent(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

fn write_string(out: &mut String, text: &str) {
    if needs_no_quotes(text) {
        out.push_str(text);
    } else {
        out.push_str(&to_flow(&text.into()));
    }
}

/// Whether no YAML reader could take the text for anything but this string.
fn needs_no_quotes(text: &str) -> bool {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    // Some readers ignore case in words such as `true`.
    is_word
        && matches!(
            scalar::plain(&text.to_ascii_lowercase()),
            Ok(Value::String(_))
        )
}

/// Whether go-yaml reads this JSON as a JSON parser does. It knows neither an escaped slash nor a
/// surrogate pair.
pub fn reads_as_yaml(json: &str) -> bool {
    let unknown_escapes = ["\\/", "\\ud", "\\uD"];
    let has_unknown_escape = unknown_escapes.iter().any(|escape| json.contains(escape));
    !has_unknown_escape && !json.contains(is_special_in_yaml)
}

/// JSON leaves these characters bare, but YAML refuses them or takes them for a line break.
fn is_special_in_yaml(character: char) -> bool {
    matches!(
        character,
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn serde_saphyr_would_not_escape_a_character_that_reorders_text() {
        let value = json!({"name": "a\u{202e}b"});
        assert_eq!(to_yaml(&value), "name: \"a\\u202eb\"\n");

        for quote_all in [false, true] {
            let options = serde_saphyr::ser_options! { quote_all: quote_all };
            let by_crate = serde_saphyr::to_string_with_options(&value, options).unwrap();
            assert!(by_crate.contains('\u{202e}'), "{by_crate:?}");
            assert!(!by_crate.contains('"'), "{by_crate:?}");
        }
    }
}
