//! The one thread that writes the index.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc::Receiver},
    time::{Duration, Instant},
};

use foldhash::HashSet;
use itertools::Itertools;
use parking_lot::{Mutex, MutexGuard, RwLockWriteGuard};

use super::{
    now,
    view::{Revision, Shared, Status},
};
use crate::{
    index::{Cluster, SyncError},
    model::{Entry, Kind, ObjectKey, Timestamp},
};

/// After this, the quick readers get a turn.
const LONGEST_WRITE: Duration = Duration::from_micros(250);

/// News about one kind.
pub enum Update {
    ListBegins,
    /// An empty entry removes its object.
    Objects(Vec<(ObjectKey, Entry)>),
    /// The objects that the list did not have are gone, and the kind is current.
    ListEnds,
    /// A watch has caught up.
    Current,
    /// With the time at which the kind was last known to be current.
    SyncError(SyncError, Timestamp),
}

pub struct Indexer {
    shared: Arc<Shared>,
    /// For each list under way, the objects in the index that it has yet to show.
    unlisted: BTreeMap<Kind, HashSet<ObjectKey>>,
    /// The kinds that it has heard of.
    kinds: HashSet<Kind>,
    status: Status,
}

impl Indexer {
    pub(super) fn of(shared: Arc<Shared>) -> Self {
        let mut indexer = Self {
            shared,
            unlisted: BTreeMap::new(),
            kinds: HashSet::default(),
            status: Status::default(),
        };
        indexer.publish();
        indexer
    }

    pub fn run(mut self, queue: &Receiver<(Revision, Kind, Update)>) {
        let shared = self.shared.clone();
        while let Ok(first) = queue.recv() {
            let turns = shared.turns.each_ref().map(Mutex::lock);
            // Only those that are there now, so that a long list does not shut the slow readers out.
            for (revision, kind, update) in
                [first].into_iter().chain(queue.try_iter()).collect_vec()
            {
                if catch_unwind(AssertUnwindSafe(|| self.apply(kind, update))).is_err() {
                    self.start_afresh();
                }
                self.status.revision = revision;
            }
            self.publish();
            turns.into_iter().for_each(MutexGuard::unlock_fair);
        }
    }

    fn apply(&mut self, kind: Kind, update: Update) {
        self.kinds.insert(kind);
        match update {
            Update::ListBegins => {
                self.status.lost.remove(&kind);
                self.unlisted
                    .insert(kind, self.shared.cluster.read().keys(kind));
            }
            _ if self.status.lost.contains(&kind) => {}
            Update::Objects(objects) => {
                if let Some(unlisted) = self.unlisted.get_mut(&kind) {
                    for (key, _) in &objects {
                        unlisted.remove(key);
                    }
                }
                self.write(objects);
            }
            Update::ListEnds => {
                let gone = self.unlisted.remove(&kind).into_iter().flatten().sorted();
                self.write(gone.map(|key| (key, Entry::default())));
                self.set_gap(kind, None);
            }
            Update::Current => self.set_gap(kind, None),
            Update::SyncError(gap, since) => self.set_gap(kind, Some((gap, since))),
        }
    }

    fn write(&self, objects: impl IntoIterator<Item = (ObjectKey, Entry)>) {
        let mut objects = objects.into_iter().peekable();
        while objects.peek().is_some() {
            let (mut cluster, began) = (self.shared.cluster.write(), Instant::now());
            while let Some((key, entry)) = objects.next_if(|_| began.elapsed() < LONGEST_WRITE) {
                cluster.set(&key, entry);
            }
            RwLockWriteGuard::unlock_fair(cluster);
        }
    }

    fn set_gap(&mut self, kind: Kind, gap: Option<(SyncError, Timestamp)>) {
        self.shared
            .cluster
            .write()
            .set_gap(kind, gap.map(|(gap, _)| gap));
        match gap {
            Some(gap) => self.status.sync_errors.insert(kind, gap),
            None => self.status.sync_errors.remove(&kind),
        };
    }

    /// A panic may have left the index half changed, and a wrong index denies what could run.
    fn start_afresh(&mut self) {
        let mut cluster = self.shared.cluster.write();
        *cluster = Cluster::new(cluster.detail());
        self.status.lost.extend(&self.kinds);
        for kind in &self.status.lost {
            cluster.set_gap(*kind, Some(SyncError::ListFailed));
            self.status
                .sync_errors
                .insert(*kind, (SyncError::ListFailed, now()));
        }
    }

    fn publish(&mut self) {
        let cluster = self.shared.cluster.read();
        self.status.nodes = cluster.nodes.all().len();
        self.status.pods = cluster.pods.count();
        self.status.unreadable = cluster.unreadable().len();
        self.shared.status.send_replace(self.status.clone());
    }
}
