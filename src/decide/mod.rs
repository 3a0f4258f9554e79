//! The only path to a verdict: the webhook and every command come through [`Judge::decide`].

mod advice;
mod case;
mod cost;
mod doubt;
mod policy;
mod prospect;
mod rank;
mod replicas;
mod template;
mod verdict;

use self::case::Case;
pub use self::{
    advice::misplaced_annotations,
    cost::Cost,
    prospect::{Prospect, Search},
    rank::{Ranking, Scoring},
    replicas::Replicas,
    verdict::Verdict,
};
use crate::{
    diagnostic::Diagnostic,
    fit::Report,
    index::Cluster,
    model::{Config, Mode, Timestamp, Workload},
};

/// Who reads the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience<'a> {
    /// Whoever applies the object. They may have no right to see other namespaces, and the API server waits.
    Admission,
    /// Someone who read the cluster with their own rights and wants every detail, perhaps about one node.
    Operator { node: Option<&'a str> },
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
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
    /// Only for an operator.
    pub details: Details,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    pub report: Report,
    pub replicas: Replicas,
    /// Every reason against the node that was asked about, each with whether it lasts.
    pub on_node: Option<Vec<(String, bool)>>,
}

impl Decision {
    pub fn is_denied(&self) -> bool {
        self.action == Action::Deny
    }
}

impl Judge<'_> {
    /// `old` is the stored object, on an update.
    pub fn decide(&self, workload: &Workload, old: Option<&Workload>) -> Decision {
        let decided = self.with_case(workload, |case| case.decide(old));
        let mut decision = decided.unwrap_or_else(|broken| self.refuse_annotation(broken, workload, old));
        decision.warnings.extend(advice::on_annotations(workload, self.config));
        decision.cause = decision.cause.map(|cause| cause.under(&workload.kind.template_path()));
        decision
    }
}

impl Case<'_> {
    fn decide(&self, old: Option<&Workload>) -> Decision {
        let (mode, mode_warning) = self.mode();
        let mut decision = self.apply_mode(self.find(), mode, old);
        decision.warnings.extend(self.made.placement.warnings.iter().cloned().chain(mode_warning));

        let advises = mode != Mode::Skip && !decision.is_denied() && self.takes_advice();
        let is_operator = self.judge.audience != Audience::Admission;
        if advises || is_operator {
            let placed = self.place_replicas();
            decision.warnings.extend(advises.then(|| self.advice(&placed)).into_iter().flatten());
            decision.details.replicas = placed.replicas;
        }
        if let Audience::Operator { node } = self.judge.audience {
            decision.details.report = self.fit.report();
            decision.details.on_node =
                node.and_then(|name| self.judge.cluster.nodes.id(name)).map(|node| self.diagnosis().reasons_on(node));
        }
        decision
    }
}
