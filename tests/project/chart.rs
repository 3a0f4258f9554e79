//! What the chart renders.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn objects(yaml: &str) -> Vec<Value> {
    let mut items: Vec<Value> = serde_json::from_value(
        berth(&["rewrite", "-f", "-", "-o", "json"], yaml)
            .succeeded()
            .json()["items"]
            .take(),
    )
    .unwrap();
    items.sort_by_key(|item| {
        (
            item["kind"].to_string(),
            item["metadata"]["name"].to_string(),
        )
    });
    items
}

fn render(values: &Value) -> Vec<Value> {
    objects(
        &helm(&["template", "berth", "deploy/chart"], values)
            .succeeded()
            .out,
    )
}

fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let mut objects = objects.iter();
    objects
        .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
        .unwrap()
}

/// The rules of the webhook's own ClusterRole.
fn own_rights(objects: &[Value]) -> String {
    named(objects, "ClusterRole", "berth")["rules"].to_string()
}

fn of_kind(objects: &[Value], kind: &str) -> String {
    json!(
        objects
            .iter()
            .filter(|object| object["kind"] == kind)
            .collect::<Vec<_>>()
    )
    .to_string()
}

#[test]
fn the_chart_renders_the_same_every_time_and_as_the_kustomization_does() {
    assert_eq!(render(&Value::Null), render(&Value::Null));
    let kustomized = run(tool("kubectl").args(["kustomize", "deploy"]), "")
        .succeeded()
        .out;
    assert!(
        render(&Value::Null) == objects(&kustomized),
        "run `make manifests`"
    );
    assert_has(
        &fs::read_to_string(root("deploy/chart/Chart.yaml")).unwrap(),
        &format!("appVersion: {}\n", env!("CARGO_PKG_VERSION")),
    );
}

#[test]
fn only_a_berth_that_makes_its_own_certificate_may_touch_secrets_and_webhooks() {
    for (tls, has_rights, mark) in [
        (json!({}), true, "berth-ca-bundle"),
        (
            json!({"mode": "cert-manager"}),
            false,
            r#""cert-manager.io/inject-ca-from":"berth/berth""#,
        ),
        (
            json!({"mode": "secret", "secretName": "mine", "ca": "a"}),
            false,
            r#""caBundle":"YQ==""#,
        ),
    ] {
        let objects = render(&json!({"tls": tls}));
        let rules = of_kind(&objects, "ClusterRole") + &of_kind(&objects, "Role");
        assert_eq!(
            ["secrets", "patch", "update", "create"].map(|word| rules.contains(word)),
            [has_rights; 4]
        );
        assert!(!rules.contains("eviction") && !rules.contains('*'));
        assert_eq!(
            of_kind(&objects, "Deployment").contains("--tls-cert"),
            !has_rights
        );
        assert_has(&json!(objects).to_string(), mark);
    }
}

#[test]
fn the_right_to_create_pods_comes_only_with_dry_runs_and_with_its_policy() {
    for is_on in [false, true] {
        let objects = render(&json!({"config": {"dryRunPods": is_on}}));
        let may_create =
            of_kind(&objects, "ClusterRole").contains(r#""resources":["pods"],"verbs":["create"]"#);
        let is_fenced =
            of_kind(&objects, "ValidatingAdmissionPolicyBinding").contains("berth-dry-run");
        assert_eq!([may_create, is_fenced], [is_on; 2]);
    }
}

#[test]
fn the_configuration_reaches_berth_its_rights_and_its_webhook() {
    let config = json!({
        "fit": "warn",
        "podsMayWeakenFit": false,
        "briefMessages": true,
        "topology": [{"name": "row", "label": "row", "weight": 5}],
        "ignoreNodes": ["a"],
        "pools": [{"name": "a", "labels": {"gen": "1"}}],
        "autoscaler": "declared",
        "passingTaints": ["a"],
        "addedTolerations": [{"key": "a"}],
        "schedulerNames": ["a"],
        "readPods": false,
        "workloads": [
            {"group": "argoproj.io", "kind": "Rollout"},
            {"group": "example.com", "kind": "Proxy", "resource": "proxies"},
        ],
    });
    let objects = render(&json!({"config": config}));
    let written = file(
        objects
            .iter()
            .find_map(|object| object["data"]["config.yaml"].as_str())
            .unwrap(),
    );
    assert_has(
        &berth(
            &[
                "rewrite",
                "-f",
                "examples/web.yaml",
                "--config",
                path(&written),
            ],
            "",
        )
        .succeeded()
        .out,
        "topologyKey: row",
    );
    assert!(
        !own_rights(&objects).contains("\"pods\"")
            && own_rights(&render(&Value::Null)).contains("\"pods\"")
    );
    for resource in ["rollouts", "proxies"] {
        assert_has(
            &of_kind(&objects, "ValidatingWebhookConfiguration"),
            resource,
        );
    }
}

#[test]
fn bad_values_are_refused_by_name() {
    for (values, name) in [
        (json!({"replica": 3}), "replica"),
        (json!({"ports": {"webhook": 8080}}), "ports."),
        (json!({"extraEnv": [{"name": "BERTH_LOG"}]}), "logLevel"),
        (json!({"config": {"fit": "loud"}}), "fit"),
        (json!({"tls": {"mode": "secret"}}), "tls."),
    ] {
        let ran = helm(&["template", "berth", "deploy/chart"], &values);
        assert_eq!(ran.status, 1);
        assert_has(&ran.err, name);
    }
}

#[test]
fn every_metric_that_the_alerts_the_dashboard_and_the_manual_name_exists() {
    let objects = render(&json!({
        "monitoring": {
            "serviceMonitor": true,
            "alerts": true,
            "dashboard": true,
            "labels": {"release": "a"},
        },
    }));
    assert_has(&of_kind(&objects, "ServiceMonitor"), r#""release":"a""#);
    let dashboard: Value = serde_json::from_str(
        objects
            .iter()
            .find_map(|object| object["data"]["berth.json"].as_str())
            .unwrap(),
    )
    .unwrap();
    let stranded = workload("Deployment", 1, &requiring("disktype=tape"));
    let server = Server::on_files(
        &usual_cluster_with(&[stranded]),
        &json!({"nodeChanges": "warn"}),
    );
    let exposed = eventually("the workloads to be counted", || {
        Some(server.admin("/metrics").1).filter(|text| text.contains(r#"{namespace="default"} 1"#))
    });
    let is_exposed = |name: &str| {
        exposed.lines().any(|line| {
            line.split(['{', ' ']).next() == Some(name)
                || line == format!("# TYPE {name} histogram")
        })
    };
    for text in [
        of_kind(&objects, "PrometheusRule"),
        dashboard.to_string(),
        fs::read_to_string(root("docs/operating.md")).unwrap(),
    ] {
        let names: Vec<_> = text
            .split(|c: char| !c.is_ascii_lowercase() && c != '_')
            .filter(|word| word.starts_with("berth_"))
            .collect();
        assert!(names.len() >= 5, "{names:?}");
        assert_eq!(names.into_iter().find(|name| !is_exposed(name)), None);
    }
}

#[test]
fn the_chart_has_a_rule_for_every_well_known_kind() {
    let objects = render(&json!({"audit": {"enabled": true}}));
    let named = |kind, name| named(&objects, kind, name);
    let of_webhook = &named("ValidatingWebhookConfiguration", "berth")["webhooks"][0]["rules"];
    for rules in [
        of_webhook,
        &named("ClusterRole", "berth-audit")["rules"],
        &named("ClusterRole", "berth-snapshot")["rules"],
    ] {
        for kind in read_json("data/workloads.json").as_array().unwrap() {
            let covers = |rule: &Value| {
                rule["apiGroups"][0] == kind["group"]
                    && rule["resources"]
                        .as_array()
                        .unwrap()
                        .contains(&kind["resource"])
            };
            assert!(rules.as_array().unwrap().iter().any(covers), "{kind}");
        }
    }
}

#[test]
fn nodes_are_reviewed_and_workloads_are_read_only_with_node_changes() {
    for (mode, is_on) in [
        (Value::Null, false),
        (json!("skip"), false),
        (json!("warn"), true),
        (json!("enforce"), true),
    ] {
        let objects = render(&json!({"config": {}}).with(json!({"config": {"nodeChanges": mode}})));
        let webhooks = of_kind(&objects, "ValidatingWebhookConfiguration");
        assert_eq!(webhooks.contains(r#"["nodes"]"#), is_on);
        assert_eq!(own_rights(&objects).contains("cronjobs"), is_on);
        assert!(!webhooks.contains(r#""failurePolicy":"Fail""#));
    }
}

#[test]
fn the_usual_values_reach_the_pods_and_the_webhooks() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let affinity = towards("podAntiAffinity", "db", HOST)["affinity"].take();
    let spread = spread_over(RACK, "berth", json!({}))["topologySpreadConstraints"].take();
    let optional = json!({"key": "team", "operator": "Exists"});
    let objects = render(&json!({
        "image": {"repository": "example.com/berth", "tag": "1", "digest": digest},
        "podAnnotations": {"example.com/scrape": "true"},
        "podLabels": {"team": "platform", "app.kubernetes.io/name": "other"},
        "affinity": affinity,
        "topologySpreadConstraints": spread,
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
        "hostNetwork": true,
        "ports": {"webhook": 10261, "admin": 10262},
        "webhook": {
            "namespaceSelector": {"matchLabels": {"berth": "on"}, "matchExpressions": [optional]},
            "objectSelector": {"matchExpressions": [optional]},
        },
        "config": {"nodeChanges": "warn", "placements": {"spot": {"prefer": "spot"}}},
    }));
    let deployment = &named(&objects, "Deployment", "berth")["spec"];
    let (metadata, spec) = (
        &deployment["template"]["metadata"],
        &deployment["template"]["spec"],
    );
    assert_eq!(
        metadata["labels"],
        json!({"app.kubernetes.io/name": "berth", "team": "platform"})
    );
    assert_eq!(metadata["annotations"]["example.com/scrape"], "true");
    assert_eq!(
        [&spec["affinity"], &spec["topologySpreadConstraints"]],
        [&affinity, &spread]
    );
    assert_eq!(spec["hostNetwork"], true);
    assert_eq!(deployment["strategy"]["rollingUpdate"]["maxSurge"], 0);
    let container = &spec["containers"][0];
    assert_eq!(container["image"], format!("example.com/berth@{digest}"));
    assert_eq!(container["env"][2], json!({"name": "TZ", "value": "UTC"}));
    assert_eq!(container["ports"][0]["containerPort"], 10261);
    assert_has(
        &container["args"].to_string(),
        "--admin-listen=0.0.0.0:10262",
    );

    for kind in [
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ] {
        for webhook in named(&objects, kind, "berth")["webhooks"]
            .as_array()
            .unwrap()
        {
            let namespaces = &webhook["namespaceSelector"];
            assert_eq!(namespaces["matchLabels"], json!({"berth": "on"}));
            assert_eq!(namespaces["matchExpressions"][0], optional);
            assert_eq!(
                namespaces["matchExpressions"][1]["values"],
                json!(["kube-system", "berth"])
            );
            assert_eq!(
                webhook["objectSelector"].is_null(),
                webhook["name"] == "nodes.berth.svc"
            );
        }
    }
}

#[test]
fn a_spread_with_no_selector_counts_berths_pods() {
    let objects = render(
        &json!({"topologySpreadConstraints": [{"topologyKey": RACK, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]}),
    );
    let spec = &named(&objects, "Deployment", "berth")["spec"];
    assert_eq!(
        spec["template"]["spec"]["topologySpreadConstraints"][0]["labelSelector"],
        spec["selector"]
    );
}

#[test]
fn the_roles_for_users_only_read_and_are_bound_to_nobody() {
    let objects = render(&Value::Null);
    for role in ["berth-check", "berth-snapshot"] {
        for rule in named(&objects, "ClusterRole", role)["rules"]
            .as_array()
            .unwrap()
        {
            assert!(
                [json!(["list"]), json!(["get"])].contains(&rule["verbs"]),
                "{rule}"
            );
            let resources = rule["resources"].to_string();
            assert!(!resources.contains("secrets") && !resources.contains('*'));
            assert!(!resources.contains("configmaps") || rule["resourceNames"].is_array());
        }
        assert!(!of_kind(&objects, "ClusterRoleBinding").contains(role));
    }
}
