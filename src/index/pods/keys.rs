//! The keys under which a group of pods can be found.

use crate::model::{LabelSelector, Name, Owner, PodAffinityTerm, PodInfo};

/// Something that a pod has, and by which the index finds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum IndexKey {
    /// The pod's namespace, and its controller or the workload above that.
    Owner(Name, Owner),
    HostPort(u16),
    /// The namespace and name of a PersistentVolumeClaim.
    PersistentVolumeClaim(Name, Name),
    /// The id of an in-tree disk.
    Disk(Name),
    /// A required anti-affinity term that may select pods with this label's key and value.
    AntiAffinityFor(Name, Name),
    /// A required anti-affinity term that names no label, or too many values to index.
    AntiAffinityForAny,
    /// A required anti-affinity term that tells the pods of a StatefulSet or an indexed Job apart.
    AntiAffinityByOrdinal,
    /// A term that affects only scores, and may select pods with this label's key and value.
    ScoringTermFor(Name, Name),
    /// A term that affects only scores, and names no label, or too many values to index.
    ScoringTermForAny,
    /// The pod was too large to keep whole.
    Truncated,
}

/// Every key of one pod.
pub fn keys_of(pod: &PodInfo) -> Vec<IndexKey> {
    let mut keys = Vec::new();
    if let Some(controller) = &pod.controller {
        for owner in std::iter::once(controller.clone())
            .chain(pod.revision_owners.iter().cloned())
            .chain(controller.cron_job())
            .chain(controller.ray_parents())
        {
            keys.push(IndexKey::Owner(pod.namespace.clone(), owner));
        }
    }
    for port in &pod.ports {
        keys.push(IndexKey::HostPort(port.host));
    }
    for claim in &pod.claims {
        keys.push(IndexKey::PersistentVolumeClaim(
            pod.namespace.clone(),
            claim.clone(),
        ));
    }
    for disk in &pod.disks {
        keys.push(IndexKey::Disk(disk.id.clone()));
    }
    if pod.truncation.is_some() {
        keys.push(IndexKey::Truncated);
    }
    for term in &pod.anti_affinity {
        if term
            .selector
            .as_ref()
            .is_some_and(LabelSelector::tests_an_ordinal)
        {
            keys.push(IndexKey::AntiAffinityByOrdinal);
        }
        push_term_keys(
            &mut keys,
            term,
            IndexKey::AntiAffinityFor,
            IndexKey::AntiAffinityForAny,
        );
    }
    for weighted in &pod.scoring_terms {
        push_term_keys(
            &mut keys,
            &weighted.term,
            IndexKey::ScoringTermFor,
            IndexKey::ScoringTermForAny,
        );
    }
    keys
}

/// Adds a key for each label value that the term selects, or else the fallback key, under which
/// every new pod looks.
fn push_term_keys(
    keys: &mut Vec<IndexKey>,
    term: &PodAffinityTerm,
    key_for_label: fn(Name, Name) -> IndexKey,
    fallback: IndexKey,
) {
    let Some(requirement) = term.indexed_requirement() else {
        keys.push(fallback);
        return;
    };
    for value in &requirement.values {
        keys.push(key_for_label(requirement.key.clone(), value.clone()));
    }
}
