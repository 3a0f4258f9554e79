//! What bears on scores: preferences, soft spreads, Services, controllers and images.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    cluster::NAMESPACES,
    oracle,
    pods::{self, APPS},
};
use crate::support::*;

const PODS_A_SEED: usize = 60;
const IMAGES: [(&str, u32); 3] = [
    ("example/app:latest", 300 << 20),
    ("example/large:2", 1500 << 20),
    ("127.0.0.1:5000/small:latest", 30 << 20),
];

pub fn images(dice: &Dice) -> Vec<Value> {
    IMAGES
        .iter()
        .filter(|_| dice.chance(50))
        .map(|(name, bytes)| json!({"names": [name], "sizeBytes": bytes}))
        .collect()
}

pub fn selectors(dice: &Dice) -> Vec<Value> {
    let of = |namespace| {
        let service = object("v1", "Service", "front")
            .within(namespace)
            .spec(json!({"clusterIP": "None", "selector": {"app": dice.pick(&APPS)}}));
        [
            service,
            workload(
                "ReplicaSet",
                0,
                &pod("set")
                    .within(namespace)
                    .with(json!({"metadata": {"labels": {"app": null, "rev": "1"}}})),
            ),
        ]
    };
    NAMESPACES.into_iter().flat_map(of).collect()
}

/// As a pod's `affinity`.
pub fn preferred_peers(dice: &Dice) -> Value {
    let term = |_| {
        json!({
            "weight": 1 + dice.below(100),
            "podAffinityTerm": pods::pod_term(dice, &[ZONE, RACK, HOST]),
        })
    };
    json!({dice.pick(&["podAffinity", "podAntiAffinity"]): {PREFERRED: dice.some(2, term)}})
}

fn probe(dice: &Dice, number: usize) -> Value {
    let mut pod = pods::probe(dice, number).spec(json!({"volumes": null}));
    pod["spec"]["containers"][0]["image"] = json!(dice.pick(&[
        "example/app",
        "example/large:2",
        "example/large",
        "127.0.0.1:5000/small"
    ]));
    for constraint in pod["spec"]
        .get_mut("topologySpreadConstraints")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter(|_| dice.chance(80))
    {
        (constraint["whenUnsatisfiable"], constraint["minDomains"]) =
            (json!("ScheduleAnyway"), Value::Null);
    }
    // A malformed preference makes the scheduler fail, and give no score.
    let sound_term = || {
        std::iter::repeat_with(|| pods::node_term(dice)).find(|term| {
            !term.to_string().contains("\"Gt\"") && !term.to_string().contains("\"Lt\"")
        })
    };
    let preference = |_| json!({"weight": 1 + dice.below(100), "preference": sound_term()});
    let pod = pod.spec(json!({
        "affinity": {"nodeAffinity": {PREFERRED: dice.maybe(40, dice.some(3, preference))}},
    }));
    let pod = if dice.chance(40) {
        pod.spec(json!({"affinity": preferred_peers(dice)}))
    } else {
        pod
    };
    pruned(if dice.chance(40) {
        pod.owned_by("ReplicaSet", "set")
    } else {
        pod
    })
}

/// Returns the plugins that told some nodes apart.
pub fn compare(plane: &Plane, dice: &Dice, seed: u64) -> Vec<String> {
    // This scheduler would try to place them.
    for namespace in NAMESPACES {
        plane
            .call(
                Method::DELETE,
                &format!("/api/v1/namespaces/{namespace}/pods?fieldSelector=spec.nodeName="),
                None,
            )
            .unwrap();
    }
    let probes: Vec<_> = (1000..1000 + 3 * PODS_A_SEED)
        .map(|number| probe(dice, number))
        .filter(|pod| plane.dry_run(pod).is_ok())
        .collect();
    let ranked = berth(
        &[
            "rank",
            "-f",
            "-",
            "-o",
            "json",
            "--kubeconfig",
            &plane.file("kubeconfig"),
        ],
        list(&probes).to_string(),
    )
    .json();
    // With one node left, the scheduler does not score.
    let scored = probes
        .iter()
        .zip(ranked["results"].as_array().unwrap())
        .map(|(pod, result)| (pod, result["nodes"].as_array().unwrap()));
    let (probes, places): (Vec<_>, Vec<_>) = scored
        .filter(|(_, places)| places.len() > 1)
        .take(PODS_A_SEED)
        .unzip();
    assert!(
        probes.len() > PODS_A_SEED / 4,
        "seed {seed}: only {} pods are scored",
        probes.len()
    );

    let mut telling = Vec::new();
    for ((theirs, places), pod) in oracle::scores(plane, &probes)
        .iter()
        .zip(places)
        .zip(&probes)
    {
        let own: BTreeMap<_, _> = places
            .iter()
            .map(|place| {
                (
                    place["name"].as_str().unwrap().to_owned(),
                    place["score"].as_i64().unwrap(),
                )
            })
            .collect();
        assert!(
            own == *theirs,
            "seed {seed}: the scheduler's totals are {theirs:?}, and berth's {}\n  {pod}",
            json!(places)
        );
        let parts = places[0]["parts"].as_object().unwrap().iter();
        telling.extend(
            parts
                .filter(|(name, part)| places.iter().any(|other| other["parts"][name] != **part))
                .map(|(name, _)| name.clone()),
        );
    }
    telling
}
