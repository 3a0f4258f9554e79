//! A large List, read one item at a time, so that a dump of a cluster is never in memory whole.
//!
//! This knows only the plain layouts that kubectl and `berth snapshot` print, and cannot say where
//! an error is. For anything else it gives up, and the caller reads the file as a `Source`.
//!
//! It does not hand the file to serde's `from_reader`, for two reasons that the tests below show.
//! `serde_json` takes one byte at a time from a reader, and has its fast scanning only for a slice,
//! so it is given a window of the file. serde-saphyr does not read YAML as kubectl does, so a file
//! would change its meaning when it grew large enough to be streamed.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    mem,
    path::Path,
};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::yaml;

const CHUNK_BYTES: usize = 1 << 20;

/// Takes one item as JSON, and returns `None` to give up.
type ItemHandler<'a> = dyn FnMut(&str) -> Option<()> + 'a;

/// What is left of a List once its items are taken out.
#[derive(Deserialize)]
struct Envelope {
    kind: String,
    /// An item that is still here was not passed on, so decoding must fail.
    items: [(); 0],
}

/// Passes each item of the List in a file to `each`, as JSON. Returns `None` if the file is no
/// such List or if `each` does, and some items may have been passed by then.
pub fn each_listed(path: &Path, mut each: impl FnMut(&str) -> Option<()>) -> Option<()> {
    let mut reader = BufReader::with_capacity(CHUNK_BYTES, File::open(path).ok()?);
    let envelope = if reader.fill_buf().ok()?.starts_with(b"{") {
        json_items(reader, &mut each)?
    } else {
        yaml_items(reader, &mut each)?
    };
    match serde_json::from_str(&envelope) {
        Ok(Envelope { kind, items: [] }) if kind == "List" => Some(()),
        Ok(_) | Err(_) => None,
    }
}

/// Passes on the items of a JSON List, and returns the List without them.
fn json_items(mut reader: impl BufRead, each: &mut ItemHandler<'_>) -> Option<String> {
    let head = read_json_head(&mut reader)?;
    let mut window = Vec::new();
    let mut consumed = 0;
    let mut expects_comma = false;
    loop {
        let mut rest = window[consumed..].trim_ascii_start();
        if rest.starts_with(b"]") {
            let mut tail = rest.to_vec();
            reader.read_to_end(&mut tail).ok()?;
            return Some(head + str::from_utf8(&tail).ok()?);
        }
        if expects_comma && !rest.is_empty() {
            rest = rest.strip_prefix(b",")?;
        }
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>();
        match values.next() {
            Some(Ok(item)) => {
                each(item.get())?;
                consumed = window.len() - rest.len() + values.byte_offset();
                expects_comma = true;
            }
            Some(Err(error)) if !error.is_eof() => return None,
            // The window ends before the next item does.
            Some(Err(_)) | None => {
                window.drain(..consumed);
                consumed = 0;
                read_chunk(&mut reader, &mut window)?;
            }
        }
    }
}

/// Reads through the first `[`, which must open the value of `items`.
fn read_json_head(reader: &mut impl BufRead) -> Option<String> {
    let mut bytes = Vec::new();
    reader.read_until(b'[', &mut bytes).ok()?;
    let head = String::from_utf8(bytes).ok()?;
    let before_bracket = head.strip_suffix('[')?.trim_end();
    let before_colon = before_bracket.strip_suffix(':')?.trim_end();
    if !before_colon.ends_with("\"items\"") {
        return None;
    }
    Some(head)
}

/// Appends the next chunk to the window. Returns `None` at the end of the file.
fn read_chunk(reader: &mut impl BufRead, window: &mut Vec<u8>) -> Option<()> {
    let chunk = reader.fill_buf().ok()?;
    let length = chunk.len();
    if length == 0 {
        return None;
    }
    window.extend_from_slice(chunk);
    reader.consume(length);
    Some(())
}

/// Passes on the items of a YAML List, and returns the List without them, as JSON. Each item of
/// the top-level `items` starts with a dash in the first column.
fn yaml_items(reader: impl BufRead, each: &mut ItemHandler<'_>) -> Option<String> {
    let mut envelope = String::new();
    let mut item = String::new();
    let mut is_in_items = false;
    for line in reader.lines() {
        let line = line.ok()? + "\n";
        // Another document may start here, or after a bare carriage return within the line.
        if line.starts_with("---") || line.contains('\r') {
            return None;
        }
        if is_in_items && line.starts_with("- ") {
            pass_yaml_item(&mem::replace(&mut item, line), each)?;
        } else if is_in_items && line.starts_with([' ', '\n', '#']) {
            item.push_str(&line);
        } else if line == "items:\n" {
            is_in_items = true;
            envelope.push_str("items: []\n");
        } else {
            is_in_items = false;
            envelope.push_str(&line);
        }
    }
    pass_yaml_item(&item, each)?;
    Some(yaml::to_json(&envelope).ok()?.json)
}

/// `text` includes the item's dash, so it is a list of one. It is empty before the first item.
fn pass_yaml_item(text: &str, each: &mut ItemHandler<'_>) -> Option<()> {
    if text.is_empty() {
        return Some(());
    }
    let list = yaml::to_json(text).ok()?.json;
    each(list.strip_prefix('[')?.strip_suffix(']')?)
}

#[cfg(test)]
mod tests {
    use std::io::{self, Read};

    use serde::de::IgnoredAny;
    use serde_json::{Value, json};

    use super::*;

    /// Counts the calls to `read`.
    struct CountingReader<'a> {
        bytes: &'a [u8],
        calls: usize,
    }

    impl Read for CountingReader<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.calls += 1;
            self.bytes.read(buffer)
        }
    }

    #[test]
    fn items_are_the_same_wherever_the_chunks_break() {
        let text = "{\"apiVersion\": \"v1\", \"items\": [\n {\"a\": \"é]\"} ,\n\
                    {\"b\": [1, {}]}\n], \"kind\": \"List\"}";
        for chunk_bytes in 1..text.len() {
            let mut items = Vec::new();
            let reader = BufReader::with_capacity(chunk_bytes, text.as_bytes());
            let envelope = json_items(reader, &mut |item| {
                items.push(item.to_owned());
                Some(())
            });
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
            let envelope = json_items(text.as_bytes(), &mut |_| Some(()));
            assert_eq!(envelope, None, "{text}");
        }
    }

    #[test]
    fn several_yaml_documents_are_left_to_the_caller() {
        for newline in ["\n", "\r\n", "\r"] {
            let text = "kind: List\nitems: []\n---\nkind: Node\n".replace('\n', newline);
            assert_eq!(yaml_items(text.as_bytes(), &mut |_| Some(())), None);
        }
    }

    #[test]
    fn serde_json_takes_one_byte_at_a_time_from_a_reader() {
        let text = json!({"items": vec![json!({"note": "x".repeat(100)}); 100]}).to_string();
        let counting_reader = || CountingReader {
            bytes: text.as_bytes(),
            calls: 0,
        };

        let mut reader = counting_reader();
        serde_json::from_reader::<_, IgnoredAny>(&mut reader).unwrap();
        assert!(reader.calls >= text.len());

        let mut reader = counting_reader();
        let buffered = BufReader::with_capacity(CHUNK_BYTES, &mut reader);
        json_items(buffered, &mut |_| Some(())).unwrap();
        assert!(reader.calls < 5);
    }

    /// For kubectl a merge overrides the keys above it. `tests/cli/files.rs` checks that.
    #[test]
    fn serde_saphyr_would_give_a_streamed_item_another_meaning() {
        let text = "items:\n- {zone: a, <<: {zone: b}}\n";
        let mut items = Vec::new();
        yaml_items(text.as_bytes(), &mut |item| {
            items.push(item.to_owned());
            Some(())
        });
        assert_eq!(items, [r#"{"zone":"b"}"#]);

        let by_crate: Value = serde_saphyr::from_reader(text.as_bytes()).unwrap();
        assert_eq!(by_crate["items"], json!([{"zone": "a"}]));
    }
}
