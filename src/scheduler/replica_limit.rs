//! The most replicas that a pod's own rules allow, however much room the nodes have.

use super::{
    Fit,
    filter::{claims::ClaimVolume, pod_affinity, spread},
};
use crate::{
    index::{NodeId, NodeSet},
    model::{Port, SpreadConstraint, VolumeSource, label},
};

/// A rule that allows only so many replicas in each domain of a topology key.
pub struct ReplicaLimit<'a> {
    pub rule: LimitingRule<'a>,
    pub key: &'a str,
    pub per_domain: usize,
    /// The domains that have a node which a replica could use.
    pub domains: usize,
    /// Those nodes.
    pub nodes: NodeSet,
}

pub enum LimitingRule<'a> {
    AntiAffinity,
    HostPort(&'a Port),
    Spread(&'a SpreadConstraint, StuckMinimum),
}

/// Why no replica can raise the minimum from which a spread constraint measures its skew.
#[derive(Clone, Copy)]
pub enum StuckMinimum {
    /// With fewer domains than `minDomains`, the minimum is 0.
    TooFewDomains(usize),
    /// The domain of this node counts, with so many peers, and the pod can use no node there.
    UnusableDomain { node: NodeId, peers: usize },
}

impl ReplicaLimit<'_> {
    pub fn replicas(&self) -> usize {
        self.domains.saturating_mul(self.per_domain)
    }
}

impl StuckMinimum {
    pub fn peers(self) -> usize {
        match self {
            Self::TooFewDomains(_) => 0,
            Self::UnusableDomain { peers, .. } => peers,
        }
    }
}

/// Of the pod's rules, the one that allows the fewest replicas.
pub fn lowest<'a>(fit: &Fit<'a>) -> Option<ReplicaLimit<'a>> {
    if fit.has_independent_replicas() {
        return None;
    }
    let context = fit.context;
    let spec = &context.pod.spec;
    let usable = usable_by_some_replica(fit);
    let labels = context.nodes().labels();
    let limit = |rule, key: &'a str, per_domain| ReplicaLimit {
        rule,
        key,
        per_domain,
        domains: count_domains(fit, key, &usable),
        nodes: usable.clone(),
    };

    let mut limits = Vec::new();
    for term in spec.required_pod_anti_affinity() {
        // A node without the label is in no domain, and takes any number of replicas.
        if pod_affinity::selects_own_pod(context, term)
            && usable
                .difference(&labels.with_key(&term.topology_key))
                .is_empty()
        {
            limits.push(limit(LimitingRule::AntiAffinity, &term.topology_key, 1));
        }
    }
    if let Some(port) = spec.host_ports().next() {
        limits.push(ReplicaLimit {
            domains: usable.len(),
            ..limit(LimitingRule::HostPort(port), label::HOSTNAME, 1)
        });
    }
    for (_, constraint) in spec.required_topology_spread() {
        if spread::counts_replicas(context, constraint)
            && let Some(stuck) = stuck_minimum(fit, constraint)
        {
            let per_domain = stuck.peers().saturating_add(constraint.max_skew);
            limits.push(limit(
                LimitingRule::Spread(constraint, stuck),
                &constraint.topology_key,
                per_domain,
            ));
        }
    }
    limits.into_iter().min_by_key(ReplicaLimit::replicas)
}

/// What holds a constraint's minimum down for good, if anything does.
pub fn stuck_minimum(fit: &Fit<'_>, constraint: &SpreadConstraint) -> Option<StuckMinimum> {
    let nodes = fit.context.nodes();
    let key = &constraint.topology_key;
    let eligible = fit.counted_by(constraint);
    if constraint.min_domains > 1 {
        let domains = count_domains(fit, key, &eligible);
        if domains < constraint.min_domains {
            return Some(StuckMinimum::TooFewDomains(domains));
        }
    }

    let usable = usable_by_some_replica(fit);
    let unusable = eligible.difference(&usable);
    if unusable.is_empty() {
        return None;
    }
    let mut peers_on = vec![0; nodes.id_bound()];
    for (node, peers) in spread::peers(fit.context, constraint).counts_by_node() {
        peers_on[node] += peers as usize;
    }
    let mut seen = NodeSet::default();
    let mut emptiest: Option<StuckMinimum> = None;
    for node in nodes.sorted_by_name(&unusable) {
        let Some(domain) = nodes.domain(node, key).filter(|_| !seen.contains(node)) else {
            continue;
        };
        domain.add_to(&mut seen);
        if domain.count_in(&usable) > 0 {
            continue;
        }
        let peers = domain
            .to_set()
            .intersection(&eligible)
            .iter()
            .map(|node| peers_on[node])
            .sum();
        if emptiest.is_none_or(|emptiest| peers < emptiest.peers()) {
            emptiest = Some(StuckMinimum::UnusableDomain { node, peers });
        }
        if peers == 0 {
            break;
        }
    }
    emptiest
}

fn count_domains(fit: &Fit<'_>, key: &str, among: &NodeSet) -> usize {
    let domains = fit.context.nodes().labels().values(key);
    domains
        .filter(|(_, domain)| domain.count_in(among) > 0)
        .count()
}

/// A claim from a template belongs to one replica, and does not hold the others to its nodes.
fn usable_by_some_replica(fit: &Fit<'_>) -> NodeSet {
    let volumes = &fit.context.pod.spec.volumes;
    let is_templated =
        |claim: &ClaimVolume| matches!(volumes[claim.index].source, VolumeSource::Templated(..));
    let mut usable = fit.considered.clone();
    for rejection in &fit.rejections {
        if !rejection.constraint.tying_claim().is_some_and(is_templated) {
            usable.subtract(&rejection.permanent);
        }
    }
    usable
}
