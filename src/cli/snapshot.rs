//! `berth snapshot`.

use clap::{Args, ValueEnum};

use super::{ExitStatus, print};
use crate::{config::Config, load::ClusterFlags, render, snapshot};

/// Print what berth reads of the cluster, for use with --cluster
#[derive(Args)]
#[command(after_help = "Example:\n  berth snapshot > cluster.json")]
pub struct SnapshotCommand {
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "json")]
    output: SnapshotFormat,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum SnapshotFormat {
    Json,
    Yaml,
}

impl SnapshotCommand {
    pub(super) fn run(self, config: Option<Config>) -> anyhow::Result<ExitStatus> {
        let items = snapshot::take(&self.cluster, config)?;
        print(|out| match self.output {
            SnapshotFormat::Json => render::snapshot::json(out, &items),
            SnapshotFormat::Yaml => render::snapshot::yaml(out, &items),
        })?;
        Ok(ExitStatus::Success)
    }
}
