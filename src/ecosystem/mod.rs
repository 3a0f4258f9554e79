//! What berth knows of other projects, as data: their labels, annotations, taints and resources.
//!
//! `tables` has every entry, each with its source. A table stands for one consequence, so a new
//! entry needs no code. This file has the type of an entry, and the way it matches.

mod tables;

pub use self::tables::*;

/// One thing that another project puts on an object, or looks for there.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub field: Field,
    /// A [pattern](matches) for the key. For a field that has no keys, it is for the field itself.
    pub key: &'static str,
    /// A pattern for the value of a label, an annotation or a taint.
    pub value: &'static str,
    /// The project, as a message names it.
    pub project: &'static str,
}

/// Where on an object an entry is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Label,
    Annotation,
    Taint,
    Resource,
    Name,
    Image,
    SchedulerName,
}

impl Known {
    pub fn matches(&self, key: &str, value: &str) -> bool {
        matches(self.key, key) && matches(self.value, value)
    }
}

/// The first entry of a table that has this key, whatever its value.
pub fn find_key(table: &'static [Known], key: &str) -> Option<&'static Known> {
    table.iter().find(|known| matches(known.key, key))
}

/// The key that has taken the place of a retired one.
pub fn successor(key: &str) -> Option<&'static str> {
    let (_, successor) = RETIRED_KEYS.iter().find(|(retired, _)| *retired == key)?;
    Some(successor)
}

/// Whether some table looks at the annotation with this key.
pub fn has_annotation(key: &str) -> bool {
    let mut entries = TABLES_WITH_ANNOTATIONS.into_iter().flatten();
    entries.any(|known| known.field == Field::Annotation && matches(known.key, key))
}

/// Equality, except that each `*` in `pattern` matches any run of characters.
pub fn matches(pattern: &str, text: &str) -> bool {
    // Nearly every pattern fails on its first character, and this runs in every review.
    if !pattern.starts_with('*') && pattern.bytes().next() != text.bytes().next() {
        return false;
    }
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let Some(mut unmatched) = text.strip_prefix(prefix) else {
        return false;
    };
    let Some((middle, suffix)) = rest.rsplit_once('*') else {
        return unmatched.ends_with(rest);
    };
    for part in middle.split('*') {
        match unmatched.split_once(part) {
            Some((_, after)) => unmatched = after,
            None => return false,
        }
    }
    unmatched.ends_with(suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_matches_any_run_of_characters() {
        for (pattern, text, expected) in [
            ("gpu", "gpu", true),
            ("gpu", "gpus", false),
            ("", "", true),
            ("", "a", false),
            ("*", "", true),
            ("aks-gpu-*", "aks-gpu-2", true),
            ("aks-gpu-*", "aks-main-2", false),
            ("*/ready", "example.com/ready", true),
            ("*/ready", "example.com/ready-soon", false),
            ("gke-*-gpu-*", "gke-prod-gpu-1", true),
            ("gke-*-gpu-*", "gke-gpu-1", false),
            ("a*a", "a", false),
            ("*b*b", "ab", false),
        ] {
            assert_eq!(matches(pattern, text), expected, "{pattern} {text}");
        }
    }
}
