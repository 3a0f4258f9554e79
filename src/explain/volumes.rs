//! Volumes that a pod cannot reach, and claims that are not ready.

use super::{Cause, Diagnosis, Those};
use crate::{
    diagnostic::Diagnostic,
    model::{Operator, Requirement, label},
    scheduler::{
        Constraint,
        filter::claims::{self, ClaimAt, Unready},
    },
    text,
};

impl Diagnosis<'_> {
    /// `ties` is where the volume can be used.
    pub(super) fn out_of_reach(
        &self,
        at: &ClaimAt,
        ties: &[Requirement],
        others: &[Cause<'_>],
        those: &Those,
    ) -> Diagnostic {
        let (claim, labels, config) = (&at.name, self.nodes().labels(), self.fit.context.config);
        let place =
            |tie: &Requirement| match (config.level(label::current(&tie.key)), &tie.operator) {
                (Some(level), Operator::In) => {
                    format!("{} {}", level.name, text::some_of(tie.values.iter(), 3))
                }
                _ => tie.to_string(),
            };
        let clash = others.iter().find_map(|other| {
            let Constraint::Label(clause) = other.constraint else {
                return None;
            };
            Some((
                clause,
                ties.iter().find(|tie| {
                    label::current(&tie.key) == label::current(&clause.requirement.key)
                })?,
            ))
        });
        let unmet = ties
            .iter()
            .find(|tie| labels.meeting(tie, &self.fit.offered).is_empty());
        if let Some((clause, tie)) = clash {
            let (asked, source) = (
                &clause.requirement,
                self.placement
                    .source_of(&clause.requirement)
                    .unwrap_or("the pod"),
            );
            let asked = if asked.operator == Operator::In {
                text::some_of(asked.values.iter(), 3)
            } else {
                asked.to_string()
            };
            let message = format!(
                "PVC {claim} is tied to {}, but {source} asks for {asked}.",
                place(tie)
            );
            Diagnostic::unconverted(message)
                .with_note(format!("Allow {}, or use another claim.", place(tie)))
                .at(self.field_of_clause(clause))
        } else if let Some(tie) = unmet {
            let (current, volume) = (label::current(&tie.key), self.volume_of(at));
            if current != tie.key && !labels.with_key(current).is_empty() {
                Diagnostic::unconverted(format!("PVC {claim} is bound to PV {volume}, which needs the obsolete label {tie}; nodes have only {current}."))
                    .with_note(format!("Add {} to the nodes, or create the PV again with {current}.", tie.key))
            } else {
                Diagnostic::unconverted(format!(
                    "PVC {claim} is tied to {} by PV {volume}, and no node is there.",
                    place(tie)
                ))
            }
        } else {
            let places = text::some_of(ties.iter().map(place), 2);
            Diagnostic::unconverted(format!(
                "PVC {claim} is tied to {places}, out of reach of {}.",
                those.subject
            ))
        }
    }

    fn volume_of(&self, at: &ClaimAt) -> &str {
        let context = self.fit.context;
        context
            .cluster
            .objects
            .claim(&context.pod.metadata.namespace, &at.name)
            .and_then(|claim| claim.volume.as_deref())
            .unwrap_or_default()
    }

    /// A sentence without its full stop.
    pub(super) fn unready(&self, at: &ClaimAt, why: &Unready) -> String {
        let state = match why {
            Unready::Missing => "does not exist yet".into(),
            Unready::Deleting => "is being deleted".into(),
            Unready::Lost(volume) | Unready::VolumeMissing(volume) => {
                format!("is bound to PV {volume}, which does not exist")
            }
            Unready::Unbound { provisioning: true } => "is yet to be provisioned".into(),
            Unready::Unbound {
                provisioning: false,
            } => format!("is not bound, and {}", self.why_no_volume(at)),
        };
        format!("PVC {} {state}", text::clip(&at.name, 253))
    }

    pub(super) fn why_no_volume(&self, at: &ClaimAt) -> String {
        let claimed = claims::look_up(self.fit.context).0;
        let Some(one) = claimed.iter().find(|one| one.at.index == at.index) else {
            return "it does not exist".into();
        };
        let name = one.claim.class.as_deref().unwrap_or_default();
        match (one.class, &one.claim.volume, &one.claim.selected_node) {
            (_, Some(volume), _) => format!("it waits for PV {volume}"),
            (_, _, Some(node)) => format!("its volume is being made for node {node}"),
            (None, ..) if name.is_empty() => "it has no StorageClass".into(),
            (None, ..) => format!("StorageClass {name} does not exist"),
            (Some(class), ..) if class.provisions() => {
                format!(
                    "StorageClass {name} provisions only for {}",
                    text::some_of(class.topologies.iter(), 2)
                )
            }
            (Some(_), ..) => format!("StorageClass {name} makes no volumes"),
        }
    }
}
