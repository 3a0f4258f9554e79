//! Requests that no node is large enough for.

use itertools::Itertools;

use super::{Diagnosis, Those};
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    index::NodeSet,
    model::{self, CPU, Name, PODS, PodSpec, ResourceList, format_amount},
    scheduler::{Constraint, FilterPlugin},
    text,
};

/// `4 CPU`, `2Gi memory`, `1 nvidia.com/gpu`.
pub fn amount_of(resource: &str, amount: i64) -> String {
    match resource {
        PODS => "a pod slot".into(),
        _ => format!("{} {}", format_amount(resource, amount), noun(resource)),
    }
}

pub fn noun(resource: &str) -> String {
    if resource == CPU {
        "CPU".into()
    } else {
        text::clip(resource, 120).into()
    }
}

impl Diagnosis<'_> {
    pub(super) fn too_large(&self, resource: &str, amount: i64, those: &Those) -> Diagnostic {
        let (column, spec) = (
            &self.nodes().room(resource).allocatable,
            &self.fit.context.pod.spec,
        );
        let needs = format!("needs {}", amount_of(resource, amount));
        let largest = column.max_in(&self.usable_but_for(resource, &those.nodes));
        if largest > 0 {
            let (largest, parts) = (format_amount(resource, largest), itemised(spec, resource));
            Diagnostic::unconverted(format!(
                "{needs}, but the largest node it may use has {largest} allocatable{parts}."
            ))
            .with_note(format!("Request at most {largest} in all."))
        } else if column.max_in(&self.fit.offered) > 0 {
            Diagnostic::unconverted(format!("{needs}, but no node that it may use has any."))
        } else {
            let near = text::nearest(resource, self.nodes().resources().map(Name::as_str));
            Diagnostic::unconverted(format!(
                "{needs}, but no node has any{}",
                text::did_you_mean(near)
            ))
        }
    }

    /// The nodes that the pod could use if it asked for less. Failing any, those that it selects.
    fn usable_but_for(&self, resource: &str, nodes: &NodeSet) -> NodeSet {
        let passing = |counts: &dyn Fn(&Constraint<'_>) -> bool| {
            let mut left = nodes.clone();
            self.fit
                .rejections
                .iter()
                .filter(|one| counts(&one.constraint))
                .for_each(|one| left.remove(&one.permanent));
            Some(left).filter(|left| !left.is_empty())
        };
        passing(&|constraint| !matches!(constraint, Constraint::Resource(other, _) if *other == resource))
            .or_else(|| passing(&|constraint| constraint.plugin() < FilterPlugin::Resources))
            .or_else(|| {
                passing(&|constraint| {
                    matches!(constraint.plugin(), FilterPlugin::NodeName | FilterPlugin::NodeAffinity)
                })
            })
            .unwrap_or_else(|| nodes.clone())
    }
}

/// Who asks for how much, where the total is not one plain container's request.
fn itemised(spec: &PodSpec, resource: &str) -> String {
    let of = |list: &ResourceList| {
        list.get(resource)
            .map(|quantity| model::amount(resource, *quantity))
            .filter(|amount| *amount > 0)
    };
    let mut parts: Vec<(String, i64)> = Vec::new();
    let running = spec
        .running_containers()
        .filter_map(|one| Some((one.name.to_string(), of(&one.resources.requests)?)))
        .collect_vec();
    let sum = running
        .iter()
        .fold(0, |sum: i64, (_, amount)| sum.saturating_add(*amount));
    match (
        of(&spec.resources.requests).filter(|_| model::is_pod_level(resource)),
        of(&spec.container_requests()),
    ) {
        (Some(whole), _) => parts.push(("pod-level request".into(), whole)),
        (None, Some(peak)) if peak > sum => {
            let largest = spec
                .init_containers
                .iter()
                .filter(|one| !one.sidecar)
                .max_by_key(|one| of(&one.resources.requests));
            parts.push((
                format!(
                    "while init container {} runs,",
                    largest.map_or("", |one| &one.name)
                ),
                peak,
            ));
        }
        _ if running.len() == 1 && of(&spec.overhead).is_none() => return String::new(),
        _ => parts = running,
    }
    parts.extend(of(&spec.overhead).map(|amount| ("overhead".into(), amount)));
    let more = if parts.len() > 5 {
        format!(" + {} more", parts.len() - 5)
    } else {
        String::new()
    };
    let mut shown = parts.iter().take(5).map(|(who, amount)| {
        format!(
            "{} {}",
            text::clip(who, 100),
            format_amount(resource, *amount)
        )
    });
    if parts.is_empty() {
        String::new()
    } else {
        format!(" ({}{more})", shown.join(" + "))
    }
}

pub(super) fn largest_request(spec: &PodSpec, resource: &str) -> FieldPath {
    if spec.resources.requests.contains_key(resource) {
        return FieldPath::of("spec.resources.requests").key(resource);
    }
    let lists = [
        ("spec.initContainers", &spec.init_containers),
        ("spec.containers", &spec.containers),
    ];
    let containers = lists.into_iter().flat_map(|(list, containers)| {
        containers
            .iter()
            .enumerate()
            .rev()
            .map(move |(index, one)| (list, index, one))
    });
    let largest = containers
        .filter_map(|(list, index, one)| Some((list, index, one.resources.requests.get(resource)?)))
        .max_by_key(|(.., quantity)| **quantity);
    largest.map_or_else(
        || FieldPath::of("spec"),
        |(list, index, _)| {
            FieldPath::of(list)
                .index(index)
                .field("resources.requests")
                .key(resource)
        },
    )
}
