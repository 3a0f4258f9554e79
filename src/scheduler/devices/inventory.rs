//! The devices that the scheduler sees from one node, in the order in which it tries them.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::{
    index::{NodeId, NodeSet, Nodes, ResourcePool, Slot},
    model::{
        Device, Feature, Name, NodeSelection, NodeSelectorTerm, ResourcePoolId, ResourceSlice,
        Taint,
    },
    scheduler::{FilterContext, filter::node_affinity},
    work,
};

/// The devices of a node. It serves for every node of the same group.
#[derive(Default)]
pub struct Inventory<'a> {
    pub devices: Vec<PoolDevice<'a>>,
    /// The total of each counter, in thousandths.
    pub counters: Vec<i128>,
    /// A pool with fewer slices than it declares, as the scheduler counts them.
    pub incomplete_pool: Option<&'a ResourcePoolId>,
    /// A pool with a repeated name, or with a device that uses a counter which it lacks.
    pub invalid_pool: Option<&'a ResourcePoolId>,
    /// Whether a driver is at work on a pool, so that more devices may come.
    pub is_changing: bool,
}

/// A device, as it is in its pool.
pub struct PoolDevice<'a> {
    pub slice: &'a ResourceSlice,
    pub device: &'a Device,
    /// For a device of a local pool, its position on the node.
    position: Option<usize>,
    /// A device that only other nodes reach is listed if it draws on the same counters.
    pub is_reachable: bool,
    /// Its own, and those of the `DeviceTaintRules`.
    pub taints: Vec<&'a Taint>,
    /// Each counter that it draws on, with the amount.
    pub draws: Vec<(usize, i128)>,
}

impl<'a> PoolDevice<'a> {
    pub fn driver(&self) -> &'a str {
        &self.slice.pool.driver
    }

    pub fn is_local(&self) -> bool {
        self.position.is_some()
    }

    /// Where to find the holders of this device, or of its like on another node of the group.
    pub fn slot_on(&self, node: &'a Name) -> Slot<'a> {
        match self.position {
            Some(position) => Slot::Local(node, position),
            None => Slot::Shared(&self.slice.pool, &self.device.name),
        }
    }

    pub fn nodes(&self) -> &'a NodeSelection {
        selection_of(self.slice, self.device)
    }
}

fn selection_of<'a>(slice: &'a ResourceSlice, device: &'a Device) -> &'a NodeSelection {
    match &slice.nodes {
        NodeSelection::Elsewhere => &device.nodes,
        of_slice => of_slice,
    }
}

/// The nodes that a slice or a device is for.
pub fn nodes_of(nodes: &Nodes, selection: &NodeSelection) -> NodeSet {
    match selection {
        NodeSelection::Named(name) => nodes.id(name).into_iter().collect(),
        NodeSelection::Matching(terms) => nodes_matching(nodes, terms),
        NodeSelection::All => nodes.all().clone(),
        NodeSelection::Elsewhere => NodeSet::default(),
    }
}

/// The nodes that match any of the terms.
pub fn nodes_matching(nodes: &Nodes, terms: &[NodeSelectorTerm]) -> NodeSet {
    let mut matching = NodeSet::default();
    for term in terms.iter().filter(|term| !term.is_empty()) {
        matching.union_with(&node_affinity::matching_nodes(nodes, term));
    }
    matching
}

impl<'a> Inventory<'a> {
    pub fn of(context: FilterContext<'a>, node: NodeId) -> Self {
        let devices = context.cluster.objects.devices();
        let mut pools = Vec::new();
        let mut next_position = 0;
        let local = devices.on_node(&context.nodes().get(node).name);
        for id in local.into_iter().flat_map(|local| &local.pools) {
            pools.push((id, Some(next_position)));
            let slices = devices.pool(id).slices();
            next_position += slices.map(|slice| slice.devices.len()).sum::<usize>();
        }
        pools.extend(devices.shared_pools().map(|id| (id, None)));
        work::charge_sorting(pools.len());
        pools.sort_unstable();

        let mut builder = Builder {
            context,
            node,
            inventory: Self::default(),
        };
        for (id, first_position) in pools {
            builder.add_pool(id, devices.pool(id), first_position);
        }
        builder.inventory
    }
}

struct Builder<'a> {
    context: FilterContext<'a>,
    node: NodeId,
    inventory: Inventory<'a>,
}

/// One counter of a pool: the slice and the set that have it, and its name.
type Counter<'a> = (&'a ResourceSlice, &'a Name, &'a Name);

impl<'a> Builder<'a> {
    fn add_pool(
        &mut self,
        id: &'a ResourcePoolId,
        pool: &'a ResourcePool,
        first_position: Option<usize>,
    ) {
        let Some((slices, is_complete)) = self.slices_in_use(pool) else {
            return;
        };
        if !is_complete {
            self.inventory.incomplete_pool.get_or_insert(id);
            if self.counts_whole_pools() {
                return;
            }
        }
        let counters = self.add_counters(&slices);
        let device_count = self.inventory.devices.len();
        let is_valid = self.has_unique_names(&slices)
            && self.add_devices(pool, &slices, first_position, &counters);
        if !is_valid {
            self.inventory.devices.truncate(device_count);
            self.inventory.invalid_pool.get_or_insert(id);
            self.inventory.is_changing = true;
        }
    }

    fn counts_whole_pools(&self) -> bool {
        self.context.version().has(Feature::WholeResourcePools)
    }

    /// The slices of the generation that the scheduler takes, and whether it finds them complete.
    fn slices_in_use(&mut self, pool: &'a ResourcePool) -> Option<(Vec<&'a ResourceSlice>, bool)> {
        let reaching = pool.slices().filter(|slice| self.is_reached_by(slice));
        let reaching = reaching.max_set_by_key(|slice| slice.generation);
        let ResourceSlice {
            generation,
            slice_count,
            ..
        } = **reaching.first()?;
        let whole = pool.slices().filter(|slice| slice.generation == generation);
        let whole = whole.collect_vec();
        let is_outdated = pool.slices().any(|slice| slice.generation > generation);
        self.inventory.is_changing |= is_outdated || whole.len() != slice_count;

        if reaching.len() == slice_count || !self.counts_whole_pools() {
            let is_complete = reaching.len() == slice_count;
            return Some((reaching, is_complete));
        }
        let is_complete = whole.len() == slice_count;
        (!is_outdated).then_some((whole, is_complete))
    }

    fn is_reached_by(&self, slice: &ResourceSlice) -> bool {
        let mut devices = slice.devices.iter();
        match &slice.nodes {
            NodeSelection::Elsewhere => devices.any(|device| self.is_in(&device.nodes)),
            selection => self.is_in(selection),
        }
    }

    fn is_in(&self, selection: &NodeSelection) -> bool {
        let nodes = self.context.nodes();
        match selection {
            NodeSelection::Named(name) => nodes.get(self.node).name == *name,
            other => nodes_of(nodes, other).contains(self.node),
        }
    }

    fn has_unique_names(&self, slices: &[&ResourceSlice]) -> bool {
        let is_unique = |names: &mut dyn Iterator<Item = &Name>| {
            let mut seen = BTreeSet::new();
            work::charge_each(4, names).all(|name| seen.insert(name.clone()))
        };
        let devices = slices.iter().flat_map(|slice| &slice.devices);
        let sets = slices.iter().flat_map(|slice| &slice.counter_sets);
        // At first, each slice had counters of its own.
        is_unique(&mut devices.map(|device| &device.name))
            && (!self.counts_whole_pools() || is_unique(&mut sets.map(|set| &set.name)))
    }

    /// Returns each counter with its position in the inventory.
    fn add_counters(&mut self, slices: &[&'a ResourceSlice]) -> Vec<(Counter<'a>, usize)> {
        let mut counters = Vec::new();
        for slice in slices {
            for set in &slice.counter_sets {
                for (name, total) in &set.counters {
                    counters.push(((*slice, &set.name, name), self.inventory.counters.len()));
                    self.inventory.counters.push(total.thousandths());
                }
            }
        }
        counters
    }

    /// Returns false if a device draws on a counter that the pool lacks.
    fn add_devices(
        &mut self,
        pool: &'a ResourcePool,
        slices: &[&'a ResourceSlice],
        first_position: Option<usize>,
        counters: &[(Counter<'a>, usize)],
    ) -> bool {
        let mut offset = 0;
        for slice in pool.slices() {
            let first_in_slice = first_position.map(|first| first + offset);
            offset += slice.devices.len();
            work::charge(slices.len());
            if !slices.iter().any(|used| std::ptr::eq(*used, slice)) {
                continue;
            }
            for (index, device) in slice.devices.iter().enumerate() {
                let is_reachable = self.is_in(selection_of(slice, device));
                if !is_reachable && device.counters.is_empty() {
                    continue;
                }
                let Some(draws) = draws_of(slice, device, counters) else {
                    return false;
                };
                work::charge(10);
                self.inventory.devices.push(PoolDevice {
                    slice,
                    device,
                    position: first_in_slice.map(|first| first + index),
                    is_reachable,
                    taints: self.taints_of(slice, device),
                    draws,
                });
            }
        }
        true
    }

    fn taints_of(&self, slice: &ResourceSlice, device: &'a Device) -> Vec<&'a Taint> {
        let rules = self.context.cluster.objects.device_taint_rules();
        let by_rules = rules
            .filter(|rule| rule.selects(&slice.pool, &device.name))
            .map(|rule| &rule.taint);
        device.taints.iter().chain(by_rules).collect()
    }
}

fn draws_of(
    slice: &ResourceSlice,
    device: &Device,
    counters: &[(Counter<'_>, usize)],
) -> Option<Vec<(usize, i128)>> {
    let mut draws = Vec::new();
    for consumed in &device.counters {
        for (name, amount) in &consumed.counters {
            work::charge(counters.len());
            let named = counters
                .iter()
                .filter(|((_, set, counter), _)| **set == consumed.name && *counter == name);
            let (_, position) =
                named.max_by_key(|((defined_in, ..), _)| std::ptr::eq(*defined_in, slice))?;
            draws.push((*position, amount.thousandths()));
        }
    }
    Some(draws)
}
