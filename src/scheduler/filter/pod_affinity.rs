//! `InterPodAffinity`: the pod's own affinity and anti-affinity, and that of the pods which are already there.

use crate::{
    index::{GroupId, IndexKey, NodeSet},
    model::{Labels, Name, PodAffinityTerm, PodInfo},
    scheduler::{Constraint, ExistingPod, FilterContext, Rejections},
    work,
};

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    let spec = &context.pod.spec;
    require_peers(context, spec.required_affinity(), found);
    for (index, term) in spec.required_anti_affinity().iter().enumerate() {
        found.transient(
            Constraint::Apart(index, term),
            domains(context, &avoided(context, term), &term.topology_key),
        );
    }
    // The scheduler skips this rule unless the pod or a running one has a term that counts. A nominee's does not.
    let has_terms =
        !spec.required_affinity().is_empty() || !spec.required_anti_affinity().is_empty();
    if !context.counts_nominees
        || has_terms
        || !barred(context.without_nominees(), |_| true).is_empty()
    {
        found.transient(
            Constraint::ExistingPodsAntiAffinity,
            barred(context, |_| true),
        );
    }
}

/// The domains that other pods' anti-affinity bars, over the labels that `counts`.
pub fn barred(context: FilterContext<'_>, counts: impl Fn(&str) -> bool) -> NodeSet {
    let mut barred = NodeSet::default();
    for run in repellers(context)
        .chunk_by(|a, b| a.1 == b.1)
        .filter(|run| counts(run[0].1))
    {
        barred.add(&domains(context, run.iter().map(|(pod, _)| pod), run[0].1));
    }
    barred
}

fn require_peers<'a>(
    context: FilterContext<'a>,
    terms: &'a [PodAffinityTerm],
    found: &mut Rejections<'a>,
) {
    let Some(first) = terms.first() else { return };
    let (nodes, own) = (context.nodes(), &context.pod.metadata);
    let matches_all = |namespace: &Name, labels: &Labels| {
        terms
            .iter()
            .all(|term| own_term_selects(context, term, namespace, labels))
    };
    // Only a pod that matches every term at once counts.
    let peers = context.existing_pods(candidates(context, first), |pod| {
        matches_all(&pod.namespace, &pod.labels)
    });
    let near: Vec<_> = terms
        .iter()
        .map(|term| domains(context, &peers, &term.topology_key))
        .collect();
    // The first pod of a group that is to stay together may go anywhere.
    let placed = || peers.iter().filter(|peer| !peer.is_nominee);
    let is_in_a_domain = |term: &PodAffinityTerm| {
        placed().any(|peer| nodes.domain(peer.node, &term.topology_key).is_some())
    };
    let is_first = !terms.iter().any(is_in_a_domain) && matches_all(&own.namespace, &own.labels);
    for ((index, term), near) in terms.iter().enumerate().zip(near) {
        let unlabelled = nodes
            .all()
            .without(&nodes.labels().with_key(&term.topology_key));
        let failing = if is_first {
            unlabelled.clone()
        } else {
            nodes.all().without(&near)
        };
        found.push(Constraint::Near(index, term), failing, unlabelled);
    }
}

/// The pods that one of the pod's own terms selects.
pub fn avoided<'a>(context: FilterContext<'a>, term: &PodAffinityTerm) -> Vec<ExistingPod<'a>> {
    context.existing_pods(candidates(context, term), |pod| {
        own_term_selects(context, term, &pod.namespace, &pod.labels)
    })
}

/// The pods whose anti-affinity selects this pod, each with the label of the domain that it bars.
pub fn repellers(context: FilterContext<'_>) -> Vec<(ExistingPod<'_>, &Name)> {
    let own = &context.pod.metadata;
    let tags = own
        .labels
        .iter()
        .map(|(key, value)| IndexKey::Repels(key.clone(), value.clone()))
        .chain([IndexKey::RepelsAny]);
    let groups = context.cluster.pods.with_keys(tags);
    if groups.is_empty() && context.added().next().is_none() {
        return Vec::new();
    }
    let namespace_labels = context.cluster.objects.namespace_labels(&own.namespace);
    let repels = |pod: &PodInfo, term: &PodAffinityTerm| {
        term.selects(&own.labels) && term.covers(&pod.namespace, &own.namespace, &namespace_labels)
    };
    let pods = context.existing_pods(groups, |pod| {
        pod.anti_affinity.iter().any(|term| repels(pod, term))
    });
    let mut found = Vec::new();
    for alike in pods.chunk_by(|a, b| std::ptr::eq(a.pod, b.pod)) {
        for term in alike[0]
            .pod
            .anti_affinity
            .iter()
            .filter(|term| repels(alike[0].pod, term))
        {
            found.extend(alike.iter().map(|pod| (*pod, &term.topology_key)));
        }
    }
    found
}

fn candidates(context: FilterContext<'_>, term: &PodAffinityTerm) -> Vec<GroupId> {
    let namespaces = term.listed_namespaces(&context.pod.metadata.namespace);
    term.selector
        .as_ref()
        .map(|selector| context.cluster.pods.candidates(selector, namespaces))
        .unwrap_or_default()
}

pub fn own_term_selects(
    context: FilterContext<'_>,
    term: &PodAffinityTerm,
    namespace: &Name,
    labels: &Labels,
) -> bool {
    work::charge(1);
    term.selects(labels) && own_term_covers(context, term, namespace)
}

pub fn own_term_covers(
    context: FilterContext<'_>,
    term: &PodAffinityTerm,
    namespace: &Name,
) -> bool {
    let home = &context.pod.metadata.namespace;
    // In a new pod's terms, a selector that would match a namespace with no labels takes in every namespace.
    term.covers(home, namespace, &Labels::new())
        || term.namespace_selector.is_some()
            && term.covers(
                home,
                namespace,
                &context.cluster.objects.namespace_labels(namespace),
            )
}

/// The nodes that share a domain with any of `pods`.
fn domains<'a>(
    context: FilterContext<'_>,
    pods: impl IntoIterator<Item = &'a ExistingPod<'a>>,
    key: &str,
) -> NodeSet {
    let (mut nodes, mut of_nominees) = (NodeSet::default(), NodeSet::default());
    for pod in pods {
        if nodes.contains(pod.node) {
            continue;
        }
        match context.nodes().domain(pod.node, key) {
            Some(_) if pod.is_nominee => of_nominees.set(pod.node, true),
            Some(domain) => domain.add_to(&mut nodes),
            None => {}
        }
    }
    nodes.add(&of_nominees);
    nodes
}
