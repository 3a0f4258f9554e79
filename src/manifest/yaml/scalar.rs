//! What go-yaml takes a scalar for: `on` is true, `0644` is 420, and `tRuE` is a string.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{ScalarStyle, Tag};
use serde_json::{Number, Value};

pub fn resolve(text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    let wanted = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if style == ScalarStyle::Plain => return plain(&text),
        Some(Some(wanted)) => wanted,
        _ => return Ok(text.into()),
    };
    let refused = || {
        format!(
            "{} is not a valid !!{wanted}; remove the tag",
            crate::text::quoted(&text)
        )
    };
    let holds: fn(&Value) -> bool = match &*wanted {
        "bool" => Value::is_boolean,
        "int" | "float" => Value::is_number,
        "null" => Value::is_null,
        "binary" => {
            let bytes = BASE64_STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .map_err(|_| refused())?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        _ => return Ok(text.into()),
    };
    plain(&text).ok().filter(holds).ok_or_else(refused)
}

pub fn plain(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        _ if matches!(
            text.strip_prefix(['+', '-']).unwrap_or(text),
            ".inf" | ".Inf" | ".INF"
        ) || matches!(text, ".nan" | ".NaN" | ".NAN") =>
        {
            return Err(format!(
                "{text} is a number that JSON cannot hold; put it in quotes"
            ));
        }
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.'))
        || text.starts_with("._")
    {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)];
    let (digits, radix) = prefixes
        .into_iter()
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))
        .unwrap_or((unsigned, 10));
    let whole = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))
        .map(i128::from);
    whole
        .and_then(|whole| Number::from_i128(if text.starts_with('-') { -whole } else { whole }))
        .or_else(|| {
            let float: f64 = text.parse().ok()?;
            // Go writes a whole float with no point, so `3.0` does for a count.
            float
                .to_string()
                .parse::<i64>()
                .map_or_else(|_| Number::from_f64(float), |whole| Some(whole.into()))
        })
}

pub fn is_merge(text: &str, style: ScalarStyle) -> bool {
    text == "<<" && style == ScalarStyle::Plain
}
