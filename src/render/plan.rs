//! The results of `berth plan`. The fields of the JSON are a public interface.

use std::io::{self, Write};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::{TemplateJson, Tone, audit::incomplete_view, workload_title, write_json};
use crate::{
    audit::IncompleteView,
    diagnostic::Diagnostic,
    model::{Pool, format_amount},
    plan::{AddedNodes, ExceededLimit, NodeSource, Plan, PlannedWorkload},
    price::HOURS_PER_MONTH,
    text::{count, some_of},
};

/// With more workloads than this, the text only counts those that fit.
const MAX_LISTED_FITTING: usize = 30;
/// How many workloads are named under a cause that holds for them too. The JSON has them all.
const WORKLOADS_NAMED: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PlanJson<'a> {
    fits: bool,
    results: Vec<ResultJson<'a>>,
    add: Vec<AddedJson<'a>>,
    exceeded_limits: Vec<ExceededLimitJson<'a>>,
    complete: bool,
    unseen: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct ResultJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(flatten)]
    template: Option<TemplateJson<'a>>,
    replicas: ReplicasJson,
    nodes: IndexMap<&'a str, usize>,
    message: Option<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ReplicasJson {
    wanted: usize,
    fit: usize,
    unplaceable: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AddedJson<'a> {
    like: String,
    count: usize,
    hourly: Option<f64>,
    hourly_each: Option<f64>,
    labels: IndexMap<&'a str, &'a str>,
    size_known: bool,
}

#[derive(Serialize)]
struct ExceededLimitJson<'a> {
    pool: &'a str,
    resource: &'a str,
    limit: String,
    needed: String,
}

impl<'a> From<&'a ExceededLimit> for ExceededLimitJson<'a> {
    fn from(exceeded: &'a ExceededLimit) -> Self {
        Self {
            pool: &exceeded.pool,
            resource: &exceeded.resource,
            limit: format_amount(&exceeded.resource, exceeded.limit),
            needed: format_amount(&exceeded.resource, exceeded.needed),
        }
    }
}

impl<'a> From<&'a PlannedWorkload> for ResultJson<'a> {
    fn from(result: &'a PlannedWorkload) -> Self {
        let workload = &result.workload;
        let (unplaceable, why) = result
            .unplaceable
            .as_ref()
            .map(|(count, why)| (*count, why))
            .unzip();
        Self {
            kind: workload.kind.name(),
            namespace: &workload.metadata.namespace,
            name: &workload.display_name,
            template: workload.custom_template.as_deref().map(Into::into),
            replicas: ReplicasJson {
                wanted: result.wanted,
                fit: result.fit,
                unplaceable: unplaceable.unwrap_or(0),
            },
            nodes: result
                .nodes
                .iter()
                .map(|(node, pods)| (node.as_str(), *pods))
                .collect(),
            message: why.or(result.cause.as_ref()).map(with_further_lines),
            warnings: result.warnings.iter().map(ToString::to_string).collect(),
        }
    }
}

impl<'a> From<&'a AddedNodes> for AddedJson<'a> {
    fn from(added: &'a AddedNodes) -> Self {
        Self {
            like: match &added.like {
                NodeSource::Pool(pool) | NodeSource::PoolOfUnknownSize(pool) => {
                    format!("pool/{pool}")
                }
                NodeSource::Node(node) => node.to_string(),
            },
            count: added.count,
            hourly: hourly_total(added),
            hourly_each: added.hourly,
            labels: added
                .labels
                .iter()
                .map(|(key, value)| (key.as_str(), value.as_str()))
                .collect(),
            size_known: !matches!(added.like, NodeSource::PoolOfUnknownSize(_)),
        }
    }
}

pub fn json(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let json = PlanJson {
        fits: plan.fits(),
        results: plan.results.iter().map(Into::into).collect(),
        add: plan.add.iter().map(Into::into).collect(),
        exceeded_limits: plan.exceeded_limits.iter().map(Into::into).collect(),
        complete: plan.unseen.is_empty(),
        unseen: plan.unseen.iter().map(incomplete_view).collect(),
    };
    write_json(out, &json)
}

/// Writes each workload, then the nodes to add, then the answer.
pub fn text(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    write_results(out, &plan.results)?;
    writeln!(out)?;
    if !plan.add.is_empty() {
        let heading = if has_unplaceable(plan) {
            "To place all that can be, add:"
        } else {
            "To place the rest, add:"
        };
        Tone::Plain.line(out, heading)?;
        for added in &plan.add {
            Tone::Plain.line(out, &format!("  {}", describe_added(added)))?;
        }
        for exceeded in &plan.exceeded_limits {
            Tone::Bad.line(out, &describe_exceeded(exceeded))?;
        }
        writeln!(out)?;
    }
    write_unseen(out, &plan.unseen)?;
    let (tone, answer) = answer(plan);
    tone.line(out, &answer)?;
    Tone::Faint.line(
        out,
        "The real scheduler may take pods in another order, and breaks ties at random, so a tight fit can differ.",
    )
}

fn describe_exceeded(exceeded: &ExceededLimit) -> String {
    let ExceededLimitJson {
        pool,
        resource,
        limit,
        needed,
    } = exceeded.into();
    let what = if resource == Pool::NODES {
        "the number of its nodes"
    } else {
        resource
    };
    format!("Pool {pool} limits {what} to {limit}. Raise that to at least {needed}.")
}

fn has_unplaceable(plan: &Plan) -> bool {
    plan.results
        .iter()
        .any(|result| result.unplaceable.is_some())
}

fn answer(plan: &Plan) -> (Tone, String) {
    let wanted = plan
        .results
        .iter()
        .map(|result| result.wanted)
        .fold(0, usize::saturating_add);
    let fit: usize = plan.results.iter().map(|result| result.fit).sum();
    let counted = format!("Room today for {fit} of {}", count(wanted, "replica"));
    if !plan.unseen.is_empty() {
        (
            Tone::Caution,
            format!("{counted}, as far as berth could see. That is no proof that they fit."),
        )
    } else if plan.fits() {
        (Tone::Good, format!("{counted}: everything fits together."))
    } else if plan.needs_only_pools() {
        (
            Tone::Caution,
            format!("{counted}. Known pools can add nodes for the rest."),
        )
    } else {
        (Tone::Bad, format!("{counted}: it does not all fit."))
    }
}

/// Says what berth could not see, if anything.
pub(super) fn write_unseen(out: &mut dyn Write, unseen: &[IncompleteView]) -> io::Result<()> {
    if unseen.is_empty() {
        return Ok(());
    }
    let missing = some_of(unseen.iter().map(incomplete_view), 5);
    Tone::Caution.line(out, &format!("The view is incomplete: {missing}."))
}

/// Workloads for which the same lines hold are given together.
pub(super) fn write_results<'a>(
    out: &mut dyn Write,
    results: impl IntoIterator<Item = &'a PlannedWorkload>,
) -> io::Result<()> {
    let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
    for result in results {
        alike.entry(remarks(result)).or_default().push(result);
    }
    if let Some(plain) = alike.shift_remove(&Vec::new()) {
        if plain.len() > MAX_LISTED_FITTING {
            Tone::Good.line(out, &format!("{} fit.", count(plain.len(), "workload")))?;
        } else {
            plain
                .iter()
                .try_for_each(|result| write_headline(out, result))?;
        }
    }
    for (remarks, results) in alike {
        write_headline(out, results[0])?;
        for remark in remarks {
            Tone::Plain.line(out, &format!("  {remark}"))?;
        }
        if results.len() > 1 {
            let others = results[1..]
                .iter()
                .map(|result| format!("{} ({})", workload_title(&result.workload), share(result)));
            Tone::Plain.line(
                out,
                &format!("  The same holds for {}.", some_of(others, WORKLOADS_NAMED)),
            )?;
        }
    }
    Ok(())
}

fn write_headline(out: &mut dyn Write, result: &PlannedWorkload) -> io::Result<()> {
    let tone = match (&result.unplaceable, &result.cause) {
        (Some(_), _) => Tone::Bad,
        (None, Some(_)) => Tone::Caution,
        (None, None) => Tone::Good,
    };
    tone.line(
        out,
        &format!(
            "{}: {} fit",
            workload_title(&result.workload),
            share(result)
        ),
    )
}

fn share(result: &PlannedWorkload) -> String {
    format!("{} of {}", result.fit, result.wanted)
}

fn remarks(result: &PlannedWorkload) -> Vec<String> {
    let mut remarks = Vec::new();
    match (&result.unplaceable, &result.cause) {
        (Some((replicas, why)), _) => {
            let which = if *replicas + result.fit < result.wanted {
                format!(" for {replicas} of them")
            } else {
                String::new()
            };
            remarks.push(format!("berth found no node to add{which}: {why}"));
            remarks.extend(why.further_lines().map(String::from));
        }
        (None, Some(cause)) => remarks.push(format!("For the next, {cause}")),
        (None, None) => {}
    }
    remarks.extend(
        result
            .warnings
            .iter()
            .map(|warning| format!("warning: {warning}")),
    );
    remarks
}

fn with_further_lines(cause: &Diagnostic) -> String {
    let headline = cause.to_string();
    std::iter::once(headline.as_str())
        .chain(cause.further_lines())
        .join("\n")
}

#[expect(clippy::cast_precision_loss, reason = "counts of nodes are small")]
fn hourly_total(added: &AddedNodes) -> Option<f64> {
    Some(added.hourly? * added.count as f64)
}

/// Such as `2 nodes like a1, for 0.38 an hour (274 a month)`.
pub(super) fn describe_added(added: &AddedNodes) -> String {
    let nodes = count(added.count, "node");
    let labels = added
        .labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .join(", ");
    let with = if labels.is_empty() {
        labels
    } else {
        format!(" with {labels}")
    };
    let what = match &added.like {
        NodeSource::Node(node) => format!("{nodes} like {node}"),
        NodeSource::Pool(pool) => format!("{nodes} of pool {pool}{with}"),
        NodeSource::PoolOfUnknownSize(pool) => {
            format!("at least {nodes} of pool {pool}{with}, whose size berth does not know")
        }
    };
    match hourly_total(added) {
        Some(hourly) => format!(
            "{what}, for {hourly:.2} an hour ({:.0} a month)",
            hourly * HOURS_PER_MONTH
        ),
        None => what,
    }
}
