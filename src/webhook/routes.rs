//! `POST /mutate` and `POST /validate`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Router,
    body::Body,
    response::{IntoResponse, Response},
    routing::post,
};
use http::{HeaderValue, StatusCode, header};
use tokio::time::timeout;

use super::{
    Webhook,
    admit::{Finding, Reviewed},
    body::{self, Received},
    clients::Client,
    limits::Refusal,
    metrics::{Outcome, Route},
};
use crate::{decide::Verdict, text};

/// How long a denial may wait for the view to catch up.
const CATCHING_UP: Duration = Duration::from_secs(1);

pub fn router(webhook: &Arc<Webhook>) -> Router {
    let handler = |route| {
        let webhook = webhook.clone();
        post(
            move |Extension(client): Extension<Client>, body: Body| async move {
                webhook.respond(route, body, &client).await
            },
        )
    };
    Router::new()
        .route("/mutate", handler(Route::Mutate))
        .route("/validate", handler(Route::Validate))
        .with_state(())
}

impl Webhook {
    async fn respond(self: &Arc<Self>, route: Route, body: Body, client: &Client) -> Response {
        let mut count = self.metrics.begin_request(route);
        let received = body::receive(body, client).await;
        count.began = Instant::now();
        let answered = async {
            let reviewed = self
                .review_on_a_current_view(route, &received?.into())
                .await?;
            let (outcome, json) = Refusal::on_panic(|| Ok(self.conclude(reviewed)))?;
            Ok((outcome, body::send(json, client)?))
        };
        let (outcome, mut response) = match answered.await {
            Ok((outcome, json)) => (
                outcome,
                (
                    [(
                        header::CONTENT_TYPE,
                        HeaderValue::from_static("application/json"),
                    )],
                    json,
                )
                    .into_response(),
            ),
            Err(Refusal(status, why)) => {
                // The API server tries again after a 503, if it is told when.
                let retry = (status == StatusCode::SERVICE_UNAVAILABLE)
                    .then_some([(header::RETRY_AFTER, "1")]);
                (
                    Outcome::of_status(status),
                    (status, retry, format!("{}\n", text::one_line(&why))).into_response(),
                )
            }
        };
        if self.is_draining() {
            // This moves the API server's pooled connections to other replicas while none is in use.
            response
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        count.outcome = outcome;
        response
    }

    /// A new node may still be queued behind a slow review, or an autoscaler may just have been installed.
    async fn review_on_a_current_view(
        self: &Arc<Self>,
        route: Route,
        body: &Arc<Received>,
    ) -> Result<Reviewed, Refusal> {
        let mut reviewed = self.review_in_turn(route, body).await?;
        if let Finding::Decided(_, decision, revision) = &mut reviewed.finding
            && decision.rests_on_a_current_view()
        {
            match timeout(
                CATCHING_UP,
                self.view
                    .catch_up(*revision, decision.verdict == Verdict::Waits),
            )
            .await
            {
                Ok(true) => return self.review_in_turn(route, body).await,
                Ok(false) => {}
                Err(_) => {
                    decision.withdraw("berth could not confirm in time that its view is current")
                }
            }
        }
        Ok(reviewed)
    }
}
