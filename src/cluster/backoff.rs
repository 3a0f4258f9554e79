//! How long to wait before asking the API server again.
//!
//! Every delay has jitter, so that berth's replicas do not all retry at the same moment.

use std::time::Duration;

use super::ApiError;

const INITIAL_DELAY: Duration = Duration::from_millis(200);
const MAX_DELAY: Duration = Duration::from_secs(6);

/// A random delay from `delay` to one and a half times `delay`.
pub fn with_jitter(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 2.0)
}

/// Exponential backoff: the delay doubles with each failure in a row.
#[derive(Default)]
pub struct Backoff {
    delay: Duration,
}

impl Backoff {
    /// The delay after `error`, which is never less than the server's `Retry-After`.
    pub fn next_delay(&mut self, error: &ApiError) -> Duration {
        self.delay = (self.delay * 2).clamp(INITIAL_DELAY, MAX_DELAY);
        let requested = error.retry_after().unwrap_or_default();
        with_jitter(self.delay.max(requested))
    }

    pub fn reset(&mut self) {
        self.delay = Duration::ZERO;
    }
}
