//! `DynamicResources`: devices for all the pod's claims. `scheduler/devices` has the search.

use std::{borrow::Cow, collections::BTreeSet};

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    index::{NodeId, NodeSet},
    model::{KubeVersion, Name, PlannedClaim},
    scheduler::{
        FilterContext,
        devices::{
            self, AllocationError, Allocator, Availability, ClaimOrigin, ClaimProblem, Demand,
            Doubt, Outcome, UnreadyClaim,
        },
    },
    work,
};

/// Why the pod gets no devices on a node.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceFailure<'a> {
    Unready(UnreadyClaim<'a>),
    /// The search met an error on some node, so the scheduler takes none.
    Error(ClaimOrigin<'a>, AllocationError),
    /// The node has suitable devices, but other claims hold them.
    InUse,
    /// It has none, but may get some: a driver is at work on a pool, or has yet to begin.
    Unpublished,
    /// The same, where a pool is invalid.
    InvalidPool,
    /// Its devices would not do even if all were free.
    Unsuitable,
    /// The claim holds devices that the node cannot reach.
    AllocatedElsewhere(ClaimOrigin<'a>),
}

/// What the filter learns besides the nodes that it rejects.
#[derive(Clone, Default)]
pub struct DeviceFindings {
    /// Why some node that is not rejected may have no devices for the pod all the same.
    pub doubt: Option<Doubt>,
    /// The raw score by node id. It is empty unless a request has alternatives.
    pub scores: Vec<i64>,
}

impl DeviceFailure<'_> {
    /// Whether a new node would fail in the same way.
    pub fn stops_every_node(&self) -> bool {
        matches!(
            self,
            Self::Unready(_) | Self::Error(..) | Self::AllocatedElsewhere(_)
        )
    }
}

impl Failure for DeviceFailure<'_> {
    fn plugin(&self) -> FilterPlugin {
        match self {
            Self::Unready(_) => FilterPlugin::PreFilter,
            _ => FilterPlugin::DynamicResources,
        }
    }

    /// The scheduler reports nothing for a claim that it waits for, and more words for an error.
    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        match self {
            Self::Unready(unready) => match &unready.problem {
                ClaimProblem::MissingClass { request, class } => {
                    format!("request {request}: device class {class} does not exist").into()
                }
                ClaimProblem::FullyReserved => "resourceclaim in use".into(),
                _ => "waiting for resource claims".into(),
            },
            Self::Error(..) => "error running the DynamicResources filter plugin".into(),
            Self::InUse | Self::Unpublished | Self::Unsuitable => {
                "cannot allocate all claims".into()
            }
            Self::InvalidPool => "invalid resource pools were encountered".into(),
            Self::AllocatedElsewhere(_) => "resourceclaim not available on the node".into(),
        }
    }

    /// The scheduler preempts no pod for its devices.
    fn obstacle(&self) -> Obstacle {
        Obstacle::Unresolvable
    }
}

/// It must run after the filters that precede it in the scheduler.
pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    if !Demand::exists(context) {
        return;
    }
    let mut reached = context.considered_nodes();
    for rejection in rejections.so_far() {
        reached.subtract(&rejection.nodes);
    }
    let sorted = devices::LIMIT.run(|| SortedNodes::of(context, &reached));
    match sorted.unwrap_or(Err(Doubt::TooCostly)) {
        Ok(sorted) => sorted.add_to(context, rejections),
        Err(doubt) => rejections.devices.doubt = Some(doubt),
    }
}

/// What the pod's claims would hold on a feasible node.
pub fn planned_claims(
    context: FilterContext<'_>,
    nodes: impl IntoIterator<Item = NodeId>,
) -> Vec<PlannedClaim> {
    if !Demand::exists(context) {
        return Vec::new();
    }
    let plan = || {
        let mut allocator = Allocator::new(context).ok()?;
        let nodes = nodes.into_iter();
        Some(nodes.flat_map(|node| allocator.plan_on(node)).collect())
    };
    devices::LIMIT.run(plan).ok().flatten().unwrap_or_default()
}

/// The nodes, by what the search finds there.
#[derive(Default)]
struct SortedNodes<'a> {
    /// A failure that holds for every node.
    everywhere: Option<DeviceFailure<'a>>,
    in_use: NodeSet,
    unpublished: NodeSet,
    invalid: NodeSet,
    unsuitable: NodeSet,
    elsewhere: Vec<(ClaimOrigin<'a>, NodeSet)>,
    findings: DeviceFindings,
}

impl<'a> SortedNodes<'a> {
    /// The scheduler gets as far as this filter only on the nodes in `reached`.
    fn of(context: FilterContext<'a>, reached: &NodeSet) -> Result<Self, Doubt> {
        let mut allocator = Allocator::new(context)?;
        let mut sorted = Self::default();
        if let Some(unready) = allocator.demand.unready.take() {
            sorted.everywhere = Some(DeviceFailure::Unready(unready));
            return Ok(sorted);
        }
        let all = context.nodes().all();
        for (claim, allocation) in &allocator.demand.allocated {
            let out_of_reach = all.difference(&allocator.nodes_of(allocation));
            sorted.elsewhere.push((*claim, out_of_reach));
        }

        let mut published = BTreeSet::new();
        let mut lacking = Vec::new();
        allocator.for_each_group(all, |mut search| {
            let mut failing = NodeSet::default();
            for (first, nodes) in search.group.by_usage() {
                match search.on(first, Availability::Now) {
                    Outcome::Allocated(picks) => {
                        sorted.set_score(context, nodes, search.score(&picks));
                    }
                    outcome => failing.union_with(&sorted.note(outcome, nodes.collect(), reached)),
                }
            }
            let (present, absent): (Vec<_>, Vec<_>) = search
                .classes()
                .into_iter()
                .partition(|(_, has_one)| *has_one);
            published.extend(present.into_iter().map(|(class, _)| class));
            if failing.is_empty() {
                return;
            }
            match search.on(search.group.first(), Availability::IfAllWereFree) {
                Outcome::Allocated(_) | Outcome::Undecided(_) => sorted.in_use.union_with(&failing),
                _ if search.is_changing() => sorted.unpublished.union_with(&failing),
                _ => lacking.push((
                    failing,
                    absent.into_iter().map(|(class, _)| class).collect(),
                )),
            }
        });
        for (nodes, absent_classes) in lacking {
            sorted.sort_lacking(context, &nodes, absent_classes, &published);
        }
        let restarting = allocator
            .nodes_with_withdrawn_pools()
            .intersection(&sorted.unsuitable);
        sorted.unsuitable.subtract(&restarting);
        sorted.unpublished.union_with(&restarting);
        Ok(sorted)
    }

    fn set_score(
        &mut self,
        context: FilterContext<'_>,
        nodes: impl Iterator<Item = NodeId>,
        score: usize,
    ) {
        if score == 0 {
            return;
        }
        let scores = &mut self.findings.scores;
        scores.resize(context.nodes().id_bound(), 0);
        for node in work::charge_each(1, nodes) {
            scores[node] = i64::try_from(score).unwrap_or(0);
        }
    }

    /// Records an outcome other than an allocation, and returns the nodes that it rules out.
    fn note(&mut self, outcome: Outcome<'a>, nodes: NodeSet, reached: &NodeSet) -> NodeSet {
        match outcome {
            Outcome::Undecided(doubt) => {
                if nodes.intersects(reached) {
                    self.findings.doubt.get_or_insert(doubt);
                }
                return NodeSet::default();
            }
            Outcome::Error(claim, error) if nodes.intersects(reached) => {
                self.everywhere
                    .get_or_insert(DeviceFailure::Error(claim, error));
            }
            Outcome::InvalidPool => self.invalid.union_with(&nodes),
            _ => {}
        }
        nodes
    }

    /// Sorts nodes whose devices would not do. A class of which they have no device may belong to a
    /// driver that has yet to start, in the whole cluster or on that node.
    fn sort_lacking(
        &mut self,
        context: FilterContext<'_>,
        nodes: &NodeSet,
        absent_classes: Vec<Name>,
        published: &BTreeSet<Name>,
    ) {
        let starting = if absent_classes.is_empty() {
            NodeSet::default()
        } else if absent_classes
            .into_iter()
            .all(|class| published.contains(&class))
        {
            let unready = nodes
                .iter()
                .filter(|node| context.nodes().get(*node).unready);
            let mut starting = context.new_nodes().intersection(nodes);
            starting.union_with(&unready.collect());
            starting
        } else {
            nodes.clone()
        };
        self.unsuitable.union_with(&nodes.difference(&starting));
        self.unpublished.union_with(&starting);
    }

    fn add_to(mut self, context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
        self.in_use.subtract(&self.invalid);
        self.unpublished.subtract(&self.invalid);
        let everywhere = self
            .everywhere
            .map(|failure| (failure, context.nodes().all().clone()));
        let searched = [
            (DeviceFailure::InUse, self.in_use),
            (DeviceFailure::Unpublished, self.unpublished),
            (DeviceFailure::InvalidPool, self.invalid),
        ];
        for (failure, nodes) in everywhere.into_iter().chain(searched) {
            rejections.add_transient(Constraint::Devices(failure), nodes);
        }
        rejections.add_permanent(
            Constraint::Devices(DeviceFailure::Unsuitable),
            self.unsuitable,
        );
        // The claim is released when its pods have left.
        for (claim, nodes) in self.elsewhere {
            let failure = DeviceFailure::AllocatedElsewhere(claim);
            rejections.add_transient(Constraint::Devices(failure), nodes);
        }
        rejections.devices = self.findings;
    }
}
