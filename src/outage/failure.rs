//! One outage: the nodes of a domain become unreachable, and controllers replace what they can.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use indexmap::{IndexMap, IndexSet};

use super::{Cause, Impact, Outage, census::Census};
use crate::{
    decide::{PreparedWorkload, SimulatedScheduler},
    explain::StrandedReason,
    index::{NodeSet, PodSet},
    model::{Name, Taint},
    plan::{Leftover, NodeTemplates, ScaleUpPlan},
};

/// Each preemption searches the nodes. Past this many in one outage, a replacement counts as stranded.
const MAX_PREEMPTIONS: usize = 1000;

/// The state of one outage.
pub struct Failure<'a> {
    scheduler: SimulatedScheduler<'a>,
    census: &'a Census<'a>,
    domain: Name,
    nodes: usize,
    /// The pods to replace, in the order of the scheduler's queue.
    queue: BTreeSet<Queued>,
    /// The replacements that found no place, by their template.
    unschedulable: IndexMap<*const PreparedWorkload, Unschedulable>,
    /// By the position of the workload.
    impacts: BTreeMap<usize, Impact>,
    preemptions: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Queued {
    priority: Reverse<i32>,
    /// The position in the census.
    pod: usize,
    is_preempted: bool,
}

struct Unschedulable {
    workload: usize,
    replacement: Rc<PreparedWorkload>,
    count: usize,
}

impl<'a> Failure<'a> {
    /// Makes `nodes` unreachable, in a copy of the simulation. They share the label `(key, domain)`.
    pub fn of(
        before: &SimulatedScheduler<'a>,
        census: &'a Census<'a>,
        (key, domain): (&Name, &Name),
        nodes: &NodeSet,
    ) -> Self {
        let mut failure = Self {
            scheduler: before.fork(),
            census,
            domain: domain.clone(),
            nodes: nodes.len(),
            queue: BTreeSet::new(),
            unschedulable: IndexMap::new(),
            impacts: BTreeMap::new(),
            preemptions: 0,
        };
        let cluster = before.cluster();
        let mut evicted = PodSet::default();
        for id in nodes.iter() {
            let mut node = cluster.nodes.get(id).clone();
            node.unready = true;
            node.taints.extend(Taint::UNREACHABLE);
            failure
                .scheduler
                .simulation
                .set_node(&node.name.clone(), Some(node));
            for pod in cluster.pods.on_node(id) {
                let Some(position) = census.position_of(pod.id) else {
                    continue;
                };
                if Census::is_evicted(&census.pods[position]) {
                    evicted.insert(pod.id);
                }
                failure.enqueue(position, pod.info.priority, false);
            }
        }
        failure.scheduler.simulation.mark_deleting(&evicted);
        failure.scheduler.down.union_with(nodes);
        failure.scheduler.lost_domain = Some((key.clone(), domain.clone()));
        failure
    }

    /// Places the replacements, and tells what is left. `is_reported` chooses the workloads to list.
    pub fn recover(
        mut self,
        templates: &NodeTemplates<'_>,
        causes: &mut IndexSet<Cause>,
        is_reported: impl Fn(&Impact) -> bool,
    ) -> Outage {
        while let Some(queued) = self.queue.pop_first() {
            self.replace(&queued, causes);
        }
        self.retry_after_other_pods();

        let mut leftovers = Vec::new();
        for stuck in std::mem::take(&mut self.unschedulable).into_values() {
            if stuck.count == 0 {
                continue;
            }
            let cause = Cause::unschedulable(self.scheduler.why_stranded(&stuck.replacement));
            let may_use_new_node = match cause.reason() {
                StrandedReason::NoRoom => true,
                StrandedReason::NoOtherNode => templates.has_pools(),
                _ => false,
            };
            if may_use_new_node {
                leftovers.push(Leftover {
                    prepared: stuck.replacement,
                    replicas: 0..stuck.count,
                });
            }
            self.strand(stuck.workload, stuck.count, cause, causes);
        }

        let workloads = &self.census.workloads;
        let is_listed = |impact: &Impact| {
            impact.stranded > 0 || impact.lost == workloads[impact.workload].running
        };
        let impacts: Vec<_> = self
            .impacts
            .into_values()
            .filter(is_listed)
            .filter(is_reported)
            .collect();
        let mut add = Vec::new();
        if !leftovers.is_empty() && impacts.iter().any(|impact| impact.stranded > 0) {
            add = ScaleUpPlan::cheapest(templates, &self.scheduler, &leftovers, &mut |_, _| {})
                .summary();
        }
        Outage {
            domain: self.domain,
            nodes: self.nodes,
            impacts,
            add,
        }
    }

    fn impact_on(&mut self, workload: usize) -> &mut Impact {
        self.impacts.entry(workload).or_insert(Impact {
            workload,
            ..Impact::default()
        })
    }

    fn enqueue(&mut self, pod: usize, priority: i32, is_preempted: bool) {
        let counted = &self.census.pods[pod];
        let impact = self.impact_on(counted.workload);
        impact.lost += usize::from(!is_preempted && counted.is_running);
        impact.preempted += usize::from(is_preempted);
        self.queue.insert(Queued {
            priority: Reverse(priority),
            pod,
            is_preempted,
        });
    }

    fn replace(&mut self, queued: &Queued, causes: &mut IndexSet<Cause>) {
        let pod = &self.census.pods[queued.pod];
        let replacement = if queued.is_preempted {
            self.census.replacement_of(pod, &self.scheduler)
        } else {
            self.census.replacement_of_lost(pod, &self.scheduler)
        };
        let replacement = match replacement {
            Ok(replacement) => replacement,
            Err(cause) => return self.strand(pod.workload, 1, cause, causes),
        };
        // If one replacement has no place, the others of its template need no try.
        let template = Rc::as_ptr(&replacement);
        if !self.unschedulable.contains_key(&template) && self.place(&replacement) {
            return;
        }
        let stuck = self.unschedulable.entry(template).or_insert(Unschedulable {
            workload: pod.workload,
            replacement,
            count: 0,
        });
        stuck.count += 1;
    }

    /// Returns whether the pod found a place, if need be by preemption.
    fn place(&mut self, replacement: &PreparedWorkload) -> bool {
        if !self.scheduler.place(replacement, 0..1).is_empty() {
            return true;
        }
        if self.preemptions >= MAX_PREEMPTIONS {
            return false;
        }
        let Some(victims) = self.scheduler.place_by_preemption(replacement) else {
            return false;
        };
        self.preemptions += 1;
        for (victim, priority) in victims {
            if let Some(position) = self.census.position_of(victim) {
                self.enqueue(position, priority, true);
            }
        }
        true
    }

    /// A pod whose place depends on other pods is tried again for as long as any still finds one.
    fn retry_after_other_pods(&mut self) {
        let mut any_placed = true;
        while std::mem::take(&mut any_placed) {
            for stuck in self.unschedulable.values_mut() {
                if stuck.replacement.pod().spec.may_wait_for_other_pods() {
                    let placed = self
                        .scheduler
                        .place(&stuck.replacement, 0..stuck.count)
                        .len();
                    stuck.count -= placed;
                    any_placed |= placed > 0;
                }
            }
        }
    }

    fn strand(&mut self, workload: usize, pods: usize, cause: Cause, causes: &mut IndexSet<Cause>) {
        let impact = self.impact_on(workload);
        impact.stranded += pods;
        impact
            .cause
            .get_or_insert_with(|| causes.insert_full(cause).0);
    }
}
