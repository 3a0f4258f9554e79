//! Finds spreads that do nothing, because a controller gives each of its pods a label of its own.

use std::collections::BTreeMap;

use super::context::AuditContext;
use crate::{
    annotation::{self, Annotation, Author},
    diagnostic::{Code, Diagnostic, Fix, Severity},
    index::Cluster,
    model::{LabelSelector, Metadata, Name, Owner, Pod, PodRecord},
    text,
    work::Limit,
};

/// For each controller, one of its pods whose peers leave out some of the others.
pub fn left_out_of_spreads<'a>(
    audit: &AuditContext<'a>,
    cluster: &Cluster,
) -> Vec<(&'a PodRecord, Diagnostic)> {
    let mut by_controller: BTreeMap<(&Name, &Owner), Vec<&PodRecord>> = BTreeMap::new();
    for record in audit.records.pods() {
        let metadata = &record.template.pod.metadata;
        let may_spread = metadata.annotations.contains_key(Annotation::Spread.key())
            || !audit.options.config.placements.is_empty();
        if may_spread
            && record.node.is_some()
            && !metadata.deleting
            && let Some(controller) = &metadata.controller
        {
            by_controller
                .entry((record.namespace(), controller))
                .or_default()
                .push(record);
        }
    }

    let mut found = Vec::new();
    for siblings in by_controller.values() {
        let pod = &siblings[0].template.pod.metadata;
        let examine = || violation(siblings).filter(|_| has_default_peers(audit, cluster, pod));
        if let Ok(Some(violation)) = Limit::FULL.run(examine) {
            found.push((siblings[0], violation));
        }
    }
    found
}

/// Whether berth chose the peers of the pod's spread. Whoever names them may mean to leave siblings
/// out.
fn has_default_peers(audit: &AuditContext<'_>, cluster: &Cluster, pod: &Metadata) -> bool {
    let inherited = audit.evaluator(cluster).inherited_in(&pod.namespace);
    annotation::read(
        &pod.annotations,
        inherited,
        Author::Controller,
        audit.options.config,
    )
    .is_ok_and(|placement| placement.spreads_from_default_peers())
}

fn violation(siblings: &[&PodRecord]) -> Option<Diagnostic> {
    let (first, others) = siblings.split_first()?;
    let (peers, severity) = peers_of(&first.template.pod)?;
    let mut left_out = others
        .iter()
        .map(|other| &other.template.pod.metadata.labels)
        .filter(|labels| !peers.matches(labels));
    let labels = left_out.next()?;
    let differing = peers
        .requirements()
        .iter()
        .find(|requirement| !requirement.matches(labels))?;
    let message = format!(
        "is not spread from {} of its controller's {} pods, which differ in the label {}",
        left_out.count() + 1,
        siblings.len(),
        text::clip(&differing.key, 100)
    );
    let fix = format!(
        "Name the labels that they share in {}.",
        Annotation::SpreadBy
    );
    let violation = Diagnostic::new(Code::Spread, severity, message);
    Some(
        violation
            .at(Annotation::Spread.field())
            .with_fix(Fix::Line(fix)),
    )
}

/// The selector of the pod's strongest spread, and how much it matters if that fails.
fn peers_of(pod: &Pod) -> Option<(&LabelSelector, Severity)> {
    let spec = &pod.spec;
    let required = spec
        .required_pod_anti_affinity()
        .iter()
        .map(|term| &term.selector);
    let even = spec
        .required_topology_spread()
        .map(|(_, constraint)| &constraint.selector);
    let hard = required
        .chain(even)
        .flatten()
        .map(|peers| (peers, Severity::Warning));
    let anti_affinity = spec.preferred_pod_terms().filter(|(weight, _)| *weight < 0);
    let soft =
        anti_affinity.filter_map(|(_, term)| Some((term.selector.as_ref()?, Severity::Advisory)));
    hard.chain(soft)
        .find(|(peers, _)| peers.matches(&pod.metadata.labels))
}
