//! What clients may take. Each limit is above real use, and past it comes a quick refusal.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use http::StatusCode;

/// Go escapes `<` to six bytes, and an update holds the object twice, so real reviews reach 28 MB.
pub const BODY_BYTES: usize = 40 << 20;
/// Ordinary reviews stay within this.
pub const SMALL_BODY_BYTES: usize = 256 << 10;
/// For all bodies and answers together.
pub const BYTES_IN_FLIGHT: usize = 64 << 20;
/// What a request is charged besides its body, for its headers and its task.
pub const REQUEST_BYTES: usize = 16 << 10;

pub const CONNECTIONS: usize = 1000;
pub const ADMIN_CONNECTIONS: usize = 128;
pub const STREAMS_A_CONNECTION: u32 = 32;
/// How much a connection may read ahead. It bounds the headers too.
pub const READ_BUFFER: u32 = 64 << 10;

/// For the TLS handshake, then for the first request's headers, and for each body.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// It must outlast the 90 s for which the API server keeps an idle connection.
pub const IDLE: Duration = Duration::from_mins(2);

pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn busy(why: &str) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("{why}; try again"))
    }

    /// A request only reads what is shared, so its panic can leave nothing half changed.
    pub fn on_panic<T>(work: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            Err(Self(
                StatusCode::INTERNAL_SERVER_ERROR,
                "berth failed on this review; see its log".into(),
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cluster::{Pace, View},
        index::Cluster,
    };

    #[tokio::test]
    async fn a_panic_fails_its_own_request_and_releases_the_view() {
        let view = View::of(Cluster::default());
        let failed = Refusal::on_panic::<()>(|| view.read(Pace::Slow, |_| panic!("a bug")));
        assert!(matches!(
            failed,
            Err(Refusal(StatusCode::INTERNAL_SERVER_ERROR, _))
        ));
        assert!(view.read(Pace::Slow, |cluster| cluster.nodes.all().is_empty()));
        assert!(view.take().await.nodes.all().is_empty());
    }
}
