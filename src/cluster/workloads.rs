//! Workloads that are stored in the cluster, by name or in bulk, with only the rights that `kubectl get` needs.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::{api::ListParams, core::Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{json, value::RawValue};

use super::{Api, ApiError, Listed, discovery::root_of};
use crate::model::WorkloadKind;

const NOT_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

pub struct Query {
    pub kind: WorkloadKind,
    /// Absent, it means all.
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Api {
    /// The JSON of the object, or of a typed list. Fails with `Absent` if there is no such object or kind.
    pub async fn stored(
        &self,
        Query {
            kind,
            namespace,
            name,
        }: &Query,
    ) -> Result<String, ApiError> {
        let version = if kind.group().is_empty() {
            "v1".into()
        } else {
            self.preferred_version(kind.group()).await?
        };
        let served = self
            .get::<APIResourceList>(&root_of(&version))
            .await?
            .unwrap_or_default()
            .resources;
        let resource = served
            .into_iter()
            .find(|one| one.kind == kind.name() && !one.name.contains('/'))
            .ok_or(ApiError::Absent)?;
        let within = namespace.as_ref().map(|namespace| {
            format!(
                "/namespaces/{}",
                utf8_percent_encode(namespace, NOT_IN_NAMES)
            )
        });
        let path = format!(
            "{}{}/{}",
            root_of(&version),
            within.unwrap_or_default(),
            resource.name
        );
        if let Some(name) = name {
            let object = self
                .get::<Box<RawValue>>(&format!(
                    "{path}/{}",
                    utf8_percent_encode(name, NOT_IN_NAMES)
                ))
                .await?;
            return Ok(object.ok_or(ApiError::Absent)?.get().into());
        }
        let mut items = Vec::new();
        let keep = |listed: Listed<'_>| match listed {
            Listed::Start => items.clear(),
            Listed::Item(json) => items.push(json.to_owned()),
        };
        self.list_pages(&Request::new(path), &ListParams::default(), keep)
            .await?;
        Ok(format!(
            r#"{{"apiVersion":{},"kind":{},"items":[{}]}}"#,
            json!(version),
            json!(format!("{}List", kind.name())),
            items.join(",")
        ))
    }
}
