//! Replicas that are set from outside a workload: by an autoscaler, or by `kubectl scale`.

use super::{Evaluator, policy};
use crate::{
    annotation::Placement,
    autoscaler::ScaleUp,
    config::Mode,
    diagnostic::Diagnostic,
    explain::{
        Diagnosis,
        advice::{self, Scaler},
    },
    index::IndexKey,
    model::{Name, PodInfo, ScaleTarget, Workload, WorkloadKind},
    scheduler::Simulation,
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
                let pods = &self.cluster.pods;
                let groups = pods.with_keys([IndexKey::Owner(namespace.clone(), owner)]);
                let groups = groups.into_iter().map(|id| pods.group(id));
                let running = groups.filter(|group| !group.info.deleting);
                replicas = replicas.max(running.map(|group| group.members.len()).sum());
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
            let pods = &self.cluster.pods;
            let groups =
                pods.with_keys([IndexKey::Owner(namespace.clone(), target.workload.clone())]);
            let mut running = groups
                .iter()
                .map(|id| &*pods.group(*id).info)
                .filter(|pod| !pod.deleting);
            let warning = self.past_domains(running.next()?, target, scaler)?;
            // During a rollout, the pods may differ on whether there is a limit.
            match running.next_back() {
                Some(other) => self.past_domains(other, target, scaler),
                None => Some(warning),
            }
        };
        Limit::FULL.run(advise).ok()?
    }

    fn past_domains(
        &self,
        running: &PodInfo,
        target: &ScaleTarget,
        scaler: Scaler,
    ) -> Option<Diagnostic> {
        let replica = running.replica()?;
        let simulation =
            Simulation::without_pods_of(target.workload.clone(), &running.namespace, self.cluster);
        let fit = self.context(&replica, &running.requests, &simulation).fit();
        let starting_nodes = ScaleUp::starting_nodes(self.cluster, self.config);
        let pools = ScaleUp::known_pools(fit.context, &starting_nodes);
        let diagnosis = Diagnosis {
            fit: &fit,
            placement: &Placement::default(),
            pool_mismatches: Vec::new(),
            is_for_cli: false,
            hides_node_details: self.config.brief_messages,
        };
        let scale_up = ScaleUp {
            context: fit.context,
            pools: &pools,
        };
        advice::past_domains(&diagnosis, scale_up, target.replicas, scaler)
    }
}
