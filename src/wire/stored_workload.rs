//! Workloads that are in the cluster, as an audit and the review of a change to a node need them.

use super::{
    custom_workload::workloads,
    json::{DecodeError, decode},
    metadata::Condition,
    shape::shapes,
    workload::{WorkloadSpec, workload},
};
use crate::model::{self, List, Name, ObjectKey, WorkloadKind};

shapes! {
    /// Enough of a built-in controller to tell whether it may still create pods.
    struct StoredWorkload {
        spec: Box<WorkloadSpec>,
        status: WorkloadStatus,
    }

    struct WithStatus {
        status: WorkloadStatus,
    }

    struct WorkloadStatus {
        conditions: List<Condition>,
    }

    /// The fields of a Job that say whether it survives the eviction of a pod.
    pub struct Job {
        spec: JobSpec,
        status: JobStatus,
    }

    pub struct JobSpec {
        backoff_limit: i64,
        backoff_limit_per_index: i64,
        pod_failure_policy: PodFailurePolicy,
    }

    pub struct JobStatus {
        failed: i64,
    }

    pub struct PodFailurePolicy {
        rules: List<PodFailurePolicyRule>,
    }

    pub struct PodFailurePolicyRule {
        action: Name,
        on_pod_conditions: List<PodFailurePolicyOnPodConditionsPattern>,
    }

    pub struct PodFailurePolicyOnPodConditionsPattern {
        r#type: Name,
    }
}

/// Reads an object for an audit. Returns `None` unless it is a workload that may still create pods
/// and that says more than its pods do.
pub fn record(key: &ObjectKey, json: &str) -> Result<Option<model::Workload>, DecodeError> {
    let Some(mut workload) =
        unfinished(key, json)?.filter(|workload| !is_redundant_revision(workload))
    else {
        return Ok(None);
    };
    workload.at_backoff_limit =
        workload.kind == WorkloadKind::Job && decode::<Job>(json)?.fails_on_eviction();
    Ok(Some(workload))
}

/// Reads an object, if it is a built-in workload that may still create pods.
pub fn unfinished(key: &ObjectKey, json: &str) -> Result<Option<model::Workload>, DecodeError> {
    let Some(kind) = WorkloadKind::built_in(key.kind.group(), key.kind.name()) else {
        return Ok(None);
    };
    if !decode::<StoredWorkload>(json)?.may_create_pods() {
        return Ok(None);
    }
    workload(kind, json, &key.namespace).map(Some)
}

/// Reads a custom resource for an audit. One that has finished makes no more pods, and gives none.
pub fn custom_records(
    kind: WorkloadKind,
    json: &str,
    namespace: &str,
) -> Result<Vec<model::Workload>, DecodeError> {
    // An operator's status may have any shape.
    let status = decode::<WithStatus>(json)
        .ok()
        .and_then(|object| object.status);
    if status.is_some_and(|status| status.is_finished()) {
        return Ok(Vec::new());
    }
    workloads(kind, json, namespace)
}

/// A Deployment keeps a ReplicaSet per revision. Its pods show all of the template but whether it
/// sets `nodeName`. So such a ReplicaSet is worth keeping only if it does.
fn is_redundant_revision(workload: &model::Workload) -> bool {
    workload.kind == WorkloadKind::ReplicaSet
        && workload.metadata.controller.is_some()
        && workload.template.spec.node_name.is_none()
}

impl StoredWorkload {
    fn may_create_pods(self) -> bool {
        let Some(spec) = self.spec else {
            return false;
        };
        let has_template = spec.template.is_some() || spec.job_template.is_some();
        has_template && !self.status.unwrap_or_default().is_finished()
    }
}

impl WorkloadStatus {
    fn is_finished(&self) -> bool {
        ["Complete", "Completed", "Succeeded", "Failed"]
            .into_iter()
            .any(|end| Condition::is_true(self.conditions.as_ref(), end) == Some(true))
    }
}

impl Job {
    /// An evicted pod counts against the backoff limit, unless the failure policy says otherwise.
    fn fails_on_eviction(self) -> bool {
        let spec = self.spec.unwrap_or_default();
        let failures = self.status.unwrap_or_default().failed.unwrap_or(0);
        let policy = spec.pod_failure_policy.unwrap_or_default();
        match policy.action_on_eviction().as_deref() {
            Some("Ignore") => false,
            Some("FailJob" | "FailIndex") => true,
            _ => {
                spec.backoff_limit.is_some_and(|limit| failures >= limit)
                    || spec.backoff_limit_per_index == Some(0)
            }
        }
    }
}

impl PodFailurePolicy {
    /// The action of the first rule for `DisruptionTarget`, the condition that an eviction sets.
    fn action_on_eviction(self) -> Option<Name> {
        for rule in self.rules? {
            let mut patterns = rule.on_pod_conditions.iter().flatten();
            if patterns.any(|pattern| pattern.r#type.as_deref() == Some("DisruptionTarget")) {
                return rule.action;
            }
        }
        None
    }
}
