//! From a review to its answer.

use super::{
    Webhook,
    metrics::Objection,
    review::{Answer, Request},
};
use crate::{
    cluster,
    decide::{Action, Audience, Judge, Verdict},
    diagnostic::Diagnostic,
    model::{Config, WorkloadKind},
    mutate::{Rewrite, patch},
    render::admission,
    text,
    wire::{self, DecodeError, PlacementFields},
};

impl Webhook {
    /// Fails closed: a pod must not run without the constraint that it asked for.
    pub(super) fn mutate<Pod>(
        &self,
        request: &mut Request<'_, Pod>,
        decode: fn(Pod) -> Result<PlacementFields, DecodeError>,
        config: &Config,
    ) -> Answer {
        let is_pod = WorkloadKind::built_in(&request.kind.group, &request.kind.kind) == Some(WorkloadKind::Pod);
        let Some(pod) = request.take_object(&["CREATE"]).filter(|_| is_pod) else { return Answer::default() };
        let refuse = |name: &str, broken: Diagnostic| {
            self.record(Objection::Annotation, request, name, &broken);
            Answer { denial: Some(admission::denial(&broken)), ..Answer::default() }
        };
        let (metadata, affinity) = match decode(pod).and_then(|fields| fields.read(request.namespace())) {
            Ok(fields) => fields,
            Err(error) => return refuse("", Diagnostic::new(format!("berth cannot read this pod: {error}"))),
        };
        match Rewrite::of_pod(&metadata, affinity.as_ref(), config) {
            Ok(Rewrite { placement, additions }) => Answer {
                denial: None,
                patch: patch::render(additions, affinity.as_ref()),
                warnings: placement.warnings,
            },
            Err(broken) => {
                refuse(metadata.controller.as_ref().map_or(&metadata.name, |controller| &controller.name), broken)
            }
        }
    }

    /// Fails open: what berth cannot read, it allows.
    pub(super) fn validate(&self, request: &mut Request<'_>, config: &Config) -> Answer {
        let Some(kind) = config.workload_kind(&request.kind.group, &request.kind.kind) else {
            return Answer::default();
        };
        // No update of a pod changes where it may go for the worse.
        let operations: &[_] = if kind == WorkloadKind::Pod { &["CREATE"] } else { &["CREATE", "UPDATE"] };
        let Some(object) = request.take_object(operations) else { return Answer::default() };
        let read = |json| wire::workload(kind.clone(), json, request.namespace());
        let (workload, old) = match (read(object.get()), request.old_object.map(|old| read(old.get())).transpose()) {
            (Ok(Some(workload)), Ok(old)) => (workload, old.flatten()),
            (Ok(None), _) => return Answer::default(),
            (Err(error), _) | (_, Err(error)) => {
                return Answer { warnings: vec![format!("fit not checked: {error}")], ..Answer::default() };
            }
        };
        let decision = Judge {
            cluster: &self.view.read(),
            config,
            now: cluster::now(),
            audience: Audience::Admission,
            own_namespace: &self.own_namespace,
        }
        .decide(&workload, old.as_ref());
        self.metrics.count_verdict(decision.verdict, decision.mode);
        if let Some(cause) = decision.cause.as_ref().filter(|_| decision.action != Action::Allow) {
            let objection = match (decision.action, decision.verdict) {
                (Action::LetThrough, _) => Objection::LetThrough,
                (_, Verdict::Unknown) => Objection::Annotation,
                _ => Objection::Fit,
            };
            self.record(objection, request, &workload.display_name, cause);
        }
        Answer { denial: admission::denial_of(&decision, config), patch: None, warnings: decision.warnings }
    }

    fn record<Object>(&self, objection: Objection, request: &Request<'_, Object>, name: &str, cause: &Diagnostic) {
        self.metrics.count_objection(objection);
        tracing::info!(
            kind = &*text::clip(&request.kind.kind, 100),
            namespace = &*text::clip(request.namespace(), 100),
            name = &*text::clip(name, 253),
            dry_run = request.dry_run == Some(true),
            cause = &*text::clip(&cause.message, 900),
            "{}",
            if objection == Objection::LetThrough { "would be denied" } else { "denied" },
        );
    }
}
