//! `berth check`.

use anyhow::bail;
use clap::{Args, ValueEnum};

use super::{ExitStatus, print, print_styled};
use crate::{
    annotation::Annotation,
    config::Config,
    decide::{Audience, Dropped, Evaluator},
    index::Cluster,
    load::{
        ClusterFlags, DryRuns, FileProblems, LoadedWorkload, TargetFlags, WorkloadLoader,
        cluster_config::ConfigChoice, workloads::short_title,
    },
    model::{Kind, Name, ViewDetail},
    render::{
        check::{self as render, CheckResult},
        ci::{self, CiMessage},
    },
    text,
};

/// Tell whether each workload can be placed, and what to fix
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    berth check -f web.yaml\n  \
    berth check deploy/web -n shop\n  \
    berth check -f k8s --cluster snapshot.json --fail-if-incomplete -o github")]
pub struct CheckCommand {
    #[command(flatten)]
    targets: TargetFlags,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: CheckFormat,

    /// Also give every reason for which each workload cannot use this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// With server, create each workload's pod as a dry run, and check what admission makes of it
    #[arg(long, value_name = "MODE", default_value = "none")]
    dry_run: DryRunMode,

    /// Exit with 1 for a warning too
    #[arg(long)]
    warnings_as_errors: bool,

    /// Exit with 2 if berth could not see all that the webhook does, as without the right to list nodes
    #[arg(long)]
    fail_if_incomplete: bool,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum CheckFormat {
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum DryRunMode {
    None,
    Server,
}

impl CheckCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        self.targets.require_workloads()?;
        let cluster = self.cluster.open(config, ViewDetail::PodInfo)?;
        let dry_runs = match self.dry_run {
            DryRunMode::Server => Some(DryRuns::new(&cluster.source)?),
            DryRunMode::None => None,
        };
        let loader = WorkloadLoader {
            targets: &self.targets,
            cluster: &cluster,
            extra_kinds: &[Kind::Node],
        };
        let mut problems = FileProblems::default();
        let mut unseen = None;
        let results = loader.evaluate(&mut problems, |evaluator, mut workloads| {
            unseen = unseen_part(evaluator, &cluster.config);
            if let Some(dry_runs) = &dry_runs {
                for loaded in &mut workloads {
                    if !dry_runs.add_pod(loaded) {
                        unseen.get_or_insert_with(|| {
                            format!("the dry run of {} failed", short_title(&loaded.workload))
                        });
                    }
                }
            }
            self.check(evaluator, workloads)
        })?;
        let results = results.unwrap_or_default();

        let mut messages = ci::messages(problems.all(), &results);
        if self.warnings_as_errors {
            messages.iter_mut().for_each(CiMessage::make_error);
        }
        match self.output {
            // After errors alone, "0 denied" would read like a success.
            CheckFormat::Text if results.is_empty() && problems.has_errors() => {}
            CheckFormat::Text => print_styled(|out| render::text(out, &results))?,
            CheckFormat::Json => print(|out| render::json(out, &results))?,
            CheckFormat::Sarif => print(|out| ci::sarif(out, &messages))?,
            CheckFormat::Github => print(|out| {
                ci::github(out, &messages)?;
                render::totals(out, &results)
            })?,
        }
        if self.fail_if_incomplete
            && let Some(why) = unseen.or_else(|| unchecked_workload(&results))
        {
            bail!("the check is incomplete: {why}");
        }
        let has_findings = messages.iter().any(CiMessage::is_error);
        Ok(ExitStatus::findings_if(has_findings).or_error_in(&problems))
    }

    fn check(
        &self,
        evaluator: Evaluator<'_>,
        workloads: Vec<LoadedWorkload<'_>>,
    ) -> anyhow::Result<Vec<CheckResult>> {
        let node = self.node.as_deref();
        if let Some(name) = node {
            require_node(evaluator.cluster, name)?;
        }
        let evaluator = Evaluator {
            audience: Audience::Cli { node },
            ..evaluator
        };
        let mut results = Vec::new();
        for LoadedWorkload { workload, item } in workloads {
            let decision = evaluator.decide(&workload, None);
            results.push(CheckResult::new(workload, decision, &item));
        }
        Ok(results)
    }
}

/// What the webhook sees and this check did not. A tenant's unreadable object does not count, since the
/// webhook does without that too.
fn unseen_part(evaluator: Evaluator<'_>, config: &ConfigChoice) -> Option<String> {
    let cluster = evaluator.cluster;
    let unlisted = cluster.sync_errors().map(|(kind, _)| kind);
    let unreadable = cluster
        .unreadable()
        .map(|key| key.kind)
        .filter(|kind| !kind.is_namespaced());
    let has_pools = !evaluator.config.pools.is_empty() || cluster.objects.pools().next().is_some();
    if let Some(kind) = unlisted.chain(unreadable).find(|kind| !kind.only_advises()) {
        Some(format!("berth could not read all the {}", kind.resource()))
    } else if cluster.nodes.all().is_empty() && !has_pools {
        Some("the cluster has no nodes and no known pools".into())
    } else if config.is_guessed() {
        Some("the configuration of the cluster's berth could not be read".into())
    } else if evaluator.config.placements.is_empty() && has_placed_namespace(cluster) {
        Some(
            "namespaces name placements, and the configuration has none; give --config FILE".into(),
        )
    } else {
        None
    }
}

fn has_placed_namespace(cluster: &Cluster) -> bool {
    let names = cluster
        .objects
        .of_kind(Kind::Namespace)
        .map(|(key, _)| &key.name);
    let mut labels = names.map(|name| cluster.objects.namespace_labels(name));
    labels.any(|labels| labels.contains_key(Annotation::Placement.key()))
}

fn unchecked_workload(results: &[CheckResult]) -> Option<String> {
    let mut results = results.iter();
    let costly = results.find(|result| result.decision.dropped == Some(Dropped::Verdict))?;
    Some(format!(
        "{} takes more work than berth's limit allows",
        short_title(&costly.workload)
    ))
}

fn require_node(cluster: &Cluster, name: &str) -> anyhow::Result<()> {
    let nodes = &cluster.nodes;
    if nodes.id(name).is_none() {
        let nearest = text::nearest(name, nodes.names(nodes.all()).map(Name::as_str));
        bail!(
            "--node: no node is named {name}{}",
            text::did_you_mean(nearest)
        );
    }
    Ok(())
}
