//! `berth price`.

use serde_json::{Value, json};

use crate::support::*;

const TYPE: &str = "node.kubernetes.io/instance-type";
const MODEL: &str = "cloud.google.com/gke-accelerator";
const GPU: &str = "nvidia.com/gpu";
const TPU: &str = "google.com/tpu";
const MIG: &str = "nvidia.com/mig-1g.5gb";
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

/// The hourly price of the default boot disk on GCE.
const BOOT_DISK: f64 = 10.0 / 720.0;

fn with_devices(name: &str, labels: Value, devices: &Value) -> Value {
    node(name, labels).with(json!({"status": {"allocatable": devices}}))
}

fn node_hourly(args: &[&str], prices: &Value, node: Value) -> Value {
    let mut bill = price(args, prices, &[node], &[]);
    let hourly = bill["nodes"][0]["hourly"].take();
    assert_eq!(bill["totals"]["nodes"]["partial"], hourly.is_null());
    hourly
}

fn pod_hourly(prices: &Value, cluster: &[Value], pod: Value) -> Value {
    let mut bill = price(&GCE, prices, cluster, &[pod]);
    let hourly = bill["workloads"][0]["hourly"].take();
    assert_eq!(bill["totals"]["workloads"]["partial"], hourly.is_null());
    hourly
}

#[test]
fn an_accelerator_of_any_kind_is_unknown_until_it_has_a_rate() {
    let without = json!({"resources": {"cpu": 1, "memory": 0, GPU: 1}});
    for resource in [
        TPU,
        MIG,
        "nvidia.com/gpu.shared",
        "amd.com/gpu",
        "amd.com/cpx_nps4",
        "gpu.intel.com/i915",
        "habana.ai/gaudi",
        "aws.amazon.com/neuroncore",
        "huawei.com/Ascend910B2",
    ] {
        let devices = json!({resource: "2"});
        let host = || with_devices("a", json!({TYPE: "n1-standard-4"}), &devices);
        let user = || pod("web").requesting(devices.clone());
        for prices in [&Value::Null, &without] {
            assert!(node_hourly(&GCE, prices, host()).is_null(), "{resource}");
            assert!(
                pod_hourly(prices, &[host()], user()).is_null(),
                "{resource}"
            );
            assert!(pod_hourly(prices, &[], user()).is_null(), "{resource}");
        }
        let with = without.clone().with(json!({"resources": {resource: 5}}));
        assert_near(&node_hourly(&GCE, &with, host()), 13.92);
        assert_near(&pod_hourly(&with, &[host()], user()), 10.0);
    }
}

#[test]
fn other_extended_resources_are_free() {
    let devices = json!({
        "vpc.amazonaws.com/pod-eni": "9",
        "devices.kubevirt.io/kvm": "1000",
        "hugepages-2Mi": "1Gi",
        "gpu.intel.com/monitoring": "1",
        "huawei.com/Ascend910B2-memory": "1",
        TPU: "0",
    });
    let host = || with_devices("a", json!({TYPE: "n1-standard-4"}), &devices);
    assert_near(&node_hourly(&GCE, &Value::Null, host()), 0.19 + BOOT_DISK);
    let rates = json!({"resources": {"cpu": 1, "memory": 0}});
    assert_near(&node_hourly(&GCE, &rates, host()), 3.92);
}

#[test]
fn a_gpu_that_the_list_lacks_or_that_nothing_counts_is_unknown() {
    let rates = json!({"resources": {"cpu": 1, "memory": 0}});
    for (labels, gpus) in [
        (
            json!({TYPE: "a3-highgpu-8g", MODEL: "nvidia-h100-80gb"}),
            "8",
        ),
        (
            json!({TYPE: "n1-standard-4", MODEL: "nvidia-h100-80gb"}),
            "8",
        ),
        (json!({TYPE: "g2-custom-4-19456", MODEL: "nvidia-l4"}), "1"),
        (json!({MODEL: "nvidia-tesla-a100"}), "1"),
        (json!({TYPE: "a99-highgpu-8g"}), "8"),
        (
            json!({TYPE: "n1-standard-4", MODEL: "nvidia-tesla-t4"}),
            "0",
        ),
        (json!({TYPE: "ct5lp-hightpu-4t"}), "0"),
    ] {
        let host = with_devices("a", labels, &json!({GPU: gpus}));
        for prices in [&Value::Null, &rates] {
            assert!(node_hourly(&GCE, prices, host.clone()).is_null(), "{host}");
        }
    }
}

#[test]
fn the_price_of_a_machine_type_includes_the_accelerators_that_come_with_it() {
    for (machine, resource, hourly) in [
        ("a2-highgpu-1g", GPU, 3.673_385 + BOOT_DISK),
        ("a2-highgpu-1g", MIG, 3.673_385 + BOOT_DISK),
        ("dl1.24xlarge", "habana.ai/gaudi", 13.109_04),
        ("Standard_ND96is_H100_v5", GPU, 88.488),
    ] {
        let host = with_devices("a", json!({TYPE: machine}), &json!({resource: "8"}));
        assert_near(&node_hourly(&[], &Value::Null, host), hourly);
    }
}

#[test]
fn a_pod_has_a_price_only_if_its_accelerator_has() {
    let with_gpu = |name, labels| with_devices(name, labels, &json!({GPU: "1"}));
    let cluster = [
        with_gpu(
            "h100",
            json!({TYPE: "a3-highgpu-1g", MODEL: "nvidia-h100-80gb"}),
        ),
        with_gpu(
            "t4",
            json!({TYPE: "n1-standard-4", MODEL: "nvidia-tesla-t4"}),
        ),
        with_devices("sliced", json!({TYPE: "a2-highgpu-1g"}), &json!({MIG: "7"})),
        with_devices("tpu", json!({TYPE: "ct5lp-hightpu-4t"}), &json!({TPU: "4"})),
    ];
    let asking = |resource: &str| pod("web").requesting(json!({resource: "1"}));
    let on_h100 = || asking(GPU).spec(json!({"nodeSelector": {MODEL: "nvidia-h100-80gb"}}));
    for nodes in [&cluster[..], &[]] {
        assert_near(&pod_hourly(&Value::Null, nodes, asking(GPU)), 0.7);
        assert!(pod_hourly(&Value::Null, nodes, on_h100()).is_null());
    }
    assert!(pod_hourly(&Value::Null, &cluster[..1], asking(GPU)).is_null());
    assert!(pod_hourly(&Value::Null, &cluster, requiring("host=tpu")).is_null());
    assert_near(
        &pod_hourly(&Value::Null, &cluster, asking(MIG)),
        (3.673_385 + BOOT_DISK) / 7.0,
    );
    let own = json!({"instanceTypes": {"ct5lp-hightpu-4t": 8}});
    assert_near(&pod_hourly(&own, &cluster, asking(TPU)), 2.0);
}

#[test]
fn a_pool_has_a_price_only_if_its_accelerators_have() {
    let sized = json!({"cpu": "4", "memory": "15Gi", GPU: "2"});
    let t4 = json!({TYPE: "n1-standard-4", MODEL: "nvidia-tesla-t4"});
    let cluster = file(list(&[]).to_string());
    for (pool, hourly) in [
        (json!({"labels": t4, "allocatable": sized}), Some(0.89)),
        (json!({"labels": {TYPE: "g2-standard-4"}}), Some(0.76)),
        (json!({"labels": t4}), None),
        (json!({"labels": {TYPE: "n1-standard-4"}}), None),
        (
            json!({"labels": {TYPE: "a3-highgpu-2g"}, "allocatable": sized}),
            None,
        ),
    ] {
        let config = file(json!({"pools": [pool.with(json!({"name": "p"}))]}).to_string());
        let args = ["price", "-f", "-", "-o", "json"];
        let files = ["--config", path(&config), "--cluster", path(&cluster)];
        let user = pod("web").requesting(json!({GPU: "1"}));
        let bill = berth(&[&args[..], &files, &GCE].concat(), user.to_string())
            .succeeded()
            .json();
        let priced = &bill["workloads"][0];
        assert_eq!(priced["hourly"].is_null(), hourly.is_none(), "{priced}");
        match hourly {
            Some(hourly) => assert_near(&priced["cheapest"]["hourly"], hourly + BOOT_DISK),
            None => assert!(priced["cheapest"].is_null(), "{priced}"),
        }
    }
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
