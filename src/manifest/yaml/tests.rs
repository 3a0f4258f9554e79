//! A long line is not searched again for each item on it. These tests count the bytes searched,
//! because such a search is too quick for a limit on time to catch.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{edited, to_json};

const ITEMS: usize = 500;

thread_local! {
    static SEARCHED: Cell<usize> = const { Cell::new(0) };
}

pub fn count_searched(bytes: usize) {
    SEARCHED.set(SEARCHED.get() + bytes);
}

#[track_caller]
fn assert_few_passes_over(text: &str) {
    let passes = SEARCHED.take() / text.len();
    assert!(
        passes < 10,
        "the search for line breaks passed over the text {passes} times"
    );
}

#[test]
fn each_item_on_one_line_is_edited_in_a_few_passes() {
    let old = Value::from(vec![json!({"a": [1]}); ITEMS]);
    let new = Value::from(vec![json!({"a": [1, 2], "b": 3}); ITEMS]);
    let text = old.to_string();
    assert!(edited(&text, &old, &new).is_some());
    assert_few_passes_over(&text);
}

#[test]
fn an_error_on_a_long_line_is_explained_in_a_few_passes() {
    let text = format!("[{}}}", "\"{{ a }}\",\t".repeat(ITEMS));
    assert!(
        to_json(&text)
            .unwrap_err()
            .message
            .starts_with("invalid YAML")
    );
    assert_few_passes_over(&text);
}
