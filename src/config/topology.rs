//! The `topology` section: the failure domains that annotations can name.

use schemars::JsonSchema;

use crate::{
    diagnostic::FieldPath,
    model::{Name, label},
    text::quoted,
    wire::{DecodeError, shapes},
};

// Kubernetes' bounds for the weight of a preferred term.
const MIN_WEIGHT: i32 = 1;
const MAX_WEIGHT: i32 = 100;

/// A kind of failure domain, such as the zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopologyLevel {
    /// What annotations and messages call it.
    pub name: Name,
    /// The node label that says which domain a node is in.
    pub label: Name,
    /// The weight of a preferred spread over this level.
    pub weight: i32,
}

impl TopologyLevel {
    /// The weight of a preference or a spread that is on no configured level.
    pub const DEFAULT_WEIGHT: i32 = 50;

    /// A level's name and its label mean the same.
    pub(super) fn is_called(&self, name_or_label: &str) -> bool {
        self.name == name_or_label || self.label == name_or_label
    }
}

/// The levels that apply unless the file has a `topology`.
pub fn default_levels() -> Vec<TopologyLevel> {
    let mut levels = Vec::new();
    for (name, label, weight) in [
        ("region", label::REGION, 10),
        ("zone", label::ZONE, 20),
        ("rack", label::RACK, 40),
        ("host", label::HOSTNAME, 80),
    ] {
        levels.push(TopologyLevel {
            name: name.into(),
            label: label.into(),
            weight,
        });
    }
    levels
}

shapes! {
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct LevelEntry {
        #[schemars(required, length(min = 1))]
        name: String,
        #[schemars(required, length(min = 1))]
        label: String,
        #[schemars(range(min = MIN_WEIGHT, max = MAX_WEIGHT))]
        weight: i32,
    }
}

/// The levels that the entries declare, or the first fault in them.
pub fn validate(entries: Vec<LevelEntry>) -> Result<Vec<TopologyLevel>, DecodeError> {
    let mut levels = Vec::new();
    for (index, entry) in entries.into_iter().enumerate() {
        let path = FieldPath::of("topology").index(index);
        levels.push(validate_level(entry, path, &levels)?);
    }
    Ok(levels)
}

fn validate_level(
    entry: LevelEntry,
    path: FieldPath,
    earlier: &[TopologyLevel],
) -> Result<TopologyLevel, DecodeError> {
    let name = validate_name_or_label(entry.name, path.clone().field("name"), earlier)?;
    let label = validate_name_or_label(entry.label, path.clone().field("label"), earlier)?;
    if matches!(name.as_str(), "all" | "true") {
        let message = format!("{name} means every level; choose another name");
        return Err(DecodeError::new(path.field("name"), message));
    }
    let weight = entry.weight.unwrap_or(TopologyLevel::DEFAULT_WEIGHT);
    if !(MIN_WEIGHT..=MAX_WEIGHT).contains(&weight) {
        let message = format!("{weight} must be from {MIN_WEIGHT} to {MAX_WEIGHT}");
        return Err(DecodeError::new(path.field("weight"), message));
    }
    Ok(TopologyLevel {
        name,
        label,
        weight,
    })
}

/// Annotations accept either for a level, so both must be valid label keys, and unique.
fn validate_name_or_label(
    written: Option<String>,
    field: FieldPath,
    earlier: &[TopologyLevel],
) -> Result<Name, DecodeError> {
    let Some(written) = written else {
        let message = "it is missing; a level needs a name and a label";
        return Err(DecodeError::new(field, message));
    };
    if let Err(rule) = label::check_key(&written) {
        let message = format!("{} is not valid: {rule}", quoted(&written));
        return Err(DecodeError::new(field, message));
    }
    if earlier.iter().any(|level| level.is_called(&written)) {
        let message = format!("an earlier level already uses {written}; remove one");
        return Err(DecodeError::new(field, message));
    }
    Ok(written.into())
}
