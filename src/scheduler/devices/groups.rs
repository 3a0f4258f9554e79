//! Sorts the nodes into groups on which a demand has the same outcome.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    demand::{ClaimOrigin, Demand},
    inventory::nodes_of,
    ledger::Ledger,
};
use crate::{
    index::{LocalDevices, NodeId, NodeSet, fingerprint},
    model::{Name, NodeSelection},
    scheduler::FilterContext,
    work,
};

/// Nodes whose devices are the same in all that the demand reads.
#[derive(Default)]
pub struct Group {
    /// Each node after the fingerprint of which of its devices are held, sorted.
    members: Vec<(u64, NodeId)>,
}

impl Group {
    pub fn first(&self) -> NodeId {
        self.members[0].1
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.members.iter().map(|(_, node)| *node)
    }

    /// The parts of the group in which the same devices are held. Each is a node, and then all.
    pub fn by_usage(
        &self,
    ) -> impl Iterator<Item = (NodeId, impl ExactSizeIterator<Item = NodeId>)> {
        let parts = self.members.chunk_by(|a, b| a.0 == b.0);
        parts.map(|part| (part[0].1, part.iter().map(|(_, node)| *node)))
    }
}

/// The groups into which `nodes` fall.
pub fn of(
    context: FilterContext<'_>,
    demand: &Demand<'_>,
    ledger: &Ledger<'_>,
    nodes: &NodeSet,
) -> Vec<Group> {
    let devices = context.cluster.objects.devices();
    let attributes = attributes_read(demand);
    let differences = Differences::of(context, demand);
    let mut groups: IndexMap<u64, Group, foldhash::fast::RandomState> = IndexMap::default();
    for node in nodes.iter() {
        work::charge(6);
        let name = &context.nodes().get(node).name;
        let mut key = differences.by_node.get(&node).copied().unwrap_or(0);
        let mut usage = 0;
        if let Some(local) = devices.on_node(name) {
            key = fingerprint((key, local_fingerprint(local, attributes.as_deref())));
            if differences.has_own_taints(local) {
                key = fingerprint((key, node));
            }
            usage = ledger.usage_on(name, local);
        }
        groups.entry(key).or_default().members.push((usage, node));
    }
    for group in groups.values_mut() {
        work::charge_sorting(group.len());
        group.members.sort_unstable();
    }
    groups.into_values().collect()
}

/// The keys of the attributes that the demand reads, or `None` if it may read any.
fn attributes_read(demand: &Demand<'_>) -> Option<Vec<u64>> {
    let mut names = Vec::new();
    for expression in demand.expressions() {
        if expression.reads.is_unlimited {
            return None;
        }
        names.extend(&expression.reads.attributes);
    }
    names.extend(demand.constraints.iter().map(|(_, rule)| &rule.attribute));
    work::charge(4 * names.len());
    let keys = names.into_iter().map(LocalDevices::attribute_key);
    Some(keys.unique().collect())
}

fn local_fingerprint(local: &LocalDevices, attributes: Option<&[u64]>) -> u64 {
    let Some(keys) = attributes else {
        return fingerprint((local.layout, local.all_attributes()));
    };
    let add = |sum, key: &u64| fingerprint((sum, local.attribute(*key)));
    keys.iter().fold(local.layout, add)
}

/// What tells nodes apart, besides their own devices.
#[derive(Default)]
struct Differences<'a> {
    /// A fingerprint of the shared devices that a node reaches, and of its device plugins.
    by_node: HashMap<NodeId, u64>,
    marks: u64,
    /// The pools that a `DeviceTaintRule` names.
    tainted_pools: HashSet<&'a Name>,
    /// Whether a rule names a device in any pool. No fingerprint holds the names of devices.
    taints_by_device_name: bool,
}

impl<'a> Differences<'a> {
    fn of(context: FilterContext<'a>, demand: &Demand<'_>) -> Self {
        let mut differences = Self::default();
        for request in &demand.requests {
            if request.claim == ClaimOrigin::ExtendedResources {
                let allocatable = &context.nodes().resource(request.name).allocatable;
                differences.mark(&allocatable.at_least(1));
            }
        }

        let objects = &context.cluster.objects;
        let mut seen = HashSet::default();
        for id in objects.devices().shared_pools() {
            for slice in objects.devices().pool(id).slices() {
                let of_devices = slice.devices.iter().map(|device| &device.nodes);
                for selection in of_devices.chain([&slice.nodes]) {
                    let is_partial =
                        !matches!(selection, NodeSelection::All | NodeSelection::Elsewhere);
                    if is_partial && seen.insert(selection) {
                        differences.mark(&nodes_of(context.nodes(), selection));
                    }
                }
            }
        }

        for rule in objects.device_taint_rules() {
            differences.tainted_pools.extend(&rule.pool);
            differences.taints_by_device_name |= rule.pool.is_none() && rule.device.is_some();
        }
        differences
    }

    /// Tells these nodes apart from all others.
    fn mark(&mut self, nodes: &NodeSet) {
        self.marks += 1;
        for node in work::charge_each(3, nodes.iter()) {
            let sum = self.by_node.entry(node).or_default();
            *sum = fingerprint((*sum, self.marks));
        }
    }

    fn has_own_taints(&self, local: &LocalDevices) -> bool {
        let mut pools = local.pools.iter();
        self.taints_by_device_name
            || (!self.tainted_pools.is_empty()
                && pools.any(|pool| self.tainted_pools.contains(&pool.name)))
    }
}
