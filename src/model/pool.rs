//! Nodes that do not exist yet.

use super::{
    Amounts, Labels, List, Name, Node, Operator, Requirement, Taint, is_extended, is_huge_pages,
    key_matches, label,
};

/// A set of nodes that could come, whoever makes them. Whatever is not known about them is left open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    pub name: Name,
    /// Of the object that describes it, if that has one.
    pub namespace: Name,
    pub source: PoolSource,
    /// What holds for the labels of each node.
    pub labels: List<Requirement>,
    /// Beyond those that every cloud sets, labels that may be there with any value. A trailing `*` matches any ending.
    pub open_labels: List<Name>,
    pub taints: List<Taint>,
    /// The keys of taints that its nodes lose once they have started.
    pub startup_taints: List<Name>,
    /// The most that one node has.
    pub most: Amounts,
    /// Whether its nodes lack each device that `most` does not list.
    pub lists_every_device: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PoolSource {
    #[default]
    Configuration,
    Karpenter,
    ClusterApi,
    /// One node, which its cloud has yet to label.
    StartingNode,
}

/// Labels that the kubelet, a cloud or its disk driver puts on a node unasked.
const AUTOMATIC: [&str; 9] = [
    label::ZONE,
    label::REGION,
    label::INSTANCE_TYPE,
    "node.kubernetes.io/windows-build",
    "topology.k8s.aws/*",
    "topology.ebs.csi.aws.com/*",
    "topology.gke.io/*",
    "topology.disk.csi.azure.com/*",
    "topology.cinder.csi.openstack.org/*",
];

impl Pool {
    pub const UNKNOWN_HOST: &str = "a.node.to.come";

    /// Completes `labels` with what holds for any new node.
    pub fn with_labels(labels: impl IntoIterator<Item = Requirement>) -> Self {
        let mut labels: Vec<_> = labels
            .into_iter()
            .map(|one| Requirement {
                key: label::current(&one.key).into(),
                ..one
            })
            .collect();
        let usual = [
            (label::OS, &["linux", "windows"][..]),
            (
                label::ARCH,
                &[
                    "amd64", "arm64", "arm", "386", "ppc64le", "riscv64", "s390x", "loong64",
                ],
            ),
            // No pod can know the name of a node that is yet to come.
            (label::HOSTNAME, &[Self::UNKNOWN_HOST]),
        ];
        for (key, values) in usual {
            if !labels
                .iter()
                .any(|one| one.key == key && one.operator == Operator::In)
            {
                labels.push(Requirement::one_of(key, values.iter().copied()));
            }
        }
        Self {
            labels: labels.into(),
            ..Self::default()
        }
    }

    pub fn labelled(labels: &Labels) -> Self {
        Self::with_labels(
            labels
                .iter()
                .map(|(key, value)| Requirement::equals(key.clone(), value.clone())),
        )
    }

    pub fn of_starting(node: &Node, is_transient: impl Fn(&Taint) -> bool) -> Self {
        Self {
            name: node.name.clone(),
            source: PoolSource::StartingNode,
            taints: node
                .taints
                .iter()
                .filter(|taint| !is_transient(taint))
                .cloned()
                .collect(),
            most: node.allocatable.clone(),
            lists_every_device: true,
            ..Self::labelled(&node.labels)
        }
    }

    /// Every node that could ever be.
    pub fn universal() -> Self {
        Self {
            open_labels: ["*".into()].into(),
            ..Self::default()
        }
    }

    pub fn requirements_on<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Requirement> {
        self.labels
            .iter()
            .filter(move |one| one.key == label::current(key))
    }

    pub fn may_have_label(&self, key: &str) -> bool {
        let mut open = AUTOMATIC
            .into_iter()
            .chain(self.open_labels.iter().map(Name::as_str));
        self.requirements_on(key).next().is_some()
            || open.any(|pattern| key_matches(pattern, label::current(key)))
    }

    /// Whether one of its nodes could meet the requirement.
    pub fn admits(&self, requirement: &Requirement) -> bool {
        if !self.may_have_label(&requirement.key) {
            return requirement.admits(None);
        }
        Requirement::can_all_hold(
            &self
                .requirements_on(&requirement.key)
                .chain([requirement])
                .collect::<Vec<_>>(),
        )
    }

    /// The values that a label can have, if they are listed.
    pub fn values<'a>(&'a self, key: &str) -> Option<impl Iterator<Item = &'a Name>> {
        let listed = self
            .requirements_on(key)
            .find(|one| one.operator == Operator::In)?;
        Some(
            listed
                .values
                .iter()
                .filter(move |value| self.requirements_on(key).all(|one| one.admits(Some(value)))),
        )
    }

    /// `None` if nothing bounds it.
    pub fn max_of(&self, resource: &str) -> Option<i64> {
        let is_device = is_extended(resource) || is_huge_pages(resource);
        self.most
            .get(resource)
            .copied()
            .or((self.lists_every_device && is_device).then_some(0))
    }
}

/// Something that adds nodes, of shapes that the cluster's API may not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(clippy::enum_variant_names, reason = "that is its name")]
pub enum Autoscaler {
    Gke,
    Fargate,
    ClusterAutoscaler,
    /// Its shapes are known once it has a pool.
    Karpenter,
}

impl Autoscaler {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gke => "GKE",
            Self::Fargate => "Fargate",
            Self::ClusterAutoscaler => "cluster-autoscaler",
            Self::Karpenter => "Karpenter",
        }
    }
}
