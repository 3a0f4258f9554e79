//! `InterPodAffinity`: the pod's required affinity and anti-affinity, and the
//! required anti-affinity of the existing pods.

use std::{borrow::Cow, cell::LazyCell};

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    index::{IndexKey, Namespaces, NodeSet, Nodes},
    model::{Feature, KubeVersion, LabelSelector, Labels, Name, PodAffinityTerm, PodInfo, label},
    scheduler::{ExistingPod, FilterContext, SelectedPods},
    work,
};

/// The rule that the pod would break on a node. `index` is the term's position in its list.
#[derive(Clone, Debug, PartialEq)]
pub enum PodAffinityViolation<'a> {
    /// The node's domain has no pod that the pod's affinity selects.
    Affinity {
        index: usize,
        term: &'a PodAffinityTerm,
    },
    /// The node's domain has a pod that the pod's anti-affinity selects.
    AntiAffinity {
        index: usize,
        term: &'a PodAffinityTerm,
    },
    /// The node's domain has a pod whose anti-affinity selects this pod.
    ExistingPodsAntiAffinity,
}

/// An existing pod that keeps the pod out of its domain for one topology key.
#[derive(Clone, Copy)]
pub struct ConflictingPod<'a> {
    pub existing: ExistingPod<'a>,
    pub topology_key: &'a Name,
}

impl Failure for PodAffinityViolation<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::InterPodAffinity
    }

    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Affinity { .. } => "node(s) didn't match pod affinity rules",
            Self::AntiAffinity { .. } => "node(s) didn't match pod anti-affinity rules",
            Self::ExistingPodsAntiAffinity => {
                "node(s) didn't satisfy existing pods anti-affinity rules"
            }
        })
    }

    fn obstacle(&self) -> Obstacle {
        match self {
            Self::Affinity { .. } => Obstacle::Unresolvable,
            Self::AntiAffinity { term, .. } if term.topology_key != label::HOSTNAME => {
                Obstacle::ConflictBeyondNode
            }
            Self::AntiAffinity { .. } | Self::ExistingPodsAntiAffinity => Obstacle::ConflictOnNode,
        }
    }
}

pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    check_affinity(context, rejections);
    check_anti_affinity(context, rejections);
    check_existing_pods_anti_affinity(context, rejections);
}

fn check_affinity<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    let nodes = context.nodes();
    let terms = context.pod.spec.required_pod_affinity();
    // Only a pod that matches every term at once counts.
    let selected = terms.iter().map(|term| pods_selected_by(context, term));
    let Some(peers) = selected.reduce(|all, next| all.intersection(&next)) else {
        return;
    };
    let peers = OccupiedNodes::by(&peers);
    let is_in_a_domain = |term: &PodAffinityTerm| {
        let labelled = nodes.labels().with_key(&term.topology_key);
        labelled.intersects(&peers.bound)
    };
    // The first pod of a group that selects itself may go to any domain.
    let is_first_of_group = !terms.iter().any(is_in_a_domain)
        && terms.iter().all(|term| selects_own_pod(context, term));

    for (index, term) in terms.iter().enumerate() {
        let key = &term.topology_key;
        let unlabelled = nodes.all().difference(&nodes.labels().with_key(key));
        let failing = if is_first_of_group {
            unlabelled.clone()
        } else {
            nodes.all().difference(&peers.domains(nodes, key))
        };
        let violation = PodAffinityViolation::Affinity { index, term };
        rejections.add(Constraint::PodAffinity(violation), failing, unlabelled);
    }
}

fn check_anti_affinity<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    for (index, term) in context
        .pod
        .spec
        .required_pod_anti_affinity()
        .iter()
        .enumerate()
    {
        let selected = OccupiedNodes::by(&pods_selected_by(context, term));
        let occupied = selected.domains(context.nodes(), &term.topology_key);
        let violation = PodAffinityViolation::AntiAffinity { index, term };
        rejections.add_transient(Constraint::PodAffinity(violation), occupied);
    }
}

fn check_existing_pods_anti_affinity<'a>(
    context: FilterContext<'a>,
    rejections: &mut Rejections<'a>,
) {
    if context.includes_nominated_pods && scheduler_skips_plugin(context) {
        return;
    }
    let violation = PodAffinityViolation::ExistingPodsAntiAffinity;
    rejections.add_transient(
        Constraint::PodAffinity(violation),
        repelled_from(context, |_| true),
    );
}

/// The scheduler skips the plugin unless the pod has a required term, or a
/// running pod repels it. The terms of a nominated pod alone do not make it run.
fn scheduler_skips_plugin(context: FilterContext<'_>) -> bool {
    let spec = &context.pod.spec;
    spec.required_pod_affinity().is_empty()
        && spec.required_pod_anti_affinity().is_empty()
        && repelled_from(context.without_nominees(), |_| true).is_empty()
}

/// The nodes that existing pods' anti-affinity keeps the pod off, by the terms
/// whose topology key passes `counts_key`.
pub(in crate::scheduler) fn repelled_from(
    context: FilterContext<'_>,
    counts_key: impl Fn(&str) -> bool,
) -> NodeSet {
    let mut repelled = NodeSet::default();
    let repelling = repelling_pods(context);
    for same_key in repelling.chunk_by(|a, b| a.topology_key == b.topology_key) {
        let key = same_key[0].topology_key;
        if counts_key(key) {
            let pods = same_key.iter().map(|conflicting| conflicting.existing);
            repelled.union_with(
                &pods
                    .collect::<OccupiedNodes>()
                    .domains(context.nodes(), key),
            );
        }
    }
    repelled
}

/// The existing pods whose anti-affinity selects this pod, once for each such term.
pub fn repelling_pods(context: FilterContext<'_>) -> Vec<ConflictingPod<'_>> {
    let own = &context.pod.metadata;
    let index_keys = own
        .labels
        .iter()
        .map(|(key, value)| IndexKey::AntiAffinityFor(key.clone(), value.clone()))
        .chain([IndexKey::AntiAffinityForAny]);
    let namespace_labels =
        LazyCell::new(|| context.cluster.objects.namespace_labels(&own.namespace));
    let repels = |pod: &PodInfo, term: &PodAffinityTerm| {
        term.selects(&own.labels)
            && term.applies_to_namespace(&pod.namespace, &own.namespace, &namespace_labels)
    };
    let pods = context.existing_pods(index_keys, |pod| {
        pod.anti_affinity.iter().any(|term| repels(pod, term))
    });

    let mut repelling = Vec::new();
    // Replicas share one `PodInfo`, so their terms are tested only once.
    for replicas in pods.chunk_by(|a, b| std::ptr::eq(a.pod, b.pod)) {
        let info = replicas[0].pod;
        for term in &info.anti_affinity {
            if repels(info, term) {
                repelling.extend(replicas.iter().map(|replica| ConflictingPod {
                    existing: *replica,
                    topology_key: &term.topology_key,
                }));
            }
        }
    }
    repelling
}

/// The existing pods that one of the pod's own terms selects. A term with no selector selects none.
pub fn pods_selected_by<'a>(
    context: FilterContext<'a>,
    term: &PodAffinityTerm,
) -> SelectedPods<'a> {
    let Some(selector) = &term.selector else {
        return SelectedPods::none(context);
    };
    let covers = |namespace: &Name| own_term_covers(context, term, namespace);
    let namespaces = match term.listed_namespaces(&context.pod.metadata.namespace) {
        Some(listed) => Namespaces::Listed(listed),
        None if term.namespace_selector == Some(LabelSelector::default()) => Namespaces::All,
        None => Namespaces::Matching(&covers),
    };
    SelectedPods::by(context, selector, namespaces)
}

/// Whether one of the pod's terms selects the pod itself, and so its replicas.
pub(in crate::scheduler) fn selects_own_pod(
    context: FilterContext<'_>,
    term: &PodAffinityTerm,
) -> bool {
    let own = &context.pod.metadata;
    own_term_selects(context, term, &own.namespace, &own.labels)
}

/// Whether one of the pod's terms selects a pod with this namespace and these labels.
pub fn own_term_selects(
    context: FilterContext<'_>,
    term: &PodAffinityTerm,
    namespace: &Name,
    labels: &Labels,
) -> bool {
    work::charge(1);
    term.selects(labels) && own_term_covers(context, term, namespace)
}

/// Whether one of the pod's terms applies to a namespace.
pub(in crate::scheduler) fn own_term_covers(
    context: FilterContext<'_>,
    term: &PodAffinityTerm,
    namespace: &Name,
) -> bool {
    let own_namespace = &context.pod.metadata.namespace;
    // Without a namespace selector, the labels play no part and need not be looked up.
    let covers_unlabelled = || term.applies_to_namespace(own_namespace, namespace, &Labels::new());
    if term.namespace_selector.is_none() {
        return covers_unlabelled();
    }
    if context.version().has(Feature::NamespaceSelectorBug) && covers_unlabelled() {
        return true;
    }
    let namespace_labels = context.cluster.objects.namespace_labels(namespace);
    term.applies_to_namespace(own_namespace, namespace, &namespace_labels)
}

/// The nodes that some pods are on.
#[derive(Default)]
struct OccupiedNodes {
    bound: NodeSet,
    nominated: NodeSet,
}

impl OccupiedNodes {
    fn by(pods: &SelectedPods<'_>) -> Self {
        Self {
            bound: pods.nodes(),
            nominated: pods.nominees().map(|pod| pod.node).collect(),
        }
    }

    /// The nodes that share a domain with any of the pods. A nominated pod counts for its node alone.
    fn domains(&self, nodes: &Nodes, topology_key: &str) -> NodeSet {
        let mut in_domains = nodes.in_domains_of(&self.bound, topology_key);
        if !self.nominated.is_empty() {
            let labelled = nodes.labels().with_key(topology_key);
            in_domains.union_with(&labelled.intersection(&self.nominated));
        }
        in_domains
    }
}

impl<'a> FromIterator<ExistingPod<'a>> for OccupiedNodes {
    fn from_iter<I: IntoIterator<Item = ExistingPod<'a>>>(pods: I) -> Self {
        let mut occupied = Self::default();
        for pod in pods {
            if pod.is_nominee {
                occupied.nominated.set(pod.node, true);
            } else {
                occupied.bound.set(pod.node, true);
            }
        }
        occupied
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        fixtures::{cluster, merged, running_pod},
        index::Cluster,
        model::label,
        scheduler::tests::{
            Permanent, Transient, assert_rejects, node_in_zone, of_app, plain_node,
        },
    };

    /// Two nodes in one zone, one in another and one in none, with a pod on `a1`.
    fn cluster_with(old: &Value) -> Cluster {
        cluster(&[
            node_in_zone("a1", "a"),
            node_in_zone("a2", "a"),
            node_in_zone("b1", "b"),
            plain_node("none"),
            running_pod("old", "a1", old),
        ])
    }

    /// A pod of the app `web`, with one required term in `list`.
    fn web_with_term(list: &str, app: &str, key: &str) -> Value {
        let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        merged(
            of_app("web"),
            &json!({"spec": {"affinity": {list: required}}}),
        )
    }

    #[test]
    fn affinity_waits_for_a_peer_but_can_never_use_a_node_without_the_key() {
        const REASON: &str = "node(s) didn't match pod affinity rules";
        let cluster = cluster_with(&of_app("db"));
        for (app, waiting) in [
            ("db", vec!["b1"]),
            ("absent", vec!["a1", "a2", "b1"]),
            // The first pod of a group that selects itself may go to any zone.
            ("web", vec![]),
        ] {
            let mut expected: Vec<_> = waiting
                .iter()
                .map(|node| (*node, Transient, REASON))
                .collect();
            expected.push(("none", Permanent, REASON));
            assert_rejects(
                &cluster,
                &web_with_term("podAffinity", app, label::ZONE),
                &expected,
            );
        }
    }

    #[test]
    fn anti_affinity_rejects_the_domain_of_a_selected_pod_for_now() {
        const REASON: &str = "node(s) didn't match pod anti-affinity rules";
        let cluster = cluster_with(&of_app("db"));
        for (app, key, expected) in [
            ("db", label::HOSTNAME, vec![("a1", Transient, REASON)]),
            (
                "db",
                label::ZONE,
                vec![("a1", Transient, REASON), ("a2", Transient, REASON)],
            ),
            ("absent", label::ZONE, vec![]),
        ] {
            assert_rejects(
                &cluster,
                &web_with_term("podAntiAffinity", app, key),
                &expected,
            );
        }
    }

    #[test]
    fn an_existing_pod_repels_only_the_pods_that_it_selects_in_its_namespace() {
        const REASON: &str = "node(s) didn't satisfy existing pods anti-affinity rules";
        let cluster = cluster_with(&web_with_term("podAntiAffinity", "db", label::ZONE));
        let elsewhere = merged(of_app("db"), &json!({"metadata": {"namespace": "other"}}));
        for (changes, expected) in [
            (
                of_app("db"),
                vec![("a1", Transient, REASON), ("a2", Transient, REASON)],
            ),
            (of_app("cache"), vec![]),
            (elsewhere, vec![]),
        ] {
            assert_rejects(&cluster, &changes, &expected);
        }
    }
}
