//! Workloads of every judged kind.

use super::{DecodeError, decode, metadata::Metadata, non_empty, pod::Pod};
use crate::model::{self, Name, WorkloadKind};

shapes! {
    struct Workload {
        metadata: Metadata,
        spec: Spec,
    }

    /// The union of the built-in kinds' specs.
    struct Spec {
        template: Pod,
        replicas: usize,
        suspend: bool,
        parallelism: usize,
        completions: usize,
        completion_mode: Name,
        job_template: Box<Workload>,
        ordinals: Ordinals,
    }

    struct Ordinals {
        start: usize,
    }
}

pub fn workload(kind: WorkloadKind, json: &str, namespace: &str) -> Result<model::Workload, DecodeError> {
    let (metadata, mut spec) = if kind == WorkloadKind::Pod {
        let Pod { metadata, spec } = decode(json)?;
        (metadata, Spec { template: Some(Pod { metadata: None, spec }), ..Spec::default() })
    } else {
        let Workload { metadata, spec } = decode(json)?;
        (metadata, spec.unwrap_or_default())
    };
    let metadata = metadata.unwrap_or_default();
    let display_name = non_empty(metadata.name.clone()).or_else(|| metadata.generate_name.clone()).unwrap_or_default();
    let metadata = metadata.in_namespace(namespace);

    let mut suspended = spec.suspend == Some(true);
    if kind == WorkloadKind::CronJob {
        spec = spec.job_template.and_then(|job| job.spec).unwrap_or_default();
        suspended |= spec.suspend == Some(true);
    }
    let Some(Pod { metadata: pod_metadata, spec: Some(pod_spec) }) = spec.template else {
        return Err(DecodeError::new(kind.template_path().field("spec"), "it is missing; check its indentation"));
    };
    let pod_metadata = if kind == WorkloadKind::Pod {
        metadata.clone()
    } else {
        // A controller takes only the labels and annotations from its template.
        let model::Metadata { labels, annotations, .. } = pod_metadata.unwrap_or_default().in_namespace("");
        model::Metadata { labels, annotations, namespace: metadata.namespace.clone(), ..model::Metadata::default() }
    };
    let (replicas, first_ordinal) = match kind {
        WorkloadKind::Job | WorkloadKind::CronJob => (
            spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(usize::MAX)),
            spec.completion_mode.is_some_and(|mode| mode == "Indexed").then_some(0),
        ),
        WorkloadKind::StatefulSet => {
            (spec.replicas.unwrap_or(1), Some(spec.ordinals.and_then(|ordinals| ordinals.start).unwrap_or(0)))
        }
        _ => (spec.replicas.unwrap_or(1), None),
    };
    let template = model::Pod { metadata: pod_metadata, spec: pod_spec.into() };
    Ok(model::Workload { kind, metadata, display_name, template, replicas, suspended, first_ordinal })
}
