//! `VolumeRestrictions`: disks that two pods on a node cannot share, and claims
//! that only one pod may use.

use std::borrow::Cow;

use super::{
    Constraint, Failure, FilterPlugin, Obstacle, Rejections,
    claims::{ClaimVolume, PodClaim},
};
use crate::{
    index::{IndexKey, NodeSet},
    model::{Disk, Feature, KubeVersion, Name, Volume},
    scheduler::{ExistingPod, FilterContext},
};

/// Another pod uses a volume that cannot be shared.
#[derive(Clone, Debug, PartialEq)]
pub enum VolumeConflict<'a> {
    /// A pod on the node mounts this in-tree disk.
    Disk(&'a Disk),
    /// A pod anywhere uses this ReadWriteOncePod claim.
    ReadWriteOncePod(ClaimVolume),
}

impl Failure for VolumeConflict<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::VolumeRestrictions
    }

    fn reason(&self, version: KubeVersion) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Disk(_) => "node(s) had no available disk",
            Self::ReadWriteOncePod(_) if !version.has(Feature::RewordedOncePodReason) => {
                "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod \
                 access mode"
            }
            Self::ReadWriteOncePod(_) => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access \
                 mode already in-use by another pod"
            }
        })
    }

    fn obstacle(&self) -> Obstacle {
        match self {
            Self::Disk(_) => Obstacle::ConflictOnNode,
            Self::ReadWriteOncePod(_) => Obstacle::ConflictBeyondNode,
        }
    }
}

pub(super) fn check<'a>(
    context: FilterContext<'a>,
    pod_claims: &[PodClaim<'a>],
    rejections: &mut Rejections<'a>,
) {
    let mut has_exclusive_disk = false;
    for disk in context.pod.spec.volumes.iter().filter_map(Volume::disk) {
        has_exclusive_disk |= disk.plugin.is_exclusive();
        let users = pods_using_disk(context, disk);
        let nodes = users.iter().map(|user| user.node).collect();
        rejections.add_transient(
            Constraint::VolumeRestrictions(VolumeConflict::Disk(disk)),
            nodes,
        );
    }

    for pod_claim in pod_claims {
        if !pod_claim.claim.is_read_write_once_pod() || pod_claim.ephemeral {
            continue;
        }
        let name = &pod_claim.source.name;
        let nodes = if !pods_using_claim(context.without_nominees(), name).is_empty() {
            context.nodes().all().clone()
        } else if has_exclusive_disk {
            // Only a disk makes the scheduler run this plugin for a claim that no running pod
            // uses. It then counts nominated pods too, whatever their namespace.
            let users = context.nominees(|pod| pod.claims.contains(name));
            users.map(|pod| pod.node).collect()
        } else {
            NodeSet::default()
        };
        let conflict = VolumeConflict::ReadWriteOncePod(pod_claim.source.clone());
        rejections.add_transient(Constraint::VolumeRestrictions(conflict), nodes);
    }
}

/// The pods that mount the disk in a way that conflicts with this mount of it.
pub fn pods_using_disk<'a>(context: FilterContext<'a>, disk: &Disk) -> Vec<ExistingPod<'a>> {
    let key = IndexKey::Disk(disk.id.clone());
    context.existing_pods([key], |pod| {
        pod.disks.iter().any(|mounted| mounted.conflicts_with(disk))
    })
}

/// The pods that use the claim of this name in the pod's namespace.
pub fn pods_using_claim<'a>(context: FilterContext<'a>, claim: &Name) -> Vec<ExistingPod<'a>> {
    let namespace = &context.pod.metadata.namespace;
    let key = IndexKey::PersistentVolumeClaim(namespace.clone(), claim.clone());
    context.existing_pods([key], |pod| {
        pod.namespace == *namespace && pod.claims.contains(claim)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        fixtures::{cluster, merged, running_pod},
        scheduler::tests::{Transient, assert_rejects, bound_claim, mounting, plain_node, volume},
    };

    fn mounting_disk(name: &str, read_only: bool) -> Value {
        let disk = json!({"pdName": name, "readOnly": read_only});
        json!({"spec": {"volumes": [{"name": "disk", "gcePersistentDisk": disk}]}})
    }

    #[test]
    fn a_disk_is_shared_on_a_node_only_by_readers() {
        let reader = running_pod("old", "a", &mounting_disk("data", true));
        let cluster = cluster(&[plain_node("a"), plain_node("b"), reader]);
        for (name, read_only, expected) in [
            (
                "data",
                false,
                vec![("a", Transient, "node(s) had no available disk")],
            ),
            ("data", true, vec![]),
            ("other", false, vec![]),
        ] {
            assert_rejects(&cluster, &mounting_disk(name, read_only), &expected);
        }
    }

    #[test]
    fn a_read_write_once_pod_claim_in_use_rejects_every_node_for_now() {
        const REASON: &str = "node(s) unavailable due to PersistentVolumeClaim with \
                              ReadWriteOncePod access mode already in-use by another pod";
        for (mode, expected) in [
            (
                "ReadWriteOncePod",
                vec![("a", Transient, REASON), ("b", Transient, REASON)],
            ),
            ("ReadWriteOnce", vec![]),
        ] {
            let cluster = cluster(&[
                plain_node("a"),
                plain_node("b"),
                merged(
                    bound_claim("data"),
                    &json!({"spec": {"accessModes": [mode]}}),
                ),
                volume("data", &json!({})),
                running_pod("old", "a", &mounting(&["data"])),
            ]);
            assert_rejects(&cluster, &mounting(&["data"]), &expected);
        }
    }
}
