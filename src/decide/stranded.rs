//! Whether a stored workload has no node left, and whether a change to the nodes is the cause.

use foldhash::HashSet;

use super::{
    Evaluator, Verdict,
    effective_pod::{EffectivePod, REVISION},
    evaluation::Evaluation,
    evaluator::EvaluationError,
    verdict,
};
use crate::{
    autoscaler::UnseenNodes,
    config::Mode,
    diagnostic::{Code, Diagnostic},
    index::{Cluster, Simulation},
    model::{Autoscaler, Kind, Name, Pod, PoolSource, Workload},
    work::{Exceeded, Limit},
};

/// A cluster after a change that may have taken nodes away from workloads.
pub struct NodeLoss<'a> {
    /// The same cluster before the change.
    pub before: &'a Cluster,
    /// Whether the change deletes Nodes one by one, which may leave a node group empty.
    pub deletes_nodes: bool,
}

/// Asks of one stored workload after another whether it has a node in the evaluator's cluster.
pub struct StrandedCheck<'a> {
    evaluator: Evaluator<'a>,
    /// Other pods rule out no node for good, and counting them is most of the filters' work.
    without_pods: Simulation,
}

impl<'a> StrandedCheck<'a> {
    pub fn new(evaluator: Evaluator<'a>) -> Self {
        let mut without_pods = Simulation::of(evaluator.cluster);
        without_pods.forget_pods();
        Self {
            evaluator,
            without_pods,
        }
    }

    /// Why the workload's verdict is `never`, or `None` if it is not.
    pub fn why_never(&self, workload: &Workload) -> Result<Option<Diagnostic>, Exceeded> {
        self.for_any_replica(workload, |replica| {
            if !self.lacks_a_possible_node(replica, |_| true)? {
                return Ok(None);
            }
            ask(self.evaluator, replica, never_cause)
        })
    }

    /// Why the workload's verdict is `never` now, if it was not before the change.
    ///
    /// `may_concern` says whether the change can matter to a pod at all, and only saves work.
    pub fn why_stranded(
        &self,
        workload: &Workload,
        loss: &NodeLoss<'_>,
        may_concern: impl Fn(&Pod) -> bool,
    ) -> Result<Option<Diagnostic>, Exceeded> {
        self.for_any_replica(workload, |replica| {
            if !self.lacks_a_possible_node(replica, &may_concern)? {
                return Ok(None);
            }
            self.why_newly_never(replica, loss)
        })
    }

    /// The first cause that `find_cause` gives. A verdict is for a workload's first pod, but each pod of a
    /// StatefulSet has volumes of its own. So it is also asked about one pod for each place that those are in.
    fn for_any_replica(
        &self,
        workload: &Workload,
        find_cause: impl Fn(&Workload) -> Result<Option<Diagnostic>, Exceeded>,
    ) -> Result<Option<Diagnostic>, Exceeded> {
        let cause = find_cause(workload)?;
        if cause.is_some() || workload.claim_templates.is_empty() {
            return Ok(cause);
        }
        Limit::FULL.run(|| {
            for ordinal in self.ordinals_with_other_volumes(workload) {
                let replica = Workload {
                    first_ordinal: Some(ordinal),
                    ..workload.clone()
                };
                if let Some(cause) = find_cause(&replica)? {
                    return Ok(Some(cause));
                }
            }
            Ok(None)
        })?
    }

    /// The ordinals whose bound volumes reach other nodes than those of every lower one.
    fn ordinals_with_other_volumes(&self, workload: &Workload) -> Vec<usize> {
        let objects = &self.evaluator.cluster.objects;
        let reach_of = |template: &Name, ordinal: usize| {
            let claim = format!("{template}-{}-{ordinal}", workload.display_name);
            let claim = objects.claim(&workload.metadata.namespace, &claim)?;
            let volume = objects.volume(claim.bound_volume()?)?;
            Some((&volume.affinity, volume.zones().collect::<Vec<_>>()))
        };
        let first = workload.first_ordinal.unwrap_or_default();
        let mut seen = HashSet::default();
        let mut ordinals = Vec::new();
        for ordinal in first..first.saturating_add(workload.replicas) {
            let templates = workload.claim_templates.iter();
            let reach: Vec<_> = templates
                .filter_map(|(name, _)| reach_of(name, ordinal))
                .collect();
            // Claims are made in the order of the pods, so no later pod has one either.
            if reach.is_empty() {
                break;
            }
            if seen.insert(reach) && ordinal != first {
                ordinals.push(ordinal);
            }
        }
        ordinals
    }

    fn why_newly_never(
        &self,
        workload: &Workload,
        loss: &NodeLoss<'_>,
    ) -> Result<Option<Diagnostic>, Exceeded> {
        let before = Evaluator {
            cluster: loss.before,
            ..self.evaluator
        };
        let earlier = ask(before, workload, |evaluation| {
            Some(verdict::assess(evaluation).verdict)
        })?;
        if earlier == Some(Verdict::Never) {
            return Ok(None);
        }
        ask(self.evaluator, workload, |evaluation| {
            match evaluation.scale_up().unseen_nodes() {
                // cluster-autoscaler can start a group again from zero. Its status will show the
                // empty group only after the deletion.
                UnseenNodes::LikeExisting { .. } if loss.deletes_nodes => None,
                // A cluster with no nodes is in doubt because they may be still to come. These have gone.
                UnseenNodes::None
                    if evaluation.has_no_nodes_or_pools() && earlier != Some(Verdict::Unknown) =>
                {
                    Some(Diagnostic::error(
                        Code::Never,
                        "no node and no pool is left",
                    ))
                }
                _ => never_cause(evaluation),
            }
        })
    }

    /// Nearly every workload has a possible node, which the filters show at a fraction of a verdict's cost.
    fn lacks_a_possible_node(
        &self,
        workload: &Workload,
        may_concern: impl Fn(&Pod) -> bool,
    ) -> Result<bool, Exceeded> {
        Limit::FULL.run(|| {
            let Ok(EffectivePod { pod, .. }) =
                EffectivePod::new(&self.evaluator, workload, 0, REVISION)
            else {
                return false;
            };
            if !may_concern(&pod) {
                return false;
            }
            let requests = pod.spec.requests();
            let context = self
                .evaluator
                .context(&pod, &requests, self.without_pods.cluster());
            context.fit().feasible_if_empty.is_empty()
        })
    }
}

/// There is no answer for a broken annotation, nor for a workload that has opted out of the fit check.
fn ask<T>(
    evaluator: Evaluator<'_>,
    workload: &Workload,
    question: impl FnOnce(&Evaluation<'_>) -> Option<T>,
) -> Result<Option<T>, Exceeded> {
    let answer = evaluator.evaluate(workload, |evaluation| {
        let has_opted_out =
            evaluation.mode().mode == Mode::Skip && evaluator.config.default_mode != Mode::Skip;
        if has_opted_out {
            None
        } else {
            question(evaluation)
        }
    });
    match answer {
        Ok(answer) => Ok(answer),
        Err(EvaluationError::BrokenAnnotation(_)) => Ok(None),
        Err(EvaluationError::OverLimit) => Err(Exceeded),
    }
}

fn never_cause(evaluation: &Evaluation<'_>) -> Option<Diagnostic> {
    let assessment = verdict::assess(evaluation);
    // A label that has been taken away is missing, not misspelt.
    let cause = assessment.cause?.without_did_you_mean();
    (assessment.verdict == Verdict::Never).then_some(cause)
}

/// A copy of `cluster` without the nodes that are being deleted, in which Karpenter adds nothing but the
/// nodes of its NodePools, even if it has none.
///
/// For a new workload, Karpenter with no NodePool is a doubt, because its first one may be on its way. A
/// stored workload has no node meanwhile. The doubt stays unless `original` shows that the NodePools are kept
/// in this cluster.
pub fn with_lasting_nodes(cluster: &Cluster, original: &Cluster) -> Simulation {
    let mut simulation = Simulation::of(cluster);
    for node in cluster.nodes.deleting().iter() {
        simulation.set_node(&cluster.nodes.get(node).name, None);
    }
    if has_node_pools(original) || serves_node_pools(original) {
        simulation.forget_autoscaler(Autoscaler::KARPENTER);
    }
    simulation
}

/// Whether the cluster has Karpenter's API, and no NodePool.
pub fn has_idle_karpenter(cluster: &Cluster) -> bool {
    serves_node_pools(cluster) && !has_node_pools(cluster)
}

fn has_node_pools(cluster: &Cluster) -> bool {
    let mut pools = cluster.objects.pools();
    pools.any(|pool| pool.source == PoolSource::Karpenter)
}

fn serves_node_pools(cluster: &Cluster) -> bool {
    let mut evidence = cluster.evidence_of(Autoscaler::KARPENTER);
    evidence.any(|key| key.kind == Kind::CustomResourceDefinition)
}
