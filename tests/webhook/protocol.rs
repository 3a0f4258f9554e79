//! The admission protocol: which response each request gets.

use std::net::TcpListener;

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Version;
use serde_json::{Value, json};

use crate::support::*;

fn server() -> Server {
    Server::on_files(&usual_cluster(), &Value::Null)
}

#[test]
fn the_patch_gives_what_rewrite_prints() {
    let review = read_json("benches/peers/review.json");
    let response = server().ask("/mutate", &review);
    assert_eq!(response["allowed"], json!(true));
    assert_eq!(response["patchType"], json!("JSONPatch"));
    let patch: json_patch::Patch = serde_json::from_slice(
        &BASE64_STANDARD
            .decode(response["patch"].as_str().unwrap())
            .unwrap(),
    )
    .unwrap();
    let mut pod = review["request"]["object"].clone();
    let printed = berth(&["rewrite", "-f", "-", "-o", "json"], pod.to_string()).json();
    json_patch::patch(&mut pod, &patch).unwrap();
    assert_eq!(pod, printed["items"][0]);
}

#[test]
fn only_a_new_pod_that_is_free_to_move_is_changed() {
    let server = server();
    let annotated = pod("web").annotated("berth/require", "disktype=ssd");
    for untouched in [
        review(&pod("web"), None),
        review(&annotated, Some(&annotated)),
        review(&workload("Deployment", 1, &annotated), None),
        review(&annotated.clone().owned_by("DaemonSet", "agent"), None),
        review(
            &annotated
                .clone()
                .annotated("kubernetes.io/config.mirror", "1"),
            None,
        ),
    ] {
        assert_eq!(
            server.ask("/mutate", &untouched),
            json!({"uid": "7f3a", "allowed": true})
        );
    }
}

#[test]
fn a_broken_annotation_is_denied_on_both_routes_with_its_place() {
    let server = server();
    let broken = review(&pod("web").annotated("berth/spread", "host, zoen"), None);
    for route in ["/mutate", "/validate"] {
        let message = "berth/spread, column 7: unknown level \"zoen\"; did you mean zone?\n  \
                       From: metadata.annotations[berth/spread]";
        assert_eq!(
            server.ask(route, &broken)["status"],
            json!({"code": 403, "reason": "Forbidden", "message": message})
        );
    }
    assert_eq!(
        server.metric(r#"berth_requests_total{route="mutate",outcome="denied"}"#),
        "1"
    );
}

#[test]
fn a_body_that_is_no_review_gets_a_400() {
    let server = server();
    let good = review(&pod("web"), None);
    let others = [
        json!({}),
        json!([]),
        pod("web"),
        good.clone().with(json!({"kind": "Pod"})),
        good.clone().with(json!({"request": {"uid": null}})),
    ];
    for body in
        others
            .iter()
            .map(Value::to_string)
            .chain([String::new(), "{".into(), "[".repeat(100_000)])
    {
        for route in ["/mutate", "/validate"] {
            assert_eq!(
                server
                    .client
                    .post(server.url(route))
                    .body(body.clone())
                    .send()
                    .unwrap()
                    .status(),
                400,
                "{body:.80}"
            );
        }
    }
    assert_eq!(server.ask("/validate", &good)["allowed"], true);
}

#[test]
fn both_versions_of_http_are_served() {
    let server = server();
    for (client, version) in [
        (server.client.clone(), Version::HTTP_11),
        (
            server.client_trusting(&server.ca()).build().unwrap(),
            Version::HTTP_2,
        ),
    ] {
        let response = client
            .post(server.url("/mutate"))
            .json(&review(&pod("web"), None))
            .send()
            .unwrap();
        assert_eq!(response.version(), version);
        assert_eq!(response.status().as_u16(), 200);
    }
    assert_eq!(server.admin("/healthz").0, 200);
}

#[test]
fn a_changed_configuration_is_used_and_a_broken_one_is_not() {
    let server = server();
    let typo = requiring("disktype=sdd");
    assert_eq!(server.validate(&typo)["allowed"], false);
    server.configure("fit: warn");
    until("the new mode", || server.validate(&typo)["allowed"] == true);
    server.configure("fit: enforce\nfitt: true");
    until("the complaint", || {
        !server.logged("kept the last good configuration").is_empty()
    });
    assert_eq!(server.validate(&typo)["allowed"], true);
}

#[test]
fn while_the_first_list_hangs_it_rewrites_denies_nothing_and_becomes_ready() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = kubeconfig_for(&silent.local_addr().unwrap().to_string());
    let server = Server::start(&["--kubeconfig", path(&kubeconfig)]);
    assert_eq!(server.admin("/readyz").0, 503);
    let unfit = pod("web").annotated("berth/require", "disk=none");
    assert!(server.ask("/mutate", &review(&unfit, None))["patch"].is_string());
    let response = server.validate(&unfit);
    assert_eq!(response["allowed"], true);
    assert_has(
        &response["warnings"].to_string(),
        "fit not checked: berth has not yet listed the nodes",
    );
    server.await_ready();
}
