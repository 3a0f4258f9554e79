//! Accepts connections on both ports, serves HTTP on them, and drains them at shutdown.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::response::Response;
use http::Request;
use hyper::{
    body::Incoming,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto,
        graceful::{self, GracefulShutdown},
    },
    service::TowerToHyperService,
};
use rustls::ServerConnection;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    runtime::Handle,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{
    Webhook, admin,
    connections::{ConnectionHandle, ConnectionLimiter},
    limits, routes,
};
use crate::tls;

/// `EMFILE`, which has this number on every Unix.
const TOO_MANY_OPEN_FILES: i32 = 24;

/// The webhook's two ports, bound but not yet served.
pub struct Server {
    pub listener: TcpListener,
    pub admin_listener: TcpListener,
    pub tls: rustls::ServerConfig,
    /// The runtimes that serve the connections of `listener`.
    pub workers: Vec<Handle>,
    /// The common name that a client's certificate must have.
    pub client_name: Option<String>,
}

impl Server {
    /// Serves until `stop` completes, and then drains.
    ///
    /// `stop` gives the drain delay. For that long, the replica goes on serving but is not ready,
    /// while the Service takes it out of its endpoints.
    pub async fn run(self, webhook: Arc<Webhook>, stop: impl Future<Output = Duration>) {
        // Some container runtimes allow fewer open files than berth allows connections.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!(%error, "could not raise the limit on open files");
        }
        spawn_admin_server(self.admin_listener, &webhook);

        let acceptor = TlsAcceptor::from(Arc::new(self.tls));
        let shutdown = GracefulShutdown::new();
        let metrics = webhook.metrics.review_port.clone();
        let limiter = ConnectionLimiter::new(limits::MAX_CONNECTIONS, metrics);
        let serve_reviews = accept_loop(self.listener, limiter, self.workers, |stream, client| {
            let connection = HttpConnection {
                service: review_service(webhook.clone(), client),
                shutdown: shutdown.watcher(),
            };
            connection.serve_tls(stream, acceptor.clone(), self.client_name.clone())
        });
        let drain = async {
            let drain_delay = stop.await;
            webhook.start_draining();
            tracing::info!("draining");
            sleep(drain_delay).await;
        };
        tokio::select! {
            () = serve_reviews => {}
            () = drain => {}
        }
        if timeout(limits::CLIENT_TIMEOUT, shutdown.shutdown())
            .await
            .is_err()
        {
            tracing::warn!("closed connections that did not finish");
        }
    }
}

/// Serves the admin port on the current runtime. It is never drained, so that probes are answered
/// until the process exits.
fn spawn_admin_server(listener: TcpListener, webhook: &Arc<Webhook>) {
    let router = admin::router(webhook.clone());
    let unused_shutdown = GracefulShutdown::new();
    let metrics = webhook.metrics.admin_port.clone();
    let limiter = ConnectionLimiter::new(limits::MAX_ADMIN_CONNECTIONS, metrics);
    let serve = move |stream, _| {
        let connection = HttpConnection {
            service: TowerToHyperService::new(router.clone()),
            shutdown: unused_shutdown.watcher(),
        };
        connection.serve(stream, Protocol::Http1)
    };
    tokio::spawn(accept_loop(
        listener,
        limiter,
        vec![Handle::current()],
        serve,
    ));
}

/// Hands connections to the workers in turn.
///
/// Each connection gets its own task at once, or one slow handshake would hold up all the others.
async fn accept_loop<Serving: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    limiter: Arc<ConnectionLimiter>,
    workers: Vec<Handle>,
    serve: impl Fn(TcpStream, ConnectionHandle) -> Serving,
) {
    for worker in workers.iter().cycle() {
        let (stream, peer) = match accept_for(worker, &listener).await {
            Ok(accepted) => accepted,
            Err(error) => {
                recover_from_accept_error(error, &limiter).await;
                continue;
            }
        };
        let Some(permit) = limiter.try_acquire(peer) else {
            continue;
        };
        let serving = serve(stream, permit.client.clone());
        worker.spawn(async move {
            tokio::select! {
                biased;
                () = serving => {}
                () = permit.revoked() => {}
            }
        });
    }
}

/// Accepts a connection, and registers its socket with the worker's runtime.
async fn accept_for(
    worker: &Handle,
    listener: &TcpListener,
) -> io::Result<(TcpStream, SocketAddr)> {
    let (stream, peer) = listener.accept().await?;
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    let _in_worker = worker.enter();
    Ok((TcpStream::from_std(stream)?, peer))
}

async fn recover_from_accept_error(error: io::Error, limiter: &ConnectionLimiter) {
    if error.raw_os_error() == Some(TOO_MANY_OPEN_FILES) && limiter.close_idlest() {
        // The closed connection's task needs a moment to drop its socket.
        sleep(Duration::from_millis(1)).await;
    } else {
        tracing::warn!(%error, "could not accept a connection");
        sleep(Duration::from_millis(100)).await;
    }
}

#[derive(Clone, Copy)]
enum Protocol {
    Http1,
    Http2,
}

/// What answers the requests of a connection.
trait HttpService:
    Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send + 'static>
{
}

impl<S> HttpService for S where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send + 'static>
{
}

fn review_service(
    webhook: Arc<Webhook>,
    client: ConnectionHandle,
) -> impl HttpService + Send + Sync {
    // With one count for each connection, the workers do not contend for the webhook's.
    let shared = Arc::new((webhook, client));
    service_fn(move |request| {
        let shared = shared.clone();
        async move { Ok(routes::handle(&shared.0, request, &shared.1).await) }
    })
}

/// What is needed to serve one accepted connection.
struct HttpConnection<S> {
    service: S,
    shutdown: graceful::Watcher,
}

impl<S: HttpService> HttpConnection<S> {
    /// Does the TLS handshake, checks the client's name, and then serves HTTP.
    async fn serve_tls(
        self,
        stream: TcpStream,
        acceptor: TlsAcceptor,
        client_name: Option<String>,
    ) {
        let stream = match timeout(limits::CLIENT_TIMEOUT, acceptor.accept(stream)).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) => {
                tracing::debug!(%error, "TLS handshake failed");
                return;
            }
            Err(_elapsed) => {
                tracing::debug!("TLS handshake timed out");
                return;
            }
        };
        let (_, session) = stream.get_ref();
        if client_name.is_some() {
            let presented_name = peer_common_name(session);
            if presented_name != client_name {
                tracing::warn!(client = presented_name, "refused a client by its name");
                return;
            }
        }
        let protocol = match session.alpn_protocol() {
            Some(b"h2") => Protocol::Http2,
            _ => Protocol::Http1,
        };
        self.serve(stream, protocol).await;
    }

    /// Serves requests until the connection ends, is drained, or has been idle for too long.
    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        protocol: Protocol,
    ) {
        let builder = http_builder(protocol);
        let has_new_request = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_new_request.store(true, Ordering::Relaxed);
            self.service.call(request)
        });
        let connection = builder.serve_connection(TokioIo::new(stream), service);
        tokio::select! {
            biased;
            result = self.shutdown.watch(connection) => {
                if let Err(error) = result {
                    tracing::debug!(%error, "connection failed");
                }
            }
            () = wait_until_idle(&has_new_request) => {}
        }
    }
}

fn peer_common_name(session: &ServerConnection) -> Option<String> {
    tls::common_name(session.peer_certificates()?.first()?)
}

fn http_builder(protocol: Protocol) -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        .max_buf_size(limits::READ_BUFFER_BYTES as usize);
    builder
        .http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(limits::MAX_STREAMS_PER_CONNECTION)
        .initial_connection_window_size(limits::READ_BUFFER_BYTES);
    match protocol {
        Protocol::Http1 => builder.http1_only(),
        Protocol::Http2 => builder.http2_only(),
    }
}

/// Returns if the first request is late, or if a whole idle timeout passes without a request.
///
/// One timer for the connection costs less than a timer for the headers of each request.
async fn wait_until_idle(has_new_request: &AtomicBool) {
    sleep(limits::CLIENT_TIMEOUT).await;
    while has_new_request.swap(false, Ordering::Relaxed) {
        sleep(limits::IDLE_TIMEOUT).await;
    }
}
