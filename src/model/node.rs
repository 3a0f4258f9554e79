//! A node, as the scheduler sees it.

use std::hash::BuildHasher;

use super::{Amounts, Labels, List, Map, Name, Taint, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub taints: List<Taint>,
    pub cordoned: bool,
    /// Its Ready condition is there, and not true. The scheduler heeds only the taint that follows.
    pub unready: bool,
    pub allocatable: Amounts,
    /// Above allocatable for an extended resource while some of its devices are unhealthy.
    pub capacity: Amounts,
    pub created: Option<Timestamp>,
    /// The scheme of its `providerID`, such as `aws`.
    pub cloud: Name,
    /// Only those that bear on its price.
    pub annotations: Map<Name>,
    /// Each with its size in bytes, in order.
    pub images: List<(Image, i64)>,
}

impl Node {
    pub const GCE_ANNOTATIONS: &str = "cluster-autoscaler/gce/";

    pub fn image_bytes(&self, image: Image) -> Option<i64> {
        self.images
            .with_key(&image, |(own, _)| *own)
            .first()
            .map(|(_, bytes)| *bytes)
    }
}

/// A hash of an image's name. The names themselves would outweigh all the rest of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Image(u64);

impl Image {
    pub fn named(name: &str) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(name))
    }

    /// As a container names it, where no tag means `latest`.
    pub fn wanted_as(name: &str) -> Self {
        if name.rfind(':') > name.rfind('/') {
            Self::named(name)
        } else {
            Self::named(&format!("{name}:latest"))
        }
    }
}
