//! Runs `berth audit`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Ran, berth, file, list, path};

pub const TAINTS: &str = "RemovePodsViolatingNodeTaints";

#[derive(Debug, Deserialize, PartialEq)]
pub struct Finding {
    pub name: String,
    pub workload: String,
    pub rules: Vec<String>,
    pub severity: String,
    pub violation: String,
    pub action: String,
    pub why: String,
    pub destination: Option<String>,
    pub outcome: Option<String>,
}

impl Finding {
    pub fn all(ran: &Ran) -> Vec<Self> {
        let findings: Vec<Self> = serde_json::from_value(ran.json()["findings"].take()).unwrap();
        assert!(
            ran.status == 2 || ran.status == i32::from(!findings.is_empty()),
            "{ran:?}"
        );
        findings
    }
}

pub fn run_audit(cluster: &[Value], args: &[&str]) -> Ran {
    berth(
        &[&["audit", "--cluster", "-", "-o", "json"], args].concat(),
        list(cluster).to_string(),
    )
}

pub fn audit(cluster: &[Value], args: &[&str]) -> Vec<Finding> {
    Finding::all(&run_audit(cluster, args))
}

pub fn audit_under(policy: &Value, cluster: &[Value]) -> Vec<Finding> {
    audit(cluster, &["--policy", path(&file(policy.to_string()))])
}

pub fn evicted(findings: &[Finding]) -> Vec<&str> {
    findings
        .iter()
        .filter(|finding| finding.action == "evict")
        .map(|finding| finding.name.as_str())
        .collect()
}

pub fn policy(plugin: &str, args: &Value, evictor: &Value) -> Value {
    let configs =
        json!([{"name": "DefaultEvictor", "args": evictor}, {"name": plugin, "args": args}]);
    let profile = json!({
        "name": "only",
        "pluginConfig": configs,
        "plugins": {"deschedule": {"enabled": [plugin]}},
    });
    json!({
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "profiles": [profile],
    })
}
