//! `berth price`.

use serde_json::{Value, json};

use crate::support::*;

const TYPE: &str = "node.kubernetes.io/instance-type";
const GCE: [&str; 2] = ["--provider", "gce"];

fn run_price(args: &[&str], prices: &Value, cluster: &[Value], workloads: &[Value]) -> Ran {
    let config = file(json!({"prices": prices}).to_string());
    let cluster = file(list(cluster).to_string());
    let files: &[&str] = if workloads.is_empty() {
        &[]
    } else {
        &["-f", "-"]
    };
    berth(
        &[
            &[
                "price",
                "--config",
                path(&config),
                "--cluster",
                path(&cluster),
            ],
            files,
            args,
        ]
        .concat(),
        list(workloads).to_string(),
    )
}

fn price(args: &[&str], prices: &Value, cluster: &[Value], workloads: &[Value]) -> Value {
    run_price(
        &[args, &["-o", "json"]].concat(),
        prices,
        cluster,
        workloads,
    )
    .succeeded()
    .json()
}

#[track_caller]
fn assert_near(price: &Value, expected: f64) {
    assert!(
        price
            .as_f64()
            .is_some_and(|price| (price - expected).abs() < 1e-6),
        "{price}, not {expected}"
    );
}

#[test]
fn every_case_of_the_gce_model_holds() {
    let cases = read_json("tests/cases/prices/cases.json");
    for case in cases["nodeCases"].as_array().unwrap() {
        let [cheaper, dearer] = ["cheaper", "dearer"].map(|side| {
            let hourly = price(&GCE, &Value::Null, std::slice::from_ref(&case[side]), &[])["nodes"]
                [0]["hourly"]
                .take();
            assert_near(&hourly, case["hourly"][side].as_f64().unwrap());
            hourly.as_f64().unwrap()
        });
        assert!(
            cheaper < case["factor"].as_f64().unwrap() * dearer,
            "{}",
            case["name"]
        );
    }
    for (name, pod) in cases["podCase"]["pods"].as_object().unwrap() {
        assert_near(
            &price(&GCE, &Value::Null, &[], std::slice::from_ref(pod))["workloads"][0]["hourly"],
            cases["podCase"]["hourly"][name].as_f64().unwrap(),
        );
    }
}

#[test]
fn local_ssds_and_the_boot_disk_are_added_to_a_machine() {
    let plain = node("a", json!({TYPE: "n2-standard-8"}));
    let annotations = [
        ("ephemeral-storage-local-ssd", "true"),
        ("local-ssd-count", "2"),
        ("boot-disk-size", "200"),
        ("boot-disk-type", "pd-ssd"),
    ];
    let equipped = annotations.iter().fold(
        node("b", json!({TYPE: "n2-standard-8"})),
        |node, (key, value)| node.annotated(&format!("cluster-autoscaler/gce/{key}"), value),
    );
    let bill = price(&[], &Value::Null, &[plain, equipped], &[]);
    let more = (2.0 * 375.0 * 0.08 + 200.0 * 0.17 - 100.0 * 0.1) / 720.0;
    assert_near(
        &bill["nodes"][1]["hourly"],
        bill["nodes"][0]["hourly"].as_f64().unwrap() + more,
    );
}

#[test]
fn a_pod_is_priced_by_its_effective_requests_and_a_workload_by_its_replicas() {
    let sidecar = json!({"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "500m"}}});
    let web = pod("web")
        .requesting(json!({"cpu": "1"}))
        .spec(json!({"initContainers": [sidecar], "overhead": {"cpu": "250m"}}));
    assert_near(
        &price(&GCE, &Value::Null, &[], std::slice::from_ref(&web))["workloads"][0]["hourly"],
        1.75 * 0.033_174,
    );

    let ones = json!({"resources": {"cpu": 1, "memory": 1, "nvidia.com/gpu": 1}});
    let gpu = web.requesting(json!({"cpu": "1", "memory": "2Gi", "nvidia.com/gpu": 1}));
    let bill = price(
        &["--provider", "gce", "--hours", "0.51"],
        &ones,
        &usual_cluster()[..1],
        &[workload("Deployment", 4, &gpu)],
    );
    assert_near(&bill["nodes"][0]["hourly"], 3.92 + 15.0);
    for (period, hours) in [("hourly", 1.0), ("monthly", 720.0), ("period", 31.0 / 60.0)] {
        assert_near(&bill["workloads"][0][period], 4.0 * 4.75 * hours);
    }
}

#[test]
fn an_unknown_type_is_unknown_and_makes_the_total_partial() {
    let on = |name, cloud: &str, machine| {
        node(name, json!({TYPE: machine})).spec(json!({"providerID": format!("{cloud}:///{name}")}))
    };
    let cluster = [
        on("a", "aws", "m5.large"),
        on("b", "azure", "Standard_A1_v2"),
        on("c", "aws", "m99.large"),
        node("d", json!({})),
    ];
    let bill = price(&[], &Value::Null, &cluster, &[requiring("host=c")]);
    assert_eq!(
        bill["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|node| &node["hourly"])
            .collect::<Vec<_>>(),
        [&json!(0.096), &json!(0.043), &Value::Null, &Value::Null]
    );
    assert_eq!(bill["totals"]["nodes"]["partial"], json!(true));
    assert_eq!(&bill["workloads"][0]["hourly"], &Value::Null);
    let text = run_price(&[], &Value::Null, &cluster, &[]).out;
    for part in [
        "unknown",
        "total (partial)",
        "aws list prices",
        "us-east-1",
        "2026-07-20",
    ] {
        assert_has(&text, part);
    }

    let own = json!({"instanceTypes": {"m5.large": 0.05, "m99.large": 2}, "nodes": [{"labels": {HOST: "d"}, "hourly": 0}]});
    let total = price(&[], &own, &cluster, &[])["totals"]["nodes"].take();
    assert_near(&total["hourly"], 0.05 + 0.043 + 2.0);
    assert_eq!(total["partial"], false);
}

#[test]
fn a_constraint_costs_what_it_rules_out() {
    let cluster = [
        node("small", json!({TYPE: "m5.large"})),
        node("fast", json!({TYPE: "m5.xlarge", "disk": "ssd"})),
    ];
    let picky = [requiring("disk=ssd").requesting(json!({"cpu": "1960m"}))];
    assert_near(
        &price(&[], &Value::Null, &cluster, &picky)["workloads"][0]["hourly"],
        0.192 / 2.0,
    );
    assert_has(
        &run_price(&[], &Value::Null, &cluster, &picky).out,
        "may use is fast at $0.1920 an hour; without its constraints, small at $0.0960.",
    );
}

#[test]
fn bad_prices_providers_and_hours_are_named() {
    for (args, prices, place) in [
        (
            &[][..],
            json!({"instanceTypes": {"m5.large": -1}}),
            "prices.instanceTypes[m5.large]: a price must be a number from 0 up",
        ),
        (
            &[],
            json!({"resources": {"cpu": "cheap"}}),
            "prices.resources.cpu",
        ),
        (&[], json!({"resources": {"cpus": 1}}), "did you mean cpu?"),
        (
            &[],
            json!({"nodes": [{"labels": {}}]}),
            "prices.nodes[0].hourly",
        ),
        (&["--provider", "gcp"], Value::Null, "--provider"),
        (&["--hours", "-1"], Value::Null, "--hours"),
        (&["--hours", "NaN"], Value::Null, "--hours"),
    ] {
        let ran = run_price(args, &prices, &[], &[]);
        assert_eq!(ran.status, 2);
        assert_has(&ran.err, place);
    }
}
