//! Seeded random devices and claims, put to berth and to the real kube-scheduler.
//!
//! The scheduler of 1.34 tries pools and slices in any order. So nothing here has an outcome that
//! depends on that order, such as an attribute that only some of a node's devices have.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use super::{PODS_A_SEED, oracle, seeds};
use crate::support::*;

const NODES: usize = 10;
/// What is on by default from 1.36. Shared capacity is left out, since it makes 1.34 panic.
const GATES: &str =
    "--feature-gates=DRAExtendedResource=true,DRADeviceTaints=true,DRAPartitionableDevices=true";
const MODELS: [&str; 3] = ["a100", "h100", "t4"];
const PCIE_ROOT: &str = "resource.kubernetes.io/pcieRoot";

const SELECTORS: [&str; 14] = [
    "A.model == 'a100'",
    "A.model in ['h100', 't4'] && A.numa == 0",
    "A.model.matches('^.100$') || A.missing",
    "has(A.nvlink) && A.nvlink",
    "A.?nvlink.orValue(false) || A.numa > 0",
    "A.nvlink",
    "A.modle == 't4'",
    "A.numa != 'zero' && !('other' in device.attributes) && size(device.attributes['other']) == 0",
    "C.memory.compareTo(quantity('40Gi')) >= 0",
    "C.memory.add(quantity('1Gi')).isLessThan(quantity('45G'))",
    "A.driver.isGreaterThan(semver('550.0.0')) && A.driver.minor() < 60",
    "cel.bind(g, device.attributes['gpu.example.com'], g.driver == semver('v535', true))",
    "device.attributes[device.driver].exists(name, value, name == 'numa' && value == 1)",
    "A.serial.endsWith('1')",
];

const EVERY_REASON: [&str; 6] = [
    "cannot allocate all claims",
    "resourceclaim not available on the node",
    "does not exist",
    "no such key",
    "node affinity/selector",
    "Insufficient example.com/gpu",
];

fn pcie_root(dice: &Dice) -> Value {
    json!({PCIE_ROOT: {"string": dice.pick(&["pci0", "pci1"])}})
}

fn random_gpus(dice: &Dice, node: &str) -> Vec<Value> {
    let of_node = json!({
        "attributes": {
            "nvlink": dice.maybe(60, json!({"bool": dice.chance(70)})),
            "driver": {"version": dice.pick(&["535.0.0", "550.54.15"])},
        },
        "capacity": {"memory": {"value": dice.pick(&["24Gi", "40Gi", "80Gi"])}},
    });
    let taint = || json!({"key": "hot", "value": dice.pick(&["a", "b"]), "effect": dice.pick(&["NoSchedule", "NoExecute"])});
    let gpus = gpus(dice.pick(&MODELS), 1 + dice.below(5)).into_iter();
    gpus.map(|gpu| {
        let serial = format!("{node}-{}", gpu["name"].as_str().unwrap());
        gpu.with(of_node.clone())
            .with(json!({"attributes": {"serial": {"string": serial}}, "taints": dice.maybe(12, [taint()])}))
            .with(json!({"attributes": pcie_root(dice)}))
    })
    .collect()
}

/// A pool in one or two slices, perhaps beside an older generation, perhaps with one to come.
fn gpu_pool(dice: &Dice, node: &str, may_be_incomplete: bool) -> Vec<Value> {
    let devices = random_gpus(dice, node);
    let parts: Vec<_> = devices.chunks(dice.pick(&[3, 5])).collect();
    let count = parts.len() + usize::from(may_be_incomplete && dice.chance(20));
    let named = |slice: Value, name: String| slice.with(json!({"metadata": {"name": name}}));
    let mut objects = Vec::new();
    for (number, part) in parts.into_iter().enumerate() {
        let pool = json!({"pool": {"generation": 2, "resourceSliceCount": count}});
        objects.push(named(
            slice("gpu", node, part).spec(pool),
            format!("{node}-gpu-{number}"),
        ));
    }
    if dice.chance(25) {
        objects.push(slice("gpu", node, &random_gpus(dice, node)));
    }
    for device in devices.iter().filter(|_| dice.chance(25)) {
        let name = device["name"].as_str().unwrap();
        objects.push(holding(
            &format!("held-{node}-{name}"),
            "gpu",
            node,
            &[name],
        ));
    }
    objects
}

fn partitioned_pool(dice: &Dice, node: &str) -> Vec<Value> {
    let counters = |amount: usize| json!({"cores": {"value": amount.to_string()}});
    let partition = |number| {
        let drawn = json!({"counterSet": "board", "counters": counters(1 + dice.below(4))});
        json!({"name": format!("d{number}"), "consumesCounters": [drawn]})
    };
    let partitions: Vec<_> = (0..4).map(partition).collect();
    let board = json!({"sharedCounters": [{"name": "board", "counters": counters(6)}]});
    let mut objects = vec![slice("part", node, &partitions).spec(board)];
    objects.extend(
        dice.chance(40)
            .then(|| holding(&format!("held-{node}"), "part", node, &["d1"])),
    );
    objects
}

fn random_cluster(dice: &Dice) -> Vec<Value> {
    let providing = device_class("gpu").spec(json!({"extendedResourceName": "example.com/gpu"}));
    let mut objects = vec![
        providing,
        device_class("nic"),
        device_class("part"),
        device_class("far"),
    ];
    let may_be_incomplete = dice.chance(25);
    for number in 0..NODES {
        let name = format!("n{number}");
        let plugin =
            json!({"status": {"allocatable": {"example.com/gpu": (number < 2).then_some("2")}}});
        objects.push(node(&name, json!({ZONE: dice.pick(&["a", "b"])})).with(plugin));
        if number == 0 || dice.chance(85) {
            objects.extend(gpu_pool(dice, &name, may_be_incomplete));
        }
        if dice.chance(60) {
            let nic = |number| json!({"name": format!("d{number}"), "attributes": pcie_root(dice)});
            objects.push(slice(
                "nic",
                &name,
                &(0..=dice.below(2)).map(nic).collect::<Vec<_>>(),
            ));
        }
        if dice.chance(40) {
            objects.extend(partitioned_pool(dice, &name));
        }
    }
    let in_zone = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]});
    for (pool, reach) in [
        (
            "zonal",
            json!({"nodeSelector": {"nodeSelectorTerms": [in_zone]}}),
        ),
        ("global", json!({"allNodes": true})),
    ] {
        let devices = [json!({"name": "d0"}), json!({"name": "d1"})];
        objects.push(
            slice("far", pool, &devices)
                .spec(json!({"nodeName": null}))
                .spec(reach),
        );
    }
    let repair = json!({
        "deviceSelector": {"driver": driver("gpu"), "pool": dice.maybe(70, "n2"), "device": dice.pick(&["d0", "d4"])},
        "taint": {"key": "hot", "value": "b", "effect": "NoSchedule"},
    });
    objects.push(object("resource.k8s.io/v1alpha3", "DeviceTaintRule", "repair").spec(repair));
    objects.push(holding("held-far", "far", "global", &["d0"]));
    objects.push(holding("shared", "nic", "n3", &["d0"]));
    objects.into_iter().map(pruned).collect()
}

fn random_request(dice: &Dice, class: &str, may_want_all: bool) -> Value {
    let mut exact = json!({"deviceClassName": class, "count": dice.pick(&[1, 1, 2, 2, 3])});
    if may_want_all && dice.chance(15) {
        exact = exact.with(json!({"count": null, "allocationMode": "All"}));
    }
    if class == "gpu" && dice.chance(60) {
        exact = exact.with(selecting(dice.pick(&SELECTORS)));
    }
    let toleration = dice.pick(&[
        json!({"operator": "Exists"}),
        json!({"key": "hot", "value": "a"}),
        json!({"key": "hot", "operator": "Exists", "effect": "NoExecute"}),
    ]);
    exact.with(json!({"tolerations": dice.maybe(25, [toleration])}))
}

/// The scheduler does not give a partition's counters back when a constraint rules it out, so
/// claims with constraints ask for no partitions.
fn random_claim(dice: &Dice, name: &str) -> Value {
    let has_constraint = dice.chance(35);
    let exact = |is_alternative: bool| {
        let class = match dice.below(50) {
            0 => "absent",
            1..=9 => "nic",
            10..=15 if !has_constraint => "part",
            16..=20 => "far",
            _ => "gpu",
        };
        // Among alternatives, the outcome of `All` depends on which device comes first.
        let has_one_slice = matches!(class, "nic" | "part");
        random_request(
            dice,
            class,
            !has_constraint && (has_one_slice || !is_alternative),
        )
    };
    let mut names = Vec::new();
    let mut requests = Vec::new();
    for number in 0..=dice.below(2) {
        let name = format!("r{number}");
        if dice.chance(25) {
            let options = ["x", "y"].map(|option| exact(true).with(json!({"name": option})));
            requests.push(json!({"name": name, "firstAvailable": options}));
            names.push(format!("{name}/{}", dice.pick(&["x", "y"])));
        } else {
            let admin = json!({"adminAccess": dice.maybe(6, true)});
            requests.push(json!({"name": name, "exactly": exact(false).with(admin)}));
        }
        names.push(name);
    }
    names.retain(|_| dice.chance(50));
    let attribute = dice.pick(&["gpu.example.com/numa", "gpu.example.com/driver", PCIE_ROOT]);
    let constraints =
        has_constraint.then(|| [json!({"requests": names, "matchAttribute": attribute})]);
    pruned(resource_claim(
        name,
        &json!({"requests": requests, "constraints": constraints}),
    ))
}

/// A pod, and the claims that only it uses.
fn random_pod(dice: &Dice, number: usize) -> (Value, Vec<Value>) {
    let name = format!("p{number}");
    let claims: Vec<_> = (0..dice.pick(&[1, 1, 1, 2]))
        .map(|index| random_claim(dice, &format!("{name}-{index}")))
        .collect();
    let names = claims
        .iter()
        .map(|claim| claim["metadata"]["name"].as_str().unwrap());
    let names = names.chain(dice.chance(8).then_some("shared"));
    let items: Vec<_> = names
        .map(|name| json!({"name": name, "resourceClaimName": name}))
        .collect();
    let limits = dice.maybe(10, json!({"example.com/gpu": dice.pick(&["1", "3"])}));
    let pod = pod(&name).spec(json!({
        "containers": [{"name": "app", "image": "example/app", "resources": {"limits": limits}}],
        "resourceClaims": items,
        "nodeSelector": dice.maybe(20, json!({ZONE: "b"})),
    }));
    (pruned(pod), claims)
}

fn disagreement(answer: &SchedulerAnswer, checked: &Checked) -> Option<String> {
    let is_error = |reason: &Reason| reason.reason.starts_with("error running");
    if !answer.message.starts_with("running \"DynamicResources\"") {
        return answer.disagreement(checked);
    }
    let agrees = checked.nodes.is_empty() && checked.reasons.iter().any(is_error);
    (!agrees).then(|| format!("{answer:?}\n  berth: {checked:?}"))
}

/// Returns the scheduler's messages.
fn compare(seed: u64) -> BTreeSet<String> {
    let dice = Dice::new(seed);
    let plane = Plane::start(&[]);
    plane.restart_apiserver(&format!(
        "{GATES} --runtime-config=resource.k8s.io/v1alpha3=true"
    ));
    let label = json!({"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}});
    plane
        .patch(&object("v1", "Namespace", "default"), &label)
        .unwrap();
    let cluster = random_cluster(&dice);
    plane.create(&cluster);
    let (pods, claims): (Vec<_>, Vec<_>) = (0..PODS_A_SEED)
        .map(|number| random_pod(&dice, number))
        .unzip();
    plane.create(&claims.concat());

    // In a later snapshot the nodes are no longer new, and so a claim can be `never`.
    let live = plane.check(&pods);
    let snapshot = berth(&["snapshot", "--kubeconfig", &plane.file("kubeconfig")], "").succeeded();
    let mut later = snapshot.json();
    later["items"][0]["takenAt"] = json!("2100-01-01T00:00:00Z");
    let checked = check_all(&Value::Null, later["items"].as_array().unwrap(), &pods);
    assert!(
        live.iter()
            .map(|live| &live.nodes)
            .eq(checked.iter().map(|stored| &stored.nodes))
    );

    plane.create(&pods);
    let answers = oracle::ask_with(&plane, GATES, &pods);
    let mut disagreements = Vec::new();
    for ((answer, checked), claims) in answers.iter().zip(&checked).zip(&claims) {
        disagreements.extend(
            disagreement(answer, checked).map(|text| format!("{text}\n  {}", json!(claims))),
        );
    }
    if !disagreements.is_empty() {
        let (_, kept) = file(snapshot.out).keep().unwrap();
        let some = disagreements[..disagreements.len().min(4)].join("\n");
        panic!(
            "seed {seed}: {} disagreements, on {}:\n{some}",
            disagreements.len(),
            kept.display()
        );
    }

    plane
        .call(
            Method::DELETE,
            "/api/v1/namespaces/default/pods?gracePeriodSeconds=0",
            None,
        )
        .unwrap();
    for claim in cluster
        .iter()
        .filter(|object| object["kind"] == "ResourceClaim")
    {
        let release = json!({"status": {"allocation": null}});
        plane
            .call(
                Method::PATCH,
                &format!("{}/status", address(claim)),
                Some(&release),
            )
            .unwrap();
    }
    let never = pods
        .iter()
        .zip(&checked)
        .filter(|(_, checked)| checked.verdict == "never");
    let never: Vec<_> = never.map(|(pod, _)| pod.clone()).collect();
    plane.create(&never);
    for (answer, pod) in oracle::ask_with(&plane, GATES, &never).iter().zip(&never) {
        assert!(
            answer.nodes.is_empty(),
            "seed {seed}: never, but with all devices free it fits: {pod}"
        );
    }
    eprintln!(
        "seed {seed}: {PODS_A_SEED} pods with claims agree, of which {} are never",
        never.len()
    );
    answers.into_iter().map(|answer| answer.message).collect()
}

fn assert_covers_every_rule(messages: &BTreeSet<String>) {
    for reason in EVERY_REASON {
        assert!(
            messages.iter().any(|message| message.contains(reason)),
            "no pod met {reason}"
        );
    }
}

#[test]
fn one_seed_of_claims_agrees_with_the_scheduler() {
    if has_device_claims() {
        assert_covers_every_rule(&compare(0));
    }
}

#[test]
#[ignore = "takes ten minutes; run by `make differential`"]
fn many_seeds_of_claims_agree_with_the_scheduler() {
    if has_device_claims() {
        assert_covers_every_rule(&seeds("1..21").flat_map(compare).collect());
    }
}

/// `scripts/tools` reads the same variable.
fn has_device_claims() -> bool {
    let version = std::env::var("KUBE_VERSION").unwrap_or_default();
    !matches!(version.split('.').nth(1), Some("30" | "31" | "32" | "33"))
}
