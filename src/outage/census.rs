//! The pods that run before any outage, by workload, and what would replace each.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, sync::Arc};

use foldhash::HashMap;

use super::{Cause, NotRecreated};
use crate::{
    audit::{self, MoveObstacle},
    decide::{Evaluator, PreparedWorkload, SimulatedScheduler},
    index::{PodId, Records},
    model::{Name, Owner, PodHealth, PodRecord, PodSpec, ReplicaTemplate, Taint, WorkloadKind},
    plan::{Placed, Release},
};

/// A prepared replacement takes a few kilobytes, and each pod may have a template of its own.
const MAX_KEPT_REPLACEMENTS: usize = 10_000;

/// A workload that has pods. DaemonSets are left out, since their pods serve only their own nodes.
pub struct RunningWorkload {
    pub namespace: Name,
    pub owner: Owner,
    /// Its pods on ready nodes that are not being deleted. If some have started, only those count.
    pub running: usize,
    /// Whether it is one of the workloads that were placed first.
    pub is_applied: bool,
    /// The topology keys of its hard spread constraints.
    pub even_over: Vec<Name>,
}

pub struct Census<'a> {
    evaluator: Evaluator<'a>,
    pub workloads: Vec<RunningWorkload>,
    /// In the order of their workloads.
    pub pods: Vec<RunningPod<'a>>,
    positions: HashMap<PodId, usize>,
    replacements: RefCell<HashMap<*const ReplicaTemplate, Rc<PreparedWorkload>>>,
}

pub struct RunningPod<'a> {
    /// The position of its workload.
    pub workload: usize,
    /// Whether it counts as running. Any other is replaced all the same.
    pub is_running: bool,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Cluster(&'a Records, &'a PodRecord),
    /// It is a replica of a workload that was placed first.
    Release(Rc<PreparedWorkload>),
}

impl Origin<'_> {
    fn has_started(&self) -> bool {
        !matches!(self, Self::Cluster(_, record) if record.health == PodHealth::Starting)
    }

    fn spec(&self) -> &PodSpec {
        match self {
            Self::Cluster(_, record) => &record.template.pod.spec,
            Self::Release(prepared) => &prepared.pod().spec,
        }
    }
}

impl<'a> Census<'a> {
    /// Counts the pods in the scheduler's simulation, which has the release on it.
    pub fn take(
        evaluator: Evaluator<'a>,
        scheduler: &SimulatedScheduler<'_>,
        release: &Release,
        placed: &[Placed],
    ) -> Self {
        let cluster = scheduler.cluster();
        let mut by_workload: BTreeMap<_, Vec<_>> = BTreeMap::new();
        if let Some(records) = &evaluator.cluster.records {
            for record in records.pods() {
                let Some(id) = cluster.pods.find(record.namespace(), &record.name) else {
                    continue;
                };
                let pod = cluster.pods.get(id);
                let is_running = cluster.nodes.all().contains(pod.node)
                    && !scheduler.down.contains(pod.node)
                    && !pod.info.deleting;
                if is_running && !pod.info.is_daemon_or_mirror {
                    let pods = by_workload.entry((record.namespace().clone(), record.workload()));
                    pods.or_default()
                        .push((id, Origin::Cluster(records, record)));
                }
            }
        }
        for (entry, placed) in release.entries.iter().zip(placed) {
            if let Ok(prepared) = &entry.prepared {
                for id in &placed.pods {
                    let owner = Owner {
                        name: entry.workload.display_name.clone(),
                        ..entry.workload.as_owner()
                    };
                    let pods =
                        by_workload.entry((entry.workload.metadata.namespace.clone(), owner));
                    pods.or_default()
                        .push((*id, Origin::Release(prepared.clone())));
                }
            }
        }

        let mut census = Self {
            evaluator,
            workloads: Vec::new(),
            pods: Vec::new(),
            positions: HashMap::default(),
            replacements: RefCell::default(),
        };
        for ((namespace, owner), pods) in by_workload {
            census.add_workload(namespace, owner, pods);
        }
        census
    }

    fn add_workload(&mut self, namespace: Name, owner: Owner, pods: Vec<(PodId, Origin<'a>)>) {
        let specs = pods.first().map(|(_, origin)| origin.spec()).into_iter();
        let constraints = specs.flat_map(PodSpec::required_topology_spread);
        let workload = self.workloads.len();
        let started = pods
            .iter()
            .filter(|(_, origin)| origin.has_started())
            .count();
        self.workloads.push(RunningWorkload {
            namespace,
            owner,
            running: if started > 0 { started } else { pods.len() },
            is_applied: pods
                .iter()
                .any(|(_, origin)| matches!(origin, Origin::Release(_))),
            even_over: constraints
                .map(|(_, constraint)| constraint.topology_key.clone())
                .collect(),
        });
        for (id, origin) in pods {
            self.positions.insert(id, self.pods.len());
            self.pods.push(RunningPod {
                workload,
                is_running: started == 0 || origin.has_started(),
                origin,
            });
        }
    }

    /// The position of a pod, if it is counted.
    pub fn position_of(&self, pod: PodId) -> Option<usize> {
        self.positions.get(&pod).copied()
    }

    /// Whether Kubernetes deletes the pod once its node is unreachable.
    pub fn is_evicted(pod: &RunningPod<'_>) -> bool {
        let tolerations = &pod.origin.spec().tolerations;
        Taint::UNREACHABLE
            .iter()
            .any(|taint| taint.evicts(tolerations))
    }

    /// The pod that replaces one whose node is unreachable.
    pub fn replacement_of_lost(
        &self,
        pod: &RunningPod<'_>,
        scheduler: &SimulatedScheduler<'_>,
    ) -> Result<Rc<PreparedWorkload>, Cause> {
        let replacement = self.replacement_of(pod, scheduler)?;
        let mut controller = replacement.pod().metadata.controller.iter();
        if !Self::is_evicted(pod) {
            Err(Cause::NeverEvicted)
        } else if controller.any(|owner| owner.kind == WorkloadKind::StatefulSet.name()) {
            Err(Cause::WaitsForNode {
                has_tied_volume: scheduler.has_volume_only_on_down_nodes(&replacement),
            })
        } else {
            Ok(replacement)
        }
    }

    /// The pod that replaces one that is gone.
    pub fn replacement_of(
        &self,
        pod: &RunningPod<'_>,
        scheduler: &SimulatedScheduler<'_>,
    ) -> Result<Rc<PreparedWorkload>, Cause> {
        let replacement = match &pod.origin {
            Origin::Cluster(records, record) => {
                self.replacement_of_record(records, record, scheduler)
            }
            Origin::Release(prepared) if prepared.workload.kind == WorkloadKind::Pod => {
                Err(MoveObstacle::NoController)
            }
            Origin::Release(prepared) => Ok(prepared.clone()),
        };
        replacement.map_err(|obstacle| Cause::NotRecreated(NotRecreated(obstacle)))
    }

    fn replacement_of_record(
        &self,
        records: &Records,
        record: &PodRecord,
        scheduler: &SimulatedScheduler<'_>,
    ) -> Result<Rc<PreparedWorkload>, MoveObstacle> {
        let template = Arc::as_ptr(&record.template);
        let mut kept = self.replacements.borrow_mut();
        if let Some(replacement) = kept.get(&template) {
            return Ok(replacement.clone());
        }
        let obstacle = audit::why_not_recreated(records, self.evaluator.config, record)
            .or_else(|| audit::missing_class(records, self.evaluator.cluster, record));
        if let Some(obstacle) = obstacle {
            return Err(obstacle);
        }
        let prepared = scheduler.prepare_replacement(record.to_pod());
        let replacement = Rc::new(prepared.map_err(|cause| MoveObstacle::Denied(Box::new(cause)))?);
        if kept.len() < MAX_KEPT_REPLACEMENTS {
            kept.insert(template, replacement.clone());
        }
        Ok(replacement)
    }
}
