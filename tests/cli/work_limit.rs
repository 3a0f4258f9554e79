//! The limit on work. It counts steps, so whether a workload meets it does not depend on the
//! machine.

use serde_json::{Value, json};

use crate::support::*;

/// Each pod has a namespace of its own.
fn cluster(nodes: usize, pods: usize) -> Vec<Value> {
    let zoned = (0..nodes).map(|number| {
        node(
            &format!("n{number}"),
            json!({ZONE: format!("z{}", number % 3)}),
        )
    });
    zoned
        .chain((0..pods).map(|number| {
            running("p", &format!("n{}", number % nodes)).within(&format!("n{number}"))
        }))
        .collect()
}

/// With required affinity, each replica needs all the filters to run again.
fn filtered_for_each_replica(terms: usize) -> Value {
    wide_selectors(terms).spec(json!({"template": {"spec": towards("podAffinity", "x", ZONE)}}))
}

#[test]
fn past_the_limit_the_verdict_is_unknown_and_a_warning_says_so() {
    let never = wide_selectors(3000)
        .spec(json!({"template": {"spec": {"nodeSelector": {"disktype": "none"}}}}));
    let small = check(&cluster(40, 0), &never);
    assert_eq!(small.verdict.as_str(), "never");
    assert!(small.denied);

    let skipped = never
        .clone()
        .spec(json!({"template": {"metadata": {"annotations": {"berth/fit": "skip"}}}}));
    let [checked, skipped] = &check_all(&Value::Null, &cluster(40, 1000), &[never, skipped])[..]
    else {
        panic!()
    };
    assert_eq!(checked.verdict.as_str(), "unknown");
    assert!(!checked.denied);
    assert_has(&checked.warnings[0], OVER_LIMIT);
    assert_eq!(skipped.verdict.as_str(), "unknown");
    assert_eq!(skipped.warnings.len(), 0);
}

#[test]
fn advice_is_dropped_before_the_verdict() {
    let checked = check(&cluster(40, 1000), &filtered_for_each_replica(200));
    assert_eq!(checked.verdict.as_str(), "fits");
    assert_eq!(checked.nodes.len(), 40);
    assert_has(&checked.warnings.concat(), ADVICE_DROPPED);
}

#[test]
fn long_lists_are_not_compared_pair_by_pair_and_so_get_their_verdict() {
    let long = ["values", "expressions", "ports", "init-containers"];
    let objects: Vec<_> = costly_objects()
        .into_iter()
        .filter(|(name, _)| long.contains(name))
        .map(|(_, object)| object)
        .collect();
    // A stored pod holds the same ports, and a pool makes berth search the terms.
    let holder = running("holder", "a1")
        .spec(json!({"containers": objects[2]["spec"]["template"]["spec"]["containers"]}));
    let verdicts = |cluster: &[Value]| {
        check_all(&Value::Null, cluster, &objects)
            .into_iter()
            .map(|checked| checked.verdict)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        verdicts(&usual_cluster_with(&[holder])),
        ["fits", "fits", "fits", "never"]
    );
    assert_eq!(verdicts(&[node_pool("spare", &[])]), ["waits"; 4]);
}

#[test]
fn hundreds_of_nominated_pods_leave_an_ordinary_workload_within_the_limit() {
    let mut cluster = cluster(600, 0);
    let held =
        |number| nominated_pod(number, &format!("n{number}")).requesting(json!({"cpu": "3900m"}));
    cluster.extend((0..500).map(held));
    let template = pod("web")
        .annotated("berth/spread", "host=required")
        .requesting(json!({"cpu": "1"}));
    let server = Server::on_files(&cluster, &Value::Null);
    let checked = check(&cluster, &workload("Deployment", 30, &template));
    assert_eq!(checked.nodes.len(), 100);
    assert_eq!(checked.replicas.fit, 30);
    assert_eq!(checked.warnings, [""; 0]);
    assert_eq!(
        server.validate(&rewritten(&template)),
        json!({"uid": "7f3a", "allowed": true})
    );
}

#[test]
fn an_operator_may_place_more_replicas_than_one_decision_has_steps_for() {
    let template = pod("web").annotated("berth/spread", "host=required, zone");
    let checked = check(&cluster(1200, 0), &workload("Deployment", 1300, &template));
    assert_eq!(checked.replicas.fit, 1200);
    assert!(
        !checked.warnings.concat().contains(OVER_LIMIT),
        "{checked:?}"
    );

    let costly = filtered_for_each_replica(15).spec(json!({"replicas": 150}));
    let checked = check(&cluster(40, 1000), &costly);
    assert_eq!(checked.replicas.fit, 150);
    assert!(!checked.warnings.concat().contains(ADVICE_DROPPED));
}

#[test]
fn rank_price_and_audit_are_under_the_same_limit() {
    let mut cluster = cluster(40, 1000);
    let costly = wide_selectors(3000);
    let snapshot = file(list(&cluster).to_string());
    let ask = |command| {
        berth(
            &[
                command,
                "-f",
                "-",
                "-o",
                "json",
                "--cluster",
                path(&snapshot),
            ],
            costly.to_string(),
        )
    };
    assert_has(&ask("rank").succeeded().out, OVER_LIMIT);
    ask("price").succeeded();

    let spec = &costly["spec"]["template"]["spec"];
    cluster.extend([
        pod("pending").spec(spec.clone()),
        running("placed", "n0").spec(spec.clone()),
    ]);
    let findings = audit(&cluster, &[]);
    let of = |name: &str| {
        findings
            .iter()
            .find(|finding| finding.name == name)
            .unwrap()
    };
    assert_has(&of("pending").why, OVER_LIMIT);
    assert_eq!(of("placed").rules, ["unchecked"]);
    assert_eq!(of("placed").severity.as_str(), "advisory");
    assert!(evicted(&findings).is_empty());
}

#[test]
fn the_limit_on_what_a_rewrite_adds_covers_spreads_and_preferences_together() {
    let rewritten = |pod: &Value| berth(&["rewrite", "-f", "-", "-o", "json"], pod.to_string());
    let labels = |count| {
        json!({
            "metadata": {"labels": words(count).map(|word| (word, "")).collect::<Value>()},
        })
    };
    let levels = |count| {
        words(count)
            .map(|word| format!("a/{word}"))
            .collect::<Vec<_>>()
            .join(",")
    };
    let spreading = |count| {
        pod("web")
            .with(labels(1000))
            .annotated("berth/spread", &levels(count))
    };
    assert_has(
        &rewritten(&spreading(256)).err,
        "1001 peer labels, copied for each level, would add over 512 KiB",
    );

    let escaped: Value = words(3).map(|word| (word, "\u{1}".repeat(300))).collect();
    let escaped = pod("web")
        .with(json!({"metadata": {"labels": escaped}}))
        .annotated("berth/spread", &levels(256));
    assert_has(&rewritten(&escaped).err, "over 512 KiB");

    let within = spreading(55);
    let added = rewritten(&within).succeeded().json().to_string().len() - within.to_string().len();
    assert!((450 << 10..=512 << 10).contains(&added), "{added}");
    assert_has(
        &rewritten(&within.annotated("berth/prefer", &levels(200).replace(',', ";"))).err,
        "over 512 KiB",
    );
}
