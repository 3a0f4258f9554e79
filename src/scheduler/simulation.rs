//! Pods that are added to or removed from the cluster for one evaluation. The
//! index is shared between evaluations, so it is never changed.

use std::sync::Arc;

use crate::{
    index::{Cluster, GroupId, IndexKey, NodeId, Pods},
    model::{List, Name, Owner, PlannedClaim, PodInfo},
};

/// How the cluster differs from the index. The default is no difference.
#[derive(Clone, Debug, Default)]
pub struct Simulation {
    /// Groups of replicas that are removed whole, sorted.
    removed_groups: Vec<GroupId>,
    removed_pod: Option<RemovedPod>,
    preemption: Option<Preemption>,
    /// The pods that are placed so far, each with its node.
    pub added: List<(NodeId, Arc<PodInfo>)>,
    /// The persistent volumes that the added pods have taken.
    pub bound_volumes: List<Name>,
    /// The resource claims of the added pods.
    pub planned_claims: List<PlannedClaim>,
}

#[derive(Clone, Debug)]
struct RemovedPod {
    group: GroupId,
    node: NodeId,
    name: Name,
}

/// Removes every pod on `node` whose priority is below `priority`.
#[derive(Clone, Copy, Debug)]
struct Preemption {
    node: NodeId,
    priority: i32,
}

impl Simulation {
    /// Removes a workload's running pods, so that it does not compete with itself.
    /// An `owner` of kind `Pod` stands for that one pod.
    pub fn without_pods_of(owner: Owner, namespace: &Name, cluster: &Cluster) -> Self {
        let mut simulation = Self::default();
        if owner.kind != "Pod" {
            let key = IndexKey::Owner(namespace.clone(), owner);
            simulation.removed_groups = cluster.pods.with_keys([key]);
        } else if let Some((group, node)) = cluster.pods.group_and_node_of(namespace, &owner.name) {
            simulation.removed_pod = Some(RemovedPod {
                group,
                node,
                name: owner.name,
            });
        }
        simulation
    }

    /// Also removes the pods of a namespace that have a label. An operator's pods often belong to
    /// objects in between, and only a label ties them to the custom resource.
    pub fn remove_labelled(&mut self, (key, value): (&Name, &Name), namespace: &Name, pods: &Pods) {
        let labelled = pods
            .with_keys([IndexKey::Label(key.clone(), value.clone())])
            .into_iter();
        self.removed_groups
            .extend(labelled.filter(|id| pods.group(*id).info.namespace == *namespace));
        self.removed_groups.sort_unstable();
        self.removed_groups.dedup();
    }

    /// A copy in which the pods on `node` with a priority below `priority` are evicted.
    pub(super) fn with_preemption(&self, node: NodeId, priority: i32) -> Self {
        Self {
            preemption: Some(Preemption { node, priority }),
            ..self.clone()
        }
    }

    pub(super) fn removes_group(&self, group: GroupId) -> bool {
        self.removed_groups.binary_search(&group).is_ok()
    }

    pub(super) fn removes_pod(&self, group: GroupId, name: &Name) -> bool {
        match &self.removed_pod {
            Some(removed) => removed.group == group && removed.name == *name,
            None => false,
        }
    }

    pub(super) fn preempts(&self, node: NodeId, pod: &PodInfo) -> bool {
        match self.preemption {
            Some(preemption) => preemption.node == node && pod.priority < preemption.priority,
            None => false,
        }
    }

    pub(super) fn added_pods(&self) -> impl Iterator<Item = (NodeId, &PodInfo)> {
        self.added.iter().map(|(node, pod)| (*node, &**pod))
    }

    /// The index's pods on a node that are not removed, before any preemption.
    pub(super) fn remaining_on<'a>(
        &'a self,
        pods: &'a Pods,
        node: NodeId,
    ) -> impl Iterator<Item = &'a PodInfo> {
        // The list names a group once for each of its pods on the node.
        let groups = pods.on_node(node).groups.iter();
        let removed_position = match &self.removed_pod {
            Some(removed) if removed.node == node => {
                groups.clone().position(|group| *group == removed.group)
            }
            Some(_) | None => None,
        };
        groups
            .enumerate()
            .filter(move |(position, group)| {
                Some(*position) != removed_position && !self.removes_group(**group)
            })
            .map(move |(_, group)| &*pods.group(*group).info)
    }

    /// Every pod of the index that is removed or preempted, with its node.
    pub(super) fn removed_pods<'a>(
        &'a self,
        pods: &'a Pods,
    ) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        let replicas = self.removed_groups.iter().flat_map(move |id| {
            let group = pods.group(*id);
            group.members.iter().map(|(node, _)| (*node, &*group.info))
        });
        let single = self
            .removed_pod
            .iter()
            .map(move |removed| (removed.node, &*pods.group(removed.group).info));
        let victims = self
            .preemption
            .iter()
            .flat_map(move |preemption| self.victims_on(pods, preemption.node));
        replicas.chain(single).chain(victims)
    }

    /// The names of the removed pods, without those that are preempted.
    pub(super) fn removed_names<'a>(&'a self, pods: &'a Pods) -> impl Iterator<Item = &'a Name> {
        let groups = self.removed_groups.iter();
        let replicas = groups.flat_map(|id| &pods.group(*id).members);
        let single = self.removed_pod.iter().map(|removed| &removed.name);
        replicas.map(|(_, name)| name).chain(single)
    }

    fn victims_on<'a>(
        &'a self,
        pods: &'a Pods,
        node: NodeId,
    ) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        self.remaining_on(pods, node)
            .filter(move |pod| self.preempts(node, pod))
            .map(move |pod| (node, pod))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        fixtures::{
            NAMESPACE, cluster, merged, model_pod, pod, requesting_cpu, running_pod, with_fit,
        },
        scheduler::FilterContext,
        scheduler::tests::{plain_node, using_port},
    };

    /// The CPUs that are free on the only node, and the pods on it.
    fn free_cpus_and_pods(cluster: &Cluster, simulation: &Simulation) -> (usize, usize) {
        with_fit(cluster, &pod("new", &requesting_cpu("1")), |fit| {
            let context = FilterContext {
                simulation,
                ..fit.context
            };
            (
                context.fit().replica_capacity_by_node()[0],
                context.pods_on(0).count(),
            )
        })
    }

    fn is_feasible(cluster: &Cluster, simulation: &Simulation, changes: &Value) -> bool {
        with_fit(cluster, &pod("new", changes), |fit| {
            let context = FilterContext {
                simulation,
                ..fit.context
            };
            !context.fit().feasible.is_empty()
        })
    }

    fn without(kind: &str, name: &str, cluster: &Cluster) -> Simulation {
        let owner = Owner {
            kind: kind.into(),
            name: name.into(),
        };
        Simulation::without_pods_of(owner, &NAMESPACE.into(), cluster)
    }

    #[test]
    fn removing_a_workload_or_one_replica_frees_what_it_took() {
        let owner = json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "name": "db",
            "controller": true,
        });
        let controlled = json!({"metadata": {"ownerReferences": [owner]}});
        let replica = merged(requesting_cpu("1"), &controlled);
        let cluster = cluster(&[
            plain_node("a"),
            running_pod("db-0", "a", &replica),
            running_pod("db-1", "a", &replica),
            running_pod("other", "a", &requesting_cpu("1")),
        ]);
        for (kind, name, expected) in [
            ("StatefulSet", "absent", (1, 3)),
            ("Pod", "absent", (1, 3)),
            ("Pod", "db-1", (2, 2)),
            ("StatefulSet", "db", (3, 1)),
        ] {
            let simulation = without(kind, name, &cluster);
            assert_eq!(
                simulation.removed_pods(&cluster.pods).next().is_some(),
                name != "absent"
            );
            assert_eq!(
                free_cpus_and_pods(&cluster, &simulation),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn an_added_pod_takes_its_requests() {
        let cluster = cluster(&[plain_node("a")]);
        let added = PodInfo::of(
            &model_pod(&pod("added", &requesting_cpu("3"))),
            crate::model::KubeVersion::ASSUMED,
        );
        let mut simulation = Simulation::default();
        simulation.added.push((0, Arc::new(added)));
        assert_eq!(free_cpus_and_pods(&cluster, &simulation), (1, 1));
    }

    #[test]
    fn a_host_port_comes_and_goes_with_its_pod() {
        let port = using_port(80, "TCP");
        let cluster = cluster(&[plain_node("a"), running_pod("old", "a", &port)]);
        assert!(!is_feasible(&cluster, &Simulation::default(), &port));

        let mut simulation = without("Pod", "old", &cluster);
        assert!(is_feasible(&cluster, &simulation, &port));

        let added = PodInfo::of(
            &model_pod(&pod("added", &port)),
            crate::model::KubeVersion::ASSUMED,
        );
        simulation.added.push((0, Arc::new(added)));
        assert!(!is_feasible(&cluster, &simulation, &port));
    }
}
