//! berth's routes, beside OPA and beside nginx giving a fixed reply.

use std::{fs, net::TcpStream};

use serde_json::{Value, json};

use crate::{
    cluster,
    measure::{Target::*, *},
    support::*,
};

fn listening(address: &str, process: Running) -> (String, Running) {
    until("a peer to listen", || TcpStream::connect(address).is_ok());
    (format!("https://{address}/"), process)
}

fn nginx(pki: &Pki) -> (String, Running) {
    let address = free_address();
    let dir = pki.dir().display();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {dir};"))
        .concat();
    let reply = json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": "0", "allowed": true},
    });
    // Only root heeds `user`, and would otherwise need a group that not every system has.
    let config = format!(
        "daemon off; user root root; worker_processes auto; pid {dir}/nginx.pid; events {{}}
        http {{ access_log off; keepalive_requests 100000000; {temporary} server {{
            listen {address} ssl; ssl_protocols TLSv1.3; ssl_certificate {dir}/tls.crt; ssl_certificate_key {dir}/tls.key;
            default_type application/json; location / {{ return 200 '{reply}'; }} }} }}"
    );
    fs::write(pki.dir().join("nginx.conf"), config).unwrap();
    listening(
        &address,
        Running::start(
            peer("nginx")
                .args(["-e", "stderr", "-c"])
                .arg(pki.dir().join("nginx.conf")),
        ),
    )
}

fn opa(pki: &Pki) -> (String, Running) {
    let address = free_address();
    let mut command = peer("opa");
    command.args([
        "run",
        "--server",
        "--skip-version-check",
        "--log-level",
        "error",
        "--addr",
        &address,
        "benches/peers/rewrite.rego",
    ]);
    command
        .arg("--tls-cert-file")
        .arg(pki.dir().join("tls.crt"))
        .arg("--tls-private-key-file")
        .arg(pki.dir().join("tls.key"));
    listening(&address, Running::start(&mut command))
}

pub fn run() {
    let pki = Pki::new();
    let list = cluster::write(cluster::objects(5000));
    let berth = Server::start(&["--cluster", path(&list)]);
    let (floor, _nginx) = nginx(&pki);
    let (policy, _opa) = opa(&pki);
    let peak = berth.kibibytes("VmHWM");

    let mutate = format!("https://{}/mutate", berth.address);
    let captured = read_json("benches/peers/review.json");
    assert!(berth.ask("/mutate", &captured)["patch"].is_string());
    for (peer, url, least) in [("nginx", &floor, 0.75), ("OPA", &policy, 10.0)] {
        let [own, theirs] = median_round(9, || {
            [&mutate, url].map(|url| requests_a_second(url, &captured))
        });
        compare(
            "`/mutate`, 25 connections",
            "a second",
            own,
            (peer, theirs),
            AtLeast(least),
        );
    }
    compare_round_trips(&berth, &floor, cluster::probes(), 2.0);
    compare(
        "Memory, from a file",
        "MiB",
        mebibytes(berth.kibibytes("VmRSS")),
        ("Budget", 100.0),
        AtMost(1.0),
    );
    compare(
        "Memory, at the peak of loading it",
        "MiB",
        mebibytes(peak),
        ("Budget", 200.0),
        AtMost(1.0),
    );
}

pub fn on_the_hard_cluster() {
    let pki = Pki::new();
    let list = cluster::write(cluster::hard_objects(5000));
    let berth = Server::start(&["--cluster", path(&list)]);
    let (floor, _nginx) = nginx(&pki);
    compare_round_trips(&berth, &floor, cluster::hard_probes(), 10.0);
    compare_round_trips(&berth, &floor, cluster::probes().into_iter().take(1), 10.0);
    let memory = mebibytes(berth.kibibytes("VmRSS"));
    compare(
        "Memory, holding it",
        "MiB",
        memory,
        ("Budget", 100.0),
        AtMost(1.0),
    );
}

/// Times `/validate` for each probe, once it has the probe's verdict and no other remark.
fn compare_round_trips(
    berth: &Server,
    floor: &str,
    probes: impl IntoIterator<Item = (&'static str, Value, &'static str)>,
    most: f64,
) {
    let validate = format!("https://{}/validate", berth.address);
    for (name, probe, verdict) in probes {
        let response = berth.validate(&probe);
        assert_eq!(
            response["allowed"] == false,
            verdict == "never",
            "{response}"
        );
        let warnings = response["warnings"].to_string();
        assert_eq!(
            warnings.contains("will wait"),
            verdict == "waits",
            "{response}"
        );
        assert_eq!(warnings == "null", verdict != "waits", "{response}");

        let review = review(&probe, None);
        let [own, fixed] = median_round(9, || {
            [&validate, floor]
                .map(|url| quantile(round_trips(url, &review, "--requests=2000"), 0.5))
        });
        let work = format!("`/validate` round trip, {name}");
        compare(&work, "µs", own, ("nginx", fixed), AtMost(most));
    }
}

/// The same patch, once from a namespace's placement and once from annotations.
pub fn with_a_placement() {
    let annotated = read_json("benches/peers/review.json");
    let annotations = &annotated["request"]["object"]["metadata"]["annotations"];
    let rules = json!({"nodeSelector": annotations["berth/node-selector"], "spread": annotations["berth/spread"]});
    let removed = json!({"annotations": {"berth/node-selector": null, "berth/spread": null}});
    let plain = annotated
        .clone()
        .with(json!({"request": {"object": {"metadata": removed}}}));

    let namespace = object(
        "v1",
        "Namespace",
        annotated["request"]["namespace"].as_str().unwrap(),
    )
    .with(json!({"metadata": {"labels": {"berth/placement": "ssd"}}}));
    let objects = usual_cluster_with(&[namespace]);
    let with = Server::on_files(&objects, &json!({"placements": {"ssd": rules}}));
    let without = Server::on_files(&objects, &json!({}));
    assert_eq!(
        with.ask("/mutate", &plain),
        without.ask("/mutate", &annotated)
    );

    let [placed, unplaced] = medians(9, || {
        [(&with, &plain), (&without, &annotated)].map(|(server, review)| {
            requests_a_second(&format!("https://{}/mutate", server.address), review)
        })
    });
    compare(
        "`/mutate` with a placement",
        "a second",
        placed,
        ("Annotations", unplaced),
        AtLeast(0.9),
    );
}
