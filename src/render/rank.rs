//! The results of `berth rank`: a bar for each node, a tree of the replicas, or JSON.

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "bars are approximate"
)]

use std::{
    collections::BTreeMap,
    io::{self, Write},
    iter,
};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::{
    check::{self, CheckResult, ResultsJson, SummaryJson},
    write_json,
};
use crate::{
    config::TopologyLevel,
    decide::Ranking,
    model::{Node, label},
    text::{self, one_line},
};

/// The length of the best score's bar.
const BAR_WIDTH: f64 = 40.0;
/// Each part of a bar is rounded by itself, so the bar may be a little longer than that.
const BAR_COLUMN_WIDTH: usize = 43;
/// One for each part of a score, so that the parts can be told apart without colour.
const FILLS: [char; 9] = ['█', '▓', '▒', '░', '#', '=', '+', '~', '*'];
/// The one part of a score by price.
const PRICE_PART: &str = "hourly";

/// What `berth rank` found for one workload.
pub struct RankResult<'a> {
    pub check: CheckResult,
    pub ranking: Ranking,
    /// The node of each replica that can run.
    pub replica_nodes: Vec<&'a Node>,
}

#[derive(Serialize)]
struct RankResultJson<'a> {
    #[serde(flatten)]
    summary: SummaryJson<'a>,
    nodes: Vec<NodeScoreJson<'a>>,
    landing: Vec<&'a str>,
}

#[derive(Serialize)]
struct NodeScoreJson<'a> {
    name: &'a str,
    score: Option<Value>,
    parts: IndexMap<&'static str, Value>,
}

/// Writes the results as JSON, with every node.
pub fn json(out: &mut dyn Write, results: &[RankResult<'_>]) -> io::Result<()> {
    let results = results.iter().map(result_json).collect();
    write_json(out, &ResultsJson { results })
}

fn result_json<'a>(result: &'a RankResult<'_>) -> RankResultJson<'a> {
    let ranking = &result.ranking;
    let mut nodes = Vec::new();
    for place in &ranking.entries {
        let parts = ranking.parts(place);
        nodes.push(NodeScoreJson {
            name: &place.name,
            score: place.score.map(number),
            parts: parts.map(|(name, part)| (name, number(part))).collect(),
        });
    }
    let replica_nodes = result.replica_nodes.iter();
    RankResultJson {
        summary: SummaryJson::new(&result.check),
        nodes,
        landing: replica_nodes.map(|node| node.name.as_str()).collect(),
    }
}

/// A JSON number. A whole one is written without a fraction, as the scheduler's scores are.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value < 1e15 {
        Value::from(value as i64)
    } else {
        Value::from(value)
    }
}

/// Writes each workload's verdict, its `top` best nodes, and where its replicas would land.
pub fn text(
    out: &mut dyn Write,
    results: &[RankResult<'_>],
    levels: &[TopologyLevel],
    top: usize,
) -> io::Result<()> {
    for result in results {
        check::write_result(out, &result.check)?;
        write_scores(out, &result.ranking, top)?;
        let wanted = result.check.decision.details.replicas.wanted;
        if wanted > 1 && !result.replica_nodes.is_empty() {
            write_replicas(out, &result.replica_nodes, wanted, levels)?;
        }
    }
    Ok(())
}

/// Writes an indented line, in which names from the cluster are escaped.
fn write_line(out: &mut dyn Write, text: &str) -> io::Result<()> {
    writeln!(out, "  {}", one_line(text).trim_end())
}

fn write_scores(out: &mut dyn Write, ranking: &Ranking, top: usize) -> io::Result<()> {
    let Some(best) = ranking.entries.first() else {
        return Ok(());
    };
    let legend = iter::zip(FILLS, &ranking.part_names)
        .map(|(fill, name)| format!("{fill} {name}"))
        .join("  ");
    write_line(out, &legend)?;

    let (shown, hidden) = ranking.entries.split_at(top.min(ranking.entries.len()));
    let name_lengths = shown.iter().map(|place| place.name.chars().count());
    let name_width = name_lengths.max().unwrap_or(0);
    for place in shown {
        let columns = match place.score {
            Some(score) => {
                let parts: Vec<f64> = ranking.parts(place).map(|(_, part)| part).collect();
                score_columns(score, &parts, best.score.unwrap_or(score))
            }
            None => "price unknown".into(),
        };
        let name = place.name.as_str();
        write_line(out, &format!("{name:name_width$}  {columns}"))?;
    }
    if !hidden.is_empty() {
        write_line(out, &format!("and {} more; see --top", hidden.len()))?;
    }
    if ranking.part_names == [PRICE_PART] {
        write_line(
            out,
            "These are list prices, unless your configuration sets them; \
             berth price gives their sources.",
        )?;
    }
    writeln!(out)
}

/// The score, its bar, and its parts.
fn score_columns(score: f64, parts: &[f64], best_score: f64) -> String {
    let bar_length = BAR_WIDTH * score / best_score;
    let scale = bar_length / parts.iter().sum::<f64>();
    let mut bar = String::new();
    for (part, fill) in parts.iter().zip(FILLS) {
        let length = (part * scale).round().min(BAR_WIDTH) as usize;
        bar.extend(iter::repeat_n(fill, length));
    }
    let score = to_four_decimals(score);
    let parts = parts.iter().copied().map(to_four_decimals).join(" ");
    format!("{score:>7}  {bar:BAR_COLUMN_WIDTH$} {parts}")
}

fn to_four_decimals(value: f64) -> String {
    number((value * 1e4).round() / 1e4).to_string()
}

/// Writes the tree of the replicas, and the most that the loss of one domain takes at each level.
fn write_replicas(
    out: &mut dyn Write,
    replica_nodes: &[&Node],
    wanted: usize,
    levels: &[TopologyLevel],
) -> io::Result<()> {
    let placed = replica_nodes.len();
    write_line(
        out,
        &format!(
            "Where {placed} of {wanted} replicas would land. \
             The scheduler breaks ties at random, so this is one outcome."
        ),
    )?;
    let levels: Vec<&TopologyLevel> = levels
        .iter()
        .filter(|level| is_branch_level(level, replica_nodes))
        .collect();
    write_branches(out, replica_nodes, &levels, "")?;

    for level in levels {
        // `max_by_key` takes the last of equals, so reversing gives the first by name.
        let (domain, members) = group_by_domain(replica_nodes, Some(level))
            .into_iter()
            .rev()
            .max_by_key(|(_, members)| members.len())
            .unwrap_or_default();
        let line = format!(
            "In this fresh placement, losing one {} takes at most {} of {} ({domain}).",
            level.name,
            members.len(),
            text::count(placed, "replica")
        );
        write_line(out, &line)?;
    }
    write_line(out, "For the pods that run now, use berth outage.")?;
    writeln!(out)
}

/// The hosts are always the leaves, and a level that none of the nodes has would say nothing.
fn is_branch_level(level: &TopologyLevel, nodes: &[&Node]) -> bool {
    level.label != label::HOSTNAME
        && nodes
            .iter()
            .any(|node| node.labels.contains_key(&level.label))
}

/// Groups the nodes by their value of the level's label, or with no level by their name.
fn group_by_domain<'a>(
    nodes: &[&'a Node],
    level: Option<&TopologyLevel>,
) -> BTreeMap<&'a str, Vec<&'a Node>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in nodes {
        let domain = match level {
            Some(level) => node.labels.get(&level.label),
            None => Some(&node.name),
        };
        let domain = domain.map_or("(none)", |name| name.as_str());
        groups.entry(domain).or_default().push(*node);
    }
    groups
}

/// Writes a branch for each domain of the first level, or for each host when no level is left.
fn write_branches(
    out: &mut dyn Write,
    nodes: &[&Node],
    levels: &[&TopologyLevel],
    indent: &str,
) -> io::Result<()> {
    let level = levels.first().copied();
    let level_name = level.map_or("host", |level| &level.name);
    let groups = group_by_domain(nodes, level);
    for (index, (domain, members)) in groups.iter().enumerate() {
        let is_last = index + 1 == groups.len();
        let fork = if is_last { "└── " } else { "├── " };
        let trunk = if is_last { "    " } else { "│   " };
        let count = members.len();
        write_line(
            out,
            &format!("{indent}{fork}{level_name} {domain}: {count}"),
        )?;
        if let [_, lower_levels @ ..] = levels {
            write_branches(out, members, lower_levels, &format!("{indent}{trunk}"))?;
        }
    }
    Ok(())
}
