//! The index, shared between the watches that feed it and the requests that read it.
//!
//! A writer that waits for a lock holds up every reader that comes after it. So the watches only queue their updates,
//! and the indexer asks for the lock only once it has a turn from each reader that may be slow.

use std::{
    collections::{BTreeMap, BTreeSet},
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
    indexer::{Indexer, Update},
    uninstalled::AbsentKinds,
};
use crate::{
    index::{Cluster, SyncError},
    model::{Kind, Timestamp},
};

#[derive(Clone)]
pub struct View {
    shared: Arc<Shared>,
    updates: mpsc::Sender<(Revision, Kind, Update)>,
}

/// The number of an update.
pub type Revision = u64;

pub(super) struct Shared {
    pub cluster: RwLock<Cluster>,
    /// For each reader that is not quick, the slowest first.
    pub turns: [Mutex<()>; 2],
    pub status: watch::Sender<Status>,
    last_queued: AtomicU64,
    /// Pods change all the time, and only one that is the sign of an autoscaler lifts a `never`.
    last_queued_beside_pods: AtomicU64,
    absent: AbsentKinds,
}

/// For how long a reader may hold the index. There is at most one slow and one medium reader at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Slow,
    Medium,
    Quick,
}

/// What the probes and metrics need to know, which they can read without the index.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub nodes: usize,
    pub pods: usize,
    pub unreadable: usize,
    /// Each with the time at which its kind was last known to be current.
    pub sync_errors: BTreeMap<Kind, (SyncError, Timestamp)>,
    pub revision: Revision,
    /// The kinds that the indexer had to throw away.
    pub(super) lost: BTreeSet<Kind>,
}

impl Status {
    /// Whether every first list is in, or has failed.
    pub fn is_settled(&self) -> bool {
        self.sync_errors
            .values()
            .all(|(gap, _)| *gap != SyncError::NotListedYet)
    }
}

impl View {
    /// Starts its indexer, which ends with the last clone.
    pub fn of(cluster: Cluster) -> Self {
        let shared = Arc::new(Shared {
            cluster: cluster.into(),
            turns: Default::default(),
            status: watch::Sender::default(),
            last_queued: AtomicU64::default(),
            last_queued_beside_pods: AtomicU64::default(),
            absent: AbsentKinds::default(),
        });
        let (indexer, (updates, queue)) = (Indexer::of(shared.clone()), mpsc::channel());
        thread::spawn(move || indexer.run(&queue));
        Self { shared, updates }
    }

    pub fn read<T>(&self, pace: Pace, read: impl FnOnce(&Cluster) -> T) -> T {
        let turn = self.shared.turns.get(pace as usize).map(Mutex::lock);
        let answer = read(&self.shared.cluster.read());
        // Otherwise the next slow reader could take the turn again before the indexer wakes.
        if let Some(turn) = turn {
            MutexGuard::unlock_fair(turn);
        }
        answer
    }

    pub fn status(&self) -> Status {
        self.shared.status.borrow().clone()
    }

    /// That of the last update which readers can see.
    pub fn revision(&self) -> Revision {
        self.shared.status.borrow().revision
    }

    /// Waits until the view has all that berth has heard of, and any API that was just installed. Returns whether that
    /// is more than it had at `revision`.
    pub async fn catch_up(&self, revision: Revision, with_pods: bool) -> bool {
        self.shared.absent.confirm().await;
        let last = if with_pods {
            &self.shared.last_queued
        } else {
            &self.shared.last_queued_beside_pods
        };
        let wanted = last.load(Ordering::Relaxed);
        self.reach(wanted).await;
        wanted > revision
    }

    /// The index, once every update is in it.
    pub async fn take(&self) -> Cluster {
        self.flush().await;
        std::mem::take(&mut self.shared.cluster.write())
    }

    pub(super) async fn flush(&self) {
        self.reach(self.shared.last_queued.load(Ordering::Relaxed))
            .await;
    }

    async fn reach(&self, revision: Revision) {
        if self.revision() < revision {
            drop(
                self.shared
                    .status
                    .subscribe()
                    .wait_for(|status| status.revision >= revision)
                    .await,
            );
        }
    }

    /// It never waits. All updates come from one thread, so they are queued in the order of their numbers.
    pub(super) fn update(&self, kind: Kind, update: Update) {
        let revision = self.shared.last_queued.fetch_add(1, Ordering::Relaxed) + 1;
        let has_a_sign = matches!(&update, Update::Objects(all) if all.iter().any(|(_, one)| one.autoscaler.is_some()));
        if kind != Kind::Pod || has_a_sign {
            self.shared
                .last_queued_beside_pods
                .store(revision, Ordering::Relaxed);
        }
        self.updates
            .send((revision, kind, update))
            .expect("the indexer outlives every view");
    }

    pub(super) fn absent_kinds(&self) -> &AbsentKinds {
        &self.shared.absent
    }

    pub(super) fn has_lost(&self, kind: Kind) -> bool {
        self.shared.status.borrow().lost.contains(&kind)
    }
}
