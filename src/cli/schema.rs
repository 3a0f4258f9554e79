//! `berth schema`.

use clap::Args;

use super::{ExitStatus, print};

/// Print the JSON schema of the configuration, for your editor
#[derive(Args)]
#[command(after_help = "Example:\n  berth schema > berth.schema.json")]
pub struct Schema {}

impl Schema {
    pub(super) fn run() -> anyhow::Result<ExitStatus> {
        print(|out| out.write_all(include_bytes!("../../data/config.schema.json")))?;
        Ok(ExitStatus::Success)
    }
}
