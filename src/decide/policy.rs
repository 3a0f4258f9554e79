//! What a verdict leads to: a denial, a warning or nothing.

use super::{
    Action, Decision, Evaluation, Evaluator, Verdict,
    evaluation::EvaluationError,
    verdict::{Finding, Relief},
};
use crate::{
    annotation::FIT,
    config::Mode,
    diagnostic::Diagnostic,
    model::{Workload, WorkloadKind},
};

impl Evaluator<'_> {
    /// The pod's own, else its namespace's, else the configured one. With it comes a warning, if one of them is ignored.
    pub(super) fn mode(&self, namespace: &str, of_pod: Option<Mode>) -> (Mode, Option<String>) {
        let config = self.config;
        let labelled = self
            .cluster
            .objects
            .namespace(namespace)
            .and_then(|namespace| namespace.labels.get(FIT));
        let (usual, warning) = match labelled.map(|name| Mode::named(name)) {
            Some(Err(fault)) => (
                config.fit,
                Some(format!(
                    "the {FIT} label of namespace {namespace} is ignored: {fault}"
                )),
            ),
            mode => (mode.and_then(Result::ok).unwrap_or(config.fit), None),
        };
        match of_pod {
            Some(own) if own < usual && !config.pods_may_weaken_fit => (
                usual,
                Some(format!(
                    "{FIT}: {} is ignored: pods here may not weaken the mode, which is {}.",
                    own.name(),
                    usual.name()
                )),
            ),
            own => (own.unwrap_or(usual), warning),
        }
    }
}

impl Evaluation<'_> {
    pub(super) fn mode(&self) -> (Mode, Option<String>) {
        self.evaluator.mode(
            &self.workload.metadata.namespace,
            self.effective.placement.mode,
        )
    }

    pub(super) fn apply_mode(
        &self,
        finding: Finding,
        mode: Mode,
        old: Option<&Workload>,
    ) -> Decision {
        let (verdict, cause, relief) = finding.into_parts();
        // A denied replacement pod takes its workload down, and no person sees why.
        let is_replacement = self.workload.metadata.controller.is_some();
        let objectionable = match verdict {
            Verdict::Never => {
                (!is_replacement || mode == Mode::Strict)
                    && !old.is_some_and(|old| self.evaluator.was_never(old))
            }
            Verdict::Waits => {
                mode == Mode::Strict
                    && relief == Relief::NoneInSight
                    && !is_replacement
                    && old.is_none()
            }
            Verdict::Fits | Verdict::Unknown => false,
        };
        let action = match mode {
            _ if !objectionable || self.is_exempt() => Action::Allow,
            Mode::Skip => Action::Allow,
            Mode::Warn => Action::LetThrough,
            Mode::Enforce | Mode::Strict => Action::Deny,
        };
        let is_quiet = mode == Mode::Skip || relief == Relief::Routine || self.is_tied_to_nodes();
        let warning = cause
            .as_ref()
            .filter(|_| !is_quiet)
            .and_then(|cause| match action {
                Action::Allow => Some(cause.message.clone()),
                Action::LetThrough => Some(format!(
                    "would be denied in enforce mode: {}",
                    cause.message
                )),
                Action::Deny => None,
            });
        Decision {
            warnings: warning.into_iter().collect(),
            ..Decision::new(verdict, mode, action, cause)
        }
    }

    /// It is normal for a DaemonSet to suit no node.
    pub(super) fn is_tied_to_nodes(&self) -> bool {
        self.workload.kind == WorkloadKind::DaemonSet || self.workload.metadata.is_tied_to_node()
    }

    fn is_exempt(&self) -> bool {
        let workload = self.workload;
        self.is_tied_to_nodes()
            || workload.suspended
            || workload.replicas == 0
            || workload.metadata.deleting
            || ["kube-system", self.evaluator.own_namespace]
                .contains(&workload.metadata.namespace.as_str())
    }
}

impl Evaluator<'_> {
    /// Why `enforce` would deny the workload if it were created now.
    pub fn objection(&self, workload: &Workload) -> Option<Diagnostic> {
        let objection = self.evaluate(workload, |evaluation| {
            let decision = (evaluation.mode().0 != Mode::Skip)
                .then(|| evaluation.apply_mode(evaluation.find(), Mode::Enforce, None))?;
            decision.cause.filter(|_| decision.action == Action::Deny)
        });
        objection.unwrap_or_else(|unjudged| match unjudged {
            EvaluationError::BrokenAnnotation(broken) => {
                (!workload.metadata.deleting).then_some(broken)
            }
            EvaluationError::OverLimit => None,
        })
    }

    /// One that is too costly to judge may have been.
    fn was_never(&self, old: &Workload) -> bool {
        let was_never = self.evaluate(old, |evaluation| {
            matches!(evaluation.find(), Finding::Never(_))
        });
        was_never.unwrap_or_else(|unjudged| matches!(unjudged, EvaluationError::OverLimit))
    }

    /// Running without the constraint would be worse than not running. But an object that is already stored with
    /// the fault must stay editable.
    pub(super) fn refuse_annotation(
        &self,
        broken: Diagnostic,
        workload: &Workload,
        old: Option<&Workload>,
    ) -> Decision {
        let is_stored = old.is_some_and(|old| match self.evaluate(old, |_| ()) {
            Err(EvaluationError::BrokenAnnotation(stored)) => stored == broken,
            Err(EvaluationError::OverLimit) => true,
            Ok(()) => false,
        });
        let (action, warnings) = if is_stored || workload.metadata.deleting {
            (Action::Allow, vec![broken.message.clone()])
        } else {
            (Action::Deny, Vec::new())
        };
        Decision {
            warnings,
            ..Decision::new(Verdict::Unknown, self.config.fit, action, Some(broken))
        }
    }
}
