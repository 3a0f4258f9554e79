//! The report of `berth audit`.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Tone;
use crate::{
    audit::{BudgetPressure, Finding, Outcome, Report, Rule, Severity},
    text,
};

fn outcome_name(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Evicted => "evicted",
        Outcome::DryRun => "dry-run",
        Outcome::Refused(_) => "refused",
        Outcome::Gone => "gone",
        Outcome::Failed(_) => "failed",
        Outcome::Unknown(_) => "unknown",
        Outcome::NotTried(_) => "not-tried",
    }
}

fn action(finding: &Finding) -> &'static str {
    if finding.evicts { "evict" } else { "keep" }
}

/// One finding a line, since a what-if can have tens of thousands.
pub fn json(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    write!(out, "{{\"findings\": [")?;
    for (index, finding) in report.findings.iter().enumerate() {
        let Finding {
            namespace,
            name,
            workload,
            node,
            rules,
            severity,
            violation,
            why,
            destination,
            outcome,
            ..
        } = finding;
        let fields = json!({
            "kind": if *rules == [Rule::Denied] { &workload.kind } else { "Pod" }, "namespace": namespace, "name": name,
            "workload": format!("{}/{}", workload.kind, workload.name), "node": node,
            "rules": rules.iter().map(|rule| rule.name()).collect::<Value>(), "severity": severity.name(), "violation": violation,
            "action": action(finding), "why": why, "destination": destination, "outcome": outcome.as_ref().map(outcome_name),
        });
        write!(out, "{}\n  {fields}", if index > 0 { "," } else { "" })?;
    }
    let budgets = report.strains.iter().map(|strain @ BudgetPressure { namespace, name, allowed, pods, stranded, .. }| {
        json!({"namespace": namespace, "name": name, "allowed": allowed, "pods": pods, "stranded": stranded, "blocks": strain.blocks()})
    });
    writeln!(
        out,
        "\n], \"budgets\": {}, \"complete\": {}}}",
        budgets.collect::<Value>(),
        report.incomplete.is_none()
    )
}

pub fn text(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    for findings in report
        .findings
        .chunk_by(|a, b| (&a.namespace, &a.workload) == (&b.namespace, &b.workload))
    {
        let Finding {
            namespace,
            workload,
            ..
        } = &findings[0];
        Tone::Plain.line(
            out,
            &format!("{} {namespace}/{}", workload.kind, workload.name),
        )?;
        for finding @ Finding {
            name,
            node,
            severity,
            violation,
            why,
            outcome,
            ..
        } in findings
        {
            let (state, place) = (
                outcome.as_ref().map_or(action(finding), outcome_name),
                node.as_ref().map(|node| format!(" on {node}")),
            );
            let tone = match severity {
                Severity::Critical => Tone::Bad,
                Severity::Warning => Tone::Caution,
                Severity::Advisory => Tone::Plain,
            };
            tone.line(
                out,
                &format!(
                    "  {}, {state}: {name}{} {violation}.",
                    severity.name(),
                    place.unwrap_or_default()
                ),
            )?;
            Tone::Plain.line(out, &format!("    {why}"))?;
        }
        writeln!(out)?;
    }
    for strain in &report.strains {
        Tone::Caution.line(out, &of_strain(strain))?;
    }
    Tone::Plain.line(out, &summary(report))
}

fn of_strain(
    strain @ BudgetPressure {
        namespace,
        name,
        allowed,
        pods,
        stranded,
        overlaps,
    }: &BudgetPressure,
) -> String {
    let effect = if strain.blocks() { "block" } else { "slow" };
    let why = if *overlaps {
        "another budget selects the same pod, and the Eviction API refuses such a pod".into()
    } else {
        format!(
            "it allows {} at once, for {}, {stranded} with nowhere to go",
            text::count(*allowed, "disruption"),
            text::count(*pods, "pod")
        )
    };
    format!("Disruption budget {namespace}/{name} would {effect} the drain: {why}.")
}

fn summary(
    Report {
        findings,
        pods,
        nodes,
        ..
    }: &Report,
) -> String {
    let audited = format!(
        "{} on {} audited",
        text::count(*pods, "pod"),
        text::count(*nodes, "node")
    );
    if findings.is_empty() {
        return format!("{audited}, no findings.");
    }
    let evictions = findings.iter().filter(|finding| finding.evicts).count();
    let is_done = findings.iter().any(|finding| {
        finding
            .outcome
            .as_ref()
            .is_some_and(|outcome| *outcome != Outcome::DryRun)
    }) && findings
        .iter()
        .all(|finding| finding.outcome != Some(Outcome::DryRun));
    format!(
        "{audited}, {}, {evictions} {}.",
        text::count(findings.len(), "finding"),
        if is_done { "evicted" } else { "to evict" }
    )
}
