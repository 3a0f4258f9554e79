//! The item in which a snapshot records the cluster's version, its berth's configuration, and when it was taken.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster_config::{ClusterConfig, ConfigChoice};
use crate::{
    diagnostic::FieldPath,
    index::{Cluster, ReadTime},
    model::KubeVersion,
    wire::{self, DecodeError},
};

const API_VERSION: &str = "berth/v1";
const KIND: &str = "Snapshot";

/// What a snapshot knows besides the cluster's objects.
#[derive(Default, PartialEq)]
pub struct SnapshotInfo {
    pub version: Option<KubeVersion>,
    pub taken_at: Option<jiff::Timestamp>,
    pub config: ClusterConfig,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotItem {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    kubernetes_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    taken_at: Option<jiff::Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Value>,
    /// Why whoever took the snapshot could not read the configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    config_error: Option<String>,
}

impl SnapshotInfo {
    /// Whether an object of this type is the item.
    pub fn is_item(api_version: &str, kind: &str) -> bool {
        api_version == API_VERSION && kind == KIND
    }

    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        let item: SnapshotItem = wire::decode(json)?;
        let version = item.kubernetes_version.map(|text| text.parse()).transpose();
        Ok(Self {
            version: version
                .map_err(|fix| DecodeError::new(FieldPath::of("kubernetesVersion"), fix))?,
            taken_at: item.taken_at,
            config: match (item.config, item.config_error) {
                (Some(json), _) => ClusterConfig::Found(json),
                (None, Some(why)) => ClusterConfig::Unreadable(why),
                (None, None) => ClusterConfig::Absent,
            },
        })
    }

    /// The item, or `None` if there is nothing to record.
    pub fn into_json(self) -> Option<String> {
        if self == Self::default() {
            return None;
        }
        let (config, config_error) = match self.config {
            ClusterConfig::Absent => (None, None),
            ClusterConfig::Found(json) => (Some(json), None),
            ClusterConfig::Unreadable(why) => (None, Some(why)),
        };
        let item = SnapshotItem {
            api_version: API_VERSION.into(),
            kind: KIND.into(),
            kubernetes_version: self.version.map(|version| version.to_string()),
            taken_at: self.taken_at,
            config,
            config_error,
        };
        serde_json::to_string(&item).ok()
    }

    /// A version or a configuration that came from a flag stands.
    pub fn apply_to(self, cluster: &mut Cluster, config: &mut ConfigChoice) {
        config.adopt(&self.config);
        cluster.known_version = cluster.known_version.or(self.version);
        if let Some(time) = self.taken_at {
            cluster.read_time = ReadTime::At(time.as_second());
        }
    }
}
