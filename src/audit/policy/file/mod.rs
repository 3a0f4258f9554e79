//! Reads a DeschedulerPolicy, `descheduler/v1alpha2`.
//!
//! This file reads the policy and its profiles. `evictor` and `strategies` read
//! the `args` of the plugins that berth has, with the parts that they share in
//! `args`.

mod args;
mod evictor;
mod strategies;

use std::collections::BTreeMap;

use serde_json::Value;

use super::{DefaultEvictor, DeschedulerPolicy, DeschedulerProfile, Strategy};
use crate::{
    diagnostic::FieldPath,
    model::Name,
    text,
    wire::{DecodeError, decode, shapes},
};

const KNOWN_PLUGINS: [&str; 3] = [
    evictor::DEFAULT_EVICTOR,
    strategies::NODE_TAINTS,
    strategies::NODE_AFFINITY,
];

/// An unknown key that is close to one of these is an error.
const IMPORTANT_KEYS: [&str; 12] = [
    "profiles",
    "nodeSelector",
    "maxNoOfPodsToEvictPerNode",
    "maxNoOfPodsToEvictPerNamespace",
    "maxNoOfPodsToEvictTotal",
    "gracePeriodSeconds",
    "name",
    "pluginConfig",
    "plugins",
    "args",
    "deschedule",
    "enabled",
];

/// The descheduler has these keys, and they change nothing that berth does.
const IGNORED_KEYS: [&str; 8] = [
    "metadata",
    "metricsCollector",
    "metricsProviders",
    "presort",
    "sort",
    "filter",
    "preevictionfilter",
    "disabled",
];

type OtherKeys = BTreeMap<Name, Value>;

shapes! {
    struct PolicyShape {
        api_version: Name,
        kind: Name,
        profiles: Vec<ProfileShape>,
        node_selector: Name,
        max_no_of_pods_to_evict_per_node: usize,
        max_no_of_pods_to_evict_per_namespace: usize,
        max_no_of_pods_to_evict_total: usize,
        grace_period_seconds: i64,
        eviction_failure_event_notification: bool,
        #[serde(flatten)]
        other_keys: OtherKeys,
    }

    struct ProfileShape {
        name: Name,
        plugin_config: Vec<PluginConfig>,
        plugins: ExtensionPoints,
        #[serde(flatten)]
        other_keys: OtherKeys,
    }

    struct PluginConfig {
        name: Name,
        args: Value,
        #[serde(flatten)]
        other_keys: OtherKeys,
    }

    struct ExtensionPoints {
        deschedule: PluginSet,
        balance: PluginSet,
        #[serde(flatten)]
        other_keys: OtherKeys,
    }

    struct PluginSet {
        enabled: Vec<Name>,
        #[serde(flatten)]
        other_keys: OtherKeys,
    }
}

/// A policy, and what berth ignored in reading it.
pub struct ParsedPolicy {
    pub policy: DeschedulerPolicy,
    pub warnings: Vec<DecodeError>,
}

/// Reads a policy from its JSON.
pub fn parse(json: &str) -> Result<ParsedPolicy, DecodeError> {
    let mut parser = PolicyParser::default();
    let policy = parser.policy(decode(json)?)?;
    Ok(ParsedPolicy {
        policy,
        warnings: parser.warnings,
    })
}

/// A profile's `pluginConfig`. Of two entries for one plugin, the first counts.
#[derive(Default)]
struct ConfiguredPlugins {
    evictor: Option<DefaultEvictor>,
    strategies: BTreeMap<Name, Vec<Strategy>>,
}

/// Collects the warnings while a policy is read.
#[derive(Default)]
struct PolicyParser {
    warnings: Vec<DecodeError>,
}

impl PolicyParser {
    fn policy(&mut self, shape: PolicyShape) -> Result<DeschedulerPolicy, DecodeError> {
        require("kind", shape.kind.as_deref(), "DeschedulerPolicy")?;
        let api_version = shape.api_version.as_deref();
        require("apiVersion", api_version, "descheduler/v1alpha2")?;
        self.check_other_keys(shape.other_keys, &FieldPath::default())?;

        let mut profiles = Vec::new();
        for (index, profile) in shape.profiles.into_iter().flatten().enumerate() {
            profiles.push(self.profile(profile, &FieldPath::of("profiles").index(index))?);
        }
        let policy = DeschedulerPolicy {
            profiles,
            node_selector: args::node_selector(shape.node_selector.as_deref())?,
            max_per_node: shape.max_no_of_pods_to_evict_per_node,
            max_per_namespace: shape.max_no_of_pods_to_evict_per_namespace,
            max_total: shape.max_no_of_pods_to_evict_total,
            grace_period_seconds: shape.grace_period_seconds,
            emit_failure_events: shape.eviction_failure_event_notification == Some(true),
        };
        if policy.strategies().next().is_none() {
            self.warnings.push(DecodeError::new(
                FieldPath::of("profiles"),
                "none enables a plugin that berth has, so nothing is evicted",
            ));
        }
        Ok(policy)
    }

    fn profile(
        &mut self,
        shape: ProfileShape,
        path: &FieldPath,
    ) -> Result<DeschedulerProfile, DecodeError> {
        self.check_other_keys(shape.other_keys, path)?;

        let mut configured = ConfiguredPlugins::default();
        for (index, entry) in shape.plugin_config.into_iter().flatten().enumerate() {
            let entry_path = path.clone().field("pluginConfig").index(index);
            self.plugin_config(entry, entry_path, &mut configured)?;
        }

        let points = shape.plugins.unwrap_or_default();
        let points_path = path.clone().field("plugins");
        self.check_other_keys(points.other_keys, &points_path)?;
        let deschedule_path = points_path.clone().field("deschedule");
        let strategies = self.deschedule(points.deschedule, &deschedule_path, &configured)?;
        self.balance(points.balance, &points_path.field("balance"))?;

        Ok(DeschedulerProfile {
            evictor: configured.evictor.unwrap_or_default(),
            strategies,
        })
    }

    fn plugin_config(
        &mut self,
        entry: PluginConfig,
        path: FieldPath,
        configured: &mut ConfiguredPlugins,
    ) -> Result<(), DecodeError> {
        self.check_other_keys(entry.other_keys, &path)?;
        let name = entry.name.unwrap_or_default();
        let args = entry.args.unwrap_or_default();
        if name == evictor::DEFAULT_EVICTOR {
            let evictor = evictor::parse(&args).map_err(|error| under_args(&path, error))?;
            configured.evictor.get_or_insert(evictor);
        } else if let Some(parsed) = strategies::parse(&name, &args) {
            let parsed = parsed.map_err(|error| under_args(&path, error))?;
            configured.strategies.entry(name).or_insert(parsed);
        } else if let Some(nearest) = text::nearest(&name, KNOWN_PLUGINS) {
            // The arguments of a misspelt plugin would be lost, and with them
            // whatever they protect.
            let name = text::quoted(&name);
            let message = format!("unknown plugin {name}; did you mean {nearest}?");
            return Err(DecodeError::new(path.field("name"), message));
        }
        Ok(())
    }

    /// The strategies that are enabled at the extension point `deschedule`.
    fn deschedule(
        &mut self,
        set: Option<PluginSet>,
        path: &FieldPath,
        configured: &ConfiguredPlugins,
    ) -> Result<Vec<Strategy>, DecodeError> {
        let set = set.unwrap_or_default();
        self.check_other_keys(set.other_keys, path)?;
        let mut enabled = Vec::new();
        for (index, name) in set.enabled.into_iter().flatten().enumerate() {
            if let Some(strategies) = configured.strategies.get(&name) {
                enabled.extend_from_slice(strategies);
                continue;
            }
            let entry_path = path.clone().field("enabled").index(index);
            match strategies::parse(&name, &Value::Null) {
                Some(Ok(with_defaults)) => enabled.extend(with_defaults),
                Some(Err(missing)) => {
                    let field = missing.field;
                    let message = format!("{name} needs an entry in pluginConfig, with {field}");
                    return Err(DecodeError::new(entry_path, message));
                }
                None => self.warn_of_unknown_plugin(&name, entry_path),
            }
        }
        Ok(enabled)
    }

    /// berth has no plugin for the extension point `balance`.
    fn balance(&mut self, set: Option<PluginSet>, path: &FieldPath) -> Result<(), DecodeError> {
        let set = set.unwrap_or_default();
        self.check_other_keys(set.other_keys, path)?;
        for (index, name) in set.enabled.into_iter().flatten().enumerate() {
            let entry_path = path.clone().field("enabled").index(index);
            if name == strategies::NODE_TAINTS || name == strategies::NODE_AFFINITY {
                let message = format!("{name} belongs under deschedule");
                return Err(DecodeError::new(entry_path, message));
            }
            self.warn_of_unknown_plugin(&name, entry_path);
        }
        Ok(())
    }

    fn warn_of_unknown_plugin(&mut self, name: &str, path: FieldPath) {
        let message = format!(
            "berth has no plugin {}, and goes on without it{}",
            text::quoted(name),
            text::did_you_mean(text::nearest(name, KNOWN_PLUGINS))
        );
        self.warnings.push(DecodeError::new(path, message));
    }

    /// Outside `args`, the descheduler ignores an unknown key. berth rejects one
    /// that looks misspelt, because a misspelt limit would be no limit at all.
    fn check_other_keys(
        &mut self,
        other_keys: Option<OtherKeys>,
        path: &FieldPath,
    ) -> Result<(), DecodeError> {
        for key in other_keys.unwrap_or_default().into_keys() {
            if is_ignored(&key) {
                continue;
            }
            let key_path = path.clone().field(&key);
            let quoted = text::quoted(&key);
            if let Some(nearest) = text::nearest(&key, IMPORTANT_KEYS) {
                let message = format!("unknown key {quoted}; did you mean {nearest}?");
                return Err(DecodeError::new(key_path, message));
            }
            let message = format!("unknown key {quoted}; it is ignored");
            self.warnings.push(DecodeError::new(key_path, message));
        }
        Ok(())
    }
}

fn is_ignored(key: &str) -> bool {
    IGNORED_KEYS
        .iter()
        .any(|ignored| ignored.eq_ignore_ascii_case(key))
}

fn require(field: &str, written: Option<&str>, expected: &str) -> Result<(), DecodeError> {
    if written == Some(expected) {
        return Ok(());
    }
    let message = format!("it must be {expected}");
    Err(DecodeError::new(FieldPath::of(field), message))
}

/// Moves an error from the root of a plugin's `args` to the root of the policy.
fn under_args(entry_path: &FieldPath, mut error: DecodeError) -> DecodeError {
    error.field = entry_path.clone().field("args").join(&error.field);
    error
}
