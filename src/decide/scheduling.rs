//! Where a pod of the cluster could go: one that is Pending, or the replacement of one that runs.

use super::{
    Evaluation, Evaluator, OVER_LIMIT, Verdict, evaluation::EvaluationError, verdict::Finding,
};
use crate::{
    diagnostic::Diagnostic,
    index::{NodeId, NodeSet},
    model::{AssignedPod, CPU, Pod, PodInfo, VolumeSource, Workload},
    text,
};

#[derive(Clone, Copy)]
pub struct NodeSearch<'a> {
    pub among: &'a NodeSet,
    /// Scores cost a pass over the nodes. Without them, the node with the most free CPU is taken.
    pub scored: bool,
}

pub struct SchedulingResult {
    pub verdict: Verdict,
    /// Why it fits no node, or why berth cannot tell.
    pub obstacle: Option<Diagnostic>,
    pub feasible: NodeSet,
    /// The pod on the best node of the search.
    pub placed: Option<AssignedPod>,
    /// If it fits no node: the pod, nominated for one that preemption would clear.
    pub preempting: Option<AssignedPod>,
}

impl SchedulingResult {
    fn unknown() -> Self {
        let obstacle = Some(Diagnostic::unconverted(OVER_LIMIT));
        Self {
            verdict: Verdict::Unknown,
            obstacle,
            feasible: NodeSet::default(),
            placed: None,
            preempting: None,
        }
    }
}

impl Evaluator<'_> {
    pub fn schedule_pending(&self, pod: Pod, search: NodeSearch<'_>) -> SchedulingResult {
        self.with_stored_pod(pod, |evaluation| {
            evaluation.prospect(evaluation.find(), search)
        })
        .unwrap_or_else(|_| SchedulingResult::unknown())
    }

    /// The pod itself is counted as gone. Fails for a broken annotation.
    pub fn schedule_replacement(
        &self,
        mut pod: Pod,
        search: NodeSearch<'_>,
    ) -> Result<SchedulingResult, Diagnostic> {
        // Such a claim is deleted with its pod, so the next one is made afresh.
        for volume in pod
            .spec
            .volumes
            .iter_mut()
            .filter(|volume| matches!(volume.source, VolumeSource::Ephemeral(_)))
        {
            volume.name = format!("{}-(new)", volume.name).into();
        }
        let prospect = self.evaluate(&Workload::from(pod), |evaluation| {
            if !evaluation.fit.feasible.is_empty() {
                return evaluation.prospect(evaluation.find(), search);
            }
            // What it asks for has placed it once.
            let (grows, why) = (
                evaluation.can_grow(),
                text::without_suggestion(&evaluation.why_nowhere()),
            );
            let preempting = evaluation.preempting();
            let relief = match &preempting {
                Some(there) => format!("; it could preempt pods on {}", there.node),
                None if grows => "; an autoscaler may add a node".into(),
                None => String::new(),
            };
            SchedulingResult {
                verdict: if grows || !evaluation.fit.possible.is_empty() {
                    Verdict::Waits
                } else {
                    Verdict::Never
                },
                obstacle: Some(Diagnostic::unconverted(format!(
                    "{}{relief}.",
                    why.trim_end_matches('.')
                ))),
                feasible: NodeSet::default(),
                placed: None,
                preempting,
            }
        });
        match prospect {
            Ok(prospect) => Ok(prospect),
            Err(EvaluationError::BrokenAnnotation(broken)) => Err(broken),
            Err(EvaluationError::OverLimit) => Ok(SchedulingResult::unknown()),
        }
    }
}

impl Evaluation<'_> {
    fn prospect(&self, finding: Finding, search: NodeSearch<'_>) -> SchedulingResult {
        let (verdict, cause, _) = finding.into_parts();
        SchedulingResult {
            verdict,
            obstacle: cause,
            feasible: self.fit.feasible.clone(),
            placed: self.choose(search).map(|node| self.on(node)),
            preempting: self.preempting(),
        }
    }

    fn preempting(&self) -> Option<AssignedPod> {
        let node = self
            .fit
            .feasible
            .is_empty()
            .then(|| self.fit.preemption())??;
        Some(AssignedPod {
            nominated: true,
            ..self.on(node)
        })
    }

    fn on(&self, node: NodeId) -> AssignedPod {
        let node = self.evaluator.cluster.nodes.get(node).name.clone();
        AssignedPod {
            node,
            nominated: false,
            info: PodInfo::of(&self.effective.pod),
        }
    }

    fn choose(&self, NodeSearch { among, scored }: NodeSearch<'_>) -> Option<NodeId> {
        let (nodes, open) = (&self.evaluator.cluster.nodes, self.fit.feasible.and(among));
        if scored && open.len() > 1 {
            return self.scorer().best(&open);
        }
        let free = &nodes.room(CPU).free;
        let roomiest = match free.max_in(&open) {
            0 => open,
            most => free.at_least(most).and(&open),
        };
        roomiest.iter().min_by_key(|node| &nodes.get(*node).name)
    }
}
