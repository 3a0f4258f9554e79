//! `berth plan`.

use clap::Args;

use super::{ExitStatus, OutputFormat, price::ProviderFlag, print, print_styled};
use crate::{
    audit::IncompleteView,
    config::Config,
    load::{ClusterFlags, FileProblems, TargetFlags, WorkloadLoader},
    model::{Kind, ViewDetail},
    plan,
    render::{ProgressLine, plan as render},
};

/// Tell whether the workloads fit together, and which nodes to add
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    berth plan -f release/\n  \
    helm template shop ./chart | berth plan -f - -n shop")]
pub struct PlanCommand {
    #[command(flatten)]
    targets: TargetFlags,

    #[command(flatten)]
    provider: ProviderFlag,

    /// Exit with 1 for a warning too, such as a rollout with no room to surge
    #[arg(long)]
    warnings_as_errors: bool,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,

    #[command(flatten)]
    cluster: ClusterFlags,
}

impl PlanCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        self.targets.require_workloads()?;
        let cluster = self.cluster.open(config, ViewDetail::PodInfo)?;
        let loader = WorkloadLoader {
            targets: &self.targets,
            cluster: &cluster,
            // The scores read the selectors.
            extra_kinds: &[Kind::SELECTORS.as_slice(), &[Kind::Node]].concat(),
        };
        let mut problems = FileProblems::default();
        let plan = loader.evaluate(&mut problems, |evaluator, loaded| {
            let workloads = loaded.into_iter().map(|loaded| loaded.workload).collect();
            let mut line = ProgressLine::new("Placing workloads");
            let pricer = self.provider.pricer(evaluator.config);
            Ok(plan::run(
                evaluator,
                workloads,
                pricer,
                &mut |done, total| line.show(done, total),
            ))
        })?;
        // A plan of only some of the workloads would look like the answer for all.
        let Some(plan) = plan.filter(|_| !problems.has_errors()) else {
            return Ok(ExitStatus::Error);
        };
        match self.output {
            OutputFormat::Text => print_styled(|out| render::text(out, &plan))?,
            OutputFormat::Json => print(|out| render::json(out, &plan))?,
        }
        let has_warnings = plan
            .results
            .iter()
            .any(|result| !result.warnings.is_empty());
        let objects = !plan.needs_only_pools() || (self.warnings_as_errors && has_warnings);
        // Without the nodes, that nothing fits is no finding.
        let has_nodes = !plan.unseen.contains(&IncompleteView::NotListed(Kind::Node));
        Ok(ExitStatus::findings_if(objects && has_nodes).unless_blind(&plan.unseen))
    }
}
