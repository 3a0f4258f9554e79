//! Where a pod fits. Each rule of kube-scheduler has a file, and names every node that it rejects: the scheduler stops
//! at a node's first failure, and so lets a passing reason hide a lasting one.

mod cordon;
mod demand;
pub mod diagnosis;
mod node_affinity;
mod node_name;
mod report;
mod resources;
mod taints;

pub use self::{
    demand::{Clause, Demand, Origin, Rule},
    report::Report,
};
use crate::{
    index::{Cluster, NodeSet, Nodes},
    model::{Amounts, Config, Pod},
};

/// A pod, and what it is weighed against.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub pod: &'a Pod,
    pub requests: &'a Amounts,
    pub cluster: &'a Cluster,
    pub config: &'a Config,
}

/// The nodes that fail one demand.
#[derive(Clone, Debug)]
pub struct Rejection<'a> {
    pub demand: Demand<'a>,
    pub nodes: NodeSet,
    /// Those that would fail it in an empty and healthy cluster too.
    pub lasting: NodeSet,
}

#[derive(Clone)]
pub struct Fit<'a> {
    pub question: Question<'a>,
    /// In the scheduler's order.
    pub rejections: Vec<Rejection<'a>>,
    /// The nodes that may be offered at all.
    pub offered: NodeSet,
    /// Those that no lasting reason rejects.
    pub possible: NodeSet,
    /// Those that pass every rule now.
    pub feasible: NodeSet,
}

#[derive(Default)]
struct Rejections<'a>(Vec<Rejection<'a>>);

impl<'a> Rejections<'a> {
    fn push(&mut self, demand: Demand<'a>, nodes: NodeSet, lasting: NodeSet) {
        if !nodes.is_empty() {
            self.0.push(Rejection { demand, nodes, lasting });
        }
    }

    fn passing(&mut self, demand: Demand<'a>, nodes: NodeSet) {
        self.push(demand, nodes, NodeSet::default());
    }

    fn lasting(&mut self, demand: Demand<'a>, nodes: NodeSet) {
        self.push(demand, nodes.clone(), nodes);
    }
}

impl<'a> Question<'a> {
    pub fn nodes(&self) -> &'a Nodes {
        &self.cluster.nodes
    }

    /// A pod with `nodeName` bypasses the scheduler, and only that node's kubelet judges it.
    pub fn is_for_kubelet(&self) -> bool {
        self.pod.spec.node_name.is_some()
    }

    pub fn fit(self) -> Fit<'a> {
        let mut found = Rejections::default();
        cordon::reject(self, &mut found);
        node_name::reject(self, &mut found);
        taints::reject(self, &mut found);
        node_affinity::reject(self, &mut found);
        resources::reject(self, &mut found);
        let mut rejections = found.0;
        rejections.sort_by_key(|rejection| rejection.demand.rule());

        let mut offered = self.nodes().all().clone();
        self.config.ignore_nodes.iter().filter_map(|name| self.nodes().id(name)).for_each(|id| offered.set(id, false));
        let (mut possible, mut feasible) = (offered.clone(), offered.clone());
        for rejection in &rejections {
            possible.remove(&rejection.lasting);
            feasible.remove(&rejection.nodes);
        }
        Fit { question: self, rejections, offered, possible, feasible }
    }
}
