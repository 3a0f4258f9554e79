//! Reserved placements: only a namespace with the label may use one, or tolerate its taints.

use std::collections::BTreeMap;

use super::{Action, Decision, Evaluator, policy};
use crate::{
    annotation::{self, Annotation, Placement},
    config::Mode,
    diagnostic::{Code, Diagnostic, FieldPath, Fix, Severity},
    ecosystem,
    model::{Effect, Name, Toleration, Workload},
    mutate,
    work::{self, Limit},
};

/// The placements that a workload may not use, each with the first way in which it does.
struct Trespasses<'a> {
    by_placement: BTreeMap<&'a Name, Diagnostic>,
    /// The pod cannot weaken this one.
    mode: Mode,
}

/// Changes `decision` if the workload uses what is reserved for other namespaces.
///
/// This has a limit on work of its own, so that a costly fit check is no way around it.
pub fn apply(
    evaluator: &Evaluator<'_>,
    workload: &Workload,
    old: Option<&Workload>,
    decision: &mut Decision,
) {
    let Some(Trespasses {
        mut by_placement,
        mode,
    }) = find(evaluator, workload)
    else {
        return;
    };
    if let Some(before) = old.and_then(|old| find(evaluator, old)) {
        by_placement.retain(|name, _| !before.by_placement.contains_key(name));
    }
    let Some(trespass) = by_placement.into_values().next() else {
        return;
    };
    let is_by_controller = workload.metadata.controller.is_some() && mode != Mode::Strict;
    let action = Action::of_fault_in(mode);
    let is_milder = decision.is_denied() && action != Action::Deny;
    if is_by_controller || is_milder || is_exempt(evaluator, workload) {
        let severity = Severity::Warning;
        decision.advice.push(
            Diagnostic {
                severity,
                ..trespass
            }
            .with_field_prefix(&workload.template_path()),
        );
        return;
    }
    *decision = Decision {
        details: std::mem::take(&mut decision.details),
        ..Decision::new(decision.outcome, mode, action, Some(trespass))
    };
}

/// Why `enforce` would deny the workload for what is reserved, if it were created now.
pub fn denial_if_enforced(evaluator: &Evaluator<'_>, workload: &Workload) -> Option<Diagnostic> {
    if is_exempt(evaluator, workload) {
        return None;
    }
    find(evaluator, workload)?.by_placement.into_values().next()
}

/// The exemptions of the fit check. There, a gate or another scheduler makes the verdict `unknown`.
fn is_exempt(evaluator: &Evaluator<'_>, workload: &Workload) -> bool {
    let spec = &workload.template.spec;
    let scheduler = spec.scheduler_name.as_ref();
    policy::is_exempt(evaluator, workload)
        || spec.has_scheduling_gates
        || scheduler.is_some_and(|name| !evaluator.config.schedules_as_default(name))
}

fn find<'a>(evaluator: &Evaluator<'a>, workload: &Workload) -> Option<Trespasses<'a>> {
    let config = evaluator.config;
    let namespace = &workload.metadata.namespace;
    if !config
        .placements
        .values()
        .any(|placement| placement.is_reserved)
        || workload.is_daemon_or_mirror()
        || evaluator.is_system_namespace(namespace)
        || evaluator.cluster.may_lack_namespace(namespace)
    {
        return None;
    }
    let found = Limit::FULL.run(|| {
        let annotations = &workload.template.metadata.annotations;
        let author = mutate::author(&workload.metadata);
        let inherited = evaluator.inherited_by(workload);
        let placement = annotation::read(annotations, inherited, author, config).ok()?;
        let of_namespace = policy::choose_mode(evaluator, namespace, None).mode;
        let mode = of_namespace.max(placement.mode.unwrap_or(of_namespace));
        (mode != Mode::Skip).then(|| Trespasses {
            by_placement: trespasses(evaluator, workload, &placement),
            mode,
        })
    });
    found.ok()?
}

fn trespasses<'a>(
    evaluator: &Evaluator<'a>,
    workload: &Workload,
    placement: &Placement,
) -> BTreeMap<&'a Name, Diagnostic> {
    let placements = &evaluator.config.placements;
    let inherited = evaluator.inherited_by(workload);
    // Several placements may share a pool. What the platform team gives a namespace, it may have.
    let granted: Vec<_> = inherited
        .names()
        .filter_map(|name| placements.get(name))
        .flat_map(|named| &named.tolerations)
        .collect();
    let is_granted =
        |toleration: &Toleration| granted.iter().any(|granted| granted.covers(toleration));

    let mut found = BTreeMap::new();
    for (name, named) in work::charge_each(1, placements.iter()) {
        if !named.is_reserved || inherited.of_namespace() == Some(name) {
            continue;
        }
        if placement.named.as_ref() == Some(name) {
            found.insert(
                name,
                reserved(name, "it names", Annotation::Placement.field()),
            );
            continue;
        }
        for (toleration, field) in tolerations(workload, placement) {
            let mut of_pool = named.tolerations.iter();
            if let Some(opened) = of_pool
                .find(|reserved| opens(evaluator, toleration, reserved) && !is_granted(reserved))
                && !is_granted(toleration)
            {
                let what_it_does = format!("it tolerates {}, the taint of", opened.as_taint());
                found.insert(name, reserved(name, &what_it_does, field));
                break;
            }
        }
    }
    found
}

/// The written tolerations and then those of the placement, each with its field.
fn tolerations<'a>(
    workload: &'a Workload,
    placement: &'a Placement,
) -> impl Iterator<Item = (&'a Toleration, FieldPath)> {
    let written = workload.template.spec.tolerations.iter().enumerate();
    let annotated = work::charge_each(1, placement.tolerations.iter());
    written
        .map(|(index, toleration)| (toleration, FieldPath::of("spec.tolerations").index(index)))
        .chain(annotated.map(|tolerated| (&tolerated.toleration, tolerated.origin.field())))
}

/// Whether `toleration` lets a pod past a taint that `reserved` is for. A placement seldom names
/// the effect, so the nodes' own taints decide where there are any.
fn opens(evaluator: &Evaluator<'_>, toleration: &Toleration, reserved: &Toleration) -> bool {
    // Any node can get a transient taint, and the API server has every pod tolerate two of them.
    let is_transient = ecosystem::find_key(ecosystem::TRANSIENT_TAINTS, &reserved.key).is_some();
    if is_transient || !toleration.overlaps(reserved) {
        return false;
    }
    let taints = evaluator.cluster.nodes.taints().map(|(taint, _)| taint);
    let mut of_pool = taints
        .filter(|taint| taint.effect != Effect::PreferNoSchedule && reserved.tolerates(taint))
        .peekable();
    of_pool.peek().is_none() || of_pool.any(|taint| toleration.tolerates(taint))
}

fn reserved(name: &str, what_it_does: &str, field: FieldPath) -> Diagnostic {
    let label = Annotation::Placement;
    let message = format!(
        "{what_it_does} placement {name}, which is reserved for namespaces labelled {label}={name}"
    );
    Diagnostic::error(Code::Reserved, message)
        .with_fix(Fix::Inline("remove that, or ask for the label".into()))
        .at(field)
}
