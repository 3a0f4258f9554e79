//! The `ResourceSlices` by pool and by node, and the claims that hold each device.
//!
//! Most nodes with devices are copies of each other. Each node therefore has fingerprints of its
//! devices, so that a claim is searched for once on all the nodes that have the same ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use foldhash::HashMap;

use crate::{
    model::{
        Device, List, Name, NodeSelection, ObjectKey, QualifiedName, ResourceClaim, ResourceList,
        ResourcePoolId, ResourceSlice,
    },
    work::{charge, charge_each},
};

/// A hash that stands for its value. Drivers and the scheduler write what it is taken of.
pub fn fingerprint(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// The index of devices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Devices {
    pools: HashMap<ResourcePoolId, ResourcePool>,
    by_node: HashMap<Name, LocalDevices>,
    /// The pools whose slices are not all for the same one node.
    shared_pools: BTreeSet<ResourcePoolId>,
    /// The pools with no slice, of which claims hold devices all the same.
    withdrawn_pools: BTreeSet<ResourcePoolId>,
    /// The names of each pod's claims, by the pod's namespace and name.
    claims_by_pod: HashMap<(Name, Name), BTreeSet<Name>>,
}

/// What is known of one resource pool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourcePool {
    /// Of every generation, by name.
    slices: BTreeMap<Name, Arc<ResourceSlice>>,
    /// By the name of the device.
    holders: BTreeMap<Name, List<Holder>>,
}

/// A claim that holds a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub claim: ObjectKey,
    /// It is `None` if the claim has the whole device.
    pub share: Option<ResourceList>,
}

/// The pools that only one node has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalDevices {
    pub pools: BTreeSet<ResourcePoolId>,
    /// The holders of each device, by its position. See [`Slot::Local`].
    holders: BTreeMap<usize, List<Holder>>,
    /// A fingerprint of everything about the devices but their names and attributes.
    pub layout: u64,
    /// For the fingerprint of an attribute's name, that of its values on all the devices. They are
    /// kept apart because some, such as a serial number, differ on every node.
    attributes: BTreeMap<u64, u64>,
    /// The sum of [`Self::usage_of`] over the holders.
    pub usage: u64,
}

/// Where to find the holders of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot<'a> {
    /// A node, and a position among the devices in all the slices of its local pools.
    Local(&'a Name, usize),
    /// A shared pool, and the name of a device.
    Shared(&'a ResourcePoolId, &'a Name),
}

impl ResourcePool {
    /// The slices of every generation, sorted by name.
    pub fn slices(&self) -> impl Iterator<Item = &ResourceSlice> + Clone {
        charge_each(2, self.slices.values().map(Arc::as_ref))
    }

    fn devices(&self) -> impl Iterator<Item = (&ResourceSlice, &Device)> {
        self.slices()
            .flat_map(|slice| slice.devices.iter().map(move |device| (slice, device)))
    }

    /// The node that all the slices are for, if there is one.
    fn only_node(&self) -> Option<&Name> {
        let mut slices = self.slices();
        let first = &slices.next()?.nodes;
        match first {
            NodeSelection::Named(node) if slices.all(|slice| slice.nodes == *first) => Some(node),
            _ => None,
        }
    }
}

impl LocalDevices {
    /// The key under which [`Self::attribute`] finds an attribute.
    pub fn attribute_key(name: &QualifiedName) -> u64 {
        fingerprint(name.parts())
    }

    /// A fingerprint of one attribute on all the devices.
    pub fn attribute(&self, key: u64) -> Option<u64> {
        charge(2);
        self.attributes.get(&key).copied()
    }

    /// A fingerprint of every attribute.
    pub fn all_attributes(&self) -> u64 {
        charge(self.attributes.len());
        fingerprint(&self.attributes)
    }

    /// What one holder adds to the fingerprint of a node's usage.
    pub fn usage_of(position: usize, share: Option<&ResourceList>) -> u64 {
        fingerprint((position, share))
    }

    fn of(ids: BTreeSet<ResourcePoolId>, pools: &HashMap<ResourcePoolId, ResourcePool>) -> Self {
        let mut local = Self::default();
        let mut position = 0;
        for pool in ids.iter().map(|id| &pools[id]) {
            local.add_slices(pool);
            for (slice, device) in pool.devices() {
                local.add_device(position, &slice.pool.driver, device);
                if let Some(holders) = pool.holders.get(&device.name) {
                    local.add_holders(position, holders);
                }
                position += 1;
            }
        }
        local.pools = ids;
        local
    }

    fn add_slices(&mut self, pool: &ResourcePool) {
        let newest = pool.slices().map(|slice| slice.generation).max();
        let current = pool
            .slices()
            .filter(|slice| Some(slice.generation) == newest);
        // A repeated name makes the pool invalid.
        let names: BTreeSet<_> = current
            .flat_map(|slice| &slice.devices)
            .map(|device| &device.name)
            .collect();
        self.layout = fingerprint((self.layout, pool.slices.len(), names.len()));
        for slice in pool.slices() {
            self.layout = fingerprint((
                self.layout,
                &slice.pool.driver,
                Some(slice.generation) == newest,
                (slice.slice_count, slice.devices.len()),
                &slice.counter_sets,
            ));
        }
    }

    fn add_device(&mut self, position: usize, driver: &str, device: &Device) {
        self.layout = fingerprint((
            self.layout,
            &device.capacity,
            &device.taints,
            &device.counters,
            device.is_shareable,
        ));
        for (name, value) in &device.attributes {
            let key = fingerprint(QualifiedName::split(name, driver));
            let values = self.attributes.entry(key).or_default();
            *values = fingerprint((*values, position, value));
        }
    }

    fn add_holders(&mut self, position: usize, holders: &List<Holder>) {
        for holder in holders {
            let usage = Self::usage_of(position, holder.share.as_ref());
            self.usage = self.usage.wrapping_add(usage);
        }
        self.holders.insert(position, holders.clone());
    }
}

impl Devices {
    /// A pool that [`Self::on_node`] or [`Self::shared_pools`] names.
    pub fn pool(&self, id: &ResourcePoolId) -> &ResourcePool {
        charge(4);
        &self.pools[id]
    }

    pub fn on_node(&self, node: &str) -> Option<&LocalDevices> {
        charge(3);
        self.by_node.get(node)
    }

    /// The pools that are for several nodes, sorted.
    pub fn shared_pools(&self) -> impl Iterator<Item = &ResourcePoolId> {
        charge_each(1, self.shared_pools.iter())
    }

    /// For each pool that is in use and has no slice, as while its driver restarts: one claim.
    pub fn holders_of_withdrawn_pools(&self) -> impl Iterator<Item = &ObjectKey> {
        self.withdrawn_pools.iter().filter_map(|id| {
            let holders = self.pool(id).holders.values().next()?;
            Some(&holders.first()?.claim)
        })
    }

    /// The slots of the devices with this name. A pool has several while it changes generation.
    pub fn slots<'a>(&'a self, id: &'a ResourcePoolId, name: &'a Name) -> Vec<Slot<'a>> {
        let Some(node) = self.pools.get(id).and_then(ResourcePool::only_node) else {
            return vec![Slot::Shared(id, name)];
        };
        let pools = self.by_node[node].pools.iter();
        let devices = pools.flat_map(|id| self.pool(id).devices()).enumerate();
        devices
            .filter(|(_, (slice, device))| device.name == *name && slice.pool == *id)
            .map(|(position, _)| Slot::Local(node, position))
            .collect()
    }

    /// The claims that hold a device.
    pub fn holders(&self, slot: Slot<'_>) -> &[Holder] {
        let holders = match slot {
            Slot::Local(node, position) => self
                .on_node(node)
                .and_then(|local| local.holders.get(&position)),
            Slot::Shared(pool, device) => self.pool(pool).holders.get(device),
        };
        holders.map_or(&[], |holders| holders)
    }

    /// The names of the claims that a pod uses, or that were made for it.
    pub fn claims_of(&self, namespace: &Name, pod: &Name) -> impl Iterator<Item = &Name> + use<'_> {
        charge(4);
        let claims = self.claims_by_pod.get(&(namespace.clone(), pod.clone()));
        charge_each(1, claims.into_iter().flatten())
    }

    pub(super) fn add_slice(&mut self, name: &Name, slice: &Arc<ResourceSlice>) {
        self.change_pool(&slice.pool, |pool| {
            pool.slices.insert(name.clone(), slice.clone());
        });
    }

    pub(super) fn remove_slice(&mut self, name: &Name, slice: &ResourceSlice) {
        self.change_pool(&slice.pool, |pool| {
            pool.slices.remove(name);
        });
    }

    pub(super) fn add_claim(&mut self, key: &ObjectKey, claim: &ResourceClaim) {
        for pod in claim.pods() {
            let pod = (key.namespace.clone(), pod.clone());
            let claims = self.claims_by_pod.entry(pod).or_default();
            claims.insert(key.name.clone());
        }
        for device in claim.allocation.iter().flat_map(|held| &held.devices) {
            self.change_pool(&device.pool, |pool| {
                let holders = pool.holders.entry(device.name.clone()).or_default();
                holders.push(Holder {
                    claim: key.clone(),
                    share: device.share.clone(),
                });
            });
        }
    }

    pub(super) fn remove_claim(&mut self, key: &ObjectKey, claim: &ResourceClaim) {
        for pod in claim.pods() {
            let pod = (key.namespace.clone(), pod.clone());
            if let Some(claims) = self.claims_by_pod.get_mut(&pod) {
                claims.remove(&key.name);
                if claims.is_empty() {
                    self.claims_by_pod.remove(&pod);
                }
            }
        }
        for device in claim.allocation.iter().flat_map(|held| &held.devices) {
            self.change_pool(&device.pool, |pool| {
                if let Some(holders) = pool.holders.get_mut(&device.name) {
                    holders.retain(|holder| holder.claim != *key);
                    if holders.is_empty() {
                        pool.holders.remove(&device.name);
                    }
                }
            });
        }
    }

    /// Changes a pool, and files it again under its node or among the shared pools.
    fn change_pool(&mut self, id: &ResourcePoolId, change: impl FnOnce(&mut ResourcePool)) {
        let pool = self.pools.entry(id.clone()).or_default();
        let node_before = pool.only_node().cloned();
        change(pool);
        let node = pool.only_node().cloned();

        if node.is_none() && !pool.slices.is_empty() {
            self.shared_pools.insert(id.clone());
        } else {
            self.shared_pools.remove(id);
        }
        if pool.slices.is_empty() && !pool.holders.is_empty() {
            self.withdrawn_pools.insert(id.clone());
        } else {
            self.withdrawn_pools.remove(id);
        }
        if *pool == ResourcePool::default() {
            self.pools.remove(id);
        }
        if let Some(before) = node_before.filter(|before| Some(before) != node.as_ref()) {
            self.change_node(before, |pools| pools.remove(id));
        }
        if let Some(node) = node {
            self.change_node(node, |pools| pools.insert(id.clone()));
        }
    }

    fn change_node(
        &mut self,
        node: Name,
        change: impl FnOnce(&mut BTreeSet<ResourcePoolId>) -> bool,
    ) {
        let mut ids = self.by_node.remove(&node).unwrap_or_default().pools;
        change(&mut ids);
        if !ids.is_empty() {
            self.by_node
                .insert(node, LocalDevices::of(ids, &self.pools));
        }
    }
}
