//! `berth price`.

use clap::{Args, ValueEnum};

use super::{ExitStatus, OutputFormat, print};
use crate::{
    config::Config,
    decide::Evaluator,
    load::{
        ClusterFlags, ClusterLoader, ClusterSource, FileProblems, LoadedWorkload, TargetFlags,
        WorkloadLoader, workloads,
    },
    model::{Kind, ViewDetail},
    price::{PRICE_LISTS, Pricer, Provider},
    render::{
        price::{self as render, PriceReport, PricedNode, PricedWorkload},
        print_error, print_warning,
    },
};

const MAX_HOURS: f64 = 1e7;

/// Tell what the nodes cost, and the workloads in any files
#[derive(Args)]
#[command(after_help = "Example:\n  berth price -f web.yaml --hours 8")]
pub struct PriceCommand {
    #[command(flatten)]
    targets: TargetFlags,

    /// Also give the price for this many hours
    #[arg(long, value_name = "N", value_parser = parse_hours, allow_negative_numbers = true)]
    hours: Option<f64>,

    #[command(flatten)]
    provider: ProviderFlag,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,

    #[command(flatten)]
    cluster: ClusterFlags,
}

/// `--provider`, which `rank` has too.
#[derive(Args)]
pub struct ProviderFlag {
    /// Whose list prices to use, in place of what each node says
    #[arg(long)]
    provider: Option<ProviderName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProviderName {
    Gce,
    Aws,
    Azure,
}

fn parse_hours(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(hours) if hours > 0.0 && hours <= MAX_HOURS => Ok(hours),
        _ => Err("write a number above 0 and up to 10000000, such as 8 or 0.5"),
    }
}

impl ProviderFlag {
    /// A pricer with the configured prices and the built-in lists.
    pub fn pricer<'a>(&self, config: &'a Config) -> Pricer<'a> {
        let provider = self.provider.map(|name| match name {
            ProviderName::Gce => Provider::Gce,
            ProviderName::Aws => Provider::Aws,
            ProviderName::Azure => Provider::Azure,
        });
        Pricer {
            lists: &PRICE_LISTS,
            configured: &config.prices,
            provider,
        }
    }
}

impl PriceCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        let loader = WorkloadLoader {
            targets: &self.targets,
            cluster: &self.open_cluster(config)?,
            extra_kinds: &[Kind::Node],
        };
        let mut problems = FileProblems::default();
        let status = loader.evaluate(&mut problems, |evaluator, workloads| {
            self.print_prices(evaluator, workloads)
        })?;
        Ok(status.unwrap_or_default().or_error_in(&problems))
    }

    /// With prices by the resource, files can be priced even where there is no kubeconfig.
    fn open_cluster(&self, config: Option<Config>) -> anyhow::Result<ClusterLoader<'_>> {
        let has_resource_prices = matches!(self.provider.provider, Some(ProviderName::Gce))
            || config
                .iter()
                .any(|config| !config.prices.resources.is_empty());
        let is_cluster_optional =
            has_resource_prices && self.targets.has_files() && !self.cluster.names_live_cluster();
        let source = match self.cluster.source() {
            Err(error) if is_cluster_optional => {
                print_warning(format_args!(
                    "pricing the workloads without a cluster: {error}"
                ));
                ClusterSource::Files(&[])
            }
            source => source?,
        };
        self.cluster
            .open_source(source, config, ViewDetail::PodInfo)
    }

    fn print_prices(
        &self,
        evaluator: Evaluator<'_>,
        workloads: Vec<LoadedWorkload<'_>>,
    ) -> anyhow::Result<ExitStatus> {
        let pricer = self.provider.pricer(evaluator.config);
        let mut report = PriceReport {
            nodes: Vec::new(),
            workloads: Vec::new(),
            hours: self.hours,
            lists: pricer.lists,
        };
        let nodes = &evaluator.cluster.nodes;
        for id in nodes.sorted_by_name(nodes.all()) {
            let node = nodes.get(id);
            let price = pricer.node(node);
            report.nodes.push(PricedNode { node, price });
        }
        let mut status = ExitStatus::Success;
        for LoadedWorkload { workload, item } in workloads {
            match evaluator.cost(&workload, pricer) {
                Ok(cost) => report.workloads.push(PricedWorkload { workload, cost }),
                Err(broken) => {
                    let broken = broken.with_field_prefix(&workload.template_path());
                    let line = workloads::describe(&workload, &item, &broken);
                    if workload.is_enforced() {
                        print_error(line);
                        status = ExitStatus::Findings;
                    } else {
                        print_warning(line);
                    }
                }
            }
        }
        print(|out| match self.output {
            OutputFormat::Text => render::text(out, &report),
            OutputFormat::Json => render::json(out, &report),
        })?;
        Ok(status)
    }
}
