//! On random clusters and workloads, every count and name in a message is true, and each fix ends
//! the cause that it is given for.
//!
//! `world` generates the objects and answers questions about them without berth. `claims` checks a
//! message against it, and `fixes` does what a message says.

mod claims;
mod fixes;
mod world;

use std::collections::BTreeSet;

use serde_json::Value;

use self::world::{Cluster, Workload};
use crate::support::*;

const CLUSTERS: u64 = 40;
const WORKLOADS: usize = 60;

/// What berth says of each workload: the cause with its fix, or else its one warning.
fn diagnoses(cluster: &Cluster, workloads: &[Workload]) -> Vec<(String, Checked)> {
    let manifests: Vec<_> = workloads.iter().map(Workload::to_json).collect();
    let diagnosis = |checked: Checked| {
        let text = if checked.verdict == "fits" {
            checked.warnings.concat()
        } else {
            let lines = checked.message.lines().map(str::trim);
            lines
                .filter(|line| !line.starts_with("From:"))
                .collect::<Vec<_>>()
                .join(" ")
        };
        (text, checked)
    };
    check_all(&Value::Null, &cluster.to_json(), &manifests)
        .into_iter()
        .map(diagnosis)
        .collect()
}

#[test]
fn every_claim_is_true_and_every_fix_works() {
    let (mut claims_seen, mut fixes_seen) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..CLUSTERS {
        let dice = Dice::new(seed);
        let cluster = Cluster::random(&dice);
        let workloads: Vec<_> = (0..WORKLOADS).map(|_| Workload::random(&dice)).collect();

        let (mut mended, mut causes) = (Vec::new(), Vec::new());
        for (workload, (text, checked)) in workloads.iter().zip(diagnoses(&cluster, &workloads)) {
            let case = claims::Case {
                cluster: &cluster,
                workload,
                fit: checked.replicas.fit,
            };
            match case.verify(&text) {
                Ok(verified) => claims_seen.extend(verified),
                Err(fault) => panic!("seed {seed}: {fault} in: {text}\n{workload:?}\n{cluster:?}"),
            }
            if let Some(fix) = fixes::apply(workload, &text) {
                fixes_seen.insert(fix.pattern);
                mended.push(fix.workload);
                causes.push((fix.ends, text));
            }
        }
        for ((ends, before), (after, _)) in causes.iter().zip(diagnoses(&cluster, &mended)) {
            assert!(
                before.contains(ends) && !after.contains(ends),
                "seed {seed}: {before}\nthen: {after}"
            );
        }
    }
    assert_eq!(claims_seen, claims::patterns().collect());
    assert_eq!(fixes_seen.len(), fixes::COUNT);
}

/// The words that stand for each `{}` of `pattern` where it first occurs in `text`, and the rest of
/// the text.
fn capture<'a>(pattern: &str, text: &'a str) -> Option<(Vec<&'a str>, String)> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "=:/-".contains(c);
    let match_at = |start: usize| {
        let mut parts = pattern.split("{}");
        let mut rest = text[start..].strip_prefix(parts.next()?)?;
        let mut words = Vec::new();
        for part in parts {
            let word =
                rest[..rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())].trim_end_matches(':');
            rest = rest[word.len()..]
                .strip_prefix(part)
                .filter(|_| !word.is_empty())?;
            words.push(word);
        }
        Some((words, format!("{} {rest}", &text[..start])))
    };
    (0..text.len()).find_map(match_at)
}
