//! The client of the API server.
//!
//! kube supplies the kubeconfig, authentication and transport. Objects stay raw JSON here, so that
//! `decode` can read each one straight into berth's own small shapes.

use std::{sync::Arc, time::Duration};

use http::{Method, Request, Uri, header::CONTENT_TYPE, uri::Authority};
use hyper::body::Bytes;
use kube::{api::ListParams, client::Body};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    ApiError, ListEvent, WorkloadQuery, connect::Connection, discovery::Collection, pager, request,
    watch::WatchPosition, workloads,
};
use crate::model::Kind;

/// For one attempt at a request that is neither a list nor a watch.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(25);

/// A client of one API server. It works only within the runtime that made it.
#[derive(Clone)]
pub struct Api {
    pub(super) connection: Arc<Connection>,
    /// Set by `--request-timeout`, in place of each request's own.
    pub(super) request_timeout: Option<Duration>,
    /// The API server's URL, for messages.
    pub server: String,
}

impl Api {
    pub(super) fn new(connection: Connection, request_timeout: Option<Duration>) -> Self {
        Self {
            server: without_password(&connection.config.cluster_url),
            connection: Arc::new(connection),
            request_timeout,
        }
    }

    /// The namespace of the kubeconfig's context, or of this pod's service account.
    pub fn default_namespace(&self) -> &str {
        &self.connection.config.default_namespace
    }

    /// Gets the object at `path`, or `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        let request = Request::get(path)
            .body(Vec::new())
            .map_err(ApiError::other)?;
        let body = match self.fetch(&request).await {
            Ok(body) => body,
            Err(ApiError::NotFound) => return Ok(None),
            Err(error) => return Err(error),
        };
        serde_json::from_slice(&body)
            .map_err(|_| ApiError::Other(format!("{path} gave an answer of another shape")))
    }

    /// Sends a POST, PUT or PATCH. The body of a PATCH must be a JSON Patch.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<(), ApiError> {
        self.write_as("berth", method, path, body).await?;
        Ok(())
    }

    /// The same, under another field manager. Returns the body of the response.
    pub(super) async fn write_as(
        &self,
        field_manager: &str,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Bytes, ApiError> {
        let content_type = if method == Method::PATCH {
            "application/json-patch+json"
        } else {
            "application/json"
        };
        let separator = if path.contains('?') { '&' } else { '?' };
        let request = Request::builder()
            .method(method)
            .uri(format!("{path}{separator}fieldManager={field_manager}"))
            .header(CONTENT_TYPE, content_type)
            .body(body.to_string().into())
            .map_err(ApiError::other)?;
        self.fetch(&request).await
    }

    /// Lists `kind` in all namespaces, and passes each item to `on_item` with its `apiVersion`.
    ///
    /// Returns where a watch would start, or `None` if the kind is optional and not installed.
    pub async fn list(
        &self,
        kind: Kind,
        on_item: impl FnMut(&str, ListEvent<'_>),
    ) -> Result<Option<WatchPosition>, ApiError> {
        match self.discover_and_list(kind, on_item).await {
            Ok(position) => Ok(Some(position)),
            Err(ApiError::NotFound) if kind.is_optional() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The JSON of the workload that `query` names, or of a typed list if it names none.
    ///
    /// Fails with [`ApiError::NotFound`] if there is no such object or kind.
    pub async fn get_workloads(&self, query: &WorkloadQuery) -> Result<String, ApiError> {
        workloads::get(self, query).await
    }

    async fn discover_and_list(
        &self,
        kind: Kind,
        mut on_item: impl FnMut(&str, ListEvent<'_>),
    ) -> Result<WatchPosition, ApiError> {
        let collection = Collection::discover(self, kind).await?;
        let params = ListParams {
            field_selector: collection.field_selector(),
            ..ListParams::default()
        };
        let resource_version = pager::list(self, &collection.request(), &params, |listed| {
            on_item(&collection.api_version, listed);
        })
        .await?;
        Ok(WatchPosition {
            collection,
            resource_version,
        })
    }

    async fn fetch(&self, request: &Request<Vec<u8>>) -> Result<Bytes, ApiError> {
        request::send_with_retries(self, request, REQUEST_TIMEOUT, read_whole_body).await
    }
}

async fn read_whole_body(body: Body) -> Result<Bytes, ApiError> {
    Ok(body.collect_bytes().await?)
}

fn without_password(url: &Uri) -> String {
    let authority = url.authority().map(Authority::as_str).unwrap_or_default();
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    url.to_string().replacen(authority, host_and_port, 1)
}
