//! The arguments of `DefaultEvictor`, in the old spelling and the new.

use serde_json::Value;

use super::{
    Reader, arguments,
    plugins::{Selector, selector},
};
use crate::wire::shapes;
use crate::{
    audit::policy::{Evictor, Protection, Threshold},
    diagnostic::FieldPath,
    model::Name,
    wire::{DecodeError, non_empty},
};

shapes! {
    #[serde(deny_unknown_fields)]
    struct Args {
        node_selector: Name,
        label_selector: Selector,
        namespace_label_selector: Selector,
        priority_threshold: PriorityThreshold,
        node_fit: bool,
        min_replicas: usize,
        min_pod_age: Name,
        no_eviction_policy: NoEvictionPolicy,
        pod_protections: Protections,
        evict_local_storage_pods: bool,
        evict_daemon_set_pods: bool,
        evict_system_critical_pods: bool,
        evict_failed_bare_pods: bool,
        ignore_pvc_pods: bool,
        #[serde(rename = "ignorePodsWithoutPDB")]
        ignore_pods_without_pdb: bool,
    }

    #[serde(deny_unknown_fields)]
    struct PriorityThreshold {
        value: i32,
        name: Name,
    }

    #[serde(deny_unknown_fields)]
    struct Protections {
        default_disabled: Vec<Protection>,
        extra_enabled: Vec<Protection>,
        config: ProtectionsConfig,
    }

    #[serde(deny_unknown_fields)]
    struct ProtectionsConfig {
        #[serde(rename = "PodsWithPVC")]
        pods_with_pvc: ClaimsConfig,
    }

    #[serde(deny_unknown_fields)]
    struct ClaimsConfig {
        protected_storage_classes: Vec<Class>,
    }
}

#[derive(serde::Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields, expecting = "a map with a name")]
struct Class {
    name: Name,
}

#[derive(serde::Deserialize, serde::Serialize, PartialEq)]
enum NoEvictionPolicy {
    #[serde(alias = "")]
    Preferred,
    Mandatory,
}

pub fn read(args: &Value, reader: &Reader) -> Result<Evictor, DecodeError> {
    let args: Args = arguments(args)?;
    let protections = protections(&args)?;
    let claims = args
        .pod_protections
        .and_then(|protections| protections.config?.pods_with_pvc?.protected_storage_classes);
    let PriorityThreshold { value, name } = args.priority_threshold.unwrap_or_default();
    let name = non_empty(name);
    if value.is_some() && name.is_some() {
        return Err(DecodeError::new(
            FieldPath::of("priorityThreshold"),
            "give a value or a name, not both",
        ));
    }
    let seconds = |age: Name| {
        let fault = |_| {
            DecodeError::new(
                FieldPath::of("minPodAge"),
                "write hours, minutes or seconds, as in 1h30m",
            )
        };
        if age == "0" {
            Ok(0)
        } else {
            age.parse::<jiff::SignedDuration>()
                .map(|age| age.as_secs())
                .map_err(fault)
        }
    };
    Ok(Evictor {
        protections,
        protected_classes: claims
            .into_iter()
            .flatten()
            .map(|class| class.name)
            .collect(),
        priority_threshold: value.map(Threshold::Value).or(name.map(Threshold::Class)),
        labels: selector("labelSelector", args.label_selector)?,
        namespace_labels: selector("namespaceLabelSelector", args.namespace_label_selector)?,
        min_age_seconds: args.min_pod_age.map(seconds).transpose()?,
        min_replicas: args.min_replicas.unwrap_or(0),
        heeds_no_eviction: args.no_eviction_policy == Some(NoEvictionPolicy::Mandatory),
        node_fit: args.node_fit == Some(true),
        nodes: reader.node_selector(args.node_selector.as_deref())?,
    })
}

/// Either spelling names the protections that differ from their default.
fn protections(args: &Args) -> Result<Vec<Protection>, DecodeError> {
    let flags = [
        (
            "evictLocalStoragePods",
            args.evict_local_storage_pods,
            Protection::PodsWithLocalStorage,
        ),
        (
            "evictDaemonSetPods",
            args.evict_daemon_set_pods,
            Protection::DaemonSetPods,
        ),
        (
            "evictSystemCriticalPods",
            args.evict_system_critical_pods,
            Protection::SystemCriticalPods,
        ),
        (
            "evictFailedBarePods",
            args.evict_failed_bare_pods,
            Protection::FailedBarePods,
        ),
        (
            "ignorePvcPods",
            args.ignore_pvc_pods,
            Protection::PodsWithPVC,
        ),
        (
            "ignorePodsWithoutPDB",
            args.ignore_pods_without_pdb,
            Protection::PodsWithoutPDB,
        ),
    ];
    let flags = || flags.iter().filter(|(_, flag, _)| *flag == Some(true));
    let mut switched: Vec<_> = flags().map(|(.., protection)| *protection).collect();
    let lists = args.pod_protections.iter().flat_map(|lists| {
        [
            ("defaultDisabled", &lists.default_disabled, true),
            ("extraEnabled", &lists.extra_enabled, false),
        ]
    });
    for (field, list, holds_defaults) in lists {
        for (index, protection) in list.iter().flatten().enumerate() {
            if let Some((flag, ..)) = flags().next() {
                return Err(DecodeError::new(
                    FieldPath::of(flag),
                    "it cannot be mixed with podProtections; move it there",
                ));
            }
            if Protection::DEFAULT.contains(protection) != holds_defaults {
                let state = if holds_defaults { "off" } else { "on" };
                let at = FieldPath::of("podProtections").field(field).index(index);
                return Err(DecodeError::new(
                    at,
                    format!("{protection:?} is {state} already; remove it here"),
                ));
            }
            switched.push(*protection);
        }
    }
    let kept = Protection::DEFAULT
        .into_iter()
        .filter(|protection| !switched.contains(protection));
    Ok(kept
        .chain(
            switched
                .iter()
                .copied()
                .filter(|protection| !Protection::DEFAULT.contains(protection)),
        )
        .collect())
}
