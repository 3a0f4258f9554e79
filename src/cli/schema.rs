//! `berth schema`, which prints the JSON schema of the configuration file.

use clap::Args;

use super::{ExitStatus, print};
use crate::config;

/// Print the JSON schema of the configuration, for your editor
#[derive(Args)]
#[command(after_help = "Example:\n  berth schema > berth.schema.json")]
pub struct SchemaCommand {}

impl SchemaCommand {
    pub(super) fn run() -> anyhow::Result<ExitStatus> {
        let schema = config::json_schema().to_value();
        print(|out| writeln!(out, "{schema:#}"))?;
        Ok(ExitStatus::Success)
    }
}
