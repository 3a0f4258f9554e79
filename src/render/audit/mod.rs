//! The report of `berth audit`.
//!
//! `text` and `json` lay the report out. Both take their words from `sentences`,
//! the one place where the audit's reasons become text.

mod json;
mod sentences;
mod text;

pub use self::{
    json::json,
    sentences::{incomplete_view, move_obstacle, why},
    text::text,
};
use crate::{audit::Finding, diagnostic::Severity};

fn action_name(finding: &Finding) -> &'static str {
    if finding.evicts { "evict" } else { "keep" }
}

/// The audit says "critical" for an error, because the pod is at fault and the
/// audit itself went well.
pub(super) fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Advisory => "advisory",
        Severity::Warning => "warning",
        Severity::Error => "critical",
    }
}
