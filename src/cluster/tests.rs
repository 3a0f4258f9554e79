//! What no real API server can be made to cause: a panic in a watch or in the indexer, and a reader that stays.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use axum::{Router, body::Body, extract::Request};
use futures::stream;

use super::{Api, Pace, View, indexer::Update, watch_all};
use crate::{
    config::Config,
    index::{Cluster, SyncError},
    model::{AssignedPod, Entry, Kind, Load, Node, Object, ObjectKey, PodInfo},
};

async fn until(mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(2), waiting)
        .await
        .unwrap();
}

fn node(name: &str) -> Update {
    let node = Object::Node(
        Node {
            name: name.into(),
            ..Node::default()
        }
        .into(),
    );
    Update::Objects(vec![(ObjectKey::new(Kind::Node, "", name), node.into())])
}

#[tokio::test]
async fn a_watch_that_panics_marks_its_gap_and_lists_again() {
    let (lists, (go_on, may_go_on)) = (
        Arc::new(AtomicUsize::new(0)),
        tokio::sync::watch::channel(false),
    );
    let counted = lists.clone();
    let server = Router::new().fallback(move |request: Request| async move {
        let (target, mut may_go_on) = (request.uri().to_string(), may_go_on);
        let (is_of_nodes, is_watch) = (target.contains("/nodes"), target.contains("watch=true"));
        if is_watch && is_of_nodes && !*may_go_on.borrow() {
            return Body::from_stream(stream::poll_fn::<Result<String, Infallible>, _>(|_| {
                panic!("a bug")
            }));
        } else if is_watch {
            return Body::from_stream(stream::pending::<Result<String, Infallible>>());
        } else if is_of_nodes && counted.fetch_add(1, Ordering::Relaxed) > 0 {
            drop(may_go_on.wait_for(|may| *may).await);
        }
        r#"{"metadata": {"resourceVersion": "1"}}"#.into()
    });
    let api = Api {
        client: kube::Client::new(server, "default"),
        server: String::new(),
    };
    let view = watch_all(&api, &Config::default()).await;

    until(|| {
        matches!(
            view.status().sync_errors.get(&Kind::Node),
            Some((SyncError::StaleSince(_), _))
        )
    })
    .await;
    go_on.send_replace(true);
    until(|| view.status().sync_errors.is_empty()).await;
    assert_eq!(lists.load(Ordering::Relaxed), 2);
}

#[tokio::test]
#[cfg(debug_assertions)]
async fn after_a_panic_in_the_indexer_each_kind_has_a_gap_until_it_is_listed_again() {
    let overflowing = |name: &str| {
        let info = PodInfo {
            load: Load {
                assumed: [i128::MAX; 2],
                ..Load::default()
            },
            ..PodInfo::default()
        };
        let pod = Object::Pod(
            AssignedPod {
                node: "a".into(),
                nominated: false,
                info,
            }
            .into(),
        );
        (ObjectKey::new(Kind::Pod, "default", name), Entry::from(pod))
    };
    let view = View::of(Cluster::default());
    view.update(Kind::Node, node("a"));
    view.update(
        Kind::Pod,
        Update::Objects(vec![overflowing("one"), overflowing("two")]),
    );
    view.update(Kind::Node, Update::Current);
    view.flush().await;
    assert_eq!(
        view.read(Pace::Quick, |cluster| cluster.sync_errors().count()),
        2
    );
    assert!(view.has_lost(Kind::Node));

    for update in [Update::ListBegins, node("a"), Update::ListEnds] {
        view.update(Kind::Node, update);
    }
    view.flush().await;
    assert_eq!(
        (
            view.status().nodes,
            view.status().sync_errors.len(),
            view.has_lost(Kind::Node)
        ),
        (1, 1, false)
    );
}

#[tokio::test]
async fn a_slow_reader_with_an_update_behind_it_holds_up_no_other_reader() {
    let (view, (entered, has_entered), (leave, may_leave)) = (
        View::of(Cluster::default()),
        mpsc::channel(),
        mpsc::channel(),
    );
    let (held, revision) = (view.clone(), view.revision());
    let slow = thread::spawn(move || {
        held.read(Pace::Slow, |_| entered.send(()).map(|()| may_leave.recv()))
    });
    has_entered.recv().unwrap();
    view.update(Kind::Node, node("a"));

    let mut catching_up = std::pin::pin!(view.catch_up(revision, false));
    for pace in [Pace::Quick, Pace::Medium].repeat(100) {
        assert!(view.read(pace, |cluster| cluster.nodes.all().is_empty()));
        assert!(futures::FutureExt::now_or_never(&mut catching_up).is_none());
        thread::yield_now();
    }
    leave.send(()).unwrap();
    assert!(catching_up.await);
    assert_eq!((view.status().nodes, slow.join().is_ok()), (1, true));
}
