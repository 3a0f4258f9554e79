//! Where each kind is served, if it is.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::core::Request;

use super::{Api, ApiError};
use crate::{config::Config, model::Kind};

/// One kind's objects, in every namespace.
pub struct Collection {
    pub kind: Kind,
    pub api_version: String,
}

/// The kinds that bear on a verdict. Karpenter's definition is not among them: discovery tells of it.
pub fn kinds(config: &Config) -> Vec<Kind> {
    Kind::ALL
        .iter()
        .copied()
        .filter(|kind| {
            *kind != Kind::Definition
                && kind.bears_on_verdicts()
                && (*kind != Kind::Pod || config.read_pods)
        })
        .collect()
}

impl Api {
    /// Fails with `Absent` if the cluster has no such API group.
    pub async fn discover(&self, kind: Kind) -> Result<Collection, ApiError> {
        let api_version = match kind.group() {
            "" => "v1".into(),
            group if kind.is_optional() => self.preferred_version(group).await?,
            group => format!("{group}/v1"),
        };
        Ok(Collection { kind, api_version })
    }

    pub(super) async fn preferred_version(&self, group: &str) -> Result<String, ApiError> {
        let served = self.get::<APIGroup>(&format!("/apis/{group}")).await?;
        Ok(served
            .and_then(|served| served.preferred_version)
            .ok_or(ApiError::Absent)?
            .group_version)
    }
}

impl Collection {
    pub(super) fn request(&self) -> Request {
        Request::new(format!(
            "{}/{}",
            root_of(&self.api_version),
            self.kind.resource()
        ))
    }

    /// Asking by name lets RBAC grant that one object and no other.
    pub(super) fn field_selector(&self) -> Option<String> {
        let by_name = self
            .kind
            .only_name()
            .map(|name| format!("metadata.name={name}"));
        by_name.or_else(|| {
            (self.kind == Kind::Pod).then(|| "status.phase!=Succeeded,status.phase!=Failed".into())
        })
    }
}

pub(super) fn root_of(api_version: &str) -> String {
    format!(
        "/{}/{api_version}",
        if api_version.contains('/') {
            "apis"
        } else {
            "api"
        }
    )
}
