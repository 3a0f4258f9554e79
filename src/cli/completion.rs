//! `berth completion`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, ExitStatus, print};

/// Print a script that completes commands and flags in your shell
#[derive(Args)]
#[command(after_help = "Example:\n  source <(berth completion bash)")]
pub struct CompletionCommand {
    shell: Shell,
}

impl CompletionCommand {
    pub(super) fn run(self) -> anyhow::Result<ExitStatus> {
        // The generator panics if it cannot write, so it writes to memory first.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "berth", &mut script);
        print(|out| out.write_all(&script))?;
        Ok(ExitStatus::Success)
    }
}
