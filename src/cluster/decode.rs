//! From the JSON of an object of any watched kind to its entry in the view, or to its trimmed form
//! in a snapshot. `codec` says which shape reads which kind.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::autoscaler_status::StatusConfigMap;
use crate::{
    autoscaler::{
        cluster_api::NodeGroup,
        detection,
        karpenter::{NodeOverlay, NodePool},
    },
    diagnostic::FieldPath,
    model::{DecodeOptions, Kind, Object, ObjectKey, Record, ViewDetail, ViewEntry},
    wire::{
        AnyObject, DecodeError, IntoViewEntry, admission_objects, budget, claim, csi, decode,
        device, device_claim,
        metadata::{ObjectMeta, PartialObjectMetadata},
        mutators,
        node::Node,
        pod_selectors, scale, storage,
        stored_pod::StoredPod,
        stored_workload::{self, Job},
        workload::Workload,
    },
    work::{self, Limit},
};

/// The annotation of a placeholder, which a snapshot holds for an object that could not be decoded.
const UNREADABLE: &str = "berth/unreadable";

/// A placeholder holds little more than a name, so its JSON is shorter than this.
const PLACEHOLDER_BYTES: usize = 1024;

/// The most memory that the view holds for one object that a tenant can write.
const MAX_ENTRY_BYTES: i64 = 128 << 10;

/// An entry that holds more memory than this is worth compacting.
const COMPACT_ABOVE_BYTES: i64 = MAX_ENTRY_BYTES / 8;

/// How to read the objects of one kind.
struct Codec {
    read: fn(&ObjectKey, &str, DecodeOptions) -> Result<ViewEntry, DecodeError>,
    /// Drops the fields that `read` does not look at.
    trim: fn(&str) -> Result<Value, DecodeError>,
}

impl Codec {
    fn of<Shape: IntoViewEntry>() -> Self {
        Self {
            read: read_shape::<Shape>,
            trim: trim_to::<Shape>,
        }
    }
}

fn codec(kind: Kind) -> Codec {
    match kind {
        Kind::Node => Codec {
            read: read_node,
            trim: trim_to::<Node>,
        },
        Kind::Pod => Codec {
            read: read_pod,
            trim: trim_to::<StoredPod>,
        },
        Kind::Namespace => Codec::of::<admission_objects::Namespace>(),
        Kind::LimitRange => Codec::of::<admission_objects::LimitRange>(),
        Kind::ResourceQuota => Codec::of::<admission_objects::ResourceQuota>(),
        Kind::ServiceAccount => Codec::of::<admission_objects::ServiceAccount>(),
        Kind::HorizontalPodAutoscaler => Codec::of::<scale::HorizontalPodAutoscaler>(),
        Kind::PriorityClass => Codec::of::<admission_objects::PriorityClass>(),
        Kind::RuntimeClass => Codec::of::<admission_objects::RuntimeClass>(),
        Kind::DeviceClass => Codec::of::<device::DeviceClass>(),
        Kind::ResourceSlice => Codec::of::<device::ResourceSlice>(),
        Kind::DeviceTaintRule => Codec::of::<device::DeviceTaintRule>(),
        Kind::ResourceClaim => Codec::of::<device_claim::ResourceClaim>(),
        Kind::ResourceClaimTemplate => Codec::of::<device_claim::ResourceClaimTemplate>(),
        Kind::PersistentVolumeClaim => Codec::of::<claim::PersistentVolumeClaim>(),
        Kind::PersistentVolume => Codec::of::<storage::PersistentVolume>(),
        Kind::StorageClass => Codec::of::<storage::StorageClass>(),
        Kind::CsiNode => Codec::of::<csi::CsiNode>(),
        Kind::CsiDriver => Codec::of::<csi::CsiDriver>(),
        Kind::StorageCapacity => Codec::of::<csi::CsiStorageCapacity>(),
        Kind::VolumeAttachment => Codec::of::<csi::VolumeAttachment>(),
        Kind::Service | Kind::ReplicationController => Codec::of::<pod_selectors::Service>(),
        Kind::ReplicaSet | Kind::StatefulSet => Codec::of::<pod_selectors::ReplicaSet>(),
        // These have only a record, which `entry` adds for every kind of workload.
        Kind::Deployment | Kind::Job | Kind::CronJob => Codec::of::<AnyObject>(),
        Kind::PodDisruptionBudget => Codec::of::<budget::PodDisruptionBudget>(),
        Kind::NodePool => Codec::of::<NodePool>(),
        Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => Codec::of::<NodeGroup>(),
        Kind::ComputeClass => Codec::of::<detection::ComputeClass>(),
        Kind::NodeOverlay => Codec::of::<NodeOverlay>(),
        Kind::ConfigMap => Codec::of::<StatusConfigMap>(),
        Kind::Lease => Codec::of::<detection::Lease>(),
        Kind::MutatingWebhookConfiguration => Codec::of::<mutators::WebhookConfiguration>(),
        Kind::MutatingAdmissionPolicy => Codec::of::<mutators::Policy>(),
        Kind::MutatingAdmissionPolicyBinding => Codec::of::<mutators::PolicyBinding>(),
        Kind::CustomResourceDefinition => Codec::of::<detection::NodePoolDefinition>(),
    }
}

/// What the view keeps of an object.
pub fn entry(
    key: &ObjectKey,
    json: &str,
    options: impl Into<DecodeOptions>,
) -> Result<ViewEntry, DecodeError> {
    if key.kind.only_name().is_some_and(|only| key.name != only) {
        return Ok(ViewEntry::default());
    }
    if key.name.is_empty() {
        let field = FieldPath::of("metadata.name");
        return Err(DecodeError::new(field, "it is missing, or is not a string"));
    }
    let options = options.into();
    match options.detail {
        ViewDetail::PodInfo | ViewDetail::Workloads => read_within_limits(key, json, options),
        ViewDetail::Records => read_with_record(key, json, options),
    }
}

fn read_with_record(
    key: &ObjectKey,
    json: &str,
    options: DecodeOptions,
) -> Result<ViewEntry, DecodeError> {
    let mut entry = (codec(key.kind).read)(key, json, options)?;
    if key.kind != Kind::Pod
        && !is_unreadable(&entry)
        && let Some(workload) = stored_workload::record(key, json)?
    {
        entry.record = Some(Record::Workload(Box::new(workload)));
    }
    Ok(entry)
}

/// An object that a tenant can write is kept whole or not at all. A pod is the exception: it has a
/// cap of its own, and is truncated to it.
fn read_within_limits(
    key: &ObjectKey,
    json: &str,
    options: DecodeOptions,
) -> Result<ViewEntry, DecodeError> {
    let read = if options.detail == ViewDetail::Workloads && Kind::WORKLOADS.contains(&key.kind) {
        read_workload
    } else {
        codec(key.kind).read
    };
    let held_before = work::bytes_held();
    let Ok(outcome) = Limit::FULL.run(|| read(key, json, options)) else {
        return Err(too_large());
    };
    let mut entry = outcome?;
    if work::bytes_held() - held_before > COMPACT_ABOVE_BYTES {
        // A list keeps the capacity of the elements that were dropped from it, and a copy does not.
        entry = entry.clone();
    }
    let tenants_can_write = key.kind == Kind::Namespace || key.kind.is_namespaced();
    if tenants_can_write
        && key.kind != Kind::Pod
        && work::bytes_held() - held_before > MAX_ENTRY_BYTES
    {
        return Err(too_large());
    }
    Ok(entry)
}

fn too_large() -> DecodeError {
    DecodeError::new(FieldPath::default(), "it is too large for berth to keep")
}

fn read_shape<Shape: IntoViewEntry>(
    key: &ObjectKey,
    json: &str,
    _: DecodeOptions,
) -> Result<ViewEntry, DecodeError> {
    // Not every shape has metadata, so a small object's metadata is decoded on its own first.
    if json.len() < PLACEHOLDER_BYTES
        && let Ok(object) = decode::<PartialObjectMetadata>(json)
        && is_placeholder(json, object.metadata.as_ref())
    {
        return Ok(Object::Unreadable.into());
    }
    decode::<Shape>(json)?.into_view_entry(key)
}

fn read_node(_: &ObjectKey, json: &str, _: DecodeOptions) -> Result<ViewEntry, DecodeError> {
    let node: Node = decode(json)?;
    if is_placeholder(json, node.metadata.as_ref()) {
        return Ok(Object::Unreadable.into());
    }
    Ok(ViewEntry {
        autoscaler: detection::of_node(&node),
        object: Some(Object::Node(Box::new(node.into()))),
        record: None,
    })
}

fn read_pod(key: &ObjectKey, json: &str, options: DecodeOptions) -> Result<ViewEntry, DecodeError> {
    let pod: StoredPod = decode(json)?;
    if is_placeholder(json, pod.metadata.as_ref()) {
        return Ok(Object::Unreadable.into());
    }
    Ok(ViewEntry {
        autoscaler: detection::of_pod(&pod),
        ..pod.into_view_entry(key, options)
    })
}

fn read_workload(
    key: &ObjectKey,
    json: &str,
    options: DecodeOptions,
) -> Result<ViewEntry, DecodeError> {
    let Some(workload) = stored_workload::unfinished(key, json)? else {
        // A placeholder has no template.
        return read_shape::<AnyObject>(key, json, options);
    };
    // A copy has no spare capacity in its lists.
    let kept = workload.needs_a_node().then(|| Box::new(workload.clone()));
    Ok(kept.map(Object::Workload).into())
}

/// Whether the object is one that [`unreadable`] wrote.
fn is_placeholder(json: &str, metadata: Option<&ObjectMeta>) -> bool {
    json.len() < PLACEHOLDER_BYTES
        && metadata.is_some_and(|metadata| metadata.annotation(UNREADABLE).is_some())
}

fn is_unreadable(entry: &ViewEntry) -> bool {
    matches!(entry.object, Some(Object::Unreadable))
}

/// The object with only the fields that berth reads, or `None` if it tells berth nothing.
pub fn for_snapshot(
    key: &ObjectKey,
    api_version: &str,
    json: &str,
) -> Result<Option<Value>, DecodeError> {
    let entry = entry(key, json, ViewDetail::Records)?;
    if entry == ViewEntry::default() {
        return Ok(None);
    }
    if is_unreadable(&entry) {
        return Ok(Some(unreadable(key, api_version)));
    }
    let mut fields = (codec(key.kind).trim)(json)?;
    if matches!(entry.record, Some(Record::Workload(_))) {
        json_patch::merge(&mut fields, &trim_to::<Workload>(json)?);
    }
    if key.kind == Kind::Job {
        json_patch::merge(&mut fields, &trim_to::<Job>(json)?);
    }
    Ok(Some(with_identity(key, api_version, &fields)))
}

fn trim_to<Shape: DeserializeOwned + Serialize>(json: &str) -> Result<Value, DecodeError> {
    Ok(json!(decode::<Shape>(json)?))
}

/// The placeholder that a snapshot holds for an object that could not be decoded.
pub fn unreadable(key: &ObjectKey, api_version: &str) -> Value {
    let fields = json!({"metadata": {"annotations": {UNREADABLE: "true"}}});
    with_identity(key, api_version, &fields)
}

/// The key and the JSON of a stand-in for Karpenter's NodePool CRD. If NodePools can be listed,
/// Karpenter is installed, and berth records that without reading the CRD itself.
pub fn karpenter_definition() -> (ObjectKey, &'static str) {
    let name = Kind::CustomResourceDefinition
        .only_name()
        .unwrap_or_default();
    (
        ObjectKey::new(Kind::CustomResourceDefinition, "", name),
        "{}",
    )
}

/// A whole object: `fields`, with the API version, kind, name and namespace.
fn with_identity(key: &ObjectKey, api_version: &str, fields: &Value) -> Value {
    let mut object =
        json!({"apiVersion": api_version, "kind": key.kind.name(), "metadata": {"name": key.name}});
    json_patch::merge(&mut object, fields);
    // In a merge patch, null removes the field.
    let namespace = match key.namespace.as_str() {
        "" => Value::Null,
        namespace => namespace.into(),
    };
    json_patch::merge(&mut object, &json!({"metadata": {"namespace": namespace}}));
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_of_any_kind_reads_as_unreadable() {
        for &kind in Kind::ALL {
            let key = ObjectKey::new(kind, "", kind.only_name().unwrap_or("broken"));
            let placeholder = unreadable(&key, "v1").to_string();
            for detail in [
                ViewDetail::PodInfo,
                ViewDetail::Workloads,
                ViewDetail::Records,
            ] {
                let entry = entry(&key, &placeholder, detail).unwrap();
                assert_eq!(entry, Object::Unreadable.into(), "{kind:?}");
            }
        }
    }

    #[test]
    fn only_the_annotation_marks_a_placeholder() {
        let labelled = json!({"metadata": {"labels": {UNREADABLE: "true"}}}).to_string();
        for kind in [Kind::Node, Kind::Namespace] {
            let entry = entry(
                &ObjectKey::new(kind, "", "a"),
                &labelled,
                ViewDetail::PodInfo,
            )
            .unwrap();
            assert!(!is_unreadable(&entry), "{kind:?}");
        }
    }
}
