//! Lists and watches as raw JSON. kube's typed watcher would fail a whole list for one object that it cannot decode.

use std::{pin::pin, time::Duration};

use futures::AsyncBufReadExt;
use kube::{
    Client,
    api::{ListParams, WatchParams},
    core::{Request, Status},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;

use crate::model::Kind;

const PAGE: u32 = 500;
const PAGE_DEADLINE: Duration = Duration::from_secs(65);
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
    #[error("the API server no longer has that version of the data")]
    Expired,
    #[error("{0}")]
    Other(String),
}

pub enum Event<'a> {
    Opened,
    Changed(&'a str),
    Deleted(&'a str),
}

#[derive(Deserialize)]
struct Versioned {
    metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
}

impl Api {
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Hands over one page at a time, and returns the version to watch from.
    pub async fn list(&self, kind: Kind, mut each: impl FnMut(&[&RawValue])) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let mut params = ListParams::default().limit(PAGE);
        loop {
            let request = collection(kind).list(&params).map_err(other)?;
            let body = timeout(PAGE_DEADLINE, self.client.request_text(request)).await.map_err(other)??;
            let Page { metadata, items } = serde_json::from_str(&body).map_err(other)?;
            each(&items.unwrap_or_default());
            params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Follows one watch to its end, and keeps `version` at the last event seen.
    pub async fn watch(
        &self,
        kind: Kind,
        version: &mut String,
        mut each: impl FnMut(Event<'_>),
    ) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        let request = collection(kind).watch(&WatchParams::default().timeout(WATCH_SECONDS), version).map_err(other)?;
        let follow = async {
            let mut stream = pin!(self.client.request_stream(request).await?);
            each(Event::Opened);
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

fn collection(kind: Kind) -> Request {
    let group = if kind.group().is_empty() { "api".into() } else { format!("apis/{}", kind.group()) };
    Request::new(format!("/{group}/v1/{}", kind.resource()))
}

fn other(error: impl std::fmt::Display) -> ApiError {
    ApiError::Other(error.to_string())
}

impl From<Status> for ApiError {
    fn from(status: Status) -> Self {
        match status.code {
            403 => Self::Forbidden(status.message),
            410 => Self::Expired,
            code => Self::Other(format!("HTTP {code}: {}", crate::text::clip(&status.message, 200))),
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
