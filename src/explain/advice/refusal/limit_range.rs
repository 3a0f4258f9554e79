//! The `LimitRanger` plugin: its bounds, and defaults that make a pod invalid.

use itertools::Itertools;

use super::{AdviceContext, container_name, containers, quota, refusal, warning, written};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    model::{
        Container, LimitRange, ResourceBounds, ResourceRequirements, STORAGE, format_amount,
        is_extended, is_huge_pages,
    },
    text,
};

/// A clause about some requests and limits, and its fix.
struct Violation {
    why: String,
    fix: String,
}

pub fn find(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let mut ranges = context
        .fit
        .context
        .cluster
        .objects
        .limit_ranges(&context.workload.metadata.namespace);
    ranges.find_map(|range| {
        of_containers(context, range)
            .or_else(|| of_pod(context, range))
            .or_else(|| of_claims(context, range))
    })
}

/// Whether the pod's value for a resource depends on which LimitRange is applied first. That order
/// is random, so a controller that tries again may get through.
pub fn is_left_to_chance(context: &AdviceContext<'_>, resource: &str) -> bool {
    let objects = &context.fit.context.cluster.objects;
    let mut defaults = objects
        .limit_ranges(&context.workload.metadata.namespace)
        .map(|range| {
            (
                range.defaults.requests.get(resource),
                range.defaults.limits.get(resource),
            )
        })
        .filter(|defaults| *defaults != (None, None));
    let mut written = context.workload.template.spec.all_containers();
    !defaults.all_equal()
        && written.any(|container| !container.resources.limits.contains_key(resource))
}

fn title(range: &LimitRange) -> String {
    format!("LimitRange {}", text::clip(&range.name, 40))
}

fn of_containers(context: &AdviceContext<'_>, range: &LimitRange) -> Option<Diagnostic> {
    let as_written = context.workload.template.spec.all_containers();
    for ((container, field), written) in containers(&context.fit.context.pod.spec).zip(as_written) {
        let violation = invalid_default(range, container, written).or_else(|| {
            out_of_bounds(
                context,
                &title(range),
                &range.container,
                &container.resources,
            )
        });
        if let Some(Violation { why, fix }) = violation {
            let why = format!("{} {why}", container_name(container));
            return Some(refusal(context, why, fix, &field().field("resources")));
        }
    }
    None
}

fn of_pod(context: &AdviceContext<'_>, range: &LimitRange) -> Option<Diagnostic> {
    if range.pod == ResourceBounds::default() {
        return None;
    }
    let total = context.fit.context.pod.spec.total_resources();
    let Violation { why, fix } = out_of_bounds(context, &title(range), &range.pod, &total)?;
    Some(refusal(
        context,
        format!("the pod as a whole {why}"),
        fix,
        &FieldPath::of("spec.containers"),
    ))
}

/// A StatefulSet makes no pod until it has made the pod's claims.
fn of_claims(context: &AdviceContext<'_>, range: &LimitRange) -> Option<Diagnostic> {
    for (name, claim) in quota::new_claims(context) {
        let bytes = claim.terms.bytes;
        let (bound, word) = match (range.claim.min.get(STORAGE), range.claim.max.get(STORAGE)) {
            (Some(min), _) if bytes < min.units() => (min, "least"),
            (_, Some(max)) if bytes > max.units() => (max, "most"),
            _ => continue,
        };
        let bound = written(STORAGE, *bound);
        let why = format!(
            "PVC {} requests {}, and {} allows at {word} {bound}",
            text::clip(name, 60),
            format_amount(STORAGE, bytes),
            title(range)
        );
        let fix = Fix::Inline(format!("request {bound}"));
        return Some(warning(why, FieldPath::of("spec.volumeClaimTemplates")).with_fix(fix));
    }
    None
}

/// `container` has the most lenient defaults of all the ranges, so each of them fails if it does.
fn invalid_default(
    range: &LimitRange,
    container: &Container,
    as_written: &Container,
) -> Option<Violation> {
    let ResourceRequirements { requests, limits } = &container.resources;
    for (resource, request) in requests {
        let shown = written(resource, *request);
        match limits.get(resource) {
            Some(limit)
                if limit < request
                    && !as_written.resources.limits.contains_key(resource)
                    && range.defaults.limits.get(resource) == Some(limit) =>
            {
                let limit = written(resource, *limit);
                let why = format!(
                    "requests {shown} {resource}, above the default limit of {limit} from {}",
                    title(range)
                );
                let max = range
                    .container
                    .max
                    .get(resource)
                    .filter(|max| *max < request);
                let fix = match max {
                    Some(_) => format!("request at most {limit}"),
                    None => format!("set a {resource} limit of {shown}"),
                };
                return Some(Violation { why, fix });
            }
            None if (is_extended(resource) || is_huge_pages(resource))
                && !as_written.resources.requests.contains_key(resource)
                && range.defaults.requests.contains_key(resource) =>
            {
                let why = format!(
                    "gets a request for {resource} from {}, and no limit",
                    title(range)
                );
                return Some(Violation {
                    why,
                    fix: format!("set a {resource} limit of {shown}"),
                });
            }
            _ => {}
        }
    }
    None
}

fn out_of_bounds(
    context: &AdviceContext<'_>,
    range: &str,
    bounds: &ResourceBounds,
    resources: &ResourceRequirements,
) -> Option<Violation> {
    let bounded = bounds
        .min
        .keys()
        .chain(bounds.max.keys())
        .chain(bounds.max_ratio.keys());
    let mut violations = bounded.filter_map(|resource| {
        Some((
            resource,
            violation(context, range, bounds, resources, resource)?,
        ))
    });
    let (_, violation) = violations.find(|(resource, _)| !is_left_to_chance(context, resource))?;
    Some(violation)
}

fn violation(
    context: &AdviceContext<'_>,
    range: &str,
    bounds: &ResourceBounds,
    resources: &ResourceRequirements,
    resource: &str,
) -> Option<Violation> {
    let request = resources.requests.get(resource).copied();
    let limit = resources.limits.get(resource).copied();
    let has = |what: &str, quantity| match quantity {
        Some(quantity) => format!("has a {resource} {what} of {}", written(resource, quantity)),
        None => format!("has no {resource} {what}"),
    };
    // A request that is not written follows its limit.
    let mut as_written = context.workload.template.spec.all_containers();
    let is_requested =
        as_written.any(|container| container.resources.requests.contains_key(resource));
    let against = |what: &str, quantity, word: &str, bound| {
        // A request may not be above its limit, so both may have to change.
        let crosses = request
            .is_some_and(|request| what == "limit" && is_requested && request > bound)
            || limit.is_some_and(|limit| what == "request" && limit < bound);
        let to_set = if crosses { "request and limit" } else { what };
        let bound = written(resource, bound);
        Some(Violation {
            why: format!(
                "{}, and {range} asks for at {word} {bound}",
                has(what, quantity)
            ),
            fix: format!("set a {resource} {to_set} of {bound}"),
        })
    };
    if let Some(&min) = bounds.min.get(resource) {
        if request.is_none_or(|request| request < min) {
            return against("request", request, "least", min);
        }
        if limit.is_some_and(|limit| limit < min) {
            return against("limit", limit, "least", min);
        }
    }
    if let Some(&max) = bounds.max.get(resource) {
        if limit.is_none_or(|limit| limit > max) {
            return against("limit", limit, "most", max);
        }
        if request.is_some_and(|request| request > max) {
            return against("request", request, "most", max);
        }
    }

    let max_ratio = bounds.max_ratio.get(resource)?.millis();
    let [request_millis, limit_millis] =
        [request, limit].map(|quantity| i128::from(quantity.unwrap_or_default().millis()));
    if request_millis > 0
        && limit_millis > 0
        && limit_millis * 1000 <= request_millis * i128::from(max_ratio)
    {
        return None;
    }
    let ratio = format!("{}.{:03}", max_ratio / 1000, max_ratio % 1000);
    let ratio = ratio.trim_end_matches('0').trim_end_matches('.');
    Some(Violation {
        why: format!(
            "{} and {}, and {range} allows a ratio of {ratio}",
            has("request", request),
            has("limit", limit)
        ),
        fix: "set both, within that ratio".into(),
    })
}
