//! `berth serve`.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use clap::Args;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing_subscriber::EnvFilter;

use super::ExitStatus;
use crate::{
    cluster::{self, View},
    config::Config,
    load::{ClusterSource, SourceFlags, inputs, source},
    model::Detail,
    render::Printable,
    tls::{Files, Managed, Serving},
    webhook::{Server, Webhook, Workers},
};

const CONFIG_PERIOD: Duration = Duration::from_secs(1);

/// Run the admission webhook
#[derive(Args)]
#[command(
    after_help = "Example:\n  berth serve --listen 127.0.0.1:8443 --tls-cert tls.crt --tls-key tls.key"
)]
pub struct Serve {
    /// Where to serve /mutate and /validate over HTTPS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,

    /// Where to serve /healthz, /readyz and /metrics over plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    admin_listen: SocketAddr,

    /// berth's own namespace, which holds its Service and Secret, and where nothing is denied for fit
    #[arg(short, long, env = "POD_NAMESPACE", default_value = "berth")]
    namespace: String,

    /// How long to go on serving after SIGTERM, while the Service takes this replica out
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    drain_delay: Duration,

    #[command(flatten)]
    tls: Tls,

    #[command(flatten)]
    cluster: SourceFlags,
}

#[derive(Args)]
#[command(next_help_heading = "TLS")]
struct Tls {
    /// The serving certificate and its chain, as PEM; without it berth makes its own, in the Secret berth-tls
    #[arg(long = "tls-cert", value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,

    /// Its private key, as PEM
    #[arg(long = "tls-key", value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,

    /// How long a certificate that berth makes is valid; it is renewed halfway
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = duration, conflicts_with = "certificate")]
    cert_lifetime: Duration,

    /// Let in only clients with a certificate from this CA
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,

    /// And of those, only one with this common name
    #[arg(long, value_name = "NAME", requires = "client_ca")]
    client_name: Option<String>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|signed| signed.try_into().ok());
    parsed.ok_or("write hours, minutes or seconds, as in 720h or 5s")
}

impl Serve {
    pub(super) fn run(
        self,
        config: Config,
        config_file: Option<PathBuf>,
    ) -> anyhow::Result<ExitStatus> {
        // kube logs whole objects, with their environment, so only berth's own events are ever let out.
        let level = std::env::var("BERTH_LOG")
            .ok()
            .and_then(|level| level.parse().ok())
            .unwrap_or(tracing::Level::INFO);
        tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .with_env_filter(EnvFilter::new(format!("berth={level}")))
            .with_writer(|| Printable(io::stderr()))
            .init();
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(at = panic.location().map(ToString::to_string), "panicked");
        }));
        let (runtime, serving) = (
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
            Arc::new(Serving::default()),
        );
        let tls = serving.config(self.tls.client_ca.as_deref())?;
        if let (Some(certificate), Some(key)) = (self.tls.certificate.clone(), self.tls.key.clone())
        {
            let files = Files { certificate, key };
            files.load(&serving)?;
            runtime.spawn(files.follow(serving.clone()));
        }
        let view = self.view(&config, &serving)?;
        let webhook = Arc::new(Webhook::new(
            view,
            config,
            self.namespace.as_str().into(),
            serving,
        ));
        if let Some(file) = config_file.filter(|file| file.is_file()) {
            runtime.spawn(follow_config(file, webhook.clone()));
        }
        let workers = Workers::start()?;
        runtime.block_on(self.serve(webhook, tls, &workers))?;
        Ok(ExitStatus::Success)
    }

    /// All talk with the API server has a thread of its own, so that no review waits behind a page of a list.
    fn view(&self, config: &Config, serving: &Arc<Serving>) -> anyhow::Result<View> {
        let makes_certificate = self.tls.certificate.is_none();
        let (api, runtime) = match self.cluster.open()? {
            ClusterSource::Live(api, runtime) => (api, runtime),
            ClusterSource::Files(_) if makes_certificate => {
                bail!(
                    "with --cluster there is no Secret to keep a certificate in; give --tls-cert and --tls-key"
                )
            }
            ClusterSource::Files(paths) => {
                return Ok(View::of(source::read_files(paths, Detail::PodInfo)?));
            }
        };
        if !(Duration::from_secs(10)..=Duration::from_hours(87_600))
            .contains(&self.tls.cert_lifetime)
        {
            bail!("--cert-lifetime must be from 10s to 87600h");
        }
        let view = runtime.block_on(cluster::watch_all(&api, config));
        if makes_certificate {
            runtime.spawn(
                Managed {
                    api,
                    namespace: self.namespace.clone(),
                    name: "berth".into(),
                    lifetime: self.tls.cert_lifetime,
                }
                .maintain(serving.clone()),
            );
        }
        std::thread::Builder::new()
            .name("cluster".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(view)
    }

    async fn serve(
        self,
        webhook: Arc<Webhook>,
        tls: rustls::ServerConfig,
        workers: &Workers,
    ) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let bind = async |address| {
            TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}"))
        };
        let (listener, admin_listener) = (bind(self.listen).await?, bind(self.admin_listen).await?);
        tracing::info!(listen = %listener.local_addr()?, admin_listen = %admin_listener.local_addr()?, "serving");
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => self.drain_delay,
                _ = interrupt.recv() => Duration::ZERO,
            }
        };
        Server {
            listener,
            admin_listener,
            tls,
            workers: workers.handles(),
            client_name: self.tls.client_name,
        }
        .run(webhook, stop)
        .await;
        Ok(())
    }
}

/// A file that is being written can be valid and only half there, so a change counts once it is read twice.
async fn follow_config(file: PathBuf, webhook: Arc<Webhook>) {
    let mut last = None;
    loop {
        tokio::time::sleep(CONFIG_PERIOD).await;
        let read = inputs::config(Some(&file)).map_err(|error| error.to_string());
        match (&read, last.as_ref() == Some(&read)) {
            (Ok(config), true) if webhook.configure(config.clone()) => {
                tracing::info!("using a new configuration")
            }
            (Err(error), false) => tracing::error!(error, "kept the last good configuration"),
            _ => {}
        }
        last = Some(read);
    }
}
