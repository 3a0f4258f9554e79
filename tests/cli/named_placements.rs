//! Named placements: how they are attached, how their rules join, and who may use a reserved one.

use serde_json::{Value, json};

use crate::support::*;

const PLACEMENT: &str = "berth/placement";

fn config() -> Value {
    json!({"placements": {
        "gpu": {"require": "pool=gpu", "tolerate": "nvidia.com/gpu=present", "reserved": true},
        "ssd": {"require": "disktype=ssd", "prefer": "zone=eu-1a"},
        "apart": {"spread": "zone=even, host"},
        "by-team": {"spread": "host=7", "spreadBy": "team"},
    }})
}

fn cluster() -> Vec<Value> {
    usual_cluster_with(&[
        placed_namespace("ml", "gpu"),
        placed_namespace("fast", "ssd"),
        placed_namespace("lost", "sdd"),
    ])
}

fn deployment(namespace: &str, pod: &Value) -> Value {
    workload("Deployment", 1, pod).within(namespace)
}

fn tolerating(toleration: &Value) -> Value {
    pod("web").spec(json!({"tolerations": [toleration]}))
}

fn rewrite(config: &Value, objects: &[Value]) -> Ran {
    let config = file(config.to_string());
    berth(
        &["rewrite", "-o", "json", "--config", path(&config)],
        list(objects).to_string(),
    )
}

/// The levels of the rewritten pod's spreads, as `berth/spread` would write them.
fn spreads(config: &Value, objects: &[Value]) -> String {
    let spec = rewrite(config, objects).succeeded().json()["items"][0]["spec"].take();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let level = |key: &Value| if key == ZONE { "zone" } else { "host" };
    let mut levels = Vec::new();
    for constraint in items(&spec["topologySpreadConstraints"]) {
        levels.push(format!(
            "{}=skew{}",
            level(&constraint["topologyKey"]),
            constraint["maxSkew"]
        ));
    }
    for term in items(
        &spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"],
    ) {
        levels.push(format!(
            "{}={}",
            level(&term["podAffinityTerm"]["topologyKey"]),
            term["weight"]
        ));
    }
    levels.join(" ")
}

#[test]
fn for_each_level_the_nearest_spread_wins() {
    let config = config().with(json!({"defaultPlacement": "apart"}));
    let own = json!({"maxSkew": 4, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"});
    let hard_on_hosts =
        json!({"maxSkew": 2, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule"});
    let of_team = pod("web").with(json!({"metadata": {"labels": {"team": "red"}}}));
    for (pod, expected) in [
        (pod("web"), "zone=skew1 host=80"),
        (
            pod("web").annotated("berth/spread", "zone=5"),
            "host=80 zone=5",
        ),
        (pod("web").annotated("berth/spread", "none"), ""),
        (
            pod("web").annotated("berth/spread", "host=even"),
            "host=skew1 zone=20",
        ),
        (
            pod("web").spec(json!({"topologySpreadConstraints": [own]})),
            "zone=skew4 host=80",
        ),
        (
            pod("web").spec(json!({"topologySpreadConstraints": [hard_on_hosts]})),
            "host=skew2 zone=20",
        ),
        (pod("web").within("kube-system"), ""),
        (pod("web").with(json!({"metadata": {"labels": null}})), ""),
        (pod("web").owned_by("DaemonSet", "agent"), ""),
        (of_team.within("teams"), "zone=skew1 host=7"),
        (pod("web").within("teams"), ""),
    ] {
        // The Namespace counts although it comes later.
        assert_eq!(
            spreads(
                &config,
                &[pod.clone(), placed_namespace("teams", "by-team")]
            ),
            expected,
            "{pod}"
        );
    }
}

#[test]
fn rewrite_and_check_say_which_placement_each_rule_came_from() {
    let web = deployment("fast", &pod("web").annotated(PLACEMENT, "apart"));
    let notes = rewrite(&config(), &[placed_namespace("fast", "ssd"), web.clone()])
        .succeeded()
        .err;
    assert_has(
        &notes,
        &format!(
            "Deployment web: From its namespace's placement ssd: prefer {ZONE}=eu-1a; require disktype=ssd."
        ),
    );
    assert_has(
        &notes,
        &format!("From placement apart: spread {ZONE}=even; spread {HOST}=80."),
    );

    let (config, cluster) = (
        file(config().to_string()),
        file(list(&cluster()).to_string()),
    );
    let check = |format| {
        berth(
            &[
                "check",
                "-f",
                "-",
                "-o",
                format,
                "--config",
                path(&config),
                "--cluster",
                path(&cluster),
            ],
            web.to_string(),
        )
    };
    assert_has(&check("text").out, "From placement apart: spread");
    let first = check("json").json()["results"][0]["placements"][0].take();
    assert_eq!(
        (&first["name"], &first["from"], &first["rules"][1]),
        (
            &json!("ssd"),
            &json!("namespace"),
            &json!("require disktype=ssd")
        )
    );
}

#[test]
fn a_diagnosis_names_the_placement() {
    let large = deployment("fast", &pod("web").requesting(json!({"cpu": "64"})));
    assert_has(
        &check_with(&config(), &cluster(), &large).message,
        "under its namespace's placement ssd, needs 64 CPU",
    );
    let lost = check_with(&config(), &cluster(), &deployment("lost", &pod("web")));
    assert!(lost.denied);
    assert_has(
        &lost.message,
        "label of its namespace: unknown placement \"sdd\"; did you mean ssd?",
    );
}

#[test]
fn with_none_configured_the_label_means_nothing() {
    assert_eq!(
        check(&cluster(), &deployment("lost", &pod("web"))).verdict,
        "fits"
    );
}

#[test]
fn a_reserved_placement_is_for_its_own_namespaces() {
    let by_key = tolerating(&json!({"key": "nvidia.com/gpu", "operator": "Exists"}));
    for (workload, is_denied) in [
        (deployment("default", &by_key), true),
        (
            deployment("default", &pod("web").annotated(PLACEMENT, "gpu")),
            true,
        ),
        (
            deployment(
                "default",
                &pod("web").annotated("berth/tolerate", "nvidia.com/gpu"),
            ),
            true,
        ),
        (
            deployment("default", &by_key.clone().annotated("berth/fit", "skip")),
            true,
        ),
        (deployment("ml", &by_key), false),
        (
            deployment("ml", &pod("web").annotated(PLACEMENT, "gpu")),
            false,
        ),
        (deployment("kube-system", &by_key), false),
        (workload("DaemonSet", 1, &by_key), false),
        (
            deployment(
                "default",
                &tolerating(&json!({"key": "nvidia.com/gpu", "value": "other"})),
            ),
            false,
        ),
        // The pool's taint has another effect.
        (
            deployment(
                "default",
                &tolerating(&json!({"operator": "Exists", "effect": "NoExecute"})),
            ),
            false,
        ),
    ] {
        let checked = check_with(&config(), &cluster(), &workload);
        assert_eq!(checked.denied, is_denied, "{workload}");
        assert_eq!(
            checked.message.contains("is reserved for"),
            is_denied,
            "{workload}"
        );
    }

    let trespasser = deployment("default", &by_key);
    let warned = check_with(
        &config().with(json!({"fit": "warn"})),
        &cluster(),
        &trespasser,
    );
    assert_has(
        &warned.warnings.concat(),
        "would be denied in enforce mode: it tolerates",
    );

    let server = Server::on_files(&cluster(), &config());
    assert_eq!(
        server.ask("/validate", &review(&trespasser, Some(&trespasser)))["allowed"],
        true
    );
    assert_eq!(server.validate(&trespasser)["allowed"], false);
    assert_eq!(
        server.metric(r#"berth_denials_total{cause="reserved"}"#),
        "1"
    );
}

#[test]
fn a_namespace_is_denied_an_unknown_name_and_warned_of_annotations() {
    let server = Server::on_files(&cluster(), &config());
    let lost = placed_namespace("lost", "sdd");
    assert_has(
        &server.validate(&lost)["status"].to_string(),
        "did you mean ssd?",
    );
    assert_eq!(
        server.ask("/validate", &review(&lost, Some(&lost)))["allowed"],
        true
    );
    assert_eq!(
        server.validate(&placed_namespace("fast", "ssd"))["warnings"],
        Value::Null
    );

    let annotated = object("v1", "Namespace", "shop").annotated("berth/require", "pool=shop");
    let advice = "name that in the label berth/placement";
    assert_has(&server.validate(&annotated)["warnings"].to_string(), advice);
    assert_has(&rewrite(&config(), &[annotated]).succeeded().err, advice);
}

#[test]
fn a_pod_is_refused_if_its_namespaces_placement_cannot_be_read() {
    let server = Server::on_files(&cluster(), &config());
    let ask = |namespace| {
        server.ask(
            "/mutate-placed",
            &review(&pod("web").within(namespace), None),
        )
    };
    assert!(ask("fast")["patch"].is_string());
    assert_has(
        &ask("unseen")["status"].to_string(),
        "could not read the placement",
    );
}

#[test]
fn a_fault_in_the_configuration_has_its_place_and_its_fix() {
    for (change, words) in [
        (
            json!({"placements": {"ssd": {"spread": "zoen"}}}),
            "spread: berth/spread, column 1: unknown level \"zoen\"; did you mean zone?",
        ),
        (
            json!({"placements": {"ssd": {"requires": "a"}}}),
            "did you mean require?",
        ),
        (
            json!({"placements": {"ssd": {"nodeSelector": "disktype=hdd"}}}),
            "contradict each other",
        ),
        (
            json!({"placements": {"a b": {}}}),
            "must be a valid label value",
        ),
        (json!({"defaultPlacement": "aprat"}), "did you mean apart?"),
        (json!({"defaultPlacement": "gpu"}), "cannot be reserved"),
        (
            json!({"defaultPlacement": "ssd"}),
            "placement ssd requires disktype=ssd",
        ),
    ] {
        let ran = rewrite(&config().with(change), &[]);
        assert_eq!(ran.status, 2, "{ran:?}");
        assert_has(&ran.err, words);
    }
}

#[test]
fn the_audit_reports_a_missing_requirement_of_a_placement_and_no_missing_preference() {
    let config = file(
        config()
            .with(json!({"defaultPlacement": "by-team"}))
            .to_string(),
    );
    let of_team = running("plain", "a1").with(json!({"metadata": {"labels": {"team": "red"}}}));
    let pods = [running("old", "a1").within("fast"), of_team];
    let findings = audit(
        &[&cluster()[..], &pods].concat(),
        &["--config", path(&config)],
    );
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_has(
        &findings[0].violation,
        "a requirement of its namespace's placement ssd that was never applied",
    );
}

#[test]
fn a_rule_without_a_value_is_an_error() {
    let ran = rewrite(&json!({"placements": {"ssd": {"require": null}}}), &[]);
    assert_has(&ran.err, "it is empty");
}

#[test]
fn a_hard_spread_that_is_named_late_is_not_lost_to_the_default_one() {
    let placements = json!({"soft": {"spread": "host"}, "solo": {"spread": "host=required"}});
    let config = json!({"placements": placements, "defaultPlacement": "soft"});
    let once = |pod: Value| rewrite(&config, &[pod]).succeeded().json()["items"][0].take();
    let late = once(once(pod("web")).annotated(PLACEMENT, "solo"));
    assert_eq!(
        late["spec"]["affinity"]["podAntiAffinity"][REQUIRED][0]["topologyKey"],
        HOST
    );
    assert_eq!(once(late.clone()), late);
}

#[test]
fn a_placements_peers_go_with_its_spread() {
    for spread in ["none, host=required", "host=required"] {
        let own = pod("web")
            .with(json!({"metadata": {"labels": {"team": "red"}}}))
            .annotated("berth/spread", spread);
        let ran = rewrite(
            &config(),
            &[own.within("teams"), placed_namespace("teams", "by-team")],
        );
        let term = &ran.json()["items"][0]["spec"]["affinity"]["podAntiAffinity"][REQUIRED][0];
        assert_eq!(term["labelSelector"]["matchLabels"]["app"], "web");
    }
}

#[test]
fn what_the_fit_check_spares_is_only_warned_of_a_reservation() {
    let trespasser = pod("web").annotated(PLACEMENT, "gpu");
    let gated = trespasser
        .clone()
        .spec(json!({"schedulingGates": [{"name": "quota"}]}));
    for spared in [
        deployment("default", &trespasser).owned_by("Operator", "shop"),
        workload("Deployment", 0, &trespasser),
        deployment("default", &gated),
        deployment(
            "default",
            &trespasser.clone().spec(json!({"schedulerName": "other"})),
        ),
    ] {
        let checked = check_with(&config(), &cluster(), &spared);
        assert!(!checked.denied, "{spared}");
        assert_has(&checked.warnings.concat(), "is reserved for");
    }

    let broken = trespasser
        .annotated("berth/spread", "host")
        .annotated("berth/spread-by", "absent");
    let warning_only = config().with(json!({"fit": "warn"}));
    assert!(check_with(&warning_only, &cluster(), &broken).denied);
}

#[test]
fn an_update_may_keep_a_reserved_placement_and_may_not_add_one() {
    let reserved = json!({"tolerate": "vault, node.kubernetes.io/unreachable", "reserved": true});
    let config = config().with(json!({"placements": {"vault": reserved}}));
    let server = Server::on_files(&cluster(), &config);
    let with = |replicas, taints| {
        workload(
            "Deployment",
            replicas,
            &pod("web").annotated("berth/tolerate", taints),
        )
    };
    let allows = |new: Value, old: Value| {
        server.ask("/validate", &review(&new, Some(&old)))["allowed"] == true
    };
    assert!(allows(with(2, "nvidia.com/gpu"), with(0, "nvidia.com/gpu")));
    assert!(!allows(
        with(1, "nvidia.com/gpu, vault"),
        with(1, "nvidia.com/gpu")
    ));
    assert_eq!(
        server.validate(&with(1, "node.kubernetes.io/unreachable"))["allowed"],
        true
    );
}

#[test]
fn the_commands_fail_for_a_namespace_that_the_webhook_denies() {
    let (config_file, nodes) = (
        file(config().to_string()),
        file(list(&cluster()).to_string()),
    );
    let check = |namespace: Value| {
        let args = [
            "check",
            "-f",
            "-",
            "--config",
            path(&config_file),
            "--cluster",
            path(&nodes),
        ];
        berth(&args, namespace.to_string())
    };
    let lost = placed_namespace("new", "sdd");
    assert_eq!(
        (
            rewrite(&config(), std::slice::from_ref(&lost)).status,
            check(lost).status
        ),
        (1, 1)
    );

    let misspelt = object("v1", "Namespace", "new")
        .with(json!({"metadata": {"labels": {"berth.io/placement": "ssd"}}}));
    assert_has(
        &check(misspelt).succeeded().err,
        "did you mean berth/placement?",
    );
}

#[test]
fn the_audit_finds_siblings_that_a_placements_spread_leaves_out() {
    let config = json!({"placements": {"solo": {"spread": "host=required"}}});
    let mut cluster = usual_cluster();
    for number in 0..2 {
        let labelled = replica("web", number, "a1")
            .with(json!({"metadata": {"labels": {"slot": number.to_string()}}}));
        cluster.push(
            rewrite(&config, &[labelled.annotated(PLACEMENT, "solo")]).json()["items"][0].take(),
        );
    }
    let findings = audit(&cluster, &["--config", path(&file(config.to_string()))]);
    assert_has(&findings[0].violation, "differ in the label slot");
}
