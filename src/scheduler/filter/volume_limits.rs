//! `NodeVolumeLimits`: a CSI driver attaches only so many volumes to a node.

use std::collections::{BTreeMap, BTreeSet};

use super::claims::Claimed;
use crate::{
    index::{NodeId, NodeSet, Objects},
    model::{Claim, CsiNode, Disk, Migration, Name, PersistentVolume, Plugin, PodInfo, Volume},
    scheduler::{Constraint, FilterContext, Rejections},
    work,
};

/// One volume, as a driver counts it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Attachable<'a> {
    driver: &'a str,
    handle: Handle<'a>,
    /// It counts only on a node that says that this plugin has migrated.
    only_after: Option<&'static str>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Handle<'a> {
    Known(&'a str),
    /// That of the volume which this claim, by namespace and name, will get.
    ToCome(&'a str, Name),
}

impl<'a> Attachable<'a> {
    fn migrated(migration: &Migration, handle: Handle<'a>) -> Self {
        Self {
            driver: migration.driver,
            handle,
            only_after: (migration.plugin == Plugin::Portworx).then_some(migration.name),
        }
    }

    fn of_disk(disk: &'a Disk) -> Option<Self> {
        Some(Self::migrated(
            Migration::of(disk.plugin)?,
            Handle::Known(&disk.id),
        ))
    }

    fn of_volume(volume: &'a PersistentVolume) -> Option<Self> {
        let csi = volume.csi.as_ref().map(|(driver, handle)| Self {
            driver,
            handle: Handle::Known(handle),
            only_after: None,
        });
        csi.or_else(|| Self::of_disk(volume.disk.as_ref()?))
    }

    fn of_claim(
        objects: &'a Objects,
        namespace: &'a str,
        name: &Name,
        claim: &Claim,
    ) -> Option<Self> {
        if let Some(volume) = claim
            .volume
            .as_ref()
            .and_then(|volume| objects.volume(volume))
        {
            return Self::of_volume(volume);
        }
        let (driver, handle) = (
            &objects.storage_class(claim.class.as_ref()?)?.provisioner,
            Handle::ToCome(namespace, name.clone()),
        );
        Some(match Migration::of_provisioner(driver) {
            Some(migration) => Self::migrated(migration, handle),
            None => Self {
                driver,
                handle,
                only_after: None,
            },
        })
    }

    fn counts_on(&self, node: &CsiNode) -> bool {
        self.only_after
            .is_none_or(|plugin| node.has_migrated(plugin))
    }
}

pub fn reject<'a>(context: FilterContext<'a>, claimed: &[Claimed<'a>], found: &mut Rejections<'a>) {
    let (pod, objects, nodes) = (context.pod, &context.cluster.objects, context.nodes());
    let of_claims = claimed.iter().filter_map(|one| {
        Attachable::of_claim(objects, &pod.metadata.namespace, &one.at.name, &one.claim)
    });
    let mut by_driver: BTreeMap<&str, BTreeSet<Attachable<'_>>> = BTreeMap::new();
    for volume in of_claims.chain(
        pod.spec
            .volumes
            .iter()
            .filter_map(Volume::disk)
            .filter_map(Attachable::of_disk),
    ) {
        by_driver.entry(volume.driver).or_default().insert(volume);
    }
    let supposed: NodeSet = context.added().map(|(node, _)| node).collect();
    for (driver, own) in by_driver {
        let (mut over, mut too_few) = (NodeSet::default(), NodeSet::default());
        for node in nodes.all().iter() {
            let name = &nodes.get(node).name;
            let Some((csi, limit)) = objects
                .csi_node(name)
                .and_then(|csi| Some((csi, *csi.limits.get(driver)?)))
            else {
                continue;
            };
            let limit = usize::try_from(limit).unwrap_or(0);
            // Most nodes are far from their limit, and this bound spares looking up their pods' volumes.
            if own.len()
                + context.cluster.pods.on_node(node).volumes
                + objects.attachments(name).count()
                <= limit
                && !supposed.contains(node)
            {
                continue;
            }
            work::charge_sorting(own.len());
            let own: Vec<_> = own.iter().filter(|volume| volume.counts_on(csi)).collect();
            let (mounted, lingering) = in_use(context, node, csi, driver);
            let new = own
                .iter()
                .filter(|volume| !mounted.contains(&volume.handle))
                .count();
            if new > 0 && mounted.len() + lingering + new > limit {
                over.set(node, true);
                // A claim that has no volume yet may get one of another driver.
                too_few.set(
                    node,
                    own.iter()
                        .filter(|volume| matches!(volume.handle, Handle::Known(_)))
                        .count()
                        > limit,
                );
            }
        }
        found.push(Constraint::Attachments(driver, own.len()), over, too_few);
    }
}

/// The driver's volumes that pods on the node use, and how many more are still attached to it.
fn in_use<'a>(
    context: FilterContext<'a>,
    node: NodeId,
    csi: &CsiNode,
    driver: &str,
) -> (BTreeSet<Handle<'a>>, usize) {
    let objects = &context.cluster.objects;
    let volumes = |pod: &'a PodInfo| {
        let of_claims = pod.claims.iter().filter_map(move |name| {
            Attachable::of_claim(
                objects,
                &pod.namespace,
                name,
                objects.claim(&pod.namespace, name)?,
            )
        });
        of_claims.chain(pod.disks.iter().filter_map(Attachable::of_disk))
    };
    let used = context
        .pods_on(node)
        .flat_map(volumes)
        .filter(|volume| volume.driver == driver && volume.counts_on(csi));
    let mounted: BTreeSet<_> = used.map(|volume| volume.handle).collect();
    let attached = objects
        .attachments(&context.nodes().get(node).name)
        .filter(|attachment| attachment.driver == driver);
    let attached = attached.filter_map(|attachment| {
        Some(Handle::Known(
            &objects.volume(&attachment.volume)?.csi.as_ref()?.1,
        ))
    });
    let lingering = attached
        .filter(|handle| !mounted.contains(handle))
        .collect::<BTreeSet<_>>()
        .len();
    (mounted, lingering)
}
