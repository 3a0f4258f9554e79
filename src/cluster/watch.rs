//! Keeps the view of one kind current, and marks it with a gap whenever it may not be.

use std::time::Duration;

use itertools::Itertools;
use tokio::time::{Instant, sleep};

use super::{Api, ApiError, View, api::Event, discovery::Collection, now};
use crate::{
    index::Gap,
    model::{Config, Detail, Entry, Kind, Object, ObjectKey},
    wire::{self, Header},
};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// How often to look for an API that is not installed.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(2);

/// Starts a task for each kind.
pub fn watch_all(api: &Api, config: &Config) -> View {
    let view = View::default();
    for kind in super::kinds(config) {
        view.0.write().set_gap(kind, Some(Gap::NotListedYet));
        tokio::spawn(watch(api.clone(), kind, view.clone()));
    }
    view
}

async fn watch(api: Api, kind: Kind, view: View) {
    let mut retry = FIRST_RETRY;
    loop {
        let began = Instant::now();
        let error = match list_into(&api, kind, &view).await {
            Ok(Some((collection, version))) => follow(&api, &collection, &view, version).await,
            Ok(None) => {
                sleep(DISCOVERY_PERIOD).await;
                continue;
            }
            Err(error) => error,
        };
        view.mark_failed(kind, &error);
        tracing::warn!(resource = kind.resource(), %error, "lost track; listing again");
        retry = if began.elapsed() > 6 * LAST_RETRY { FIRST_RETRY } else { (retry * 2).min(LAST_RETRY) };
        sleep(retry).await;
    }
}

/// Returns where to watch from, or `None` if the cluster does not have this kind.
pub async fn list_into(api: &Api, kind: Kind, view: &View) -> Result<Option<(Collection, String)>, ApiError> {
    let (mut unlisted, detail) = {
        let cluster = view.read();
        (cluster.keys(kind), cluster.detail())
    };
    let listed = api
        .list(kind, |_, json| {
            if let Some((key, entry)) = decode(kind, json, detail) {
                unlisted.remove(&key);
                view.0.write().set(&key, entry);
            }
        })
        .await?;
    for key in unlisted.into_iter().sorted() {
        view.0.write().set(&key, Entry::default());
    }
    let mut cluster = view.0.write();
    if kind == Kind::NodePool {
        let (key, json) = wire::karpenter_definition();
        cluster.set(&key, listed.as_ref().and_then(|_| wire::entry(&key, json, detail).ok()).unwrap_or_default());
    }
    cluster.set_gap(kind, None);
    Ok(listed)
}

async fn follow(api: &Api, collection: &Collection, view: &View, mut version: String) -> ApiError {
    loop {
        let began = Instant::now();
        let apply = |event: Event<'_>| {
            let change = match event {
                Event::Changed(json) => decode(collection.kind, json, Detail::Footprints),
                Event::Deleted(json) => key_of(collection.kind, json).map(|key| (key, Entry::default())),
            };
            if let Some((key, entry)) = change {
                view.0.write().set(&key, entry);
            }
        };
        if let Err(error) = api.watch(collection, &mut version, apply).await {
            return error;
        }
        // A proxy that ends every watch at once must not be hammered.
        sleep(FIRST_RETRY.saturating_sub(began.elapsed())).await;
    }
}

pub fn key_of(kind: Kind, json: &str) -> Option<ObjectKey> {
    Some(wire::decode::<Header<'_>>(json).ok()?.metadata?.key(kind, ""))
}

fn decode(kind: Kind, json: &str, detail: Detail) -> Option<(ObjectKey, Entry)> {
    let key = key_of(kind, json)?;
    let entry = wire::entry(&key, json, detail).unwrap_or_else(|error| {
        tracing::warn!(kind = kind.name(), namespace = %key.namespace, name = %key.name, %error, "left out an object");
        Object::Unreadable.into()
    });
    Some((key, entry))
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
