//! Nodes that do not exist yet, and the autoscalers that add them.

use super::{
    Amounts, CPU, Labels, List, MEMORY, Name, Node, Operator, Requirement, Taint, Timestamp,
    is_extended, is_huge_pages, label,
};
use crate::ecosystem;

/// The nodes that one source could add to the cluster. Whatever is not known about them is assumed
/// to be possible.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    pub name: Name,
    /// The namespace of the object that describes the pool, or empty if it has none.
    pub namespace: Name,
    pub source: PoolSource,
    /// A pattern for the names of cluster-autoscaler's groups that have these nodes.
    pub group: Option<Name>,
    /// Requirements that the labels of every node meet. Their keys are never the beta ones.
    pub labels: List<Requirement>,
    /// The keys of labels that a node may have with any value, besides those that every cloud
    /// sets. A `*` matches any characters.
    pub open_labels: List<Name>,
    pub taints: List<Taint>,
    /// The keys of taints that its nodes lose once they have started.
    pub startup_taints: List<Name>,
    /// The most of each resource that one node has.
    pub max_allocatable: Amounts,
    /// Whether its nodes lack every device that `max_allocatable` does not list.
    pub lists_every_device: bool,
    /// The most of each resource that its nodes may have together, and the most [`Self::NODES`]. A full
    /// pool is transient, so this bears on no verdict.
    pub limits: Amounts,
    /// How many nodes it has, if their labels do not tell.
    pub ready_nodes: Option<usize>,
}

/// Where berth learned of a pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PoolSource {
    #[default]
    Configuration,
    Karpenter,
    ClusterApi,
    /// A single node, which its cloud provider has yet to label.
    StartingNode,
}

/// What to assume about a label that a pool neither lists nor leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnlistedLabel {
    /// No node of the pool has it.
    Absent,
    /// Something else may put it on a node, with any value.
    Possible,
}

/// Labels that every kubelet sets, with their possible values.
const KUBELET_LABELS: [(&str, &[&str]); 3] = [
    (label::OS, &["linux", "windows"]),
    (
        label::ARCH,
        &[
            "amd64", "arm64", "arm", "386", "ppc64le", "riscv64", "s390x", "loong64",
        ],
    ),
    (label::HOSTNAME, &[Pool::UNKNOWN_HOST]),
];

impl Pool {
    /// Stands for the hostname of a future node, which no pod can know.
    pub const UNKNOWN_HOST: &str = "a.node.to.come";
    /// The limit on the number of nodes, by Karpenter's name for it.
    pub const NODES: &str = "nodes";

    /// A pool whose nodes meet these requirements, and have the labels that every kubelet sets.
    pub fn with_requirements(requirements: impl IntoIterator<Item = Requirement>) -> Self {
        let mut labels = Vec::new();
        for mut requirement in requirements {
            requirement.key = label::current(&requirement.key).into();
            labels.push(requirement);
        }
        for (key, values) in KUBELET_LABELS {
            let lists_values = labels
                .iter()
                .any(|requirement| requirement.key == key && requirement.operator == Operator::In);
            if !lists_values {
                labels.push(Requirement::one_of(key, values.iter().copied()));
            }
        }
        Self {
            labels: labels.into(),
            ..Self::default()
        }
    }

    /// A pool whose nodes have these labels, and those that every kubelet sets.
    pub fn with_labels(labels: &Labels) -> Self {
        let requirements = labels
            .iter()
            .map(|(key, value)| Requirement::equals(key.clone(), value.clone()));
        Self::with_requirements(requirements)
    }

    /// What a node may become once its cloud provider has labelled it.
    pub fn of_starting_node(node: &Node, is_transient: impl Fn(&Taint) -> bool) -> Self {
        let permanent_taints = node.taints.iter().filter(|taint| !is_transient(taint));
        Self {
            name: node.name.clone(),
            source: PoolSource::StartingNode,
            taints: permanent_taints.cloned().collect(),
            max_allocatable: node.allocatable.clone(),
            lists_every_device: true,
            ..Self::with_labels(&node.labels)
        }
    }

    /// The pool of all conceivable nodes.
    pub fn universal() -> Self {
        Self {
            open_labels: ["*".into()].into(),
            ..Self::default()
        }
    }

    /// Whether this is [`Self::universal`]. Any other pool lists at least the kubelet's labels.
    pub fn is_universal(&self) -> bool {
        self.labels.is_empty()
    }

    /// Whether a limit of zero keeps it from adding nodes for now.
    pub fn is_paused(&self) -> bool {
        self.limits.get(CPU) == Some(&0) || self.limits.get(MEMORY) == Some(&0)
    }

    /// Whether a node of the cluster is one of the pool's. It is not if the pool has no label of its own.
    pub fn has_node(&self, node: &Node) -> bool {
        if self.source == PoolSource::Karpenter {
            return node.labels.get(label::KARPENTER_POOL) == Some(&self.name);
        }
        let is_from_kubelet = |key: &str| KUBELET_LABELS.iter().any(|(known, _)| *known == key);
        let labels = self.labels.iter();
        let mut own = labels
            .filter(|requirement| !is_from_kubelet(&requirement.key))
            .peekable();
        own.peek().is_some() && own.all(|requirement| requirement.matches(&node.labels))
    }

    /// Whether its nodes all have the CPU and memory that `max_allocatable` gives. A Karpenter pool gives
    /// only upper bounds, which are not the size of any one node.
    pub fn has_known_size(&self) -> bool {
        self.source != PoolSource::Karpenter
            && self.max_allocatable.contains_key(CPU)
            && self.max_allocatable.contains_key(MEMORY)
    }

    /// What the pool says about one label.
    pub fn requirements_on<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Requirement> {
        self.labels
            .iter()
            .filter(move |requirement| requirement.key == label::current(key))
    }

    /// Whether the pool lists the label, or leaves it open.
    pub fn may_have_label(&self, key: &str) -> bool {
        if self.requirements_on(key).next().is_some() {
            return true;
        }
        let key = label::current(key);
        let varies_in_group = self.group.is_some()
            && ecosystem::find_key(ecosystem::LABELS_THAT_VARY_IN_A_GROUP, key).is_some();
        varies_in_group
            || ecosystem::find_key(ecosystem::AUTOMATIC_NODE_LABELS, key).is_some()
            || self
                .open_labels
                .iter()
                .any(|pattern| ecosystem::matches(pattern, key))
    }

    /// Whether one of its nodes could meet the requirement.
    pub fn could_match(&self, requirement: &Requirement) -> bool {
        self.could_match_all(&requirement.key, &[requirement], UnlistedLabel::Absent)
    }

    /// Whether the label `key` of one of its nodes could meet all of `requirements` at once.
    pub fn could_match_all(
        &self,
        key: &str,
        requirements: &[&Requirement],
        unlisted_label: UnlistedLabel,
    ) -> bool {
        if unlisted_label == UnlistedLabel::Absent && !self.may_have_label(key) {
            return requirements
                .iter()
                .all(|requirement| requirement.matches_value(None));
        }
        let asked = requirements.iter().copied();
        let together: Vec<_> = asked.chain(self.requirements_on(key)).collect();
        Requirement::are_compatible(&together)
    }

    /// The values that a label can have, or `None` if the pool does not list them.
    pub fn values<'a>(&'a self, key: &str) -> Option<impl Iterator<Item = &'a Name>> {
        let listing = self
            .requirements_on(key)
            .find(|requirement| requirement.operator == Operator::In)?;
        let listed = listing.values.iter();
        Some(listed.filter(move |value| self.allows_value(key, value)))
    }

    fn allows_value(&self, key: &str, value: &str) -> bool {
        self.requirements_on(key)
            .all(|requirement| requirement.matches_value(Some(value)))
    }

    /// The most of a resource that one node has, or `None` if nothing bounds it.
    pub fn max_of(&self, resource: &str) -> Option<i64> {
        if let Some(amount) = self.max_allocatable.get(resource) {
            return Some(*amount);
        }
        let is_device = is_extended(resource) || is_huge_pages(resource);
        if is_device && self.lists_every_device {
            Some(0)
        } else {
            None
        }
    }
}

/// Something that adds nodes which the cluster's API may not describe, by the name that messages
/// use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Autoscaler(pub &'static str);

impl Autoscaler {
    pub const GKE: Self = Self(ecosystem::GKE);
    /// Its status may show that it adds only nodes like those that exist.
    pub const CLUSTER_AUTOSCALER: Self = Self(ecosystem::CLUSTER_AUTOSCALER);
    /// Its nodes are described once it has a NodePool.
    pub const KARPENTER: Self = Self(ecosystem::KARPENTER);
    /// It adds nodes while one of its groups has fewer than it should.
    pub const CLUSTER_API: Self = Self("Cluster API");
}

/// What cluster-autoscaler's status ConfigMap says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AutoscalerStatus {
    /// Whether the status is whole, and says that the autoscaler is running.
    pub is_complete: bool,
    pub updated: Option<Timestamp>,
    /// The groups that can grow, but have no ready node to show what their nodes are like.
    pub empty_groups: List<Name>,
    /// Whether the groups are instance groups of GKE.
    pub is_on_gke: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_zones() -> Pool {
        Pool::with_requirements([Requirement::one_of(label::BETA_ZONE, ["a", "b"])])
    }

    #[test]
    fn requirements_on_one_label_must_hold_on_the_same_node() {
        let in_a = Requirement::equals(label::ZONE, "a");
        let in_b = Requirement::equals(label::ZONE, "b");
        let pool = two_zones();
        assert!(pool.could_match(&in_a) && pool.could_match(&in_b));
        assert!(!pool.could_match_all(label::ZONE, &[&in_a, &in_b], UnlistedLabel::Absent));
    }

    #[test]
    fn an_unlisted_label_is_absent_unless_something_else_may_add_it() {
        let ssd = Requirement::equals("disk", "ssd");
        assert!(!two_zones().could_match(&ssd));
        assert!(two_zones().could_match_all("disk", &[&ssd], UnlistedLabel::Possible));
        assert!(Pool::universal().could_match(&ssd));
    }
}
