//! The admission webhook: HTTPS for the API server, and plain HTTP for probes and metrics.

mod admin;
mod admit;
mod metrics;
mod review;
mod routes;
mod server;
pub mod tls;

use std::sync::atomic::AtomicBool;

use tokio::time::Instant;

pub use self::server::Server;
use crate::{
    cluster::View,
    model::{Config, Name},
};

/// What every request shares.
pub struct Webhook {
    view: View,
    config: Config,
    own_namespace: Name,
    metrics: metrics::Metrics,
    started: Instant,
    draining: AtomicBool,
}

impl Webhook {
    pub fn new(view: View, config: Config, own_namespace: Name) -> Self {
        let (metrics, started, draining) = (metrics::Metrics::new(), Instant::now(), AtomicBool::new(false));
        Self { view, config, own_namespace, metrics, started, draining }
    }
}
