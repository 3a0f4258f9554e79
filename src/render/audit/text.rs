//! The audit's report for a terminal.

use std::io::{self, Write};

use indexmap::IndexMap;

use super::{action_name, sentences, severity_name};
use crate::{
    audit::{AuditReport, EvictionOutcome, Explanation, Finding, join_violations},
    diagnostic::Severity,
    render::{Tone, template_suffix},
    text::{count, some_of},
};

/// How many pods are named under a finding that holds for them too. The JSON has them all.
const PODS_NAMED: usize = 10;

/// Writes the findings under their workloads, then the budgets, then a summary.
pub fn text(out: &mut dyn Write, report: &AuditReport) -> io::Result<()> {
    for findings in report.findings.chunk_by(have_same_workload) {
        let first = &findings[0];
        let heading = format!(
            "{} {}/{}",
            first.workload.kind, first.namespace, first.workload.name
        );
        Tone::Plain.line(out, &heading)?;
        write_findings(out, findings)?;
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

/// The replicas of a workload mostly have the same trouble, so each diagnosis is given once.
fn write_findings(out: &mut dyn Write, findings: &[Finding]) -> io::Result<()> {
    let denials: Vec<_> = findings
        .iter()
        .flat_map(|finding| &finding.explanations)
        .filter_map(|explanation| match explanation {
            Explanation::Denied(cause) => Some(&cause.message),
            _ => None,
        })
        .collect();
    let mut alike: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    for (position, finding) in findings.iter().enumerate() {
        let is_told = |explanation: &Explanation| matches!(explanation, Explanation::Unschedulable(cause) if denials.contains(&&cause.message));
        let why = sentences::why_without(finding, is_told);
        // Each eviction gets its own line, and so does each template.
        let stands_alone = finding.evicts || finding.outcome.is_some() || finding.kind() != "Pod";
        let key = (
            stands_alone.then_some(position),
            join_violations(&finding.violations),
            why,
        );
        alike.entry(key).or_default().push(finding);
    }
    for ((.., why), findings) in alike {
        write_headline(out, findings[0])?;
        if !why.is_empty() {
            Tone::Plain.line(out, &format!("    {why}"))?;
        }
        if findings.len() > 1 {
            let others = some_of(
                findings[1..].iter().map(|finding| subject(finding)),
                PODS_NAMED,
            );
            Tone::Plain.line(out, &format!("    The same holds for {others}."))?;
        }
    }
    Ok(())
}

/// Such as `web-1 on a1`.
fn subject(finding: &Finding) -> String {
    let name = &finding.name;
    match &finding.node {
        Some(node) => format!("{name} on {node}"),
        None => format!("{name}{}", template_suffix(finding.template.as_deref())),
    }
}

fn write_headline(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    let severity = finding.severity();
    let tone = match severity {
        Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Caution,
        Severity::Advisory => Tone::Plain,
    };
    // Only a pod on a node can be evicted or kept.
    let state = match (&finding.outcome, &finding.node) {
        (Some(outcome), _) => format!(", {}", <&str>::from(outcome)),
        (None, Some(_)) => format!(", {}", action_name(finding)),
        (None, None) => String::new(),
    };
    let headline = format!(
        "  {}{state}: {} {}.",
        severity_name(severity),
        subject(finding),
        join_violations(&finding.violations)
    );
    tone.line(out, &headline)
}

fn summary(report: &AuditReport) -> String {
    let pods = count(report.pods, "pod");
    let nodes = count(report.nodes, "node");
    if report.findings.is_empty() {
        return format!("{pods} on {nodes} audited, no findings.");
    }
    let findings = count(report.findings.len(), "finding");
    if report.findings.iter().all(|finding| finding.node.is_none()) {
        return format!("{pods} on {nodes} audited, {findings}.");
    }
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
