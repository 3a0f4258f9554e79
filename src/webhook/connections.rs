//! Counts the open connections of one port, and the bytes that each has buffered.
//!
//! When either limit is reached, berth closes an idle or a stalled connection to make room. So
//! clients that only hold connections or bytes cannot lock the API server out.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    limits::{MAX_BYTES_IN_FLIGHT, SMALL_BODY_BYTES},
    metrics::{CloseReason, ConnectionMetrics},
};

/// A healthy API server never takes this long over a handshake or a body.
const STALLED_AFTER: Duration = Duration::from_secs(1);
/// At most one closed connection is logged in this time. The metrics count all of them.
const LOG_INTERVAL: Duration = Duration::from_secs(1);

type ConnectionId = u64;

/// Holds one port to its limits on connections and on bytes in flight.
pub struct ConnectionLimiter {
    max_connections: usize,
    table: Mutex<ConnectionTable>,
    metrics: ConnectionMetrics,
}

#[derive(Default)]
struct ConnectionTable {
    connections: BTreeMap<ConnectionId, Connection>,
    last_id: ConnectionId,
    /// The sum of all reservations.
    bytes_in_flight: usize,
    last_logged: Option<Instant>,
}

struct Connection {
    peer: SocketAddr,
    close_signal: Arc<Notify>,
    /// When the connection was opened, or when `pending_bytes` last rose from zero.
    active_at: Instant,
    has_sent_a_body: bool,
    /// The bytes that wait for the client: bodies that it has not finished sending, and responses
    /// that it has not read.
    pending_bytes: usize,
    /// How many of its reviews berth is working on.
    reviews_in_progress: usize,
}

/// A handle on one connection, with which a request reserves bytes.
#[derive(Clone)]
pub struct ConnectionHandle {
    id: ConnectionId,
    limiter: Arc<ConnectionLimiter>,
}

/// Counts one connection against the limit until it is dropped.
pub struct ConnectionPermit {
    pub client: ConnectionHandle,
    close_signal: Arc<Notify>,
}

/// Counts the bytes of one request or response against the limit until it is dropped.
pub struct Reservation {
    client: ConnectionHandle,
    bytes: usize,
    /// Whether the bytes wait for berth, and no longer for the client.
    is_in_review: bool,
}

impl ConnectionLimiter {
    pub fn new(max_connections: usize, metrics: ConnectionMetrics) -> Arc<Self> {
        Arc::new(Self {
            max_connections,
            table: Mutex::default(),
            metrics,
        })
    }

    /// Registers a new connection. At the limit, it closes the idlest connection to make room.
    ///
    /// Returns `None` if the port is full and every connection has a review in progress.
    pub fn try_acquire(self: &Arc<Self>, peer: SocketAddr) -> Option<ConnectionPermit> {
        let mut table = self.table.lock();
        if table.connections.len() >= self.max_connections {
            let Some(idlest) = table.idlest() else {
                self.report_closed(&mut table, peer, CloseReason::Full);
                return None;
            };
            self.close(&mut table, idlest, CloseReason::Idle);
        }
        table.last_id += 1;
        let id = table.last_id;
        let close_signal = Arc::new(Notify::new());
        let connection = Connection {
            peer,
            close_signal: close_signal.clone(),
            active_at: Instant::now(),
            has_sent_a_body: false,
            pending_bytes: 0,
            reviews_in_progress: 0,
        };
        table.connections.insert(id, connection);
        self.metrics.open.inc();
        let client = ConnectionHandle {
            id,
            limiter: self.clone(),
        };
        Some(ConnectionPermit {
            client,
            close_signal,
        })
    }

    /// Frees a file descriptor. Returns whether there was an idle connection to close.
    pub fn close_idlest(&self) -> bool {
        let mut table = self.table.lock();
        let Some(idlest) = table.idlest() else {
            return false;
        };
        self.close(&mut table, idlest, CloseReason::Idle);
        true
    }

    fn close(&self, table: &mut ConnectionTable, id: ConnectionId, reason: CloseReason) {
        if let Some(connection) = self.remove(table, id) {
            connection.close_signal.notify_one();
            self.report_closed(table, connection.peer, reason);
        }
    }

    fn remove(&self, table: &mut ConnectionTable, id: ConnectionId) -> Option<Connection> {
        let connection = table.connections.remove(&id)?;
        table.bytes_in_flight -= connection.pending_bytes;
        self.metrics.open.dec();
        Some(connection)
    }

    fn report_closed(&self, table: &mut ConnectionTable, peer: SocketAddr, reason: CloseReason) {
        self.metrics.count_closed(reason);
        if let Some(last_logged) = table.last_logged
            && last_logged.elapsed() < LOG_INTERVAL
        {
            return;
        }
        table.last_logged = Some(Instant::now());
        tracing::warn!(%peer, reason = reason.name(), "closed a connection to make room");
    }
}

impl ConnectionTable {
    /// The connection to close first, among those with no review in progress.
    ///
    /// Connections that have had time to send a review and never did come first. After that, the
    /// least recently used comes first.
    fn idlest(&self) -> Option<ConnectionId> {
        let now = Instant::now();
        let (id, _) = self
            .connections
            .iter()
            .filter(|(_, connection)| connection.reviews_in_progress == 0)
            .min_by_key(|(_, connection)| (connection.may_be_useful(now), connection.active_at))?;
        Some(*id)
    }

    /// The connection to close so that `requester` can reserve `bytes`, if any may be closed.
    ///
    /// The only candidate is the connection that has kept the most bytes pending for the longest. A
    /// small body may always displace it, and a large body only once it has stalled.
    fn displaceable_by(&self, requester: ConnectionId, bytes: usize) -> Option<ConnectionId> {
        let now = Instant::now();
        let (&id, connection) = self
            .connections
            .iter()
            .filter(|(_, connection)| connection.pending_bytes > 0)
            .max_by_key(|(_, connection)| connection.pending_byte_micros(now))?;
        if id != requester && (bytes <= SMALL_BODY_BYTES || connection.is_stalled()) {
            Some(id)
        } else {
            None
        }
    }
}

impl Connection {
    /// Whether it has sent a review, or is too new to have sent one.
    fn may_be_useful(&self, now: Instant) -> bool {
        self.has_sent_a_body || now - self.active_at < STALLED_AFTER
    }

    fn is_stalled(&self) -> bool {
        self.active_at.elapsed() >= STALLED_AFTER
    }

    /// The pending bytes, multiplied by the microseconds for which bytes have been pending.
    fn pending_byte_micros(&self, now: Instant) -> u128 {
        self.pending_bytes as u128 * (now - self.active_at).as_micros()
    }
}

impl ConnectionPermit {
    /// Returns when the limiter wants the connection closed.
    pub async fn revoked(&self) {
        self.close_signal.notified().await;
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let ConnectionHandle { id, limiter } = &self.client;
        limiter.remove(&mut limiter.table.lock(), *id);
    }
}

impl ConnectionHandle {
    /// A reservation of no bytes, which [`Reservation::try_grow_to`] enlarges.
    pub fn empty_reservation(&self) -> Reservation {
        Reservation {
            client: self.clone(),
            bytes: 0,
            is_in_review: false,
        }
    }
}

impl Reservation {
    /// Enlarges the reservation to `bytes`, and closes stalled connections if that makes room.
    ///
    /// Returns false if there is no room, or if this connection has itself been closed.
    pub fn try_grow_to(&mut self, bytes: usize) -> bool {
        let ConnectionHandle { id, limiter } = &self.client;
        let added = bytes.saturating_sub(self.bytes);
        // The larger a body, the more it must leave free, so that it cannot crowd out small ones.
        let headroom = (8 * bytes).min(MAX_BYTES_IN_FLIGHT / 4);
        let mut table = limiter.table.lock();
        while table.bytes_in_flight + added + headroom > MAX_BYTES_IN_FLIGHT {
            let Some(stalled) = table.displaceable_by(*id, bytes) else {
                return false;
            };
            limiter.close(&mut table, stalled, CloseReason::Stalled);
        }
        let Some(connection) = table.connections.get_mut(id) else {
            return false;
        };
        if connection.pending_bytes == 0 {
            connection.active_at = Instant::now();
        }
        connection.pending_bytes += added;
        table.bytes_in_flight += added;
        self.bytes += added;
        true
    }

    /// Records that the body is complete. From now on its bytes wait for berth, so closing the
    /// connection would not free them.
    pub fn begin_review(&mut self) {
        let mut table = self.client.limiter.table.lock();
        if let Some(connection) = table.connections.get_mut(&self.client.id) {
            connection.pending_bytes -= self.bytes;
            connection.reviews_in_progress += 1;
            connection.has_sent_a_body = true;
            self.is_in_review = true;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut table = self.client.limiter.table.lock();
        match table.connections.get_mut(&self.client.id) {
            Some(connection) if self.is_in_review => connection.reviews_in_progress -= 1,
            Some(connection) => connection.pending_bytes -= self.bytes,
            None if self.is_in_review => {}
            // Pending bytes were released when their connection was removed.
            None => return,
        }
        table.bytes_in_flight -= self.bytes;
    }
}
