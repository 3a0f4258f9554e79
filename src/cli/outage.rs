//! `berth outage`.

use std::path::PathBuf;

use clap::Args;

use super::{
    ExitStatus, OutputFormat, audit::audited_kinds, price::ProviderFlag, print, print_styled,
};
use crate::{
    config::Config,
    load::{ClusterFlags, FileProblems, TargetFlags, WorkloadLoader},
    model::ViewDetail,
    outage::{self, OutageOptions, OutageReport},
    render::{ProgressLine, outage as render},
};

/// Tell what each zone, rack or host would take down with it
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    berth outage --level zone\n  \
    berth outage --level karpenter.sh/capacity-type\n  \
    berth outage -f release/ -n shop --warnings-as-errors")]
pub struct OutageCommand {
    /// A level, such as zone, or the key of any node label; repeat for more; without it, every level
    #[arg(long = "level", value_name = "LEVEL")]
    levels: Vec<String>,

    /// First place the workloads of a file or folder, or - for standard input; repeat for more
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Only this namespace's workloads; it is also that of objects in files that name none
    #[arg(short, long)]
    namespace: Option<String>,

    /// Those of every namespace, as by default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Exit with 1 for any workload that is listed, and not only for one with several pods that goes down
    #[arg(long)]
    warnings_as_errors: bool,

    #[command(flatten)]
    provider: ProviderFlag,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,

    #[command(flatten)]
    cluster: ClusterFlags,
}

impl OutageCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        let cluster = self.cluster.open(config, ViewDetail::Records)?;
        let loader = WorkloadLoader {
            targets: &TargetFlags::of_files(self.files.clone(), self.namespace.clone()),
            cluster: &cluster,
            extra_kinds: &audited_kinds(),
        };
        let mut problems = FileProblems::default();
        let report = loader.evaluate(&mut problems, |evaluator, loaded| {
            let options = OutageOptions {
                levels: &self.levels,
                workloads: loaded.into_iter().map(|loaded| loaded.workload).collect(),
                namespace: self.namespace.as_deref(),
                pricer: self.provider.pricer(evaluator.config),
            };
            let mut line = ProgressLine::new("Trying outages");
            outage::run(evaluator, options, &mut |done, total| {
                line.show(done, total);
            })
            .map_err(anyhow::Error::msg)
        })?;
        // An answer for only some of the workloads would look like the answer for all.
        let Some(report) = report.filter(|_| !problems.has_errors()) else {
            return Ok(ExitStatus::Error);
        };
        match self.output {
            OutputFormat::Text => print_styled(|out| render::text(out, &report))?,
            OutputFormat::Json => print(|out| render::json(out, &report))?,
        }
        Ok(ExitStatus::findings_if(self.objects_to(&report)).unless_blind(&report.unseen))
    }

    /// Replicas that were never placed were never put to the test, so they cannot pass it.
    fn objects_to(&self, report: &OutageReport) -> bool {
        report.applied.iter().any(|applied| {
            !applied.fits() || (self.warnings_as_errors && !applied.warnings.is_empty())
        }) || report
            .impacts()
            .any(|impact| self.warnings_as_errors || report.goes_down_despite_replicas(impact))
    }
}
