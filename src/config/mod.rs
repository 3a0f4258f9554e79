//! What a platform team can configure.
//!
//! [`Config`] is the validated configuration that the rest of berth reads. `file` parses and
//! validates the file, with one file each for its larger sections: `topology`, `placements`,
//! `pools`, `workloads`, `prices` and `taints`. `schema` generates the file's JSON schema from the
//! structs that parse it.

pub mod file;
mod mode;
mod placements;
mod pools;
mod prices;
mod schema;
mod taints;
mod topology;
mod workloads;

use std::{collections::BTreeMap, sync::Arc};

pub use self::{
    mode::{Mode, NodeChangeMode},
    placements::{NamedPlacement, field_of_rule},
    prices::ConfiguredPrices,
    schema::json_schema,
    topology::TopologyLevel,
};
use crate::{
    ecosystem,
    model::{CustomKind, List, Name, Pool, Toleration, ViewDetail, WorkloadKind},
};

/// The schedulers that are known to filter nodes as kube-scheduler's default profile does.
const DEFAULT_SCHEDULERS: [&str; 2] =
    ["default-scheduler", "gke.io/optimize-utilization-scheduler"];

/// The validated configuration. Its default is what an empty file gives.
#[derive(Clone, Debug, PartialEq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a key of its own in the file"
)]
pub struct Config {
    /// The mode, where neither the pod nor its namespace sets one.
    pub default_mode: Mode,
    pub topology: Vec<TopologyLevel>,
    pub placements: BTreeMap<Name, NamedPlacement>,
    /// The name of the placement that every pod gets.
    pub default_placement: Option<Name>,
    /// The names of nodes that are never offered as a place for a pod.
    pub ignore_nodes: Vec<Name>,
    /// The file's `passingTaints`: patterns for the keys of more taints that go away by themselves.
    pub transient_taints: Vec<Name>,
    /// More schedulers that filter nodes as the default one does.
    pub scheduler_names: Vec<Name>,
    pub pools: Vec<Pool>,
    /// Whether the nodes and the known pools are all that there can be.
    pub autoscaler_declared: bool,
    /// Whether other webhooks add nothing that helps a pod, beyond `added_tolerations`.
    pub mutators_declared: bool,
    /// Whether the webhook creates a template's pod as a dry run before it denies the template.
    pub dry_run_pods: bool,
    /// Patterns for the resources that something other than the scheduler hands out.
    pub ignored_resources: Vec<Name>,
    /// The custom kinds that the configuration names.
    pub workloads: Vec<Arc<CustomKind>>,
    /// The tolerations that another webhook adds to every pod.
    pub added_tolerations: List<Toleration>,
    /// Whether a pod's `berth/fit` may choose a more lenient mode than it would otherwise get.
    pub pods_may_weaken_fit: bool,
    /// Whether admission responses leave out the labels and taints of nodes.
    pub brief_messages: bool,
    /// Whether berth lists pods. Without them, it takes every node to be empty.
    pub read_pods: bool,
    pub prices: ConfiguredPrices,
    /// What the webhook does about a change to a node or a pool that strands a workload.
    pub node_changes: NodeChangeMode,
    /// Patterns for more users whose changes to nodes and pools are not reviewed.
    pub node_controllers: Vec<Name>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_mode: Mode::default(),
            topology: topology::default_levels(),
            placements: BTreeMap::new(),
            default_placement: None,
            ignore_nodes: Vec::new(),
            transient_taints: Vec::new(),
            scheduler_names: Vec::new(),
            pools: Vec::new(),
            autoscaler_declared: false,
            mutators_declared: false,
            dry_run_pods: false,
            ignored_resources: Vec::new(),
            workloads: Vec::new(),
            added_tolerations: List::new(),
            pods_may_weaken_fit: true,
            brief_messages: false,
            read_pods: true,
            prices: ConfiguredPrices::default(),
            node_changes: NodeChangeMode::default(),
            node_controllers: Vec::new(),
        }
    }
}

impl Config {
    /// The topology level with this name or this label.
    pub fn level(&self, name_or_label: &str) -> Option<&TopologyLevel> {
        self.topology
            .iter()
            .find(|level| level.is_called(name_or_label))
    }

    /// The weight of a preference on a label, where none is written.
    pub fn default_weight(&self, label: &str) -> i32 {
        self.level(label)
            .map_or(TopologyLevel::DEFAULT_WEIGHT, |level| level.weight)
    }

    /// What a message calls a label: the name of its level, or else the label itself.
    pub fn level_name<'a>(&'a self, label: &'a str) -> &'a str {
        match self.level(label) {
            Some(level) => &level.name,
            None => label,
        }
    }

    /// The kind of workload with this group and name, or `None` for a kind that berth does not check.
    pub fn workload_kind(&self, group: &str, kind: &str) -> Option<WorkloadKind> {
        WorkloadKind::built_in(group, kind).or_else(|| {
            let mut custom = self.custom_kinds();
            custom.find(|custom| custom.group() == group && custom.name() == kind)
        })
    }

    /// The custom kinds that the configuration names, and then the other well-known ones.
    pub fn custom_kinds(&self) -> impl Iterator<Item = WorkloadKind> {
        let others = workloads::WELL_KNOWN.iter().filter(|known| {
            let mut named = self.workloads.iter();
            !named.any(|named| named.group == known.group && named.kind == known.kind)
        });
        self.workloads
            .iter()
            .chain(others)
            .cloned()
            .map(WorkloadKind::Custom)
    }

    /// How much the webhook keeps of the cluster.
    pub fn webhook_detail(&self) -> ViewDetail {
        match self.node_changes {
            NodeChangeMode::Skip => ViewDetail::PodInfo,
            NodeChangeMode::Warn | NodeChangeMode::Enforce => ViewDetail::Workloads,
        }
    }

    /// Whether this user is a kubelet, an autoscaler or another controller of nodes.
    pub fn is_node_controller(&self, username: &str) -> bool {
        let configured = self.node_controllers.iter().map(Name::as_str);
        let mut patterns = configured.chain(ecosystem::NODE_CONTROLLERS.iter().copied());
        patterns.any(|pattern| ecosystem::matches(pattern, username))
    }

    /// Whether the scheduler of this name filters nodes as the default one does.
    pub fn schedules_as_default(&self, scheduler: &str) -> bool {
        DEFAULT_SCHEDULERS.contains(&scheduler)
            || self.scheduler_names.iter().any(|name| name == scheduler)
    }
}
