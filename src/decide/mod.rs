//! The only path to a verdict: the webhook and every command come through [`Judge::decide`].

mod doubt;
mod policy;
mod template;

use self::template::Made;
use crate::{
    diagnostic::Diagnostic,
    fit::{Question, Report, diagnosis::Diagnosis},
    index::Cluster,
    model::{Config, Mode, Timestamp, Workload},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Fits,
    Waits,
    Never,
    Unknown,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Fits, Self::Waits, Self::Never, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::Waits => "waits",
            Self::Never => "never",
            Self::Unknown => "unknown",
        }
    }
}

/// Who reads the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Whoever applies the object. They may have no right to see other namespaces, and the API server waits.
    Admission,
    /// Someone who read the cluster with their own rights, and wants every detail.
    Operator,
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    pub now: Timestamp,
    pub audience: Audience,
    /// berth's own, where nothing is denied for fit.
    pub own_namespace: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    pub denied: bool,
    /// Why it does not fit. Its field is a path from the root of the workload.
    pub cause: Option<Diagnostic>,
    pub warnings: Vec<String>,
    /// Only for an operator.
    pub report: Report,
}

/// A verdict, before any mode is applied to it.
struct Finding {
    verdict: Verdict,
    cause: Option<Diagnostic>,
    report: Report,
}

impl Judge<'_> {
    /// `old` is the stored object, on an update.
    pub fn decide(&self, workload: &Workload, old: Option<&Workload>) -> Decision {
        let mut decision = match template::make(workload, self.config) {
            Ok(pod) => {
                let mode = pod.placement.mode.unwrap_or(self.config.fit);
                let finding = self.find(&pod);
                let mut decision = self.apply_mode(finding, mode, workload, old);
                decision.warnings.splice(0..0, pod.placement.warnings);
                decision
            }
            Err(broken) => self.refuse_annotation(broken, workload, old),
        };
        decision.cause = decision.cause.map(|cause| cause.under(&workload.kind.template_path()));
        decision
    }

    fn find(&self, made: &Made) -> Finding {
        let requests = made.pod.spec.requests();
        let fit = Question { pod: &made.pod, requests: &requests, cluster: self.cluster, config: self.config }.fit();
        let diagnosis = Diagnosis { fit: &fit, placement: &made.placement };
        let (verdict, cause) = if let Some(doubt) = self.doubt(&fit) {
            (Verdict::Unknown, Some(Diagnostic::new(format!("fit not checked: {doubt}."))))
        } else if !fit.feasible.is_empty() {
            (Verdict::Fits, None)
        } else if !fit.possible.is_empty() {
            let mut cause = diagnosis.waits();
            cause.message.push_str("; pods will wait.");
            (Verdict::Waits, Some(cause))
        } else {
            (Verdict::Never, Some(diagnosis.never()))
        };
        let report = if self.audience == Audience::Operator { fit.report() } else { Report::default() };
        Finding { verdict, cause, report }
    }

    fn was_never(&self, old: &Workload) -> bool {
        template::make(old, self.config).is_ok_and(|made| self.find(&made).verdict == Verdict::Never)
    }
}

impl Mode {
    fn denies(self, verdict: Verdict) -> bool {
        matches!((self, verdict), (Self::Enforce | Self::Strict, Verdict::Never) | (Self::Strict, Verdict::Waits))
    }
}
