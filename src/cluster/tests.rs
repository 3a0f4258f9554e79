//! Faults that no real API server can be made to cause: a panic in a watcher or in the indexer, and
//! a reader that holds the index for long.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use axum::{Router, body::Body, extract::Request};
use futures::{FutureExt, stream};
use tokio::sync::watch;

use super::{Api, Tier, View, connect::Connection, indexer::Update, watch_all};
use crate::{
    config::Config,
    index::{Cluster, SyncError},
    model::{AssignedPod, Kind, Node, Object, ObjectKey, PodInfo, ScoringRequests, ViewEntry},
};

async fn wait_until(mut condition: impl FnMut() -> bool) {
    let polling = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(2), polling)
        .await
        .unwrap();
}

fn add_node(name: &str) -> Update {
    let node = Node {
        name: name.into(),
        ..Node::default()
    };
    let key = ObjectKey::new(Kind::Node, "", name);
    Update::Objects(vec![(key, Object::Node(node.into()).into())])
}

/// An API server with no objects. Until `is_released` is set, reading a watch of nodes panics, and
/// a relist of nodes hangs.
fn faulty_api(node_lists: Arc<AtomicUsize>, is_released: watch::Receiver<bool>) -> Api {
    type Chunk = Result<String, Infallible>;
    let server = Router::new().fallback(move |request: Request| async move {
        let mut is_released = is_released;
        let uri = request.uri().to_string();
        let is_for_nodes = uri.contains("/nodes");
        if uri.contains("watch=true") {
            if is_for_nodes && !*is_released.borrow() {
                return Body::from_stream(stream::poll_fn::<Chunk, _>(|_| panic!("a bug")));
            }
            return Body::from_stream(stream::pending::<Chunk>());
        }
        if is_for_nodes && node_lists.fetch_add(1, Ordering::Relaxed) > 0 {
            _ = is_released.wait_for(|is_released| *is_released).await;
        }
        r#"{"metadata": {"resourceVersion": "1"}}"#.into()
    });
    Api::new(
        Connection::of_client(kube::Client::new(server, "default")),
        None,
    )
}

fn are_nodes_stale(view: &View) -> bool {
    let status = view.status();
    let nodes = status.unsynced.get(&Kind::Node);
    nodes.is_some_and(|nodes| matches!(nodes.error, SyncError::StaleSince(_)))
}

#[tokio::test]
async fn a_watcher_that_panics_marks_its_kind_stale_and_relists() {
    let node_lists = Arc::new(AtomicUsize::new(0));
    let (release, is_released) = watch::channel(false);
    let api = faulty_api(node_lists.clone(), is_released);
    let view = watch_all(&api, &Config::default(), None).await;

    wait_until(|| are_nodes_stale(&view)).await;
    release.send_replace(true);
    wait_until(|| view.status().unsynced.is_empty()).await;
    assert_eq!(node_lists.load(Ordering::Relaxed), 2);
}

#[tokio::test]
#[cfg(debug_assertions)]
async fn after_a_panic_in_the_indexer_each_kind_is_unsynced_until_it_is_relisted() {
    /// Two of these on one node overflow its sum of requests, which panics in a debug build.
    fn huge_pod(name: &str) -> (ObjectKey, ViewEntry) {
        let info = PodInfo {
            scoring_requests: ScoringRequests {
                non_zero_requested: [i128::MAX; 2],
                ..ScoringRequests::default()
            },
            ..PodInfo::default()
        };
        let pod = AssignedPod {
            node: "a".into(),
            nominated: false,
            labels: crate::model::Labels::new(),
            info,
            planned_claims: [].into(),
        };
        let key = ObjectKey::new(Kind::Pod, "default", name);
        (key, Object::Pod(pod.into()).into())
    }

    let view = View::new(Cluster::default());
    view.enqueue(Kind::Node, add_node("a"));
    let pods = vec![huge_pod("one"), huge_pod("two")];
    view.enqueue(Kind::Pod, Update::Objects(pods));
    view.enqueue(Kind::Node, Update::Synced);
    view.flush().await;
    let unsynced_kinds = view.read(Tier::Quick, |cluster| cluster.sync_errors().count());
    assert_eq!(unsynced_kinds, 2);
    assert!(view.needs_relist(Kind::Node));

    for update in [Update::ListStarted, add_node("a"), Update::ListFinished] {
        view.enqueue(Kind::Node, update);
    }
    view.flush().await;
    assert_eq!(view.status().nodes, 1);
    assert_eq!(view.status().unsynced.len(), 1);
    assert!(!view.needs_relist(Kind::Node));
}

#[tokio::test]
async fn a_slow_reader_with_an_update_behind_it_holds_up_no_other_reader() {
    let view = View::new(Cluster::default());
    let revision = view.revision();
    let (entered, has_entered) = mpsc::channel();
    let (leave, may_leave) = mpsc::channel();
    let slow_view = view.clone();
    let slow_reader = thread::spawn(move || {
        slow_view.read(Tier::Slow, |_| {
            entered.send(()).unwrap();
            may_leave.recv().unwrap();
        });
    });
    has_entered.recv().unwrap();
    view.enqueue(Kind::Node, add_node("a"));

    let mut catching_up = pin!(view.catch_up(revision, false));
    for tier in [Tier::Quick, Tier::Medium].repeat(100) {
        assert!(view.read(tier, |cluster| cluster.nodes.all().is_empty()));
        assert!((&mut catching_up).now_or_never().is_none());
        thread::yield_now();
    }
    leave.send(()).unwrap();
    assert!(catching_up.await);
    assert_eq!(view.status().nodes, 1);
    assert!(slow_reader.join().is_ok());
}
