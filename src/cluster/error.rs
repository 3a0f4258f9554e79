//! How a request to the API server can fail, and what each failure calls for.

use std::{error::Error, fmt::Display, time::Duration};

use kube::core::{Status, response::StatusCause};

const MAX_RETRY_AFTER_SECONDS: u32 = 60;

/// Upstream's `policyv1.DisruptionBudgetCause`.
const DISRUPTION_BUDGET: &str = "DisruptionBudget";
/// Upstream's `metav1.CauseTypeResourceVersionTooLarge`.
const RESOURCE_VERSION_TOO_LARGE: &str = "ResourceVersionTooLarge";

/// A failed request to the API server.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// 403, with the API server's message.
    #[error("{0}")]
    Forbidden(String),
    /// 404: there is no such object, or no such resource.
    #[error("the API server does not serve it")]
    NotFound,
    /// 409: a precondition such as the `resourceVersion` or the uid no longer holds.
    #[error("someone else changed it first")]
    Conflict,
    /// 410: the `resourceVersion` or the continue token can no longer be served.
    #[error("the API server no longer has that version of the data")]
    Expired,
    /// Any other HTTP error.
    #[error("HTTP {}: {}", .0.code, crate::text::clip(&.0.message, 200))]
    Refused(Box<Status>),
    /// No response came, or the response could not be read.
    #[error("{0}")]
    Other(String),
}

impl ApiError {
    pub(super) fn other(error: impl Display) -> Self {
        Self::Other(error.to_string())
    }

    /// How long the server asked berth to wait before a retry, if it asked for a retry.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let Self::Refused(status) = self else {
            return None;
        };
        let seconds = match &status.details {
            Some(details) => details.retry_after_seconds,
            None => 0,
        };
        if status.code == 429 || (status.code >= 500 && seconds > 0) {
            let seconds = seconds.clamp(1, MAX_RETRY_AFTER_SECONDS);
            Some(Duration::from_secs(seconds.into()))
        } else {
            None
        }
    }

    /// Whether the server turned the request away unread, so that even a write is safe to repeat.
    ///
    /// An eviction that a PodDisruptionBudget refuses gets a 429 too, but it is not throttled.
    pub(super) fn is_throttling(&self) -> bool {
        let Self::Refused(status) = self else {
            return false;
        };
        status.code == 429 && !has_cause(status, DISRUPTION_BUDGET)
    }

    /// Whether the API server may be down.
    pub(super) fn is_outage(&self) -> bool {
        match self {
            Self::Other(_) => true,
            Self::Refused(status) => status.code >= 500,
            Self::Forbidden(_) | Self::NotFound | Self::Conflict | Self::Expired => false,
        }
    }

    /// Whether a watch that failed in this way cannot resume from its `resourceVersion`.
    pub(super) fn needs_relist(&self) -> bool {
        match self {
            Self::Expired | Self::NotFound => true,
            Self::Refused(status) => has_cause(status, RESOURCE_VERSION_TOO_LARGE),
            Self::Forbidden(_) | Self::Conflict | Self::Other(_) => false,
        }
    }
}

/// The status's `details.causes`.
pub fn causes(status: &Status) -> &[StatusCause] {
    match &status.details {
        Some(details) => &details.causes,
        None => &[],
    }
}

fn has_cause(status: &Status, reason: &str) -> bool {
    causes(status).iter().any(|cause| cause.reason == reason)
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        match status.code {
            403 => Self::Forbidden(status.message),
            404 => Self::NotFound,
            409 => Self::Conflict,
            410 => Self::Expired,
            _ => Self::Refused(status.into()),
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            error => Self::other(root_cause(&error)),
        }
    }
}

/// The innermost error. The outer ones only name the layers that it passed through.
fn root_cause(mut error: &dyn Error) -> &dyn Error {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error(code: u16, causes: &[&str]) -> ApiError {
        let causes: Vec<_> = causes.iter().map(|name| json!({"reason": name})).collect();
        let status = json!({"code": code, "details": {"causes": causes}});
        serde_json::from_value::<Status>(status).unwrap().into()
    }

    #[test]
    fn a_disruption_budget_is_not_taken_for_throttling() {
        assert!(error(429, &[]).is_throttling());
        assert!(!error(429, &["DisruptionBudget"]).is_throttling());
    }

    #[test]
    fn a_resource_version_that_is_too_old_or_too_large_needs_a_relist() {
        assert!(error(410, &[]).needs_relist());
        assert!(error(504, &["ResourceVersionTooLarge"]).needs_relist());
        assert!(!error(504, &[]).needs_relist());
    }
}
