//! Persistent volume claims, stored or as templates.

use super::{
    affinity::LabelSelector,
    annotations,
    convert::non_empty,
    json::DecodeError,
    metadata::ObjectMeta,
    resources::ResourceRequirements,
    scalar::Quantities,
    shape::{IntoViewEntry, shapes},
};
use crate::model::{self, List, Name, Object, ObjectKey, ViewEntry, VolumeProperties};

shapes! {
    /// A whole claim, or the template of one in a StatefulSet or an ephemeral volume.
    pub struct PersistentVolumeClaim {
        metadata: ObjectMeta,
        spec: PersistentVolumeClaimSpec,
        status: PersistentVolumeClaimStatus,
    }

    pub struct PersistentVolumeClaimSpec {
        storage_class_name: Name,
        access_modes: List<Name>,
        volume_mode: Name,
        volume_attributes_class_name: Name,
        resources: ResourceRequirements,
        selector: LabelSelector,
        volume_name: Name,
    }

    pub struct PersistentVolumeClaimStatus {
        phase: Name,
    }
}

impl IntoViewEntry for PersistentVolumeClaim {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        Ok(Object::PersistentVolumeClaim(Box::new(self.into())).into())
    }
}

impl From<PersistentVolumeClaim> for model::PersistentVolumeClaim {
    fn from(shape: PersistentVolumeClaim) -> Self {
        let metadata = shape.metadata.unwrap_or_default();
        let spec = shape.spec.unwrap_or_default();
        let status = shape.status.unwrap_or_default();
        Self {
            class: storage_class(&metadata, spec.storage_class_name),
            terms: VolumeProperties {
                bytes: storage_bytes(spec.resources.unwrap_or_default().requests),
                access_modes: spec.access_modes.unwrap_or_default(),
                block: spec.volume_mode.as_deref() == Some("Block"),
                attributes_class: spec.volume_attributes_class_name.unwrap_or_default(),
            },
            selector: spec.selector.map(Into::into),
            volume: non_empty(spec.volume_name),
            bind_completed: metadata.annotation(annotations::BIND_COMPLETED).is_some(),
            lost: status.phase.as_deref() == Some("Lost"),
            deleting: metadata.is_deleting(),
            selected_node: metadata.annotation(annotations::SELECTED_NODE).cloned(),
            uid: metadata.uid.unwrap_or_default(),
        }
    }
}

/// The class of a claim or a volume. As in Kubernetes, the annotation wins over the field.
pub(super) fn storage_class(metadata: &ObjectMeta, class_name: Option<Name>) -> Option<Name> {
    let annotated = metadata.annotation(annotations::STORAGE_CLASS);
    annotated.cloned().or(class_name)
}

/// The `storage` in a claim's requests or a volume's capacity.
pub(super) fn storage_bytes(quantities: Option<Quantities>) -> i64 {
    let Some(quantities) = quantities else {
        return 0;
    };
    match quantities.get("storage") {
        Some(quantity) => quantity.value.units(),
        None => 0,
    }
}
