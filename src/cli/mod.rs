//! The command line: one file a command, and the exit statuses.

mod audit;
mod check;
mod evict;
mod inputs;
mod price;
mod rank;
mod rewrite;
mod serve;
mod snapshot;
mod source;
mod workloads;

use std::{
    fmt::Display,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Parser, Subcommand, ValueEnum};

#[cfg(feature = "internals")]
pub use self::source::read_files;
use crate::text;

/// Pod placement from annotations, checked against the cluster before it is too late.
#[derive(Parser)]
#[command(
    name = "berth",
    version,
    after_help = "Exit status: 0 nothing to object to; 1 something is denied, or the audit has findings; 2 berth could not do its job."
)]
struct Cli {
    /// berth's configuration file
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Audit(audit::Audit),
    Check(check::Check),
    Price(price::Price),
    Rank(rank::Rank),
    Rewrite(rewrite::Rewrite),
    Serve(serve::Serve),
    Snapshot(snapshot::Snapshot),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Clean = 0,
    Objected = 1,
    Failed = 2,
}

impl Status {
    fn objected_if(objects: bool) -> Self {
        if objects { Self::Objected } else { Self::Clean }
    }
}

/// For the commands that print results.
#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run() -> ExitCode {
    let Cli { config: config_file, command } = Cli::parse();
    // It fails only if one is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let status = inputs::config(config_file.as_deref()).and_then(|config| match command {
        Command::Audit(audit) => audit.run(&config),
        Command::Check(check) => check.run(&config),
        Command::Price(price) => price.run(&config),
        Command::Rank(rank) => rank.run(&config),
        Command::Rewrite(rewrite) => rewrite.run(&config),
        Command::Serve(serve) => serve.run(config, config_file),
        Command::Snapshot(snapshot) => snapshot.run(&config),
    });
    ExitCode::from(status.unwrap_or_else(|error| fail(format_args!("{error:#}"))) as u8)
}

/// Reports an error that keeps the command from doing its whole job.
fn fail(error: impl Display) -> Status {
    tell("error", error);
    Status::Failed
}

fn tell(severity: &str, message: impl Display) {
    // With standard error gone, there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{severity}: {}", text::one_line(&message.to_string()));
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}
