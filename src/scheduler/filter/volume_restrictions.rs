//! `VolumeRestrictions`: disks that two pods on a node cannot share, and claims that only one pod may use.

use super::claims::Claimed;
use crate::{
    index::IndexKey,
    model::{Disk, Name, Volume},
    scheduler::{Constraint, ExistingPod, FilterContext, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, claimed: &[Claimed<'a>], found: &mut Rejections<'a>) {
    let disks = || context.pod.spec.volumes.iter().filter_map(Volume::disk);
    for disk in disks() {
        found.transient(
            Constraint::Disk(disk),
            disk_holders(context, disk)
                .iter()
                .map(|holder| holder.node)
                .collect(),
        );
    }
    // The scheduler looks at nominees only if a disk has made it run this rule, and then not at their namespace.
    let heeds_nominees = disks().any(|disk| disk.plugin.is_exclusive());
    for one in claimed
        .iter()
        .filter(|one| one.claim.is_for_one_pod() && !one.ephemeral)
    {
        let barred = if claim_holders(context.without_nominees(), &one.at.name).is_empty() {
            let holders = context
                .nominees()
                .filter(|(_, pod)| heeds_nominees && pod.claims.contains(&one.at.name));
            holders.map(|(node, _)| node).collect()
        } else {
            context.nodes().all().clone()
        };
        found.transient(Constraint::SoleUse(one.at.clone()), barred);
    }
}

pub fn disk_holders<'a>(context: FilterContext<'a>, disk: &Disk) -> Vec<ExistingPod<'a>> {
    let groups = context
        .cluster
        .pods
        .with_keys([IndexKey::Disk(disk.id.clone())]);
    context.existing_pods(groups, |pod| {
        pod.disks.iter().any(|other| other.clashes_with(disk))
    })
}

pub fn claim_holders<'a>(context: FilterContext<'a>, claim: &Name) -> Vec<ExistingPod<'a>> {
    let namespace = &context.pod.metadata.namespace;
    let groups = context
        .cluster
        .pods
        .with_keys([IndexKey::Claim(namespace.clone(), claim.clone())]);
    context.existing_pods(groups, |pod| {
        pod.namespace == *namespace && pod.claims.contains(claim)
    })
}
