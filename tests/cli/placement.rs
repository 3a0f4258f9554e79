//! Tolerations, even spreads, and rules about other pods, as annotations.

use serde_json::{Value, json};

use crate::support::*;

fn rewrite(object: &Value) -> Ran {
    berth(&["rewrite", "-o", "json"], object.to_string())
}

fn spec_for(key: &str, value: &str) -> Value {
    rewritten(&pod("web").annotated(key, value))["spec"].take()
}

fn term(key: &str, selector: &Value) -> Value {
    json!({"topologyKey": key, "labelSelector": selector})
}

#[test]
fn tolerations_are_written_as_kubectl_writes_taints() {
    let spec = spec_for(
        "berth/tolerate",
        "a=1, b\nc:NoSchedule; example.com/d=2:NoExecute # why\nb=1",
    );
    assert_eq!(
        spec["tolerations"],
        json!([
            {"key": "a", "operator": "Equal", "value": "1"},
            {"key": "b", "operator": "Exists"},
            {"key": "c", "operator": "Exists", "effect": "NoSchedule"},
            {"key": "example.com/d", "operator": "Equal", "value": "2", "effect": "NoExecute"},
        ])
    );
}

#[test]
fn near_and_avoid_take_kubectls_selectors_and_the_levels_of_a_spread() {
    let cache = json!({"matchLabels": {"app": "cache"}});
    let near = spec_for(
        "berth/near",
        "app=cache on zone=required, host=5 # on; off\nzone=on",
    );
    let soft = |weight: u8, term: Value| json!({"weight": weight, "podAffinityTerm": term});
    assert_eq!(
        near["affinity"],
        json!({"podAffinity": {
            REQUIRED: [term(ZONE, &cache)],
            PREFERRED: [soft(5, term(HOST, &cache)), soft(80, term(HOST, &json!({"matchLabels": {"zone": "on"}})))],
        }})
    );

    let avoid = spec_for("berth/avoid", "mode in ( on , off ) on zone=required");
    let modes =
        json!({"matchExpressions": [{"key": "mode", "operator": "In", "values": ["on", "off"]}]});
    assert_eq!(
        avoid["affinity"]["podAntiAffinity"],
        json!({REQUIRED: [term(ZONE, &modes)]})
    );
    // A node without the label would escape the term.
    assert_has(&avoid["affinity"]["nodeAffinity"].to_string(), ZONE);
}

#[test]
fn a_deployments_even_spread_counts_one_revision_and_its_other_rules_count_all() {
    let web = pod("web")
        .annotated("berth/spread", "all, zone=even")
        .annotated("berth/avoid", "app=noisy on zone");
    let once = rewritten(&workload("Deployment", 2, &web));
    let spec = &once["spec"]["template"]["spec"];
    assert_eq!(
        spec["topologySpreadConstraints"],
        json!([{
            "maxSkew": 1,
            "topologyKey": ZONE,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": {"app": "web"}},
            "matchLabelKeys": ["pod-template-hash"],
        }])
    );
    let terms = spec["affinity"]["podAntiAffinity"][PREFERRED]
        .as_array()
        .unwrap();
    let with_revision = terms
        .iter()
        .filter(|term| term.to_string().contains("matchLabelKeys"));
    assert_eq!((terms.len(), with_revision.count()), (4, 3));
    assert_eq!(rewritten(&once), once);
}

#[test]
fn a_pod_keeps_its_own_hard_constraint() {
    for (when, count) in [("DoNotSchedule", 1), ("ScheduleAnyway", 2)] {
        let own = json!({"maxSkew": 3, "topologyKey": ZONE, "whenUnsatisfiable": when});
        let web = pod("web")
            .annotated("berth/spread", "zone=even")
            .spec(json!({"topologySpreadConstraints": [own]}));
        assert_eq!(
            rewritten(&web)["spec"]["topologySpreadConstraints"]
                .as_array()
                .unwrap()
                .len(),
            count
        );
    }
}

#[test]
fn peers_that_leave_out_the_pod_get_no_revision_and_its_own_spread_does_not_stand_in() {
    let web = pod("web")
        .annotated("berth/spread", "host=required")
        .annotated("berth/spread-by", "app=noisy")
        .spec(towards("podAntiAffinity", "web", HOST));
    let deployment = rewritten(&workload("Deployment", 2, &web));
    assert_eq!(
        deployment["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"][REQUIRED][1],
        term(HOST, &json!({"matchLabels": {"app": "noisy"}}))
    );
}

#[test]
fn the_files_comments_stay() {
    let written = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n  labels: {app: web}\n  annotations:\n    \
        berth/tolerate: spot # cheap\n    berth/spread: zone=even\nspec:\n  tolerations:\n  # ours\n  - {key: a, operator: Exists}\n  \
        containers: [{name: app, image: app}]\n";
    let out = berth(&["rewrite"], written).succeeded().out;
    for words in ["# cheap", "# ours", "key: spot", "maxSkew: 1"] {
        assert_has(&out, words);
    }
    assert_eq!(berth(&["rewrite"], &out).succeeded().out, out);
}

#[test]
fn a_fault_has_its_annotation_its_place_and_its_fix() {
    let many = "a=1;".repeat(257);
    for (key, value, words) in [
        (
            "berth/tolerate",
            "a=1:NoSchedul",
            "column 5: unknown effect \"NoSchedul\"; did you mean NoSchedule?",
        ),
        (
            "berth/tolerate",
            "*",
            "column 1: \"*\" is not a valid label key",
        ),
        (
            "berth/tolerate",
            ":NoSchedule",
            "column 1: expected a label key",
        ),
        (
            "berth/tolerate",
            "!spot",
            "column 2: write a taint as key, key=value",
        ),
        ("berth/tolerate", &many, "over 256 clauses"),
        ("berth/near", "", "it is empty"),
        ("berth/near", &many, "over 256 clauses"),
        (
            "berth/near",
            "app=a\napp=b on zoen",
            "line 2, column 10: unknown level \"zoen\"; did you mean zone?",
        ),
        (
            "berth/near",
            "app=a on",
            "column 7: \"on\" stands between a selector and levels",
        ),
        (
            "berth/near",
            "app=a on zone=even",
            "\"even\" must be a weight from 1 to 100, or required.",
        ),
        (
            "berth/avoid",
            "app=a, app=b",
            "column 8: this contradicts an earlier clause",
        ),
        ("berth/avoid", "size>3", "cannot compare numbers"),
        ("berth/avoid", "app=a@50", "give it to a level"),
        (
            "berth/spread",
            "zone=even, host=even",
            "column 12: zone and host are both even",
        ),
        ("berth/spread", "all=even", "are both even"),
        ("berth/spread", "zone host", "put a comma before it"),
    ] {
        let ran = rewrite(&pod("web").annotated(key, value));
        assert_eq!(ran.status, 1, "{value}");
        assert_has(&ran.err, key);
        assert_has(&ran.err, words);
    }
}

#[test]
fn the_fit_check_sees_them_and_offers_an_annotation_as_the_fix() {
    let cluster = usual_cluster();
    let on_gpu_pool = requiring("pool=gpu");
    assert_has(
        &check(&cluster, &on_gpu_pool).message,
        "add the annotation berth/tolerate: \"nvidia.com/gpu=present:NoSchedule\"",
    );
    let tolerating = |taints| {
        check(
            &cluster,
            &on_gpu_pool.clone().annotated("berth/tolerate", taints),
        )
    };
    assert_has(
        &tolerating("spot").message,
        "add to berth/tolerate: nvidia.com/gpu=present:NoSchedule",
    );
    assert_eq!(
        tolerating("nvidia.com/gpu=present:NoSchedule").verdict,
        "fits"
    );

    let with_cache = usual_cluster_with(&[running("cache", "b1")]);
    let nodes = |key, value| check(&with_cache, &pod("web").annotated(key, value)).nodes;
    assert_eq!(
        nodes("berth/near", "app=cache on zone=required"),
        ["b1", "b2"]
    );
    assert_eq!(
        nodes("berth/avoid", "app=cache on zone=required"),
        ["a1", "a2", "c1", "c2"]
    );

    let over_rows = check(
        &cluster,
        &pod("web").annotated("berth/spread", "example.com/row=even"),
    );
    assert_eq!(over_rows.verdict, "never");
}

#[test]
fn the_webhook_warns_of_a_misspelt_prefix() {
    let server = Server::on_files(&usual_cluster(), &Value::Null);
    let web = workload(
        "Deployment",
        1,
        &pod("web").annotated("berth.io/require", "disk=ssd"),
    );
    assert_eq!(
        server.validate(&web)["warnings"],
        json!(["annotation berth.io/require is ignored; did you mean berth/require?"])
    );
}

#[test]
fn a_pod_that_reaches_validation_without_its_requirement_is_warned_and_counted() {
    let server = Server::on_files(&usual_cluster(), &Value::Null);
    let missed = requiring("disktype=ssd");
    let ask = |pod: &Value| server.ask("/validate", &review(pod, None));
    for fine in [
        rewritten(&missed),
        pod("web").annotated("berth/prefer", "disktype=ssd"),
        workload("Job", 1, &missed),
    ] {
        assert_eq!(ask(&fine)["warnings"], Value::Null, "{fine}");
    }
    assert_has(
        &ask(&missed)["warnings"].to_string(),
        "berth/require was not applied to this pod",
    );
    assert_eq!(server.metric("berth_pods_not_applied_total"), "1");
}

#[test]
fn the_late_route_patches_alike_and_refuses_nothing() {
    let server = Server::on_files(&usual_cluster(), &Value::Null);
    let ask = |route, pod: &Value| server.ask(route, &review(pod, None));
    let web = requiring("disktype=ssd");
    assert!(ask("/mutate-late", &web)["patch"].is_string());
    assert_eq!(ask("/mutate-late", &web), ask("/mutate", &web));
    for broken in [requiring("?"), pod("web").spec(json!({"affinity": 1}))] {
        assert_eq!(ask("/mutate", &broken)["allowed"], false);
        assert_eq!(ask("/mutate-late", &broken)["allowed"], true);
    }
}

#[test]
fn the_audit_reports_a_spread_that_leaves_out_the_pods_siblings() {
    let instance = |number: usize, label: &str| {
        let pod = running(&format!("db-{number}"), "a1")
            .owned_by("Database", "db")
            .with(json!({"metadata": {"labels": {"app": "db", label: number.to_string()}}}));
        rewritten(&pod.annotated("berth/spread", "host=required"))
    };
    let mut cluster = usual_cluster_with(&[
        instance(0, "example.com/serial"),
        instance(1, "example.com/serial"),
    ]);
    let findings = audit(&cluster, &[]);
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_has(
        &findings[0].violation,
        "is not spread from 1 of its controller's 2 pods, which differ in the label example.com/serial",
    );

    let elsewhere = instance(1, "spark-exec-id").spec(json!({"nodeName": "b1"}));
    cluster = usual_cluster_with(&[instance(0, "spark-exec-id"), elsewhere]);
    assert!(audit(&cluster, &[]).is_empty());
}

#[test]
fn a_word_in_the_wrong_place_does_not_make_a_rule_that_does_nothing() {
    for (key, value, words) in [
        (
            "berth/avoid",
            "app=noisy, host=required",
            "put \"on\" before levels",
        ),
        (
            "berth/avoid",
            "app=noisy on zone; host=required",
            "put \"on\" before levels",
        ),
        ("berth/near", "app=cache, zone", "put \"on\" before levels"),
        (
            "berth/tolerate",
            "spot, NoSchedule",
            "write it as key:NoSchedule",
        ),
        ("berth/spread", "zone, even", "as in zone=even"),
        ("berth/spread", "None", "did you mean none?"),
    ] {
        let checked = check(&usual_cluster(), &pod("web").annotated(key, value));
        assert!(checked.denied, "{value}");
        assert_has(&checked.message, words);
    }

    let of_others = pod("web")
        .annotated("berth/spread", "zone=even")
        .annotated("berth/spread-by", "app=wbe");
    assert_has(
        &check(&usual_cluster(), &of_others).warnings[0],
        "does not keep these pods even: they do not have app=wbe",
    );
}

#[test]
fn a_toleration_goes_before_the_expiring_one_that_the_api_server_adds() {
    let key = "node.kubernetes.io/unreachable";
    let expiring =
        json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let pod = pod("web")
        .spec(json!({"tolerations": [expiring]}))
        .annotated("berth/tolerate", &format!("spot, {key}"));
    let once = rewritten(&pod);
    let lasting = |key| json!({"key": key, "operator": "Exists"});
    assert_eq!(
        once["spec"]["tolerations"],
        json!([lasting(key), expiring, lasting("spot")])
    );
    assert_eq!(rewritten(&once), once);
}
