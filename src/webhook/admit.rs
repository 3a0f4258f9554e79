//! From a review to its answer.

use super::{
    Webhook,
    review::{Answer, Request},
};
use crate::{
    cluster,
    decide::{Audience, Judge},
    diagnostic::Diagnostic,
    model::WorkloadKind,
    mutate::{Rewrite, patch},
    render::admission,
    wire,
};

impl Webhook {
    /// Fails closed: a pod must not run without the constraint that it asked for.
    pub(super) fn mutate(&self, request: &Request<'_>) -> Answer {
        let is_pod = WorkloadKind::built_in(&request.kind.group, &request.kind.kind) == Some(WorkloadKind::Pod);
        let Some(pod) = request.object_of(&["CREATE"]).filter(|_| is_pod) else { return Answer::default() };
        let rewritten = wire::placement_fields(pod, request.namespace())
            .map_err(|error| Diagnostic::new(format!("berth cannot read this pod: {error}")))
            .and_then(|(metadata, affinity)| {
                let Rewrite { placement, additions } = Rewrite::of_pod(&metadata, affinity.as_ref(), &self.config)?;
                Ok(Answer {
                    denial: None,
                    patch: patch::render(additions, affinity.as_ref()),
                    warnings: placement.warnings,
                })
            });
        rewritten.unwrap_or_else(|broken| Answer { denial: Some(admission::denial(&broken)), ..Answer::default() })
    }

    /// Fails open: what berth cannot read, it allows.
    pub(super) fn validate(&self, request: &Request<'_>) -> Answer {
        let Some(kind) = WorkloadKind::built_in(&request.kind.group, &request.kind.kind) else {
            return Answer::default();
        };
        // No update of a pod changes where it may go for the worse.
        let operations: &[_] = if kind == WorkloadKind::Pod { &["CREATE"] } else { &["CREATE", "UPDATE"] };
        let Some(object) = request.object_of(operations) else { return Answer::default() };
        let read = |json| wire::workload(kind.clone(), json, request.namespace());
        let (workload, old) = match (read(object), request.old_object.map(|old| read(old.get())).transpose()) {
            (Ok(workload), Ok(old)) => (workload, old),
            (Err(error), _) | (_, Err(error)) => {
                return Answer { warnings: vec![format!("fit not checked: {error}")], ..Answer::default() };
            }
        };
        let decision = Judge {
            cluster: &self.view.read(),
            config: &self.config,
            now: cluster::now(),
            audience: Audience::Admission,
            own_namespace: &self.own_namespace,
        }
        .decide(&workload, old.as_ref());
        self.metrics.count_verdict(decision.verdict);
        let denial = admission::denial_of(&decision);
        if let Some(cause) = decision.cause.as_ref().filter(|_| decision.denied) {
            let (namespace, name, dry_run) =
                (&workload.metadata.namespace, &workload.display_name, request.dry_run == Some(true));
            tracing::info!(kind = kind.name(), %namespace, %name, dry_run, cause = cause.message, "denied");
        }
        Answer { denial, patch: None, warnings: decision.warnings }
    }
}
