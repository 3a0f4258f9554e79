//! `berth serve`.

use std::{io, net::SocketAddr, path::PathBuf};

use anyhow::Context;
use clap::Args;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing_subscriber::EnvFilter;

use super::{Status, source::ClusterSource};
use crate::{
    cluster::{self, View},
    model::Config,
    webhook::{Server, Webhook, tls},
};

/// Run the admission webhook
#[derive(Args)]
#[command(after_help = "Example:\n  berth serve --listen 127.0.0.1:8443 --tls-cert tls.crt --tls-key tls.key")]
pub struct Serve {
    /// Where to serve /mutate and /validate over HTTPS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,

    /// Where to serve /healthz, /readyz and /metrics over plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    admin_listen: SocketAddr,

    /// The serving certificate and its chain, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: PathBuf,

    /// Its private key, as PEM
    #[arg(long, value_name = "FILE")]
    tls_key: PathBuf,

    /// berth's own namespace, where nothing is denied for fit
    #[arg(short, long, env = "POD_NAMESPACE", default_value = "berth")]
    namespace: String,

    #[command(flatten)]
    cluster: ClusterSource,
}

impl Serve {
    pub(super) fn run(self, config: Config) -> anyhow::Result<Status> {
        let filter = EnvFilter::try_from_env("BERTH_LOG").unwrap_or_else(|_| EnvFilter::new("berth=info"));
        tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).with_writer(io::stderr).init();
        tokio::runtime::Runtime::new()?.block_on(self.serve(config))?;
        Ok(Status::Clean)
    }

    async fn serve(self, config: Config) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let tls = tls::from_files(&self.tls_cert, &self.tls_key)?;
        let view = self.view(&config).await?;
        let bind =
            async |address| TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"));
        let server = Server { listener: bind(self.listen).await?, admin_listener: bind(self.admin_listen).await?, tls };
        tracing::info!(listen = %server.listener.local_addr()?, admin_listen = %server.admin_listener.local_addr()?, "serving");
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        server.run(Webhook::new(view, config, self.namespace.into()), stop).await;
        Ok(())
    }

    async fn view(&self, config: &Config) -> anyhow::Result<View> {
        if !self.cluster.is_live() {
            return Ok(View::of(self.cluster.read_files()?));
        }
        let kinds = cluster::kinds(config);
        let (api, view) = (self.cluster.connect().await?, View::awaiting(&kinds));
        for kind in kinds {
            tokio::spawn(cluster::watch(api.clone(), kind, view.clone()));
        }
        Ok(view)
    }
}
