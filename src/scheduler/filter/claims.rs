//! A pod's claims, looked up once for the four volume rules. One that is not ready stops the pod as a whole.

use std::borrow::Cow;

use crate::{
    model::{Claim, Name, PersistentVolume, StorageClass, VolumeSource},
    scheduler::{Constraint, FilterContext, Rejections},
};

pub struct Claimed<'a> {
    pub at: ClaimAt,
    pub claim: Cow<'a, Claim>,
    pub class: Option<&'a StorageClass>,
    /// The volume that it names, bound or not.
    pub volume: Option<&'a PersistentVolume>,
    pub ephemeral: bool,
}

/// A claim's name, and the position of its volume in the pod.
#[derive(Clone, Debug, PartialEq)]
pub struct ClaimAt {
    pub name: Name,
    pub index: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unready {
    Missing,
    Lost(Name),
    Deleting,
    /// It binds without waiting for a pod. With a provisioner, that takes moments.
    Unbound {
        provisioning: bool,
    },
    VolumeMissing(Name),
}

impl Claimed<'_> {
    /// Whether it waits for the scheduler to choose a node.
    pub fn awaits_node(&self) -> bool {
        self.claim.volume.is_none() && self.class.is_some_and(|class| class.waits_for_consumer)
    }

    fn unready(&self) -> Option<Unready> {
        let claim = &self.claim;
        if claim.lost {
            Some(Unready::Lost(claim.volume.clone().unwrap_or_default()))
        } else if claim.deleting {
            Some(Unready::Deleting)
        } else if let Some(name) = claim.bound_volume() {
            (self.volume.is_none() && !self.ephemeral).then(|| Unready::VolumeMissing(name.clone()))
        } else {
            let provisioning =
                claim.volume.is_none() && self.class.is_some_and(StorageClass::provisions);
            (!self.awaits_node()).then_some(Unready::Unbound { provisioning })
        }
    }
}

/// The claims that exist, or that will be made from a template.
pub fn look_up(context: FilterContext<'_>) -> (Vec<Claimed<'_>>, Vec<ClaimAt>) {
    let (pod, objects) = (context.pod, &context.cluster.objects);
    let (mut claimed, mut missing) = (Vec::new(), Vec::new());
    for (index, volume) in pod.spec.volumes.iter().enumerate() {
        let Some(name) = volume.claim_name(&pod.metadata.name) else {
            continue;
        };
        let claim = match (
            objects.claim(&pod.metadata.namespace, &name),
            &volume.source,
        ) {
            (Some(claim), _) => Cow::Borrowed(claim),
            (None, VolumeSource::Templated(_, template) | VolumeSource::Ephemeral(template)) => {
                let class = template
                    .class
                    .as_ref()
                    .or_else(|| objects.default_storage_class())
                    .cloned();
                Cow::Owned(Claim {
                    class,
                    ..Claim::clone(template)
                })
            }
            (None, _) => {
                missing.push(ClaimAt { name, index });
                continue;
            }
        };
        claimed.push(Claimed {
            at: ClaimAt { name, index },
            class: claim
                .class
                .as_ref()
                .and_then(|class| objects.storage_class(class)),
            volume: claim.volume.as_ref().and_then(|name| objects.volume(name)),
            ephemeral: matches!(volume.source, VolumeSource::Ephemeral(_)),
            claim,
        });
    }
    (claimed, missing)
}

pub fn reject<'a>(
    context: FilterContext<'a>,
    claimed: &[Claimed<'a>],
    missing: Vec<ClaimAt>,
    found: &mut Rejections<'a>,
) {
    let missing = missing.into_iter().map(|at| (at, Unready::Missing));
    let mut unready: Vec<_> = missing
        .chain(
            claimed
                .iter()
                .filter_map(|one| Some((one.at.clone(), one.unready()?))),
        )
        .collect();
    // The order in which the scheduler looks for them.
    unready.sort_by_key(|(_, why)| match why {
        Unready::Missing => 0,
        Unready::Lost(_) | Unready::Deleting => 1,
        Unready::Unbound { provisioning } => 2 + u8::from(*provisioning),
        Unready::VolumeMissing(_) => 4,
    });
    for (at, why) in unready {
        found.transient(
            Constraint::ReadyClaim(at, why),
            context.nodes().all().clone(),
        );
    }
}
