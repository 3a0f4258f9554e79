//! kube-scheduler's filter plugins, one file each. Three files are not plugins: `claims` is the
//! check that precedes the volume filters, `csi_driver` is a part of `NodeVolumeLimits`, and `os`
//! is the kubelet's.
//!
//! Each file has a `check`, which names every node that the filter rejects, and
//! a type that says what those nodes fail. The scheduler stops at a node's first
//! failure. berth runs every filter on every node, because a transient failure,
//! such as a full node, would otherwise hide a permanent one.
//!
//! The explanation for users is in the file of the same name in `explain/filter/`. It is
//! kept there because it speaks of annotations and pools, of which the scheduler knows nothing.
//! `CONTRIBUTING.md` lists the steps to add a filter.

pub mod claims;
pub mod cordon;
pub mod csi_driver;
pub mod declared_features;
pub mod devices;
pub mod node_affinity;
pub mod node_name;
pub mod os;
pub mod pod_affinity;
pub mod ports;
pub mod resources;
pub mod spread;
pub mod taints;
pub mod volume_binding;
pub mod volume_limits;
pub mod volume_restrictions;
pub mod volume_zone;

use std::borrow::Cow;

use strum::IntoStaticStr;

use super::FilterContext;
use crate::{index::NodeSet, model::KubeVersion};

/// Runs the scheduler's filters, or the kubelet's for a pod that names its node.
pub(super) fn run_all(context: FilterContext<'_>) -> (Vec<Rejection<'_>>, devices::DeviceFindings) {
    let mut rejections = Rejections::default();
    node_name::check(context, &mut rejections);
    taints::check(context, &mut rejections);
    node_affinity::check(context, &mut rejections);
    ports::check(context, &mut rejections);
    resources::check(context, &mut rejections);
    declared_features::check(context, &mut rejections);
    if context.bypasses_scheduler() {
        os::check(context, &mut rejections);
        devices::check(context, &mut rejections);
        return (rejections.list, rejections.devices);
    }

    cordon::check(context, &mut rejections);
    let (pod_claims, missing_claims) = claims::look_up(context);
    claims::check(context, &pod_claims, missing_claims, &mut rejections);
    volume_restrictions::check(context, &pod_claims, &mut rejections);
    csi_driver::check(context, &pod_claims, &mut rejections);
    volume_limits::check(context, &pod_claims, &mut rejections);
    volume_binding::check(context, &pod_claims, &mut rejections);
    volume_zone::check(context, &pod_claims, &mut rejections);
    spread::check(context, &mut rejections);
    pod_affinity::check(context, &mut rejections);
    devices::check(context, &mut rejections);
    (rejections.list, rejections.devices)
}

/// A constraint, with the way in which some nodes fail it. Each filter's file has one variant.
#[derive(Clone, Debug, PartialEq)]
pub enum Constraint<'a> {
    Claims(claims::UnreadyClaim),
    Cordon(cordon::Cordoned),
    CsiDriver(csi_driver::MissingDriver<'a>),
    DeclaredFeatures(declared_features::UndeclaredFeature),
    Devices(devices::DeviceFailure<'a>),
    NodeAffinity(node_affinity::NodeAffinityMismatch<'a>),
    NodeName(node_name::NodeNameMismatch<'a>),
    Os(os::OsMismatch<'a>),
    PodAffinity(pod_affinity::PodAffinityViolation<'a>),
    Ports(ports::PortConflict<'a>),
    Resources(resources::InsufficientResource<'a>),
    Taints(taints::UntoleratedTaint<'a>),
    TopologySpread(spread::SpreadViolation<'a>),
    VolumeBinding(volume_binding::BindingConflict<'a>),
    VolumeLimits(volume_limits::VolumeLimitExceeded<'a>),
    VolumeRestrictions(volume_restrictions::VolumeConflict<'a>),
    VolumeZone(volume_zone::VolumeZoneConflict),
}

impl Constraint<'_> {
    fn failure(&self) -> &dyn Failure {
        match self {
            Self::Claims(failure) => failure,
            Self::Cordon(failure) => failure,
            Self::CsiDriver(failure) => failure,
            Self::DeclaredFeatures(failure) => failure,
            Self::Devices(failure) => failure,
            Self::NodeAffinity(failure) => failure,
            Self::NodeName(failure) => failure,
            Self::Os(failure) => failure,
            Self::PodAffinity(failure) => failure,
            Self::Ports(failure) => failure,
            Self::Resources(failure) => failure,
            Self::Taints(failure) => failure,
            Self::TopologySpread(failure) => failure,
            Self::VolumeBinding(failure) => failure,
            Self::VolumeLimits(failure) => failure,
            Self::VolumeRestrictions(failure) => failure,
            Self::VolumeZone(failure) => failure,
        }
    }

    /// The plugin that checks the constraint.
    pub fn plugin(&self) -> FilterPlugin {
        self.failure().plugin()
    }

    /// The claim whose volume ties the pod to other nodes, if that is what the nodes fail.
    pub fn tying_claim(&self) -> Option<&claims::ClaimVolume> {
        match self {
            Self::VolumeBinding(conflict) => Some(&conflict.claim),
            Self::VolumeZone(conflict) => Some(&conflict.claim),
            _ => None,
        }
    }

    /// Whether the nodes lack a pod that the pod must be near.
    pub fn is_pod_affinity(&self) -> bool {
        matches!(
            self,
            Self::PodAffinity(pod_affinity::PodAffinityViolation::Affinity { .. })
        )
    }

    pub(super) fn reason(&self, version: KubeVersion) -> Cow<'static, str> {
        self.failure().reason(version)
    }

    pub(super) fn obstacle(&self) -> Obstacle {
        self.failure().obstacle()
    }
}

/// What each filter must say about the nodes that it rejects.
trait Failure {
    /// The plugin that reports the failure.
    fn plugin(&self) -> FilterPlugin;

    /// The reason, word for word as this version of kube-scheduler gives it.
    fn reason(&self, version: KubeVersion) -> Cow<'static, str>;

    /// Whether other pods cause the failure, and how.
    fn obstacle(&self) -> Obstacle;
}

/// What stands in a pod's way. Preemption can remove all but the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Obstacle {
    /// Evicting pods would not help: the scheduler's `UnschedulableAndUnresolvable`.
    Unresolvable,
    /// Other pods have used up the room on the node or in its domain.
    Full,
    /// A pod on the node cannot share it with this pod.
    ConflictOnNode,
    /// A pod excludes this pod from more than one node, so a new node may not help.
    ConflictBeyondNode,
}

/// kube-scheduler's filter plugins, in the order in which it runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
pub enum FilterPlugin {
    /// What the scheduler settles before it looks at any node.
    #[strum(serialize = "pre-filter")]
    PreFilter,
    #[strum(serialize = "cordon")]
    NodeUnschedulable,
    #[strum(serialize = "node name")]
    NodeName,
    #[strum(serialize = "taints")]
    TaintToleration,
    #[strum(serialize = "node affinity")]
    NodeAffinity,
    #[strum(serialize = "host ports")]
    NodePorts,
    #[strum(serialize = "resources")]
    NodeResourcesFit,
    #[strum(serialize = "disk conflicts")]
    VolumeRestrictions,
    #[strum(serialize = "volume limits")]
    NodeVolumeLimits,
    #[strum(serialize = "volume binding")]
    VolumeBinding,
    #[strum(serialize = "volume zones")]
    VolumeZone,
    #[strum(serialize = "topology spread")]
    PodTopologySpread,
    #[strum(serialize = "pod affinity")]
    InterPodAffinity,
    #[strum(serialize = "devices")]
    DynamicResources,
    #[strum(serialize = "node features")]
    NodeDeclaredFeatures,
}

impl FilterPlugin {
    /// The name that users see.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the plugin reports all its reasons for a node, or only the first.
    pub(super) fn reports_every_reason(self) -> bool {
        match self {
            Self::NodeResourcesFit | Self::VolumeBinding => true,
            Self::PreFilter
            | Self::NodeUnschedulable
            | Self::NodeName
            | Self::TaintToleration
            | Self::NodeAffinity
            | Self::NodePorts
            | Self::VolumeRestrictions
            | Self::NodeVolumeLimits
            | Self::VolumeZone
            | Self::PodTopologySpread
            | Self::InterPodAffinity
            | Self::DynamicResources
            | Self::NodeDeclaredFeatures => false,
        }
    }
}

/// The nodes that fail one constraint.
#[derive(Clone, Debug)]
pub struct Rejection<'a> {
    pub constraint: Constraint<'a>,
    /// The nodes that fail it now.
    pub nodes: NodeSet,
    /// The nodes that would fail it even in an empty and healthy cluster.
    pub permanent: NodeSet,
}

/// Collects the filters' rejections, and drops any that names no node.
#[derive(Default)]
pub(super) struct Rejections<'a> {
    list: Vec<Rejection<'a>>,
    devices: devices::DeviceFindings,
}

impl<'a> Rejections<'a> {
    /// Rejects `nodes`, of which `permanent` will never pass.
    fn add(&mut self, constraint: Constraint<'a>, nodes: NodeSet, permanent: NodeSet) {
        if !nodes.is_empty() {
            self.list.push(Rejection {
                constraint,
                nodes,
                permanent,
            });
        }
    }

    fn add_transient(&mut self, constraint: Constraint<'a>, nodes: NodeSet) {
        self.add(constraint, nodes, NodeSet::default());
    }

    fn add_permanent(&mut self, constraint: Constraint<'a>, nodes: NodeSet) {
        self.add(constraint, nodes.clone(), nodes);
    }

    fn so_far(&self) -> &[Rejection<'a>] {
        &self.list
    }

    pub(super) fn into_vec(self) -> Vec<Rejection<'a>> {
        self.list
    }
}
