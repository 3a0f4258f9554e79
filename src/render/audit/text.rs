//! The audit's report for a terminal.

use std::io::{self, Write};

use super::{action_name, sentences, severity_name};
use crate::{
    audit::{AuditReport, EvictionOutcome, Finding, join_violations},
    diagnostic::Severity,
    render::Tone,
    text::count,
};

/// Writes the findings under their workloads, then the budgets, then a summary.
pub fn text(out: &mut dyn Write, report: &AuditReport) -> io::Result<()> {
    for findings in report.findings.chunk_by(have_same_workload) {
        let first = &findings[0];
        let heading = format!(
            "{} {}/{}",
            first.workload.kind, first.namespace, first.workload.name
        );
        Tone::Plain.line(out, &heading)?;
        for finding in findings {
            write_finding(out, finding)?;
        }
        writeln!(out)?;
    }
    for budget in &report.budgets {
        Tone::Caution.line(out, &sentences::budget_pressure(budget))?;
    }
    Tone::Plain.line(out, &summary(report))
}

fn have_same_workload(left: &Finding, right: &Finding) -> bool {
    left.namespace == right.namespace && left.workload == right.workload
}

fn write_finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    let severity = finding.severity();
    let tone = match severity {
        Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Caution,
        Severity::Advisory => Tone::Plain,
    };
    let state: &str = match &finding.outcome {
        Some(outcome) => outcome.into(),
        None => action_name(finding),
    };
    let on_node = match &finding.node {
        Some(node) => format!(" on {node}"),
        None => String::new(),
    };
    let headline = format!(
        "  {}, {state}: {}{on_node} {}.",
        severity_name(severity),
        finding.name,
        join_violations(&finding.violations)
    );
    tone.line(out, &headline)?;
    Tone::Plain.line(out, &format!("    {}", sentences::why(finding)))
}

fn summary(report: &AuditReport) -> String {
    let pods = count(report.pods, "pod");
    let nodes = count(report.nodes, "node");
    if report.findings.is_empty() {
        return format!("{pods} on {nodes} audited, no findings.");
    }
    let findings = count(report.findings.len(), "finding");
    let evictions = report.findings.iter().filter(|finding| finding.evicts);
    let state = if was_carried_out(report) {
        "evicted"
    } else {
        "to evict"
    };
    format!(
        "{pods} on {nodes} audited, {findings}, {} {state}.",
        evictions.count()
    )
}

/// Whether evictions were asked for, and not as a dry run.
fn was_carried_out(report: &AuditReport) -> bool {
    report.outcomes().next().is_some()
        && report
            .outcomes()
            .all(|outcome| *outcome != EvictionOutcome::DryRun)
}
