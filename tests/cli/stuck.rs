//! Where the warnings about stuck and misplaced workloads must stay silent, and the causes that are
//! easy to get wrong. `live::refusals` and `live::stuck` show that the warnings themselves are true.

use serde_json::{Value, json};

use crate::support::*;

fn deployment(replicas: usize, pod: &Value) -> Value {
    workload("Deployment", replicas, pod)
}

#[test]
fn what_may_yet_work_gets_no_warning() {
    let only_gpu =
        node("gpu", json!({})).with(json!({"status": {"allocatable": {"nvidia.com/gpu": "1"}}}));
    let model = deployment(1, &pod("web").requesting(json!({"nvidia.com/gpu": "1"})));
    let one_cpu = deployment(1, &pod("web").requesting(json!({"cpu": "1"})));
    let default_of = |name: &str, cpu| {
        limit_range(&json!({"type": "Container", "default": {"cpu": cpu}}))
            .with(json!({"metadata": {"name": name}}))
    };
    let scoped = |scope| quota(&json!({"pods": "0"})).spec(json!({"scopes": [scope]}));
    let away_from = |app| deployment(1, &pod("web").spec(towards("podAntiAffinity", app, HOST)));
    let per_host = deployment(4, &pod("web").annotated("berth/spread", "host=required"));
    let of_account = deployment(1, &pod("web").spec(json!({"serviceAccountName": "web"})));
    for (others, manifests) in [
        (
            vec![only_gpu.clone(), node_pool("gpus", &[])],
            vec![model.clone()],
        ),
        (
            vec![only_gpu],
            vec![model.spec(json!({"strategy": {"type": "Recreate"}}))],
        ),
        (
            vec![default_of("low", "500m"), default_of("high", "2")],
            vec![one_cpu.clone()],
        ),
        (
            vec![quota(
                &json!({"requests.cpu": "2", "limits.nvidia.com/gpu": "0"}),
            )],
            vec![one_cpu.clone()],
        ),
        (
            vec![quota(&json!({"pods": "0"})).within("other")],
            vec![one_cpu.clone()],
        ),
        (vec![scoped("BestEffort")], vec![one_cpu.clone()]),
        (vec![scoped("Terminating")], vec![one_cpu.clone()]),
        (
            vec![quota(&json!({"pods": "1"}))],
            vec![workload("Job", 5, &pod("web"))],
        ),
        (
            vec![],
            vec![away_from("db"), workload("StatefulSet", 1, &pod("db"))],
        ),
        (vec![autoscaler("web", 6)], vec![per_host.clone()]),
        (vec![autoscaler("other", 60)], vec![per_host.clone()]),
        (
            vec![autoscaler("web", 60), node_pool("more", &[])],
            vec![per_host],
        ),
        (
            vec![],
            vec![of_account, object("v1", "ServiceAccount", "other")],
        ),
    ] {
        let cluster = [&usual_cluster()[..6], &others].concat();
        let checked = check_all(&Value::Null, &cluster, &manifests).remove(0);
        assert!(checked.warnings.is_empty(), "{others:?} {checked:?}");
    }
}

#[test]
fn a_warning_keeps_its_fix_however_long_the_names_are() {
    let name = "ip-10-120-130-140.eu-central-1.compute.internal";
    let gpu = node(name, json!({}))
        .with(json!({"status": {"allocatable": {"nvidia.com/mig-1g.10gb": "1"}}}));
    let checked = check(
        &[gpu],
        &deployment(
            1,
            &pod("web").requesting(json!({"nvidia.com/mig-1g.10gb": "1"})),
        ),
    );
    assert!(
        checked.warnings[0].ends_with("maxUnavailable: 1."),
        "{checked:?}"
    );

    let master =
        node(name, json!({})).spec(tainted("node-role.kubernetes.io/control-plane:NoSchedule"));
    let spread = deployment(2, &pod("web").spec(spread_over(HOST, "web", json!({}))));
    let checked = check(&[master, node("w1", json!({}))], &spread);
    assert!(
        checked.warnings[0].ends_with("nodeTaintsPolicy: Honor."),
        "{checked:?}"
    );
}

#[test]
fn the_cause_is_the_true_one() {
    let selecting = |key: &str| pod("web").spec(json!({"nodeSelector": {key: "default"}}));
    let mut by_either_zone = bound_claim("data", ZONE, "gone");
    let terms = &mut by_either_zone[1]["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
    let present =
        json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["eu-1c"]}]});
    terms.as_array_mut().unwrap().push(present);
    let huge_pages =
        node("x", json!({})).with(json!({"status": {"allocatable": {"hugepages-2Mi": "0"}}}));
    for (others, pod, words) in [
        (
            vec![node_pool("default", &[])],
            selecting("karpenter.sh/provisioner-name"),
            "did you mean the label karpenter.sh/nodepool?",
        ),
        (
            vec![],
            selecting("node-role.kubernetes.io/master"),
            "no node has its successor node-role.kubernetes.io/control-plane",
        ),
        (
            vec![huge_pages],
            pod("web").requesting(json!({"hugepages-2Mi": "2Mi"})),
            "x lists it at 0; reserve huge pages",
        ),
        (
            bound_claim("data", "disk.example.com/zone", "eu-1a").to_vec(),
            pod("web").spec(mounting("data")),
            "no node has that label",
        ),
        (
            by_either_zone.to_vec(),
            requiring("pool=gpu")
                .annotated("berth/tolerate", "nvidia.com/gpu")
                .spec(mounting("data")),
            "zone gone, eu-1c, out of reach of",
        ),
    ] {
        assert_has(&check(&usual_cluster_with(&others), &pod).message, words);
    }
}

#[test]
fn the_audit_gives_one_diagnosis_for_a_workload() {
    let typo = pod("web").spec(json!({"nodeSelector": {"disktype": "sdd"}}));
    let mut cluster = usual_cluster_with(&[workload("StatefulSet", 3, &typo)]);
    for number in 0..3 {
        cluster.push(
            typo.clone()
                .owned_by("StatefulSet", "web")
                .with(json!({"metadata": {"name": format!("web-{number}")}})),
        );
    }
    let text = berth(&["audit", "--cluster", "-"], list(&cluster).to_string()).out;
    assert_eq!(text.matches("did you mean ssd?").count(), 1, "{text}");
    assert_has(&text, "The same holds for web-1, web-2.");
    assert_has(&text, "and then delete the pod");
    assert!(
        !text.contains("keep") && !text.contains("to evict"),
        "{text}"
    );
    assert_eq!(audit(&cluster, &[]).len(), 4);
}
