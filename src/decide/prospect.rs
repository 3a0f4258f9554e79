//! Where a pod of the cluster could go: one that is Pending, or the replacement of one that runs.

use super::{Case, Judge, OVER_LIMIT, Verdict, case::Unjudged, verdict::Finding};
use crate::{
    diagnostic::Diagnostic,
    index::{NodeId, NodeSet},
    model::{CPU, Footprint, Pod, Resident, VolumeSource, Workload},
    text,
};

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub among: &'a NodeSet,
    /// Scores cost a pass over the nodes. Without them, the node with the most free CPU is taken.
    pub scored: bool,
}

pub struct Prospect {
    pub verdict: Verdict,
    /// Why it fits no node, or why berth cannot tell.
    pub obstacle: Option<String>,
    pub feasible: NodeSet,
    /// The pod on the best node of the search.
    pub placed: Option<Resident>,
    /// If it fits no node: the pod, nominated for one that preemption would clear.
    pub preempting: Option<Resident>,
}

impl Prospect {
    fn unknown() -> Self {
        let obstacle = Some(OVER_LIMIT.into());
        Self { verdict: Verdict::Unknown, obstacle, feasible: NodeSet::default(), placed: None, preempting: None }
    }
}

impl Judge<'_> {
    pub fn prospect_of_pending(&self, pod: Pod, search: Search<'_>) -> Prospect {
        self.with_stored_pod(pod, |case| case.prospect(case.find(), search)).unwrap_or_else(|_| Prospect::unknown())
    }

    /// The pod itself is counted as gone. Fails for a broken annotation.
    pub fn prospect_of_replacement(&self, mut pod: Pod, search: Search<'_>) -> Result<Prospect, Diagnostic> {
        // Such a claim is deleted with its pod, so the next one is made afresh.
        for volume in pod.spec.volumes.iter_mut().filter(|volume| matches!(volume.source, VolumeSource::Ephemeral(_))) {
            volume.name = format!("{}-(new)", volume.name).into();
        }
        let prospect = self.with_case(&Workload::from(pod), |case| {
            if !case.fit.feasible.is_empty() {
                return case.prospect(case.find(), search);
            }
            // What it asks for has placed it once.
            let (grows, why) = (case.can_grow(), text::without_suggestion(&case.why_nowhere()));
            let preempting = case.preempting();
            let relief = match &preempting {
                Some(there) => format!("; it could preempt pods on {}", there.node),
                None if grows => "; an autoscaler may add a node".into(),
                None => String::new(),
            };
            Prospect {
                verdict: if grows || !case.fit.possible.is_empty() { Verdict::Waits } else { Verdict::Never },
                obstacle: Some(format!("{}{relief}.", why.trim_end_matches('.'))),
                feasible: NodeSet::default(),
                placed: None,
                preempting,
            }
        });
        match prospect {
            Ok(prospect) => Ok(prospect),
            Err(Unjudged::BrokenAnnotation(broken)) => Err(broken),
            Err(Unjudged::OverLimit) => Ok(Prospect::unknown()),
        }
    }
}

impl Case<'_> {
    fn prospect(&self, finding: Finding, search: Search<'_>) -> Prospect {
        let (verdict, cause, _) = finding.into_parts();
        Prospect {
            verdict,
            obstacle: cause.map(|cause| cause.message),
            feasible: self.fit.feasible.clone(),
            placed: self.choose(search).map(|node| self.on(node)),
            preempting: self.preempting(),
        }
    }

    fn preempting(&self) -> Option<Resident> {
        let node = self.fit.feasible.is_empty().then(|| self.fit.preemption())??;
        Some(Resident { nominated: true, ..self.on(node) })
    }

    fn on(&self, node: NodeId) -> Resident {
        let node = self.judge.cluster.nodes.get(node).name.clone();
        Resident { node, nominated: false, footprint: Footprint::of(&self.made.pod) }
    }

    fn choose(&self, Search { among, scored }: Search<'_>) -> Option<NodeId> {
        let (nodes, open) = (&self.judge.cluster.nodes, self.fit.feasible.and(among));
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
