//! Runs a kubeconfig's credential plugin.
//!
//! kube would run it three times for each client, which means three prompts. It would also let the plugin
//! read manifests that are piped in.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use crate::{manifest::Source, model::Timestamp};

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExecCredentialStatus {
    expiration_timestamp: Option<jiff::Timestamp>,
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

impl ExecCredentialStatus {
    /// Gives the user these credentials, and returns when they expire.
    pub fn apply_to(self, user: &mut AuthInfo) -> Option<Timestamp> {
        user.token = self.token.map(Into::into);
        if let (Some(certificate), Some(key)) = (self.client_certificate_data, self.client_key_data)
        {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        self.expiration_timestamp.map(jiff::Timestamp::as_second)
    }
}

/// The error never holds the plugin's output, which may be a secret.
pub async fn run(plugin: &ExecConfig) -> Result<ExecCredentialStatus, String> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let mut command = command_of(program, plugin);
    let finished = tokio::task::spawn_blocking(move || command.output()).await;
    let output = match finished.unwrap_or_else(|error| Err(error.into())) {
        Ok(output) => output,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let hint = plugin
                .install_hint
                .as_deref()
                .unwrap_or("Install it, or put it on your PATH.");
            let hint: Vec<_> = hint.split_whitespace().collect();
            return Err(format!(
                "the credential plugin {program} was not found. {}",
                hint.join(" ")
            ));
        }
        Err(error) => {
            return Err(format!(
                "the credential plugin {program} did not start: {error}"
            ));
        }
    };
    if !output.status.success() {
        return Err(format!(
            "the credential plugin {program} failed, with {}",
            output.status
        ));
    }
    parse(&output.stdout)
        .ok_or_else(|| format!("the credential plugin {program} printed no ExecCredential with a token or a certificate"))
}

fn command_of(program: &str, plugin: &ExecConfig) -> Command {
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten();
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(Stdio::inherit());
    for name in plugin.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    command
}

/// kubectl takes YAML as well as JSON.
fn parse(output: &[u8]) -> Option<ExecCredentialStatus> {
    let source = Source::of_cluster(String::new(), str::from_utf8(output).ok()?.into());
    let document = source.documents().next()?;
    let credential: ExecCredential = serde_json::from_str(document.json().ok()?).ok()?;
    let mut status = credential.status;
    status.token.take_if(|token| token.is_empty());
    status.client_key_data.take_if(|key| key.is_empty());
    (status.token.is_some() || status.client_key_data.is_some()).then_some(status)
}
