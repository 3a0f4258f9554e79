//! `PodTopologySpread`: with the pod added, a domain may hold at most `maxSkew`
//! more peers than the emptiest one. Peers are the pods that a constraint selects.

use std::borrow::Cow;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejection, Rejections};
use crate::{
    index::{NodeId, NodeSet, Nodes, PostingList},
    model::{KubeVersion, SpreadConstraint},
    scheduler::{FilterContext, SelectedPods},
    work,
};

/// A `DoNotSchedule` spread constraint that the pod would break on a node.
#[derive(Clone, Debug, PartialEq)]
pub struct SpreadViolation<'a> {
    /// The position in `spec.topologySpreadConstraints`.
    pub index: usize,
    pub constraint: &'a SpreadConstraint,
    pub kind: SpreadViolationKind,
}

/// How a node breaks a spread constraint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpreadViolationKind {
    /// The node lacks the topology key.
    MissingLabel,
    /// The node's domain would exceed `maxSkew`.
    Skew,
}

impl Failure for SpreadViolation<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::PodTopologySpread
    }

    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        Cow::Borrowed(match self.kind {
            SpreadViolationKind::MissingLabel => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            SpreadViolationKind::Skew => "node(s) didn't match pod topology spread constraints",
        })
    }

    fn obstacle(&self) -> Obstacle {
        match self.kind {
            SpreadViolationKind::MissingLabel => Obstacle::Unresolvable,
            SpreadViolationKind::Skew => Obstacle::Full,
        }
    }
}

/// Must run after the node affinity and taint filters, whose rejections it reads.
pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    let nodes = context.nodes();
    let spec = &context.pod.spec;
    if spec.required_topology_spread().next().is_none() {
        return;
    }
    let with_every_key = nodes_with_every_key(context);
    for (index, constraint) in spec.required_topology_spread() {
        let violation = |kind| {
            Constraint::TopologySpread(SpreadViolation {
                index,
                constraint,
                kind,
            })
        };
        let eligible = eligible_nodes(constraint, with_every_key.clone(), rejections.so_far());
        let labelled = nodes.labels().with_key(&constraint.topology_key);
        let unlabelled = nodes.all().difference(&labelled);
        let skewed = Skew::new(context, constraint, eligible).exceeded_on();
        rejections.add_permanent(violation(SpreadViolationKind::MissingLabel), unlabelled);
        rejections.add_transient(violation(SpreadViolationKind::Skew), skewed);
    }
}

/// A node counts for any hard constraint only if it has the topology keys of them all.
pub fn nodes_with_every_key(context: FilterContext<'_>) -> NodeSet {
    let nodes = context.nodes();
    let mut with_every_key = nodes.all().clone();
    for (_, constraint) in context.pod.spec.required_topology_spread() {
        with_every_key.intersect_with(&nodes.labels().with_key(&constraint.topology_key));
    }
    with_every_key
}

/// The number of peers in the emptiest domain, from which the skew is measured.
pub fn fewest_peers(
    context: FilterContext<'_>,
    constraint: &SpreadConstraint,
    eligible: &NodeSet,
) -> usize {
    Skew::new(context, constraint, eligible.clone())
        .lowest()
        .minimum()
}

/// Narrows `nodes` to those that count under the constraint's
/// `nodeAffinityPolicy` and `nodeTaintsPolicy`.
pub fn eligible_nodes(
    constraint: &SpreadConstraint,
    mut nodes: NodeSet,
    rejections: &[Rejection<'_>],
) -> NodeSet {
    work::charge(rejections.len());
    for rejection in rejections {
        let plugin = rejection.constraint.plugin();
        if (plugin == FilterPlugin::NodeAffinity && constraint.honors_affinity)
            || (plugin == FilterPlugin::TaintToleration && constraint.honors_taints)
        {
            nodes.subtract(&rejection.nodes);
        }
    }
    nodes
}

/// The pods that the constraint counts, on whichever nodes they are.
pub fn peers<'a>(context: FilterContext<'a>, constraint: &SpreadConstraint) -> SelectedPods<'a> {
    let Some(selector) = &constraint.selector else {
        return SelectedPods::none(context);
    };
    let selected = SelectedPods::in_own_namespace(context, selector).not_deleting();
    // Unlike elsewhere in Kubernetes, an empty selector selects no running pod.
    if selector.requirements().is_empty() {
        return selected.only_nominees();
    }
    selected
}

/// Whether a replica of the pod, once it runs, is among the constraint's peers.
pub fn counts_replicas(context: FilterContext<'_>, constraint: &SpreadConstraint) -> bool {
    constraint.selector.as_ref().is_some_and(|selector| {
        !selector.requirements().is_empty() && selector.matches(&context.pod.metadata.labels)
    })
}

/// The number of peers in each domain of a constraint, and so the nodes on which the pod would exceed
/// `maxSkew`. Empty domains are not listed, since there is one for each node when the key is the
/// hostname.
pub struct Skew<'a> {
    nodes: &'a Nodes,
    constraint: &'a SpreadConstraint,
    /// Only peers on these nodes count.
    eligible: NodeSet,
    /// 1 if the pod is one of its own peers, and otherwise 0.
    self_match: usize,
    /// By the value of the topology key.
    occupied: HashMap<&'a str, OccupiedDomain<'a>>,
    /// The eligible nodes of all the empty domains.
    in_empty_domains: NodeSet,
    /// The node of each peer that is only nominated, sorted.
    nominees: Vec<NodeId>,
}

/// A topology domain that holds at least one peer.
struct OccupiedDomain<'a> {
    nodes: &'a PostingList,
    peers: usize,
}

impl<'a> Skew<'a> {
    pub fn new(
        context: FilterContext<'a>,
        constraint: &'a SpreadConstraint,
        eligible: NodeSet,
    ) -> Self {
        let peers = peers(context, constraint);
        let nominees = peers.nominees().map(|pod| pod.node);
        let mut selector = constraint.selector.iter();
        let selects_itself =
            selector.any(|selector| selector.matches(&context.pod.metadata.labels));
        let mut skew = Self {
            nodes: context.nodes(),
            constraint,
            self_match: selects_itself.into(),
            occupied: HashMap::default(),
            in_empty_domains: eligible.clone(),
            nominees: nominees
                .filter(|node| eligible.contains(*node))
                .sorted()
                .collect(),
            eligible,
        };
        for (node, count) in peers.counts_by_node() {
            skew.add_peers(node, count as usize);
        }
        skew
    }

    /// Counts peers that run on a node.
    pub fn add_peers(&mut self, node: NodeId, peers: usize) {
        if !self.eligible.contains(node) {
            return;
        }
        let key = &self.constraint.topology_key;
        let Some(value) = self.nodes.get(node).labels.get(key) else {
            return;
        };
        if let Some(domain) = self.occupied.get_mut(value.as_str()) {
            domain.peers += peers;
        } else if let Some(nodes) = self.nodes.labels().with_value(key, value) {
            nodes.remove_from(&mut self.in_empty_domains);
            self.occupied.insert(value, OccupiedDomain { nodes, peers });
        }
    }

    /// The nodes on which the pod would exceed `maxSkew`.
    pub fn exceeded_on(&self) -> NodeSet {
        let is_skewed = |peers: usize, minimum: usize| {
            peers + self.self_match - minimum > self.constraint.max_skew
        };
        let lowest = self.lowest();
        let minimum = lowest.minimum();
        let mut skewed = NodeSet::default();
        let domains = self.occupied.values();
        domains
            .filter(|domain| is_skewed(domain.peers, minimum))
            .for_each(|domain| domain.nodes.add_to(&mut skewed));

        // Nominated pods add to a domain's count only when their own node is checked.
        let key = &self.constraint.topology_key;
        for (nominees, node) in self.nominees.iter().copied().dedup_with_count() {
            let Some(value) = self.nodes.get(node).labels.get(key) else {
                continue;
            };
            let Some(domain) = self.nodes.domain(node, key) else {
                continue;
            };
            let running = self
                .occupied
                .get(value.as_str())
                .map_or(0, |domain| domain.peers);
            let peers = running + nominees;
            let minimum = lowest.minimum_outside(domain, running).min(peers);
            skewed.set(node, is_skewed(peers, minimum));
        }
        skewed
    }

    /// Whether so many pods in a row can each have a node of `open` in whichever domain is emptiest.
    pub fn always_has_a_node(&self, open: &NodeSet, pods: usize) -> bool {
        let key = &self.constraint.topology_key;
        let domains = self.nodes.shared_domains_of(&self.eligible, key);
        self.nominees.is_empty()
            && !self
                .nodes
                .labels()
                .with_unique_value(key)
                .intersects(&self.eligible)
            && domains.len() >= self.constraint.min_domains
            && domains.iter().all(|domain| domain.count_in(open) >= pods)
    }

    fn lowest(&self) -> LowestCounts<'_> {
        work::charge(self.occupied.len());
        let counts = self.occupied.values().map(|domain| domain.peers);
        LowestCounts {
            skew: self,
            two_lowest: counts.k_smallest(2).collect(),
        }
    }
}

/// The counts from which a skew is measured.
struct LowestCounts<'a> {
    skew: &'a Skew<'a>,
    /// The two lowest counts among the occupied domains.
    two_lowest: Vec<usize>,
}

impl LowestCounts<'_> {
    /// The count of the emptiest domain. With fewer than `minDomains` domains, it is 0.
    fn minimum(&self) -> usize {
        let skew = self.skew;
        if !skew.in_empty_domains.is_empty() || skew.occupied.len() < skew.constraint.min_domains {
            return 0;
        }
        self.two_lowest.first().copied().unwrap_or(0)
    }

    /// The minimum over all domains but `domain`, which holds `peers` peers.
    fn minimum_outside(&self, domain: &PostingList, peers: usize) -> usize {
        let empty = &self.skew.in_empty_domains;
        let is_another_empty = domain.count_in(empty) < empty.len();
        let domains = self.skew.occupied.len() + usize::from(peers == 0);
        if is_another_empty || domains < self.skew.constraint.min_domains {
            return 0;
        }
        let is_the_lowest = self.two_lowest.first() == Some(&peers);
        let lowest_other = self.two_lowest.get(usize::from(is_the_lowest));
        lowest_other.copied().unwrap_or(usize::MAX)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        fixtures::{cluster, merged, running_pod},
        model::label,
        scheduler::tests::{
            Permanent, Transient, assert_rejects, node_in_zone, of_app, plain_node,
        },
    };

    const SKEW: &str = "node(s) didn't match pod topology spread constraints";

    /// A pod of the app `web` that spreads over zones, with `changes` to its constraint.
    fn spreading(changes: &Value) -> Value {
        let constraint = json!({
            "topologyKey": label::ZONE,
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "web"}},
        });
        let spec = json!({"topologySpreadConstraints": [merged(constraint, changes)]});
        merged(of_app("web"), &json!({"spec": spec}))
    }

    #[test]
    fn a_domain_that_would_exceed_max_skew_is_transient() {
        let both = vec![("a", Transient, SKEW), ("b", Transient, SKEW)];
        for (peers_on, changes, expected) in [
            (vec!["a"], json!({}), vec![("a", Transient, SKEW)]),
            (vec!["a"], json!({"maxSkew": 2}), vec![]),
            (
                vec!["a"],
                json!({"whenUnsatisfiable": "ScheduleAnyway"}),
                vec![],
            ),
            (vec!["a", "b"], json!({}), vec![]),
            (vec!["a", "b"], json!({"minDomains": 3}), both),
        ] {
            let mut objects = vec![node_in_zone("a", "a"), node_in_zone("b", "b")];
            for node in peers_on {
                objects.push(running_pod(node, node, &of_app("web")));
            }
            assert_rejects(&cluster(&objects), &spreading(&changes), &expected);
        }
    }

    #[test]
    fn a_node_without_the_key_is_permanent_and_is_no_empty_domain() {
        let peer = running_pod("old", "a", &of_app("web"));
        let cluster = cluster(&[node_in_zone("a", "a"), plain_node("none"), peer]);
        let reason = format!("{SKEW} (missing required label)");
        assert_rejects(
            &cluster,
            &spreading(&json!({})),
            &[("none", Permanent, &reason)],
        );
    }

    #[test]
    fn a_domain_that_the_pod_does_not_select_counts_only_if_the_policy_ignores_affinity() {
        let peer = running_pod("old", "a", &of_app("web"));
        let cluster = cluster(&[node_in_zone("a", "a"), node_in_zone("b", "b"), peer]);
        let selector = json!({"spec": {"nodeSelector": {label::ZONE: "a"}}});
        let unselected = (
            "b",
            Permanent,
            "node(s) didn't match Pod's node affinity/selector",
        );
        for (policy, expected) in [
            ("Honor", vec![unselected]),
            ("Ignore", vec![("a", Transient, SKEW), unselected]),
        ] {
            let changes = spreading(&json!({"nodeAffinityPolicy": policy}));
            assert_rejects(&cluster, &merged(changes, &selector), &expected);
        }
    }
}
