//! `berth audit`, on files.
//!
//! `findings` covers what is reported, `plan` what the built-in policy evicts,
//! `policy` a DeschedulerPolicy, `what_if` the pretended changes, and `stranded` those in files.

mod findings;
mod plan;
mod policy;
mod rebalance;
mod stranded;
mod what_if;

use serde_json::{Value, json};

use crate::support::*;

/// `objects`, with a node `red` that has a taint and a node `spare` that has none.
fn red_and_spare(objects: &[Value]) -> Vec<Value> {
    let red = node("red", json!({})).spec(tainted("team=red:NoSchedule"));
    let spare = node("spare", json!({}));
    [&[red, spare], objects].concat()
}

/// The finding of an audit that must have exactly one.
#[track_caller]
fn only(findings: Vec<Finding>) -> Finding {
    let [only] = findings.try_into().unwrap();
    only
}
