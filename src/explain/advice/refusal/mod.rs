//! Workloads that the API server accepts, and whose pods it then refuses. Only an event on the
//! controller would tell.
//!
//! The files follow the API server's own steps: `references` for the admission plugins that look an
//! object up, `validation` for what is checked on a pod and not on a template, `limit_range` and
//! `quota` for the plugins of those names.

mod limit_range;
mod quota;
mod references;
mod validation;

use super::{AdviceContext, warning};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    model::{Container, PodSpec, WorkloadKind, amount, format_amount},
    quantity::Quantity,
    text,
};

/// Why no pod, or not every replica, can be created.
pub fn on_creation(context: &AdviceContext<'_>) -> Vec<Diagnostic> {
    let mut advice = references::missing(context);
    if !context.precedes_admission {
        return advice;
    }
    let refusal = references::contradicted(context)
        .or_else(|| validation::find(context))
        .or_else(|| {
            let of_resources = limit_range::find(context).or_else(|| quota::find(context))?;
            Some(unless_mutated(context, of_resources))
        });
    match refusal {
        Some(refusal) if context.workload.kind == WorkloadKind::Pod => {
            advice.push(refusal.prefixed("the API server will refuse it: "));
        }
        Some(refusal) => advice.push(refusal.prefixed("no pod can be created: ")),
        None => advice.extend(quota::too_small_for_replicas(context)),
    }
    advice
}

/// Policies that give pods their resources are common, and run before these plugins check.
fn unless_mutated(context: &AdviceContext<'_>, refusal: Diagnostic) -> Diagnostic {
    let filtered = context.fit.context;
    let (objects, pod) = (&filtered.cluster.objects, &filtered.pod.metadata);
    let mut mutators = objects.webhooks_for(pod).chain(objects.policies_for(pod));
    if filtered.config.mutators_declared || mutators.next().is_none() {
        return refusal;
    }
    refusal.with_detail("Ignore this if a webhook sets its resources.")
}

/// `field` is from the root of the pod.
fn refusal(
    context: &AdviceContext<'_>,
    why: String,
    fix: impl Into<String>,
    field: &FieldPath,
) -> Diagnostic {
    warning(why, context.workload.template_path().join(field)).with_fix(Fix::Inline(fix.into()))
}

/// The containers and then the init containers, each with its field.
fn containers(spec: &PodSpec) -> impl Iterator<Item = (&Container, impl Fn() -> FieldPath)> {
    let lists = [
        ("spec.containers", &spec.containers),
        ("spec.initContainers", &spec.init_containers),
    ];
    lists.into_iter().flat_map(|(list, containers)| {
        let numbered = containers.iter().enumerate();
        numbered
            .map(move |(index, container)| (container, move || FieldPath::of(list).index(index)))
    })
}

fn container_name(container: &Container) -> String {
    if container.name.is_empty() {
        return "a container".into();
    }
    format!("container {}", text::clip(&container.name, 40))
}

/// A quantity as a manifest would have it.
fn written(resource: &str, quantity: Quantity) -> String {
    format_amount(resource, amount(resource, quantity))
}
