//! Picks the few constraints that a message mentions, out of all that some node fails.

use super::{Diagnosis, cover};
use crate::{
    index::NodeSet,
    scheduler::{Constraint, Rejection, filter::node_affinity::NodeAffinityMismatch},
};

/// How far back to look for the same cause. The rejections of one plugin are consecutive.
const RECENT_CAUSES: usize = 8;

/// A constraint, with the nodes that fail it. All taints count as one cause, or
/// each tainted pool would add another.
pub struct Cause<'a> {
    pub constraint: &'a Constraint<'a>,
    pub nodes: NodeSet,
}

/// A small set of causes that together reject every considered node permanently.
pub fn permanent<'a>(diagnosis: &Diagnosis<'a>) -> Vec<Cause<'a>> {
    fewest(diagnosis, &diagnosis.fit.considered, |rejection| {
        &rejection.permanent
    })
}

/// A small set of causes that together reject every possible node now.
pub fn transient<'a>(diagnosis: &Diagnosis<'a>) -> Vec<Cause<'a>> {
    fewest(diagnosis, &diagnosis.fit.feasible_if_empty, |rejection| {
        &rejection.nodes
    })
}

fn fewest<'a>(
    diagnosis: &Diagnosis<'a>,
    nodes: &NodeSet,
    rejected_by: impl Fn(&'a Rejection<'a>) -> &'a NodeSet,
) -> Vec<Cause<'a>> {
    let mut causes: Vec<Cause<'a>> = Vec::new();
    for rejection in &diagnosis.fit.rejections {
        let rejected = rejected_by(rejection);
        if !rejected.intersects(nodes) {
            continue;
        }
        // Taints count as one cause. And the nodes that have nominated pods repeat a constraint.
        let is_same_cause = |cause: &&mut Cause<'a>| match (cause.constraint, &rejection.constraint)
        {
            (Constraint::Taints(_), Constraint::Taints(_)) => true,
            (earlier, later) => earlier == later,
        };
        if let Some(previous) = causes
            .iter_mut()
            .rev()
            .take(RECENT_CAUSES)
            .find(is_same_cause)
        {
            previous.nodes.union_with(rejected);
        } else {
            causes.push(Cause {
                constraint: &rejection.constraint,
                nodes: rejected.clone(),
            });
        }
    }
    causes.sort_by_cached_key(|cause| tie_break(diagnosis, cause.constraint));

    let (constraints, mut sets): (Vec<_>, Vec<_>) = causes
        .into_iter()
        .map(|cause| (cause.constraint, cause.nodes))
        .unzip();
    let mut chosen = Vec::new();
    for index in cover::smallest(&sets, nodes) {
        chosen.push(Cause {
            constraint: constraints[index],
            nodes: std::mem::take(&mut sets[index]),
        });
    }
    chosen
}

/// Of equally few causes, those with the lowest value are chosen. Adding a
/// toleration is seldom the right fix, and a label that pools offer is seldom the mistake.
fn tie_break(diagnosis: &Diagnosis<'_>, constraint: &Constraint<'_>) -> usize {
    if let Constraint::Taints(_) = constraint {
        return usize::MAX;
    }
    let Constraint::NodeAffinity(NodeAffinityMismatch::Requirement(required)) = constraint else {
        return 0;
    };
    let pools = diagnosis.pool_mismatches.iter();
    pools
        .filter(|(pool, _)| pool.could_match(&required.requirement))
        .count()
}
