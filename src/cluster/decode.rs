//! From a kind to its shape.

use serde_json::{Value, json};

use crate::{
    diagnostic::FieldPath,
    model::{Detail, Entry, Kind, Object, ObjectKey, Record},
    wire::{
        DecodeError, Shape, autoscaler, budget, cluster_api, decode, defaults, job, karpenter,
        node, selector, storage, stored_pod, volume, workload,
    },
    work::{self, Limit},
};

/// In a snapshot, it stands for an object that could not be decoded.
const UNREADABLE: &str = "berth/unreadable";
const KEPT_BYTES: i64 = 128 << 10;

struct Codec {
    entry: fn(&ObjectKey, &str, Detail) -> Result<Entry, DecodeError>,
    slim: fn(&str) -> Result<Value, DecodeError>,
}

fn codec(kind: Kind) -> Codec {
    fn of<S: Shape>() -> Codec {
        Codec {
            entry: |key, json, detail| match detail {
                Detail::PodInfo => decode::<S>(json)?.entry(key),
                Detail::Records => decode::<S>(json)?.entry_with_record(key),
            },
            slim: |json| Ok(json!(decode::<S>(json)?)),
        }
    }
    match kind {
        Kind::Node => of::<node::Node>(),
        Kind::Pod => of::<stored_pod::Pod>(),
        Kind::Namespace => of::<defaults::Namespace>(),
        Kind::LimitRange => of::<defaults::LimitRange>(),
        Kind::PriorityClass => of::<defaults::PriorityClass>(),
        Kind::RuntimeClass => of::<defaults::RuntimeClass>(),
        Kind::DeviceClass => of::<defaults::DeviceClass>(),
        Kind::Claim => of::<storage::Claim>(),
        Kind::PersistentVolume => of::<storage::PersistentVolume>(),
        Kind::StorageClass => of::<storage::StorageClass>(),
        Kind::CsiNode => of::<storage::CsiNode>(),
        Kind::CsiDriver => of::<storage::CsiDriver>(),
        Kind::StorageCapacity => of::<storage::StorageCapacity>(),
        Kind::VolumeAttachment => of::<storage::VolumeAttachment>(),
        Kind::Service | Kind::ReplicationController => of::<selector::ByLabels>(),
        Kind::ReplicaSet | Kind::StatefulSet => of::<selector::BySelector>(),
        Kind::Deployment | Kind::Job | Kind::CronJob => of::<volume::Present>(),
        Kind::Budget => of::<budget::Budget>(),
        Kind::NodePool => of::<karpenter::NodePool>(),
        Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => {
            of::<cluster_api::NodeGroup>()
        }
        Kind::ComputeClass | Kind::ConfigMap | Kind::Lease | Kind::Definition => {
            of::<autoscaler::Sign>()
        }
    }
}

pub fn entry(key: &ObjectKey, json: &str, detail: Detail) -> Result<Entry, DecodeError> {
    if key.kind.only_name().is_some_and(|only| key.name != only) {
        return Ok(Entry::default());
    }
    if key.name.is_empty() {
        return Err(DecodeError::new(
            FieldPath::of("metadata.name"),
            "it is missing, or is not a string",
        ));
    }
    if json.len() < 1024
        && json.contains(UNREADABLE)
        && decode::<Value>(json)?["metadata"]["annotations"][UNREADABLE].is_string()
    {
        return Ok(Object::Unreadable.into());
    }
    if detail == Detail::PodInfo {
        return within_limits(key, || (codec(key.kind).entry)(key, json, detail));
    }
    let mut entry = (codec(key.kind).entry)(key, json, detail)?;
    if key.kind != Kind::Pod {
        entry.record =
            workload::record(key, json)?.map(|workload| Record::Workload(Box::new(workload)));
    }
    Ok(entry)
}

/// A pod has a cap of its own, and is truncated. Any other object that a tenant can write is kept whole or not at all.
fn within_limits(
    key: &ObjectKey,
    read: impl FnOnce() -> Result<Entry, DecodeError>,
) -> Result<Entry, DecodeError> {
    let too_large = || DecodeError::new(FieldPath::default(), "it is too large for berth to keep");
    let before = work::bytes_held();
    let mut entry = Limit::FULL.run(read).map_err(|_| too_large())??;
    if work::bytes_held() - before > KEPT_BYTES / 8 {
        // A list keeps the room of elements that were dropped from it, and a copy does not.
        entry = entry.clone();
    }
    let is_capped =
        key.kind == Kind::Namespace || key.kind.is_namespaced() && key.kind != Kind::Pod;
    if is_capped && work::bytes_held() - before > KEPT_BYTES {
        Err(too_large())
    } else {
        Ok(entry)
    }
}

/// The object with only the fields that berth reads, or `None` if it tells berth nothing.
pub fn slim(key: &ObjectKey, api_version: &str, json: &str) -> Result<Option<Value>, DecodeError> {
    match entry(key, json, Detail::Records)? {
        Entry {
            object: None,
            autoscaler: None,
            record: None,
        } => Ok(None),
        Entry {
            object: Some(Object::Unreadable),
            ..
        } => Ok(Some(unreadable(key, api_version))),
        Entry { record, .. } => {
            let mut fields = (codec(key.kind).slim)(json)?;
            if matches!(record, Some(Record::Workload(_))) {
                json_patch::merge(&mut fields, &workload::slim(json)?);
            }
            if key.kind == Kind::Job {
                json_patch::merge(&mut fields, &job::slim(json)?);
            }
            Ok(Some(identified(key, api_version, &fields)))
        }
    }
}

pub fn unreadable(key: &ObjectKey, api_version: &str) -> Value {
    identified(
        key,
        api_version,
        &json!({"metadata": {"annotations": {UNREADABLE: "true"}}}),
    )
}

/// Enough of Karpenter's definition to tell that it is installed.
pub fn karpenter_definition() -> (ObjectKey, &'static str) {
    (
        ObjectKey::new(
            Kind::Definition,
            "",
            Kind::Definition.only_name().unwrap_or_default(),
        ),
        "{}",
    )
}

fn identified(key: &ObjectKey, api_version: &str, fields: &Value) -> Value {
    let namespace = Some(&key.namespace).filter(|namespace| !namespace.is_empty());
    let mut object =
        json!({"apiVersion": api_version, "kind": key.kind.name(), "metadata": {"name": key.name}});
    json_patch::merge(&mut object, fields);
    json_patch::merge(&mut object, &json!({"metadata": {"namespace": namespace}}));
    object
}
