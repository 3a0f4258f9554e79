//! `berth serve`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::ensure;
use clap::Args;

use super::ExitStatus;
use crate::{
    config::Config,
    load::{ClusterSource, SourceFlags, inputs, parse_duration, source},
    model::ViewDetail,
    tls::CertificateFiles,
    webhook::{self, ClusterAccess, ReloadedConfig, ServeOptions},
};

const EXAMPLE: &str = "\
Example:
  berth serve --listen 127.0.0.1:8443 --tls-cert tls.crt --tls-key tls.key";

/// Run the admission webhook
#[derive(Args)]
#[command(
    after_help = EXAMPLE
)]
pub struct ServeCommand {
    /// Where to serve /mutate and /validate over HTTPS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,

    /// Where to serve /healthz, /readyz and /metrics over plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    admin_listen: SocketAddr,

    /// berth's own namespace, which holds its Service and Secret, and where nothing is denied
    /// for fit
    #[arg(short, long, env = "POD_NAMESPACE", default_value = "berth")]
    namespace: String,

    /// How long to go on serving after SIGTERM, while the Service takes this replica out
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_duration)]
    drain_delay: Duration,

    #[command(flatten)]
    tls: TlsFlags,

    #[command(flatten)]
    cluster: SourceFlags,
}

#[derive(Args)]
#[command(next_help_heading = "TLS")]
struct TlsFlags {
    /// The serving certificate and its chain, as PEM; without it berth makes its own, in the Secret
    /// berth-tls
    #[arg(long = "tls-cert", value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,

    /// Its private key, as PEM
    #[arg(long = "tls-key", value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,

    /// How long a certificate that berth makes is valid; it is renewed halfway
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "8760h",
        value_parser = parse_duration,
        conflicts_with = "certificate"
    )]
    cert_lifetime: Duration,

    /// Let in only clients with a certificate from this CA
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,

    /// And of those, only one with this common name
    #[arg(long, value_name = "NAME", requires = "client_ca")]
    client_name: Option<String>,
}

impl ServeCommand {
    pub(super) fn run(
        self,
        config: Config,
        config_file: Option<PathBuf>,
    ) -> anyhow::Result<ExitStatus> {
        let options = ServeOptions {
            listen: self.listen,
            admin_listen: self.admin_listen,
            namespace: self.namespace.clone(),
            drain_delay: self.drain_delay,
            certificate_files: self.tls.certificate_files(),
            cert_lifetime: self.tls.cert_lifetime,
            client_ca: self.tls.client_ca.clone(),
            client_name: self.tls.client_name.clone(),
            kube_version: self.cluster.version.kube_version,
            config_file: config_file.map(reloadable),
        };
        let detail = config.webhook_detail();
        webhook::serve(options, config, || self.open_cluster(detail))?;
        Ok(ExitStatus::Success)
    }

    fn open_cluster(&self, detail: ViewDetail) -> anyhow::Result<ClusterAccess> {
        match self.cluster.open()? {
            ClusterSource::Live(api, runtime) => Ok(ClusterAccess::Live(api, runtime)),
            ClusterSource::Files(paths) => {
                ensure!(
                    self.tls.certificate.is_some(),
                    "with --cluster there is no Secret to keep a certificate in; \
                     give --tls-cert and --tls-key"
                );
                let cluster = source::read_files(paths, detail, self.cluster.version.kube_version)?;
                Ok(ClusterAccess::Snapshot(cluster.into()))
            }
        }
    }
}

impl TlsFlags {
    fn certificate_files(&self) -> Option<CertificateFiles> {
        Some(CertificateFiles {
            certificate: self.certificate.clone()?,
            key: self.key.clone()?,
        })
    }
}

fn reloadable(path: PathBuf) -> ReloadedConfig {
    ReloadedConfig {
        path,
        read: inputs::config,
    }
}
