//! What one client may take. Each limit is above real use, and past it comes a quick refusal.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Go escapes `<` to six bytes, and an update holds the object twice, so real reviews reach 28 MB.
const BODY_BYTES: usize = 40 << 20;
const LARGE_BYTES: usize = 1 << 20;
/// Shared by all bodies, beyond the allowance of each.
pub const BYTES_IN_FLIGHT: usize = 64 << 20;
/// Ordinary reviews stay within this, so large ones cannot crowd them out.
pub const ALLOWANCE: usize = 32 << 10;

pub const CONNECTIONS: usize = 1000;
pub const STREAMS_A_CONNECTION: u32 = 32;
/// How much a connection may read ahead. It bounds the headers too.
pub const READ_BUFFER: usize = 64 << 10;

/// For the TLS handshake, then for the first request's headers, and for each body.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// It must outlast the 90 s for which the API server keeps an idle connection.
pub const IDLE: Duration = Duration::from_mins(2);

pub struct Refusal(pub StatusCode, pub String);

/// A body, and its share of the bytes in flight.
pub struct Received<'a> {
    pub bytes: Bytes,
    _share: Option<SemaphorePermit<'a>>,
}

/// Bytes are charged as they arrive, so a client that announces much and sends little holds nothing.
pub async fn receive(mut body: Body, in_flight: &Semaphore) -> Result<Received<'_>, Refusal> {
    let too_large = || Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {} MiB", BODY_BYTES >> 20));
    if body.size_hint().lower() > BODY_BYTES as u64 {
        return Err(too_large());
    }
    let read = async {
        let (mut whole, mut share) = (Vec::new(), None::<SemaphorePermit<'_>>);
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|error| Refusal(StatusCode::BAD_REQUEST, format!("the body broke off: {error}")))?;
            let Ok(bytes) = frame.into_data() else { continue };
            let length = whole.len() + bytes.len();
            if length > BODY_BYTES {
                return Err(too_large());
            } else if length > ALLOWANCE {
                let more = u32::try_from(bytes.len()).ok().and_then(|count| in_flight.try_acquire_many(count).ok());
                let more = more.ok_or_else(|| {
                    Refusal(StatusCode::SERVICE_UNAVAILABLE, "too many large reviews are in flight; try again".into())
                })?;
                match &mut share {
                    Some(share) => share.merge(more),
                    None => share = Some(more),
                }
            }
            if whole.is_empty() && body.is_end_stream() {
                return Ok(Received { bytes, _share: share });
            }
            // Growing by steps leaves each outgrown buffer with the allocator. One this large is mapped on its own, costs
            // only the pages that are written, and goes back whole.
            if length > LARGE_BYTES {
                whole.reserve_exact(BODY_BYTES - whole.len());
            }
            whole.extend_from_slice(&bytes);
        }
        Ok(Received { bytes: whole.into(), _share: share })
    };
    let late = |_| Refusal(StatusCode::REQUEST_TIMEOUT, format!("the body took over {} s", DEADLINE.as_secs()));
    tokio::time::timeout(DEADLINE, read).await.map_err(late)?
}
