//! The live cluster: requests to the API server, and a cached view of its objects.
//!
//! A command lists each kind once ([`list_into`]). The webhook starts a watcher for each kind
//! ([`watch_all`]), which lists it and then watches it. Both fill a [`View`], which plays the
//! part of an informer's cache.
//!
//! ```text
//!              cluster thread              indexer thread        review threads
//!             (a task per kind)
//!
//! API server ─► pager ─► list ─┐
//!      │                       ├─► queue ─► indexer ─► index ─► View::read
//!      └──────► watch ─────────┘  (Update)     │
//!                                              └─► ViewStatus ─► /readyz, /metrics
//! ```
//!
//! - **Requests.** `connect` makes an [`Api`]. `request` sends one request, `error` classifies
//!   its failure, `backoff` spaces the retries, and `discovery` finds each kind's URL.
//! - **List and watch.** `pager` reads one list, and `watch` reads one watch. `watcher` is the
//!   state machine that alternates between them. `uninstalled` tracks the optional kinds whose
//!   CRD is missing.
//! - **The cache.** `decode` turns an object's JSON into an entry of the index, `list` queues
//!   entries on the `view`, and `indexer` applies them. `autoscaler_status` decodes the one
//!   object that holds YAML.
//! - **Other calls.** `workloads` gets workloads as `kubectl get` does, `eviction` evicts,
//!   `dry_run` asks what admission would make of a pod, and `version` asks for the version.
//!
//! A kind is *synced* while its objects in the index are known to be current. At any other time
//! it has a [`SyncError`](crate::index::SyncError), and berth denies nothing on its evidence.

mod api;
mod autoscaler_status;
mod backoff;
mod connect;
pub mod decode;
mod discovery;
pub mod dry_run;
mod error;
mod eviction;
mod indexer;
mod list;
mod pager;
mod request;
#[cfg(test)]
mod tests;
mod uninstalled;
mod version;
mod view;
mod watch;
mod watcher;
mod workloads;

pub use self::{
    api::Api,
    connect::{ConnectOptions, connect},
    discovery::kinds,
    error::ApiError,
    eviction::Evictions,
    list::{key_of, list_into, mark_forbidden},
    pager::ListEvent,
    version::server_version,
    view::{Tier, View, ViewRevision},
    watcher::watch_all,
    workloads::WorkloadQuery,
};
use crate::model::Timestamp;

/// The wall clock, in seconds since the Unix epoch.
pub fn now() -> Timestamp {
    jiff::Timestamp::now().as_second()
}
