//! Which proxy leads to the API server, by the rules of Go's `http.ProxyFromEnvironment`.

use std::{env, net::IpAddr};

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use itertools::Itertools;

use super::ConnectError;

/// `configured` is the kubeconfig's `proxy-url`, which holds whatever the environment says.
pub fn choose(configured: Option<&str>, server: &Uri) -> Result<Option<Uri>, ConnectError> {
    let configured = configured.filter(|url| !url.is_empty()).map(String::from);
    let Some(written) = configured.or_else(|| from_environment(server)) else {
        return Ok(None);
    };
    let with_scheme = if written.contains("://") {
        written
    } else {
        format!("http://{written}")
    };
    let Ok(url) = with_scheme.parse::<Uri>() else {
        return Err(ConnectError::Proxy("its address is not a URL"));
    };
    if !matches!(
        url.scheme_str(),
        Some("http" | "https" | "socks5" | "socks5h")
    ) {
        return Err(ConnectError::Proxy(
            "its scheme is not http, https or socks5",
        ));
    }
    if with_scheme.starts_with("socks5") && with_scheme.contains('@') {
        return Err(ConnectError::Proxy(
            "berth cannot send a password to a SOCKS5 proxy",
        ));
    }
    Ok(Some(url))
}

fn from_environment(server: &Uri) -> Option<String> {
    let proxy = variable(&format!("{}_proxy", server.scheme_str()?))?;
    (!is_exempt(server, &variable("no_proxy").unwrap_or_default())).then_some(proxy)
}

fn variable(name: &str) -> Option<String> {
    let spellings = [name.to_uppercase(), name.into()].into_iter();
    spellings
        .filter_map(|name| env::var(name).ok())
        .find(|value| !value.is_empty())
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
    {
        return true;
    }
    // The matcher knows neither an entry with a port nor one that starts with `*.`.
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let mut entries = no_proxy.split(',').map(|entry| {
        let entry = entry.trim();
        let entry = entry.strip_suffix(&port).unwrap_or(entry);
        entry.strip_prefix("*.").unwrap_or(entry)
    });
    let matcher = Matcher::builder()
        .all("http://proxy")
        .no(entries.join(","))
        .build();
    no_proxy.trim() == "*" || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, expected) in [
            ("https://127.0.0.2:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost", "", true),
            ("https://api.example.com", "", false),
            ("https://api.example.com", "other.com,", false),
            ("https://api.example.com", "example.com,", true),
            ("https://api.example.com", "a, *.example.com", true),
            ("https://api.example.com:6443", "api.example.com:6443", true),
            ("https://api.example.com", "api.example.com:6443", false),
            ("https://10.1.2.3", ",10.0.0.0/8", true),
            ("https://10.1.2.3", "*", true),
        ] {
            assert_eq!(
                is_exempt(&server.parse().unwrap(), no_proxy),
                expected,
                "{server} {no_proxy}"
            );
        }
    }
}
