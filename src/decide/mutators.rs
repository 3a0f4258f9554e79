//! What may yet change a pod, so that it runs although its template could not.
//!
//! Each source of doubt is a [`PossibleChange`]: who may act, and the most that they might do. The
//! changes are applied to a copy of the pod one after another, and the first after which the pod
//! could run is the one that the warning names. A misspelt label survives all but a queue, and so
//! is still denied.

use itertools::Itertools;

use super::{evaluation::Evaluation, precedent};
use crate::{
    diagnostic::{Consequence, Diagnostic},
    ecosystem::{self, Known},
    model::{
        CPU, Effect, Kind, List, MEMORY, Name, Operator, PodSpec, Toleration, WorkloadKind,
        has_known, is_extended,
    },
    text,
};

/// What something other than berth may do to a pod.
pub struct PossibleChange {
    /// A clause that names who may act.
    why: String,
    remedy: Remedy,
    /// Whether the pod may be placed by other rules altogether.
    replaces_placement: bool,
    added_tolerations: List<Toleration>,
    /// The resources for which the pod may need less than it requests, or nothing from its node.
    removed_requests: List<Name>,
}

/// How a platform team gets a firm answer in place of the doubt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    DryRun,
    DryRunOrDeclare,
    IgnoreResource,
    None,
}

/// The first change after which `is_better` holds for the pod.
pub fn find(
    evaluation: &Evaluation<'_>,
    is_better: impl Fn(&Evaluation<'_>) -> bool,
) -> Option<PossibleChange> {
    let mut changes = Vec::new();
    changes.extend(resources_of_other_schedulers(evaluation));
    changes.extend(precedent::of_unlisted_resources(evaluation));
    changes.extend(queue_of_workload(evaluation));
    if evaluation.precedes_admission() {
        changes.extend(precedent::of_own_pods(evaluation));
        changes.extend(other_placement(evaluation));
        changes.extend(device_tolerations(evaluation));
        changes.extend(tolerations_for_selected_labels(evaluation));
        changes.extend(namespace_overrides(evaluation));
        changes.extend(other_mutators(evaluation));
    }

    let mut variant = None;
    for change in changes {
        let pod = variant.get_or_insert_with(|| evaluation.fit.context.pod.clone());
        change.apply(&mut pod.spec);
        if change.replaces_placement || evaluation.with_variant(pod, &is_better) {
            return Some(change);
        }
    }
    None
}

impl PossibleChange {
    /// A change that does nothing so far.
    pub fn new(why: impl Into<String>, remedy: Remedy) -> Self {
        Self {
            why: why.into(),
            remedy,
            replaces_placement: false,
            added_tolerations: List::new(),
            removed_requests: List::new(),
        }
    }

    fn of_placement(project: &str, remedy: Remedy) -> Self {
        Self {
            replaces_placement: true,
            ..Self::new(format!("{project} may place its pods"), remedy)
        }
    }

    pub fn tolerating(mut self, tolerations: impl IntoIterator<Item = Toleration>) -> Self {
        self.added_tolerations.extend(tolerations);
        self
    }

    pub fn without_requests(mut self, resources: impl IntoIterator<Item = Name>) -> Self {
        self.removed_requests.extend(resources);
        self
    }

    fn apply(&self, spec: &mut PodSpec) {
        spec.tolerations
            .extend(self.added_tolerations.iter().cloned());
        spec.remove_requests(|resource| {
            self.removed_requests
                .iter()
                .any(|removed| removed == resource)
        });
    }

    /// Keeps the diagnosis, and adds why it is no denial.
    pub fn explain(self, mut cause: Diagnostic, evaluation: &Evaluation<'_>) -> Diagnostic {
        if self.remedy == Remedy::IgnoreResource {
            cause = cause.without_did_you_mean();
        }
        if self.replaces_placement || self.added_tolerations.is_empty() {
            cause = cause.without_fix_line();
        }
        // With `dryRunPods` on, the doubt remains only if the dry run gave no answer.
        let remedy = match (self.remedy, evaluation.evaluator.config.dry_run_pods) {
            (Remedy::None, _) => return cause.with_consequence(Consequence::NotDenied(self.why)),
            (Remedy::IgnoreResource, _) => "list it in ignoredResources",
            (Remedy::DryRun, false) => "set dryRunPods",
            (Remedy::DryRun | Remedy::DryRunOrDeclare, true) => "run berth check --dry-run=server",
            (Remedy::DryRunOrDeclare, false) => "set dryRunPods or mutators: declared",
        };
        if self.remedy != Remedy::IgnoreResource && evaluation.diagnosis().is_for_cli {
            cause = cause
                .with_note("berth check --dry-run=server asks the API server for the real pod.");
        }
        cause.with_consequence(Consequence::MayChangePod {
            why: self.why,
            remedy,
        })
    }
}

/// The extended resources that the pod requests, other than those that a `DeviceClass` provides.
pub fn requested_devices<'a>(evaluation: &Evaluation<'a>) -> impl Iterator<Item = &'a Name> {
    let resources = evaluation.fit.context.requests.keys();
    let objects = &evaluation.evaluator.cluster.objects;
    resources
        .filter(|resource| is_extended(resource) && objects.class_providing(resource).is_none())
}

fn resources_of_other_schedulers(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    let mut project = None;
    let mut resources = Vec::new();
    for resource in requested_devices(evaluation) {
        if let Some(known) = ecosystem::find_key(ecosystem::UNLISTED_RESOURCES, resource) {
            project.get_or_insert(known.project);
            resources.push(resource.clone());
        }
    }
    let why = format!(
        "{} may hand out {}",
        project?,
        text::clip(resources.first()?, 60)
    );
    Some(PossibleChange::new(why, Remedy::IgnoreResource).without_requests(resources))
}

/// A queue acts on the workload itself, so a dry run of its pod does not show what it will do.
fn queue_of_workload(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    let project = evaluation.workload.placed_by?;
    Some(PossibleChange::of_placement(project, Remedy::None))
}

/// A queue, or a scheduler that a webhook puts in place of the default one.
fn other_placement(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    let pod = &evaluation.effective.pod.metadata;
    let known = pod
        .find_known(ecosystem::PLACED_BY_OTHERS)
        .or_else(|| on_namespace(evaluation, ecosystem::NAMESPACES_PLACED_BY_OTHERS))?;
    Some(PossibleChange::of_placement(known.project, Remedy::DryRun))
}

/// The API server's `ExtendedResourceToleration` plugin makes a pod tolerate a taint that is named
/// after a resource which the pod requests. berth cannot see whether the plugin is on. For a Pod,
/// such a taint counts like any other.
fn device_tolerations(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    let mut devices = requested_devices(evaluation).peekable();
    if devices.peek().is_none() || evaluation.workload.kind == WorkloadKind::Pod {
        return None;
    }
    let tolerations =
        devices.map(|resource| Toleration::of_key(resource, Some(Effect::NoSchedule)));
    let why = "managed clusters add that toleration to pods";
    Some(PossibleChange::new(why, Remedy::DryRun).tolerating(tolerations))
}

fn tolerations_for_selected_labels(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    let spec = &evaluation.effective.pod.spec;
    let table = ecosystem::TOLERATED_WHEN_SELECTED;
    let selected: Vec<_> = table.iter().filter(|known| selects(spec, known)).collect();
    let why = format!("{} adds that toleration to pods", selected.first()?.project);
    let tolerations = selected
        .iter()
        .map(|known| Toleration::of_key(known.key, None));
    Some(PossibleChange::new(why, Remedy::DryRun).tolerating(tolerations))
}

fn selects(spec: &PodSpec, known: &Known) -> bool {
    let terms = spec.required_node_terms().into_iter().flatten();
    let mut requirements = terms.flat_map(|term| &term.expressions);
    has_known(&spec.node_selector, known)
        || requirements.any(|requirement| {
            requirement.operator == Operator::In
                && requirement
                    .values
                    .iter()
                    .any(|value| known.matches(&requirement.key, value))
        })
}

fn namespace_overrides(evaluation: &Evaluation<'_>) -> Vec<PossibleChange> {
    let mut changes = Vec::new();
    if let Some(known) = on_namespace(evaluation, ecosystem::NAMESPACES_WITH_LOWERED_REQUESTS) {
        let why = format!("{} may lower its requests", known.project);
        changes.push(
            PossibleChange::new(why, Remedy::DryRun).without_requests([CPU.into(), MEMORY.into()]),
        );
    }
    if let Some(known) = on_namespace(evaluation, ecosystem::NAMESPACES_WITH_ADDED_TOLERATIONS) {
        let why = format!("{} may add a toleration", known.project);
        changes.push(
            PossibleChange::new(why, Remedy::DryRun).tolerating([Toleration::of_everything()]),
        );
    }
    changes
}

fn on_namespace(evaluation: &Evaluation<'_>, table: &'static [Known]) -> Option<&'static Known> {
    let objects = &evaluation.evaluator.cluster.objects;
    let namespace = objects.namespace(&evaluation.workload.metadata.namespace)?;
    table
        .iter()
        .find(|known| has_known(&namespace.labels, known))
}

/// A webhook or a policy could do anything. Most clusters have one, so it is only believed to do
/// what such things are known for: to add a toleration, or to take over an unlisted resource.
fn other_mutators(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    if evaluation.evaluator.config.mutators_declared {
        return None;
    }
    let why = who_may_mutate(evaluation)?;
    let nodes = evaluation.fit.context.nodes();
    let unlisted = requested_devices(evaluation).filter(|resource| !nodes.has_resource(resource));
    let change = PossibleChange::new(why, Remedy::DryRunOrDeclare);
    Some(
        change
            .tolerating([Toleration::of_everything()])
            .without_requests(unlisted.cloned()),
    )
}

fn who_may_mutate(evaluation: &Evaluation<'_>) -> Option<String> {
    let cluster = evaluation.evaluator.cluster;
    let pod = &evaluation.effective.pod.metadata;
    let webhooks = cluster
        .objects
        .webhooks_for(pod)
        .map(|name| ("webhook", name));
    let policies = cluster
        .objects
        .policies_for(pod)
        .map(|name| ("policy", name));
    let mutators: Vec<_> = webhooks.chain(policies).unique().collect();
    let name = |(noun, name): &(&str, &Name)| format!("{noun} {}", text::clip(name, 40));
    let who = match mutators.as_slice() {
        [] => None,
        [only] => Some(name(only)),
        [first, second] => Some(format!("{} or {}", name(first), name(second))),
        [first, others @ ..] => Some(format!("{} or {} others", name(first), others.len())),
    };
    if let Some(who) = who {
        return Some(format!("{who} may change the pod"));
    }
    let kinds = [
        Kind::MutatingWebhookConfiguration,
        Kind::MutatingAdmissionPolicy,
        Kind::MutatingAdmissionPolicyBinding,
    ];
    let unread = kinds.into_iter().find(|kind| cluster.may_lack(*kind))?;
    Some(format!("berth cannot read the {}", unread.resource()))
}
