//! Tests of the weighted total, and the helpers for each plugin's own tests.

use serde_json::{Value, json};

use super::{ScorePlugin, Scorer};
use crate::{
    fixtures::{cluster, node, pod, with_fit},
    model::label,
    scheduler::Fit,
};

/// One plugin's unweighted score for each feasible node, sorted by name.
pub fn scores(plugin: ScorePlugin, objects: &[Value], pod: &Value) -> Vec<i64> {
    scores_after_placing(plugin, objects, pod, &[])
}

/// The same, once a copy of the pod has been placed on each of `nodes`.
pub fn scores_after_placing(
    plugin: ScorePlugin,
    objects: &[Value],
    pod: &Value,
    nodes: &[&str],
) -> Vec<i64> {
    let cluster = cluster(objects);
    with_fit(&cluster, pod, |fit| {
        let mut scorer = Scorer::new(fit, None);
        for name in nodes {
            scorer.place(cluster.nodes.id(name).unwrap());
        }
        unweighted(plugin, &scorer, fit)
    })
}

pub fn unweighted(plugin: ScorePlugin, scorer: &Scorer<'_>, fit: &Fit<'_>) -> Vec<i64> {
    let nodes = scorer.parts(&fit.feasible).into_iter();
    nodes
        .map(|(_, parts)| parts[plugin as usize] / plugin.weight())
        .collect()
}

pub fn node_in_zone(name: &str, zone: &str) -> Value {
    node(name, &json!({"metadata": {"labels": {label::ZONE: zone}}}))
}

/// The changes that give a pod the label `app`.
pub fn labelled_app(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}})
}

/// The changes that make a pod request CPU and memory.
pub fn requesting(cpu: &str, memory: &str) -> Value {
    let resources = json!({"requests": {"cpu": cpu, "memory": memory}});
    json!({"spec": {"containers": [{"name": "main", "resources": resources}]}})
}

#[test]
fn parts_carry_the_weights_of_the_default_profile() {
    let cluster = cluster(&[node("a", &json!({}))]);
    let parts = with_fit(&cluster, &pod("web", &requesting("1", "2Gi")), |fit| {
        Scorer::new(fit, None).parts(&fit.feasible)
    });
    assert_eq!(parts, [(0, [300, 0, 75, 100, 0, 0, 0, 0, 0])]);
}

#[test]
fn a_tie_goes_to_the_first_name_and_the_next_copy_to_the_emptier_node() {
    let cluster = cluster(&[node("b", &json!({})), node("a", &json!({}))]);
    with_fit(&cluster, &pod("web", &requesting("1", "2Gi")), |fit| {
        let mut scorer = Scorer::new(fit, None);
        let first = scorer.best(&fit.feasible);
        assert_eq!(first, cluster.nodes.id("a"));
        scorer.place(first.unwrap());
        assert_eq!(scorer.best(&fit.feasible), cluster.nodes.id("b"));
    });
}
