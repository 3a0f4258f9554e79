//! Request and response bodies. Each reserves its bytes against the limit on bytes in flight.

use axum::body::{Body, Bytes, HttpBody};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

use super::{
    connections::{ConnectionHandle, Reservation},
    limits::{CLIENT_TIMEOUT, HttpError, MAX_BODY_BYTES, REQUEST_OVERHEAD_BYTES},
};

/// A buffer grows by doubling up to this size, and then goes straight to [`MAX_BODY_BYTES`].
const MAX_DOUBLED_BYTES: usize = 1 << 20;

/// A complete request body. Its bytes stay reserved until it is dropped.
pub struct RequestBody {
    pub bytes: Bytes,
    _reservation: Reservation,
}

/// A response body. Its bytes stay reserved until the client has read it.
struct ResponseBody {
    bytes: Vec<u8>,
    _reservation: Reservation,
}

impl AsRef<[u8]> for ResponseBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads a request's body, within the limits on its size and its time.
pub async fn receive(
    mut body: Incoming,
    connection: &ConnectionHandle,
) -> Result<RequestBody, HttpError> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let mut reservation = connection.empty_reservation();
    let bytes = match timeout(CLIENT_TIMEOUT, read_to_end(&mut body, &mut reservation)).await {
        Ok(result) => result?,
        Err(_elapsed) => return Err(too_slow()),
    };
    reservation.begin_review();
    Ok(RequestBody {
        bytes,
        _reservation: reservation,
    })
}

/// Makes a response's body. A patch may be large, so a response reserves its bytes too.
pub fn send(bytes: Vec<u8>, connection: &ConnectionHandle) -> Result<Body, HttpError> {
    let mut reservation = connection.empty_reservation();
    reserve(&mut reservation, bytes.capacity())?;
    let body = ResponseBody {
        bytes,
        _reservation: reservation,
    };
    Ok(Bytes::from_owner(body).into())
}

/// Bytes are reserved as they arrive, so a client that announces a long body but sends little
/// holds little.
async fn read_to_end(
    body: &mut Incoming,
    reservation: &mut Reservation,
) -> Result<Bytes, HttpError> {
    let mut buffer = Vec::new();
    reserve(reservation, REQUEST_OVERHEAD_BYTES)?;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| broken_off(&error))?;
        let Ok(chunk) = frame.into_data() else {
            continue;
        };
        let length = buffer.len() + chunk.len();
        if length > MAX_BODY_BYTES {
            return Err(too_large());
        }
        if buffer.is_empty() && body.is_end_stream() {
            // The whole body came in one chunk, which needs no copy.
            reserve(reservation, REQUEST_OVERHEAD_BYTES + length)?;
            return Ok(chunk);
        }
        grow(&mut buffer, length, reservation)?;
        buffer.extend_from_slice(&chunk);
    }
    Ok(buffer.into())
}

/// Makes room in `buffer` for `length` bytes in all, and reserves the memory that this takes.
fn grow(
    buffer: &mut Vec<u8>,
    length: usize,
    reservation: &mut Reservation,
) -> Result<(), HttpError> {
    let doubled = length.next_power_of_two();
    if doubled <= MAX_DOUBLED_BYTES {
        reserve(reservation, REQUEST_OVERHEAD_BYTES + doubled)?;
        buffer.reserve_exact(doubled - buffer.len());
    } else {
        // The allocator would keep each buffer that is outgrown. A buffer of the largest size gets
        // a mapping of its own, which costs only the pages that are written, and is freed whole.
        reserve(reservation, REQUEST_OVERHEAD_BYTES + length)?;
        buffer.reserve_exact(MAX_BODY_BYTES - buffer.len());
    }
    Ok(())
}

fn reserve(reservation: &mut Reservation, total_bytes: usize) -> Result<(), HttpError> {
    if reservation.try_grow_to(total_bytes) {
        Ok(())
    } else {
        Err(HttpError::busy("too many large reviews are in flight"))
    }
}

fn too_large() -> HttpError {
    let message = format!("the body is over {} MiB", MAX_BODY_BYTES >> 20);
    HttpError(StatusCode::PAYLOAD_TOO_LARGE, message)
}

fn too_slow() -> HttpError {
    let message = format!("the body took over {} s", CLIENT_TIMEOUT.as_secs());
    HttpError(StatusCode::REQUEST_TIMEOUT, message)
}

fn broken_off(error: &hyper::Error) -> HttpError {
    let message = format!("the body broke off: {error}");
    HttpError(StatusCode::BAD_REQUEST, message)
}
