//! The disks of Kubernetes' in-tree volume plugins, which a pod or a PersistentVolume can name.

use super::shape::shapes;
use crate::model::{self, InTreePlugin, List, Name};

shapes! {
    /// The union of the plugins' sources, such as `GCEPersistentDiskVolumeSource`.
    pub struct DiskVolumeSource {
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

/// The disk of the first plugin whose source is set. A valid volume sets at most one.
pub fn first_disk<const N: usize>(
    sources: [(InTreePlugin, Option<Box<DiskVolumeSource>>); N],
) -> Option<model::Disk> {
    for (plugin, source) in sources {
        if let Some(source) = source {
            return Some(source.into_model(plugin));
        }
    }
    None
}

impl DiskVolumeSource {
    fn into_model(self, plugin: InTreePlugin) -> model::Disk {
        let rbd_id = self.rbd_id();
        // Each plugin has its own field for what identifies a disk.
        let ids = [
            self.volume_id,
            self.pd_name,
            self.disk_uri,
            self.iqn,
            rbd_id,
        ];
        model::Disk {
            plugin,
            id: ids.into_iter().flatten().next().unwrap_or_default(),
            monitors: self.monitors.unwrap_or_default(),
            read_only: self.read_only.unwrap_or_default(),
        }
    }

    fn rbd_id(&self) -> Option<Name> {
        let image = self.image.as_ref()?;
        let pool = self.pool.as_deref().unwrap_or("rbd");
        Some(format!("{pool}/{image}").into())
    }
}
