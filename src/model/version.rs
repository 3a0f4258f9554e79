//! Kubernetes versions, and everything that differs between them for placement.
//!
//! The table is for the default feature gates. It was read from the source and the release notes
//! of `kubernetes/kubernetes`, and `docs/versions.md` says which versions were also run.

use std::{fmt, str::FromStr};

/// A release of Kubernetes 1. Ask it what it [has](Self::has), and never compare its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubeVersion {
    minor: u16,
    patch: u16,
}

/// Stands for the patch release of a version that names none.
const LATEST_PATCH: u16 = u16::MAX;

/// Defines [`Feature`] from its table. A row gives the first minor and patch release that has it.
macro_rules! features {
    ($($(#[$doc:meta])* $feature:ident: $minor:literal, $patch:literal;)*) => {
        /// A behaviour of the API server or the scheduler that older versions lack.
        #[derive(Clone, Copy, Debug)]
        pub enum Feature { $($(#[$doc])* $feature),* }

        impl Feature {
            const fn since(self) -> KubeVersion {
                match self {
                    $(Self::$feature => KubeVersion { minor: $minor, patch: $patch }),*
                }
            }
        }
    };
}

features! {
    /// The API server keeps `matchLabelKeys` and `mismatchLabelKeys` in pod affinity.
    AffinityLabelKeys: 31, 0;
    /// The scheduler gives a reason for the nodes that `matchFields` does not name.
    ReasonForUnnamedNodes: 32, 0;
    /// A `VolumeAttachment` that no pod uses counts against the node's limit of volumes.
    AttachmentsInVolumeLimits: 32, 0;
    /// The sidecars of running pods count in the `NodeResourcesFit` score.
    SidecarsInScore: 32, 0;
    /// A running container holds the greater of the requests in its spec and in its status.
    InPlaceResize: 33, 0;
    /// The reason for a volume's node affinity speaks of the PersistentVolume.
    RewordedVolumeAffinityReason: 33, 0;
    /// A pod that requests no CPU and no memory gets no score for balanced allocation.
    NoBalanceWithoutRequests: 33, 0;
    /// The API server keeps `spec.resources`.
    PodLevelResources: 34, 0;
    /// The host ports of sidecars count.
    SidecarHostPorts: 34, 0;
    /// The reason for a ReadWriteOncePod claim begins with `node(s)`.
    RewordedOncePodReason: 34, 0;
    /// A bug, kubernetes/kubernetes#141526: a new pod's namespace selector that matches a namespace
    /// with no labels covers every namespace. The patch releases that fix it are not known yet.
    NamespaceSelectorBug: 34, 0;
    /// Dynamic resource allocation is on, with the API that berth knows.
    DynamicResources: 34, 0;
    /// The reason for a taint no longer names the taint.
    UnnamedTaintReason: 34, 2;
    /// A resource pool counts its slices on every node, and is not used while incomplete or invalid.
    WholeResourcePools: 35, 0;
    /// A pod with claims takes no devices for an extended resource that a device plugin has.
    DevicePluginsBesideClaims: 35, 0;
    /// `DynamicResources` scores the alternatives that a node can meet.
    DeviceScore: 35, 0;
    /// An alternative in the mode `All` takes all its devices even if it is not the first.
    AllInLaterAlternatives: 36, 0;
    /// A `DeviceClass` can provide an extended resource.
    ExtendedResourcesByClass: 36, 0;
    /// The API server keeps a claim's `capacity` and `distinctAttribute`.
    ConsumableCapacity: 36, 0;
    /// A node must declare the kubelet features that a pod needs.
    NodeDeclaredFeatures: 36, 0;
    /// A running pod holds the greater of the pod-level requests in its spec and in its status.
    PodLevelResize: 36, 0;
    /// Balanced allocation scores the change that a pod makes, and not the result.
    BalanceByChange: 36, 0;
    /// The images of image volumes count in the `ImageLocality` score.
    ImageVolumesInScore: 36, 0;
    /// Each image volume also raises the size at which a node gets that score in full.
    ImageVolumesInScoreMaximum: 37, 0;
    /// Pod-level requests get their defaults after admission, and even with no pod-level limit.
    LatePodLevelDefaults: 37, 0;
    /// During a resize a pod holds the greatest of three totals, and not the total of each
    /// container's greatest.
    ResizeByTotals: 37, 0;
    /// A `CSIDriver` can keep pods off the nodes on which it is not installed.
    MissingDriverCheck: 37, 0;
    /// `distinctAttribute` compares a device with all others, not only with each request's last.
    DistinctAmongAllDevices: 37, 0;
    /// `VolumeBinding` scores the storage that stays free.
    StorageScore: 37, 0;
}

impl KubeVersion {
    /// The oldest version whose rules berth knows. Any older one gets the same rules.
    pub const OLDEST: Self = Self::latest_patch_of(30);
    /// The newest version whose rules berth knows. Any newer one gets the same rules.
    pub const NEWEST: Self = Self::latest_patch_of(37);
    /// The version whose rules apply where the cluster's own is not known.
    pub const ASSUMED: Self = Self::latest_patch_of(34);

    const fn latest_patch_of(minor: u16) -> Self {
        Self {
            minor,
            patch: LATEST_PATCH,
        }
    }

    /// Each minor version whose rules berth knows, from the newest down.
    pub fn supported() -> impl Iterator<Item = Self> {
        let minors = Self::OLDEST.minor..=Self::NEWEST.minor;
        minors.rev().map(Self::latest_patch_of)
    }

    pub fn has(self, feature: Feature) -> bool {
        self >= feature.since()
    }

    /// The same minor version, with no patch release.
    pub fn without_patch(self) -> Self {
        Self::latest_patch_of(self.minor)
    }
}

impl FromStr for KubeVersion {
    type Err = &'static str;

    /// Takes `1.33`, and a `gitVersion` such as `v1.33.4-eks-473151a` or `v1.33.4+k3s1`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "write a Kubernetes version, such as 1.33 or v1.33.4";
        let release = text.split(['-', '+']).next().unwrap_or_default();
        let release = release.strip_prefix('v').unwrap_or(release);
        let numbers = release.strip_prefix("1.").ok_or(EXPECTED)?;
        let (minor, patch) = match numbers.split_once('.') {
            Some((minor, patch)) => (minor, patch.parse().map_err(|_| EXPECTED)?),
            None => (numbers, LATEST_PATCH),
        };
        let minor = minor.parse().map_err(|_| EXPECTED)?;
        Ok(Self { minor, patch })
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        if self.patch != LATEST_PATCH {
            write!(f, ".{}", self.patch)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_as_clusters_and_people_write_it() {
        for (written, meant) in [
            ("1.33", "1.33"),
            ("v1.33.4", "1.33.4"),
            ("v1.31.14-eks-473151a", "1.31.14"),
            ("v1.32.2-gke.1297002", "1.32.2"),
            ("v1.34.1+k3s1", "1.34.1"),
            ("1.33+", "1.33"),
        ] {
            assert_eq!(written.parse::<KubeVersion>().unwrap().to_string(), meant);
        }
        for written in ["", "33", "2.0", "1.", "1.x", "1.33.4.5", "v0.0.0-master"] {
            assert!(written.parse::<KubeVersion>().is_err(), "{written}");
        }
    }

    #[test]
    fn a_version_with_no_patch_release_stands_for_the_latest() {
        let has_it = |version: &str| {
            let version: KubeVersion = version.parse().unwrap();
            version.has(Feature::UnnamedTaintReason)
        };
        assert_eq!(
            ["1.33", "1.34.1", "1.34.2", "1.34", "1.35.0"].map(has_it),
            [false, false, true, true, true]
        );
    }
}
