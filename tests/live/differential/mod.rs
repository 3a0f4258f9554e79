//! Seeded random clusters and pods, put to berth and to the real kube-scheduler.

mod cluster;
mod devices;
mod oracle;
mod pods;
mod scores;
mod storage;

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const PODS_A_SEED: usize = 500;

/// Each of these must turn up, or the generator has stopped covering a rule.
const EVERY_REASON: [&str; 29] = [
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "BalancedAllocation",
    "PodTopologySpread",
    "InterPodAffinity",
    "ImageLocality",
    "were unschedulable",
    "untolerated taint",
    "node affinity/selector",
    "free ports",
    "Too many pods",
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient ephemeral-storage",
    "Insufficient hugepages-2Mi",
    "Insufficient example.com/gpu",
    "no available disk",
    "ReadWriteOncePod",
    "max volume count",
    "available persistent volumes",
    "enough free storage",
    "volume zone",
    "unbound immediate",
    "spread constraints",
    "missing required label",
    "pod affinity rules",
    "pod anti-affinity rules",
    "existing pods anti-affinity",
];

fn create(plane: &Plane, object: &Value) {
    let created = plane.try_create(
        &object
            .clone()
            .with(json!({"metadata": {"deletionTimestamp": null}})),
    );
    // Random containers do not always add up to a valid pod.
    assert!(
        created.is_ok() || object["kind"] == "Pod",
        "{created:?}: {object}"
    );
    if created.is_ok() && object["metadata"]["deletionTimestamp"].is_string() {
        plane.call(Method::DELETE, &address(object), None).unwrap();
    }
}

/// As the ephemeral volume controller would, which does not run here.
fn create_with_claims(plane: &Plane, pod: &Value) {
    let made = plane.try_create(pod).unwrap();
    let name = made["metadata"]["name"].as_str().unwrap();
    let namespace = made["metadata"]["namespace"].as_str().unwrap();
    let owner = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "name": name,
        "uid": made["metadata"]["uid"],
        "controller": true,
    });
    for volume in made["spec"]["volumes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|volume| volume["ephemeral"].is_object())
    {
        let claim = object(
            "v1",
            "PersistentVolumeClaim",
            &format!("{name}-{}", volume["name"].as_str().unwrap()),
        )
        .within(namespace);
        plane.create(&[claim.with(json!({
            "metadata": {"ownerReferences": [owner]},
            "spec": volume["ephemeral"]["volumeClaimTemplate"]["spec"],
        }))]);
    }
}

fn make_empty_and_healthy(plane: &Plane) {
    for namespace in cluster::NAMESPACES {
        plane
            .call(
                Method::DELETE,
                &format!("/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0"),
                None,
            )
            .unwrap();
    }
    plane
        .call(
            Method::DELETE,
            "/apis/storage.k8s.io/v1/volumeattachments",
            None,
        )
        .unwrap();
    for node in plane.items("/api/v1/nodes") {
        let is_permanent = |taint: &&Value| {
            !taint["key"]
                .as_str()
                .unwrap()
                .starts_with("node.kubernetes.io/")
        };
        let taints: Vec<_> = node["spec"]["taints"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_permanent)
            .collect();
        let patch = json!({"spec": {"unschedulable": false, "taints": taints}});
        plane
            .patch(
                &node
                    .clone()
                    .with(json!({"apiVersion": "v1", "kind": "Node"})),
                &patch,
            )
            .unwrap();
    }
}

/// Returns the reasons that the scheduler gave, and the score plugins that told nodes apart.
fn compare(seed: u64) -> BTreeSet<String> {
    let dice = Dice::new(seed);
    let plane = Plane::start(&[]);
    for object in cluster::random(&dice) {
        create(&plane, &object);
    }
    let valid = (0..2 * PODS_A_SEED)
        .map(|number| pods::probe(&dice, number))
        .filter(|pod| plane.dry_run(pod).is_ok());
    let probes: Vec<_> = valid.take(PODS_A_SEED).collect();
    assert_eq!(probes.len(), PODS_A_SEED);

    let check = |source: [&str; 2]| {
        Checked::all(&berth(
            &[&["check", "-f", "-", "-o", "json"], &source[..]].concat(),
            list(&probes).to_string(),
        ))
    };
    let live = ["--kubeconfig", &plane.file("kubeconfig")];
    let checked = check(live);
    let snapshot = file(berth(&["snapshot", live[0], live[1]], "").succeeded().out);
    for (live, stored) in checked.iter().zip(check(["--cluster", path(&snapshot)])) {
        assert_eq!(
            *live, stored,
            "seed {seed}: the snapshot gives another answer"
        );
    }

    for pod in &probes {
        create_with_claims(&plane, pod);
    }
    let answers = oracle::ask(&plane, &probes);
    let disagreements =
        answers
            .iter()
            .zip(&checked)
            .zip(&probes)
            .filter_map(|((answer, checked), pod)| {
                Some(format!("{}\n  {pod}", answer.disagreement(checked)?))
            });
    let disagreements: Vec<_> = disagreements.collect();
    if !disagreements.is_empty() {
        let (_, kept) = snapshot.keep().unwrap();
        panic!(
            "seed {seed}: {} disagreements, on {}:\n{}",
            disagreements.len(),
            kept.display(),
            disagreements[..disagreements.len().min(4)].join("\n")
        );
    }

    let plugins = scores::compare(&plane, &dice, seed);

    make_empty_and_healthy(&plane);
    let never = probes
        .iter()
        .zip(&checked)
        .filter(|(_, checked)| checked.verdict == "never");
    let never: Vec<_> = never
        .map(|(pod, checked)| {
            pod.clone()
                .with(json!({"metadata": {"name": format!("{}-again", checked.name)}}))
        })
        .collect();
    for pod in &never {
        create_with_claims(&plane, pod);
    }
    for (answer, pod) in oracle::ask(&plane, &never).iter().zip(&never) {
        assert!(
            answer.nodes.is_empty(),
            "seed {seed}: berth said never, but on the empty cluster it fits {:?}: {pod}",
            answer.nodes
        );
    }
    answers
        .iter()
        .flat_map(|answer| answer.reasons().into_keys())
        .chain(plugins)
        .collect()
}

fn assert_covers_every_rule(reasons: &BTreeSet<String>) {
    // `scripts/tools` reads the same variable.
    let version = std::env::var("KUBE_VERSION").unwrap_or_default();
    let of_this_version: &[_] = match version.split('.').nth(1) {
        Some("30" | "31") => &["volume node affinity conflict"],
        Some("32") => &["volume node affinity conflict", "plugin(s) [NodeAffinity]"],
        _ => &[
            "PersistentVolume's node affinity",
            "plugin(s) [NodeAffinity]",
        ],
    };
    let missing: Vec<_> = EVERY_REASON
        .iter()
        .chain(of_this_version)
        .filter(|part| !reasons.iter().any(|reason| reason.contains(**part)))
        .collect();
    assert!(missing.is_empty(), "no pod met {missing:?}");
}

fn seeds(default: &str) -> std::ops::Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| default.into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn one_seed_agrees_with_the_scheduler_on_every_rule() {
    assert_covers_every_rule(&compare(0));
}

#[test]
#[ignore = "takes ten minutes; run by `make differential`"]
fn many_seeds_agree_with_the_scheduler() {
    let mut reasons = BTreeSet::new();
    for seed in seeds("1..41") {
        reasons.extend(compare(seed));
        eprintln!("seed {seed}: {PODS_A_SEED} pods agree");
    }
    assert_covers_every_rule(&reasons);
}
