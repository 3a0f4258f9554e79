//! `berth rank`.

use serde_json::{Map, Value, json};

use crate::support::*;

fn rank(args: &[&str], config: &Value, cluster: &[Value], workload: &Value) -> Ran {
    let config = file(config.to_string());
    let cluster = file(list(cluster).to_string());
    berth(
        &[
            &[
                "rank",
                "-f",
                "-",
                "--config",
                path(&config),
                "--cluster",
                path(&cluster),
            ],
            args,
        ]
        .concat(),
        workload.to_string(),
    )
}

fn scores(result: &Value) -> Map<String, Value> {
    let places = result["nodes"].as_array().unwrap();
    assert!(places.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
    places
        .iter()
        .map(|place| {
            (
                place["name"].as_str().unwrap().into(),
                place["score"].clone(),
            )
        })
        .collect()
}

#[test]
fn totals_equal_the_recorded_ones_of_the_scheduler() {
    let [pods, cluster, expected] =
        ["ranked", "cluster", "scores"].map(|name| format!("tests/cases/scheduler/1/{name}.json"));
    let ranked = berth(
        &["rank", "-o", "json", "-f", &pods, "--cluster", &cluster],
        "",
    )
    .succeeded()
    .json();
    let totals: Map<_, _> = ranked["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| {
            (
                result["name"].as_str().unwrap().into(),
                scores(result).into(),
            )
        })
        .collect();
    let expected = read_json(&expected);
    for (name, recorded) in expected.as_object().unwrap() {
        assert_eq!(&totals[name], recorded, "{name}");
    }
}

#[test]
fn classic_scores_equal_those_of_the_policy() {
    let config = file("ignoreNodes: [127.0.0.1]");
    for case in ["original", "requests", "uneven"] {
        let [pod, cluster, expected] = ["pod", "cluster", "expected"]
            .map(|name| format!("tests/cases/scoring/{case}/{name}.json"));
        let ranked = berth(
            &[
                "rank",
                "--scoring",
                "classic",
                "-o",
                "json",
                "-f",
                &pod,
                "--cluster",
                &cluster,
                "--config",
                path(&config),
            ],
            "",
        )
        .json();
        let own = scores(&ranked["results"][0]);
        let expected = read_json(&expected);
        assert_eq!(own.len(), expected["scores"].as_object().unwrap().len());
        for (node, score) in own {
            let recorded: f64 = expected["scores"][&node]["score"]
                .as_str()
                .unwrap()
                .parse()
                .unwrap();
            assert!(
                (score.as_f64().unwrap() - recorded).abs() < 1e-9,
                "{case}, {node}: {score}, not {recorded}"
            );
        }
    }
}

#[test]
fn by_price_the_cheapest_comes_first_a_pool_among_them_and_an_unknown_one_last() {
    let typed = |name, machine| node(name, json!({"node.kubernetes.io/instance-type": machine}));
    let cluster = [
        typed("dear", "m5.4xlarge"),
        typed("a-strange", "home.made"),
        typed("cheap", "m5.large"),
        node_pool("open", &[]),
    ];
    let config = json!({"pools": [{"name": "middle", "labels": {"node.kubernetes.io/instance-type": "m5.xlarge"}}]});
    let result = rank(
        &["--scoring", "price", "-o", "json"],
        &config,
        &cluster,
        &pod("web"),
    )
    .json()["results"][0]
        .take();
    assert!(
        scores(&result)
            .keys()
            .eq(["cheap", "pool/middle", "dear", "a-strange"])
    );
    assert_eq!(result["nodes"][0]["parts"], json!({"hourly": 0.096}));
    assert_eq!(&result["nodes"][3]["score"], &Value::Null);
}

#[test]
fn the_tree_shows_where_replicas_land_and_what_a_lost_zone_takes() {
    let out = berth(
        &[
            "rank",
            "-f",
            "examples/web.yaml",
            "--cluster",
            "examples/cluster.yaml",
        ],
        "",
    )
    .succeeded()
    .out;
    for part in [
        "█",
        "breaks ties at random",
        "├── zone eu-1a: 1",
        "└── host c1: 1",
        "In this fresh placement, losing one zone takes at most 1 of 3 replicas",
    ] {
        assert_has(&out, part);
    }
}

#[test]
fn each_replica_takes_its_room() {
    let large = workload(
        "Deployment",
        20,
        &pod("web").requesting(json!({"cpu": "1500m"})),
    );
    let result =
        rank(&["-o", "json"], &json!({}), &usual_cluster(), &large).json()["results"][0].take();
    assert_eq!(result["replicas"], json!({"wanted": 20, "fit": 12}));
    assert_eq!(result["landing"].as_array().unwrap().len(), 12);
}

#[test]
fn a_pod_that_fits_nowhere_gets_its_diagnosis() {
    let ran = rank(
        &[],
        &json!({}),
        &usual_cluster(),
        &requiring("disktype=sdd"),
    );
    assert_eq!(ran.status, 1);
    assert_has(&ran.out, "did you mean ssd?");
}
