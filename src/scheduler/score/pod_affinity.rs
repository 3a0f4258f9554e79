//! `InterPodAffinity`: the pod's preferred terms about other pods, and their terms about it.
//!
//! Each time a term selects a pod, the term's weight is added to every node in the topology domain
//! of the existing pod. An anti-affinity term has a negative weight. The sums are then scaled so
//! that the lowest scores 0 and the highest 100: sums of -10, 0 and 30 score 0, 25 and 100.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and truncates"
)]

use std::collections::BTreeMap;

use super::{
    MAX_NODE_SCORE, Partition, ScorePlugin, ScoreSink,
    normalize::{ScoreRange, cached, raw_scores},
};
use crate::{
    index::{IndexKey, NodeId, Nodes},
    model::{Labels, Metadata, Name, PodAffinityTerm, PodInfo},
    scheduler::{FilterContext, filter::pod_affinity},
    work,
};

/// The `InterPodAffinity` score for one pod.
pub struct PodAffinityScorer<'a> {
    nodes: &'a Nodes,
    /// The sum of weights, by node id. It is empty until some term has selected a pod.
    sums: Vec<i64>,
    /// The weight that a placed copy of the pod adds to its domain, by topology key.
    copy_weights: BTreeMap<Name, i64>,
}

impl<'a> PodAffinityScorer<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let metadata = &context.pod.metadata;
        let incoming = IncomingPod {
            metadata,
            namespace_labels: &context
                .cluster
                .objects
                .namespace_labels(&metadata.namespace),
        };
        let mut weights = DomainWeights {
            nodes: context.nodes(),
            by_label: BTreeMap::new(),
        };
        weights.add_terms_of_incoming_pod(context);
        weights.add_terms_of_existing_pods(context, incoming);

        let mut sums = Vec::new();
        for ((topology_key, _), domain) in weights.by_label {
            add_to_domain(
                &mut sums,
                context.nodes(),
                domain.member,
                &topology_key,
                domain.weight,
            );
        }
        Self {
            nodes: context.nodes(),
            sums,
            copy_weights: copy_weights(context, incoming),
        }
    }

    pub fn place(&mut self, node: NodeId) {
        for (topology_key, weight) in &self.copy_weights {
            add_to_domain(&mut self.sums, self.nodes, node, topology_key, *weight);
        }
    }

    /// Nodes stay alike only if the same copies add to their sums. Those that are alone in their
    /// domain gain only from their own copies.
    pub fn split(&self, classes: &mut Partition) {
        classes.split_by_table(&self.sums);
        for key in self.copy_weights.keys() {
            let mut domain_of_node = vec![0; self.nodes.id_bound()];
            for node in self.nodes.labels().with_unique_value(key).iter() {
                domain_of_node[node] = -1;
            }
            let domains = self.nodes.shared_domains_of(self.nodes.all(), key);
            for (number, domain) in (1..).zip(domains) {
                for node in domain.to_set().iter() {
                    domain_of_node[node] = number;
                }
            }
            classes.split_by_table(&domain_of_node);
        }
    }

    pub fn score(&self, nodes: &[NodeId], sink: &mut impl ScoreSink) {
        let ScoreRange { min, max } = ScoreRange::of(raw_scores(&self.sums, nodes));
        if min >= max {
            return;
        }
        let mut normalize = cached(|sum| {
            let fraction = (sum - min) as f64 / (max - min) as f64;
            (MAX_NODE_SCORE as f64 * fraction) as i64
        });
        for (position, node) in nodes.iter().enumerate() {
            let score = normalize(self.sums[*node]);
            sink.record(ScorePlugin::InterPodAffinity, position, score);
        }
    }
}

/// The pod that is being scored, as other pods' terms see it.
#[derive(Clone, Copy)]
struct IncomingPod<'a> {
    metadata: &'a Metadata,
    namespace_labels: &'a Labels,
}

impl IncomingPod<'_> {
    /// `term_namespace` is the namespace of the pod that has the term.
    fn is_selected_by(self, term: &PodAffinityTerm, term_namespace: &Name) -> bool {
        term.selects(&self.metadata.labels)
            && term.applies_to_namespace(
                term_namespace,
                &self.metadata.namespace,
                self.namespace_labels,
            )
    }

    fn is_selected_by_any_term_of(self, pod: &PodInfo) -> bool {
        let mut terms = pod.scoring_terms.iter();
        terms.any(|weighted| self.is_selected_by(&weighted.term, &pod.namespace))
    }
}

/// Weights summed by topology domain, so that the nodes of each domain are visited only once.
struct DomainWeights<'a> {
    nodes: &'a Nodes,
    /// The domains by topology key and value.
    by_label: BTreeMap<(Name, &'a Name), DomainWeight>,
}

struct DomainWeight {
    /// Any one node of the domain.
    member: NodeId,
    weight: i64,
}

impl DomainWeights<'_> {
    fn add_terms_of_incoming_pod(&mut self, context: FilterContext<'_>) {
        for (weight, term) in context.pod.spec.preferred_pod_terms() {
            for (node, pods) in pod_affinity::pods_selected_by(context, term).counts_by_node() {
                self.add(
                    node,
                    &term.topology_key,
                    i64::from(weight) * i64::from(pods),
                );
            }
        }
    }

    fn add_terms_of_existing_pods(&mut self, context: FilterContext<'_>, incoming: IncomingPod) {
        let labels = context.pod.metadata.labels.iter();
        let keys = labels
            .map(|(key, value)| IndexKey::ScoringTermFor(key.clone(), value.clone()))
            .chain([IndexKey::ScoringTermForAny]);
        let selects_incoming = |pod: &PodInfo| incoming.is_selected_by_any_term_of(pod);
        for existing in context.existing_pods(keys, selects_incoming) {
            for weighted in &existing.pod.scoring_terms {
                if incoming.is_selected_by(&weighted.term, &existing.pod.namespace) {
                    self.add(
                        existing.node,
                        &weighted.term.topology_key,
                        weighted.weight.into(),
                    );
                }
            }
        }
    }

    /// A node that lacks the topology key is in no domain, and adds nothing.
    fn add(&mut self, node: NodeId, topology_key: &Name, weight: i64) {
        let Some(value) = self.nodes.get(node).labels.get(topology_key) else {
            return;
        };
        work::charge(12);
        let entry = self.by_label.entry((topology_key.clone(), value));
        let domain = entry.or_insert(DomainWeight {
            member: node,
            weight: 0,
        });
        domain.weight += weight;
    }
}

/// What a placed copy adds for the next copy, by topology key. A preferred term that selects the
/// pod itself counts twice: once as the incoming pod's term, and once as an existing pod's.
fn copy_weights(context: FilterContext<'_>, incoming: IncomingPod) -> BTreeMap<Name, i64> {
    let Metadata {
        namespace, labels, ..
    } = incoming.metadata;
    let mut weights = BTreeMap::new();
    for (weight, term) in context.pod.spec.preferred_pod_terms() {
        if pod_affinity::own_term_selects(context, term, namespace, labels) {
            *weights.entry(term.topology_key.clone()).or_default() += i64::from(weight);
        }
    }
    for weighted in PodInfo::of(context.pod, context.version()).scoring_terms {
        if incoming.is_selected_by(&weighted.term, namespace) {
            *weights.entry(weighted.term.topology_key).or_default() += i64::from(weighted.weight);
        }
    }
    weights
}

/// Adds `weight` to every node that has the same value as `member` for the topology key.
fn add_to_domain(
    sums: &mut Vec<i64>,
    nodes: &Nodes,
    member: NodeId,
    topology_key: &str,
    weight: i64,
) {
    let Some(domain) = nodes.domain(member, topology_key) else {
        return;
    };
    sums.resize(nodes.id_bound(), 0);
    for node in domain.to_set().iter() {
        sums[node] += weight;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::{
        ScorePlugin::InterPodAffinity,
        tests::{labelled_app, node_in_zone, scores, scores_after_placing},
    };
    use crate::{
        fixtures::{merged, pod, running_pod},
        model::label,
    };

    /// The changes that give a pod one preferred term about the zones of an app's pods.
    fn preferring(side: &str, weight: i32, app: &str) -> Value {
        let selector = json!({"matchLabels": {"app": app}});
        let term = json!({"topologyKey": label::ZONE, "labelSelector": selector});
        let terms = json!([{"weight": weight, "podAffinityTerm": term}]);
        let affinity = json!({side: {"preferredDuringSchedulingIgnoredDuringExecution": terms}});
        json!({"spec": {"affinity": affinity}})
    }

    fn web(changes: &Value) -> Value {
        merged(pod("web", &labelled_app("web")), changes)
    }

    #[test]
    fn terms_count_in_both_directions_and_over_the_whole_domain() {
        let objects = [
            node_in_zone("a", "1"),
            node_in_zone("b", "2"),
            node_in_zone("c", "3"),
            node_in_zone("d", "3"),
            running_pod("batch", "a", &preferring("podAntiAffinity", 10, "web")),
            running_pod("cache", "c", &labelled_app("cache")),
        ];
        let pod = web(&preferring("podAffinity", 30, "cache"));
        assert_eq!(scores(InterPodAffinity, &objects, &pod), [0, 25, 100, 100]);
    }

    #[test]
    fn a_placed_copy_counts_as_both_the_selecting_and_the_selected_pod() {
        let objects = [
            node_in_zone("a", "1"),
            node_in_zone("b", "2"),
            node_in_zone("c", "3"),
            running_pod("old", "b", &labelled_app("web")),
        ];
        let pod = web(&preferring("podAntiAffinity", 10, "web"));
        // The sums are -20, -10 and 0.
        let scores = scores_after_placing(InterPodAffinity, &objects, &pod, &["a"]);
        assert_eq!(scores, [0, 50, 100]);
    }

    #[test]
    fn equal_sums_score_zero() {
        let objects = [
            node_in_zone("a", "1"),
            node_in_zone("b", "1"),
            running_pod("cache", "a", &labelled_app("cache")),
        ];
        let pod = web(&preferring("podAffinity", 30, "cache"));
        assert_eq!(scores(InterPodAffinity, &objects, &pod), [0, 0]);
    }
}
