//! The Eviction API, and the Event that tells of an eviction.

use http::Method;
use kube::core::Status;
use serde_json::json;

use super::{Api, ApiError};
use crate::{audit::Outcome, model::PodRecord, text};

pub struct Evictions<'a> {
    pub api: &'a Api,
    pub dry_run: bool,
    pub grace_seconds: Option<i64>,
}

impl Evictions<'_> {
    /// Asks once. The uid spares a new pod that has taken the name since the list.
    pub async fn evict(&self, pod: &PodRecord) -> Outcome {
        let (name, namespace) = (&pod.name, pod.namespace());
        let options = json!({"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": self.grace_seconds, "dryRun": self.dry_run.then_some(["All"])});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": namespace}, "deleteOptions": options});
        let query = if self.dry_run { "?dryRun=All" } else { "" };
        match self
            .api
            .write(
                Method::POST,
                &format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction{query}"),
                &eviction,
            )
            .await
        {
            Ok(()) if self.dry_run => Outcome::DryRun,
            Ok(()) => Outcome::Evicted,
            Err(ApiError::Absent | ApiError::Conflict) => Outcome::Gone,
            Err(ApiError::Refused(status))
                if status.code == 429 || status.message.contains("PodDisruptionBudget") =>
            {
                Outcome::Refused(explain(&status))
            }
            Err(ApiError::Refused(status)) if status.code < 500 => {
                Outcome::Failed(explain(&status))
            }
            Err(ApiError::Forbidden(why)) => Outcome::Failed(format!("{why}.")),
            Err(error) if self.dry_run => Outcome::Failed(format!("{error}.")),
            Err(error) => Outcome::Unknown(format!("{error}.")),
        }
    }

    /// `r#type` is `Normal` or `Warning`.
    pub async fn record(
        &self,
        pod: &PodRecord,
        r#type: &str,
        reason: &str,
        message: &str,
    ) -> Result<(), ApiError> {
        let (now, namespace) = (jiff::Timestamp::now(), pod.namespace());
        let stem: String = pod.name.chars().take(200).collect();
        let event = json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"name": format!("{}.{:x}", stem.trim_end_matches(['-', '.']), now.as_nanosecond()), "namespace": namespace},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": pod.name, "uid": pod.uid},
            "type": r#type, "reason": reason, "message": text::clip(&text::one_line(message), 1000),
            "source": {"component": "berth"}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        self.api
            .write(
                Method::POST,
                &format!("/api/v1/namespaces/{namespace}/events"),
                &event,
            )
            .await
    }
}

/// Only the causes name the budget.
fn explain(status: &Status) -> String {
    let causes = status
        .details
        .iter()
        .flat_map(|details| &details.causes)
        .map(|cause| &cause.message);
    let sentences = [&status.message]
        .into_iter()
        .chain(causes)
        .map(|one| format!("{}.", text::clip(one, 300).trim_end_matches('.')));
    sentences.collect::<Vec<_>>().join(" ")
}
