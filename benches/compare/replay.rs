//! `/validate` under churn and during a relist. A real API server cannot go that fast on two cores,
//! so the lists and the watch are replayed from bytes that are made beforehand.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    http::{StatusCode, Uri},
};
use futures::stream;
use serde_json::{Value, json};

use crate::{
    cluster::{self, PODS_A_NODE, big_node, big_pod},
    measure::{Target::*, *},
    support::*,
};

const NODES: usize = 5000;
const PODS_A_SECOND: u32 = 500;

#[derive(Default)]
struct Replay {
    nodes: Vec<Bytes>,
    pods: Vec<Bytes>,
    /// Each adds one pod and deletes another.
    events: Vec<Bytes>,
    sent: AtomicUsize,
    churning: AtomicBool,
    /// Each watch of pods expires at once, so berth lists them again and again.
    expiring: AtomicBool,
    pod_pages: AtomicUsize,
}

fn pages(objects: &[Value]) -> Vec<Bytes> {
    let next =
        |page: usize| Some((page + 1).to_string()).filter(|_| (page + 1) * 500 < objects.len());
    objects
        .chunks(500)
        .enumerate()
        .map(|(page, items)| {
            json!({"metadata": {"resourceVersion": "1", "continue": next(page)}, "items": items})
                .to_string()
                .into()
        })
        .collect()
}

async fn serve(State(replay): State<Arc<Replay>>, uri: Uri) -> Result<Body, StatusCode> {
    let resource = uri.path().rsplit('/').next().unwrap().to_owned();
    let query = uri.query().ok_or(StatusCode::NOT_FOUND)?;
    if !query.contains("watch=true") {
        let page = query
            .split('&')
            .find_map(|pair| pair.strip_prefix("continue=")?.parse().ok())
            .unwrap_or(0);
        replay
            .pod_pages
            .fetch_add(usize::from(resource == "pods"), Relaxed);
        return Ok(match resource.as_str() {
            "nodes" => replay.nodes[page].clone().into(),
            "pods" => replay.pods[page].clone().into(),
            _ => r#"{"metadata": {"resourceVersion": "1"}}"#.into(),
        });
    }
    let end = tokio::time::Instant::now() + Duration::from_secs(20);
    let ticks = tokio::time::interval(Duration::from_secs(1) / PODS_A_SECOND);
    let events = stream::unfold(
        (replay, ticks, resource == "pods"),
        move |(replay, mut ticks, of_pods)| async move {
            let event = loop {
                if !of_pods || ticks.tick().await >= end {
                    tokio::time::sleep_until(end).await;
                    return None;
                } else if replay.expiring.load(Relaxed) {
                    break Bytes::from("{\"type\": \"ERROR\", \"object\": {\"code\": 410}}\n");
                } else if replay.churning.load(Relaxed) {
                    break replay.events[replay.sent.fetch_add(1, Relaxed) % replay.events.len()]
                        .clone();
                }
            };
            Some((Ok::<_, Infallible>(event), (replay, ticks, of_pods)))
        },
    );
    Ok(Body::from_stream(events))
}

pub fn run() {
    let total = NODES * PODS_A_NODE;
    let event = |kind, number| {
        json!({
            "type": kind,
            "object": big_pod(number, NODES).with(json!({"metadata": {"resourceVersion": "2"}})),
        })
    };
    let replay = Arc::new(Replay {
        nodes: pages(&(0..NODES).map(big_node).collect::<Vec<_>>()),
        pods: pages(
            &(0..total)
                .map(|number| big_pod(number, NODES))
                .collect::<Vec<_>>(),
        ),
        events: (0..20_000)
            .map(|number| {
                format!(
                    "{}\n{}\n",
                    event("ADDED", total + number),
                    event("DELETED", 100 + number)
                )
                .into()
            })
            .collect(),
        ..Replay::default()
    });
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let kubeconfig = kubeconfig_for(&listener.local_addr().unwrap().to_string());
    runtime.spawn(
        axum::serve(
            listener,
            Router::new().fallback(serve).with_state(replay.clone()),
        )
        .into_future(),
    );

    let berth = Server::start(&["--kubeconfig", path(&kubeconfig)]);
    let is_current = || berth.metric("berth_view_age_seconds") == "0";
    let url = format!("https://{}/validate", berth.address);
    let review = review(&cluster::probes()[5].1, None);
    let p99_while = |switch: Option<&AtomicBool>| {
        until("the view to be current", is_current);
        switch.inspect(|switch| switch.store(true, Relaxed));
        until("the relist to begin", || {
            !replay.expiring.load(Relaxed) || !is_current()
        });
        let trips = round_trips(&url, &review, "--duration=3");
        switch.inspect(|switch| switch.store(false, Relaxed));
        quantile(trips, 0.99)
    };
    let [quiet, churn, relist] = medians(3, || {
        [None, Some(&replay.churning), Some(&replay.expiring)].map(p99_while)
    });
    assert!(
        replay.sent.load(Relaxed) > 8 * PODS_A_SECOND as usize
            && replay.pod_pages.load(Relaxed) > 3 * replay.pods.len()
    );

    compare(
        "p99 of `/validate`, 500 pods a second come and go",
        "µs",
        churn,
        ("Quiet", quiet),
        AtMost(2.0),
    );
    compare(
        "p99 of `/validate`, during relists",
        "µs",
        relist,
        ("Quiet", quiet),
        AtMost(2.0),
    );
    compare(
        "Memory, at the peak of a relist",
        "MiB",
        mebibytes(berth.kibibytes("VmHWM")),
        ("Budget", 200.0),
        AtMost(1.0),
    );
}
