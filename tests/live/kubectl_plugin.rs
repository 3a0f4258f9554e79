//! `kubectl berth`, on stored objects and with kubectl's ways of signing in.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn plugin(kubeconfig: &str, args: &[&str]) -> Ran {
    run(
        tool("kubectl")
            .env("KUBECONFIG", kubeconfig)
            .arg("berth")
            .args(args),
        "",
    )
}

#[test]
fn stored_workloads_are_named_as_for_kubectl_get() {
    let plane = Plane::start(&["controllers"]);
    plane.create(&usual_cluster_with(&[
        object("v1", "Namespace", "shop"),
        workload("Deployment", 1, &requiring("disktype=sdd")),
        workload("StatefulSet", 1, &pod("db").within("shop")),
        workload("CronJob", 1, &pod("nightly")),
    ]));
    until("the controllers' pods", || {
        plane.items("/api/v1/pods").len() == 2
    });
    let mut config: Value =
        serde_json::from_slice(&fs::read(plane.file("kubeconfig")).unwrap()).unwrap();
    let mut shop = config["contexts"][0]
        .clone()
        .with(json!({"name": "shop", "context": {"namespace": "shop"}}));
    config["contexts"].as_array_mut().unwrap().push(shop.take());
    let kubeconfig = file(config.to_string());
    let check = |args: &str| {
        plugin(
            path(&kubeconfig),
            &[
                &["check", "-o", "json"],
                &args.split(' ').collect::<Vec<_>>()[..],
            ]
            .concat(),
        )
    };
    for (args, names) in [
        ("deploy/web", "web"),
        ("deployments.apps web", "web"),
        ("deploy/web cj/nightly", "web nightly"),
        ("deploy,cronjobs", "web nightly"),
        ("sts/db -n shop", "db"),
        ("sts --context shop", "db"),
        ("pod/db-0 -n shop", "db-0"),
        ("-A", "web db nightly"),
        ("-A -l app!=web", "db nightly"),
    ] {
        assert_eq!(
            Checked::all(&check(args))
                .iter()
                .map(|one| one.name.as_str())
                .collect::<Vec<_>>()
                .join(" "),
            names,
            "{args}"
        );
    }
    assert_has(
        &plugin(path(&kubeconfig), &["check", "deploy/web"]).out,
        "--> spec.template.metadata.annotations[berth/require]",
    );
    for (args, fault) in [
        ("sts/db", "namespace default has none"),
        ("deplyo/web", "did you mean deploy?"),
        ("deploy/web -A", "give -n"),
    ] {
        let ran = check(args);
        assert_eq!(ran.status, 2);
        assert_has(&ran.err, fault);
    }
}

#[test]
fn a_user_who_signs_in_by_a_plugin_and_may_not_list_pods_gets_what_can_be_said() {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster());
    for command in [
        "serviceaccount dev",
        "clusterrole dev --verb list --resource nodes",
        "clusterrolebinding dev --clusterrole dev --serviceaccount default:dev",
    ] {
        plane
            .kubectl(
                &[&["create"], &command.split(' ').collect::<Vec<_>>()[..]].concat(),
                "",
            )
            .succeeded();
    }
    let token = plane
        .kubectl(&["create", "token", "dev"], "")
        .succeeded()
        .out;
    let api = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": api, "kind": "ExecCredential", "status": {"token": token.trim()}});
    let mut config: Value =
        serde_json::from_slice(&fs::read(plane.file("kubeconfig")).unwrap()).unwrap();
    config["users"][0]["user"] = json!({
        "exec": {
            "apiVersion": api,
            "command": "echo",
            "args": [credential.to_string()],
            "interactiveMode": "Never",
        },
    });
    let kubeconfig = file(config.to_string());
    let manifests = file(list(&[requiring("disktype=sdd"), requiring("disktype=ssd")]).to_string());
    let ran = eventually("RBAC to change", || {
        Some(plugin(
            path(&kubeconfig),
            &["check", "-f", path(&manifests)],
        ))
        .filter(|ran| ran.out.contains("did you mean ssd?"))
    });
    assert_has(&ran.out, "it suits 3 of 8 nodes");
    assert_has(
        &ran.err,
        "a ClusterRole with the verb list on pods, namespaces",
    );
    assert_eq!(ran.status, 0, "{ran:?}");
    assert_has(&ran.err, "such as berth-check");
    assert_has(&ran.err, "you may not get ConfigMap berth/berth");
    assert_eq!(ran.err.lines().count(), 3, "{ran:?}");
}
