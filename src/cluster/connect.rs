//! Finds the cluster as kubectl does.

use std::{path::Path, time::Duration};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::Api;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig: {0}; mend it, or give --kubeconfig FILE or --cluster FILE")]
    Kubeconfig(String),
    #[error("cannot use this pod's service account: {0}")]
    InCluster(String),
}

/// Sends nothing yet.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<Api, ConnectError> {
    let unusable = |error: &dyn std::fmt::Display| {
        // A YAML error goes on to quote the file, which holds credentials.
        ConnectError::Kubeconfig(error.to_string().lines().next().unwrap_or_default().into())
    };
    let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let chosen = kubeconfig.is_some() || context.is_some() || is_set("KUBECONFIG");
    let mut config = match file {
        Err(_) if !chosen && is_set("KUBERNETES_SERVICE_HOST") => {
            Config::incluster().map_err(|error| ConnectError::InCluster(error.to_string()))?
        }
        file => {
            let options = KubeConfigOptions {
                context,
                ..KubeConfigOptions::default()
            };
            Config::from_custom_kubeconfig(file.map_err(|error| unusable(&error))?, &options)
                .await
                .map_err(|error| unusable(&error))?
        }
    };
    // berth retries by itself: a watch must learn of a failure at once, and not every write may be repeated.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    let server = config.cluster_url.to_string();
    Ok(Api {
        client: Client::try_from(config).map_err(|error| unusable(&error))?,
        server,
    })
}
