//! What the page's script reads. It is no public interface. Long lists are rows of numbers that point into
//! other lists, and each has a cap, so that the page stays small for any cluster.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Serialize;

use crate::{
    audit::{Finding, join_violations},
    diagnostic::Code,
    outage::OutageReport,
    price::HOURS_PER_MONTH,
    render::{
        audit::{incomplete_view, severity_name, why},
        outage::{describe_cause, fix_for_going_down},
        plan::describe_added,
    },
    report::Report,
    text::clip,
};

const MAX_IMPACTS_PER_LEVEL: usize = 15_000;
const MAX_WORKLOADS: usize = 12_000;
const MAX_SENTENCES: usize = 1500;
const MAX_FINDINGS: usize = 600;
const MAX_SENTENCE_LENGTH: usize = 400;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageData<'a> {
    time: String,
    unseen: Vec<String>,
    hours_per_month: f64,
    zone_level: &'a str,
    namespaces: Vec<NamespaceData<'a>>,
    zones: IndexSet<Option<&'a str>>,
    pools: IndexSet<Option<&'a str>>,
    nodes: Vec<NodeRow<'a>>,
    #[serde(flatten)]
    outages: OutageData<'a>,
    findings: FindingList<'a>,
    pending: FindingList<'a>,
}

#[derive(Serialize)]
struct NamespaceData<'a> {
    name: &'a str,
    pods: usize,
    priced: usize,
    hourly: f64,
}

/// Name, zone, pool, fill, state, hourly price, and the namespaces of its pods.
type NodeRow<'a> = (
    &'a str,
    usize,
    usize,
    [u8; 3],
    &'static str,
    Option<f64>,
    Vec<usize>,
);
/// Namespace, kind, name and running pods.
type WorkloadRow<'a> = (&'a str, &'a str, &'a str, usize);
/// Domain, workload, lost, stranded, and the sentences of the cause and the fix.
type ImpactRow = (usize, usize, usize, usize, Option<usize>, Option<usize>);

#[derive(Default, Serialize)]
struct OutageData<'a> {
    levels: Vec<LevelData<'a>>,
    workloads: IndexSet<WorkloadRow<'a>>,
    sentences: IndexSet<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LevelData<'a> {
    name: &'a str,
    /// Each with the sentence that names the nodes to add.
    domains: Vec<(&'a str, Option<usize>)>,
    impacts: Vec<ImpactRow>,
    left_out: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingList<'a> {
    rows: Vec<FindingData<'a>>,
    left_out: usize,
}

/// The findings of one workload that break the same rules.
#[derive(Serialize)]
struct FindingData<'a> {
    namespace: &'a str,
    workload: String,
    name: &'a str,
    count: usize,
    severity: &'static str,
    violation: String,
    why: String,
}

impl<'a> PageData<'a> {
    pub fn of(report: &'a Report) -> Self {
        let zones: IndexSet<_> = report
            .nodes
            .iter()
            .map(|node| node.zone.as_deref())
            .sorted()
            .collect();
        let pools: IndexSet<_> = report
            .nodes
            .iter()
            .map(|node| node.pool.as_deref())
            .sorted()
            .collect();
        let namespaces: IndexSet<_> = report.namespaces.keys().collect();
        let nodes = report.nodes.iter().map(|node| {
            let state = match (node.is_ready, node.is_cordoned) {
                (false, _) => "not ready",
                (true, true) => "cordoned",
                (true, false) => "",
            };
            (
                node.name.as_str(),
                zones.get_index_of(&node.zone.as_deref()).unwrap_or(0),
                pools.get_index_of(&node.pool.as_deref()).unwrap_or(0),
                node.fill,
                state,
                node.hourly,
                node.namespaces
                    .iter()
                    .filter_map(|name| namespaces.get_index_of(name))
                    .collect(),
            )
        });
        let findings = report.audit.findings.iter();
        let (pending, others) =
            findings.partition(|finding| finding.codes().contains(&Code::Pending));
        Self {
            time: jiff::Timestamp::from_second(report.time)
                .map(|time| time.to_string())
                .unwrap_or_default(),
            unseen: report
                .outages
                .unseen
                .iter()
                .take(20)
                .map(incomplete_view)
                .collect(),
            hours_per_month: HOURS_PER_MONTH,
            zone_level: &report.zone_level,
            namespaces: namespace_data(report),
            nodes: nodes.collect(),
            zones,
            pools,
            outages: OutageData::of(&report.outages),
            findings: FindingList::of(others),
            pending: FindingList::of(pending),
        }
    }
}

fn namespace_data(report: &Report) -> Vec<NamespaceData<'_>> {
    let namespaces = report
        .namespaces
        .iter()
        .map(|(name, summary)| NamespaceData {
            name,
            pods: summary.pods,
            priced: summary.priced_pods,
            hourly: summary.hourly,
        });
    namespaces.collect()
}

impl<'a> OutageData<'a> {
    fn of(report: &'a OutageReport) -> Self {
        let mut data = Self::default();
        for (level, outages) in &report.levels {
            let mut impacts = outages
                .iter()
                .enumerate()
                .flat_map(|(domain, outage)| {
                    outage.impacts.iter().map(move |impact| (domain, impact))
                })
                .collect_vec();
            // Under a cap, the worst are kept.
            impacts.sort_by_key(|(_, impact)| {
                let is_single = report.workloads[impact.workload].running == 1;
                (is_single, !report.goes_down(impact), impact.workload)
            });
            let mut rows = Vec::new();
            for (domain, impact) in impacts.iter().take(MAX_IMPACTS_PER_LEVEL) {
                let workload = &report.workloads[impact.workload];
                let row = (
                    &*workload.namespace,
                    &*workload.owner.kind,
                    &*workload.owner.name,
                    workload.running,
                );
                let Some(workload) = position_under_cap(&mut data.workloads, row, MAX_WORKLOADS)
                else {
                    continue;
                };
                let cause = impact
                    .cause
                    .and_then(|cause| data.sentence(&describe_cause(&report.causes[cause])));
                let fix =
                    fix_for_going_down(report, level, impact).and_then(|fix| data.sentence(&fix));
                rows.push((*domain, workload, impact.lost, impact.stranded, cause, fix));
            }
            let domains = outages.iter().map(|outage| {
                let nodes = outage.add.iter().map(describe_added).join("; ");
                (
                    &*outage.domain,
                    Some(nodes)
                        .filter(|nodes| !nodes.is_empty())
                        .and_then(|nodes| data.sentence(&nodes)),
                )
            });
            let domains = domains.collect();
            data.levels.push(LevelData {
                name: &level.name,
                domains,
                left_out: impacts.len() - rows.len(),
                impacts: rows,
            });
        }
        data
    }

    fn sentence(&mut self, sentence: &str) -> Option<usize> {
        let sentence = clip(sentence, MAX_SENTENCE_LENGTH).into_owned();
        position_under_cap(&mut self.sentences, sentence, MAX_SENTENCES)
    }
}

/// The position of the item, which is added if it is new and there is room.
fn position_under_cap<T: std::hash::Hash + Eq>(
    set: &mut IndexSet<T>,
    item: T,
    cap: usize,
) -> Option<usize> {
    if set.len() < cap {
        Some(set.insert_full(item).0)
    } else {
        set.get_index_of(&item)
    }
}

impl<'a> FindingList<'a> {
    fn of(findings: Vec<&'a Finding>) -> Self {
        let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
        for finding in findings {
            let key = (
                &finding.namespace,
                &finding.workload,
                finding.codes().collect_vec(),
            );
            alike.entry(key).or_default().push(finding);
        }
        let worst_first = alike
            .values()
            .sorted_by_key(|findings| Reverse(findings[0].severity()));
        let rows = worst_first.take(MAX_FINDINGS).map(|findings| {
            let first = findings[0];
            FindingData {
                namespace: &first.namespace,
                workload: format!("{} {}", first.workload.kind, first.workload.name),
                name: &first.name,
                count: findings.len(),
                severity: severity_name(first.severity()),
                violation: clip(&join_violations(&first.violations), MAX_SENTENCE_LENGTH).into(),
                why: clip(&why(first), MAX_SENTENCE_LENGTH).into(),
            }
        });
        Self {
            rows: rows.collect(),
            left_out: alike.len().saturating_sub(MAX_FINDINGS),
        }
    }
}
