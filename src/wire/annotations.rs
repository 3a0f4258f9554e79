//! The annotations that berth reads. All others are dropped while decoding, because they can be
//! large and can hold secrets.

use super::scalar::KeyFilter;
use crate::{ecosystem, model};

/// The start of berth's own keys.
pub const BERTH_PREFIX: &str = "berth/";

/// On a Namespace: the tolerations that the `PodTolerationRestriction` plugin gives its pods.
pub const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
/// On a Namespace: the only tolerations that the same plugin allows.
pub const ALLOWED_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

/// On a claim or a volume: the old way to name its class, which wins over `storageClassName`.
pub const STORAGE_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
/// On a claim: the volume controller has finished binding it.
pub const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
/// On a claim: the node for which the scheduler has asked to provision it.
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// On a `CSINode`: the in-tree plugins that CSI drivers have replaced on the node.
pub const MIGRATED_PLUGINS: &str = "storage.alpha.kubernetes.io/migrated-plugins";
/// On a StorageClass: either key marks the default class.
pub const IS_DEFAULT_CLASS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

/// On a `ResourceClaim` that was made from a template: the item of its pod's `resourceClaims`.
pub const POD_CLAIM_NAME: &str = "resource.kubernetes.io/pod-claim-name";

/// On cluster-autoscaler's status: when it was written.
pub const STATUS_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";
/// On a Cluster API node group: the start of `min-size` and `max-size`.
pub const NODE_GROUP_SIZE_PREFIX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-";
/// On a Cluster API node group: the start of the keys that describe its nodes.
pub const NODE_GROUP_CAPACITY_PREFIX: &str = "capacity.cluster-autoscaler.kubernetes.io/";

const KEYS: &[&str] = &[
    model::SOURCE_ANNOTATION,
    model::EVICT_ANNOTATION,
    model::NO_EVICTION_ANNOTATION,
    model::MIRROR_ANNOTATION,
    DEFAULT_TOLERATIONS,
    ALLOWED_TOLERATIONS,
    STORAGE_CLASS,
    BIND_COMPLETED,
    SELECTED_NODE,
    MIGRATED_PLUGINS,
    POD_CLAIM_NAME,
    STATUS_UPDATED,
];

const PREFIXES: &[&str] = &[
    BERTH_PREFIX,
    model::Node::GCE_ANNOTATIONS,
    "storageclass.",
    NODE_GROUP_CAPACITY_PREFIX,
    NODE_GROUP_SIZE_PREFIX,
];

/// Keeps the annotations that this file or `ecosystem` lists.
pub struct KnownAnnotations;

impl KeyFilter for KnownAnnotations {
    const HAS_LONG_VALUES: bool = true;

    fn keeps(key: &str) -> bool {
        KEYS.contains(&key)
            || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
            || ecosystem::has_annotation(key)
            || intended_annotation(key).is_some()
    }
}

/// The annotation that a key such as `Berth/spread` or `berth.io/spread` was meant to be.
pub fn intended_annotation(key: &str) -> Option<String> {
    let (prefix, name) = key.split_once('/')?;
    let first_label = prefix.split('.').next()?;
    if prefix == "berth" || !first_label.eq_ignore_ascii_case("berth") {
        return None;
    }
    Some(format!("berth/{name}"))
}
