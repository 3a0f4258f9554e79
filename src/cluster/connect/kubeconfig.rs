//! From the kubeconfig's files and the flags to a client's settings.

use std::{env, fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use kube::{
    Config,
    config::{AuthInfo, Cluster, Context, Kubeconfig},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::{ConnectError, ConnectOptions, proxy, user};
use crate::text::quoted;

pub fn load(options: &ConnectOptions) -> Result<Config, ConnectError> {
    let paths = match &options.kubeconfig {
        Some(path) => vec![path.clone()],
        None => default_paths(),
    };
    let mut merged = Kubeconfig::default();
    let is_given = options.kubeconfig.is_some();
    for path in paths.iter().filter(|path| is_given || path.exists()) {
        let mut next = Kubeconfig::read_from(path).map_err(ConnectError::kubeconfig)?;
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next).map_err(ConnectError::kubeconfig)?;
    }

    let context = match options.context.as_ref().or(merged.current_context.as_ref()) {
        Some(name) => context_named(name, &merged)?,
        None if options.server.is_some() => Context::default(),
        None if !is_given
            && env::var_os("KUBERNETES_SERVICE_HOST").is_some()
            && is_only_in_pod() =>
        {
            return Config::incluster().map_err(|error| ConnectError::InCluster(error.to_string()));
        }
        None => return Err(ConnectError::Kubeconfig(why_no_context(&paths))),
    };
    settings_of(context, &merged, options)
}

/// A `KUBECONFIG` that leads nowhere is a mistake, and no wish to use the pod's own account.
fn is_only_in_pod() -> bool {
    env::var_os("KUBECONFIG").is_none_or(|list| list.is_empty())
}

fn default_paths() -> Vec<PathBuf> {
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<_> = env::split_paths(&list).collect();
    paths.retain(|path| !path.as_os_str().is_empty());
    if paths.is_empty() {
        paths.extend(env::home_dir().map(|home| home.join(".kube/config")));
    }
    paths
}

fn why_no_context(paths: &[PathBuf]) -> String {
    match paths.first() {
        Some(first) if !paths.iter().any(|path| path.exists()) => {
            format!("{} does not exist", first.display())
        }
        _ => "it has no current-context, and there is no --context".into(),
    }
}

fn context_named(name: &str, kubeconfig: &Kubeconfig) -> Result<Context, ConnectError> {
    let mut contexts = kubeconfig.contexts.iter();
    let named = contexts.find(|named| named.name == name);
    let named = named.ok_or_else(|| missing("context", name))?;
    Ok(named.context.clone().unwrap_or_default())
}

fn missing(noun: &str, name: &str) -> ConnectError {
    ConnectError::Kubeconfig(format!("it has no {noun} named {}", quoted(name)))
}

/// kube's own conversion is not used, because it fails on a `NO_PROXY` that kubectl takes.
fn settings_of(
    context: Context,
    kubeconfig: &Kubeconfig,
    options: &ConnectOptions,
) -> Result<Config, ConnectError> {
    let mut clusters = kubeconfig.clusters.iter();
    let mut cluster = match clusters.find(|named| named.name == context.cluster) {
        Some(named) => named.cluster.clone().unwrap_or_default(),
        None if options.server.is_some() => Cluster::default(),
        None => return Err(missing("cluster", &context.cluster)),
    };
    cluster.server = options.server.clone().or(cluster.server);
    cluster
        .certificate_authority
        .take_if(|path| is_empty_path(path));
    let server = server_url(cluster.server.as_deref().unwrap_or_default())?;

    let user_name = options.user.as_ref().or(context.user.as_ref());
    let mut users = kubeconfig.auth_infos.iter();
    let mut user = match (
        users.find(|named| Some(&named.name) == user_name),
        &options.user,
    ) {
        (Some(named), _) => named.auth_info.clone().unwrap_or_default(),
        (None, Some(name)) => return Err(missing("user", name)),
        (None, None) => AuthInfo::default(),
    };
    if let Some(plugin) = user
        .exec
        .as_mut()
        .filter(|plugin| plugin.provide_cluster_info)
    {
        plugin.cluster = Some((&cluster).try_into().map_err(ConnectError::kubeconfig)?);
    }

    // As with kubectl, the credentials for one server do not go to another in plain text.
    if options.server.is_some() && server.scheme_str() == Some("http") {
        user = AuthInfo::default();
    }
    user::prepare(&mut user, options);

    let mut config = Config::new(server);
    config.proxy_url = proxy::choose(cluster.proxy_url.as_deref(), &config.cluster_url)?;
    config.root_cert = certificate_authorities(&cluster)?;
    config.accept_invalid_certs =
        options.insecure_skip_tls_verify || cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = cluster.tls_server_name.filter(|name| !name.is_empty());
    config.auth_info = user;
    if let Some(namespace) = context.namespace.filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace;
    }
    Ok(config)
}

/// kube joins each path to the kubeconfig's folder, so an empty one arrives as that folder.
pub fn is_empty_path(path: &str) -> bool {
    path.is_empty() || path.ends_with(std::path::is_separator)
}

fn server_url(written: &str) -> Result<Uri, ConnectError> {
    match written.parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("https" | "http")) => Ok(url),
        _ => Err(ConnectError::Kubeconfig(format!(
            "the server {} is not a URL that starts with https://",
            quoted(written)
        ))),
    }
}

fn certificate_authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, ConnectError> {
    let unreadable = |error: String| {
        ConnectError::Kubeconfig(format!("its certificate-authority cannot be read: {error}"))
    };
    let data = cluster
        .certificate_authority_data
        .as_ref()
        .filter(|data| !data.is_empty());
    let pem = match (data, &cluster.certificate_authority) {
        (Some(data), _) => {
            let data: String = data.split_whitespace().collect();
            BASE64_STANDARD
                .decode(data)
                .map_err(|error| unreadable(error.to_string()))?
        }
        (None, Some(path)) => {
            fs::read(path).map_err(|error| unreadable(format!("{path}: {error}")))?
        }
        (None, None) => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|parsed| match parsed {
        Ok(der) => Ok(der.to_vec()),
        Err(error) => Err(unreadable(error.to_string())),
    });
    certificates.collect::<Result<_, _>>().map(Some)
}
