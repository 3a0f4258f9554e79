//! The commands exempt the namespace that berth runs in, as the webhook does.

use serde_json::{Value, json};

use crate::support::*;

/// berth's webhook configuration, with its Service in `namespace`.
fn installed_in(namespace: &str) -> Value {
    let service = json!({"name": "berth", "namespace": namespace, "path": "/validate"});
    let webhook = json!({"name": "validate.berth.svc", "clientConfig": {"service": service}});
    webhook_configuration("Validating").with(json!({"webhooks": [webhook]}))
}

fn cluster_with(objects: &[Value]) -> String {
    list(&usual_cluster_with(objects)).to_string()
}

/// The namespaces, of `berth` and `platform`, in which a pod that fits no node is allowed.
fn exempt_namespaces(command: &str, cluster: &str, flags: &[&str]) -> Vec<&'static str> {
    let cluster = file(cluster);
    let args = [&[command, "-f", "-", "--cluster", path(&cluster)], flags].concat();
    let mut exempt = Vec::new();
    for namespace in ["berth", "platform"] {
        let pod = requiring("disktype=sdd").within(namespace);
        let ran = berth(&args, pod.to_string());
        assert!(ran.status < 2 && ran.err.is_empty(), "{ran:?}");
        if ran.status == 0 {
            exempt.push(namespace);
        }
    }
    exempt
}

fn snapshot(cluster: &str, flags: &[&str]) -> String {
    let args = [&["snapshot", "--cluster", "-"], flags].concat();
    berth(&args, cluster).succeeded().out
}

#[test]
fn the_webhook_configuration_tells_which_namespace_is_exempt() {
    let cluster = cluster_with(&[installed_in("platform")]);
    for command in ["check", "rank"] {
        assert_eq!(exempt_namespaces(command, &cluster, &[]), ["platform"]);
    }
}

#[test]
fn it_is_found_in_a_file_that_is_large_enough_to_stream() {
    let padding = object("v1", "Secret", "padding").annotated("note", &"x".repeat(2 << 20));
    let cluster = cluster_with(&[padding, installed_in("platform")]);
    assert_eq!(exempt_namespaces("check", &cluster, &[]), ["platform"]);
}

#[test]
fn it_is_found_in_the_released_manifests() {
    let released = std::fs::read_to_string(root("deploy/berth.yaml")).unwrap();
    let moved = released.replace("namespace: berth", "namespace: platform");
    assert_has(&snapshot(&moved, &[]), r#"{"namespace":"platform"}"#);
}

#[test]
fn berth_is_assumed_in_silence_where_the_cluster_does_not_tell() {
    let by_url = json!([{"clientConfig": {"url": "https://berth.example.com"}}]);
    for objects in [
        vec![],
        vec![installed_in("platform").with(json!({"metadata": {"name": "other"}}))],
        vec![installed_in("platform").with(json!({"webhooks": by_url}))],
        vec![installed_in("platform").with(json!({"webhooks": "broken"}))],
    ] {
        let cluster = cluster_with(&objects);
        assert_eq!(exempt_namespaces("check", &cluster, &[]), ["berth"]);
        assert!(!snapshot(&cluster, &[]).contains("Webhook"));
    }
}

#[test]
fn the_flag_overrides_the_cluster() {
    let cluster = cluster_with(&[installed_in("berth")]);
    let flag = ["--berth-namespace", "platform"];
    assert_eq!(exempt_namespaces("check", &cluster, &flag), ["platform"]);
    let recorded = snapshot(&cluster, &flag);
    assert_eq!(exempt_namespaces("check", &recorded, &[]), ["platform"]);
}

#[test]
fn a_snapshot_records_it_in_both_formats() {
    let cluster = cluster_with(&[installed_in("platform")]);
    for format in ["json", "yaml"] {
        let recorded = snapshot(&cluster, &["-o", format]);
        assert_eq!(exempt_namespaces("check", &recorded, &[]), ["platform"]);
        assert_eq!(snapshot(&recorded, &["-o", format]), recorded);
    }
}

#[test]
fn the_audit_reports_no_denial_in_the_exempt_namespace() {
    let reports_denial = |namespace: &str| {
        let stored = workload("Deployment", 1, &requiring("disktype=sdd")).within(namespace);
        let cluster = cluster_with(&[installed_in("platform"), stored]);
        let report = berth(&["audit", "-o", "json", "--cluster", "-"], cluster).json();
        report["findings"].to_string().contains(r#""denied""#)
    };
    assert!(reports_denial("berth"));
    assert!(!reports_denial("platform"));
}
