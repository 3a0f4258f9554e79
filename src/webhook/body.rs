//! Bodies and answers, each with its share of the bytes in flight.

use axum::body::{Body, Bytes, HttpBody};
use http::StatusCode;
use http_body_util::BodyExt;

use super::{
    clients::{Client, Share},
    limits::{BODY_BYTES, DEADLINE, REQUEST_BYTES, Refusal},
};

const LARGE_BYTES: usize = 1 << 20;

pub struct Received {
    pub bytes: Bytes,
    _share: Share,
}

/// Bytes are charged as they arrive, so a client that announces much and sends little holds little.
pub async fn receive(mut body: Body, client: &Client) -> Result<Received, Refusal> {
    let too_large = || {
        Refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {} MiB", BODY_BYTES >> 20),
        )
    };
    if body.size_hint().lower() > BODY_BYTES as u64 {
        return Err(too_large());
    }
    let mut share = client.share();
    let read = async {
        let mut whole = Vec::new();
        make_room(&mut share, REQUEST_BYTES)?;
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                Refusal(
                    StatusCode::BAD_REQUEST,
                    format!("the body broke off: {error}"),
                )
            })?;
            let Ok(bytes) = frame.into_data() else {
                continue;
            };
            let length = whole.len() + bytes.len();
            if length > BODY_BYTES {
                return Err(too_large());
            }
            if whole.is_empty() && body.is_end_stream() {
                make_room(&mut share, REQUEST_BYTES + length)?;
                return Ok(bytes);
            }
            // Growing by steps leaves each outgrown buffer with the allocator. One this large is mapped on its own, costs
            // only the pages that are written, and goes back whole.
            let (capacity, cost) = match length.next_power_of_two() {
                doubled @ ..=LARGE_BYTES => (doubled, doubled),
                _ => (BODY_BYTES, length),
            };
            make_room(&mut share, REQUEST_BYTES + cost)?;
            whole.reserve_exact(capacity - whole.len());
            whole.extend_from_slice(&bytes);
        }
        Ok(whole.into())
    };
    let late = |_| {
        Refusal(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took over {} s", DEADLINE.as_secs()),
        )
    };
    let bytes = tokio::time::timeout(DEADLINE, read).await.map_err(late)??;
    share.begin_review();
    Ok(Received {
        bytes,
        _share: share,
    })
}

/// A patch may be large, and it stays in memory until the client has read it.
pub fn send(answer: Vec<u8>, client: &Client) -> Result<Body, Refusal> {
    struct Unread {
        answer: Vec<u8>,
        _share: Share,
    }
    impl AsRef<[u8]> for Unread {
        fn as_ref(&self) -> &[u8] {
            &self.answer
        }
    }
    let mut share = client.share();
    make_room(&mut share, answer.capacity())?;
    Ok(Bytes::from_owner(Unread {
        answer,
        _share: share,
    })
    .into())
}

fn make_room(share: &mut Share, bytes: usize) -> Result<(), Refusal> {
    if share.grow_to(bytes) {
        Ok(())
    } else {
        Err(Refusal::busy("too many large reviews are in flight"))
    }
}
