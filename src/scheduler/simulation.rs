//! The pods on the nodes, with what a question supposes laid over them. The shared view is never changed.

use std::{collections::BTreeMap, ops::RangeBounds, sync::Arc};

use super::FilterContext;
use crate::{
    index::{Cluster, GroupId, IndexKey, NodeId},
    model::{Controller, List, Name, PODS, PodInfo},
    work,
};

/// How the cluster is supposed to differ from the view.
#[derive(Clone, Debug, Default)]
pub struct Simulation {
    /// In order.
    gone: Vec<GroupId>,
    gone_pod: Option<(GroupId, NodeId, Name)>,
    /// On this node, the pods below this priority.
    pub preempted: Option<(NodeId, i32)>,
    pub added: List<(NodeId, Arc<PodInfo>)>,
    /// Persistent volumes that the added pods have taken.
    pub bound_volumes: List<Name>,
}

impl Simulation {
    /// A workload that already runs is not counted against itself.
    pub fn without_pods_of(owner: Controller, namespace: &Name, cluster: &Cluster) -> Self {
        if owner.kind != "Pod" {
            return Self {
                gone: cluster
                    .pods
                    .with_keys([IndexKey::Owner(namespace.clone(), owner)]),
                ..Self::default()
            };
        }
        let gone_pod = cluster
            .pods
            .place_of(namespace, &owner.name)
            .map(|(group, node)| (group, node, owner.name));
        Self {
            gone_pod,
            ..Self::default()
        }
    }

    pub fn removes_pods(&self) -> bool {
        !self.gone.is_empty() || self.gone_pod.is_some()
    }

    fn is_preempted(&self, node: NodeId, pod: &PodInfo) -> bool {
        self.preempted
            .is_some_and(|(there, priority)| there == node && pod.priority < priority)
    }
}

/// Another pod, on a node.
#[derive(Clone, Copy)]
pub struct ExistingPod<'a> {
    pub node: NodeId,
    pub pod: &'a PodInfo,
    /// Absent for one that is only supposed to be there.
    pub name: Option<&'a Name>,
    /// Then it bears on this node, and not on the rest of its domain.
    pub is_nominee: bool,
}

impl<'a> FilterContext<'a> {
    /// The pods that pass `test`. `groups` must hold at least the groups that do.
    pub fn existing_pods(
        self,
        groups: Vec<GroupId>,
        test: impl Fn(&PodInfo) -> bool,
    ) -> Vec<ExistingPod<'a>> {
        let (simulation, mut found) = (self.simulation, Vec::new());
        for id in groups
            .into_iter()
            .filter(|id| simulation.gone.binary_search(id).is_err())
        {
            let (group, is_gone) = (self.cluster.pods.group(id), |name| {
                simulation
                    .gone_pod
                    .as_ref()
                    .is_some_and(|gone| gone.0 == id && gone.2 == name)
            });
            if test(&group.info) {
                let present = group.members.iter().filter(|(node, name)| {
                    self.nodes().all().contains(*node)
                        && !simulation.is_preempted(*node, &group.info)
                        && !is_gone(name.as_str())
                });
                found.extend(present.map(|(node, name)| ExistingPod {
                    node: *node,
                    pod: &group.info,
                    name: Some(name),
                    is_nominee: false,
                }));
            }
        }
        // Replicas follow each other and share a footprint, so one test does for the run.
        let mut last: Option<(&PodInfo, bool)> = None;
        for (node, pod) in &simulation.added {
            let (node, pod) = (*node, &**pod);
            let passes = last
                .filter(|(other, _)| std::ptr::eq(*other, pod))
                .map_or_else(|| test(pod), |(_, passed)| passed);
            found.extend(passes.then_some(ExistingPod {
                node,
                pod,
                name: None,
                is_nominee: false,
            }));
            last = Some((pod, passes));
        }
        let nominees = self.nominees().filter(|(_, pod)| test(pod));
        found.extend(nominees.map(|(node, pod)| ExistingPod {
            node,
            pod,
            name: None,
            is_nominee: true,
        }));
        found
    }

    /// The pods that are only supposed to be there.
    pub fn added(self) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        self.simulation
            .added
            .iter()
            .map(|(node, pod)| (*node, &**pod))
            .chain(self.nominees())
    }

    pub fn with_nominees(self) -> Self {
        Self {
            counts_nominees: true,
            ..self
        }
    }

    pub fn without_nominees(self) -> Self {
        Self {
            counts_nominees: false,
            ..self
        }
    }

    /// The nominated pods to which this one must yield, if they count.
    pub fn nominees(self) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        self.nominees_on(..)
    }

    fn nominees_on(
        self,
        nodes: impl RangeBounds<NodeId>,
    ) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        let (own, priority) = (&self.pod.metadata, self.pod.spec.priority.unwrap_or(0));
        let nominated = self
            .counts_nominees
            .then(|| self.cluster.pods.nominated(nodes))
            .into_iter()
            .flatten();
        let others = nominated.filter(move |(node, name, pod)| {
            pod.priority >= priority
                && (**name != own.name || pod.namespace != own.namespace)
                && self.nodes().all().contains(*node)
        });
        others.map(|(node, _, pod)| (node, pod))
    }

    pub fn pods_on(self, node: NodeId) -> impl Iterator<Item = &'a PodInfo> {
        let added = self
            .simulation
            .added
            .iter()
            .filter(move |(there, _)| *there == node)
            .map(|(_, pod)| &**pod);
        let stays = move |pod: &&PodInfo| !self.simulation.is_preempted(node, pod);
        self.kept_on(node)
            .filter(stays)
            .chain(added)
            .chain(self.nominees_on(node..=node).map(|(_, pod)| pod))
    }

    /// The pods of the view on this node, less those that are supposed gone.
    pub fn kept_on(self, node: NodeId) -> impl Iterator<Item = &'a PodInfo> {
        let mut single = self
            .simulation
            .gone_pod
            .as_ref()
            .filter(|gone| gone.1 == node)
            .map(|gone| gone.0);
        let groups = self.cluster.pods.on_node(node).groups.iter();
        let kept = groups.filter(move |id| {
            self.simulation.gone.binary_search(id).is_err()
                && single.take_if(|gone| gone == *id).is_none()
        });
        kept.map(move |id| &*self.cluster.pods.group(*id).info)
    }

    /// Each pod by which the nodes differ from the view, with 1 if it has come and -1 if it has gone.
    pub fn changed(self) -> impl Iterator<Item = (NodeId, &'a PodInfo, i128)> {
        let (simulation, pods) = (self.simulation, &self.cluster.pods);
        let groups = simulation
            .gone
            .iter()
            .map(|id| pods.group(*id))
            .flat_map(|group| group.members.iter().map(|(node, _)| (*node, &*group.info)));
        let single = simulation
            .gone_pod
            .iter()
            .map(|(group, node, _)| (*node, &*pods.group(*group).info));
        let preempted = simulation.preempted.into_iter().flat_map(move |(node, _)| {
            self.kept_on(node)
                .filter(move |pod| simulation.is_preempted(node, pod))
                .map(move |pod| (node, pod))
        });
        let gone = groups
            .chain(single)
            .chain(preempted)
            .map(|(node, pod)| (node, pod, -1));
        gone.chain(self.added().map(|(node, pod)| (node, pod, 1)))
            .filter(move |(node, ..)| self.nodes().all().contains(*node))
    }

    /// What is free of a resource, on just the nodes where the changes bear on it.
    pub fn changed_free(self, resource: &str) -> BTreeMap<NodeId, i128> {
        let mut free = BTreeMap::new();
        let simulation = self
            .changed()
            .map(|(node, pod, sign)| (node, sign * request(pod, resource)));
        for (node, taken) in simulation.filter(|(_, taken)| *taken != 0) {
            work::charge(6);
            *free
                .entry(node)
                .or_insert_with(|| self.nodes().free(node, resource)) -= taken;
        }
        free
    }
}

pub fn request(pod: &PodInfo, resource: &str) -> i128 {
    if resource == PODS {
        1
    } else {
        pod.requests.get(resource).copied().unwrap_or(0).into()
    }
}
