//! `berth audit`: its flags, and its exit status.

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use clap::{Args, ValueEnum};

use super::{ExitStatus, OutputFormat, fail, print, print_styled};
use crate::{
    annotation,
    audit::{
        self, AuditOptions, AuditReport, EvictionExecutor, NodeChange, WhatIf,
        policy::{DeschedulerPolicy, PodScope},
    },
    cluster,
    config::Config,
    load::{self, ClusterFlags, evictor::ApiEvictor, inputs},
    model::{Kind, LabelSelector, ViewDetail},
    render::{self, print_warning},
};

const EXAMPLES: &str = "\
Examples:
  berth audit
  berth audit --if-gone zone=eu-1a
  berth audit --if-applied nodepools/
  berth audit --policy descheduler.yaml --evict";

/// Find pods that break their constraints, now or after a change
#[derive(Args)]
#[command(
    after_help = EXAMPLES
)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct AuditCommand {
    /// Only this namespace's pods and workloads
    #[arg(short, long)]
    namespace: Option<String>,

    /// Those of every namespace, as by default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Only pods with these labels, as in app=web,tier!=db
    #[arg(short = 'l', long, value_parser = annotation::plain_selector)]
    selector: Option<LabelSelector>,

    /// A DeschedulerPolicy that decides which pods are evicted
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Also plan to evict the fewest pods that restore each spread
    #[arg(long)]
    rebalance: bool,

    /// Carry the plan out, through the Eviction API
    #[arg(long)]
    evict: bool,

    /// Have the API server check each eviction, and evict nothing
    #[arg(
        long,
        value_name = "MODE",
        requires = "evict",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "server"
    )]
    dry_run: Option<DryRun>,

    /// Exit with 0 even if there are findings, as a scheduled job should
    #[arg(long)]
    exit_zero: bool,

    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,

    #[command(flatten)]
    what_ifs: WhatIfFlags,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum DryRun {
    Server,
}

#[derive(Args)]
#[command(
    next_help_heading = "What if (NODES is names, as in a1,a2, or a selector, as in zone=eu-1a)"
)]
struct WhatIfFlags {
    /// Pretend that the nodes get a taint, written KEY=VALUE:EFFECT
    #[arg(long = "if-tainted", num_args = 2, value_names = ["NODES", "TAINT"])]
    tainted: Vec<String>,

    /// Pretend that they get a label, written KEY=VALUE, or lose one, written KEY-
    #[arg(
        long = "if-labelled",
        alias = "if-labeled",
        num_args = 2,
        value_names = ["NODES", "LABEL"]
    )]
    labelled: Vec<String>,

    /// Pretend that they are drained and gone
    #[arg(long = "if-gone", value_name = "NODES")]
    gone: Vec<String>,

    /// Pretend that the Nodes and NodePools in a file or a folder are applied
    #[arg(long = "if-applied", value_name = "FILE")]
    applied: Vec<PathBuf>,

    /// Pretend that they are deleted; a NodePool takes its nodes with it
    #[arg(long = "if-deleted", value_name = "FILE")]
    deleted: Vec<PathBuf>,
}

impl WhatIfFlags {
    fn parse(&self) -> anyhow::Result<Vec<WhatIf>> {
        // The files come first, since a Node in one of them would undo the other changes to it.
        let mut what_ifs = load::node_changes::applied(&self.applied)?;
        what_ifs.extend(load::node_changes::deleted(&self.deleted)?);
        for [nodes, taint] in self.tainted.as_chunks().0 {
            what_ifs.push(WhatIf::Nodes {
                nodes: nodes.clone(),
                change: NodeChange::parse_taint(taint)
                    .map_err(|error| anyhow!("--if-tainted: {error}"))?,
            });
        }
        for [nodes, label] in self.labelled.as_chunks().0 {
            what_ifs.push(WhatIf::Nodes {
                nodes: nodes.clone(),
                change: NodeChange::parse_label(label)
                    .map_err(|error| anyhow!("--if-labelled: {error}"))?,
            });
        }
        for nodes in &self.gone {
            what_ifs.push(WhatIf::Nodes {
                nodes: nodes.clone(),
                change: NodeChange::Gone,
            });
        }
        Ok(what_ifs)
    }
}

impl AuditCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        let mut policy = match &self.policy {
            Some(path) => load::policy::read(path)?,
            None => DeschedulerPolicy::built_in(),
        };
        if self.rebalance {
            policy = policy.with_rebalancing();
        }
        let what_ifs = self.what_ifs.parse()?;
        if self.evict && !what_ifs.is_empty() {
            bail!("--evict cannot act on a what-if; leave out one of them");
        }
        let loader = self.cluster.open(config, ViewDetail::Records)?;
        let config = loader.config.get();
        if self.policy.is_none() {
            warn_of_ignored_taints(&what_ifs, config);
        }

        let mut evictor = None;
        if self.evict {
            let dry_run = self.dry_run.is_some();
            evictor = Some(ApiEvictor::new(&loader.source, &policy, dry_run)?);
        }
        let cluster = loader.load(&audited_kinds())?;
        for what_if in &what_ifs {
            if let Some(note) = what_if.note_on_new_node(&cluster.nodes) {
                print_warning(format_args!("--if-applied: {note}"));
            }
        }
        let lacks_nodes_or_pods = cluster
            .sync_errors()
            .any(|(kind, _)| matches!(kind, Kind::Node | Kind::Pod));
        if let Some(namespace) = &self.namespace {
            inputs::warn_of_unknown_namespace(namespace, &cluster);
        }

        let options = AuditOptions {
            config,
            policy: &policy,
            scope: &self.scope(),
            what_ifs: &what_ifs,
            own_namespace: loader.own_namespace(),
            now: cluster.time(cluster::now()),
        };
        let mut executor: Option<&mut dyn EvictionExecutor> = None;
        if let Some(evictor) = &mut evictor {
            evictor.catch_signals()?;
            executor = Some(evictor);
        }
        let report = audit::run(options, cluster, executor).map_err(anyhow::Error::msg)?;
        match self.output {
            OutputFormat::Text => print_styled(|out| render::audit::text(out, &report))?,
            OutputFormat::Json => print(|out| render::audit::json(out, &report))?,
        }

        if let Some(incomplete) = &report.incomplete {
            let missing = render::audit::incomplete_view(incomplete);
            if self.evict {
                bail!("nothing was evicted, since the view is incomplete: {missing}");
            }
            if lacks_nodes_or_pods {
                bail!("the audit is incomplete: {missing}");
            }
        }
        Ok(self.exit_status(&report))
    }

    fn scope(&self) -> PodScope {
        PodScope {
            included_namespaces: self.namespace.iter().map(Into::into).collect(),
            excluded_namespaces: Vec::new(),
            label_selector: self.selector.clone().unwrap_or_default(),
        }
    }

    fn exit_status(&self, report: &AuditReport) -> ExitStatus {
        let failed = report.failed_evictions();
        if failed > 0 {
            return fail(format_args!(
                "{failed} of the evictions failed or were not tried; the report tells which"
            ));
        }
        ExitStatus::findings_if(!report.findings.is_empty() && !self.exit_zero)
    }
}

/// Every kind that berth reads, except the definitions of custom resources and what only advises.
pub(super) fn audited_kinds() -> Vec<Kind> {
    let mut kinds = Kind::ALL.to_vec();
    kinds.retain(|kind| *kind != Kind::CustomResourceDefinition && !kind.only_advises());
    kinds
}

fn warn_of_ignored_taints(what_ifs: &[WhatIf], config: &Config) {
    for what_if in what_ifs {
        if let Some(taint) = what_if.ignored_taint(config) {
            print_warning(format_args!(
                "{taint} is a transient taint, which moves no pod; for a drain, use --if-gone"
            ));
        }
    }
}
