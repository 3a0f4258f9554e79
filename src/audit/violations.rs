//! What is wrong with the pods that have a node. The replicas of one template are examined together.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    AuditContext, Rule, Severity,
    finding::Violation,
    policy::Check,
    spread::{self, Bunch},
};
use crate::{
    decide::Evaluator,
    index::{Cluster, NodeId},
    model::{Amounts, Effect, Pod, PodRecord, Taint},
    mutate::{self, Rewrite},
    scheduler::{AntiAffinityConflicts, FilterContext, Simulation},
    text,
    work::Limit,
};

pub struct Suspect<'a> {
    pub pod: &'a PodRecord,
    pub violations: Vec<Violation>,
}

impl Suspect<'_> {
    /// It leaves its node whatever berth does.
    pub fn is_forced_out(&self) -> bool {
        self.violations
            .iter()
            .any(|one| one.severity == Severity::Critical)
    }

    /// A toleration holds it on its node for a time.
    pub fn lingers(&self) -> bool {
        let mut expelling = self
            .violations
            .iter()
            .filter(|one| one.severity == Severity::Critical);
        let tolerations = &self.pod.template.pod.spec.tolerations;
        expelling.all(|one| {
            one.taint
                .as_ref()
                .is_some_and(|taint| taint.tolerated_by(tolerations))
        })
    }

    /// Moving the other pod would mend all that it must not break.
    pub fn only_clashes(&self) -> bool {
        let mut grounds = self
            .violations
            .iter()
            .filter(|one| one.severity > Severity::Advisory && one.fix.is_none());
        grounds.all(|one| one.rule == Rule::AntiAffinity)
    }
}

impl<'a> AuditContext<'a> {
    pub(super) fn suspects(&self, cluster: &Cluster) -> Vec<Suspect<'a>> {
        let stays = |pod: &&PodRecord| pod.node.is_some() && !pod.template.pod.metadata.deleting;
        let mut pods: Vec<_> = self.records.pods().filter(stays).collect();
        pods.sort_by_key(|pod| Arc::as_ptr(&pod.template));
        let (mut found, mut bunches) = (BTreeMap::new(), Vec::new());
        let mut note = |pod: &'a PodRecord, violation| {
            let suspect = found
                .entry((pod.namespace(), &pod.name))
                .or_insert(Suspect {
                    pod,
                    violations: Vec::new(),
                });
            suspect.violations.push(violation);
        };
        for replicas in pods.chunk_by(|a, b| Arc::ptr_eq(&a.template, &b.template)) {
            let (template, evaluator) = (&replicas[0].template.pod, self.evaluator(cluster));
            let mut placed = Vec::new();
            for (pod, node) in replicas
                .iter()
                .filter_map(|pod| Some((*pod, pod.node.as_ref()?)))
            {
                match cluster.nodes.id(node) {
                    Some(id) => placed.push((pod, id)),
                    None if self.pretended.gone.contains(node)
                        && !template.metadata.is_tied_to_node() =>
                    {
                        note(
                            pod,
                            Violation::new(
                                Rule::NodeGone,
                                Severity::Critical,
                                "loses its node".into(),
                            ),
                        );
                    }
                    None => {}
                }
            }
            let (violations, bunch) = self.examine_within_limit(evaluator, template, &placed);
            for (pod, violation) in violations {
                note(pod, violation);
            }
            bunches.extend(bunch);
        }
        for (pod, violation) in spread::one_a_workload(bunches) {
            note(pod, violation);
        }
        found.into_values().collect()
    }

    /// Past the limit on work, all that is said is that the pods were not examined.
    fn examine_within_limit(
        &self,
        evaluator: Evaluator<'_>,
        template: &Pod,
        placed: &[(&'a PodRecord, NodeId)],
    ) -> (Vec<(&'a PodRecord, Violation)>, Option<Bunch<'a>>) {
        let (requests, simulation) = (Amounts::default(), Simulation::default());
        let context = evaluator.context(template, &requests, &simulation);
        let examined = Limit::FULL.run(|| {
            let mut violations = Vec::new();
            self.examine(context, placed, &mut |pod, violation| {
                violations.push((pod, violation))
            });
            violations
        });
        let Ok(violations) = examined else {
            let text = "was not examined: that takes more work than berth's limit allows".into();
            let fix = Some("Shorten its affinity, or check it by hand.".into());
            let unchecked = Violation {
                fix,
                ..Violation::new(Rule::Unchecked, Severity::Advisory, text)
            };
            return (
                placed
                    .iter()
                    .map(|(pod, _)| (*pod, unchecked.clone()))
                    .collect(),
                None,
            );
        };
        let bunching = || {
            Limit::FULL
                .run(|| spread::worst(evaluator, context, placed, &self.ready))
                .ok()?
        };
        (
            violations,
            self.audit
                .scope
                .holds(&template.metadata)
                .then(bunching)
                .flatten(),
        )
    }

    fn examine(
        &self,
        context: FilterContext<'_>,
        placed: &[(&'a PodRecord, NodeId)],
        note: &mut impl FnMut(&'a PodRecord, Violation),
    ) {
        let Some((first, _)) = placed.first() else {
            return;
        };
        let (unmet, clashes, unapplied) = (
            context.unmet_node_affinity(),
            context.clashes(),
            self.unapplied(first),
        );
        let preferences = self.preferences(context);
        for &(pod, node) in placed {
            let taints = context
                .nodes()
                .get(node)
                .taints
                .iter()
                .filter_map(|taint| self.of_taint(context, taint));
            let wanted: Vec<_> = unmet
                .iter()
                .filter(|(_, failing)| failing.contains(node))
                .map(|(wanted, _)| wanted)
                .collect();
            let affinity = (!wanted.is_empty()).then(|| {
                let text = format!(
                    "no longer meets its node selector or affinity: {}",
                    text::some_of(wanted.into_iter(), 3)
                );
                Violation::new(Rule::NodeAffinity, Severity::Warning, text)
            });
            let preference =
                preferences.as_ref().filter(|(weights, most)| weights[node] < *most).map(|(weights, most)| {
                    let text = format!(
                        "prefers another node: its preferred node affinity gives {} here and {most} there",
                        weights[node]
                    );
                    Violation::new(Rule::Preference, Severity::Advisory, text)
                });
            let others = [
                affinity,
                of_clash(context, &clashes, pod, node),
                preference,
                unapplied.clone(),
            ];
            for violation in taints.chain(others.into_iter().flatten()) {
                note(pod, violation);
            }
        }
    }

    fn of_taint(&self, context: FilterContext<'_>, taint: &Taint) -> Option<Violation> {
        let (pod, is_expelled) = (context.pod, taint.expels(&context.pod.spec.tolerations));
        let is_tolerated = taint.tolerated_by(&pod.spec.tolerations);
        let counts = || {
            !context.is_transient(taint)
                || is_expelled && self.pretended.taints.contains(taint)
                || self.audit.policy.plugins().any(|(_, plugin)| {
                    plugin.scope.holds(&pod.metadata)
                        && matches!(&plugin.check, Check::Taints(filter) if filter.covers(taint))
                })
        };
        // A control plane's own pods are static, and the taint is there to keep all others off.
        let is_for_it = pod.metadata.is_static()
            && !is_expelled
            && taint.key.starts_with("node-role.kubernetes.io/");
        if is_tolerated && !is_expelled || is_for_it || !counts() {
            return None;
        }
        let severity = match taint.effect {
            Effect::NoExecute => Severity::Critical,
            Effect::NoSchedule => Severity::Warning,
            Effect::PreferNoSchedule => Severity::Advisory,
        };
        let text = if is_tolerated {
            format!("tolerates taint {taint} only for a time")
        } else {
            format!("does not tolerate taint {taint}")
        };
        Some(Violation {
            taint: Some(taint.clone()),
            ..Violation::new(Rule::Taint, severity, text)
        })
    }

    /// The sum of the preferred weights by node, and the greatest of them. An unmet preference is no fault, unless the
    /// policy makes it one.
    fn preferences(&self, context: FilterContext<'_>) -> Option<(Vec<i64>, i64)> {
        let mut plugins = self.audit.policy.plugins();
        if context.pod.spec.preferred_node_terms().is_empty()
            || !plugins.any(|(_, plugin)| {
                plugin.check == Check::PreferredAffinity
                    && plugin.scope.holds(&context.pod.metadata)
            })
        {
            return None;
        }
        let weights = context.preference_by_node();
        let most = self.visited.iter().map(|node| weights[node]).max()?;
        Some((weights, most))
    }

    /// A pod to which the rewrite would still add something did not pass through it.
    fn unapplied(&self, pod: &PodRecord) -> Option<Violation> {
        let (mut metadata, affinity) = (
            pod.template.pod.metadata.clone(),
            pod.template.pod.spec.affinity.as_ref(),
        );
        metadata.name = pod.name.clone();
        let fix = match Rewrite::plan(
            &metadata,
            affinity,
            mutate::author(&metadata),
            self.audit.config,
        ) {
            Ok(rewrite) if rewrite.additions.is_empty() => return None,
            Ok(_) if metadata.is_tied_to_node() => {
                "The webhook leaves such pods alone; write the affinity out with berth rewrite."
                    .into()
            }
            Ok(_) => {
                "It was made without the webhook, or its labels or the levels have changed since; \
                      make it again to apply them."
                    .into()
            }
            Err(broken) => format!("Mend them before it is made again: {}", broken.message),
        };
        let text = "has berth/ annotations that were never applied".into();
        Some(Violation {
            fix: Some(fix),
            ..Violation::new(Rule::NotApplied, Severity::Warning, text)
        })
    }
}

pub fn of_clash(
    context: FilterContext<'_>,
    clashes: &AntiAffinityConflicts<'_>,
    pod: &PodRecord,
    node: NodeId,
) -> Option<Violation> {
    let (other, label) = clashes.of(&pod.name, node)?;
    let level = context.config.level_name(label);
    let text = format!(
        "breaks its required anti-affinity: it shares a {level} with pod {}/{}",
        other.pod.namespace, other.name?
    );
    Some(Violation::new(Rule::AntiAffinity, Severity::Warning, text))
}
