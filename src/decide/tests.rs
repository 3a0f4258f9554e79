//! Verdicts, and what each mode makes of them.

use serde_json::{Value, json};

use super::{Action, Decision, NodeSearch, Outcome, Verdict};
use crate::{
    config::{Config, Mode},
    diagnostic::{Code, Consequence, FieldPath, Fix, Severity},
    fixtures::{self, deployment, node, requesting_cpu, running_pod},
    index::{Cluster, SyncError},
    model::Kind,
};

/// One node with `disk=ssd` and 4 CPUs, and these other objects.
fn cluster_with(others: &[Value]) -> Cluster {
    let ssd = node("n1", &json!({"metadata": {"labels": {"disk": "ssd"}}}));
    fixtures::cluster(&[&[ssd], others].concat())
}

fn full_cluster() -> Cluster {
    cluster_with(&[running_pod("big", "n1", &requesting_cpu("4"))])
}

fn selecting_disk(disk: &str) -> Value {
    json!({"spec": {"nodeSelector": {"disk": disk}}})
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn web(template: &Value) -> Value {
    deployment("web", 1, template)
}

fn decide_in(mode: Mode, cluster: &Cluster, object: &Value, old: Option<&Value>) -> Decision {
    let config = Config {
        default_mode: mode,
        ..Config::default()
    };
    let old = old.map(fixtures::workload);
    fixtures::evaluator(cluster, &config).decide(&fixtures::workload(object), old.as_ref())
}

fn decide(cluster: &Cluster, object: &Value) -> Decision {
    decide_in(Mode::Enforce, cluster, object, None)
}

#[test]
fn a_healthy_workload_fits_and_gets_no_word() {
    let decision = decide(&cluster_with(&[]), &web(&selecting_disk("ssd")));
    assert_eq!(decision.outcome, Outcome::Verdict(Verdict::Fits));
    assert_eq!(decision.cause, None);
    assert_eq!(decision.advice, []);
}

#[test]
fn a_misspelt_label_is_denied_with_its_field_and_its_fix() {
    let decision = decide(&cluster_with(&[]), &web(&selecting_disk("sdd")));
    assert_eq!(decision.action, Action::Deny);
    let cause = decision.cause.unwrap();
    assert_eq!(cause.code, Code::Never);
    assert_eq!(cause.severity, Severity::Error);
    assert_eq!(
        cause.field,
        Some(FieldPath::of("spec.template.spec.nodeSelector").key("disk"))
    );
    assert_eq!(cause.fix, Some(Fix::DidYouMean("ssd".into())));
}

#[test]
fn each_mode_acts_on_never_and_on_waits_as_documented() {
    let never = web(&selecting_disk("nvme"));
    let waits = web(&requesting_cpu("1"));
    for (mode, object, verdict, action, warns) in [
        (Mode::Skip, &never, Verdict::Never, Action::Allow, false),
        (Mode::Warn, &never, Verdict::Never, Action::WouldDeny, true),
        (Mode::Enforce, &never, Verdict::Never, Action::Deny, false),
        (Mode::Strict, &never, Verdict::Never, Action::Deny, false),
        (Mode::Skip, &waits, Verdict::Waits, Action::Allow, false),
        (Mode::Warn, &waits, Verdict::Waits, Action::Allow, true),
        (Mode::Enforce, &waits, Verdict::Waits, Action::Allow, true),
        (Mode::Strict, &waits, Verdict::Waits, Action::Deny, false),
    ] {
        let decision = decide_in(mode, &full_cluster(), object, None);
        let found = (decision.verdict(), decision.action, decision.warns_of_cause);
        assert_eq!(found, (verdict, action, warns), "{mode:?}");
    }
}

#[test]
fn an_update_is_denied_only_if_it_brings_in_the_fault() {
    let cluster = cluster_with(&[]);
    let sound = web(&selecting_disk("ssd"));
    for faulty in [selecting_disk("nvme"), annotated("berth/require", "a b")] {
        let faulty = web(&faulty);
        assert!(decide_in(Mode::Enforce, &cluster, &faulty, Some(&sound)).is_denied());
        let again = decide_in(Mode::Enforce, &cluster, &faulty, Some(&faulty));
        assert_eq!(again.action, Action::Allow);
        assert!(again.warns_of_cause);
    }
}

#[test]
fn nothing_is_denied_for_fit_in_an_exempt_namespace_or_with_no_replicas() {
    for changes in [
        json!({"metadata": {"namespace": "kube-system"}}),
        json!({"metadata": {"namespace": "berth"}}),
        json!({"spec": {"replicas": 0}}),
    ] {
        let object = fixtures::merged(web(&selecting_disk("nvme")), &changes);
        let decision = decide(&cluster_with(&[]), &object);
        assert_eq!(decision.verdict(), Verdict::Never);
        assert_eq!(decision.action, Action::Allow);
    }
}

#[test]
fn a_broken_annotation_is_its_own_outcome_and_is_denied_even_in_skip() {
    let object = web(&annotated("berth/spread", "zoen"));
    let decision = decide_in(Mode::Skip, &cluster_with(&[]), &object, None);
    assert_eq!(decision.outcome, Outcome::BrokenAnnotation);
    assert_eq!(decision.action, Action::Deny);
    assert!(!decision.needs_current_view());
    assert_eq!(decision.cause.unwrap().code, Code::Annotation);
}

#[test]
fn a_stale_view_turns_never_into_unknown_and_keeps_the_diagnosis() {
    let mut cluster = cluster_with(&[]);
    cluster.set_sync_error(Kind::NodePool, Some(SyncError::Forbidden));
    let decision = decide(&cluster, &web(&selecting_disk("sdd")));
    assert_eq!(decision.verdict(), Verdict::Unknown);
    assert_eq!(decision.action, Action::Allow);
    let cause = decision.cause.unwrap();
    assert_eq!(cause.code, Code::Unknown);
    assert_eq!(cause.severity, Severity::Warning);
    assert_eq!(cause.fix, Some(Fix::DidYouMean("ssd".into())));
    assert!(matches!(cause.consequence, Some(Consequence::NotDenied(_))));
}

#[test]
fn a_pod_that_something_else_places_is_unknown() {
    for spec in [
        json!({"schedulerName": "volcano"}),
        json!({"schedulingGates": [{"name": "quota"}]}),
        json!({"runtimeClassName": "not-there-yet"}),
    ] {
        let template = fixtures::merged(selecting_disk("nvme"), &json!({"spec": spec}));
        let decision = decide(&cluster_with(&[]), &web(&template));
        assert_eq!(decision.verdict(), Verdict::Unknown);
        assert_eq!(decision.action, Action::Allow);
    }
}

#[test]
fn a_withdrawn_denial_becomes_a_warning_that_says_why() {
    let mut decision = decide(&cluster_with(&[]), &web(&selecting_disk("nvme")));
    assert!(decision.needs_current_view());
    decision.withdraw("the view is behind");
    assert_eq!(decision.verdict(), Verdict::Unknown);
    assert_eq!(decision.action, Action::Allow);
    let warning = decision.reported_cause().unwrap().to_string();
    assert!(
        warning.ends_with("Not denied: the view is behind."),
        "{warning}"
    );
}

#[test]
fn each_piece_of_advice_names_its_field() {
    let template = json!({
        "metadata": {"annotations": {"berth/spread": "host=required", "berth/prefer": "gpu"}},
        "spec": {"priorityClassName": "missing"},
    });
    let misplaced = annotated("berth/require", "disk=ssd");
    let object = fixtures::merged(deployment("web", 2, &template), &misplaced);
    let advice = decide(&cluster_with(&[]), &object).advice;
    let fields: Vec<_> = advice
        .into_iter()
        .map(|advice| advice.field.unwrap().to_string())
        .collect();
    assert_eq!(
        fields,
        [
            "spec.template.spec.priorityClassName",
            "spec.replicas",
            "spec.template.metadata.annotations[berth/prefer]",
            "metadata.annotations[berth/require]",
        ]
    );
}

#[test]
fn the_replacement_of_a_running_pod_gets_the_same_verdict_as_a_new_pod() {
    let config = Config::default();
    let pod = fixtures::pod("web", &selecting_disk("sdd"));
    let mut cluster = cluster_with(&[]);
    for (sync_error, verdict) in [
        (None, Verdict::Never),
        (Some(SyncError::Forbidden), Verdict::Unknown),
    ] {
        cluster.set_sync_error(Kind::NodePool, sync_error);
        let search = NodeSearch {
            among: cluster.nodes.all(),
            scored: false,
        };
        let evaluator = fixtures::evaluator(&cluster, &config);
        let result = evaluator
            .schedule_replacement(fixtures::model_pod(&pod), search)
            .unwrap();
        assert_eq!(result.verdict, verdict);
        assert_eq!(decide(&cluster, &pod).verdict(), verdict);
        assert_eq!(result.cause.unwrap().fix, None);
    }
}
