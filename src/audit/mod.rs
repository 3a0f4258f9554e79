//! Placement after admission: which pods break their constraints, and what to do about each.
//!
//! The plan is made on the audit's own copy of the cluster. Each move changes that copy, so the next pod is weighed
//! against the room that is left.

mod budgets;
mod eviction;
mod finding;
mod plan;
pub mod policy;
mod protections;
mod replacement;
mod should_evict;
mod spread;
mod violations;
mod what_if;

pub use self::{
    budgets::BudgetPressure,
    eviction::Outcome,
    finding::{Finding, Rule, Severity},
    what_if::{Change, WhatIf},
};
use self::{budgets::Budgets, plan::Plan, what_if::Pretended};
use crate::{
    audit::policy::{Policy, Scope},
    config::{Config, Mode},
    decide::{Audience, Evaluator},
    index::{Cluster, NodeSet, Records},
    model::{Controller, PodRecord, Timestamp},
    text,
};

#[derive(Clone, Copy)]
pub struct Audit<'a> {
    pub config: &'a Config,
    pub policy: &'a Policy,
    /// The pods and workloads to report on.
    pub scope: &'a Scope,
    pub what_ifs: &'a [WhatIf],
    pub now: Timestamp,
}

/// Carries out each eviction as soon as it is planned, so that the rest of the plan rests on what really happened.
pub trait Executor {
    fn evict(&mut self, pod: &PodRecord, violation: &str) -> Outcome;

    /// If not, the plan keeps count of the disruption budgets itself.
    fn spends_budgets(&self) -> bool;
}

pub struct Report {
    /// By namespace, workload and name.
    pub findings: Vec<Finding>,
    /// The budgets that a drain of the nodes that are gone would run into.
    pub strains: Vec<BudgetPressure>,
    pub pods: usize,
    pub nodes: usize,
    /// Why nothing may be evicted, if the view is not whole.
    pub incomplete: Option<String>,
}

/// What stays the same while the plan changes the cluster.
struct AuditContext<'a> {
    audit: Audit<'a>,
    records: &'a Records,
    pretended: Pretended,
    ready: NodeSet,
    /// The ready nodes that the policy's `nodeSelector` selects.
    visited: NodeSet,
    incomplete: Option<String>,
}

impl Audit<'_> {
    /// Fails, before anything is evicted, if a what-if or the policy names what the cluster does not have.
    pub fn run(
        self,
        mut cluster: Cluster,
        executor: Option<&mut dyn Executor>,
    ) -> Result<Report, String> {
        let config = &Config {
            fit: Mode::Enforce,
            ..self.config.clone()
        };
        let (records, nodes) = (
            &cluster.records.take().unwrap_or_default(),
            cluster.nodes.all().len(),
        );
        let incomplete = hole_in(&cluster);
        if incomplete.is_none() {
            protections::check_thresholds(self.policy, &cluster)?;
        }
        let pretended = what_if::pretend(self.what_ifs, &mut cluster, config)?;
        let ready = cluster
            .nodes
            .all()
            .iter()
            .filter(|node| !cluster.nodes.get(*node).unready)
            .collect();
        let visited = cluster.nodes.labels().selected(&self.policy.nodes, &ready);
        let setting = AuditContext {
            audit: Audit { config, ..self },
            records,
            pretended,
            ready,
            visited,
            incomplete,
        };

        let mut findings: Vec<_> = setting.denials(&cluster).collect();
        let (suspects, mut budgets) = (setting.suspects(&cluster), Budgets::of(&cluster, records));
        findings.extend(Plan::new(&setting, cluster, &mut budgets).make(suspects, executor));
        findings.sort_by(|a, b| {
            (&a.namespace, &a.workload, &a.name).cmp(&(&b.namespace, &b.workload, &b.name))
        });
        let pods = records
            .pods()
            .filter(|pod| self.scope.holds(&pod.template.pod.metadata))
            .count();
        Ok(Report {
            findings,
            strains: budgets.strains(),
            pods,
            nodes,
            incomplete: setting.incomplete,
        })
    }
}

impl AuditContext<'_> {
    fn evaluator<'a>(&'a self, cluster: &'a Cluster) -> Evaluator<'a> {
        let Audit { config, now, .. } = self.audit;
        Evaluator {
            cluster,
            config,
            now,
            audience: Audience::Operator { node: None },
            own_namespace: "berth",
        }
    }

    fn denials<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = Finding> {
        // What a controller makes, nobody applies.
        let workloads = self
            .records
            .workloads()
            .filter(|workload| workload.metadata.controller.is_none());
        let workloads =
            workloads.filter(|workload| self.audit.scope.holds(&workload.template.metadata));
        workloads.filter_map(move |workload| {
            let mut cause = self.evaluator(cluster).objection(workload)?;
            if !self.audit.what_ifs.is_empty() {
                cause.message = text::without_suggestion(&cause.message);
            }
            let owner = Controller {
                kind: workload.kind.name().into(),
                name: workload.metadata.name.clone(),
            };
            Some(Finding::of_denial(
                &workload.metadata.namespace,
                owner,
                &cause,
            ))
        })
    }
}

fn hole_in(cluster: &Cluster) -> Option<String> {
    let unlisted = cluster
        .sync_errors()
        .next()
        .map(|(kind, _)| format!("the {} could not be listed", kind.resource()));
    unlisted.or_else(|| {
        cluster
            .unreadable()
            .next()
            .map(|key| format!("{} {} could not be read", key.kind.name(), key.name))
    })
}
