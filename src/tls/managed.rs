//! berth's own certificate: kept in a Secret that all replicas share, and published in the webhooks' `caBundle`.
//!
//! Every write names the version that it read, so of replicas that act together one wins and the others follow it.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::{Value, json};

use super::{
    Serving,
    renewal::{Policy, SERVED, Stored},
};
use crate::cluster::{Api, ApiError, now};

const LONGEST_PERIOD: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(500);

pub struct Managed {
    pub api: Api,
    pub namespace: String,
    /// Of the Service and of both webhook configurations. The Secret's is this with `-tls`.
    pub name: String,
    pub lifetime: Duration,
}

impl Managed {
    pub async fn maintain(self, serving: Arc<Serving>) {
        let lifetime = i64::try_from(self.lifetime.as_secs()).unwrap_or(i64::MAX);
        let policy = Policy {
            host: format!("{}.{}.svc", self.name, self.namespace),
            lifetime,
        };
        let (mut last, mut reported) = (Stored::default(), None);
        loop {
            let outcome = self.reconcile(&policy, &mut last, &serving).await;
            let error = outcome
                .as_ref()
                .err()
                .filter(|error| !matches!(error, ApiError::Conflict))
                .map(ToString::to_string);
            if error.is_some() && error != reported {
                tracing::error!(
                    error,
                    "cannot keep the certificate; check berth's RBAC, or give --tls-cert and --tls-key"
                );
            }
            reported = error;
            tokio::time::sleep((self.lifetime / 40).min(if outcome.is_ok() {
                LONGEST_PERIOD
            } else {
                RETRY
            }))
            .await;
        }
    }

    async fn reconcile(
        &self,
        policy: &Policy,
        last: &mut Stored,
        serving: &Serving,
    ) -> Result<(), ApiError> {
        // Read before the Secret, so that a bundle which is out of date can never be written over a newer one.
        let mut configurations = Vec::new();
        for kind in ["mutating", "validating"] {
            let path = format!(
                "/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/{}",
                self.name
            );
            configurations.extend(
                self.api
                    .get::<Value>(&path)
                    .await?
                    .map(|found| (path, found)),
            );
        }
        let (secrets, name) = (
            format!("/api/v1/namespaces/{}/secrets", self.namespace),
            format!("{}-tls", self.name),
        );
        let secret = self.api.get::<Secret>(&format!("{secrets}/{name}")).await?;
        let found = secret.as_ref().map(|secret| {
            Stored(
                secret
                    .data
                    .iter()
                    .flatten()
                    .map(|(key, bytes)| (key.clone(), bytes.0.clone()))
                    .collect(),
            )
        });

        // A Secret that was deleted is put back as it was, so that no replica is left with a pair that nobody trusts.
        let mut stored = found.clone().unwrap_or_else(|| last.clone());
        let is_unusable = found.is_some() && stored.pair(SERVED, policy, now()).is_none();
        let published: Vec<_> = configurations
            .iter()
            .flat_map(|(_, configuration)| bundles(configuration))
            .collect();
        stored.recover(last, &published, policy, now());
        let is_published = configurations
            .iter()
            .all(|(_, configuration)| publication(configuration, &stored).is_none());
        stored
            .step(policy, now(), is_published)
            .map_err(|error| ApiError::Other(error.to_string()))?;
        if found.as_ref() != Some(&stored) {
            let (method, path) = if secret.is_some() {
                (Method::PUT, format!("{secrets}/{name}"))
            } else {
                (Method::POST, secrets)
            };
            let mut secret = secret.unwrap_or_else(|| Secret {
                type_: Some("kubernetes.io/tls".into()),
                ..Secret::default()
            });
            secret.metadata.name = Some(name);
            secret.data = Some(
                stored
                    .0
                    .iter()
                    .map(|(key, bytes)| (key.clone(), ByteString(bytes.clone())))
                    .collect(),
            );
            self.api.write(method, &path, &json!(secret)).await?;
            if is_unusable {
                tracing::warn!(
                    "repaired the Secret, which had no valid pair that its ca.crt trusts"
                );
            }
        }
        last.clone_from(&stored);

        for (path, configuration) in &configurations {
            if let Some(patch) = publication(configuration, &stored) {
                self.api.write(Method::PATCH, path, &patch).await?;
            }
        }
        if let Some(pair) = stored.pair(SERVED, policy, now()) {
            serving.set(pair);
        }
        // The webhooks may be applied a moment after the pods start.
        if configurations.len() < 2 {
            Err(ApiError::Other(format!(
                "a webhook configuration named {} is missing",
                self.name
            )))
        } else {
            Ok(())
        }
    }
}

/// What the API server trusts now, for each webhook.
fn bundles(configuration: &Value) -> impl Iterator<Item = Vec<u8>> {
    let webhooks = configuration["webhooks"].as_array().into_iter().flatten();
    webhooks.filter_map(|webhook| {
        BASE64_STANDARD
            .decode(webhook["clientConfig"]["caBundle"].as_str()?)
            .ok()
    })
}

/// The JSON Patch that gives each webhook the bundle, unless all have it.
fn publication(configuration: &Value, stored: &Stored) -> Option<Value> {
    let bundle = BASE64_STANDARD.encode(stored.bundle());
    let lacking = configuration["webhooks"]
        .as_array()?
        .iter()
        .enumerate()
        .filter(|(_, webhook)| webhook["clientConfig"]["caBundle"] != bundle);
    let mut patch: Vec<_> = lacking.map(|(index, _)| json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/caBundle"), "value": bundle})).collect();
    patch.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": configuration["metadata"]["resourceVersion"]}));
    (patch.len() > 1).then(|| patch.into())
}
