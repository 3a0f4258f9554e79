//! Whether the policy evicts a pod: some plugin must take up one of its violations, and its evictor must agree.

use super::{
    AuditContext, Rule,
    budgets::Budgets,
    finding::Violation,
    policy::{Check, Evictor, Strategy},
    replacement::Replacement,
    violations::Suspect,
};
use crate::{
    index::{Cluster, NodeId},
    model::Effect,
};

/// Why a pod is kept. Of several plugins' reasons, the last in this order says most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum KeepReason {
    /// No plugin takes up what it breaks.
    NoGrounds,
    Outside(&'static str),
    Protected(String),
    Nowhere,
}

pub struct EvictionCandidate<'a> {
    pub suspect: &'a Suspect<'a>,
    pub node: NodeId,
    pub outlook: &'a Replacement,
    pub cluster: &'a Cluster,
    pub budgets: &'a Budgets,
}

pub fn takes_up(plugin: &Strategy, Suspect { pod, violations }: &Suspect<'_>) -> bool {
    let covers = |Violation { rule, taint, .. }: &Violation| match (&plugin.check, taint) {
        (Check::BerthsOwn, Some(taint)) => taint.effect == Effect::NoSchedule,
        (Check::BerthsOwn, None) => matches!(rule, Rule::NodeAffinity | Rule::AntiAffinity),
        (Check::Taints(filter), taint) => taint.as_ref().is_some_and(|taint| filter.covers(taint)),
        // For the descheduler, a node selector alone is no ground.
        (Check::RequiredAffinity, _) => {
            *rule == Rule::NodeAffinity && pod.template.pod.spec.required_node_terms().is_some()
        }
        (Check::PreferredAffinity, _) => *rule == Rule::Preference,
    };
    violations.iter().any(covers)
}

impl AuditContext<'_> {
    pub(super) fn mandate(&self, hearing: &EvictionCandidate<'_>) -> Result<(), KeepReason> {
        let mut stay = KeepReason::NoGrounds;
        for (evictor, plugin) in self
            .audit
            .policy
            .plugins()
            .filter(|(_, plugin)| takes_up(plugin, hearing.suspect))
        {
            match self.ask(evictor, plugin, hearing) {
                Ok(()) => return Ok(()),
                Err(reason) => stay = stay.max(reason),
            }
        }
        Err(stay)
    }

    fn ask(
        &self,
        evictor: &Evictor,
        plugin: &Strategy,
        hearing: &EvictionCandidate<'_>,
    ) -> Result<(), KeepReason> {
        let &EvictionCandidate {
            suspect: Suspect { pod, .. },
            node,
            outlook,
            cluster,
            budgets,
        } = hearing;
        let is_own = plugin.check == Check::BerthsOwn;
        if !is_own && self.visited.len() < 2 {
            return Err(KeepReason::Outside(
                "The descheduler does nothing with fewer than two ready nodes.",
            ));
        } else if !is_own && !self.visited.contains(node) {
            return Err(KeepReason::Outside(
                "Its node is not ready, or is outside the policy's nodeSelector.",
            ));
        } else if !self.ready.contains(node) {
            return Err(KeepReason::Outside(
                "Its node is not ready, so nothing could confirm that it has stopped.",
            ));
        } else if !plugin.scope.holds(&pod.template.pod.metadata) {
            return Err(KeepReason::Outside(
                "It is outside the plugin's namespaces or labelSelector.",
            ));
        }
        if let Some(protection) = self.protection(evictor, pod, cluster, budgets) {
            return Err(KeepReason::Protected(protection));
        }
        if evictor.node_fit && self.is_pinned(pod) {
            return Err(KeepReason::Protected(
                "its template sets nodeName, so it would come straight back".into(),
            ));
        }
        // The descheduler goes by its own fit, even for a pod that another scheduler will place or nothing will make again.
        if is_own && !(outlook.is_sure && outlook.placed.is_some()) {
            return Err(KeepReason::Nowhere);
        }
        let mut open = outlook.open.clone();
        if matches!(
            plugin.check,
            Check::RequiredAffinity | Check::PreferredAffinity
        ) && !open.overlaps(&self.visited)
        {
            return Err(KeepReason::Nowhere);
        }
        open.set(node, false);
        if evictor.node_fit
            && cluster
                .nodes
                .labels()
                .selected(&evictor.nodes, &open)
                .is_empty()
        {
            return Err(KeepReason::Nowhere);
        }
        Ok(())
    }
}
