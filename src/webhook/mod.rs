//! The admission webhook: HTTPS for the API server, and plain HTTP for probes and metrics.

mod admin;
mod admit;
mod body;
mod clients;
mod limits;
mod metrics;
mod review;
mod routes;
mod server;
mod tiers;
mod workers;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::RwLock;

#[cfg(feature = "internals")]
pub use self::metrics::Route;
use self::tiers::Lanes;
pub use self::{server::Server, workers::Workers};
use crate::{
    cluster::{self, View},
    config::Config,
    model::{Name, Timestamp},
    tls::Serving,
};

/// What every request shares.
pub struct Webhook {
    view: View,
    config: RwLock<Arc<Config>>,
    own_namespace: Name,
    certificate: Arc<Serving>,
    metrics: metrics::Metrics,
    /// By route.
    lanes: [Lanes; 2],
    started: Timestamp,
    draining: AtomicBool,
}

impl Webhook {
    pub fn new(view: View, config: Config, own_namespace: Name, certificate: Arc<Serving>) -> Self {
        Self {
            view,
            config: RwLock::new(config.into()),
            own_namespace,
            certificate,
            metrics: metrics::Metrics::new(),
            lanes: [Lanes::start(), Lanes::start()],
            started: cluster::now(),
            draining: AtomicBool::new(false),
        }
    }

    /// Returns whether it differs from the one in use.
    pub fn configure(&self, config: Config) -> bool {
        let differs = **self.config.read() != config;
        if differs {
            *self.config.write() = config.into();
        }
        differs
    }

    fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }
}
