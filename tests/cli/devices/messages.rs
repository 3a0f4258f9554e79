//! What berth says where the scheduler says "cannot allocate all claims".

use super::*;

#[track_caller]
fn assert_says(cluster: &[Value], devices: &Value, verdict: &str, words: &str) {
    let checked = claim_on(cluster, devices);
    assert_has(&checked.message, words);
    assert_eq!(checked.verdict, verdict, "{checked:?}");
}

fn two_models() -> Vec<Value> {
    let [a100, h100] = ["a100", "h100"].map(|model| gpus(model, 4));
    gpu_nodes(&[
        a100.clone(),
        a100,
        h100.clone(),
        h100.clone(),
        h100.clone(),
        h100,
    ])
}

#[test]
fn a_selector_that_no_device_passes_is_shown_with_the_values() {
    for (selector, words) in [
        (
            "A.model == 'h200'",
            r#"no gpu device has model "h200"; models here: a100 (8), h100 (16)"#,
        ),
        (
            "cel.bind(g, device.attributes['gpu.example.com'], g.model == 'h100' && g.numa == 3)",
            "no gpu device has numa 3; values of numa here: 0 (12), 1 (12)",
        ),
        (
            "C.memory.isGreaterThan(quantity('100Gi'))",
            "; values of memory here: 80Gi (24)",
        ),
        (
            "A.modle == 'h100'",
            r#"no gpu device has "modle"; did you mean model?"#,
        ),
        ("A.memory > 1", "and capacities in device.capacity"),
        (
            "A.numa == '1'",
            "that is no string, so leave out the quotes",
        ),
        (
            "A.model == 'a100' && C.memory == quantity('1')",
            "values of memory here",
        ),
        ("A.color == 'red'", "they have memory, model, numa"),
        (
            "device.attributes['gpu.exmaple.com'].model == 'h100'",
            "did you mean gpu.example.com/model?",
        ),
    ] {
        assert_says(
            &two_models(),
            &wanting(1, selecting(selector)),
            "never",
            words,
        );
    }
}

#[test]
fn counts_are_those_of_the_devices_that_match() {
    let cluster = two_models();
    assert_says(
        &cluster,
        &wanting(8, Value::Null),
        "never",
        "needs 8 on one node, and the most is 4",
    );

    let all = ["d0", "d1", "d2"];
    let taken = plus(
        &gpu_nodes(&[gpus("a100", 3), gpus("a100", 3), gpus("t4", 1)]),
        &[
            holding("x", "gpu", "a", &all),
            holding("y", "gpu", "b", &all),
        ],
    );
    let a100 = selecting("A.model == 'a100'");
    assert_says(
        &taken,
        &wanting(1, a100),
        "waits",
        "all 6 that match are in use",
    );

    let two = json!({"requests": [request("r", "gpu", 3, Value::Null), request("s", "gpu", 2, Value::Null)]});
    assert_says(
        &cluster,
        &two,
        "never",
        "all its requests at once: 3 gpu, 2 gpu",
    );
    let large = gpu_nodes(&[gpus("a100", 40)]);
    assert_says(
        &large,
        &wanting(33, Value::Null),
        "never",
        "a claim may have at most 32",
    );
}

#[test]
fn a_constraint_is_named_and_so_is_its_misspelt_attribute() {
    let cluster = gpu_nodes(&[gpus("a100", 2)]);
    let matching = |name: &str| {
        wanting(2, Value::Null).with(json!({"constraints": [{"matchAttribute": name}]}))
    };
    assert_says(
        &cluster,
        &matching("gpu.example.com/numa"),
        "never",
        "no 2 share a NUMA node",
    );
    assert_says(
        &cluster,
        &matching("gpu.example.com/nuam"),
        "never",
        "did you mean numa?",
    );
    assert_eq!(
        claim_on(&cluster, &matching("gpu.example.com/model")).verdict,
        "fits"
    );
}

#[test]
fn an_attribute_that_some_devices_lack_stops_the_pod_until_it_is_guarded() {
    let linked = gpus("h100", 1)[0]
        .clone()
        .with(json!({"attributes": {"nvlink": {"bool": true}}}));
    let cluster = gpu_nodes(&[vec![linked], gpus("t4", 1)]);
    assert_says(
        &cluster,
        &wanting(1, selecting("A.nvlink")),
        "waits",
        r#"reads the missing "nvlink" of device d0 of pool b, which stops the pod on every node"#,
    );
    assert_eq!(
        claim_on(
            &cluster,
            &wanting(1, selecting("has(A.nvlink) && A.nvlink"))
        )
        .nodes,
        ["a"]
    );
}

#[test]
fn a_taint_comes_with_the_toleration_that_works() {
    let taints = json!({"taints": [{"key": "hot", "effect": "NoSchedule"}]});
    let cluster = gpu_nodes(&[vec![gpus("t4", 1)[0].clone().with(taints)]]);
    assert_says(
        &cluster,
        &wanting(1, Value::Null),
        "never",
        "tolerations: [{key: hot, operator: Exists}]",
    );
    let tolerating = json!({"tolerations": [{"key": "hot", "operator": "Exists"}]});
    assert_eq!(claim_on(&cluster, &wanting(1, tolerating)).verdict, "fits");
}

#[test]
fn the_webhook_denies_with_the_same_words_and_hides_them_when_brief() {
    let template = claim_template("gpus", &wanting(1, selecting("A.model == 'h200'")));
    let deployment = workload("Deployment", 1, &pod("web").spec(claiming(&template)));
    let cluster = plus(&two_models(), &[template]);
    let denial = |config| {
        Server::on_files(&cluster, config).validate(&deployment)["status"]["message"].to_string()
    };
    assert_has(&denial(&Value::Null), "models here: a100 (8), h100 (16)");
    assert_has(
        &denial(&json!({"briefMessages": true})),
        "no node or pool suits this pod's devices",
    );
}

#[test]
fn a_wait_is_blamed_on_the_devices_that_are_in_use() {
    let cluster = plus(
        &gpu_nodes(&[gpus("a100", 4)]),
        &[holding("x", "gpu", "a", &["d0", "d1"])],
    );
    let on_one_numa_node = json!({"constraints": [{"matchAttribute": "gpu.example.com/numa"}]});
    assert_says(
        &cluster,
        &wanting(2, Value::Null).with(on_one_numa_node),
        "waits",
        "of the free devices that match, no 2 share",
    );

    let either = |first| {
        let option = |name, selector| {
            selecting(selector).with(json!({"name": name, "deviceClassName": "gpu", "count": 3}))
        };
        json!({"requests": [{"name": "r", "firstAvailable": [option("x", first), option("y", "true")]}]})
    };
    assert_says(
        &cluster,
        &either("A.model == 'h200'"),
        "waits",
        "2 of the 4 that match are in use",
    );
    assert_says(
        &cluster,
        &either("A.modle == 'h200'"),
        "waits",
        "did you mean model?",
    );
}
