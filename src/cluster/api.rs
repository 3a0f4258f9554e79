//! Lists and watches as raw JSON. kube's typed watcher would fail a whole list for one object that it cannot decode.

use std::{pin::pin, time::Duration};

use futures::AsyncBufReadExt;
use http::{Method, header::CONTENT_TYPE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{
    Client,
    api::{ListParams, WatchParams},
    core::Status,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tokio::time::timeout;

use super::discovery::Collection;
use crate::model::Kind;

/// The server ends each watch after this long. That is the heartbeat which tells a quiet cluster from a dead line.
const WATCH_SECONDS: u32 = 20;
const WATCH_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);

#[derive(Clone)]
pub struct Api {
    pub(super) client: Client,
    pub server: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    Forbidden(String),
    #[error("the API server does not serve it")]
    Absent,
    #[error("someone else changed it first")]
    Conflict,
    #[error("the API server no longer has that version of the data")]
    Expired,
    #[error("HTTP {}: {}", .0.code, crate::text::clip(&.0.message, 200))]
    Refused(Box<Status>),
    /// No answer came that could be read.
    #[error("{0}")]
    Other(String),
}

pub enum Event<'a> {
    Changed(&'a str),
    Deleted(&'a str),
}

#[derive(Deserialize)]
struct Versioned {
    metadata: ListMeta,
}

impl Api {
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        match self.send(http::Request::get(path).body(Vec::new())).await {
            Err(ApiError::Absent) => Ok(None),
            body => {
                serde_json::from_str(&body?).map_err(|_| other(format_args!("{path} gave an answer of another shape")))
            }
        }
    }

    /// A PATCH is a JSON Patch.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<(), ApiError> {
        let media = if method == Method::PATCH { "application/json-patch+json" } else { "application/json" };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{path}{}fieldManager=berth", if path.contains('?') { '&' } else { '?' }))
            .header(CONTENT_TYPE, media);
        self.send(request.body(body.to_string().into())).await.map(drop)
    }

    async fn send(&self, request: http::Result<http::Request<Vec<u8>>>) -> Result<String, ApiError> {
        Ok(timeout(WATCH_DEADLINE, self.client.request_text(request.map_err(other)?)).await.map_err(other)??)
    }

    /// Hands over each object with its `apiVersion`. Returns where to watch from, or `None` if the cluster does not
    /// have this optional kind.
    pub async fn list(
        &self,
        kind: Kind,
        mut each: impl FnMut(&str, &str),
    ) -> Result<Option<(Collection, String)>, ApiError> {
        let listing = async {
            let collection = self.discover(kind).await?;
            let params = ListParams { field_selector: collection.field_selector(), ..ListParams::default() };
            let version =
                self.list_pages(&collection.request(), params, |json| each(&collection.api_version, json)).await?;
            Ok(Some((collection, version)))
        };
        match listing.await {
            Err(ApiError::Absent) if kind.is_optional() => Ok(None),
            listed => listed,
        }
    }

    /// Follows one watch to its end, and keeps `version` at the last event seen.
    pub async fn watch(
        &self,
        collection: &Collection,
        version: &mut String,
        mut each: impl FnMut(Event<'_>),
    ) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        let params = WatchParams {
            field_selector: collection.field_selector(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request = collection.request().watch(&params, version).map_err(other)?;
        let follow = async {
            let mut stream = pin!(self.client.request_stream(request).await?);
            let mut line = String::new();
            while stream.read_line(&mut line).await.map_err(other)? > 0 {
                let Line { r#type, object } = serde_json::from_str(&line).map_err(other)?;
                match r#type {
                    "ERROR" => return Err(serde_json::from_str::<Status>(object.get()).map_err(other)?.into()),
                    "ADDED" | "MODIFIED" => each(Event::Changed(object.get())),
                    "DELETED" => each(Event::Deleted(object.get())),
                    _ => {}
                }
                let Versioned { metadata } = serde_json::from_str(object.get()).map_err(other)?;
                *version = metadata.resource_version.unwrap_or_default();
                line.clear();
            }
            Ok(())
        };
        timeout(WATCH_DEADLINE, follow).await.map_err(|_| other("the watch fell silent"))?
    }
}

pub(super) fn other(error: impl std::fmt::Display) -> ApiError {
    ApiError::Other(error.to_string())
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        match status.code {
            403 => Self::Forbidden(status.message),
            404 => Self::Absent,
            409 => Self::Conflict,
            410 => Self::Expired,
            _ => Self::Refused(status.into()),
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            // The outer errors only name the layers that it passed through.
            error => other(
                std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
                    .last()
                    .unwrap_or(&error),
            ),
        }
    }
}
