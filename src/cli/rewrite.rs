//! `berth rewrite`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::ensure;
use clap::Args;

use super::{ExitStatus, print, print_verbatim};
use crate::{
    config::Config,
    load::VersionFlag,
    model::KubeVersion,
    rewrite::{ManifestFormat, RewriteOutcome, rewrite_files},
};

/// Print the manifests with their annotations written out as affinity
#[derive(Args)]
#[command(after_help = "Example:\n  berth rewrite -f web.yaml | kubectl apply -f -")]
pub struct RewriteCommand {
    /// A file or folder of YAML or JSON; repeat for more. Without it, standard input is read
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Read subfolders too, as is always done
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,

    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,

    /// How to print the manifests; json gives a v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ManifestFormat,

    #[command(flatten)]
    version: VersionFlag,
}

impl RewriteCommand {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<ExitStatus> {
        let mut files = self.files;
        if files.is_empty() {
            ensure!(
                !io::stdin().is_terminal(),
                "give -f FILE, or pipe manifests in"
            );
            files.push("-".into());
        }
        let version = self.version.kube_version.unwrap_or(KubeVersion::ASSUMED);
        let manifests = match rewrite_files(&files, &self.namespace, self.output, version, config)?
        {
            RewriteOutcome::Rewritten(manifests) => manifests,
            RewriteOutcome::BrokenAnnotation => return Ok(ExitStatus::Findings),
            RewriteOutcome::InvalidFile => return Ok(ExitStatus::Error),
        };
        match self.output {
            ManifestFormat::Yaml => print_verbatim(&manifests)?,
            ManifestFormat::Json => print(|out| out.write_all(manifests.as_bytes()))?,
        }
        Ok(ExitStatus::Success)
    }
}
