//! The rules for which the scheduler of 1.34 is no judge. They are from the source of
//! `k8s.io/dynamic-resource-allocation`.

use super::*;

fn nodes_on(version: &str, cluster: &[Value], devices: &Value) -> Vec<String> {
    claim_on(&on_version(version, cluster), devices).nodes
}

/// A slice of the pool `rack`.
fn in_rack(name: &str, node: &str, devices: &[Value], pool: &Value) -> Value {
    slice("gpu", node, devices)
        .with(json!({"metadata": {"name": name}}))
        .spec(json!({"pool": {"name": "rack", "resourceSliceCount": 2}}))
        .spec(json!({"pool": pool}))
}

fn bare_nodes() -> Vec<Value> {
    vec![
        device_class("gpu"),
        node("a", json!({})),
        node("b", json!({})),
    ]
}

#[test]
fn from_1_35_an_incomplete_pool_is_skipped() {
    let cluster = plus(
        &bare_nodes(),
        &[in_rack("1", "a", &gpus("t4", 1), &json!({}))],
    );
    let one = wanting(1, Value::Null);
    assert_eq!(nodes_on("1.34", &cluster, &one), ["a"]);
    assert_eq!(
        claim_on(&on_version("1.35", &cluster), &one).verdict,
        "waits"
    );
}

#[test]
fn from_1_35_slices_on_other_nodes_complete_a_pool_or_make_it_obsolete() {
    let both = gpus("t4", 2);
    let rack = |on_b: Value| {
        let slices = [
            in_rack("1", "a", &both[..1], &json!({})),
            in_rack("2", "b", &both[1..], &on_b),
        ];
        plus(&bare_nodes(), &slices)
    };
    assert_eq!(
        nodes_on("1.35", &rack(json!({})), &wanting_all()),
        ["a", "b"]
    );
    assert_eq!(nodes_on("1.34", &rack(json!({})), &wanting_all()), [""; 0]);

    let newer = rack(json!({"generation": 2, "resourceSliceCount": 1}));
    assert_eq!(nodes_on("1.35", &newer, &wanting(1, Value::Null)), ["b"]);
    assert_eq!(
        nodes_on("1.34", &newer, &wanting(1, Value::Null)),
        ["a", "b"]
    );
}

#[test]
fn from_1_35_an_invalid_pool_fails_only_its_own_node() {
    let repeated = ["1", "2"].map(|name| in_rack(name, "a", &gpus("t4", 1), &json!({})));
    let cluster = plus(
        &plus(&bare_nodes(), &repeated),
        &[slice("gpu", "b", &gpus("t4", 1))],
    );
    let checked = claim_on(&on_version("1.35", &cluster), &wanting(1, Value::Null));
    assert_eq!(checked.nodes, ["b"]);
    assert_eq!(
        checked.reasons[0].reason,
        "invalid resource pools were encountered"
    );
    assert_eq!(
        nodes_on("1.34", &cluster, &wanting(1, Value::Null)),
        [""; 0]
    );
}

#[test]
fn partitions_draw_on_counters_in_a_slice_of_their_own_across_nodes() {
    let counters = |amount: &str| json!({"chips": {"value": amount}});
    let partition = |name: &str, node: &str, amount| {
        let drawn = json!({"counterSet": "board", "counters": counters(amount)});
        json!({"name": name, "nodeName": node, "consumesCounters": [drawn]})
    };
    let per_device = json!({"nodeName": null, "perDeviceNodeSelection": true});
    let partitions = [
        partition("half", "a", "2"),
        partition("other", "a", "2"),
        partition("most", "b", "3"),
    ];
    let board = json!({"sharedCounters": [{"name": "board", "counters": counters("4")}]});
    let cluster = plus(
        &bare_nodes(),
        &[
            in_rack("1", "", &[], &json!({}))
                .spec(board)
                .spec(per_device.clone()),
            in_rack("2", "", &partitions, &json!({})).spec(per_device),
        ],
    );
    assert_eq!(
        nodes_on("1.36", &cluster, &wanting(1, Value::Null)),
        ["a", "b"]
    );
    assert_eq!(nodes_on("1.36", &cluster, &wanting(2, Value::Null)), ["a"]);
    let taken = plus(&cluster, &[holding("x", "gpu", "rack", &["half"])]);
    assert_eq!(nodes_on("1.36", &taken, &wanting(1, Value::Null)), ["a"]);
    let on_b = plus(&cluster, &[holding("x", "gpu", "rack", &["most"])]);
    assert_has(
        &claim_on(&on_version("1.36", &on_b), &wanting(1, Value::Null)).message,
        "overlap others that are in use",
    );
    assert_eq!(
        claim_on(&on_version("1.36", &taken), &wanting(2, Value::Null)).verdict,
        "waits"
    );
}

#[test]
fn a_share_of_a_capacity_is_rounded_up_by_its_policy() {
    let in_steps =
        json!({"default": "10Gi", "validRange": {"min": "10Gi", "step": "15Gi", "max": "55Gi"}});
    let listed = json!({"default": "20Gi", "validValues": ["20Gi", "50Gi"]});
    for (policy, asked, replicas) in [
        (&Value::Null, Some("30Gi"), 2),
        (&Value::Null, None, 1),
        (&Value::Null, Some("81Gi"), 0),
        (&in_steps, None, 8),
        (&in_steps, Some("1Gi"), 8),
        (&in_steps, Some("11Gi"), 3),
        (&in_steps, Some("56Gi"), 0),
        (&listed, Some("1Gi"), 4),
        (&listed, Some("21Gi"), 1),
        (&listed, Some("51Gi"), 0),
    ] {
        let shared = json!({"allowMultipleAllocations": true, "capacity": {"memory": {"requestPolicy": policy}}});
        let cluster = gpu_nodes(&[vec![gpus("t4", 1)[0].clone().with(shared)]]);
        let template = claim_template(
            "gpus",
            &wanting(1, json!({"capacity": {"requests": {"memory": asked}}})),
        );
        let deployment = workload("Deployment", 20, &pod("web").spec(claiming(&template)));
        let checked = check(
            &on_version("1.36", &plus(&cluster, &[template])),
            &deployment,
        );
        assert_eq!(checked.replicas.fit, replicas, "{policy} {asked:?}");
    }
}

#[test]
fn the_shares_of_other_claims_count_against_a_capacity() {
    let shared = gpus("t4", 1)[0]
        .clone()
        .with(json!({"allowMultipleAllocations": true}));
    let mut other = holding("x", "gpu", "a", &["d0"]);
    let result = &mut other["status"]["allocation"]["devices"]["results"][0];
    *result = result
        .take()
        .with(json!({"shareID": "1", "consumedCapacity": {"memory": "50Gi"}}));
    let cluster = on_version("1.36", &plus(&gpu_nodes(&[vec![shared]]), &[other]));
    for (capacity, verdict) in [
        (json!({"memory": "30Gi"}), "fits"),
        (json!({"memory": "31Gi"}), "waits"),
        (json!({"cores": "1"}), "never"),
    ] {
        let devices = wanting(1, json!({"capacity": {"requests": capacity}}));
        let checked = claim_on(&cluster, &devices);
        assert_eq!(checked.verdict, verdict);
        assert_eq!(
            checked.message.contains("has 31Gi of memory left"),
            verdict == "waits"
        );
    }
}

#[test]
fn before_1_37_a_distinct_attribute_remembers_only_the_last_device_of_a_request() {
    let cluster = gpu_nodes(&[gpus("t4", 3)]);
    let distinct = |count| {
        wanting(count, Value::Null)
            .with(json!({"constraints": [{"distinctAttribute": "gpu.example.com/numa"}]}))
    };
    assert_eq!(nodes_on("1.36", &cluster, &distinct(3)), ["a"]);
    assert_eq!(nodes_on("1.37", &cluster, &distinct(3)), [""; 0]);
    assert_eq!(nodes_on("1.37", &cluster, &distinct(2)), ["a"]);
}

#[test]
fn a_taint_rule_taints_the_devices_that_it_names() {
    let cluster = gpu_nodes(&[gpus("t4", 2), gpus("t4", 2)]);
    for (selector, effect, nodes) in [
        (json!({"pool": "b"}), "NoSchedule", &["a"][..]),
        (json!({"pool": "a", "device": "d1"}), "NoExecute", &["b"]),
        (json!({"driver": driver("gpu")}), "NoSchedule", &[]),
        (json!({"driver": driver("gpu")}), "None", &["a", "b"]),
        (Value::Null, "NoSchedule", &["a", "b"]),
    ] {
        let rule = object("resource.k8s.io/v1", "DeviceTaintRule", "repair").spec(
            json!({"deviceSelector": selector, "taint": {"key": "repair", "effect": effect}}),
        );
        assert_eq!(
            nodes_on("1.37", &plus(&cluster, &[rule]), &wanting(2, Value::Null)),
            nodes
        );
    }
}

#[test]
fn from_1_35_an_earlier_alternative_scores_higher() {
    let option = |model: &str| {
        selecting(&format!("A.model == '{model}'"))
            .with(json!({"name": model, "deviceClassName": "gpu"}))
    };
    let devices = json!({"requests": [{"name": "r", "firstAvailable": [option("h100"), option("a100"), option("t4")]}]});
    let template = claim_template("gpus", &devices);
    let pod = pod("web").spec(claiming(&template));
    let cluster = plus(&gpu_nodes(&[gpus("t4", 1), gpus("h100", 1)]), &[template]);
    let scores = |version| {
        let cluster = file(list(&on_version(version, &cluster)).to_string());
        let args = ["rank", "-f", "-", "-o", "json", "--cluster", path(&cluster)];
        let ranked = berth(&args, pod.to_string()).succeeded().json();
        [0, 1]
            .map(|place| ranked["results"][0]["nodes"][place]["parts"]["DynamicResources"].as_f64())
    };
    assert_eq!(scores("1.35"), [Some(200.0), Some(150.0)]);
    assert_eq!(scores("1.34"), [None, None]);
}

#[test]
fn from_1_36_a_later_alternative_takes_all_its_devices() {
    let options = json!([
        {"name": "many", "deviceClassName": "gpu", "count": 4},
        {"name": "all", "deviceClassName": "gpu", "allocationMode": "All"},
    ]);
    let devices = json!({"requests": [{"name": "r", "firstAvailable": options}]});
    let cluster = gpu_nodes(&[gpus("t4", 2)]);
    assert_eq!(nodes_on("1.36", &cluster, &devices), ["a"]);
    assert_eq!(
        claim_on(&on_version("1.35", &cluster), &devices).verdict,
        "waits"
    );
}

#[test]
fn from_1_35_a_device_plugin_serves_a_pod_that_also_has_claims() {
    let providing = device_class("gpu")
        .spec(json!({"extendedResourceName": "example.com/gpu"}))
        .with(json!({"metadata": {"uid": "1"}}));
    let with_plugin =
        node("a", json!({})).with(json!({"status": {"allocatable": {"example.com/gpu": 1}}}));
    let template = claim_template("gpus", &wanting(1, Value::Null));
    let pod = pod("web")
        .spec(claiming(&template))
        .requesting(json!({"example.com/gpu": 1}));
    let cluster = plus(
        &gpu_nodes(&[gpus("t4", 1)]),
        &[providing, with_plugin, template],
    );
    assert_eq!(check(&on_version("1.35", &cluster), &pod).verdict, "fits");
    assert_eq!(check(&on_version("1.34", &cluster), &pod).verdict, "waits");
}
