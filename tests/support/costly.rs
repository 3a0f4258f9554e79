//! Valid objects that are costly to evaluate or to store. They are in the namespace `team-1`.

use serde_json::{Map, Value, json};

use super::{
    Edit, HOST, REQUIRED, assert_has, check, object, pod, running, towards, usual_cluster_with,
    workload,
};

pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// What berth says when the limit on work leaves it without a verdict.
pub const OVER_LIMIT: &str = "more work than berth's limit allows";
/// What a command says when the limit leaves it with a verdict, but without advice.
pub const ADVICE_DROPPED: &str = "some replicas and warnings were not checked";

/// Short words, each a valid label key and a valid label value.
pub fn words(count: usize) -> impl DoubleEndedIterator<Item = String> {
    (0..count).map(|number| format!("{number:x}"))
}

fn map_of(keys: impl Iterator<Item = String>, value: &str) -> Map<String, Value> {
    keys.map(|key| (key, value.into())).collect()
}

fn container(name: &str) -> Value {
    json!({"name": name, "image": "example/app"})
}

fn tenant_pod(name: &str) -> Value {
    pod(name)
        .within("team-1")
        .with(json!({"metadata": {"labels": {"app": "x"}}}))
}

fn deployment(replicas: usize, spec: Value) -> Value {
    workload("Deployment", replicas, &tenant_pod("x").spec(spec))
}

/// A term that selects nearly every pod, and must be tested against the labels of every namespace.
fn wide_term(except: &str, key: &str) -> Value {
    let selector =
        json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [except]}]});
    let namespaces = json!({"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]});
    json!({"topologyKey": key, "namespaceSelector": namespaces, "labelSelector": selector})
}

fn anti_affinity(terms: impl Iterator<Item = Value>) -> Value {
    json!({"affinity": {"podAntiAffinity": {REQUIRED: terms.collect::<Value>()}}})
}

fn one_per_host() -> Value {
    towards("podAntiAffinity", "x", HOST)
}

fn on_nodes(terms: &[Value]) -> Value {
    let terms: Value = terms
        .iter()
        .map(|expressions| json!({"matchExpressions": expressions}))
        .collect();
    one_per_host()
        .with(json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}))
}

/// A Deployment with this many anti-affinity terms, each of which is tested against every namespace.
pub fn wide_selectors(terms: usize) -> Value {
    deployment(
        32,
        anti_affinity(words(terms).map(|word| wide_term(&word, &format!("k{word}")))),
    )
}

/// The usual cluster, with so many more namespaces, each with a pod. They make wide selectors costly.
pub fn cluster_with_namespaces(count: usize) -> Vec<Value> {
    let names: Vec<_> = (0..count).map(|number| format!("n{number}")).collect();
    let namespaces = names.iter().map(|name| object("v1", "Namespace", name));
    let pods = names.iter().map(|name| running(name, "a1").within(name));
    usual_cluster_with(&namespaces.chain(pods).collect::<Vec<_>>())
}

/// Asserts that the limit on work alone leaves the workload without a verdict.
///
/// The webhook also gives up at a deadline, which only a slow machine reaches. `berth check` has
/// no deadline, so a test that calls this first does not depend on the machine's speed.
#[track_caller]
pub fn assert_past_work_limit(cluster: &[Value], workload: &Value) {
    let checked = check(cluster, workload);
    assert_eq!(checked.verdict.as_str(), "unknown");
    assert_has(&checked.warnings.concat(), OVER_LIMIT);
}

/// One object for each way of being costly, with a name for messages.
pub fn costly_objects() -> Vec<(&'static str, Value)> {
    let not_in = |values: Value| json!([{"key": "a", "operator": "NotIn", "values": values}]);
    let preferences: Value = words(100)
        .map(|word| json!({"weight": 1, "podAffinityTerm": wide_term(&word, HOST)}))
        .collect();
    let preferences =
        one_per_host().with(json!({"affinity": {"podAntiAffinity": {PREFERRED: preferences}}}));
    let empty_terms =
        words(1000).map(|word| json!({"topologyKey": format!("k{word}"), "labelSelector": {}}));
    let values = [
        not_in(words(80_000).collect()),
        not_in(words(80_000).rev().collect()),
    ];
    let expressions =
        words(8000).map(|word| json!({"key": format!("k{word}"), "operator": "DoesNotExist"}));
    let ports: Value = (1..=20_000)
        .map(|port| json!({"containerPort": port, "hostPort": port}))
        .collect();
    let limits = map_of(words(3000).map(|word| format!("a.b/{word}")), "1");
    let sidecar =
        container("s").with(json!({"restartPolicy": "Always", "resources": {"limits": limits}}));
    let init_containers: Value = std::iter::once(sidecar)
        .chain(words(3000).map(|word| container(&format!("i{word}"))))
        .collect();
    let levels: Vec<_> = (0..256).map(|number| format!("a/{number}")).collect();
    let labelled = tenant_pod("x").with(json!({"metadata": {"labels": map_of(words(10_000), "")}}));
    vec![
        ("wide-selectors", wide_selectors(100)),
        ("wide-preferences", deployment(2, preferences)),
        (
            "empty-selectors",
            deployment(32, anti_affinity(empty_terms)),
        ),
        ("values", deployment(32, on_nodes(&values))),
        (
            "expressions",
            deployment(32, on_nodes(&[expressions.collect()])),
        ),
        (
            "ports",
            deployment(
                32,
                json!({"containers": [container("c").with(json!({"ports": ports}))]}),
            ),
        ),
        (
            "init-containers",
            deployment(32, json!({"initContainers": init_containers})),
        ),
        (
            "node-selector",
            deployment(32, json!({"nodeSelector": map_of(words(100_000), "")})),
        ),
        (
            "levels-times-labels",
            labelled.annotated("berth/spread", &levels.join(",")),
        ),
    ]
}

/// An assigned pod whose anti-affinity lists 170,000 values of the label `k{number}`.
pub fn large_stored_pod(number: usize, node: &str) -> Value {
    let values: Value = words(170_000).collect();
    let selector = json!({
        "matchExpressions": [{"key": format!("k{number}"), "operator": "In", "values": values}],
    });
    let term = json!({"topologyKey": HOST, "labelSelector": selector});
    tenant_pod(&format!("large-{number}"))
        .spec(anti_affinity([term].into_iter()))
        .spec(json!({"nodeName": node}))
}

/// A Pending pod for which preemption is clearing a node.
pub fn nominated_pod(number: usize, node: &str) -> Value {
    tenant_pod(&format!("nominee-{number}"))
        .spec(json!({"priority": 1000}))
        .with(json!({
            "metadata": {"labels": {"app": "train"}},
            "status": {"phase": "Pending", "nominatedNodeName": node},
        }))
}
