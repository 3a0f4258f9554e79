//! Keeps the view of one kind current, and marks it with a gap whenever it may not be.

use std::time::Duration;

use foldhash::HashSet;
use itertools::Itertools;
use tokio::time::{Instant, sleep};

use super::{Api, ApiError, View, api::Event, now};
use crate::{
    index::Gap,
    model::{Kind, Object, ObjectKey},
    wire::{self, Header},
};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(5);

pub async fn watch(api: Api, kind: Kind, view: View) {
    let mut retry = FIRST_RETRY;
    loop {
        let began = Instant::now();
        let error = match list_into(&api, kind, &view).await {
            Ok(version) => follow(&api, kind, &view, version).await,
            Err(error) => error,
        };
        view.mark_failed(kind, &error);
        tracing::warn!(resource = kind.resource(), %error, "lost track; listing again");
        retry = if began.elapsed() > 6 * LAST_RETRY { FIRST_RETRY } else { (retry * 2).min(LAST_RETRY) };
        sleep(retry).await;
    }
}

/// Replaces objects in place and then removes those that were not listed, so that a relist needs no second index.
pub async fn list_into(api: &Api, kind: Kind, view: &View) -> Result<String, ApiError> {
    let mut unlisted: HashSet<ObjectKey> = view.read().keys(kind).into_iter().collect();
    let version = api
        .list(kind, |page| {
            for (key, object) in page.iter().filter_map(|json| decode(kind, json.get())) {
                unlisted.remove(&key);
                view.0.write().set(&key, object);
            }
        })
        .await?;
    for key in unlisted.into_iter().sorted() {
        view.0.write().set(&key, None);
    }
    view.0.write().set_gap(kind, None);
    Ok(version)
}

async fn follow(api: &Api, kind: Kind, view: &View, mut version: String) -> ApiError {
    loop {
        let began = Instant::now();
        let apply = |event: Event<'_>| {
            let change = match event {
                Event::Opened => None,
                Event::Changed(json) => decode(kind, json),
                Event::Deleted(json) => key_of(kind, json).map(|key| (key, None)),
            };
            if let Some((key, object)) = change {
                view.0.write().set(&key, object);
            }
        };
        if let Err(error) = api.watch(kind, &mut version, apply).await {
            return error;
        }
        // A proxy that ends every watch at once must not be hammered.
        sleep(FIRST_RETRY.saturating_sub(began.elapsed())).await;
    }
}

fn key_of(kind: Kind, json: &str) -> Option<ObjectKey> {
    Some(wire::decode::<Header<'_>>(json).ok()?.metadata?.key(kind, ""))
}

fn decode(kind: Kind, json: &str) -> Option<(ObjectKey, Option<Object>)> {
    let key = key_of(kind, json)?;
    let object = wire::object(&key, json).unwrap_or_else(|error| {
        tracing::warn!(kind = kind.name(), namespace = %key.namespace, name = %key.name, %error, "left out an object");
        Some(Object::Unreadable)
    });
    Some((key, object))
}

impl View {
    pub fn mark_failed(&self, kind: Kind, error: &ApiError) {
        let mut cluster = self.0.write();
        let gap = match (error, cluster.gaps().find(|(other, _)| *other == kind)) {
            (ApiError::Forbidden(_), _) => Gap::Forbidden,
            (_, None) => Gap::StaleSince(now()),
            (_, Some((_, stale @ Gap::StaleSince(_)))) => stale,
            _ => Gap::ListFailed,
        };
        cluster.set_gap(kind, Some(gap));
    }
}
