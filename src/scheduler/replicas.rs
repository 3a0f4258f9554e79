//! What can be told about the replicas of a pod without running the filters for each.

use foldhash::HashMap;

use super::{
    Constraint, FilterContext, Fit,
    filter::{
        Obstacle,
        pod_affinity::{self, PodAffinityViolation},
        spread::{self, Skew, SpreadViolationKind},
    },
};
use crate::{
    index::{Column, IndexKey, NodeId, NodeSet},
    model::{LabelSelector, Name, PodAffinityTerm, PodInfo, PodSpec, VolumeSource, label},
    work,
};

/// Whether one replica affects another only by the resources that it takes.
pub fn are_independent(spec: &PodSpec) -> bool {
    spec.required_pod_affinity().is_empty()
        && spec.required_pod_anti_affinity().is_empty()
        && spec.required_topology_spread().next().is_none()
        && spec.host_ports().next().is_none()
        && !uses_storage(spec)
}

/// Whether the pod has a volume that some filter looks at.
pub fn uses_storage(spec: &PodSpec) -> bool {
    let mut volumes = spec.volumes.iter();
    volumes.any(|volume| volume.source != VolumeSource::Other)
}

/// How many replicas each node has the resources for.
pub struct Room<'a> {
    /// For each resource: the pod's request, what is free, and what nominated pods will take.
    resources: Vec<(i64, &'a Column, HashMap<NodeId, i128>)>,
}

impl<'a> Room<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let context = if context.bypasses_scheduler() {
            context
        } else {
            context.with_nominees()
        };
        let resources = context.requested().map(|(resource, amount)| {
            let free = &context.nodes().resource(resource).free;
            (amount, free, context.reserved(resource))
        });
        Self {
            resources: resources.collect(),
        }
    }

    /// The node must be feasible. It then takes at least one replica, even if its kubelet drops a
    /// request.
    pub fn on(&self, node: NodeId) -> usize {
        work::charge(self.resources.len());
        let mut room = usize::MAX;
        for (amount, free, reserved) in &self.resources {
            let left = i128::from(free.get(node)) - reserved.get(&node).unwrap_or(&0);
            let replicas = i64::try_from(left).unwrap_or(0) / amount;
            room = room.min(usize::try_from(replicas).unwrap_or(0));
        }
        room.max(1)
    }
}

/// The nodes that are left for the next replica, as replicas are placed. Each placement updates only
/// the node and the domains that it touches.
pub struct RemainingNodes<'a> {
    context: FilterContext<'a>,
    /// The nodes that pass every filter but that of skew. A skew may pass again later.
    open: NodeSet,
    room: Room<'a>,
    placed: HashMap<NodeId, usize>,
    /// The topology keys over which a replica's anti-affinity keeps the others away.
    exclusive_keys: Vec<&'a Name>,
    /// Each hard spread constraint, with whether it counts the replicas.
    skews: Vec<(Skew<'a>, bool)>,
}

impl<'a> RemainingNodes<'a> {
    /// `None` if a replica may affect the next in some other way, or differ from it, so that only the
    /// filters can tell. Replicas that `are_numbered` differ in their labels.
    pub fn new(fit: &Fit<'a>, are_numbered: bool) -> Option<Self> {
        let context = fit.context;
        let spec = &context.pod.spec;
        if !spec.required_pod_affinity().is_empty()
            || uses_storage(spec)
            || fit.needs_devices()
            || (context.bypasses_scheduler() && !are_independent(spec))
            || (are_numbered && is_any_rule_by_ordinal(context))
        {
            return None;
        }

        let mut open = fit.considered.clone();
        for rejection in &fit.rejections {
            let is_skew = matches!(
                &rejection.constraint,
                Constraint::TopologySpread(violation) if violation.kind == SpreadViolationKind::Skew
            );
            if !is_skew {
                open.subtract(&rejection.nodes);
            }
        }
        let terms = spec.required_pod_anti_affinity().iter();
        let exclusive = terms.filter(|term| pod_affinity::selects_own_pod(context, term));
        let skews = spec.required_topology_spread().map(|(_, constraint)| {
            let skew = Skew::new(
                context.with_nominees(),
                constraint,
                fit.counted_by(constraint),
            );
            (skew, spread::counts_replicas(context, constraint))
        });
        Some(Self {
            context,
            open,
            room: Room::new(context),
            placed: HashMap::default(),
            exclusive_keys: exclusive.map(|term| &term.topology_key).collect(),
            skews: skews.collect(),
        })
    }

    /// Every node that a replica may yet fit.
    pub fn candidates(&self) -> &NodeSet {
        &self.open
    }

    /// The nodes that the next replica fits.
    pub fn feasible(&self) -> NodeSet {
        let mut feasible = self.open.clone();
        for (skew, _) in &self.skews {
            feasible.subtract(&skew.exceeded_on());
        }
        feasible
    }

    /// Whether so many pods fit, of this revision or the next, because each can have a node to itself
    /// and rules out no other.
    pub fn has_a_node_for_each_of(&self, pods: usize) -> bool {
        let labels = self.context.nodes().labels();
        let reaches_other_nodes = |term: &PodAffinityTerm| {
            let mut in_larger_domains = labels.with_key(&term.topology_key);
            in_larger_domains.subtract(&labels.with_unique_value(&term.topology_key));
            in_larger_domains.intersects(&self.open)
        };
        let mut terms = self.context.pod.spec.required_pod_anti_affinity().iter();
        let can_keep_even = match self.skews.as_slice() {
            [] => true,
            [(skew, counts_replicas)] => {
                *counts_replicas && skew.always_has_a_node(&self.open, pods)
            }
            _ => false,
        };
        can_keep_even && self.open.len() >= pods && !terms.any(reaches_other_nodes)
    }

    /// Counts a replica as running on a feasible node.
    pub fn place(&mut self, node: NodeId) {
        let placed = self.placed.entry(node).or_default();
        *placed += 1;
        let has_host_port = self.context.pod.spec.host_ports().next().is_some();
        if has_host_port || *placed >= self.room.on(node) {
            self.open.set(node, false);
        }
        for key in &self.exclusive_keys {
            if let Some(domain) = self.context.nodes().domain(node, key) {
                domain.remove_from(&mut self.open);
            }
        }
        for (skew, counts_replicas) in &mut self.skews {
            if *counts_replicas {
                skew.add_peers(node, 1);
            }
        }
    }
}

/// Whether a rule of the pod, or one of another pod that may apply to it, tests a pod's number.
fn is_any_rule_by_ordinal(context: FilterContext<'_>) -> bool {
    let spec = &context.pod.spec;
    let of_terms = spec
        .required_pod_anti_affinity()
        .iter()
        .map(|term| &term.selector);
    let of_spread = spec
        .required_topology_spread()
        .map(|(_, spread)| &spread.selector);
    let mut selectors = of_terms.chain(of_spread).flatten();
    let may_apply = |other: &PodInfo| {
        let mut terms = other.anti_affinity.iter();
        other.namespace == context.pod.metadata.namespace
            || !terms.all(PodAffinityTerm::applies_only_to_own_namespace)
    };
    let others = context
        .with_nominees()
        .existing_pods([IndexKey::AntiAffinityByOrdinal], may_apply);
    selectors.any(LabelSelector::tests_an_ordinal) || !others.is_empty()
}

/// Whether the pod conflicts with another pod on every possible node.
pub fn conflicts_everywhere(fit: &Fit<'_>, can_add_nodes: bool) -> bool {
    let mut remaining = fit.feasible_if_empty.clone();
    for rejection in &fit.rejections {
        let is_repelled = matches!(
            rejection.constraint,
            Constraint::PodAffinity(PodAffinityViolation::ExistingPodsAntiAffinity)
        );
        // This one rejection stands for many terms, of which only some reach beyond a node.
        if is_repelled && can_add_nodes {
            let repelled = pod_affinity::repelled_from(fit.context, |key| key != label::HOSTNAME);
            remaining.subtract(&repelled);
            continue;
        }
        let counts = match rejection.constraint.obstacle() {
            Obstacle::ConflictBeyondNode => true,
            Obstacle::ConflictOnNode => !can_add_nodes,
            Obstacle::Full | Obstacle::Unresolvable => false,
        };
        if counts {
            remaining.subtract(&rejection.nodes);
        }
    }
    remaining.is_empty() && !fit.feasible_if_empty.is_empty()
}
