//! `/healthz`, `/readyz` and `/metrics`. None of them reads the index, so none waits for a review.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};

use super::{Webhook, metrics::GaugeReadings};
use crate::cluster;

/// A replica is ready after this long even if its initial lists are not complete. `/mutate` needs
/// no cluster data, and annotated pods cannot be created until a replica serves it.
const MAX_INITIAL_LIST_SECONDS: i64 = 15;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The routes of the plain HTTP port.
pub fn router(webhook: Arc<Webhook>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(webhook)
}

async fn ready(State(webhook): State<Arc<Webhook>>) -> impl IntoResponse {
    if webhook.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    } else if !has_valid_certificate(&webhook) {
        (StatusCode::SERVICE_UNAVAILABLE, "no valid certificate\n")
    } else if is_waiting_for_initial_lists(&webhook) {
        (StatusCode::SERVICE_UNAVAILABLE, "listing the cluster\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

fn has_valid_certificate(webhook: &Webhook) -> bool {
    let expiry = webhook.certificate.expiry();
    expiry.is_some_and(|expiry| expiry > cluster::now())
}

fn is_waiting_for_initial_lists(webhook: &Webhook) -> bool {
    !webhook.view.status().has_finished_initial_lists()
        && cluster::now() - webhook.started_at < MAX_INITIAL_LIST_SECONDS
}

async fn metrics(State(webhook): State<Arc<Webhook>>) -> impl IntoResponse {
    let status = webhook.view.status();
    // An age of 0 means that every kind that matters is synced, so any other kind counts as at least 1.
    let mut view_age = 0;
    for (_, unsynced) in status
        .unsynced
        .iter()
        .filter(|(kind, _)| !kind.only_advises())
    {
        let age = (cluster::now() - unsynced.last_synced).max(1);
        view_age = view_age.max(age);
    }
    let readings = GaugeReadings {
        view_age,
        nodes: status.nodes,
        unreadable: status.unreadable,
        certificate_expiry: webhook.certificate.expiry().unwrap_or(0),
    };
    let headers = [(header::CONTENT_TYPE, OPEN_METRICS)];
    (headers, webhook.metrics.encode(&readings))
}
