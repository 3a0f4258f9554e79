//! `berth price`.

use clap::{Args, ValueEnum};

use super::{ExitStatus, OutputFormat, print};
use crate::{
    config::Config,
    load::{ClusterFlags, ClusterLoader, remarks::Remarks, targets::Targets, workloads},
    model::Kind,
    price::{PRICE_LISTS, Pricer, Provider},
    render::{price::Bill, print_warning},
};

/// Tell what the nodes cost, and the workloads in any files
#[derive(Args)]
#[command(after_help = "Example:\n  berth price -f web.yaml --hours 8")]
pub struct Price {
    #[command(flatten)]
    targets: Targets,

    /// Also give the price for this many hours
    #[arg(long, value_name = "N", value_parser = hours, allow_negative_numbers = true)]
    hours: Option<f64>,

    #[command(flatten)]
    provider: ProviderFlag,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
pub struct ProviderFlag {
    /// Whose list prices to use, in place of what each node says
    #[arg(long)]
    provider: Option<Cloud>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Cloud {
    Gce,
    Aws,
    Azure,
}

fn hours(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|hours| *hours > 0.0 && *hours <= 1e7)
        .ok_or("write a number above 0 and up to 10000000, such as 8 or 0.5")
}

impl ProviderFlag {
    pub fn pricer<'a>(&self, config: &'a Config) -> Pricer<'a> {
        let provider = self.provider.map(|cloud| match cloud {
            Cloud::Gce => Provider::Gce,
            Cloud::Aws => Provider::Aws,
            Cloud::Azure => Provider::Azure,
        });
        Pricer {
            lists: &PRICE_LISTS,
            own: &config.prices,
            provider,
        }
    }
}

impl Price {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<ExitStatus> {
        let pricer = self.provider.pricer(config);
        let has_rates =
            pricer.provider == Some(Provider::Gce) || !config.prices.resources.is_empty();
        let source = match self.cluster.open() {
            Err(error) if has_rates && self.targets.has_files() && !self.cluster.is_chosen() => {
                print_warning(format_args!(
                    "pricing the workloads without a cluster: {error}"
                ));
                ClusterLoader::without_cluster()
            }
            source => source?,
        };
        workloads::evaluate(
            &self.targets,
            &source,
            &[Kind::Node],
            config,
            &mut Remarks::default(),
            |evaluator, workloads| {
                let (nodes, mut status) = (&evaluator.cluster.nodes, ExitStatus::Success);
                let nodes = nodes
                    .in_order(nodes.all())
                    .map(|id| (nodes.get(id), pricer.node(nodes.get(id))))
                    .collect();
                let mut bill = Bill {
                    nodes,
                    workloads: Vec::new(),
                    hours: self.hours,
                    lists: pricer.lists,
                };
                for (workload, item) in workloads {
                    match evaluator.cost(&workload, pricer) {
                        Ok(cost) => bill.workloads.push((workload, cost)),
                        Err(broken) => status = workloads::refuse(&workload, &item, broken),
                    }
                }
                print(|out| match self.output {
                    OutputFormat::Text => bill.text(out),
                    OutputFormat::Json => bill.json(out),
                })?;
                Ok(status)
            },
        )
    }
}
