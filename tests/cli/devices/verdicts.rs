//! `never` is only for a claim that the published devices could not meet if all were free.

use super::*;

fn small() -> Vec<Value> {
    gpu_nodes(&[gpus("t4", 2)])
}

fn too_many() -> Value {
    wanting(3, Value::Null)
}

#[test]
fn whatever_may_bring_the_devices_turns_never_into_a_wait() {
    assert_eq!(claim_on(&small(), &too_many()).verdict, "never");

    let now = jiff::Timestamp::now().to_string();
    let bare = || node("z", json!({}));
    let not_ready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let incomplete =
        slice("gpu", "a", &gpus("t4", 2)).spec(json!({"pool": {"resourceSliceCount": 2}}));
    for (more, verdict) in [
        (bare(), "never"),
        (
            bare().with(json!({"metadata": {"creationTimestamp": now}})),
            "waits",
        ),
        (bare().with(not_ready), "waits"),
        (incomplete, "waits"),
        (node_pool("main", &[]), "waits"),
        (autoscaler_status(&[("gpus", 0, 5)]), "unknown"),
    ] {
        let checked = claim_on(&plus(&small(), std::slice::from_ref(&more)), &too_many());
        assert_eq!(checked.verdict, verdict, "{more}: {checked:?}");
    }
}

#[test]
fn what_is_missing_is_waited_for() {
    let of_class = |class| json!({"requests": [request("r", class, 1, Value::Null)]});
    let cluster = plus(&small(), &[device_class("nic")]);
    let absent = pod("web").spec(claiming(&resource_claim("absent", &Value::Null)));
    for (checked, words) in [
        (
            claim_on(&cluster, &of_class("nic")),
            "yet to publish its devices, and so far there is no nic device",
        ),
        (
            claim_on(&cluster, &of_class("gpus")),
            r#"DeviceClass "gpus", which does not exist yet; did you mean gpu?"#,
        ),
        (
            check(&cluster, &absent),
            "ResourceClaim absent does not exist yet",
        ),
    ] {
        assert_has(&checked.message, words);
        assert_eq!(checked.verdict, "waits");
    }
}

#[test]
fn what_berth_cannot_evaluate_is_unknown_and_leaves_a_misspelt_label_denied() {
    let many: Vec<_> = (0..30)
        .map(|number| json!({"name": format!("d{number}"), "attributes": {"slot": {"int": number % 15}}}))
        .collect();
    let distinct = json!({"constraints": [{"distinctAttribute": "gpu.example.com/slot"}]});
    for (cluster, devices, words) in [
        (
            small(),
            wanting(1, selecting("url(A.model).getHost() == ''")),
            "cannot evaluate the device selector",
        ),
        (
            small(),
            wanting(3, json!({"newer": true})),
            r#"does not understand "newer""#,
        ),
        (
            on_version("1.33", &small()),
            too_many(),
            "only from Kubernetes 1.34",
        ),
        (
            on_version("1.34", &small()),
            too_many().with(distinct.clone()),
            "DRAConsumableCapacity",
        ),
        (
            on_version("1.37", &gpu_nodes(&[many])),
            wanting(16, Value::Null).with(distinct),
            "more work",
        ),
    ] {
        let checked = claim_on(&cluster, &devices);
        assert_has(&checked.message, words);
        assert_eq!(checked.verdict, "unknown");

        let template = claim_template("gpus", &devices);
        let misspelt = requiring("disktype=sdd").spec(claiming(&template));
        assert_eq!(
            check(&plus(&cluster, &[template]), &misspelt).verdict,
            "never"
        );
    }
}

#[test]
fn a_class_provides_an_extended_resource_beside_device_plugins() {
    let providing = device_class("gpu").spec(json!({"extendedResourceName": "nvidia.com/gpu"}));
    let with_plugin =
        node("p", json!({})).with(json!({"status": {"allocatable": {"nvidia.com/gpu": 1}}}));
    let cluster = plus(
        &small(),
        &[providing, with_plugin, slice("gpu", "p", &gpus("t4", 2))],
    );
    let on_1_36 = on_version("1.36", &cluster);
    let asking = |name: &str, count| pod("web").requesting(json!({name: count}));

    assert_eq!(
        check(&on_1_36, &asking("nvidia.com/gpu", 1)).nodes,
        ["a", "p"]
    );
    assert_eq!(check(&on_1_36, &asking("nvidia.com/gpu", 2)).nodes, ["a"]);
    assert_eq!(
        check(&on_1_36, &asking("nvidia.com/gpu", 3)).verdict,
        "never"
    );
    let implicit = asking("deviceclass.resource.kubernetes.io/gpu", 2);
    assert_eq!(check(&on_1_36, &implicit).nodes, ["a", "p"]);
    let misspelt = asking("nvidia.com/gpu", 1).annotated("berth/require", "disktype=sdd");
    assert_eq!(check(&on_1_36, &misspelt).verdict, "never");
    assert_eq!(
        check(&on_version("1.34", &cluster), &implicit).verdict,
        "unknown"
    );
}

#[test]
fn nodes_that_differ_only_in_a_serial_number_are_told_apart_by_it() {
    let numbered = |serial: &str| {
        vec![
            gpus("t4", 1)[0]
                .clone()
                .with(json!({"attributes": {"serial": {"string": serial}}})),
        ]
    };
    let cluster = gpu_nodes(&[numbered("1"), numbered("2"), numbered("3")]);
    for selector in [
        "A.serial == '2'",
        "device.attributes[device.driver].exists(k, v, v == '2')",
    ] {
        assert_eq!(
            claim_on(&cluster, &wanting(1, selecting(selector))).nodes,
            ["b"]
        );
    }
}

#[test]
fn admin_access_ignores_holders_where_the_namespace_allows_it() {
    let admin = wanting(2, json!({"adminAccess": true}));
    let namespace =
        |labels| object("v1", "Namespace", "default").with(json!({"metadata": {"labels": labels}}));
    let cluster = |labels| {
        plus(
            &small(),
            &[holding("x", "gpu", "a", &["d0"]), namespace(labels)],
        )
    };
    let allowing = json!({"resource.kubernetes.io/admin-access": "true"});
    assert_eq!(claim_on(&cluster(allowing), &admin).verdict, "fits");
    assert_has(
        &claim_on(&cluster(json!({})), &admin).message,
        "its namespace does not allow",
    );
}

#[test]
fn a_driver_that_restarts_and_a_class_that_is_to_come_are_waited_for() {
    let cluster = plus(
        &small(),
        &[node("z", json!({})), holding("x", "gpu", "z", &["d0"])],
    );
    assert_eq!(claim_on(&cluster, &too_many()).verdict, "waits");

    let by_name = pod("web").requesting(json!({"deviceclass.resource.kubernetes.io/nic": 1}));
    let checked = check(&small(), &by_name);
    assert_has(
        &checked.message,
        r#"DeviceClass "nic", which does not exist yet"#,
    );
    assert_eq!(checked.verdict, "waits");
}

#[test]
fn a_pod_that_names_its_node_fits_only_with_claims_that_are_allocated() {
    let on_a = |claim: Value| {
        let pod = running("web", "a").spec(claiming(&claim));
        check(&plus(&small(), &[claim]), &pod).verdict
    };
    assert_eq!(on_a(holding("x", "gpu", "a", &["d0"])), "fits");
    assert_eq!(
        on_a(resource_claim("x", &wanting(1, Value::Null))),
        "unknown"
    );
}
