//! From flags to a view of the cluster and the workloads.

pub mod evictor;
pub mod inputs;
pub mod policy;
pub mod remarks;
pub mod source;
pub mod targets;
pub mod workloads;

pub use self::source::{ClusterFlags, ClusterLoader, ClusterSource, SourceFlags};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExitStatus {
    Success = 0,
    Findings = 1,
    Error = 2,
}

impl ExitStatus {
    pub fn findings_if(has_findings: bool) -> Self {
        if has_findings {
            Self::Findings
        } else {
            Self::Success
        }
    }
}
