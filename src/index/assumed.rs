//! What the pods of a simulation have done to volumes and resource claims.
//!
//! Like the scheduler's own "assume cache", it lies over the stored objects and leaves them as they
//! are, because a copy of those would cost more than the simulation.

use std::collections::{BTreeMap, BTreeSet};

use super::{Objects, TREE_STEPS};
use crate::{
    model::{Kind, Name, ObjectKey, PlannedClaim, ResourceClaim},
    work::{charge, charge_each},
};

#[derive(Clone, Debug, Default)]
pub struct Assumed {
    /// The persistent volumes that added pods have taken.
    pub(super) bound_volumes: BTreeSet<Name>,
    /// The claims that differ from the stored ones, or are new.
    pub(super) claims: BTreeMap<ObjectKey, ResourceClaim>,
    /// The claims that each added pod was given, by the pod's namespace and name.
    pub(super) claims_by_pod: BTreeMap<(Name, Name), Vec<Name>>,
    /// How many claims were made for added pods. It numbers the next.
    made_claims: usize,
}

impl Assumed {
    pub fn is_bound(&self, volume: &Name) -> bool {
        charge(1);
        self.bound_volumes.contains(volume)
    }

    /// A claim, if it is not as stored.
    pub fn claim(&self, key: &ObjectKey) -> Option<&ResourceClaim> {
        charge(1 + TREE_STEPS.min(self.claims.len()));
        self.claims.get(key)
    }

    /// Every claim that is not as stored.
    pub fn claims(&self) -> impl Iterator<Item = (&ObjectKey, &ResourceClaim)> {
        charge_each(TREE_STEPS, self.claims.iter())
    }

    /// The names of the claims that a pod uses, or that were made for it.
    pub(super) fn claims_of(&self, objects: &Objects, namespace: &Name, pod: &Name) -> Vec<Name> {
        let added = self.claims_by_pod.get(&(namespace.clone(), pod.clone()));
        let stored = objects.devices().claims_of(namespace, pod);
        stored.chain(added.into_iter().flatten()).cloned().collect()
    }

    /// Takes a pod off a claim, which gives up its devices with its last pod.
    pub(super) fn release(&mut self, objects: &Objects, namespace: &Name, pod: &Name, claim: Name) {
        let claim = self.claim_mut(objects, namespace, claim);
        claim.reserved_for.retain(|consumer| consumer != pod);
        if claim.reserved_for.is_empty() {
            claim.allocation = None;
        }
    }

    /// Gives a pod a claim.
    pub(super) fn reserve(
        &mut self,
        objects: &Objects,
        namespace: &Name,
        pod: &Name,
        planned: &PlannedClaim,
    ) {
        self.made_claims += 1;
        // No real claim has parentheses in its name.
        let own_name = || format!("({})", self.made_claims).into();
        let name = planned.shared_name.clone().unwrap_or_else(own_name);
        let of_pod = self.claims_by_pod.entry((namespace.clone(), pod.clone()));
        of_pod.or_default().push(name.clone());

        let claim = self.claim_mut(objects, namespace, name);
        claim.reserved_for.push(pod.clone());
        // A shared claim that only this pod used was planned anew, and has its allocation here.
        claim.allocation = planned.allocation.clone().or(claim.allocation.take());
    }

    fn claim_mut(&mut self, objects: &Objects, namespace: &Name, name: Name) -> &mut ResourceClaim {
        charge(4 * TREE_STEPS);
        let stored = objects.resource_claim(Kind::ResourceClaim, namespace, &name);
        let key = ObjectKey::new(Kind::ResourceClaim, namespace.clone(), name);
        let as_stored = || stored.cloned().unwrap_or_default();
        self.claims.entry(key).or_insert_with(as_stored)
    }
}
