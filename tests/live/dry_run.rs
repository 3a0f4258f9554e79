//! Beside a webhook and beside a MutatingAdmissionPolicy that give one team a toleration.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::*;

const TEAM: &str = "payments";
const OTHER_TEAM: &str = "default";
const ANSWERED: &str = r#"berth_dry_runs_total{outcome="answered"}"#;
const FAILED: &str = r#"berth_dry_runs_total{outcome="failed"}"#;

/// A pod that fits only if something tolerates the taint for it.
fn dedicated_pod(namespace: &str) -> Value {
    pod("web")
        .within(namespace)
        .annotated("berth/require", "pool=pay")
        .annotated("berth/spread", "host")
}

fn deployment(namespace: &str) -> Value {
    workload("Deployment", 1, &dedicated_pod(namespace))
}

fn start_plane() -> Plane {
    let plane = Plane::start(&[]);
    plane.restart_apiserver(
        "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true",
    );
    plane.create(&[
        object("v1", "Namespace", TEAM),
        node("general", json!({})),
        node("pay", json!({"pool": "pay"})).spec(tainted("dedicated=pay:NoSchedule")),
    ]);
    plane
}

/// Installs berth with the chart's permission to create pods, and the policy that limits it.
fn install_with_dry_runs(plane: &Plane) -> (Server, NamedTempFile) {
    let config = json!({"dryRunPods": true});
    let config_file = file(config.to_string());
    let berth = plane.install(&["--config", path(&config_file)]);
    let args = [
        "template",
        "berth",
        "deploy/chart",
        "--show-only",
        "templates/dry-run.yaml",
    ];
    let manifests = helm(&args, &json!({"config": config})).succeeded().out;
    plane.kubectl(&["apply", "-f", "-"], manifests).succeeded();
    until("berth's permission to create pods", || {
        create_as_berth(plane, &["--dry-run=server"]).status == 0
    });
    (berth, config_file)
}

fn create_as_berth(plane: &Plane, flags: &[&str]) -> Ran {
    let args = [
        &[
            "create",
            "-f",
            "-",
            "--as",
            "system:serviceaccount:berth:berth",
        ],
        flags,
    ]
    .concat();
    let named_anew = json!({"metadata": {"name": null, "generateName": "own-"}});
    plane.kubectl(&args, pod("own").with(named_anew).to_string())
}

/// A policy that matches every pod, and changes only those of the team.
fn add_policy(plane: &Plane) {
    let patch = "[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: Object.spec.tolerations{key: 'dedicated', value: 'pay'}}]";
    plane.create(&mutating_policy(
        "teams",
        json!({
            "reinvocationPolicy": "Never",
            "matchConditions": [{"name": "team", "expression": format!("request.namespace == '{TEAM}'")}],
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
        }),
    ));
    await_mutator(plane);
}

/// A webhook that does the same.
fn add_webhook(plane: &Plane) -> OtherWebhook {
    let webhook = OtherWebhook::start(|request| {
        let added = json!([{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "dedicated", "value": "pay"}}]);
        let patch = if request["namespace"] == TEAM {
            added
        } else {
            json!([])
        };
        Some(
            json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())}),
        )
    });
    plane.create(&[webhook.configuration("teams")]);
    await_mutator(plane);
    webhook
}

fn await_mutator(plane: &Plane) {
    until("the team's pods to get their toleration", || {
        let admitted = plane.dry_run(&pod("probe").within(TEAM));
        admitted.is_ok_and(|pod| pod["spec"]["tolerations"].to_string().contains("dedicated"))
    });
}

fn apply(plane: &Plane, object: &Value) -> Ran {
    plane.kubectl(&["apply", "-f", "-"], object.to_string())
}

fn assert_only_the_team_is_admitted(plane: &Plane, berth: &Server) {
    let denials_before = berth.logged("denied").len();
    for admitted in [
        deployment(TEAM),
        workload("CronJob", 1, &dedicated_pod(TEAM)),
    ] {
        assert_eq!(apply(plane, &admitted).succeeded().err, "");
    }
    let denied = apply(plane, &deployment(OTHER_TEAM));
    assert_eq!(denied.status, 1);
    assert_has(
        &denied.err,
        "has taint dedicated=pay:NoSchedule, which this pod does not tolerate",
    );

    // One dry run for each workload, and only the Deployment is counted and logged.
    assert_eq!(berth.metric(ANSWERED), "3");
    assert_eq!(berth.metric(r#"berth_denials_total{cause="fit"}"#), "1");
    assert_eq!(
        berth.metric(r#"berth_verdicts_total{verdict="never",mode="enforce"}"#),
        "1"
    );
    assert_eq!(berth.logged("denied").len(), denials_before + 1);
    assert!(plane.items("/api/v1/pods").is_empty());
}

#[test]
fn beside_a_webhook_only_its_team_is_admitted_and_berth_can_create_no_pod() {
    let plane = start_plane();
    let (berth, _config) = install_with_dry_runs(&plane);
    let _webhook = add_webhook(&plane);
    assert_only_the_team_is_admitted(&plane, &berth);

    // The API server learns of a policy through a watch, so the first tries may get through.
    let refused = eventually("the policy to be in force", || {
        Some(create_as_berth(&plane, &[])).filter(|ran| ran.status != 0)
    });
    assert_has(&refused.err, "berth may create a pod only as a dry run");
    create_as_berth(&plane, &["--dry-run=server"]).succeeded();
}

#[test]
fn beside_a_policy_only_its_team_is_admitted_and_an_update_still_passes() {
    let plane = start_plane();
    let stuck = deployment(OTHER_TEAM).with(json!({"metadata": {"name": "stuck"}}));
    plane.create(std::slice::from_ref(&stuck));
    add_policy(&plane);
    let (berth, _config) = install_with_dry_runs(&plane);
    assert_only_the_team_is_admitted(&plane, &berth);

    plane
        .patch(&stuck, &json!({"spec": {"replicas": 2}}))
        .unwrap();
    let typo =
        json!({"spec": {"template": {"metadata": {"annotations": {"berth/require": "pool=pya"}}}}});
    assert_has(
        &plane.patch(&deployment(TEAM), &typo).unwrap_err(),
        "did you mean pay?",
    );

    // The dry run's pod needs a volume for each claim template, or it is not valid.
    let mount = json!({"name": "app", "image": "example/app", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let database = stateful(
        1,
        &dedicated_pod(OTHER_TEAM).spec(json!({"containers": [mount]})),
        None,
    );
    assert_has(&apply(&plane, &database).err, "denied the request");
    assert_eq!(berth.metric(FAILED), "0");

    // A queue acts on the Job, which the dry run of its pod does not show.
    let queued = workload("Job", 1, &dedicated_pod(OTHER_TEAM))
        .with(json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "batch"}}}));
    assert_has(
        &apply(&plane, &queued).succeeded().err,
        "Kueue may place its pods",
    );
}

#[test]
fn without_an_answer_from_the_dry_run_the_signs_decide() {
    let plane = start_plane();
    add_policy(&plane);
    let (berth, _config) = install_with_dry_runs(&plane);
    let classless = dedicated_pod(OTHER_TEAM).spec(json!({"priorityClassName": "not-yet"}));
    let warned = apply(&plane, &workload("Deployment", 1, &classless)).succeeded();
    assert_has(&warned.err, "Not denied: policy teams may change the pod");
    let typo = workload("Job", 1, &classless.annotated("berth/require", "pool=pya"));
    assert_has(&plane.dry_run(&typo).unwrap_err(), "did you mean pay?");
    assert_eq!(berth.metric(FAILED), "2");

    // berth's own answer must come before the API server gives up on it.
    let silent = OtherWebhook::start(|_| None);
    plane.create(&[silent.configuration("silent")]);
    let typo = workload("Job", 1, &requiring("pool=pya"));
    until("a dry run to time out", || {
        assert_has(&plane.dry_run(&typo).unwrap_err(), "did you mean pay?");
        berth.metric(r#"berth_dry_runs_total{outcome="timed_out"}"#) != "0"
    });
}

#[test]
fn by_default_berth_may_create_no_pod_and_check_asks_with_the_users_rights() {
    let plane = start_plane();
    add_policy(&plane);
    let webhook = plane.install(&[]);
    assert_has(
        &create_as_berth(&plane, &["--dry-run=server"]).err,
        "cannot create resource \"pods\"",
    );
    assert_has(
        &apply(&plane, &deployment(TEAM)).succeeded().err,
        "policy teams may change the pod",
    );

    let manifests = list(&[
        deployment(TEAM),
        deployment(OTHER_TEAM),
        dedicated_pod(OTHER_TEAM),
    ])
    .to_string();
    let check_as = |kubeconfig: &str, mode: &str| {
        let kubeconfig = plane.file(kubeconfig);
        let ran = berth(
            &[
                "check",
                "-f",
                "-",
                "-o",
                "json",
                "--kubeconfig",
                &kubeconfig,
                mode,
            ],
            &manifests,
        );
        let verdicts: Vec<_> = Checked::all(&ran)
            .into_iter()
            .map(|checked| checked.verdict)
            .collect();
        (verdicts.join(" "), ran.err)
    };
    assert_eq!(
        check_as("kubeconfig", "--dry-run=server"),
        (
            "fits never never".into(),
            "note: using the configuration of the cluster's berth\n".into()
        )
    );
    assert_eq!(
        check_as("kubeconfig", "--dry-run=none").0,
        "unknown unknown unknown"
    );
    let (verdicts, warnings) = check_as("berth.kubeconfig", "--dry-run=server");
    assert_eq!(verdicts, "unknown unknown unknown");
    assert_has(
        &warnings,
        "the dry run of its pod failed, so it is checked as written",
    );
    assert_eq!(webhook.metric(r#"berth_denials_total{cause="fit"}"#), "0");
}

#[test]
fn check_reads_a_controller_to_tell_a_removed_toleration_from_an_added_one() {
    let plane = start_plane();
    let toleration = json!({"tolerations": [{"key": "dedicated", "value": "pay"}]});
    for (namespace, template) in [(TEAM, json!({})), (OTHER_TEAM, toleration.clone())] {
        let pod = pod("web")
            .within(namespace)
            .with(json!({"metadata": {"labels": {"pod-template-hash": "1"}}}));
        let set = workload("ReplicaSet", 1, &pod.clone().spec(template))
            .with(json!({"metadata": {"name": "web-1"}}));
        let running = pod
            .spec(toleration.clone())
            .spec(json!({"nodeName": "pay"}))
            .owned_by("ReplicaSet", "web-1");
        plane.create(&[set, running]);
    }
    let checked = plane.check(&[deployment(TEAM), deployment(OTHER_TEAM)]);
    assert_eq!(
        [&checked[0].verdict, &checked[1].verdict],
        ["unknown", "never"]
    );
}
