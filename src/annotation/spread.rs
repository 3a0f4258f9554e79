//! The clauses of `berth/spread` and `berth/spread-by`.

use super::{
    Annotation, Origin, PeerLabel, SpreadLevel, SpreadRule, Strength, clause,
    error::ValueError,
    syntax::{Clause, Relation, Word},
};
use crate::{
    config::{Config, TopologyLevel},
    diagnostic::Fix,
    model::Name,
    text::quoted,
};

/// The levels of a spread, or those after `on`. An unknown level that is only preferred goes
/// to `unknown`, since the caller decides whether it is an error.
pub fn levels(
    clauses: &[Clause<'_>],
    origin: &Origin,
    config: &Config,
    unknown: &mut Vec<ValueError>,
) -> Result<Vec<SpreadLevel>, ValueError> {
    let mut levels = Vec::new();
    for clause in clauses {
        let key = clause.key;
        let written = written_rule(clause, origin)?;
        let spread = |label: Name, weight: i32, is_explicit: bool| SpreadLevel {
            label,
            rule: written.unwrap_or(SpreadRule::Term(Strength::Preferred(weight))),
            origin: origin.clone(),
            is_explicit,
        };
        if let Some(level) = config.level(key.text) {
            merge(
                &mut levels,
                spread(level.label.clone(), level.weight, true),
                key,
            )?;
        } else if matches!(key.text, "all" | "true") {
            for level in &config.topology {
                merge(
                    &mut levels,
                    spread(level.label.clone(), level.weight, false),
                    key,
                )?;
            }
        } else if key.text.contains('/') {
            let label = clause::label_key(key)?;
            merge(
                &mut levels,
                spread(label, TopologyLevel::DEFAULT_WEIGHT, true),
                key,
            )?;
        } else if written.is_some_and(SpreadRule::is_hard) {
            return Err(unknown_level(key, config));
        } else {
            unknown.push(unknown_level(key, config));
        }
        check_one_even_level(&levels, key, config)?;
    }
    Ok(levels)
}

/// Whether the clause is `none`, which turns off the spreads of placements.
pub fn is_none(clause: &Clause<'_>, config: &Config) -> bool {
    clause.key.text == "none"
        && clause.relation == Relation::Present
        && clause.weight.is_none()
        && config.level("none").is_none()
}

/// Where the zones differ in size, no placement is even over both zones and hosts.
fn check_one_even_level(
    levels: &[SpreadLevel],
    key: Word<'_>,
    config: &Config,
) -> Result<(), ValueError> {
    let mut even = levels.iter().filter(|level| level.rule == SpreadRule::Even);
    let (Some(first), Some(second)) = (even.next(), even.next()) else {
        return Ok(());
    };
    let [first, second] = [first, second].map(|level| config.level_name(&level.label));
    let message = format!("{first} and {second} are both even, and two such levels can deadlock");
    Err(key
        .error(message)
        .fix(format!("write {first}=even, {second}")))
}

/// Adds a level, unless it is there already. A level that is named overrides `all`.
fn merge(levels: &mut Vec<SpreadLevel>, new: SpreadLevel, key: Word<'_>) -> Result<(), ValueError> {
    let Some(old) = levels.iter_mut().find(|old| old.label == new.label) else {
        levels.push(new);
        return Ok(());
    };
    if old.is_explicit == new.is_explicit && old.rule != new.rule {
        let message = format!(
            "{} is listed twice with different weights",
            quoted(key.text)
        );
        return Err(key.error(message).fix("keep one"));
    }
    if new.is_explicit {
        *old = new;
    }
    Ok(())
}

/// The rule in `zone=even`, `zone=required`, `zone=100` or `zone@100`. A bare `zone` has none.
fn written_rule(clause: &Clause<'_>, origin: &Origin) -> Result<Option<SpreadRule>, ValueError> {
    let may_be_even = origin.annotation == Annotation::Spread;
    let word = match (clause.relation, clause.values.as_slice(), clause.weight) {
        (Relation::Present, _, None) => return Ok(None),
        (Relation::Is, [word], None) if word.text == "required" => {
            return Ok(Some(SpreadRule::Term(Strength::Required)));
        }
        (Relation::Is, [word], None) if word.text == "even" && may_be_even => {
            return Ok(Some(SpreadRule::Even));
        }
        (Relation::Is, &[word], None) | (Relation::Present, _, Some(word)) => word,
        _ => {
            return Err(clause
                .key
                .error("write a level as zone, zone=100 or zone=required"));
        }
    };
    let Ok(weight) = clause::weight(word) else {
        let or_even = if may_be_even { " or even" } else { "" };
        let message = format!(
            "{} must be a weight from 1 to 100, or required{or_even}",
            quoted(word.text)
        );
        return Err(word.error(message));
    };
    Ok(Some(SpreadRule::Term(Strength::Preferred(weight))))
}

fn unknown_level(key: Word<'_>, config: &Config) -> ValueError {
    let names = config.topology.iter().map(|level| level.name.as_str());
    let fix = match key.text {
        "even" | "required" => Fix::Inline(format!("give it a level, as in zone={}", key.text)),
        word if word != "none" && word.eq_ignore_ascii_case("none") => {
            Fix::DidYouMean("none".into())
        }
        word => Fix::choose(word, names.chain(["all"])),
    };
    key.error(format!("unknown level {}", quoted(key.text)))
        .with_fix(fix)
}

/// The labels of `berth/spread-by`.
pub fn peer_labels(clauses: &[Clause<'_>]) -> Result<Vec<PeerLabel>, ValueError> {
    let mut labels: Vec<PeerLabel> = Vec::new();
    for clause in clauses {
        let value = match (clause.relation, clause.values.as_slice(), clause.weight) {
            (Relation::Present, _, None) => None,
            (Relation::Is, &[value], None) => Some(clause::label_value(value)?),
            _ => return Err(clause.key.error("write a peer label as app, or as app=db")),
        };
        let key = clause::label_key(clause.key)?;
        if labels
            .iter()
            .any(|other| other.key == key && other.value != value)
        {
            let message = format!("{key} is listed twice with different values");
            return Err(clause.key.error(message).fix("keep one"));
        }
        labels.push(PeerLabel { key, value });
    }
    Ok(labels)
}
