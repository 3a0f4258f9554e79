//! What all kinds share: `metadata`, conditions, and the header that tells what an object is.

use super::{
    autoscaler, cluster_api, defaults, or_default,
    scalar::{Entries, Keep, Strings, Text, bounded},
    storage,
};
use crate::model::{self, List, Name};

/// Other annotations can be large, and can hold secrets.
pub struct ReadAnnotations;

impl Keep for ReadAnnotations {
    const HAS_LONG_VALUES: bool = true;

    fn keeps(key: &str) -> bool {
        const PREFIXES: [&str; 6] = [
            "berth/",
            model::Node::GCE_ANNOTATIONS,
            storage::CLASS_ANNOTATIONS,
            autoscaler::NODE_ANNOTATIONS,
            cluster_api::CAPACITY,
            cluster_api::SIZE,
        ];
        const KEYS: [&str; 9] = [
            model::SOURCE_ANNOTATION,
            model::EVICT_ANNOTATION,
            model::NO_EVICTION_ANNOTATION,
            model::MIRROR_ANNOTATION,
            defaults::TOLERATIONS,
            storage::CLASS,
            storage::BIND_COMPLETED,
            storage::SELECTED_NODE,
            storage::MIGRATED_PLUGINS,
        ];
        KEYS.contains(&key) || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
    }
}

shapes! {
    pub struct Metadata {
        name: Name,
        generate_name: Name,
        namespace: Name,
        uid: Name,
        labels: Strings,
        annotations: Entries<Text, ReadAnnotations>,
        owner_references: List<Owner>,
        creation_timestamp: Name,
        deletion_timestamp: Name,
    }

    pub struct Owner {
        api_version: Name,
        kind: Name,
        name: Name,
        controller: bool,
    }

    pub struct Condition {
        r#type: Name,
        status: Name,
        reason: Name,
    }

    pub struct Identity {
        name: Name,
        namespace: Name,
    }
}

/// What can be read of any object or List, even of one whose other fields are broken.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map")]
pub struct Header<'a> {
    pub api_version: Option<Name>,
    pub kind: Option<Name>,
    #[serde(default, deserialize_with = "if_readable")]
    pub metadata: Option<Identity>,
    #[serde(borrow)]
    pub items: Option<&'a serde_json::value::RawValue>,
}

/// The fault is reported when the object itself is decoded, if it is of a kind that berth reads.
fn if_readable<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Identity>, D::Error> {
    let raw: &serde_json::value::RawValue = serde::Deserialize::deserialize(deserializer)?;
    Ok(serde_json::from_str(raw.get()).ok())
}

impl Condition {
    /// `None` if there is no condition of this type.
    pub fn holds(conditions: Option<&List<Self>>, r#type: &str) -> Option<bool> {
        let condition = conditions?
            .iter()
            .find(|one| one.r#type.as_deref() == Some(r#type))?;
        Some(condition.status.as_deref() == Some("True"))
    }
}

pub fn timestamp(text: Option<&Name>) -> Option<model::Timestamp> {
    Some(text?.parse::<jiff::Timestamp>().ok()?.as_second())
}

impl Identity {
    pub fn key(&self, kind: model::Kind, default_namespace: &str) -> model::ObjectKey {
        let (name, namespace) = (self.name.clone(), self.namespace.clone());
        let namespace = super::non_empty(namespace).unwrap_or_else(|| default_namespace.into());
        let namespace = if kind.is_namespaced() {
            namespace
        } else {
            Name::default()
        };
        model::ObjectKey {
            kind,
            namespace,
            name: name.unwrap_or_default(),
        }
    }
}

impl Metadata {
    pub fn annotation(&self, key: &str) -> Option<&Name> {
        self.annotations.as_ref()?.get(key).map(|text| &text.0)
    }

    pub fn label(&self, key: &str) -> Option<&Name> {
        self.labels.as_ref()?.get(key).map(|text| &text.0)
    }

    pub fn annotation_keys(&self) -> impl Iterator<Item = &Name> {
        self.annotations
            .iter()
            .flat_map(|entries| &entries.0)
            .map(|(key, _)| key)
    }

    pub fn created(&self) -> Option<model::Timestamp> {
        timestamp(self.creation_timestamp.as_ref())
    }

    pub fn in_namespace(self, default: &str) -> model::Metadata {
        let controller = self
            .owner_references
            .into_iter()
            .flatten()
            .find(|owner| owner.controller == Some(true));
        model::Metadata {
            name: bounded(self.name.unwrap_or_default()),
            namespace: bounded(super::non_empty(self.namespace).unwrap_or_else(|| default.into())),
            labels: or_default(self.labels),
            annotations: or_default(self.annotations),
            controller: controller.map(|owner| model::Controller {
                kind: owner.kind.unwrap_or_default(),
                name: owner.name.unwrap_or_default(),
            }),
            deleting: self.deletion_timestamp.is_some(),
        }
    }
}
