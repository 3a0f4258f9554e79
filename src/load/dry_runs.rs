//! `check --dry-run=server`: asks the API server for each workload's pod, with the user's rights.

use anyhow::bail;
use tokio::runtime::Runtime;

use super::{ClusterSource, LoadedWorkload, workloads};
use crate::{
    cluster::{Api, ApiError, dry_run},
    diagnostic::{Code, Diagnostic},
    render::print_warning,
    text,
};

/// Makes dry runs against a live cluster.
pub struct DryRuns<'a> {
    api: &'a Api,
    runtime: &'a Runtime,
}

impl<'a> DryRuns<'a> {
    pub fn new(source: &'a ClusterSource<'_>) -> anyhow::Result<Self> {
        let ClusterSource::Live(api, runtime) = source else {
            bail!("--dry-run=server needs a live cluster; leave out --cluster");
        };
        Ok(Self { api, runtime })
    }

    /// Gives the workload the pod that admission makes of it. If that fails, it warns, and the
    /// workload is checked as it is written, and the result is false.
    pub fn add_pod(&self, loaded: &mut LoadedWorkload<'_>) -> bool {
        let LoadedWorkload { workload, item } = loaded;
        // A DaemonSet has another pod for each node, and a stored pod has been admitted already.
        if workload.runs_on_every_node() || workload.template.metadata.is_stored {
            return true;
        }
        match self
            .runtime
            .block_on(dry_run::admitted_pod(self.api, workload, item.json))
        {
            Ok(pod) => workload.dry_run_pod = Some(Box::new(pod)),
            Err(error) => {
                let why = match error {
                    ApiError::NotFound => "its namespace does not exist".into(),
                    other => other.to_string(),
                };
                let message = format!(
                    "the dry run of its pod failed, so it is checked as written: {}",
                    text::clip(&why, 400)
                );
                print_warning(workloads::describe(
                    workload,
                    item,
                    &Diagnostic::warning(Code::Unknown, message),
                ));
            }
        }
        workload.dry_run_pod.is_some()
    }
}
