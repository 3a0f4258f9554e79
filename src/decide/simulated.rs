//! Places the pods of many workloads, one after another, as the scheduler would.

use std::ops::Range;

use super::{
    Evaluator, NodeSearch, Verdict,
    effective_pod::{EffectivePod, NEXT_REVISION, REVISION},
    evaluation::Evaluation,
    own_pods, replicas, reserved, scheduling,
    verdict::{self, Wait},
};
use crate::{
    diagnostic::{Code, Diagnostic},
    explain::{StrandedReason, advice},
    index::{Cluster, NodeId, NodeSet, PodId, PodSet, Simulation},
    model::{Amounts, Labels, Name, Node, PlannedClaim, Pod, PodInfo, Workload, label},
    scheduler::{Fit, filter::volume_binding, score::TieBreak},
    work::{Exceeded, Limit},
};

/// A workload with its first pod as the scheduler will see it, prepared once for any simulation.
pub struct PreparedWorkload {
    pub workload: Workload,
    effective: EffectivePod,
    requests: Amounts,
    info: PodInfo,
}

impl PreparedWorkload {
    pub fn pod(&self) -> &Pod {
        &self.effective.pod
    }

    pub fn requests(&self) -> &Amounts {
        &self.requests
    }

    pub fn priority(&self) -> i32 {
        self.info.priority
    }
}

/// A simulation, and the scheduler that puts pods into it.
pub struct SimulatedScheduler<'a> {
    /// Its own cluster is the one from before the simulation.
    evaluator: Evaluator<'a>,
    pub simulation: Simulation,
    /// The nodes that get no pod, whatever the pod tolerates.
    pub down: NodeSet,
    /// The label that they share, if a whole domain is down. No new node could be in it.
    pub lost_domain: Option<(Name, Name)>,
    /// Whether the scheduler's scores choose each node. Otherwise it is the one with the most free CPU,
    /// which takes a twentieth of the time on a large cluster.
    pub uses_scores: bool,
    pub ties: TieBreak,
}

/// One replica with its node, and what it takes there.
struct Replica {
    node: NodeId,
    /// Only for a pod that differs from the workload's first.
    numbered: Option<(Labels, PodInfo)>,
    volumes: Vec<Name>,
    claims: Vec<PlannedClaim>,
}

impl<'a> SimulatedScheduler<'a> {
    pub fn new(evaluator: Evaluator<'a>) -> Self {
        Self {
            evaluator,
            simulation: Simulation::of(evaluator.cluster),
            down: NodeSet::default(),
            lost_domain: None,
            uses_scores: true,
            ties: TieBreak::ByName,
        }
    }

    /// A copy, whose further changes leave this one as it is.
    pub fn fork(&self) -> Self {
        Self {
            simulation: Simulation::of(self.cluster()),
            down: self.down.clone(),
            lost_domain: self.lost_domain.clone(),
            ..*self
        }
    }

    pub fn cluster(&self) -> &Cluster {
        self.simulation.cluster()
    }

    pub fn is_in_lost_domain(&self, node: &Node) -> bool {
        let mut domain = self.lost_domain.iter();
        domain.any(|(key, value)| key != label::HOSTNAME && node.labels.get(key) == Some(value))
    }

    /// Fails if the webhook would deny the workload for its annotations or its placement.
    pub fn prepare(&self, workload: Workload) -> Result<PreparedWorkload, Diagnostic> {
        if let Some(trespass) = reserved::denial_if_enforced(&self.evaluator, &workload) {
            return Err(trespass);
        }
        self.prepare_as_it_is(self.evaluator.scaled_up(&workload).unwrap_or(workload))
    }

    /// Prepares a new copy of a running pod. Fails for a broken annotation.
    pub fn prepare_replacement(&self, mut pod: Pod) -> Result<PreparedWorkload, Diagnostic> {
        scheduling::forget_ephemeral_claims(&mut pod);
        // No real pod can have this name.
        pod.metadata.name = format!("{}-(new)", pod.metadata.name).into();
        self.prepare_as_it_is(pod.into())
    }

    fn prepare_as_it_is(&self, workload: Workload) -> Result<PreparedWorkload, Diagnostic> {
        within_limit(|| {
            let effective = EffectivePod::new(&self.evaluator, &workload, 0, REVISION)?;
            Ok(PreparedWorkload {
                requests: effective.pod.spec.requests(),
                info: PodInfo::of(&effective.pod, self.cluster().version()),
                effective,
                workload,
            })
        })
    }

    /// Deletes the pods that the workload has in the original cluster.
    pub fn delete_own_pods(&mut self, workload: &Workload) {
        let own_pods = own_pods::of(workload, self.cluster());
        self.simulation.delete_pods(&own_pods);
    }

    /// Places the replicas with these numbers, up to the first that has no place.
    pub fn place(&mut self, prepared: &PreparedWorkload, replicas: Range<usize>) -> Vec<PodId> {
        let mut placed = Vec::new();
        if self.uses_scores && replicas.len() > 1 {
            let ties = self.ties.advance();
            let assign = |evaluation: &Evaluation<'_>| {
                replicas::assign_alike(evaluation, replicas.len(), ties)
            };
            for node in self
                .evaluate(prepared, replicas.start, assign)
                .unwrap_or_default()
            {
                placed.push(self.add(prepared, Replica::on(node)));
            }
        }
        for number in replicas.skip(placed.len()) {
            let ties = self.ties.advance();
            let choose = |evaluation: &Evaluation<'_>| {
                let search = NodeSearch {
                    among: &evaluation.fit.considered,
                    scored: self.uses_scores,
                };
                let node = scheduling::choose_node(evaluation, search, ties)?;
                Some(Replica::of(evaluation, node))
            };
            let Ok(Some(replica)) = self.evaluate(prepared, number, choose) else {
                break;
            };
            placed.push(self.add(prepared, replica));
        }
        placed
    }

    /// Gives each of `nodes` a DaemonSet's pod, if it fits there. Returns how many of them suit the
    /// DaemonSet, and how many got a pod.
    pub fn place_on_each(
        &mut self,
        prepared: &PreparedWorkload,
        nodes: &NodeSet,
    ) -> (usize, usize) {
        let choose = |evaluation: &Evaluation<'_>| {
            let fit = evaluation.fit;
            let feasible = fit.feasible.intersection(nodes);
            let replicas = feasible.iter().map(|node| Replica::of(evaluation, node));
            (
                fit.daemon_set_nodes().count_in(nodes),
                replicas.collect::<Vec<_>>(),
            )
        };
        let (wanted, replicas) = self.evaluate(prepared, 0, choose).unwrap_or_default();
        let placed = replicas.len();
        for replica in replicas {
            self.add(prepared, replica);
        }
        (wanted, placed)
    }

    /// Places a pod by evicting pods of lower priority, and returns those with their priorities.
    pub fn place_by_preemption(
        &mut self,
        prepared: &PreparedWorkload,
    ) -> Option<Vec<(PodId, i32)>> {
        let choose = |Evaluation { fit, .. }: &Evaluation<'_>| {
            let node = fit.preemption()?;
            Some((node, fit.victims_on(node)))
        };
        let (node, victims) = self.evaluate(prepared, 0, choose).ok()??;
        let pods = &self.cluster().pods;
        let priorities = victims
            .iter()
            .map(|id| (id, pods.get(id).info.priority))
            .collect();
        self.simulation.delete_pods(&victims);
        let replica = self.evaluate(prepared, 0, |evaluation| Replica::of(evaluation, node));
        self.add(prepared, replica.unwrap_or_else(|_| Replica::on(node)));
        Some(priorities)
    }

    /// Lets `ask` read the result of the filters for one replica. Fails past the limit on work.
    pub fn with_fit<T>(
        &self,
        prepared: &PreparedWorkload,
        number: usize,
        ask: impl FnOnce(&Fit<'_>) -> T,
    ) -> Result<T, Diagnostic> {
        self.evaluate(prepared, number, |evaluation| ask(evaluation.fit))
    }

    /// Why a replica has no place, or `None` if it has one.
    pub fn why_no_place(&self, prepared: &PreparedWorkload, number: usize) -> Option<Diagnostic> {
        let explain = |evaluation: &Evaluation<'_>| {
            let assessment = verdict::assess(evaluation);
            let mut cause = assessment
                .cause
                .filter(|_| evaluation.fit.feasible.is_empty())?;
            // That pods will wait goes without saying.
            if assessment.wait == Some(Wait::Indefinite) {
                cause.consequence = None;
            }
            Some(cause)
        };
        self.evaluate(prepared, number, explain)
            .unwrap_or_else(Some)
    }

    /// What may keep the workload's pods from running although they have a place: a doubt about the
    /// verdict, or a reason for which the API server would refuse them.
    pub fn warnings(&self, prepared: &PreparedWorkload) -> Vec<Diagnostic> {
        let warn = |evaluation: &Evaluation<'_>| {
            let mut warnings = Vec::from_iter(advice::on_creation(&evaluation.advice_context()));
            let assessment = verdict::assess(evaluation);
            if assessment.verdict == Verdict::Unknown && !evaluation.fit.feasible.is_empty() {
                warnings.extend(assessment.cause);
            }
            if evaluation.workload.runs_on_every_node()
                && evaluation.fit.daemon_set_nodes().is_empty()
            {
                let message = "it selects none of today's nodes, or tolerates none";
                warnings.push(Diagnostic::warning(Code::Advice, message));
            }
            warnings
        };
        self.evaluate(prepared, 0, warn).unwrap_or_default()
    }

    /// Whether the pod has a volume that only nodes which are down can use.
    pub fn has_volume_only_on_down_nodes(&self, prepared: &PreparedWorkload) -> bool {
        let context = self
            .evaluator
            .context(prepared.pod(), &prepared.requests, self.cluster());
        Limit::FULL.run(|| volume_binding::is_tied_to(context, &self.down)) == Ok(true)
    }

    /// Why some of a DaemonSet's nodes have no place for its pod, before any has one.
    pub fn why_some_nodes_refuse(&self, prepared: &PreparedWorkload) -> Option<Diagnostic> {
        let explain = |evaluation: &Evaluation<'_>| {
            let all = evaluation.fit;
            let refusing = all.daemon_set_nodes().difference(&all.feasible);
            let fit = &all.clone().without(&all.considered.difference(&refusing));
            (!refusing.is_empty()).then(|| Evaluation { fit, ..*evaluation }.explain_no_fit())
        };
        self.evaluate(prepared, 0, explain).unwrap_or_else(Some)
    }

    /// Why a replacement has no place on the nodes that are not down.
    pub fn why_stranded(&self, prepared: &PreparedWorkload) -> (StrandedReason, Diagnostic) {
        let explain =
            |evaluation: &Evaluation<'_>| evaluation.diagnosis().explain_stranded(&self.down);
        self.evaluate(prepared, 0, explain)
            .unwrap_or_else(|cause| (StrandedReason::Unknown, cause))
    }

    /// Why a pod of the workload's next revision would have no place beside those that run.
    pub fn why_no_surge(&self, prepared: &PreparedWorkload) -> Option<Diagnostic> {
        let explain = |evaluation: &Evaluation<'_>| {
            let next =
                EffectivePod::new(&evaluation.evaluator, evaluation.workload, 0, NEXT_REVISION)
                    .ok()?;
            evaluation.with_variant(&next.pod, |variant| {
                variant
                    .fit
                    .feasible
                    .is_empty()
                    .then(|| variant.explain_no_fit())
            })
        };
        self.evaluate(prepared, 0, explain).ok()?
    }

    fn evaluate<T>(
        &self,
        prepared: &PreparedWorkload,
        number: usize,
        answer: impl FnOnce(&Evaluation<'_>) -> T,
    ) -> Result<T, Diagnostic> {
        let evaluator = Evaluator {
            cluster: self.cluster(),
            ..self.evaluator
        };
        let workload = &prepared.workload;
        within_limit(|| {
            let numbered = match workload.first_ordinal {
                Some(_) if number > 0 => {
                    Some(EffectivePod::new(&evaluator, workload, number, REVISION)?)
                }
                _ => None,
            };
            let effective = numbered.as_ref().unwrap_or(&prepared.effective);
            let own_pods = &PodSet::default();
            let evaluation = |fit: Fit<'_>, pools: &[&_]| {
                answer(&Evaluation {
                    evaluator,
                    workload,
                    old: None,
                    effective,
                    own_pods,
                    fit: &fit.without(&self.down),
                    pools,
                })
            };
            Ok(evaluator.filter_in_place_of(
                own_pods,
                &effective.pod,
                &prepared.requests,
                evaluation,
            ))
        })
    }

    fn add(&mut self, prepared: &PreparedWorkload, replica: Replica) -> PodId {
        let (labels, info) = match &replica.numbered {
            Some((labels, info)) => (labels, info),
            None => (&prepared.pod().metadata.labels, &prepared.info),
        };
        let simulation = &mut self.simulation;
        simulation.reserve_for_replica(&info.namespace, replica.volumes, &replica.claims);
        simulation.add_replica(replica.node, labels, info)
    }
}

impl Replica {
    /// A copy of the first pod, which takes no volume and no device.
    fn on(node: NodeId) -> Self {
        Self {
            node,
            numbered: None,
            volumes: Vec::new(),
            claims: Vec::new(),
        }
    }

    fn of(evaluation: &Evaluation<'_>, node: NodeId) -> Self {
        let fit = evaluation.fit;
        let pod = fit.context.pod;
        let own_parts = || {
            (
                pod.metadata.labels.clone(),
                PodInfo::of(pod, fit.context.version()),
            )
        };
        Self {
            node,
            numbered: evaluation.workload.first_ordinal.map(|_| own_parts()),
            volumes: fit.volumes_taken_on(node),
            claims: fit.claims_planned_on(node),
        }
    }
}

fn within_limit<T>(work: impl FnOnce() -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    Limit::FULL
        .run(work)
        .unwrap_or_else(|Exceeded| Err(verdict::over_limit()))
}
