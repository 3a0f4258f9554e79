//! Claims, persistent volumes, storage classes and the CSI objects.

use super::{
    DecodeError, Shape,
    affinity::{LabelSelector, NodeSelector},
    metadata::Metadata,
    non_empty, or_default,
    pod::Resources,
    scalar::{Quantities, Quantity},
    volume::{Disk, disk},
};
use crate::model::{
    self, Entry, List, Name, NodeSelectorTerm, Object, ObjectKey, Requirement, VolumeTerms,
};

pub const CLASS: &str = "volume.beta.kubernetes.io/storage-class";
pub const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
pub const MIGRATED_PLUGINS: &str = "storage.alpha.kubernetes.io/migrated-plugins";
pub const CLASS_ANNOTATIONS: &str = "storageclass.";
const DEFAULT_CLASS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

shapes! {
    pub struct Claim {
        metadata: Metadata,
        spec: ClaimSpec,
        status: Phase,
    }

    pub struct ClaimSpec {
        storage_class_name: Name,
        access_modes: List<Name>,
        volume_mode: Name,
        volume_attributes_class_name: Name,
        resources: Resources,
        selector: LabelSelector,
        volume_name: Name,
    }

    pub struct Phase {
        phase: Name,
    }

    pub struct PersistentVolume {
        metadata: Metadata,
        spec: VolumeSpec,
        status: Phase,
    }

    pub struct VolumeSpec {
        storage_class_name: Name,
        access_modes: List<Name>,
        volume_mode: Name,
        volume_attributes_class_name: Name,
        capacity: Quantities,
        node_affinity: VolumeAffinity,
        claim_ref: Reference,
        csi: Csi,
        aws_elastic_block_store: Disk,
        gce_persistent_disk: Disk,
        azure_disk: Disk,
        cinder: Disk,
        portworx_volume: Disk,
    }

    pub struct VolumeAffinity {
        required: NodeSelector,
    }

    pub struct Reference {
        namespace: Name,
        name: Name,
        uid: Name,
    }

    pub struct Csi {
        driver: Name,
        volume_handle: Name,
    }

    pub struct StorageClass {
        metadata: Metadata,
        provisioner: Name,
        volume_binding_mode: Name,
        allowed_topologies: List<Topology>,
    }

    pub struct Topology {
        match_label_expressions: List<TopologyValues>,
    }

    pub struct TopologyValues {
        key: Name,
        values: List<Name>,
    }

    pub struct CsiNode {
        metadata: Metadata,
        spec: CsiNodeSpec,
    }

    pub struct CsiNodeSpec {
        drivers: List<NodeDriver>,
    }

    pub struct NodeDriver {
        name: Name,
        allocatable: Count,
    }

    pub struct Count {
        count: i64,
    }

    pub struct CsiDriver {
        spec: CsiDriverSpec,
    }

    pub struct CsiDriverSpec {
        storage_capacity: bool,
    }

    pub struct StorageCapacity {
        storage_class_name: Name,
        node_topology: LabelSelector,
        capacity: Quantity,
        maximum_volume_size: Quantity,
    }

    pub struct VolumeAttachment {
        spec: AttachmentSpec,
    }

    pub struct AttachmentSpec {
        attacher: Name,
        node_name: Name,
        source: AttachmentSource,
    }

    pub struct AttachmentSource {
        persistent_volume_name: Name,
    }
}

fn terms(
    amounts: Option<&Quantities>,
    access_modes: Option<List<Name>>,
    mode: Option<&str>,
    attributes: Option<Name>,
) -> VolumeTerms {
    VolumeTerms {
        bytes: amounts
            .and_then(|amounts| amounts.get("storage"))
            .map_or(0, |quantity| quantity.value.units()),
        access_modes: access_modes.unwrap_or_default(),
        block: mode == Some("Block"),
        attributes_class: attributes.unwrap_or_default(),
    }
}

impl From<Claim> for model::Claim {
    fn from(shape: Claim) -> Self {
        let (metadata, spec) = (
            shape.metadata.unwrap_or_default(),
            shape.spec.unwrap_or_default(),
        );
        let requests = spec.resources.and_then(|resources| resources.requests);
        Self {
            class: metadata
                .annotation(CLASS)
                .cloned()
                .or(spec.storage_class_name),
            terms: terms(
                requests.as_ref(),
                spec.access_modes,
                spec.volume_mode.as_deref(),
                spec.volume_attributes_class_name,
            ),
            selector: spec.selector.map(Into::into),
            volume: non_empty(spec.volume_name),
            bind_completed: metadata.annotation(BIND_COMPLETED).is_some(),
            lost: shape
                .status
                .and_then(|status| status.phase)
                .is_some_and(|phase| phase == "Lost"),
            deleting: metadata.deletion_timestamp.is_some(),
            selected_node: metadata.annotation(SELECTED_NODE).cloned(),
            uid: metadata.uid.unwrap_or_default(),
        }
    }
}

impl Shape for Claim {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        Ok(Object::Claim(Box::new(self.into())).into())
    }
}

impl Shape for PersistentVolume {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let (metadata, spec) = (
            self.metadata.unwrap_or_default(),
            self.spec.unwrap_or_default(),
        );
        let volume = model::PersistentVolume {
            class: metadata
                .annotation(CLASS)
                .cloned()
                .or(spec.storage_class_name)
                .unwrap_or_default(),
            terms: terms(
                spec.capacity.as_ref(),
                spec.access_modes,
                spec.volume_mode.as_deref(),
                spec.volume_attributes_class_name,
            ),
            affinity: spec
                .node_affinity
                .and_then(|affinity| affinity.required)
                .map(Into::into),
            claim: spec.claim_ref.map(|claim| model::ClaimReference {
                namespace: claim.namespace.unwrap_or_default(),
                name: claim.name.unwrap_or_default(),
                uid: claim.uid.unwrap_or_default(),
            }),
            // One that is written in a file has no phase yet, and becomes Available as soon as it is applied.
            available: self
                .status
                .and_then(|status| status.phase)
                .is_none_or(|phase| phase == "Available"),
            deleting: metadata.deletion_timestamp.is_some(),
            csi: spec.csi.and_then(|csi| csi.driver.zip(csi.volume_handle)),
            disk: disk([
                spec.aws_elastic_block_store,
                spec.gce_persistent_disk,
                spec.azure_disk,
                spec.cinder,
                spec.portworx_volume,
                None,
                None,
            ]),
            labels: or_default(metadata.labels),
        };
        Ok(Object::PersistentVolume(Box::new(volume)).into())
    }
}

impl Shape for StorageClass {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let requirement = |one: TopologyValues| {
            Requirement::one_of(one.key.unwrap_or_default(), one.values.unwrap_or_default())
        };
        let term = |topology: Topology| {
            NodeSelectorTerm::of(
                topology
                    .match_label_expressions
                    .into_iter()
                    .flatten()
                    .map(requirement)
                    .collect(),
            )
        };
        let class = model::StorageClass {
            provisioner: self.provisioner.unwrap_or_default(),
            waits_for_consumer: self
                .volume_binding_mode
                .is_some_and(|mode| mode == "WaitForFirstConsumer"),
            topologies: self
                .allowed_topologies
                .into_iter()
                .flatten()
                .map(term)
                .collect(),
            is_default: DEFAULT_CLASS.iter().any(|key| {
                metadata
                    .annotation(key)
                    .is_some_and(|value| value == "true")
            }),
            created: metadata.created(),
        };
        Ok(Object::StorageClass(class).into())
    }
}

impl Shape for CsiNode {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let (metadata, drivers) = (
            self.metadata.unwrap_or_default(),
            self.spec.and_then(|spec| spec.drivers),
        );
        let node = model::CsiNode {
            limits: drivers
                .into_iter()
                .flatten()
                .filter_map(|driver| driver.name.zip(driver.allocatable?.count))
                .collect(),
            migrated_plugins: metadata
                .annotation(MIGRATED_PLUGINS)
                .iter()
                .flat_map(|list| list.split(','))
                .map(Into::into)
                .collect(),
        };
        Ok(Object::CsiNode(node).into())
    }
}

impl Shape for CsiDriver {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let publishes = self.spec.and_then(|spec| spec.storage_capacity) == Some(true);
        Ok(if publishes {
            Object::CsiDriver.into()
        } else {
            Entry::default()
        })
    }
}

impl Shape for StorageCapacity {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let capacity = model::StorageCapacity {
            class: self.storage_class_name.unwrap_or_default(),
            topology: self.node_topology.map(Into::into),
            bytes: self
                .maximum_volume_size
                .or(self.capacity)
                .map(|quantity| quantity.value.units()),
        };
        Ok(Object::StorageCapacity(capacity).into())
    }
}

impl Shape for VolumeAttachment {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let attachment = self.spec.and_then(|spec| {
            Some(model::VolumeAttachment {
                node: spec.node_name?,
                driver: spec.attacher?,
                volume: spec.source?.persistent_volume_name?,
            })
        });
        Ok(attachment.map(Object::VolumeAttachment).into())
    }
}
