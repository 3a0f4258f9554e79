//! What the author of an unknown name probably meant.

use super::table::{FieldTable, Parent, Parents};
use crate::wire::annotations::BERTH_PREFIX;

/// The likely mistake behind a field that its table does not have.
pub enum Mistake<'a> {
    /// The field of this name belongs under another parent.
    Misplaced { name: &'a str, parent: Parent },
    /// The name is a misspelling of this field of the table.
    Misspelt(&'static str),
}

/// Returns `None` if the name resembles nothing, and so may only be newer than berth.
pub fn likely_mistake<'a>(
    name: &'a str,
    table: &FieldTable,
    parents: &Parents,
) -> Option<Mistake<'a>> {
    let normalized = normalize(name);
    let nearest = nearest_field(&normalized, table);
    for &(parent, known_names) in parents {
        for &known in known_names {
            // A name that is both misspelt and misplaced is the less likely mistake.
            if known == name || (nearest.is_none() && same_but_for_plural(known, &normalized)) {
                return Some(Mistake::Misplaced {
                    name: known,
                    parent,
                });
            }
        }
    }
    if name.starts_with(BERTH_PREFIX) {
        let parent = Parent::InTemplate("metadata.annotations");
        return Some(Mistake::Misplaced { name, parent });
    }
    nearest.map(Mistake::Misspelt)
}

/// Removes the differences between `nodeSelector`, `node_selector` and `node-selector`. Several
/// custom resources call their template `podTemplate`, so people write that too.
fn normalize(name: &str) -> String {
    name.replace(['-', '_'], "")
        .to_ascii_lowercase()
        .replace("podtemplate", "template")
}

/// A match is an error, so this is stricter than `Fix::nearest`: it allows one edit for every
/// four letters, and two at most.
fn nearest_field(normalized: &str, table: &FieldTable) -> Option<&'static str> {
    let mut nearest = None;
    let mut least_distance = usize::MAX;
    for known in table.checked_names() {
        let max_distance = (known.len() / 4).min(2);
        if known.len().abs_diff(normalized.len()) > 2 {
            continue;
        }
        let distance = strsim::osa_distance(normalized, &known.to_ascii_lowercase());
        if distance <= max_distance && distance < least_distance {
            nearest = Some(known);
            least_distance = distance;
        }
    }
    nearest
}

fn same_but_for_plural(known: &str, normalized: &str) -> bool {
    let singular = known.trim_end_matches('s');
    singular.eq_ignore_ascii_case(normalized.trim_end_matches('s'))
}
