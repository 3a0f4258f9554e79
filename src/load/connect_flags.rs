//! kubectl's flags for reaching a cluster.

use std::{ffi::OsString, time::Duration};

use clap::Args;
use jiff::SignedDuration;

use crate::cluster::ConnectOptions;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ConnectFlags {
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<OsString>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig's user to use
    #[arg(long, value_name = "NAME")]
    user: Option<String>,

    /// The API server's address, in place of the context's
    #[arg(short, long, value_name = "URL")]
    server: Option<String>,

    /// A bearer token, in place of the user's
    #[arg(long)]
    token: Option<String>,

    /// Do not verify the API server's certificate
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,

    /// A user to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,

    /// A group to impersonate; repeat for more
    #[arg(long = "as-group", value_name = "GROUP")]
    impersonate_groups: Vec<String>,

    /// A uid to impersonate
    #[arg(long = "as-uid", value_name = "UID")]
    impersonate_uid: Option<String>,

    /// How long to wait for each answer, such as 30s; 0 leaves that to berth
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    request_timeout: Option<Duration>,
}

impl ConnectFlags {
    pub fn names_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.server.is_some()
    }

    /// As for kubectl, an empty flag is the same as none.
    pub fn options(&self) -> ConnectOptions {
        let non_empty = |flag: &Option<String>| flag.clone().filter(|text| !text.is_empty());
        ConnectOptions {
            kubeconfig: self
                .kubeconfig
                .as_ref()
                .filter(|path| !path.is_empty())
                .map(Into::into),
            context: non_empty(&self.context),
            user: non_empty(&self.user),
            server: non_empty(&self.server),
            token: non_empty(&self.token),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify == Some(true),
            impersonate: non_empty(&self.impersonate),
            impersonate_uid: non_empty(&self.impersonate_uid),
            impersonate_groups: self.impersonate_groups.clone(),
            request_timeout: self.request_timeout.filter(|timeout| !timeout.is_zero()),
        }
    }
}

/// As for kubectl, a bare number is seconds.
fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => parse_duration(text),
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    if let Ok(signed) = text.parse::<SignedDuration>()
        && let Ok(duration) = signed.try_into()
    {
        Ok(duration)
    } else {
        Err("write hours, minutes or seconds, as in 720h or 5s")
    }
}
