//! Whether a Job outlives the eviction of a pod.

use super::{DecodeError, decode};
use crate::model::{List, Name};

shapes! {
    struct Job {
        spec: Spec,
        status: Status,
    }

    struct Spec {
        backoff_limit: i64,
        backoff_limit_per_index: i64,
        pod_failure_policy: Policy,
    }

    struct Status {
        failed: i64,
    }

    struct Policy {
        rules: List<Rule>,
    }

    struct Rule {
        action: Name,
        on_pod_conditions: List<Pattern>,
    }

    struct Pattern {
        r#type: Name,
    }
}

/// An evicted pod counts as a failure, unless the Job's policy says otherwise.
pub(super) fn is_on_last_try(json: &str) -> Result<bool, DecodeError> {
    let Job { spec, status } = decode(json)?;
    let (spec, failed) = (
        spec.unwrap_or_default(),
        status.and_then(|status| status.failed).unwrap_or(0),
    );
    let is_about_evictions = |rule: &Rule| {
        rule.on_pod_conditions
            .iter()
            .flatten()
            .any(|pattern| pattern.r#type.as_deref() == Some("DisruptionTarget"))
    };
    let rule = spec
        .pod_failure_policy
        .and_then(|policy| policy.rules?.into_iter().find(is_about_evictions));
    Ok(match rule.and_then(|rule| rule.action).as_deref() {
        Some("Ignore") => false,
        Some("FailJob" | "FailIndex") => true,
        _ => {
            spec.backoff_limit.is_some_and(|limit| failed >= limit)
                || spec.backoff_limit_per_index == Some(0)
        }
    })
}

pub fn slim(json: &str) -> Result<serde_json::Value, DecodeError> {
    Ok(serde_json::json!(decode::<Job>(json)?))
}
