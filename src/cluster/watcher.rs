//! Keeps one kind in the view current, by list and watch, as client-go's reflector does.
//!
//! ```text
//!                    404 for an optional kind
//! NotInstalled ◄──────────────────────────────┐
//!      │                                      │     listed
//!      └──────── time to check again ──────► List ──────────► Watch ──┐ the watch ended,
//!                                             ▲                │ ▲    │ or can resume
//!                                             └──── relist ────┘ └────┘
//! ```
//!
//! Any failure marks the kind as not synced, and the next step waits for a backoff.
//!
//! # Why not kube-runtime's watcher
//!
//! berth denies workloads on the evidence of its view, so it must know at each moment whether the
//! view is current. kube-runtime's watcher (as of 5.3) cannot tell it. That watcher reports errors
//! and the end of a list, but nothing when a resumed watch has caught up. It keeps bookmarks to
//! itself, and it replaces a silent connection without a report. It also resumes from a
//! `resourceVersion` that a restored etcd has not reached.
//!
//! The second reason is the time that a list of pods takes. kube lists only as JSON, in pages of a
//! fixed number of objects, one page after another. `pager` uses protobuf, limits a page's bytes,
//! and fetches the next page while it decodes.

use std::{mem, panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use tokio::time::{Instant, sleep};

use super::{
    Api, ApiError, View,
    backoff::Backoff,
    indexer::Update,
    list::{decode_object, key_of, list_into},
    now,
    watch::{self, WatchEvent, WatchPosition, WatchTimeout},
};
use crate::{
    config::Config,
    index::{Cluster, SyncError},
    model::{Kind, KubeVersion, ObjectKey, Timestamp, ViewDetail, ViewEntry},
};

const VERSION_POLL_INTERVAL: Duration = Duration::from_secs(30);

/// Spawns a watcher for each kind on the current runtime, and returns the view that they fill.
///
/// It does not wait for the initial lists. Until then, each kind is marked as not listed yet.
/// Without a `version`, the view follows the API server's.
pub async fn watch_all(api: &Api, config: &Config, version: Option<KubeVersion>) -> View {
    let detail = config.webhook_detail();
    let view = View::new(Cluster::new(detail).with_version(version));
    let mut kinds = super::kinds(config);
    if detail == ViewDetail::Workloads {
        kinds.extend(Kind::WORKLOADS);
    }
    for kind in &kinds {
        view.mark_unsynced(*kind, SyncError::NotListedYet, now());
    }
    view.flush().await;
    tokio::spawn(start_watchers(api.clone(), kinds, view.clone()));
    view
}

/// The version comes first, because pods are decoded by its rules. After that it is polled, since
/// a control plane is upgraded while berth runs.
async fn start_watchers(api: Api, kinds: Vec<Kind>, view: View) {
    view.refresh_version(&api).await;
    for kind in kinds {
        tokio::spawn(Watcher::new(api.clone(), kind, view.clone()).run());
    }
    loop {
        sleep(VERSION_POLL_INTERVAL).await;
        view.refresh_version(&api).await;
    }
}

/// What a watcher does in its next step.
#[derive(Default)]
enum State {
    /// There is no `resourceVersion` to watch from, so the next step is a list or a relist.
    #[default]
    List,
    /// The next step starts or resumes a watch.
    Watch(WatchPosition),
    /// The kind's API is not installed, so the next step waits until it is time to check again.
    NotInstalled { checked_at: Instant },
}

/// The list-and-watch loop of one kind.
struct Watcher {
    api: Api,
    kind: Kind,
    view: View,
    state: State,
    /// `None` while the kind is synced.
    sync_error: Option<SyncError>,
    /// When the kind was last known to be synced.
    last_synced: Timestamp,
    /// Whether the API server has been down since the last event. If so, its data may now come
    /// from a backup.
    has_seen_outage: bool,
    /// The minor version under whose rules the last list was decoded.
    listed_under: KubeVersion,
    backoff: Backoff,
}

impl Watcher {
    fn new(api: Api, kind: Kind, view: View) -> Self {
        Self {
            api,
            kind,
            view,
            state: State::List,
            sync_error: Some(SyncError::NotListedYet),
            last_synced: now(),
            has_seen_outage: false,
            listed_under: KubeVersion::ASSUMED,
            backoff: Backoff::default(),
        }
    }

    async fn run(mut self) {
        loop {
            let error = match AssertUnwindSafe(self.step()).catch_unwind().await {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error,
                Err(_panic) => ApiError::other("berth failed; see the line before"),
            };
            self.mark_unsynced(&error);
            sleep(self.backoff.next_delay(&error)).await;
        }
    }

    /// The state is [`State::List`] unless the step sets another, so a panic leads to a relist.
    async fn step(&mut self) -> Result<(), ApiError> {
        match mem::take(&mut self.state) {
            State::List => self.list().await,
            State::Watch(_) if self.needs_relist() => self.list().await,
            State::Watch(mut position) => {
                let result = self.watch(&mut position).await;
                self.state = match &result {
                    Err(error) if error.needs_relist() => State::List,
                    Ok(()) | Err(_) => State::Watch(position),
                };
                result
            }
            State::NotInstalled { checked_at } => {
                let uninstalled = self.view.uninstalled_kinds();
                uninstalled.wait_for_next_check(self.kind, checked_at).await;
                Ok(())
            }
        }
    }

    fn needs_relist(&self) -> bool {
        let has_new_rules = self.view.version().without_patch() != self.listed_under;
        self.view.needs_relist(self.kind) || (self.kind == Kind::Pod && has_new_rules)
    }

    async fn list(&mut self) -> Result<(), ApiError> {
        self.listed_under = self.view.version().without_patch();
        let checked_at = Instant::now();
        let position = list_into(&self.api, self.kind, &self.view).await?;
        self.sync_error = None;
        self.last_synced = now();
        self.has_seen_outage = false;
        if let Some(position) = position {
            self.state = State::Watch(position);
            self.view.uninstalled_kinds().remove(self.kind);
        } else {
            self.state = State::NotInstalled { checked_at };
            self.backoff.reset();
        }
        Ok(())
    }

    async fn watch(&mut self, position: &mut WatchPosition) -> Result<(), ApiError> {
        let api = self.api.clone();
        if self.has_seen_outage {
            watch::ensure_not_rolled_back(&api, &position.resource_version).await?;
            self.has_seen_outage = false;
        }
        let timeout = if self.is_synced() {
            WatchTimeout::Normal
        } else {
            WatchTimeout::Short
        };
        watch::watch(&api, position, timeout, |event| self.handle(event)).await
    }

    fn handle(&mut self, event: WatchEvent<'_>) {
        match event {
            WatchEvent::Applied(json) => {
                let options = self.view.decode_options();
                self.enqueue_change(decode_object(self.kind, json, options));
            }
            WatchEvent::Deleted(json) => {
                let removal = key_of(self.kind, json).map(|key| (key, ViewEntry::default()));
                self.enqueue_change(removal);
            }
            WatchEvent::Synced => self.mark_synced(),
        }
    }

    fn enqueue_change(&mut self, change: Option<(ObjectKey, ViewEntry)>) {
        let objects = change.into_iter().collect();
        self.view.enqueue(self.kind, Update::Objects(objects));
        // Until the kind is synced again, its events are old ones from the backlog.
        if self.is_synced() {
            self.last_synced = now();
        }
    }

    fn is_synced(&self) -> bool {
        self.sync_error.is_none()
    }

    fn mark_synced(&mut self) {
        self.last_synced = now();
        self.backoff.reset();
        if !self.is_synced() {
            self.sync_error = None;
            self.view.enqueue(self.kind, Update::Synced);
            tracing::info!(resource = self.kind.resource(), "caught up");
        }
    }

    fn mark_unsynced(&mut self, error: &ApiError) {
        // A first failure may be only a broken connection. An outage takes two in a row.
        if !self.is_synced() && error.is_outage() {
            self.has_seen_outage = true;
        }
        let sync_error = self.sync_error_after(error);
        self.sync_error = Some(sync_error);
        self.view
            .mark_unsynced(self.kind, sync_error, self.last_synced);
        self.view.uninstalled_kinds().remove(self.kind);
        let next_step = if self.can_resume_watch() {
            "watching again"
        } else {
            "listing again"
        };
        tracing::warn!(resource = self.kind.resource(), %error, "lost track; {next_step}");
    }

    fn sync_error_after(&self, error: &ApiError) -> SyncError {
        if matches!(error, ApiError::Forbidden(_)) {
            return SyncError::Forbidden;
        }
        match self.sync_error {
            Some(SyncError::NotListedYet | SyncError::ListFailed) => SyncError::ListFailed,
            Some(SyncError::Forbidden) if !self.can_resume_watch() => SyncError::ListFailed,
            Some(SyncError::Forbidden | SyncError::StaleSince(_)) | None => {
                SyncError::StaleSince(self.last_synced)
            }
        }
    }

    fn can_resume_watch(&self) -> bool {
        matches!(self.state, State::Watch(_))
    }
}
