//! What to do about each pod, in turn.

use std::{cmp::Reverse, sync::Arc};

use foldhash::{HashMap, HashSet};
use itertools::{Either, Itertools};

use super::{
    AuditContext, Executor, Finding, Outcome, Rule, Severity,
    budgets::Budgets,
    finding::Violation,
    replacement::Replacement,
    should_evict::{self, EvictionCandidate, KeepReason},
    violations::{self, Suspect},
};
use crate::{
    decide::{NodeSearch, SchedulingResult, Verdict},
    index::{Cluster, NodeId, NodeSet},
    model::{Amounts, AssignedPod, Kind, Name, Object, ObjectKey, PodRecord},
    scheduler::Simulation,
    text,
};

/// How many nodes may be scored in all. A zone's pods cannot each have a pass over thousands.
const SCORES: usize = 500_000;

pub struct Plan<'a> {
    setting: &'a AuditContext<'a>,
    cluster: Cluster,
    budgets: &'a mut Budgets,
    scores_left: usize,
    /// The Pending pods that wait for room, the most important first.
    waiting: Vec<&'a PodRecord>,
    /// The nodes that a move has left since those pods were last tried there.
    vacated: NodeSet,
    evicted_from: HashMap<Option<Name>, usize>,
    evicted_in: HashMap<Name, usize>,
    evicted: usize,
}

impl<'a> Plan<'a> {
    pub fn new(setting: &'a AuditContext<'a>, cluster: Cluster, budgets: &'a mut Budgets) -> Self {
        let (evicted_from, evicted_in) = (HashMap::default(), HashMap::default());
        let (waiting, vacated) = (Vec::new(), NodeSet::default());
        Self {
            setting,
            cluster,
            budgets,
            scores_left: SCORES,
            waiting,
            vacated,
            evicted_from,
            evicted_in,
            evicted: 0,
        }
    }

    /// Room goes first to the pods that need it whatever berth does: those that are Pending, or are forced out.
    pub fn make(
        mut self,
        mut suspects: Vec<Suspect<'_>>,
        mut executor: Option<&mut dyn Executor>,
    ) -> Vec<Finding> {
        let (audit, mut findings) = (self.setting.audit, Vec::new());
        let priority = |pod: &PodRecord| i64::from(pod.template.pod.spec.priority.unwrap_or(0));
        let is_shown = |pod: &PodRecord| audit.scope.holds(&pod.template.pod.metadata);
        let pending = self
            .setting
            .records
            .pods()
            .filter(|pod| pod.node.is_none() && !pod.template.pod.metadata.deleting);
        for pod in pending.sorted_by_key(|pod| Reverse(priority(pod))) {
            findings.extend(Some(self.pending(pod)).filter(|_| is_shown(pod)));
        }
        suspects.retain(|suspect| suspect.is_forced_out() || is_shown(suspect.pod));
        // Of two pods that clash, one that must move anyway goes; else the less important, and then the younger one.
        suspects.sort_by_cached_key(|suspect| {
            let plugin = audit
                .policy
                .plugins()
                .position(|(_, plugin)| should_evict::takes_up(plugin, suspect));
            if suspect.is_forced_out() {
                let needs_a_peer = !suspect.pod.template.pod.spec.required_affinity().is_empty();
                (None, needs_a_peer, -priority(suspect.pod), Reverse(None))
            } else {
                (
                    Some(plugin),
                    suspect.only_clashes(),
                    priority(suspect.pod),
                    Reverse(suspect.pod.started),
                )
            }
        });
        let (standing, gone): (Vec<_>, _) = suspects.into_iter().partition_map(|suspect| {
            match suspect
                .pod
                .node
                .as_ref()
                .and_then(|name| self.cluster.nodes.id(name))
            {
                Some(node) => Either::Left((suspect, node)),
                None => Either::Right(suspect),
            }
        });
        findings.extend(
            self.drain(gone)
                .into_iter()
                .filter(|(pod, _)| is_shown(pod))
                .map(|(_, finding)| finding),
        );
        for (suspect, node) in standing {
            let (mut finding, is_shown) = (
                Finding::of_pod(suspect.pod, &suspect.violations),
                is_shown(suspect.pod),
            );
            self.settle(suspect, node, &mut finding, &mut executor);
            findings.extend(is_shown.then_some(finding));
        }
        findings
    }

    fn may_score(&mut self) -> bool {
        self.scores_left = self.scores_left.saturating_sub(self.cluster.nodes.slots());
        self.scores_left > 0
    }

    fn put(&mut self, key: &ObjectKey, placed: Option<AssignedPod>) {
        self.cluster.set(
            key,
            placed.map(|placed| Object::Pod(Box::new(placed))).into(),
        );
    }

    fn pending(&mut self, pod: &'a PodRecord) -> Finding {
        let search = NodeSearch {
            among: &self.setting.ready,
            scored: self.may_score(),
        };
        let SchedulingResult {
            verdict,
            obstacle,
            feasible,
            placed,
            preempting,
        } = self
            .setting
            .evaluator(&self.cluster)
            .schedule_pending(pod.to_pod(), search);
        let (severity, state) = match verdict {
            Verdict::Never => (Severity::Critical, ", and can never be placed"),
            Verdict::Waits => (Severity::Warning, ", and waits"),
            Verdict::Fits | Verdict::Unknown => (Severity::Advisory, ""),
        };
        let mut finding = Finding::of_pod(
            pod,
            &[Violation::new(
                Rule::Pending,
                severity,
                format!("is Pending{state}"),
            )],
        );
        finding.why = obstacle.map(|cause| cause.to_string()).unwrap_or_else(|| {
            format!(
                "It fits {}; the scheduler has yet to place it.",
                text::count(feasible.len(), "node")
            )
        });
        if let Some(placed) = placed.filter(|_| verdict == Verdict::Fits) {
            finding.destination = Some(placed.node.clone());
            self.put(&pod.key(), Some(placed));
        } else if verdict == Verdict::Waits {
            if !self.cluster.pods.is_nominated(pod.namespace(), &pod.name) {
                self.put(&pod.key(), preempting);
            }
            self.waiting.push(pod);
        }
        finding
    }

    /// A pod that waits takes freed room before any replacement can, so it is offered first.
    fn outlook(&mut self, pod: &PodRecord, node: Option<NodeId>) -> Replacement {
        loop {
            let scored = self.may_score();
            let outlook = self.setting.outlook(&self.cluster, pod, node, scored);
            let there = outlook
                .placed
                .as_ref()
                .and_then(|placed| self.cluster.nodes.id(&placed.node));
            if !there.is_some_and(|there| self.vacated.contains(there) && self.fill(there)) {
                return outlook;
            }
        }
    }

    /// Whether a waiting pod took some of the node.
    fn fill(&mut self, node: NodeId) -> bool {
        self.vacated.set(node, false);
        let (mut waiting, among) = (
            std::mem::take(&mut self.waiting),
            [node].into_iter().collect(),
        );
        let (before, mut refused) = (waiting.len(), HashSet::default());
        waiting.retain(|pod| {
            if refused.contains(&Arc::as_ptr(&pod.template)) {
                return true;
            }
            let search = NodeSearch {
                among: &among,
                scored: false,
            };
            let Some(placed) = self
                .setting
                .evaluator(&self.cluster)
                .schedule_pending(pod.to_pod(), search)
                .placed
            else {
                return refused.insert(Arc::as_ptr(&pod.template));
            };
            self.put(&pod.key(), Some(placed));
            false
        });
        self.waiting = waiting;
        self.waiting.len() < before
    }

    /// For the pods whose node is pretended to be gone. One that needs a peer is tried again once others have moved.
    fn drain<'s>(&mut self, mut suspects: Vec<Suspect<'s>>) -> Vec<(&'s PodRecord, Finding)> {
        let (mut findings, mut is_last_round) = (Vec::new(), false);
        while !suspects.is_empty() {
            let mut has_moved = false;
            suspects.retain(
                |&Suspect {
                     pod,
                     ref violations,
                 }| {
                    let (
                        Replacement {
                            placed, sentence, ..
                        },
                        spec,
                    ) = (self.outlook(pod, None), &pod.template.pod.spec);
                    let needs_others =
                        !spec.required_affinity().is_empty() || spec.hard_spread().next().is_some();
                    if placed.is_none() && needs_others && !is_last_round {
                        return true;
                    }
                    if self.setting.audit.scope.holds(&pod.template.pod.metadata) {
                        self.budgets.drain(pod, placed.is_none());
                    }
                    let (evicts, destination) = (
                        placed.is_some(),
                        placed.as_ref().map(|placed| placed.node.clone()),
                    );
                    findings.push((
                        pod,
                        Finding {
                            evicts,
                            why: sentence,
                            destination,
                            ..Finding::of_pod(pod, violations)
                        },
                    ));
                    has_moved |= evicts;
                    self.put(&pod.key(), placed);
                    false
                },
            );
            is_last_round = !has_moved;
        }
        findings
    }

    fn settle(
        &mut self,
        mut suspect: Suspect<'_>,
        node: NodeId,
        finding: &mut Finding,
        executor: &mut Option<&mut dyn Executor>,
    ) {
        let pod = suspect.pod;
        let mut notes: Vec<_> = suspect
            .violations
            .iter()
            .filter_map(|one| one.fix.clone())
            .collect();
        if finding.rules.contains(&Rule::AntiAffinity) && !self.still_clashes(pod, node) {
            suspect
                .violations
                .retain(|one| one.rule != Rule::AntiAffinity);
            notes.insert(0, "Moving the other pod ends the clash.".into());
        }
        if suspect.violations.iter().all(|one| one.fix.is_some()) {
            finding.why = notes.join(" ");
            return;
        }
        let outlook = self.outlook(pod, Some(node));
        let hearing = EvictionCandidate {
            suspect: &suspect,
            node,
            outlook: &outlook,
            cluster: &self.cluster,
            budgets: self.budgets,
        };
        let kept = match self.setting.mandate(&hearing) {
            _ if !self.setting.audit.scope.holds(&pod.template.pod.metadata) => None,
            Err(KeepReason::NoGrounds) if suspect.is_forced_out() => None,
            Err(KeepReason::NoGrounds) if finding.severity == Severity::Advisory => {
                Some("This is only advice.".into())
            }
            Err(KeepReason::NoGrounds) => Some("The policy does not evict for this.".into()),
            Err(KeepReason::Outside(why)) => Some(why.into()),
            Err(KeepReason::Protected(why)) => Some(format!("Protected: {why}.")),
            Err(KeepReason::Nowhere) => (outlook.is_sure && outlook.placed.is_some())
                .then(|| "No node that the policy selects takes it.".into()),
            Ok(()) => self.evict(pod, finding, executor).err(),
        };
        let Replacement {
            placed, sentence, ..
        } = outlook;
        let is_expelled = suspect.is_forced_out() && !finding.evicts;
        let expelled =
            is_expelled.then(|| "Kubernetes itself deletes it for the NoExecute taint.".to_owned());
        finding.why = kept
            .into_iter()
            .chain(expelled)
            .chain([sentence])
            .chain(notes)
            .join(" ");
        finding.destination = placed.as_ref().map(|placed| placed.node.clone());
        if is_expelled && suspect.lingers() {
            // It keeps its room for now, and will need more.
            self.put(
                &ObjectKey::new(
                    Kind::Pod,
                    pod.namespace().clone(),
                    format!("{}-(next)", pod.name),
                ),
                placed,
            );
        } else if finding.evicts || is_expelled {
            self.put(&pod.key(), placed);
            self.vacated.set(node, true);
        }
    }

    /// An earlier move may have taken the other pod away.
    fn still_clashes(&self, pod: &PodRecord, node: NodeId) -> bool {
        let (requests, simulation) = (Amounts::default(), Simulation::default());
        let context = self.setting.evaluator(&self.cluster).context(
            &pod.template.pod,
            &requests,
            &simulation,
        );
        violations::of_clash(context, &context.clashes(), pod, node).is_some()
    }

    /// Fails with why the pod stays after all.
    fn evict(
        &mut self,
        pod: &PodRecord,
        finding: &mut Finding,
        executor: &mut Option<&mut dyn Executor>,
    ) -> Result<(), String> {
        if let Some(hole) = &self.setting.incomplete {
            return Err(format!(
                "Nothing is evicted with an incomplete view: {hole}."
            ));
        }
        let policy = self.setting.audit.policy;
        let counts = [
            (
                &mut self.evicted,
                policy.max_total,
                "maxNoOfPodsToEvictTotal",
            ),
            (
                self.evicted_from.entry(pod.node.clone()).or_default(),
                policy.max_per_node,
                "maxNoOfPodsToEvictPerNode",
            ),
            (
                self.evicted_in.entry(pod.namespace().clone()).or_default(),
                policy.max_per_namespace,
                "maxNoOfPodsToEvictPerNamespace",
            ),
        ];
        if let Some((count, _, limit)) = counts
            .iter()
            .find(|(count, most, _)| most.is_some_and(|most| **count >= most))
        {
            return Err(format!("The limit is reached: {limit} is {count}."));
        }
        if !executor
            .as_ref()
            .is_some_and(|executor| executor.spends_budgets())
        {
            self.budgets
                .spend(pod)
                .map_err(|why| format!("It must wait: {why}."))?;
        }
        finding.outcome = executor
            .as_mut()
            .map(|executor| executor.evict(pod, &finding.violation));
        match &finding.outcome {
            None | Some(Outcome::Evicted | Outcome::DryRun) => finding.evicts = true,
            Some(Outcome::Refused(why)) => return Err(format!("The API server refused: {why}")),
            Some(Outcome::Gone) => return Err("It was gone already.".into()),
            Some(Outcome::Failed(why)) => return Err(format!("The eviction failed: {why}")),
            Some(Outcome::Unknown(why)) => {
                return Err(format!(
                    "It may have been evicted, since no clear answer came: {why}"
                ));
            }
            Some(Outcome::NotTried(why)) => return Err(format!("Not tried: {why}")),
        }
        for (count, ..) in counts {
            *count += 1;
        }
        Ok(())
    }
}
