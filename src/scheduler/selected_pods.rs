//! The pods that a selector selects. They may be all the pods of the cluster, so the filters ask for
//! their nodes, and visit no more pods than that takes.

use super::{ExistingPod, FilterContext};
use crate::{
    index::{IndexKey, Namespaces, NodeId, NodeSet, PodSet},
    model::LabelSelector,
};

/// From this many pods on, it is cheaper to go by their nodes.
const MANY_PODS: usize = 256;

/// Some of the pods that count in a context.
#[derive(Clone)]
pub struct SelectedPods<'a> {
    context: FilterContext<'a>,
    bound: PodSet,
    nominated: PodSet,
}

impl<'a> SelectedPods<'a> {
    pub(super) fn none(context: FilterContext<'a>) -> Self {
        Self {
            context,
            bound: PodSet::default(),
            nominated: PodSet::default(),
        }
    }

    pub(super) fn by(
        context: FilterContext<'a>,
        selector: &LabelSelector,
        namespaces: Namespaces<'_>,
    ) -> Self {
        let mut selected = Self::none(context);
        selected.bound = context.cluster.pods.selected(selector, namespaces);
        if context.includes_nominated_pods {
            let nominated = &context.cluster.nominated_pods;
            selected.nominated = nominated.selected(selector, namespaces);
        }
        selected
    }

    /// The pods of the context's own namespace that a selector selects.
    pub(super) fn in_own_namespace(context: FilterContext<'a>, selector: &LabelSelector) -> Self {
        let namespace = std::slice::from_ref(&context.pod.metadata.namespace);
        Self::by(context, selector, Namespaces::Listed(namespace))
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        Self {
            context: self.context,
            bound: self.bound.intersection(&other.bound),
            nominated: self.nominated.intersection(&other.nominated),
        }
    }

    pub(super) fn union_with(&mut self, other: &Self) {
        self.bound.union_with(&other.bound);
        self.nominated.union_with(&other.nominated);
    }

    /// These pods, and the bound ones that have the same controller as the context's pod.
    pub(super) fn with_siblings(mut self) -> Self {
        let own = &self.context.pod.metadata;
        let pods = &self.context.cluster.pods;
        if let Some(controller) = &own.controller {
            let owned = pods.with_key(IndexKey::Owner(own.namespace.clone(), controller.clone()));
            let siblings = owned
                .iter()
                .filter(|id| pods.get(*id).info.controller == own.controller);
            self.bound.union_with(&siblings.collect());
        }
        self
    }

    /// Those that are in the namespace of the context's pod.
    pub fn of_own_namespace(&self) -> Self {
        self.intersection(&Self::in_own_namespace(
            self.context,
            &LabelSelector::default(),
        ))
    }

    /// If they are many, only those on the first of `nodes`, by name, that has any. A message needs no
    /// more than that to name one.
    pub fn sample_on(mut self, nodes: &NodeSet) -> Self {
        let cluster = self.context.cluster;
        if self.bound.len() > MANY_PODS
            && let Some(node) = cluster
                .nodes
                .sorted_by_name(&self.nodes().intersection(nodes))
                .next()
        {
            let on_node = cluster.pods.on_node(node).map(|pod| pod.id);
            self.bound = on_node.filter(|id| self.bound.contains(*id)).collect();
            self.nominated = PodSet::default();
        }
        self
    }

    /// Those that have no `deletionTimestamp`.
    pub(super) fn not_deleting(mut self) -> Self {
        let cluster = self.context.cluster;
        cluster.pods.subtract_deleting(&mut self.bound);
        cluster
            .nominated_pods
            .subtract_deleting(&mut self.nominated);
        self
    }

    pub(super) fn only_nominees(self) -> Self {
        Self {
            bound: PodSet::default(),
            ..self
        }
    }

    /// Each pod, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = ExistingPod<'a>> {
        let context = self.context;
        let bound = self.bound.iter().map(|id| context.cluster.pods.get(id));
        let bound = bound.filter(move |pod| context.has_node(pod.node));
        bound.map(ExistingPod::bound).chain(self.nominees())
    }

    /// Each pod that is only nominated for its node.
    pub(super) fn nominees(&self) -> impl Iterator<Item = ExistingPod<'a>> {
        let context = self.context;
        let nominated = self.nominated.iter();
        nominated
            .map(|id| context.cluster.nominated_pods.get(id))
            .filter(move |pod| context.yields_to(*pod))
            .map(ExistingPod::nominated)
    }

    /// The nodes to which any of the pods is bound.
    pub(super) fn nodes(&self) -> NodeSet {
        let mut nodes = self.context.cluster.pods.nodes_of(&self.bound);
        nodes.intersect_with(self.context.nodes().all());
        nodes
    }

    /// Nodes, each with a number of the pods that are bound to it. A node may come several times.
    pub(super) fn counts_by_node(&self) -> Vec<(NodeId, u32)> {
        let context = self.context;
        let nodes = context.cluster.pods.node_of_each(&self.bound);
        let mut counts: Vec<_> = if self.bound.len() < MANY_PODS {
            nodes.map(|node| (node, 1)).collect()
        } else {
            let mut by_node = vec![0; context.nodes().id_bound()];
            for node in nodes {
                by_node[node] += 1;
            }
            let by_node = by_node.into_iter().enumerate();
            by_node.filter(|(_, pods)| *pods > 0).collect()
        };
        counts.retain(|(node, _)| context.has_node(*node));
        counts
    }
}
