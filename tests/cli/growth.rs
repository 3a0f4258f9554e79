//! Each list and map that berth reads, grown to the API server's size limit, stays within the limit
//! on work.
//!
//! berth's own count of steps would miss a loop that is not charged, so the kernel does the
//! counting here. Such a loop takes minutes at these sizes, and the limit about a second.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::*;

const CPU_SECONDS: usize = 15;
const MEBIBYTES: usize = 160;
const NODES: usize = 300;

/// Each pod has a label of its own, so that no selector is tested once for many.
fn cluster() -> Vec<Value> {
    let nodes = (0..NODES).map(|number| {
        node(
            &format!("n{number}"),
            json!({ZONE: format!("z{}", number % 3), "kubernetes.io/os": "linux"}),
        )
    });
    let pods = (0..4 * NODES).map(|number| {
        let labels = json!({
            "metadata": {"labels": {"tier": "web", "a": if number < 3 { "1" } else { "2" }}},
        });
        running(&format!("p{number}"), &format!("n{}", number % NODES))
            .within("team-1")
            .with(labels)
    });
    let nominated = (0..20).map(|number| nominated_pod(number, &format!("n{number}")));
    let others = [
        storage_class("zonal", "disk.example.com", "WaitForFirstConsumer"),
        node_pool("spare", &[]),
    ];
    nodes.chain(pods).chain(nominated).chain(others).collect()
}

#[track_caller]
fn check_within_limits(what: &str, cluster: &[Value], workload: &Value) -> Checked {
    let cluster = file(list(cluster).to_string());
    let workload = file(workload.to_string());
    let out = file("");
    let script = format!(
        "ulimit -t {CPU_SECONDS} && exec \"$0\" check -o json --cluster \"$1\" -f \
         \"$2\" 2>/dev/null"
    );
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &script,
        env!("CARGO_BIN_EXE_berth"),
        path(&cluster),
        path(&workload),
    ]);
    let mut child = command.stdout(out.reopen().unwrap()).spawn().unwrap();
    let mut peak = 0;
    let status = eventually(what, || {
        peak = kibibytes_of(child.id(), "VmHWM").unwrap_or(peak);
        child.try_wait().unwrap()
    });
    let status = status
        .code()
        .unwrap_or_else(|| panic!("{what} ran out of CPU"));
    assert!(peak < MEBIBYTES << 10, "{what} took {peak} KiB");
    Checked::all(&Ran {
        status,
        out: fs::read_to_string(out).unwrap(),
        err: what.into(),
    })
    .remove(0)
}

fn check_grown(pointers: &[&str], dice: &Dice) {
    let checked = check_within_limits(
        &pointers.join(" and "),
        &cluster(),
        &grown(&full_workload(), pointers, dice),
    );
    if checked.message.contains("more work than") {
        assert_eq!(checked.verdict.as_str(), "unknown");
        assert!(!checked.denied);
        assert_has(&checked.warnings.concat(), "fit not checked");
    }
}

#[test]
fn the_workload_that_is_grown_reaches_every_rule() {
    let checked = check(&cluster(), &full_workload());
    assert_eq!(checked.verdict.as_str(), "fits", "{checked:?}");
    assert_eq!(checked.replicas.fit, 32, "{checked:?}");
}

#[test]
fn each_list_and_map_of_a_pods_affinity() {
    let pointers = collections(&full_workload());
    let dice = Dice::new(1);
    pointers
        .iter()
        .filter(|pointer| pointer.contains("/affinity/"))
        .for_each(|pointer| check_grown(&[pointer], &dice));
}

#[test]
fn each_other_list_and_map_of_a_workload() {
    let pointers = collections(&full_workload());
    let dice = Dice::new(2);
    pointers
        .iter()
        .filter(|pointer| !pointer.contains("/affinity/"))
        .for_each(|pointer| check_grown(&[pointer], &dice));
}

#[test]
fn long_strings_that_many_terms_read() {
    let zeros = "0".repeat(600_000);
    let term = |key: &str, selector: Value| {
        json!({
            "topologyKey": key,
            "namespaceSelector": {},
            "labelSelector": selector,
        })
    };
    let above = json!({"matchExpressions": [{"key": "a", "operator": "Gt", "values": [zeros]}]});
    let below: Value = (1..10_000)
        .map(|bound| json!({"key": "a", "operator": "Lt", "values": [bound.to_string()]}))
        .collect();
    let merging = |word: String| term(&word, json!({})).with(json!({"matchLabelKeys": ["a"]}));
    for (what, terms) in [
        ("a long bound", json!([term(HOST, above)])),
        (
            "a long label under many bounds",
            json!([term(HOST, json!({"matchExpressions": below}))]),
        ),
        (
            "a long label in many terms",
            words(8000).map(merging).collect(),
        ),
    ] {
        let template = pod("long").with(json!({"metadata": {"labels": {"a": zeros}}}));
        let template = template.spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: terms}}}));
        assert!(
            !check_within_limits(what, &cluster(), &workload("Deployment", 32, &template)).denied
        );
    }
}

#[test]
fn many_stored_pods_with_resources_of_their_own_on_one_node() {
    let stored = (0..2000).rev().map(|number| {
        let requests: Value = (0..100)
            .rev()
            .map(|own| (format!("a.b/{number:04}-{own:02}"), 1))
            .collect();
        running(&format!("p{number}"), "a1").requesting(requests)
    });
    let cluster: Vec<_> = usual_cluster().into_iter().chain(stored).collect();
    assert_eq!(
        check_within_limits("resources", &cluster, &pod("probe")).verdict,
        "fits"
    );
}

#[test]
fn pairs_of_them() {
    let pointers = collections(&full_workload());
    let dice = Dice::new(3);
    for _ in 0..12 {
        check_grown(&[&dice.pick(&pointers), &dice.pick(&pointers)], &dice);
    }
}

#[test]
fn each_list_and_map_of_a_stored_object_and_none_leads_to_a_denial() {
    let dice = Dice::new(4);
    let probe = pod("probe")
        .within("team-1")
        .annotated("berth/fit", "strict");
    for object in full_stored_objects("a1") {
        // Only the required terms, since the others are read by the same code.
        for pointer in collections(&object)
            .iter()
            .filter(|pointer| !pointer.contains(PREFERRED))
        {
            let cluster = usual_cluster_with(&[grown(&object, &[pointer], &dice)]);
            let checked = check_within_limits(pointer, &cluster, &probe);
            assert!(!checked.denied, "{} {pointer}: {checked:?}", object["kind"]);
        }
    }
}

#[test]
fn each_list_and_map_of_a_resource_claim_and_of_the_pod_that_names_it() {
    let dice = Dice::new(5);
    let exact = selecting("A.model == 't4'").with(json!({
        "name": "x",
        "deviceClassName": "gpu",
        "tolerations": [{"key": "a", "operator": "Exists"}],
        "capacity": {"requests": {"memory": "1Gi"}},
    }));
    let devices = json!({
        "requests": [{"name": "r", "firstAvailable": [exact]}],
        "constraints": [{"requests": ["r"], "matchAttribute": "gpu.example.com/model"}],
    });
    let template = claim_template("gpus", &devices);
    let probe = pod("probe").spec(claiming(&template));
    let cluster = |template| {
        usual_cluster_with(&[
            device_class("gpu"),
            slice("gpu", "a1", &gpus("t4", 8)),
            template,
        ])
    };
    for pointer in collections(&template) {
        let checked = check_within_limits(
            &pointer,
            &cluster(grown(&template, &[&pointer], &dice)),
            &probe,
        );
        assert_eq!(checked.verdict, "unknown", "{pointer}: {checked:?}");
    }
    let pointer = "/spec/resourceClaims";
    let checked = check_within_limits(
        pointer,
        &cluster(template),
        &grown(&probe, &[pointer], &dice),
    );
    assert!(checked.verdict != "fits", "{checked:?}");
}
