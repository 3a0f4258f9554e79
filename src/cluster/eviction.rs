//! The Eviction API, and the Events that record evictions.

use http::Method;
use kube::core::Status;
use serde_json::json;

use super::{Api, ApiError, error::causes};
use crate::{audit::EvictionOutcome, model::PodRecord, text};

/// How much of a pod's name goes into an Event's name, which leaves room for a suffix.
const EVENT_NAME_PREFIX_CHARS: usize = 200;

/// A client of the Eviction API, with the options of one run.
pub struct Evictions<'a> {
    pub api: &'a Api,
    /// Whether to ask for a server-side dry run.
    pub dry_run: bool,
    /// Overrides each pod's `terminationGracePeriodSeconds`.
    pub grace_seconds: Option<i64>,
}

impl Evictions<'_> {
    /// Asks the API server to evict the pod. It repeats the request only if it is throttled.
    pub async fn evict(&self, pod: &PodRecord) -> EvictionOutcome {
        match self.create_eviction(pod).await {
            Ok(()) if self.dry_run => EvictionOutcome::DryRun,
            Ok(()) => EvictionOutcome::Evicted,
            Err(ApiError::NotFound | ApiError::Conflict) => EvictionOutcome::Gone,
            Err(ApiError::Refused(status)) if is_refused_by_budget(&status) => {
                EvictionOutcome::Refused(describe(&status))
            }
            Err(ApiError::Refused(status)) if status.code < 500 => {
                EvictionOutcome::Failed(describe(&status))
            }
            Err(ApiError::Forbidden(message)) => EvictionOutcome::Failed(format!("{message}.")),
            Err(error) if self.dry_run => EvictionOutcome::Failed(format!("{error}.")),
            // After a server error or a lost response, the pod may or may not have been evicted.
            Err(error) => EvictionOutcome::Unknown(format!("{error}.")),
        }
    }

    /// Creates an Event about the pod. `event_type` is `Normal` or `Warning`.
    pub async fn record(
        &self,
        pod: &PodRecord,
        event_type: &str,
        reason: &str,
        message: &str,
    ) -> Result<(), ApiError> {
        let now = jiff::Timestamp::now();
        let namespace = pod.namespace();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": event_name(&pod.name, now), "namespace": namespace},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": namespace,
                "name": pod.name,
                "uid": pod.uid,
            },
            "type": event_type,
            "reason": reason,
            "message": text::clip(&text::one_line(message), 1000),
            "source": {"component": "berth"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let path = format!("/api/v1/namespaces/{namespace}/events");
        self.api.write(Method::POST, &path, &event).await
    }

    async fn create_eviction(&self, pod: &PodRecord) -> Result<(), ApiError> {
        let name = &pod.name;
        let namespace = pod.namespace();
        let mut path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
        let mut dry_run = None;
        if self.dry_run {
            path.push_str("?dryRun=All");
            dry_run = Some(["All"]);
        }
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": {
                // The uid protects a new pod that has taken the same name since the list.
                "preconditions": {"uid": pod.uid},
                "gracePeriodSeconds": self.grace_seconds,
                "dryRun": dry_run,
            },
        });
        self.api.write(Method::POST, &path, &eviction).await
    }
}

/// A budget that allows no disruption answers with 429.
///
/// Two other refusals can be told only by their message, because upstream gives them no cause: the
/// 500 for a pod with more than one budget, and the 504 for conflicts while updating a budget.
fn is_refused_by_budget(status: &Status) -> bool {
    status.code == 429 || status.message.contains("PodDisruptionBudget")
}

/// The status's message and then its causes, since only the causes name the budget.
fn describe(status: &Status) -> String {
    let mut sentences = vec![as_sentence(&status.message)];
    for cause in causes(status) {
        sentences.push(as_sentence(&cause.message));
    }
    sentences.join(" ")
}

fn as_sentence(message: &str) -> String {
    format!("{}.", text::clip(message, 300).trim_end_matches('.'))
}

/// The pod's name, followed by the time in hexadecimal to make it unique.
fn event_name(pod_name: &str, now: jiff::Timestamp) -> String {
    let prefix: String = pod_name.chars().take(EVENT_NAME_PREFIX_CHARS).collect();
    let prefix = prefix.trim_end_matches(['-', '.']);
    format!("{prefix}.{:x}", now.as_nanosecond())
}
