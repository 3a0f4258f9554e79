//! What berth answers about one workload.

use super::{Replicas, Verdict};
use crate::{
    annotation::AttachedPlacement,
    config::Mode,
    diagnostic::{Code, Consequence, Diagnostic, Severity},
    explain::NodeReason,
    scheduler::FilterSummary,
};

/// What berth found, what it does about it, and what it tells the user. The
/// field of each diagnostic is a path from the root of the workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub outcome: Outcome,
    pub mode: Mode,
    pub action: Action,
    /// What is wrong, or why berth cannot tell. A workload that fits has none.
    pub cause: Option<Diagnostic>,
    /// Whether an allowed workload gets `cause` as a warning. In the mode
    /// `skip`, for example, it does not.
    pub warns_of_cause: bool,
    /// The other warnings, which never affect the action.
    pub advice: Vec<Diagnostic>,
    pub dropped: Option<Dropped>,
    /// Whether the pod that the API server would make of the template could change the answer.
    pub wants_dry_run: bool,
    /// Filled in only for [`Audience::Cli`](super::Audience::Cli).
    pub details: Details,
}

/// How far the evaluation of a workload came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Verdict(Verdict),
    /// A `berth/` annotation cannot be applied, so there is no pod to evaluate.
    BrokenAnnotation,
}

/// What the webhook does with the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Allow,
    /// The mode `warn` allows what `enforce` would deny.
    WouldDeny,
    Deny,
}

impl Action {
    /// The action for something that `enforce` denies.
    pub(super) fn of_fault_in(mode: Mode) -> Self {
        match mode {
            Mode::Skip => Self::Allow,
            Mode::Warn => Self::WouldDeny,
            Mode::Enforce | Mode::Strict => Self::Deny,
        }
    }
}

/// What a decision lacks because it reached the limit on work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Dropped {
    Advice,
    Verdict,
}

/// What `berth check` shows beyond the webhook's answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    pub summary: FilterSummary,
    pub replicas: Replicas,
    /// The named placements that the pod gets, each with its rules in words.
    pub placements: Vec<(AttachedPlacement, Vec<String>)>,
    /// Every reason against the node that the user asked about.
    pub node_reasons: Option<Vec<NodeReason>>,
}

impl Decision {
    /// The cause is an error only if it leads to a denial.
    pub(super) fn new(
        outcome: Outcome,
        mode: Mode,
        action: Action,
        mut cause: Option<Diagnostic>,
    ) -> Self {
        if let Some(cause) = &mut cause {
            cause.severity = match action {
                Action::Deny => Severity::Error,
                Action::Allow | Action::WouldDeny => Severity::Warning,
            };
        }
        Self {
            outcome,
            mode,
            action,
            warns_of_cause: cause.is_some() && action != Action::Deny && mode != Mode::Skip,
            cause,
            advice: Vec::new(),
            dropped: None,
            wants_dry_run: false,
            details: Details::default(),
        }
    }

    /// The verdict for JSON output and metrics, which have only these four
    /// values. They count a broken annotation as `unknown`.
    pub fn verdict(&self) -> Verdict {
        match self.outcome {
            Outcome::Verdict(verdict) => verdict,
            Outcome::BrokenAnnotation => Verdict::Unknown,
        }
    }

    pub fn is_denied(&self) -> bool {
        self.action == Action::Deny
    }

    /// The cause, if the webhook shows it, in a denial or in a warning.
    pub fn reported_cause(&self) -> Option<&Diagnostic> {
        if self.is_denied() || self.warns_of_cause {
            self.cause.as_ref()
        } else {
            None
        }
    }

    /// Whether the cause is the use of a reserved placement, and not the verdict.
    pub fn is_about_reservation(&self) -> bool {
        self.cause
            .as_ref()
            .is_some_and(|cause| cause.code == Code::Reserved)
    }

    /// Whether this denies, or would deny, for fit. Such a decision could be
    /// wrong if the view is behind the cluster.
    pub fn needs_current_view(&self) -> bool {
        self.action != Action::Allow && self.outcome != Outcome::BrokenAnnotation
    }

    /// Turns a denial into a warning, for a custom kind that the configuration does not name.
    pub(super) fn only_warn(&mut self) {
        if self.action == Action::Allow {
            return;
        }
        self.action = Action::Allow;
        self.warns_of_cause = true;
        if let Some(cause) = &mut self.cause {
            cause.severity = Severity::Warning;
            let why = "its operator may change the pod".into();
            cause.consequence = Some(Consequence::NotDenied(why));
        }
    }

    /// Turns a denial into `unknown`, for a reason that has come up since.
    pub fn withdraw(&mut self, why: &str) {
        self.outcome = Outcome::Verdict(Verdict::Unknown);
        self.action = Action::Allow;
        self.advice.clear();
        if let Some(cause) = &mut self.cause {
            cause.code = Code::Unknown;
            cause.severity = Severity::Warning;
            cause.consequence = Some(Consequence::NotDenied(why.into()));
            self.warns_of_cause = true;
        }
    }
}
