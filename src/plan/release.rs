//! Workloads that are applied together.

use std::{cmp::Reverse, rc::Rc};

use itertools::Itertools;

use super::{Leftover, PlannedWorkload, Progress};
use crate::{
    decide::{PreparedWorkload, SimulatedScheduler},
    diagnostic::{Code, Diagnostic},
    index::PodId,
    model::Workload,
};

/// The most pods that Kubernetes supports in one cluster.
const MAX_REPLICAS: usize = 150_000;

/// The workloads, in the order in which they were given.
#[derive(Default)]
pub struct Release {
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub workload: Workload,
    /// It is an error for a workload that the webhook would deny, whatever room there is.
    pub prepared: Result<Rc<PreparedWorkload>, Diagnostic>,
    warnings: Vec<Diagnostic>,
}

/// What placing one workload gave.
#[derive(Default)]
pub struct Placed {
    pub wanted: usize,
    pub fit: usize,
    /// The pods, unless they are a DaemonSet's.
    pub pods: Vec<PodId>,
    /// Why the nodes that a DaemonSet's pod did not fit refused it.
    refusal: Option<Diagnostic>,
}

/// The replicas that more nodes might take, and the position of the entry of each.
pub(super) struct Leftovers {
    pub replicas: Vec<Leftover>,
    pub positions: Vec<usize>,
}

impl Release {
    /// Prepares the workloads, and deletes the pods that they replace. Of an object that is given twice,
    /// the later one counts, as it does for `kubectl apply`.
    pub fn prepare(scheduler: &mut SimulatedScheduler<'_>, workloads: Vec<Workload>) -> Self {
        let identity = |(position, workload): &(usize, Workload)| {
            let unnamed = workload.metadata.name.is_empty().then_some(*position);
            let template = workload.template_path().to_string();
            (
                workload.metadata.namespace.clone(),
                workload.as_owner(),
                template,
                unnamed,
            )
        };
        let latest = workloads
            .into_iter()
            .enumerate()
            .rev()
            .unique_by(identity)
            .collect_vec();

        let mut entries = Vec::new();
        for (_, workload) in latest.into_iter().rev() {
            let prepared = scheduler.prepare(workload.clone()).and_then(within_bounds);
            entries.push(Entry {
                workload,
                prepared,
                warnings: Vec::new(),
            });
        }
        for entry in entries.iter().filter(|entry| entry.prepared.is_ok()) {
            scheduler.delete_own_pods(&entry.workload);
        }
        for entry in &mut entries {
            if let Ok(prepared) = &entry.prepared {
                entry.warnings = scheduler.warnings(prepared);
            }
        }
        Self { entries }
    }

    pub fn daemon_sets(&self) -> Vec<Rc<PreparedWorkload>> {
        let prepared = self.by_priority().map(|(_, prepared)| prepared.clone());
        prepared
            .filter(|prepared| prepared.workload.runs_on_every_node())
            .collect()
    }

    /// The workloads that can be placed, each with its position, in the order of the scheduler's queue.
    fn by_priority(&self) -> impl Iterator<Item = (usize, &Rc<PreparedWorkload>)> {
        let entries = self.entries.iter().enumerate();
        let prepared =
            entries.filter_map(|(position, entry)| Some((position, entry.prepared.as_ref().ok()?)));
        prepared.sorted_by_key(|(_, prepared)| Reverse(prepared.priority()))
    }

    /// Places every replica that fits. The result is in the order of the entries.
    pub fn place(
        &self,
        scheduler: &mut SimulatedScheduler<'_>,
        progress: Progress<'_>,
    ) -> Vec<Placed> {
        let mut all = self.entries.iter().map(Placed::none_of).collect_vec();
        let mut waiting = Vec::new();
        for (done, (position, prepared)) in self.by_priority().enumerate() {
            progress(done, self.entries.len());
            let placed = &mut all[position];
            if prepared.workload.runs_on_every_node() {
                let nodes = scheduler.cluster().nodes.all().clone();
                let hint = "A DaemonSet needs room on the nodes that exist. A higher priority gets it there first.";
                placed.refusal = scheduler
                    .why_some_nodes_refuse(prepared)
                    .map(|cause| cause.with_note(hint));
                (placed.wanted, placed.fit) = scheduler.place_on_each(prepared, &nodes);
                continue;
            }
            placed.place_rest(scheduler, prepared);
            if placed.fit < placed.wanted && prepared.pod().spec.may_wait_for_other_pods() {
                waiting.push((position, prepared));
            }
        }
        // The scheduler tries such a pod again whenever another is placed.
        let mut any_placed = true;
        while std::mem::take(&mut any_placed) {
            for (position, prepared) in &waiting {
                any_placed |= all[*position].place_rest(scheduler, prepared) > 0;
            }
        }
        all
    }

    pub(super) fn leftovers(&self, placed: &[Placed]) -> Leftovers {
        let short = self.by_priority().filter(|(position, prepared)| {
            let placed = &placed[*position];
            placed.fit < placed.wanted && !prepared.workload.runs_on_every_node()
        });
        let leftovers = short.map(|(position, prepared)| {
            let replicas = placed[position].fit..placed[position].wanted;
            let prepared = prepared.clone();
            (position, Leftover { prepared, replicas })
        });
        let (positions, replicas) = leftovers.unzip();
        Leftovers {
            replicas,
            positions,
        }
    }

    /// What became of each workload on the scheduler's nodes.
    pub fn results(
        &self,
        scheduler: &SimulatedScheduler<'_>,
        placed: &[Placed],
    ) -> Vec<PlannedWorkload> {
        let entries = self.entries.iter().zip(placed);
        entries
            .map(|(entry, placed)| entry.result(scheduler, placed))
            .collect()
    }
}

fn within_bounds(prepared: PreparedWorkload) -> Result<Rc<PreparedWorkload>, Diagnostic> {
    if prepared.workload.replicas > MAX_REPLICAS {
        let message = format!("Kubernetes supports at most {MAX_REPLICAS} pods in a cluster");
        return Err(Diagnostic::warning(Code::Unknown, message));
    }
    Ok(Rc::new(prepared))
}

impl Entry {
    fn result(&self, scheduler: &SimulatedScheduler<'_>, placed: &Placed) -> PlannedWorkload {
        let cluster = scheduler.cluster();
        let nodes = placed
            .pods
            .iter()
            .map(|pod| &cluster.nodes.get(cluster.pods.get(*pod).node).name);
        let nodes = nodes.sorted().dedup_with_count();
        // No new node helps a workload that is denied, or a DaemonSet's pod on a node that exists.
        let lasting = self.prepared.as_ref().err().or(placed.refusal.as_ref());
        let cause = match &self.prepared {
            Ok(prepared) if lasting.is_none() && placed.fit < placed.wanted => {
                let cause = scheduler.why_no_place(prepared, placed.fit);
                let later =
                    "it has a place only once the workloads after it are there; give it after them";
                Some(cause.unwrap_or_else(|| Diagnostic::warning(Code::Waits, later)))
            }
            _ => lasting.cloned(),
        };
        PlannedWorkload {
            workload: self.workload.clone(),
            wanted: placed.wanted,
            fit: placed.fit,
            nodes: nodes.map(|(count, name)| (name.clone(), count)).collect(),
            unplaceable: lasting.map(|cause| (placed.wanted - placed.fit, cause.clone())),
            warnings: self.warnings.clone(),
            cause,
        }
    }
}

impl Placed {
    fn none_of(entry: &Entry) -> Self {
        let workload = entry
            .prepared
            .as_ref()
            .map_or(&entry.workload, |prepared| &prepared.workload);
        Self {
            wanted: if workload.suspended {
                0
            } else {
                workload.replicas
            },
            ..Self::default()
        }
    }

    /// Returns how many more replicas it placed.
    fn place_rest(
        &mut self,
        scheduler: &mut SimulatedScheduler<'_>,
        prepared: &PreparedWorkload,
    ) -> usize {
        let pods = scheduler.place(prepared, self.fit..self.wanted);
        self.fit += pods.len();
        self.pods.extend(&pods);
        pods.len()
    }
}
