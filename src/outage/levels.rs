//! The labels whose values are the domains that fail.

use itertools::Itertools;

use crate::{config::Config, index::Nodes, model::Name, text};

/// A configured topology level, or any other label of nodes.
pub struct Level {
    /// The configured name, or else the label.
    pub name: Name,
    pub label: Name,
}

/// The levels to fail, and the names of those that are skipped for having too few domains.
pub fn choose(
    asked: &[String],
    nodes: &Nodes,
    config: &Config,
) -> Result<(Vec<Level>, Vec<Name>), String> {
    let mut labels: Vec<Name> = asked
        .iter()
        .map(|word| label_for(word, nodes, config))
        .try_collect()?;
    if labels.is_empty() {
        labels.extend(config.topology.iter().map(|level| level.label.clone()));
    }
    let levels = labels.into_iter().unique().map(|label| Level {
        name: config.level_name(&label).into(),
        label,
    });
    let (failed, skipped): (Vec<_>, Vec<_>) =
        levels.partition(|level| can_fail(level, nodes, config));
    Ok((
        failed,
        skipped.into_iter().map(|level| level.name).collect(),
    ))
}

fn label_for(word: &str, nodes: &Nodes, config: &Config) -> Result<Name, String> {
    if let Some(level) = config.level(word) {
        return Ok(level.label.clone());
    }
    if !nodes.labels().with_key(word).is_empty() {
        return Ok(word.into());
    }
    let levels = config.topology.iter().map(|level| level.name.as_str());
    let known = levels
        .clone()
        .chain(nodes.labels().keys().map(Name::as_str));
    let fix = match text::nearest(word, known) {
        Some(nearest) => format!("did you mean {nearest}?"),
        None => format!(
            "give the key of a label, or one of {}.",
            levels.format(", ")
        ),
    };
    Err(format!(
        "--level: {} is no level, and no node has such a label; {fix}",
        text::quoted(word)
    ))
}

/// To lose the only zone is to lose the cluster. But a label that only some nodes have, as spot nodes
/// often do, marks a domain even with one value.
fn can_fail(level: &Level, nodes: &Nodes, config: &Config) -> bool {
    let labels = nodes.labels();
    let leaves_other_nodes = labels.with_key(&level.label).len() < nodes.all().len();
    labels.values(&level.label).nth(1).is_some()
        || (config.level(&level.label).is_none() && leaves_other_nodes)
}
