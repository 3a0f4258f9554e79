//! A pod's volumes, and the disks that a PersistentVolume can name too.

use super::storage::Claim;
use crate::model::{self, List, Name, Plugin, VolumeSource};

shapes! {
    pub struct Volume {
        name: Name,
        persistent_volume_claim: ClaimSource,
        ephemeral: Ephemeral,
        empty_dir: Present,
        host_path: Present,
        aws_elastic_block_store: Disk,
        gce_persistent_disk: Disk,
        azure_disk: Disk,
        cinder: Disk,
        portworx_volume: Disk,
        rbd: Disk,
        iscsi: Disk,
    }

    pub struct Present {}

    pub struct ClaimSource {
        claim_name: Name,
    }

    pub struct Ephemeral {
        volume_claim_template: Box<Claim>,
    }

    /// The union of the plugins' fields.
    pub struct DiskFields {
        #[serde(rename = "volumeID")]
        volume_id: Name,
        pd_name: Name,
        #[serde(rename = "diskURI")]
        disk_uri: Name,
        iqn: Name,
        pool: Name,
        image: Name,
        monitors: List<Name>,
        read_only: bool,
    }
}

pub type Disk = Box<DiskFields>;

/// The one disk among `sources`, which are in the order of the fields of [`Volume`].
pub fn disk(sources: [Option<Disk>; 7]) -> Option<model::Disk> {
    use Plugin::{AzureDisk, Cinder, Ebs, GcePd, Iscsi, Portworx, Rbd};
    let (plugin, disk) = [Ebs, GcePd, AzureDisk, Cinder, Portworx, Rbd, Iscsi]
        .into_iter()
        .zip(sources)
        .find_map(|(plugin, disk)| Some((plugin, disk?)))?;
    let in_pool = disk
        .image
        .map(|image| format!("{}/{image}", disk.pool.as_deref().unwrap_or("rbd")).into());
    Some(model::Disk {
        plugin,
        id: [
            disk.volume_id,
            disk.pd_name,
            disk.disk_uri,
            disk.iqn,
            in_pool,
        ]
        .into_iter()
        .flatten()
        .next()
        .unwrap_or_default(),
        monitors: disk.monitors.unwrap_or_default(),
        read_only: disk.read_only.unwrap_or_default(),
    })
}

impl From<Volume> for model::Volume {
    fn from(shape: Volume) -> Self {
        let disks = [
            shape.aws_elastic_block_store,
            shape.gce_persistent_disk,
            shape.azure_disk,
            shape.cinder,
            shape.portworx_volume,
            shape.rbd,
            shape.iscsi,
        ];
        let source = if let Some(claim) = shape.persistent_volume_claim {
            VolumeSource::Claim(claim.claim_name.unwrap_or_default())
        } else if let Some(template) = shape
            .ephemeral
            .and_then(|ephemeral| ephemeral.volume_claim_template)
        {
            VolumeSource::Ephemeral(Box::new((*template).into()))
        } else {
            disk(disks).map_or(VolumeSource::Other, VolumeSource::Disk)
        };
        Self {
            name: shape.name.unwrap_or_default(),
            source,
        }
    }
}
