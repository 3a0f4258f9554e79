//! The body of `berth serve`: starts the webhook's parts in order, and runs until a signal.

use std::{
    io,
    net::SocketAddr,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{
    net::TcpListener,
    runtime::{self, Runtime},
    signal::unix::{SignalKind, signal},
};
use tracing::Level;
use tracing_subscriber::EnvFilter;

use super::{
    Webhook, dry_run::DryRunner, namespaces::NamespaceReader, server::Server, workers::Workers,
};
use crate::{
    cluster::{self, Api, View},
    config::Config,
    index::Cluster,
    model::{KubeVersion, ViewDetail},
    render::Printable,
    tls::{CertificateFiles, CertificateManager, ServingCertificate},
};

const CONFIG_POLL_INTERVAL: Duration = Duration::from_secs(1);
const CERT_LIFETIMES: RangeInclusive<Duration> =
    Duration::from_secs(10)..=Duration::from_hours(87_600);

/// The settings of `berth serve`. Its flags describe them.
pub struct ServeOptions {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub namespace: String,
    pub drain_delay: Duration,
    /// Without these files, berth manages a certificate of its own, in a Secret.
    pub certificate_files: Option<CertificateFiles>,
    pub cert_lifetime: Duration,
    pub client_ca: Option<PathBuf>,
    pub client_name: Option<String>,
    pub kube_version: Option<KubeVersion>,
    pub config_file: Option<ReloadedConfig>,
}

/// A configuration file that is reloaded when it changes.
pub struct ReloadedConfig {
    pub path: PathBuf,
    pub read: fn(&Path) -> anyhow::Result<Config>,
}

/// Where the webhook's view of the cluster comes from.
pub enum ClusterAccess {
    /// An API server to watch, and the runtime in which its client was made.
    Live(Api, Runtime),
    /// Objects that were read from files, and never change.
    Snapshot(Box<Cluster>),
}

/// Runs the webhook until SIGTERM or SIGINT.
///
/// `open_cluster` is called once logging is set up and the TLS files have been checked.
pub fn serve(
    mut options: ServeOptions,
    config: Config,
    open_cluster: impl FnOnce() -> anyhow::Result<ClusterAccess>,
) -> anyhow::Result<()> {
    init_logging();
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;

    let certificate = Arc::new(ServingCertificate::default());
    let tls = certificate.server_config(options.client_ca.as_deref())?;
    if let Some(files) = &options.certificate_files {
        files.load(&certificate)?;
        runtime.spawn(files.clone().keep_reloading(certificate.clone()));
    }

    let mut dry_runner = None;
    let mut namespace_reader = None;
    let view = match open_cluster()? {
        ClusterAccess::Live(api, api_runtime) => {
            dry_runner = Some(DryRunner::new(api.clone(), api_runtime.handle().clone()));
            namespace_reader = Some(NamespaceReader {
                api: api.clone(),
                runtime: api_runtime.handle().clone(),
            });
            start_cluster_thread(api, api_runtime, &options, &config, &certificate)?
        }
        ClusterAccess::Snapshot(cluster) => View::new(*cluster),
    };
    let namespace = options.namespace.as_str().into();
    let webhook = Arc::new(Webhook {
        dry_runner,
        namespace_reader,
        ..Webhook::new(view, config, namespace, certificate)
    });
    if let Some(file) = options.config_file.take()
        && file.path.is_file()
    {
        runtime.spawn(keep_reloading_config(file, webhook.clone()));
    }

    if webhook.config.read().webhook_detail() == ViewDetail::Workloads {
        let webhook = webhook.clone();
        thread::spawn(move || webhook.keep_counting_workloads());
    }
    let workers = Workers::start()?;
    runtime.block_on(listen(options, webhook, tls, &workers))
}

/// Logs JSON to standard error, at the level that `BERTH_LOG` names.
fn init_logging() {
    let level = std::env::var("BERTH_LOG").unwrap_or_default();
    let level = level.parse().unwrap_or(Level::INFO);
    // Only berth's own events are logged, because kube logs whole objects with their environment.
    let filter = EnvFilter::new(format!("berth={level}"));
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_env_filter(filter)
        .with_writer(|| Printable(io::stderr()))
        .init();
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "panicked");
    }));
}

/// Starts the watchers, and the certificate manager if it is needed.
///
/// All requests to the API server run on this one thread, so that no review waits while a page of
/// a list is decoded.
fn start_cluster_thread(
    api: Api,
    runtime: Runtime,
    options: &ServeOptions,
    config: &Config,
    certificate: &Arc<ServingCertificate>,
) -> anyhow::Result<View> {
    ensure!(
        CERT_LIFETIMES.contains(&options.cert_lifetime),
        "--cert-lifetime must be from 10s to 87600h"
    );
    let view = runtime.block_on(cluster::watch_all(&api, config, options.kube_version));
    if options.certificate_files.is_none() {
        let manager = CertificateManager {
            api,
            namespace: options.namespace.clone(),
            name: "berth".into(),
            lifetime: options.cert_lifetime,
        };
        runtime.spawn(manager.run(certificate.clone()));
    }
    thread::Builder::new()
        .name("cluster".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(view)
}

/// Binds both ports, and serves them until a signal. Only SIGTERM is followed by the drain delay.
async fn listen(
    options: ServeOptions,
    webhook: Arc<Webhook>,
    tls: rustls::ServerConfig,
    workers: &Workers,
) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = bind(options.listen).await?;
    let admin_listener = bind(options.admin_listen).await?;
    tracing::info!(
        listen = %listener.local_addr()?,
        admin_listen = %admin_listener.local_addr()?,
        "serving"
    );
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => options.drain_delay,
            _ = interrupt.recv() => Duration::ZERO,
        }
    };
    let server = Server {
        listener,
        admin_listener,
        tls,
        workers: workers.handles(),
        client_name: options.client_name,
    };
    server.run(webhook, stop).await;
    Ok(())
}

async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))
}

/// Polls the configuration file for as long as the process runs.
///
/// A half-written file can still be valid, so a change is applied only once two reads agree. An
/// error that repeats is logged once.
async fn keep_reloading_config(file: ReloadedConfig, webhook: Arc<Webhook>) {
    let mut previous = None;
    loop {
        tokio::time::sleep(CONFIG_POLL_INTERVAL).await;
        let current = (file.read)(&file.path).map_err(|error| error.to_string());
        let is_repeat = previous.as_ref() == Some(&current);
        match &current {
            Ok(config) if is_repeat => {
                let has_changed = webhook.set_config(config.clone());
                if has_changed {
                    tracing::info!("using a new configuration");
                }
            }
            Err(error) if !is_repeat => tracing::error!(error, "kept the last good configuration"),
            Ok(_) | Err(_) => {}
        }
        previous = Some(current);
    }
}
