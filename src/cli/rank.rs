//! `berth rank`.

use clap::{Args, ValueEnum};

use super::{ExitStatus, OutputFormat, price::ProviderFlag, print, print_styled};
use crate::{
    config::Config,
    decide::{Evaluator, Scoring},
    load::{ClusterFlags, FileProblems, LoadedWorkload, TargetFlags, WorkloadLoader},
    model::{Kind, ViewDetail},
    render::{
        check::CheckResult,
        rank::{self as render, RankResult},
    },
};

/// List the nodes that each workload fits, and where replicas land
#[derive(Args)]
#[command(after_help = "Example:\n  berth rank -f web.yaml --scoring price")]
pub struct RankCommand {
    #[command(flatten)]
    targets: TargetFlags,

    /// What makes a node better
    #[arg(long, default_value = "scheduler")]
    scoring: ScoringName,

    #[command(flatten)]
    provider: ProviderFlag,

    /// How many nodes to show as text; JSON has them all
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    top: usize,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ScoringName {
    /// kube-scheduler's own total
    Scheduler,
    /// Least requested, balanced allocation and selector spreading
    Classic,
    /// The cheapest first, pools too
    Price,
}

impl RankCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        self.targets.require_workloads()?;
        let cluster = self.cluster.open(config, ViewDetail::PodInfo)?;
        let loader = WorkloadLoader {
            targets: &self.targets,
            cluster: &cluster,
            extra_kinds: &Kind::SELECTORS,
        };
        let mut problems = FileProblems::default();
        let status = loader.evaluate(&mut problems, |evaluator, workloads| {
            self.print_rankings(evaluator, workloads)
        })?;
        Ok(status.unwrap_or_default().or_error_in(&problems))
    }

    fn print_rankings(
        &self,
        evaluator: Evaluator<'_>,
        workloads: Vec<LoadedWorkload<'_>>,
    ) -> anyhow::Result<ExitStatus> {
        let config = evaluator.config;
        let scoring = match self.scoring {
            ScoringName::Scheduler => Scoring::Scheduler,
            ScoringName::Classic => Scoring::Classic,
            ScoringName::Price => Scoring::Price(self.provider.pricer(config)),
        };
        let mut results = Vec::new();
        for loaded in workloads {
            results.push(rank(evaluator, loaded, scoring));
        }
        match self.output {
            OutputFormat::Text => {
                print_styled(|out| render::text(out, &results, &config.topology, self.top))?;
            }
            OutputFormat::Json => print(|out| render::json(out, &results))?,
        }
        let is_any_denied = results
            .iter()
            .any(|result| result.check.decision.is_denied());
        Ok(ExitStatus::findings_if(is_any_denied))
    }
}

fn rank<'a>(
    evaluator: Evaluator<'a>,
    loaded: LoadedWorkload<'_>,
    scoring: Scoring<'_>,
) -> RankResult<'a> {
    let LoadedWorkload { workload, item } = loaded;
    let ranking = evaluator.rank(&workload, scoring);
    let replica_nodes = evaluator
        .assign_replicas(&workload)
        .into_iter()
        .map(|id| evaluator.cluster.nodes.get(id))
        .collect();
    let decision = evaluator.decide(&workload, None);
    RankResult {
        check: CheckResult::new(workload, decision, &item),
        ranking,
        replica_nodes,
    }
}
