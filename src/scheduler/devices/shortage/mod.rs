//! The step at which a pod's claims fail on some nodes, with the names and numbers for a message.

mod remaining;

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;

use self::remaining::{
    Remaining, check_count, counted, has_name, has_partitions, keep_untainted, keep_with_capacity,
    lack_of_match, lack_of_name, narrow, qualify, total,
};
use super::{
    allocator::{Allocator, Availability},
    candidates::SelectorFault,
    demand::{Alternative, ClaimOrigin, Demand, Request},
    expression::Fault,
    groups,
    inventory::{Inventory, PoolDevice},
    problem::Outcome,
};
use crate::{
    index::{NodeId, NodeSet},
    model::{Attribute, DeviceConstraint, ExactRequest, Name, Taint},
    quantity::Quantity,
    work,
};

/// Why a claim gets no devices.
pub struct Shortage<'a> {
    pub claim: ClaimOrigin<'a>,
    /// The request that fails, and its first alternative's class.
    pub request: &'a Name,
    pub class: Name,
    /// How many more alternatives fail too.
    pub other_alternatives: usize,
    pub lack: Lack,
}

/// What the devices lack.
pub enum Lack {
    /// None is of the class.
    Class,
    /// None has this attribute or capacity. They have those in `known`.
    Name { missing: Name, known: Vec<Name> },
    /// None passes a selector. `values` are those of an attribute or a capacity that it reads.
    Match {
        expression: Name,
        /// The value that it compares the attribute with, if none has that.
        wanted: Option<Attribute>,
        values: Option<(Name, BTreeMap<String, usize>)>,
    },
    /// None can give this much of a capacity.
    Capacity { name: Name, requested: Quantity },
    /// They are shared, and none has this much of a capacity left.
    Share { name: Name, requested: Quantity },
    /// Too many of the `matching` devices have a taint.
    Untainted {
        matching: usize,
        tainted: usize,
        taint: Taint,
    },
    /// No node has enough of them.
    Count { needed: usize, most: usize },
    /// Too many of them are in use. A request for all devices needs no set number.
    Free {
        needed: Option<usize>,
        matching: usize,
        in_use: usize,
    },
    /// No claim can have this many.
    Limit(usize),
    /// No `count` of them keep a constraint.
    Constraint {
        rule: DeviceConstraint,
        are_partitions: bool,
        count: Option<usize>,
    },
    /// The partitions that it needs would overlap.
    Counters,
    /// Each request could be met, but not all on one node. These are their counts and classes.
    Together(Vec<(Option<usize>, Name)>),
}

impl<'a> Allocator<'a> {
    /// Why the demand cannot be met on any of `nodes`.
    pub fn shortage(mut self, nodes: &NodeSet, availability: Availability) -> Option<Shortage<'a>> {
        let whole = self.demand.clone();
        for request in &whole.requests {
            if !self.could_meet(nodes, availability, vec![request.clone()], &[]) {
                let awaited = self.awaited_alternative(request, nodes);
                let request = awaited.as_ref().unwrap_or(request);
                let lack = self.lack_of(request, nodes, availability)?;
                return Shortage::of(request, lack);
            }
        }
        if self.could_meet(nodes, availability, whole.requests.clone(), &[]) {
            for count in 1..=whole.constraints.len() {
                let constraints = &whole.constraints[..count];
                if !self.could_meet(nodes, availability, whole.requests.clone(), constraints) {
                    return self.of_constraint(constraints[count - 1], nodes);
                }
            }
        }
        let firsts = whole.requests.iter();
        let specs = firsts.filter_map(|request| Some(&request.alternatives.first()?.spec));
        let counts = specs.map(|spec| (spec.count, spec.class.clone()));
        Shortage::of(whole.requests.first()?, Lack::Together(counts.collect()))
    }

    /// The request with only its first alternative that could be met if all devices were free.
    fn awaited_alternative(
        &mut self,
        request: &Request<'a>,
        nodes: &NodeSet,
    ) -> Option<Request<'a>> {
        if request.alternatives.len() == 1 {
            return None;
        }
        let mut singles = request.alternatives.iter().map(|alternative| Request {
            alternatives: vec![alternative.clone()],
            ..*request
        });
        singles.find(|single| {
            self.could_meet(
                nodes,
                Availability::IfAllWereFree,
                vec![single.clone()],
                &[],
            )
        })
    }

    /// Puts a part of the demand in its place, and tells whether some node has the devices for it.
    fn could_meet(
        &mut self,
        nodes: &NodeSet,
        availability: Availability,
        requests: Vec<Request<'a>>,
        constraints: &[(ClaimOrigin<'a>, &'a DeviceConstraint)],
    ) -> bool {
        work::charge(20 * requests.len());
        self.demand = Demand {
            requests,
            constraints: constraints.to_vec(),
            ..Demand::default()
        };
        let mut is_met = false;
        self.for_each_group(nodes, |search| {
            // If all were free, every node of the group would give the same answer.
            let part_count = if availability == Availability::Now {
                usize::MAX
            } else {
                1
            };
            let mut parts = search.group.by_usage().take(part_count);
            is_met = is_met
                || parts.any(|(node, _)| {
                    matches!(search.on(node, availability), Outcome::Allocated(_))
                });
        });
        is_met
    }

    fn inventories(&self, nodes: &NodeSet) -> Vec<(Vec<NodeId>, Inventory<'a>)> {
        let groups = groups::of(self.context, &self.demand, &self.ledger, nodes).into_iter();
        groups
            .map(|group| {
                (
                    group.nodes().collect(),
                    Inventory::of(self.context, group.first()),
                )
            })
            .collect()
    }

    fn lack_of(
        &mut self,
        request: &Request<'a>,
        nodes: &NodeSet,
        availability: Availability,
    ) -> Option<Lack> {
        let alternative = request.alternatives.first()?;
        let inventories = self.inventories(nodes);
        let mut remaining = Remaining::all(&inventories);
        let steps = self
            .keep_selected(alternative, &mut remaining)
            .and_then(|()| keep_with_capacity(&alternative.spec, &mut remaining))
            .and_then(|()| check_count(&alternative.spec, &remaining))
            .and_then(|()| keep_untainted(&alternative.spec, &mut remaining));
        Some(match (steps, availability) {
            (Err(lack), _) => lack,
            (Ok(()), Availability::IfAllWereFree) => Lack::Counters,
            (Ok(()), Availability::Now) => self.lack_of_free(&alternative.spec, &remaining),
        })
    }

    fn keep_selected(
        &mut self,
        alternative: &Alternative<'_>,
        remaining: &mut [Remaining<'_, 'a>],
    ) -> Result<(), Lack> {
        let class_selectors = || alternative.class_selectors.iter().map(AsRef::as_ref);
        if !narrow(remaining, |device| {
            self.evaluations.select(class_selectors(), device) == Ok(true)
        }) {
            return Err(Lack::Class);
        }
        for selector in &alternative.selectors {
            let mut missing = None;
            let mut is_ever_false = false;
            let is_any_left = narrow(remaining, |device| {
                let result = self.evaluations.select([&**selector], device);
                is_ever_false |= result == Ok(false);
                if let Err(SelectorFault {
                    fault: Fault::NoSuchKey(key),
                    ..
                }) = &result
                {
                    missing = Some(key.clone());
                }
                result == Ok(true)
            });
            if !is_any_left {
                return Err(
                    match missing.filter(|key| !is_ever_false || !has_name(remaining, key)) {
                        Some(missing) => lack_of_name(qualify(selector, missing), remaining),
                        None => lack_of_match(selector, remaining),
                    },
                );
            }
        }
        Ok(())
    }

    fn lack_of_free(&self, spec: &ExactRequest, remaining: &[Remaining<'_, 'a>]) -> Lack {
        let mut in_use = HashSet::default();
        let mut has_enough_unheld = false;
        for alike in remaining {
            for node in &alike.nodes {
                let name = &self.context.nodes().get(*node).name;
                let slots = alike.devices.iter().map(|device| device.slot_on(name));
                let held = slots
                    .filter(|slot| self.ledger.shares(*slot).next().is_some())
                    .collect_vec();
                let needed = spec.count.unwrap_or(alike.devices.len()).max(1);
                has_enough_unheld |= alike.devices.len() - held.len() >= needed;
                in_use.extend(held);
            }
        }
        if has_enough_unheld && has_partitions(remaining) {
            return Lack::Counters;
        }
        if let Some((name, requested)) = spec.capacity.iter().next()
            && spec.capacity.len() == 1
            && spec.count == Some(1)
            && counted(remaining)
                .iter()
                .all(|(device, _)| device.device.is_shareable)
        {
            return Lack::Share {
                name: name.clone(),
                requested: *requested,
            };
        }
        Lack::Free {
            needed: spec.count,
            matching: total(remaining),
            in_use: in_use.len(),
        }
    }

    fn of_constraint(
        &mut self,
        (claim, rule): (ClaimOrigin<'a>, &DeviceConstraint),
        nodes: &NodeSet,
    ) -> Option<Shortage<'a>> {
        let mut constrained = Vec::new();
        for request in self
            .demand
            .requests
            .iter()
            .filter(|request| request.claim == claim)
        {
            let mut alternatives = request.alternatives.iter();
            let named = alternatives
                .find(|option| rule.applies_to(request.name, option.spec.name.as_deref()));
            constrained.extend(named.map(|alternative| (request.clone(), alternative.clone())));
        }
        let inventories = self.inventories(nodes);
        let mut are_partitions = false;
        for (request, alternative) in &constrained {
            let mut remaining = Remaining::all(&inventories);
            let has_attribute = |device: &PoolDevice<'_>| {
                rule.attribute
                    .find(&device.device.attributes, device.driver())
                    .is_some()
            };
            if self.keep_selected(alternative, &mut remaining).is_ok()
                && !narrow(&mut remaining, has_attribute)
            {
                return Shortage::of(request, lack_of_name(rule.attribute.0.clone(), &remaining));
            }
            are_partitions |= has_partitions(&remaining);
        }
        let counts = constrained
            .iter()
            .map(|(_, alternative)| alternative.spec.count);
        let lack = Lack::Constraint {
            rule: rule.clone(),
            are_partitions,
            count: counts.sum(),
        };
        Shortage::of(&constrained.first()?.0, lack)
    }
}

impl<'a> Shortage<'a> {
    fn of(request: &Request<'a>, lack: Lack) -> Option<Self> {
        let (first, others) = request.alternatives.split_first()?;
        Some(Self {
            claim: request.claim,
            request: request.name,
            class: first.spec.class.clone(),
            other_alternatives: others.len(),
            lack,
        })
    }
}
