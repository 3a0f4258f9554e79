//! A proxy between berth and a real API server, which records berth's requests and injects faults.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use http::{StatusCode, header};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, runtime::Runtime, sync::watch};

use super::{Plane, kubeconfig_for};

pub struct Gateway {
    shared: Arc<Shared>,
    pub kubeconfig: NamedTempFile,
    _runtime: Runtime,
}

/// What the gateway does with a request.
pub enum Treatment {
    Forward,
    /// Forwards the request to this path and query instead.
    Rewrite(String),
    /// Answers with this status code. A 429 has a `Retry-After` of one second.
    Refuse(u16),
    Hang,
}

type Rule = Box<dyn FnMut(&str) -> Treatment + Send>;

struct Shared {
    server: String,
    token: String,
    client: reqwest::Client,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<(Instant, String)>>,
    cuts: watch::Sender<()>,
}

impl Gateway {
    /// Starts a gateway that forwards to the plane's API server as its admin.
    pub fn before(plane: &Plane) -> Self {
        let config: Value =
            serde_json::from_slice(&std::fs::read(plane.file("kubeconfig")).unwrap()).unwrap();
        let text = |pointer| {
            config
                .pointer(pointer)
                .unwrap()
                .as_str()
                .unwrap()
                .to_owned()
        };
        let ca = reqwest::Certificate::from_pem_bundle(
            &std::fs::read(plane.file("certs/apiserver.crt")).unwrap(),
        );
        let shared = Arc::new(Shared {
            server: text("/clusters/0/cluster/server"),
            token: text("/users/0/user/token"),
            client: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only(ca.unwrap())
                .http1_only()
                .build()
                .unwrap(),
            rule: Mutex::new(Box::new(|_| Treatment::Forward)),
            requests: Mutex::default(),
            cuts: watch::Sender::default(),
        });
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let kubeconfig = kubeconfig_for(&listener.local_addr().unwrap().to_string());
        runtime.spawn(
            axum::serve(
                listener,
                Router::new().fallback(handle).with_state(shared.clone()),
            )
            .into_future(),
        );
        Self {
            shared,
            kubeconfig,
            _runtime: runtime,
        }
    }

    /// Sets the rule that chooses a treatment from each request's path and query.
    pub fn treat(&self, rule: impl FnMut(&str) -> Treatment + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// Breaks off every response in progress.
    pub fn cut(&self) {
        self.shared.cuts.send_replace(());
    }

    /// The arrival times of the requests whose path and query pass `test`.
    pub fn requests(&self, test: impl Fn(&str) -> bool) -> Vec<Instant> {
        self.shared
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|(_, target)| test(target))
            .map(|(at, _)| *at)
            .collect()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let target = request.uri().to_string();
    let mut cuts = shared.cuts.subscribe();
    shared
        .requests
        .lock()
        .unwrap()
        .push((Instant::now(), target.clone()));
    let treatment = shared.rule.lock().unwrap()(&target);
    let target = match treatment {
        Treatment::Forward => target,
        Treatment::Rewrite(other) => other,
        Treatment::Refuse(code) => {
            let status = json!({
                "kind": "Status",
                "status": "Failure",
                "code": code,
                "message": "refused by the gateway",
            });
            let retry = (code == 429).then_some([(header::RETRY_AFTER, "1")]);
            return (
                StatusCode::from_u16(code).unwrap(),
                retry,
                status.to_string(),
            )
                .into_response();
        }
        Treatment::Hang => return std::future::pending().await,
    };
    let mut forwarded = shared
        .client
        .get(format!("{}{target}", shared.server))
        .bearer_auth(&shared.token);
    if let Some(accept) = request.headers().get(header::ACCEPT) {
        forwarded = forwarded.header(header::ACCEPT, accept);
    }
    let answer = forwarded.send().await.unwrap();
    let status = answer.status();
    let chunks = futures::stream::unfold(answer, async |mut answer| {
        Some((answer.chunk().await.transpose()?, answer))
    });
    (
        status,
        Body::from_stream(chunks.take_until(async move { cuts.changed().await })),
    )
        .into_response()
}
