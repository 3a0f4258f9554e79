//! Which kinds berth lists, and at which URL the API server serves each.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::core::Request;

use super::{Api, ApiError};
use crate::{config::Config, model::Kind};

/// All objects of one kind, in all namespaces.
pub struct Collection {
    pub kind: Kind,
    pub api_version: String,
}

/// The kinds that must be listed to reach a verdict.
///
/// Karpenter's CRD is not among them, because discovery already tells whether it is installed.
pub fn kinds(config: &Config) -> Vec<Kind> {
    let mut kinds = Vec::new();
    for &kind in Kind::ALL {
        let is_skipped =
            kind == Kind::CustomResourceDefinition || (kind == Kind::Pod && !config.read_pods);
        if kind.is_watched() && !is_skipped {
            kinds.push(kind);
        }
    }
    kinds
}

impl Collection {
    /// Fails with [`ApiError::NotFound`] if the cluster does not serve the kind's API group.
    pub async fn discover(api: &Api, kind: Kind) -> Result<Self, ApiError> {
        let api_version = match kind.group() {
            "" => "v1".into(),
            group if kind.is_optional() => find(api, group, kind.name()).await?.0,
            group => format!("{group}/v1"),
        };
        Ok(Self { kind, api_version })
    }

    /// The builder of list and watch requests for this collection.
    pub fn request(&self) -> Request {
        let prefix = path_prefix(&self.api_version);
        Request::new(format!("{prefix}/{}", self.kind.resource()))
    }

    /// Leaves out the objects that berth never reads.
    pub fn field_selector(&self) -> Option<String> {
        if let Some(name) = self.kind.only_name() {
            // Selecting by name lets RBAC grant that one object and no other.
            Some(format!("metadata.name={name}"))
        } else if self.kind == Kind::Pod {
            Some("status.phase!=Succeeded,status.phase!=Failed".into())
        } else {
            None
        }
    }
}

/// The `apiVersion` and the resource, such as `deployments`, under which a kind is served. Fails with
/// [`ApiError::NotFound`] if it is not.
///
/// A kind that is still in alpha or beta is missing from its group's preferred version. The API
/// server lists the versions in the order of preference.
pub async fn find(api: &Api, group: &str, kind: &str) -> Result<(String, String), ApiError> {
    let mut api_versions = vec!["v1".to_owned()];
    if !group.is_empty() {
        let versions = api_group(api, group).await?.versions.into_iter();
        api_versions = versions.map(|version| version.group_version).collect();
    }
    for api_version in api_versions {
        let served: Option<APIResourceList> = api.get(&path_prefix(&api_version)).await?;
        for resource in served.unwrap_or_default().resources {
            let is_subresource = resource.name.contains('/');
            if resource.kind == kind && !is_subresource {
                return Ok((api_version, resource.name));
            }
        }
    }
    Err(ApiError::NotFound)
}

async fn api_group(api: &Api, group: &str) -> Result<APIGroup, ApiError> {
    api.get(&format!("/apis/{group}"))
        .await?
        .ok_or(ApiError::NotFound)
}

/// `/api/v1` for the core group, and `/apis/GROUP/VERSION` for any other.
pub fn path_prefix(api_version: &str) -> String {
    if api_version.contains('/') {
        format!("/apis/{api_version}")
    } else {
        format!("/api/{api_version}")
    }
}
