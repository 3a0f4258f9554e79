//! What berth's view of a cluster keeps of each object.
//!
//! Unlike the rest of `model`, these types are berth's own. They are here because `wire` makes them
//! and `index` stores them, and neither of those may import the other. A [`ViewEntry`] is what
//! the view stores for one object.
//! `record` holds the extra detail for an audit, and `truncation` the cap on the size
//! of one pod.

mod record;
pub(super) mod truncation;

pub use self::{record::*, truncation::Truncation};
use super::{Autoscaler, KubeVersion, Object};

/// All that berth learns from one object. An entry with no part set stands for an object that is
/// deleted, or that does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ViewEntry {
    pub object: Option<Object>,
    /// The autoscaler that the object shows to be installed.
    pub autoscaler: Option<Autoscaler>,
    /// The pod or workload in full, which is decoded only with [`ViewDetail::Records`].
    pub record: Option<Record>,
}

/// How much the view keeps of pods and workloads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ViewDetail {
    /// Only how each pod affects the scheduling of other pods, which is all that a verdict needs.
    #[default]
    PodInfo,
    /// Also the templates of the workloads, which the review of a change to a node needs.
    Workloads,
    /// Also each pod's and workload's own constraints, which an audit needs.
    Records,
}

/// What decoding an object needs to know of the view that will hold it.
#[derive(Clone, Copy, Debug)]
pub struct DecodeOptions {
    pub detail: ViewDetail,
    /// What a running pod holds on its node depends on the version.
    pub version: KubeVersion,
}

impl From<ViewDetail> for DecodeOptions {
    fn from(detail: ViewDetail) -> Self {
        Self {
            detail,
            version: KubeVersion::ASSUMED,
        }
    }
}

impl From<Option<Object>> for ViewEntry {
    fn from(object: Option<Object>) -> Self {
        Self {
            object,
            ..Self::default()
        }
    }
}

impl From<Object> for ViewEntry {
    fn from(object: Object) -> Self {
        Some(object).into()
    }
}

impl From<Autoscaler> for ViewEntry {
    fn from(autoscaler: Autoscaler) -> Self {
        Self {
            autoscaler: Some(autoscaler),
            ..Self::default()
        }
    }
}
