//! Narrows the devices down step by step, and describes them at the step that leaves too few.

use std::{collections::BTreeMap, ptr};

use foldhash::HashSet;
use itertools::Itertools;

use super::Lack;
use crate::{
    index::NodeId,
    model::{ExactRequest, Name, QualifiedName, ResourceClaim},
    scheduler::devices::{
        candidates,
        expression::Expression,
        inventory::{Inventory, PoolDevice},
    },
    work,
};

/// The devices that are left after the steps so far, on nodes that are alike.
pub struct Remaining<'i, 'a> {
    pub nodes: Vec<NodeId>,
    pub devices: Vec<&'i PoolDevice<'a>>,
}

impl<'i, 'a> Remaining<'i, 'a> {
    pub fn all(inventories: &'i [(Vec<NodeId>, Inventory<'a>)]) -> Vec<Self> {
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
pub fn narrow<'a>(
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
pub fn counted<'i, 'a>(remaining: &[Remaining<'i, 'a>]) -> Vec<(&'i PoolDevice<'a>, usize)> {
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

pub fn has_partitions(remaining: &[Remaining<'_, '_>]) -> bool {
    counted(remaining)
        .iter()
        .any(|(device, _)| !device.draws.is_empty())
}

pub fn total(remaining: &[Remaining<'_, '_>]) -> usize {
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

pub fn has_name(remaining: &[Remaining<'_, '_>], short: &str) -> bool {
    names(remaining).iter().any(|name| name.short() == short)
}

/// CEL reports a missing key without its domain.
pub fn qualify(selector: &Expression, key: Name) -> Name {
    let mut read = selector
        .reads
        .attributes
        .iter()
        .chain(&selector.reads.capacities);
    read.find(|name| name.short() == key)
        .map_or(key, |name| name.0.clone())
}

pub fn lack_of_name(missing: Name, remaining: &[Remaining<'_, '_>]) -> Lack {
    Lack::Name {
        missing,
        known: names(remaining).into_iter().map(|name| name.0).collect(),
    }
}

pub fn lack_of_match(selector: &Expression, remaining: &[Remaining<'_, '_>]) -> Lack {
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

pub fn keep_with_capacity(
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

pub fn check_count(spec: &ExactRequest, remaining: &[Remaining<'_, '_>]) -> Result<(), Lack> {
    let most = most_on_a_node(remaining);
    let counts = remaining.iter().map(|alike| alike.devices.len());
    let fewest = counts.filter(|count| *count > 0).min();
    match spec.count.or(fewest) {
        Some(needed) if needed > most => Err(Lack::Count { needed, most }),
        Some(needed) if needed > ResourceClaim::MAX_DEVICES => Err(Lack::Limit(needed)),
        _ => Ok(()),
    }
}

pub fn keep_untainted(
    spec: &ExactRequest,
    remaining: &mut [Remaining<'_, '_>],
) -> Result<(), Lack> {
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
