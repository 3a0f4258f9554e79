//! The plan, on clusters of a few nodes. The node `red` has a taint that no pod
//! tolerates, so every pod there is an eviction candidate.

use serde_json::{Value, json};

use super::*;
use crate::{
    diagnostic::{Code, Diagnostic, FieldPath, Severity},
    fixtures::{self, merged, node, requesting_cpu},
    model::{Name, PodRecord},
};

fn tainted_node(name: &str, effect: &str) -> Value {
    let taint = json!({"key": "team", "value": "red", "effect": effect});
    node(name, &json!({"spec": {"taints": [taint]}}))
}

/// `red`, the untainted node `spare`, and `objects`. Each node has 4 CPUs.
fn red_and_spare(objects: &[Value]) -> Vec<Value> {
    let nodes = [tainted_node("red", "NoSchedule"), node("spare", &json!({}))];
    [&nodes, objects].concat()
}

/// A running pod of the ReplicaSet `web`.
fn replica(name: &str, node: &str, changes: &Value) -> Value {
    let owner = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": "web",
        "controller": true,
    });
    let metadata = json!({"metadata": {"labels": {"app": "web"}, "ownerReferences": [owner]}});
    fixtures::running_pod(name, node, &merged(metadata, changes))
}

fn three_replicas_on_red() -> Vec<Value> {
    let names = ["a", "b", "c"];
    red_and_spare(&names.map(|name| replica(name, "red", &json!({}))))
}

fn budget(name: &str, max_unavailable: usize) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": max_unavailable},
    })
}

/// The inputs of an audit, which a test changes before it runs.
struct Scenario {
    objects: Vec<Value>,
    policy: DeschedulerPolicy,
    what_ifs: Vec<WhatIf>,
    own_namespace: &'static str,
}

impl Scenario {
    fn of(objects: Vec<Value>) -> Self {
        Self {
            objects,
            policy: DeschedulerPolicy::built_in(),
            what_ifs: Vec::new(),
            own_namespace: "berth",
        }
    }

    fn without_node(mut self, name: &str) -> Self {
        self.what_ifs.push(WhatIf::Nodes {
            nodes: name.into(),
            change: NodeChange::Gone,
        });
        self
    }

    fn plan(&self) -> AuditReport {
        self.execute(None)
    }

    fn execute(&self, executor: Option<&mut dyn EvictionExecutor>) -> AuditReport {
        let options = AuditOptions {
            config: &Config::default(),
            policy: &self.policy,
            scope: &PodScope::default(),
            what_ifs: &self.what_ifs,
            own_namespace: self.own_namespace,
            now: 0,
        };
        run(options, fixtures::audited_cluster(&self.objects), executor).unwrap()
    }
}

/// Notes the order of the evictions, and refuses those of one pod.
#[derive(Default)]
struct FakeExecutor {
    asked: Vec<Name>,
    refused_pod: &'static str,
}

impl EvictionExecutor for FakeExecutor {
    fn evict(&mut self, pod: &PodRecord, _: &[Diagnostic]) -> EvictionOutcome {
        self.asked.push(pod.name.clone());
        if pod.name == self.refused_pod {
            EvictionOutcome::Refused("Not now.".into())
        } else {
            EvictionOutcome::Evicted
        }
    }

    fn spends_budgets(&self) -> bool {
        true
    }
}

fn evicted(report: &AuditReport) -> Vec<&str> {
    let findings = report.findings.iter().filter(|finding| finding.evicts);
    findings.map(|finding| finding.name.as_str()).collect()
}

fn finding<'a>(report: &'a AuditReport, name: &str) -> &'a Finding {
    let mut findings = report.findings.iter();
    findings.find(|finding| finding.name == name).unwrap()
}

#[track_caller]
fn assert_kept(report: &AuditReport, name: &str, reason: KeepReason) {
    let finding = finding(report, name);
    assert!(!finding.evicts);
    assert_eq!(finding.explanations[0], Explanation::Kept(reason));
}

#[track_caller]
fn destination<'a>(report: &'a AuditReport, name: &str) -> &'a Destination {
    match finding(report, name).explanations.last() {
        Some(Explanation::Replacement(destination)) => destination,
        other => panic!("{name} has no destination: {other:?}"),
    }
}

#[test]
fn a_pod_that_does_not_tolerate_its_nodes_taint_moves_to_a_node_that_fits() {
    let report = Scenario::of(red_and_spare(&[replica("a", "red", &json!({}))])).plan();
    assert_eq!(evicted(&report), ["a"]);
    assert_eq!(
        *destination(&report, "a"),
        Destination::Node("spare".into())
    );

    let violation = &finding(&report, "a").violations[0];
    assert_eq!(violation.code, Code::Taint);
    assert_eq!(violation.severity, Severity::Warning);
    assert_eq!(violation.field, Some(FieldPath::of("spec.tolerations")));
}

#[test]
fn a_pod_with_nowhere_to_go_is_kept() {
    let too_large = replica("a", "red", &requesting_cpu("5"));
    let report = Scenario::of(red_and_spare(&[too_large])).plan();
    assert!(evicted(&report).is_empty());
    assert!(matches!(
        destination(&report, "a"),
        Destination::Nowhere(MoveObstacle::Unschedulable(_))
    ));
}

#[test]
fn a_bare_pod_is_protected_and_has_no_replacement() {
    let bare = fixtures::running_pod("a", "red", &json!({}));
    let report = Scenario::of(red_and_spare(&[bare])).plan();
    let protected = KeepReason::Protected(ProtectionReason::BarePod);
    assert_kept(&report, "a", protected);
    assert_eq!(
        *destination(&report, "a"),
        Destination::Nowhere(MoveObstacle::NoController)
    );
}

#[test]
fn a_pod_is_kept_if_berth_cannot_be_sure_of_its_new_node() {
    let changes = json!({"spec": {"schedulerName": "volcano"}});
    let report = Scenario::of(red_and_spare(&[replica("a", "red", &changes)])).plan();
    assert!(evicted(&report).is_empty());
    assert!(matches!(
        destination(&report, "a"),
        Destination::UncertainNode { .. }
    ));
}

#[test]
fn a_pod_that_berth_cannot_place_for_sure_is_not_called_stranded() {
    let changes = merged(
        requesting_cpu("5"),
        &json!({"spec": {"schedulerName": "volcano"}}),
    );
    let objects = red_and_spare(&[replica("a", "red", &changes), budget("web", 0)]);
    let report = Scenario::of(objects).without_node("red").plan();
    assert!(matches!(destination(&report, "a"), Destination::Unknown(_)));
    assert_eq!(report.budgets[0].stranded, 0);
}

#[test]
fn of_two_pods_that_want_the_same_room_only_the_first_moves() {
    let pods = ["a", "b"].map(|name| replica(name, "red", &requesting_cpu("3")));
    let report = Scenario::of(red_and_spare(&pods)).plan();
    assert_eq!(evicted(&report), ["a"]);
    assert!(matches!(destination(&report, "b"), Destination::Nowhere(_)));
}

#[test]
fn a_pending_pod_gets_room_before_a_replacement() {
    let report = Scenario::of(red_and_spare(&[
        replica("a", "red", &requesting_cpu("3")),
        fixtures::pod("pending", &requesting_cpu("3")),
    ]))
    .plan();
    assert!(evicted(&report).is_empty());
    let pending = finding(&report, "pending");
    assert_eq!(pending.destination.as_deref(), Some("spare"));
}

#[test]
fn a_pod_that_kubernetes_will_delete_gets_room_before_one_that_may_stay() {
    let report = Scenario::of(red_and_spare(&[
        tainted_node("draining", "NoExecute"),
        replica("a", "red", &requesting_cpu("3")),
        replica("b", "draining", &requesting_cpu("3")),
    ]))
    .plan();
    assert!(evicted(&report).is_empty());
    assert_eq!(
        finding(&report, "b").explanations,
        [
            Explanation::DeletedByKubernetes,
            Explanation::Replacement(Destination::Node("spare".into()))
        ]
    );
}

#[test]
fn less_important_pods_are_evicted_first_and_then_younger_ones() {
    let earlier = json!({"status": {"startTime": "2026-01-01T00:00:00Z"}});
    let later = json!({"status": {"startTime": "2026-01-02T00:00:00Z"}});
    let scenario = Scenario::of(red_and_spare(&[
        replica("important", "red", &json!({"spec": {"priority": 10}})),
        replica("old", "red", &earlier),
        replica("young", "red", &later),
    ]));
    let mut executor = FakeExecutor::default();
    scenario.execute(Some(&mut executor));
    assert_eq!(executor.asked, ["young", "old", "important"]);
}

#[test]
fn the_total_limit_stops_further_evictions() {
    let mut scenario = Scenario::of(three_replicas_on_red());
    scenario.policy.max_total = Some(2);
    let report = scenario.plan();
    assert_eq!(evicted(&report), ["a", "b"]);
    let limit = EvictionLimit::Total;
    assert_kept(&report, "c", KeepReason::LimitReached { limit, count: 2 });
}

#[test]
fn each_node_has_its_own_count_towards_the_limit_per_node() {
    let mut scenario = Scenario::of(three_replicas_on_red());
    scenario.objects.push(tainted_node("pink", "NoSchedule"));
    scenario.objects.push(replica("d", "pink", &json!({})));
    scenario.policy.max_per_node = Some(1);
    let report = scenario.plan();
    assert_eq!(evicted(&report), ["a", "d"]);
    let limit = EvictionLimit::PerNode;
    assert_kept(&report, "b", KeepReason::LimitReached { limit, count: 1 });
}

#[test]
fn each_namespace_has_its_own_count_towards_the_limit_per_namespace() {
    let mut scenario = Scenario::of(three_replicas_on_red());
    let elsewhere = json!({"metadata": {"namespace": "warehouse"}});
    scenario.objects.push(replica("d", "red", &elsewhere));
    scenario.policy.max_per_namespace = Some(1);
    let report = scenario.plan();
    assert_eq!(evicted(&report), ["a", "d"]);
    let limit = EvictionLimit::PerNamespace;
    assert_kept(&report, "b", KeepReason::LimitReached { limit, count: 1 });
}

#[test]
fn a_refused_eviction_uses_up_no_limit_and_no_room() {
    let pods = ["a", "b"].map(|name| replica(name, "red", &requesting_cpu("3")));
    let mut scenario = Scenario::of(red_and_spare(&pods));
    scenario.policy.max_total = Some(1);
    let mut executor = FakeExecutor {
        refused_pod: "a",
        ..FakeExecutor::default()
    };
    let report = scenario.execute(Some(&mut executor));
    assert_eq!(evicted(&report), ["b"]);
    assert_eq!(report.failed_evictions(), 0);
}

#[test]
fn a_disruption_budget_is_counted_down() {
    let mut scenario = Scenario::of(three_replicas_on_red());
    scenario.objects.push(budget("web", 1));
    let report = scenario.plan();
    assert_eq!(evicted(&report), ["a"]);
    let refusal = BudgetRefusal::Exhausted("web".into());
    assert_kept(&report, "b", KeepReason::DisruptionBudget(refusal));
}

#[test]
fn a_pod_under_two_disruption_budgets_is_kept() {
    let mut scenario = Scenario::of(three_replicas_on_red());
    scenario.objects.extend([budget("x", 3), budget("y", 3)]);
    let refusal = BudgetRefusal::Overlapping("x".into(), "y".into());
    assert_kept(&scenario.plan(), "a", KeepReason::DisruptionBudget(refusal));
}

#[test]
fn in_a_real_eviction_the_api_server_decides_on_budgets() {
    let mut scenario = Scenario::of(three_replicas_on_red());
    scenario.objects.push(budget("web", 0));
    let report = scenario.execute(Some(&mut FakeExecutor::default()));
    assert_eq!(evicted(&report), ["a", "b", "c"]);
}

#[test]
fn a_budget_blocks_a_drain_only_if_stranded_pods_use_it_up() {
    for (cpu, stranded) in [("1", 0), ("3", 1)] {
        let mut objects = vec![budget("web", 1)];
        objects.extend(["a", "b"].map(|name| replica(name, "red", &requesting_cpu(cpu))));
        let report = Scenario::of(red_and_spare(&objects))
            .without_node("red")
            .plan();
        assert_eq!(report.budgets[0].stranded, stranded);
        assert_eq!(report.budgets[0].blocks_drain(), stranded > 0);
    }
}

#[test]
fn a_workload_in_berths_own_namespace_is_not_reported_as_denied() {
    let too_large = fixtures::deployment("web", 1, &requesting_cpu("99"));
    let mut scenario = Scenario::of(red_and_spare(&[too_large]));
    assert!(finding(&scenario.plan(), "web").codes().eq([Code::Denied]));

    scenario.own_namespace = fixtures::NAMESPACE;
    assert!(scenario.plan().findings.is_empty());
}
