//! Objects that are costly to evaluate, and their effect on other reviews.

use std::thread;

use serde_json::{Value, json};

use crate::support::*;

fn cluster() -> Vec<Value> {
    cluster_with_namespaces(3000)
}

fn server() -> Server {
    let cluster = file(list(&cluster()).to_string());
    Server::start(&["--cluster", path(&cluster), "--drain-delay", "0s"])
}

/// A workload that gets no verdict in `cluster`, however quick the machine is.
fn too_costly() -> Value {
    let workload = wide_selectors(1000);
    assert_past_work_limit(&cluster(), &workload);
    workload
}

fn count(server: &Server, series: &str) -> usize {
    server.metric(series).parse().unwrap()
}

#[test]
fn each_costly_object_four_at_once_is_answered_in_little_memory() {
    let server = server();
    for (name, object) in costly_objects() {
        let answers = thread::scope(|scope| {
            [(); 4]
                .map(|()| scope.spawn(|| server.validate(&object)))
                .map(|one| one.join().unwrap())
        });
        // These three can run nowhere, or ask for too large a rewrite.
        let may_be_denied =
            ["init-containers", "node-selector", "levels-times-labels"].contains(&name);
        assert!(
            answers
                .iter()
                .all(|answer| answer["allowed"] == true || may_be_denied),
            "{name}: {answers:?}"
        );
    }
    assert!(
        server.kibibytes("VmHWM") < 160 << 10,
        "{} KiB",
        server.kibibytes("VmHWM")
    );
}

#[test]
fn a_decision_past_the_limit_is_allowed_with_a_warning_a_count_and_a_log_line() {
    let server = server();
    let response = server.validate(&too_costly());
    assert_eq!(response["allowed"], true);
    assert_has(response["warnings"][0].as_str().unwrap(), OVER_LIMIT);
    assert_eq!(
        count(
            &server,
            r#"berth_decisions_over_limit_total{dropped="verdict"}"#
        ),
        1
    );
    assert_eq!(
        count(
            &server,
            r#"berth_verdicts_total{verdict="unknown",mode="enforce"}"#
        ),
        1
    );
    assert_eq!(server.logged("not checked").len(), 1);
}

#[test]
fn advice_past_the_limit_is_dropped_without_a_word() {
    let server = server();
    let soft = costly_objects()
        .into_iter()
        .find(|(name, _)| *name == "wide-preferences");
    // With a hard spread, the replicas must be placed, and so the preferences scored.
    let spread = json!({"template": {"spec": spread_over(HOST, "x", json!({}))}});
    let mut soft = soft.unwrap().1.spec(spread);
    let preferences =
        &mut soft["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"][PREFERRED];
    *preferences = preferences
        .as_array()
        .unwrap()
        .iter()
        .cycle()
        .take(1500)
        .cloned()
        .collect();
    // `check` has no deadline, so the advice is dropped however quick the machine is.
    assert_has(&check(&cluster(), &soft).warnings.concat(), ADVICE_DROPPED);
    assert_eq!(
        server.validate(&soft),
        json!({"uid": "7f3a", "allowed": true})
    );
    assert_eq!(
        count(
            &server,
            r#"berth_decisions_over_limit_total{dropped="advice"}"#
        ),
        1
    );
    assert_eq!(
        count(
            &server,
            r#"berth_verdicts_total{verdict="fits",mode="enforce"}"#
        ),
        1
    );
}

#[test]
fn an_update_is_not_denied_if_the_stored_object_is_too_costly_to_evaluate() {
    let server = server();
    let never = workload("Deployment", 1, &requiring("disktype=sdd"));
    assert_eq!(
        server.ask("/validate", &review(&never, Some(&too_costly())))["allowed"],
        true
    );
}

#[test]
fn a_body_that_would_decode_to_gigabytes_is_cut_short_on_both_routes() {
    let server = server();
    let empties = format!("[{}{{}}]", "{},".repeat(1_000_000));
    let marked = requiring("a=b").spec(json!({"affinity": {"podAffinity": {REQUIRED: "MANY"}}}));
    let body = review(&marked, None)
        .to_string()
        .replace("\"MANY\"", &empties);
    for (route, allowed) in [("/validate", true), ("/mutate", false)] {
        let answer: Value = eventually("an answer", || {
            server
                .client
                .post(server.url(route))
                .body(body.clone())
                .send()
                .unwrap()
                .json()
                .ok()
        });
        assert_eq!(answer["response"]["allowed"], allowed);
        assert_has(&answer.to_string(), OVER_LIMIT);
    }
    assert!(
        server.kibibytes("VmHWM") < 160 << 10,
        "{} KiB",
        server.kibibytes("VmHWM")
    );
}

#[test]
fn under_a_flood_of_slow_reviews_quick_ones_probes_and_sigterm_are_served() {
    let mut server = server();
    let costly = review(&too_costly(), None);
    let flood = |_| {
        drop(
            server
                .client
                .post(server.url("/validate"))
                .json(&costly)
                .send(),
        );
    };
    under_load(flood, || {
        until("several slow reviews", || {
            assert!(server.ask("/mutate", &review(&requiring("a=b"), None))["patch"].is_string());
            assert_eq!(
                server.validate(&requiring("disktype=sdd"))["allowed"],
                false
            );
            assert_eq!(server.admin("/readyz").0, 200);
            count(
                &server,
                r#"berth_decisions_over_limit_total{dropped="verdict"}"#,
            ) >= 8
        });
        server.signal("TERM");
        until("the drain", || !server.logged("draining").is_empty());
    });
    assert_eq!(server.exit_status(), Some(0));
}
