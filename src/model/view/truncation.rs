//! The cap on how much the view keeps of one pod, so that no tenant can fill berth's memory.
//!
//! What is left out is recorded in a [`Truncation`]. A verdict that could depend on it is then
//! reported as unknown.

use std::hash::{Hash, Hasher};

use itertools::Itertools;

use crate::model::{
    Amounts, CPU, EPHEMERAL_STORAGE, INDEXED_VALUES, LabelSelector, Labels, List, MEMORY, Operator,
    PodAffinityTerm, PodInfo, Requirement, Toleration, Weighted, label,
};

/// The cap on one [`PodInfo`].
const MAX_POD_BYTES: usize = 64 << 10;
/// A further allowance for the widened terms.
const MAX_WIDENED_BYTES: usize = 8 << 10;
/// The most requirements that a widened term keeps.
const MAX_WIDENED_REQUIREMENTS: usize = 4;
/// The size of one entry in the index: for a label, a port, a claim, a resource, or one value of a
/// term.
const INDEX_ENTRY_BYTES: usize = 250;
/// A pod is indexed under its controller, and under the Deployment above that.
const CONTROLLER_INDEX_ENTRIES: usize = 2;

/// What was left out of a [`PodInfo`]. Each flag marks a part that was cut short.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each stands for a separate list of the pod"
)]
pub struct Truncation {
    pub requests: bool,
    pub labels: bool,
    pub ports: bool,
    /// Whether claims or disks were left out.
    pub volumes: bool,
    /// Short substitutes for the anti-affinity terms that were left out. Each selects the same
    /// pods as its original, and perhaps more.
    pub widened: List<PodAffinityTerm>,
    /// Whether some anti-affinity term was left out without even a substitute.
    pub terms: bool,
}

/// Whether the whole pod fits within the cap.
pub fn is_within_cap(pod: &PodInfo, labels: &Labels) -> bool {
    let mut index_entries = CONTROLLER_INDEX_ENTRIES
        + pod.requests.len()
        + labels.len()
        + pod.ports.len()
        + pod.claims.len()
        + pod.disks.len();
    for term in &pod.anti_affinity {
        index_entries += index_entries_of(term);
    }
    for weighted in &pod.scoring_terms {
        index_entries += index_entries_of(&weighted.term);
    }
    ByteAllowance(MAX_POD_BYTES).try_spend(&(pod, labels), index_entries)
}

/// Keeps what fits within the cap. The order of the steps is the order of importance.
pub fn truncate(pod: PodInfo, all_labels: &Labels) -> (PodInfo, Labels) {
    let mut allowance = ByteAllowance(MAX_POD_BYTES);
    let mut owners = (pod.controller, pod.revision_owners);
    if !allowance.try_spend(&owners, CONTROLLER_INDEX_ENTRIES) {
        owners = (None, List::new());
    }
    let (controller, revision_owners) = owners;
    let requests = allowance.keep_requests(&pod.requests);
    let labels = allowance.keep_labels(all_labels);
    let ports = allowance.keep_items(&pod.ports);
    let claims = allowance.keep_items(&pod.claims);
    let disks = allowance.keep_items(&pod.disks);

    let mut anti_affinity = List::new();
    let mut dropped_terms = List::new();
    for term in pod.anti_affinity {
        if allowance.try_spend(&term, index_entries_of(&term)) {
            anti_affinity.push(term);
        } else {
            dropped_terms.push(term);
        }
    }
    let mut tolerations = pod.tolerations;
    if !allowance.try_spend(&tolerations, 0) {
        // They serve only to raise a doubt, so too many are safer than too few.
        tolerations = [Toleration::of_everything()].into();
    }
    let scoring_terms = allowance.keep_scoring_terms(&pod.scoring_terms);

    let all_widened: List<_> = dropped_terms.iter().map(widen).unique().collect();
    let widened = ByteAllowance(MAX_WIDENED_BYTES).keep_items(&all_widened);
    let left_out = Truncation {
        requests: requests.len() < pod.requests.len(),
        labels: labels.len() < all_labels.len(),
        ports: ports.len() < pod.ports.len(),
        volumes: claims.len() < pod.claims.len() || disks.len() < pod.disks.len(),
        terms: widened.len() < all_widened.len(),
        widened,
    };
    let truncation = if left_out == Truncation::default() {
        None
    } else {
        Some(Box::new(left_out))
    };
    let info = PodInfo {
        controller,
        revision_owners,
        requests,
        tolerations,
        ports,
        claims,
        disks,
        anti_affinity,
        scoring_terms,
        node_rules: None,
        truncation,
        ..pod
    };
    (info, labels)
}

fn index_entries_of(term: &PodAffinityTerm) -> usize {
    match term.indexed_requirement() {
        Some(requirement) => requirement.values.len(),
        None => 1,
    }
}

/// A short term that selects every pod which `term` selects.
fn widen(term: &PodAffinityTerm) -> PodAffinityTerm {
    // The empty selector matches every namespace.
    let namespace_selector = if term.applies_only_to_own_namespace() {
        None
    } else {
        Some(LabelSelector::default())
    };
    PodAffinityTerm {
        topology_key: term.topology_key.clone(),
        selector: term.selector.as_ref().map(widen_selector),
        namespace_selector,
        ..PodAffinityTerm::default()
    }
}

/// Dropping a requirement can only make a selector match more.
fn widen_selector(selector: &LabelSelector) -> LabelSelector {
    let requirements = selector.requirements().iter().filter_map(widen_requirement);
    requirements.take(MAX_WIDENED_REQUIREMENTS).collect()
}

fn widen_requirement(requirement: &Requirement) -> Option<Requirement> {
    if requirement.values.len() <= INDEXED_VALUES {
        Some(requirement.clone())
    } else if requirement.operator == Operator::In {
        Some(Requirement::exists(requirement.key.clone()))
    } else {
        None
    }
}

/// The bytes that are left under a cap.
struct ByteAllowance(usize);

impl ByteAllowance {
    /// Spends the size of `value` and of its entries in the index, if that much is left.
    fn try_spend(&mut self, value: &impl Hash, index_entries: usize) -> bool {
        let mut size = SizeEstimator(index_entries * INDEX_ENTRY_BYTES);
        value.hash(&mut size);
        let Some(left) = self.0.checked_sub(size.0) else {
            return false;
        };
        self.0 = left;
        true
    }

    /// CPU, memory and ephemeral storage are always kept.
    fn keep_requests(&mut self, requests: &Amounts) -> Amounts {
        let mut kept = Vec::new();
        for (resource, amount) in requests {
            let is_standard = matches!(resource.as_str(), CPU | MEMORY | EPHEMERAL_STORAGE);
            if is_standard || self.try_spend(&(resource, amount), 1) {
                kept.push((resource.clone(), *amount));
            }
        }
        kept.into_iter().collect()
    }

    /// The revision's hash is always kept. A spread counts the pods of one revision by it.
    fn keep_labels(&mut self, labels: &Labels) -> Labels {
        let mut kept = Vec::new();
        for (key, value) in labels {
            let is_revision =
                matches!(key.as_str(), label::POD_TEMPLATE_HASH | label::ROLLOUT_HASH);
            if is_revision || self.try_spend(&(key, value), 1) {
                kept.push((key.clone(), value.clone()));
            }
        }
        kept.into_iter().collect()
    }

    fn keep_items<T: Hash + Clone>(&mut self, items: &List<T>) -> List<T> {
        let mut kept = List::new();
        for item in items {
            if self.try_spend(item, 1) {
                kept.push(item.clone());
            }
        }
        kept
    }

    fn keep_scoring_terms(
        &mut self,
        terms: &List<Weighted<PodAffinityTerm>>,
    ) -> List<Weighted<PodAffinityTerm>> {
        let mut kept = List::new();
        for weighted in terms {
            if self.try_spend(weighted, index_entries_of(&weighted.term)) {
                kept.push(weighted.clone());
            }
        }
        kept
    }
}

/// Estimates the bytes that a value takes. Hashing visits every part of a value, so a hasher can
/// measure it, including any field that is added later.
struct SizeEstimator(usize);

impl Hasher for SizeEstimator {
    fn write(&mut self, bytes: &[u8]) {
        // A string comes in two writes, and takes 24 bytes besides its text.
        self.0 += bytes.len() + 16;
    }

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}
