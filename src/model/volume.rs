//! A pod's volumes, as far as they bear on where it can go.

use super::{Claim, List, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Volume {
    pub name: Name,
    pub source: VolumeSource,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VolumeSource {
    Claim(Name),
    /// A StatefulSet's claim, which is made from the template unless it exists.
    Templated(Name, Box<Claim>),
    /// Its claim is made after the pod, and named after it.
    Ephemeral(Box<Claim>),
    Disk(Disk),
    Other,
}

impl Volume {
    pub fn claim_name(&self, pod: &str) -> Option<Name> {
        match &self.source {
            VolumeSource::Claim(name) | VolumeSource::Templated(name, _) => Some(name.clone()),
            VolumeSource::Ephemeral(_) => Some(format!("{pod}-{}", self.name).into()),
            VolumeSource::Disk(_) | VolumeSource::Other => None,
        }
    }

    pub fn disk(&self) -> Option<&Disk> {
        if let VolumeSource::Disk(disk) = &self.source {
            Some(disk)
        } else {
            None
        }
    }
}

/// A volume of one of Kubernetes' own plugins.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    pub plugin: Plugin,
    pub id: Name,
    /// Ceph's, for RBD.
    pub monitors: List<Name>,
    pub read_only: bool,
}

impl Disk {
    /// Whether two pods on one node cannot both mount these.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let written = !(self.read_only && other.read_only);
        (self.plugin, &self.id) == (other.plugin, &other.id)
            && match self.plugin {
                Plugin::Ebs => true,
                Plugin::GcePd | Plugin::Iscsi => written,
                Plugin::Rbd => {
                    written
                        && self
                            .monitors
                            .iter()
                            .any(|monitor| other.monitors.contains(monitor))
                }
                Plugin::AzureDisk | Plugin::Cinder | Plugin::Portworx => false,
            }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plugin {
    Ebs,
    GcePd,
    AzureDisk,
    Cinder,
    Portworx,
    Rbd,
    Iscsi,
}

impl Plugin {
    /// Whether two pods can clash over one of its disks.
    pub fn is_exclusive(self) -> bool {
        matches!(self, Self::Ebs | Self::GcePd | Self::Rbd | Self::Iscsi)
    }
}

/// How a plugin hands its volumes over to a CSI driver.
pub struct Migration {
    pub plugin: Plugin,
    pub name: &'static str,
    pub driver: &'static str,
    /// The label under which the driver tells a node's zone.
    pub zone_label: Option<&'static str>,
}

const MIGRATIONS: [Migration; 5] = {
    const fn of(
        plugin: Plugin,
        name: &'static str,
        driver: &'static str,
        zone_label: Option<&'static str>,
    ) -> Migration {
        Migration {
            plugin,
            name,
            driver,
            zone_label,
        }
    }
    [
        of(
            Plugin::Ebs,
            "kubernetes.io/aws-ebs",
            "ebs.csi.aws.com",
            Some("topology.ebs.csi.aws.com/zone"),
        ),
        of(
            Plugin::GcePd,
            "kubernetes.io/gce-pd",
            "pd.csi.storage.gke.io",
            Some("topology.gke.io/zone"),
        ),
        of(
            Plugin::AzureDisk,
            "kubernetes.io/azure-disk",
            "disk.csi.azure.com",
            None,
        ),
        of(
            Plugin::Cinder,
            "kubernetes.io/cinder",
            "cinder.csi.openstack.org",
            Some("topology.cinder.csi.openstack.org/zone"),
        ),
        of(
            Plugin::Portworx,
            "kubernetes.io/portworx-volume",
            "pxd.portworx.com",
            None,
        ),
    ]
};

impl Migration {
    pub fn of(plugin: Plugin) -> Option<&'static Self> {
        MIGRATIONS
            .iter()
            .find(|migration| migration.plugin == plugin)
    }

    pub fn of_provisioner(name: &str) -> Option<&'static Self> {
        MIGRATIONS.iter().find(|migration| migration.name == name)
    }
}
