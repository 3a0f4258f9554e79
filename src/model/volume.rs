//! A pod's volumes, as far as they affect which nodes it can run on.

use super::{List, Name, PersistentVolumeClaim};

/// One of `spec.volumes`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Volume {
    pub name: Name,
    pub source: VolumeSource,
}

/// Where a volume's storage comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VolumeSource {
    /// A PersistentVolumeClaim, by name.
    PersistentVolumeClaim(Name),
    /// A StatefulSet's claim, by name, with the template from which it is created if it does not
    /// exist.
    Templated(Name, Box<PersistentVolumeClaim>),
    /// A generic ephemeral volume. Its claim is created after the pod, from this template.
    Ephemeral(Box<PersistentVolumeClaim>),
    Disk(Disk),
    /// A source that does not affect scheduling, such as a ConfigMap or an `emptyDir`.
    Other,
}

impl Volume {
    /// The name of the claim that this volume uses in the pod named `pod`.
    pub fn claim_name(&self, pod: &str) -> Option<Name> {
        match &self.source {
            VolumeSource::PersistentVolumeClaim(name) | VolumeSource::Templated(name, _) => {
                Some(name.clone())
            }
            VolumeSource::Ephemeral(_) => Some(format!("{pod}-{}", self.name).into()),
            VolumeSource::Disk(_) | VolumeSource::Other => None,
        }
    }

    /// The in-tree disk, if that is the source.
    pub fn disk(&self) -> Option<&Disk> {
        if let VolumeSource::Disk(disk) = &self.source {
            Some(disk)
        } else {
            None
        }
    }
}

/// A volume of an in-tree plugin, such as `awsElasticBlockStore`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    pub plugin: InTreePlugin,
    /// What identifies the disk among those of its plugin.
    pub id: Name,
    /// The Ceph monitors of an RBD image.
    pub monitors: List<Name>,
    pub read_only: bool,
}

impl Disk {
    /// Whether the `VolumeRestrictions` plugin forbids two pods with these disks to share a node.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        if self.plugin != other.plugin || self.id != other.id {
            return false;
        }
        let is_written = !self.read_only || !other.read_only;
        match self.plugin {
            InTreePlugin::Ebs => true,
            InTreePlugin::GcePd | InTreePlugin::Iscsi => is_written,
            InTreePlugin::Rbd => is_written && self.shares_a_monitor_with(other),
            InTreePlugin::AzureDisk | InTreePlugin::Cinder | InTreePlugin::Portworx => false,
        }
    }

    fn shares_a_monitor_with(&self, other: &Self) -> bool {
        self.monitors
            .iter()
            .any(|monitor| other.monitors.contains(monitor))
    }
}

/// The in-tree volume plugins that the scheduler has rules for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InTreePlugin {
    Ebs,
    GcePd,
    AzureDisk,
    Cinder,
    Portworx,
    Rbd,
    Iscsi,
}

impl InTreePlugin {
    /// Whether [`Disk::conflicts_with`] can hold for this plugin's disks.
    pub fn is_exclusive(self) -> bool {
        match self {
            Self::Ebs | Self::GcePd | Self::Rbd | Self::Iscsi => true,
            Self::AzureDisk | Self::Cinder | Self::Portworx => false,
        }
    }
}

/// The CSI migration of one in-tree plugin: the driver that takes over its volumes.
pub struct CsiMigration {
    pub plugin: InTreePlugin,
    /// The plugin's name, which is also its provisioner's.
    pub name: &'static str,
    pub driver: &'static str,
    /// The driver's own topology key for a node's zone.
    pub zone_label: Option<&'static str>,
}

const MIGRATIONS: [CsiMigration; 5] = [
    CsiMigration {
        plugin: InTreePlugin::Ebs,
        name: "kubernetes.io/aws-ebs",
        driver: "ebs.csi.aws.com",
        zone_label: Some("topology.ebs.csi.aws.com/zone"),
    },
    CsiMigration {
        plugin: InTreePlugin::GcePd,
        name: "kubernetes.io/gce-pd",
        driver: "pd.csi.storage.gke.io",
        zone_label: Some("topology.gke.io/zone"),
    },
    CsiMigration {
        plugin: InTreePlugin::AzureDisk,
        name: "kubernetes.io/azure-disk",
        driver: "disk.csi.azure.com",
        zone_label: None,
    },
    CsiMigration {
        plugin: InTreePlugin::Cinder,
        name: "kubernetes.io/cinder",
        driver: "cinder.csi.openstack.org",
        zone_label: Some("topology.cinder.csi.openstack.org/zone"),
    },
    CsiMigration {
        plugin: InTreePlugin::Portworx,
        name: "kubernetes.io/portworx-volume",
        driver: "pxd.portworx.com",
        zone_label: None,
    },
];

impl CsiMigration {
    /// The migration of a plugin, if it has one.
    pub fn of(plugin: InTreePlugin) -> Option<&'static Self> {
        MIGRATIONS
            .iter()
            .find(|migration| migration.plugin == plugin)
    }

    /// The migration of the plugin that a StorageClass names as its provisioner.
    pub fn of_provisioner(name: &str) -> Option<&'static Self> {
        MIGRATIONS.iter().find(|migration| migration.name == name)
    }
}
