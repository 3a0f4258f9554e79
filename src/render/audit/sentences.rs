//! The sentences for the audit's reasons. In each of them, "it" is the pod.

use crate::{
    audit::{
        BudgetPressure, BudgetRefusal, Destination, EvictionOutcome, Explanation, Finding,
        IncompleteView, KeepReason, MoveObstacle, ProtectionReason,
    },
    text::{count, quoted},
};

/// Why the pod is evicted or kept, followed by the fixes for its violations.
pub fn why(finding: &Finding) -> String {
    why_without(finding, |_| false)
}

/// The same, without the explanations that the reader has been given already.
pub fn why_without(finding: &Finding, is_told: impl Fn(&Explanation) -> bool) -> String {
    let mut sentences = Vec::new();
    sentences.extend(finding.outcome.as_ref().and_then(unsuccessful_eviction));
    sentences.extend(
        finding
            .explanations
            .iter()
            .filter(|explanation| !is_told(explanation))
            .map(explanation),
    );
    for violation in &finding.violations {
        sentences.extend(violation.further_lines().map(String::from));
    }
    sentences.join(" ")
}

fn unsuccessful_eviction(outcome: &EvictionOutcome) -> Option<String> {
    Some(match outcome {
        EvictionOutcome::Evicted | EvictionOutcome::DryRun => return None,
        EvictionOutcome::Refused(why) => format!("The API server refused: {why}"),
        EvictionOutcome::Gone => "It was gone already.".into(),
        EvictionOutcome::Failed(why) => format!("The eviction failed: {why}"),
        EvictionOutcome::Unknown(why) => {
            format!("It may have been evicted, since no clear answer came: {why}")
        }
        EvictionOutcome::NotTried(why) => format!("Not tried: {why}"),
    })
}

fn explanation(explanation: &Explanation) -> String {
    match explanation {
        Explanation::Denied(cause) => {
            let mut sentences = cause.to_string();
            for line in cause.further_lines() {
                sentences.push(' ');
                sentences.push_str(line);
            }
            sentences
        }
        Explanation::Unschedulable(cause) => cause.to_string(),
        Explanation::Schedulable { nodes } => format!(
            "It fits {}; the scheduler has yet to place it.",
            count(*nodes, "node")
        ),
        Explanation::NotReplaced { is_template_mended: true } => {
            "Its StatefulSet's template fits now, but the pod is from before: delete the pod.".into()
        }
        Explanation::NotReplaced { is_template_mended: false } => {
            "Fix its StatefulSet's template, and then delete the pod, which may not be replaced otherwise.".into()
        }
        Explanation::Kept(reason) => keep_reason(reason),
        Explanation::DeletedByKubernetes => {
            "Kubernetes itself deletes it for the NoExecute taint.".into()
        }
        Explanation::Replacement(place) => destination(place),
        Explanation::ConflictResolved => "Moving the other pod ends the clash.".into(),
    }
}

fn keep_reason(reason: &KeepReason) -> String {
    match reason {
        KeepReason::OnlyAdvice => "This is only advice.".into(),
        KeepReason::NoStrategy => "The policy does not evict for this.".into(),
        KeepReason::TooFewNodes => {
            "The descheduler does nothing with fewer than two ready nodes.".into()
        }
        KeepReason::NodeNotSelected => {
            "Its node is not ready, or is outside the policy's nodeSelector.".into()
        }
        KeepReason::NodeNotReady => {
            "Its node is not ready, so nothing could confirm that it has stopped.".into()
        }
        KeepReason::OutsideStrategyScope => {
            "It is outside the plugin's namespaces or labelSelector.".into()
        }
        KeepReason::Protected(reason) => format!("Protected: {}.", protection(*reason)),
        KeepReason::NoNodeFits => "No node that the policy selects takes it.".into(),
        KeepReason::IncompleteView(missing) => format!(
            "Nothing is evicted with an incomplete view: {}.",
            incomplete_view(missing)
        ),
        KeepReason::LimitReached { limit, count } => {
            let key: &str = limit.into();
            format!("The limit is reached: {key} is {count}.")
        }
        KeepReason::DisruptionBudget(BudgetRefusal::Exhausted(budget)) => {
            format!("It must wait: disruption budget {budget} allows no more evictions now.")
        }
        KeepReason::DisruptionBudget(BudgetRefusal::Overlapping(first, second)) => format!(
            "It must wait: disruption budgets {first} and {second} both select it, \
             and the Eviction API refuses such a pod."
        ),
    }
}

/// A name in parentheses is the entry of `podProtections` that switches it.
fn protection(reason: ProtectionReason) -> String {
    let clause = match reason {
        ProtectionReason::DoNotEvict(key) => return format!("it is marked {key}"),
        ProtectionReason::Pvc => "it has a PVC (PodsWithPVC)",
        ProtectionReason::LocalStorage => {
            "it has local storage, an emptyDir or a hostPath (PodsWithLocalStorage)"
        }
        ProtectionReason::ResourceClaims => "it has resource claims (PodsWithResourceClaims)",
        ProtectionReason::DaemonSetPod => "it is a DaemonSet's pod (DaemonSetPods)",
        ProtectionReason::BarePod => "it is a bare pod, which no owner would make again",
        ProtectionReason::MirrorPod => "it is a mirror pod",
        ProtectionReason::StaticPod => "it is a static pod",
        ProtectionReason::NoEvictionAnnotation => "it is annotated prefer-no-eviction",
        ProtectionReason::OutsideLabelSelector => "it is outside the evictor's labelSelector",
        ProtectionReason::YoungerThanMinPodAge => "it is younger than minPodAge",
        ProtectionReason::OutsideNamespaceSelector => {
            "its namespace is outside the policy's namespaceLabelSelector"
        }
        ProtectionReason::FewerThanMinReplicas => "its owner has fewer pods than minReplicas",
        ProtectionReason::SystemCriticalPriority => {
            "its priority is system-critical (SystemCriticalPods)"
        }
        ProtectionReason::PriorityThreshold => {
            "its priority reaches priorityThreshold (SystemCriticalPods)"
        }
        ProtectionReason::Pinned => "its template sets nodeName, so it would come straight back",
        ProtectionReason::NoDisruptionBudget => "no disruption budget selects it (PodsWithoutPDB)",
    };
    clause.into()
}

fn destination(destination: &Destination) -> String {
    match destination {
        Destination::Node(node) => format!("It can go to {node}."),
        Destination::NodeOrBack(node) => {
            format!("It can go to {node}, though the scheduler may put it back.")
        }
        Destination::UncertainNode { node, uncertainty } => {
            format!("It might go to {node}, but {uncertainty}")
        }
        Destination::Unknown(obstacle) => {
            format!("It may have nowhere to move: {}", move_obstacle(obstacle))
        }
        Destination::Nowhere(obstacle) => format!("Nowhere to move: {}", move_obstacle(obstacle)),
    }
}

/// Why a pod would not come back, as the end of a sentence.
pub fn move_obstacle(obstacle: &MoveObstacle) -> String {
    match obstacle {
        MoveObstacle::StaticPod => "a static pod belongs to its node.".into(),
        MoveObstacle::NoController => "no controller would make it again.".into(),
        MoveObstacle::RunsOnce(kind) => {
            format!("it runs once, and nothing shows that its {kind} would make it again.")
        }
        MoveObstacle::MissingClass { kind, name } => {
            format!(
                "{} {} is gone, so the API server would refuse its replacement.",
                kind.name(),
                quoted(name)
            )
        }
        MoveObstacle::JobWouldFail => "its Job would fail, and not make it again.".into(),
        MoveObstacle::Pinned => "its template sets nodeName.".into(),
        MoveObstacle::Denied(cause) => format!("its replacement would be denied: {cause}"),
        MoveObstacle::TemplateUnschedulable { owner, cause } => {
            format!("as its {} would make it now, {cause}", owner.name())
        }
        MoveObstacle::Unschedulable(cause) => cause.to_string(),
        MoveObstacle::NoOtherNode => "no other ready node would keep it.".into(),
    }
}

/// What berth's view of the cluster lacks, as a clause.
pub fn incomplete_view(missing: &IncompleteView) -> String {
    match missing {
        IncompleteView::NotListed(kind) => format!("the {} could not be listed", kind.resource()),
        IncompleteView::Unreadable(key) => {
            format!("{} {} could not be read", key.kind.name(), key.name)
        }
    }
}

/// How a PodDisruptionBudget would hold up a drain.
pub fn budget_pressure(budget: &BudgetPressure) -> String {
    let effect = if budget.blocks_drain() {
        "block"
    } else {
        "slow"
    };
    let why = if budget.overlaps {
        "another budget selects the same pod, and the Eviction API refuses such a pod".into()
    } else {
        format!(
            "it allows {} at once, for {}, {} with nowhere to go",
            count(budget.allowed, "disruption"),
            count(budget.pods, "pod"),
            budget.stranded
        )
    };
    format!(
        "Disruption budget {}/{} would {effect} the drain: {why}.",
        budget.namespace, budget.name
    )
}
