//! `berth report`.

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use clap::Args;

use super::{ExitStatus, audit::audited_kinds, price::ProviderFlag, print};
use crate::{
    cluster,
    config::Config,
    load::ClusterFlags,
    model::ViewDetail,
    render::{Printable, ProgressLine, report as render},
    report::{self, Report, ReportOptions},
};

/// Write one HTML page with the nodes, outages, findings and cost
#[derive(Args)]
#[command(after_help = "Example:\n  berth report -o report.html")]
pub struct ReportCommand {
    /// The file to write, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    provider: ProviderFlag,

    #[command(flatten)]
    cluster: ClusterFlags,
}

impl ReportCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        if self.output.is_none() && io::stdout().is_terminal() {
            bail!("the report is a page for a browser; give -o report.html, or redirect it");
        }
        let report = self.make_report(config)?;
        match self.output.as_deref().filter(|path| *path != "-") {
            Some(path) => write_file(path, &report)
                .with_context(|| format!("cannot write {}", path.display()))?,
            None => print(|out| render::html(out, &report))?,
        }
        Ok(ExitStatus::Success.unless_blind(&report.outages.unseen))
    }

    fn make_report(&self, config: Option<Config>) -> anyhow::Result<Report> {
        let loader = self.cluster.open(config, ViewDetail::Records)?;
        let cluster = loader.load(&audited_kinds())?;
        let config = loader.config.get();
        let options = ReportOptions {
            config,
            pricer: self.provider.pricer(config),
            own_namespace: loader.own_namespace(),
            now: cluster::now(),
        };
        let mut line = ProgressLine::new("Trying outages");
        report::run(options, cluster, &mut |done, total| line.show(done, total))
            .map_err(anyhow::Error::msg)
    }
}

fn write_file(path: &Path, report: &Report) -> io::Result<()> {
    let mut page = Printable(Vec::new());
    render::html(&mut page, report)?;
    fs::write(path, page.0)
}
