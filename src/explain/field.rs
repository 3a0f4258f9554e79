//! Where in the pod each demand is written.

use super::{Diagnosis, resources};
use crate::{
    annotation::SPREAD,
    diagnostic::FieldPath,
    model::VolumeSource,
    scheduler::{Clause, Demand, Origin, filter::claims::ClaimAt},
};

pub const TERMS: &str = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

impl Diagnosis<'_> {
    pub(super) fn field_of(&self, demand: &Demand<'_>) -> FieldPath {
        match demand {
            Demand::Label(clause) => self.field_of_clause(clause),
            Demand::AnyTerm(_) | Demand::Named { .. } => FieldPath::of(TERMS),
            Demand::NodeName(_) => FieldPath::of("spec.nodeName"),
            Demand::Os(_) => FieldPath::of("spec.os"),
            Demand::Toleration(_) => FieldPath::of("spec.tolerations"),
            Demand::Resource(resource, _) => resources::largest_request(&self.fit.question.pod.spec, resource),
            Demand::Port(_) => FieldPath::of("spec.containers"),
            Demand::Disk(_) | Demand::Attachments(..) => FieldPath::of("spec.volumes"),
            Demand::ReadyClaim(at, _)
            | Demand::SoleUse(at)
            | Demand::VolumeAffinity(at, _)
            | Demand::ExistingVolume(at)
            | Demand::Volume(at)
            | Demand::Storage(at)
            | Demand::VolumeZone(at, _) => self.field_of_claim(at),
            Demand::SpreadLabel(index, _) | Demand::Skew(index, _) => {
                FieldPath::of("spec.topologySpreadConstraints").index(*index)
            }
            Demand::Near(index, _) => FieldPath::of("spec.affinity.podAffinity").field(REQUIRED).index(*index),
            Demand::Apart(_, term) if self.placement.requires_spread_over(&term.topology_key) => {
                FieldPath::annotation(SPREAD)
            }
            Demand::Apart(index, _) => FieldPath::of("spec.affinity.podAntiAffinity").field(REQUIRED).index(*index),
            Demand::Welcome => FieldPath::of("metadata.labels"),
            Demand::Uncordoned => FieldPath::of("spec"),
        }
    }

    pub(super) fn field_of_clause(&self, clause: &Clause<'_>) -> FieldPath {
        let within = |term, list, index| FieldPath::of(TERMS).index(term).field(list).index(index);
        match (clause.origin, self.placement.source_of(&clause.requirement)) {
            (Origin::NodeSelector, _) => FieldPath::of("spec.nodeSelector").key(&clause.requirement.key),
            (Origin::Expression { .. }, Some(annotation)) => FieldPath::annotation(annotation),
            (Origin::Expression { term, index }, None) => within(term, "matchExpressions", index),
            (Origin::Field { term, index }, _) => within(term, "matchFields", index),
        }
    }

    fn field_of_claim(&self, at: &ClaimAt) -> FieldPath {
        match self.fit.question.pod.spec.volumes[at.index].source {
            VolumeSource::Templated(..) => FieldPath::of("spec"),
            _ => FieldPath::of("spec.volumes").index(at.index),
        }
    }
}
