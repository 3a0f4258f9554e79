//! The API server, in raw JSON. kube's typed calls would fail a whole list for one object that they cannot decode.

use std::time::Duration;

use http::{Method, Request, header::CONTENT_TYPE};
use hyper::body::Bytes;
use kube::{Client, api::ListParams};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ApiError, discovery::Collection, pager::Listed, request::other};
use crate::model::Kind;

const DEADLINE: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Api {
    pub(super) client: Client,
    pub server: String,
}

impl Api {
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        match self.fetch(Request::get(path).body(Vec::new())).await {
            Err(ApiError::Absent) => Ok(None),
            body => serde_json::from_slice(&body?)
                .map_err(|_| other(format_args!("{path} gave an answer of another shape"))),
        }
    }

    /// A PATCH is a JSON Patch.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<(), ApiError> {
        let media = if method == Method::PATCH {
            "application/json-patch+json"
        } else {
            "application/json"
        };
        let request = Request::builder()
            .method(method)
            .uri(format!(
                "{path}{}fieldManager=berth",
                if path.contains('?') { '&' } else { '?' }
            ))
            .header(CONTENT_TYPE, media);
        self.fetch(request.body(body.to_string().into()))
            .await
            .map(drop)
    }

    async fn fetch(&self, request: http::Result<Request<Vec<u8>>>) -> Result<Bytes, ApiError> {
        self.exchange(&request.map_err(other)?, DEADLINE, |body| async {
            Ok(body.collect_bytes().await?)
        })
        .await
    }

    /// Hands over the list with its `apiVersion`. Returns where to watch from, or `None` if the cluster does not have
    /// this optional kind.
    pub async fn list(
        &self,
        kind: Kind,
        mut each: impl FnMut(&str, Listed<'_>),
    ) -> Result<Option<(Collection, String)>, ApiError> {
        let listing = async {
            let collection = self.discover(kind).await?;
            let params = ListParams {
                field_selector: collection.field_selector(),
                ..ListParams::default()
            };
            let each = |listed: Listed<'_>| each(&collection.api_version, listed);
            let version = self
                .list_pages(&collection.request(), &params, each)
                .await?;
            Ok(Some((collection, version)))
        };
        match listing.await {
            Err(ApiError::Absent) if kind.is_optional() => Ok(None),
            listed => listed,
        }
    }
}
