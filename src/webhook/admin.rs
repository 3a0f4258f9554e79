//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};

use super::Webhook;

/// The rewrite needs no cluster data, so a slow first list must not keep annotated pods out for long.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(15);

pub fn router(webhook: Arc<Webhook>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(webhook)
}

async fn ready(State(webhook): State<Arc<Webhook>>) -> impl IntoResponse {
    if webhook.draining.load(Ordering::Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    } else if webhook.view.is_settled() || webhook.started.elapsed() >= FIRST_LIST_PATIENCE {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "listing the cluster\n")
    }
}

async fn metrics(State(webhook): State<Arc<Webhook>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], webhook.metrics.encode())
}
