//! Whether the pools' own limits let their autoscalers add the nodes of a plan.

use super::{NodeTemplates, ScaleUpPlan};
use crate::{
    index::{NodeSet, Nodes},
    model::{Name, Pool},
};

/// A limit that someone must raise before a pool adds the nodes.
pub struct ExceededLimit {
    pub pool: Name,
    /// A resource, or [`Pool::NODES`].
    pub resource: Name,
    pub limit: i64,
    /// The least that the pool would have with the added nodes.
    pub needed: i64,
}

/// Nodes to add, and the templates among which they were chosen.
pub struct LimitedScaleUp<'a> {
    pub templates: NodeTemplates<'a>,
    pub scale_up: ScaleUpPlan<'a>,
    pub exceeded: Vec<ExceededLimit>,
}

impl<'a> LimitedScaleUp<'a> {
    /// The nodes that `search` finds. If they take a pool over a limit, it tries to do without that pool, as
    /// an autoscaler falls back to another.
    pub fn find(
        templates: NodeTemplates<'a>,
        mut search: impl FnMut(&NodeTemplates<'a>) -> ScaleUpPlan<'a>,
    ) -> Self {
        let mut attempt = |templates| {
            let scale_up = search(&templates);
            Self {
                exceeded: exceeded_limits(&templates, &scale_up),
                templates,
                scale_up,
            }
        };
        let first = attempt(templates);
        // Each round leaves out at least one more pool.
        let mut others = first.without_full_pools();
        while let Some(templates) = others {
            let next = attempt(templates);
            if !next.scale_up.uses_only_pools()
                || next.scale_up.unplaced_count() > first.scale_up.unplaced_count()
            {
                break;
            }
            if next.exceeded.is_empty() {
                return next;
            }
            others = next.without_full_pools();
        }
        first
    }

    /// `None` if no pool is full, or if no other is left.
    fn without_full_pools(&self) -> Option<NodeTemplates<'a>> {
        if self.exceeded.is_empty() {
            return None;
        }
        let is_full = |pool: &Pool| self.exceeded.iter().any(|full| full.pool == pool.name);
        let others = self.templates.without_pools(is_full);
        others.has_pools().then_some(others)
    }
}

fn exceeded_limits(
    templates: &NodeTemplates<'_>,
    scale_up: &ScaleUpPlan<'_>,
) -> Vec<ExceededLimit> {
    let nodes = &scale_up.scheduler.cluster().nodes;
    let existing = templates.existing_nodes();
    let mut exceeded = Vec::new();
    for pool in templates.pools() {
        let added_count = scale_up.count_from(pool);
        if added_count == 0 {
            continue;
        }
        let members = members_of(pool, nodes);
        let old = members.intersection(existing);
        let added = members.difference(existing);
        for (resource, limit) in &pool.limits {
            let needed = if resource == Pool::NODES {
                let count = pool.ready_nodes.unwrap_or_else(|| old.len()) + added_count;
                i64::try_from(count).unwrap_or(i64::MAX)
            } else {
                least_total(resource, nodes, &old, &added)
            };
            if needed > *limit {
                exceeded.push(ExceededLimit {
                    pool: pool.name.clone(),
                    resource: resource.clone(),
                    limit: *limit,
                    needed,
                });
            }
        }
    }
    exceeded
}

fn members_of(pool: &Pool, nodes: &Nodes) -> NodeSet {
    let staying = nodes.all().difference(nodes.deleting());
    let members = staying.iter().filter(|id| pool.has_node(nodes.get(*id)));
    members.collect()
}

/// An existing node counts with its capacity. A new one counts only with what its pods request, because
/// Karpenter may choose a smaller node than the plan has.
fn least_total(resource: &str, nodes: &Nodes, old: &NodeSet, added: &NodeSet) -> i64 {
    let columns = nodes.resource(resource);
    let capacity = |id| columns.capacity.get(id).max(columns.allocatable.get(id));
    let requested = |id| columns.requested(id);
    let amounts = old.iter().map(capacity).chain(added.iter().map(requested));
    amounts.fold(0, i64::saturating_add)
}
