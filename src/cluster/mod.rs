//! The live cluster: connecting to it, listing it, and keeping a view of it current.

mod api;
mod connect;
mod discovery;
mod eviction;
mod pages;
mod stored;
mod watch;

use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};

pub use self::{
    api::{Api, ApiError},
    connect::connect,
    discovery::kinds,
    eviction::Evictions,
    stored::Query,
    watch::{key_of, list_into, watch_all},
};
use crate::{
    index::{Cluster, Gap},
    model::Timestamp,
};

/// The index, shared between the watches that write it and the requests that read it.
#[derive(Clone, Default)]
pub struct View(Arc<RwLock<Cluster>>);

impl View {
    pub fn of(cluster: Cluster) -> Self {
        Self(Arc::new(RwLock::new(cluster)))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Cluster> {
        self.0.read()
    }

    pub fn take(&self) -> Cluster {
        std::mem::take(&mut self.0.write())
    }

    /// Whether every first list is in, or has failed.
    pub fn is_settled(&self) -> bool {
        self.read().gaps().all(|(_, gap)| gap != Gap::NotListedYet)
    }
}

pub fn now() -> Timestamp {
    jiff::Timestamp::now().as_second()
}
