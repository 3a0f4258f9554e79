//! Keeps the view of one kind current, as client-go's reflector does, and marks it with a gap whenever it may not be.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::time::{Instant, sleep};

use super::{
    Api, ApiError, View,
    backoff::Backoff,
    discovery::Collection,
    indexer::Update,
    list::{decode, key_of, list_into},
    now,
    request::other,
    watch::{Event, Length},
};
use crate::{
    config::Config,
    index::{Cluster, SyncError},
    model::{Detail, Entry, Kind, Timestamp},
};

/// Starts a task for each kind.
pub async fn watch_all(api: &Api, config: &Config) -> View {
    let (view, kinds) = (View::of(Cluster::default()), super::kinds(config));
    for kind in &kinds {
        view.update(*kind, Update::SyncError(SyncError::NotListedYet, now()));
    }
    view.flush().await;
    for kind in kinds {
        tokio::spawn(Reflector::new(api.clone(), kind, view.clone()).run());
    }
    view
}

struct Reflector {
    api: Api,
    kind: Kind,
    view: View,
    /// Where to watch from. Without it, a list comes next.
    place: Option<(Collection, String)>,
    gap: Option<SyncError>,
    /// When the view was last known to be current.
    confirmed: Timestamp,
    /// The API server has been down since the last event, so its data may be from a backup.
    has_seen_an_outage: bool,
    backoff: Backoff,
}

impl Reflector {
    fn new(api: Api, kind: Kind, view: View) -> Self {
        Self {
            api,
            kind,
            view,
            place: None,
            gap: Some(SyncError::NotListedYet),
            confirmed: now(),
            has_seen_an_outage: false,
            backoff: Backoff::default(),
        }
    }

    async fn run(mut self) {
        loop {
            // A step holds its place while it runs, so after a panic there is none, and a list comes next.
            let outcome = AssertUnwindSafe(self.step()).catch_unwind().await;
            if let Err(error) =
                outcome.unwrap_or_else(|_| Err(other("berth failed; see the line before")))
            {
                self.mark_gap(&error);
                sleep(self.backoff.after(&error)).await;
            }
        }
    }

    async fn step(&mut self) -> Result<(), ApiError> {
        let Some((collection, mut version)) =
            self.place.take().filter(|_| !self.view.has_lost(self.kind))
        else {
            return self.list().await;
        };
        let outcome = self.watch(&collection, &mut version).await;
        if !outcome.as_ref().is_err_and(ApiError::needs_a_new_list) {
            self.place = Some((collection, version));
        }
        outcome
    }

    async fn list(&mut self) -> Result<(), ApiError> {
        let began = Instant::now();
        self.place = list_into(&self.api, self.kind, Detail::PodInfo, &self.view).await?;
        (self.gap, self.confirmed, self.has_seen_an_outage) = (None, now(), false);
        if self.place.is_some() {
            self.view.absent_kinds().forget(self.kind);
        } else {
            self.backoff = Backoff::default();
            self.view
                .absent_kinds()
                .await_next_look(self.kind, began)
                .await;
        }
        Ok(())
    }

    async fn watch(
        &mut self,
        collection: &Collection,
        version: &mut String,
    ) -> Result<(), ApiError> {
        let (api, kind) = (self.api.clone(), self.kind);
        if self.has_seen_an_outage {
            api.check_has_reached(version).await?;
            self.has_seen_an_outage = false;
        }
        let length = if self.gap.is_some() {
            Length::Short
        } else {
            Length::Usual
        };
        let each = |event: Event<'_>| {
            let object = match event {
                Event::Changed(json) => decode(kind, json, Detail::PodInfo),
                Event::Deleted(json) => key_of(kind, json).map(|key| (key, Entry::default())),
                Event::CaughtUp => return self.close_gap(),
            };
            self.view
                .update(kind, Update::Objects(object.into_iter().collect()));
            // While a gap is open, the events are old ones.
            if self.gap.is_none() {
                self.confirmed = now();
            }
        };
        api.watch(collection, version, length, each).await
    }

    fn close_gap(&mut self) {
        (self.confirmed, self.backoff) = (now(), Backoff::default());
        if self.gap.take().is_some() {
            self.view.update(self.kind, Update::Current);
            tracing::info!(resource = self.kind.resource(), "caught up");
        }
    }

    fn mark_gap(&mut self, error: &ApiError) {
        // One failure is only a broken connection.
        self.has_seen_an_outage |= self.gap.is_some() && error.is_an_outage();
        let gap = match (error, self.gap) {
            (ApiError::Forbidden(_), _) => SyncError::Forbidden,
            (_, Some(SyncError::NotListedYet | SyncError::ListFailed)) => SyncError::ListFailed,
            (_, Some(SyncError::Forbidden)) if self.place.is_none() => SyncError::ListFailed,
            _ => SyncError::StaleSince(self.confirmed),
        };
        self.gap = Some(gap);
        self.view
            .update(self.kind, Update::SyncError(gap, self.confirmed));
        self.view.absent_kinds().forget(self.kind);
        let next = if self.place.is_some() {
            "watching again"
        } else {
            "listing again"
        };
        tracing::warn!(resource = self.kind.resource(), %error, "lost track; {next}");
    }
}
