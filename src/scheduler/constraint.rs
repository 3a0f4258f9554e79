//! The things that a pod asks of a node, and kube-scheduler's words for failing each.

use std::borrow::Cow;

use super::filter::claims::{ClaimAt, Unready};
use crate::model::{
    Disk, NodeSelectorTerm, PODS, PersistentVolume, PodAffinityTerm, Port, Requirement,
    SpreadConstraint, Taint,
};

/// kube-scheduler's filters, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FilterPlugin {
    /// What the scheduler settles before it looks at any node.
    PreFilter,
    Cordon,
    NodeName,
    Taints,
    NodeAffinity,
    Ports,
    Resources,
    VolumeRestrictions,
    VolumeLimits,
    VolumeBinding,
    VolumeZone,
    Spread,
    PodAffinity,
}

impl FilterPlugin {
    pub fn name(self) -> &'static str {
        match self {
            Self::PreFilter => "pre-filter",
            Self::Cordon => "cordon",
            Self::NodeName => "node name",
            Self::Taints => "taints",
            Self::NodeAffinity => "node affinity",
            Self::Ports => "host ports",
            Self::Resources => "resources",
            Self::VolumeRestrictions => "disk conflicts",
            Self::VolumeLimits => "volume limits",
            Self::VolumeBinding => "volume binding",
            Self::VolumeZone => "volume zones",
            Self::Spread => "topology spread",
            Self::PodAffinity => "pod affinity",
        }
    }

    /// Other rules give only a node's first reason.
    pub fn gives_every_reason(self) -> bool {
        matches!(self, Self::Resources | Self::VolumeBinding)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constraint<'a> {
    /// Every term names nodes, and this node is none of them.
    Named {
        conflict: bool,
    },
    Uncordoned,
    NodeName(&'a str),
    Toleration(&'a Taint),
    Label(NodeRequirement<'a>),
    /// One of several terms, beyond the clauses that they share.
    AnyTerm(&'a [NodeSelectorTerm]),
    Os(&'a str),
    Port(&'a Port),
    Resource(&'a str, i64),
    ReadyClaim(ClaimAt, Unready),
    Disk(&'a Disk),
    /// Of a ReadWriteOncePod claim.
    SoleUse(ClaimAt),
    /// So many more volumes of this driver.
    Attachments(&'a str, usize),
    VolumeAffinity(ClaimAt, &'a PersistentVolume),
    ExistingVolume(ClaimAt),
    /// One to bind, or a class that makes one here.
    Volume(ClaimAt),
    Storage(ClaimAt),
    VolumeZone(ClaimAt, Requirement),
    /// This and the next three come with the position of their term in the pod.
    SpreadLabel(usize, &'a SpreadConstraint),
    Skew(usize, &'a SpreadConstraint),
    Near(usize, &'a PodAffinityTerm),
    Apart(usize, &'a PodAffinityTerm),
    /// No pod there has an anti-affinity against this one.
    ExistingPodsAntiAffinity,
}

/// A requirement that every node must meet, whichever term it matches.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeRequirement<'a> {
    pub requirement: Cow<'a, Requirement>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    NodeSelector,
    Expression { term: usize, index: usize },
    Field { term: usize, index: usize },
}

impl Constraint<'_> {
    pub fn plugin(&self) -> FilterPlugin {
        match self {
            Self::Named { .. } | Self::ReadyClaim(..) => FilterPlugin::PreFilter,
            Self::Uncordoned => FilterPlugin::Cordon,
            Self::NodeName(_) => FilterPlugin::NodeName,
            Self::Toleration(_) => FilterPlugin::Taints,
            Self::Label(_) | Self::AnyTerm(_) | Self::Os(_) => FilterPlugin::NodeAffinity,
            Self::Port(_) => FilterPlugin::Ports,
            Self::Resource(..) => FilterPlugin::Resources,
            Self::Disk(_) | Self::SoleUse(_) => FilterPlugin::VolumeRestrictions,
            Self::Attachments(..) => FilterPlugin::VolumeLimits,
            Self::VolumeAffinity(..)
            | Self::ExistingVolume(_)
            | Self::Volume(_)
            | Self::Storage(_) => FilterPlugin::VolumeBinding,
            Self::VolumeZone(..) => FilterPlugin::VolumeZone,
            Self::SpreadLabel(..) | Self::Skew(..) => FilterPlugin::Spread,
            Self::Near(..) | Self::Apart(..) | Self::ExistingPodsAntiAffinity => {
                FilterPlugin::PodAffinity
            }
        }
    }

    /// As kube-scheduler 1.34 words it.
    pub fn reason(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Named { conflict: true } => "pod affinity terms conflict",
            Self::Named { conflict: false } => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Self::Uncordoned => "node(s) were unschedulable",
            Self::NodeName(_) => "node(s) didn't match the requested node name",
            Self::Toleration(_) => "node(s) had untolerated taint(s)",
            Self::Label(_) | Self::AnyTerm(_) => {
                "node(s) didn't match Pod's node affinity/selector"
            }
            Self::Os(_) => "PodOSNotSupported",
            Self::Port(_) => "node(s) didn't have free ports for the requested pod ports",
            Self::ReadyClaim(ClaimAt { name, .. }, why) => {
                return match why {
                    Unready::Missing => format!("persistentvolumeclaim \"{name}\" not found"),
                    Unready::Lost(volume) => {
                        format!("persistentvolumeclaim \"{name}\" bound to non-existent persistentvolume \"{volume}\"")
                    }
                    Unready::Deleting => format!("persistentvolumeclaim \"{name}\" is being deleted"),
                    Unready::Unbound { .. } => "pod has unbound immediate PersistentVolumeClaims".into(),
                    Unready::VolumeMissing(volume) => format!("persistentvolume \"{volume}\" not found"),
                }
                .into();
            }
            Self::Disk(_) => "node(s) had no available disk",
            Self::SoleUse(_) => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
            }
            Self::Attachments(..) => "node(s) exceed max volume count",
            Self::VolumeAffinity(..) => "node(s) didn't match PersistentVolume's node affinity",
            Self::ExistingVolume(_) => {
                "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
            }
            Self::Volume(_) => "node(s) didn't find available persistent volumes to bind",
            Self::Storage(_) => "node(s) did not have enough free storage",
            Self::VolumeZone(..) => "node(s) had no available volume zone",
            Self::SpreadLabel(..) => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            Self::Skew(..) => "node(s) didn't match pod topology spread constraints",
            Self::Near(..) => "node(s) didn't match pod affinity rules",
            Self::Apart(..) => "node(s) didn't match pod anti-affinity rules",
            Self::ExistingPodsAntiAffinity => {
                "node(s) didn't satisfy existing pods anti-affinity rules"
            }
            Self::Resource(PODS, _) => "Too many pods",
            Self::Resource(name, _) => return format!("Insufficient {name}").into(),
        })
    }
}
