//! Finds the cluster as kubectl does: by a kubeconfig, or else by the pod's service account.

use std::{fmt::Display, path::Path, time::Duration};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::Api;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why no client could be made.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig: {0}; fix it, or give --kubeconfig FILE or --cluster FILE")]
    Kubeconfig(String),
    #[error("cannot use this pod's service account: {0}")]
    InCluster(String),
}

impl ConnectError {
    /// Keeps only the first line. A YAML error goes on to quote the file, which holds credentials.
    fn kubeconfig(error: impl Display) -> Self {
        let message = error.to_string();
        Self::Kubeconfig(message.lines().next().unwrap_or_default().into())
    }
}

/// Makes a client, without sending any request yet.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<Api, ConnectError> {
    let mut config = load_config(kubeconfig, context).await?;
    // berth does its own retries: a watcher must learn of a failure at once, and not every write
    // is safe to repeat.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let server = config.cluster_url.to_string();
    let client = Client::try_from(config).map_err(ConnectError::kubeconfig)?;
    Ok(Api { client, server })
}

async fn load_config(path: Option<&Path>, context: Option<String>) -> Result<Config, ConnectError> {
    let kubeconfig = match path {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    let is_explicit = path.is_some() || context.is_some() || is_env_set("KUBECONFIG");
    if kubeconfig.is_err() && !is_explicit && is_env_set("KUBERNETES_SERVICE_HOST") {
        return Config::incluster().map_err(|error| ConnectError::InCluster(error.to_string()));
    }
    let kubeconfig = kubeconfig.map_err(ConnectError::kubeconfig)?;
    let options = KubeConfigOptions {
        context,
        ..KubeConfigOptions::default()
    };
    Config::from_custom_kubeconfig(kubeconfig, &options)
        .await
        .map_err(ConnectError::kubeconfig)
}

fn is_env_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}
