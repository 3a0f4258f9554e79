//! Outages as JSON. The fields are a public interface.

use std::io::{self, Write};

use serde::Serialize;

use super::{describe_cause, fix_for_going_down};
use crate::{
    outage::{Impact, Level, Outage, OutageReport},
    render::{
        audit::incomplete_view,
        plan::{AddedJson, ResultJson},
    },
};

#[derive(Serialize)]
struct OutageJson<'a> {
    level: &'a str,
    domain: &'a str,
    nodes: usize,
    workloads: Vec<ImpactJson<'a>>,
    add: Vec<AddedJson<'a>>,
}

#[derive(Serialize)]
struct ImpactJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    running: usize,
    lost: usize,
    stranded: usize,
    preempted: usize,
    reason: Option<&'static str>,
    why: Option<String>,
    fix: Option<String>,
}

/// Writes one outage on each line, since there is one for each host.
pub fn json(out: &mut dyn Write, report: &OutageReport) -> io::Result<()> {
    write!(out, "{{\"outages\": [")?;
    for (index, (level, outage)) in report.outages().enumerate() {
        let separator = if index == 0 { "" } else { "," };
        let outage = serde_json::to_string(&OutageJson::of(report, level, outage))?;
        write!(out, "{separator}\n  {outage}")?;
    }
    let applied: Vec<ResultJson<'_>> = report.applied.iter().map(Into::into).collect();
    let unseen: Vec<_> = report.unseen.iter().map(incomplete_view).collect();
    writeln!(
        out,
        "\n], \"skipped\": {}, \"applied\": {}, \"complete\": {}, \"unseen\": {}}}",
        serde_json::to_string(&report.skipped)?,
        serde_json::to_string(&applied)?,
        unseen.is_empty(),
        serde_json::to_string(&unseen)?,
    )
}

impl<'a> OutageJson<'a> {
    fn of(report: &'a OutageReport, level: &'a Level, outage: &'a Outage) -> Self {
        let impacts = outage.impacts.iter();
        Self {
            level: &level.name,
            domain: &outage.domain,
            nodes: outage.nodes,
            workloads: impacts
                .map(|impact| ImpactJson::of(report, level, impact))
                .collect(),
            add: outage.add.iter().map(Into::into).collect(),
        }
    }
}

impl<'a> ImpactJson<'a> {
    fn of(report: &'a OutageReport, level: &Level, impact: &Impact) -> Self {
        let workload = &report.workloads[impact.workload];
        let cause = impact.cause.map(|cause| &report.causes[cause]);
        Self {
            kind: &workload.owner.kind,
            namespace: &workload.namespace,
            name: &workload.owner.name,
            running: workload.running,
            lost: impact.lost,
            stranded: impact.stranded,
            preempted: impact.preempted,
            reason: cause.map(|cause| cause.reason().into()),
            why: cause.map(describe_cause),
            fix: fix_for_going_down(report, level, impact),
        }
    }
}
