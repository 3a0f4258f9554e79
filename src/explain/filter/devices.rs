//! Wording for claims that get no devices.

use super::{Blame, Wording};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    explain::{Diagnosis, devices, never::CandidateNodes},
    index::{NodeId, NodeSet},
    model::{Name, QualifiedName, ResourceClaim},
    scheduler::{
        Constraint,
        devices::{AllocationError, Availability, ClaimOrigin, ClaimProblem, Fault, UnreadyClaim},
        filter::devices::DeviceFailure,
    },
    text,
};

impl Wording for DeviceFailure<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        match self {
            Self::Unready(UnreadyClaim { claim, .. })
            | Self::Error(claim, _)
            | Self::AllocatedElsewhere(claim) => devices::field_of(*claim),
            _ if diagnosis.fit.context.pod.spec.resource_claims.is_empty() => {
                devices::field_of(ClaimOrigin::ExtendedResources)
            }
            _ => FieldPath::of("spec.resourceClaims"),
        }
    }

    fn describe_requirement(&self) -> String {
        "devices for its claims".into()
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        match self {
            Self::InUse => "short of free devices".into(),
            Self::Unpublished => "yet to publish suitable devices".into(),
            Self::InvalidPool => "without a valid pool of devices".into(),
            Self::AllocatedElsewhere(claim) => {
                format!("out of reach of {}", devices::name_of(*claim))
            }
            Self::Unready(_) | Self::Error(..) | Self::Unsuitable => {
                "without devices for its claims".into()
            }
        }
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        let shortage = devices::explain(diagnosis, &candidates.nodes, Availability::IfAllWereFree)?;
        // A node passes the filter for such a resource by having none of it.
        let objects = &diagnosis.fit.context.cluster.objects;
        let of_plugins = candidates
            .passed
            .iter()
            .find_map(|cause| match cause.constraint {
                Constraint::Resources(short) => {
                    objects.class_providing(short.resource).and(Some(short))
                }
                _ => None,
            });
        Some(match of_plugins {
            Some(short) => shortage.prefixed(&format!(
                "where it may run, no device plugin has {}, and ",
                short.describe_requirement()
            )),
            None if candidates.passed.is_empty() => shortage,
            None => shortage.prefixed(&format!("on {}, ", candidates.subject)),
        })
    }

    fn blame(&self) -> Blame {
        Blame::Device
    }

    fn wait_reason(&self, diagnosis: &Diagnosis<'_>) -> Option<String> {
        self.reason_among(diagnosis, &diagnosis.fit.feasible_if_empty)
    }

    fn wait_fix(&self, diagnosis: &Diagnosis<'_>) -> Option<Fix> {
        match self {
            Self::Unready(unready) => match &unready.problem {
                ClaimProblem::MissingClass { class, .. } => {
                    let classes = diagnosis.fit.context.cluster.objects.device_classes();
                    Fix::nearest(class, classes.map(|(name, _)| name.as_str()))
                }
                ClaimProblem::AdminAccessRefused => Some(Fix::Inline(
                    "label it resource.kubernetes.io/admin-access=true".into(),
                )),
                _ => None,
            },
            Self::Error(_, AllocationError::Selector(pool, _, Fault::NoSuchKey(key))) => {
                let slices = diagnosis
                    .fit
                    .context
                    .cluster
                    .objects
                    .devices()
                    .pool(pool)
                    .slices();
                let names = slices
                    .flat_map(|slice| &slice.devices)
                    .flat_map(|device| device.attributes.keys());
                let misspelt =
                    Fix::nearest(key, names.map(|name| QualifiedName::split(name, "").1));
                misspelt.or_else(|| Some(Fix::Inline("test for it with has() first".into())))
            }
            _ => None,
        }
    }

    fn reason_on_node(&self, diagnosis: &Diagnosis<'_>, node: NodeId) -> Option<String> {
        let reason = self.reason_among(diagnosis, &NodeSet::from_iter([node]))?;
        if self.stops_every_node() {
            return Some(reason);
        }
        Some(format!("on {}, {reason}", diagnosis.nodes().get(node).name))
    }
}

impl DeviceFailure<'_> {
    fn reason_among(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> Option<String> {
        let shortage =
            |availability| Some(devices::explain(diagnosis, nodes, availability)?.message);
        match self {
            Self::Unready(unready) => Some(describe_unready(unready)),
            Self::Error(claim, error) => Some(format!(
                "{} {}, which stops the pod on every node",
                devices::name_of(*claim),
                describe_error(error)
            )),
            Self::AllocatedElsewhere(claim) => Some(format!(
                "{} holds devices that only other nodes can use",
                devices::name_of(*claim)
            )),
            Self::InUse => shortage(Availability::Now),
            Self::Unsuitable => shortage(Availability::IfAllWereFree),
            Self::Unpublished => Some(format!(
                "a driver has yet to publish its devices, and so far {}",
                devices::explain(
                    diagnosis,
                    &with_unsuitable(diagnosis, nodes),
                    Availability::IfAllWereFree
                )?
                .message
            )),
            Self::InvalidPool => None,
        }
    }
}

/// The devices on the other nodes show what the waiting nodes are likely to get.
fn with_unsuitable(diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> NodeSet {
    let mut with_unsuitable = nodes.clone();
    for rejection in &diagnosis.fit.rejections {
        if rejection.constraint == Constraint::Devices(DeviceFailure::Unsuitable) {
            with_unsuitable.union_with(&rejection.nodes);
        }
    }
    with_unsuitable
}

fn describe_unready(UnreadyClaim { claim, problem }: &UnreadyClaim<'_>) -> String {
    let claim = devices::name_of(*claim);
    match problem {
        ClaimProblem::Missing => format!("{claim} does not exist yet"),
        ClaimProblem::Deleting => format!("{claim} is being deleted"),
        ClaimProblem::AdminAccessRefused => {
            format!("{claim} asks for admin access, which its namespace does not allow")
        }
        ClaimProblem::FullyReserved => {
            let most = ResourceClaim::MAX_CONSUMERS;
            format!("{claim} is used by {most} pods, which is the most")
        }
        ClaimProblem::MissingClass { class, .. } => {
            let class = text::quoted(class);
            format!("{claim} names DeviceClass {class}, which does not exist yet")
        }
    }
}

fn describe_error(error: &AllocationError) -> String {
    let device =
        |pool: &Name, name: &Name| format!("device {name} of pool {}", text::clip(pool, 60));
    match error {
        AllocationError::Selector(pool, name, Fault::NoSuchKey(key)) => {
            format!(
                "reads the missing {} of {}",
                text::quoted(key),
                device(&pool.name, name)
            )
        }
        AllocationError::Selector(pool, name, _) => {
            format!(
                "has a selector that gives no boolean for {}",
                device(&pool.name, name)
            )
        }
        AllocationError::TooManyDevices(count) => {
            let most = ResourceClaim::MAX_DEVICES;
            format!("would need {count} devices where a claim may have {most}")
        }
        AllocationError::UnusablePool(pool) => {
            format!(
                "meets the incomplete or invalid pool {}",
                text::clip(&pool.to_string(), 100)
            )
        }
        AllocationError::BrokenConstraint => {
            "asks for all devices of a node where they break its constraint".into()
        }
    }
}
