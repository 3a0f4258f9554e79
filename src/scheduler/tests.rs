//! What the unit tests beside each filter share, and tests of the filters together.

use serde_json::{Value, json};

pub use self::Rejected::{Permanent, Transient};
use super::{FilterPlugin, Fit};
use crate::{
    fixtures::{self, node, pod, requesting_cpu},
    index::{Cluster, Simulation},
    model::{Labels, label},
};

/// How a node is rejected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejected {
    Permanent,
    Transient,
}

/// A node's name, how it is rejected, and the scheduler's reason.
pub type Row<'a> = (&'a str, Rejected, &'a str);

/// Asserts every rejection of a pod with these changes, in the order of the nodes' names.
#[track_caller]
pub fn assert_rejects(cluster: &Cluster, changes: &Value, expected: &[Row<'_>]) {
    let found = fixtures::with_fit(cluster, &pod("new", changes), rows);
    let found: Vec<_> = found
        .iter()
        .map(|(node, rejected, reason)| (node.as_str(), *rejected, reason.as_str()))
        .collect();
    assert_eq!(found, expected, "for {changes}");
}

fn rows(fit: &Fit<'_>) -> Vec<(String, Rejected, String)> {
    let nodes = fit.context.nodes();
    let mut rows = Vec::new();
    for node in nodes.sorted_by_name(nodes.all()) {
        for rejection in &fit.rejections {
            let rejected = if rejection.permanent.contains(node) {
                Permanent
            } else if rejection.nodes.contains(node) {
                Transient
            } else {
                continue;
            };
            let reason = rejection
                .constraint
                .reason(fit.context.version())
                .into_owned();
            rows.push((nodes.get(node).name.to_string(), rejected, reason));
        }
    }
    rows
}

pub fn plain_node(name: &str) -> Value {
    node(name, &json!({}))
}

pub fn labelled_node(name: &str, key: &str, value: &str) -> Value {
    node(name, &json!({"metadata": {"labels": {key: value}}}))
}

pub fn node_in_zone(name: &str, zone: &str) -> Value {
    labelled_node(name, label::ZONE, zone)
}

/// The changes that give a pod the label `app`.
pub fn of_app(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}})
}

/// The changes that make a pod request CPU at some priority.
pub fn requesting_at_priority(cpu: &str, priority: i32) -> Value {
    fixtures::merged(
        requesting_cpu(cpu),
        &json!({"spec": {"priority": priority}}),
    )
}

/// The changes that make a pod use a host port.
pub fn using_port(port: u16, protocol: &str) -> Value {
    let port = json!({"containerPort": 80, "hostPort": port, "protocol": protocol});
    json!({"spec": {"containers": [{"name": "main", "ports": [port]}]}})
}

/// The changes that make a pod mount these claims.
pub fn mounting(claims: &[&str]) -> Value {
    let volumes: Vec<_> = claims
        .iter()
        .map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}))
        .collect();
    json!({"spec": {"volumes": volumes}})
}

/// An unbound claim for 1 GiB of the class `standard`, and then `changes`.
pub fn claim(name: &str, changes: &Value) -> Value {
    let base = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": fixtures::NAMESPACE},
        "spec": {"storageClassName": "standard", "resources": {"requests": {"storage": "1Gi"}}},
    });
    fixtures::merged(base, changes)
}

/// A claim that is bound to the volume of the same name.
pub fn bound_claim(name: &str) -> Value {
    let changes = json!({
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": name},
    });
    claim(name, &changes)
}

/// An available volume of 1 GiB, of the class `standard` and the driver
/// `disk.example.com`, and then `changes`.
pub fn volume(name: &str, changes: &Value) -> Value {
    let base = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "storageClassName": "standard",
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": "disk.example.com", "volumeHandle": name},
        },
        "status": {"phase": "Available"},
    });
    fixtures::merged(base, changes)
}

/// The class `standard`, which waits for the first consumer, and then `changes`.
pub fn storage_class(changes: &Value) -> Value {
    let base = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "standard"},
        "provisioner": "disk.example.com",
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    fixtures::merged(base, changes)
}

#[test]
fn a_transient_failure_hides_no_permanent_one_though_the_summary_counts_only_the_first() {
    let cordoned = node("a", &json!({"spec": {"unschedulable": true}}));
    let cluster = fixtures::cluster(&[cordoned, plain_node("b")]);
    let too_large = requesting_cpu("5");
    let expected = [
        ("a", Transient, "node(s) were unschedulable"),
        ("a", Permanent, "Insufficient cpu"),
        ("b", Permanent, "Insufficient cpu"),
    ];
    assert_rejects(&cluster, &too_large, &expected);

    let summary = fixtures::with_fit(&cluster, &pod("new", &too_large), |fit| {
        assert!(fit.feasible_if_empty.is_empty());
        fit.summary()
    });
    assert_eq!(summary.reasons["node(s) were unschedulable"], 1);
    assert_eq!(summary.reasons["Insufficient cpu"], 1);
    assert_eq!(
        summary.funnel,
        [
            (FilterPlugin::NodeUnschedulable, 1),
            (FilterPlugin::NodeResourcesFit, 0)
        ]
    );
}

/// The number of replicas of a pod that the only node has room for.
fn room_for(cluster: &Cluster, changes: &Value) -> usize {
    let capacity = fixtures::with_fit(cluster, &pod("new", changes), |fit| {
        fit.replica_capacity_by_node()
    });
    capacity.first().map_or(0, |(_, replicas)| *replicas)
}

#[test]
fn requests_and_host_ports_come_and_go_with_a_simulated_pod() {
    for (changes, [before, without, replaced]) in [
        (requesting_cpu("1"), [3, 4, 3]),
        (using_port(80, "TCP"), [0, 110, 0]),
    ] {
        let cluster =
            fixtures::cluster(&[plain_node("a"), fixtures::running_pod("old", "a", &changes)]);
        let old = cluster.pods.iter().next().unwrap();
        let mut simulation = Simulation::of(&cluster);
        simulation.delete_pods(&[old.id].into_iter().collect());
        assert_eq!(room_for(simulation.cluster(), &changes), without);
        simulation.add_replica(old.node, &Labels::new(), old.info);
        assert_eq!(room_for(simulation.cluster(), &changes), replaced);
        assert_eq!(room_for(&cluster, &changes), before);
    }
}

#[test]
fn replicas_leave_the_room_that_a_nominated_pod_has_reserved() {
    let nominated = json!({"status": {"nominatedNodeName": "a"}});
    let nominee = fixtures::merged(pod("other", &requesting_cpu("2")), &nominated);
    let cluster = fixtures::cluster(&[plain_node("a"), nominee]);
    assert_eq!(room_for(&cluster, &requesting_cpu("1")), 2);
}
