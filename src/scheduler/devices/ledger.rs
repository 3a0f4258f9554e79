//! Who holds each device, once the simulation has removed and added its pods.

use foldhash::{HashMap, HashSet};

use crate::{
    index::{LocalDevices, Slot},
    model::{Allocation, Kind, Name, PlannedClaim, ResourceClaim, ResourceList},
    scheduler::FilterContext,
    work,
};

/// The index's holders, with the simulation's changes.
pub struct Ledger<'a> {
    context: FilterContext<'a>,
    /// The removed pods. Like the released claims, they are in the namespace of the context's pod.
    removed_pods: HashSet<&'a Name>,
    /// The claims that only removed pods used.
    released: HashSet<&'a Name>,
    /// The share that each simulated claim has of a device, or `None` for all of it.
    added: HashMap<Slot<'a>, Vec<Option<&'a ResourceList>>>,
    /// By node, what the changes add to the fingerprint of its usage.
    usage_changes: HashMap<&'a Name, u64>,
}

impl<'a> Ledger<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let removed = context.simulation.removed_names(&context.cluster.pods);
        let mut ledger = Self {
            context,
            removed_pods: removed.collect(),
            released: HashSet::default(),
            added: HashMap::default(),
            usage_changes: HashMap::default(),
        };
        // A pod that has its node keeps its claims, since nothing would allocate them again.
        let removed = context.simulation.removed_names(&context.cluster.pods);
        for pod in removed.filter(|_| !context.bypasses_scheduler()) {
            ledger.release_claims_of(pod);
        }
        let planned = context.simulation.planned_claims.iter();
        for allocation in planned.filter_map(|claim| claim.allocation.as_ref()) {
            for (slot, share) in ledger.slots_of(allocation) {
                ledger.added.entry(slot).or_default().push(share);
                ledger.change_usage(slot, share, u64::wrapping_add);
            }
        }
        ledger
    }

    fn release_claims_of(&mut self, pod: &Name) {
        let objects = &self.context.cluster.objects;
        let namespace = &self.context.pod.metadata.namespace;
        for name in objects.devices().claims_of(namespace, pod) {
            if let Some(claim) = objects.resource_claim(Kind::ResourceClaim, namespace, name)
                && let Some(allocation) = &claim.allocation
                && claim.pods().all(|pod| self.removed_pods.contains(pod))
                && self.released.insert(name)
            {
                for (slot, share) in self.slots_of(allocation) {
                    self.change_usage(slot, share, u64::wrapping_sub);
                }
            }
        }
    }

    fn slots_of(&self, allocation: &'a Allocation) -> Vec<(Slot<'a>, Option<&'a ResourceList>)> {
        let devices = self.context.cluster.objects.devices();
        let mut found = Vec::new();
        for device in &allocation.devices {
            let slots = devices.slots(&device.pool, &device.name).into_iter();
            found.extend(slots.map(|slot| (slot, device.share.as_ref())));
        }
        found
    }

    fn change_usage(
        &mut self,
        slot: Slot<'a>,
        share: Option<&ResourceList>,
        combine: fn(u64, u64) -> u64,
    ) {
        if let Slot::Local(node, position) = slot {
            let change = self.usage_changes.entry(node).or_default();
            *change = combine(*change, LocalDevices::usage_of(position, share));
        }
    }

    /// Nodes with the same devices and the same fingerprint have the same ones free.
    pub fn usage_on(&self, node: &Name, local: &LocalDevices) -> u64 {
        let change = self.usage_changes.get(node).copied().unwrap_or(0);
        local.usage.wrapping_add(change)
    }

    /// The share that each holder has of a device, or `None` for one that has all of it.
    pub fn shares(&self, slot: Slot<'a>) -> impl Iterator<Item = Option<&'a ResourceList>> {
        let namespace = &self.context.pod.metadata.namespace;
        let holders = self.context.cluster.objects.devices().holders(slot).iter();
        let remaining = holders.filter(move |holder| {
            !(self.released.contains(&holder.claim.name) && holder.claim.namespace == *namespace)
        });
        let added = self.added.get(&slot).into_iter().flatten().copied();
        let shares = remaining.map(|holder| holder.share.as_ref()).chain(added);
        work::charge_each(1, shares)
    }

    /// What one of the pod's claims holds.
    pub fn allocation_of(&self, name: &Name, claim: &'a ResourceClaim) -> Option<&'a Allocation> {
        let stored = claim.allocation.as_ref();
        let planned = self.planned(name).find_map(|own| own.allocation.as_ref());
        planned.or(stored.filter(|_| !self.released.contains(name)))
    }

    /// How many pods use one of the pod's claims, besides the pod itself.
    pub fn other_consumers_of(&self, name: &Name, claim: &ResourceClaim) -> usize {
        let own_name = &self.context.pod.metadata.name;
        let others = claim.reserved_for.iter();
        let others = others.filter(|pod| *pod != own_name && !self.removed_pods.contains(pod));
        others.count() + self.planned(name).count()
    }

    fn planned(&self, name: &Name) -> impl Iterator<Item = &'a PlannedClaim> {
        let planned = self.context.simulation.planned_claims.iter();
        planned.filter(move |claim| claim.shared_name.as_ref() == Some(name))
    }
}
