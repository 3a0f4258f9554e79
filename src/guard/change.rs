//! One change to a Node or a NodePool, and the pods that it can concern.

use crate::{
    config::Config,
    index::{Cluster, IndexedPod, Simulation},
    model::{Effect, Labels, Name, Node, Pod, PodSpec, Pool, Taint, VolumeSource, label},
};

/// What a request does to a stored object.
#[derive(Clone, Debug)]
pub enum Change {
    EditNode(Box<NodeEdit>),
    DeleteNode(Box<Node>),
    /// `new` is `None` if the NodePool can add no more nodes. Its nodes stay, since Karpenter replaces a
    /// node only if its pods have somewhere to go.
    EditPool {
        old: Box<Pool>,
        new: Option<Box<Pool>>,
    },
    /// A NodePool owns its nodes, so they go with it unless the request orphans them.
    DeletePool {
        name: Name,
        with_nodes: bool,
    },
}

/// A node before and after an update.
#[derive(Clone, Debug)]
pub struct NodeEdit {
    pub old: Node,
    pub new: Node,
    /// The keys of the labels that were added, changed or removed.
    pub changed_labels: Vec<Name>,
    /// The new taints that keep pods off the node.
    pub added_taints: Vec<Taint>,
}

impl NodeEdit {
    pub fn new(old: Node, new: Node) -> Self {
        let removed = old
            .labels
            .keys()
            .filter(|key| !new.labels.contains_key(key));
        let set = new.labels.iter();
        let set = set.filter(|(key, value)| old.labels.get(key) != Some(value));
        let added_taints = new.taints.iter().filter(|taint| {
            taint.effect != Effect::PreferNoSchedule && !old.taints.contains(taint)
        });
        Self {
            changed_labels: removed.chain(set.map(|(key, _)| key)).cloned().collect(),
            added_taints: added_taints.cloned().collect(),
            old,
            new,
        }
    }

    fn may_concern(&self, pod: &Pod) -> bool {
        let mut taints = self.added_taints.iter();
        let mut labels = self.changed_labels.iter();
        selects(&pod.spec, &self.old.labels)
            && (taints.any(|taint| taint.blocks_scheduling(&pod.spec.tolerations))
                || labels.any(|key| may_read_label(&pod.spec, key)))
    }

    fn permanent_taints<'a>(
        &'a self,
        cluster: &'a Cluster,
        config: &'a Config,
    ) -> impl Iterator<Item = &'a Taint> {
        let taints = self.added_taints.iter();
        taints.filter(|taint| !cluster.is_transient(taint, &config.transient_taints))
    }
}

impl Change {
    /// Whether the change can take a node from any pod. A cordon or a transient taint cannot.
    pub(super) fn may_harm(&self, cluster: &Cluster, config: &Config) -> bool {
        match self {
            Self::EditNode(edit) => {
                !edit.changed_labels.is_empty()
                    || edit.permanent_taints(cluster, config).next().is_some()
            }
            Self::EditPool { old, new } => new.as_ref() != Some(old),
            Self::DeleteNode(_) | Self::DeletePool { .. } => true,
        }
    }

    /// Whether the change can take a node from this pod.
    pub(super) fn may_concern(&self, pod: &Pod) -> bool {
        match self {
            Self::EditNode(edit) => edit.may_concern(pod),
            Self::DeleteNode(node) => selects(&pod.spec, &node.labels),
            Self::EditPool { .. } | Self::DeletePool { .. } => true,
        }
    }

    /// Makes the object what it was before the change.
    pub(super) fn restore(&self, simulation: &mut Simulation) {
        match self {
            Self::EditNode(edit) => simulation.set_node(&edit.old.name, Some(edit.old.clone())),
            Self::DeleteNode(node) => simulation.set_node(&node.name, Some((**node).clone())),
            Self::EditPool { old, .. } => {
                simulation.set_node_pool(&old.name, Some((**old).clone()));
            }
            Self::DeletePool { .. } => {}
        }
    }

    pub(super) fn apply(&self, simulation: &mut Simulation) {
        for name in self.deleted_nodes(simulation.cluster()) {
            simulation.set_node(&name, None);
        }
        match self {
            Self::EditNode(edit) => simulation.set_node(&edit.old.name, Some(edit.new.clone())),
            Self::DeleteNode(_) => {}
            Self::EditPool { old, new } => {
                simulation.set_node_pool(&old.name, new.as_deref().cloned());
            }
            Self::DeletePool { name, .. } => simulation.set_node_pool(name, None),
        }
    }

    fn deleted_nodes(&self, cluster: &Cluster) -> Vec<Name> {
        match self {
            Self::DeleteNode(node) => vec![node.name.clone()],
            Self::DeletePool {
                name,
                with_nodes: true,
            } => cluster.nodes.of_node_pool(name),
            Self::EditNode(_) | Self::EditPool { .. } | Self::DeletePool { .. } => Vec::new(),
        }
    }

    /// The running pods that Kubernetes deletes: for a NoExecute taint, or because their node is gone.
    pub(super) fn deleted_pods<'a>(
        &self,
        cluster: &'a Cluster,
        config: &Config,
    ) -> Vec<IndexedPod<'a>> {
        let running_on = |name: &Name| {
            let node = cluster.nodes.id(name).into_iter();
            let pods = node.flat_map(|node| cluster.pods.on_node(node));
            pods.filter(|pod| !pod.info.deleting)
        };
        if let Self::EditNode(edit) = self {
            let is_evicted = |pod: &IndexedPod<'_>| {
                let mut taints = edit.permanent_taints(cluster, config);
                taints.any(|taint| pod.info.is_known_to_be_evicted_by(taint))
            };
            return running_on(&edit.old.name).filter(is_evicted).collect();
        }
        // Even a drained node has DaemonSet pods and mirror pods, and they are of no use without it.
        let nodes = self.deleted_nodes(cluster);
        let pods = nodes.iter().flat_map(running_on);
        pods.filter(|pod| !pod.info.is_daemon_or_mirror).collect()
    }
}

fn selects(spec: &PodSpec, labels: &Labels) -> bool {
    let mut selector = spec.node_selector.iter();
    selector.all(|(key, value)| labels.get(key) == Some(value))
}

/// Volumes and devices have node selectors of their own, which may name any label.
fn may_read_label(spec: &PodSpec, key: &Name) -> bool {
    let terms = spec.required_node_terms().into_iter().flatten();
    let mut requirements = terms.flat_map(|term| &term.expressions);
    let mut volumes = spec.volumes.iter();
    key == label::OS
        || spec.node_selector.contains_key(key)
        || requirements.any(|requirement| requirement.key == *key)
        || spec
            .required_topology_keys()
            .any(|topology| topology == key)
        || volumes.any(|volume| volume.source != VolumeSource::Other)
        || !spec.resource_claims.is_empty()
        || spec.names_extended_resource()
}
