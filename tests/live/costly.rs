//! Costly objects behind a real API server, where watches write the view that reviews read.

use serde_json::json;

use crate::support::*;

#[test]
fn ten_large_stored_pods_take_little_memory_from_a_watch_or_from_a_list() {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster_with(&[object("v1", "Namespace", "team-1")]));
    let start = || Server::start(&["--kubeconfig", &plane.file("kubeconfig")]);
    let watching = start();
    watching.await_ready();
    plane.create(
        &(0..10)
            .map(|number| large_stored_pod(number, "a1"))
            .collect::<Vec<_>>(),
    );

    let repelled = requiring("host=a1")
        .within("team-1")
        .with(json!({"metadata": {"labels": {"k9": "1"}}}));
    for server in [watching, start()] {
        assert!(server.await_answer(
            &repelled,
            "pod team-1/large-9 is too large for berth to keep whole"
        ));
        assert!(
            server.kibibytes("VmHWM") < 128 << 10,
            "{} KiB",
            server.kibibytes("VmHWM")
        );
    }
}

#[test]
fn while_slow_reviews_hold_the_view_it_takes_in_changes_and_nothing_else_waits() {
    let plane = Plane::start(&[]);
    let cluster = cluster_with_namespaces(1000);
    let workload = wide_selectors(3000);
    assert_past_work_limit(&cluster, &workload);

    plane.create(&cluster);
    let berth = plane.install(&[]);
    let costly = review(&workload, None);
    let flood = |_| {
        drop(
            berth
                .client
                .post(berth.url("/validate"))
                .json(&costly)
                .send(),
        );
    };
    under_load(flood, || {
        until("slow reviews", || {
            berth.metric(r#"berth_decisions_over_limit_total{dropped="verdict"}"#) != "0"
        });
        for number in 1..=5 {
            plane.create(&[node(&format!("late-{number}"), json!({}))]);
            let rewritten = plane.dry_run(&requiring("disktype=ssd")).unwrap();
            assert!(rewritten["spec"]["affinity"].is_object());
            until("the node to be seen", || {
                berth.metric("berth_view_nodes") == (8 + number).to_string()
            });
        }
    });
}
