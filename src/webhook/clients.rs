//! The open connections, and the bytes that each holds. When either runs out, an idle or stalled client gives way.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    limits,
    metrics::{Closure, ConnectionMetrics},
};

/// A client that has taken this long over a handshake or a body is not an API server in good health.
const STALLED: Duration = Duration::from_secs(1);
const LOG_PERIOD: Duration = Duration::from_secs(1);

/// The clients of one port.
pub struct Clients {
    most: usize,
    ledger: Mutex<Ledger>,
    metrics: ConnectionMetrics,
}

#[derive(Default)]
struct Ledger {
    connections: BTreeMap<u64, Connection>,
    last_id: u64,
    /// Of all bodies and answers.
    bytes: usize,
    last_logged: Option<Instant>,
}

struct Connection {
    peer: SocketAddr,
    close: Arc<Notify>,
    /// When it was opened, last began to hold bytes, or last sent a whole body.
    since: Instant,
    has_sent_a_body: bool,
    /// The bytes of bodies that it has yet to finish, and of answers that it has yet to read.
    held: usize,
    /// How many of its reviews berth is working on.
    in_review: usize,
}

/// One connection's place. A request has a clone.
#[derive(Clone)]
pub struct Client {
    id: u64,
    clients: Arc<Clients>,
}

/// Gives the place up when it is dropped.
pub struct Place {
    pub client: Client,
    close: Arc<Notify>,
}

/// Some of the bytes in flight.
pub struct Share {
    client: Client,
    bytes: usize,
    is_in_review: bool,
}

impl Clients {
    pub fn new(most: usize, metrics: ConnectionMetrics) -> Arc<Self> {
        Arc::new(Self {
            most,
            ledger: Mutex::default(),
            metrics,
        })
    }

    /// `None` if every place is taken by a connection that waits for an answer.
    pub fn admit(self: &Arc<Self>, peer: SocketAddr) -> Option<Place> {
        let mut ledger = self.ledger.lock();
        if ledger.connections.len() >= self.most {
            let Some(idlest) = ledger.idlest() else {
                self.report(&mut ledger, peer, Closure::Full);
                return None;
            };
            self.close(&mut ledger, idlest, Closure::Idle);
        }
        ledger.last_id += 1;
        let (id, close, since) = (ledger.last_id, Arc::<Notify>::default(), Instant::now());
        let connection = Connection {
            peer,
            close: close.clone(),
            since,
            has_sent_a_body: false,
            held: 0,
            in_review: 0,
        };
        ledger.connections.insert(id, connection);
        self.metrics.open.inc();
        Some(Place {
            client: Client {
                id,
                clients: self.clone(),
            },
            close,
        })
    }

    /// For when the process is out of file descriptors. Returns whether there was one to close.
    pub fn close_idlest(&self) -> bool {
        let mut ledger = self.ledger.lock();
        ledger
            .idlest()
            .map(|idlest| self.close(&mut ledger, idlest, Closure::Idle))
            .is_some()
    }

    fn close(&self, ledger: &mut Ledger, id: u64, why: Closure) {
        if let Some(connection) = self.remove(ledger, id) {
            connection.close.notify_one();
            self.report(ledger, connection.peer, why);
        }
    }

    fn remove(&self, ledger: &mut Ledger, id: u64) -> Option<Connection> {
        let connection = ledger.connections.remove(&id)?;
        ledger.bytes -= connection.held;
        self.metrics.open.dec();
        Some(connection)
    }

    fn report(&self, ledger: &mut Ledger, peer: SocketAddr, why: Closure) {
        self.metrics.count_closure(why);
        if ledger
            .last_logged
            .is_none_or(|last| last.elapsed() >= LOG_PERIOD)
        {
            ledger.last_logged = Some(Instant::now());
            tracing::warn!(%peer, reason = why.name(), "closed a connection to make room");
        }
    }
}

impl Ledger {
    /// First those that have had time to send a review and never did, and then the least recently used.
    fn idlest(&self) -> Option<u64> {
        let now = Instant::now();
        let idle = self
            .connections
            .iter()
            .filter(|(_, one)| one.in_review == 0);
        idle.min_by_key(|(_, one)| (one.has_sent_a_body || now - one.since < STALLED, one.since))
            .map(|(id, _)| *id)
    }

    /// The one that has held the most bytes for the longest.
    fn most_stalled(&self) -> Option<(u64, &Connection)> {
        let now = Instant::now();
        let holding = self.connections.iter().filter(|(_, one)| one.held > 0);
        holding
            .max_by_key(|(_, one)| one.held as u128 * (now - one.since).as_micros())
            .map(|(id, one)| (*id, one))
    }
}

impl Place {
    /// Returns when the connection is to be closed.
    pub async fn lost(&self) {
        self.close.notified().await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Client { id, clients } = &self.client;
        clients.remove(&mut clients.ledger.lock(), *id);
    }
}

impl Client {
    pub fn share(&self) -> Share {
        Share {
            client: self.clone(),
            bytes: 0,
            is_in_review: false,
        }
    }
}

impl Share {
    /// Returns whether there was room for it to hold `bytes`, or room could be made.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let (Client { id, clients }, more) = (&self.client, bytes.saturating_sub(self.bytes));
        let mut ledger = clients.ledger.lock();
        // The larger a body, the more it must leave free, so that large ones cannot crowd out small ones.
        let to_leave_free = (8 * bytes).min(limits::BYTES_IN_FLIGHT / 4);
        while ledger.bytes + more + to_leave_free > limits::BYTES_IN_FLIGHT {
            let gives_way = |(other, connection): &(u64, &Connection)| {
                other != id
                    && (bytes <= limits::SMALL_BODY_BYTES || connection.since.elapsed() >= STALLED)
            };
            let Some((other, _)) = ledger.most_stalled().filter(gives_way) else {
                return false;
            };
            clients.close(&mut ledger, other, Closure::Stalled);
        }
        let Some(connection) = ledger.connections.get_mut(id) else {
            return false;
        };
        if connection.held == 0 {
            connection.since = Instant::now();
        }
        connection.held += more;
        ledger.bytes += more;
        self.bytes += more;
        true
    }

    /// The body is whole. From here on it waits for berth, so closing its connection would free nothing.
    pub fn begin_review(&mut self) {
        let mut ledger = self.client.clients.ledger.lock();
        if let Some(connection) = ledger.connections.get_mut(&self.client.id) {
            connection.held -= self.bytes;
            connection.in_review += 1;
            connection.has_sent_a_body = true;
            self.is_in_review = true;
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut ledger = self.client.clients.ledger.lock();
        match (
            ledger.connections.get_mut(&self.client.id),
            self.is_in_review,
        ) {
            (Some(connection), true) => connection.in_review -= 1,
            (Some(connection), false) => connection.held -= self.bytes,
            (None, true) => {}
            // They were given back with the connection.
            (None, false) => return,
        }
        ledger.bytes -= self.bytes;
    }
}
