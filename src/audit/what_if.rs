//! Changes to nodes that an audit only pretends.

use std::collections::BTreeSet;

use crate::{
    annotation,
    config::Config,
    index::{Cluster, NodeId, Nodes},
    model::{Effect, Kind, Name, Object, ObjectKey, Taint, label},
    text::{self, quoted},
};

pub struct WhatIf {
    /// Names with commas between them, or a label selector.
    pub nodes: String,
    pub change: Change,
}

pub enum Change {
    Taint(Taint),
    /// With no value, the label is taken off.
    Label(Name, Option<Name>),
    Gone,
}

#[derive(Default)]
pub struct Pretended {
    pub gone: BTreeSet<Name>,
    pub taints: Vec<Taint>,
}

impl Change {
    /// As for `kubectl taint`.
    pub fn taint(text: &str) -> Result<Self, String> {
        let effects = [
            Effect::NoSchedule,
            Effect::PreferNoSchedule,
            Effect::NoExecute,
        ];
        let (pair, effect) = text
            .rsplit_once(':')
            .ok_or_else(|| format!("{} has no effect; write KEY=VALUE:NoSchedule", quoted(text)))?;
        let effect = effects
            .into_iter()
            .find(|known| known.name() == effect)
            .ok_or_else(|| {
                format!(
                    "unknown effect {}{}",
                    quoted(effect),
                    text::suggest(effect, effects.map(Effect::name))
                )
            })?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        checked(key, value).map(|(key, value)| Self::Taint(Taint { key, value, effect }))
    }

    /// As for `kubectl label`.
    pub fn label(text: &str) -> Result<Self, String> {
        match (text.split_once('='), text.strip_suffix('-')) {
            (Some((key, value)), _) => {
                checked(key, value).map(|(key, value)| Self::Label(key, Some(value)))
            }
            (None, Some(key)) => checked(key, "").map(|(key, _)| Self::Label(key, None)),
            (None, None) => Err(format!(
                "{} changes nothing; write KEY=VALUE, or KEY- to take it off",
                quoted(text)
            )),
        }
    }
}

fn checked(key: &str, value: &str) -> Result<(Name, Name), String> {
    label::check_key(key).map_err(|rule| format!("{} is not a valid key: {rule}", quoted(key)))?;
    label::check_value(value)
        .map_err(|rule| format!("{} is not a valid value: {rule}", quoted(value)))?;
    Ok((key.into(), value.into()))
}

/// Each what-if chooses its nodes in the cluster as it really is.
pub fn pretend(
    what_ifs: &[WhatIf],
    cluster: &mut Cluster,
    config: &Config,
) -> Result<Pretended, String> {
    let names = |what_if: &WhatIf| {
        Ok(chosen(&what_if.nodes, &cluster.nodes, config)?
            .into_iter()
            .map(|id| cluster.nodes.get(id).name.clone())
            .collect())
    };
    let (chosen, mut pretended) = (
        what_ifs
            .iter()
            .map(names)
            .collect::<Result<Vec<Vec<_>>, String>>()?,
        Pretended::default(),
    );
    for (WhatIf { change, .. }, name) in what_ifs
        .iter()
        .zip(chosen)
        .flat_map(|(what_if, names)| names.into_iter().map(move |name| (what_if, name)))
    {
        let Some(mut node) = cluster
            .nodes
            .id(&name)
            .map(|id| cluster.nodes.get(id).clone())
        else {
            continue;
        };
        match change {
            Change::Taint(taint) => {
                node.taints
                    .retain(|old| (&old.key, old.effect) != (&taint.key, taint.effect));
                node.taints.push(taint.clone());
            }
            Change::Label(key, value) => {
                let key = config.level(key).map_or(key, |level| &level.label);
                node.labels.remove(key);
                node.labels
                    .extend(value.clone().map(|value| (key.clone(), value)));
            }
            Change::Gone => drop(pretended.gone.insert(name.clone())),
        }
        let node = (!matches!(change, Change::Gone)).then(|| Object::Node(Box::new(node)));
        cluster.set(&ObjectKey::new(Kind::Node, "", name), node.into());
    }
    pretended.taints.extend(what_ifs.iter().filter_map(|one| {
        if let Change::Taint(taint) = &one.change {
            Some(taint.clone())
        } else {
            None
        }
    }));
    Ok(pretended)
}

fn chosen(text: &str, nodes: &Nodes, config: &Config) -> Result<Vec<NodeId>, String> {
    let words = || text.split(',').map(str::trim);
    let Some(stranger) = words().find(|word| nodes.id(word).is_none()) else {
        return Ok(words().filter_map(|name| nodes.id(name)).collect());
    };
    let is_label = |word: &str| {
        word.contains(['=', '!', '(', '<', '>']) || nodes.labels().values(word).next().is_some()
    };
    if !words().any(is_label) {
        let near = text::nearest(stranger, nodes.names(nodes.all()).map(Name::as_str));
        return Err(format!(
            "no node is named {}{}",
            quoted(stranger),
            text::did_you_mean(near)
        ));
    }
    let selector = annotation::selector(text, config)?;
    let selected: Vec<_> = nodes
        .labels()
        .selected(&selector, nodes.all())
        .iter()
        .collect();
    if selected.is_empty() {
        let unmet = selector
            .requirements()
            .iter()
            .find(|one| nodes.labels().meeting(one, nodes.all()).is_empty());
        let near = unmet.and_then(|one| {
            text::nearest(
                one.values.first()?,
                nodes
                    .labels()
                    .values(&one.key)
                    .map(|(value, _)| value.as_str()),
            )
        });
        return Err(format!(
            "no node has {selector}{}",
            text::did_you_mean(near)
        ));
    }
    Ok(selected)
}
