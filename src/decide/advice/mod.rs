//! Warnings about a workload that can run, but not as its author hopes. A healthy one gets none.

mod annotations;
mod clauses;
mod replicas;
mod spread;

pub use self::annotations::{misplaced_annotations, on_annotations};
use super::{Evaluation, replicas::Placed};
use crate::{model::Kind, text};

impl Evaluation<'_> {
    /// Only a person reads it, and only about a cluster that berth can see.
    pub(super) fn takes_advice(&self) -> bool {
        let (spec, cluster) = (&self.effective.pod.spec, self.evaluator.cluster);
        self.workload.metadata.controller.is_none()
            && !self.workload.metadata.deleting
            && !self.is_tied_to_nodes()
            && spec
                .scheduler_name
                .as_ref()
                .is_none_or(|name| self.evaluator.config.schedules_as_default(name))
            && cluster
                .sync_errors()
                .all(|(kind, _)| kind == Kind::Pod || !kind.bears_on_verdicts())
    }

    pub(super) fn advice(&self, placed: &Placed) -> Vec<String> {
        let mut advice: Vec<_> = [self.too_few_replicas(placed), self.stuck_rollout(placed)]
            .into_iter()
            .flatten()
            .collect();
        advice.extend(self.missing_classes());
        advice.extend(self.malformed_preference());
        if !self.diagnosis().brief {
            advice.extend(self.keys_among_values());
            advice.extend(self.idle_preferences());
            advice.extend(self.unlabelled_nodes());
            advice.extend(self.costly_level());
        }
        advice
    }

    /// The API server takes such a template, and then refuses each of its pods.
    fn missing_classes(&self) -> impl Iterator<Item = String> {
        let spec = &self.effective.pod.spec;
        let priority = spec
            .priority_class
            .as_deref()
            .filter(|_| spec.priority.is_none() && !self.effective.is_admitted);
        let runtime = self
            .missing_runtime_class()
            .filter(|_| !self.fit.feasible.is_empty());
        let missing = [("PriorityClass", priority), ("RuntimeClass", runtime)].into_iter();
        missing.filter_map(|(kind, name)| {
            Some(format!(
                "{kind} {} does not exist; no pod can be created until it does.",
                text::quoted(name?)
            ))
        })
    }
}
