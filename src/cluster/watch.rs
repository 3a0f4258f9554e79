//! One watch, from its request to its end.

use std::{io, pin::pin, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{api::WatchParams, core::Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};

use super::{Api, ApiError, discovery::Collection, request::other};

/// How much longer than its length a watch may last before the line counts as dead.
const GRACE: Duration = Duration::from_secs(5);
/// The API server sends the events that a watch has missed at once. So after a lull this long, there are no more.
const LULL: Duration = Duration::from_millis(500);
/// No cluster changes this fast. A watch that ends after so many events was cut off in the middle of old ones.
const BACKLOG_A_SECOND: usize = 2500;

/// After so many seconds the server ends a watch. That is the heartbeat which tells a quiet cluster from a dead line.
#[derive(Clone, Copy)]
pub enum Length {
    Usual = 20,
    /// For catching up with a kind that is too busy to have a lull.
    Short = 2,
}

pub enum Event<'a> {
    Changed(&'a str),
    Deleted(&'a str),
    /// Nothing that has happened is still to come.
    CaughtUp,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: ListMeta,
}

impl Api {
    /// Fails with `Expired` if `version` lies in the future, as after etcd is restored. The API server would take a watch
    /// from there, and send nothing. All kinds share one count of versions, so it asks about one that has few objects.
    pub(super) async fn check_has_reached(&self, version: &str) -> Result<(), ApiError> {
        let latest = self
            .get::<Versioned>("/apis/node.k8s.io/v1/runtimeclasses?limit=1")
            .await?;
        let latest = latest.and_then(|list| list.metadata.resource_version?.parse::<u64>().ok());
        match (latest, version.parse()) {
            (Some(latest), Ok(held)) if latest < held => Err(ApiError::Expired),
            _ => Ok(()),
        }
    }

    /// Keeps `version` at the last event seen.
    pub(super) async fn watch(
        &self,
        collection: &Collection,
        version: &mut String,
        length: Length,
        mut each: impl FnMut(Event<'_>),
    ) -> Result<(), ApiError> {
        let params = WatchParams {
            field_selector: collection.field_selector(),
            ..WatchParams::default().timeout(length as u32)
        };
        let request = collection
            .request()
            .watch(&params, version)
            .map_err(other)?;
        let seconds = Duration::from_secs(length as u64);
        let follow = async {
            let body = self
                .send(request)
                .await?
                .into_data_stream()
                .map_err(io::Error::other);
            let (mut lines, began) = (pin!(body.into_async_read().lines()), Instant::now());
            // Only the first lull tells anything, since a dead line is quiet too.
            let (mut has_caught_up, mut events) = (false, 0);
            loop {
                match timeout(LULL, lines.next()).await {
                    Ok(Some(line)) => {
                        events += 1;
                        hand_over(&line.map_err(other)?, version, &mut each)?;
                    }
                    // A proxy that ends every watch at once proves nothing, and must not be hammered.
                    Ok(None) if began.elapsed() < LULL => {
                        return Err(other("the watch ended at once"));
                    }
                    Ok(None) => break,
                    Err(_) if has_caught_up => {}
                    Err(_) => {
                        has_caught_up = true;
                        each(Event::CaughtUp);
                    }
                }
            }
            // One that ends early may have been dead for a while.
            if began.elapsed() + LULL >= seconds && events < BACKLOG_A_SECOND * length as usize {
                each(Event::CaughtUp);
            }
            Ok(())
        };
        timeout(seconds + GRACE, follow)
            .await
            .map_err(|_| other("the watch fell silent"))?
    }
}

fn hand_over(
    line: &str,
    version: &mut String,
    each: &mut impl FnMut(Event<'_>),
) -> Result<(), ApiError> {
    let Line { r#type, object } = serde_json::from_str(line).map_err(other)?;
    match r#type {
        "ERROR" => {
            return Err(serde_json::from_str::<Status>(object.get())
                .map_err(other)?
                .into());
        }
        "ADDED" | "MODIFIED" => each(Event::Changed(object.get())),
        "DELETED" => each(Event::Deleted(object.get())),
        _ => {}
    }
    let Versioned { metadata } = serde_json::from_str(object.get()).map_err(other)?;
    if let Some(latest) = metadata.resource_version {
        *version = latest;
    }
    Ok(())
}
