//! Operators' resources: the well-known kinds, and the paths that the configuration can give.

use serde_json::{Value, json};

use crate::support::*;

fn typo(name: &str) -> Value {
    pod(name).spec(json!({"nodeSelector": {"disktype": "sdd"}}))
}

fn run_on(command: &[&str], config: &Value, cluster: &[Value], objects: &[Value]) -> Ran {
    let (config, cluster) = (file(config.to_string()), file(list(cluster).to_string()));
    let flags = ["--config", path(&config), "--cluster", path(&cluster)];
    berth(&[command, &flags].concat(), list(objects).to_string())
}

fn naming(group: &str, kind: &str) -> Value {
    json!({"workloads": [{"group": group, "kind": kind}]})
}

/// The smallest object that has `value` at a path of `data/workloads.json`.
fn nested(path: &str, value: Value) -> Value {
    path.rsplit('.')
        .fold(value, |inner, step| match step.strip_suffix("[]") {
            Some(list) => json!({list: [inner]}),
            None => json!({step.replace('*', "Worker"): inner}),
        })
}

#[test]
fn every_well_known_template_is_warned_of_until_its_kind_is_named() {
    let (mut objects, mut named, mut is_spared) = (Vec::new(), Vec::new(), Vec::new());
    for kind in read_json("data/workloads.json").as_array().unwrap() {
        named.push(json!({"group": kind["group"], "kind": kind["kind"]}));
        let api_version = format!("{}/v1", kind["group"].as_str().unwrap());
        for paths in kind["templates"].as_array().unwrap() {
            let spec = nested(paths["template"].as_str().unwrap(), template(&typo("web")));
            objects.push(object(&api_version, kind["kind"].as_str().unwrap(), "a").with(spec));
            let has_no_pods = paths["defaultReplicas"] == 0;
            is_spared.push(
                has_no_pods || paths["pods"] == "daemon" || paths["defaultScheduler"].is_string(),
            );
        }
    }
    assert_eq!(named.len(), 26);
    let warned = check_all(&Value::Null, &usual_cluster(), &objects);
    assert_eq!(warned.len(), objects.len());
    for checked in warned {
        assert!(!checked.denied, "{checked:?}");
        assert_has(&checked.message, "did you mean ssd?");
    }
    let enforced = check_all(&json!({"workloads": named}), &usual_cluster(), &objects);
    assert_eq!(
        enforced
            .iter()
            .map(|checked| !checked.denied)
            .collect::<Vec<_>>(),
        is_spared
    );
}

#[test]
fn pods_are_counted_as_each_operator_counts_them() {
    let plain = template(&pod("web"));
    let of = |api_version, kind, spec| object(api_version, kind, "a").spec(spec);
    let group = |spec| {
        of(
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            json!({"replicas": 2, "leaderWorkerTemplate": spec}),
        )
    };
    let job = json!({"replicas": 3, "template": {"spec": {"parallelism": 4, "completions": 2, "template": plain}}});
    let workers = json!([{"replicas": 1, "minReplicas": 2, "numOfHosts": 4, "template": plain}]);
    for (object, expected) in [
        (
            group(json!({"size": 4, "leaderTemplate": plain, "workerTemplate": plain})),
            vec![2, 6],
        ),
        (group(json!({"size": 4, "workerTemplate": plain})), vec![8]),
        (
            of(
                "jobset.x-k8s.io/v1alpha2",
                "JobSet",
                json!({"replicatedJobs": [job]}),
            ),
            vec![6],
        ),
        (
            of(
                "ray.io/v1",
                "RayCluster",
                json!({"workerGroupSpecs": workers}),
            ),
            vec![8],
        ),
        (
            of(
                "apps.kruise.io/v1beta1",
                "DaemonSet",
                json!({"template": plain}),
            ),
            vec![6],
        ),
        (
            of(
                "argoproj.io/v1alpha1",
                "Rollout",
                json!({"template": plain, "workloadRef": {"name": "web"}}),
            ),
            vec![],
        ),
    ] {
        let results = check_all(
            &Value::Null,
            &usual_cluster(),
            std::slice::from_ref(&object),
        );
        assert_eq!(
            results
                .iter()
                .map(|checked| checked.replicas.wanted)
                .collect::<Vec<_>>(),
            expected,
            "{object}"
        );
    }
    let suspended = ray_cluster(&[typo("gpu")]).spec(json!({"suspend": true}));
    assert!(
        !check_all(
            &naming("ray.io", "RayCluster"),
            &usual_cluster(),
            &[suspended]
        )[1]
        .denied
    );
}

#[test]
fn paths_go_through_lists_and_maps_and_entries_add_up() {
    let entry = |template| json!({"group": "example.com", "kind": "Fleet", "template": template});
    let config = json!({"workloads": [entry("spec.pools[].pod"), entry("spec.roles.*"), entry("spec.spare.1.pod"), entry("spec.spare[0].pod")]});
    let item = |replicas| json!({"replicas": replicas, "pod": template(&pod("web"))});
    let spec = json!({"pools": [item(2), item(3)], "roles": {"db": template(&typo("db"))}, "spare": [item(0), item(0)]});
    let fleet = object("example.com/v1", "Fleet", "a").spec(spec);
    let ran = run_on(
        &["check", "-f", "-", "-o", "json"],
        &config,
        &usual_cluster(),
        &[fleet],
    );
    let results = ran.json()["results"].take();
    let summary = |result: &Value| {
        format!(
            "{} {} {}",
            result["template"], result["replicas"]["wanted"], result["denied"]
        )
    };
    assert_eq!(
        results
            .as_array()
            .unwrap()
            .iter()
            .map(summary)
            .collect::<Vec<_>>(),
        [
            r#""spec.pools[0].pod" 2 false"#,
            r#""spec.pools[1].pod" 3 false"#,
            r#""spec.roles[db]" 1 true"#,
            r#""spec.spare[1].pod" 1 false"#,
            r#""spec.spare[0].pod" 1 false"#,
        ]
    );

    let astray = json!({"workloads": [entry("spec.pools[].pod").with(json!({"replicas": "spec.sizes[].count"}))]});
    let ran = run_on(&["check", "-f", "-"], &astray, &[], &[]);
    assert_has(
        &ran.err,
        "workloads[0].replicas: it must pass through the same lists and maps as template",
    );
}

#[test]
fn an_upgrade_denies_and_fails_nothing_new() {
    let only_head = json!({"workloads": [{"group": "ray.io", "kind": "RayCluster", "template": "spec.headGroupSpec.template"}]});
    let results = check_all(&only_head, &usual_cluster(), &[ray_cluster(&[typo("gpu")])]);
    assert_eq!(
        (results[1].verdict.as_str(), results[1].denied),
        ("never", false)
    );

    for faulty in [
        requiring("a b"),
        pod("web").spec(json!({"nodeselector": {}})),
        pod("web").requesting(json!({"cpu": "1 core"})),
    ] {
        let objects = [ray_cluster(&[faulty])];
        for command in ["check", "rank", "price"] {
            let status = |config: &Value| {
                run_on(&[command, "-f", "-"], config, &usual_cluster(), &objects).status
            };
            assert_eq!(status(&Value::Null), 0, "{command} {objects:?}");
            assert_ne!(
                status(&naming("ray.io", "RayCluster")),
                0,
                "{command} {objects:?}"
            );
        }
        assert_has(
            &berth(&["rewrite"], objects[0].to_string()).succeeded().err,
            "warning",
        );
    }
}

#[test]
fn each_command_says_which_template_it_means() {
    let lab = ray_cluster(&[typo("gpu")]);
    let title = "RayCluster default/lab, spec.workerGroupSpecs[0].template (gpu)";
    for command in ["check", "rank", "price"] {
        let objects = std::slice::from_ref(&lab);
        assert_has(
            &run_on(
                &[command, "-f", "-"],
                &Value::Null,
                &usual_cluster(),
                objects,
            )
            .out,
            title,
        );
        let json = run_on(
            &[command, "-f", "-", "-o", "json"],
            &Value::Null,
            &usual_cluster(),
            objects,
        )
        .out;
        assert_has(&json, r#""templateName": "gpu""#);
    }

    let secret =
        json!({"containers": [{"name": "app", "env": [{"name": "KEY", "value": "hunter2"}]}]});
    let cluster = usual_cluster_with(&[ray_cluster(&[pod("cpu"), typo("gpu").spec(secret)])]);
    let snapshot = run_on(&["snapshot"], &Value::Null, &cluster, &[]).succeeded();
    assert!(!snapshot.out.contains("hunter2"));
    for cluster in [&cluster, snapshot.json()["items"].as_array().unwrap()] {
        let audited = run_on(&["audit"], &Value::Null, cluster, &[]).out;
        assert_has(
            &audited,
            "lab, spec.workerGroupSpecs[1].template (gpu) would be denied if workloads",
        );
        assert_has(
            &run_on(&["check", "-A"], &Value::Null, cluster, &[]).out,
            "3 workloads checked",
        );
    }
}

#[test]
fn the_rewrite_patches_each_template_unless_the_operator_would_refuse_it() {
    let lab = rewritten(&ray_cluster(&[
        requiring("pool=a"),
        pod("plain"),
        requiring("pool=b"),
    ]));
    let affinity = |group: usize| {
        lab["spec"]["workerGroupSpecs"][group]["template"]["spec"]["affinity"].to_string()
    };
    assert_has(&affinity(0), r#"["a"]"#);
    assert_eq!(affinity(1), "null");
    assert_has(&affinity(2), r#"["b"]"#);

    let knative = object("serving.knative.dev/v1", "Service", "web")
        .spec(json!({"template": template(&requiring("pool=a"))}));
    assert_eq!(rewritten(&knative), knative);
}

#[test]
fn labels_and_pods_that_an_operator_adds_raise_no_alarm() {
    let unlabelled = pod("web")
        .with(json!({"metadata": {"labels": null}}))
        .annotated("berth/spread", "host");
    let by_group = unlabelled
        .clone()
        .annotated("berth/spread-by", "ray.io/group");
    let results = check_all(
        &naming("ray.io", "RayCluster"),
        &usual_cluster(),
        &[ray_cluster(&[unlabelled, by_group])],
    );
    assert!(
        results
            .iter()
            .all(|checked| checked.verdict == "fits" && checked.warnings.is_empty()),
        "{results:?}"
    );

    let large = pod("train").requesting(json!({"cpu": "3"}));
    let own = large
        .clone()
        .spec(json!({"nodeName": "a"}))
        .owned_by("Job", "train-0")
        .with(json!({"metadata": {"labels": {"jobset.sigs.k8s.io/jobset-name": "train"}}}));
    let job_set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "train")
        .spec(json!({"replicatedJobs": [{"template": {"spec": {"template": template(&large)}}}]}));
    assert_eq!(
        check(&[node("a", json!({})), own], &job_set).verdict,
        "fits"
    );
}

#[test]
fn a_review_has_one_answer_for_all_the_templates() {
    let server = Server::on_files(&usual_cluster(), &naming("ray.io", "RayCluster"));
    let stuck = ray_cluster(&[pod("cpu"), typo("gpu")]);
    assert_has(
        server.validate(&stuck)["status"]["message"]
            .as_str()
            .unwrap(),
        "spec.workerGroupSpecs[1].template (gpu): no node has disktype=sdd",
    );
    let update = |new: &Value| server.ask("/validate", &review(new, Some(&stuck)));
    let reordered = update(&ray_cluster(&[
        typo("gpu").requesting(json!({"cpu": "1"})),
        pod("cpu"),
    ]));
    assert_eq!(reordered["allowed"], true);
    let added = update(&ray_cluster(&[typo("gpu"), requiring("pool=tpu")]));
    assert_has(
        added["status"]["message"].as_str().unwrap(),
        "no node has pool=tpu",
    );
    assert_has(
        &added["warnings"].to_string(),
        "(gpu): no node has disktype=sdd",
    );

    let crowded = server.validate(&ray_cluster(&vec![typo("gpu"); 300]));
    assert_has(
        &crowded["warnings"].to_string(),
        "fit not checked: spec: it has over 256 pod templates",
    );
}

#[test]
fn containers_that_are_passed_over_get_a_word_and_a_schema_does_not() {
    let passed_over = |object: Value| {
        run_on(
            &["check", "-f", "-"],
            &Value::Null,
            &usual_cluster(),
            &[pod("web"), object],
        )
        .succeeded()
        .err
    };
    assert_has(
        &passed_over(
            object("example.com/v1", "Runner", "ci").spec(json!({"pods": [template(&pod("ci"))]})),
        ),
        r#"add {group: example.com, kind: Runner, template: "spec.pods[0]"} to workloads"#,
    );
    let steps = json!({"templates": [{"container": {"image": "example/step"}}]});
    assert_has(
        &passed_over(object("argoproj.io/v1alpha1", "Workflow", "etl").spec(steps)),
        "Workflow etl",
    );
    let schema = json!({"properties": {"containers": {"type": "array"}}});
    assert_eq!(
        passed_over(object("example.com/v1", "Schema", "a").spec(schema)),
        ""
    );
}
