//! The cluster with the plan's moves so far, and the pods that wait for room in it.

use std::{mem, sync::Arc};

use foldhash::HashSet;

use super::{
    context::AuditContext,
    replacement::{self, Replacement},
};
use crate::{
    decide::{NodeSearch, SchedulingResult},
    index::{Cluster, NodeId, NodeSet, Simulation},
    model::{AssignedPod, Kind, ObjectKey, PodRecord},
};

/// How many node scores one audit may compute. A drained zone has too many pods
/// to score thousands of nodes for each.
const MAX_NODE_SCORES: usize = 500_000;

/// The cluster as it would be if the plan stopped here.
pub struct PlannedCluster<'a> {
    audit: &'a AuditContext<'a>,
    simulation: Simulation,
    scores_left: usize,
    /// The Pending pods that wait for room, highest priority first.
    waiting: Vec<&'a PodRecord>,
    /// The nodes that a pod has left since the waiting pods were last tried there.
    vacated: NodeSet,
}

impl<'a> PlannedCluster<'a> {
    pub fn new(audit: &'a AuditContext<'a>, simulation: Simulation) -> Self {
        Self {
            audit,
            simulation,
            scores_left: MAX_NODE_SCORES,
            waiting: Vec::new(),
            vacated: NodeSet::default(),
        }
    }

    pub fn current(&self) -> &Cluster {
        self.simulation.cluster()
    }

    /// Where a Pending pod would go. This does not place it.
    pub fn schedule_pending(&mut self, pod: &PodRecord) -> SchedulingResult {
        let search = NodeSearch {
            among: &self.audit.ready_nodes,
            scored: self.spend_scores(),
        };
        let evaluator = self.audit.evaluator(self.current());
        evaluator.schedule_pending(pod.to_pod(), search)
    }

    /// Where the pod's replacement would go. `node` is `None` if it is gone.
    ///
    /// The scheduler gives freed room to a waiting pod before any replacement
    /// exists. So if the best node has freed room, the waiting pods get it
    /// first, and the search starts again.
    pub fn find_replacement(&mut self, pod: &PodRecord, node: Option<NodeId>) -> Replacement {
        loop {
            let scored = self.spend_scores();
            let replacement = replacement::find(self.audit, self.current(), pod, node, scored);
            let Some(target) = self.vacated_target(&replacement) else {
                return replacement;
            };
            if self.place_waiting_pods(target) == 0 {
                return replacement;
            }
        }
    }

    /// Puts the pod where `placed` says, or takes it out of the cluster.
    pub fn place(&mut self, pod: &PodRecord, placed: Option<AssignedPod>) {
        self.simulation.move_pod(&pod.key(), placed);
    }

    /// Takes the pod off the node `from`, and adds its replacement if it has one.
    pub fn move_pod(&mut self, pod: &PodRecord, from: NodeId, replacement: Option<AssignedPod>) {
        self.place(pod, replacement);
        self.vacated.set(from, true);
    }

    /// Adds the replacement of a pod that keeps its own room for now.
    pub fn reserve_for_successor(&mut self, pod: &PodRecord, replacement: Option<AssignedPod>) {
        // No real pod has parentheses in its name.
        let name = format!("{}-(next)", pod.name);
        let key = ObjectKey::new(Kind::Pod, pod.namespace().clone(), name);
        self.simulation.move_pod(&key, replacement);
    }

    /// Queues a Pending pod for freed room. It also holds the node on which it
    /// would preempt, unless the scheduler has already nominated one.
    pub fn add_waiting(&mut self, pod: &'a PodRecord, preempting: Option<AssignedPod>) {
        if self
            .current()
            .nominated_pods
            .find(pod.namespace(), &pod.name)
            .is_none()
        {
            self.place(pod, preempting);
        }
        self.waiting.push(pod);
    }

    /// Pays for one pass over the nodes, and returns whether there was enough left.
    fn spend_scores(&mut self) -> bool {
        self.scores_left = self
            .scores_left
            .saturating_sub(self.current().nodes.id_bound());
        self.scores_left > 0
    }

    /// The replacement's node, if the waiting pods have yet to be offered its room.
    fn vacated_target(&self, replacement: &Replacement) -> Option<NodeId> {
        let target = self.current().nodes.id(replacement.destination.node()?)?;
        if self.vacated.contains(target) {
            Some(target)
        } else {
            None
        }
    }

    /// Places every waiting pod that now fits `node`, and returns how many did.
    fn place_waiting_pods(&mut self, node: NodeId) -> usize {
        self.vacated.set(node, false);
        let search = NodeSearch {
            among: &NodeSet::from_iter([node]),
            scored: false,
        };
        // If one replica does not fit, the others of its template need no try.
        let mut rejected_templates = HashSet::default();
        let mut placed_count = 0;
        let still_waiting = Vec::with_capacity(self.waiting.len());
        for pod in mem::replace(&mut self.waiting, still_waiting) {
            let template = Arc::as_ptr(&pod.template);
            if rejected_templates.contains(&template) {
                self.waiting.push(pod);
                continue;
            }
            let evaluator = self.audit.evaluator(self.current());
            if let Some(placed) = evaluator.schedule_pending(pod.to_pod(), search).placed {
                self.place(pod, Some(placed));
                placed_count += 1;
            } else {
                rejected_templates.insert(template);
                self.waiting.push(pod);
            }
        }
        placed_count
    }
}
