//! A large List, read one item at a time, so that a dump of a cluster is never in memory whole.
//!
//! This knows only the plain shapes that kubectl and `berth snapshot` print, and cannot say where a fault is. For
//! anything else it gives up, and the caller reads the file in the usual way.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::yaml;

const CHUNK: usize = 1 << 20;

/// Hands each item to `each` as JSON. `None` if the file is no such List, or `each` gave up.
pub fn each_listed(path: &Path, mut each: impl FnMut(&str) -> Option<()>) -> Option<()> {
    #[derive(Deserialize)]
    struct Envelope {
        kind: String,
        items: [(); 0],
    }
    let mut reader = BufReader::with_capacity(CHUNK, File::open(path).ok()?);
    let envelope = if reader.fill_buf().ok()?.starts_with(b"{") {
        json_items(reader, &mut each)?
    } else {
        yaml_items(reader, &mut each)?
    };
    let Envelope { kind, items: [] } = serde_json::from_str(&envelope).ok()?;
    (kind == "List").then_some(())
}

/// Returns the List without its items.
fn json_items(
    mut reader: impl BufRead,
    each: &mut dyn FnMut(&str) -> Option<()>,
) -> Option<String> {
    let mut window = Vec::new();
    reader.read_until(b'[', &mut window).ok()?;
    let head = String::from_utf8(std::mem::take(&mut window)).ok()?;
    head.strip_suffix('[')?
        .trim_end()
        .strip_suffix(':')?
        .trim_end()
        .strip_suffix("\"items\"")?;

    let (mut start, mut is_first) = (0, true);
    loop {
        let rest = window[start..].trim_ascii_start();
        if rest.starts_with(b"]") {
            let mut tail = rest.to_vec();
            reader.read_to_end(&mut tail).ok()?;
            return Some(head + str::from_utf8(&tail).ok()?);
        }
        let item = if is_first || rest.is_empty() {
            rest
        } else {
            rest.strip_prefix(b",")?
        };
        let mut values = serde_json::Deserializer::from_slice(item).into_iter::<&RawValue>();
        match values.next() {
            Some(Ok(value)) => {
                each(value.get())?;
                (start, is_first) = (window.len() - item.len() + values.byte_offset(), false);
            }
            Some(Err(error)) if !error.is_eof() => return None,
            _ => {
                let more = reader.fill_buf().ok().filter(|more| !more.is_empty())?;
                window.drain(..std::mem::take(&mut start));
                window.extend_from_slice(more);
                let length = more.len();
                reader.consume(length);
            }
        }
    }
}

/// Each item of the top-level `items` starts with a dash in the first column.
fn yaml_items(reader: impl BufRead, each: &mut dyn FnMut(&str) -> Option<()>) -> Option<String> {
    let (mut envelope, mut item, mut in_items) = (String::new(), String::new(), false);
    let mut flush = |item: &mut String| {
        let written = std::mem::take(item);
        if written.is_empty() {
            Some(())
        } else {
            each(
                yaml::to_json(&written)
                    .ok()?
                    .0
                    .strip_prefix('[')?
                    .strip_suffix(']')?,
            )
        }
    };
    for line in reader.lines() {
        let line = line.ok()? + "\n";
        if line.starts_with("---") {
            return None;
        } else if in_items && line.starts_with("- ") {
            flush(&mut item)?;
            item = line;
        } else if in_items && line.starts_with([' ', '\n', '#']) {
            item.push_str(&line);
        } else {
            in_items = line == "items:\n";
            envelope.push_str(if in_items { "items: []\n" } else { &line });
        }
    }
    flush(&mut item)?;
    Some(yaml::to_json(&envelope).ok()?.0)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn items_are_the_same_wherever_the_chunks_break() {
        let text = "{\"apiVersion\": \"v1\", \"items\": [\n {\"a\": \"é]\"} ,\n{\"b\": [1, {}]}\n], \"kind\": \"List\"}";
        for chunk in 1..text.len() {
            let mut items = Vec::new();
            let envelope = json_items(
                BufReader::with_capacity(chunk, Cursor::new(text)),
                &mut |item| {
                    items.push(item.to_owned());
                    Some(())
                },
            );
            assert_eq!(
                envelope.as_deref(),
                Some("{\"apiVersion\": \"v1\", \"items\": [], \"kind\": \"List\"}")
            );
            assert_eq!(items, ["{\"a\": \"é]\"}", "{\"b\": [1, {}]}"]);
        }
    }

    #[test]
    fn what_is_not_plain_json_is_left_to_the_caller() {
        for text in [
            "{\"items\": [{} {}]}",
            "{\"items\": [{},]}",
            "{\"items\": [{}",
            "{\"other\": [{}]}",
        ] {
            assert_eq!(
                json_items(Cursor::new(text), &mut |_| Some(())),
                None,
                "{text}"
            );
        }
    }
}
