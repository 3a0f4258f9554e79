//! The limits on what clients may use. Each is above real use, and a client that exceeds one is
//! refused at once.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use http::StatusCode;

/// Go escapes `<` to six bytes, and an update holds the object twice, so real reviews reach 28 MB.
pub const MAX_BODY_BYTES: usize = 40 << 20;
/// The body of an ordinary review is no longer than this.
pub const SMALL_BODY_BYTES: usize = 256 << 10;
/// The limit on all buffered requests and responses together.
pub const MAX_BYTES_IN_FLIGHT: usize = 64 << 20;
/// What a request reserves besides its body, for its headers and its task.
pub const REQUEST_OVERHEAD_BYTES: usize = 16 << 10;

pub const MAX_CONNECTIONS: usize = 1000;
pub const MAX_ADMIN_CONNECTIONS: usize = 128;
pub const MAX_STREAMS_PER_CONNECTION: u32 = 32;
/// How far a connection may read ahead. It limits the size of the headers too.
pub const READ_BUFFER_BYTES: u32 = 64 << 10;

/// The time that a client has for the TLS handshake, for its first request's headers, for each
/// body, and to finish its requests at shutdown.
pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// This must outlast the 90 s for which the API server keeps an idle connection.
pub const IDLE_TIMEOUT: Duration = Duration::from_mins(2);

/// An HTTP error with its message, which is sent in place of an AdmissionReview.
pub struct HttpError(pub StatusCode, pub String);

impl HttpError {
    /// A 503, for a request that may succeed when it is retried.
    pub fn busy(reason: &str) -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{reason}; try again"),
        )
    }

    /// Runs `work`, and turns a panic in it into a 500.
    ///
    /// A request only reads the shared state, so its panic leaves nothing half changed.
    pub fn on_panic<T>(work: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(result) => result,
            Err(_panic) => Err(Self(
                StatusCode::INTERNAL_SERVER_ERROR,
                "berth failed on this review; see its log".into(),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cluster::{Tier, View},
        index::Cluster,
    };

    #[tokio::test]
    async fn a_panic_fails_its_own_request_and_releases_the_view() {
        let view = View::new(Cluster::default());
        let failed = HttpError::on_panic::<()>(|| view.read(Tier::Slow, |_| panic!("a bug")));
        assert!(matches!(
            failed,
            Err(HttpError(StatusCode::INTERNAL_SERVER_ERROR, _))
        ));
        assert!(view.read(Tier::Slow, |cluster| cluster.nodes.all().is_empty()));
        assert!(view.take().await.nodes.all().is_empty());
    }
}
