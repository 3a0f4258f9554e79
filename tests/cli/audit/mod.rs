//! `berth audit`, on files.

mod findings;
mod plan;
mod policy;
mod what_if;

use serde_json::{Value, json};

use crate::support::*;

/// The node `red` has a taint, and `spare` has none.
fn red_and_spare(more: &[Value]) -> Vec<Value> {
    [
        &[
            node("red", json!({})).spec(tainted("team=red:NoSchedule")),
            node("spare", json!({})),
        ],
        more,
    ]
    .concat()
}

#[track_caller]
fn only(findings: Vec<Finding>) -> Finding {
    let [only] = findings.try_into().unwrap();
    only
}
