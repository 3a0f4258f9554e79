//! Wording for a disk or a claim that another pod uses.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::CandidateNodes, volumes},
    index::{NodeId, NodeSet},
    scheduler::filter::volume_restrictions::{self, VolumeConflict},
    text,
};

impl Wording for VolumeConflict<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        match self {
            Self::Disk(_) => FieldPath::of("spec.volumes"),
            Self::ReadWriteOncePod(claim) => volumes::field_of(diagnosis, claim),
        }
    }

    fn describe_requirement(&self) -> String {
        match self {
            Self::Disk(disk) => format!("disk {} free", text::clip(&disk.id, 100)),
            Self::ReadWriteOncePod(claim) => format!("sole use of PVC {}", claim.name),
        }
    }

    fn describe_failing_nodes(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> String {
        match self {
            Self::Disk(disk) => {
                let mut users = volume_restrictions::pods_using_disk(diagnosis.fit.context, disk);
                users.retain(|user| nodes.contains(user.node));
                let id = text::clip(&disk.id, 100);
                format!("using disk {id} for {}", diagnosis.name_one_of(users))
            }
            Self::ReadWriteOncePod(_) => format!("without {}", self.describe_requirement()),
        }
    }

    fn explain_never(&self, _: &Diagnosis<'_>, _: &CandidateNodes<'_>) -> Option<Diagnostic> {
        None
    }

    fn wait_reason(&self, diagnosis: &Diagnosis<'_>) -> Option<String> {
        match self {
            Self::Disk(_) => None,
            Self::ReadWriteOncePod(claim) => {
                let name = &claim.name;
                let users = volume_restrictions::pods_using_claim(diagnosis.fit.context, name);
                let user = diagnosis.name_one_of(users);
                Some(format!(
                    "PVC {name} is ReadWriteOncePod, and in use by {user}"
                ))
            }
        }
    }

    fn reason_on_node(&self, diagnosis: &Diagnosis<'_>, _: NodeId) -> Option<String> {
        self.wait_reason(diagnosis)
    }
}
