//! One request to the API server, and how it can fail. kube's own calls hide `Retry-After`.

use std::time::Duration;

use http::{Method, Request, Response, header::RETRY_AFTER};
use kube::{client::Body, core::Status};
use tokio::time::{sleep, timeout};

use super::{Api, backoff::with_jitter};
use crate::wire::protobuf;

/// As many as client-go makes.
const RETRIES: usize = 10;
const LONGEST_RETRY_AFTER_SECONDS: u32 = 60;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    Forbidden(String),
    #[error("the API server does not serve it")]
    Absent,
    #[error("someone else changed it first")]
    Conflict,
    #[error("the API server no longer has that version of the data")]
    Expired,
    #[error("HTTP {}: {}", .0.code, crate::text::clip(&.0.message, 200))]
    Refused(Box<Status>),
    /// No answer came that could be read.
    #[error("{0}")]
    Other(String),
}

impl Api {
    /// Sends the request and reads its answer, again for as long as the API server says when to.
    pub(super) async fn exchange<T, Reading: Future<Output = Result<T, ApiError>>>(
        &self,
        request: &Request<Vec<u8>>,
        deadline: Duration,
        read: impl Fn(Body) -> Reading,
    ) -> Result<T, ApiError> {
        let attempt = || async { read(self.send(request.clone()).await?).await };
        let attempt = || async { timeout(deadline, attempt()).await.map_err(other)? };
        for _ in 0..RETRIES {
            let answer = attempt().await;
            let error = answer
                .as_ref()
                .err()
                .filter(|error| request.method() == Method::GET || error.is_throttling());
            match error.and_then(ApiError::retry_after) {
                Some(delay) => sleep(with_jitter(delay)).await,
                None => return answer,
            }
        }
        attempt().await
    }

    /// One try. Returns the body, unread.
    pub(super) async fn send(&self, request: Request<Vec<u8>>) -> Result<Body, ApiError> {
        let response = self.client.send(request.map(Body::from)).await?;
        if response.status().is_success() {
            Ok(response.into_body())
        } else {
            Err(refusal(response).await?.into())
        }
    }
}

/// A proxy answers in words of its own, and not with a Status.
async fn refusal(response: Response<Body>) -> Result<Status, ApiError> {
    let (head, body) = response.into_parts();
    let body = body.collect_bytes().await?;
    let mut status = serde_json::from_slice(&body).unwrap_or_else(|_| {
        let words = if protobuf::is_protobuf(&body) {
            head.status.to_string().into()
        } else {
            String::from_utf8_lossy(&body)
        };
        Status::failure(words.trim(), "")
    });
    status.code = head.status.as_u16();
    if let Some(seconds) = head
        .headers
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok())
    {
        let no_details = || serde_json::from_str("{}").expect("every field has a default");
        status
            .details
            .get_or_insert_with(no_details)
            .retry_after_seconds = seconds;
    }
    Ok(status)
}

impl ApiError {
    /// How long the server asked to be left alone.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let Self::Refused(status) = self else {
            return None;
        };
        let seconds = status
            .details
            .as_ref()
            .map_or(0, |details| details.retry_after_seconds);
        let is_asked = status.code == 429 || status.code >= 500 && seconds > 0;
        is_asked.then(|| Duration::from_secs(seconds.clamp(1, LONGEST_RETRY_AFTER_SECONDS).into()))
    }

    /// The request was turned away unread, so even a write may be repeated. A disruption budget refuses with 429 too.
    fn is_throttling(&self) -> bool {
        matches!(self, Self::Refused(status) if status.code == 429 && !status.message.contains("disruption budget"))
    }

    pub(super) fn is_an_outage(&self) -> bool {
        matches!(self, Self::Other(_))
            || matches!(self, Self::Refused(status) if status.code >= 500)
    }

    /// Whether a watch can go on only after a new list.
    pub(super) fn needs_a_new_list(&self) -> bool {
        match self {
            Self::Expired | Self::Absent => true,
            Self::Refused(status) => status.message.contains("Too large resource version"),
            _ => false,
        }
    }
}

pub(super) fn other(error: impl std::fmt::Display) -> ApiError {
    ApiError::Other(error.to_string())
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        match status.code {
            403 => Self::Forbidden(status.message),
            404 => Self::Absent,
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
            // The outer errors only name the layers that it passed through.
            error => other(
                std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                    error.source()
                })
                .last()
                .unwrap_or(&error),
            ),
        }
    }
}
