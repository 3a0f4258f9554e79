//! YAML as kubectl reads it. The crate gives the syntax; what it means is go-yaml's, from which serde's YAML crates
//! differ in scalars, repeated keys and merges.

mod edit;
mod emit;
mod events;
mod json;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;

pub use self::{
    edit::edited,
    emit::{reads_as_yaml, to_yaml},
    json::to_json,
    tree::Node,
};

/// What is wrong, at a byte of the document.
#[derive(Debug)]
pub struct Fault {
    pub at: usize,
    pub message: String,
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---")
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n', '#']))
}

/// The parts add up to the whole text. Each but the first starts with its separator.
pub fn split(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let starts = text.match_indices("\n---").map(|(newline, _)| newline + 1);
        let end = starts
            .into_iter()
            .find(|start| is_separator(&text[*start..]))
            .unwrap_or(text.len());
        let document;
        (document, text) = text.split_at(end);
        Some(document).filter(|document| !document.is_empty())
    })
}

fn line_start(text: &str, at: usize) -> usize {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    #[cfg(test)]
    tests::count_searched(at - start);
    start
}

/// Past the line break.
fn line_end(text: &str, at: usize) -> usize {
    let end = text[at..]
        .find('\n')
        .map_or(text.len(), |newline| at + newline + 1);
    #[cfg(test)]
    tests::count_searched(end - at);
    end
}
