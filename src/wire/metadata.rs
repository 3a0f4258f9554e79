//! What all kinds share: `metadata`, conditions, and the header that says what an object is.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{
    annotations::KnownAnnotations,
    convert::{convert_or_default, non_empty},
    json::{DecodeError, decode},
    scalar::{Entries, Strings, Text, bounded},
    shape::shapes,
};
use crate::model::{self, List, Name};

shapes! {
    /// An object's `metadata`.
    pub struct ObjectMeta {
        name: Name,
        generate_name: Name,
        namespace: Name,
        uid: Name,
        labels: Strings,
        annotations: Entries<Text, KnownAnnotations>,
        owner_references: List<OwnerReference>,
        creation_timestamp: Name,
        deletion_timestamp: Name,
    }

    pub struct OwnerReference {
        api_version: Name,
        kind: Name,
        name: Name,
        controller: bool,
    }

    /// An object of any kind, of which only the metadata is read.
    pub struct PartialObjectMetadata {
        metadata: ObjectMeta,
    }

    /// An item of `status.conditions`, in any kind.
    pub struct Condition {
        r#type: Name,
        status: Name,
        reason: Name,
    }

    /// The part of `metadata` that names an object.
    pub struct Identity {
        name: Name,
        namespace: Name,
    }
}

/// What can be read of any object or List, even if its other fields are broken.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map")]
pub struct Header<'a> {
    pub api_version: Option<Name>,
    pub kind: Option<Name>,
    #[serde(default, deserialize_with = "identity_if_readable")]
    pub metadata: Option<Identity>,
    /// The items of a List, not yet parsed.
    #[serde(borrow)]
    pub items: Option<&'a RawValue>,
}

/// Ignores broken metadata. If berth reads the object's kind, decoding the object reports it.
fn identity_if_readable<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Identity>, D::Error> {
    let raw = <&RawValue>::deserialize(deserializer)?;
    Ok(serde_json::from_str(raw.get()).ok())
}

/// The metadata of an object of any kind that has no namespace.
pub fn metadata_of(json: &str) -> Result<model::Metadata, DecodeError> {
    let object: PartialObjectMetadata = decode(json)?;
    Ok(object.metadata.unwrap_or_default().into_model(""))
}

/// The group of an `apiVersion`, which is empty for the core group.
pub fn group(api_version: &str) -> &str {
    match api_version.split_once('/') {
        Some((group, _version)) => group,
        None => "",
    }
}

/// Parses an RFC 3339 time. A malformed one counts as absent.
pub fn timestamp(text: Option<&Name>) -> Option<model::Timestamp> {
    let time: jiff::Timestamp = text?.parse().ok()?;
    Some(time.as_second())
}

impl Condition {
    /// Whether the condition of this type is `True`, or `None` if there is no such condition.
    pub fn is_true(conditions: Option<&List<Self>>, condition_type: &str) -> Option<bool> {
        let condition = conditions?
            .iter()
            .find(|condition| condition.r#type.as_deref() == Some(condition_type))?;
        Some(condition.status.as_deref() == Some("True"))
    }
}

impl Identity {
    /// The key of the object in the view.
    pub fn key(&self, kind: model::Kind, default_namespace: &str) -> model::ObjectKey {
        let namespace = if kind.is_namespaced() {
            namespace_or(self.namespace.clone(), default_namespace)
        } else {
            Name::default()
        };
        model::ObjectKey {
            kind,
            namespace,
            name: self.name.clone().unwrap_or_default(),
        }
    }
}

fn namespace_or(namespace: Option<Name>, default: &str) -> Name {
    non_empty(namespace).unwrap_or_else(|| default.into())
}

impl ObjectMeta {
    /// Finds only the keys that `wire/annotations.rs` lists.
    pub fn annotation(&self, key: &str) -> Option<&Name> {
        let Text(value) = self.annotations.as_ref()?.get(key)?;
        Some(value)
    }

    pub fn annotation_keys(&self) -> impl Iterator<Item = &Name> {
        self.annotations.iter().flat_map(Entries::keys)
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &Name> {
        self.labels.iter().flat_map(Entries::keys)
    }

    pub fn owners(&self) -> impl Iterator<Item = &OwnerReference> {
        self.owner_references.iter().flatten()
    }

    pub fn created(&self) -> Option<model::Timestamp> {
        timestamp(self.creation_timestamp.as_ref())
    }

    /// Whether it comes from an API server.
    pub fn is_stored(&self) -> bool {
        self.uid.as_ref().is_some_and(|uid| !uid.is_empty())
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn into_model(self, default_namespace: &str) -> model::Metadata {
        let controller = self.owners().find(|owner| owner.controller == Some(true));
        model::Metadata {
            controller: controller.map(Into::into),
            has_custom_controller: controller.is_some_and(OwnerReference::is_custom_resource),
            deleting: self.is_deleting(),
            is_stored: self.is_stored(),
            name: bounded(self.name.unwrap_or_default()),
            namespace: bounded(namespace_or(self.namespace, default_namespace)),
            labels: convert_or_default(self.labels),
            annotations: convert_or_default(self.annotations),
        }
    }
}

impl OwnerReference {
    /// The groups of the built-in workloads have no dot, and a custom resource's must have one.
    fn is_custom_resource(&self) -> bool {
        group(self.api_version.as_deref().unwrap_or_default()).contains('.')
    }
}

impl From<&OwnerReference> for model::Owner {
    fn from(owner: &OwnerReference) -> Self {
        Self {
            kind: owner.kind.clone().unwrap_or_default(),
            name: owner.name.clone().unwrap_or_default(),
        }
    }
}
