//! The stored workloads that have no node, whether or not they have a pod at the moment.

use super::{Finding, WhatIf, context::AuditContext};
use crate::{
    config::NodeChangeMode,
    decide::{NodeLoss, StrandedCheck, has_idle_karpenter, with_lasting_nodes},
    diagnostic::Diagnostic,
    index::{Cluster, Simulation},
    model::Workload,
};

/// At most one finding for each workload. `before` is the cluster without the what-ifs, if there are any.
pub fn findings(
    audit: &AuditContext<'_>,
    before: Option<Simulation>,
    cluster: &Cluster,
) -> Vec<Finding> {
    let original = before.as_ref().map_or(cluster, Simulation::cluster);
    let what_ifs = audit.options.what_ifs;
    let after = with_lasting_nodes(cluster, original);
    let before = before.map(|before| with_lasting_nodes(before.cluster(), before.cluster()));
    let comparison = Comparison {
        audit,
        after: StrandedCheck::new(audit.evaluator(after.cluster())),
        loss: before.as_ref().map(|before| NodeLoss {
            before: before.cluster(),
            deletes_nodes: what_ifs.iter().any(WhatIf::deletes_nodes),
        }),
        lacks_node_pools: has_idle_karpenter(cluster),
    };
    let has_files = what_ifs.iter().any(WhatIf::is_from_file);

    let mut findings = Vec::new();
    for workload in audit.records.workloads() {
        if !audit.options.scope.contains(&workload.template.metadata) {
            continue;
        }
        let stranded = || comparison.stranded(workload);
        let denied = || denied(audit, cluster, workload);
        // Scripts know the victims of the other what-ifs by the rule `denied`.
        let finding = if has_files {
            stranded().or_else(denied)
        } else {
            denied().or_else(stranded)
        };
        findings.extend(finding.or_else(|| comparison.already_stranded(workload)));
    }
    findings
}

/// The finding for a workload that `enforce` would deny if it were applied now.
fn denied(audit: &AuditContext<'_>, cluster: &Cluster, workload: &Workload) -> Option<Finding> {
    // Nobody applies a workload that a controller creates, such as a Deployment's ReplicaSet. Its
    // owner is reported instead.
    if workload.metadata.controller.is_some() {
        return None;
    }
    let mut cause = audit.evaluator(cluster).denial_if_enforced(workload)?;
    if !audit.options.what_ifs.is_empty() {
        // A label that a what-if took away is missing, not misspelt.
        cause = cause.without_did_you_mean();
    }
    Some(Finding::of_denied_workload(workload, cause))
}

/// The cluster with and without the what-ifs.
struct Comparison<'a> {
    audit: &'a AuditContext<'a>,
    after: StrandedCheck<'a>,
    /// Present if there are what-ifs.
    loss: Option<NodeLoss<'a>>,
    /// Whether Karpenter is installed, and has no NodePool after the what-ifs.
    lacks_node_pools: bool,
}

impl Comparison<'_> {
    /// The finding for a workload that the what-ifs leave with no node.
    fn stranded(&self, workload: &Workload) -> Option<Finding> {
        let loss = self.loss.as_ref().filter(|_| workload.needs_a_node())?;
        let cause = self.after.why_stranded(workload, loss, |_| true).ok()??;
        Some(self.finding(workload, "would be left with no node", cause))
    }

    /// The finding for a workload that has no node although `enforce` would not deny it. With
    /// `nodeChanges`, the webhook's gauge counts every such workload, so the audit names them all.
    fn already_stranded(&self, workload: &Workload) -> Option<Finding> {
        let is_counted = self.audit.options.config.node_changes != NodeChangeMode::Skip;
        if !(self.lacks_node_pools || is_counted) || !workload.needs_a_node() {
            return None;
        }
        let cause = self.after.why_never(workload).ok()??;
        Some(self.finding(workload, "is left with no node", cause))
    }

    fn finding(&self, workload: &Workload, message: &str, mut cause: Diagnostic) -> Finding {
        if self.lacks_node_pools {
            cause = cause.with_note("Karpenter has no NodePool, so it adds no node.");
        }
        Finding::of_stranded_workload(workload, message, cause)
    }
}
