//! One watch request, from its start to its end.
//!
//! A watch that resumes from an old `resourceVersion` first replays the events that it missed, and
//! the protocol does not mark the end of that backlog. This file infers it, and reports it as
//! [`WatchEvent::Synced`].

use std::{io, pin::pin, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{api::WatchParams, client::Body, core::Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};

use super::{Api, ApiError, discovery::Collection, request};

/// A connection counts as dead if the server has not ended the watch this long after its timeout.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(5);
/// The API server sends a backlog without pause, so a silence this long means that it is over.
const QUIET_PERIOD: Duration = Duration::from_millis(500);
/// No cluster changes this fast, so a watch that ends at this rate was still in its backlog.
const BACKLOG_EVENTS_PER_SECOND: usize = 2500;

/// Where a watch starts or resumes.
pub struct WatchPosition {
    pub collection: Collection,
    /// The `resourceVersion` of the list, or of the last event since.
    pub resource_version: String,
}

/// A watch's `timeoutSeconds`.
///
/// The server ends the watch after this time. That serves as a heartbeat, which tells a quiet
/// cluster from a dead connection.
#[derive(Clone, Copy)]
pub enum WatchTimeout {
    Normal = 20,
    /// For a kind that is not synced. If the kind is too busy ever to be quiet, only the end of a
    /// watch shows that the backlog is over.
    Short = 2,
}

impl WatchTimeout {
    fn duration(self) -> Duration {
        Duration::from_secs(self as u64)
    }
}

/// What a watch reports to its watcher.
#[derive(Clone, Copy)]
pub enum WatchEvent<'a> {
    /// The JSON of an object that was added or modified.
    Applied(&'a str),
    /// The JSON of an object that was deleted.
    Deleted(&'a str),
    /// The watch has delivered every change so far.
    Synced,
}

/// One line of a watch's response.
#[derive(Deserialize)]
struct RawEvent<'a> {
    r#type: &'a str,
    object: &'a RawValue,
}

/// An object or a list, of which only the `resourceVersion` is read.
#[derive(Deserialize)]
struct Versioned {
    metadata: ListMeta,
}

/// Runs one watch until the server ends it, and advances `position` with each event.
pub async fn watch(
    api: &Api,
    position: &mut WatchPosition,
    watch_timeout: WatchTimeout,
    on_event: impl FnMut(WatchEvent<'_>),
) -> Result<(), ApiError> {
    let WatchPosition {
        collection,
        resource_version,
    } = position;
    let params = WatchParams {
        field_selector: collection.field_selector(),
        ..WatchParams::default().timeout(watch_timeout as u32)
    };
    let request = collection
        .request()
        .watch(&params, resource_version)
        .map_err(ApiError::other)?;
    let send_and_read = async {
        let body = request::send(api, request).await?;
        read_events(body, resource_version, watch_timeout, on_event).await
    };
    match timeout(watch_timeout.duration() + TIMEOUT_MARGIN, send_and_read).await {
        Ok(result) => result,
        Err(_elapsed) => Err(ApiError::other("the watch fell silent")),
    }
}

async fn read_events(
    body: Body,
    resource_version: &mut String,
    watch_timeout: WatchTimeout,
    mut on_event: impl FnMut(WatchEvent<'_>),
) -> Result<(), ApiError> {
    let chunks = body.into_data_stream().map_err(io::Error::other);
    let mut lines = pin!(chunks.into_async_read().lines());
    let started = Instant::now();
    let mut has_been_quiet = false;
    let mut event_count = 0;
    loop {
        match timeout(QUIET_PERIOD, lines.next()).await {
            Ok(Some(line)) => {
                event_count += 1;
                let line = line.map_err(ApiError::other)?;
                dispatch(&line, resource_version, &mut on_event)?;
            }
            // A proxy may end every watch at once. That shows nothing, and calls for backoff.
            Ok(None) if started.elapsed() < QUIET_PERIOD => {
                return Err(ApiError::other("the watch ended at once"));
            }
            Ok(None) => break,
            // Only the first silence counts, because a dead connection is silent too.
            Err(_elapsed) if has_been_quiet => {}
            Err(_elapsed) => {
                has_been_quiet = true;
                on_event(WatchEvent::Synced);
            }
        }
    }
    // A watch that ends early may have been dead for a while before it ended.
    let ran_to_timeout = started.elapsed() + QUIET_PERIOD >= watch_timeout.duration();
    let was_in_backlog = event_count >= BACKLOG_EVENTS_PER_SECOND * watch_timeout as usize;
    if ran_to_timeout && !was_in_backlog {
        on_event(WatchEvent::Synced);
    }
    Ok(())
}

/// Passes one line's event to `on_event`, and then advances `resource_version`.
fn dispatch(
    line: &str,
    resource_version: &mut String,
    on_event: &mut impl FnMut(WatchEvent<'_>),
) -> Result<(), ApiError> {
    let event: RawEvent<'_> = serde_json::from_str(line).map_err(ApiError::other)?;
    let json = event.object.get();
    match event.r#type {
        "ERROR" => {
            let status: Status = serde_json::from_str(json).map_err(ApiError::other)?;
            return Err(status.into());
        }
        "ADDED" | "MODIFIED" => on_event(WatchEvent::Applied(json)),
        "DELETED" => on_event(WatchEvent::Deleted(json)),
        // A BOOKMARK only advances the resourceVersion.
        _ => {}
    }
    let object: Versioned = serde_json::from_str(json).map_err(ApiError::other)?;
    if let Some(latest) = object.metadata.resource_version {
        *resource_version = latest;
    }
    Ok(())
}

/// Fails with [`ApiError::Expired`] if `resource_version` is ahead of the API server's own.
///
/// That happens after etcd is restored from a backup. The API server would accept a watch from
/// there, and send nothing.
pub async fn ensure_not_rolled_back(api: &Api, resource_version: &str) -> Result<(), ApiError> {
    // All kinds share one sequence of resourceVersions, so this lists a kind with few objects.
    let list: Option<Versioned> = api
        .get("/apis/node.k8s.io/v1/runtimeclasses?limit=1")
        .await?;
    if let Some(list) = list
        && let Some(latest) = list.metadata.resource_version
        && let Ok(latest) = latest.parse::<u64>()
        && let Ok(last_seen) = resource_version.parse::<u64>()
        && latest < last_seen
    {
        return Err(ApiError::Expired);
    }
    Ok(())
}
