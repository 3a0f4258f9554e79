//! Changes that an audit only pretends: a taint, a label, a drain, or the objects in a file.

use std::collections::BTreeSet;

use crate::{
    annotation,
    config::Config,
    ecosystem,
    index::{Cluster, Nodes, Simulation},
    model::{Effect, Kind, LabelSelector, Name, Node, Pool, Taint, label},
    text::{self, quoted},
};

const EFFECTS: [Effect; 3] = [
    Effect::NoSchedule,
    Effect::PreferNoSchedule,
    Effect::NoExecute,
];

/// A pretended change.
pub enum WhatIf {
    Nodes {
        /// Node names with commas between them, or a label selector.
        nodes: String,
        change: NodeChange,
    },
    NodeApplied(Box<Node>),
    /// The pool is `None` for a NodePool that can add no nodes.
    PoolApplied {
        name: Name,
        pool: Option<Box<Pool>>,
    },
    NodeDeleted(Name),
    PoolDeleted(Name),
}

/// What a what-if does to each of its nodes.
pub enum NodeChange {
    /// Adds the taint, in place of any with the same key and effect.
    Taint(Taint),
    /// Sets the label, or removes it if there is no value.
    Label { key: Name, value: Option<Name> },
    /// Drains and deletes the node.
    Gone,
}

/// What the rest of the audit needs to tell pretended changes from real ones.
#[derive(Default)]
pub struct AppliedWhatIfs {
    pub gone_nodes: BTreeSet<Name>,
    pub taints: Vec<Taint>,
}

impl WhatIf {
    /// For a Node in a file that the cluster lacks: a sentence that says so, since its name may be misspelt.
    pub fn note_on_new_node(&self, nodes: &Nodes) -> Option<String> {
        match self {
            Self::NodeApplied(node) if nodes.id(&node.name).is_none() => Some(format!(
                "it counts as a new node, since {}",
                no_such_node(&node.name, nodes)
            )),
            _ => None,
        }
    }

    pub(super) fn is_from_file(&self) -> bool {
        !matches!(self, Self::Nodes { .. })
    }

    /// Whether it deletes Nodes, other than by deleting their NodePool.
    pub(super) fn deletes_nodes(&self) -> bool {
        matches!(
            self,
            Self::NodeDeleted(_)
                | Self::Nodes {
                    change: NodeChange::Gone,
                    ..
                }
        )
    }

    /// The existing nodes that it changes or deletes. Fails if it names what the cluster lacks.
    fn select(&self, cluster: &Cluster, config: &Config) -> Result<Vec<Name>, String> {
        match self {
            Self::Nodes { nodes, .. } => select_nodes(nodes, &cluster.nodes, config),
            Self::NodeApplied(_) | Self::PoolApplied { .. } => Ok(Vec::new()),
            Self::NodeDeleted(name) => match cluster.nodes.id(name) {
                Some(_) => Ok(vec![name.clone()]),
                None => Err(no_such_node(name, &cluster.nodes)),
            },
            Self::PoolDeleted(name) => {
                if cluster.objects.get(Kind::NodePool, "", name).is_none() {
                    let pools = cluster.objects.of_kind(Kind::NodePool);
                    return Err(none_named(
                        "NodePool",
                        name,
                        pools.map(|(key, _)| &key.name),
                    ));
                }
                Ok(cluster.nodes.of_node_pool(name))
            }
        }
    }

    /// The pretended taint, if it is one that the built-in policy ignores because
    /// it is transient, as a cordon's is.
    pub fn ignored_taint(&self, config: &Config) -> Option<&Taint> {
        if let Self::Nodes {
            change: NodeChange::Taint(taint),
            ..
        } = self
            && taint.effect != Effect::NoExecute
            && taint.has_transient_key(&config.transient_taints)
        {
            return Some(taint);
        }
        None
    }
}

impl NodeChange {
    /// Reads `KEY=VALUE:EFFECT`, as `kubectl taint` does.
    pub fn parse_taint(written: &str) -> Result<Self, String> {
        let Some((pair, effect_name)) = written.rsplit_once(':') else {
            return Err(format!(
                "{} has no effect; write KEY=VALUE:NoSchedule",
                quoted(written)
            ));
        };
        let Some(effect) = EFFECTS
            .into_iter()
            .find(|effect| effect.name() == effect_name)
        else {
            return Err(format!(
                "unknown effect {}{}",
                quoted(effect_name),
                text::suggest(effect_name, EFFECTS.map(Effect::name))
            ));
        };
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Ok(Self::Taint(Taint {
            key: parse_key(key)?,
            value: parse_value(value)?,
            effect,
        }))
    }

    /// Reads `KEY=VALUE` or `KEY-`, as `kubectl label` does.
    pub fn parse_label(written: &str) -> Result<Self, String> {
        if let Some((key, value)) = written.split_once('=') {
            Ok(Self::Label {
                key: parse_key(key)?,
                value: Some(parse_value(value)?),
            })
        } else if let Some(key) = written.strip_suffix('-') {
            Ok(Self::Label {
                key: parse_key(key)?,
                value: None,
            })
        } else {
            Err(format!(
                "{} changes nothing; write KEY=VALUE, or KEY- to take it off",
                quoted(written)
            ))
        }
    }
}

fn parse_key(key: &str) -> Result<Name, String> {
    match label::check_key(key) {
        Ok(()) => Ok(key.into()),
        Err(rule) => Err(format!("{} is not a valid key: {rule}", quoted(key))),
    }
}

fn parse_value(value: &str) -> Result<Name, String> {
    match label::check_value(value) {
        Ok(()) => Ok(value.into()),
        Err(rule) => Err(format!("{} is not a valid value: {rule}", quoted(value))),
    }
}

/// Changes the cluster as the what-ifs say. Fails if one of them matches no node.
pub fn apply(
    what_ifs: &[WhatIf],
    simulation: &mut Simulation,
    config: &Config,
) -> Result<AppliedWhatIfs, String> {
    // Every what-if selects its nodes in the real cluster, before any is applied.
    let mut selections = Vec::new();
    for what_if in what_ifs {
        selections.push(what_if.select(simulation.cluster(), config)?);
    }

    let mut applied = AppliedWhatIfs::default();
    for (what_if, node_names) in what_ifs.iter().zip(selections) {
        let change = match what_if {
            WhatIf::Nodes { change, .. } => change,
            WhatIf::NodeDeleted(_) => &NodeChange::Gone,
            WhatIf::PoolDeleted(name) => {
                simulation.set_node_pool(name, None);
                &NodeChange::Gone
            }
            WhatIf::PoolApplied { name, pool } => {
                simulation.set_node_pool(name, pool.as_deref().cloned());
                continue;
            }
            WhatIf::NodeApplied(node) => {
                apply_node(node, simulation);
                continue;
            }
        };
        for name in &node_names {
            change_node(name, change, simulation, config);
        }
        match change {
            NodeChange::Taint(taint) => applied.taints.push(taint.clone()),
            NodeChange::Gone => applied.gone_nodes.extend(node_names),
            NodeChange::Label { .. } => {}
        }
    }
    Ok(applied)
}

/// An existing node takes the manifest's labels and taints, and keeps its status.
fn apply_node(manifest: &Node, simulation: &mut Simulation) {
    let nodes = &simulation.cluster().nodes;
    let Some(stored) = nodes.id(&manifest.name).map(|id| nodes.get(id)) else {
        add_node(manifest, simulation);
        return;
    };
    let mut labels = stored.labels.clone();
    // A copy of the whole Node has its hostname. Any other manifest does not own the kubelet's labels.
    let is_whole = manifest.labels.contains_key(label::HOSTNAME);
    labels.retain(|key, _| !is_whole && is_set_automatically(key));
    labels.extend(manifest.labels.clone());
    let node = Node {
        labels,
        taints: manifest.taints.clone(),
        cordoned: manifest.cordoned,
        ..stored.clone()
    };
    simulation.set_node(&manifest.name, Some(node));
}

/// A manifest seldom has a status. Such a node may have any size, so it counts as a pool of one.
fn add_node(manifest: &Node, simulation: &mut Simulation) {
    if manifest.allocatable.is_empty() {
        let pool = Pool {
            lists_every_device: false,
            ..Pool::of_starting_node(manifest, |_| false)
        };
        // No NodePool can have this name.
        simulation.set_node_pool(&format!("node/{}", manifest.name).into(), Some(pool));
    } else {
        simulation.set_node(&manifest.name, Some(manifest.clone()));
    }
}

fn is_set_automatically(key: &str) -> bool {
    let key = label::current(key);
    [
        label::HOSTNAME,
        label::OS,
        label::ARCH,
        label::KARPENTER_POOL,
    ]
    .contains(&key)
        || ecosystem::find_key(ecosystem::AUTOMATIC_NODE_LABELS, key).is_some()
}

fn change_node(name: &Name, change: &NodeChange, simulation: &mut Simulation, config: &Config) {
    // An earlier what-if may have removed the node.
    let nodes = &simulation.cluster().nodes;
    let Some(id) = nodes.id(name) else {
        return;
    };
    let mut node = nodes.get(id).clone();
    let changed = match change {
        NodeChange::Taint(taint) => {
            node.taints
                .retain(|old| old.key != taint.key || old.effect != taint.effect);
            node.taints.push(taint.clone());
            Some(node)
        }
        NodeChange::Label { key, value } => {
            // The key may be the short name of a topology level, such as `zone`.
            let key = config.level(key).map_or(key, |level| &level.label);
            node.labels.remove(key);
            if let Some(value) = value {
                node.labels.insert(key.clone(), value.clone());
            }
            Some(node)
        }
        NodeChange::Gone => None,
    };
    simulation.set_node(name, changed);
}

/// Reads `written` as node names if they all exist, and otherwise as a selector.
fn select_nodes(written: &str, nodes: &Nodes, config: &Config) -> Result<Vec<Name>, String> {
    let words: Vec<_> = written.split(',').map(str::trim).collect();
    let Some(unknown_name) = words.iter().find(|word| nodes.id(word).is_none()) else {
        return Ok(words.into_iter().map(Name::from).collect());
    };
    if !words.iter().any(|word| looks_like_selector(word, nodes)) {
        return Err(no_such_node(unknown_name, nodes));
    }

    let selector = annotation::selector(written, config)?;
    let selected = nodes.labels().selected(&selector, nodes.all());
    if selected.is_empty() {
        let nearest = nearest_label_value(&selector, nodes);
        return Err(format!(
            "no node has {selector}{}",
            text::did_you_mean(nearest)
        ));
    }
    let names = selected.iter().map(|node| nodes.get(node).name.clone());
    Ok(names.collect())
}

fn no_such_node(name: &str, nodes: &Nodes) -> String {
    none_named("node", name, nodes.names(nodes.all()))
}

fn none_named<'a>(noun: &str, name: &str, existing: impl Iterator<Item = &'a Name>) -> String {
    let nearest = text::nearest(name, existing.map(Name::as_str));
    format!(
        "no {noun} is named {}{}",
        quoted(name),
        text::did_you_mean(nearest)
    )
}

/// Whether the word has an operator, or is a label key that some node has.
fn looks_like_selector(word: &str, nodes: &Nodes) -> bool {
    word.contains(['=', '!', '(', '<', '>']) || nodes.labels().values(word).next().is_some()
}

/// The value that was probably meant in the first requirement that no node meets.
fn nearest_label_value<'a>(selector: &'a LabelSelector, nodes: &'a Nodes) -> Option<&'a str> {
    let labels = nodes.labels();
    let unmet = selector
        .requirements()
        .iter()
        .find(|requirement| labels.matching(requirement, nodes.all()).is_empty())?;
    let known_values = labels.values(&unmet.key).map(|(value, _)| value.as_str());
    text::nearest(unmet.values.first()?, known_values)
}
