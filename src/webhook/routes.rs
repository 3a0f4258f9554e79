//! `POST /mutate` and `POST /validate`: from an HTTP request to its response.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, Method, Request, StatusCode, header};
use hyper::body::Incoming;
use tokio::time::timeout;

use super::{
    Webhook,
    admit::{Fetched, ReviewResult, Reviewed},
    body::{self, RequestBody},
    connections::ConnectionHandle,
    dry_run::DryRunRequest,
    limits::HttpError,
    metrics::{DryRunOutcome, RequestOutcome, Route},
    tiers::ReviewInput,
};
use crate::{annotation::Annotation, decide::Verdict, model::Pod, text};

/// How long a denial may wait for the view to catch up.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the API server is taken to wait if it does not say. It is the chart's default.
const ASSUMED_CALLER_TIMEOUT: Duration = Duration::from_secs(2);

/// Answers a request on the port for reviews. For four fixed paths, a general router would cost a
/// twentieth of the time of a rewrite.
pub async fn handle(
    webhook: &Arc<Webhook>,
    request: Request<Incoming>,
    connection: &ConnectionHandle,
) -> Response {
    let route = match request.uri().path() {
        "/mutate" => Route::Mutate,
        "/mutate-late" => Route::MutateLate,
        "/mutate-placed" => Route::MutatePlaced,
        "/validate" => Route::Validate,
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    if request.method() != Method::POST {
        return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response();
    }
    let caller_timeout = caller_timeout(request.uri().query()).unwrap_or(ASSUMED_CALLER_TIMEOUT);
    // The head is dropped here, or it would hold on to the buffer that it was read into.
    let body = request.into_body();
    respond(webhook, route, caller_timeout, body, connection).await
}

async fn respond(
    webhook: &Arc<Webhook>,
    route: Route,
    caller_timeout: Duration,
    body: Incoming,
    connection: &ConnectionHandle,
) -> Response {
    let mut count = webhook.metrics.begin_request(route);
    let received = body::receive(body, connection).await;
    count.began = Instant::now();
    let answer = match received {
        Ok(received) => answer(webhook, route, caller_timeout, received, connection).await,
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
    caller_timeout: Duration,
    body: RequestBody,
    connection: &ConnectionHandle,
) -> Result<(RequestOutcome, Response), HttpError> {
    let fetched = Fetched::default();
    let input = Arc::new(ReviewInput { body, fetched });
    let reviewed = review(webhook, route, caller_timeout, &input).await?;
    let (outcome, json) = HttpError::on_panic(|| Ok(webhook.conclude(reviewed)))?;
    let mut response = Response::new(body::send(json, connection)?);
    let content_type = HeaderValue::from_static("application/json");
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, content_type);
    Ok((outcome, response))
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

async fn review(
    webhook: &Arc<Webhook>,
    route: Route,
    caller_timeout: Duration,
    input: &Arc<ReviewInput>,
) -> Result<Reviewed, HttpError> {
    let began = Instant::now();
    let mut reviewed = webhook.review_in_tiers(route, input).await?;
    let mut catch_up_timeout = CATCH_UP_TIMEOUT;
    if let ReviewResult::Decided { dry_run, .. } = &mut reviewed.result
        && let Some(request) = dry_run.take()
    {
        // The dry run gets half of the caller's time, and the view a quarter.
        catch_up_timeout = catch_up_timeout.min(caller_timeout / 4);
        let template = request.workload.template_path();
        if let Some(pod) = dry_run_pod(webhook, *request, began + caller_timeout / 2).await {
            input.fetched.dry_run_pod.get_or_init(|| (template, pod));
            reviewed = webhook.review_in_tiers(route, input).await?;
        }
    }
    reviewed = confirm_on_current_view(webhook, route, input, reviewed, catch_up_timeout).await?;
    if !reviewed.needs_current_namespace() {
        return Ok(reviewed);
    }
    let deadline = began + caller_timeout * 7 / 8;
    confirm_on_current_namespace(webhook, route, input, reviewed, deadline).await
}

/// Asks the API server for the namespace's placement. A rewrite is made again with the answer, and
/// a denial stands only if the view had it right.
async fn confirm_on_current_namespace(
    webhook: &Arc<Webhook>,
    route: Route,
    input: &Arc<ReviewInput>,
    mut reviewed: Reviewed,
    deadline: Instant,
) -> Result<Reviewed, HttpError> {
    let Some(reader) = &webhook.namespace_reader else {
        return Ok(reviewed);
    };
    let namespace = reader.get(reviewed.namespace(), deadline.into()).await;
    let current =
        namespace.map(|namespace| namespace.labels.get(Annotation::Placement.key()).cloned());
    if let ReviewResult::Decided { decision, .. } = &mut reviewed.result {
        if current.as_ref() != Some(&reviewed.placement.name) {
            decision.withdraw("berth could not confirm the placement of its namespace");
        }
    } else if let Some(current) = current {
        input.fetched.namespace_placement.get_or_init(|| current);
        return webhook.review_in_tiers(route, input).await;
    }
    Ok(reviewed)
}

/// The API server says how long it will wait, as in `?timeout=2s`. That is at most 30 s.
fn caller_timeout(query: Option<&str>) -> Option<Duration> {
    let written = query?
        .split('&')
        .find_map(|pair| pair.strip_prefix("timeout="))?;
    let seconds: u8 = written.strip_suffix('s')?.parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

async fn dry_run_pod(webhook: &Webhook, request: DryRunRequest, deadline: Instant) -> Option<Pod> {
    let result = webhook
        .dry_runner
        .as_ref()?
        .run(request, deadline.into())
        .await;
    webhook.metrics.count_dry_run(match result {
        Ok(_) => DryRunOutcome::Answered,
        Err(outcome) => outcome,
    });
    result.ok()
}

/// Before a denial, makes sure that the view was current. The event for a new
/// node may still be queued, or an autoscaler may just have been installed.
async fn confirm_on_current_view(
    webhook: &Arc<Webhook>,
    route: Route,
    input: &Arc<ReviewInput>,
    mut reviewed: Reviewed,
    catch_up_timeout: Duration,
) -> Result<Reviewed, HttpError> {
    let view = &webhook.view;
    let has_changed = match &reviewed.result {
        ReviewResult::Decided {
            decision, revision, ..
        } if decision.needs_current_view() => {
            let pods_matter = decision.verdict() == Verdict::Waits;
            timeout(catch_up_timeout, view.catch_up(*revision, pods_matter)).await
        }
        ReviewResult::OfNodeChange(decision) if decision.stranded.is_some() => {
            timeout(catch_up_timeout, view.catch_up(decision.revision, false)).await
        }
        // kubectl changes several nodes one after another, and the last change may still be queued.
        ReviewResult::OfNodeChange(decision) => {
            timeout(
                catch_up_timeout,
                view.apply_queued(decision.revision, false),
            )
            .await
        }
        _ => return Ok(reviewed),
    };
    match has_changed {
        Ok(true) => return webhook.review_in_tiers(route, input).await,
        Ok(false) => {}
        Err(_) => {
            reviewed.withdraw_denial("berth could not confirm in time that its view is current");
        }
    }
    Ok(reviewed)
}
