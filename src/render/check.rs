//! The results of `berth check`.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::admission;
use crate::{
    decide::{Decision, Details, Verdict},
    model::Workload,
    text::{self, one_line},
};

pub struct Checked {
    pub workload: Workload,
    pub decision: Decision,
    pub place: Place,
}

/// Where the field at fault is written, or else the workload.
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub text: String,
}

pub fn json(out: &mut dyn Write, results: &[Checked]) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, &json!({"results": results.iter().map(result).collect::<Value>()}))?;
    writeln!(out)
}

/// The fields that `rank` gives too.
pub fn summary(Checked { workload, decision, .. }: &Checked) -> Value {
    json!({
        "kind": workload.kind.name(),
        "namespace": workload.metadata.namespace,
        "name": workload.display_name,
        "verdict": decision.verdict.name(),
        "denied": decision.is_denied(),
        "message": decision.cause.as_ref().map_or_else(|| fits(decision), admission::denial),
        "warnings": admission::warnings(&decision.warnings),
        "replicas": {"wanted": decision.details.replicas.wanted, "fit": decision.details.replicas.fit},
    })
}

fn result(checked @ Checked { decision, place, .. }: &Checked) -> Value {
    let (Details { report, on_node, .. }, mut result) = (&decision.details, summary(checked));
    result["field"] = json!(decision.cause.as_ref().and_then(|cause| cause.field.as_ref()).map(ToString::to_string));
    (result["file"], result["line"], result["nodes"]) = (json!(place.file), json!(place.line), json!(report.feasible));
    result["reasons"] =
        report.reasons.iter().map(|(reason, nodes)| json!({"reason": reason, "nodes": nodes})).collect();
    result["funnel"] = report.funnel.iter().map(|(rule, left)| json!({"rule": rule.name(), "left": left})).collect();
    if let Some(reasons) = on_node {
        result["nodeReasons"] =
            reasons.iter().map(|(reason, lasts)| json!({"reason": reason, "lasting": lasts})).collect();
    }
    result
}

fn fits(decision: &Decision) -> String {
    let report = &decision.details.report;
    let names = text::some_of(report.feasible.iter(), 3);
    format!("fits {} of {}: {names}", report.feasible.len(), text::count(report.offered, "node"))
}

pub fn text(out: &mut dyn Write, results: &[Checked]) -> io::Result<()> {
    for checked in results {
        lines(checked).iter().try_for_each(|line| writeln!(out, "{}", one_line(line)))?;
    }
    let denied = results.iter().filter(|checked| checked.decision.is_denied()).count();
    writeln!(out, "{} checked, {denied} denied.", text::count(results.len(), "workload"))
}

pub fn lines(Checked { workload, decision, place }: &Checked) -> Vec<String> {
    let name = format!("{} {}/{}", workload.kind.name(), workload.metadata.namespace, workload.display_name);
    let mut lines = Vec::new();
    if let Some(cause) = &decision.cause {
        let outcome = match (decision.verdict, decision.is_denied()) {
            (Verdict::Unknown, true) => "denied".into(),
            (verdict, true) => format!("{}, denied", verdict.name()),
            (verdict, false) => format!("{}, allowed", verdict.name()),
        };
        lines.extend([format!("{name}: {outcome}"), format!("  {}", cause.message)]);
        if cause.field.is_some() {
            lines.push(format!("  --> {}:{}:{}", place.file, place.line, place.column));
            lines.push(format!("  {:>3} | {}", place.line, place.text.trim()));
        }
        lines.extend(cause.help.iter().map(|help| format!("  {help}")));
    } else {
        lines.push(format!("{name}: {}", fits(decision)));
    }
    let report = &decision.details.report;
    if !report.funnel.is_empty() {
        let steps = report.funnel.iter().map(|(rule, left)| format!(" -> {left} after {}", rule.name()));
        lines.push(format!("  {}{}", text::count(report.offered, "node"), steps.collect::<String>()));
    }
    match decision.details.on_node.as_deref() {
        Some([]) => lines.push("  * It fits the node that you named.".into()),
        reasons => lines.extend(
            reasons
                .into_iter()
                .flatten()
                .map(|(reason, lasts)| format!("  * {reason}{}.", if *lasts { "" } else { " (for now)" })),
        ),
    }
    let repeats_cause =
        |warning: &&String| decision.cause.as_ref().is_some_and(|cause| warning.contains(&cause.message));
    lines.extend(
        decision
            .warnings
            .iter()
            .filter(|warning| !repeats_cause(warning))
            .map(|warning| format!("  Warning: {warning}")),
    );
    lines.push(String::new());
    lines
}
