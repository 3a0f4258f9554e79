//! Whether the scheduler would make room, by evicting pods of lower priority from one node.

use super::{Constraint, FilterContext, Fit, Simulation, simulation::request};
use crate::index::NodeId;

/// Each try is a whole fit. Past this many, the next node that has the resources is taken to do.
const TRIES: usize = 32;

impl FilterContext<'_> {
    /// Whether the pod may preempt, and the cluster has a pod of lower priority.
    pub fn outranks_some_pod(self) -> bool {
        let spec = &self.pod.spec;
        !spec.never_preempts
            && self
                .cluster
                .pods
                .lowest_priority()
                .is_some_and(|lowest| lowest < spec.priority.unwrap_or(0))
    }
}

impl Fit<'_> {
    /// A node on which it would.
    pub fn preemption(&self) -> Option<NodeId> {
        let context = self.context;
        let priority = context.pod.spec.priority.unwrap_or(0);
        if !context.outranks_some_pod() || context.bypasses_scheduler() {
            return None;
        }
        let mut candidates = self.possible.clone();
        for rejection in self
            .rejections
            .iter()
            .filter(|rejection| !yields_to_preemption(&rejection.constraint))
        {
            candidates.remove(&rejection.nodes);
        }
        let would_have_room = |node: &NodeId| {
            let staying = || {
                context
                    .kept_on(*node)
                    .filter(|pod| pod.priority >= priority)
            };
            staying().count() < context.kept_on(*node).count()
                && context.requested().all(|(resource, amount)| {
                    let allocatable = context.nodes().room(resource).allocatable.get(*node);
                    staying().map(|pod| request(pod, resource)).sum::<i128>() + i128::from(amount)
                        <= allocatable.into()
                })
        };
        let would_fit = |node: NodeId| {
            let mut simulation = Simulation::clone(context.simulation);
            simulation.preempted = Some((node, priority));
            FilterContext {
                simulation: &simulation,
                ..context
            }
            .fit()
            .feasible
            .contains(node)
        };
        let mut tried = context
            .nodes()
            .in_order(&candidates)
            .filter(would_have_room)
            .enumerate();
        tried
            .find(|(tries, node)| *tries >= TRIES || would_fit(*node))
            .map(|(_, node)| node)
    }
}

fn yields_to_preemption(constraint: &Constraint<'_>) -> bool {
    use Constraint::{
        Apart, Attachments, Disk, ExistingPodsAntiAffinity, Port, Resource, Skew, SoleUse,
    };
    matches!(
        constraint,
        Port(_)
            | Resource(..)
            | Disk(_)
            | SoleUse(_)
            | Attachments(..)
            | Skew(..)
            | Apart(..)
            | ExistingPodsAntiAffinity
    )
}
