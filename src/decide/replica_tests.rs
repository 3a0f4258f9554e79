//! The quick ways of placing replicas give what the filters and the scores give, and hard questions
//! cost no more for pods that each have a label of their own.

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    Audience, Evaluator, Verdict,
    effective_pod::{EffectivePod, REVISION},
    evaluation::Evaluation,
    rank,
};
use crate::{
    config::Config,
    fixtures::{
        cluster, deployment, evaluator, merged, node, pod, requesting_cpu, running_pod, workload,
    },
    index::{NodeId, Simulation},
    model::{PodInfo, label},
    work::Limit,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const KEYS: [&str; 3] = [label::HOSTNAME, label::RACK, label::ZONE];

fn random_node(random: &mut Rng, number: usize) -> Value {
    let zone = (random.u8(..12) > 0).then(|| format!("z{}", number % 3));
    let taints = (random.u8(..6) == 0).then(|| {
        let effect = random.choice(["NoSchedule", "PreferNoSchedule"]);
        [json!({"key": "a", "effect": effect})]
    });
    let labels = json!({
        label::ZONE: zone,
        label::RACK: format!("r{}", random.u8(..9)),
        "disk": random.choice(["ssd", "hdd"]),
    });
    let changes = json!({
        "metadata": {"labels": labels},
        "spec": {"taints": taints},
        "status": {"allocatable": {"cpu": random.choice(["2", "4", "8"])}},
    });
    node(&format!("n{number}"), &changes)
}

fn random_selector(random: &mut Rng) -> Value {
    match random.u8(..8) {
        0 => json!({"matchLabels": {"app": "other"}}),
        1 => json!({"matchLabels": {label::POD_INDEX: "2"}}),
        2 => json!({}),
        _ => json!({"matchLabels": {"app": "web"}}),
    }
}

fn random_rule(random: &mut Rng) -> Value {
    let (key, selector) = (random.choice(KEYS), random_selector(random));
    let term = json!({"topologyKey": key, "labelSelector": selector});
    let weighted = json!([{"weight": random.u8(1..=100), "podAffinityTerm": term}]);
    let spread = json!([{
        "topologyKey": key,
        "labelSelector": selector,
        "maxSkew": random.u8(1..3),
        "whenUnsatisfiable": random.choice(["DoNotSchedule", "ScheduleAnyway"]),
    }]);
    let on_ssd =
        json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]});
    let spec = match random.u8(..10) {
        0 | 1 => json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}),
        2 => json!({"affinity": {"podAntiAffinity": {PREFERRED: weighted}}}),
        3 => json!({"affinity": {"podAffinity": {PREFERRED: weighted}}}),
        4 => {
            json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 9, "preference": on_ssd}]}}})
        }
        5 => {
            json!({"containers": [{"name": "main", "ports": [{"containerPort": 1, "hostPort": 1}]}]})
        }
        6 if random.bool() => json!({"affinity": {"podAffinity": {REQUIRED: [term]}}}),
        _ => json!({"topologySpreadConstraints": spread}),
    };
    json!({"spec": spec})
}

fn random_pod(random: &mut Rng, number: usize) -> Value {
    let labels = json!({"metadata": {"labels": {"app": random.choice(["web", "other", "db"])}}});
    let mut changes = merged(requesting_cpu("700m"), &labels);
    if random.u8(..5) == 0 {
        changes = merged(changes, &random_rule(random));
    }
    let (name, node) = (format!("p{number}"), format!("n{}", random.u8(..20)));
    if random.u8(..3) > 0 {
        return running_pod(&name, &node, &changes);
    }
    merged(
        pod(&name, &changes),
        &json!({"status": {"nominatedNodeName": node}}),
    )
}

/// Runs every filter, and prepares every score afresh, for each replica.
fn assign_from_scratch(evaluation: &Evaluation<'_>) -> Vec<NodeId> {
    let Evaluation {
        evaluator,
        workload,
        ..
    } = evaluation;
    let mut simulation = Simulation::of(evaluation.fit.context.cluster);
    let mut nodes = Vec::new();
    for index in 0..workload.replicas {
        let replica = EffectivePod::new(evaluator, workload, index, REVISION)
            .unwrap()
            .pod;
        let feasible = evaluation
            .filter_again(&replica, simulation.cluster())
            .feasible;
        // The scores are those of the first pod, whatever the number of this one.
        let first = &evaluation.effective.pod;
        let with_copies = nodes.iter().fold(
            Simulation::of(evaluation.fit.context.cluster),
            |mut copies, node| {
                copies.add_replica(
                    *node,
                    &first.metadata.labels,
                    &PodInfo::of(first, evaluator.cluster.version()),
                );
                copies
            },
        );
        let fit = &evaluation.filter_again(first, with_copies.cluster());
        let Some(node) = rank::scorer(&Evaluation { fit, ..*evaluation }).best(&feasible) else {
            break;
        };
        let info = PodInfo::of(&replica, evaluator.cluster.version());
        simulation.add_replica(node, &replica.metadata.labels, &info);
        nodes.push(node);
    }
    nodes
}

#[test]
fn replicas_go_where_all_the_filters_and_scores_would_put_them() {
    let config = Config::default();
    let mut short = 0;
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let mut objects = (0..20)
            .map(|number| random_node(random, number))
            .collect_vec();
        objects.extend((0..15).map(|number| random_pod(random, number)));
        let cluster = cluster(&objects);
        let evaluator = Evaluator {
            audience: Audience::Cli { node: None },
            ..evaluator(&cluster, &config)
        };

        let mut template = requesting_cpu(random.choice(["300m", "1"]).unwrap());
        for _ in 0..random.u8(..4) {
            template = merged(template, &random_rule(random));
        }
        let mut object = deployment("web", random.usize(1..30), &template);
        object["kind"] = random.choice(["Deployment", "StatefulSet"]).into();
        let workload = workload(&object);

        let expected = evaluator
            .evaluate(&workload, assign_from_scratch)
            .ok()
            .unwrap();
        assert_eq!(
            evaluator.assign_replicas(&workload),
            expected,
            "seed {seed}"
        );
        let counted = evaluator.decide(&workload, None).details.replicas.placed;
        assert_eq!(counted, expected.len(), "seed {seed}");
        short += usize::from(counted < workload.replicas);
    }
    assert!((50..350).contains(&short), "{short} workloads were short");
}

#[test]
fn wide_selectors_and_replicas_take_fewer_steps_than_there_are_pods() {
    const PODS: usize = 20_000;
    let room = json!({"status": {"allocatable": {"pods": "300"}}});
    let nodes = (0..100).map(|number| node(&format!("n{number}"), &room));
    let pods = (0..PODS).map(|number| {
        let labels = json!({"tier": "web", "own": number.to_string()});
        let changes =
            json!({"metadata": {"namespace": format!("team-{}", number % 7), "labels": labels}});
        running_pod(
            &format!("p{number}"),
            &format!("n{}", number % 100),
            &changes,
        )
    });
    let nominated = (0..10).map(|number| {
        let status = json!({"status": {"nominatedNodeName": format!("n{number}")}});
        pod(&format!("nominee-{number}"), &status)
    });
    let cluster = cluster(&nodes.chain(pods).chain(nominated).collect_vec());

    let avoiding = |requirement: Value| {
        let selector = json!({"matchExpressions": [requirement]});
        let term = json!({"topologyKey": label::HOSTNAME, "namespaceSelector": {}, "labelSelector": selector});
        pod(
            "new",
            &json!({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}}),
        )
    };
    let one_to_a_host = json!({"metadata": {"annotations": {"berth/spread": "host=required"}}});
    let config = Config::default();
    for (object, verdict) in [
        (
            avoiding(json!({"key": "own", "operator": "NotIn", "values": ["7"]})),
            Verdict::Waits,
        ),
        (
            avoiding(json!({"key": "tier", "operator": "Exists"})),
            Verdict::Waits,
        ),
        (deployment("new", 30, &one_to_a_host), Verdict::Fits),
    ] {
        let limit = Limit {
            steps: u32::try_from(PODS / 2).unwrap(),
            ..Limit::FULL
        };
        let workload = workload(&object);
        let (decision, was_interrupted) = limit.cap(None, || {
            evaluator(&cluster, &config).decide(&workload, None)
        });
        assert_eq!(
            (decision.verdict(), was_interrupted),
            (verdict, false),
            "{object}"
        );
    }
}
