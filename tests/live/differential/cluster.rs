//! A random cluster. Its words are few, so that pods and nodes often meet.

use serde_json::{Value, json};

use super::{pods, scores, storage};
use crate::support::*;

pub const NODES: usize = 12;
pub const NAMESPACES: [&str; 3] = ["red", "green", "blue"];
pub const ZONES: [&str; 3] = ["a", "b", "c"];
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const TRANSIENT_TAINT: &str = "node.kubernetes.io/memory-pressure";

pub fn node_name(dice: &Dice) -> String {
    format!("n{}", dice.below(NODES + 1))
}

pub fn taint(dice: &Dice) -> Value {
    let key = dice.pick(&[
        "dedicated",
        "spot",
        TRANSIENT_TAINT,
        "node.kubernetes.io/not-ready",
    ]);
    json!({
        "key": key,
        "value": dice.maybe(60, dice.pick(&["x", "y"])),
        "effect": dice.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]),
    })
}

fn random_node(dice: &Dice, number: usize) -> Value {
    let zone = dice.pick(&ZONES);
    let labels = json!({
        ZONE: dice.maybe(85, zone),
        BETA_ZONE: dice.maybe(25, dice.pick(&[zone, zone, "a"])),
        "topology.ebs.csi.aws.com/zone": dice.maybe(60, zone),
        "topology.kubernetes.io/region": dice.maybe(70, "eu"),
        RACK: dice.maybe(75, dice.pick(&["r1", "r2", "r3", "r4"])),
        "disk": dice.maybe(80, dice.pick(&["ssd", "hdd", ""])),
        "gen": dice.maybe(70, dice.pick(&["1", "2", "007", "x"])),
    });
    let mut taints = dice.some(2, |_| taint(dice));
    taints.dedup_by_key(|taint| (taint["key"].clone(), taint["effect"].clone()));
    node(&format!("n{number}"), labels).with(json!({
        "spec": {"unschedulable": dice.chance(8), "taints": dice.maybe(25, taints)},
        "status": {
            "images": scores::images(dice),
            "allocatable": {
                "cpu": dice.pick(&["2", "3920m", "8"]),
                "memory": dice.pick(&["4Gi", "8G", "16Gi"]),
                "pods": dice.pick(&["3", "6", "110", "110", "110"]),
                "ephemeral-storage": dice.maybe(80, "10Gi"),
                "hugepages-2Mi": dice.maybe(40, "8Mi"),
                "example.com/gpu": dice.maybe(40, dice.pick(&[1, 2, 4])),
            },
        },
    }))
}

pub fn random(dice: &Dice) -> Vec<Value> {
    let namespace = |name| {
        object("v1", "Namespace", name)
            .with(json!({"metadata": {"labels": {"team": dice.maybe(70, dice.pick(&["x", "y"]))}}}))
    };
    let mut objects: Vec<_> = NAMESPACES.map(namespace).into();
    objects.extend((0..NODES).map(|number| random_node(dice, number)));
    objects.extend([
        object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 100})),
        object("scheduling.k8s.io/v1", "PriorityClass", "low").with(json!({"value": -100})),
        object("node.k8s.io/v1", "RuntimeClass", "sandbox").with(json!({
            "handler": "sandbox",
            "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}},
            "scheduling": {
                "nodeSelector": {"topology.kubernetes.io/region": "eu"},
                "tolerations": [{"key": "dedicated", "operator": "Exists"}],
            },
        })),
        object("v1", "LimitRange", "defaults")
            .within("blue")
            .spec(json!({
                "limits": [{"type": "Container", "defaultRequest": {"cpu": "300m"}}],
            })),
    ]);
    objects.extend(storage::random(dice));
    objects.extend(scores::selectors(dice));
    objects.extend((0..25 + dice.below(25)).map(|number| pods::running(dice, number)));
    objects.into_iter().map(pruned).collect()
}
