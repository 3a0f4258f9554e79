//! The results of `berth outage`. `text` and `json` lay them out, and this file has their words.

mod json;
mod text;

pub use self::{json::json, text::text};
use super::audit::move_obstacle;
use crate::{
    audit::MoveObstacle,
    explain::StrandedReason,
    outage::{Cause, Impact, Level, OutageReport},
};

/// Why pods do not come back, with the fix, as the end of a sentence.
pub(super) fn describe_cause(cause: &Cause) -> String {
    match cause {
        Cause::Unschedulable(_, why) => why.clone(),
        Cause::WaitsForNode { has_tied_volume: true } => "its StatefulSet waits for its node, and the pod's volume cannot \
            be used from the other nodes; give it storage that spans them, or keep a copy of its data there."
            .into(),
        Cause::WaitsForNode { has_tied_volume: false } => "a StatefulSet waits for its node to confirm that the pod has stopped; \
            once the node is known to be off, taint it node.kubernetes.io/out-of-service, or delete it."
            .into(),
        Cause::NeverEvicted => "it tolerates an unreachable node for ever, so it is never replaced; \
            give that toleration tolerationSeconds."
            .into(),
        Cause::NotRecreated(obstacle) => {
            let fix = match obstacle.0 {
                MoveObstacle::NoController => " Run it from a Deployment or a Job.",
                MoveObstacle::JobWouldFail => " Raise its backoffLimit.",
                MoveObstacle::Pinned => " Select nodes by label.",
                MoveObstacle::MissingClass { .. } => " Create the class again.",
                _ => "",
            };
            format!("{}{fix}", move_obstacle(&obstacle.0))
        }
    }
}

/// How to keep a workload of several pods from losing them all to one domain. There is none where no
/// other node suits it, since the cause says what to do about that.
pub(super) fn fix_for_going_down(
    report: &OutageReport,
    level: &Level,
    impact: &Impact,
) -> Option<String> {
    let reason = impact.cause.map(|cause| report.causes[cause].reason());
    if !report.goes_down_despite_replicas(impact) || reason == Some(StrandedReason::NoOtherNode) {
        return None;
    }
    let name = &level.name;
    Some(
        if report.workloads[impact.workload]
            .even_over
            .contains(&level.label)
        {
            format!(
                "Its spread over {name} is not kept. berth audit --rebalance plans the moves, if it has somewhere to go."
            )
        } else if *name == level.label {
            format!(
                "To keep some running, give it a topology spread constraint over {name}, or other nodes."
            )
        } else {
            format!("To keep some running, write berth/spread: {name}=even.")
        },
    )
}
