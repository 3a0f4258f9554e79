//! The only path to a verdict: the webhook and every command come through [`Evaluator::decide`].

mod advice;
mod cost;
mod effective_pod;
mod evaluation;
mod policy;
mod rank;
mod replicas;
mod scheduling;
mod uncertainty;
mod verdict;

use self::evaluation::{Evaluation, EvaluationError};
pub use self::{
    advice::misplaced_annotations,
    cost::Cost,
    rank::{Ranking, Scoring},
    replicas::Replicas,
    scheduling::{NodeSearch, SchedulingResult},
    verdict::Verdict,
};
use crate::{
    annotation::FIT,
    config::{Config, Mode},
    diagnostic::Diagnostic,
    index::Cluster,
    model::{Timestamp, Workload},
    scheduler::FilterSummary,
    work::Limit,
};

const OVER_LIMIT: &str = "fit not checked: judging it takes more work than berth's limit allows.";
const ADVICE_OVER_LIMIT: &str =
    "some replicas and warnings were not checked: that takes more work than berth's limit allows.";

/// Who reads the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience<'a> {
    /// Whoever applies the object. They may have no right to see other namespaces, and the API server waits.
    Admission,
    /// Someone who read the cluster with their own rights and wants every detail, perhaps about one node.
    Operator { node: Option<&'a str> },
}

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    pub now: Timestamp,
    pub audience: Audience<'a>,
    /// berth's own, where nothing is denied for fit.
    pub own_namespace: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Allow,
    /// Allowed, where `enforce` would have denied it.
    LetThrough,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// `Unknown` for a broken annotation.
    pub verdict: Verdict,
    pub mode: Mode,
    pub action: Action,
    /// Why it does not fit. Its field is a path from the root of the workload.
    pub cause: Option<Diagnostic>,
    pub warnings: Vec<String>,
    pub dropped: Option<Dropped>,
    /// Only for an operator.
    pub details: Details,
}

/// What a decision lacks because it met the limit on work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dropped {
    Advice,
    Verdict,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    pub report: FilterSummary,
    pub replicas: Replicas,
    /// Every reason against the node that was asked about, each with whether it lasts.
    pub on_node: Option<Vec<(String, bool)>>,
}

impl Decision {
    fn new(verdict: Verdict, mode: Mode, action: Action, cause: Option<Diagnostic>) -> Self {
        Self {
            verdict,
            mode,
            action,
            cause,
            warnings: Vec::new(),
            dropped: None,
            details: Details::default(),
        }
    }

    pub fn is_denied(&self) -> bool {
        self.action == Action::Deny
    }

    /// Whether a node or a pool that the view lacks could overturn a denial, or a warning of one.
    pub fn rests_on_a_current_view(&self) -> bool {
        self.action != Action::Allow && self.verdict != Verdict::Unknown
    }

    /// Takes an objection back, for a reason that has come up since.
    pub fn withdraw(&mut self, why: &str) {
        self.cause = self
            .cause
            .take()
            .map(|cause| verdict::with_doubt(cause, &format!("Not denied: {why}.")));
        self.warnings = self
            .cause
            .iter()
            .map(|cause| cause.message.clone())
            .collect();
        (self.verdict, self.action) = (Verdict::Unknown, Action::Allow);
    }
}

impl Evaluator<'_> {
    /// `old` is the stored object, on an update.
    pub fn decide(&self, workload: &Workload, old: Option<&Workload>) -> Decision {
        // The verdict is kept out here, so that it stands if the advice meets the limit.
        let mut reached = None;
        let finished = self.evaluate(workload, |evaluation| {
            evaluation.advise(reached.insert(evaluation.decide(old)))
        });
        let mut decision = match (reached, finished) {
            (Some(decision), Ok(())) => decision,
            (Some(decision), Err(_)) => self.without_advice(decision),
            (None, Err(EvaluationError::BrokenAnnotation(broken))) => {
                self.refuse_annotation(broken, workload, old)
            }
            (None, _) => {
                let of_pod = workload.template.metadata.annotations.get(FIT);
                self.unchecked(
                    &workload.metadata.namespace,
                    of_pod.and_then(|name| Mode::named(name).ok()),
                )
            }
        };
        decision.warnings.extend(
            Limit::FULL
                .run(|| advice::on_annotations(workload, self.config))
                .unwrap_or_default(),
        );
        decision.cause = decision
            .cause
            .map(|cause| cause.under(&workload.kind.template_path()));
        decision
    }

    /// For a workload that is too costly to judge, or even to read.
    pub fn unchecked(&self, namespace: &str, of_pod: Option<Mode>) -> Decision {
        let (mode, _) = self.mode(namespace, of_pod);
        Decision {
            warnings: (mode != Mode::Skip)
                .then(|| OVER_LIMIT.into())
                .into_iter()
                .collect(),
            dropped: Some(Dropped::Verdict),
            ..Decision::new(
                Verdict::Unknown,
                mode,
                Action::Allow,
                Some(Diagnostic::unconverted(OVER_LIMIT)),
            )
        }
    }

    /// An operator is shown a count of replicas, and must know that it is not the whole.
    fn without_advice(&self, mut decision: Decision) -> Decision {
        if self.audience != Audience::Admission {
            decision.warnings.push(ADVICE_OVER_LIMIT.into());
        }
        Decision {
            dropped: Some(Dropped::Advice),
            ..decision
        }
    }
}

impl Evaluation<'_> {
    fn decide(&self, old: Option<&Workload>) -> Decision {
        let (mode, mode_warning) = self.mode();
        let mut decision = self.apply_mode(self.find(), mode, old);
        decision.warnings.extend(
            self.effective
                .placement
                .warnings
                .iter()
                .map(ToString::to_string)
                .chain(mode_warning),
        );
        if let Audience::Operator { node } = self.evaluator.audience {
            let node = node.and_then(|name| self.evaluator.cluster.nodes.id(name));
            let wanted = self.workload.replicas;
            decision.details = Details {
                report: self.fit.report(),
                replicas: Replicas {
                    wanted,
                    fit: wanted.min(usize::from(!self.fit.feasible.is_empty())),
                },
                on_node: node.map(|node| self.diagnosis().reasons_on(node)),
            };
        }
        decision
    }

    fn advise(&self, decision: &mut Decision) {
        let advises = decision.mode != Mode::Skip && !decision.is_denied() && self.takes_advice();
        if advises || self.evaluator.audience != Audience::Admission {
            let placed = self.place_replicas();
            decision.details.replicas = placed.replicas;
            decision
                .warnings
                .extend(advises.then(|| self.advice(&placed)).into_iter().flatten());
        }
    }
}
