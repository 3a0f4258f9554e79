//! `VolumeRestrictions`: disks that two pods on a node cannot share, and claims that only one pod may use.

use super::claims::Claimed;
use crate::{
    index::Tag,
    model::{Disk, Name, Volume},
    scheduler::{Demand, Neighbour, Question, Rejections},
};

pub fn reject<'a>(question: Question<'a>, claimed: &[Claimed<'a>], found: &mut Rejections<'a>) {
    let disks = || question.pod.spec.volumes.iter().filter_map(Volume::disk);
    for disk in disks() {
        found.passing(Demand::Disk(disk), disk_holders(question, disk).iter().map(|holder| holder.node).collect());
    }
    // The scheduler looks at nominees only if a disk has made it run this rule, and then not at their namespace.
    let heeds_nominees = disks().any(|disk| disk.plugin.is_exclusive());
    for one in claimed.iter().filter(|one| one.claim.is_for_one_pod() && !one.ephemeral) {
        let barred = if claim_holders(question.without_nominees(), &one.at.name).is_empty() {
            let holders = question.nominees().filter(|(_, pod)| heeds_nominees && pod.claims.contains(&one.at.name));
            holders.map(|(node, _)| node).collect()
        } else {
            question.nodes().all().clone()
        };
        found.passing(Demand::SoleUse(one.at.clone()), barred);
    }
}

pub fn disk_holders<'a>(question: Question<'a>, disk: &Disk) -> Vec<Neighbour<'a>> {
    let groups = question.cluster.pods.tagged([Tag::Disk(disk.id.clone())]);
    question.neighbours(groups, |pod| pod.disks.iter().any(|other| other.clashes_with(disk)))
}

pub fn claim_holders<'a>(question: Question<'a>, claim: &Name) -> Vec<Neighbour<'a>> {
    let namespace = &question.pod.metadata.namespace;
    let groups = question.cluster.pods.tagged([Tag::Claim(namespace.clone(), claim.clone())]);
    question.neighbours(groups, |pod| pod.namespace == *namespace && pod.claims.contains(claim))
}
