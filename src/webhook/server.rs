//! Accepts connections, and drains them on shutdown.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::Router;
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
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{Webhook, admin, routes};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// It also runs between requests, so it must outlast the 90 s for which the API server keeps an idle connection.
const HEADER_DEADLINE: Duration = Duration::from_mins(2);
const DRAIN_DEADLINE: Duration = Duration::from_secs(10);

pub struct Server {
    pub listener: TcpListener,
    pub admin_listener: TcpListener,
    pub tls: rustls::ServerConfig,
}

impl Server {
    pub async fn run(self, webhook: Webhook, stop: impl Future<Output = ()>) {
        let (webhook, acceptor) = (Arc::new(webhook), TlsAcceptor::from(Arc::new(self.tls)));
        let (reviews, admin) = (routes::router(webhook.clone()), admin::router(webhook.clone()));
        let connections = GracefulShutdown::new();
        let serve_reviews = accept(self.listener, |stream| {
            let (acceptor, router, watcher) = (acceptor.clone(), reviews.clone(), connections.watcher());
            // In a task of its own, or one slow handshake would hold up every other client.
            tokio::spawn(async move {
                match timeout(HANDSHAKE_DEADLINE, acceptor.accept(stream)).await {
                    Ok(Ok(stream)) => serve(stream, router, watcher).await,
                    Ok(Err(error)) => tracing::debug!(%error, "TLS handshake failed"),
                    Err(_) => tracing::debug!("TLS handshake timed out"),
                }
            });
        });
        let serve_admin = accept(self.admin_listener, |stream| {
            drop(tokio::spawn(serve(stream, admin.clone(), connections.watcher())));
        });
        tokio::select! {
            () = serve_reviews => {}
            () = serve_admin => {}
            () = stop => {}
        }
        webhook.draining.store(true, Ordering::Relaxed);
        if timeout(DRAIN_DEADLINE, connections.shutdown()).await.is_err() {
            tracing::warn!("closed connections that did not finish");
        }
    }
}

async fn accept(listener: TcpListener, mut each: impl FnMut(TcpStream)) {
    loop {
        match listener.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => each(stream),
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router, watcher: Watcher) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE);
    let connection = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    if let Err(error) = watcher.watch(connection).await {
        tracing::debug!(%error, "connection failed");
    }
}
