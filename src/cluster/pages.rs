//! A list, page by page. The API server makes the next page while berth reads this one.

use std::{borrow::Cow, time::Duration};

use futures::future::{OptionFuture, try_join};
use http::header::ACCEPT;
use hyper::body::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{api::ListParams, client::Body, core::Request};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::{Api, ApiError, api::other};
use crate::wire::protobuf;

const PAGE: u32 = 500;
/// For each page, the API server walks all the pods that are left.
const PAGE_OF_PODS: u32 = 2000;
const PAGE_DEADLINE: Duration = Duration::from_secs(65);
/// How many items are read before the connection gets a turn.
const BATCH: usize = 50;

enum Item<'a> {
    Json(&'a RawValue),
    Protobuf(&'a [u8]),
}

impl Api {
    /// Hands over each item as JSON, and returns the list's version.
    pub(super) async fn list_pages(
        &self,
        request: &Request,
        params: ListParams,
        mut each: impl FnMut(&str),
    ) -> Result<String, ApiError> {
        let of_pods = request.url_path == "/api/v1/pods";
        let params = &params.limit(if of_pods { PAGE_OF_PODS } else { PAGE });
        let fetch = |continue_token| async move {
            let request = request.list(&ListParams { continue_token, ..params.clone() }).map_err(other)?;
            timeout(PAGE_DEADLINE, self.page(request, of_pods)).await.map_err(other)?
        };
        let mut body = fetch(None).await?;
        loop {
            let (metadata, items) = split(&body)?;
            let next = OptionFuture::from(
                metadata.continue_.filter(|token| !token.is_empty()).map(|token| fetch(Some(token))),
            );
            let read = async {
                for batch in items.chunks(BATCH) {
                    tokio::task::yield_now().await;
                    batch.iter().try_for_each(|item| item.json().map(|json| each(&json)))?;
                }
                Ok(())
            };
            match try_join(async { next.await.transpose() }, read).await? {
                (Some(next), ()) => body = next,
                (None, ()) => return Ok(metadata.resource_version.unwrap_or_default()),
            }
        }
    }

    /// A refusal would come in protobuf too, so it is asked for again as JSON.
    async fn page(&self, request: http::Request<Vec<u8>>, prefers_protobuf: bool) -> Result<Bytes, ApiError> {
        if prefers_protobuf {
            let accept = format!("{}, application/json", protobuf::MEDIA_TYPE);
            let request =
                http::Request::get(request.uri()).header(ACCEPT, accept).body(Body::empty()).map_err(other)?;
            let response = self.client.send(request).await?;
            if response.status().is_success() {
                return Ok(response.into_body().collect_bytes().await?);
            }
        }
        Ok(self.client.request_text(request).await?.into())
    }
}

fn split(body: &[u8]) -> Result<(ListMeta, Vec<Item<'_>>), ApiError> {
    #[derive(Deserialize)]
    struct Page<'a> {
        metadata: ListMeta,
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }
    if protobuf::is_protobuf(body) {
        let (metadata, pods) = protobuf::list(body).ok_or_else(unsound)?;
        return Ok((serde_json::from_str(&metadata).map_err(other)?, pods.into_iter().map(Item::Protobuf).collect()));
    }
    let Page { metadata, items } = serde_json::from_slice(body).map_err(other)?;
    Ok((metadata, items.into_iter().flatten().map(Item::Json).collect()))
}

impl Item<'_> {
    fn json(&self) -> Result<Cow<'_, str>, ApiError> {
        match self {
            Self::Json(json) => Ok(json.get().into()),
            Self::Protobuf(pod) => protobuf::pod_to_json(pod).map(Cow::Owned).ok_or_else(unsound),
        }
    }
}

fn unsound() -> ApiError {
    other("the list is not sound protobuf")
}
