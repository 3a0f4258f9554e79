//! Random pods. Each asks for only a few things, or an early rule would hide the later ones.

use serde_json::{Value, json};

use super::{
    cluster::{NAMESPACES, ZONES, node_name, taint},
    scores, storage,
};
use crate::support::*;

pub const APPS: [&str; 4] = ["web", "db", "cache", "queue"];

fn base(dice: &Dice, name: &str) -> Value {
    let labels = json!({
        "app": dice.maybe(90, dice.pick(&APPS)),
        "rev": dice.maybe(60, dice.pick(&["1", "2"])),
    });
    let class = dice.maybe(25, dice.pick(&["high", "low"]));
    pod(name)
        .within(dice.pick(&["red", "red", "green", "blue"]))
        .with(json!({"metadata": {"labels": labels}, "spec": {"priorityClassName": class}}))
}

fn requests(dice: &Dice) -> Value {
    json!({
        "cpu": dice.maybe(70, dice.pick(&["0", "100m", "0.5", "1", "1500500u"])),
        "memory": dice.maybe(60, dice.pick(&["100m", "512Mi", "1G", "2Gi"])),
    })
}

fn container(dice: &Dice, name: &str, with_ports: bool) -> Value {
    let device = dice.pick(&[
        json!({"example.com/gpu": dice.pick(&[1, 2])}),
        json!({"hugepages-2Mi": "4Mi", "memory": "2Gi"}),
        json!({"ephemeral-storage": "6Gi"}),
    ]);
    let resources = match dice.below(8) {
        0 => json!({"limits": device}),
        1 => json!({"limits": requests(dice)}),
        2 => json!({"requests": {"cpu": dice.pick(&["3", "3920m", "9"])}}),
        _ => json!({"requests": requests(dice)}),
    };
    let number = dice.pick(&[80, 81, 82]);
    let port = json!({
        "containerPort": number,
        "hostPort": dice.maybe(80, number),
        "protocol": dice.maybe(30, "UDP"),
        "hostIP": dice.maybe(40, dice.pick(&["0.0.0.0", "127.0.0.1", "127.0.0.2", "::"])),
    });
    json!({
        "name": name,
        "image": "example/app",
        "resources": resources,
        "ports": with_ports.then_some([port]),
    })
}

fn containers(dice: &Dice) -> Value {
    let with_port = dice.below(8);
    let init = |number| {
        container(dice, &format!("init{number}"), with_port == number)
            .with(json!({"restartPolicy": dice.maybe(50, "Always")}))
    };
    let whole = dice.pick(&[
        json!({"requests": {"cpu": "3"}}),
        json!({"limits": {"cpu": "4", "memory": "6Gi"}}),
        json!({"requests": {"memory": "5Gi"}}),
    ]);
    json!({
        "containers": dice.some(
            2,
            |number| container(dice, &format!("app{number}"), with_port == number + 2),
        ),
        "initContainers": dice.maybe(35, dice.some(3, init)),
        "hostNetwork": dice.chance(10),
        "resources": dice.maybe(12, whole),
    })
}

pub fn node_term(dice: &Dice) -> Value {
    let expression = |_| {
        let (key, value) = dice.pick(&[
            (ZONE, dice.pick(&ZONES)),
            (RACK, "r1"),
            ("disk", "ssd"),
            ("disk", ""),
            ("gen", "2"),
            ("gen", "6"),
            ("absent", "1.5"),
        ]);
        match dice.pick(&[
            "In",
            "In",
            "NotIn",
            "NotIn",
            "Exists",
            "DoesNotExist",
            "Gt",
            "Lt",
        ]) {
            operator @ ("Exists" | "DoesNotExist") => json!({"key": key, "operator": operator}),
            operator @ ("Gt" | "Lt") => {
                json!({"key": "gen", "operator": operator, "values": [value]})
            }
            operator => {
                json!({
                    "key": key,
                    "operator": operator,
                    "values": [value, dice.pick(&["b", "hdd", "r2"])],
                })
            }
        }
    };
    let field = |_| {
        json!({
            "key": "metadata.name",
            "operator": dice.pick(&["In", "In", "NotIn"]),
            "values": [node_name(dice)],
        })
    };
    json!({
        "matchExpressions": dice.maybe(85, dice.some(2, expression)),
        "matchFields": dice.maybe(25, dice.some(2, field)),
    })
}

fn selector(dice: &Dice, key: &str, values: &[&str]) -> Value {
    match dice.below(10) {
        0 => json!({}),
        1 => {
            json!({
                "matchExpressions": [{
                    "key": key,
                    "operator": dice.pick(&["Exists", "DoesNotExist"]),
                }],
            })
        }
        2 | 3 => {
            json!({
                "matchExpressions": [{
                    "key": key,
                    "operator": dice.pick(&["In", "NotIn"]),
                    "values": [dice.pick(values), dice.pick(values)],
                }],
            })
        }
        _ => json!({"matchLabels": {key: dice.pick(values)}}),
    }
}

pub fn pod_term(dice: &Dice, keys: &[&str]) -> Value {
    let term = json!({
        "topologyKey": dice.pick(keys), "namespaces": dice.maybe(20, [dice.pick(&NAMESPACES)]),
        "namespaceSelector": dice.maybe(25, selector(dice, "team", &["x", "y"])),
    });
    if dice.chance(4) {
        return term;
    }
    term.with(json!({
        "labelSelector": selector(dice, "app", &APPS),
        dice.pick(&["matchLabelKeys", "mismatchLabelKeys"]): dice.maybe(20, ["rev"]),
    }))
}

fn spread(dice: &Dice) -> Vec<Value> {
    let first = dice.below(3);
    dice.some(2, |number| {
        let hard = dice.chance(90);
        let policy = || dice.maybe(50, dice.pick(&["Honor", "Ignore"]));
        let selector = dice.maybe(95, selector(dice, "app", &APPS));
        json!({
            "topologyKey": ([ZONE, RACK, HOST][(first + number) % 3]),
            "maxSkew": dice.pick(&[1, 1, 2]),
            "whenUnsatisfiable": if hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "minDomains": dice.maybe(if hard { 25 } else { 0 }, 2 + dice.below(3)),
            "matchLabelKeys": dice.maybe(if selector.is_null() { 0 } else { 25 }, ["rev"]),
            "labelSelector": selector,
            "nodeAffinityPolicy": policy(),
            "nodeTaintsPolicy": policy(),
        })
    })
}

fn toleration(dice: &Dice) -> Value {
    match dice.below(6) {
        0 => json!({"operator": "Exists", "effect": dice.maybe(40, "NoSchedule")}),
        1 => json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
        2 | 3 => taint(dice).with(json!({"operator": "Exists", "value": null, "effect": null})),
        _ => taint(dice),
    }
}

pub fn probe(dice: &Dice, number: usize) -> Value {
    let mut pod = base(dice, &format!("probe-{number}"))
        .spec(json!({"tolerations": dice.maybe(60, dice.some(3, |_| toleration(dice)))}));
    let terms = || json!({REQUIRED: dice.some(2, |_| pod_term(dice, &[ZONE, RACK, HOST]))});
    for _ in 0..=dice.below(3) {
        pod = match dice.below(14) {
            0 => pod.spec(json!({
                "nodeSelector": dice.pick(
                    &[
                        json!({"disk": "ssd"}),
                        json!({"disk": "", ZONE: "a"}),
                        json!({"disk": "sdd"}),
                    ]
                ),
            })),
            1 | 2 => pod.node_terms(dice.some(3, |_| node_term(dice)).into()),
            3..=5 => pod.spec(containers(dice)),
            6..=8 => pod.spec(json!({
                "volumes": dice.some(3, |number| storage::volume(dice, number)),
            })),
            9 | 10 => pod.spec(json!({"topologySpreadConstraints": spread(dice)})),
            11 => pod.spec(json!({"affinity": {"podAffinity": terms()}})),
            12 => pod.spec(json!({"affinity": {"podAntiAffinity": terms()}})),
            _ => pod.spec(json!({"runtimeClassName": "sandbox"})),
        };
    }
    pruned(pod)
}

pub fn running(dice: &Dice, number: usize) -> Value {
    let mut pod = base(dice, &format!("running-{number}")).spec(json!({
        "nodeName": node_name(dice),
        "volumes": dice.maybe(55, dice.some(2, |number| storage::volume(dice, number))),
        "affinity": dice.maybe(
            10,
            json!({"podAntiAffinity": {REQUIRED: [pod_term(dice, &[HOST, HOST, HOST, RACK])]}}),
        ),
    }));
    if dice.chance(45) {
        pod = pod.spec(containers(dice));
    }
    if dice.chance(20) {
        let required = json!({"podAffinity": {REQUIRED: [pod_term(dice, &[ZONE, HOST])]}});
        pod = pod.spec(json!({"affinity": dice.pick(&[scores::preferred_peers(dice), required])}));
    }
    let resized = |name: &Value| {
        json!([{
            "name": name,
            "ready": true,
            "restartCount": 0,
            "image": "example/app",
            "imageID": "",
            "resources": dice.maybe(80, json!({"requests": requests(dice)})),
            "allocatedResources": dice.maybe(60, requests(dice)),
        }])
    };
    let refused = json!([{
        "type": "PodResizePending",
        "status": "True",
        "reason": dice.pick(&["Infeasible", "Deferred"]),
    }]);
    let state = match dice.below(20) {
        0 => json!({"status": {"phase": dice.pick(&["Succeeded", "Failed"])}}),
        1 | 2 => json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}),
        3..=5 => {
            json!({
                "status": {
                    "containerStatuses": resized(&pod["spec"]["containers"][0]["name"]),
                    "conditions": dice.maybe(50, refused),
                },
            })
        }
        6 => json!({"spec": {"nodeName": null}, "status": {"nominatedNodeName": node_name(dice)}}),
        _ => json!({}),
    };
    pod.with(state)
}
