//! When to ask the API server again. Every wait has jitter, so that replicas do not come back together.

use std::time::Duration;

use super::ApiError;

const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(6);

/// From `delay` up to half as much again.
pub fn with_jitter(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 2.0)
}

/// Delays that double with each failure in a row.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// Never less than the server asked for.
    pub fn after(&mut self, error: &ApiError) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST_DELAY, LONGEST_DELAY);
        with_jitter(self.0.max(error.retry_after().unwrap_or_default()))
    }
}
