//! Whether the added nodes are enough if they are there before the workloads.
//!
//! They may not be. The scheduler prefers empty nodes, so small pods can take the room that was meant
//! for a large one. In a tight fit, that also depends on how ties fall.

use super::{NodeTemplates, Progress, Release, ScaleUpPlan};
use crate::{decide::SimulatedScheduler, scheduler::score::TieBreak};

/// The nodes count as enough once so many trials in a row have needed no more.
const PASSES_NEEDED: usize = 16;
/// How many replicas the trials place in all, so that a large release gets fewer trials.
const MAX_PLACED: usize = 30_000;
const MIN_TRIALS: usize = 3;
const MAX_TRIALS: usize = 200;

pub struct Trials<'a, 'b> {
    pub release: &'b Release,
    pub templates: &'b NodeTemplates<'b>,
    /// The cluster without the release's pods.
    pub emptied: &'b SimulatedScheduler<'a>,
    /// How many one trial places.
    pub replicas: usize,
}

/// The nodes to add, and the workloads that they are for.
pub struct Addition<'a> {
    pub scale_up: ScaleUpPlan<'a>,
    /// For each leftover of `scale_up`, the position of its workload in the release.
    pub positions: Vec<usize>,
}

impl<'a> Trials<'a, '_> {
    /// Places the release again and again with the added nodes, and adds more whenever that helps.
    /// Also returns whether the last trial needed no more.
    pub fn add_until_enough(
        &self,
        first: Addition<'a>,
        progress: Progress<'_>,
    ) -> (Addition<'a>, bool) {
        if first.scale_up.nodes.is_empty() {
            return (first, true);
        }
        // Many small pods would spoil one new node after another. Past this, a warning is cheaper.
        let most_nodes = 2 * first.scale_up.nodes.len() + 16;
        let trials = (MAX_PLACED / self.replicas.max(1)).clamp(MIN_TRIALS, MAX_TRIALS);
        let mut larger = None;
        let mut passes = 0;
        for seed in (0..).take(trials) {
            let so_far = &larger.as_ref().unwrap_or(&first).scale_up;
            if so_far.is_at_limit() || passes == PASSES_NEEDED {
                return (larger.unwrap_or(first), true);
            }
            match self.with_more_nodes(so_far, TieBreak::Random { seed }, progress) {
                None => passes += 1,
                Some(next) if next.scale_up.nodes.len() > most_nodes => return (first, false),
                Some(next) => (larger, passes) = (Some(next), 0),
            }
        }
        (larger.unwrap_or(first), passes > 0)
    }

    /// One trial. `None` if the nodes so far are enough, or if more would not help.
    fn with_more_nodes(
        &self,
        so_far: &ScaleUpPlan<'a>,
        ties: TieBreak,
        progress: Progress<'_>,
    ) -> Option<Addition<'a>> {
        let mut scheduler = self.emptied.fork();
        scheduler.ties = ties;
        self.templates
            .add_before_release(&mut scheduler, &so_far.nodes);
        let placed = self.release.place(&mut scheduler, progress);
        let leftovers = self.release.leftovers(&placed);
        let more = ScaleUpPlan::cheapest(self.templates, &scheduler, &leftovers.replicas, progress);
        let helps = !more.nodes.is_empty() && more.unplaced_count() <= so_far.unplaced_count();
        helps.then(|| Addition {
            scale_up: more.after(so_far.nodes.clone()),
            positions: leftovers.positions,
        })
    }
}
