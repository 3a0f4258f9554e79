//! How much memory the view holds for one stored pod, as the allocator counts it.

use serde_json::{Value, json};

use crate::{
    cluster::decode,
    index::Cluster,
    model::{Kind, ObjectKey, ViewDetail},
    work,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn bytes_kept(labels: &Value, mut spec: Value) -> i64 {
    spec["nodeName"] = "a".into();
    let json = json!({"metadata": {"labels": labels}, "spec": spec}).to_string();
    let key = ObjectKey::new(Kind::Pod, "default", "large");
    let mut cluster = Cluster::default();
    let before = work::bytes_held();
    cluster.set(
        &key,
        decode::entry(&key, &json, ViewDetail::PodInfo).unwrap(),
    );
    assert_eq!(cluster.pods.count(), 1);
    work::bytes_held() - before
}

fn distinct_words(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("{number:x}"))
}

fn anti_affinity(terms: &Value) -> Value {
    json!({"affinity": {"podAntiAffinity": {REQUIRED: terms}}})
}

fn term_with_values(key: &str, count: usize) -> Value {
    let values: Value = distinct_words(count).collect();
    let requirement = json!({"key": key, "operator": "In", "values": values});
    json!({"topologyKey": "k", "labelSelector": {"matchExpressions": [requirement]}})
}

fn many_requests(amount: &str) -> Value {
    let requests: Value = distinct_words(20_000)
        .map(|word| (format!("a.b/{word}"), amount))
        .collect();
    json!({"containers": [{"resources": {"requests": requests}}]})
}

#[test]
fn a_stored_pod_costs_the_view_a_capped_amount() {
    let one_label = json!({"a": "1"});
    let many_labels: Value = distinct_words(50_000).map(|word| (word, "")).collect();
    let many_values = json!([term_with_values("a", 100_000)]);
    let many_terms: Value = distinct_words(5000)
        .map(|word| term_with_values(&word, 8))
        .collect();
    let repeated_keys =
        json!([{"topologyKey": "k", "labelSelector": {}, "mismatchLabelKeys": vec!["a"; 50_000]}]);
    let ports: Value = (1..20_000).map(|port| json!({"hostPort": port})).collect();
    let claims: Value = distinct_words(20_000)
        .map(|word| json!({"persistentVolumeClaim": {"claimName": word}}))
        .collect();
    let long_disk = json!({"gcePersistentDisk": {"pdName": "d".repeat(1 << 20)}});

    for (what, labels, spec) in [
        ("labels", &many_labels, json!({})),
        ("values", &one_label, anti_affinity(&many_values)),
        ("terms", &one_label, anti_affinity(&many_terms)),
        ("repeated keys", &one_label, anti_affinity(&repeated_keys)),
        ("resources", &one_label, many_requests("1")),
        ("resources of no amount", &one_label, many_requests("0")),
        (
            "ports",
            &one_label,
            json!({"containers": [{"ports": ports}]}),
        ),
        ("claims", &one_label, json!({"volumes": claims})),
        ("a long name", &one_label, json!({"volumes": [long_disk]})),
    ] {
        let kept = bytes_kept(labels, spec);
        assert!(kept < 96 << 10, "{what}: {kept} bytes");
    }
}
