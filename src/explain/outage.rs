//! Why the replacement of a pod has no place while some nodes are unreachable.

use super::{Diagnosis, filter::spread::describe_stuck_minimum};
use crate::{
    diagnostic::{Code, Diagnostic, Fix},
    index::NodeSet,
    model::{SpreadConstraint, label},
    scheduler::{Constraint, FilterPlugin, Rejection, StuckMinimum},
    text,
};

/// The kind of obstacle. Users see these names in JSON, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum StrandedReason {
    /// The nodes that suit it are full, or each has a pod that it cannot run beside.
    NoRoom,
    /// A topology spread constraint measures its skew from a domain that takes no pod.
    Spread,
    /// Its affinity or anti-affinity, or another pod's, rules out whole domains.
    PodAffinity,
    Volume,
    /// No other node has the labels or the size that it needs.
    NoOtherNode,
    /// Its controller waits for the old pod to stop, which an unreachable node cannot confirm.
    WaitsForNode,
    /// Nothing would make a new pod.
    NotRecreated,
    Unknown,
}

/// The diagnosis must be of a fit without the nodes that are `down`, and with no feasible node.
pub fn explain(diagnosis: &Diagnosis<'_>, down: &NodeSet) -> (StrandedReason, Diagnostic) {
    let fit = diagnosis.fit;
    if fit.feasible_if_empty.is_empty() {
        return without_other_node(diagnosis);
    }
    if let Some(cause) = stuck_spread(diagnosis, down) {
        return (StrandedReason::Spread, cause);
    }
    let mut cause = diagnosis.explain_waits();
    cause.notes.clear();
    let rules_out_all = |rejection: &&Rejection<'_>| {
        fit.feasible_if_empty
            .difference(&rejection.nodes)
            .is_empty()
    };
    let mut decisive = fit.rejections.iter().filter(rules_out_all);
    if fit.is_stopped_by_a_claim() {
        (StrandedReason::Volume, cause)
    } else if fit.is_blocked_by_pod_conflicts(true) {
        (
            StrandedReason::PodAffinity,
            cause.with_fix(even_in_place_of_required(diagnosis)),
        )
    } else if decisive.any(|rejection| rejection.constraint.is_pod_affinity()) {
        let fix = "an unreachable pod still attracts it; prefer the affinity, or run those pods in several domains";
        (
            StrandedReason::PodAffinity,
            cause.with_fix(Fix::Inline(fix.into())),
        )
    } else {
        (StrandedReason::NoRoom, cause)
    }
}

fn even_in_place_of_required(diagnosis: &Diagnosis<'_>) -> Option<Fix> {
    let context = diagnosis.fit.context;
    let mut terms = context.pod.spec.required_pod_anti_affinity().iter();
    let own = &context.pod.metadata;
    let term =
        terms.find(|term| term.topology_key != label::HOSTNAME && term.selects(&own.labels))?;
    let level = context.config.level_name(&term.topology_key);
    Some(Fix::Inline(format!(
        "an unreachable pod still counts, so write berth/spread: {level}=even in its place"
    )))
}

fn without_other_node(diagnosis: &Diagnosis<'_>) -> (StrandedReason, Diagnostic) {
    let fit = diagnosis.fit;
    let mut but_for_volumes = fit.considered.clone();
    for rejection in &fit.rejections {
        if rejection.constraint.tying_claim().is_none() {
            but_for_volumes.subtract(&rejection.permanent);
        }
    }
    let mut tying = fit
        .rejections
        .iter()
        .filter(|rejection| rejection.permanent.intersects(&but_for_volumes));
    if let Some(claim) = tying.find_map(|rejection| rejection.constraint.tying_claim()) {
        let name = text::clip(&claim.name, 60);
        let message = format!("the volume of PVC {name} cannot be used from the other nodes");
        let fix = "give it storage that spans them, or keep a copy of its data there";
        return (StrandedReason::Volume, cause(message, fix));
    }
    let fix = "add a node that suits it elsewhere, or loosen its selector, affinity or tolerations";
    (
        StrandedReason::NoOtherNode,
        cause("no other node suits it".into(), fix),
    )
}

/// A hard constraint that no new node would satisfy, because its minimum cannot rise.
fn stuck_spread(diagnosis: &Diagnosis<'_>, down: &NodeSet) -> Option<Diagnostic> {
    let fit = diagnosis.fit;
    fit.rejections.iter().find_map(|rejection| {
        let Constraint::TopologySpread(violation) = &rejection.constraint else {
            return None;
        };
        let constraint = violation.constraint;
        let stuck = fit.stuck_minimum(constraint)?;
        let has_room = rejection
            .nodes
            .intersects(&feasible_but_for_spread(diagnosis));
        if !has_room
            && !fit
                .feasible_if_empty
                .difference(&rejection.nodes)
                .is_empty()
        {
            return None;
        }
        let cause = match stuck {
            StuckMinimum::UnusableDomain { node, .. } if down.contains(node) => {
                counts_lost_domain(diagnosis, constraint)
            }
            _ => {
                let (why, fix) = describe_stuck_minimum(diagnosis, constraint, stuck);
                Diagnostic::warning(Code::Waits, format!("its spread allows no more, as {why}"))
                    .with_fix(fix)
            }
        };
        Some(if has_room {
            cause
        } else {
            cause.with_detail("Even then, no other node has room for it.")
        })
    })
}

fn feasible_but_for_spread(diagnosis: &Diagnosis<'_>) -> NodeSet {
    let mut feasible = diagnosis.fit.feasible_if_empty.clone();
    for rejection in &diagnosis.fit.rejections {
        if rejection.constraint.plugin() != FilterPlugin::PodTopologySpread {
            feasible.subtract(&rejection.nodes);
        }
    }
    feasible
}

fn counts_lost_domain(diagnosis: &Diagnosis<'_>, constraint: &SpreadConstraint) -> Diagnostic {
    let level = diagnosis
        .fit
        .context
        .config
        .level_name(&constraint.topology_key);
    let message = format!("its spread still counts the unreachable {level}, which stays empty");
    if constraint.honors_taints {
        return cause(
            message,
            "do not tolerate the NoSchedule taint of an unreachable node",
        );
    }
    cause(
        message,
        &format!("write berth/spread: {level}=even, or set nodeTaintsPolicy: Honor"),
    )
}

fn cause(message: String, fix: &str) -> Diagnostic {
    Diagnostic::warning(Code::Waits, message).with_fix(Fix::Inline(fix.into()))
}
