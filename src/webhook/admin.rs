//! `/healthz`, `/readyz` and `/metrics`. None of them reads the index, so none waits for a review.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};

use super::{Webhook, metrics::Readings};
use crate::cluster;

/// The rewrite needs no cluster data, so a slow first list must not keep annotated pods out for long.
const FIRST_LIST_SECONDS: i64 = 15;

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
    } else if webhook
        .certificate
        .expiry()
        .is_none_or(|expiry| expiry <= cluster::now())
    {
        (StatusCode::SERVICE_UNAVAILABLE, "no valid certificate\n")
    } else if webhook.view.status().is_settled()
        || cluster::now() - webhook.started >= FIRST_LIST_SECONDS
    {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "listing the cluster\n")
    }
}

async fn metrics(State(webhook): State<Arc<Webhook>>) -> impl IntoResponse {
    let view = webhook.view.status();
    let readings = Readings {
        view_age: view
            .sync_errors
            .values()
            .map(|(_, since)| (cluster::now() - since).max(1))
            .max()
            .unwrap_or(0),
        nodes: view.nodes,
        unreadable: view.unreadable,
        certificate_expiry: webhook.certificate.expiry().unwrap_or(0),
    };
    (
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        webhook.metrics.encode(&readings),
    )
}
