//! A node, as the scheduler sees it.

use std::hash::BuildHasher;

use super::{Amounts, Labels, List, Map, Name, Taint, Timestamp};

/// A Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a field of its own in the API"
)]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub taints: List<Taint>,
    /// `spec.unschedulable`.
    pub cordoned: bool,
    /// Whether it has a `deletionTimestamp`. The scheduler ignores that.
    pub deleting: bool,
    /// Whether the node has a Ready condition that is not true. The scheduler ignores the
    /// condition, and heeds only the taint that follows it.
    pub unready: bool,
    pub allocatable: Amounts,
    /// For an extended resource, this is above allocatable while some devices are unhealthy.
    pub capacity: Amounts,
    pub created: Option<Timestamp>,
    /// The scheme of `spec.providerID`, such as `aws`.
    pub provider_id_scheme: Name,
    /// Only the annotations that affect the node's price.
    pub annotations: Map<Name>,
    /// The images on the node with their sizes in bytes, sorted by image.
    pub images: List<(Image, i64)>,
    /// Whether `status.declaredFeatures` has [`Self::RESTART_ALL_CONTAINERS`].
    pub can_restart_all_containers: bool,
}

impl Node {
    /// The prefix of the annotations from which cluster-autoscaler prices a GCE node's disks.
    pub const GCE_ANNOTATIONS: &str = "cluster-autoscaler/gce/";

    /// The only declared feature that a pod can need with the default feature gates.
    pub const RESTART_ALL_CONTAINERS: &str = "RestartAllContainersOnContainerExits";

    /// The size of an image, if the node has it.
    pub fn image_bytes(&self, image: Image) -> Option<i64> {
        let (_, bytes) = self.images.with_key(&image, |(image, _)| *image).first()?;
        Some(*bytes)
    }
}

/// A hash of an image's name. The names themselves would take more memory than all the rest of a
/// node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Image(u64);

impl Image {
    /// The image with exactly this name, as a node's status lists it.
    pub fn named(name: &str) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(name))
    }

    /// A number below `buckets`, by which to index images.
    pub fn bucket(self, buckets: usize) -> usize {
        usize::try_from(self.0 % buckets as u64).unwrap_or(0)
    }

    /// The image that a container's `image` field means, where no tag stands for `latest`.
    pub fn of_container(name: &str) -> Self {
        // A colon before the last slash belongs to the registry's port.
        let has_tag = name.rfind(':') > name.rfind('/');
        if has_tag {
            Self::named(name)
        } else {
            Self::named(&format!("{name}:latest"))
        }
    }
}
