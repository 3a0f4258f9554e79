//! A DeschedulerPolicy, `descheduler/v1alpha2`.

mod evictor;
mod plugins;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{audit::policy, wire::shapes};
use crate::{
    diagnostic::FieldPath,
    model::{LabelSelector, Name},
    text,
    wire::{DecodeError, decode},
};

const EVICTOR: &str = "DefaultEvictor";
const PLUGINS: [&str; 3] = [EVICTOR, plugins::TAINTS, plugins::AFFINITY];
const KEYS: [&str; 12] = [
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
/// The descheduler has these, and they change nothing that berth does.
const IDLE_KEYS: [&str; 8] = [
    "metadata",
    "metricsCollector",
    "metricsProviders",
    "presort",
    "sort",
    "filter",
    "preevictionfilter",
    "disabled",
];

type Rest = BTreeMap<Name, Value>;

shapes! {
    struct Policy {
        api_version: Name,
        kind: Name,
        profiles: Vec<Profile>,
        node_selector: Name,
        max_no_of_pods_to_evict_per_node: usize,
        max_no_of_pods_to_evict_per_namespace: usize,
        max_no_of_pods_to_evict_total: usize,
        grace_period_seconds: i64,
        eviction_failure_event_notification: bool,
        #[serde(flatten)]
        rest: Rest,
    }

    struct Profile {
        name: Name,
        plugin_config: Vec<PluginConfig>,
        plugins: Plugins,
        #[serde(flatten)]
        rest: Rest,
    }

    struct PluginConfig {
        name: Name,
        args: Value,
        #[serde(flatten)]
        rest: Rest,
    }

    struct Plugins {
        deschedule: PluginSet,
        balance: PluginSet,
        #[serde(flatten)]
        rest: Rest,
    }

    struct PluginSet {
        enabled: Vec<Name>,
        #[serde(flatten)]
        rest: Rest,
    }
}

pub struct Reader {
    /// Reads a selector that is written as one string.
    pub selector: fn(&str) -> Result<LabelSelector, String>,
    pub warnings: Vec<DecodeError>,
}

impl Reader {
    pub fn policy(&mut self, json: &str) -> Result<policy::Policy, DecodeError> {
        let shape = decode::<Policy>(json)?;
        for (field, written, wanted) in [
            ("kind", shape.kind, "DeschedulerPolicy"),
            ("apiVersion", shape.api_version, "descheduler/v1alpha2"),
        ] {
            if written.as_deref() != Some(wanted) {
                return Err(DecodeError::new(
                    FieldPath::of(field),
                    format!("it must be {wanted}"),
                ));
            }
        }
        self.pass_over(shape.rest, &FieldPath::default())?;
        let profiles = shape.profiles.into_iter().flatten().enumerate();
        let policy = policy::Policy {
            profiles: profiles
                .map(|(index, one)| self.profile(one, &FieldPath::of("profiles").index(index)))
                .collect::<Result<_, _>>()?,
            nodes: self.node_selector(shape.node_selector.as_deref())?,
            max_per_node: shape.max_no_of_pods_to_evict_per_node,
            max_per_namespace: shape.max_no_of_pods_to_evict_per_namespace,
            max_total: shape.max_no_of_pods_to_evict_total,
            grace_seconds: shape.grace_period_seconds,
            emit_failure_events: shape.eviction_failure_event_notification == Some(true),
        };
        if policy.plugins().next().is_none() {
            self.warnings.push(DecodeError::new(
                FieldPath::of("profiles"),
                "none enables a plugin that berth has, so nothing is evicted",
            ));
        }
        Ok(policy)
    }

    fn profile(&mut self, shape: Profile, at: &FieldPath) -> Result<policy::Profile, DecodeError> {
        self.pass_over(shape.rest, at)?;
        let (mut evictor, mut configured) = (None, BTreeMap::new());
        for (index, PluginConfig { name, args, rest }) in
            shape.plugin_config.into_iter().flatten().enumerate()
        {
            let (at, name, args) = (
                at.clone().field("pluginConfig").index(index),
                name.unwrap_or_default(),
                args.unwrap_or_default(),
            );
            self.pass_over(rest, &at)?;
            let under = |error: DecodeError| {
                DecodeError::new(at.clone().field("args").join(&error.field), error.message)
            };
            if name == EVICTOR {
                evictor.get_or_insert(evictor::read(&args, self).map_err(under)?);
            } else if let Some(plugins) = plugins::read(&name, &args) {
                configured.entry(name).or_insert(plugins.map_err(under)?);
            } else if let Some(near) = text::nearest(&name, PLUGINS) {
                // Its arguments would be lost, and with them what they protect.
                return Err(DecodeError::new(
                    at.field("name"),
                    format!(
                        "unknown plugin {}; did you mean {near}?",
                        text::quoted(&name)
                    ),
                ));
            }
        }
        let (
            Plugins {
                deschedule,
                balance,
                rest,
            },
            mut plugins,
        ) = (shape.plugins.unwrap_or_default(), Vec::new());
        self.pass_over(rest, &at.clone().field("plugins"))?;
        for (point, set) in [("deschedule", deschedule), ("balance", balance)] {
            let (PluginSet { enabled, rest }, at) = (
                set.unwrap_or_default(),
                at.clone().field("plugins").field(point),
            );
            self.pass_over(rest, &at)?;
            for (index, name) in enabled.into_iter().flatten().enumerate() {
                let fault =
                    |message| DecodeError::new(at.clone().field("enabled").index(index), message);
                match configured
                    .get(&name)
                    .cloned()
                    .map(Ok)
                    .or_else(|| plugins::read(&name, &Value::Null))
                {
                    Some(_) if point == "balance" => {
                        return Err(fault(format!("{name} belongs under deschedule")));
                    }
                    Some(read) => plugins.extend(read.map_err(|error| {
                        fault(format!(
                            "{name} needs an entry in pluginConfig, with {}",
                            error.field
                        ))
                    })?),
                    None => {
                        let near = text::did_you_mean(text::nearest(&name, PLUGINS));
                        self.warnings.push(fault(format!(
                            "berth has no plugin {}, and goes on without it{near}",
                            text::quoted(&name)
                        )));
                    }
                }
            }
        }
        Ok(policy::Profile {
            evictor: evictor.unwrap_or_default(),
            plugins,
        })
    }

    /// Outside `args` the descheduler ignores an unknown key. But a misspelt limit would be no limit at all.
    fn pass_over(&mut self, rest: Option<Rest>, at: &FieldPath) -> Result<(), DecodeError> {
        for key in rest
            .into_iter()
            .flat_map(Rest::into_keys)
            .filter(|key| !IDLE_KEYS.iter().any(|idle| idle.eq_ignore_ascii_case(key)))
        {
            let fault = |ending| {
                DecodeError::new(
                    at.clone().field(&key),
                    format!("unknown key {}; {ending}", text::quoted(&key)),
                )
            };
            match text::nearest(&key, KEYS) {
                Some(near) => return Err(fault(format!("did you mean {near}?"))),
                None => self.warnings.push(fault("it is ignored".into())),
            }
        }
        Ok(())
    }

    fn node_selector(&self, written: Option<&str>) -> Result<LabelSelector, DecodeError> {
        (self.selector)(written.unwrap_or_default())
            .map_err(|fault| DecodeError::new(FieldPath::of("nodeSelector"), fault))
    }
}

/// The descheduler's own tools write the arguments' type among them.
fn arguments<T: DeserializeOwned>(args: &Value) -> Result<T, DecodeError> {
    let mut args = if args.is_null() {
        serde_json::json!({})
    } else {
        args.clone()
    };
    json_patch::merge(
        &mut args,
        &serde_json::json!({"apiVersion": null, "kind": null}),
    );
    decode(&args.to_string())
}
