//! `POST /mutate` and `POST /validate`: from an HTTP request to its response.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Router,
    body::Body,
    response::{IntoResponse, Response},
    routing::{MethodRouter, post},
};
use http::{HeaderValue, StatusCode, header};
use tokio::time::timeout;

use super::{
    Webhook,
    admit::{ReviewResult, Reviewed},
    body::{self, RequestBody},
    connections::ConnectionHandle,
    limits::HttpError,
    metrics::{RequestOutcome, Route},
};
use crate::{decide::Verdict, text};

/// How long a denial may wait for the view to catch up.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);

pub fn router(webhook: &Arc<Webhook>) -> Router {
    Router::new()
        .route("/mutate", handler(webhook.clone(), Route::Mutate))
        .route("/validate", handler(webhook.clone(), Route::Validate))
        .with_state(())
}

fn handler(webhook: Arc<Webhook>, route: Route) -> MethodRouter {
    post(
        move |Extension(connection): Extension<ConnectionHandle>, body: Body| async move {
            respond(&webhook, route, body, &connection).await
        },
    )
}

async fn respond(
    webhook: &Arc<Webhook>,
    route: Route,
    body: Body,
    connection: &ConnectionHandle,
) -> Response {
    let mut count = webhook.metrics.begin_request(route);
    let received = body::receive(body, connection).await;
    count.began = Instant::now();
    let answer = match received {
        Ok(received) => answer(webhook, route, received, connection).await,
        Err(refusal) => Err(refusal),
    };
    let (outcome, mut response) = answer.unwrap_or_else(refuse);
    if webhook.is_draining() {
        // This moves the API server's pooled connections to other replicas while none is in use.
        let close = HeaderValue::from_static("close");
        response.headers_mut().insert(header::CONNECTION, close);
    }
    count.outcome = outcome;
    response
}

async fn answer(
    webhook: &Arc<Webhook>,
    route: Route,
    received: RequestBody,
    connection: &ConnectionHandle,
) -> Result<(RequestOutcome, Response), HttpError> {
    let reviewed = review_on_current_view(webhook, route, &Arc::new(received)).await?;
    let (outcome, json) = HttpError::on_panic(|| Ok(webhook.conclude(reviewed)))?;
    let headers = [(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    )];
    Ok((
        outcome,
        (headers, body::send(json, connection)?).into_response(),
    ))
}

fn refuse(HttpError(status, why): HttpError) -> (RequestOutcome, Response) {
    let mut response = (status, format!("{}\n", text::one_line(&why))).into_response();
    if status == StatusCode::SERVICE_UNAVAILABLE {
        // The API server tries again after a 503, if it is told when.
        let seconds = HeaderValue::from_static("1");
        response.headers_mut().insert(header::RETRY_AFTER, seconds);
    }
    (RequestOutcome::of_status(status), response)
}

/// Before a denial, makes sure that the view was current. The event for a new
/// node may still be queued, or an autoscaler may just have been installed.
async fn review_on_current_view(
    webhook: &Arc<Webhook>,
    route: Route,
    body: &Arc<RequestBody>,
) -> Result<Reviewed, HttpError> {
    let mut reviewed = webhook.review_in_tiers(route, body).await?;
    let ReviewResult::Decided {
        decision, revision, ..
    } = &mut reviewed.result
    else {
        return Ok(reviewed);
    };
    if !decision.needs_current_view() {
        return Ok(reviewed);
    }
    let pods_matter = decision.verdict() == Verdict::Waits;
    let has_changed = webhook.view.catch_up(*revision, pods_matter);
    match timeout(CATCH_UP_TIMEOUT, has_changed).await {
        Ok(true) => return webhook.review_in_tiers(route, body).await,
        Ok(false) => {}
        Err(_) => decision.withdraw("berth could not confirm in time that its view is current"),
    }
    Ok(reviewed)
}
