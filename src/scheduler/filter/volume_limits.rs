//! `NodeVolumeLimits`: a CSI driver attaches only so many volumes to a node.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections, claims::PodClaim};
use crate::{
    index::{NodeId, NodeSet, Objects},
    model::{
        CsiMigration, CsiNode, Disk, Feature, InTreePlugin, KubeVersion, Name, PersistentVolume,
        PersistentVolumeClaim, PodInfo, Volume,
    },
    scheduler::FilterContext,
    work,
};

/// The pod's volumes would take the node past a driver's limit.
#[derive(Clone, Debug, PartialEq)]
pub struct VolumeLimitExceeded<'a> {
    pub driver: &'a str,
    /// How many of the driver's volumes the pod has.
    pub volumes: usize,
}

impl Failure for VolumeLimitExceeded<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::NodeVolumeLimits
    }

    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        "node(s) exceed max volume count".into()
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Full
    }
}

pub(super) fn check<'a>(
    context: FilterContext<'a>,
    pod_claims: &[PodClaim<'a>],
    rejections: &mut Rejections<'a>,
) {
    for (driver, volumes) in volumes_by_driver(context, pod_claims) {
        check_driver(context, driver, &volumes, rejections);
    }
}

/// The drivers of the pod's volumes.
pub(super) fn drivers<'a>(context: FilterContext<'a>, pod_claims: &[PodClaim<'a>]) -> Vec<&'a str> {
    volumes_by_driver(context, pod_claims).into_keys().collect()
}

fn volumes_by_driver<'a>(
    context: FilterContext<'a>,
    pod_claims: &[PodClaim<'a>],
) -> BTreeMap<&'a str, BTreeSet<CsiVolume<'a>>> {
    let objects = &context.cluster.objects;
    let namespace = &context.pod.metadata.namespace;
    let of_claims = pod_claims.iter().filter_map(|pod_claim| {
        CsiVolume::of_claim(objects, namespace, &pod_claim.source.name, &pod_claim.claim)
    });
    let disks = context.pod.spec.volumes.iter().filter_map(Volume::disk);
    let mut by_driver: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for volume in of_claims.chain(disks.filter_map(CsiVolume::of_disk)) {
        by_driver.entry(volume.driver).or_default().insert(volume);
    }
    by_driver
}

fn check_driver<'a>(
    context: FilterContext<'a>,
    driver: &'a str,
    volumes: &BTreeSet<CsiVolume<'a>>,
    rejections: &mut Rejections<'a>,
) {
    let nodes = context.nodes();
    let objects = &context.cluster.objects;
    let mut over_limit = NodeSet::default();
    let mut always_over_limit = NodeSet::default();
    for node in nodes.all().iter() {
        let node_name = &nodes.get(node).name;
        let Some(csi_node) = objects.csi_node(node_name) else {
            continue;
        };
        let Some(limit) = csi_node.limits.get(driver) else {
            continue;
        };
        let limit = usize::try_from(*limit).unwrap_or(0);

        // Most nodes are far from their limit, and this bound spares looking up their volumes.
        let upper_bound = volumes.len()
            + context.cluster.pods.most_volumes_on(node)
            + context.cluster.nominated_pods.most_volumes_on(node)
            + objects.attachments(node_name).count();
        if upper_bound <= limit {
            continue;
        }

        work::charge_sorting(volumes.len());
        let mounted = mounted_on(context, node, csi_node, driver);
        let mut new = 0;
        // A claim that has no volume yet may still get one of another driver.
        let mut certain = 0;
        for volume in volumes {
            if volume.counts_on(csi_node) {
                new += usize::from(!mounted.contains(&volume.handle));
                certain += usize::from(matches!(volume.handle, Handle::Known(_)));
            }
        }
        let mut attached = mounted.len();
        if context.version().has(Feature::AttachmentsInVolumeLimits) {
            attached += count_unmounted(objects, node_name, driver, &mounted);
        }
        if new > 0 && attached + new > limit {
            over_limit.set(node, true);
            always_over_limit.set(node, certain > limit);
        }
    }
    let exceeded = VolumeLimitExceeded {
        driver,
        volumes: volumes.len(),
    };
    rejections.add(
        Constraint::VolumeLimits(exceeded),
        over_limit,
        always_over_limit,
    );
}

/// The driver's volumes that the pods on a node use.
fn mounted_on<'a>(
    context: FilterContext<'a>,
    node: NodeId,
    csi_node: &CsiNode,
    driver: &str,
) -> BTreeSet<Handle<'a>> {
    context
        .pods_on(node)
        .flat_map(|pod| volumes_of(&context.cluster.objects, pod))
        .filter(|volume| volume.driver == driver && volume.counts_on(csi_node))
        .map(|volume| volume.handle)
        .collect()
}

fn volumes_of<'a>(objects: &'a Objects, pod: &'a PodInfo) -> impl Iterator<Item = CsiVolume<'a>> {
    let of_claims = pod.claims.iter().filter_map(move |name| {
        let claim = objects.claim(&pod.namespace, name)?;
        CsiVolume::of_claim(objects, &pod.namespace, name, claim)
    });
    of_claims.chain(pod.disks.iter().filter_map(CsiVolume::of_disk))
}

/// How many of the driver's volumes are still attached to a node, though no pod there uses them.
fn count_unmounted<'a>(
    objects: &'a Objects,
    node_name: &str,
    driver: &str,
    mounted: &BTreeSet<Handle<'a>>,
) -> usize {
    let mut unmounted = BTreeSet::new();
    for attachment in objects.attachments(node_name) {
        if attachment.driver == driver
            && let Some(volume) = objects.volume(&attachment.volume)
            && let Some((_, handle)) = &volume.csi
            && !mounted.contains(&Handle::Known(handle))
        {
            unmounted.insert(handle);
        }
    }
    unmounted.len()
}

/// One volume, as a CSI driver counts it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct CsiVolume<'a> {
    driver: &'a str,
    handle: Handle<'a>,
    /// If set, the volume counts only on nodes where this in-tree plugin has migrated.
    needs_migration_of: Option<&'static str>,
}

/// What tells a driver's volumes apart.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Handle<'a> {
    Known(&'a str),
    /// The claim has no volume yet, and stands in for the one that it will get.
    Unprovisioned {
        namespace: &'a str,
        claim: Name,
    },
}

impl<'a> CsiVolume<'a> {
    fn native(driver: &'a str, handle: Handle<'a>) -> Self {
        Self {
            driver,
            handle,
            needs_migration_of: None,
        }
    }

    /// Portworx is the only in-tree plugin whose migration a node may still have turned off.
    fn migrated(migration: &CsiMigration, handle: Handle<'a>) -> Self {
        let mut volume = Self::native(migration.driver, handle);
        if migration.plugin == InTreePlugin::Portworx {
            volume.needs_migration_of = Some(migration.name);
        }
        volume
    }

    fn of_disk(disk: &'a Disk) -> Option<Self> {
        let migration = CsiMigration::of(disk.plugin)?;
        Some(Self::migrated(migration, Handle::Known(&disk.id)))
    }

    fn of_volume(volume: &'a PersistentVolume) -> Option<Self> {
        match &volume.csi {
            Some((driver, handle)) => Some(Self::native(driver, Handle::Known(handle))),
            None => Self::of_disk(volume.disk.as_ref()?),
        }
    }

    fn of_claim(
        objects: &'a Objects,
        namespace: &'a str,
        name: &Name,
        claim: &PersistentVolumeClaim,
    ) -> Option<Self> {
        if let Some(volume_name) = &claim.volume
            && let Some(volume) = objects.volume(volume_name)
        {
            return Self::of_volume(volume);
        }
        let provisioner = &objects.storage_class(claim.class.as_ref()?)?.provisioner;
        let handle = Handle::Unprovisioned {
            namespace,
            claim: name.clone(),
        };
        Some(match CsiMigration::of_provisioner(provisioner) {
            Some(migration) => Self::migrated(migration, handle),
            None => Self::native(provisioner, handle),
        })
    }

    fn counts_on(&self, csi_node: &CsiNode) -> bool {
        self.needs_migration_of
            .is_none_or(|plugin| csi_node.has_migrated(plugin))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        fixtures::{cluster, running_pod},
        scheduler::tests::{
            Permanent, Transient, assert_rejects, bound_claim, mounting, plain_node, volume,
        },
    };

    const REASON: &str = "node(s) exceed max volume count";

    #[test]
    fn a_node_at_its_limit_is_transient_unless_the_pod_alone_exceeds_it() {
        let csi_node = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": {"name": "a"},
            "spec": {"drivers": [{"name": "disk.example.com", "allocatable": {"count": 2}}]},
        });
        let old = running_pod("old", "a", &mounting(&["mounted"]));
        let mut objects = vec![plain_node("a"), plain_node("unlimited"), csi_node, old];
        for name in ["mounted", "x", "y", "z"] {
            objects.extend([bound_claim(name), volume(name, &json!({}))]);
        }
        let cluster = cluster(&objects);
        for (claims, expected) in [
            (vec!["x"], vec![]),
            (vec!["mounted", "x"], vec![]),
            (vec!["x", "y"], vec![("a", Transient, REASON)]),
            (vec!["x", "y", "z"], vec![("a", Permanent, REASON)]),
        ] {
            assert_rejects(&cluster, &mounting(&claims), &expected);
        }
    }
}
