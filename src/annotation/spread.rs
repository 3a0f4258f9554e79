//! `berth/spread` and `berth/spread-by`.

use super::{
    clause,
    syntax::{Clause, Relation, SyntaxError, Word},
};
use crate::{
    config::{Config, TopologyLevel},
    model::Name,
    text::{self, quoted},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Preferred(i32),
    Required,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spread {
    pub label: Name,
    pub strength: Strength,
    /// Named on its own, and not only through `all`.
    pub named: bool,
}

/// One label that peers share: with this value, or else with the pod's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerLabel {
    pub key: Name,
    pub value: Option<Name>,
}

/// Unknown soft levels go to `unknown`, since the caller decides whether they are errors.
pub fn levels(
    clauses: &[Clause<'_>],
    config: &Config,
    unknown: &mut Vec<SyntaxError>,
) -> Result<Vec<Spread>, SyntaxError> {
    let mut spreads: Vec<Spread> = Vec::new();
    for clause in clauses {
        let (key, given) = (clause.key, strength(clause)?);
        let spread = |label: &Name, weight, named| Spread {
            label: label.clone(),
            strength: given.unwrap_or(Strength::Preferred(weight)),
            named,
        };
        let wanted = if let Some(level) = config.level(key.text) {
            vec![spread(&level.label, level.weight, true)]
        } else if matches!(key.text, "all" | "true") {
            config
                .topology
                .iter()
                .map(|level| spread(&level.label, level.weight, false))
                .collect()
        } else if key.text.contains('/') {
            vec![spread(
                &clause::label_key(key)?,
                TopologyLevel::DEFAULT_WEIGHT,
                true,
            )]
        } else if given == Some(Strength::Required) {
            return Err(unknown_level(key, config));
        } else {
            unknown.push(unknown_level(key, config));
            continue;
        };
        for new in wanted {
            match spreads.iter_mut().find(|old| old.label == new.label) {
                None => spreads.push(new),
                Some(old) if old.named == new.named && old.strength != new.strength => {
                    return Err(key.error(format!(
                        "{} is listed twice with different weights; keep one.",
                        quoted(key.text)
                    )));
                }
                Some(old) if new.named => *old = new,
                Some(_) => {}
            }
        }
    }
    Ok(spreads)
}

fn strength(clause: &Clause<'_>) -> Result<Option<Strength>, SyntaxError> {
    match (clause.relation, clause.values.as_slice(), clause.weight) {
        (Relation::Present, _, None) => Ok(None),
        (Relation::Is, [word], None) if word.text == "required" => Ok(Some(Strength::Required)),
        (Relation::Is, &[word], None) | (Relation::Present, _, Some(word)) => {
            match clause::weight(word) {
                Ok(weight) => Ok(Some(Strength::Preferred(weight))),
                Err(_) => Err(word.error(format!(
                    "{} must be a weight from 1 to 100, or required.",
                    quoted(word.text)
                ))),
            }
        }
        _ => Err(clause
            .key
            .error("write a level as zone, zone=100 or zone=required.")),
    }
}

fn unknown_level(key: Word<'_>, config: &Config) -> SyntaxError {
    let known = config
        .topology
        .iter()
        .map(|level| level.name.as_str())
        .chain(["all"]);
    key.error(format!(
        "unknown level {}{}",
        quoted(key.text),
        text::suggest(key.text, known)
    ))
}

pub fn peer_labels(clauses: &[Clause<'_>]) -> Result<Vec<PeerLabel>, SyntaxError> {
    let mut peers: Vec<PeerLabel> = Vec::new();
    for clause in clauses {
        let value = match (clause.relation, clause.values.as_slice(), clause.weight) {
            (Relation::Present, _, None) => None,
            (Relation::Is, &[value], None) => Some(clause::label_value(value)?),
            _ => return Err(clause.key.error("write a peer label as app, or as app=db.")),
        };
        let peer = PeerLabel {
            key: clause::label_key(clause.key)?,
            value,
        };
        if peers
            .iter()
            .any(|other| other.key == peer.key && other.value != peer.value)
        {
            return Err(clause.key.error(format!(
                "{} is listed twice with different values; keep one.",
                peer.key
            )));
        }
        peers.push(peer);
    }
    Ok(peers)
}
