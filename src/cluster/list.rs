//! Lists one kind into the view.

use std::mem;

use super::{Api, ApiError, ListEvent, View, decode, indexer::Update, now, watch::WatchPosition};
use crate::{
    index::SyncError,
    model::{DecodeOptions, Kind, Object, ObjectKey, ViewEntry},
    wire::{self, Header},
};

/// Objects are queued in batches, because each update wakes the indexer. The batches are small,
/// because the indexer may take the CPU from a review until it has written one.
const OBJECTS_PER_UPDATE: usize = 20;

/// Replaces the view's objects of `kind` by those of a new list.
///
/// Returns where a watch would start, or `None` if the kind is optional and not installed.
pub async fn list_into(
    api: &Api,
    kind: Kind,
    view: &View,
) -> Result<Option<WatchPosition>, ApiError> {
    let options = view.decode_options();
    let mut batch = Vec::new();
    let mut has_started = false;
    let list = api.list(kind, |_api_version, listed| match listed {
        ListEvent::Start => {
            batch = Vec::new();
            has_started = true;
            view.enqueue(kind, Update::ListStarted);
        }
        ListEvent::Item(json) => {
            batch.extend(decode_object(kind, json, options));
            if batch.len() == OBJECTS_PER_UPDATE {
                view.enqueue(kind, Update::Objects(mem::take(&mut batch)));
            }
        }
    });
    let position = list.await?;
    if !has_started {
        // A kind that is not installed counts as an empty list.
        view.enqueue(kind, Update::ListStarted);
    }
    if kind == Kind::NodePool {
        // berth does not list CRDs. Karpenter's CRD exists if NodePools are served.
        let (key, json) = decode::karpenter_definition();
        let entry = match position {
            Some(_) => decode::entry(&key, json, options).unwrap_or_default(),
            None => ViewEntry::default(),
        };
        batch.push((key, entry));
    }
    view.enqueue(kind, Update::Objects(batch));
    view.enqueue(kind, Update::ListFinished);
    Ok(position)
}

/// Records in the view that RBAC forbids listing `kind`.
pub fn mark_forbidden(kind: Kind, view: &View) {
    view.mark_unsynced(kind, SyncError::Forbidden, now());
}

/// The namespace and name of a listed object, or `None` if its metadata cannot be read.
pub fn key_of(kind: Kind, json: &str) -> Option<ObjectKey> {
    let header = wire::decode::<Header<'_>>(json).ok()?;
    Some(header.metadata?.key(kind, ""))
}

/// An object that cannot be decoded is logged and kept as unreadable, so it fails no list or watch.
pub fn decode_object(
    kind: Kind,
    json: &str,
    options: DecodeOptions,
) -> Option<(ObjectKey, ViewEntry)> {
    let key = key_of(kind, json)?;
    let entry = match decode::entry(&key, json, options) {
        Ok(entry) => entry,
        Err(error) => {
            tracing::warn!(
                kind = kind.name(),
                namespace = %key.namespace,
                name = %key.name,
                %error,
                "left out an object"
            );
            Object::Unreadable.into()
        }
    };
    Some((key, entry))
}
