//! Annotations that will not do what they seem to. None of this needs the cluster.

use super::warning;
use crate::{
    annotation::{Annotation, Inherited, Origin},
    config::Config,
    diagnostic::{Code, Diagnostic, FieldPath, Fix},
    model::Workload,
    mutate::Rewrite,
    text,
    wire::annotations::intended_annotation,
};

const MAX_MISPLACED: usize = 3;

/// Controllers that give every pod of a workload the same labels, apart from
/// those that the rewrite leaves out of the peers' selector.
const KNOWN_CONTROLLERS: [&str; 8] = [
    "ReplicaSet",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "Node",
];

/// All the advice on a workload's annotations.
pub fn on_annotations(workload: &Workload, config: &Config) -> Vec<Diagnostic> {
    let mut advice = misplaced_annotations(workload);
    advice.extend(ignored_on_daemon_set(workload, config));
    advice.extend(spread_under_an_operator(workload, config));
    advice
}

/// `berth/` keys that are written anywhere but in the pod template's annotations.
pub fn misplaced_annotations(workload: &Workload) -> Vec<Diagnostic> {
    let mut advice = Vec::new();
    // A Deployment copies its own annotations to its ReplicaSets, and is warned itself.
    if workload.metadata.controller.is_some() {
        return advice;
    }
    for field in workload.misplaced_keys.iter().take(MAX_MISPLACED) {
        let annotations = FieldPath::of("metadata.annotations");
        let right_place = workload.template_path().join(&annotations);
        let misplaced = warning(format!("{field} has no effect there"), field.clone());
        advice.push(misplaced.with_fix(Fix::Inline(format!("move it to {right_place}"))));
    }
    advice
}

/// Keys such as `berth.io/require`. The commands find these when they read a file.
pub fn misspelt_prefixes(workload: &Workload) -> Vec<Diagnostic> {
    let mut advice = Vec::new();
    if workload.metadata.controller.is_some() {
        return advice;
    }
    let keys = workload.template.metadata.annotations.keys();
    let misspelt = keys.filter_map(|key| Some((key, intended_annotation(key)?)));
    for (key, intended) in misspelt.take(MAX_MISPLACED) {
        let field = workload.template_path().join(&FieldPath::annotation(key));
        let ignored = warning(
            format!("annotation {} is ignored", text::clip(key, 80)),
            field,
        );
        advice.push(ignored.with_fix(Fix::DidYouMean(text::clip(&intended, 80).into())));
    }
    advice
}

/// For a pod that has been through every mutating webhook, and still lacks what `origin` requires.
pub fn not_applied(origin: &Origin) -> Diagnostic {
    let message = format!(
        "{origin} was not applied to this pod, which may therefore run elsewhere: berth's \
         mutating webhook missed it"
    );
    Diagnostic::warning(Code::NotApplied, message)
        .with_fix(Fix::Inline("create the pod again".into()))
        .at(origin.field())
}

fn ignored_on_daemon_set(workload: &Workload, config: &Config) -> Option<Diagnostic> {
    if !workload.runs_on_every_node() {
        return None;
    }
    let rewrite = Rewrite::of_manifest(workload, Inherited::default(), config).ok()?;
    let annotation = rewrite.additions.origins().next()?;
    let message = "a DaemonSet picks its nodes before any webhook runs, so its berth/ \
                   annotations have no effect";
    let advice = warning(message, annotation.field())
        .with_fix(Fix::Inline("write them out with berth rewrite".into()));
    Some(advice.with_field_prefix(&workload.template_path()))
}

/// The peers of a spread are by default the pods with all of the same labels.
fn spread_under_an_operator(workload: &Workload, config: &Config) -> Option<Diagnostic> {
    let kind = &workload.metadata.controller.as_ref()?.kind;
    let is_known = KNOWN_CONTROLLERS.contains(&kind.as_str())
        || config.workloads.iter().any(|custom| custom.kind == *kind);
    let annotations = &workload.template.metadata.annotations;
    if is_known || !annotations.contains_key(Annotation::Spread.key()) {
        return None;
    }
    let placement = Rewrite::of_manifest(workload, Inherited::default(), config)
        .ok()?
        .placement;
    if !placement.spreads_from_default_peers() {
        return None;
    }
    let mut levels = placement.spread.iter();
    let origin = &levels.find(|level| level.rule.is_hard())?.origin;
    let message = format!(
        "{origin} is required, but if {} gives each pod a label of its own, they have no peers",
        text::clip(kind, 60)
    );
    let fix = Fix::Inline(format!(
        "name the shared labels in {}",
        Annotation::SpreadBy
    ));
    let advice = warning(message, origin.field()).with_fix(fix);
    Some(advice.with_field_prefix(&workload.template_path()))
}
