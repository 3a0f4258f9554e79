//! berth's own certificate. All replicas share it through a Secret, and publish its CA in the
//! webhooks' `caBundle`.
//!
//! There is no leader. Every write carries the `resourceVersion` that was read, so when replicas
//! act at the same time, one wins, and the others get a conflict and adopt its result.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::{Value, json};

use super::{
    ServingCertificate,
    renewal::{CertificateSpec, SERVED, SecretData},
};
use crate::cluster::{Api, ApiError, now};

const RESYNC_INTERVAL: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// A certificate with a very short lifetime is still reconciled this many times in its life.
const MIN_RECONCILES_PER_LIFETIME: u32 = 40;

const WEBHOOK_RESOURCES: [&str; 2] = [
    "mutatingwebhookconfigurations",
    "validatingwebhookconfigurations",
];

/// The controller that issues, renews and publishes berth's self-signed certificate.
pub struct CertificateManager {
    pub api: Api,
    pub namespace: String,
    /// The name of the Service and of both webhook configurations. The Secret is `NAME-tls`.
    pub name: String,
    pub lifetime: Duration,
}

impl CertificateManager {
    /// Reconciles for as long as the process runs. An error that repeats is logged once.
    pub async fn run(self, serving: Arc<ServingCertificate>) {
        let spec = CertificateSpec {
            host: format!("{}.{}.svc", self.name, self.namespace),
            lifetime_seconds: i64::try_from(self.lifetime.as_secs()).unwrap_or(i64::MAX),
        };
        let mut last_seen = SecretData::default();
        let mut last_error = None;
        loop {
            let result = self.reconcile(&spec, &mut last_seen, &serving).await;
            let error = match &result {
                // A conflict only means that another replica was first.
                Ok(()) | Err(ApiError::Conflict) => None,
                Err(error) => Some(error.to_string()),
            };
            if error.is_some() && error != last_error {
                tracing::error!(
                    error,
                    "cannot keep the certificate; check berth's RBAC, \
                     or give --tls-cert and --tls-key"
                );
            }
            last_error = error;
            let interval = match result {
                Ok(()) => RESYNC_INTERVAL,
                Err(_) => RETRY_INTERVAL,
            };
            tokio::time::sleep(interval.min(self.lifetime / MIN_RECONCILES_PER_LIFETIME)).await;
        }
    }

    /// Updates the Secret, then the webhooks' `caBundle`, and then the certificate being served.
    async fn reconcile(
        &self,
        spec: &CertificateSpec,
        last_seen: &mut SecretData,
        serving: &ServingCertificate,
    ) -> Result<(), ApiError> {
        // These are read before the Secret, so that an old bundle can never overwrite a newer one.
        let configurations = self.get_webhook_configurations().await?;
        let data = self
            .reconcile_secret(spec, last_seen, &configurations)
            .await?;
        last_seen.clone_from(&data);

        for configuration in &configurations {
            if let Some(patch) = configuration.ca_bundle_patch(data.bundle()) {
                self.api
                    .write(Method::PATCH, &configuration.path, &patch)
                    .await?;
            }
        }
        if let Some(pair) = data.pair(SERVED, spec, now()) {
            serving.set(pair);
        }
        // The configurations may be applied a moment after the pods start, so retry soon.
        if configurations.len() < WEBHOOK_RESOURCES.len() {
            let message = format!("a webhook configuration named {} is missing", self.name);
            return Err(ApiError::Other(message));
        }
        Ok(())
    }

    /// Those of berth's two webhook configurations that exist.
    async fn get_webhook_configurations(&self) -> Result<Vec<WebhookConfiguration>, ApiError> {
        let mut configurations = Vec::new();
        for resource in WEBHOOK_RESOURCES {
            let path = format!(
                "/apis/admissionregistration.k8s.io/v1/{resource}/{}",
                self.name
            );
            if let Some(object) = self.api.get(&path).await? {
                configurations.push(WebhookConfiguration { path, object });
            }
        }
        Ok(configurations)
    }

    /// Brings the Secret up to date, and returns the data that it now holds.
    async fn reconcile_secret(
        &self,
        spec: &CertificateSpec,
        last_seen: &SecretData,
        configurations: &[WebhookConfiguration],
    ) -> Result<SecretData, ApiError> {
        let secret: Option<Secret> = self.api.get(&self.secret_path()).await?;
        let current = secret.as_ref().map(data_of);

        // A deleted Secret is put back as it was, so that no replica is left serving a pair that
        // the API server no longer trusts.
        let mut desired = current.as_ref().unwrap_or(last_seen).clone();
        let is_damaged = current.is_some() && desired.pair(SERVED, spec, now()).is_none();
        let published_bundles: Vec<_> = configurations
            .iter()
            .flat_map(WebhookConfiguration::ca_bundles)
            .collect();
        desired.recover(last_seen, &published_bundles, spec, now());
        let is_published = configurations
            .iter()
            .all(|configuration| configuration.ca_bundle_patch(desired.bundle()).is_none());
        desired
            .advance(spec, now(), is_published)
            .map_err(|error| ApiError::Other(error.to_string()))?;

        if current.as_ref() != Some(&desired) {
            self.write_secret(secret, &desired).await?;
            if is_damaged {
                tracing::warn!(
                    "repaired the Secret, which had no valid pair that its ca.crt trusts"
                );
            }
        }
        Ok(desired)
    }

    /// Updates `existing` at the `resourceVersion` that was read, or creates the Secret.
    async fn write_secret(
        &self,
        existing: Option<Secret>,
        data: &SecretData,
    ) -> Result<(), ApiError> {
        let (method, path) = match existing {
            Some(_) => (Method::PUT, self.secret_path()),
            None => (Method::POST, self.secrets_path()),
        };
        let mut secret = existing.unwrap_or_else(|| Secret {
            type_: Some("kubernetes.io/tls".into()),
            ..Secret::default()
        });
        secret.metadata.name = Some(self.secret_name());
        let mut encoded = BTreeMap::new();
        for (key, bytes) in &data.0 {
            encoded.insert(key.clone(), ByteString(bytes.clone()));
        }
        secret.data = Some(encoded);
        self.api.write(method, &path, &json!(secret)).await
    }

    fn secret_name(&self) -> String {
        format!("{}-tls", self.name)
    }

    fn secrets_path(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", self.namespace)
    }

    fn secret_path(&self) -> String {
        format!("{}/{}", self.secrets_path(), self.secret_name())
    }
}

fn data_of(secret: &Secret) -> SecretData {
    let mut data = BTreeMap::new();
    for (key, ByteString(bytes)) in secret.data.iter().flatten() {
        data.insert(key.clone(), bytes.clone());
    }
    SecretData(data)
}

/// A mutating or a validating webhook configuration, as it was read.
struct WebhookConfiguration {
    path: String,
    object: Value,
}

impl WebhookConfiguration {
    fn webhooks(&self) -> &[Value] {
        self.object["webhooks"]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    /// Each webhook's `caBundle` as PEM, which is what the API server trusts now.
    fn ca_bundles(&self) -> Vec<Vec<u8>> {
        let mut bundles = Vec::new();
        for webhook in self.webhooks() {
            if let Some(encoded) = webhook["clientConfig"]["caBundle"].as_str()
                && let Ok(bundle) = BASE64_STANDARD.decode(encoded)
            {
                bundles.push(bundle);
            }
        }
        bundles
    }

    /// The JSON Patch that gives `bundle` to each webhook, or `None` if all of them have it.
    fn ca_bundle_patch(&self, bundle: &[u8]) -> Option<Value> {
        let encoded = BASE64_STANDARD.encode(bundle);
        let mut operations = Vec::new();
        for (index, webhook) in self.webhooks().iter().enumerate() {
            if webhook["clientConfig"]["caBundle"] != encoded {
                let path = format!("/webhooks/{index}/clientConfig/caBundle");
                operations.push(json!({"op": "add", "path": path, "value": encoded}));
            }
        }
        if operations.is_empty() {
            return None;
        }
        // This makes the patch fail with a conflict if the object has changed since it was read.
        operations.push(json!({
            "op": "replace",
            "path": "/metadata/resourceVersion",
            "value": self.object["metadata"]["resourceVersion"],
        }));
        Some(operations.into())
    }
}
