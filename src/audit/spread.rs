//! Finds replicas that are crowded together against a hard spread constraint, or
//! against a preferred spread where one of them could move to a better place.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;

use super::{candidate, violations::RunningReplica};
use crate::{
    decide::{Evaluator, NodeSearch, Verdict},
    diagnostic::{Code, Diagnostic, Fix, Severity},
    index::{NodeId, NodeSet, Nodes},
    model::{Name, PodHealth, PodRecord},
    scheduler::{FilterContext, Spread},
    work,
};

/// A replica may be held in place, by a volume for one. Each try runs all the filters.
const MAX_REPLICAS_TRIED: usize = 8;

/// A replica that would be better off in another topology domain.
pub struct CrowdedReplica<'a> {
    pub pod: &'a PodRecord,
    /// How many replicas share its domain, itself included.
    peers: usize,
    is_hard: bool,
    /// The nodes on which it would improve the spread.
    pub better_nodes: NodeSet,
    pub violation: Diagnostic,
}

/// Of the crowded replicas of one template, the one with the most peers in its
/// domain. A hard constraint comes before any preference.
pub fn most_crowded<'a>(
    evaluator: Evaluator<'_>,
    context: FilterContext<'_>,
    replicas: &[RunningReplica<'a>],
    ready_nodes: &NodeSet,
) -> Option<CrowdedReplica<'a>> {
    let mut levels = Vec::new();
    for spread in context.spreads() {
        levels.push(PeersByDomain::new(spread, context.nodes()));
    }
    let search = CrowdingSearch {
        evaluator,
        context,
        levels: &levels,
        ready_nodes,
    };
    // On a tie `max_by_key` returns the last, which is the narrower level.
    levels
        .iter()
        .filter_map(|level| search.crowded_on(level, replicas))
        .max_by_key(|crowded| (crowded.is_hard, crowded.peers))
}

/// Keeps one replica for each workload. Each pod of a StatefulSet has a template
/// of its own, and would otherwise repeat the advice.
pub fn worst_of_each_workload(
    mut replicas: Vec<CrowdedReplica<'_>>,
) -> impl Iterator<Item = CrowdedReplica<'_>> {
    replicas.sort_by_key(|crowded| Reverse((crowded.is_hard, crowded.peers, &crowded.pod.name)));
    replicas
        .into_iter()
        .unique_by(|crowded| (crowded.pod.namespace(), crowded.pod.workload()))
}

/// Looks for a better place for the replicas of one template.
struct CrowdingSearch<'a> {
    evaluator: Evaluator<'a>,
    context: FilterContext<'a>,
    /// One entry for each topology key that the template spreads over.
    levels: &'a [PeersByDomain<'a>],
    ready_nodes: &'a NodeSet,
}

impl CrowdingSearch<'_> {
    /// A replica of the fullest domain on this level, if that breaks a hard constraint
    /// or a better node fits it.
    fn crowded_on<'p>(
        &self,
        level: &PeersByDomain<'_>,
        replicas: &[RunningReplica<'p>],
    ) -> Option<CrowdedReplica<'p>> {
        let crowded = self.crowded_replicas(level, replicas);
        let mut tried = crowded.iter().take(MAX_REPLICAS_TRIED);
        let movable = tried.find_map(|replica| {
            let destination =
                self.schedule(replica.pod, &self.better_nodes(level, replica.node))?;
            Some((*replica, destination))
        });
        let (replica, destination) = movable.unzip();
        let RunningReplica { pod, node } = replica.or(crowded.first().copied())?;
        let peers = level.peers_near(node);
        let is_hard = level.spread.hard_minimum.is_some();
        let better_nodes = self.better_nodes(level, node);
        let fix = match destination {
            Some(destination) if is_hard && pod.template.pod.metadata.controller.is_none() => {
                format!("One of them could move to {destination}.")
            }
            Some(destination) if is_hard => {
                format!("One of them could move to {destination}; --rebalance plans that.")
            }
            Some(destination) => {
                format!("This is only advice. One of them could move to {destination}.")
            }
            None if is_hard => "No emptier domain can take one of them now.".into(),
            None => return None,
        };
        let (severity, against) = match level.spread.hard_minimum {
            Some(minimum) => {
                let skew = level.spread.skew;
                (
                    Severity::Warning,
                    format!("maxSkew {skew} from the emptiest, which has {minimum}"),
                )
            }
            None => (Severity::Advisory, "their soft spread".into()),
        };
        let message = format!(
            "has bunched up: {peers} of {} replicas share {} {}, against {against}",
            level.spread.peers.len(),
            self.evaluator.config.level_name(level.spread.label),
            level.domain_of(node)?,
        );
        Some(CrowdedReplica {
            pod,
            peers,
            is_hard,
            better_nodes,
            violation: Diagnostic::new(Code::Spread, severity, message).with_fix(Fix::Line(fix)),
        })
    }

    /// The replicas of the domains that are too full, with the best one to move first. That is the
    /// one whose move helps the other levels too, and then the one that is missed least.
    fn crowded_replicas<'p>(
        &self,
        level: &PeersByDomain<'_>,
        replicas: &[RunningReplica<'p>],
    ) -> Vec<RunningReplica<'p>> {
        let most_peers = level.spread.hard_minimum.unwrap_or(0) + level.spread.skew;
        let mut crowded = replicas.to_vec();
        crowded.retain(|replica| level.peers_near(replica.node) > most_peers);
        work::charge_sorting(crowded.len());
        crowded.sort_by_cached_key(|&RunningReplica { pod, node }| {
            let on_all_levels: usize = self.levels.iter().map(|level| level.peers_near(node)).sum();
            (
                Reverse((level.peers_near(node), on_all_levels)),
                pod.health == PodHealth::Ready,
                candidate::priority(pod),
                Reverse(&pod.name),
            )
        });
        crowded
    }

    /// The nodes where a replica of `node` would improve the spread on `level`,
    /// at no cost on another level or to its preferred node affinity. A hard
    /// constraint is worth such a cost.
    fn better_nodes(&self, level: &PeersByDomain<'_>, node: NodeId) -> NodeSet {
        let labels = self.context.nodes().labels();
        let within_skew = level.peers_near(node).saturating_sub(level.spread.skew);
        let mut better = labels
            .with_key(level.spread.label)
            .intersection(self.ready_nodes);
        better.subtract(&level.nodes_with_peers(within_skew, None));

        if level.spread.hard_minimum.is_some() {
            return better;
        }
        // The scheduler's filter sees to the hard levels.
        for other_level in self
            .levels
            .iter()
            .filter(|other| other.spread.hard_minimum.is_none())
        {
            let peers = other_level.peers_near(node);
            if peers > 0 {
                better.intersect_with(&labels.with_key(other_level.spread.label));
                better.subtract(&other_level.nodes_with_peers(peers, other_level.domain_of(node)));
            }
        }
        for (_, preferred) in self.context.preferred_nodes() {
            if preferred.contains(node) {
                better.intersect_with(&preferred);
            }
        }
        better
    }

    /// A node of `among` that is certain to fit the pod's replacement.
    fn schedule(&self, pod: &PodRecord, among: &NodeSet) -> Option<Name> {
        if among.is_empty() {
            return None;
        }
        let search = NodeSearch {
            among,
            scored: false,
        };
        let result = self
            .evaluator
            .schedule_replacement(pod.to_pod(), search)
            .ok()?;
        if result.verdict != Verdict::Fits {
            return None;
        }
        Some(result.placed?.node)
    }
}

/// A spread, with the number of peers in each of its topology domains.
struct PeersByDomain<'a> {
    spread: Spread<'a>,
    /// By the value of the topology key.
    counts: BTreeMap<&'a Name, usize>,
    nodes: &'a Nodes,
}

impl<'a> PeersByDomain<'a> {
    fn new(spread: Spread<'a>, nodes: &'a Nodes) -> Self {
        let mut counts = BTreeMap::new();
        for &peer_node in &spread.peers {
            if let Some(domain) = nodes.get(peer_node).labels.get(spread.label) {
                *counts.entry(domain).or_default() += 1;
            }
        }
        Self {
            spread,
            counts,
            nodes,
        }
    }

    fn domain_of(&self, node: NodeId) -> Option<&'a Name> {
        self.nodes.get(node).labels.get(self.spread.label)
    }

    /// How many peers are in the node's domain.
    fn peers_near(&self, node: NodeId) -> usize {
        let Some(domain) = self.domain_of(node) else {
            return 0;
        };
        self.counts.get(domain).copied().unwrap_or(0)
    }

    /// The nodes of every domain, other than `except`, with `at_least` peers.
    fn nodes_with_peers(&self, at_least: usize, except: Option<&Name>) -> NodeSet {
        let mut nodes = NodeSet::default();
        for (&domain, &count) in &self.counts {
            if count >= at_least
                && Some(domain) != except
                && let Some(members) = self.nodes.labels().with_value(self.spread.label, domain)
            {
                members.add_to(&mut nodes);
            }
        }
        nodes
    }
}
