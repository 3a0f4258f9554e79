//! Whether the scheduler would make room, by evicting pods of lower priority from one node.

use super::{Changes, Demand, Fit, Question, simulation::request};
use crate::index::NodeId;

/// Each try is a whole fit. Past this many, the next node that has the resources is taken to do.
const TRIES: usize = 32;

impl Question<'_> {
    /// Whether the pod may preempt, and the cluster has a pod of lower priority.
    pub fn outranks_some_pod(self) -> bool {
        let spec = &self.pod.spec;
        !spec.never_preempts
            && self.cluster.pods.lowest_priority().is_some_and(|lowest| lowest < spec.priority.unwrap_or(0))
    }
}

impl Fit<'_> {
    /// A node on which it would.
    pub fn preemption(&self) -> Option<NodeId> {
        let question = self.question;
        let priority = question.pod.spec.priority.unwrap_or(0);
        if !question.outranks_some_pod() || question.is_for_kubelet() {
            return None;
        }
        let mut candidates = self.possible.clone();
        for rejection in self.rejections.iter().filter(|rejection| !yields_to_preemption(&rejection.demand)) {
            candidates.remove(&rejection.nodes);
        }
        let would_have_room = |node: &NodeId| {
            let staying = || question.kept_on(*node).filter(|pod| pod.priority >= priority);
            staying().count() < question.kept_on(*node).count()
                && question.demanded().all(|(resource, amount)| {
                    let allocatable = question.nodes().room(resource).allocatable.get(*node);
                    staying().map(|pod| request(pod, resource)).sum::<i128>() + i128::from(amount) <= allocatable.into()
                })
        };
        let would_fit = |node: NodeId| {
            let mut changes = Changes::clone(question.changes);
            changes.preempted = Some((node, priority));
            Question { changes: &changes, ..question }.fit().feasible.contains(node)
        };
        let mut tried = question.nodes().in_order(&candidates).filter(would_have_room).enumerate();
        tried.find(|(tries, node)| *tries >= TRIES || would_fit(*node)).map(|(_, node)| node)
    }
}

fn yields_to_preemption(demand: &Demand<'_>) -> bool {
    use Demand::{Apart, Attachments, Disk, Port, Resource, Skew, SoleUse, Welcome};
    matches!(demand, Port(_) | Resource(..) | Disk(_) | SoleUse(_) | Attachments(..) | Skew(..) | Apart(..) | Welcome)
}
