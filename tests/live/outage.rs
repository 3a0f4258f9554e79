//! `plan` and `outage` against the real scheduler and controllers, on seeded random clusters.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const WORKLOADS: usize = 6;

/// Whether the workloads compete for nodes. If they do, ties and the order of pods can decide who runs.
#[derive(Clone, Copy, PartialEq)]
enum Nodes {
    OwnPools,
    Shared,
}

/// Where berth and Kubernetes differ.
#[derive(Debug, Default, PartialEq)]
struct Differences {
    /// The workloads that were short once the planned nodes were there.
    short_after_plan: BTreeSet<String>,
    /// Those that the outage left short and berth did not name, or the other way round.
    in_outage: BTreeSet<String>,
}

fn random_nodes(dice: &Dice, pools: usize) -> Vec<Value> {
    let mut nodes = Vec::new();
    for pool in 0..pools {
        for zone in ["a", "b", "c"] {
            for number in 0..=dice.below(1 + WORKLOADS / pools) {
                let node = sized_node(&format!("{zone}{pool}-{number}"), zone, dice.pick(&[4, 8]));
                nodes
                    .push(node.with(json!({"metadata": {"labels": {"pool": format!("p{pool}")}}})));
            }
        }
    }
    nodes
}

fn random_workload(dice: &Dice, number: usize, pools: usize) -> Value {
    let name = format!("w{number}");
    let rule = match dice.below(6) {
        0 => spread_over(ZONE, &name, json!({})),
        1 => spread_over(ZONE, &name, json!({"nodeTaintsPolicy": "Honor"})),
        2 => towards("podAntiAffinity", &name, HOST),
        3 => json!({"nodeSelector": {ZONE: dice.pick(&["a", "b"])}}),
        _ => json!({}),
    };
    // In place of the five minutes that Kubernetes waits by default.
    let impatient = json!({"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0});
    let spec = json!({"nodeSelector": {"pool": format!("p{}", number % pools)}, "tolerations": [impatient]});
    let template = pod_with_cpus(&name, 1 + dice.below(4))
        .spec(spec)
        .spec(rule);
    if dice.chance(15) {
        return workload("StatefulSet", 2 + dice.below(4), &template)
            .spec(json!({"podManagementPolicy": "Parallel"}));
    }
    workload("Deployment", 2 + dice.below(9), &template)
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().into()
}

/// The pods of a workload that are not being deleted, and how many of them have a node.
fn staying_and_placed(plane: &Plane, workload: &Value) -> (usize, usize) {
    let mut pods = plane.pods_of(&name_of(workload));
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    (
        pods.len(),
        pods.iter()
            .filter(|pod| pod["spec"]["nodeName"].is_string())
            .count(),
    )
}

/// Runs the scheduler until it places no more, and returns the workloads that are short.
///
/// A scheduler that has just started tries every pod at once, and a pod of the lowest priority last.
fn schedule_all(plane: &Plane, release: &[Value]) -> BTreeSet<String> {
    let last = pod_with_cpus("last", 1000).spec(json!({"priorityClassName": "last"}));
    let placed = || {
        release
            .iter()
            .map(|workload| staying_and_placed(plane, workload).1)
            .collect::<Vec<_>>()
    };
    let is_tried = |pod: &Value| pod["status"]["conditions"].is_array();
    let mut before = Vec::new();
    while before != placed() {
        before = placed();
        plane.create(std::slice::from_ref(&last));
        plane.command("start scheduler --kube-api-qps 500 --kube-api-burst 500");
        until("the scheduler to try every pod", || {
            plane.items("/api/v1/pods").iter().all(is_tried)
        });
        plane.command("stop scheduler");
        plane.delete(&last);
    }
    let short = release
        .iter()
        .zip(before)
        .filter(|(workload, placed)| workload["spec"]["replicas"] != *placed);
    short.map(|(workload, _)| name_of(workload)).collect()
}

fn await_pods(plane: &Plane, release: &[Value]) {
    until("the controllers to make their pods", || {
        release.iter().all(|workload| {
            let made = match workload["kind"].as_str() {
                Some("StatefulSet") => plane.pods_of(&name_of(workload)).len(),
                _ => staying_and_placed(plane, workload).0,
            };
            workload["spec"]["replicas"] == made
        })
    });
}

fn add_planned_nodes(plane: &Plane, nodes: &mut Vec<Value>, plan: &Value) {
    for added in plan["add"].as_array().unwrap() {
        let like = nodes
            .iter()
            .find(|node| added["like"] == name_of(node))
            .unwrap()
            .clone();
        for _ in 0..added["count"].as_u64().unwrap() {
            let name = format!("new-{}", nodes.len());
            let copy = like
                .clone()
                .with(json!({"metadata": {"name": name, "labels": {HOST: name}}}));
            plane.create(std::slice::from_ref(&copy));
            nodes.push(copy);
        }
    }
}

/// Does what the node lifecycle controller would. The taint eviction controller then deletes the pods.
fn make_unreachable(plane: &Plane, nodes: &[&Value]) {
    let taints =
        ["NoSchedule", "NoExecute"].map(|effect| json!({"key": UNREACHABLE, "effect": effect}));
    for node in nodes {
        plane
            .patch(node, &json!({"spec": {"taints": taints}}))
            .unwrap();
    }
    until("the pods of the zone to be deleted", || {
        plane.items("/api/v1/pods").iter().all(|pod| {
            pod["metadata"]["deletionTimestamp"].is_string()
                || nodes
                    .iter()
                    .all(|node| pod["spec"]["nodeName"] != name_of(node))
        })
    });
}

/// Also returns how many nodes the plan added, and how many workloads the outage left short.
fn compare(seed: u64, sharing: Nodes) -> (Differences, [usize; 2]) {
    let dice = Dice::new(seed);
    let pools = if sharing == Nodes::Shared {
        1
    } else {
        WORKLOADS
    };
    let mut nodes = random_nodes(&dice, pools);
    let release: Vec<_> = (0..WORKLOADS)
        .map(|number| random_workload(&dice, number, pools))
        .collect();
    let plane = Plane::start(&["controllers"]);
    plane.create(&nodes);
    plane.create(&[
        object("scheduling.k8s.io/v1", "PriorityClass", "last").with(json!({"value": -10}))
    ]);

    let first_nodes = nodes.len();
    add_planned_nodes(
        &plane,
        &mut nodes,
        &plane.berth("plan -o json", &release).json(),
    );
    plane.create(&release);
    await_pods(&plane, &release);
    let short_after_plan = schedule_all(&plane, &release);

    let outages = plane.berth("outage --level zone -o json", &[]).json();
    assert_eq!(outages["outages"][0]["domain"], "a");
    let listed = outages["outages"][0]["workloads"]
        .as_array()
        .unwrap()
        .iter();
    let stranded = listed.filter(|workload| workload["stranded"] != 0);
    let mut named: BTreeSet<_> = stranded
        .map(|workload| workload["name"].as_str().unwrap().to_owned())
        .collect();
    named.extend(short_after_plan.clone());

    let in_zone: Vec<_> = nodes
        .iter()
        .filter(|node| node["metadata"]["labels"][ZONE] == "a")
        .collect();
    make_unreachable(&plane, &in_zone);
    await_pods(&plane, &release);
    let short = schedule_all(&plane, &release);
    let differences = Differences {
        short_after_plan,
        in_outage: named.symmetric_difference(&short).cloned().collect(),
    };
    (differences, [nodes.len() - first_nodes, short.len()])
}

#[test]
fn the_planned_nodes_are_enough_and_an_outage_leaves_short_those_that_berth_named() {
    let (differences, [added, short]) = compare(1, Nodes::OwnPools);
    assert_eq!(differences, Differences::default());
    assert!(
        added > 0 && (1..WORKLOADS).contains(&short),
        "{added} {short}"
    );
}

/// `SEEDS=1..21` chooses which. Workloads that share nodes may differ by a tie, so those are only printed.
#[test]
#[ignore = "takes several minutes; `make differential` runs this"]
fn many_seeds_of_plans_and_outages() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "1..21".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let sharing = if seed % 3 == 0 {
            Nodes::OwnPools
        } else {
            Nodes::Shared
        };
        let (differences, [added, short]) = compare(seed, sharing);
        eprintln!(
            "seed {seed}: {added} nodes added, {short} of {WORKLOADS} short, {differences:?}"
        );
        assert!(
            sharing == Nodes::Shared || differences == Differences::default(),
            "seed {seed}"
        );
    }
}
