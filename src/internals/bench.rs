//! The steps of a review, one at a time. Each panics on input that is not sound.

use std::path::PathBuf;

use crate::{
    annotation::Inherited,
    audit::{
        self, AuditOptions, NodeChange, WhatIf,
        policy::{DeschedulerPolicy, PodScope},
    },
    cluster,
    config::Config,
    decide::{Audience, Evaluator, Scoring},
    index::Cluster,
    load, model,
    mutate::{Rewrite, patch},
    outage::{self, OutageOptions},
    price::{PRICE_LISTS, Pricer},
    render::admission,
    scheduler::FilterContext,
    wire::{self, Header},
};

/// A loaded cluster that the benchmarks put questions to.
pub struct Engine(Cluster, Config);

/// A decoded workload, so that a benchmark need not time the decoding.
pub struct Workload(model::Workload);

impl Workload {
    #[must_use]
    pub fn parse(json: &str) -> Self {
        let Header {
            api_version, kind, ..
        } = wire::decode(json).expect("an object");
        let kind = model::WorkloadKind::built_in(
            wire::group(&api_version.unwrap_or_default()),
            &kind.unwrap_or_default(),
        );
        Self(wire::workload(kind.expect("a workload"), json, "default").expect("a sound workload"))
    }
}

impl Engine {
    #[must_use]
    pub fn load(files: &[PathBuf]) -> Self {
        Self(
            load::source::read_files(files, model::ViewDetail::PodInfo, None)
                .expect("a sound cluster"),
            Config::default(),
        )
    }

    #[must_use]
    pub fn patch(&self, Workload(pod): &Workload) -> Option<Vec<u8>> {
        patch::render(
            Rewrite::of_manifest(pod, Inherited::default(), &self.1)
                .expect("sound annotations")
                .additions,
            &pod.template.spec,
        )
    }

    /// How many nodes pass the rules.
    #[must_use]
    pub fn filter(&self, Workload(workload): &Workload) -> usize {
        let pod = &workload.template;
        let context = FilterContext {
            pod,
            requests: &pod.spec.requests(),
            cluster: &self.0,
            config: &self.1,
            now: 0,
            includes_nominated_pods: false,
        };
        context.fit().feasible.len()
    }

    fn evaluator(&self, audience: Audience<'static>) -> Evaluator<'_> {
        Evaluator {
            cluster: &self.0,
            config: &self.1,
            now: cluster::now(),
            audience,
            own_namespace: "berth",
        }
    }

    /// How many nodes it ranked.
    #[must_use]
    pub fn rank(&self, Workload(workload): &Workload) -> usize {
        self.evaluator(Audience::Cli { node: None })
            .rank(workload, Scoring::Scheduler)
            .entries
            .len()
    }

    /// How many replicas it placed.
    #[must_use]
    pub fn assign_replicas(&self, Workload(workload): &Workload) -> usize {
        self.evaluator(Audience::Cli { node: None })
            .assign_replicas(workload)
            .len()
    }

    /// The verdict, and the denial or warnings, as the webhook gives them.
    #[must_use]
    pub fn decide(
        &self,
        Workload(workload): &Workload,
    ) -> (&'static str, Option<String>, Vec<String>) {
        let decision = self.evaluator(Audience::Admission).decide(workload, None);
        (
            decision.verdict().name(),
            admission::denial_of(&decision, &self.1),
            admission::warnings_of(&decision),
        )
    }
}

/// A cluster that is loaded for an audit.
pub struct Auditor(Cluster);

impl Auditor {
    #[must_use]
    pub fn load(files: &[PathBuf]) -> Self {
        Self(
            load::source::read_files(files, model::ViewDetail::Records, None)
                .expect("a sound cluster"),
        )
    }

    /// Tries the outage of every domain, and returns how many there were.
    #[must_use]
    pub fn outages(self) -> usize {
        let engine = Engine(self.0, Config::default());
        let options = OutageOptions {
            levels: &[],
            workloads: Vec::new(),
            namespace: None,
            pricer: Pricer {
                lists: &PRICE_LISTS,
                configured: &engine.1.prices,
                provider: None,
            },
        };
        let evaluator = engine.evaluator(Audience::Cli { node: None });
        let report = outage::run(evaluator, options, &mut |_, _| {});
        report.expect("configured levels").outages().count()
    }

    /// Runs the audit, with the nodes that `gone` selects drained, and returns
    /// the number of findings.
    #[must_use]
    pub fn audit(self, gone: Option<&str>) -> usize {
        let mut what_ifs = Vec::new();
        if let Some(nodes) = gone {
            what_ifs.push(WhatIf::Nodes {
                nodes: nodes.into(),
                change: NodeChange::Gone,
            });
        }
        let options = AuditOptions {
            config: &Config::default(),
            policy: &DeschedulerPolicy::built_in(),
            scope: &PodScope::default(),
            what_ifs: &what_ifs,
            own_namespace: "berth",
            now: cluster::now(),
        };
        let report = audit::run(options, self.0, None).expect("a sound what-if");
        report.findings.len()
    }
}
