//! What an audit says about one pod or workload.

use itertools::Itertools;

use super::Outcome;
use crate::{
    diagnostic::Diagnostic,
    model::{Controller, Name, PodRecord, Taint},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    NodeGone,
    Taint,
    NodeAffinity,
    AntiAffinity,
    Preference,
    NotApplied,
    Spread,
    Pending,
    Denied,
    Unchecked,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::NodeGone => "node-gone",
            Self::Taint => "taint",
            Self::NodeAffinity => "node-affinity",
            Self::AntiAffinity => "anti-affinity",
            Self::Preference => "preference",
            Self::NotApplied => "not-applied",
            Self::Spread => "spread",
            Self::Pending => "pending",
            Self::Denied => "denied",
            Self::Unchecked => "unchecked",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It breaks no rule.
    Advisory,
    Warning,
    /// It will stop running, or cannot start, whatever berth does.
    Critical,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Advisory => "advisory",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

/// One thing that is wrong with a pod.
#[derive(Clone)]
pub(super) struct Violation {
    pub rule: Rule,
    pub severity: Severity,
    /// Its subject is the pod, and it has no full stop.
    pub text: String,
    pub taint: Option<Taint>,
    /// What to do about it, where that is not to move the pod.
    pub fix: Option<String>,
}

impl Violation {
    pub fn new(rule: Rule, severity: Severity, text: String) -> Self {
        Self {
            rule,
            severity,
            text,
            taint: None,
            fix: None,
        }
    }
}

pub struct Finding {
    pub namespace: Name,
    /// The pod's, or for [`Rule::Denied`] the workload's.
    pub name: Name,
    pub workload: Controller,
    pub node: Option<Name>,
    pub rules: Vec<Rule>,
    pub severity: Severity,
    pub violation: String,
    pub evicts: bool,
    pub why: String,
    /// Where it could go, whether or not it is to.
    pub destination: Option<Name>,
    /// Only if the API server was to be asked.
    pub outcome: Option<Outcome>,
}

impl Finding {
    /// The pod is kept, for a reason that is yet to be given.
    pub(super) fn of_pod(pod: &PodRecord, violations: &[Violation]) -> Self {
        Self {
            namespace: pod.namespace().clone(),
            name: pod.name.clone(),
            workload: pod.workload(),
            node: pod.node.clone(),
            rules: violations.iter().map(|one| one.rule).dedup().collect(),
            severity: violations
                .iter()
                .map(|one| one.severity)
                .max()
                .unwrap_or(Severity::Advisory),
            violation: violations.iter().map(|one| &one.text).join("; "),
            evicts: false,
            why: String::new(),
            destination: None,
            outcome: None,
        }
    }

    pub(super) fn of_denial(namespace: &Name, workload: Controller, cause: &Diagnostic) -> Self {
        Self {
            namespace: namespace.clone(),
            name: workload.name.clone(),
            workload,
            node: None,
            rules: vec![Rule::Denied],
            severity: Severity::Warning,
            violation: "would be denied in enforce mode".into(),
            evicts: false,
            why: [&cause.message].into_iter().chain(&cause.notes).join(" "),
            destination: None,
            outcome: None,
        }
    }
}
