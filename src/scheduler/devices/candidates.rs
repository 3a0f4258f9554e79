//! The devices that each alternative could take if they were free.

use std::ptr;

use foldhash::HashMap;

use super::{
    demand::{Alternative, Demand},
    expression::{Expression, Fault},
    inventory::{Inventory, PoolDevice},
};
use crate::{
    index::fingerprint,
    model::{ExactRequest, Name, ResourceList, Taint},
    work,
};

/// The result of each expression for each sort of device, by its fingerprint.
#[derive(Default)]
pub struct Evaluations(HashMap<(*const Expression, u64), Result<bool, Fault>>);

/// A selector that is neither true nor false for a device.
#[derive(Clone, Debug, PartialEq)]
pub struct SelectorFault {
    pub expression: Name,
    pub fault: Fault,
}

/// A device that an alternative selects, or on which one of its selectors fails.
pub struct Candidate<'a> {
    /// Its position in the inventory.
    pub device: usize,
    pub fault: Option<Box<SelectorFault>>,
    /// What the alternative would take of each of its capacities.
    pub share: ResourceList,
    /// The taints that the alternative does not tolerate.
    pub taints: Vec<&'a Taint>,
}

/// The candidates of a demand in one inventory.
pub struct Candidates<'a> {
    /// By request, and then by alternative.
    pub lists: Vec<Vec<Vec<Candidate<'a>>>>,
    /// For each device, a fingerprint. One free device can stand in for another with the same.
    pub sorts: Vec<u64>,
}

impl Evaluations {
    /// Whether all the expressions hold for a device. They are tried in order.
    pub fn select<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expression>,
        device: &PoolDevice<'_>,
    ) -> Result<bool, SelectorFault> {
        for expression in expressions {
            work::charge(6);
            let sort = expression.reads.fingerprint(device.driver(), device.device);
            let result = self.0.entry((ptr::from_ref(expression), sort));
            match result.or_insert_with(|| expression.selects(device.driver(), device.device)) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(fault) => {
                    return Err(SelectorFault {
                        expression: expression.text.clone(),
                        fault: fault.clone(),
                    });
                }
            }
        }
        Ok(true)
    }
}

impl<'a> Candidates<'a> {
    pub fn of(demand: &Demand<'_>, inventory: &Inventory<'a>, known: &mut Evaluations) -> Self {
        let sort_of = |device: &PoolDevice<'_>| {
            let constraints = demand.constraints.iter();
            let attributes = &device.device.attributes;
            let values =
                constraints.map(|(_, rule)| rule.attribute.find(attributes, device.driver()));
            values.fold(fingerprint(&device.draws), |sum, value| {
                fingerprint((sum, value))
            })
        };
        let mut sorts: Vec<_> = inventory.devices.iter().map(sort_of).collect();

        let mut lists = Vec::new();
        for (request_index, request) in demand.requests.iter().enumerate() {
            let mut of_request = Vec::new();
            for (index, alternative) in request.alternatives.iter().enumerate() {
                let list = select(alternative, inventory, known);
                for (place, candidate) in list.iter().enumerate() {
                    // Older schedulers may take only the first device of an `All`.
                    let is_first_of_all = place == 0 && alternative.spec.count.is_none();
                    let state = (
                        candidate.fault.is_some(),
                        &candidate.taints,
                        is_first_of_all,
                    );
                    let sort = &mut sorts[candidate.device];
                    *sort = fingerprint((*sort, request_index, index, state));
                }
                of_request.push(list);
            }
            lists.push(of_request);
        }
        Self { lists, sorts }
    }
}

fn select<'a>(
    alternative: &Alternative<'_>,
    inventory: &Inventory<'a>,
    known: &mut Evaluations,
) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for (position, device) in work::charge_each(4, inventory.devices.iter().enumerate()) {
        if !device.is_reachable {
            continue;
        }
        let selected = known.select(alternative.expressions(), device);
        let share = match &selected {
            Ok(true) => share_of(&alternative.spec, device),
            Ok(false) => None,
            Err(_) => Some(ResourceList::default()),
        };
        candidates.extend(share.map(|share| Candidate {
            device: position,
            fault: selected.err().map(Box::new),
            share,
            taints: untolerated(&alternative.spec, device).collect(),
        }));
    }
    candidates
}

/// What a request takes of each capacity, or `None` if the device cannot give that even when free.
pub fn share_of(request: &ExactRequest, device: &PoolDevice<'_>) -> Option<ResourceList> {
    let capacities = &device.device.capacity;
    if !request
        .capacity
        .keys()
        .all(|name| capacities.contains_key(name))
    {
        return None;
    }
    capacities
        .iter()
        .map(|(name, capacity)| {
            let share = capacity.share_for(request.capacity.get(name).copied())?;
            Some((name.clone(), share))
        })
        .collect()
}

pub fn untolerated<'a>(
    request: &ExactRequest,
    device: &PoolDevice<'a>,
) -> impl Iterator<Item = &'a Taint> {
    let taints = device.taints.iter().copied();
    taints.filter(|taint| !taint.tolerated_by(&request.tolerations))
}
