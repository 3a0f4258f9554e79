//! Finds the cluster as kubectl does: by a kubeconfig, or else by the pod's service account.
//!
//! kube parses and merges the files, and makes the client. Where it differs from kubectl, berth steps in:
//! `kubeconfig` chooses the files and the context, `user` the credentials, and `proxy` the proxy. `exec` runs a credential plugin
//! once, and `keys` lets a client certificate be of X.509 version 1.

mod exec;
mod keys;
mod kubeconfig;
mod proxy;
mod user;

use std::{fmt::Display, path::PathBuf, time::Duration};

use kube::{Client, Config, config::ExecConfig};
use tokio::sync::Mutex;

use super::{Api, now};
use crate::model::Timestamp;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A plugin is not run again sooner than this, even if its credential has expired or is refused.
const MIN_CREDENTIAL_SECONDS: i64 = 10;

/// kubectl's flags of the same names.
#[derive(Default)]
pub struct ConnectOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub impersonate: Option<String>,
    pub impersonate_uid: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
}

/// Why no client could be made.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig: {0}; fix it, or give --kubeconfig FILE or --cluster FILE")]
    Kubeconfig(String),
    #[error("cannot use this pod's service account: {0}")]
    InCluster(String),
    #[error("cannot sign in: {0}")]
    Credentials(String),
    #[error(
        "cannot use the proxy: {0}; run kubectl proxy, and give --server http://127.0.0.1:8001"
    )]
    Proxy(&'static str),
}

impl ConnectError {
    /// Keeps only the first line. A YAML error goes on to quote the file, which holds credentials.
    fn kubeconfig(error: impl Display) -> Self {
        let message = error.to_string();
        Self::Kubeconfig(message.lines().next().unwrap_or_default().into())
    }
}

/// Makes a client, without sending any request yet.
pub async fn connect(options: ConnectOptions) -> Result<Api, ConnectError> {
    keys::install_crypto_provider();
    let mut config = kubeconfig::load(&options)?;
    // berth does its own retries: a watcher must learn of a failure at once, and not every write
    // is safe to repeat.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let connection = Connection::new(config);
    connection.client().await?;
    Ok(Api::new(connection, options.request_timeout))
}

/// A client, and what it takes to make another when its credentials expire.
pub struct Connection {
    pub config: Config,
    plugin: Option<ExecConfig>,
    current: Mutex<Option<SignedIn>>,
}

struct SignedIn {
    client: Client,
    renewable_from: Timestamp,
    expires: Option<Timestamp>,
}

impl Connection {
    pub fn new(mut config: Config) -> Self {
        // As for kubectl, credentials in the file win over a plugin.
        let user = &mut config.auth_info;
        let has_credentials =
            user.token.is_some() || user.token_file.is_some() || user.username.is_some();
        Self {
            plugin: user.exec.take().filter(|_| !has_credentials),
            config,
            current: Mutex::default(),
        }
    }

    /// A connection with a client that is ready.
    #[cfg(test)]
    pub fn of_client(client: Client) -> Self {
        let signed_in = SignedIn {
            client,
            renewable_from: 0,
            expires: None,
        };
        Self {
            current: Mutex::new(Some(signed_in)),
            ..Self::new(Config::new(http::Uri::default()))
        }
    }

    /// The lock makes requests that start together share one run of the plugin.
    pub async fn client(&self) -> Result<Client, ConnectError> {
        let mut current = self.current.lock().await;
        if let Some(signed_in) = current
            .as_ref()
            .filter(|signed_in| !signed_in.needs_renewal())
        {
            return Ok(signed_in.client.clone());
        }
        let mut config = self.config.clone();
        let mut expires = None;
        if let Some(plugin) = &self.plugin {
            let credential = exec::run(plugin).await.map_err(ConnectError::Credentials)?;
            expires = credential.apply_to(&mut config.auth_info);
        }
        user::check_token(&config.auth_info)?;
        let signed_in = SignedIn {
            client: Client::try_from(config).map_err(ConnectError::kubeconfig)?,
            renewable_from: now() + MIN_CREDENTIAL_SECONDS,
            expires,
        };
        Ok(current.insert(signed_in).client.clone())
    }

    /// After a 401: a plugin's credential may have expired without saying when it would.
    pub async fn expire_credential(&self) {
        if self.plugin.is_some()
            && let Some(signed_in) = &mut *self.current.lock().await
        {
            signed_in.expires = Some(now());
        }
    }
}

impl SignedIn {
    fn needs_renewal(&self) -> bool {
        self.expires
            .is_some_and(|expires| now() >= expires.max(self.renewable_from))
    }
}
