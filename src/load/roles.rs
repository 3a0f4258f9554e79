//! The ClusterRoles that the chart ships for the commands, and what to say when a right is missing.

use itertools::Itertools;

use crate::{cluster::ApiError, model::Kind, render::print_warning};

pub const CHECK: &str = "berth-check";
pub const SNAPSHOT: &str = "berth-snapshot";

/// The end of a message about a missing right.
pub fn ask_for(role: &str) -> String {
    format!("ask to be bound to the ClusterRole {role}")
}

/// Warns of the kinds that the user may not list. `wanted` is all that the command lists.
pub fn warn_of_forbidden_kinds(forbidden: &[(Kind, ApiError)], wanted: &[Kind]) {
    let Some((_, first_error)) = forbidden.first() else {
        return;
    };
    let is_for_check = |kind: &Kind| kind.is_watched() || kind.only_advises();
    let role = if wanted.iter().all(is_for_check) {
        CHECK
    } else {
        SNAPSHOT
    };
    let resources = forbidden.iter().map(|(kind, _)| kind.resource()).join(", ");
    print_warning(first_error);
    print_warning(format_args!(
        "you need a ClusterRole with the verb list on {resources}, such as {role}; \
         or give --cluster a snapshot from someone who has one"
    ));
}
