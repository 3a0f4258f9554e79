//! Where the warnings about stuck and misplaced workloads must stay silent, and the causes that are
//! easy to get wrong. `live::refusals` and `live::stuck` show that the warnings themselves are true.

use serde_json::{Value, json};

use crate::support::*;

fn deployment(replicas: usize, pod: &Value) -> Value {
    workload("Deployment", replicas, pod)
}

#[test]
fn what_may_yet_work_gets_no_warning() {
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
            vec![only_gpu(), node_pool("gpus", &[])],
            vec![model.clone()],
        ),
        (
            vec![only_gpu()],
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

fn only_gpu() -> Value {
    node("gpu", json!({})).with(json!({"status": {"allocatable": {"nvidia.com/gpu": "1"}}}))
}

fn warnings_of(cluster: &[Value], workload: &Value) -> String {
    check(cluster, workload).warnings.join("\n")
}

#[test]
fn the_replicas_are_those_of_the_autoscaler_or_those_that_run() {
    let large = pod("web").requesting(json!({"cpu": "3"}));
    let unstated = deployment(1, &large).spec(json!({"replicas": null}));
    let with_running = |count| {
        let names = ["a", "b", "c", "d"].into_iter().take(count);
        let objects = names.enumerate().flat_map(|(number, name)| {
            let revision = json!({"metadata": {"labels": {"pod-template-hash": "abc"}}});
            let pod = replica("web", number, name)
                .with(revision)
                .owned_by("ReplicaSet", "web-abc");
            [node(name, json!({})), pod.requesting(json!({"cpu": "3"}))]
        });
        objects.collect::<Vec<_>>()
    };
    assert_eq!(warnings_of(&with_running(4), &unstated), "");
    assert_has(&warnings_of(&with_running(2), &unstated), "cannot surge");
    let at_least_9 = autoscaler("web", 9).spec(json!({"minReplicas": 9}));
    assert_has(
        &warnings_of(&usual_cluster_with(&[at_least_9]), &unstated),
        "only 6 of 9 replicas",
    );
}

#[test]
fn an_argo_rollout_surges_by_its_own_strategy() {
    let model = pod("web").requesting(json!({"nvidia.com/gpu": "1"}));
    let warnings = |strategy| {
        let rollout =
            workload("Rollout", 1, &model).with(json!({"apiVersion": "argoproj.io/v1alpha1"}));
        warnings_of(&[only_gpu()], &rollout.spec(json!({"strategy": strategy})))
    };
    assert_has(
        &warnings(json!({"canary": {}})),
        "set spec.strategy.canary to maxUnavailable: 1",
    );
    assert_eq!(warnings(json!({"canary": {"maxUnavailable": 1}})), "");
    assert_has(
        &warnings(json!({"blueGreen": {"activeService": "web"}})),
        "do without spec.strategy.blueGreen",
    );
}

#[test]
fn a_ray_service_does_not_compete_with_the_pods_of_its_cluster() {
    let head = pod("head").requesting(json!({"nvidia.com/gpu": "1"}));
    let spec = json!({"rayClusterConfig": {"headGroupSpec": {"template": template(&head)}}});
    let service = object("ray.io/v1", "RayService", "llm").spec(spec);
    for (owner, verdict) in [
        ("llm-x7k2p", "fits"),
        ("llm-raycluster-x7k2p", "fits"),
        ("other-x7k2p", "waits"),
    ] {
        let running = head
            .clone()
            .spec(json!({"nodeName": "gpu"}))
            .owned_by("RayCluster", owner);
        assert_eq!(check(&[only_gpu(), running], &service).verdict, verdict);
    }
}

#[test]
fn a_suggested_topology_key_means_the_same() {
    let cluster = [node("a", json!({ZONE: "a", "kubernetes.io/os": "linux"}))];
    for (key, fix) in [
        ("kubernetes.io/host", "did you mean kubernetes.io/hostname?"),
        ("hostname", "did you mean kubernetes.io/hostname?"),
        (
            "kubernetes.io/zone",
            "did you mean topology.kubernetes.io/zone?",
        ),
        (RACK, "label the nodes"),
    ] {
        let apart = pod("web").spec(towards("podAntiAffinity", "web", key));
        assert_has(
            &warnings_of(&cluster, &workload("StatefulSet", 1, &apart)),
            fix,
        );
    }
}

#[test]
fn a_fix_for_a_limit_range_keeps_the_request_within_the_limit() {
    let range =
        limit_range(&json!({"type": "Container", "min": {"cpu": "200m"}, "max": {"cpu": "1"}}));
    for (request, limit, fix) in [
        ("2", "3", "set a cpu request and limit of 1"),
        ("50m", "100m", "set a cpu request and limit of 200m"),
        ("500m", "3", "set a cpu limit of 1"),
    ] {
        let resources = json!({"requests": {"cpu": request}, "limits": {"cpu": limit}});
        let sized = pod("web")
            .spec(json!({"containers": [{"name": "app", "image": " ", "resources": resources}]}));
        assert_has(
            &warnings_of(
                &usual_cluster_with(std::slice::from_ref(&range)),
                &deployment(1, &sized),
            ),
            fix,
        );
    }
}

#[test]
fn a_template_that_two_paths_lead_to_is_checked_once() {
    let paths = ["spec.pools[].pod", "spec.pools[0].pod"];
    let entries =
        paths.map(|path| json!({"group": "example.com", "kind": "Fleet", "template": path}));
    let fleet = object("example.com/v1", "Fleet", "a")
        .spec(json!({"pools": [{"pod": template(&pod("web"))}]}));
    assert_eq!(
        check_all(&json!({"workloads": entries}), &usual_cluster(), &[fleet]).len(),
        1
    );
}
