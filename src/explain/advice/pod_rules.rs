//! Handwritten spread constraints and terms of pod affinity that do nothing.

use super::{AdviceContext, warning};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    explain::labels,
    model::{Kind, LabelSelector, Metadata, Operator, PodAffinityTerm, Requirement, WorkloadKind},
    scheduler::filter::pod_affinity,
    text,
};

/// A rule that the scheduler passes over in silence if it finds nothing to apply it to. Required pod
/// affinity is none, since it stops the pod.
struct Rule {
    name: &'static str,
    /// A spread constraint is given as the term that selects the same pods.
    term: PodAffinityTerm,
    /// A hard spread constraint stops the pod if its label is missing.
    needs_its_label: bool,
    field: FieldPath,
}

fn handwritten<'a>(context: &AdviceContext<'a>) -> impl Iterator<Item = Rule> + use<'a> {
    let spec = &context.workload.template.spec;
    let constraints = spec
        .topology_spread
        .iter()
        .enumerate()
        .map(|(index, constraint)| Rule {
            name: "topology spread constraint",
            term: PodAffinityTerm {
                topology_key: constraint.topology_key.clone(),
                selector: constraint.selector.clone(),
                ..PodAffinityTerm::default()
            },
            needs_its_label: constraint.do_not_schedule,
            field: FieldPath::of("spec.topologySpreadConstraints").index(index),
        });
    let anti_affinity = spec
        .required_pod_anti_affinity()
        .iter()
        .map(|term| (-1, term));
    let terms = anti_affinity
        .chain(spec.preferred_pod_terms())
        .map(|(sign, term)| {
            let (name, field) = if sign < 0 {
                ("pod anti-affinity", "podAntiAffinity")
            } else {
                ("pod affinity", "podAffinity")
            };
            Rule {
                name,
                term: term.clone(),
                needs_its_label: false,
                field: FieldPath::of("spec.affinity").field(field),
            }
        });
    // A Pod that has been rewritten has berth's rules in its spec too.
    let rewritten_by =
        Some(context.placement).filter(|_| context.workload.kind == WorkloadKind::Pod);
    constraints.chain(terms).filter(move |rule| {
        !rewritten_by.is_some_and(|placement| placement.has_level(&rule.term.topology_key))
    })
}

/// For the first rule whose topology key is on no node, and on none that a pool would add.
pub fn on_no_label(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let node_labels = context.fit.context.nodes().labels();
    let rule = handwritten(context).find(|rule| {
        let key = &rule.term.topology_key;
        !rule.needs_its_label
            && node_labels.with_key(key).is_empty()
            && !context
                .scale_up
                .pools
                .iter()
                .any(|pool| pool.may_have_label(key))
    })?;
    if context.fit.considered.is_empty() {
        return None;
    }
    let key = &rule.term.topology_key;
    let message = format!(
        "no node has a {} label, so its {} on that has no effect",
        text::clip(key, 80),
        rule.name
    );
    let fix = labels::nearest_topology_key(&context.diagnosis, key)
        .unwrap_or_else(|| Fix::Inline("label the nodes, or remove it".into()));
    Some(warning(message, rule.field).with_fix(fix))
}

/// For the first rule that selects neither the pod nor any other.
pub fn selecting_no_pod(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let filtered = context.fit.context;
    let sees_all_pods = filtered.config.read_pods && !filtered.cluster.may_lack(Kind::Pod);
    let rule = handwritten(context).find(|rule| match &rule.term.selector {
        None => true,
        Some(selector) => {
            sees_all_pods
                && names_certain_pods(context, selector)
                && !selects_some_pod(context, &rule.term)
        }
    })?;
    let name = rule.name;
    let Some(selector) = &rule.term.selector else {
        let message =
            format!("its {name} has no labelSelector, so it selects no pod and has no effect");
        return Some(
            warning(message, rule.field).with_fix(Fix::Inline("give it the pod's labels".into())),
        );
    };
    let message = format!(
        "its {name} has no effect: {selector} selects neither this pod nor any other that runs"
    );
    let fix = match intended_label(selector, &context.workload.template.metadata) {
        Some(label) => Fix::DidYouMean(label.to_string()),
        None => Fix::Inline("check its labels and namespaces".into()),
    };
    Some(warning(message, rule.field).with_fix(fix))
}

/// A selector without values is meant for whichever pods may come. An operator adds labels of its
/// own, which have a prefix.
fn names_certain_pods(context: &AdviceContext<'_>, selector: &LabelSelector) -> bool {
    let mut requirements = selector.requirements().iter();
    let own_labels = &context.workload.template.metadata.labels;
    let may_be_operators = context.workload.custom_template.is_some()
        && requirements.clone().any(|requirement| {
            requirement.key.contains('/') && !own_labels.contains_key(&requirement.key)
        });
    !may_be_operators && requirements.any(|requirement| requirement.operator == Operator::In)
}

fn selects_some_pod(context: &AdviceContext<'_>, term: &PodAffinityTerm) -> bool {
    let filtered = context.fit.context;
    let selects = |pod: &Metadata| {
        pod_affinity::own_term_selects(filtered, term, &pod.namespace, &pod.labels)
    };
    selects(&filtered.pod.metadata)
        || filtered.cluster.templates_in_files.iter().any(selects)
        || pod_affinity::pods_selected_by(filtered, term)
            .iter()
            .next()
            .is_some()
}

/// The pod's own label that a requirement nearly asks for: the same value, or a similar one.
fn intended_label(selector: &LabelSelector, pod: &Metadata) -> Option<Requirement> {
    let unmet = selector
        .requirements()
        .iter()
        .find(|requirement| !requirement.matches(&pod.labels))?;
    let wanted = unmet.values.first()?;
    let (key, value) = pod.labels.iter().find(|(key, value)| {
        if **key == unmet.key {
            return text::nearest(wanted, [value.as_str()]).is_some();
        }
        let mut requirements = selector.requirements().iter();
        *value == wanted && requirements.all(|requirement| requirement.key != **key)
    })?;
    Some(Requirement::equals(key.clone(), value.clone()))
}
