//! The audit's report as JSON. The fields and their order are a public interface.

use std::io::{self, Write};

use serde::Serialize;

use super::{action_name, sentences, severity_name};
use crate::{
    audit::{AuditReport, BudgetPressure, Finding, join_violations},
    diagnostic::Code,
    render::TemplateJson,
};

#[derive(Serialize)]
struct FindingJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    workload: String,
    #[serde(flatten)]
    template: Option<TemplateJson<'a>>,
    node: Option<&'a str>,
    rules: Vec<&'static str>,
    severity: &'static str,
    violation: String,
    action: &'static str,
    why: String,
    destination: Option<&'a str>,
    outcome: Option<&'static str>,
}

#[derive(Serialize)]
struct BudgetJson<'a> {
    namespace: &'a str,
    name: &'a str,
    allowed: usize,
    pods: usize,
    stranded: usize,
    blocks: bool,
}

/// Writes the report with one finding on each line, since a what-if can have
/// tens of thousands.
pub fn json(out: &mut dyn Write, report: &AuditReport) -> io::Result<()> {
    write!(out, "{{\"findings\": [")?;
    for (index, finding) in report.findings.iter().enumerate() {
        let separator = if index == 0 { "" } else { "," };
        let finding = serde_json::to_string(&FindingJson::of(finding))?;
        write!(out, "{separator}\n  {finding}")?;
    }
    let budgets: Vec<_> = report.budgets.iter().map(BudgetJson::of).collect();
    let budgets = serde_json::to_string(&budgets)?;
    let complete = report.incomplete.is_none();
    writeln!(
        out,
        "\n], \"budgets\": {budgets}, \"complete\": {complete}}}"
    )
}

impl<'a> FindingJson<'a> {
    fn of(finding: &'a Finding) -> Self {
        Self {
            kind: finding.kind(),
            namespace: &finding.namespace,
            name: &finding.name,
            workload: format!("{}/{}", finding.workload.kind, finding.workload.name),
            template: finding.template.as_deref().map(Into::into),
            node: finding.node.as_deref(),
            rules: finding.codes().map(Code::name).collect(),
            severity: severity_name(finding.severity()),
            violation: join_violations(&finding.violations),
            action: action_name(finding),
            why: sentences::why(finding),
            destination: finding.destination.as_deref(),
            outcome: finding.outcome.as_ref().map(Into::into),
        }
    }
}

impl<'a> BudgetJson<'a> {
    fn of(budget: &'a BudgetPressure) -> Self {
        Self {
            namespace: &budget.namespace,
            name: &budget.name,
            allowed: budget.allowed,
            pods: budget.pods,
            stranded: budget.stranded,
            blocks: budget.blocks_drain(),
        }
    }
}
