//! The scheduler's depth-first search for devices on one node.

use std::ops::Add;

use super::{
    allocator::Availability,
    candidates::SelectorFault,
    demand::{ClaimOrigin, Doubt},
    expression::Fault,
    ledger::Ledger,
    problem::{AllocationError, Outcome, Pick, Problem},
};
use crate::{
    model::{Attribute, Feature, ResourceClaim, ResourceList, combine},
    work,
};

/// Each device that is picked takes stack.
const MAX_PICKS: usize = 256;

/// How much of a device is taken, by other claims and by the picks so far.
#[derive(Clone, Default)]
struct Usage {
    is_taken: bool,
    is_picked: bool,
    is_shared: bool,
    consumed: ResourceList,
}

struct Search<'s, 'a> {
    problem: Problem<'s, 'a>,
    /// By the position of the device.
    usage: Vec<Usage>,
    free_counters: Vec<i128>,
    /// For each constraint, the values that it compares a device with, and their requests.
    remembered: Vec<Vec<(usize, &'a Attribute)>>,
    picks: Vec<Pick>,
}

/// `Ok` tells whether the rest of the demand could be met. `Err` ends the search.
type Step<'a> = Result<bool, Box<Outcome<'a>>>;

pub fn solve<'a>(problem: Problem<'_, 'a>, ledger: &Ledger<'a>) -> Outcome<'a> {
    let mut search = Search::new(problem, ledger);
    let result = search
        .check_requests()
        .and_then(|_| search.allocate_from(0));
    match (result, problem.inventory.invalid_pool) {
        (Ok(true), _) => Outcome::Allocated(search.picks),
        (Err(outcome), _) => *outcome,
        (Ok(false), None) => Outcome::NotAllocated,
        (Ok(false), Some(_)) if problem.has(Feature::WholeResourcePools) => Outcome::InvalidPool,
        (Ok(false), Some(pool)) => Outcome::Error(
            problem.demand.requests[0].claim,
            AllocationError::UnusablePool(pool.clone()),
        ),
    }
}

impl Usage {
    fn is_held(&self) -> bool {
        self.is_taken || self.is_shared
    }

    fn add_share(&mut self, share: &ResourceList) {
        self.is_shared = true;
        combine(&mut self.consumed, share, Add::add);
    }
}

impl<'s, 'a> Search<'s, 'a> {
    fn new(problem: Problem<'s, 'a>, ledger: &Ledger<'a>) -> Self {
        let inventory = problem.inventory;
        work::charge(20 + 2 * inventory.devices.len() + inventory.counters.len());
        let mut search = Self {
            problem,
            usage: vec![Usage::default(); inventory.devices.len()],
            free_counters: inventory.counters.clone(),
            remembered: vec![Vec::new(); problem.demand.constraints.len()],
            picks: Vec::new(),
        };
        if problem.availability == Availability::IfAllWereFree {
            return search;
        }
        let node = &problem.context.nodes().get(problem.node).name;
        for (position, device) in inventory.devices.iter().enumerate() {
            for share in ledger.shares(device.slot_on(node)) {
                match share {
                    Some(share) => search.usage[position].add_share(share),
                    None => search.usage[position].is_taken = true,
                }
            }
            if search.usage[position].is_held() {
                search.draw_counters(position, 1);
            }
        }
        search
    }

    /// What the scheduler finds wrong before it picks any device.
    fn check_requests(&self) -> Step<'a> {
        let requests = &self.problem.demand.requests;
        let mut least = 0_usize;
        for (index, request) in requests.iter().enumerate() {
            if index > 0 && requests[index - 1].claim != request.claim {
                least = 0;
            }
            if !self.problem.needs(request) {
                continue;
            }
            let mut counts = Vec::new();
            for (alternative, written) in request.alternatives.iter().enumerate() {
                counts.push(match written.spec.count {
                    Some(count) => count,
                    None => self.all_selected(index, alternative)?.len(),
                });
            }
            least = least.saturating_add(counts.into_iter().min().unwrap_or(0));
            if least > ResourceClaim::MAX_DEVICES {
                return self.fail(index, AllocationError::TooManyDevices(least));
            }
        }
        Ok(true)
    }

    /// The picks of an alternative in the mode `All`.
    fn all_selected(
        &self,
        request: usize,
        alternative: usize,
    ) -> Result<Vec<Pick>, Box<Outcome<'a>>> {
        let inventory = self.problem.inventory;
        if let Some(pool) = inventory.incomplete_pool.or(inventory.invalid_pool) {
            self.fail(request, AllocationError::UnusablePool(pool.clone()))?;
        }
        let mut picks = Vec::new();
        for pick in self.options(request, alternative, 0) {
            if self.is_selected(pick)? && self.has_capacity(pick) {
                picks.push(pick);
            }
        }
        Ok(picks)
    }

    fn options(
        &self,
        request: usize,
        alternative: usize,
        start: usize,
    ) -> impl Iterator<Item = Pick> + use<> {
        let count = self.problem.candidates.lists[request][alternative].len();
        work::charge_each(2, start..count).map(move |candidate| Pick {
            request,
            alternative,
            candidate,
        })
    }

    /// An error ends the search. One that other devices would avoid says nothing about whether the
    /// pod could ever run, so there it only ends a branch.
    fn fail(&self, request: usize, error: AllocationError) -> Step<'a> {
        match self.problem.availability {
            Availability::Now => {
                let claim = self.problem.demand.requests[request].claim;
                Err(Box::new(Outcome::Error(claim, error)))
            }
            Availability::IfAllWereFree => Ok(false),
        }
    }

    fn is_selected(&self, pick: Pick) -> Step<'a> {
        let candidate = self.problem.candidate(pick);
        let Some(SelectorFault { expression, fault }) = candidate.fault.as_deref() else {
            return Ok(true);
        };
        if *fault == Fault::Unsupported {
            let doubt = Doubt::Expression(expression.clone());
            return Err(Box::new(Outcome::Undecided(doubt)));
        }
        let device = &self.problem.inventory.devices[candidate.device];
        let (pool, name) = (device.slice.pool.clone(), device.device.name.clone());
        self.fail(
            pick.request,
            AllocationError::Selector(pool, name, fault.clone()),
        )
    }

    /// Meets this request and every later one.
    fn allocate_from(&mut self, first: usize) -> Step<'a> {
        let mut requests = self.problem.demand.requests.iter().enumerate().skip(first);
        let Some((index, request)) = requests.find(|(_, request)| self.problem.needs(request))
        else {
            return Ok(true);
        };
        let room = ResourceClaim::MAX_DEVICES - self.picks_of(request.claim).count();
        for (alternative, written) in request.alternatives.iter().enumerate() {
            let is_met = if let Some(count) = written.spec.count {
                count <= room && self.pick_some(index, alternative, 0, count)?
            } else {
                self.pick_all(index, alternative, room)?
            };
            if is_met {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn picks_of(&self, claim: ClaimOrigin<'a>) -> impl Iterator<Item = &Pick> {
        let requests = &self.problem.demand.requests;
        let latest_first = work::charge_each(1, self.picks.iter().rev());
        latest_first.take_while(move |pick| requests[pick.request].claim == claim)
    }

    /// Picks `count` more devices among the candidates from `start` on, and then goes on.
    fn pick_some(
        &mut self,
        request: usize,
        alternative: usize,
        start: usize,
        count: usize,
    ) -> Step<'a> {
        if count == 0 {
            return self.allocate_from(request + 1);
        }
        let mut available = 0;
        for pick in self.options(request, alternative, start) {
            if self.is_available(pick) {
                // The scheduler would go on, and so meet a selector's error.
                let has_fault = self.problem.candidate(pick).fault.is_some();
                available += if has_fault { count } else { 1 };
            }
        }
        if available < count {
            return Ok(false);
        }

        let mut failed_sorts = Vec::new();
        for pick in self.options(request, alternative, start) {
            if !self.is_available(pick) || !self.is_selected(pick)? || !self.is_usable(pick) {
                continue;
            }
            let sort = self.sort_of(pick);
            work::charge(failed_sorts.len());
            if sort.is_some_and(|sort| failed_sorts.contains(&sort))
                || !self.keeps_constraints(pick)
            {
                continue;
            }
            let rest = |search: &mut Self| {
                search.pick_some(request, alternative, pick.candidate + 1, count - 1)
            };
            if self.with_pick(pick, rest)? {
                return Ok(true);
            }
            failed_sorts.extend(sort);
        }
        Ok(false)
    }

    /// Picks all that an alternative selects, if the claim has room for them, and then goes on.
    fn pick_all(&mut self, request: usize, alternative: usize, room: usize) -> Step<'a> {
        let all = self.all_selected(request, alternative)?;
        if !(1..=room).contains(&all.len()) {
            return Ok(false);
        }
        let go_on = |search: &mut Self| search.allocate_from(request + 1);
        if alternative == 0 || self.problem.has(Feature::AllInLaterAlternatives) {
            return self.pick_each(&all, &go_on);
        }
        // A patch release may fix the bug, so either way may let the pod run some day.
        Ok(self.pick_each(&all[..1], &|search| {
            search.go_on_as_first_alternative(request, room)
        })? || (self.problem.availability == Availability::IfAllWereFree
            && self.pick_each(&all, &go_on)?))
    }

    /// Through a bug, older schedulers lose track of the alternative after one device of an `All`.
    /// They go on as if that device had been picked for the first alternative.
    fn go_on_as_first_alternative(&mut self, request: usize, room: usize) -> Step<'a> {
        if let Some(count) = self.problem.demand.requests[request].alternatives[0]
            .spec
            .count
        {
            return Ok(count <= room && self.pick_some(request, 0, 0, count - 1)?);
        }
        let all = self.all_selected(request, 0)?;
        Ok((1..=room).contains(&all.len())
            && self.pick_each(&all[1..], &|search| search.allocate_from(request + 1))?)
    }

    fn pick_each(&mut self, picks: &[Pick], go_on: &dyn Fn(&mut Self) -> Step<'a>) -> Step<'a> {
        let Some((pick, rest)) = picks.split_first() else {
            return go_on(self);
        };
        if !self.is_available(*pick) || !self.is_usable(*pick) {
            return Ok(false);
        }
        if !self.keeps_constraints(*pick) {
            return self.fail(pick.request, AllocationError::BrokenConstraint);
        }
        self.with_pick(*pick, |search| search.pick_each(rest, go_on))
    }

    /// If one device led nowhere, another of the same sort need not be tried in its place. That
    /// holds only for untouched devices, and only while no constraint depends on their order.
    fn sort_of(&self, pick: Pick) -> Option<u64> {
        let position = self.problem.candidate(pick).device;
        let usage = &self.usage[position];
        let is_shareable = self.problem.inventory.devices[position].device.is_shareable;
        let is_untouched = !(usage.is_held() || usage.is_picked || is_shareable);
        let mut constraints = self.problem.demand.constraints.iter();
        let is_plain = is_untouched
            && (self.problem.has(Feature::DistinctAmongAllDevices)
                || constraints.all(|(_, rule)| !rule.is_distinct));
        is_plain.then(|| self.problem.candidates.sorts[position])
    }

    fn is_available(&self, pick: Pick) -> bool {
        let position = self.problem.candidate(pick).device;
        let usage = &self.usage[position];
        if !self.problem.spec(pick).has_admin_access {
            return !usage.is_taken && !usage.is_picked;
        }
        let mut own = self.picks_of(self.problem.demand.requests[pick.request].claim);
        !usage.is_picked || own.all(|other| self.problem.candidate(*other).device != position)
    }

    fn is_usable(&self, pick: Pick) -> bool {
        let candidate = self.problem.candidate(pick);
        let may_lift = |taint| {
            self.problem.availability == Availability::IfAllWereFree
                && self.problem.context.is_transient(taint)
        };
        let mut draws = self.problem.inventory.devices[candidate.device]
            .draws
            .iter();
        self.has_capacity(pick)
            && candidate.taints.iter().all(|taint| may_lift(taint))
            && (!self.needs_counters(candidate.device)
                || draws.all(|(counter, amount)| self.free_counters[*counter] >= *amount))
    }

    /// A shared device draws on its counters once.
    fn needs_counters(&self, position: usize) -> bool {
        let device = self.problem.inventory.devices[position].device;
        !(device.is_shareable && self.usage[position].is_shared)
    }

    fn has_capacity(&self, pick: Pick) -> bool {
        let candidate = self.problem.candidate(pick);
        let capacities = &self.problem.inventory.devices[candidate.device]
            .device
            .capacity;
        let mut consumed = self.usage[candidate.device].consumed.iter();
        consumed.all(
            |(name, consumed)| match (candidate.share.get(name), capacities.get(name)) {
                (Some(share), Some(capacity)) => *consumed + *share <= capacity.value,
                _ => true,
            },
        )
    }

    /// Each constraint on a pick, by its position, with the device's value for it.
    fn constraints_on(
        &self,
        pick: Pick,
    ) -> impl Iterator<Item = (usize, bool, Option<&'a Attribute>)> + use<'s, 'a> {
        let problem = self.problem;
        let request = &problem.demand.requests[pick.request];
        let alternative = problem.spec(pick).name.as_deref();
        let device = &problem.inventory.devices[problem.candidate(pick).device];
        work::charge_each(2, problem.demand.constraints.iter().enumerate())
            .filter(move |(_, (claim, rule))| {
                *claim == request.claim && rule.applies_to(request.name, alternative)
            })
            .map(move |(index, (_, rule))| {
                let value = rule
                    .attribute
                    .find(&device.device.attributes, device.driver());
                (index, rule.is_distinct, value)
            })
    }

    /// A value of an unknown type gets the benefit of the doubt.
    fn keeps_constraints(&self, pick: Pick) -> bool {
        self.constraints_on(pick)
            .all(|(index, is_distinct, value)| {
                let mut others = work::charge_each(1, self.remembered[index].iter());
                value.is_some_and(|value| {
                    others.all(|(_, other)| {
                        [*other, value].contains(&&Attribute::Unknown)
                            || (*other == value) != is_distinct
                    })
                })
            })
    }

    /// Tries the rest of the search with one more device, and gives the device back if that fails.
    fn with_pick(&mut self, pick: Pick, rest: impl FnOnce(&mut Self) -> Step<'a>) -> Step<'a> {
        if self.picks.len() >= MAX_PICKS {
            return Err(Box::new(Outcome::Undecided(Doubt::TooCostly)));
        }
        let candidate = self.problem.candidate(pick);
        let position = candidate.device;
        let before = self.usage[position].clone();
        let draws = i128::from(self.needs_counters(position));
        self.draw_counters(position, draws);
        if self.problem.inventory.devices[position].device.is_shareable {
            self.usage[position].add_share(&candidate.share);
        } else {
            self.usage[position].is_picked = true;
        }
        for (index, is_distinct, value) in self.constraints_on(pick) {
            if is_distinct && !self.problem.has(Feature::DistinctAmongAllDevices) {
                self.forget(index, pick.request);
            }
            self.remembered[index].extend(value.map(|value| (pick.request, value)));
        }
        self.picks.push(pick);

        if rest(self)? {
            return Ok(true);
        }
        self.picks.pop();
        for (index, ..) in self.constraints_on(pick) {
            self.forget(index, pick.request);
        }
        self.usage[position] = before;
        self.draw_counters(position, -draws);
        Ok(false)
    }

    /// Makes a constraint forget the latest device, if it is of this request.
    fn forget(&mut self, constraint: usize, request: usize) {
        self.remembered[constraint].pop_if(|(of_request, _)| *of_request == request);
    }

    fn draw_counters(&mut self, position: usize, times: i128) {
        let draws = &self.problem.inventory.devices[position].draws;
        for (counter, amount) in work::charge_each(1, draws.iter()) {
            self.free_counters[*counter] -= times * amount;
        }
    }
}
