//! `berth snapshot`. The differential test shows that it gives the answers of the live cluster.

use serde_json::{Value, json};

use crate::support::*;

fn snapshot(cluster: &[Value], format: &str) -> String {
    berth(
        &["snapshot", "--cluster", "-", "-o", format],
        list(cluster).to_string(),
    )
    .succeeded()
    .out
}

#[test]
fn nothing_that_may_be_secret_is_written() {
    let container = json!({"name": "app", "command": ["hunter2"], "args": ["hunter2"], "env": [{"name": "KEY", "value": "hunter2"}]});
    let cluster = usual_cluster_with(&[
        running("web", "a1")
            .spec(json!({"containers": [container]}))
            .annotated(
                "kubectl.kubernetes.io/last-applied-configuration",
                "hunter2",
            ),
        volume("pv", ZONE, "eu-1a")
            .spec(json!({"csi": {"volumeAttributes": {"password": "hunter2"}}})),
        storage_class("fast", "disk.example.com", "Immediate")
            .with(json!({"parameters": {"password": "hunter2"}})),
        object("v1", "ConfigMap", "cluster-autoscaler-status")
            .within("kube-system")
            .with(json!({"data": {"status": "hunter2"}})),
        object("v1", "Secret", "key").with(json!({"stringData": {"key": "hunter2"}})),
    ]);
    let text = snapshot(&cluster, "json");
    assert!(!text.contains("hunter2"), "{text}");
    assert_eq!(
        serde_json::from_str::<Value>(&text).unwrap()["items"]
            .as_array()
            .unwrap()
            .len(),
        12
    );
}

#[test]
fn a_snapshot_reads_back_the_same_in_both_formats() {
    let cluster: Vec<Value> =
        serde_json::from_value(read_json("tests/cases/scheduler/1/cluster.json")["items"].take())
            .unwrap();
    let json = snapshot(&cluster, "json");
    for written in [json.clone(), snapshot(&cluster, "yaml")] {
        assert_eq!(
            berth(&["snapshot", "--cluster", "-"], written)
                .succeeded()
                .out,
            json
        );
    }
}

#[test]
fn an_unreadable_object_still_casts_its_doubt() {
    let odd = node("odd", json!({})).with(json!({"status": {"allocatable": {"cpu": "lots"}}}));
    let written: Value =
        serde_json::from_str(&snapshot(&usual_cluster_with(&[odd]), "json")).unwrap();
    assert_eq!(
        check(
            written["items"].as_array().unwrap(),
            &requiring("disktype=sdd")
        )
        .verdict,
        "unknown"
    );
}

#[test]
fn a_large_list_gives_the_same_answers_streamed_or_not() {
    let padded = |number: usize| {
        node(
            &format!("n{number}"),
            json!({"gen": (number % 7).to_string()}),
        )
        .annotated("note", &"x".repeat(2000))
    };
    let nodes: Vec<_> = (0..600).map(padded).collect();
    let wanted = requiring("gen=3");
    let odd = node("odd", json!({"gen": 3}));
    let expected =
        check(&nodes[..300], &wanted).nodes.len() + check(&nodes[300..], &wanted).nodes.len();
    for cluster in [
        list(&nodes),
        list(&[&nodes[..], &[odd]].concat()),
        list(&[list(&nodes)]),
    ] {
        for text in [
            format!("{cluster:#}"),
            serde_saphyr::to_string(&cluster).unwrap(),
        ] {
            let ran = berth(
                &[
                    "check",
                    "-f",
                    "-",
                    "-o",
                    "json",
                    "--cluster",
                    path(&file(&text)),
                ],
                wanted.to_string(),
            );
            assert_eq!(Checked::all(&ran)[0].nodes.len(), expected);
            assert_eq!(
                ran.err.contains("Node odd"),
                text.contains("odd"),
                "{}",
                ran.err
            );
        }
    }
}
