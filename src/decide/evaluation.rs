//! One workload's first pod, with the nodes that it fits and the pools that might help.

use super::{
    Audience, Evaluator,
    effective_pod::EffectivePod,
    policy::{self, ModeChoice},
};
use crate::{
    autoscaler::ScaleUp,
    diagnostic::Diagnostic,
    explain::{Diagnosis, advice::AdviceContext},
    index::{Cluster, NodeId, PodSet},
    model::{Pod, PodInfo, Pool, Workload},
    scheduler::Fit,
};

/// What every question about a workload starts from. Only
/// [`Evaluator`] makes one, and only under the limit on work.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    pub evaluator: Evaluator<'a>,
    pub workload: &'a Workload,
    /// The stored object, if the workload is an update of one.
    pub old: Option<&'a Workload>,
    pub effective: &'a EffectivePod,
    /// The workload's running pods, in the evaluator's cluster.
    pub own_pods: &'a PodSet,
    /// The result of the scheduler's filters for `effective`, in a cluster without those.
    pub fit: &'a Fit<'a>,
    /// Every known pool, whether or not it could add a node for this pod.
    pub pools: &'a [&'a Pool],
}

impl<'a> Evaluation<'a> {
    pub fn mode(&self) -> ModeChoice {
        let namespace = &self.workload.metadata.namespace;
        policy::choose_mode(&self.evaluator, namespace, self.effective.placement.mode)
    }

    pub fn has_no_nodes_or_pools(&self) -> bool {
        self.fit.considered.is_empty() && self.pools.is_empty()
    }

    pub fn scale_up(&self) -> ScaleUp<'a> {
        ScaleUp {
            context: self.fit.context,
            pools: self.pools,
        }
    }

    /// Runs the filters again, for a variant of the pod or of the cluster.
    pub fn filter_again<'b>(&self, pod: &'b Pod, cluster: &'b Cluster) -> Fit<'b>
    where
        'a: 'b,
    {
        let requests = self.fit.context.requests;
        self.evaluator.context(pod, requests, cluster).fit()
    }

    /// Evaluates a variant of the pod, whose requests may differ too.
    pub fn with_variant<T>(&self, pod: &Pod, answer: impl FnOnce(&Evaluation<'_>) -> T) -> T {
        let requests = pod.spec.requests();
        let fit = self
            .evaluator
            .context(pod, &requests, self.fit.context.cluster)
            .fit();
        answer(&Evaluation { fit: &fit, ..*self })
    }

    /// Whether admission is still to come for the pod, so that other webhooks may change it.
    pub fn precedes_admission(&self) -> bool {
        !self.effective.is_admitted && !self.effective.pod.metadata.is_stored
    }

    /// The workload's running pods, each with its node.
    pub fn own_pods(&self) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        let cluster = self.evaluator.cluster;
        let pods = self.own_pods.iter().map(|id| cluster.pods.get(id));
        pods.filter(|pod| cluster.nodes.all().contains(pod.node))
            .map(|pod| (pod.node, &**pod.info))
    }

    pub fn diagnosis(&self) -> Diagnosis<'a> {
        Diagnosis {
            fit: self.fit,
            placement: &self.effective.placement,
            pool_mismatches: Vec::new(),
            is_for_cli: self.evaluator.audience != Audience::Admission,
            hides_node_details: self.hides_node_details(),
        }
    }

    pub fn advice_context(&self) -> AdviceContext<'a> {
        AdviceContext {
            workload: self.workload,
            placement: &self.effective.placement,
            fit: self.fit,
            diagnosis: self.diagnosis(),
            scale_up: self.scale_up(),
            missing_priority_class: self.missing_priority_class(),
            missing_runtime_class: self.missing_runtime_class(),
            precedes_admission: self.precedes_admission(),
        }
    }

    /// Why no node takes the pod now. Only for a pod with no feasible node.
    pub fn explain_no_fit(&self) -> Diagnostic {
        if self.fit.feasible_if_empty.is_empty() {
            self.diagnosis().explain_never()
        } else {
            self.diagnosis().explain_waits()
        }
    }

    /// A DaemonSet's pods and mirror pods have their node before any webhook
    /// sees them, and it is normal for a DaemonSet to suit no node.
    pub fn is_daemon_or_mirror(&self) -> bool {
        self.workload.is_daemon_or_mirror()
    }

    /// The RuntimeClass that a template names, if it does not exist.
    pub fn missing_runtime_class(&self) -> Option<&'a str> {
        let class = self.effective.pod.spec.runtime_class.as_deref()?;
        let objects = &self.evaluator.cluster.objects;
        if self.effective.is_admitted || objects.runtime_class(class).is_some() {
            return None;
        }
        Some(class)
    }

    /// The pod's PriorityClass, if it does not exist. One that does has given the pod a priority.
    fn missing_priority_class(&self) -> Option<&'a str> {
        let spec = &self.effective.pod.spec;
        if self.effective.is_admitted || spec.priority.is_some() {
            return None;
        }
        spec.priority_class.as_deref()
    }

    /// Whether the answer must not show the nodes' labels and taints.
    fn hides_node_details(&self) -> bool {
        self.evaluator.config.brief_messages && self.evaluator.audience == Audience::Admission
    }
}
