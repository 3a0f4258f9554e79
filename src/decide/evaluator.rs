//! The entry points. Each runs under the limit on work, so that nothing below
//! this file has to remember the limit.

use std::collections::BTreeSet;

use super::{
    Action, Cost, Decision, Details, Dropped, NodeSearch, Outcome, Ranking, Replicas,
    SchedulingResult, Scoring, Verdict, cost,
    effective_pod::{EffectivePod, REVISION},
    evaluation::Evaluation,
    own_pods, policy, precedent, rank, replicas, reserved, scheduling, verdict,
};
use crate::{
    annotation::{self, Annotation, Inherited},
    autoscaler::ScaleUp,
    config::{Config, Mode},
    diagnostic::{Code, Diagnostic},
    explain::advice,
    index::{Cluster, NodeId, PodSet, Simulation},
    model::{Amounts, Owner, Pod, Pool, Timestamp, Workload},
    mutate,
    price::Pricer,
    scheduler::{FilterContext, Fit},
    work::{Exceeded, Limit},
};

/// Who reads the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience<'a> {
    /// Whoever applies the object. They may have no right to see other
    /// namespaces, and the API server is waiting.
    Admission,
    /// The user of a command, who read the cluster with their own rights and
    /// wants every detail, perhaps about one node.
    Cli { node: Option<&'a str> },
}

/// Answers questions about workloads, against one view of a cluster.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    pub now: Timestamp,
    pub audience: Audience<'a>,
    /// The namespace that berth runs in. Nothing is denied for fit there.
    pub own_namespace: &'a str,
}

/// Why a workload could not be evaluated.
pub(super) enum EvaluationError {
    BrokenAnnotation(Diagnostic),
    OverLimit,
}

impl<'a> Evaluator<'a> {
    /// Whether to admit the workload. `old` is the stored object, on an update.
    pub fn decide(&self, workload: &Workload, old: Option<&Workload>) -> Decision {
        let scaled = self.scaled_up(workload);
        let workload = scaled.as_ref().unwrap_or(workload);
        // The decision is stored outside the closure, so that it survives if working out the
        // advice exceeds the limit.
        let mut reached = None;
        let finished = self.evaluate(workload, |evaluation| {
            let evaluation = &Evaluation { old, ..*evaluation };
            let decision = reached.insert(decide_without_advice(evaluation));
            add_advice(evaluation, decision);
        });
        let mut decision = match (reached, finished) {
            (Some(decision), Ok(())) => decision,
            (Some(decision), Err(_)) => self.with_advice_dropped(decision),
            (None, Err(EvaluationError::BrokenAnnotation(broken))) => {
                policy::for_broken_annotation(self, broken, workload, old)
            }
            (None, Ok(()) | Err(EvaluationError::OverLimit)) => {
                let annotations = &workload.template.metadata.annotations;
                let written = annotations.get(Annotation::Fit.key());
                let pod_mode = written.and_then(|name| annotation::mode_named(name).ok());
                self.over_limit_decision(&workload.metadata.namespace, pod_mode)
            }
        };
        reserved::apply(self, workload, old, &mut decision);
        if !workload.is_enforced() {
            decision.only_warn();
        }
        if let Ok(advice) = Limit::FULL.run(|| advice::on_annotations(workload, self.config)) {
            decision.advice.extend(advice);
        }
        // A command has reported these when it read the file.
        if self.audience == Audience::Admission {
            decision.advice.extend(advice::misspelt_prefixes(workload));
        }
        if let Some(cause) = decision.cause.take() {
            decision.cause = Some(cause.with_field_prefix(&workload.template_path()));
        }
        decision
    }

    /// The placements that pods get in a namespace.
    pub fn inherited_in(&self, namespace: &str) -> Inherited<'a> {
        if self.config.placements.is_empty() || self.is_system_namespace(namespace) {
            return Inherited::default();
        }
        let namespace = self.cluster.objects.namespace(namespace);
        let name = namespace.and_then(|namespace| {
            annotation::placement_of_namespace(&namespace.labels, self.config)
        });
        Inherited::new(name, self.config)
    }

    pub(super) fn inherited_by(&self, workload: &Workload) -> Inherited<'a> {
        mutate::inherited_by(workload, self.inherited_in(&workload.metadata.namespace))
    }

    /// The webhooks are never called for these.
    pub(super) fn is_system_namespace(&self, namespace: &str) -> bool {
        Inherited::is_withheld_from(namespace, self.own_namespace)
    }

    /// The decision for a workload that is too costly to evaluate, or even to read.
    pub fn over_limit_decision(&self, namespace: &str, pod_mode: Option<Mode>) -> Decision {
        let mode = policy::choose_mode(self, namespace, pod_mode).mode;
        let outcome = Outcome::Verdict(Verdict::Unknown);
        let mut decision = Decision::new(outcome, mode, Action::Allow, Some(verdict::over_limit()));
        decision.dropped = Some(Dropped::Verdict);
        decision
    }

    /// Why `enforce` would deny the workload if it were created now, and its kind were enforced.
    pub fn denial_if_enforced(&self, workload: &Workload) -> Option<Diagnostic> {
        if let Some(trespass) = reserved::denial_if_enforced(self, workload) {
            return Some(trespass);
        }
        match self.evaluate(workload, policy::denial_if_enforced) {
            Ok(cause) => cause,
            Err(EvaluationError::BrokenAnnotation(_)) if workload.metadata.deleting => None,
            Err(EvaluationError::BrokenAnnotation(broken)) => Some(broken),
            Err(EvaluationError::OverLimit) => None,
        }
    }

    /// The controllers whose templates the verdict would read, if the view had them. They show
    /// whether the workload's running pods got past the obstacle that it has now.
    pub fn controllers_needed(&self, workload: &Workload) -> BTreeSet<Owner> {
        self.evaluate(workload, precedent::controllers_needed)
            .unwrap_or_default()
    }

    /// The places that the workload fits, best first. It is empty for a broken
    /// annotation and past the limit on work, which [`Self::decide`] explains.
    pub fn rank(&self, workload: &Workload, scoring: Scoring<'_>) -> Ranking {
        self.evaluate(workload, |evaluation| rank::rank(evaluation, scoring))
            .unwrap_or_default()
    }

    /// The node of each replica that can run, in the order of their placement.
    pub fn assign_replicas(&self, workload: &Workload) -> Vec<NodeId> {
        self.evaluate(workload, replicas::assign_nodes)
            .unwrap_or_default()
    }

    /// What the workload costs. Fails for a broken annotation.
    pub fn cost(&self, workload: &Workload, pricer: Pricer<'_>) -> Result<Cost, Diagnostic> {
        match self.evaluate(workload, |evaluation| cost::cost(evaluation, pricer)) {
            Ok(cost) => Ok(cost),
            Err(EvaluationError::BrokenAnnotation(broken)) => Err(broken),
            Err(EvaluationError::OverLimit) => Ok(Cost::unknown(workload.replicas)),
        }
    }

    /// Where a Pending pod could go. The scheduler takes a stored pod as it
    /// is, whatever its annotations say.
    pub fn schedule_pending(&self, pod: Pod, search: NodeSearch<'_>) -> SchedulingResult {
        let effective = EffectivePod::stored(pod.clone(), self.config);
        let workload = Workload::from(pod);
        let schedule = |evaluation: &Evaluation<'_>| scheduling::for_pending(evaluation, search);
        Limit::FULL
            .run(|| self.filter(&workload, &effective, schedule))
            .unwrap_or_else(|Exceeded| SchedulingResult::over_limit())
    }

    /// Where a new copy of a running pod could go, once the pod itself is
    /// gone. Fails for a broken annotation.
    pub fn schedule_replacement(
        &self,
        mut pod: Pod,
        search: NodeSearch<'_>,
    ) -> Result<SchedulingResult, Diagnostic> {
        scheduling::forget_ephemeral_claims(&mut pod);
        let schedule =
            |evaluation: &Evaluation<'_>| scheduling::for_replacement(evaluation, search);
        match self.evaluate(&Workload::from(pod), schedule) {
            Ok(result) => Ok(result),
            Err(EvaluationError::BrokenAnnotation(broken)) => Err(broken),
            Err(EvaluationError::OverLimit) => Ok(SchedulingResult::over_limit()),
        }
    }

    /// Lets `check` apply the scheduler's rules to a pod that already runs.
    pub fn with_running_pod<T>(
        &self,
        pod: &Pod,
        check: impl FnOnce(FilterContext<'_>) -> T,
    ) -> Result<T, Exceeded> {
        // A running pod already has its room, so its requests play no part.
        let requests = Amounts::default();
        Limit::FULL.run(|| check(self.context(pod, &requests, self.cluster)))
    }

    /// The input of the scheduler's filters. It is private to `decide`, so that
    /// no other module can run them outside the limit.
    pub(super) fn context<'b>(
        &self,
        pod: &'b Pod,
        requests: &'b Amounts,
        cluster: &'b Cluster,
    ) -> FilterContext<'b>
    where
        'a: 'b,
    {
        FilterContext {
            pod,
            requests,
            cluster,
            config: self.config,
            now: self.cluster.time(self.now),
            includes_nominated_pods: false,
        }
    }

    /// Filters the nodes for the workload's first pod, and passes the result to `answer`.
    pub(super) fn evaluate<T>(
        &self,
        workload: &Workload,
        answer: impl FnOnce(&Evaluation<'_>) -> T,
    ) -> Result<T, EvaluationError> {
        let result = Limit::FULL.run(|| {
            let effective = EffectivePod::new(self, workload, 0, REVISION)?;
            Ok(self.filter(workload, &effective, answer))
        });
        match result {
            Ok(answered) => answered.map_err(EvaluationError::BrokenAnnotation),
            Err(Exceeded) => Err(EvaluationError::OverLimit),
        }
    }

    fn filter<T>(
        &self,
        workload: &Workload,
        effective: &EffectivePod,
        answer: impl FnOnce(&Evaluation<'_>) -> T,
    ) -> T {
        let own_pods = own_pods::of(workload, self.cluster);
        let requests = effective.pod.spec.requests();
        self.filter_in_place_of(&own_pods, &effective.pod, &requests, |fit, pools| {
            answer(&Evaluation {
                evaluator: *self,
                workload,
                old: None,
                effective,
                own_pods: &own_pods,
                fit: &fit,
                pools,
            })
        })
    }

    /// Filters the nodes for a pod that replaces `old_pods`, which are therefore no obstacle. Gives
    /// `answer` the result and the known pools.
    pub(super) fn filter_in_place_of<T>(
        &self,
        old_pods: &PodSet,
        pod: &Pod,
        requests: &Amounts,
        answer: impl FnOnce(Fit<'_>, &[&Pool]) -> T,
    ) -> T {
        let without_old_pods = (!old_pods.is_empty()).then(|| {
            let mut simulation = Simulation::of(self.cluster);
            // A pod that has its node keeps its claims, since nothing would allocate them again.
            match pod.spec.node_name {
                Some(_) => simulation.remove_pods(old_pods),
                None => simulation.delete_pods(old_pods),
            }
            simulation
        });
        let cluster = without_old_pods
            .as_ref()
            .map_or(self.cluster, Simulation::cluster);
        let fit = self.context(pod, requests, cluster).fit();
        let starting_nodes = ScaleUp::starting_nodes(self.cluster, self.config);
        let pools = ScaleUp::known_pools(fit.context, &starting_nodes);
        answer(fit, &pools)
    }

    /// A command's user is shown a count of replicas, and must know that it is incomplete.
    fn with_advice_dropped(&self, mut decision: Decision) -> Decision {
        decision.dropped = Some(Dropped::Advice);
        if self.audience != Audience::Admission {
            decision.advice.push(Diagnostic::warning(
                Code::Advice,
                "some replicas and warnings were not checked: that takes more work than \
                 berth's limit allows",
            ));
        }
        decision
    }
}

fn decide_without_advice(evaluation: &Evaluation<'_>) -> Decision {
    let Evaluation { workload, fit, .. } = *evaluation;
    let choice = evaluation.mode();
    let mut decision = policy::apply(evaluation, verdict::assess(evaluation), choice.mode);

    let ignored_annotations = evaluation.effective.placement.warnings.iter().cloned();
    for warning in ignored_annotations.chain(choice.warning) {
        decision
            .advice
            .push(warning.with_field_prefix(&workload.template_path()));
    }
    if let Some(origin) = &evaluation.effective.not_applied
        && !decision.is_denied()
    {
        decision.advice.push(advice::not_applied(origin));
    }
    if let Audience::Cli { node } = evaluation.evaluator.audience {
        let node = node.and_then(|name| fit.context.nodes().id(name));
        decision.details = Details {
            summary: fit.summary(),
            // Only the first replica has been tried so far.
            replicas: Replicas {
                wanted: workload.replicas,
                placed: workload.replicas.min(usize::from(!fit.feasible.is_empty())),
            },
            placements: evaluation.effective.placement.rules_of_placements(),
            node_reasons: node.map(|node| evaluation.diagnosis().reasons_on(node)),
        };
    }
    decision
}

fn add_advice(evaluation: &Evaluation<'_>, decision: &mut Decision) {
    let gets_advice =
        decision.mode != Mode::Skip && !decision.is_denied() && policy::gets_advice(evaluation);
    if gets_advice {
        decision
            .advice
            .extend(advice::on_creation(&evaluation.advice_context()));
        decision
            .advice
            .extend(replicas::on_daemon_set_surge(evaluation));
    }
    let gets_advice = gets_advice && policy::gets_advice_on_placement(evaluation);
    if !gets_advice && evaluation.evaluator.audience == Audience::Admission {
        return;
    }
    let placed = replicas::place(evaluation);
    decision.details.replicas = placed.replicas;
    if gets_advice {
        let problem = replicas::problem(evaluation, placed);
        decision
            .advice
            .extend(advice::on_placement(&evaluation.advice_context(), problem));
    }
}
