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
        !of_kind(&objects, "ClusterRole").contains("\"pods\"")
            && of_kind(&render(&Value::Null), "ClusterRole").contains("\"pods\"")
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
    let (_, exposed) = Server::on_files(&[], &Value::Null).admin("/metrics");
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
    let named = |kind: &str, name: &str| {
        objects
            .iter()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
            .unwrap()
    };
    let of_webhook = &named("ValidatingWebhookConfiguration", "berth")["webhooks"][0]["rules"];
    for rules in [of_webhook, &named("ClusterRole", "berth-audit")["rules"]] {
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
