//! Gets workloads by name or in bulk, with no more rights than `kubectl get` needs.

use kube::{api::ListParams, core::Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{json, value::RawValue};

use super::{
    Api, ApiError, ListEvent,
    discovery::{self, path_prefix},
    pager,
};
use crate::model::WorkloadKind;

/// The characters that are percent-encoded when a name becomes part of a path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// A name as part of a path.
pub fn escaped(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, ESCAPED)
}

/// Which workloads to get from the cluster.
pub struct WorkloadQuery {
    pub kind: WorkloadKind,
    /// `None` means all namespaces.
    pub namespace: Option<String>,
    /// `None` means all workloads of the kind.
    pub name: Option<String>,
    /// Whether a failure to get them is only worth a warning.
    pub is_optional: bool,
}

/// The JSON of the workload that `query` names, or of a typed list if it names none.
pub async fn get(api: &Api, query: &WorkloadQuery) -> Result<String, ApiError> {
    let (api_version, resource) =
        discovery::find(api, query.kind.group(), query.kind.name()).await?;
    let prefix = path_prefix(&api_version);
    let path = match &query.namespace {
        Some(namespace) => {
            let namespace = escaped(namespace);
            format!("{prefix}/namespaces/{namespace}/{resource}")
        }
        None => format!("{prefix}/{resource}"),
    };
    match &query.name {
        Some(name) => get_by_name(api, &path, name).await,
        None => list(api, path, &api_version, &query.kind).await,
    }
}

async fn get_by_name(api: &Api, collection_path: &str, name: &str) -> Result<String, ApiError> {
    let path = format!("{collection_path}/{}", escaped(name));
    let object: Box<RawValue> = api.get(&path).await?.ok_or(ApiError::NotFound)?;
    Ok(object.get().into())
}

/// Joins all pages into one typed list, such as a `DeploymentList`.
async fn list(
    api: &Api,
    path: String,
    api_version: &str,
    kind: &WorkloadKind,
) -> Result<String, ApiError> {
    let mut items = Vec::new();
    let collect = |listed: ListEvent<'_>| match listed {
        ListEvent::Start => items.clear(),
        ListEvent::Item(json) => items.push(json.to_owned()),
    };
    pager::list(api, &Request::new(path), &ListParams::default(), collect).await?;
    Ok(format!(
        r#"{{"apiVersion":{},"kind":{},"items":[{}]}}"#,
        json!(api_version),
        json!(format!("{}List", kind.name())),
        items.join(",")
    ))
}
