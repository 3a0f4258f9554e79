//! The configuration file. Unlike an API object, it may hold no unknown key.
//!
//! A doc comment on a struct that derives `JsonSchema`, or on one of its fields, becomes a
//! description in the schema, which users read. Notes for developers are plain comments.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::{
    Config,
    mode::{Mode, NodeChangeMode},
    placements::{self, PlacementEntry},
    pools::{self, PoolEntry},
    prices::{self, PricesSection},
    taints::{self, StrictToleration},
    topology::{self, LevelEntry},
    workloads::{self, WorkloadEntry},
};
use crate::{
    diagnostic::FieldPath,
    model::{List, Name, is_extended},
    wire::{DecodeError, convert::convert_list, decode, shapes, taint::Toleration},
};

shapes! {
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    #[schemars(title = "berth's configuration")]
    pub(super) struct ConfigFile {
        /// The mode, where neither the pod nor its namespace sets one.
        #[schemars(extend("enum" = Mode::VARIANTS))]
        fit: String,
        /// Replaces the levels region, zone, rack and host.
        topology: Vec<LevelEntry>,
        /// Named rules, for a namespace's label or a pod's annotation berth/placement.
        placements: BTreeMap<String, PlacementEntry>,
        /// The placement that every pod gets. It may require nothing of a node.
        default_placement: String,
        /// Nodes that are never offered as a place for a pod.
        ignore_nodes: Vec<String>,
        /// Keys of more taints that lift by themselves. A * matches any characters.
        passing_taints: Vec<String>,
        /// More schedulers that filter as the default one does.
        scheduler_names: Vec<String>,
        /// Nodes that may not exist yet.
        pools: Vec<PoolEntry>,
        /// With declared, the nodes and the known pools are all that there can be.
        autoscaler: Discovery,
        /// With declared, other webhooks add nothing that helps a pod, beyond addedTolerations.
        mutators: Discovery,
        /// If true, the webhook asks the API server for a template's real pod before denying it.
        dry_run_pods: bool,
        /// Extended resources that something other than the scheduler hands out. A * matches any characters.
        ignored_resources: Vec<String>,
        /// More kinds to check.
        workloads: Vec<WorkloadEntry>,
        /// Tolerations that another webhook adds to every pod.
        #[schemars(with = "Option<Vec<StrictToleration>>")]
        added_tolerations: List<Toleration>,
        /// If false, a pod's berth/fit can only make its mode stricter.
        pods_may_weaken_fit: bool,
        /// If true, admission answers show no label or taint of a node.
        brief_messages: bool,
        /// If false, the fit check takes every node to be empty.
        read_pods: bool,
        /// Hourly prices that win over the lists.
        prices: PricesSection,
        /// What the webhook does about a change to a Node or a NodePool that leaves a workload with no node.
        node_changes: NodeChangeMode,
        /// More users whose changes to Nodes and NodePools are not reviewed. A * matches any characters.
        node_controllers: Vec<String>,
    }
}

#[derive(Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) enum Discovery {
    Detect,
    Declared,
}

/// Parses and validates a configuration file that has been turned into JSON.
pub fn config(json: &str) -> Result<Config, DecodeError> {
    taints::deny_unknown_keys(json)?;
    let file: ConfigFile = decode(json)?;
    let defaults = Config::default();
    let fit = match file.fit {
        Some(name) => {
            Mode::named(&name).map_err(|message| DecodeError::new(FieldPath::of("fit"), message))?
        }
        None => defaults.default_mode,
    };
    let topology = match file.topology {
        Some(entries) => topology::validate(entries)?,
        None => defaults.topology,
    };
    let placements = placements::validate(file.placements.unwrap_or_default())?;
    Ok(Config {
        default_placement: placements::validate_default(file.default_placement, &placements)?,
        placements,
        default_mode: fit,
        topology,
        ignore_nodes: names(file.ignore_nodes),
        transient_taints: names(file.passing_taints),
        scheduler_names: names(file.scheduler_names),
        pools: pools::validate(file.pools.unwrap_or_default())?,
        autoscaler_declared: file.autoscaler == Some(Discovery::Declared),
        mutators_declared: file.mutators == Some(Discovery::Declared),
        dry_run_pods: file.dry_run_pods.unwrap_or(defaults.dry_run_pods),
        ignored_resources: extended_resources(names(file.ignored_resources))?,
        workloads: workloads::validate(&file.workloads.unwrap_or_default())?,
        added_tolerations: convert_list(file.added_tolerations),
        pods_may_weaken_fit: file
            .pods_may_weaken_fit
            .unwrap_or(defaults.pods_may_weaken_fit),
        brief_messages: file.brief_messages.unwrap_or(defaults.brief_messages),
        read_pods: file.read_pods.unwrap_or(defaults.read_pods),
        prices: prices::validate(file.prices.unwrap_or_default())?,
        node_changes: file.node_changes.unwrap_or_default(),
        node_controllers: names(file.node_controllers),
    })
}

/// The scheduler can be told to ignore no other resources.
fn extended_resources(patterns: Vec<Name>) -> Result<Vec<Name>, DecodeError> {
    if let Some(index) = patterns.iter().position(|pattern| !is_extended(pattern)) {
        let message = "only an extended resource can be ignored; write it with its domain, as in example.com/slice";
        return Err(DecodeError::new(
            FieldPath::of("ignoredResources").index(index),
            message,
        ));
    }
    Ok(patterns)
}

fn names(strings: Option<Vec<String>>) -> Vec<Name> {
    strings.into_iter().flatten().map(Name::from).collect()
}
