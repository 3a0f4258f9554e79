//! Workloads that the real API server accepts, and whose pods it then refuses.

use serde_json::{Value, json};

use crate::support::*;

/// A workload that gets no pod, and the same with the fix that berth gives.
struct Refusal {
    others: Vec<Value>,
    broken: Value,
    fixed: Value,
    berth_says: &'static str,
    server_says: &'static str,
}

fn with_resources(resources: &Value) -> Value {
    pod("web").spec(
        json!({"containers": [{"name": "app", "image": "example/app", "resources": resources}]}),
    )
}

fn cpu(request: Option<&str>, limit: Option<&str>) -> Value {
    with_resources(&pruned(
        json!({"requests": {"cpu": request}, "limits": {"cpu": limit}}),
    ))
}

/// Between two pods, each as a Deployment.
fn of_pods(
    others: &[Value],
    [broken, fixed]: [Value; 2],
    [berth_says, server_says]: [&'static str; 2],
) -> Refusal {
    let [broken, fixed] = [broken, fixed].map(|pod| workload("Deployment", 1, &pod));
    Refusal {
        others: others.to_vec(),
        broken,
        fixed,
        berth_says,
        server_says,
    }
}

fn of_claims(other: Value, words: [&'static str; 2]) -> Refusal {
    let sized = |size| {
        let mut set = stateful(1, &pod("web"), Some("disk"));
        set["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] =
            json!(size);
        set
    };
    let class = storage_class("disk", "disk.example.com", "WaitForFirstConsumer");
    Refusal {
        others: vec![other, class],
        broken: sized("2Gi"),
        fixed: sized("1Gi"),
        berth_says: words[0],
        server_says: words[1],
    }
}

fn by_limit_ranges() -> Vec<Refusal> {
    let range = |kind: &str, item: Value| [limit_range(&item.with(json!({"type": kind})))];
    let of_gpus = json!({"defaultRequest": {"nvidia.com/gpu": "1"}});
    let gpu = with_resources(&json!({"limits": {"nvidia.com/gpu": "1"}}))
        .annotated("berth/tolerate", "nvidia.com/gpu");
    vec![
        of_pods(
            &range("Container", json!({"default": {"cpu": "200m"}})),
            [cpu(Some("800m"), None), cpu(Some("800m"), Some("800m"))],
            ["set a cpu limit of 800m", "less than or equal to cpu limit"],
        ),
        of_pods(
            &range("Container", json!({"max": {"cpu": "1"}})),
            [cpu(None, Some("2")), cpu(None, Some("1"))],
            ["set a cpu limit of 1", "maximum cpu usage per Container"],
        ),
        of_pods(
            &range("Container", json!({"min": {"cpu": "100m"}})),
            [cpu(Some("50m"), None), cpu(Some("100m"), None)],
            [
                "set a cpu request of 100m",
                "minimum cpu usage per Container",
            ],
        ),
        of_pods(
            &range("Container", json!({"maxLimitRequestRatio": {"cpu": "2"}})),
            [cpu(Some("1"), Some("2001m")), cpu(Some("1"), Some("2"))],
            ["allows a ratio of 2;", "provided ratio"],
        ),
        of_pods(
            &range("Pod", json!({"max": {"cpu": "1"}})),
            [pod("web"), cpu(None, Some("1"))],
            [
                "the pod as a whole has no cpu limit",
                "No limit is specified",
            ],
        ),
        of_pods(
            &range("Container", of_gpus),
            [
                pod("web").annotated("berth/tolerate", "nvidia.com/gpu"),
                gpu,
            ],
            ["set a nvidia.com/gpu limit of 1", "Limit must be set"],
        ),
        of_claims(
            limit_range(&json!({"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}})),
            ["allows at most 1Gi", "maximum storage usage"],
        ),
    ]
}

fn by_quotas() -> Vec<Refusal> {
    let scoped = |scope| [quota(&json!({"pods": "0"})).spec(json!({"scopes": [scope]}))];
    let mut everywhere = towards("podAntiAffinity", "tenant", HOST);
    everywhere["affinity"]["podAntiAffinity"][REQUIRED][0] = json!({"topologyKey": RACK, "namespaceSelector": {}, "labelSelector": {"matchExpressions": [{"key": "tenant", "operator": "Exists"}]}});
    let mut refusals = vec![
        of_pods(
            &[quota(&json!({"requests.cpu": "2"}))],
            [cpu(Some("3"), None), cpu(Some("1"), None)],
            [
                "limits requests.cpu to 2, and each pod takes 3",
                "exceeded quota",
            ],
        ),
        of_pods(
            &[quota(&json!({"limits.cpu": "2"}))],
            [cpu(Some("1"), None), cpu(None, Some("1"))],
            ["has no cpu limit", "must specify limits.cpu"],
        ),
        of_pods(
            &scoped("BestEffort"),
            [pod("web"), cpu(Some("1"), None)],
            ["limits pods to 0", "exceeded quota"],
        ),
        of_pods(
            &scoped("CrossNamespacePodAffinity"),
            [pod("web").spec(everywhere), pod("web")],
            ["limits pods to 0", "exceeded quota"],
        ),
        of_claims(
            quota(&json!({"disk.storageclass.storage.k8s.io/requests.storage": "1Gi"})),
            ["to 1Gi, and each pod takes 2Gi", "exceeded quota"],
        ),
    ];
    let mut of_deadline = of_pods(
        &scoped("Terminating"),
        [pod("web"), pod("web")],
        ["limits pods to 0", "exceeded quota"],
    );
    of_deadline.broken = workload(
        "Job",
        1,
        &pod("web").spec(json!({"activeDeadlineSeconds": 600})),
    );
    refusals.push(of_deadline);
    refusals
}

fn by_the_rest() -> Vec<Refusal> {
    let plain = |spec: Value, words| of_pods(&[], [pod("web").spec(spec), pod("web")], words);
    let keyed = |key| {
        pod("web").spec(spread_over(
            HOST,
            "web",
            json!({"matchLabelKeys": [key], "nodeTaintsPolicy": "Honor"}),
        ))
    };
    let mut in_term = towards("podAntiAffinity", "web", HOST);
    in_term["affinity"]["podAntiAffinity"][REQUIRED][0]["matchLabelKeys"] = json!(["app"]);
    let class = object("node.k8s.io/v1", "RuntimeClass", "sandbox")
        .with(json!({"handler": "sandbox", "scheduling": {"nodeSelector": {"disktype": "ssd"}}}));
    let sandboxed = pod("web").spec(json!({"runtimeClassName": "sandbox"}));
    let within_one_cpu = |pod: Value| pod.spec(json!({"resources": {"limits": {"cpu": "1"}}}));
    let long_name = json!({"metadata": {"name": "w".repeat(58)}});
    let set = workload("StatefulSet", 1, &pod("web"));
    let padded = pod("web").spec(json!({"containers": [{"name": "app", "image": "example/app "}]}));
    vec![
        of_pods(
            &[],
            [keyed("app"), keyed("pod-template-hash")],
            ["app is in both matchLabelKeys", "exists in both"],
        ),
        plain(in_term, ["app is in both matchLabelKeys", "exists in both"]),
        plain(
            json!({"priority": 5}),
            ["priority comes from the PriorityClass", "value of priority"],
        ),
        plain(
            json!({"preemptionPolicy": "Never"}),
            ["preemptionPolicy comes from", "value of PreemptionPolicy"],
        ),
        plain(
            json!({"priorityClassName": "absent"}),
            [
                "PriorityClass \"absent\" does not exist",
                "no PriorityClass",
            ],
        ),
        plain(
            json!({"serviceAccountName": "absent"}),
            [
                "ServiceAccount \"absent\" does not exist",
                "looking up service account",
            ],
        ),
        plain(
            json!({"overhead": {"cpu": "1"}}),
            [
                "overhead comes from the RuntimeClass",
                "Overhead set without",
            ],
        ),
        plain(
            json!({"nodeName": "a1", "schedulingGates": [{"name": "a"}]}),
            ["may have no nodeName", "schedulingGates have been cleared"],
        ),
        of_pods(
            &[class],
            [
                sandboxed
                    .clone()
                    .spec(json!({"nodeSelector": {"disktype": "hdd"}})),
                sandboxed,
            ],
            ["contradicts its RuntimeClass", "conflict"],
        ),
        of_pods(
            &[],
            [cpu(Some("2"), None), cpu(Some("1"), None)].map(within_one_cpu),
            [
                "its containers come to 2 cpu",
                "less than or equal to cpu limit",
            ],
        ),
        Refusal {
            others: Vec::new(),
            broken: set.clone().with(long_name),
            fixed: set,
            berth_says: "shorten it to 52",
            server_says: "63 characters",
        },
        Refusal {
            broken: workload("DaemonSet", 1, &padded),
            ..plain(json!({}), ["white space", "trailing whitespace"])
        },
    ]
}

#[test]
fn each_warning_is_of_a_real_refusal_and_its_fix_ends_it() {
    let plane = Plane::start(&[]);
    plane.restart_apiserver("--enable-admission-plugins ServiceAccount");
    plane.command("start controllers");
    plane.create(&usual_cluster());
    let refusals: Vec<_> = [by_limit_ranges(), by_quotas(), by_the_rest()]
        .into_iter()
        .flatten()
        .collect();
    let namespaces: Vec<_> = (0..refusals.len())
        .map(|number| format!("case-{number}"))
        .collect();
    let cases = || refusals.iter().zip(&namespaces);
    let items = |namespace: &str, resource: &str| {
        plane.items(&format!("/api/v1/namespaces/{namespace}/{resource}"))
    };

    for (refusal, namespace) in cases() {
        plane.create(&[object("v1", "Namespace", namespace)]);
        for other in &refusal.others {
            if other["metadata"]["namespace"].is_string() {
                plane.create(&[other.clone().within(namespace)]);
            } else if plane.get(other).is_none() {
                plane.create(std::slice::from_ref(other));
            }
        }
    }
    for namespace in &namespaces {
        until("the account and the quota to be in force", || {
            let is_in_force = |quota: &Value| quota["status"]["used"].is_object();
            !items(namespace, "serviceaccounts").is_empty()
                && items(namespace, "resourcequotas").iter().all(is_in_force)
        });
    }

    let broken: Vec<_> = cases()
        .map(|(refusal, namespace)| refusal.broken.clone().within(namespace))
        .collect();
    for (refusal, checked) in refusals.iter().zip(plane.check(&broken)) {
        assert!(!checked.denied, "{checked:?}");
        assert_has(&checked.warnings.concat(), refusal.berth_says);
    }
    plane.create(&broken);
    for (refusal, namespace) in cases() {
        until(refusal.server_says, || {
            json!(items(namespace, "events?fieldSelector=reason=FailedCreate"))
                .to_string()
                .contains(refusal.server_says)
        });
        assert!(
            items(namespace, "pods").is_empty(),
            "{}",
            refusal.berth_says
        );
    }

    let renamed = json!({"metadata": {"name": "fixed"}});
    let fixed: Vec<_> = cases()
        .map(|(refusal, namespace)| {
            refusal
                .fixed
                .clone()
                .within(namespace)
                .with(renamed.clone())
        })
        .collect();
    for checked in plane.check(&fixed) {
        assert!(checked.warnings.is_empty(), "{checked:?}");
    }
    plane.create(&fixed);
    for (refusal, namespace) in cases() {
        until(refusal.berth_says, || !items(namespace, "pods").is_empty());
    }
}
