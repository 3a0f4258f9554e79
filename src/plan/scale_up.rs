//! Which nodes to add for replicas that have no place.
//!
//! The cheapest set is a problem of bin packing, so this is a greedy search: for a replica that fits
//! nowhere, it tries a node of each template, adds the best, and fills it with whatever comes next.

use std::{collections::BTreeMap, ops::Range, rc::Rc};

use itertools::Itertools;

use super::{
    Progress,
    templates::{NodeSource, NodeTemplate, NodeTemplates},
};
use crate::{
    decide::{PreparedWorkload, SimulatedScheduler},
    diagnostic::{Code, Diagnostic},
    index::NodeSet,
    model::{CPU, Labels, Name, Pool, is_extended, label},
    scheduler::{Fit, RemainingNodes},
};

/// The most nodes that Kubernetes supports in one cluster.
const MAX_ADDED_NODES: usize = 5000;

/// The replicas of one workload that have no place, by their numbers.
pub struct Leftover {
    pub prepared: Rc<PreparedWorkload>,
    pub replicas: Range<usize>,
}

/// Some nodes to add, which are all alike.
#[derive(Clone, PartialEq)]
pub struct AddedNodes {
    pub like: NodeSource,
    /// The labels that a pool's nodes must have, where the pool has a choice.
    pub labels: Vec<(Name, Name)>,
    pub count: usize,
    /// The price of each node.
    pub hourly: Option<f64>,
}

/// The nodes that one search added, and the cluster with them.
pub struct ScaleUpPlan<'a> {
    pub scheduler: SimulatedScheduler<'a>,
    pub(super) nodes: Vec<Rc<NodeTemplate>>,
    /// For each leftover, the replicas that still have no place.
    pub unplaced: Vec<Range<usize>>,
}

/// How a search chooses among the templates that a pod fits.
#[derive(Clone, Copy)]
struct Strategy {
    /// Whether any pool comes before any copy of a node, since an autoscaler will add its node anyway.
    prefers_pools: bool,
    /// Whether to size a node for the replicas of all the workloads, or for those of one.
    counts_all_workloads: bool,
}

impl<'a> ScaleUpPlan<'a> {
    /// The best of a few searches. Known pools are enough if they can take everything.
    pub fn cheapest(
        templates: &NodeTemplates<'_>,
        scheduler: &SimulatedScheduler<'a>,
        leftovers: &[Leftover],
        progress: Progress<'_>,
    ) -> Self {
        let mut best_with = |prefers_pools| {
            let mut search = |counts_all_workloads| {
                let strategy = Strategy {
                    prefers_pools,
                    counts_all_workloads,
                };
                Self::search(templates, scheduler, leftovers, strategy, progress)
            };
            let for_each = search(false);
            if leftovers.len() < 2 || for_each.nodes.is_empty() {
                return for_each;
            }
            for_each.or_better(search(true))
        };
        let from_pools = best_with(true);
        let uses_a_pool = from_pools.nodes.iter().any(|node| node.source.is_pool());
        if !uses_a_pool || from_pools.uses_only_pools() {
            return from_pools;
        }
        from_pools.or_better(best_with(false))
    }

    fn or_better(self, other: Self) -> Self {
        let cost = |plan: &Self| {
            let prices = plan
                .nodes
                .iter()
                .map(|node| node.hourly.unwrap_or(f64::INFINITY));
            (plan.unplaced_count(), prices.sum::<f64>(), plan.nodes.len())
        };
        if cost(&other) < cost(&self) {
            other
        } else {
            self
        }
    }

    fn search(
        templates: &NodeTemplates<'_>,
        scheduler: &SimulatedScheduler<'a>,
        leftovers: &[Leftover],
        strategy: Strategy,
        progress: Progress<'_>,
    ) -> Self {
        let mut plan = Self {
            scheduler: scheduler.fork(),
            nodes: Vec::new(),
            unplaced: leftovers
                .iter()
                .map(|leftover| leftover.replicas.clone())
                .collect(),
        };
        let mut to_try = (0..leftovers.len()).collect_vec();
        let mut remaining = plan.unplaced_count();
        // A pod that must be near others is tried again, for as long as others find a place.
        while !to_try.is_empty() {
            let before = remaining;
            for &position in &to_try {
                progress(position, leftovers.len());
                let own = plan.unplaced[position].len();
                let others = if strategy.counts_all_workloads {
                    remaining - own
                } else {
                    0
                };
                plan.place_with_new_nodes(
                    templates,
                    &leftovers[position].prepared,
                    position,
                    strategy,
                    others,
                );
                remaining -= own - plan.unplaced[position].len();
            }
            to_try.retain(|position| {
                let spec = &leftovers[*position].prepared.pod().spec;
                remaining < before
                    && !plan.unplaced[*position].is_empty()
                    && spec.may_wait_for_other_pods()
            });
        }
        plan
    }

    /// `others` is how many replicas of other workloads a new node should be sized for.
    fn place_with_new_nodes(
        &mut self,
        templates: &NodeTemplates<'_>,
        prepared: &PreparedWorkload,
        position: usize,
        strategy: Strategy,
        others: usize,
    ) {
        let replicas = &mut self.unplaced[position];
        replicas.start += self.scheduler.place(prepared, replicas.clone()).len();
        let fills_each_node = replicas.len() > 1
            && self.scheduler.with_fit(prepared, 0, affects_only_its_node) == Ok(true);
        while replicas.start < replicas.end && self.nodes.len() < MAX_ADDED_NODES {
            let demand = replicas.len().saturating_add(others);
            let offers = offers(templates, &self.scheduler, prepared, replicas.start);
            let cheapest = offers.into_iter().min_by(|a, b| {
                let [a, b] = [a, b].map(|offer| offer.cost(prepared, demand, strategy));
                a.partial_cmp(&b).unwrap_or(std::cmp::Ordering::Equal)
            });
            let Some(Offer { template, room }) = cheapest else {
                return;
            };
            // The choice would be the same for each node but the last, which may be smaller.
            let full_nodes = if fills_each_node {
                replicas.len() / room
            } else {
                0
            };
            let nodes = vec![template; full_nodes.clamp(1, MAX_ADDED_NODES - self.nodes.len())];
            let added = templates.add(&mut self.scheduler, &nodes);
            let placed = self.scheduler.place(prepared, replicas.clone()).len();
            if placed == 0 {
                // The other templates in the trial made it look feasible, as only a spread can.
                self.scheduler.down.union_with(&added.into_iter().collect());
                return;
            }
            replicas.start += placed;
            self.nodes.extend(nodes);
        }
    }

    pub(super) fn uses_only_pools(&self) -> bool {
        self.nodes.iter().all(|node| node.source.is_pool())
    }

    /// How many of the added nodes are this pool's.
    pub(super) fn count_from(&self, pool: &Pool) -> usize {
        let sources = self.nodes.iter().map(|node| node.source.pool());
        sources.filter(|source| *source == Some(&pool.name)).count()
    }

    pub(super) fn is_at_limit(&self) -> bool {
        self.nodes.len() >= MAX_ADDED_NODES
    }

    /// Why a replica has no place although the nodes were added.
    pub(super) fn why_unplaced(
        &self,
        prepared: &PreparedWorkload,
        number: usize,
    ) -> Option<Diagnostic> {
        if self.is_at_limit() {
            let message = format!("that would take more than {MAX_ADDED_NODES} new nodes");
            return Some(Diagnostic::warning(Code::Waits, message));
        }
        self.scheduler.why_no_place(prepared, number)
    }

    pub fn unplaced_count(&self) -> usize {
        self.unplaced.iter().map(ExactSizeIterator::len).sum()
    }

    /// The same plan, counting nodes that were added before it.
    pub(super) fn after(mut self, earlier: Vec<Rc<NodeTemplate>>) -> Self {
        self.nodes.extend(earlier);
        self
    }

    /// The nodes, with those that are alike counted together.
    pub fn summary(&self) -> Vec<AddedNodes> {
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        for node in &self.nodes {
            let key = (
                &node.source,
                pairs(&node.chosen_labels),
                node.hourly.map(f64::to_bits),
            );
            *counts.entry(key).or_default() += 1;
        }
        let added = counts
            .into_iter()
            .map(|((like, labels, hourly), count)| AddedNodes {
                like: like.clone(),
                labels,
                count,
                hourly: hourly.map(f64::from_bits),
            });
        added.collect()
    }
}

/// Whether a replica changes nothing for the next but the room on its own node.
fn affects_only_its_node(fit: &Fit<'_>) -> bool {
    let spec = &fit.context.pod.spec;
    spec.required_topology_spread().next().is_none()
        && spec
            .required_topology_keys()
            .all(|key| key == label::HOSTNAME)
        && RemainingNodes::new(fit, true).is_some()
}

fn pairs(labels: &Labels) -> Vec<(Name, Name)> {
    labels.clone().into_iter().collect()
}

/// A template that a pod fits, and how many replicas one such node holds.
struct Offer {
    template: Rc<NodeTemplate>,
    room: usize,
}

/// Tries a node of every template at once, in a copy of the simulation.
fn offers(
    templates: &NodeTemplates<'_>,
    scheduler: &SimulatedScheduler<'_>,
    prepared: &PreparedWorkload,
    number: usize,
) -> Vec<Offer> {
    let suitable = scheduler.with_fit(prepared, number, |fit| fit.feasible_if_empty.clone());
    let candidates = templates
        .for_pod(prepared, &suitable.unwrap_or_default())
        .into_iter();
    let candidates = candidates.filter(|template| !scheduler.is_in_lost_domain(&template.node));
    let candidates = candidates.map(Rc::new).collect_vec();
    if candidates.is_empty() {
        return Vec::new();
    }

    let mut trial = scheduler.fork();
    let ids = templates.add(&mut trial, &candidates);
    let others = scheduler.cluster().nodes.all();
    let rooms = trial
        .with_fit(prepared, number, |fit| room_by_node(fit, others))
        .unwrap_or_default();
    let offers = candidates
        .into_iter()
        .zip(ids)
        .filter_map(|(template, id)| {
            let room = *rooms.get(&id)?;
            Some(Offer { template, room })
        });
    offers.collect()
}

fn room_by_node(fit: &Fit<'_>, except: &NodeSet) -> BTreeMap<usize, usize> {
    let most = if fit.allows_one_replica_per_node() {
        1
    } else {
        usize::MAX
    };
    let rooms = fit
        .clone()
        .without(except)
        .replica_capacity_by_node()
        .into_iter();
    rooms.map(|(node, room)| (node, room.min(most))).collect()
}

impl Offer {
    /// What it takes to hold `demand` replicas on such nodes alone, to be compared in order. Without a
    /// price, it is what would go to waste.
    #[expect(clippy::cast_precision_loss, reason = "prices are approximate")]
    fn cost(
        &self,
        prepared: &PreparedWorkload,
        demand: usize,
        strategy: Strategy,
    ) -> impl PartialOrd + use<> {
        let template = &self.template;
        let nodes = demand.div_ceil(self.room);
        let allocatable = &template.node.allocatable;
        let has_idle_devices = allocatable.iter().any(|(resource, amount)| {
            *amount > 0 && is_extended(resource) && !prepared.requests().contains_key(resource)
        });
        let cpu = allocatable.get(CPU).copied().unwrap_or(0);
        (
            strategy.prefers_pools && !template.source.is_pool(),
            matches!(template.source, NodeSource::PoolOfUnknownSize(_)),
            template
                .hourly
                .map_or(f64::INFINITY, |hourly| hourly * nodes as f64),
            has_idle_devices,
            (cpu as f64 / 1000.0).ceil() * nodes as f64,
            nodes,
        )
    }
}
