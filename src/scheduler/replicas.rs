//! What can be told about copies of a pod without placing them one by one.

use super::{
    Constraint, Fit,
    filter::{pod_affinity, volume_binding},
};
use crate::{
    index::NodeId,
    model::{Name, VolumeSource, label},
};

impl<'a> Fit<'a> {
    /// Whether copies of the pod keep each other off a node only by the room that they take.
    pub fn has_independent_copies(&self) -> bool {
        let spec = &self.context.pod.spec;
        spec.required_affinity().is_empty()
            && spec.required_anti_affinity().is_empty()
            && spec.hard_spread().next().is_none()
            && spec.host_ports().next().is_none()
            && spec
                .volumes
                .iter()
                .all(|volume| volume.source == VolumeSource::Other)
    }

    /// For how many copies each node has room, by node.
    pub fn room_for_copies(&self) -> Vec<usize> {
        let (context, nodes) = (self.context, self.context.nodes());
        let mut copies: Vec<_> = (0..nodes.slots())
            .map(|node| {
                if self.feasible.contains(node) {
                    usize::MAX
                } else {
                    0
                }
            })
            .collect();
        for (resource, amount) in context.requested() {
            let (free, changed) = (&nodes.room(resource).free, context.changed_free(resource));
            for node in self.feasible.iter() {
                let free = changed
                    .get(&node)
                    .map_or(free.get(node), |free| i64::try_from(*free).unwrap_or(0));
                copies[node] = copies[node].min(usize::try_from(free / amount).unwrap_or(0).max(1));
            }
        }
        copies
    }

    /// The label of which the pod allows one copy for each value, and how many values there are. Of several, the scarcest.
    pub fn domain_limit(&self) -> Option<(&'a Name, usize)> {
        let (context, own) = (self.context, &self.context.pod.metadata);
        let labels = context.nodes().labels();
        let terms = context.pod.spec.required_anti_affinity().iter();
        let keys = terms
            .filter(|term| {
                pod_affinity::own_term_selects(context, term, &own.namespace, &own.labels)
            })
            .map(|term| &term.topology_key);
        // A node without the label takes any number.
        let binding = keys.filter(|key| self.possible.without(&labels.with_key(key)).is_empty());
        let counted = binding.map(|key| {
            (
                key,
                labels
                    .values(key)
                    .filter(|(_, nodes)| nodes.count_in(&self.possible) > 0)
                    .count(),
            )
        });
        counted.min_by_key(|(_, domains)| *domains)
    }

    /// Whether other pods keep it off every node, by more than the room that they take. With `beyond_hosts`, only
    /// what a new node would not mend counts.
    pub fn is_crowded_out(&self, beyond_hosts: bool) -> bool {
        let (context, mut left) = (self.context, self.possible.clone());
        for rejection in &self.rejections {
            match rejection.constraint {
                Constraint::Apart(_, term) if term.topology_key != label::HOSTNAME => {
                    left.remove(&rejection.nodes)
                }
                Constraint::SoleUse(_) => left.remove(&rejection.nodes),
                Constraint::ExistingPodsAntiAffinity if beyond_hosts => {
                    left.remove(&pod_affinity::barred(context, |key| key != label::HOSTNAME));
                }
                Constraint::Apart(..)
                | Constraint::ExistingPodsAntiAffinity
                | Constraint::Port(_)
                | Constraint::Disk(_)
                    if !beyond_hosts =>
                {
                    left.remove(&rejection.nodes);
                }
                _ => {}
            }
        }
        left.is_empty() && !self.possible.is_empty()
    }

    /// The existing volumes that the pod's own claims would take on a node, and so leave to no other replica.
    pub fn volumes_taken_on(&self, node: NodeId) -> Vec<Name> {
        volume_binding::taken_on(self.context, node)
    }
}
