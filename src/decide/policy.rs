//! What a verdict leads to: a denial, a warning or nothing.

use super::{Decision, Finding, Judge, Verdict, template};
use crate::{
    diagnostic::Diagnostic,
    fit::Report,
    model::{Mode, Workload, WorkloadKind},
};

impl Judge<'_> {
    pub(super) fn apply_mode(
        &self,
        finding: Finding,
        mode: Mode,
        workload: &Workload,
        old: Option<&Workload>,
    ) -> Decision {
        let Finding { verdict, cause, report } = finding;
        let tied = workload.kind == WorkloadKind::DaemonSet || workload.metadata.is_tied_to_node();
        let exempt = tied
            || workload.suspended
            || workload.replicas == 0
            || workload.metadata.deleting
            || ["kube-system", self.own_namespace].contains(&workload.metadata.namespace.as_str());
        // A denied replacement pod takes its workload down, and no person sees why.
        let spared = workload.metadata.controller.is_some() && (mode != Mode::Strict || verdict == Verdict::Waits);
        let made_worse = || old.is_none_or(|old| verdict == Verdict::Never && !self.was_never(old));
        let denied = mode.denies(verdict) && !exempt && !spared && made_worse();
        let warnings =
            cause.iter().filter(|_| !denied && !tied && mode != Mode::Skip).map(|cause| cause.message.clone());
        Decision { verdict, denied, warnings: warnings.collect(), cause, report }
    }

    /// Running without the constraint would be worse than not running. But an object that is already stored with
    /// the fault must stay editable.
    pub(super) fn refuse_annotation(
        &self,
        broken: Diagnostic,
        workload: &Workload,
        old: Option<&Workload>,
    ) -> Decision {
        let stored = old.is_some_and(|old| template::make(old, self.config).err().as_ref() == Some(&broken));
        let denied = !stored && !workload.metadata.deleting;
        let warnings = if denied { Vec::new() } else { vec![broken.message.clone()] };
        Decision { verdict: Verdict::Unknown, denied, cause: Some(broken), warnings, report: Report::default() }
    }
}
