//! The command line: one file a command, and the exit statuses.

mod audit;
mod check;
mod completion;
mod price;
mod rank;
mod rewrite;
mod schema;
mod serve;
mod snapshot;

use std::{
    fmt::Display,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::{
    load::{ExitStatus, inputs},
    render::{Printable, print_error},
};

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
    Completion(completion::Completion),
    Price(price::Price),
    Rank(rank::Rank),
    Rewrite(rewrite::Rewrite),
    Schema(schema::Schema),
    Serve(serve::Serve),
    Snapshot(snapshot::Snapshot),
}

/// For the commands that print results.
#[derive(Clone, Copy, ValueEnum)]
enum OutputFormat {
    Text,
    Json,
}

pub fn run() -> ExitCode {
    let is_plugin = std::env::args_os()
        .next()
        .is_some_and(|program| PathBuf::from(program).ends_with("kubectl-berth"));
    let matches = Cli::command()
        .bin_name(if is_plugin { "kubectl berth" } else { "berth" })
        .get_matches();
    let Cli {
        config: config_file,
        command,
    } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // It fails only if one is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let status = inputs::config(config_file.as_deref()).and_then(|config| match command {
        Command::Audit(audit) => audit.run(&config),
        Command::Check(check) => check.run(&config),
        Command::Completion(completion) => completion.run(),
        Command::Schema(_) => schema::Schema::run(),
        Command::Price(price) => price.run(&config),
        Command::Rank(rank) => rank.run(&config),
        Command::Rewrite(rewrite) => rewrite.run(&config),
        Command::Serve(serve) => serve.run(config, config_file),
        Command::Snapshot(snapshot) => snapshot.run(&config),
    });
    ExitCode::from(status.unwrap_or_else(|error| fail(format_args!("{error:#}"))) as u8)
}

/// Reports an error that keeps the command from doing its whole job.
fn fail(error: impl Display) -> ExitStatus {
    print_error(error);
    ExitStatus::Error
}

/// The escaping is here, so that no format can forget it.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    print_to(io::stdout().lock(), |out| write(&mut Printable(out)))
}

/// For a user's own file, whose bytes must stay as they are.
fn print_verbatim(text: &str) -> anyhow::Result<()> {
    print_to(io::stdout().lock(), |out| out.write_all(text.as_bytes()))
}

/// For results. Their colour is taken out again, unless they go to a terminal and `NO_COLOR` is not set.
fn print_styled(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    print_to(anstream::stdout().lock(), write)
}

/// A reader that has had enough, such as `head`, is no error.
fn print_to(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(out);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}
