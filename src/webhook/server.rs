//! Accepts connections, and drains them on shutdown.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::Router;
use hyper::service::{Service, service_fn};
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
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{Webhook, admin, limits, routes};
use crate::tls;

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
        let (admin, never_drained) = (admin::router(webhook.clone()), GracefulShutdown::new());
        tokio::spawn(accept(self.admin_listener, vec![Handle::current()], move |stream| {
            serve(stream, admin.clone(), never_drained.watcher(), false)
        }));

        let (acceptor, reviews, connections) =
            (TlsAcceptor::from(Arc::new(self.tls)), routes::router(&webhook), GracefulShutdown::new());
        let serve_reviews = accept(self.listener, self.workers, |stream| {
            let (acceptor, router, watcher, client_name) =
                (acceptor.clone(), reviews.clone(), connections.watcher(), self.client_name.clone());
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
                serve(stream, router, watcher, is_http2).await;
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
        if timeout(limits::DEADLINE, connections.shutdown()).await.is_err() {
            tracing::warn!("closed connections that did not finish");
        }
    }
}

/// Each connection gets a task at once, or one slow handshake would hold up every other client.
async fn accept<Served: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    workers: Vec<Handle>,
    serve: impl Fn(TcpStream) -> Served,
) {
    let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
    for worker in workers.iter().cycle() {
        let moved = listener.accept().await.and_then(|(stream, _)| {
            stream.set_nodelay(true)?;
            let (stream, _within) = (stream.into_std()?, worker.enter());
            TcpStream::from_std(stream)
        });
        match (moved, places.clone().try_acquire_owned()) {
            (Ok(stream), Ok(place)) => {
                let served = serve(stream);
                worker.spawn(async move {
                    served.await;
                    drop(place);
                });
            }
            (Ok(_), Err(_)) => tracing::debug!("closed a connection that was one too many"),
            (Err(error), _) => {
                tracing::warn!(%error, "could not accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    watcher: Watcher,
    is_http2: bool,
) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(limits::READ_BUFFER);
    builder.http2().timer(TokioTimer::new()).max_concurrent_streams(limits::STREAMS_A_CONNECTION);
    let builder = if is_http2 { builder.http2_only() } else { builder.http1_only() };

    let (router, was_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|request| {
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
