//! Who holds each device, once the simulation has removed and added its pods.

use foldhash::HashMap;

use crate::{
    index::{LocalDevices, Slot},
    model::{Allocation, Kind, Name, ObjectKey, ResourceClaim, ResourceList},
    scheduler::FilterContext,
    work,
};

/// The index's holders, with the simulation's changes.
pub struct Ledger<'a> {
    context: FilterContext<'a>,
    /// The share that each assumed claim has of a device, or `None` for all of it.
    assumed: HashMap<Slot<'a>, Vec<Option<&'a ResourceList>>>,
    /// By node, what the changes add to the fingerprint of its usage.
    usage_changes: HashMap<&'a Name, u64>,
}

impl<'a> Ledger<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let mut ledger = Self {
            context,
            assumed: HashMap::default(),
            usage_changes: HashMap::default(),
        };
        let objects = &context.cluster.objects;
        for (key, assumed) in context.cluster.assumed.claims() {
            let stored = objects.resource_claim(key.kind, &key.namespace, &key.name);
            for (slot, share) in stored
                .map(|claim| ledger.slots_of(claim))
                .unwrap_or_default()
            {
                ledger.change_usage(slot, share, u64::wrapping_sub);
            }
            for (slot, share) in ledger.slots_of(assumed) {
                ledger.assumed.entry(slot).or_default().push(share);
                ledger.change_usage(slot, share, u64::wrapping_add);
            }
        }
        ledger
    }

    fn slots_of(&self, claim: &'a ResourceClaim) -> Vec<(Slot<'a>, Option<&'a ResourceList>)> {
        let devices = self.context.cluster.objects.devices();
        let mut found = Vec::new();
        for device in claim.allocation.iter().flat_map(|held| &held.devices) {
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
        let cluster = self.context.cluster;
        let holders = cluster.objects.devices().holders(slot).iter();
        let unchanged = holders.filter(|holder| cluster.assumed.claim(&holder.claim).is_none());
        let assumed = self.assumed.get(&slot).into_iter().flatten().copied();
        let shares = unchanged.map(|holder| holder.share.as_ref()).chain(assumed);
        work::charge_each(1, shares)
    }

    /// What one of the pod's claims holds.
    pub fn allocation_of(&self, name: &Name, stored: &'a ResourceClaim) -> Option<&'a Allocation> {
        self.current(name, stored).allocation.as_ref()
    }

    /// How many pods use one of the pod's claims, besides the pod itself.
    pub fn other_consumers_of(&self, name: &Name, stored: &'a ResourceClaim) -> usize {
        let own_name = &self.context.pod.metadata.name;
        let consumers = self.current(name, stored).reserved_for.iter();
        consumers.filter(|pod| *pod != own_name).count()
    }

    fn current(&self, name: &Name, stored: &'a ResourceClaim) -> &'a ResourceClaim {
        let namespace = self.context.pod.metadata.namespace.clone();
        let key = ObjectKey::new(Kind::ResourceClaim, namespace, name.clone());
        self.context.cluster.assumed.claim(&key).unwrap_or(stored)
    }
}
