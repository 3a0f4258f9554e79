//! `POST /mutate` and `POST /validate`.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};

use super::{
    Webhook,
    metrics::{Outcome, Route},
    review::Request,
};
use crate::text;

/// Go escapes `<` to six bytes, and an update holds the object twice, so real reviews reach 28 MB.
const MAX_BODY: usize = 40 << 20;

pub fn router(webhook: Arc<Webhook>) -> Router {
    let handler = |route| {
        post(move |State(webhook): State<Arc<Webhook>>, body: Bytes| async move { webhook.respond(route, &body) })
    };
    Router::new()
        .route("/mutate", handler(Route::Mutate))
        .route("/validate", handler(Route::Validate))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(webhook)
}

impl Webhook {
    fn respond(&self, route: Route, body: &[u8]) -> Response {
        let began = Instant::now();
        let (outcome, response) = match Request::decode(body) {
            Ok(request) => {
                let answer = match route {
                    Route::Mutate => self.mutate(&request),
                    Route::Validate => self.validate(&request),
                };
                let json = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
                (Outcome::of(&answer), (json, answer.encode(&request.uid)).into_response())
            }
            Err(why) => {
                let text = format!("the body is not an AdmissionReview: {}\n", text::one_line(&why));
                (Outcome::Invalid, (StatusCode::BAD_REQUEST, text).into_response())
            }
        };
        self.metrics.count_request(route, outcome, began.elapsed());
        response
    }
}
