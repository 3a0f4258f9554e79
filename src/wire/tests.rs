//! What the view holds for one stored pod, as the allocator counts it.

use serde_json::{Value, json};

use crate::{
    index::Cluster,
    model::{Detail, Kind, ObjectKey},
    work,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn bytes_kept(labels: &Value, mut spec: Value) -> i64 {
    spec["nodeName"] = "a".into();
    let json = json!({"metadata": {"labels": labels}, "spec": spec}).to_string();
    let (key, mut cluster) = (
        ObjectKey::new(Kind::Pod, "default", "large"),
        Cluster::default(),
    );
    let before = work::bytes_held();
    cluster.set(
        &key,
        crate::cluster::decode::entry(&key, &json, Detail::PodInfo).unwrap(),
    );
    assert_eq!(cluster.pods.count(), 1);
    work::bytes_held() - before
}

#[test]
fn a_stored_pod_costs_the_view_a_capped_amount() {
    let words = |count: usize| (0..count).map(|number| format!("{number:x}"));
    let apart = |terms: Value| json!({"affinity": {"podAntiAffinity": {REQUIRED: terms}}});
    let listing = |key: &str, count| {
        let values: Value = words(count).collect();
        json!({"topologyKey": "k", "labelSelector": {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}})
    };
    let requesting = |amount: &str| {
        let requests: Value = words(20_000)
            .map(|word| (format!("a.b/{word}"), amount))
            .collect();
        json!({"containers": [{"resources": {"requests": requests}}]})
    };
    let ports: Value = (1..20_000).map(|port| json!({"hostPort": port})).collect();
    let claims: Value = words(20_000)
        .map(|word| json!({"persistentVolumeClaim": {"claimName": word}}))
        .collect();
    let repeated =
        json!([{"topologyKey": "k", "labelSelector": {}, "mismatchLabelKeys": vec!["a"; 50_000]}]);
    let (few, many) = (
        json!({"a": "1"}),
        words(50_000).map(|word| (word, "")).collect(),
    );
    for (shape, labels, spec) in [
        ("labels", &many, json!({})),
        ("values", &few, apart(json!([listing("a", 100_000)]))),
        (
            "terms",
            &few,
            apart(words(5000).map(|word| listing(&word, 8)).collect()),
        ),
        ("repeated keys", &few, apart(repeated)),
        ("resources", &few, requesting("1")),
        ("resources of no amount", &few, requesting("0")),
        ("ports", &few, json!({"containers": [{"ports": ports}]})),
        ("claims", &few, json!({"volumes": claims})),
        (
            "a long name",
            &few,
            json!({"volumes": [{"gcePersistentDisk": {"pdName": "d".repeat(1 << 20)}}]}),
        ),
    ] {
        let kept = bytes_kept(labels, spec);
        assert!(kept < 96 << 10, "{shape}: {kept} bytes");
    }
}
