//! The `placements` section: rules that a platform team names once, in the annotations' grammar.
//!
//! The values stay text here. `annotation::check_placements` reads them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::{
    diagnostic::FieldPath,
    model::{List, Map, Name, Toleration, label},
    text,
    wire::{DecodeError, shapes},
};

shapes! {
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct PlacementEntry {
        /// As in berth/node-selector.
        #[serde(default, deserialize_with = "null_as_empty")]
        node_selector: String,
        /// As in berth/require.
        #[serde(default, deserialize_with = "null_as_empty")]
        require: String,
        /// As in berth/prefer.
        #[serde(default, deserialize_with = "null_as_empty")]
        prefer: String,
        /// As in berth/tolerate.
        #[serde(default, deserialize_with = "null_as_empty")]
        tolerate: String,
        /// As in berth/near.
        #[serde(default, deserialize_with = "null_as_empty")]
        near: String,
        /// As in berth/avoid.
        #[serde(default, deserialize_with = "null_as_empty")]
        avoid: String,
        /// As in berth/spread.
        #[serde(default, deserialize_with = "null_as_empty")]
        spread: String,
        /// As in berth/spread-by.
        #[serde(default, deserialize_with = "null_as_empty")]
        spread_by: String,
        /// If true, only a namespace with this placement's label may use it or tolerate its taints.
        reserved: bool,
    }
}

/// A key without a value, as a template with an unset variable leaves, must not drop a rule unseen.
fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let written = Option::<String>::deserialize(deserializer)?;
    Ok(Some(written.unwrap_or_default()))
}

/// One entry of `placements`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedPlacement {
    /// Its rules, as a pod would have them.
    pub annotations: Map<Name>,
    pub is_reserved: bool,
    /// What its `tolerate` comes to. Every pod is compared with these, so they are read only once.
    pub tolerations: List<Toleration>,
}

pub fn validate(
    entries: BTreeMap<String, PlacementEntry>,
) -> Result<BTreeMap<Name, NamedPlacement>, DecodeError> {
    let mut placements = BTreeMap::new();
    for (name, entry) in entries {
        let broken_rule = if name.is_empty() {
            Some("it is empty")
        } else {
            label::check_value(&name).err()
        };
        if let Some(rule) = broken_rule {
            let message = format!("a placement's name must be a valid label value: {rule}");
            return Err(DecodeError::new(
                FieldPath::of("placements").key(&name),
                message,
            ));
        }
        placements.insert(name.into(), entry.into());
    }
    Ok(placements)
}

pub fn validate_default(
    name: Option<String>,
    placements: &BTreeMap<Name, NamedPlacement>,
) -> Result<Option<Name>, DecodeError> {
    let Some(name) = name else {
        return Ok(None);
    };
    let message = match placements.get(name.as_str()) {
        Some(placement) if !placement.is_reserved => return Ok(Some(name.into())),
        Some(_) => "it reaches every namespace, so it cannot be reserved".into(),
        None if placements.is_empty() => {
            format!(
                "unknown placement {}; define it under placements.",
                text::quoted(&name)
            )
        }
        None => {
            let suggestion = text::suggest(&name, placements.keys().map(Name::as_str));
            format!("unknown placement {}{suggestion}", text::quoted(&name))
        }
    };
    Err(DecodeError::new(FieldPath::of("defaultPlacement"), message))
}

/// Each key that holds a rule, with the annotation that holds the same rule on a pod.
const RULES: [(&str, &str); 8] = [
    ("nodeSelector", "berth/node-selector"),
    ("require", "berth/require"),
    ("prefer", "berth/prefer"),
    ("tolerate", "berth/tolerate"),
    ("near", "berth/near"),
    ("avoid", "berth/avoid"),
    ("spread", "berth/spread"),
    ("spreadBy", "berth/spread-by"),
];

/// Where the rule that a pod would have as `annotation` is written.
pub fn field_of_rule(placement: &str, annotation: &str) -> FieldPath {
    let entry = FieldPath::of("placements").key(placement);
    match RULES.iter().find(|(_, known)| *known == annotation) {
        Some((key, _)) => entry.field(key),
        None => entry,
    }
}

impl From<PlacementEntry> for NamedPlacement {
    fn from(entry: PlacementEntry) -> Self {
        let values = [
            entry.node_selector,
            entry.require,
            entry.prefer,
            entry.tolerate,
            entry.near,
            entry.avoid,
            entry.spread,
            entry.spread_by,
        ];
        let annotations = RULES
            .into_iter()
            .zip(values)
            .filter_map(|((_, annotation), value)| Some((annotation.into(), value?.into())));
        Self {
            annotations: annotations.collect(),
            is_reserved: entry.reserved == Some(true),
            tolerations: List::new(),
        }
    }
}
