//! The results of `berth check`, as text and as JSON.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::{TemplateJson, Tone, admission, workload_title, write_json};
use crate::{
    annotation::AttachedPlacement,
    decide::{Decision, Outcome},
    diagnostic::{Diagnostic, FieldPath},
    explain::NodeReason,
    manifest::{Item, Location},
    model::{Name, Workload},
    scheduler::FilterSummary,
    text,
};

/// How many of the nodes that a workload fits are named in its headline.
const NAMED_NODES: usize = 3;

/// The decision on one workload, with the place in its file of each diagnostic.
pub struct CheckResult {
    pub workload: Workload,
    pub decision: Decision,
    /// Where the field of the cause is written, or else the workload. An object from the cluster
    /// has no location.
    pub location: Option<Location>,
    /// The same for each piece of the decision's advice.
    advice_locations: Vec<Option<Location>>,
}

impl CheckResult {
    /// `item` is the object that the workload was decoded from.
    pub fn new(workload: Workload, decision: Decision, item: &Item<'_>) -> Self {
        let location = locate(item, field_of_cause(&decision));
        let advice = decision.advice.iter();
        let advice_locations = advice
            .map(|warning| locate(item, warning.field.as_ref()))
            .collect();
        Self {
            workload,
            decision,
            location,
            advice_locations,
        }
    }

    /// Each piece of advice, with the place of its own field.
    pub fn located_advice(&self) -> impl Iterator<Item = (&Diagnostic, Option<&Location>)> {
        let locations = self.advice_locations.iter().map(Option::as_ref);
        self.decision.advice.iter().zip(locations)
    }
}

fn field_of_cause(decision: &Decision) -> Option<&FieldPath> {
    decision.cause.as_ref()?.field.as_ref()
}

fn locate(item: &Item<'_>, field: Option<&FieldPath>) -> Option<Location> {
    if item.is_stored() {
        return None;
    }
    Some(item.locate(field.unwrap_or(&FieldPath::default())))
}

/// The top level of the JSON of `check` and of `rank`.
#[derive(Serialize)]
pub(super) struct ResultsJson<T> {
    pub results: Vec<T>,
}

/// The fields with which a result of `check` or of `rank` starts.
#[derive(Serialize)]
pub(super) struct SummaryJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(flatten)]
    template: Option<TemplateJson<'a>>,
    verdict: &'static str,
    denied: bool,
    message: String,
    warnings: Vec<String>,
    replicas: ReplicasJson,
}

#[derive(Serialize)]
struct ReplicasJson {
    wanted: usize,
    fit: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CheckResultJson<'a> {
    #[serde(flatten)]
    summary: SummaryJson<'a>,
    field: Option<String>,
    file: Option<&'a str>,
    line: Option<usize>,
    nodes: &'a [Name],
    reasons: Vec<ReasonCountJson<'a>>,
    funnel: Vec<FunnelStepJson>,
    /// Only for a workload that gets a rule from one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    placements: Vec<PlacementJson<'a>>,
    /// Only with `--node`.
    #[serde(skip_serializing_if = "Option::is_none")]
    node_reasons: Option<Vec<NodeReasonJson<'a>>>,
}

#[derive(Serialize)]
struct PlacementJson<'a> {
    name: &'a str,
    from: &'static str,
    rules: &'a [String],
}

/// One of kube-scheduler's reasons, with the number of nodes that it would give it for.
#[derive(Serialize)]
struct ReasonCountJson<'a> {
    reason: &'a str,
    nodes: usize,
}

/// A filter, with the number of nodes that are left after it.
#[derive(Serialize)]
struct FunnelStepJson {
    rule: &'static str,
    left: usize,
}

#[derive(Serialize)]
struct NodeReasonJson<'a> {
    reason: &'a str,
    #[serde(rename = "lasting")]
    is_permanent: bool,
}

impl<'a> SummaryJson<'a> {
    pub fn new(result: &'a CheckResult) -> Self {
        let workload = &result.workload;
        let decision = &result.decision;
        let message = match &decision.cause {
            Some(cause) => admission::denial(cause),
            None => describe_fit(&decision.details.summary),
        };
        Self {
            kind: workload.kind.name(),
            namespace: &workload.metadata.namespace,
            name: &workload.display_name,
            template: workload.custom_template.as_deref().map(Into::into),
            verdict: decision.verdict().name(),
            denied: decision.is_denied(),
            message,
            warnings: admission::warnings_of(decision),
            replicas: ReplicasJson {
                wanted: decision.details.replicas.wanted,
                fit: decision.details.replicas.placed,
            },
        }
    }
}

/// Writes the results as JSON.
pub fn json(out: &mut dyn Write, results: &[CheckResult]) -> io::Result<()> {
    let results = results.iter().map(result_json).collect();
    write_json(out, &ResultsJson { results })
}

fn result_json(result: &CheckResult) -> CheckResultJson<'_> {
    let details = &result.decision.details;
    let location = result.location.as_ref();
    let mut json = CheckResultJson {
        summary: SummaryJson::new(result),
        field: field_of_cause(&result.decision).map(ToString::to_string),
        file: location.map(|location| location.file.as_str()),
        line: location.and_then(|location| Some(location.position.as_ref()?.line)),
        nodes: &details.summary.feasible,
        reasons: Vec::new(),
        funnel: Vec::new(),
        placements: Vec::new(),
        node_reasons: details.node_reasons.as_deref().map(node_reasons_json),
    };
    for (placement, rules) in &details.placements {
        let (name, from) = (&placement.name, placement.by.into());
        json.placements.push(PlacementJson { name, from, rules });
    }
    for (reason, &nodes) in &details.summary.reasons {
        json.reasons.push(ReasonCountJson { reason, nodes });
    }
    for &(plugin, left) in &details.summary.funnel {
        let rule = plugin.name();
        json.funnel.push(FunnelStepJson { rule, left });
    }
    json
}

fn node_reasons_json(reasons: &[NodeReason]) -> Vec<NodeReasonJson<'_>> {
    reasons
        .iter()
        .map(|reason| NodeReasonJson {
            reason: &reason.message,
            is_permanent: reason.is_permanent,
        })
        .collect()
}

/// Such as `From its namespace's placement spot: require capacity=spot; tolerate spot.`
pub fn describe_placement(placement: &AttachedPlacement, rules: &[String]) -> String {
    format!("From {placement}: {}.", rules.join("; "))
}

/// Such as `fits 2 of 8 nodes: a1, b1`.
fn describe_fit(summary: &FilterSummary) -> String {
    format!(
        "fits {} of {}: {}",
        summary.feasible.len(),
        text::count(summary.considered, "node"),
        text::some_of(summary.feasible.iter(), NAMED_NODES)
    )
}

/// Writes a paragraph for each workload, and then the totals.
pub fn text(out: &mut dyn Write, results: &[CheckResult]) -> io::Result<()> {
    for result in results {
        write_result(out, result)?;
    }
    totals(out, results)
}

/// Writes a line such as `2 workloads checked, 1 denied.`
pub fn totals(out: &mut dyn Write, results: &[CheckResult]) -> io::Result<()> {
    let checked = text::count(results.len(), "workload");
    let denied = results
        .iter()
        .filter(|result| result.decision.is_denied())
        .count();
    writeln!(out, "{checked} checked, {denied} denied.")
}

/// Writes one workload's paragraph.
pub(super) fn write_result(out: &mut dyn Write, result: &CheckResult) -> io::Result<()> {
    let decision = &result.decision;
    write_headline(out, result)?;
    if let Some(cause) = &decision.cause {
        write_cause(out, cause, result.location.as_ref())?;
    }
    write_funnel(out, &decision.details.summary)?;
    for (placement, rules) in &decision.details.placements {
        Tone::Plain.line(out, &format!("  {}", describe_placement(placement, rules)))?;
    }
    if let Some(reasons) = &decision.details.node_reasons {
        write_node_reasons(out, reasons)?;
    }
    for warning in &decision.advice {
        Tone::Caution.line(out, &format!("  Warning: {warning}"))?;
        write_further_lines(out, warning)?;
    }
    writeln!(out)
}

fn write_headline(out: &mut dyn Write, result: &CheckResult) -> io::Result<()> {
    let title = workload_title(&result.workload);
    let decision = &result.decision;
    if decision.cause.is_none() {
        let fit = describe_fit(&decision.details.summary);
        return Tone::Good.line(out, &format!("{title}: {fit}"));
    }
    let verdict = decision.verdict().name();
    if !decision.is_denied() {
        return Tone::Caution.line(out, &format!("{title}: {verdict}, allowed"));
    }
    if decision.outcome == Outcome::BrokenAnnotation || decision.is_about_reservation() {
        return Tone::Bad.line(out, &format!("{title}: denied"));
    }
    Tone::Bad.line(out, &format!("{title}: {verdict}, denied"))
}

fn write_cause(
    out: &mut dyn Write,
    cause: &Diagnostic,
    location: Option<&Location>,
) -> io::Result<()> {
    Tone::Plain.line(out, &format!("  {cause}"))?;
    if let Some(field) = &cause.field {
        if let Some(location) = location
            && let Some(position) = &location.position
        {
            let source_line = format!("  {:>3} | {}", position.line, position.text.trim());
            Tone::Faint.line(out, &format!("  --> {location}"))?;
            Tone::Faint.line(out, &source_line)?;
        } else {
            Tone::Faint.line(out, &format!("  --> {field}"))?;
        }
    }
    write_further_lines(out, cause)
}

fn write_further_lines(out: &mut dyn Write, diagnostic: &Diagnostic) -> io::Result<()> {
    for line in diagnostic.further_lines() {
        Tone::Plain.line(out, &format!("  {line}"))?;
    }
    Ok(())
}

/// Writes how many nodes are left after each filter that rejects some.
fn write_funnel(out: &mut dyn Write, summary: &FilterSummary) -> io::Result<()> {
    if summary.funnel.is_empty() {
        return Ok(());
    }
    let nodes = text::count(summary.considered, "node");
    let steps = summary
        .funnel
        .iter()
        .map(|(plugin, left)| format!("{left} after {}", plugin.name()))
        .join(" -> ");
    Tone::Faint.line(out, &format!("  {nodes} -> {steps}"))
}

/// Writes the reasons against the node that `--node` names.
fn write_node_reasons(out: &mut dyn Write, reasons: &[NodeReason]) -> io::Result<()> {
    if reasons.is_empty() {
        return Tone::Plain.line(out, "  * It fits the node that you named.");
    }
    for NodeReason {
        message,
        is_permanent,
    } in reasons
    {
        let duration = if *is_permanent { "" } else { " (for now)" };
        Tone::Plain.line(out, &format!("  * {message}{duration}."))?;
    }
    Ok(())
}
