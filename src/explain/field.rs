//! Where in the pod each demand is written.

use super::{Diagnosis, resources};
use crate::{
    annotation::SPREAD,
    diagnostic::FieldPath,
    model::VolumeSource,
    scheduler::{Constraint, NodeRequirement, Origin, filter::claims::ClaimAt},
};

pub const TERMS: &str =
    "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

impl Diagnosis<'_> {
    pub(super) fn field_of(&self, constraint: &Constraint<'_>) -> FieldPath {
        match constraint {
            Constraint::Label(clause) => self.field_of_clause(clause),
            Constraint::AnyTerm(_) | Constraint::Named { .. } => FieldPath::of(TERMS),
            Constraint::NodeName(_) => FieldPath::of("spec.nodeName"),
            Constraint::Os(_) => FieldPath::of("spec.os"),
            Constraint::Toleration(_) => FieldPath::of("spec.tolerations"),
            Constraint::Resource(resource, _) => {
                resources::largest_request(&self.fit.context.pod.spec, resource)
            }
            Constraint::Port(_) => FieldPath::of("spec.containers"),
            Constraint::Disk(_) | Constraint::Attachments(..) => FieldPath::of("spec.volumes"),
            Constraint::ReadyClaim(at, _)
            | Constraint::SoleUse(at)
            | Constraint::VolumeAffinity(at, _)
            | Constraint::ExistingVolume(at)
            | Constraint::Volume(at)
            | Constraint::Storage(at)
            | Constraint::VolumeZone(at, _) => self.field_of_claim(at),
            Constraint::SpreadLabel(index, _) | Constraint::Skew(index, _) => {
                FieldPath::of("spec.topologySpreadConstraints").index(*index)
            }
            Constraint::Near(index, _) => FieldPath::of("spec.affinity.podAffinity")
                .field(REQUIRED)
                .index(*index),
            Constraint::Apart(_, term)
                if self.placement.requires_spread_over(&term.topology_key) =>
            {
                FieldPath::annotation(SPREAD)
            }
            Constraint::Apart(index, _) => FieldPath::of("spec.affinity.podAntiAffinity")
                .field(REQUIRED)
                .index(*index),
            Constraint::ExistingPodsAntiAffinity => FieldPath::of("metadata.labels"),
            Constraint::Uncordoned => FieldPath::of("spec"),
        }
    }

    pub(super) fn field_of_clause(&self, clause: &NodeRequirement<'_>) -> FieldPath {
        let within = |term, list, index| FieldPath::of(TERMS).index(term).field(list).index(index);
        match (clause.origin, self.placement.source_of(&clause.requirement)) {
            (Origin::NodeSelector, _) => {
                FieldPath::of("spec.nodeSelector").key(&clause.requirement.key)
            }
            (Origin::Expression { .. }, Some(annotation)) => FieldPath::annotation(annotation),
            (Origin::Expression { term, index }, None) => within(term, "matchExpressions", index),
            (Origin::Field { term, index }, _) => within(term, "matchFields", index),
        }
    }

    fn field_of_claim(&self, at: &ClaimAt) -> FieldPath {
        match self.fit.context.pod.spec.volumes[at.index].source {
            VolumeSource::Templated(..) => FieldPath::of("spec"),
            _ => FieldPath::of("spec.volumes").index(at.index),
        }
    }
}
