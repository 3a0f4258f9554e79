//! The configuration that a command runs with. Without `--config`, it is that of the cluster's berth, so
//! that the command and the webhook give the same answer.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

use super::{inputs, own_namespace::OwnNamespace, roles};
use crate::{
    cluster::{Api, ApiError},
    config::Config,
    manifest::Source,
    model::label,
    render::{print_note, print_warning},
};

/// The chart's ConfigMap, and the key of the file in it.
const NAME: &str = "berth";
const KEY: &str = "config.yaml";

/// What a cluster, or a snapshot of it, tells of its berth's configuration.
#[derive(Clone, Default, PartialEq)]
pub enum ClusterConfig {
    /// berth is not installed, as far as can be seen.
    #[default]
    Absent,
    Found(Value),
    /// With the reason.
    Unreadable(String),
}

impl ClusterConfig {
    pub async fn of_live_cluster(api: &Api, namespace: &OwnNamespace) -> Self {
        if let OwnNamespace::Unanswered(why) = namespace {
            return Self::Unreadable(why.clone());
        }
        let name = namespace.or_default();
        // The name becomes a part of the path.
        if let Err(rule) = label::check_value(name) {
            return Self::Unreadable(format!("its namespace has no valid name: {rule}"));
        }
        let place = format!("ConfigMap {name}/{NAME}");
        let answer = api
            .get::<ConfigMap>(&format!("/api/v1/namespaces/{name}/configmaps/{NAME}"))
            .await;
        let text = answer.map(|found| found.and_then(|found| found.data?.remove(KEY)));
        match (text, namespace) {
            (Ok(Some(text)), _) => match inputs::only_json(&Source::of_cluster(place, text)) {
                Ok(json) => Self::Found(json),
                Err(error) => Self::Unreadable(error.to_string()),
            },
            (Ok(None), OwnNamespace::Given(_) | OwnNamespace::Registered(_)) => {
                Self::Unreadable(format!("there is no {place} with {KEY}"))
            }
            (Ok(None), _) | (Err(ApiError::Forbidden(_)), OwnNamespace::NotInstalled) => {
                Self::Absent
            }
            (Err(ApiError::Forbidden(_)), _) => Self::Unreadable(format!(
                "you may not get {place}; {}",
                roles::ask_for(roles::CHECK)
            )),
            (Err(error), _) => Self::Unreadable(format!("{place}: {error}")),
        }
    }
}

/// A configuration, and where it came from.
pub struct ConfigChoice {
    config: Config,
    origin: ConfigOrigin,
}

enum ConfigOrigin {
    Flag,
    Defaults,
    Cluster,
    /// The defaults stand in for the cluster's, for this reason.
    Unreadable(String),
}

impl ConfigChoice {
    /// `given` is the file of `--config`.
    pub fn new(given: Option<Config>) -> Self {
        let origin = if given.is_some() {
            ConfigOrigin::Flag
        } else {
            ConfigOrigin::Defaults
        };
        Self {
            config: given.unwrap_or_default(),
            origin,
        }
    }

    pub fn get(&self) -> &Config {
        &self.config
    }

    pub fn is_from_flag(&self) -> bool {
        matches!(self.origin, ConfigOrigin::Flag)
    }

    /// Whether the webhook may have another configuration, which could not be read.
    pub fn is_guessed(&self) -> bool {
        matches!(self.origin, ConfigOrigin::Unreadable(_))
    }

    /// Takes the cluster's configuration, unless the user gave one.
    pub fn adopt(&mut self, of_cluster: &ClusterConfig) {
        let decoded = match of_cluster {
            _ if self.is_from_flag() => return,
            ClusterConfig::Absent => return,
            ClusterConfig::Found(json) => inputs::config_of_json(&json.to_string())
                .map_err(|error| format!("it may be for another version of berth: {error}")),
            ClusterConfig::Unreadable(why) => Err(why.clone()),
        };
        (self.config, self.origin) = match decoded {
            // `readPods` limits the webhook's rights. A plan or an outage would be wrong without the pods.
            Ok(config) => (
                Config {
                    read_pods: true,
                    ..config
                },
                ConfigOrigin::Cluster,
            ),
            Err(why) => (Config::default(), ConfigOrigin::Unreadable(why)),
        };
    }

    /// Tells the user what they did not choose themselves.
    pub fn announce(&self) {
        match &self.origin {
            ConfigOrigin::Flag | ConfigOrigin::Defaults => {}
            ConfigOrigin::Cluster => print_note("using the configuration of the cluster's berth"),
            ConfigOrigin::Unreadable(why) => print_warning(format_args!(
                "the configuration of the cluster's berth could not be read ({why}), so the webhook may \
                 answer otherwise; give it with --config FILE"
            )),
        }
    }
}
