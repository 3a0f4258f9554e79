//! `PodTopologySpread`: with the pod there, a domain may hold at most `maxSkew` more peers than the emptiest one.

use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    index::{NodeId, NodeSet, Posting},
    model::{LabelSelector, PodInfo, SpreadConstraint},
    scheduler::{Constraint, FilterContext, FilterPlugin, Rejection, Rejections},
    work,
};

/// Runs after the node affinity rule, whose rejections it reads.
pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    let (nodes, spec) = (context.nodes(), &context.pod.spec);
    let mut with_every_key = None;
    for (index, constraint) in spec.hard_spread() {
        let counted = with_every_key
            .get_or_insert_with(|| {
                spec.hard_spread()
                    .fold(nodes.all().clone(), |left, (_, one)| {
                        left.and(&nodes.labels().with_key(&one.topology_key))
                    })
            })
            .clone();
        let counted = taking_part(constraint, counted, &found.0);
        found.permanent(
            Constraint::SpreadLabel(index, constraint),
            nodes
                .all()
                .without(&nodes.labels().with_key(&constraint.topology_key)),
        );
        found.transient(
            Constraint::Skew(index, constraint),
            skewed(context, constraint, &counted),
        );
    }
}

/// Those of `nodes` that the constraint's policies let count.
pub fn taking_part(
    constraint: &SpreadConstraint,
    mut nodes: NodeSet,
    rejections: &[Rejection<'_>],
) -> NodeSet {
    work::charge(rejections.len());
    for rejection in rejections {
        let rule = rejection.constraint.plugin();
        if rule == FilterPlugin::NodeAffinity && constraint.honors_affinity
            || rule == FilterPlugin::Taints && constraint.honors_taints
        {
            nodes.remove(&rejection.nodes);
        }
    }
    nodes
}

/// The node of each pod that the constraint counts, nominees aside.
pub fn peers(context: FilterContext<'_>, constraint: &SpreadConstraint) -> Vec<NodeId> {
    // Here, unlike everywhere else, an empty selector counts no pod. Only nominees escape that rule.
    let Some(selector) = constraint
        .selector
        .as_ref()
        .filter(|selector| !selector.requirements().is_empty())
    else {
        return Vec::new();
    };
    let namespace = &context.pod.metadata.namespace;
    let groups = context
        .cluster
        .pods
        .candidates(selector, Some(std::slice::from_ref(namespace)));
    let peers = context
        .without_nominees()
        .existing_pods(groups, |pod| is_peer(context, selector, pod));
    peers.iter().map(|peer| peer.node).collect()
}

fn is_peer(context: FilterContext<'_>, selector: &LabelSelector, pod: &PodInfo) -> bool {
    !pod.deleting
        && pod.namespace == context.pod.metadata.namespace
        && selector.matches(&pod.labels)
}

/// `counted` are the nodes that take part.
fn skewed(context: FilterContext<'_>, constraint: &SpreadConstraint, counted: &NodeSet) -> NodeSet {
    let (nodes, key) = (context.nodes(), constraint.topology_key.as_str());
    let Some(selector) = &constraint.selector else {
        return NodeSet::default();
    };
    let itself = usize::from(selector.matches(&context.pod.metadata.labels));
    let is_skewed = |count: usize, least: usize| count + itself - least > constraint.max_skew;
    let domains = PeerCounts::of(context, constraint, counted);

    let least = domains.least();
    let too_full = domains
        .occupied
        .values()
        .filter(|(_, count)| is_skewed(*count, least));
    let mut skewed = union(too_full.map(|(domain, _)| *domain));

    // Each nominee counts for its own node alone. Those of one node come together.
    let nominees = context
        .nominees()
        .filter(|(node, pod)| counted.contains(*node) && is_peer(context, selector, pod));
    for (added, node) in nominees.map(|(node, _)| node).dedup_with_count() {
        let Some((value, domain)) = nodes.get(node).labels.get(key).zip(nodes.domain(node, key))
        else {
            continue;
        };
        let before = domains
            .occupied
            .get(value.as_str())
            .map_or(0, |(_, count)| *count);
        skewed.set(
            node,
            is_skewed(
                before + added,
                domains.least_beside(domain, before).min(before + added),
            ),
        );
    }
    skewed
}

fn union<'a>(domains: impl Iterator<Item = &'a Posting>) -> NodeSet {
    let mut nodes = NodeSet::default();
    for domain in domains {
        domain.add_to(&mut nodes);
    }
    nodes
}

/// The peers in each domain of a constraint.
struct PeerCounts<'a> {
    /// By the label's value: the domain's nodes, and its peers.
    occupied: HashMap<&'a str, (&'a Posting, usize)>,
    /// The two lowest numbers of peers among those.
    fewest: Vec<usize>,
    /// The counted nodes of all other domains.
    empty: NodeSet,
    min_domains: usize,
}

impl<'a> PeerCounts<'a> {
    fn of(context: FilterContext<'a>, constraint: &SpreadConstraint, counted: &NodeSet) -> Self {
        let (nodes, key) = (context.nodes(), constraint.topology_key.as_str());
        let mut counts: HashMap<&str, usize> = HashMap::default();
        for peer in peers(context, constraint)
            .into_iter()
            .filter(|peer| counted.contains(*peer))
        {
            nodes
                .get(peer)
                .labels
                .get(key)
                .inspect(|value| *counts.entry(value.as_str()).or_default() += 1);
        }
        let with_nodes =
            |(value, count)| Some((value, (nodes.labels().with_value(key, value)?, count)));
        let occupied: HashMap<_, _> = counts.into_iter().filter_map(with_nodes).collect();
        let with_peers = union(occupied.values().map(|(domain, _)| *domain));
        let fewest = occupied
            .values()
            .map(|(_, count)| *count)
            .k_smallest(2)
            .collect();
        Self {
            occupied,
            fewest,
            empty: counted.without(&with_peers),
            min_domains: constraint.min_domains,
        }
    }

    /// With too few domains, the scheduler counts from 0.
    fn least(&self) -> usize {
        let has_empty_domain = !self.empty.is_empty() || self.occupied.len() < self.min_domains;
        self.fewest
            .first()
            .copied()
            .filter(|_| !has_empty_domain)
            .unwrap_or(0)
    }

    /// The same for all the domains but one, which has so many peers.
    fn least_beside(&self, domain: &Posting, peers: usize) -> usize {
        let domains = self.occupied.len() + usize::from(peers == 0);
        if domain.count_in(&self.empty) < self.empty.len() || domains < self.min_domains {
            return 0;
        }
        let is_the_least = self.fewest.first() == Some(&peers);
        self.fewest
            .get(usize::from(is_the_least))
            .copied()
            .unwrap_or(usize::MAX)
    }
}
