//! What each zone, rack or host would take down with it, and what could not come back.
//!
//! `levels` finds the domains, and `census` the pods that run. For each domain, `failure` makes its
//! nodes unreachable in a simulation and places the replacements of their pods. The Nodes stay, and so
//! do their pods, as Terminating. That is what tells an outage from a drain.

mod census;
mod failure;
mod levels;

use indexmap::IndexSet;

use self::{census::Census, failure::Failure};
pub use self::{census::RunningWorkload, levels::Level};
use crate::{
    audit::{IncompleteView, MoveObstacle},
    decide::{Evaluator, SimulatedScheduler},
    diagnostic::Diagnostic,
    explain::StrandedReason,
    model::{Name, Workload},
    plan::{AddedNodes, NodeTemplates, PlannedWorkload, Progress, Release},
    price::Pricer,
    text,
};

/// Up to this many nodes, the scheduler's scores choose where each replacement goes.
const MAX_SCORED_NODES: usize = 200;

/// The inputs of a run, other than the cluster.
pub struct OutageOptions<'a> {
    /// Names of levels, or label keys. With none, it is every configured level.
    pub levels: &'a [String],
    /// The workloads to place first.
    pub workloads: Vec<Workload>,
    /// The only namespace to report on, besides `workloads`. Other pods still compete for room.
    pub namespace: Option<&'a str>,
    pub pricer: Pricer<'a>,
}

/// The result of every outage.
pub struct OutageReport {
    /// The levels that have several domains, each with an outage for each domain.
    pub levels: Vec<(Level, Vec<Outage>)>,
    /// The names of the levels that were asked for, and have one domain or none.
    pub skipped: Vec<Name>,
    /// Every workload that runs, sorted by namespace, kind and name.
    pub workloads: Vec<RunningWorkload>,
    /// Each distinct cause. Thousands of outages may share one.
    pub causes: IndexSet<Cause>,
    /// What became of the workloads that were placed first.
    pub applied: Vec<PlannedWorkload>,
    pub unseen: Vec<IncompleteView>,
}

/// The loss of one domain.
pub struct Outage {
    pub domain: Name,
    pub nodes: usize,
    /// The workloads that go down or are left short, in the order of the report's list.
    pub impacts: Vec<Impact>,
    /// The nodes that would make room for what is stranded.
    pub add: Vec<AddedNodes>,
}

/// What one outage does to one workload.
#[derive(Clone, Copy, Default)]
pub struct Impact {
    /// The position in [`OutageReport::workloads`].
    pub workload: usize,
    /// Its pods in the domain.
    pub lost: usize,
    /// Its pods elsewhere that make way for replacements of higher priority.
    pub preempted: usize,
    /// Those of both that are not replaced, or whose replacement has no place.
    pub stranded: usize,
    /// The position in [`OutageReport::causes`] of why the first is stranded.
    pub cause: Option<usize>,
}

/// Why a pod does not come back.
#[derive(PartialEq, Eq, Hash)]
pub enum Cause {
    /// Its replacement has no place.
    Unschedulable(StrandedReason, String),
    /// It is a StatefulSet's. It may also have a volume that no other node could use.
    WaitsForNode {
        has_tied_volume: bool,
    },
    /// It tolerates an unreachable node without a time limit.
    NeverEvicted,
    NotRecreated(NotRecreated),
}

/// A [`MoveObstacle`] that can be a key.
#[derive(PartialEq, Eq)]
pub struct NotRecreated(pub MoveObstacle);

impl std::hash::Hash for NotRecreated {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.0).hash(state);
    }
}

impl Cause {
    fn unschedulable((reason, cause): (StrandedReason, Diagnostic)) -> Self {
        Self::Unschedulable(reason, cause.to_string())
    }

    pub fn reason(&self) -> StrandedReason {
        match self {
            Self::Unschedulable(reason, _) => *reason,
            Self::WaitsForNode {
                has_tied_volume: true,
            } => StrandedReason::Volume,
            Self::WaitsForNode {
                has_tied_volume: false,
            }
            | Self::NeverEvicted => StrandedReason::WaitsForNode,
            Self::NotRecreated(_) => StrandedReason::NotRecreated,
        }
    }
}

impl OutageReport {
    /// Every outage, with its level.
    pub fn outages(&self) -> impl Iterator<Item = (&Level, &Outage)> {
        let levels = self.levels.iter();
        levels.flat_map(|(level, outages)| outages.iter().map(move |outage| (level, outage)))
    }

    pub fn impacts(&self) -> impl Iterator<Item = &Impact> {
        self.outages().flat_map(|(_, outage)| &outage.impacts)
    }

    /// Whether the workload loses every pod that it has.
    pub fn goes_down(&self, impact: &Impact) -> bool {
        impact.lost == self.workloads[impact.workload].running
    }

    /// Whether it does so although it has several.
    pub fn goes_down_despite_replicas(&self, impact: &Impact) -> bool {
        impact.lost > 1 && self.goes_down(impact)
    }
}

/// Fails each domain in turn. The evaluator's cluster must have its records. It is an error if a level
/// is neither configured nor a label of any node, or if nothing runs in the namespace.
pub fn run(
    evaluator: Evaluator<'_>,
    options: OutageOptions<'_>,
    progress: Progress<'_>,
) -> Result<OutageReport, String> {
    let cluster = evaluator.cluster;
    let (levels, skipped) = levels::choose(options.levels, &cluster.nodes, evaluator.config)?;

    let mut scheduler = SimulatedScheduler::new(evaluator);
    scheduler.down = cluster
        .nodes
        .all()
        .iter()
        .filter(|node| cluster.nodes.get(*node).unready)
        .collect();
    let release = Release::prepare(&mut scheduler, options.workloads);
    let placed = release.place(&mut scheduler, progress);
    let applied = release.results(&scheduler, &placed);
    scheduler.uses_scores = cluster.nodes.all().len() <= MAX_SCORED_NODES;

    let census = Census::take(evaluator, &scheduler, &release, &placed);
    let templates = NodeTemplates::new(evaluator, options.pricer, release.daemon_sets());
    let is_in_scope = |workload: &RunningWorkload| {
        workload.is_applied
            || options
                .namespace
                .is_none_or(|wanted| wanted == workload.namespace)
    };
    if let Some(namespace) = options.namespace
        && applied.is_empty()
        && !census.workloads.iter().any(is_in_scope)
    {
        let known = census
            .workloads
            .iter()
            .map(|workload| workload.namespace.as_str());
        let fix = text::did_you_mean(text::nearest(namespace, known));
        return Err(format!(
            "no workload runs in namespace {}{fix}",
            text::quoted(namespace)
        ));
    }
    let is_reported = |impact: &Impact| is_in_scope(&census.workloads[impact.workload]);

    let total = levels
        .iter()
        .map(|level| cluster.nodes.labels().values(&level.label).count())
        .sum();
    let mut done = 0;
    let mut causes = IndexSet::new();
    let mut by_level = Vec::new();
    for level in levels {
        let mut outages = Vec::new();
        for (domain, nodes) in cluster.nodes.labels().values(&level.label) {
            progress(done, total);
            done += 1;
            let failure = Failure::of(&scheduler, &census, (&level.label, domain), &nodes.to_set());
            outages.push(failure.recover(&templates, &mut causes, is_reported));
        }
        by_level.push((level, outages));
    }
    Ok(OutageReport {
        levels: by_level,
        skipped,
        workloads: census.workloads,
        causes,
        applied,
        unseen: IncompleteView::all_of(cluster).collect(),
    })
}
