//! Replicas that are set from outside a workload: by an autoscaler, or by `kubectl scale`.

use itertools::Itertools;

use super::{Evaluator, own_pods, policy};
use crate::{
    annotation::Placement,
    autoscaler::ScaleUp,
    config::Mode,
    diagnostic::Diagnostic,
    explain::{
        Diagnosis,
        advice::{self, Scaler},
    },
    index::{IndexedPod, PodSet},
    model::{Name, ScaleTarget, Workload, WorkloadKind},
    work::Limit,
};

impl Evaluator<'_> {
    /// The workload with as many replicas as it will really have, if that is more than it says. An
    /// autoscaler raises them to its minimum, and an object that omits them keeps those that run.
    pub(super) fn scaled_up(&self, workload: &Workload) -> Option<Workload> {
        if workload.replicas == 0
            || workload.kind == WorkloadKind::Pod
            || workload.runs_on_every_node()
        {
            return None;
        }
        let scale = || {
            let (owner, namespace) = (workload.as_owner(), &workload.metadata.namespace);
            let autoscaler = self.cluster.objects.scale_target(&owner, namespace);
            let mut replicas = autoscaler.map_or(0, |target| target.min_replicas);
            if workload.omits_replicas {
                let own_pods = own_pods::of_owner(owner, namespace, self.cluster);
                replicas = replicas.max(own_pods::not_deleting(&own_pods, self.cluster).len());
            }
            (replicas > workload.replicas).then(|| Workload {
                replicas,
                ..workload.clone()
            })
        };
        Limit::FULL.run(scale).ok()?
    }

    /// A warning if the workload's own rules allow fewer replicas than `target` asks for. Such a
    /// request holds no template, so the running pods stand in for it.
    pub fn advise_on_scaling(
        &self,
        namespace: &Name,
        target: &ScaleTarget,
        scaler: Scaler,
    ) -> Option<Diagnostic> {
        let advise = || {
            if policy::choose_mode(self, namespace, None).mode == Mode::Skip
                || !policy::is_in_sync(self)
            {
                return None;
            }
            let own_pods = own_pods::of_owner(target.workload.clone(), namespace, self.cluster);
            let running = own_pods::not_deleting(&own_pods, self.cluster);
            let pods = running.iter().map(|id| self.cluster.pods.get(id));
            // During a rollout, the pods of the two controllers may differ on whether there is a limit.
            let (first, last) = pods
                .minmax_by_key(|pod| &pod.info.controller)
                .into_option()?;
            let warning = self.past_domains(first, &own_pods, target, scaler)?;
            if first.info == last.info {
                return Some(warning);
            }
            self.past_domains(last, &own_pods, target, scaler)
        };
        Limit::FULL.run(advise).ok()?
    }

    fn past_domains(
        &self,
        running: IndexedPod<'_>,
        own_pods: &PodSet,
        target: &ScaleTarget,
        scaler: Scaler,
    ) -> Option<Diagnostic> {
        let replica = running
            .info
            .replica(self.cluster.pods.labels_of(running.id))?;
        self.filter_in_place_of(own_pods, &replica, &running.info.requests, |fit, pools| {
            let diagnosis = Diagnosis {
                fit: &fit,
                placement: &Placement::default(),
                pool_mismatches: Vec::new(),
                is_for_cli: false,
                hides_node_details: self.config.brief_messages,
            };
            let scale_up = ScaleUp {
                context: fit.context,
                pools,
            };
            advice::past_domains(&diagnosis, scale_up, target.replicas, scaler)
        })
    }
}
