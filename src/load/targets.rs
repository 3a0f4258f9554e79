//! Which workloads a command is about: those in files, or those in the cluster, named as for
//! `kubectl get`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::Args;

use super::{ClusterSource, FileProblems, stored};
use crate::{
    annotation,
    config::Config,
    manifest::{self, FileError, Source, SourceOrigin},
    model::{LabelSelector, Name, Workload},
};

/// The arguments and flags that name workloads.
#[derive(Args)]
pub struct TargetFlags {
    /// Workloads in the cluster, as in deploy/web, deploy web or deploy,sts; or manifest files
    #[arg(value_name = "TYPE/NAME")]
    arguments: Vec<String>,

    /// A file or folder of YAML or JSON, or - for standard input; repeat for more
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Read subfolders too, as is always done
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,

    /// The namespace to look in, and that of objects in files that name none
    #[arg(short, long)]
    namespace: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Only workloads that have these labels, or whose pods do, as in app=web
    #[arg(short = 'l', long, value_parser = annotation::plain_selector)]
    selector: Option<LabelSelector>,
}

impl TargetFlags {
    /// For a command that takes workloads from files only. With no file, it names none.
    pub fn of_files(files: Vec<PathBuf>, namespace: Option<String>) -> Self {
        Self {
            arguments: Vec::new(),
            recursive: false,
            namespace: namespace.filter(|_| !files.is_empty()),
            files,
            all_namespaces: false,
            selector: None,
        }
    }

    /// Whether any file is named, with `-f` or as an argument.
    pub fn has_files(&self) -> bool {
        !self.files.is_empty() || self.arguments.iter().any(|argument| is_file(argument))
    }

    /// Fails if the flags name no workload, for a command that has nothing to do without one.
    pub fn require_workloads(&self) -> anyhow::Result<()> {
        ensure!(
            self.names_workloads(),
            "name some workloads: -f FILE, deploy/NAME, or -A for all in the cluster"
        );
        Ok(())
    }

    pub(super) fn names_workloads(&self) -> bool {
        !self.arguments.is_empty() || !self.files.is_empty() || self.implies_all()
    }

    /// With neither files nor types, a flag that says where to look asks for every workload there.
    fn implies_all(&self) -> bool {
        let says_where = self.all_namespaces || self.namespace.is_some() || self.selector.is_some();
        says_where && self.arguments.is_empty() && self.files.is_empty()
    }

    /// The namespace to look in, and that of objects in files that name none.
    pub(super) fn namespace<'a>(&'a self, source: &'a ClusterSource<'_>) -> &'a str {
        self.namespace
            .as_deref()
            .unwrap_or(source.default_namespace())
    }

    /// Whether the command is about this workload, which [`Self::read`] returned.
    pub(super) fn selects(&self, workload: &Workload) -> bool {
        let takes_all = self.implies_all() || self.arguments.iter().any(|word| word == stored::ALL);
        // Among all workloads, a controller stands for the pods and the ReplicaSets that it owns.
        if takes_all && workload.metadata.controller.is_some() {
            return false;
        }
        match &self.selector {
            Some(selector) => matches_own_or_pod_labels(selector, workload),
            None => true,
        }
    }

    /// The manifests: first the files, and then the objects that are stored in the cluster.
    pub(super) fn read(
        &self,
        source: &ClusterSource<'_>,
        config: &Config,
        problems: &mut FileProblems,
    ) -> anyhow::Result<Vec<Source>> {
        let mut manifests = problems.readable_sources(Source::all(&self.files));
        let mut resources = Vec::new();
        for argument in &self.arguments {
            if is_file(argument) {
                manifests.extend(problems.ok(read_argument(argument)));
            } else {
                resources.push(argument.as_str());
            }
        }
        if self.implies_all() {
            resources.push(stored::ALL);
        }

        let namespace = if self.all_namespaces {
            None
        } else {
            Some(self.namespace(source))
        };
        let queries = stored::parse_queries(&resources, namespace, config)?;
        manifests.extend(stored::fetch(&queries, source, problems)?);
        Ok(manifests)
    }
}

fn is_file(argument: &str) -> bool {
    manifest::is_manifest(Path::new(argument))
}

/// A commit hook or `xargs` passes files as arguments, and not each need be a manifest.
fn read_argument(file: &str) -> Result<Source, FileError> {
    Ok(Source::read(Path::new(file))?.with_origin(SourceOrigin::Found))
}

/// A key is looked up on the workload first, and then on its pod template.
fn matches_own_or_pod_labels(selector: &LabelSelector, workload: &Workload) -> bool {
    let own_labels = &workload.metadata.labels;
    let pod_labels = &workload.template.metadata.labels;
    selector.requirements().iter().all(|requirement| {
        let key = &requirement.key;
        let value = own_labels.get(key).or(pod_labels.get(key));
        requirement.matches_value(value.map(Name::as_str))
    })
}
