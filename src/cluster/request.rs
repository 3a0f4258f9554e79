//! Sends one request to the API server, and retries it when the server asks for that.
//!
//! It reads error responses itself, because kube's errors leave out the `Retry-After` header.

use std::time::Duration;

use http::{HeaderMap, Method, Request, Response, StatusCode, header::RETRY_AFTER};
use kube::{
    client::Body,
    core::{Status, response::StatusDetails},
};
use tokio::time::{sleep, timeout};

use super::{Api, ApiError, backoff::with_jitter};
use crate::wire::protobuf;

/// The same as client-go's default.
const MAX_RETRIES: usize = 10;

/// Sends the request, and reads the response with `read_body`.
///
/// It retries for as long as the API server says when to, up to [`MAX_RETRIES`] times. The timeout
/// applies to each attempt, and includes reading the body.
pub async fn send_with_retries<T, Read: Future<Output = Result<T, ApiError>>>(
    api: &Api,
    request: &Request<Vec<u8>>,
    attempt_timeout: Duration,
    read_body: impl Fn(Body) -> Read,
) -> Result<T, ApiError> {
    let attempt_timeout = api.request_timeout.unwrap_or(attempt_timeout);
    let mut retries = 0;
    loop {
        let attempt = async {
            let body = send(api, request.clone()).await?;
            read_body(body).await
        };
        let error = match timeout(attempt_timeout, attempt).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => error,
            Err(_elapsed) => {
                return Err(ApiError::other(format_args!(
                    "no answer came within {attempt_timeout:?}"
                )));
            }
        };
        let is_safe_to_repeat = request.method() == Method::GET || error.is_throttling();
        match error.retry_after() {
            Some(delay) if is_safe_to_repeat && retries < MAX_RETRIES => {
                sleep(with_jitter(delay)).await;
                retries += 1;
            }
            _ => return Err(error),
        }
    }
}

/// Sends the request once, and returns the body of a successful response, unread.
pub async fn send(api: &Api, request: Request<Vec<u8>>) -> Result<Body, ApiError> {
    let client = api.connection.client().await.map_err(ApiError::other)?;
    let response = client.send(request.map(Body::from)).await?;
    if response.status().is_success() {
        return Ok(response.into_body());
    }
    if response.status() == StatusCode::UNAUTHORIZED {
        api.connection.expire_credential().await;
    }
    let status = read_status(response).await?;
    Err(status.into())
}

/// The `Status` of an error response, with the response's own code and `Retry-After`.
async fn read_status(response: Response<Body>) -> Result<Status, ApiError> {
    let (head, body) = response.into_parts();
    let body = body.collect_bytes().await?;
    let mut status = parse_status(&body, head.status);
    status.code = head.status.as_u16();
    if let Some(seconds) = retry_after_seconds(&head.headers) {
        let details = status.details.get_or_insert_with(empty_details);
        details.retry_after_seconds = seconds;
    }
    Ok(status)
}

fn parse_status(body: &[u8], code: StatusCode) -> Status {
    if let Ok(status) = serde_json::from_slice(body) {
        status
    } else if protobuf::is_protobuf(body) {
        Status::failure(&code.to_string(), "")
    } else {
        // A proxy in front of the API server answers with text of its own.
        Status::failure(String::from_utf8_lossy(body).trim(), "")
    }
}

fn retry_after_seconds(headers: &HeaderMap) -> Option<u32> {
    headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()
}

/// kube's `StatusDetails` does not implement `Default`.
fn empty_details() -> StatusDetails {
    serde_json::from_str("{}").expect("every field has a default")
}
