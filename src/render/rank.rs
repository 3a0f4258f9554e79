//! The results of `berth rank`.

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "bars are approximate"
)]

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::check::{self, Checked};
use crate::{
    config::TopologyLevel,
    decide::Ranking,
    model::{Node, label},
    text::{self, one_line},
};

const BAR_WIDTH: f64 = 40.0;
/// One for each part, so that they can be told apart without colour.
const FILLS: [char; 7] = ['█', '▓', '▒', '░', '#', '=', '+'];

pub struct RankedWorkload<'a> {
    pub checked: Checked,
    pub ranking: Ranking,
    /// One for each replica that can run.
    pub landing: Vec<&'a Node>,
}

/// A whole number is written as one.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value < 1e15 {
        json!(value as i64)
    } else {
        json!(value)
    }
}

pub fn json(out: &mut dyn Write, results: &[RankedWorkload<'_>]) -> io::Result<()> {
    let result = |RankedWorkload {
                      checked,
                      ranking,
                      landing,
                  }: &RankedWorkload<'_>| {
        let places = ranking.places.iter().map(|place| {
            let parts: Map<_, _> = ranking
                .parts(place)
                .map(|(name, part)| (name.into(), number(part)))
                .collect();
            json!({"name": place.name, "score": place.score.map(number), "parts": parts})
        });
        let mut result = check::summary(checked);
        (result["nodes"], result["landing"]) = (
            places.collect(),
            landing.iter().map(|node| node.name.as_str()).collect(),
        );
        result
    };
    writeln!(
        out,
        "{:#}",
        json!({"results": results.iter().map(result).collect::<Value>()})
    )
}

pub fn text(
    out: &mut dyn Write,
    results: &[RankedWorkload<'_>],
    levels: &[TopologyLevel],
    top: usize,
) -> io::Result<()> {
    for RankedWorkload {
        checked,
        ranking,
        landing,
    } in results
    {
        check::write_one(out, checked)?;
        let mut lines = bars(ranking, top);
        if checked.decision.details.replicas.wanted > 1 && !landing.is_empty() {
            lines.extend(tree(
                landing,
                checked.decision.details.replicas.wanted,
                levels,
            ));
        }
        lines
            .iter()
            .try_for_each(|line| writeln!(out, "{}", one_line(line).trim_end()))?;
    }
    Ok(())
}

fn bars(ranking: &Ranking, top: usize) -> Vec<String> {
    let Some(best) = ranking.places.first() else {
        return Vec::new();
    };
    let shown = &ranking.places[..top.min(ranking.places.len())];
    let width = shown
        .iter()
        .map(|place| place.name.chars().count())
        .max()
        .unwrap_or(0);
    let rounded = |value: f64| number((value * 1e4).round() / 1e4).to_string();
    let names = ranking
        .part_names
        .iter()
        .zip(FILLS)
        .map(|(name, fill)| format!("{fill} {name}"));
    let mut lines = vec![format!("  {}", names.collect_vec().join("  "))];
    for place in shown {
        let Some(score) = place.score else {
            lines.push(format!("  {:width$}  price unknown", place.name.as_str()));
            continue;
        };
        let parts = ranking.parts(place).map(|(_, part)| part).collect_vec();
        let scale = BAR_WIDTH * score / best.score.unwrap_or(score) / parts.iter().sum::<f64>();
        let bar: String = parts
            .iter()
            .zip(FILLS)
            .flat_map(|(part, fill)| {
                std::iter::repeat_n(fill, (part * scale).round().min(BAR_WIDTH) as usize)
            })
            .collect();
        lines.push(format!(
            "  {:width$}  {:>7}  {bar:43} {}",
            place.name.as_str(),
            rounded(score),
            parts.into_iter().map(rounded).join(" ")
        ));
    }
    lines.extend((shown.len() < ranking.places.len()).then(|| {
        format!(
            "  and {} more; see --top",
            ranking.places.len() - shown.len()
        )
    }));
    if ranking.part_names == ["hourly"] {
        lines.push(
            "  These are list prices, unless your configuration sets them; berth price gives their sources.".into(),
        );
    }
    lines.push(String::new());
    lines
}

fn tree(landing: &[&Node], wanted: usize, levels: &[TopologyLevel]) -> Vec<String> {
    let mut lines = vec![format!(
        "  Where {} of {wanted} replicas would land. The scheduler breaks ties at random, so this is one outcome.",
        landing.len()
    )];
    let present = levels.iter().filter(|level| {
        level.label != label::HOSTNAME
            && landing
                .iter()
                .any(|node| node.labels.contains_key(&level.label))
    });
    let levels = present.collect_vec();
    branch(landing, &levels, "  ", &mut lines);
    for level in levels {
        let (name, nodes) = by(landing, Some(level))
            .into_iter()
            .rev()
            .max_by_key(|(_, nodes)| nodes.len())
            .unwrap_or_default();
        lines.push(format!(
            "  Losing one {} takes at most {} of {} ({name}).",
            level.name,
            nodes.len(),
            text::count(landing.len(), "replica")
        ));
    }
    lines.push(String::new());
    lines
}

/// With no level, by node.
fn by<'a>(nodes: &[&'a Node], level: Option<&TopologyLevel>) -> BTreeMap<&'a str, Vec<&'a Node>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in nodes {
        let name = level.map_or(Some(&node.name), |level| node.labels.get(&level.label));
        groups
            .entry(name.map_or("(none)", |name| name.as_str()))
            .or_default()
            .push(*node);
    }
    groups
}

fn branch(nodes: &[&Node], levels: &[&TopologyLevel], indent: &str, lines: &mut Vec<String>) {
    let (level, groups) = (levels.first().copied(), by(nodes, levels.first().copied()));
    for (index, (name, members)) in groups.iter().enumerate() {
        let (fork, below) = if index + 1 == groups.len() {
            ("└── ", "    ")
        } else {
            ("├── ", "│   ")
        };
        lines.push(format!(
            "{indent}{fork}{} {name}: {}",
            level.map_or("host", |level| &level.name),
            members.len()
        ));
        if level.is_some() {
            branch(members, &levels[1..], &format!("{indent}{below}"), lines);
        }
    }
}
