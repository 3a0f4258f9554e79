//! Claims and volumes.

use serde_json::json;

use crate::support::*;

const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";

#[test]
fn a_volume_in_another_zone_is_named_with_the_clause_that_it_defeats() {
    let cluster = usual_cluster_with(&bound_claim("data", ZONE, "eu-1c"));
    let denied = check(&cluster, &requiring("zone=eu-1a").spec(mounting("data")));
    assert_eq!(
        denied.first_line(),
        "PVC data is tied to zone eu-1c, but berth/require asks for eu-1a."
    );
    assert!(denied.denied);
    assert_has(&denied.message, "Allow zone eu-1c");
    assert_eq!(
        check(
            &cluster,
            &requiring("zone=eu-1a,eu-1c").spec(mounting("data"))
        )
        .nodes,
        ["c1", "c2"]
    );

    let elsewhere = check(&cluster, &requiring("rack=r2").spec(mounting("data")));
    assert_eq!(
        elsewhere.first_line(),
        "PVC data is tied to zone eu-1c, out of reach of the 2 nodes with \
         topology.kubernetes.io/rack=r2."
    );
}

#[test]
fn a_volume_on_an_obsolete_label_is_blamed_with_the_label() {
    let mut cluster = usual_cluster_with(&bound_claim("data", BETA_ZONE, "eu-1a"));
    let web = pod("web").spec(mounting("data"));
    let denied = check(&cluster, &web);
    assert_eq!(
        denied.first_line(),
        format!(
            "PVC data is bound to PV pv-data, which needs the obsolete label {BETA_ZONE}=eu-1a; \
             nodes have only {ZONE}."
        )
    );
    cluster[0]["metadata"]["labels"][BETA_ZONE] = json!("eu-1a");
    assert_eq!(check(&cluster, &web).nodes, ["a1"]);
    assert_eq!(
        check(
            &usual_cluster_with(&bound_claim("data", ZONE, "eu-1a")),
            &web
        )
        .nodes,
        ["a1", "a2"]
    );
}

#[test]
fn a_missing_or_unbound_claim_only_waits() {
    let zonal = storage_class("zonal", "disk.example.com", "WaitForFirstConsumer").with(json!({
        "allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["eu-9"]}]}],
    }));
    let in_class = |class| claim("data").spec(json!({"storageClassName": class}));
    for (objects, message) in [
        (vec![], "PVC data does not exist yet"),
        (
            vec![in_class("absent")],
            "StorageClass absent does not exist",
        ),
        (
            vec![in_class("zonal"), zonal],
            "StorageClass zonal provisions only for topology.kubernetes.io/zone=eu-9",
        ),
    ] {
        let checked = check(
            &usual_cluster_with(&objects),
            &pod("web").spec(mounting("data")),
        );
        assert_eq!(checked.verdict.as_str(), "waits");
        assert!(!checked.denied);
        assert_has(&checked.message, message);
    }
}

#[test]
fn claims_and_classes_in_the_same_files_count_and_do_not_unbind_what_is_bound() {
    let class = storage_class("fast", "disk.example.com", "WaitForFirstConsumer")
        .annotated("storageclass.kubernetes.io/is-default-class", "true");
    let files = [pod("web").spec(mounting("data")), claim("data"), class];
    assert_eq!(
        check_all(&json!({}), &usual_cluster(), &files)[0]
            .nodes
            .len(),
        6
    );
    assert_eq!(
        check_all(
            &json!({}),
            &usual_cluster_with(&bound_claim("data", ZONE, "eu-1b")),
            &files
        )[0]
        .nodes,
        ["b1", "b2"]
    );
}

#[test]
fn a_volume_that_is_provisioned_at_once_is_nothing_to_warn_of_or_to_deny() {
    let cluster = usual_cluster_with(&[storage_class("quick", "disk.example.com", "Immediate")]);
    let checked = check_with(
        &json!({"fit": "strict"}),
        &cluster,
        &stateful(3, &pod("db"), Some("quick")),
    );
    assert_eq!(checked.verdict.as_str(), "waits");
    assert!(!checked.denied);
    assert_eq!(checked.warnings.len(), 0);
}

#[test]
fn the_third_replica_is_stuck_when_its_volumes_are_on_two_hosts() {
    let claims: Vec<_> = (0..3)
        .flat_map(|ordinal| bound_claim(&format!("data-db-{ordinal}"), ZONE, "eu-1c"))
        .collect();
    let checked = check(
        &usual_cluster_with(&claims),
        &stateful(
            3,
            &pod("db").annotated("berth/spread", "host=required"),
            None,
        ),
    );
    assert!(!checked.denied);
    assert_eq!(&checked.replicas, &Replicas { wanted: 3, fit: 2 });
    assert_has(&checked.warnings[0], "only 2 of 3 replicas can run");
}

#[test]
fn each_replica_takes_a_local_volume_of_its_own() {
    let local =
        |host| volume(&format!("on-{host}"), HOST, host).spec(json!({"storageClassName": "local"}));
    let cluster = usual_cluster_with(&[
        storage_class(
            "local",
            "kubernetes.io/no-provisioner",
            "WaitForFirstConsumer",
        ),
        local("a1"),
        local("b2"),
    ]);
    let checked = check(&cluster, &stateful(3, &pod("db"), Some("local")));
    assert_eq!(checked.nodes.join(" ").as_str(), "a1 b2");
    assert_eq!(checked.replicas.fit, 2);
}

#[test]
fn a_volume_limit_lasts_only_if_the_pod_alone_exceeds_it() {
    let limit = |count| {
        object("storage.k8s.io/v1", "CSINode", "n").spec(
            json!({"drivers": [{"name": "disk.example.com", "allocatable": {"count": count}}]}),
        )
    };
    let claims = [
        bound_claim("mine", HOST, "n"),
        bound_claim("theirs", HOST, "n"),
    ]
    .concat();
    for (count, verdict) in [(0, "never"), (1, "waits"), (2, "fits")] {
        let cluster = [
            &claims[..],
            &[
                node("n", json!({})),
                limit(count),
                running("other", "n").spec(mounting("theirs")),
            ],
        ]
        .concat();
        assert_eq!(
            check(&cluster, &pod("web").spec(mounting("mine"))).verdict,
            verdict
        );
    }
}

#[test]
fn the_second_mount_of_a_claim_needs_a_volume_too_and_may_look_past_the_reserved_one() {
    let local = json!({"storageClassName": "local"});
    let reserved = volume("reserved", ZONE, "eu-1a")
        .spec(local.clone())
        .spec(json!({"claimRef": {"namespace": "default", "name": "data"}}));
    let class = storage_class(
        "local",
        "kubernetes.io/no-provisioner",
        "WaitForFirstConsumer",
    );
    let cluster = usual_cluster_with(&[
        class,
        reserved,
        volume("spare", RACK, "r1").spec(local.clone()),
        claim("data").spec(local),
    ]);
    assert_eq!(
        check(&cluster, &pod("web").spec(mounting("data"))).nodes,
        ["a1", "a2"]
    );
    let twice = ["first", "second"]
        .map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": "data"}}));
    assert_eq!(
        check(&cluster, &pod("web").spec(json!({"volumes": twice}))).nodes,
        ["a1"]
    );
}
