//! What to do about each pod, in turn.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Executor, Finding, Rule, Setting, Severity,
    budgets::Budgets,
    finding::Violation,
    mandate::{self, Hearing, Stay},
    violations::{self, Suspect},
};
use crate::{
    decide::{Prospect, Search, Verdict},
    fit::Changes,
    index::{Cluster, NodeId, NodeSet},
    model::{Amounts, Name, Object, Outcome, PodRecord, Resident},
    text,
};

/// How many nodes may be scored in all. A zone's pods cannot each have a pass over thousands.
const SCORES: usize = 500_000;

pub struct Plan<'a> {
    setting: &'a Setting<'a>,
    cluster: Cluster,
    budgets: &'a mut Budgets,
    scores_left: usize,
    evicted_from: HashMap<Option<Name>, usize>,
    evicted_in: HashMap<Name, usize>,
    evicted: usize,
}

/// What would become of a pod that left its node.
struct Outlook {
    prospect: Option<Prospect>,
    placed: Option<Resident>,
    sentence: String,
}

impl<'a> Plan<'a> {
    pub fn new(setting: &'a Setting<'a>, cluster: Cluster, budgets: &'a mut Budgets) -> Self {
        let (evicted_from, evicted_in) = (HashMap::default(), HashMap::default());
        Self { setting, cluster, budgets, scores_left: SCORES, evicted_from, evicted_in, evicted: 0 }
    }

    /// Room goes first to the pods that need it whatever berth does: those that are Pending, or are forced out.
    pub fn make(mut self, mut suspects: Vec<Suspect<'_>>, mut executor: Option<&mut dyn Executor>) -> Vec<Finding> {
        let (audit, mut findings) = (self.setting.audit, Vec::new());
        let priority = |pod: &PodRecord| i64::from(pod.template.pod.spec.priority.unwrap_or(0));
        let is_shown = |pod: &PodRecord| audit.scope.holds(&pod.template.pod.metadata);
        let pending =
            self.setting.records.pods().filter(|pod| pod.node.is_none() && !pod.template.pod.metadata.deleting);
        for pod in pending.sorted_by_key(|pod| Reverse(priority(pod))) {
            findings.extend(Some(self.pending(pod)).filter(|_| is_shown(pod)));
        }
        suspects.retain(|suspect| suspect.is_forced_out() || is_shown(suspect.pod));
        // Of two pods that clash, the less important and then the younger one moves.
        suspects.sort_by_cached_key(|suspect| {
            let plugin = audit.policy.plugins().position(|(_, plugin)| mandate::takes_up(plugin, suspect));
            if suspect.is_forced_out() {
                (None, -priority(suspect.pod), Reverse(None))
            } else {
                (Some(plugin), priority(suspect.pod), Reverse(suspect.pod.started))
            }
        });
        for suspect in suspects {
            let (mut finding, is_shown) = (Finding::of_pod(suspect.pod, &suspect.violations), is_shown(suspect.pod));
            match suspect.pod.node.as_ref().and_then(|name| self.cluster.nodes.id(name)) {
                Some(node) => self.settle(suspect, node, &mut finding, &mut executor),
                None => self.drain(suspect.pod, &mut finding),
            }
            findings.extend(is_shown.then_some(finding));
        }
        findings
    }

    fn search<'s>(&mut self, among: &'s NodeSet) -> Search<'s> {
        self.scores_left = self.scores_left.saturating_sub(self.cluster.nodes.slots());
        Search { among, scored: self.scores_left > 0 }
    }

    fn put(&mut self, pod: &PodRecord, placed: Option<Resident>) {
        self.cluster.set(&pod.key(), placed.map(|placed| Object::Pod(Box::new(placed))).into());
    }

    fn pending(&mut self, pod: &PodRecord) -> Finding {
        let search = self.search(&self.setting.ready);
        let Prospect { verdict, obstacle, feasible, placed } =
            self.setting.judge(&self.cluster).prospect_of_pending(pod.to_pod(), search);
        let (severity, state) = match verdict {
            Verdict::Never => (Severity::Critical, ", and can never be placed"),
            Verdict::Waits => (Severity::Warning, ", and waits"),
            Verdict::Fits | Verdict::Unknown => (Severity::Advisory, ""),
        };
        let mut finding =
            Finding::of_pod(pod, &[Violation::new(Rule::Pending, severity, format!("is Pending{state}"))]);
        finding.why = obstacle.unwrap_or_else(|| {
            format!("It fits {}; the scheduler has yet to place it.", text::count(feasible.len(), "node"))
        });
        if let Some(placed) = placed.filter(|_| verdict == Verdict::Fits) {
            finding.destination = Some(placed.node.clone());
            self.put(pod, Some(placed));
        }
        finding
    }

    fn outlook(&mut self, pod: &PodRecord, node: Option<NodeId>) -> Outlook {
        let nowhere =
            |prospect, why: &str| Outlook { prospect, placed: None, sentence: format!("Nowhere to move: {why}") };
        let mut among = self.setting.ready.without(self.cluster.nodes.cordoned());
        node.inspect(|node| among.set(*node, false));
        let search = self.search(&among);
        let mut prospect = match self.setting.judge(&self.cluster).prospect_of_replacement(pod.to_pod(), search) {
            Ok(prospect) => prospect,
            Err(broken) => return nowhere(None, &format!("its replacement would be denied: {}", broken.message)),
        };
        if self.setting.is_pinned(pod) {
            return nowhere(Some(prospect), "its template sets nodeName.");
        }
        let (placed, obstacle) = (prospect.placed.take(), prospect.obstacle.take());
        let sentence = match (&placed, obstacle) {
            (None, why) => return nowhere(Some(prospect), why.as_deref().unwrap_or("no other ready node takes it.")),
            (Some(there), Some(doubt)) => format!("It might go to {}, but {doubt}", there.node),
            (Some(there), None) if node.is_some_and(|node| prospect.feasible.contains(node)) => {
                format!("It can go to {}, though the scheduler may put it back.", there.node)
            }
            (Some(there), None) => format!("It can go to {}.", there.node),
        };
        Outlook { prospect: Some(prospect), placed, sentence }
    }

    /// For a pod whose node is pretended to be gone.
    fn drain(&mut self, pod: &PodRecord, finding: &mut Finding) {
        let Outlook { placed, sentence, .. } = if pod.template.owners.is_empty() {
            Outlook {
                prospect: None,
                placed: None,
                sentence: "Nowhere to move: it is a bare pod, which no owner would make again.".into(),
            }
        } else {
            self.outlook(pod, None)
        };
        if self.setting.audit.scope.holds(&pod.template.pod.metadata) {
            self.budgets.drain(pod, placed.is_none());
        }
        (finding.evicts, finding.why) = (placed.is_some(), sentence);
        finding.destination = placed.as_ref().map(|placed| placed.node.clone());
        self.put(pod, placed);
    }

    fn settle(
        &mut self,
        mut suspect: Suspect<'_>,
        node: NodeId,
        finding: &mut Finding,
        executor: &mut Option<&mut dyn Executor>,
    ) {
        let pod = suspect.pod;
        let mut notes: Vec<_> = suspect.violations.iter().filter_map(|one| one.mend.clone()).collect();
        if finding.rules.contains(&Rule::AntiAffinity) && !self.still_clashes(pod, node) {
            suspect.violations.retain(|one| one.rule != Rule::AntiAffinity);
            notes.insert(0, "Moving the other pod ends the clash.".into());
        }
        if suspect.violations.iter().all(|one| one.mend.is_some()) {
            finding.why = notes.join(" ");
            return;
        }
        let Outlook { prospect, placed, sentence } = self.outlook(pod, Some(node));
        let hearing = Hearing {
            suspect: &suspect,
            node,
            prospect: prospect.as_ref(),
            cluster: &self.cluster,
            budgets: self.budgets,
        };
        let kept = match self.setting.mandate(&hearing) {
            _ if !self.setting.audit.scope.holds(&pod.template.pod.metadata) => None,
            Err(Stay::NoGrounds) if suspect.is_forced_out() => None,
            Err(Stay::NoGrounds) if finding.severity == Severity::Advisory => Some("This is only advice.".into()),
            Err(Stay::NoGrounds) => Some("The policy does not evict for this.".into()),
            Err(Stay::Outside(why)) => Some(why.into()),
            Err(Stay::Protected(why)) => Some(format!("Protected: {why}.")),
            Err(Stay::Nowhere) => placed
                .as_ref()
                .filter(|_| prospect.is_some_and(|one| one.verdict == Verdict::Fits))
                .map(|_| "No node that the policy selects takes it.".into()),
            Ok(()) => self.evict(pod, finding, executor).err(),
        };
        let is_expelled = suspect.is_forced_out() && !finding.evicts;
        let expelled = is_expelled.then(|| "Kubernetes itself deletes it for the NoExecute taint.".to_owned());
        finding.why = kept.into_iter().chain(expelled).chain([sentence]).chain(notes).join(" ");
        finding.destination = placed.as_ref().map(|placed| placed.node.clone());
        if finding.evicts || is_expelled {
            self.put(pod, placed.filter(|_| !pod.template.owners.is_empty()));
        }
    }

    /// An earlier move may have taken the other pod away.
    fn still_clashes(&self, pod: &PodRecord, node: NodeId) -> bool {
        let (requests, changes) = (Amounts::default(), Changes::default());
        let question = self.setting.judge(&self.cluster).question(&pod.template.pod, &requests, &changes);
        violations::of_clash(question, &question.clashes(), pod, node).is_some()
    }

    /// Fails with why the pod stays after all.
    fn evict(
        &mut self,
        pod: &PodRecord,
        finding: &mut Finding,
        executor: &mut Option<&mut dyn Executor>,
    ) -> Result<(), String> {
        if let Some(hole) = &self.setting.incomplete {
            return Err(format!("Nothing is evicted with an incomplete view: {hole}."));
        }
        let policy = self.setting.audit.policy;
        let counts = [
            (&mut self.evicted, policy.most_in_total, "maxNoOfPodsToEvictTotal"),
            (self.evicted_from.entry(pod.node.clone()).or_default(), policy.most_a_node, "maxNoOfPodsToEvictPerNode"),
            (
                self.evicted_in.entry(pod.namespace().clone()).or_default(),
                policy.most_a_namespace,
                "maxNoOfPodsToEvictPerNamespace",
            ),
        ];
        if let Some((count, _, limit)) = counts.iter().find(|(count, most, _)| most.is_some_and(|most| **count >= most))
        {
            return Err(format!("The limit is reached: {limit} is {count}."));
        }
        if !executor.as_ref().is_some_and(|executor| executor.spends_budgets()) {
            self.budgets.spend(pod).map_err(|why| format!("It must wait: {why}."))?;
        }
        finding.outcome = executor.as_mut().map(|executor| executor.evict(pod, &finding.violation));
        match &finding.outcome {
            None | Some(Outcome::Evicted | Outcome::DryRun) => finding.evicts = true,
            Some(Outcome::Refused(why)) => return Err(format!("The API server refused: {why}")),
            Some(Outcome::Gone) => return Err("It was gone already.".into()),
            Some(Outcome::Failed(why)) => return Err(format!("The eviction failed: {why}")),
            Some(Outcome::Unknown(why)) => {
                return Err(format!("It may have been evicted, since no clear answer came: {why}"));
            }
            Some(Outcome::NotTried(why)) => return Err(format!("Not tried: {why}")),
        }
        for (count, ..) in counts {
            *count += 1;
        }
        Ok(())
    }
}
