//! Reads a list page by page, as client-go's pager does.
//!
//! The next page is requested before this one is decoded, so that the API server and berth work
//! at the same time. Pods, which are by far the longest list, are requested as protobuf.

use std::{borrow::Cow, time::Duration};

use futures::future::try_join;
use http::{HeaderValue, header::ACCEPT};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{api::ListParams, client::Body, core::Request};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, ApiError, request::send_with_retries};
use crate::wire::protobuf;

const PAGE_SIZE: u32 = 500;
/// For each page, the API server walks all the pods that are left, so fewer pages cost it less.
const POD_PAGE_SIZE: u32 = 2000;
/// One object may take megabytes, so a page is limited in bytes too.
const MAX_PAGE_BYTES: usize = 16 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(65);
/// How many items are decoded before the task yields, so that the next page can arrive.
const ITEMS_PER_YIELD: usize = 50;
/// Without this limit, a list that takes longer than etcd keeps its history would never end.
const MAX_RESTARTS: usize = 3;

/// One step of a list.
pub enum ListEvent<'a> {
    /// The list starts, or starts again because its continue token expired. Any items that came
    /// before must be discarded.
    Start,
    /// One object, as JSON.
    Item(&'a str),
}

/// Passes each item of the list to `on_item`, and returns the list's `resourceVersion`.
pub async fn list(
    api: &Api,
    request: &Request,
    params: &ListParams,
    mut on_item: impl FnMut(ListEvent<'_>),
) -> Result<String, ApiError> {
    let pager = Pager {
        api,
        request,
        params,
    };
    for _ in 0..MAX_RESTARTS {
        match pager.list_from_start(&mut on_item).await {
            Err(ApiError::Expired) => {}
            result => return result,
        }
    }
    pager.list_from_start(&mut on_item).await
}

struct Pager<'a> {
    api: &'a Api,
    request: &'a Request,
    params: &'a ListParams,
}

impl Pager<'_> {
    async fn list_from_start(
        &self,
        on_item: &mut impl FnMut(ListEvent<'_>),
    ) -> Result<String, ApiError> {
        let mut body = self
            .fetch_page(self.params.clone().limit(PAGE_SIZE))
            .await?;
        on_item(ListEvent::Start);
        loop {
            let page = Page::parse(&body)?;
            let (next_body, ()) = try_join(self.fetch_next(&page), page.emit(on_item)).await?;
            match next_body {
                Some(next_body) => body = next_body,
                None => return Ok(page.metadata.resource_version.unwrap_or_default()),
            }
        }
    }

    /// The body of the page after `page`, or `None` if `page` is the last.
    async fn fetch_next(&self, page: &Page<'_>) -> Result<Option<Bytes>, ApiError> {
        let token = page.metadata.continue_.as_deref().unwrap_or_default();
        if token.is_empty() {
            return Ok(None);
        }
        let limit = self.next_limit(page);
        let params = self.params.clone().limit(limit).continue_token(token);
        Ok(Some(self.fetch_page(params).await?))
    }

    /// How many objects would fill half of [`MAX_PAGE_BYTES`], if they are like those of `page`.
    fn next_limit(&self, page: &Page<'_>) -> u32 {
        let max_limit = if self.lists_pods() {
            POD_PAGE_SIZE
        } else {
            PAGE_SIZE
        };
        if page.items.is_empty() {
            return max_limit;
        }
        let limit = page.items.len() * (MAX_PAGE_BYTES / 2) / page.bytes;
        u32::try_from(limit)
            .unwrap_or(max_limit)
            .clamp(1, max_limit)
    }

    /// Asks for fewer and fewer objects until the page is small enough. A page of one object may
    /// have any size.
    async fn fetch_page(&self, mut params: ListParams) -> Result<Bytes, ApiError> {
        loop {
            let limit = params.limit.unwrap_or(1);
            let max_bytes = if limit > 1 {
                MAX_PAGE_BYTES
            } else {
                usize::MAX
            };
            if let Some(body) = self.fetch_up_to(max_bytes, &params).await? {
                return Ok(body);
            }
            params.limit = Some(limit.div_ceil(8));
        }
    }

    /// The body of one page, or `None` if it is longer than `max_bytes`.
    async fn fetch_up_to(
        &self,
        max_bytes: usize,
        params: &ListParams,
    ) -> Result<Option<Bytes>, ApiError> {
        let request = self.request.list(params).map_err(ApiError::other)?;
        let read_body = |body| read_up_to(max_bytes, body);
        if self.lists_pods() {
            let request = accepting_protobuf(request.clone())?;
            match send_with_retries(self.api, &request, PAGE_TIMEOUT, read_body).await {
                // The error's Status is protobuf too. Asking again for JSON gives its message.
                Err(error @ (ApiError::Forbidden(_) | ApiError::Refused(_)))
                    if error.retry_after().is_none() => {}
                result => return result,
            }
        }
        send_with_retries(self.api, &request, PAGE_TIMEOUT, read_body).await
    }

    fn lists_pods(&self) -> bool {
        self.request.url_path == "/api/v1/pods"
    }
}

fn accepting_protobuf(
    mut request: http::Request<Vec<u8>>,
) -> Result<http::Request<Vec<u8>>, ApiError> {
    let accept = format!("{}, application/json", protobuf::MEDIA_TYPE);
    let accept = HeaderValue::try_from(accept).map_err(ApiError::other)?;
    request.headers_mut().insert(ACCEPT, accept);
    Ok(request)
}

async fn read_up_to(max_bytes: usize, body: Body) -> Result<Option<Bytes>, ApiError> {
    match Limited::new(body, max_bytes).collect().await {
        Ok(collected) => Ok(Some(collected.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => Ok(None),
        Err(error) => Err(ApiError::other(error)),
    }
}

/// One page, split into items that are not decoded yet.
struct Page<'a> {
    metadata: ListMeta,
    items: Vec<EncodedItem<'a>>,
    /// The length of the response's body.
    bytes: usize,
}

enum EncodedItem<'a> {
    Json(&'a RawValue),
    ProtobufPod(&'a [u8]),
}

#[derive(Deserialize)]
struct JsonPage<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl<'a> Page<'a> {
    fn parse(body: &'a [u8]) -> Result<Self, ApiError> {
        if protobuf::is_protobuf(body) {
            let (metadata, pods) = protobuf::list(body).ok_or_else(malformed_protobuf)?;
            return Ok(Self {
                metadata: serde_json::from_str(&metadata).map_err(ApiError::other)?,
                items: pods.into_iter().map(EncodedItem::ProtobufPod).collect(),
                bytes: body.len(),
            });
        }
        let page: JsonPage<'a> = serde_json::from_slice(body).map_err(ApiError::other)?;
        let items = page.items.unwrap_or_default();
        Ok(Self {
            metadata: page.metadata,
            items: items.into_iter().map(EncodedItem::Json).collect(),
            bytes: body.len(),
        })
    }

    async fn emit(&self, on_item: &mut impl FnMut(ListEvent<'_>)) -> Result<(), ApiError> {
        for batch in self.items.chunks(ITEMS_PER_YIELD) {
            tokio::task::yield_now().await;
            for item in batch {
                on_item(ListEvent::Item(&item.to_json()?));
            }
        }
        Ok(())
    }
}

impl EncodedItem<'_> {
    fn to_json(&self) -> Result<Cow<'_, str>, ApiError> {
        match self {
            Self::Json(json) => Ok(Cow::Borrowed(json.get())),
            Self::ProtobufPod(pod) => {
                let json = protobuf::pod_to_json(pod).ok_or_else(malformed_protobuf)?;
                Ok(Cow::Owned(json))
            }
        }
    }
}

fn malformed_protobuf() -> ApiError {
    ApiError::other("the list is not sound protobuf")
}
