//! More replicas than the topology domains allow.

use std::collections::BTreeSet;

use crate::{
    autoscaler::ScaleUp,
    diagnostic::{Code, Diagnostic, Fix},
    explain::{Diagnosis, filter::spread},
    model::label,
    scheduler::{LimitingRule, ReplicaLimit},
    text,
};

/// What asks for the replicas, other than the workload itself.
#[derive(Clone, Copy)]
pub enum Scaler {
    Autoscaler,
    /// The `scale` subresource, as `kubectl scale` writes it.
    Subresource,
}

/// A warning if the pod's rules allow fewer replicas than `scaler` asks for.
pub fn past_domains(
    diagnosis: &Diagnosis<'_>,
    scale_up: ScaleUp<'_>,
    wanted: usize,
    scaler: Scaler,
) -> Option<Diagnostic> {
    let (most, why) = too_few(diagnosis, scale_up, wanted)?;
    Some(why.prefixed(&match scaler {
        Scaler::Autoscaler => {
            format!("the autoscaler's maxReplicas is {wanted}, but only {most} can run: ")
        }
        Scaler::Subresource => format!("only {most} of {wanted} replicas can run: "),
    }))
}

/// The most replicas that the pod's rules will ever allow, and why, if that is fewer than `wanted`.
pub fn too_few(
    diagnosis: &Diagnosis<'_>,
    scale_up: ScaleUp<'_>,
    wanted: usize,
) -> Option<(usize, Diagnostic)> {
    let limit = diagnosis.fit.replica_limit()?;
    let most = limit.replicas();
    if most == 0 || most >= wanted || could_gain_domains(&limit, scale_up, wanted) {
        return None;
    }
    let (message, fix) = describe(diagnosis, &limit);
    Some((
        most,
        Diagnostic::warning(Code::Advice, message).with_fix(fix),
    ))
}

fn describe(diagnosis: &Diagnosis<'_>, limit: &ReplicaLimit<'_>) -> (String, Option<Fix>) {
    let level = diagnosis.fit.context.config.level_name(limit.key);
    let (rule, fix) = match limit.rule {
        LimitingRule::Spread(constraint, stuck) => {
            let (why, fix) = spread::describe_stuck_minimum(diagnosis, constraint, stuck);
            return (
                format!(
                    "its spread allows {} per {level}, as {why}",
                    limit.per_domain
                ),
                fix,
            );
        }
        LimitingRule::HostPort(port) => {
            (port.to_string(), "drop the host port, or add nodes".into())
        }
        LimitingRule::AntiAffinity => {
            match diagnosis.placement.origin_of_required_spread(limit.key) {
                Some(origin) if origin.is_own() => {
                    (origin.to_string(), format!("for more, write {level}=even"))
                }
                Some(origin) => (
                    origin.to_string(),
                    format!("for more, set berth/spread: {level}=even"),
                ),
                None => (
                    "its anti-affinity".into(),
                    "for more, use a topology spread constraint".into(),
                ),
            }
        }
    };
    let is_all = diagnosis.nodes().labels().values(limit.key).count() == limit.domains;
    let domains = match (text::count(limit.domains, level), limit.domains, is_all) {
        (one, 1, true) => format!("there is {one}"),
        (one, 1, false) => format!("it may use only {one}"),
        (several, _, true) => format!("there are {several}"),
        (several, _, false) => format!("there are {several} that it may use"),
    };
    (
        format!("{rule} allows one per {level} and {domains}"),
        Some(Fix::Inline(fix)),
    )
}

/// An autoscaler adds hosts at will, but zones only as far as its pools allow.
fn could_gain_domains(limit: &ReplicaLimit<'_>, scale_up: ScaleUp<'_>, wanted: usize) -> bool {
    // One new node in the right domain frees a spread.
    if limit.key == label::HOSTNAME || matches!(limit.rule, LimitingRule::Spread(..)) {
        return scale_up.is_possible();
    }
    let mut values = BTreeSet::new();
    for (value, nodes) in scale_up.context.nodes().labels().values(limit.key) {
        if nodes.count_in(&limit.nodes) > 0 {
            values.insert(value);
        }
    }
    for pool in scale_up.matching_pools() {
        if !pool.may_have_label(limit.key) {
            continue;
        }
        match pool.values(limit.key) {
            Some(listed) => values.extend(listed),
            // The pool leaves the value open.
            None => return true,
        }
    }
    values.len() >= wanted
}
