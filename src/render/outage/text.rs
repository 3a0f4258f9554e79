//! Outages for a terminal: a summary, each workload that suffers, the nodes to add, and then the
//! workloads of one replica.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{describe_cause, fix_for_going_down};
use crate::{
    outage::{Impact, Level, Outage, OutageReport, RunningWorkload},
    render::{
        Tone,
        plan::{describe_added, write_results, write_unseen},
    },
    text::{count, some_of},
};

/// How many domains, and how many workloads of one replica, a line names. The JSON has them all.
const DOMAINS_NAMED: usize = 4;
const SINGLES_NAMED: usize = 8;

/// One outage, and what it does to one workload.
#[derive(Clone, Copy)]
struct Hit<'a> {
    level: &'a Level,
    outage: &'a Outage,
    impact: &'a Impact,
}

pub fn text(out: &mut dyn Write, report: &OutageReport) -> io::Result<()> {
    write_summary(out, report)?;
    write_applied(out, report)?;

    let mut by_workload: BTreeMap<usize, Vec<Hit<'_>>> = BTreeMap::new();
    for (level, outage) in report.outages() {
        for impact in &outage.impacts {
            by_workload.entry(impact.workload).or_default().push(Hit {
                level,
                outage,
                impact,
            });
        }
    }
    let hit = by_workload
        .into_iter()
        .map(|(workload, hits)| (&report.workloads[workload], hits));
    let (singles, mut replicated): (Vec<_>, Vec<_>) =
        hit.partition(|(workload, _)| workload.running == 1);
    replicated.sort_by_key(|(_, hits)| !hits.iter().any(|hit| report.goes_down(hit.impact)));
    for (workload, hits) in replicated {
        writeln!(out)?;
        write_workload(out, report, workload, &hits)?;
    }
    write_nodes_to_add(out, report)?;
    write_singles(out, report, &singles)
}

fn write_summary(out: &mut dyn Write, report: &OutageReport) -> io::Result<()> {
    write_unseen(out, &report.unseen)?;
    for (level, outages) in &report.levels {
        let (tone, line) = summarize_level(report, level, outages);
        tone.line(out, &line)?;
    }
    if !report.skipped.is_empty() {
        let levels = report.skipped.iter().join(", ");
        Tone::Faint.line(
            out,
            &format!("Skipped, with fewer than two domains: {levels}."),
        )?;
    }
    Ok(())
}

/// What is wrong with the workloads that were placed first, before any outage.
fn write_applied(out: &mut dyn Write, report: &OutageReport) -> io::Result<()> {
    let all = report.applied.iter();
    let faulty = all
        .filter(|applied| !applied.fits() || !applied.warnings.is_empty())
        .collect_vec();
    if faulty.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    Tone::Plain.line(
        out,
        "Even with no outage (berth plan has the nodes to add):",
    )?;
    write_results(out, faulty)
}

fn summarize_level(report: &OutageReport, level: &Level, outages: &[Outage]) -> (Tone, String) {
    let workloads_for_which = |holds: &dyn Fn(&Impact) -> bool| {
        let impacts = outages.iter().flat_map(|outage| &outage.impacts);
        impacts
            .filter(|impact| holds(impact))
            .map(|impact| impact.workload)
            .unique()
            .count()
    };
    let is_single = |impact: &Impact| report.workloads[impact.workload].running == 1;
    let down = workloads_for_which(&|impact| report.goes_down_despite_replicas(impact));
    let short = workloads_for_which(&|impact| !is_single(impact) && !report.goes_down(impact));
    let singles = workloads_for_which(&is_single);

    let mut parts = Vec::new();
    if down > 0 {
        parts.push(format!(
            "take down {} with several replicas",
            count(down, "workload")
        ));
    }
    if short > 0 {
        parts.push(format!("leave {} short", count(short, "workload")));
    }
    if singles > 0 {
        parts.push(format!(
            "stop {} of one replica",
            count(singles, "workload")
        ));
    }
    let subject = match outages {
        [only] => format!("Losing {}={}", level.name, only.domain),
        several => format!("Losing one {} of {}", level.name, several.len()),
    };
    match (down, parts.is_empty()) {
        (_, true) if report.unseen.is_empty() => (
            Tone::Good,
            format!("{subject} takes no workload down, and every pod comes back."),
        ),
        (_, true) => (
            Tone::Caution,
            format!("{subject} harms none of what berth could see."),
        ),
        (0, false) => (
            Tone::Caution,
            format!("{subject} can {}.", parts.join(", or ")),
        ),
        (_, false) => (Tone::Bad, format!("{subject} can {}.", parts.join(", or "))),
    }
}

fn title(workload: &RunningWorkload) -> String {
    format!(
        "{} {}/{}",
        workload.owner.kind, workload.namespace, workload.owner.name
    )
}

/// Outages of one level that do the same to the workload share a line.
fn write_workload(
    out: &mut dyn Write,
    report: &OutageReport,
    workload: &RunningWorkload,
    hits: &[Hit<'_>],
) -> io::Result<()> {
    Tone::Plain.line(
        out,
        &format!("{}, {}", title(workload), count(workload.running, "pod")),
    )?;
    let mut alike: IndexMap<_, Vec<Hit<'_>>> = IndexMap::new();
    for hit in hits {
        let Impact {
            lost,
            preempted,
            stranded,
            cause,
            ..
        } = *hit.impact;
        let reason = cause.map(|cause| report.causes[cause].reason());
        alike
            .entry((&hit.level.name, lost, preempted, stranded, reason))
            .or_default()
            .push(*hit);
    }
    let mut told = None;
    for hits in alike.values() {
        let Hit { level, impact, .. } = hits[0];
        let tone = if report.goes_down(impact) {
            Tone::Bad
        } else {
            Tone::Caution
        };
        let domains = some_of(hits.iter().map(|hit| &hit.outage.domain), DOMAINS_NAMED);
        tone.line(
            out,
            &format!(
                "  {} {domains}: {}",
                level.name,
                describe_impact(report, impact)
            ),
        )?;
        if let Some(cause) = impact.cause {
            let why = if told == Some(cause) {
                "as above.".into()
            } else {
                describe_cause(&report.causes[cause])
            };
            let mut which = String::new();
            if hits.iter().any(|hit| hit.impact.cause != impact.cause) {
                which = format!(", for {}", hits[0].outage.domain);
            }
            Tone::Plain.line(out, &format!("    Why{which}: {why}"))?;
            told = Some(cause);
        }
        if let Some(fix) = fix_for_going_down(report, level, impact) {
            Tone::Plain.line(out, &format!("    {fix}"))?;
        }
    }
    Ok(())
}

fn describe_impact(report: &OutageReport, impact: &Impact) -> String {
    let mut parts = Vec::new();
    if report.goes_down(impact) {
        parts.push("goes down".to_owned());
    } else if impact.lost > 0 {
        parts.push(format!("loses {}", count(impact.lost, "pod")));
    }
    if impact.preempted > 0 {
        parts.push(format!("has {} preempted", count(impact.preempted, "pod")));
    }
    parts.push(match impact.stranded {
        0 => "and comes back elsewhere".into(),
        stranded => format!("and {stranded} cannot come back"),
    });
    format!("{}.", parts.join(", "))
}

fn write_nodes_to_add(out: &mut dyn Write, report: &OutageReport) -> io::Result<()> {
    let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
    for (level, outage) in report
        .outages()
        .filter(|(_, outage)| !outage.add.is_empty())
    {
        let nodes = outage.add.iter().map(describe_added).join("; ");
        alike
            .entry((&level.name, nodes))
            .or_default()
            .push(&outage.domain);
    }
    if !alike.is_empty() {
        writeln!(out)?;
        Tone::Plain.line(
            out,
            "Nodes that would make room, for the pods of every namespace",
        )?;
    }
    for ((level, nodes), domains) in alike {
        let domains = some_of(domains.into_iter(), DOMAINS_NAMED);
        Tone::Plain.line(out, &format!("  without {level} {domains}: {nodes}"))?;
    }
    Ok(())
}

/// Each stops with its own node, so they are listed by what keeps them from coming back. Of the outages
/// that hit one, the first that strands it speaks for all.
fn write_singles(
    out: &mut dyn Write,
    report: &OutageReport,
    singles: &[(&RunningWorkload, Vec<Hit<'_>>)],
) -> io::Result<()> {
    let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
    for (workload, hits) in singles {
        let stranding = hits.iter().filter(|hit| hit.impact.cause.is_some());
        let levels = stranding
            .clone()
            .map(|hit| &hit.level.name)
            .unique()
            .join(" or ");
        let cause = stranding.clone().find_map(|hit| hit.impact.cause);
        alike
            .entry((cause, levels))
            .or_default()
            .push(title(workload));
    }
    if !alike.is_empty() {
        writeln!(out)?;
        Tone::Plain.line(out, "Workloads of one replica, which stop with their node")?;
    }
    for ((cause, levels), titles) in alike {
        Tone::Plain.line(out, &format!("  {}", some_of(titles.iter(), SINGLES_NAMED)))?;
        let fate = match cause {
            Some(cause) => format!(
                "Not back after losing a {levels}: {}",
                describe_cause(&report.causes[cause])
            ),
            None => "Back on another node. To stay up meanwhile, run two replicas.".into(),
        };
        Tone::Plain.line(out, &format!("    {fate}"))?;
    }
    Ok(())
}
