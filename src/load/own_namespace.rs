//! The namespace in which berth runs.
//!
//! The webhook denies nothing for fit in its own namespace, and the commands must agree with it.
//! They find that namespace in berth's `ValidatingWebhookConfiguration`, which names the Service
//! behind the webhook. Many users may not read that object, so a failure is no error.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::{
    cluster::{Api, ApiError},
    wire::mutators::OWN_CONFIGURATION,
};

/// Where the released manifests install berth. It is assumed if the cluster does not tell.
pub const DEFAULT: &str = "berth";

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const KIND: &str = "ValidatingWebhookConfiguration";
const RESOURCE: &str = "validatingwebhookconfigurations";
/// How long a command waits for the lookup before it goes on without.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// A `ValidatingWebhookConfiguration`, cut down to the way to its Service.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ValidatingWebhookConfiguration {
    /// The items of a typed list have neither this nor `kind`.
    #[serde(skip_deserializing)]
    api_version: &'static str,
    #[serde(skip_deserializing)]
    kind: &'static str,
    metadata: ConfigurationMetadata,
    webhooks: Vec<ValidatingWebhook>,
}

#[derive(Deserialize, Serialize)]
struct ConfigurationMetadata {
    name: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ValidatingWebhook {
    client_config: WebhookClientConfig,
}

#[derive(Deserialize, Serialize)]
struct WebhookClientConfig {
    /// Absent for a webhook that is called by URL.
    service: Option<ServiceReference>,
}

#[derive(Deserialize, Serialize)]
struct ServiceReference {
    namespace: String,
}

impl ValidatingWebhookConfiguration {
    /// The object by which a snapshot records that berth runs in `namespace`.
    pub fn recording(namespace: String) -> Self {
        let service = Some(ServiceReference { namespace });
        Self {
            api_version: API_VERSION,
            kind: KIND,
            metadata: ConfigurationMetadata {
                name: OWN_CONFIGURATION.into(),
            },
            webhooks: vec![ValidatingWebhook {
                client_config: WebhookClientConfig { service },
            }],
        }
    }

    fn berth_namespace(self) -> Option<String> {
        if self.metadata.name != OWN_CONFIGURATION {
            return None;
        }
        self.webhooks
            .into_iter()
            .filter_map(|webhook| webhook.client_config.service)
            .map(|service| service.namespace)
            .find(|namespace| !namespace.is_empty())
    }
}

/// berth's namespace, if this object from a file is berth's webhook configuration.
pub fn in_object(kind: &str, json: &str) -> Option<String> {
    if kind != KIND {
        return None;
    }
    let configuration: ValidatingWebhookConfiguration = serde_json::from_str(json).ok()?;
    configuration.berth_namespace()
}

/// What is known of berth's namespace.
pub enum OwnNamespace {
    /// By `--berth-namespace`.
    Given(String),
    /// By berth's webhook configuration.
    Registered(String),
    NotInstalled,
    /// The user may not read the webhook configuration, or it names no Service.
    Hidden,
    /// The request failed, for this reason.
    Unanswered(String),
}

impl OwnNamespace {
    /// The flag overrides the cluster.
    pub async fn of_live_cluster(api: &Api, flag: Option<&str>) -> Self {
        if let Some(name) = flag {
            return Self::Given(name.into());
        }
        let path = format!("/apis/{API_VERSION}/{RESOURCE}/{OWN_CONFIGURATION}");
        match timeout(
            LOOKUP_TIMEOUT,
            api.get::<ValidatingWebhookConfiguration>(&path),
        )
        .await
        {
            Ok(Ok(Some(configuration))) => configuration
                .berth_namespace()
                .map_or(Self::Hidden, Self::Registered),
            Ok(Ok(None)) => Self::NotInstalled,
            Ok(Err(ApiError::Forbidden(_))) => Self::Hidden,
            Ok(Err(error)) => Self::Unanswered(error.to_string()),
            Err(_elapsed) => Self::Unanswered("the API server did not answer in time".into()),
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Given(name) | Self::Registered(name) => Some(name),
            Self::NotInstalled | Self::Hidden | Self::Unanswered(_) => None,
        }
    }

    pub fn or_default(&self) -> &str {
        self.name().unwrap_or(DEFAULT)
    }
}
