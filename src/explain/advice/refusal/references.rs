//! The objects that a pod names: its PriorityClass, its RuntimeClass and its ServiceAccount.

use super::{AdviceContext, refusal, warning};
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    model::Kind,
    text,
};

pub fn missing(context: &AdviceContext<'_>) -> Vec<Diagnostic> {
    // For a pod that fits no node, the verdict already names the RuntimeClass.
    let runtime_class = context
        .missing_runtime_class
        .filter(|_| !context.fit.feasible.is_empty());
    let references = [
        (
            Kind::PriorityClass,
            context.missing_priority_class,
            "spec.priorityClassName",
        ),
        (Kind::RuntimeClass, runtime_class, "spec.runtimeClassName"),
        (
            Kind::ServiceAccount,
            missing_service_account(context),
            "spec.serviceAccountName",
        ),
    ];
    let mut advice = Vec::new();
    for (kind, name, field) in references {
        if let Some(name) = name {
            let (kind, name) = (kind.name(), text::quoted(name));
            let message =
                format!("{kind} {name} does not exist; no pod can be created until it does");
            advice.push(warning(
                message,
                context.workload.template_path().field(field),
            ));
        }
    }
    advice
}

/// Every namespace has the account `default`. A view without it has left the accounts out.
fn missing_service_account<'a>(context: &AdviceContext<'a>) -> Option<&'a str> {
    let filtered = context.fit.context;
    let name = filtered.pod.spec.service_account.as_deref()?;
    let namespace = &filtered.pod.metadata.namespace;
    let exists = |name| {
        filtered
            .cluster
            .objects
            .get(Kind::ServiceAccount, namespace, name)
            .is_some()
    };
    (context.precedes_admission && exists("default") && !exists(name)).then_some(name)
}

/// A field that a class sets, and that the template sets otherwise.
pub fn contradicted(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    against_priority_class(context).or_else(|| against_runtime_class(context))
}

fn against_priority_class(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let spec = &context.workload.template.spec;
    if spec.priority.is_none() && !spec.never_preempts {
        return None;
    }
    let class = context
        .fit
        .context
        .cluster
        .objects
        .priority_class(spec.priority_class.as_deref());
    if class.is_none() && spec.priority_class.is_some() {
        return None;
    }
    let value = class.map_or(0, |class| class.value);
    let (field, given) = if spec.priority.is_some_and(|priority| priority != value) {
        ("priority", value.to_string())
    } else if spec.never_preempts && !class.is_some_and(|class| class.never_preempts) {
        ("preemptionPolicy", "PreemptLowerPriority".into())
    } else {
        return None;
    };
    let why = format!("{field} comes from the PriorityClass, and would be {given}");
    let fix = "remove it, and name a class that has the value";
    Some(refusal(
        context,
        why,
        fix,
        &FieldPath::of("spec").field(field),
    ))
}

fn against_runtime_class(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let spec = &context.workload.template.spec;
    let class = match &spec.runtime_class {
        Some(name) => Some(context.fit.context.cluster.objects.runtime_class(name)?),
        None => None,
    };
    if !spec.overhead.is_empty() && class.is_none_or(|class| class.overhead != spec.overhead) {
        let why = "overhead comes from the RuntimeClass, and differs from it".into();
        return Some(refusal(
            context,
            why,
            "remove it",
            &FieldPath::of("spec.overhead"),
        ));
    }
    let mut of_class = class?.node_selector.iter();
    let (key, value) = of_class
        .find(|(key, value)| spec.node_selector.get(key).is_some_and(|own| own != *value))?;
    let why = format!("its nodeSelector contradicts its RuntimeClass, which selects {key}={value}");
    Some(refusal(
        context,
        why,
        "remove that key",
        &FieldPath::of("spec.nodeSelector").key(key),
    ))
}
