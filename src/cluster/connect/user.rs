//! A kubeconfig's user, as kubectl reads it.

use std::fs;

use kube::config::AuthInfo;
use secrecy::{ExposeSecret, SecretString};

use super::{ConnectError, ConnectOptions, kubeconfig::is_empty_path};

/// Applies the flags, and settles which of the user's credentials count.
pub fn prepare(user: &mut AuthInfo, options: &ConnectOptions) {
    drop_empty_fields(user);
    if let Some(token) = &options.token {
        user.token = Some(token.as_str().into());
        user.token_file = None;
    }
    // The file wins over `token`. kube reads it again as it changes, but would send its new line too.
    if let Some(Ok(text)) = user.token_file.as_ref().map(fs::read_to_string) {
        user.token = text
            .contains(char::is_whitespace)
            .then(|| text.trim().into());
    }
    user.impersonate = options.impersonate.clone().or(user.impersonate.take());
    user.impersonate_uid = options
        .impersonate_uid
        .clone()
        .or(user.impersonate_uid.take());
    if !options.impersonate_groups.is_empty() {
        user.impersonate_groups = Some(options.impersonate_groups.clone());
    }
}

/// In Go, an empty string is the same as none.
fn drop_empty_fields(user: &mut AuthInfo) {
    for path in [
        &mut user.token_file,
        &mut user.client_certificate,
        &mut user.client_key,
    ] {
        path.take_if(|path| is_empty_path(path));
    }
    for text in [
        &mut user.username,
        &mut user.client_certificate_data,
        &mut user.impersonate,
    ] {
        text.take_if(|text| text.is_empty());
    }
    for secret in [&mut user.token, &mut user.client_key_data] {
        secret.take_if(|secret| secret.expose_secret().is_empty());
    }
}

/// kube panics on a token that cannot be a header's value.
pub fn check_token(user: &AuthInfo) -> Result<(), ConnectError> {
    let of_provider = user
        .auth_provider
        .iter()
        .filter_map(|provider| provider.config.get("id-token"));
    let own = user.token.iter().map(SecretString::expose_secret);
    if own
        .chain(of_provider.map(String::as_str))
        .any(|token| token.contains(char::is_control))
    {
        let why = "the token has a new line or another control character in it; remove that";
        return Err(ConnectError::Credentials(why.into()));
    }
    Ok(())
}
