//! Wording that every message shares: safe quoting, counts, lists and near matches.

use std::{borrow::Cow, cmp::Reverse, fmt::Display};

use itertools::Itertools;

use crate::work;

/// The API server cuts a longer warning.
pub const WARNING_LENGTH: usize = 256;

/// The message for a Helm template that was given in place of its output.
pub const UNRENDERED: &str = "this is an unrendered template, {{ }}; render it first, as in: \
                              helm template CHART | berth check -f -";

/// Whether a character could break a line, control a terminal, reorder the text
/// around it, or hide in it. All of these are in the basic plane, so one `\u`
/// escape holds each. They include every character that YAML refuses.
fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}')
}

/// Escapes whatever could break a line or control a terminal, so that users' text stays text.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escaped(text, is_unprintable, |c| c.escape_default().to_string())
}

/// Escapes unprintable characters in JSON, or any part of it, without changing its
/// meaning. JSON already escapes the ASCII controls in its strings, so any that are left are
/// its layout.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c > '~' && is_unprintable(c);
    escaped(json, needs_escape, |c| format!("\\u{:04x}", u32::from(c)))
}

fn escaped(
    text: &str,
    needs_escape: impl Fn(char) -> bool,
    escape: fn(char) -> String,
) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            out.push_str(&escape(c));
        } else {
            out.push(c);
        }
    }
    out.into()
}

/// Cuts `text` to at most `limit` characters.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit || text.chars().count() <= limit {
        return text.into();
    }
    text.chars()
        .take(limit.saturating_sub(3))
        .chain("...".chars())
        .collect()
}

/// A user's word, quoted and short enough for a message.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", clip(text, 80))
}

/// `1 node`, `2 nodes`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`.
pub fn some_of<T: Display>(items: impl ExactSizeIterator<Item = T>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let shown = items.take(limit).join(", ");
    if more == 0 {
        shown
    } else {
        format!("{shown} and {more} more")
    }
}

/// The candidate that `word` most likely misspells. People seldom mistype the
/// start of a word, so the longer common prefix breaks a tie.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower_case = word.to_ascii_lowercase();
    let max_edits = (word.len() / 3).clamp(1, 4);
    let mut best = None;
    for candidate in candidates {
        if candidate == word || candidate.len().abs_diff(word.len()) > max_edits {
            continue;
        }
        work::charge(8 + candidate.len() * word.len() / 4);
        let edits = strsim::osa_distance(&lower_case, &candidate.to_ascii_lowercase());
        if edits > max_edits || edits >= word.len() {
            continue;
        }
        let rank = (
            edits,
            Reverse(common_prefix_length(word, candidate)),
            candidate,
        );
        if best.is_none_or(|best| rank < best) {
            best = Some(rank);
        }
    }
    let (_, _, candidate) = best?;
    Some(candidate)
}

fn common_prefix_length(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}

/// Ends a sentence, with the suggestion if there is one.
pub fn did_you_mean(near: Option<&str>) -> String {
    near.map_or_else(|| ".".into(), |near| format!("; did you mean {near}?"))
}

/// `; did you mean x?` if a candidate is near, else the whole choice.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> String {
    match nearest(word, candidates.clone()) {
        None => format!("; use one of {}.", candidates.into_iter().join(", ")),
        near => did_you_mean(near),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        assert_eq!(
            one_line("a\n\tb\x1b[2J\u{202e}é"),
            r"a\n\tb\u{1b}[2J\u{202e}é"
        );
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("ééééé", 5), "ééééé");
        assert_eq!(clip("éééééé", 5), "éé...");
    }

    #[test]
    fn only_near_words_are_suggested() {
        assert_eq!(nearest("SSD", ["hdd", "ssd"]), Some("ssd"));
        assert_eq!(nearest("zoen", ["host", "zone"]), Some("zone"));
        assert_eq!(nearest("nvme", ["hdd", "ssd"]), None);
        assert_eq!(nearest("g", ["c", "m"]), None);
    }

    #[test]
    fn of_equally_near_words_the_one_that_starts_alike_wins() {
        assert_eq!(nearest("sdd", ["hdd", "ssd"]), Some("ssd"));
    }
}
