//! The arguments of the two plugins that berth has.

use serde_json::Value;

use super::arguments;
use crate::wire::shapes;
use crate::{
    audit::policy::{Check, Scope, Strategy, TaintFilter},
    diagnostic::FieldPath,
    model::{self, List, Name},
    wire::{DecodeError, affinity, scalar::Strings},
};

pub const TAINTS: &str = "RemovePodsViolatingNodeTaints";
pub const AFFINITY: &str = "RemovePodsViolatingNodeAffinity";

shapes! {
    #[serde(deny_unknown_fields)]
    struct TaintArgs {
        namespaces: Namespaces,
        label_selector: Selector,
        include_prefer_no_schedule: bool,
        excluded_taints: Vec<Name>,
        included_taints: Vec<Name>,
    }

    #[serde(deny_unknown_fields)]
    struct AffinityArgs {
        namespaces: Namespaces,
        label_selector: Selector,
        node_affinity_type: Vec<AffinityType>,
    }

    #[serde(deny_unknown_fields)]
    struct Namespaces {
        include: Vec<Name>,
        exclude: Vec<Name>,
    }

    /// Strict, since with a misspelt key it would select every pod.
    #[serde(deny_unknown_fields)]
    pub struct Selector {
        match_labels: Strings,
        match_expressions: List<affinity::Requirement>,
    }
}

#[derive(serde::Deserialize, serde::Serialize)]
enum AffinityType {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    Required,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    Preferred,
}

/// `None` for a plugin that berth does not have.
pub fn read(name: &str, args: &Value) -> Option<Result<Vec<Strategy>, DecodeError>> {
    match name {
        TAINTS => Some(arguments(args).and_then(taints)),
        AFFINITY => Some(arguments(args).and_then(node_affinity)),
        _ => None,
    }
}

fn taints(args: TaintArgs) -> Result<Vec<Strategy>, DecodeError> {
    let (included, excluded) = (
        args.included_taints,
        args.excluded_taints.unwrap_or_default(),
    );
    if included
        .as_ref()
        .is_some_and(|included| !included.is_empty())
        && !excluded.is_empty()
    {
        return Err(DecodeError::new(
            FieldPath::of("excludedTaints"),
            "includedTaints is set too; keep only one of them",
        ));
    }
    for (field, entries) in [
        ("includedTaints", included.as_deref().unwrap_or_default()),
        ("excludedTaints", &excluded),
    ] {
        if let Some(index) = entries.iter().position(|entry| entry.contains([':', '*'])) {
            return Err(DecodeError::new(
                FieldPath::of(field).index(index),
                "this matches no taint; write key or key=value, with no effect and no wildcard",
            ));
        }
    }
    let filter = TaintFilter {
        included,
        excluded,
        prefer_no_schedule: args.include_prefer_no_schedule == Some(true),
    };
    Ok(vec![Strategy {
        check: Check::Taints(filter),
        scope: scope(args.namespaces, args.label_selector)?,
    }])
}

fn node_affinity(args: AffinityArgs) -> Result<Vec<Strategy>, DecodeError> {
    let missing = || {
        DecodeError::new(
            FieldPath::of("nodeAffinityType"),
            "it is missing; write [requiredDuringSchedulingIgnoredDuringExecution]",
        )
    };
    let types = args
        .node_affinity_type
        .filter(|types| !types.is_empty())
        .ok_or_else(missing)?;
    let scope = scope(args.namespaces, args.label_selector)?;
    let check = |written| match written {
        AffinityType::Required => Check::RequiredAffinity,
        AffinityType::Preferred => Check::PreferredAffinity,
    };
    Ok(types
        .into_iter()
        .map(|written| Strategy {
            check: check(written),
            scope: scope.clone(),
        })
        .collect())
}

fn scope(namespaces: Option<Namespaces>, labels: Option<Selector>) -> Result<Scope, DecodeError> {
    let Namespaces { include, exclude } = namespaces.unwrap_or_default();
    let (namespaces, other_than) = (include.unwrap_or_default(), exclude.unwrap_or_default());
    if !namespaces.is_empty() && !other_than.is_empty() {
        return Err(DecodeError::new(
            FieldPath::of("namespaces.exclude"),
            "include is set too; keep only one of them",
        ));
    }
    Ok(Scope {
        namespaces,
        other_than,
        labels: selector("labelSelector", labels)?,
    })
}

pub fn selector(field: &str, shape: Option<Selector>) -> Result<model::LabelSelector, DecodeError> {
    let Selector {
        match_labels,
        match_expressions,
    } = shape.unwrap_or_default();
    let selector = model::LabelSelector::from(affinity::LabelSelector {
        match_labels,
        match_expressions,
    });
    match selector
        .requirements()
        .iter()
        .find_map(model::Requirement::flaw)
    {
        Some(flaw) => Err(DecodeError::new(FieldPath::of(field), flaw)),
        None => Ok(selector),
    }
}
