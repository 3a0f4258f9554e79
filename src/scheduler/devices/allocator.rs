//! Runs the search for a pod's claims on many nodes, or for its devices on one.

use itertools::Itertools;

use super::{
    candidates::{Candidates, Evaluations},
    demand::{ClaimOrigin, Demand, Doubt},
    groups::{self, Group},
    inventory::{self, Inventory},
    ledger::Ledger,
    problem::{Outcome, Pick, Problem},
    search,
};
use crate::{
    index::{NodeId, NodeSet},
    model::{
        AllocatedDevice, Allocation, ClaimSource, Name, NodeSelection, NodeSelectorTerm,
        PlannedClaim, Requirement,
    },
    scheduler::FilterContext,
    work,
};

/// The score of a request that gets its first alternative. Each later one scores one less.
const FIRST_ALTERNATIVE_SCORE: usize = 8;

/// Which devices a search may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Now,
    IfAllWereFree,
}

/// One pod's demand, and what is known so far of the devices.
pub struct Allocator<'a> {
    pub demand: Demand<'a>,
    pub(super) context: FilterContext<'a>,
    pub(super) ledger: Ledger<'a>,
    pub(super) evaluations: Evaluations,
}

/// The devices of one group of nodes, ready to be searched.
pub struct GroupSearch<'s, 'a> {
    pub group: &'s Group,
    problem: Problem<'s, 'a>,
    ledger: &'s Ledger<'a>,
    evaluations: &'s mut Evaluations,
}

impl<'a> Allocator<'a> {
    pub fn new(context: FilterContext<'a>) -> Result<Self, Doubt> {
        let ledger = Ledger::new(context);
        Ok(Self {
            demand: Demand::of(context, &ledger)?,
            context,
            ledger,
            evaluations: Evaluations::default(),
        })
    }

    /// The nodes on which an allocated claim can be used.
    pub fn nodes_of(&self, allocation: &Allocation) -> NodeSet {
        match &allocation.nodes {
            Some(terms) => inventory::nodes_matching(self.context.nodes(), terms),
            None => self.context.nodes().all().clone(),
        }
    }

    /// The nodes on which claims hold devices that are not published at the moment.
    pub fn nodes_with_withdrawn_pools(&self) -> NodeSet {
        let objects = &self.context.cluster.objects;
        let mut nodes = NodeSet::default();
        for key in objects.devices().holders_of_withdrawn_pools() {
            let claim = objects.resource_claim(key.kind, &key.namespace, &key.name);
            if let Some(allocation) = claim.and_then(|claim| claim.allocation.as_ref()) {
                nodes.union_with(&self.nodes_of(allocation));
            }
        }
        nodes
    }

    /// Visits each group of `nodes` that have the same devices.
    pub fn for_each_group(&mut self, nodes: &NodeSet, mut visit: impl FnMut(GroupSearch<'_, 'a>)) {
        for group in groups::of(self.context, &self.demand, &self.ledger, nodes) {
            let inventory = Inventory::of(self.context, group.first());
            let candidates = Candidates::of(&self.demand, &inventory, &mut self.evaluations);
            visit(GroupSearch {
                problem: Problem {
                    context: self.context,
                    demand: &self.demand,
                    inventory: &inventory,
                    candidates: &candidates,
                    node: group.first(),
                    availability: Availability::Now,
                },
                group: &group,
                ledger: &self.ledger,
                evaluations: &mut self.evaluations,
            });
        }
    }

    /// What each of the pod's claims would hold on a node that passes the filter.
    pub fn plan_on(&mut self, node: NodeId) -> Vec<PlannedClaim> {
        let allocated = self.demand.allocated.iter();
        let shared_names = allocated.filter_map(|(claim, _)| shared_name(*claim));
        let reserve = |name| PlannedClaim {
            shared_name: Some(name),
            allocation: None,
        };
        let mut planned = shared_names.map(reserve).collect_vec();
        self.for_each_group(&NodeSet::from_iter([node]), |search| {
            let Outcome::Allocated(picks) = search.on(node, Availability::Now) else {
                return;
            };
            let claim_of = |pick: &Pick| search.problem.demand.requests[pick.request].claim;
            for of_claim in picks.chunk_by(|a, b| claim_of(a) == claim_of(b)) {
                planned.push(PlannedClaim {
                    shared_name: shared_name(claim_of(&of_claim[0])),
                    allocation: Some(allocation(search.problem, of_claim)),
                });
            }
        });
        planned
    }
}

impl<'a> GroupSearch<'_, 'a> {
    /// Searches on one node of the group.
    pub fn on(&self, node: NodeId, availability: Availability) -> Outcome<'a> {
        let problem = Problem {
            node,
            availability,
            ..self.problem
        };
        search::solve(problem, self.ledger)
    }

    /// The raw score of an allocation: the earlier its alternatives, the higher.
    pub fn score(&self, picks: &[Pick]) -> usize {
        let requests = picks.iter().dedup_by(|a, b| a.request == b.request);
        requests
            .filter(|pick| self.problem.spec(**pick).name.is_some())
            .map(|pick| FIRST_ALTERNATIVE_SCORE.saturating_sub(pick.alternative))
            .sum()
    }

    /// Whether a driver is at work on one of the group's pools.
    pub fn is_changing(&self) -> bool {
        self.problem.inventory.is_changing
    }

    /// Each class that the demand names, and whether the group has a device of it.
    pub fn classes(&mut self) -> Vec<(Name, bool)> {
        let Problem {
            context,
            demand,
            inventory,
            node,
            ..
        } = self.problem;
        let mut classes = Vec::new();
        let requests = demand.requests.iter();
        for request in requests.filter(|request| request.applies_on(context, node)) {
            for alternative in &request.alternatives {
                let mut devices = work::charge_each(1, inventory.devices.iter());
                let has_one = devices.any(|device| {
                    let selectors = alternative.class_selectors.iter().map(AsRef::as_ref);
                    device.is_reachable && self.evaluations.select(selectors, device) != Ok(false)
                });
                classes.push((alternative.spec.class.clone(), has_one));
            }
        }
        classes
    }
}

fn shared_name(claim: ClaimOrigin<'_>) -> Option<Name> {
    match claim {
        ClaimOrigin::Listed(_, ClaimSource::Shared(name)) => Some(name.clone()),
        _ => None,
    }
}

fn allocation(problem: Problem<'_, '_>, picks: &[Pick]) -> Allocation {
    let node = &problem.context.nodes().get(problem.node).name;
    let mut term = NodeSelectorTerm::default();
    let mut allocation = Allocation::default();
    for pick in picks {
        let candidate = problem.candidate(*pick);
        let picked = &problem.inventory.devices[candidate.device];
        if let NodeSelection::Matching(terms) = picked.nodes()
            && let Some(selected) = terms.first()
        {
            term.expressions.extend(selected.expressions.clone());
            term.fields.extend(selected.fields.clone());
        }
        if picked.device.binds_to_node || matches!(picked.nodes(), NodeSelection::Named(_)) {
            let by_name = Requirement::equals(NodeSelectorTerm::NAME_FIELD, node.clone());
            term.fields = [by_name].into();
        }
        if !problem.spec(*pick).has_admin_access {
            allocation.devices.push(AllocatedDevice {
                pool: picked.slice.pool.clone(),
                name: picked.device.name.clone(),
                share: picked.device.is_shareable.then(|| candidate.share.clone()),
            });
        }
    }
    allocation.nodes = (!term.is_empty()).then(|| [term].into());
    allocation
}
