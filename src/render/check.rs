//! The results of `berth check`.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{Tone, admission};
use crate::{
    decide::{Decision, Details, Verdict},
    model::Workload,
    text,
};

pub struct Checked {
    pub workload: Workload,
    pub decision: Decision,
    /// Where the field at fault is written, or else the workload. A stored object has none.
    pub place: Option<Place>,
}

pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub text: String,
}

pub fn json(out: &mut dyn Write, results: &[Checked]) -> io::Result<()> {
    serde_json::to_writer_pretty(
        &mut *out,
        &json!({"results": results.iter().map(result).collect::<Value>()}),
    )?;
    writeln!(out)
}

/// The fields that `rank` gives too.
pub fn summary(
    Checked {
        workload, decision, ..
    }: &Checked,
) -> Value {
    json!({
        "kind": workload.kind.name(),
        "namespace": workload.metadata.namespace,
        "name": workload.display_name,
        "verdict": decision.verdict().name(),
        "denied": decision.is_denied(),
        "message": decision.cause.as_ref().map_or_else(|| fits(decision), admission::denial),
        "warnings": admission::warnings_of(decision),
        "replicas": {"wanted": decision.details.replicas.wanted, "fit": decision.details.replicas.fit},
    })
}

fn result(
    checked @ Checked {
        decision, place, ..
    }: &Checked,
) -> Value {
    let (
        Details {
            report, on_node, ..
        },
        mut result,
    ) = (&decision.details, summary(checked));
    result["field"] = json!(
        decision
            .cause
            .as_ref()
            .and_then(|cause| cause.field.as_ref())
            .map(ToString::to_string)
    );
    (result["file"], result["line"], result["nodes"]) = (
        json!(place.as_ref().map(|place| &place.file)),
        json!(place.as_ref().map(|place| place.line)),
        json!(report.feasible),
    );
    result["reasons"] = report
        .reasons
        .iter()
        .map(|(reason, nodes)| json!({"reason": reason, "nodes": nodes}))
        .collect();
    result["funnel"] = report
        .funnel
        .iter()
        .map(|(rule, left)| json!({"rule": rule.name(), "left": left}))
        .collect();
    if let Some(reasons) = on_node {
        result["nodeReasons"] = reasons
            .iter()
            .map(|(reason, lasts)| json!({"reason": reason, "lasting": lasts}))
            .collect();
    }
    result
}

fn fits(decision: &Decision) -> String {
    let report = &decision.details.report;
    let names = text::some_of(report.feasible.iter(), 3);
    format!(
        "fits {} of {}: {names}",
        report.feasible.len(),
        text::count(report.offered, "node")
    )
}

pub fn text(out: &mut dyn Write, results: &[Checked]) -> io::Result<()> {
    for checked in results {
        write_one(out, checked)?;
    }
    tally(out, results)
}

pub fn tally(out: &mut dyn Write, results: &[Checked]) -> io::Result<()> {
    let denied = results
        .iter()
        .filter(|checked| checked.decision.is_denied())
        .count();
    writeln!(
        out,
        "{} checked, {denied} denied.",
        text::count(results.len(), "workload")
    )
}

impl Checked {
    pub fn title(&self) -> String {
        format!(
            "{} {}/{}",
            self.workload.kind.name(),
            self.workload.metadata.namespace,
            self.workload.display_name
        )
    }
}

pub fn write_one(
    out: &mut dyn Write,
    checked @ Checked {
        decision, place, ..
    }: &Checked,
) -> io::Result<()> {
    if let Some(cause) = &decision.cause {
        let (tone, outcome) = match (decision.verdict(), decision.is_denied()) {
            (Verdict::Unknown, true) => (Tone::Bad, "denied".into()),
            (verdict, true) => (Tone::Bad, format!("{}, denied", verdict.name())),
            (verdict, false) => (Tone::Caution, format!("{}, allowed", verdict.name())),
        };
        tone.line(out, &format!("{}: {outcome}", checked.title()))?;
        Tone::Plain.line(out, &format!("  {cause}"))?;
        match (&cause.field, place) {
            (
                Some(_),
                Some(Place {
                    file,
                    line,
                    column,
                    text,
                }),
            ) => {
                Tone::Faint.line(out, &format!("  --> {file}:{line}:{column}"))?;
                Tone::Faint.line(out, &format!("  {line:>3} | {}", text.trim()))?;
            }
            (Some(field), None) => Tone::Faint.line(out, &format!("  --> {field}"))?,
            (None, _) => {}
        }
        cause
            .further_lines()
            .try_for_each(|help| Tone::Plain.line(out, &format!("  {help}")))?;
    } else {
        Tone::Good.line(out, &format!("{}: {}", checked.title(), fits(decision)))?;
    }
    let report = &decision.details.report;
    if !report.funnel.is_empty() {
        let steps = report
            .funnel
            .iter()
            .map(|(rule, left)| format!(" -> {left} after {}", rule.name()));
        Tone::Faint.line(
            out,
            &format!(
                "  {}{}",
                text::count(report.offered, "node"),
                steps.collect::<String>()
            ),
        )?;
    }
    if decision.details.on_node.as_ref().is_some_and(Vec::is_empty) {
        Tone::Plain.line(out, "  * It fits the node that you named.")?;
    }
    for (reason, lasts) in decision.details.on_node.iter().flatten() {
        Tone::Plain.line(
            out,
            &format!("  * {reason}{}.", if *lasts { "" } else { " (for now)" }),
        )?;
    }
    decision
        .advice
        .iter()
        .try_for_each(|warning| Tone::Caution.line(out, &format!("  Warning: {warning}")))?;
    writeln!(out)
}
