//! Accepts connections, and drains them on shutdown.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::Router;
use http::Request;
use hyper::{
    body::Incoming,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto,
        graceful::{GracefulShutdown, Watcher},
    },
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    runtime::Handle,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{
    Webhook, admin,
    clients::{Client, Clients},
    limits, routes,
};
use crate::tls;

/// `EMFILE`, on every Unix.
const TOO_MANY_OPEN_FILES: i32 = 24;

pub struct Server {
    pub listener: TcpListener,
    pub admin_listener: TcpListener,
    pub tls: rustls::ServerConfig,
    pub workers: Vec<Handle>,
    /// The common name that a client's certificate must have.
    pub client_name: Option<String>,
}

impl Server {
    /// `stop` gives the time for which to go on serving, unready, while the Service takes this replica out.
    pub async fn run(self, webhook: Arc<Webhook>, stop: impl Future<Output = Duration>) {
        // Some container runtimes allow fewer open files than there are places for connections.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!(%error, "could not raise the limit on open files");
        }
        let (admin, never_drained) = (admin::router(webhook.clone()), GracefulShutdown::new());
        let admin_clients = Clients::new(
            limits::ADMIN_CONNECTIONS,
            webhook.metrics.admin_port.clone(),
        );
        tokio::spawn(accept(
            self.admin_listener,
            admin_clients,
            vec![Handle::current()],
            move |stream, client| {
                serve(
                    stream,
                    client,
                    admin.clone(),
                    never_drained.watcher(),
                    false,
                )
            },
        ));

        let (acceptor, reviews, connections) = (
            TlsAcceptor::from(Arc::new(self.tls)),
            routes::router(&webhook),
            GracefulShutdown::new(),
        );
        let clients = Clients::new(limits::CONNECTIONS, webhook.metrics.review_port.clone());
        let serve_reviews = accept(self.listener, clients, self.workers, |stream, client| {
            let (acceptor, router, watcher, client_name) = (
                acceptor.clone(),
                reviews.clone(),
                connections.watcher(),
                self.client_name.clone(),
            );
            async move {
                let stream = match timeout(limits::DEADLINE, acceptor.accept(stream)).await {
                    Ok(Ok(stream)) => stream,
                    Ok(Err(error)) => return tracing::debug!(%error, "TLS handshake failed"),
                    Err(_) => return tracing::debug!("TLS handshake timed out"),
                };
                let (_, session) = stream.get_ref();
                let presented = || tls::common_name(session.peer_certificates()?.first()?);
                if client_name.is_some() && presented() != client_name {
                    return tracing::warn!(client = presented(), "refused a client by its name");
                }
                let is_http2 = session.alpn_protocol() == Some(b"h2");
                serve(stream, client, router, watcher, is_http2).await;
            }
        });
        let drain = async {
            let delay = stop.await;
            webhook.draining.store(true, Ordering::Relaxed);
            tracing::info!("draining");
            sleep(delay).await;
        };
        tokio::select! {
            () = serve_reviews => {}
            () = drain => {}
        }
        if timeout(limits::DEADLINE, connections.shutdown())
            .await
            .is_err()
        {
            tracing::warn!("closed connections that did not finish");
        }
    }
}

/// Each connection gets a task at once, or one slow handshake would hold up every other client.
async fn accept<Served: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    clients: Arc<Clients>,
    workers: Vec<Handle>,
    serve: impl Fn(TcpStream, Client) -> Served,
) {
    for worker in workers.iter().cycle() {
        let moved = listener.accept().await.and_then(|(stream, peer)| {
            stream.set_nodelay(true)?;
            let (stream, _within) = (stream.into_std()?, worker.enter());
            Ok((TcpStream::from_std(stream)?, peer))
        });
        match moved {
            Ok((stream, peer)) => {
                let Some(place) = clients.admit(peer) else {
                    continue;
                };
                let served = serve(stream, place.client.clone());
                worker.spawn(async move {
                    tokio::select! {
                        biased;
                        () = served => {}
                        () = place.lost() => {}
                    }
                });
            }
            Err(error)
                if error.raw_os_error() == Some(TOO_MANY_OPEN_FILES) && clients.close_idlest() =>
            {
                sleep(Duration::from_millis(1)).await;
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    client: Client,
    router: Router,
    watcher: Watcher,
    is_http2: bool,
) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(limits::READ_BUFFER as usize);
    builder
        .http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(limits::STREAMS_A_CONNECTION);
    builder
        .http2()
        .initial_connection_window_size(limits::READ_BUFFER);
    let builder = if is_http2 {
        builder.http2_only()
    } else {
        builder.http1_only()
    };

    let (router, was_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(client.clone());
        was_asked.store(true, Ordering::Relaxed);
        router.call(request)
    });
    // One timer for the connection costs less than one for the headers of each request.
    let falls_silent = async {
        sleep(limits::DEADLINE).await;
        while was_asked.swap(false, Ordering::Relaxed) {
            sleep(limits::IDLE).await;
        }
    };
    tokio::select! {
        biased;
        served = watcher.watch(builder.serve_connection(TokioIo::new(stream), service)) => drop(served.inspect_err(|error| tracing::debug!(%error, "connection failed"))),
        () = falls_silent => {}
    }
}
