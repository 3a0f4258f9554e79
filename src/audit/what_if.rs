//! Changes to nodes that an audit only pretends: a taint, a label or a drain.

use std::collections::BTreeSet;

use crate::{
    annotation,
    config::Config,
    index::{Cluster, Nodes},
    model::{Effect, Kind, LabelSelector, Name, Object, ObjectKey, Taint, label},
    text::{self, quoted},
};

const EFFECTS: [Effect; 3] = [
    Effect::NoSchedule,
    Effect::PreferNoSchedule,
    Effect::NoExecute,
];

/// A pretended change, and the nodes that it applies to.
pub struct WhatIf {
    /// Node names with commas between them, or a label selector.
    pub nodes: String,
    pub change: NodeChange,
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
    /// The pretended taint, if it is one that the built-in policy ignores because
    /// it is transient, as a cordon's is.
    pub fn ignored_taint(&self, config: &Config) -> Option<&Taint> {
        if let NodeChange::Taint(taint) = &self.change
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
    cluster: &mut Cluster,
    config: &Config,
) -> Result<AppliedWhatIfs, String> {
    // Every what-if selects its nodes in the real cluster, before any is applied.
    let mut selections = Vec::new();
    for what_if in what_ifs {
        selections.push(select_nodes(&what_if.nodes, &cluster.nodes, config)?);
    }

    let mut applied = AppliedWhatIfs::default();
    for (what_if, node_names) in what_ifs.iter().zip(selections) {
        for name in &node_names {
            change_node(name, &what_if.change, cluster, config);
        }
        match &what_if.change {
            NodeChange::Taint(taint) => applied.taints.push(taint.clone()),
            NodeChange::Gone => applied.gone_nodes.extend(node_names),
            NodeChange::Label { .. } => {}
        }
    }
    Ok(applied)
}

fn change_node(name: &Name, change: &NodeChange, cluster: &mut Cluster, config: &Config) {
    // An earlier what-if may have removed the node.
    let Some(id) = cluster.nodes.id(name) else {
        return;
    };
    let mut node = cluster.nodes.get(id).clone();
    let changed = match change {
        NodeChange::Taint(taint) => {
            node.taints
                .retain(|old| old.key != taint.key || old.effect != taint.effect);
            node.taints.push(taint.clone());
            Some(Object::Node(Box::new(node)))
        }
        NodeChange::Label { key, value } => {
            // The key may be the short name of a topology level, such as `zone`.
            let key = config.level(key).map_or(key, |level| &level.label);
            node.labels.remove(key);
            if let Some(value) = value {
                node.labels.insert(key.clone(), value.clone());
            }
            Some(Object::Node(Box::new(node)))
        }
        NodeChange::Gone => None,
    };
    let key = ObjectKey::new(Kind::Node, "", name.clone());
    cluster.set(&key, changed.into());
}

/// Reads `written` as node names if they all exist, and otherwise as a selector.
fn select_nodes(written: &str, nodes: &Nodes, config: &Config) -> Result<Vec<Name>, String> {
    let words: Vec<_> = written.split(',').map(str::trim).collect();
    let Some(unknown_name) = words.iter().find(|word| nodes.id(word).is_none()) else {
        return Ok(words.into_iter().map(Name::from).collect());
    };
    if !words.iter().any(|word| looks_like_selector(word, nodes)) {
        let nearest = text::nearest(unknown_name, nodes.names(nodes.all()).map(Name::as_str));
        return Err(format!(
            "no node is named {}{}",
            quoted(unknown_name),
            text::did_you_mean(nearest)
        ));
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
