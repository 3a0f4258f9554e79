//! The command line: one file for each command, with its flags and a few calls.
//!
//! This file parses the arguments, reads the configuration, runs the command, and turns its result
//! into an [`ExitStatus`]. `load` gets the commands their input, `render` formats their results,
//! and `output` writes them to standard output. `help` groups the commands.

mod audit;
mod check;
mod completion;
mod help;
mod outage;
mod output;
mod plan;
mod price;
mod rank;
mod report;
mod rewrite;
mod schema;
mod serve;
mod snapshot;

use std::{env, fmt::Display, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::{OutputFormat, print, print_styled, print_verbatim};
use crate::{
    audit::IncompleteView,
    load::{FileProblems, inputs},
    render::{audit::incomplete_view, print_error},
};

/// Pod placement from annotations, checked against the cluster before it is too late.
#[derive(Parser)]
#[command(
    name = "berth",
    version,
    after_help = "Exit status: 0 nothing to object to; 1 something is denied, does not fit or \
                  goes down, or the audit has findings; 2 berth could not do its job."
)]
struct Cli {
    /// berth's configuration file; without it, a command that reads a cluster takes that of its berth
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Audit(audit::AuditCommand),
    Check(check::CheckCommand),
    Completion(completion::CompletionCommand),
    Outage(outage::OutageCommand),
    Plan(plan::PlanCommand),
    Price(price::PriceCommand),
    Rank(rank::RankCommand),
    Report(report::ReportCommand),
    Rewrite(rewrite::RewriteCommand),
    Schema(schema::SchemaCommand),
    Serve(serve::ServeCommand),
    Snapshot(snapshot::SnapshotCommand),
}

/// How a command ended.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ExitStatus {
    #[default]
    Success = 0,
    /// Something is denied, does not fit or goes down, or the audit has findings.
    Findings = 1,
    /// berth could not do its whole job.
    Error = 2,
}

impl ExitStatus {
    fn findings_if(has_findings: bool) -> Self {
        if has_findings {
            Self::Findings
        } else {
            Self::Success
        }
    }

    /// With an incomplete view, finding nothing is no success.
    fn unless_blind(self, unseen: &[IncompleteView]) -> Self {
        match unseen.first() {
            Some(missing) if self == Self::Success => fail(format_args!(
                "the answer is incomplete: {}",
                incomplete_view(missing)
            )),
            _ => self,
        }
    }

    /// An error in a file outweighs whatever the other files gave.
    fn or_error_in(self, problems: &FileProblems) -> Self {
        if problems.has_errors() {
            Self::Error
        } else {
            self
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let cli = Cli::parse_or_exit();
    let status = match cli.run() {
        Ok(status) => status,
        Err(error) => fail(format_args!("{error:#}")),
    };
    ExitCode::from(status as u8)
}

impl Cli {
    fn parse_or_exit() -> Self {
        let program = PathBuf::from(env::args_os().next().unwrap_or_default());
        let name_in_help = if program.ends_with("kubectl-berth") {
            "kubectl berth"
        } else {
            "berth"
        };
        let command = help::with_groups(Self::command().bin_name(name_in_help));
        let matches = command.get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    fn run(self) -> anyhow::Result<ExitStatus> {
        let file = self.config.as_deref();
        let config = file.map(inputs::config).transpose()?;
        match self.command {
            Command::Audit(audit) => audit.run(config),
            Command::Check(check) => check.run(config),
            Command::Completion(completion) => completion.run(),
            Command::Outage(outage) => outage.run(config),
            Command::Plan(plan) => plan.run(config),
            Command::Price(price) => price.run(config),
            Command::Rank(rank) => rank.run(config),
            Command::Report(report) => report.run(config),
            Command::Rewrite(rewrite) => rewrite.run(&config.unwrap_or_default()),
            Command::Schema(_) => schema::SchemaCommand::run(),
            Command::Serve(serve) => serve.run(config.unwrap_or_default(), self.config),
            Command::Snapshot(snapshot) => snapshot.run(config),
        }
    }
}

/// Reports an error that keeps the command from doing its whole job.
fn fail(error: impl Display) -> ExitStatus {
    print_error(error);
    ExitStatus::Error
}
