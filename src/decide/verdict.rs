//! From a fit to a verdict. `never` is what is left when nothing else could be true.

use super::Evaluation;
use crate::{
    autoscaler::PodRequirements,
    diagnostic::Diagnostic,
    explain::Diagnosis,
    model::{Effect, Toleration, WorkloadKind, is_extended},
    text::{self, WARNING_LENGTH},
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

/// A verdict, before any mode is applied to it.
pub enum Finding {
    Fits,
    Waits(Diagnostic, Relief),
    Never(Diagnostic),
    Unknown(Diagnostic),
}

impl Finding {
    pub fn into_parts(self) -> (Verdict, Option<Diagnostic>, Relief) {
        match self {
            Self::Fits => (Verdict::Fits, None, Relief::Routine),
            Self::Waits(cause, relief) => (Verdict::Waits, Some(cause), relief),
            Self::Never(cause) => (Verdict::Never, Some(cause), Relief::NoneInSight),
            Self::Unknown(cause) => (Verdict::Unknown, Some(cause), Relief::NoneInSight),
        }
    }
}

/// What will end a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relief {
    NoneInSight,
    /// Preemption, or a new node.
    Coming,
    /// Its volume is being made, as for every pod of its kind.
    Routine,
}

impl Evaluation<'_> {
    pub(super) fn find(&self) -> Finding {
        let finding = self.weigh();
        match (self.doubt(&finding), finding) {
            (None, finding) => finding,
            (Some(doubt), Finding::Never(cause)) if doubt.nodes_are_known => {
                unsure(cause, &format!("Not denied: {}.", doubt.why))
            }
            (Some(doubt), _) => {
                let (mut cause, fit) = (
                    Diagnostic::unconverted(format!("fit not checked: {}.", doubt.why)),
                    self.fit,
                );
                if doubt.nodes_are_known {
                    let nodes = text::count(fit.offered.len(), "node");
                    cause.notes.push(format!(
                        "By labels, taints and size, it suits {} of {nodes}.",
                        fit.possible.len()
                    ));
                }
                Finding::Unknown(cause)
            }
        }
    }

    fn weigh(&self) -> Finding {
        if !self.fit.feasible.is_empty() {
            return Finding::Fits;
        }
        let (requirements, mut diagnosis) = (
            std::cell::LazyCell::new(|| PodRequirements::of(self.fit.context)),
            self.diagnosis(),
        );
        let mut serving = None;
        for pool in self.pools {
            match requirements.refusal(pool) {
                Some(refusal) => diagnosis.refusals.push((pool, refusal)),
                None => serving = serving.or(Some(diagnosis.pool_name(pool))),
            }
        }
        if !self.fit.possible.is_empty() {
            return self.wait(&diagnosis, serving);
        }
        if let Some(pool) = serving {
            return Finding::Waits(
                Diagnostic::unconverted(format!(
                    "no node suits it yet; pods will wait for {pool}."
                )),
                Relief::Coming,
            );
        }
        let cause = diagnosis.never();
        if let Some(autoscaler) = self
            .unseen_autoscaler()
            .filter(|_| !requirements.contradict_each_other())
        {
            let name = autoscaler.name();
            return unsure(
                cause,
                &format!(
                    "{name} may add such a node; to be sure, configure pools and autoscaler: declared."
                ),
            );
        }
        if self.would_do_with_device_tolerations() {
            return unsure(
                cause,
                "Not denied: managed clusters add that toleration to pods.",
            );
        }
        Finding::Never(cause)
    }

    fn wait(&self, diagnosis: &Diagnosis<'_>, pool: Option<String>) -> Finding {
        let mut cause = diagnosis.waits();
        let (outlook, relief) = if diagnosis.waits_for_provisioning() {
            ("pods will wait for it".into(), Relief::Routine)
        } else if let Some(node) = self.fit.preemption() {
            let node = &self.evaluator.cluster.nodes.get(node).name;
            (
                format!("preemption would place it, on {node} for one"),
                Relief::Coming,
            )
        } else if self.fit.is_stopped_by_a_claim() {
            ("pods will wait".into(), Relief::NoneInSight)
        } else if let Some(pool) = pool {
            (format!("pods will wait for {pool}"), Relief::Coming)
        } else {
            (
                "pods will wait".into(),
                if self.unseen_autoscaler().is_some() {
                    Relief::Coming
                } else {
                    Relief::NoneInSight
                },
            )
        };
        cause.message = format!(
            "{}; {outlook}.",
            text::clip(
                &cause.message,
                WARNING_LENGTH.saturating_sub(outlook.len() + 3)
            )
        );
        Finding::Waits(cause, relief)
    }

    /// The `ExtendedResourceToleration` plugin tolerates a taint that is named after a resource which the pod requests.
    /// It has already acted on a Pod, and whether it is switched on cannot be seen.
    fn would_do_with_device_tolerations(&self) -> bool {
        let context = self.fit.context;
        let mut devices = context
            .requests
            .keys()
            .filter(|resource| is_extended(resource))
            .peekable();
        if self.workload.kind == WorkloadKind::Pod || devices.peek().is_none() {
            return false;
        }
        let mut pod = context.pod.clone();
        pod.spec
            .tolerations
            .extend(devices.map(|resource| Toleration::of_key(resource, Some(Effect::NoSchedule))));
        let fit = self
            .evaluator
            .fit(&pod, context.requests, context.simulation);
        !fit.possible.is_empty() || !Evaluation { fit: &fit, ..*self }.serving_pools().is_empty()
    }
}

/// What would have been `never`, with the reason that it is not.
fn unsure(cause: Diagnostic, doubt: &str) -> Finding {
    Finding::Unknown(with_doubt(cause, doubt))
}

pub(super) fn with_doubt(mut cause: Diagnostic, doubt: &str) -> Diagnostic {
    cause.message = format!(
        "{} {doubt}",
        text::clip(
            &cause.message,
            WARNING_LENGTH.saturating_sub(doubt.len() + 1).max(80)
        )
    );
    cause
}
