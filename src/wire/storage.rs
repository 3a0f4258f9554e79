//! Persistent volumes and storage classes.

use super::{
    affinity::NodeSelector,
    annotations,
    claim::{storage_bytes, storage_class},
    convert::{convert_list, convert_or_default},
    disk::{DiskVolumeSource, first_disk},
    json::DecodeError,
    metadata::ObjectMeta,
    scalar::Quantities,
    shape::{IntoViewEntry, shapes},
};
use crate::model::{
    self, InTreePlugin, List, Name, Object, ObjectKey, ViewEntry, VolumeProperties,
};

shapes! {
    /// A whole PersistentVolume.
    pub struct PersistentVolume {
        metadata: ObjectMeta,
        spec: PersistentVolumeSpec,
        status: PersistentVolumeStatus,
    }

    pub struct PersistentVolumeSpec {
        storage_class_name: Name,
        access_modes: List<Name>,
        volume_mode: Name,
        volume_attributes_class_name: Name,
        capacity: Quantities,
        node_affinity: VolumeNodeAffinity,
        claim_ref: ObjectReference,
        csi: CsiPersistentVolumeSource,
        aws_elastic_block_store: Box<DiskVolumeSource>,
        gce_persistent_disk: Box<DiskVolumeSource>,
        azure_disk: Box<DiskVolumeSource>,
        cinder: Box<DiskVolumeSource>,
        portworx_volume: Box<DiskVolumeSource>,
    }

    pub struct PersistentVolumeStatus {
        phase: Name,
    }

    pub struct VolumeNodeAffinity {
        required: NodeSelector,
    }

    pub struct ObjectReference {
        namespace: Name,
        name: Name,
        uid: Name,
    }

    pub struct CsiPersistentVolumeSource {
        driver: Name,
        volume_handle: Name,
    }

    /// A whole StorageClass.
    pub struct StorageClass {
        metadata: ObjectMeta,
        provisioner: Name,
        volume_binding_mode: Name,
        allowed_topologies: List<TopologySelectorTerm>,
    }

    pub struct TopologySelectorTerm {
        match_label_expressions: List<TopologySelectorLabelRequirement>,
    }

    pub struct TopologySelectorLabelRequirement {
        key: Name,
        values: List<Name>,
    }
}

impl IntoViewEntry for PersistentVolume {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let spec = self.spec.unwrap_or_default();
        let phase = self.status.unwrap_or_default().phase;
        let csi = spec.csi.unwrap_or_default();
        let node_affinity = spec.node_affinity.unwrap_or_default();
        let volume = model::PersistentVolume {
            class: storage_class(&metadata, spec.storage_class_name).unwrap_or_default(),
            terms: VolumeProperties {
                bytes: storage_bytes(spec.capacity),
                access_modes: spec.access_modes.unwrap_or_default(),
                block: spec.volume_mode.as_deref() == Some("Block"),
                attributes_class: spec.volume_attributes_class_name.unwrap_or_default(),
            },
            affinity: node_affinity.required.map(Into::into),
            claim: spec.claim_ref.map(Into::into),
            // A volume in a file has no phase yet, and becomes Available once it is applied.
            available: matches!(phase.as_deref(), None | Some("Available")),
            deleting: metadata.is_deleting(),
            csi: csi.driver.zip(csi.volume_handle),
            disk: first_disk([
                (InTreePlugin::Ebs, spec.aws_elastic_block_store),
                (InTreePlugin::GcePd, spec.gce_persistent_disk),
                (InTreePlugin::AzureDisk, spec.azure_disk),
                (InTreePlugin::Cinder, spec.cinder),
                (InTreePlugin::Portworx, spec.portworx_volume),
            ]),
            labels: convert_or_default(metadata.labels),
        };
        Ok(Object::PersistentVolume(Box::new(volume)).into())
    }
}

impl From<ObjectReference> for model::ClaimReference {
    fn from(shape: ObjectReference) -> Self {
        Self {
            namespace: shape.namespace.unwrap_or_default(),
            name: shape.name.unwrap_or_default(),
            uid: shape.uid.unwrap_or_default(),
        }
    }
}

impl IntoViewEntry for StorageClass {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let is_default = annotations::IS_DEFAULT_CLASS
            .iter()
            .any(|key| metadata.annotation(key).map(Name::as_str) == Some("true"));
        let class = model::StorageClass {
            provisioner: self.provisioner.unwrap_or_default(),
            waits_for_consumer: self.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer"),
            topologies: convert_list(self.allowed_topologies),
            is_default,
            created: metadata.created(),
        };
        Ok(Object::StorageClass(class).into())
    }
}

impl From<TopologySelectorTerm> for model::NodeSelectorTerm {
    fn from(shape: TopologySelectorTerm) -> Self {
        Self::of(convert_list(shape.match_label_expressions))
    }
}

impl From<TopologySelectorLabelRequirement> for model::Requirement {
    fn from(shape: TopologySelectorLabelRequirement) -> Self {
        Self::one_of(
            shape.key.unwrap_or_default(),
            shape.values.unwrap_or_default(),
        )
    }
}
