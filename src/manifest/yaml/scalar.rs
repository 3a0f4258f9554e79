//! What go-yaml takes a scalar for: `on` is true, `0644` is 420, and `tRuE` is a string.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, ScalarStyle, Tag};
use serde_json::{Number, Value};

use crate::text::quoted;

/// What `!!` stands for in a tag.
const STANDARD_TAGS: &str = "tag:yaml.org,2002:";
/// A bare leading zero means octal, so it must be tried last.
const RADIX_PREFIXES: [(&str, u32); 4] = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)];

/// The value of a scalar, or a message that says why it has none.
pub fn resolve(text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    match tag {
        None if style == ScalarStyle::Plain => plain(&text),
        None => Ok(text.into()),
        Some(tag) => match tag.suffix_in_namespace(STANDARD_TAGS) {
            Some(type_name) => tagged(&text, &type_name),
            None => Ok(text.into()),
        },
    }
}

/// The value of a scalar with a standard tag, such as `!!int`.
fn tagged(text: &str, type_name: &str) -> Result<Value, String> {
    let value = match type_name {
        "bool" => plain(text).ok().filter(Value::is_boolean),
        "int" | "float" => plain(text).ok().filter(Value::is_number),
        "null" => plain(text).ok().filter(Value::is_null),
        "binary" => binary(text),
        _ => Some(text.into()),
    };
    value.ok_or_else(|| {
        let text = quoted(text);
        format!("{text} is not a valid !!{type_name}; remove the tag")
    })
}

/// Go replaces the bytes that are not UTF-8 when it writes such a string as JSON.
fn binary(text: &str) -> Option<Value> {
    let base64 = text.replace(['\r', '\n'], "");
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}

/// The value of a scalar that has neither quotes nor a tag.
pub fn plain(text: &str) -> Result<Value, String> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Ok(Value::Bool(true))
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Ok(Value::Bool(false))
        }
        _ if is_infinity_or_nan(text) => Err(format!(
            "{text} is a number that JSON cannot hold; put it in quotes"
        )),
        _ => match number(text) {
            Some(number) => Ok(Value::Number(number)),
            None => Ok(text.into()),
        },
    }
}

fn is_infinity_or_nan(text: &str) -> bool {
    matches!(without_sign(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Number> {
    let first = text.bytes().next()?;
    if !matches!(first, b'0'..=b'9' | b'+' | b'-' | b'.') || text.starts_with("._") {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    integer(&text).or_else(|| float(&text))
}

fn integer(text: &str) -> Option<Number> {
    let (digits, radix) = split_radix(without_sign(text));
    // Rust would accept a second sign here, and Go does not.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    if text.starts_with('-') {
        Number::from_i128(-magnitude)
    } else {
        Number::from_i128(magnitude)
    }
}

fn split_radix(unsigned: &str) -> (&str, u32) {
    for (prefix, radix) in RADIX_PREFIXES {
        if let Some(digits) = unsigned.strip_prefix(prefix) {
            return (digits, radix);
        }
    }
    (unsigned, 10)
}

/// Go writes a whole float with no point, so `3.0` is a valid count.
fn float(text: &str) -> Option<Number> {
    let float: f64 = text.parse().ok()?;
    match float.to_string().parse::<i64>() {
        Ok(whole) => Some(whole.into()),
        Err(_) => Number::from_f64(float),
    }
}

/// Whether the event is a `<<` with no quotes.
pub fn is_merge_key(event: &Event<'_>) -> bool {
    matches!(event.scalar(), Some(("<<", ScalarStyle::Plain)))
}
