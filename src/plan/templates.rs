//! The nodes that could be added: those of the known pools, and copies of the nodes that exist.
//!
//! Like cluster-autoscaler's template nodes, each starts with the pods that DaemonSets would put there.

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc};

use foldhash::HashMap;
use itertools::Itertools;

use super::pool_labels;
use crate::{
    decide::{Evaluator, PreparedWorkload, SimulatedScheduler},
    index::{IndexedPod, NodeId, NodeSet},
    model::{
        Amounts, CPU, EPHEMERAL_STORAGE, Labels, MEMORY, Name, Node, Owner, PODS, PodInfo, Pool,
        Taint, label,
    },
    price::Pricer,
};

/// The most templates that are tried for one pod.
const MAX_TEMPLATES: usize = 256;
/// The kubelet's default `maxPods`.
const DEFAULT_POD_SLOTS: i64 = 110;
/// Stands for an amount that nothing bounds. It leaves room for the scores' arithmetic.
const UNBOUNDED: i64 = i64::MAX / 1000;

/// What a new node is like.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeSource {
    Pool(Name),
    /// A pool whose autoscaler chooses each node's size, and that has no suitable node to go by.
    PoolOfUnknownSize(Name),
    Node(Name),
}

impl NodeSource {
    pub fn is_pool(&self) -> bool {
        self.pool().is_some()
    }

    pub fn pool(&self) -> Option<&Name> {
        match self {
            Self::Pool(pool) | Self::PoolOfUnknownSize(pool) => Some(pool),
            Self::Node(_) => None,
        }
    }
}

/// A node that could be added.
pub struct NodeTemplate {
    pub source: NodeSource,
    /// For a pool, the labels that the node must have besides those that all its nodes have.
    pub chosen_labels: Labels,
    pub hourly: Option<f64>,
    pub node: Node,
    /// The node whose DaemonSets it has.
    daemons_of: Option<NodeId>,
}

/// Makes templates, and adds nodes from them.
pub struct NodeTemplates<'a> {
    evaluator: Evaluator<'a>,
    pricer: Pricer<'a>,
    /// Each with one of its nodes, if it has any.
    pools: Vec<(&'a Pool, Option<NodeId>)>,
    /// The DaemonSets that are being applied. Of the others, only their pods are known.
    daemon_sets: Vec<Rc<PreparedWorkload>>,
    /// By node id, a number that is the same for the nodes of one pool, price and size.
    sizes: OnceCell<Vec<usize>>,
    daemons_everywhere: OnceCell<Vec<IndexedPod<'a>>>,
}

impl<'a> NodeTemplates<'a> {
    /// `daemon_sets` are those that replace or join the DaemonSets of the evaluator's cluster.
    pub fn new(
        evaluator: Evaluator<'a>,
        pricer: Pricer<'a>,
        daemon_sets: Vec<Rc<PreparedWorkload>>,
    ) -> Self {
        let nodes = &evaluator.cluster.nodes;
        let pools = evaluator
            .config
            .pools
            .iter()
            .chain(evaluator.cluster.objects.pools());
        let can_grow = |pool: &&Pool| !pool.is_paused();
        let first_node = |pool: &Pool| {
            nodes
                .sorted_by_name(nodes.all())
                .find(|id| pool.has_node(nodes.get(*id)))
        };
        Self {
            evaluator,
            pricer,
            pools: pools
                .filter(can_grow)
                .map(|pool| (pool, first_node(pool)))
                .collect(),
            daemon_sets,
            sizes: OnceCell::new(),
            daemons_everywhere: OnceCell::new(),
        }
    }

    pub fn has_pools(&self) -> bool {
        !self.pools.is_empty()
    }

    /// The pools that can add nodes.
    pub(super) fn pools(&self) -> impl Iterator<Item = &'a Pool> {
        self.pools.iter().map(|(pool, _)| *pool)
    }

    pub(super) fn without_pools(&self, is_left_out: impl Fn(&Pool) -> bool) -> Self {
        let others = self.pools.iter().filter(|(pool, _)| !is_left_out(pool));
        Self {
            pools: others.copied().collect(),
            daemon_sets: self.daemon_sets.clone(),
            sizes: OnceCell::new(),
            daemons_everywhere: self.daemons_everywhere.clone(),
            ..*self
        }
    }

    pub(super) fn existing_nodes(&self) -> &'a NodeSet {
        self.evaluator.cluster.nodes.all()
    }

    /// The templates that may suit a pod. `suitable` are the nodes that would take it if they were empty.
    pub(super) fn for_pod(
        &self,
        prepared: &PreparedWorkload,
        suitable: &NodeSet,
    ) -> Vec<NodeTemplate> {
        let nodes = &self.evaluator.cluster.nodes;
        let spec = &prepared.pod().spec;
        let mut templates = Vec::new();
        for (pool, member) in &self.pools {
            let choices = pool_labels::choices(pool, spec, nodes).into_iter();
            templates.extend(
                choices.map(|labels| self.of_pool(pool, *member, labels, prepared.requests())),
            );
        }

        let keys = spec
            .required_topology_keys()
            .filter(|key| *key != label::HOSTNAME)
            .unique()
            .collect_vec();
        let domains_of = |id: NodeId| {
            let labels = keys
                .iter()
                .filter_map(|key| Some(((*key).clone(), nodes.get(id).labels.get(key)?.clone())));
            labels.collect::<Labels>()
        };
        // Nobody adds a node of the control plane for a workload that others would take.
        let workers = suitable.difference(&nodes.labels().with_key(label::CONTROL_PLANE));
        let suitable = if workers.is_empty() {
            suitable
        } else {
            &workers
        };
        let sizes = self.sizes.get_or_init(|| self.number_sizes());
        let distinct = nodes
            .sorted_by_name(suitable)
            .unique_by(|id| (sizes[*id], domains_of(*id)));
        templates.extend(
            distinct
                .take(MAX_TEMPLATES)
                .map(|id| self.copy_of(id, domains_of(id))),
        );
        templates
    }

    fn of_pool(
        &self,
        pool: &Pool,
        member: Option<NodeId>,
        chosen_labels: Labels,
        requests: &Amounts,
    ) -> NodeTemplate {
        let mut labels = pool_labels::fixed(pool);
        labels.extend(chosen_labels.clone());
        let mut allocatable = pool.max_allocatable.clone();
        allocatable.insert_if_absent(PODS, || DEFAULT_POD_SLOTS);
        let requested = requests.keys().map(Name::as_str);
        for resource in requested.chain([CPU, MEMORY, EPHEMERAL_STORAGE]) {
            allocatable.insert_if_absent(resource, || pool.max_of(resource).unwrap_or(UNBOUNDED));
        }
        let name = pool.name.clone();
        NodeTemplate {
            source: if pool.has_known_size() {
                NodeSource::Pool(name)
            } else {
                NodeSource::PoolOfUnknownSize(name)
            },
            chosen_labels,
            hourly: self.pricer.pool(pool, requests).map(|price| price.hourly),
            node: Node {
                labels,
                taints: self.lasting(&pool.taints).collect(),
                allocatable,
                ..Node::default()
            },
            daemons_of: member,
        }
    }

    fn copy_of(&self, id: NodeId, domains: Labels) -> NodeTemplate {
        let original = self.evaluator.cluster.nodes.get(id);
        let (source, chosen_labels) = match self.unsized_pool_of(original) {
            Some(pool) => (NodeSource::Pool(pool.name.clone()), domains),
            None => (NodeSource::Node(original.name.clone()), Labels::new()),
        };
        let mut node = Node {
            taints: self.lasting(&original.taints).collect(),
            cordoned: false,
            unready: false,
            created: None,
            images: [].into(),
            ..original.clone()
        };
        node.labels.retain(|_, value| *value != original.name);
        NodeTemplate {
            source,
            chosen_labels,
            hourly: self.pricer.node(original).map(|price| price.hourly),
            node,
            daemons_of: Some(id),
        }
    }

    /// A pool that does not give its nodes' size adds nodes like those that it has.
    fn unsized_pool_of(&self, node: &Node) -> Option<&'a Pool> {
        self.pools()
            .find(|pool| !pool.has_known_size() && pool.has_node(node))
    }

    fn lasting(&self, taints: &[Taint]) -> impl Iterator<Item = Taint> {
        let transient = &self.evaluator.config.transient_taints;
        taints
            .iter()
            .filter(|taint| !taint.has_transient_key(transient))
            .cloned()
    }

    /// Nodes of one machine type differ by a few megabytes, which must not make each a template.
    fn number_sizes(&self) -> Vec<usize> {
        let nodes = &self.evaluator.cluster.nodes;
        let mut numbers = HashMap::default();
        let mut by_node = vec![0; nodes.id_bound()];
        for id in nodes.all().iter() {
            let node = nodes.get(id);
            let amounts =
                node.allocatable
                    .iter()
                    .map(|(resource, amount)| match resource.as_str() {
                        CPU => (resource, amount / 250),
                        MEMORY | EPHEMERAL_STORAGE => (resource, amount >> 29),
                        _ => (resource, *amount),
                    });
            let price = self.pricer.node(node).map(|price| price.hourly.to_bits());
            let pool = self.unsized_pool_of(node).map(|pool| &pool.name);
            let unused = numbers.len();
            by_node[id] = *numbers
                .entry((pool, price, amounts.collect_vec()))
                .or_insert(unused);
        }
        by_node
    }

    /// Adds a node for each template, with the pods of every DaemonSet, and returns their ids.
    pub(super) fn add(
        &self,
        scheduler: &mut SimulatedScheduler<'_>,
        templates: &[Rc<NodeTemplate>],
    ) -> Vec<NodeId> {
        self.add_with(scheduler, templates, &self.daemon_sets)
    }

    /// The same without the DaemonSets that are being applied, which are yet to be placed.
    pub(super) fn add_before_release(
        &self,
        scheduler: &mut SimulatedScheduler<'_>,
        templates: &[Rc<NodeTemplate>],
    ) {
        self.add_with(scheduler, templates, &[]);
    }

    fn add_with(
        &self,
        scheduler: &mut SimulatedScheduler<'_>,
        templates: &[Rc<NodeTemplate>],
        daemon_sets: &[Rc<PreparedWorkload>],
    ) -> Vec<NodeId> {
        let pods = &self.evaluator.cluster.pods;
        let mut ids = Vec::new();
        for template in templates {
            let simulation = &mut scheduler.simulation;
            // No real node has parentheses in its name.
            let number = simulation.cluster().nodes.all().len();
            let name = Name::from(format!("(new node {number:06})"));
            let mut node = template.node.clone();
            node.labels.insert(label::HOSTNAME.into(), name.clone());
            node.name = name;
            let id = simulation.add_node(node);
            for pod in self.running_daemons(template) {
                simulation.add_replica(id, &pods.labels_of(pod.id), pod.info);
            }
            ids.push(id);
        }
        let added = ids.iter().copied().collect();
        for daemon_set in daemon_sets {
            scheduler.place_on_each(daemon_set, &added);
        }
        ids
    }

    /// Mirror pods, and the pods of the DaemonSets that are not being applied. With no node to go by,
    /// they are those that every node has.
    fn running_daemons(&self, template: &NodeTemplate) -> Vec<IndexedPod<'a>> {
        if let Some(original) = template.daemons_of {
            let pods = self.evaluator.cluster.pods.on_node(original);
            return pods
                .filter(|pod| self.is_staying_daemon(pod.info))
                .collect();
        }
        let everywhere = self
            .daemons_everywhere
            .get_or_init(|| self.daemons_on_every_node());
        let tolerates_all = |pod: &IndexedPod<'_>| {
            let mut taints = template.node.taints.iter();
            !taints.any(|taint| taint.blocks_scheduling(&pod.info.tolerations))
        };
        everywhere.iter().copied().filter(tolerates_all).collect()
    }

    fn is_staying_daemon(&self, pod: &PodInfo) -> bool {
        let mut owners = pod.controller.iter();
        pod.is_daemon_or_mirror
            && !pod.deleting
            && !owners.any(|owner| is_among(&self.daemon_sets, &pod.namespace, owner))
    }

    /// One pod of each such DaemonSet that is on every node which it tolerates.
    fn daemons_on_every_node(&self) -> Vec<IndexedPod<'a>> {
        let cluster = self.evaluator.cluster;
        let mut by_owner: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pod in cluster
            .pods
            .iter()
            .filter(|pod| self.is_staying_daemon(pod.info))
        {
            if let Some(owner) = pod
                .info
                .controller
                .as_ref()
                .filter(|owner| owner.kind == "DaemonSet")
            {
                by_owner
                    .entry((&pod.info.namespace, owner))
                    .or_default()
                    .push(pod);
            }
        }
        let samples = by_owner.into_values().filter_map(|pods| {
            let sample = *pods.iter().min_by_key(|pod| pod.name)?;
            let mut without = cluster
                .nodes
                .all()
                .difference(&pods.iter().map(|pod| pod.node).collect());
            for (taint, nodes) in cluster.nodes.taints() {
                if taint.blocks_scheduling(&sample.info.tolerations) {
                    nodes.remove_from(&mut without);
                }
            }
            without.is_empty().then_some(sample)
        });
        samples.collect()
    }
}

fn is_among(workloads: &[Rc<PreparedWorkload>], namespace: &Name, owner: &Owner) -> bool {
    workloads.iter().any(|prepared| {
        let workload = &prepared.workload;
        workload.metadata.namespace == *namespace && workload.as_owner() == *owner
    })
}
