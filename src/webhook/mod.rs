//! The admission webhook: HTTPS for the API server, and plain HTTP for probes and metrics.
//!
//! `serve` starts the threads below, which share one [`Webhook`]. A review passes through them from
//! left to right, and most reviews never leave their worker thread.
//!
//! ```text
//! main thread       worker threads (up to 8)          two more threads per route
//!
//! server: accept ─► server: TLS, HTTP
//!                   routes ─► body ─► quick tier ───► medium tier ───► slow tier
//!                                         │  too costly    │  too costly   │
//! admin: probes,                          ▼                ▼               ▼
//!   metrics                               admit: read the view, and decide
//! reload of files                                          ▲
//!                                                          │
//! cluster thread: watchers ─► indexer thread ─────────► the view
//!   and the certificate manager
//! ```
//!
//! - **Startup.** `serve` wires the parts together, and `workers` starts the worker threads.
//! - **HTTP.** `server` accepts connections and drains them. `routes` serves the paths that take
//!   reviews, and `admin` serves the probes and `metrics`.
//! - **Overload.** `limits` has the numbers. `connections` counts connections and buffered bytes
//!   against them, and `body` reserves those bytes. `tiers` moves a costly review off its worker.
//! - **Admission.** `review` is the AdmissionReview's format, and `admit` answers one, with
//!   `mutation` for the rewrite. `dry_run` asks the API server for a template's real pod, and
//!   `namespaces` for a namespace's placement. `node_changes` reviews Nodes and NodePools, and keeps the
//!   `workload_gauges`.

mod admin;
mod admit;
mod body;
mod connections;
mod dry_run;
mod limits;
mod metrics;
mod mutation;
mod namespaces;
mod node_changes;
mod review;
mod routes;
mod scaling;
mod serve;
mod server;
mod tiers;
mod workers;
mod workload_gauges;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::RwLock;

pub use self::serve::{ClusterAccess, ReloadedConfig, ServeOptions, serve};
#[cfg(feature = "internals")]
pub use self::{admit::Fetched, metrics::Route};
use self::{dry_run::DryRunner, namespaces::NamespaceReader, tiers::TierQueues};
use crate::{
    cluster::{self, View},
    config::Config,
    model::{Name, Timestamp},
    tls::ServingCertificate,
};

/// The state that all requests share.
pub struct Webhook {
    view: View,
    config: RwLock<Arc<Config>>,
    /// The namespace that berth runs in, where nothing is denied for fit.
    own_namespace: Name,
    certificate: Arc<ServingCertificate>,
    /// Absent if the view comes from files.
    dry_runner: Option<DryRunner>,
    /// The same.
    namespace_reader: Option<NamespaceReader>,
    metrics: metrics::Metrics,
    mutate_queues: TierQueues,
    validate_queues: TierQueues,
    started_at: Timestamp,
    /// Set once the process has been told to stop.
    draining: AtomicBool,
}

impl Webhook {
    /// Starts the threads for costly reviews, but listens on no port yet.
    pub fn new(
        view: View,
        config: Config,
        own_namespace: Name,
        certificate: Arc<ServingCertificate>,
    ) -> Self {
        Self {
            view,
            config: RwLock::new(config.into()),
            own_namespace,
            certificate,
            dry_runner: None,
            namespace_reader: None,
            metrics: metrics::Metrics::new(),
            mutate_queues: TierQueues::start(),
            validate_queues: TierQueues::start(),
            started_at: cluster::now(),
            draining: AtomicBool::new(false),
        }
    }

    /// Uses `config` for all later reviews. Returns whether it differs from the one in use.
    fn set_config(&self, config: Config) -> bool {
        let has_changed = **self.config.read() != config;
        if has_changed {
            *self.config.write() = config.into();
        }
        has_changed
    }

    fn start_draining(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }
}
