//! Replicas and rollouts that will get stuck.

use std::collections::BTreeSet;

use crate::{
    annotation::SPREAD,
    decide::{
        Evaluation, Replicas,
        effective_pod::{NEXT_REVISION, REVISION},
        replicas::Placed,
    },
    model::{WorkloadKind, label},
    scheduler::Simulation,
    text,
};

impl Evaluation<'_> {
    pub(super) fn too_few_replicas(&self, placed: &Placed) -> Option<String> {
        let Replicas { wanted, fit } = placed.replicas;
        // A Job's pods take turns.
        if fit == 0
            || fit == wanted
            || matches!(
                self.workload.kind,
                WorkloadKind::Job | WorkloadKind::CronJob
            )
        {
            return None;
        }
        if let Some((key, domains)) = self
            .fit
            .domain_limit()
            .filter(|(key, domains)| *domains < wanted && !self.could_gain_domains(key, wanted))
        {
            let is_ours = self.effective.placement.requires_spread_over(key);
            let (rule, level) = (
                if is_ours { SPREAD } else { "its anti-affinity" },
                self.evaluator.config.level_name(key),
            );
            let there = format!(
                "there {} {}",
                if domains == 1 { "is" } else { "are" },
                text::count(domains, level)
            );
            return Some(format!(
                "only {fit} of {wanted} replicas can run: {rule} allows one per {level} and {there}."
            ));
        }
        if self.can_grow() || self.fit.context.outranks_some_pod() {
            return None;
        }
        let why = placed.stuck.as_ref().map_or_else(
            || "the matching nodes have room for no more".into(),
            |stuck| format!("for the next, {stuck}"),
        );
        Some(format!("only {fit} of {wanted} replicas can run: {why}."))
    }

    /// An autoscaler adds hosts at will, but zones only as far as a pool says so or leaves them open.
    fn could_gain_domains(&self, key: &str, wanted: usize) -> bool {
        if key == label::HOSTNAME {
            return self.can_grow();
        }
        let present = self
            .evaluator
            .cluster
            .nodes
            .labels()
            .values(key)
            .filter(|(_, nodes)| nodes.count_in(&self.fit.possible) > 0);
        let mut values: BTreeSet<_> = present.map(|(value, _)| value).collect();
        for pool in self
            .serving_pools()
            .into_iter()
            .filter(|pool| pool.may_have_label(key))
        {
            let Some(listed) = pool.values(key) else {
                return true;
            };
            values.extend(listed);
        }
        values.len() >= wanted
    }

    /// Either this rollout, against the pods that run now, or the next, against the replicas as they would be placed.
    pub(super) fn stuck_rollout(&self, placed: &Placed) -> Option<String> {
        if !self.workload.must_surge
            || self.fit.feasible.is_empty()
            || placed.replicas.fit < placed.replicas.wanted
        {
            return None;
        }
        let is_stuck = |revision, simulation: &Simulation| {
            self.evaluator
                .make(self.workload, 0, revision)
                .is_ok_and(|effective| {
                    let fit =
                        self.evaluator
                            .fit(&effective.pod, self.fit.context.requests, simulation);
                    fit.feasible.is_empty() && fit.is_crowded_out(self.can_grow())
                })
        };
        let which = if self.fit.context.simulation.removes_pods()
            && is_stuck(REVISION, &Simulation::default())
        {
            "a rollout"
        } else if placed
            .outcome
            .as_ref()
            .is_some_and(|outcome| is_stuck(NEXT_REVISION, outcome))
        {
            "the next rollout"
        } else {
            return None;
        };
        Some(format!(
            "{which} cannot surge: the old pods keep a new one off every node, and none may stop first. Set spec.strategy.rollingUpdate to maxUnavailable: 1."
        ))
    }
}
