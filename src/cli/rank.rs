//! `berth rank`.

use clap::{Args, ValueEnum};

use super::{ExitStatus, OutputFormat, check, price::ProviderFlag, print, print_styled};
use crate::{
    config::Config,
    decide::Scoring,
    load::{ClusterFlags, remarks::Remarks, targets::Targets, workloads},
    model::Kind,
    render::{rank as render, rank::RankedWorkload},
};

/// List the nodes that each workload fits, best first, and show where its replicas would land
#[derive(Args)]
#[command(after_help = "Example:\n  berth rank -f web.yaml --scoring price")]
pub struct Rank {
    #[command(flatten)]
    targets: Targets,

    /// What makes a node better
    #[arg(long, default_value = "scheduler")]
    scoring: Scheme,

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
enum Scheme {
    /// kube-scheduler's own total
    Scheduler,
    /// Least requested, balanced allocation and selector spreading
    Classic,
    /// The cheapest first, pools too
    Price,
}

impl Rank {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<ExitStatus> {
        self.targets.require_some()?;
        let scoring = match self.scoring {
            Scheme::Scheduler => Scoring::Scheduler,
            Scheme::Classic => Scoring::Classic,
            Scheme::Price => Scoring::Price(self.provider.pricer(config)),
        };
        workloads::evaluate(
            &self.targets,
            &self.cluster.open()?,
            &Kind::SELECTORS,
            config,
            &mut Remarks::default(),
            |evaluator, workloads| {
                let rank = |(workload, item)| {
                    let (ranking, landing) = (
                        evaluator.rank(&workload, scoring),
                        evaluator.land(&workload),
                    );
                    let landing = landing
                        .into_iter()
                        .map(|node| evaluator.cluster.nodes.get(node))
                        .collect();
                    RankedWorkload {
                        checked: check::check(evaluator, workload, &item),
                        ranking,
                        landing,
                    }
                };
                let results: Vec<_> = workloads.into_iter().map(rank).collect();
                match self.output {
                    OutputFormat::Text => {
                        print_styled(|out| render::text(out, &results, &config.topology, self.top))
                    }
                    OutputFormat::Json => print(|out| render::json(out, &results)),
                }?;
                Ok(ExitStatus::findings_if(
                    results
                        .iter()
                        .any(|result| result.checked.decision.is_denied()),
                ))
            },
        )
    }
}
