//! The arguments of the two strategy plugins that berth has.

use serde_json::Value;

use super::args::{self, StrictSelector};
use crate::{
    audit::policy::{PodScope, Strategy, StrategyKind, TaintFilter},
    diagnostic::FieldPath,
    model::Name,
    wire::{DecodeError, shapes},
};

pub const NODE_TAINTS: &str = "RemovePodsViolatingNodeTaints";
pub const NODE_AFFINITY: &str = "RemovePodsViolatingNodeAffinity";

shapes! {
    #[serde(deny_unknown_fields)]
    struct NodeTaintsArgs {
        namespaces: NamespaceLists,
        label_selector: StrictSelector,
        include_prefer_no_schedule: bool,
        excluded_taints: Vec<Name>,
        included_taints: Vec<Name>,
    }

    #[serde(deny_unknown_fields)]
    struct NodeAffinityArgs {
        namespaces: NamespaceLists,
        label_selector: StrictSelector,
        node_affinity_type: Vec<NodeAffinityType>,
    }

    #[serde(deny_unknown_fields)]
    struct NamespaceLists {
        include: Vec<Name>,
        exclude: Vec<Name>,
    }
}

#[derive(serde::Deserialize, serde::Serialize)]
enum NodeAffinityType {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    Required,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    Preferred,
}

/// The strategies that a plugin stands for, or `None` if berth lacks the plugin.
pub fn parse(plugin: &str, written: &Value) -> Option<Result<Vec<Strategy>, DecodeError>> {
    match plugin {
        NODE_TAINTS => Some(args::decode(written).and_then(node_taints)),
        NODE_AFFINITY => Some(args::decode(written).and_then(node_affinity)),
        _ => None,
    }
}

fn node_taints(written: NodeTaintsArgs) -> Result<Vec<Strategy>, DecodeError> {
    let filter = TaintFilter {
        included: written.included_taints,
        excluded: written.excluded_taints.unwrap_or_default(),
        include_prefer_no_schedule: written.include_prefer_no_schedule == Some(true),
    };
    let included = filter.included.as_deref().unwrap_or_default();
    if !included.is_empty() && !filter.excluded.is_empty() {
        return Err(DecodeError::new(
            FieldPath::of("excludedTaints"),
            "includedTaints is set too; keep only one of them",
        ));
    }
    check_taint_entries("includedTaints", included)?;
    check_taint_entries("excludedTaints", &filter.excluded)?;
    Ok(vec![Strategy {
        kind: StrategyKind::NodeTaints(filter),
        scope: pod_scope(written.namespaces, written.label_selector)?,
    }])
}

fn check_taint_entries(field: &str, entries: &[Name]) -> Result<(), DecodeError> {
    match entries.iter().position(|entry| entry.contains([':', '*'])) {
        Some(index) => Err(DecodeError::new(
            FieldPath::of(field).index(index),
            "this matches no taint; write key or key=value, with no effect and no wildcard",
        )),
        None => Ok(()),
    }
}

/// One strategy for each entry of `nodeAffinityType`.
fn node_affinity(written: NodeAffinityArgs) -> Result<Vec<Strategy>, DecodeError> {
    let affinity_types = written.node_affinity_type.unwrap_or_default();
    if affinity_types.is_empty() {
        return Err(DecodeError::new(
            FieldPath::of("nodeAffinityType"),
            "it is missing; write [requiredDuringSchedulingIgnoredDuringExecution]",
        ));
    }
    let scope = pod_scope(written.namespaces, written.label_selector)?;
    let mut strategies = Vec::new();
    for affinity_type in affinity_types {
        strategies.push(Strategy {
            kind: match affinity_type {
                NodeAffinityType::Required => StrategyKind::RequiredNodeAffinity,
                NodeAffinityType::Preferred => StrategyKind::PreferredNodeAffinity,
            },
            scope: scope.clone(),
        });
    }
    Ok(strategies)
}

fn pod_scope(
    namespaces: Option<NamespaceLists>,
    label_selector: Option<StrictSelector>,
) -> Result<PodScope, DecodeError> {
    let namespaces = namespaces.unwrap_or_default();
    let included_namespaces = namespaces.include.unwrap_or_default();
    let excluded_namespaces = namespaces.exclude.unwrap_or_default();
    if !included_namespaces.is_empty() && !excluded_namespaces.is_empty() {
        return Err(DecodeError::new(
            FieldPath::of("namespaces.exclude"),
            "include is set too; keep only one of them",
        ));
    }
    Ok(PodScope {
        included_namespaces,
        excluded_namespaces,
        label_selector: args::label_selector("labelSelector", label_selector)?,
    })
}
