//! Small random clusters and workloads, and what is true of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

#[derive(Debug)]
pub struct Cluster(pub Vec<Node>);

/// CPU is in millicores.
#[derive(Debug)]
pub struct Node {
    pub name: String,
    pub zone: &'static str,
    pub disk: &'static str,
    pub taint: Option<&'static str>,
    pub cpu: usize,
    pub daemon_cpu: usize,
    pub tenant_cpu: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub replicas: usize,
    pub cpu: usize,
    pub sidecar_cpu: usize,
    pub init_cpu: usize,
    pub disk: Option<String>,
    pub tolerated: Vec<String>,
    /// The level on which required anti-affinity allows one replica.
    pub apart_by: Option<&'static str>,
    /// The level of a hard spread constraint.
    pub spread_by: Option<&'static str>,
    pub min_domains: Option<usize>,
    pub honors_taints: bool,
    pub may_stop_one: bool,
}

impl Cluster {
    pub fn random(dice: &Dice) -> Self {
        let node = |number| Node {
            name: format!("n{number}"),
            zone: dice.pick(&["z1", "z2", "z3"]),
            disk: dice.pick(&["ssd", "ssd", "nvme"]),
            taint: dice.pick(&[None, None, None, Some("t1"), Some("t2")]),
            cpu: dice.pick(&[2000, 3900, 7900]),
            daemon_cpu: dice.pick(&[0, 400]),
            tenant_cpu: dice.pick(&[0, 0, 1500]),
        };
        Self((0..=dice.below(5)).map(node).collect())
    }

    pub fn to_json(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        for Node {
            name,
            zone,
            disk,
            taint,
            cpu,
            daemon_cpu,
            tenant_cpu,
        } in &self.0
        {
            let spec = taint.map_or(json!({}), |key| tainted(&format!("{key}:NoSchedule")));
            objects.push(
                node(name, json!({ZONE: zone, "disk": disk}))
                    .spec(spec)
                    .with(json!({"status": {"allocatable": millis(*cpu)}})),
            );
            objects.push(
                running(&format!("agent-{name}"), name)
                    .requesting(millis(*daemon_cpu))
                    .owned_by("DaemonSet", "agent"),
            );
            objects.push(running(&format!("tenant-{name}"), name).requesting(millis(*tenant_cpu)));
        }
        objects
    }

    pub fn nodes(&self, holds: impl Fn(&Node) -> bool) -> Vec<&Node> {
        self.0.iter().filter(|node| holds(node)).collect()
    }

    pub fn domains(&self, level: &str, holds: impl Fn(&Node) -> bool) -> BTreeSet<&str> {
        self.nodes(holds)
            .into_iter()
            .map(|node| node.domain(level))
            .collect()
    }
}

impl Node {
    /// `level` may be in the plural.
    pub fn domain(&self, level: &str) -> &str {
        if level.starts_with("zone") {
            self.zone
        } else {
            &self.name
        }
    }

    pub fn free(&self) -> usize {
        self.cpu - self.daemon_cpu - self.tenant_cpu
    }
}

fn millis(cpu: usize) -> Value {
    json!({"cpu": format!("{cpu}m")})
}

impl Workload {
    pub fn random(dice: &Dice) -> Self {
        let mut workload = Self {
            replicas: 1 + dice.below(5),
            cpu: dice.pick(&[100, 100, 100, 1000, 1800, 3600, 9000]),
            sidecar_cpu: dice.pick(&[0, 0, 300]),
            init_cpu: dice.pick(&[0, 0, 0, 0, 3800]),
            disk: dice
                .pick(&[None, None, Some("ssd"), Some("nvme"), Some("sdd")])
                .map(String::from),
            tolerated: Vec::from_iter(dice.chance(20).then(|| "t1".into())),
            may_stop_one: dice.chance(30),
            ..Self::default()
        };
        let level = Some(dice.pick(&["zone", "host"]));
        match dice.below(3) {
            0 => workload.apart_by = level,
            1 => workload.spread_by = level,
            _ => {}
        }
        workload.min_domains = dice.chance(30).then_some(3);
        workload
    }

    pub fn total_cpu(&self) -> usize {
        self.sidecar_cpu + self.cpu.max(self.init_cpu)
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.disk.as_ref().is_none_or(|disk| disk == node.disk)
    }

    pub fn tolerates(&self, node: &Node) -> bool {
        node.taint
            .is_none_or(|taint| self.tolerated.iter().any(|key| key == taint))
    }

    /// Whether the node would take a pod if it were empty.
    pub fn suits(&self, node: &Node) -> bool {
        self.selects(node) && self.tolerates(node) && node.cpu >= self.total_cpu()
    }

    /// Whether the node counts for the spread constraint.
    pub fn counts(&self, node: &Node) -> bool {
        self.selects(node) && (!self.honors_taints || self.tolerates(node))
    }

    pub fn to_json(&self) -> Value {
        let key = |level| if level == "zone" { ZONE } else { HOST };
        let container = |name, cpu| json!({"name": name, "resources": {"requests": millis(cpu)}});
        let sidecar = container("proxy", self.sidecar_cpu).with(json!({"restartPolicy": "Always"}));
        let tolerations: Vec<_> = self
            .tolerated
            .iter()
            .map(|key| json!({"key": key, "operator": "Exists"}))
            .collect();
        let mut pod = pod("web").requesting(millis(self.cpu)).spec(json!({
            "initContainers": [sidecar, container("setup", self.init_cpu)],
            "nodeSelector": {"disk": self.disk},
            "tolerations": tolerations,
        }));
        if let Some(level) = self.apart_by {
            pod = pod.spec(towards("podAntiAffinity", "web", key(level)));
        }
        if let Some(level) = self.spread_by {
            let policy = self.honors_taints.then_some("Honor");
            pod = pod.spec(spread_over(
                key(level),
                "web",
                json!({"minDomains": self.min_domains, "nodeTaintsPolicy": policy}),
            ));
        }
        let update = json!({"maxUnavailable": usize::from(self.may_stop_one)});
        workload("Deployment", self.replicas, &pod)
            .spec(json!({"strategy": {"rollingUpdate": update}}))
    }
}
