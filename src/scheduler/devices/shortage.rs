//! The step at which a pod's claims fail on some nodes, with the names and numbers for a message.

use std::{collections::BTreeMap, ptr};

use foldhash::HashSet;
use itertools::Itertools;

use super::{
    allocator::{Allocator, Availability},
    candidates::{self, SelectorFault},
    demand::{Alternative, ClaimOrigin, Demand, Request},
    expression::{Expression, Fault},
    groups,
    inventory::{Inventory, PoolDevice},
    search::Outcome,
};
use crate::{
    index::{NodeId, NodeSet},
    model::{Attribute, DeviceConstraint, ExactRequest, Name, QualifiedName, ResourceClaim, Taint},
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

/// The devices that are left after the steps so far, on nodes that are alike.
struct Remaining<'i, 'a> {
    nodes: Vec<NodeId>,
    devices: Vec<&'i PoolDevice<'a>>,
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
            let mut parts = search.group.by_usage();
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

impl<'i, 'a> Remaining<'i, 'a> {
    fn all(inventories: &'i [(Vec<NodeId>, Inventory<'a>)]) -> Vec<Self> {
        let of_group = |(nodes, inventory): &'i (Vec<NodeId>, Inventory<'a>)| Self {
            nodes: nodes.clone(),
            devices: inventory
                .devices
                .iter()
                .filter(|device| device.is_reachable)
                .collect(),
        };
        inventories.iter().map(of_group).collect()
    }
}

/// Keeps the devices that pass a test. If none does, it changes nothing and returns false.
fn narrow<'a>(
    remaining: &mut [Remaining<'_, 'a>],
    mut test: impl FnMut(&PoolDevice<'a>) -> bool,
) -> bool {
    let mut passing = Vec::new();
    for alike in remaining.iter() {
        let devices = work::charge_each(2, alike.devices.iter().copied());
        passing.push(devices.filter(|device| test(device)).collect_vec());
    }
    if passing.iter().all(Vec::is_empty) {
        return false;
    }
    for (alike, devices) in remaining.iter_mut().zip(passing) {
        alike.devices = devices;
    }
    true
}

/// Each device with the number of devices that it stands for. A shared one counts once.
fn counted<'i, 'a>(remaining: &[Remaining<'i, 'a>]) -> Vec<(&'i PoolDevice<'a>, usize)> {
    let mut seen = HashSet::default();
    let mut devices = Vec::new();
    for alike in remaining {
        for device in work::charge_each(3, alike.devices.iter().copied()) {
            if device.is_local() {
                devices.push((device, alike.nodes.len()));
            } else if seen.insert(ptr::from_ref(device.device)) {
                devices.push((device, 1));
            }
        }
    }
    devices
}

fn has_partitions(remaining: &[Remaining<'_, '_>]) -> bool {
    counted(remaining)
        .iter()
        .any(|(device, _)| !device.draws.is_empty())
}

fn total(remaining: &[Remaining<'_, '_>]) -> usize {
    counted(remaining).iter().map(|(_, count)| count).sum()
}

fn most_on_a_node(remaining: &[Remaining<'_, '_>]) -> usize {
    let counts = remaining.iter().map(|alike| alike.devices.len());
    counts.max().unwrap_or(0)
}

/// The qualified names of the devices' attributes and capacities.
fn names(remaining: &[Remaining<'_, '_>]) -> Vec<QualifiedName> {
    let mut names = Vec::new();
    for (device, _) in counted(remaining) {
        let written = device
            .device
            .attributes
            .keys()
            .chain(device.device.capacity.keys());
        names.extend(
            work::charge_each(4, written).map(|name| QualifiedName::split(name, device.driver())),
        );
    }
    let distinct = names.into_iter().unique().sorted();
    distinct
        .map(|(domain, name)| QualifiedName::new(domain, name))
        .collect()
}

fn has_name(remaining: &[Remaining<'_, '_>], short: &str) -> bool {
    names(remaining).iter().any(|name| name.short() == short)
}

/// CEL reports a missing key without its domain.
fn qualify(selector: &Expression, key: Name) -> Name {
    let mut read = selector
        .reads
        .attributes
        .iter()
        .chain(&selector.reads.capacities);
    read.find(|name| name.short() == key)
        .map_or(key, |name| name.0.clone())
}

fn lack_of_name(missing: Name, remaining: &[Remaining<'_, '_>]) -> Lack {
    Lack::Name {
        missing,
        known: names(remaining).into_iter().map(|name| name.0).collect(),
    }
}

fn lack_of_match(selector: &Expression, remaining: &[Remaining<'_, '_>]) -> Lack {
    let devices = counted(remaining);
    let reads = &selector.reads;
    let attribute = |name: &QualifiedName, device: &PoolDevice<'_>| {
        name.find(&device.device.attributes, device.driver())
            .cloned()
    };
    let unmet = reads.equalities.iter().find(|(name, wanted)| {
        devices
            .iter()
            .all(|(device, _)| attribute(name, device).as_ref() != Some(wanted))
    });
    let tally = |name: &QualifiedName, value_of: &dyn Fn(&PoolDevice<'_>) -> Option<String>| {
        let mut counts = BTreeMap::new();
        for (device, count) in work::charge_each(20, devices.iter()) {
            if let Some(value) = value_of(device) {
                *counts.entry(value).or_default() += count;
            }
        }
        (!counts.is_empty()).then(|| (name.short().into(), counts))
    };
    let of_attribute = |name| tally(name, &|device| Some(attribute(name, device)?.to_string()));
    let of_capacity = |name: &QualifiedName| {
        tally(name, &|device| {
            Some(
                name.find(&device.device.capacity, device.driver())?
                    .value
                    .to_string(),
            )
        })
    };
    // If some device meets each equality, the rest of the selector is the likelier cause.
    let is_not_compared = |name: &&QualifiedName| {
        reads
            .equalities
            .iter()
            .all(|(compared, _)| compared != *name)
    };
    let of_unmet = unmet.and_then(|(name, _)| of_attribute(name));
    Lack::Match {
        expression: selector.text.clone(),
        wanted: unmet
            .filter(|_| of_unmet.is_some())
            .map(|(_, wanted)| wanted.clone()),
        values: of_unmet
            .or_else(|| {
                reads
                    .attributes
                    .iter()
                    .filter(is_not_compared)
                    .find_map(of_attribute)
            })
            .or_else(|| reads.capacities.iter().find_map(of_capacity))
            .or_else(|| reads.attributes.iter().find_map(of_attribute)),
    }
}

fn keep_with_capacity(
    spec: &ExactRequest,
    remaining: &mut [Remaining<'_, '_>],
) -> Result<(), Lack> {
    for (name, requested) in &spec.capacity {
        if !narrow(remaining, |device| {
            device.device.capacity.contains_key(name)
        }) {
            let devices = counted(remaining).into_iter();
            let known = devices.flat_map(|(device, _)| device.device.capacity.keys());
            return Err(Lack::Name {
                missing: name.clone(),
                known: known.unique().sorted().cloned().collect(),
            });
        }
        let can_give = |device: &PoolDevice<'_>| {
            let capacity = device.device.capacity.get(name);
            capacity.is_some_and(|capacity| capacity.share_for(Some(*requested)).is_some())
        };
        if !narrow(remaining, can_give) {
            return Err(Lack::Capacity {
                name: name.clone(),
                requested: *requested,
            });
        }
    }
    Ok(())
}

fn check_count(spec: &ExactRequest, remaining: &[Remaining<'_, '_>]) -> Result<(), Lack> {
    let most = most_on_a_node(remaining);
    let counts = remaining.iter().map(|alike| alike.devices.len());
    let fewest = counts.filter(|count| *count > 0).min();
    match spec.count.or(fewest) {
        Some(needed) if needed > most => Err(Lack::Count { needed, most }),
        Some(needed) if needed > ResourceClaim::MAX_DEVICES => Err(Lack::Limit(needed)),
        _ => Ok(()),
    }
}

fn keep_untainted(spec: &ExactRequest, remaining: &mut [Remaining<'_, '_>]) -> Result<(), Lack> {
    let taint_on = |device: &PoolDevice<'_>| candidates::untolerated(spec, device).next().cloned();
    let devices = counted(remaining);
    let has_enough = remaining.iter().any(|alike| {
        let untainted = alike
            .devices
            .iter()
            .filter(|device| taint_on(device).is_none());
        untainted.count() >= spec.count.unwrap_or(alike.devices.len()).max(1)
    });
    let first_taint = devices.iter().find_map(|(device, _)| taint_on(device));
    let Some(taint) = first_taint.filter(|_| !has_enough) else {
        narrow(remaining, |device| taint_on(device).is_none());
        return Ok(());
    };
    let tainted = devices
        .iter()
        .filter(|(device, _)| device.taints.contains(&&taint));
    Err(Lack::Untainted {
        matching: total(remaining),
        tainted: tainted.map(|(_, count)| count).sum(),
        taint,
    })
}
