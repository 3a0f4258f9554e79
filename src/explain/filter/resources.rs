//! Wording for nodes that are full, or too small.

use super::{Blame, Wording};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    explain::{
        Diagnosis,
        never::{self, CandidateNodes},
        requests,
    },
    index::{NodeId, NodeSet},
    model::{Name, PODS, format_amount, is_extended, is_huge_pages},
    scheduler::{
        Constraint, FilterContext, FilterPlugin, Fit, filter::resources::InsufficientResource,
    },
};

impl Wording for InsufficientResource<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        requests::field_of_largest(&diagnosis.fit.context.pod.spec, self.resource)
    }

    fn describe_requirement(&self) -> String {
        requests::amount_of(self.resource, self.requested)
    }

    fn describe_failing_nodes(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> String {
        let resource = self.resource;
        if resource == PODS {
            return "out of pod slots".into();
        }
        let wanted = self.describe_requirement();
        let allocatable = &diagnosis.nodes().resource(resource).allocatable;
        if is_extended(resource) && allocatable.max_in(nodes) < self.requested {
            return format!("yet to advertise {wanted}");
        }
        let free = format_amount(resource, most_free(diagnosis.fit.context, resource, nodes));
        format!("short of {wanted} (at most {free} free)")
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        let fit = diagnosis.fit;
        let resource = self.resource;
        let wanted = self.describe_requirement();
        let allocatable = &diagnosis.nodes().resource(resource).allocatable;
        let usable = otherwise_usable(fit, resource, &candidates.nodes);
        let largest = allocatable.max_in(&usable);
        if largest > 0 {
            let largest = format_amount(resource, largest);
            let breakdown = match requests::breakdown(&fit.context.pod.spec, resource) {
                Some(breakdown) => format!(" ({breakdown})"),
                None => String::new(),
            };
            let message = format!(
                "needs {wanted}, but the largest node it may use has {largest} \
                 allocatable{breakdown}"
            );
            return Some(never::error(message).with_fix(request_less(fit, resource, usable)));
        }
        if allocatable.max_in(&fit.considered) > 0 {
            let message = format!("needs {wanted}, but no node that it may use has any");
            return Some(never::error(message));
        }
        if let Some(listed_at_zero) = listed_at_zero(diagnosis, resource, &wanted) {
            return Some(listed_at_zero);
        }
        let fix = Fix::nearest(resource, diagnosis.nodes().resources().map(Name::as_str));
        Some(never::error(format!("needs {wanted}, but no node has any")).with_fix(fix))
    }

    fn blame(&self) -> Blame {
        if is_extended(self.resource) || self.resource == PODS {
            Blame::Device
        } else {
            Blame::Size
        }
    }

    /// DaemonSet pods never leave, so a wait for their share of a node will not end by itself.
    fn wait_reason(&self, diagnosis: &Diagnosis<'_>) -> Option<String> {
        let possible = &diagnosis.fit.feasible_if_empty;
        let room = diagnosis.nodes().resource(self.resource);
        let most_left = room.allocatable_after_daemons.max_in(possible);
        if most_left >= self.requested || room.allocatable.max_in(possible) < self.requested {
            return None;
        }
        Some(format!(
            "needs {}, but beside the DaemonSets the largest node it may use has {} left",
            self.describe_requirement(),
            format_amount(self.resource, most_left)
        ))
    }

    fn reason_on_node(&self, diagnosis: &Diagnosis<'_>, node: NodeId) -> Option<String> {
        let resource = self.resource;
        if resource == PODS {
            return None;
        }
        let room = diagnosis.nodes().resource(resource);
        let free = most_free(diagnosis.fit.context, resource, &NodeSet::from_iter([node]));
        Some(format!(
            "{} is short of {}: {} allocatable, {} beside DaemonSets, {} free",
            diagnosis.nodes().get(node).name,
            self.describe_requirement(),
            format_amount(resource, room.allocatable.get(node)),
            format_amount(resource, room.allocatable_after_daemons.get(node)),
            format_amount(resource, free)
        ))
    }
}

/// The largest request that would run on one of `nodes`. DaemonSet pods never leave, so their share
/// is not to be had.
fn request_less(fit: &Fit<'_>, resource: &str, mut nodes: NodeSet) -> Option<Fix> {
    let room = |resource| fit.context.nodes().resource(resource);
    let largest = room(resource).allocatable.max_in(&nodes);
    for (other, requested) in fit
        .context
        .requested()
        .filter(|(other, _)| *other != resource)
    {
        let with_room =
            nodes.intersection(&room(other).allocatable_after_daemons.at_least(requested));
        if !with_room.is_empty() {
            nodes = with_room;
        }
    }
    let left = room(resource).allocatable_after_daemons.max_in(&nodes);
    let why = if left < largest {
        ", which is what the DaemonSets leave"
    } else {
        ""
    };
    (left > 0).then(|| {
        Fix::Line(format!(
            "Request at most {} in all{why}.",
            format_amount(resource, left)
        ))
    })
}

/// A node that lists a resource at 0 shows that the name is right.
fn listed_at_zero(diagnosis: &Diagnosis<'_>, resource: &str, wanted: &str) -> Option<Diagnostic> {
    let nodes = diagnosis.nodes();
    let listing = diagnosis
        .fit
        .considered
        .iter()
        .map(|node| nodes.get(node))
        .filter(|node| node.allocatable.contains_key(resource));
    let name = listing.map(|node| &node.name).min()?;
    let fix = if is_huge_pages(resource) {
        "reserve huge pages of that size on a node"
    } else if is_extended(resource) {
        "check the device plugin there"
    } else {
        return None;
    };
    let message = format!("needs {wanted}, but no node has any: {name} lists it at 0");
    Some(never::error(message).with_fix(Fix::Inline(fix.into())))
}

/// The most that any of `nodes` has free.
fn most_free(context: FilterContext<'_>, resource: &str, nodes: &NodeSet) -> i64 {
    context.nodes().resource(resource).free.max_in(nodes)
}

/// Those of `nodes` that the pod could use if it requested less of a resource.
/// If there are none, ever fewer of its other constraints count.
fn otherwise_usable(fit: &Fit<'_>, resource: &str, nodes: &NodeSet) -> NodeSet {
    passing(fit, nodes, |constraint| {
        !is_request_for(constraint, resource)
    })
    .or_else(|| passing(fit, nodes, is_checked_before_resources))
    .or_else(|| passing(fit, nodes, selects_nodes))
    .unwrap_or_else(|| nodes.clone())
}

/// Those of `nodes` that permanently fail no constraint that `counts`, if there are any.
fn passing(
    fit: &Fit<'_>,
    nodes: &NodeSet,
    counts: impl Fn(&Constraint<'_>) -> bool,
) -> Option<NodeSet> {
    let mut passing = nodes.clone();
    for rejection in &fit.rejections {
        if counts(&rejection.constraint) {
            passing.subtract(&rejection.permanent);
        }
    }
    if passing.is_empty() {
        None
    } else {
        Some(passing)
    }
}

fn is_request_for(constraint: &Constraint<'_>, resource: &str) -> bool {
    matches!(constraint, Constraint::Resources(request) if request.resource == resource)
}

fn is_checked_before_resources(constraint: &Constraint<'_>) -> bool {
    constraint.plugin() < FilterPlugin::NodeResourcesFit
}

fn selects_nodes(constraint: &Constraint<'_>) -> bool {
    matches!(
        constraint.plugin(),
        FilterPlugin::NodeName | FilterPlugin::NodeAffinity
    )
}
