//! The index, shared between the watchers that fill it and the reviews that read it.
//!
//! A writer that waits for a read-write lock blocks every reader that comes after it. If the
//! indexer waited for the lock behind a slow review, all quick reviews would wait too. So a reader
//! that may be slow also holds a *gate*, which is a plain mutex. The indexer takes every gate
//! before it asks for the write lock, and so it waits for slow readers where it blocks nobody else.
//!
//! The order of locks is: the slow gate, the medium gate, the index.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
};

use parking_lot::{Mutex, MutexGuard, RwLock};
use tokio::sync::watch;

use super::{
    Api,
    indexer::{Indexer, QueuedUpdate, Update},
    server_version,
    uninstalled::UninstalledKinds,
};
use crate::{
    index::{Cluster, SyncError},
    model::{DecodeOptions, Feature, Kind, KubeVersion, Timestamp, ViewDetail},
};

/// A handle on the cached cluster. Clones share one index.
#[derive(Clone)]
pub struct View {
    shared: Arc<SharedState>,
    queue: mpsc::Sender<QueuedUpdate>,
}

/// The sequence number of an update to the view. It is berth's own, and no `resourceVersion`.
pub type ViewRevision = u64;

/// What the views and their indexer share.
pub(super) struct SharedState {
    pub cluster: RwLock<Cluster>,
    pub slow_gate: Mutex<()>,
    pub medium_gate: Mutex<()>,
    pub status: watch::Sender<ViewStatus>,
    last_queued: AtomicU64,
    /// The same, but for updates to ordinary pods. Those come all the time, and cannot overturn a
    /// verdict of `never`. An autoscaler's pod can, so it counts.
    last_queued_ignoring_pods: AtomicU64,
    uninstalled_kinds: UninstalledKinds,
    detail: ViewDetail,
    /// The version that the user gave, which the API server's own does not replace.
    pinned_version: Option<KubeVersion>,
    server_version: Mutex<Option<KubeVersion>>,
}

/// A reader's tier, by how long it may hold the index.
///
/// At most one slow reader and one medium reader hold the index at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Slow,
    Medium,
    Quick,
}

/// A summary of the index, which probes and metrics can read without its lock.
#[derive(Clone, Debug, Default)]
pub struct ViewStatus {
    pub nodes: usize,
    pub pods: usize,
    /// How many objects could not be decoded.
    pub unreadable: usize,
    /// The kinds that are not synced.
    pub unsynced: BTreeMap<Kind, Unsynced>,
    /// The last update that readers can see.
    pub revision: ViewRevision,
    /// The kinds whose objects the indexer discarded after a panic.
    pub(super) needs_relist: BTreeSet<Kind>,
}

/// Why a kind is not synced, and since when.
#[derive(Clone, Copy, Debug)]
pub struct Unsynced {
    pub error: SyncError,
    pub last_synced: Timestamp,
}

impl ViewStatus {
    /// Whether each kind's initial list has either succeeded or failed.
    pub fn has_finished_initial_lists(&self) -> bool {
        self.unsynced
            .values()
            .all(|unsynced| unsynced.error != SyncError::NotListedYet)
    }
}

impl View {
    /// Starts an indexer thread for `cluster`. The thread ends when the last clone is dropped.
    pub fn new(cluster: Cluster) -> Self {
        let shared = Arc::new(SharedState {
            detail: cluster.detail(),
            pinned_version: cluster.known_version,
            server_version: Mutex::default(),
            cluster: RwLock::new(cluster),
            slow_gate: Mutex::default(),
            medium_gate: Mutex::default(),
            status: watch::Sender::default(),
            last_queued: AtomicU64::default(),
            last_queued_ignoring_pods: AtomicU64::default(),
            uninstalled_kinds: UninstalledKinds::default(),
        });
        let indexer = Indexer::new(shared.clone());
        let (queue, updates) = mpsc::channel();
        thread::spawn(move || indexer.run(&updates));
        Self { shared, queue }
    }

    /// Runs `read` with the index locked for reading. It may block the thread.
    pub fn read<T>(&self, tier: Tier, read: impl FnOnce(&Cluster) -> T) -> T {
        let gate = match tier {
            Tier::Slow => Some(self.shared.slow_gate.lock()),
            Tier::Medium => Some(self.shared.medium_gate.lock()),
            Tier::Quick => None,
        };
        let result = read(&self.shared.cluster.read());
        // After a plain unlock, the next slow reader could take the gate before the indexer wakes.
        if let Some(gate) = gate {
            MutexGuard::unlock_fair(gate);
        }
        result
    }

    /// The summary that the indexer last published.
    pub fn status(&self) -> ViewStatus {
        self.shared.status.borrow().clone()
    }

    /// The version under whose rules objects are decoded now.
    pub(super) fn version(&self) -> KubeVersion {
        let known = self
            .shared
            .pinned_version
            .or(*self.shared.server_version.lock());
        known.unwrap_or(KubeVersion::ASSUMED)
    }

    pub(super) fn decode_options(&self) -> DecodeOptions {
        DecodeOptions {
            detail: self.shared.detail,
            version: self.version(),
        }
    }

    /// Asks the API server for its version. The newest answer so far stands.
    pub async fn refresh_version(&self, api: &Api) {
        if self.shared.pinned_version.is_some() {
            return;
        }
        let Some(version) = server_version(api).await else {
            return;
        };
        // During an upgrade the API servers differ, and each change of version costs a relist.
        let mut known = self.shared.server_version.lock();
        if *known < Some(version) {
            *known = Some(version);
            tracing::info!(%version, "following the rules of this Kubernetes version");
            if !version.has(Feature::AffinityLabelKeys) {
                tracing::warn!(
                    "this version drops matchLabelKeys, so do not use `berth rewrite` on Deployments"
                );
            }
            self.enqueue(Kind::Node, Update::Version(version));
        }
    }

    /// The revision of the last update that readers can see.
    pub fn revision(&self) -> ViewRevision {
        self.shared.status.borrow().revision
    }

    /// Waits until the index holds every update queued so far, and any API that was just installed.
    /// Updates to ordinary pods count only if `with_pods` is set.
    ///
    /// Returns whether any update that counts is newer than `revision`.
    pub async fn catch_up(&self, revision: ViewRevision, with_pods: bool) -> bool {
        self.shared.uninstalled_kinds.recheck().await;
        self.apply_queued(revision, with_pods).await
    }

    /// The same, but asks the API server nothing.
    pub async fn apply_queued(&self, revision: ViewRevision, with_pods: bool) -> bool {
        let last_queued = if with_pods {
            &self.shared.last_queued
        } else {
            &self.shared.last_queued_ignoring_pods
        };
        let target = last_queued.load(Ordering::Relaxed);
        self.wait_for(target).await;
        target > revision
    }

    /// Waits for every queued update, and then moves the index out of the view.
    pub async fn take(&self) -> Cluster {
        self.flush().await;
        mem::take(&mut self.shared.cluster.write())
    }

    /// Waits until the index holds every update queued so far.
    pub(super) async fn flush(&self) {
        let target = self.shared.last_queued.load(Ordering::Relaxed);
        self.wait_for(target).await;
    }

    async fn wait_for(&self, revision: ViewRevision) {
        if self.revision() >= revision {
            return;
        }
        let mut status = self.shared.status.subscribe();
        // Waiting fails only if the sender is dropped, and `self` keeps the sender alive.
        _ = status.wait_for(|status| status.revision >= revision).await;
    }

    /// Queues an update for the indexer, and never waits.
    ///
    /// All updates must come from one thread, so that they are queued in the order of revisions.
    pub(super) fn enqueue(&self, kind: Kind, update: Update) {
        let revision = self.shared.last_queued.fetch_add(1, Ordering::Relaxed) + 1;
        if kind != Kind::Pod || update.reveals_autoscaler() {
            self.shared
                .last_queued_ignoring_pods
                .store(revision, Ordering::Relaxed);
        }
        let queued = QueuedUpdate {
            revision,
            kind,
            update,
        };
        self.queue
            .send(queued)
            .expect("the indexer outlives every view");
    }

    pub(super) fn mark_unsynced(&self, kind: Kind, error: SyncError, last_synced: Timestamp) {
        self.enqueue(kind, Update::Unsynced(Unsynced { error, last_synced }));
    }

    pub(super) fn uninstalled_kinds(&self) -> &UninstalledKinds {
        &self.shared.uninstalled_kinds
    }

    /// Whether the indexer has discarded the objects of `kind`, and waits for a new list of them.
    pub(super) fn needs_relist(&self, kind: Kind) -> bool {
        self.shared.status.borrow().needs_relist.contains(&kind)
    }
}
