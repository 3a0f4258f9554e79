//! A list, page by page. The API server makes the next page while berth reads this one.

use std::{borrow::Cow, time::Duration};

use futures::future::{OptionFuture, try_join};
use http::{HeaderValue, header::ACCEPT};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{api::ListParams, client::Body, core::Request};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, ApiError, request::other};
use crate::wire::protobuf;

const PAGE: u32 = 500;
/// For each page, the API server walks all the pods that are left.
const PAGE_OF_PODS: u32 = 2000;
/// One object may take megabytes, so a page is limited in bytes too.
const PAGE_BYTES: usize = 16 << 20;
const PAGE_DEADLINE: Duration = Duration::from_secs(65);
/// How many items are read before the connection gets a turn.
const BATCH: usize = 50;
/// A list that takes longer than etcd keeps its history would never finish.
const STARTS: usize = 4;

pub enum Listed<'a> {
    /// What came before counts no more: a list starts again when its continue token expires.
    Start,
    /// As JSON.
    Item(&'a str),
}

enum Item<'a> {
    Json(&'a RawValue),
    Protobuf(&'a [u8]),
}

impl Api {
    /// Returns the list's version.
    pub(super) async fn list_pages(
        &self,
        request: &Request,
        params: &ListParams,
        mut each: impl FnMut(Listed<'_>),
    ) -> Result<String, ApiError> {
        for _ in 1..STARTS {
            match self.list_once(request, params, &mut each).await {
                Err(ApiError::Expired) => {}
                listed => return listed,
            }
        }
        self.list_once(request, params, &mut each).await
    }

    async fn list_once(
        &self,
        request: &Request,
        params: &ListParams,
        each: &mut impl FnMut(Listed<'_>),
    ) -> Result<String, ApiError> {
        let most = if is_of_pods(request) {
            PAGE_OF_PODS
        } else {
            PAGE
        };
        let mut body = self.page(request, params.clone().limit(PAGE)).await?;
        each(Listed::Start);
        loop {
            let (metadata, items) = split(&body)?;
            // If the next objects are like these, they fill half of the bytes.
            let limit = u32::try_from(items.len() * (PAGE_BYTES / 2) / body.len()).unwrap_or(most);
            let limit = if items.is_empty() {
                most
            } else {
                limit.clamp(1, most)
            };
            let token = metadata.continue_.filter(|token| !token.is_empty());
            let next = token.map(|token| {
                self.page(request, params.clone().limit(limit).continue_token(&token))
            });
            let read = async {
                for batch in items.chunks(BATCH) {
                    tokio::task::yield_now().await;
                    batch
                        .iter()
                        .try_for_each(|item| item.json().map(|json| each(Listed::Item(&json))))?;
                }
                Ok(())
            };
            match try_join(async { OptionFuture::from(next).await.transpose() }, read).await? {
                (Some(next), ()) => body = next,
                (None, ()) => return Ok(metadata.resource_version.unwrap_or_default()),
            }
        }
    }

    /// Asks for fewer objects until they fit in a page, or are only one.
    async fn page(&self, request: &Request, mut params: ListParams) -> Result<Bytes, ApiError> {
        loop {
            let fewer = params
                .limit
                .filter(|limit| *limit > 1)
                .map(|limit| limit.div_ceil(8));
            let most_bytes = if fewer.is_some() {
                PAGE_BYTES
            } else {
                usize::MAX
            };
            match self
                .page_within(
                    most_bytes,
                    request.list(&params).map_err(other)?,
                    is_of_pods(request),
                )
                .await?
            {
                Some(page) => return Ok(page),
                None => params.limit = fewer,
            }
        }
    }

    /// `None` if the page is larger.
    async fn page_within(
        &self,
        most_bytes: usize,
        request: http::Request<Vec<u8>>,
        prefers_protobuf: bool,
    ) -> Result<Option<Bytes>, ApiError> {
        let read = |body: Body| async move {
            match Limited::new(body, most_bytes).collect().await {
                Ok(page) => Ok(Some(page.to_bytes())),
                Err(error) if error.is::<LengthLimitError>() => Ok(None),
                Err(error) => Err(other(error)),
            }
        };
        if prefers_protobuf {
            let (mut request, accept) = (
                request.clone(),
                format!("{}, application/json", protobuf::MEDIA_TYPE),
            );
            request
                .headers_mut()
                .insert(ACCEPT, HeaderValue::try_from(accept).map_err(other)?);
            match self.exchange(&request, PAGE_DEADLINE, read).await {
                // The reason comes in protobuf too, so it is asked for again as JSON.
                Err(error @ (ApiError::Forbidden(_) | ApiError::Refused(_)))
                    if error.retry_after().is_none() => {}
                page => return page,
            }
        }
        self.exchange(&request, PAGE_DEADLINE, read).await
    }
}

fn is_of_pods(request: &Request) -> bool {
    request.url_path == "/api/v1/pods"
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
        return Ok((
            serde_json::from_str(&metadata).map_err(other)?,
            pods.into_iter().map(Item::Protobuf).collect(),
        ));
    }
    let Page { metadata, items } = serde_json::from_slice(body).map_err(other)?;
    Ok((
        metadata,
        items.into_iter().flatten().map(Item::Json).collect(),
    ))
}

impl Item<'_> {
    fn json(&self) -> Result<Cow<'_, str>, ApiError> {
        match self {
            Self::Json(json) => Ok(json.get().into()),
            Self::Protobuf(pod) => protobuf::pod_to_json(pod)
                .map(Cow::Owned)
                .ok_or_else(unsound),
        }
    }
}

fn unsound() -> ApiError {
    other("the list is not sound protobuf")
}
