//! The wording for users of each of the scheduler's filters. Each file here has
//! the name of its filter's file in `scheduler/filter/`.

mod claims;
mod cordon;
mod csi_driver;
mod declared_features;
mod devices;
mod node_affinity;
mod node_name;
mod os;
mod pod_affinity;
mod ports;
mod resources;
pub mod spread;
pub mod taints;
mod volume_binding;
mod volume_limits;
mod volume_restrictions;
mod volume_zone;

use super::{Diagnosis, never::CandidateNodes};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    index::{NodeId, NodeSet},
    scheduler::Constraint,
};

/// The wording for a constraint.
pub fn wording<'a>(constraint: &'a Constraint<'_>) -> &'a dyn Wording {
    match constraint {
        Constraint::Claims(failure) => failure,
        Constraint::Cordon(failure) => failure,
        Constraint::CsiDriver(failure) => failure,
        Constraint::DeclaredFeatures(failure) => failure,
        Constraint::Devices(failure) => failure,
        Constraint::NodeAffinity(failure) => failure,
        Constraint::NodeName(failure) => failure,
        Constraint::Os(failure) => failure,
        Constraint::PodAffinity(failure) => failure,
        Constraint::Ports(failure) => failure,
        Constraint::Resources(failure) => failure,
        Constraint::Taints(failure) => failure,
        Constraint::TopologySpread(failure) => failure,
        Constraint::VolumeBinding(failure) => failure,
        Constraint::VolumeLimits(failure) => failure,
        Constraint::VolumeRestrictions(failure) => failure,
        Constraint::VolumeZone(failure) => failure,
    }
}

/// What to tell a user about one failed constraint. The required methods give
/// every message that berth needs, and the others only refine them.
pub trait Wording {
    /// Where the user wrote the constraint, from the root of the pod.
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath;

    /// What a node that passes has. Completes "a node with ...".
    fn describe_requirement(&self) -> String;

    /// What is wrong with `nodes`, which all fail. Completes "these nodes are ...".
    fn describe_failing_nodes(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> String;

    /// The diagnostic when this constraint is blamed for a pod that could never
    /// run. `None` gives "no node has all of ..." with each cause's [`Self::describe_requirement`],
    /// and is also the answer of a constraint that never fails permanently.
    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic>;

    /// How likely this constraint is to be the one that the user should change.
    fn blame(&self) -> Blame {
        Blame::Other
    }

    /// A clause to use in place of "all 3 matching nodes are ...".
    fn wait_reason(&self, _: &Diagnosis<'_>) -> Option<String> {
        None
    }

    /// What to change, if a wait for this constraint will not end by itself.
    fn wait_fix(&self, _: &Diagnosis<'_>) -> Option<Fix> {
        None
    }

    /// A sentence to print under the reason for a wait.
    fn wait_note(&self, _: &Diagnosis<'_>) -> Option<String> {
        None
    }

    /// A clause to use in place of "node-1 is ...".
    fn reason_on_node(&self, _: &Diagnosis<'_>, _: NodeId) -> Option<String> {
        None
    }
}

/// Of the causes that together reject every node, the one that comes last here is
/// blamed. The others only say which nodes the pod is meant for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blame {
    NodeName,
    NodeLabels,
    Other,
    /// Asking for a GPU picks nodes, much as a label does.
    Device,
    Taints,
    Size,
}
