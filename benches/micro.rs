//! Parsing, the rewrite, whole decisions and each rule, at 5,000 nodes. `baseline` is the cost of
//! the rules that every pod meets.

#![expect(clippy::wildcard_imports, reason = "as in the tests")]

#[allow(dead_code, reason = "the comparisons use the rest")]
#[path = "compare/cluster.rs"]
mod cluster;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::sync::LazyLock;

use berth::internals::bench::{Engine, Workload};
use divan::Bencher;
use serde_json::{Value, json};
use support::*;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let limit = json!({"drivers": [{"name": "limited.example.com", "allocatable": {"count": 25}}]});
    let limits = (0..5000).map(|number| {
        object("storage.k8s.io/v1", "CSINode", &format!("node-{number:05}")).spec(limit.clone())
    });
    let claims = ["bound", "zonal", "limited"].into_iter().flat_map(|name| {
        let [claim, volume] = bound_claim(name, ZONE, "eu-1a");
        let labels = json!({ZONE: (name == "zonal").then_some("eu-1a")});
        let driver = format!("{name}.example.com");
        [
            claim.within("team-1"),
            volume
                .with(json!({"metadata": {"labels": labels}, "spec": {"csi": {"driver": driver}}})),
        ]
    });
    Engine::load(&[
        cluster::write(cluster::objects(5000).chain(limits).chain(claims))
            .path()
            .into(),
    ])
});

fn captured_pod() -> String {
    read_json("benches/peers/review.json")["request"]["object"].to_string()
}

#[divan::bench]
fn parse(bencher: Bencher) {
    let pod = captured_pod();
    bencher.bench(|| Workload::parse(&pod));
}

#[divan::bench]
fn rewrite(bencher: Bencher) {
    let engine = &*ENGINE;
    let pod = Workload::parse(&captured_pod());
    bencher.bench(|| engine.patch(&pod));
}

#[divan::bench(args = cluster::probes().map(|(name, ..)| name))]
fn decision(bencher: Bencher, name: &str) {
    let (_, probe, _) = cluster::probes()
        .into_iter()
        .find(|probe| probe.0 == name)
        .unwrap();
    let engine = &*ENGINE;
    let pod = Workload::parse(&probe.to_string());
    bencher.bench(|| engine.decide(&pod));
}

fn asking_for(rule: &str) -> Value {
    match rule {
        "node name" => json!({"nodeName": "node-00007"}),
        "cordon and taints" => json!({"tolerations": [{"key": "dedicated", "value": "pool-17"}]}),
        "node affinity" => json!({"nodeSelector": {"disk": "ssd", ZONE: "eu-1a"}}),
        "ports" => json!({"containers": [{"name": "app", "ports": [{"hostPort": 80}]}]}),
        "resources" => json!({"overhead": {"cpu": "12", "memory": "50Gi"}}),
        "volume restrictions" => json!({"volumes": [{"name": "disk", "iscsi": {"iqn": "a"}}]}),
        "volume limits" => mounting("limited"),
        "volume binding" => mounting("bound"),
        "volume zone" => mounting("zonal"),
        "spread" => cluster::spread_over(RACK),
        "pod affinity" => towards("podAffinity", "app-1", RACK),
        "pod anti-affinity" => towards("podAntiAffinity", "app-1", HOST),
        _ => json!({}),
    }
}

#[divan::bench(args = [
    "baseline", "node name", "cordon and taints", "node affinity", "ports", "resources", "volume restrictions", "volume limits",
    "volume binding", "volume zone", "spread", "pod affinity", "pod anti-affinity",
])]
fn rule(bencher: Bencher, rule: &str) {
    let engine = &*ENGINE;
    let pod = Workload::parse(&cluster::probe("500m").spec(asking_for(rule)).to_string());
    assert!(engine.filter(&pod) > 0);
    bencher.bench(|| engine.filter(&pod));
}

fn main() {
    divan::main();
}
