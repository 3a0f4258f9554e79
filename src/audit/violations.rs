//! Finds the pods that break a constraint on the node where they run. The
//! replicas of one template are examined together.

use std::{collections::BTreeMap, mem, sync::Arc};

use super::{
    candidate::EvictionCandidate,
    context::AuditContext,
    policy::StrategyKind,
    siblings,
    spread::{self, CrowdedReplica},
};
use crate::{
    annotation::{Inherited, Origin},
    diagnostic::{Code, Diagnostic, FieldPath, Fix, Severity},
    ecosystem,
    index::{Cluster, NodeId, NodeSet},
    model::{Effect, Name, Pod, PodRecord, Taint},
    mutate::{self, Rewrite},
    scheduler::{AntiAffinityConflicts, FilterContext},
    text,
    work::Exceeded,
};

/// A pod, and the node that it runs on.
#[derive(Clone, Copy)]
pub struct RunningReplica<'a> {
    pub pod: &'a PodRecord,
    pub node: NodeId,
}

/// Every pod that has a node and a violation, by namespace and name.
pub fn find_candidates<'a>(
    audit: &AuditContext<'a>,
    cluster: &Cluster,
) -> Vec<EvictionCandidate<'a>> {
    let mut pods: Vec<_> = audit
        .records
        .pods()
        .filter(|pod| pod.node.is_some() && !pod.template.pod.metadata.deleting)
        .collect();
    pods.sort_by_key(|pod| Arc::as_ptr(&pod.template));

    let mut found = FoundViolations::default();
    for pods in pods.chunk_by(|left, right| Arc::ptr_eq(&left.template, &right.template)) {
        examine_template(audit, cluster, pods, &mut found);
    }
    for crowded in spread::worst_of_each_workload(mem::take(&mut found.crowded)) {
        found.add(crowded.pod, crowded.violation);
    }
    for (pod, violation) in siblings::left_out_of_spreads(audit, cluster) {
        found.add(pod, violation);
    }
    found.candidates.into_values().collect()
}

/// Whether the pod breaks its required anti-affinity in `cluster`, where an
/// earlier move may have taken the other pod away.
pub fn breaks_anti_affinity(
    audit: &AuditContext<'_>,
    cluster: &Cluster,
    pod: &PodRecord,
    node: NodeId,
) -> Result<bool, Exceeded> {
    let evaluator = audit.evaluator(cluster);
    evaluator.with_running_pod(&pod.template.pod, |context| {
        let conflicts = context.anti_affinity_conflicts();
        anti_affinity_violation(context, &conflicts, RunningReplica { pod, node }).is_some()
    })
}

#[derive(Default)]
struct FoundViolations<'a> {
    /// By namespace and name.
    candidates: BTreeMap<(&'a Name, &'a Name), EvictionCandidate<'a>>,
    /// At most one for each template.
    crowded: Vec<CrowdedReplica<'a>>,
}

impl<'a> FoundViolations<'a> {
    fn add(&mut self, pod: &'a PodRecord, violation: Diagnostic) {
        self.candidates
            .entry((pod.namespace(), &pod.name))
            .or_insert(EvictionCandidate::new(pod))
            .add(violation);
    }

    fn insert(&mut self, candidate: EvictionCandidate<'a>) {
        let pod = candidate.pod;
        self.candidates
            .insert((pod.namespace(), &pod.name), candidate);
    }
}

/// Examines `pods`, which share one template.
fn examine_template<'a>(
    audit: &AuditContext<'a>,
    cluster: &Cluster,
    pods: &[&'a PodRecord],
    found: &mut FoundViolations<'a>,
) {
    let mut replicas = Vec::new();
    for &pod in pods {
        let Some(node_name) = &pod.node else {
            continue;
        };
        if let Some(node) = cluster.nodes.id(node_name) {
            replicas.push(RunningReplica { pod, node });
        } else if audit.applied_what_ifs.gone_nodes.contains(node_name)
            && !pod.template.pod.metadata.is_daemon_or_mirror()
        {
            found.add(pod, Diagnostic::error(Code::NodeGone, "loses its node"));
        }
    }
    let Some(first) = replicas.first() else {
        return;
    };

    let evaluator = audit.evaluator(cluster);
    let template = &first.pod.template.pod;
    let examined = evaluator.with_running_pod(template, |context| {
        TemplateChecks::new(audit, context, first.pod).examine_all(&replicas)
    });
    let Ok(candidates) = examined else {
        for replica in &replicas {
            found.add(replica.pod, unchecked_violation());
        }
        return;
    };
    for candidate in candidates {
        found.insert(candidate);
    }

    // To rebalance, the plan looks for crowding itself, after its other moves.
    if !audit.reports_on(first.pod) || audit.options.policy.rebalances() {
        return;
    }
    let most_crowded = evaluator.with_running_pod(template, |context| {
        spread::most_crowded(evaluator, context, &replicas, &audit.ready_nodes)
    });
    // Bunching stops no pod, so it is left out if it meets the limit on work.
    if let Ok(Some(crowded)) = most_crowded {
        found.crowded.push(crowded);
    }
}

/// What is computed once for a template, and then looked up for each replica.
struct TemplateChecks<'a> {
    audit: &'a AuditContext<'a>,
    context: FilterContext<'a>,
    /// Each part of the node selector and the required node affinity, in words,
    /// with the nodes that fail it.
    node_requirements: Vec<(String, NodeSet)>,
    conflicts: AntiAffinityConflicts<'a>,
    not_applied: Option<Diagnostic>,
    preferences: Option<PreferenceWeights>,
}

/// The sum of the weights of the pod's preferred node affinity.
struct PreferenceWeights {
    by_node: Vec<i64>,
    /// The highest sum among the nodes that the policy selects.
    best: i64,
}

impl<'a> TemplateChecks<'a> {
    fn new(audit: &'a AuditContext<'a>, context: FilterContext<'a>, replica: &PodRecord) -> Self {
        Self {
            audit,
            context,
            node_requirements: context.unmet_node_affinity(),
            conflicts: context.anti_affinity_conflicts(),
            not_applied: not_applied_violation(audit, context.cluster, replica),
            preferences: preference_weights(audit, context),
        }
    }

    fn examine_all<'p>(&self, replicas: &[RunningReplica<'p>]) -> Vec<EvictionCandidate<'p>> {
        let mut candidates = Vec::new();
        for &replica in replicas {
            let candidate = self.examine(replica);
            if !candidate.violations.is_empty() {
                candidates.push(candidate);
            }
        }
        candidates
    }

    fn examine<'p>(&self, replica: RunningReplica<'p>) -> EvictionCandidate<'p> {
        let mut candidate = EvictionCandidate::new(replica.pod);
        for taint in &self.context.nodes().get(replica.node).taints {
            if let Some(violation) = self.taint_violation(taint) {
                candidate.add_for_taint(violation, taint);
            }
        }
        if let Some(violation) = self.node_affinity_violation(replica.node) {
            candidate.add(violation);
        }
        if let Some(violation) = anti_affinity_violation(self.context, &self.conflicts, replica) {
            candidate.add(violation);
        }
        if let Some(violation) = self.preference_violation(replica.node) {
            candidate.add(violation);
        }
        if let Some(violation) = &self.not_applied {
            candidate.add(violation.clone());
        }
        candidate
    }

    fn taint_violation(&self, taint: &Taint) -> Option<Diagnostic> {
        let pod = self.context.pod;
        let is_tolerated = taint.tolerated_by(&pod.spec.tolerations);
        let evicts_pod = taint.evicts(&pod.spec.tolerations);
        let is_expected = || is_static_under_role_taint(pod, taint) || is_of_dedicated_node(taint);
        if !evicts_pod && (is_tolerated || is_expected()) {
            return None;
        }
        // A transient taint, such as a cordon's, counts only if the user asked
        // about it with a what-if or the policy.
        if self.context.is_transient(taint) {
            let is_what_if = evicts_pod && self.audit.applied_what_ifs.taints.contains(taint);
            if !is_what_if && !self.policy_evicts_for(taint) {
                return None;
            }
        }
        let severity = match taint.effect {
            Effect::NoExecute => Severity::Error,
            Effect::NoSchedule => Severity::Warning,
            Effect::PreferNoSchedule => Severity::Advisory,
        };
        let message = if is_tolerated {
            format!("tolerates taint {taint} only for a time")
        } else {
            format!("does not tolerate taint {taint}")
        };
        Some(Diagnostic::new(Code::Taint, severity, message).at(FieldPath::of("spec.tolerations")))
    }

    fn policy_evicts_for(&self, taint: &Taint) -> bool {
        for (_, strategy) in self.audit.options.policy.strategies() {
            if let StrategyKind::NodeTaints(filter) = &strategy.kind
                && strategy.scope.contains(&self.context.pod.metadata)
                && filter.matches(taint)
            {
                return true;
            }
        }
        false
    }

    fn node_affinity_violation(&self, node: NodeId) -> Option<Diagnostic> {
        let mut unmet = Vec::new();
        for (requirement, failing_nodes) in &self.node_requirements {
            if failing_nodes.contains(node) {
                unmet.push(requirement);
            }
        }
        if unmet.is_empty() {
            return None;
        }
        let message = format!(
            "no longer meets its node selector or affinity: {}",
            text::some_of(unmet.into_iter(), 3)
        );
        let spec = &self.context.pod.spec;
        let field = if spec.required_node_terms().is_none() {
            "spec.nodeSelector"
        } else if spec.node_selector.is_empty() {
            "spec.affinity.nodeAffinity"
        } else {
            "spec"
        };
        Some(Diagnostic::warning(Code::NodeAffinity, message).at(FieldPath::of(field)))
    }

    fn preference_violation(&self, node: NodeId) -> Option<Diagnostic> {
        let PreferenceWeights { by_node, best } = self.preferences.as_ref()?;
        let here = by_node[node];
        if here >= *best {
            return None;
        }
        let message = format!(
            "prefers another node: its preferred node affinity gives {here} here and {best} there"
        );
        let violation = Diagnostic::new(Code::Preference, Severity::Advisory, message);
        Some(violation.at(FieldPath::of("spec.affinity.nodeAffinity")))
    }
}

/// A control plane's own pods are static. The role taint on their nodes is
/// there to keep every other pod off.
fn is_static_under_role_taint(pod: &Pod, taint: &Taint) -> bool {
    pod.metadata.is_static() && taint.key.starts_with("node-role.kubernetes.io/")
}

fn anti_affinity_violation(
    context: FilterContext<'_>,
    conflicts: &AntiAffinityConflicts<'_>,
    replica: RunningReplica<'_>,
) -> Option<Diagnostic> {
    let (other, topology_key) = conflicts.of(&replica.pod.name, replica.node)?;
    let message = format!(
        "breaks its required anti-affinity: it shares a {} with pod {}/{}",
        context.config.level_name(topology_key),
        other.pod.namespace,
        other.name?
    );
    let field = FieldPath::of("spec.affinity.podAntiAffinity");
    Some(Diagnostic::warning(Code::AntiAffinity, message).at(field))
}

/// `None` unless the policy evicts this pod for an unmet preference, which is
/// otherwise no violation.
fn preference_weights(
    audit: &AuditContext<'_>,
    context: FilterContext<'_>,
) -> Option<PreferenceWeights> {
    if context.pod.spec.preferred_node_terms().is_empty() {
        return None;
    }
    let policy_cares = audit.options.policy.strategies().any(|(_, strategy)| {
        strategy.kind == StrategyKind::PreferredNodeAffinity
            && strategy.scope.contains(&context.pod.metadata)
    });
    if !policy_cares {
        return None;
    }
    let by_node = context.preference_by_node();
    let best = audit.policy_nodes.iter().map(|node| by_node[node]).max()?;
    Some(PreferenceWeights { by_node, best })
}

/// If the rewrite would still add something to a pod, its annotations were
/// never applied.
fn not_applied_violation(
    audit: &AuditContext<'_>,
    cluster: &Cluster,
    pod: &PodRecord,
) -> Option<Diagnostic> {
    let mut metadata = pod.template.pod.metadata.clone();
    metadata.name = pod.name.clone();
    let spec = &pod.template.pod.spec;
    let author = mutate::author(&metadata);
    let inherited = if metadata.is_daemon_or_mirror() {
        Inherited::default()
    } else {
        audit.evaluator(cluster).inherited_in(&metadata.namespace)
    };
    let mut what = "berth/ annotations that were".to_owned();
    let fix = match Rewrite::plan(&metadata, spec, inherited, author, audit.options.config) {
        Ok(Rewrite { additions, .. }) if !additions.origins().any(Origin::is_own) => {
            // Every pod that is older than a placement lacks its preferences, and that is no fault.
            let origin = additions.origin_of_a_requirement()?;
            what = format!("a requirement of {origin} that was");
            "It is older than that, or was made without the webhook; make it again to apply it."
                .into()
        }
        Ok(_) if metadata.is_daemon_or_mirror() => {
            "The webhook leaves such pods alone; write the affinity out with berth rewrite.".into()
        }
        Ok(_) => "It was made without the webhook, or its labels or the levels have changed \
                  since; make it again to apply them."
            .into(),
        Err(broken) => format!("Fix them before it is made again: {broken}"),
    };
    let violation = Diagnostic::warning(Code::NotApplied, format!("has {what} never applied"))
        .at(FieldPath::of("metadata.annotations"))
        .with_fix(Fix::Line(fix));
    Some(violation)
}

/// The finding for a pod that takes more work to examine than the limit allows.
pub fn unchecked_violation() -> Diagnostic {
    let message = "was not examined: that takes more work than berth's limit allows";
    let fix = "Shorten its affinity, or check it by hand.";
    Diagnostic::new(Code::Unchecked, Severity::Advisory, message)
        .at(FieldPath::of("spec.affinity"))
        .with_fix(Fix::Line(fix.into()))
}

fn is_of_dedicated_node(taint: &Taint) -> bool {
    let mut entries = ecosystem::TAINTS_OF_DEDICATED_NODES.iter();
    entries.any(|known| known.matches(&taint.key, &taint.value))
}
