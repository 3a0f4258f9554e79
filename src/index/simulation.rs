//! A cluster as it would be if some pods were placed or removed, or some nodes changed.

use std::{borrow::Cow, mem, sync::Arc};

use super::{Cluster, NodeId, PodId, PodSet, Pods};
use crate::{
    model::{
        AssignedPod, Autoscaler, Kind, Labels, Name, Node, Object, ObjectKey, PlannedClaim,
        PodInfo, Pool,
    },
    work::charge,
};

/// The steps for putting a pod into the tables, or taking it out, besides those for its requests.
const STEPS_PER_POD: usize = 40;
const STEPS_PER_LABEL: usize = 12;

/// A copy of a cluster that can be changed, and that the rules read as they read any cluster.
///
/// It shares with the original whatever it has not changed. So making one takes about a
/// microsecond, whatever the cluster's size, and the original stays as it is.
#[derive(Debug)]
pub struct Simulation(Cluster);

/// For the only user of a cluster. Changes then need no copy at all.
impl From<Cluster> for Simulation {
    fn from(cluster: Cluster) -> Self {
        Self(cluster)
    }
}

impl Simulation {
    pub fn of(cluster: &Cluster) -> Self {
        charge(100);
        Self(cluster.shallow_copy())
    }

    /// The cluster with the changes so far. Its nodes and pods have their ids from the original.
    pub fn cluster(&self) -> &Cluster {
        &self.0
    }

    /// Adds, replaces or deletes a node. Its pods stay.
    pub fn set_node(&mut self, name: &Name, node: Option<Node>) {
        self.0.nodes.set(name, node);
    }

    /// Adds a node, whose name must be new, and returns its id.
    pub fn add_node(&mut self, node: Node) -> NodeId {
        let name = node.name.clone();
        self.set_node(&name, Some(node));
        self.0.nodes.reserve_id(&name)
    }

    /// Adds, replaces or deletes one of Karpenter's NodePools.
    pub fn set_node_pool(&mut self, name: &Name, pool: Option<Pool>) {
        let key = ObjectKey::new(Kind::NodePool, "", name.clone());
        let objects = Arc::make_mut(&mut self.0.objects);
        match pool {
            Some(pool) => objects.insert(&key, Object::Pool(Box::new(pool))),
            None => objects.remove(&key),
        }
    }

    /// Takes an autoscaler to add no nodes but those of the known pools.
    pub fn forget_autoscaler(&mut self, autoscaler: Autoscaler) {
        let evidence = self.0.autoscaler_evidence.iter();
        let of_others = evidence.filter(|(shown, _)| **shown != autoscaler);
        let of_others = of_others.map(|(shown, keys)| (*shown, keys.clone()));
        self.0.autoscaler_evidence = Arc::new(of_others.collect());
    }

    /// Forgets every pod at once, but not the room that it takes.
    pub fn forget_pods(&mut self) {
        self.0.pods = Pods::default();
        self.0.nominated_pods = Pods::default();
    }

    /// Takes pods off their nodes, but not off their resource claims, as preemption sees it.
    pub fn remove_pods(&mut self, pods: &PodSet) {
        for id in pods.iter() {
            // A pod whose node is gone counts nowhere.
            if self.0.nodes.all().contains(self.0.pods.get(id).node) {
                charge(STEPS_PER_POD);
                self.0.remove_bound_pod(id);
            }
        }
    }

    /// Takes pods off their nodes and their resource claims.
    pub fn delete_pods(&mut self, pods: &PodSet) {
        for id in pods.iter() {
            let pod = self.0.pods.get(id);
            self.release_claims(&pod.info.namespace.clone(), &pod.name.clone());
        }
        self.remove_pods(pods);
    }

    /// Deletes pods whose kubelet cannot be reached. They stay as Terminating, which a topology spread
    /// does not count but pod affinity does.
    pub fn mark_deleting(&mut self, pods: &PodSet) {
        self.0.pods.mark_deleting(pods);
    }

    /// Adds a pod that has no name yet.
    pub fn add_replica(&mut self, node: NodeId, labels: &Labels, info: &PodInfo) -> PodId {
        charge(STEPS_PER_POD + STEPS_PER_LABEL * labels.len());
        self.0.nodes.count_bound_pod(node, info, 1);
        let pods = &mut self.0.pods;
        pods.insert(&Name::default(), node, labels, Cow::Borrowed(info))
    }

    /// Gives volumes and resource claims to a replica that was added.
    pub fn reserve_for_replica(
        &mut self,
        namespace: &Name,
        volumes: Vec<Name>,
        claims: &[PlannedClaim],
    ) {
        if !volumes.is_empty() {
            Arc::make_mut(&mut self.0.assumed)
                .bound_volumes
                .extend(volumes);
        }
        self.reserve_claims(namespace, &Name::default(), claims);
    }

    /// Puts a pod where `placed` says, with its resource claims, or takes it out of the cluster.
    pub fn move_pod(&mut self, key: &ObjectKey, placed: Option<AssignedPod>) {
        self.release_claims(&key.namespace, &key.name);
        if let Some(pod) = &placed {
            self.reserve_claims(&key.namespace, &key.name, &pod.planned_claims);
        }
        self.0.set_pod(key, placed);
        self.store_claims_if_unshared();
    }

    fn release_claims(&mut self, namespace: &Name, pod: &Name) {
        let Cluster {
            assumed, objects, ..
        } = &mut self.0;
        for claim in assumed.claims_of(objects, namespace, pod) {
            Arc::make_mut(assumed).release(objects, namespace, pod, claim);
        }
    }

    fn reserve_claims(&mut self, namespace: &Name, pod: &Name, claims: &[PlannedClaim]) {
        for claim in claims {
            Arc::make_mut(&mut self.0.assumed).reserve(&self.0.objects, namespace, pod, claim);
        }
    }

    /// Every search for devices reads all the assumed claims, so a long simulation keeps them few.
    fn store_claims_if_unshared(&mut self) {
        let Some(objects) = Arc::get_mut(&mut self.0.objects) else {
            return;
        };
        let assumed = Arc::make_mut(&mut self.0.assumed);
        assumed.claims_by_pod.clear();
        for (key, claim) in mem::take(&mut assumed.claims) {
            objects.insert(&key, Object::ResourceClaim(Box::new(claim)));
        }
    }
}
