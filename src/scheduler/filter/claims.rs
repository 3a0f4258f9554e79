//! A pod's claims, looked up once for the four volume filters. In PreFilter, a
//! claim that is not ready keeps the pod off every node.

use std::borrow::Cow;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    index::Objects,
    model::{
        KubeVersion, Name, PersistentVolume, PersistentVolumeClaim, StorageClass, VolumeSource,
    },
    scheduler::FilterContext,
};

/// A claim that the pod uses, with the objects that it refers to.
pub struct PodClaim<'a> {
    pub source: ClaimVolume,
    /// Owned if it is yet to be made from a template.
    pub claim: Cow<'a, PersistentVolumeClaim>,
    pub class: Option<&'a StorageClass>,
    /// The volume that the claim names, whether or not binding is complete.
    pub volume: Option<&'a PersistentVolume>,
    pub ephemeral: bool,
}

/// An entry of `spec.volumes` that stands for a claim.
#[derive(Clone, Debug, PartialEq)]
pub struct ClaimVolume {
    /// The name of the claim.
    pub name: Name,
    /// The position in `spec.volumes`.
    pub index: usize,
}

/// A claim that the scheduler waits for before it looks at any node.
#[derive(Clone, Debug, PartialEq)]
pub struct UnreadyClaim {
    pub claim: ClaimVolume,
    pub state: ClaimState,
}

/// Why a claim is not ready.
#[derive(Clone, Debug, PartialEq)]
pub enum ClaimState {
    Missing,
    /// Its phase is `Lost`, since this volume is gone.
    Lost(Name),
    Deleting,
    /// It binds immediately, but no provisioner will make its volume.
    Unbound,
    /// It binds immediately, and a provisioner will make its volume in moments.
    Provisioning,
    /// It is bound to this volume, which does not exist.
    VolumeMissing(Name),
}

impl Failure for UnreadyClaim {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::PreFilter
    }

    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        let name = &self.claim.name;
        Cow::Owned(match &self.state {
            ClaimState::Missing => format!("persistentvolumeclaim \"{name}\" not found"),
            ClaimState::Lost(volume) => format!(
                "persistentvolumeclaim \"{name}\" bound to non-existent persistentvolume \
                 \"{volume}\""
            ),
            ClaimState::Deleting => format!("persistentvolumeclaim \"{name}\" is being deleted"),
            ClaimState::Unbound | ClaimState::Provisioning => {
                "pod has unbound immediate PersistentVolumeClaims".into()
            }
            ClaimState::VolumeMissing(volume) => format!("persistentvolume \"{volume}\" not found"),
        })
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Unresolvable
    }
}

impl ClaimState {
    /// The scheduler reports the first problem that it finds, in this order.
    fn order(&self) -> u8 {
        match self {
            Self::Missing => 0,
            Self::Lost(_) | Self::Deleting => 1,
            Self::Unbound => 2,
            Self::Provisioning => 3,
            Self::VolumeMissing(_) => 4,
        }
    }
}

impl PodClaim<'_> {
    /// Whether the claim is bound only after the scheduler has chosen a node.
    pub fn waits_for_consumer(&self) -> bool {
        self.claim.volume.is_none() && self.class.is_some_and(|class| class.waits_for_consumer)
    }

    /// `None` if the claim is ready.
    fn unready_state(&self) -> Option<ClaimState> {
        let claim = &self.claim;
        if claim.lost {
            return Some(ClaimState::Lost(claim.volume.clone().unwrap_or_default()));
        }
        if claim.deleting {
            return Some(ClaimState::Deleting);
        }
        if let Some(volume_name) = claim.bound_volume() {
            // For an ephemeral volume, it is `VolumeBinding` that notices, node by node.
            if self.volume.is_some() || self.ephemeral {
                return None;
            }
            return Some(ClaimState::VolumeMissing(volume_name.clone()));
        }
        if self.waits_for_consumer() {
            None
        } else if claim.volume.is_none() && self.class.is_some_and(StorageClass::provisions) {
            Some(ClaimState::Provisioning)
        } else {
            Some(ClaimState::Unbound)
        }
    }
}

pub(super) fn check<'a>(
    context: FilterContext<'a>,
    pod_claims: &[PodClaim<'a>],
    missing: Vec<ClaimVolume>,
    rejections: &mut Rejections<'a>,
) {
    let mut unready_claims = Vec::new();
    for claim in missing {
        unready_claims.push(UnreadyClaim {
            claim,
            state: ClaimState::Missing,
        });
    }
    for pod_claim in pod_claims {
        if let Some(state) = pod_claim.unready_state() {
            let claim = pod_claim.source.clone();
            unready_claims.push(UnreadyClaim { claim, state });
        }
    }
    unready_claims.sort_by_key(|unready| unready.state.order());
    for unready in unready_claims {
        rejections.add_transient(Constraint::Claims(unready), context.nodes().all().clone());
    }
}

/// The pod's claims that exist or will be made from a template, and then the missing ones.
pub fn look_up(context: FilterContext<'_>) -> (Vec<PodClaim<'_>>, Vec<ClaimVolume>) {
    let pod = context.pod;
    let objects = &context.cluster.objects;
    let mut pod_claims = Vec::new();
    let mut missing = Vec::new();
    for (index, volume) in pod.spec.volumes.iter().enumerate() {
        let Some(name) = volume.claim_name(&pod.metadata.name) else {
            continue;
        };
        let source = ClaimVolume { name, index };
        let claim = if let Some(stored) = objects.claim(&pod.metadata.namespace, &source.name) {
            Cow::Borrowed(stored)
        } else if let VolumeSource::Templated(_, template) | VolumeSource::Ephemeral(template) =
            &volume.source
        {
            Cow::Owned(from_template(template, objects))
        } else {
            missing.push(source);
            continue;
        };
        pod_claims.push(PodClaim {
            source,
            class: claim
                .class
                .as_ref()
                .and_then(|class| objects.storage_class(class)),
            volume: claim.volume.as_ref().and_then(|name| objects.volume(name)),
            ephemeral: matches!(volume.source, VolumeSource::Ephemeral(_)),
            claim,
        });
    }
    (pod_claims, missing)
}

/// The API server gives the default StorageClass to a new claim that names none.
fn from_template(template: &PersistentVolumeClaim, objects: &Objects) -> PersistentVolumeClaim {
    let mut claim = template.clone();
    if claim.class.is_none() {
        claim.class = objects.default_storage_class().cloned();
    }
    claim
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        fixtures::{cluster, merged},
        scheduler::tests::{
            Transient, assert_rejects, bound_claim, claim, mounting, plain_node, storage_class,
        },
    };

    #[test]
    fn a_claim_that_is_not_ready_rejects_every_node_for_now() {
        let deleting = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
        let lost = json!({"status": {"phase": "Lost"}});
        for (stored, reason) in [
            (
                claim("other", &json!({})),
                "persistentvolumeclaim \"data\" not found",
            ),
            (
                claim("data", &deleting),
                "persistentvolumeclaim \"data\" is being deleted",
            ),
            (
                claim("data", &json!({})),
                "pod has unbound immediate PersistentVolumeClaims",
            ),
            (bound_claim("data"), "persistentvolume \"data\" not found"),
            (
                merged(bound_claim("data"), &lost),
                "persistentvolumeclaim \"data\" bound to non-existent persistentvolume \"data\"",
            ),
        ] {
            let mut expected = vec![("a", Transient, reason)];
            // `VolumeBinding` also notices that a bound claim has no volume.
            if stored["spec"]["volumeName"].is_string() {
                let reason = "node(s) unavailable due to one or more pvc(s) bound to \
                              non-existent pv(s)";
                expected.push(("a", Transient, reason));
            }
            assert_rejects(
                &cluster(&[plain_node("a"), stored]),
                &mounting(&["data"]),
                &expected,
            );
        }
    }

    #[test]
    fn an_unbound_claim_that_waits_for_its_first_consumer_is_ready() {
        let objects = [
            plain_node("a"),
            storage_class(&json!({})),
            claim("data", &json!({})),
        ];
        assert_rejects(&cluster(&objects), &mounting(&["data"]), &[]);
    }
}
