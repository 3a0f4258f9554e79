//! `POST /mutate` and `POST /validate`.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};

use axum::{
    Router,
    body::Body,
    response::{IntoResponse, Response},
    routing::post,
};
use http::{HeaderValue, StatusCode, header};

use super::{
    Webhook,
    limits::{self, Refusal},
    metrics::{Outcome, Route},
    review::Request,
};
use crate::{text, wire};

pub fn router(webhook: &Arc<Webhook>) -> Router {
    let handler = |route| {
        let webhook = webhook.clone();
        post(move |body: Body| async move { webhook.respond(route, body).await })
    };
    Router::new().route("/mutate", handler(Route::Mutate)).route("/validate", handler(Route::Validate)).with_state(())
}

impl Webhook {
    async fn respond(&self, route: Route, body: Body) -> Response {
        let received = limits::receive(body, &self.bytes_in_flight).await;
        let began = Instant::now();
        let answered = received.and_then(|body| {
            let answer = || contained(|| self.answer(route, &body.bytes));
            // A large body takes milliseconds, and the connections that share this thread should not wait for it.
            if body.bytes.len() > 8 * limits::ALLOWANCE { tokio::task::block_in_place(answer) } else { answer() }
        });
        let (outcome, mut response) = match answered {
            Ok((outcome, json)) => (
                outcome,
                ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], Body::from(json))
                    .into_response(),
            ),
            Err(Refusal(status, why)) => {
                // The API server tries again after a 503, if it is told when.
                let retry = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
                (Outcome::of_status(status), (status, retry, format!("{}\n", text::one_line(&why))).into_response())
            }
        };
        if self.is_draining() {
            // This moves the API server's pooled connections to other replicas while none is in use.
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.metrics.count_request(route, outcome, began.elapsed());
        response
    }

    pub fn answer(&self, route: Route, body: &[u8]) -> Result<(Outcome, Vec<u8>), Refusal> {
        let config = self.config.read().clone();
        // A sound pod is read in the same pass as its review. Anything else takes a second, which tells what is wrong.
        if let Route::Mutate = route
            && let Ok(mut request) = Request::decode(body)
        {
            let answer = self.mutate(&mut request, Ok, &config);
            return Ok((Outcome::of(&answer), answer.encode(&request.uid)));
        }
        let mut request: Request<'_> = Request::decode(body)
            .map_err(|why| Refusal(StatusCode::BAD_REQUEST, format!("the body is not an AdmissionReview: {why}")))?;
        let answer = match route {
            Route::Mutate => self.mutate(&mut request, |pod| wire::decode(pod.get()), &config),
            Route::Validate => self.validate(&mut request, &config),
        };
        Ok((Outcome::of(&answer), answer.encode(&request.uid)))
    }
}

/// A request only reads what is shared, so its panic can leave nothing half changed.
fn contained<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Refusal(StatusCode::INTERNAL_SERVER_ERROR, "berth failed on this review; see its log".into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::View;

    #[test]
    fn a_panic_fails_its_own_request_and_releases_the_view() {
        let view = View::default();
        let failed = contained::<()>(|| {
            let _held = view.read();
            panic!("a bug")
        });
        assert!(matches!(failed, Err(Refusal(StatusCode::INTERNAL_SERVER_ERROR, _))));
        assert!(view.take().nodes.all().is_empty());
    }
}
