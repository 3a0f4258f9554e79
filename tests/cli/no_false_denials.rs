//! Two seeded properties: what could have run is never denied, and what cannot run is.

use serde_json::{Value, json};

use crate::support::*;

const TRANSIENT_TAINTS: [&str; 6] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/disk-pressure",
    "karpenter.sh/disrupted",
    "node.cilium.io/agent-not-ready",
    "aws-node-termination-handler/spot-itn",
    "readiness.k8s.io/network",
];

/// One kind of node.
struct Shape {
    name: String,
    labels: Value,
    taints: Vec<Value>,
    cpu: usize,
    gpus: usize,
}

impl Shape {
    fn random(dice: &Dice, number: usize) -> Self {
        let name = format!("shape{number}");
        let labels = json!({
            "shape": name,
            ZONE: dice.pick(&["a", "b"]),
            "gen": dice.below(9).to_string(),
            "disk": dice.maybe(60, dice.pick(&["ssd", "hdd"])),
        });
        let taints = dice.chance(40).then(|| {
            json!({
                "key": "dedicated",
                "value": name,
                "effect": dice.pick(&["NoSchedule", "NoExecute"]),
            })
        });
        Self {
            name,
            labels: pruned(labels),
            taints: taints.into_iter().collect(),
            cpu: dice.pick(&[2, 8, 32]),
            gpus: dice.pick(&[0, 0, 4]),
        }
    }

    fn allocatable(&self) -> Value {
        json!({"cpu": self.cpu, "memory": "15Gi", "nvidia.com/gpu": self.gpus})
    }

    fn node(&self) -> Value {
        node(&self.name, self.labels.clone()).with(
            json!({"spec": {"taints": self.taints}, "status": {"allocatable": self.allocatable()}}),
        )
    }

    /// Its node, full, cordoned or tainted in a way that passes.
    fn troubled(&self, dice: &Dice) -> Vec<Value> {
        let mut node = self.node().spec(json!({"unschedulable": dice.chance(40)}));
        if dice.chance(50) {
            node["spec"]["taints"].as_array_mut().unwrap().push(json!({
                "key": dice.pick(&TRANSIENT_TAINTS),
                "effect": dice.pick(&["NoSchedule", "NoExecute"]),
            }));
        }
        let filler =
            running(&format!("on-{}", self.name), &self.name).requesting(self.allocatable());
        vec![
            node,
            filler.spec(towards("podAntiAffinity", "web", dice.pick(&[HOST, ZONE]))),
        ]
    }

    /// No node, but its pool: in the configuration, or as an object of Karpenter's or Cluster
    /// API's.
    fn as_pool(&self, dice: &Dice, config: &mut Vec<Value>) -> Vec<Value> {
        let pairs = self
            .labels
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| format!("{key}={}", value.as_str().unwrap()));
        let taints = self.taints.iter().map(|taint| {
            format!(
                "dedicated={}:{}",
                self.name,
                taint["effect"].as_str().unwrap()
            )
        });
        let annotations = [
            ("cpu", self.cpu.to_string()),
            ("memory", "15Gi".into()),
            ("gpu-count", self.gpus.to_string()),
            ("labels", pairs.collect::<Vec<_>>().join(",")),
            ("taints", taints.collect()),
        ];
        let cpu = self.cpu.to_string();
        let gpus = self.gpus.to_string();
        let sizes = [
            ("karpenter.k8s.aws/instance-cpu", "In", &[&*cpu][..]),
            ("karpenter.k8s.aws/instance-gpu-count", "Lte", &[&*gpus]),
        ];
        match dice.below(3) {
            0 => vec![node_pool(&self.name, &sizes).spec(json!({
                "template": {
                    "metadata": {"labels": self.labels},
                    "spec": {"taints": self.taints},
                },
            }))],
            1 => vec![node_group(
                &self.name,
                &annotations
                    .each_ref()
                    .map(|(key, value)| (*key, value.as_str())),
            )],
            _ => {
                config.push(json!({
                    "name": self.name,
                    "labels": self.labels,
                    "taints": self.taints,
                    "allocatable": self.allocatable(),
                }));
                Vec::new()
            }
        }
    }

    fn fitting_pod(&self, dice: &Dice) -> Value {
        let clause =
            |(key, value): (&String, &Value)| match (dice.below(5), value.as_str().unwrap()) {
                (0, _) => key.clone(),
                (1, _) => format!("{key}!=other"),
                (2, value) if key == "gen" => format!("gen>={value}; gen<={value}"),
                (3, value) => format!("{key} in (other, {value})"),
                (_, value) => format!("{key}={value}"),
            };
        let clauses: Vec<_> = self
            .labels
            .as_object()
            .unwrap()
            .iter()
            .filter(|_| dice.chance(60))
            .map(clause)
            .chain(["!absent".into()])
            .collect();
        let constraint = json!({
            "maxSkew": 1,
            "topologyKey": ZONE,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "web"}},
        });
        let pod = requiring(&clauses.join("; ")).annotated(
            "berth/spread",
            dice.pick(&["all", "host=required", "zone=required"]),
        );
        pod.requesting(json!({
            "cpu": 1 + dice.below(self.cpu),
            "nvidia.com/gpu": dice.below(self.gpus + 1),
        }))
        .spec(json!({
            "tolerations": self.taints,
            "topologySpreadConstraints": dice.maybe(30, [constraint]),
        }))
    }
}

/// Checks the pods that `make` gives for each shape: on the healthy cluster, and on the same one in
/// trouble.
fn check_generated_pods(seed: u64, make: impl Fn(&Dice, &Shape) -> Value) -> [Vec<Checked>; 2] {
    let dice = Dice::new(seed);
    let shapes: Vec<_> = (0..=dice.below(4))
        .map(|number| Shape::random(&dice, number))
        .collect();
    let wrap = |pod: Value| {
        if dice.chance(30) {
            pod
        } else {
            workload(
                dice.pick(&["Deployment", "StatefulSet", "Job", "CronJob"]),
                2,
                &pod,
            )
        }
    };
    let workloads: Vec<_> = shapes
        .iter()
        .cycle()
        .take(20)
        .map(|shape| wrap(make(&dice, shape)))
        .collect();
    let mut pools = Vec::new();
    let troubled: Vec<_> = shapes
        .iter()
        .flat_map(|shape| {
            if dice.chance(50) {
                shape.troubled(&dice)
            } else {
                shape.as_pool(&dice, &mut pools)
            }
        })
        .collect();
    let healthy: Vec<_> = shapes.iter().map(Shape::node).collect();
    [
        check_all(&json!({}), &healthy, &workloads),
        check_all(&json!({"pools": pools}), &troubled, &workloads),
    ]
}

#[test]
fn what_fits_a_healthy_cluster_is_never_denied_in_transient_trouble() {
    for seed in 0..60 {
        let [healthy, troubled] = check_generated_pods(seed, |dice, shape| shape.fitting_pod(dice));
        for (healthy, troubled) in healthy.iter().zip(troubled) {
            assert_eq!(healthy.verdict, "fits", "seed {seed}: {healthy:?}");
            assert_eq!(
                troubled.verdict.as_str(),
                "waits",
                "seed {seed}: {troubled:?}"
            );
            assert!(!troubled.denied, "seed {seed}: {troubled:?}");
        }
    }
}

#[test]
fn what_is_impossible_is_denied_in_trouble_too() {
    let spoil = |dice: &Dice, shape: &Shape| {
        let pod = shape.fitting_pod(dice);
        match dice.below(5) {
            0 => pod.spec(json!({"nodeSelector": {"shape": "none"}})),
            1 => pod.spec(json!({"nodeSelector": {"shape": shape.name, ZONE: "elsewhere"}})),
            2 => pod
                .spec(json!({"nodeSelector": {"shape": shape.name}}))
                .requesting(json!({"cpu": shape.cpu + 1})),
            3 if !shape.taints.is_empty() => {
                pod.spec(json!({"nodeSelector": {"shape": shape.name}, "tolerations": null}))
            }
            _ => pod.requesting(json!({"nvidia.com/gpu": 5})),
        }
    };
    for seed in 0..60 {
        for checked in check_generated_pods(seed, spoil).iter().flatten() {
            assert!(
                checked.denied && checked.verdict == "never" && checked.first_line().len() < 300,
                "seed {seed}: {checked:?}"
            );
        }
    }
}
