//! The built-in workloads: a Pod, and the controllers that hold one pod template.

use serde_json::Value;

use super::{
    annotations::BERTH_PREFIX,
    claim::PersistentVolumeClaim,
    convert::non_empty,
    json::{DecodeError, decode},
    metadata::ObjectMeta,
    pod::Pod,
    scalar::bounded,
    shape::shapes,
};
use crate::{
    diagnostic::FieldPath,
    ecosystem,
    model::{self, List, Name, Surge, WorkloadKind},
};

/// The `managedBy` of a Job that runs in its own cluster.
const JOB_CONTROLLER: &str = "kubernetes.io/job-controller";

/// A Deployment's default for `maxUnavailable`.
const DEFAULT_ROLLOUT_PERCENT: usize = 25;

shapes! {
    /// A built-in controller such as a Deployment, or the `jobTemplate` of a CronJob.
    pub struct Workload {
        metadata: ObjectMeta,
        spec: Box<WorkloadSpec>,
    }

    /// The union of the built-in controllers' specs.
    pub struct WorkloadSpec {
        template: Pod,
        replicas: usize,
        suspend: bool,
        parallelism: usize,
        completions: usize,
        completion_mode: Name,
        managed_by: Name,
        job_template: Workload,
        ordinals: StatefulSetOrdinals,
        volume_claim_templates: List<PersistentVolumeClaim>,
        strategy: UpdateStrategy,
        update_strategy: UpdateStrategy,
    }

    pub struct StatefulSetOrdinals {
        start: usize,
    }

    /// Of a Deployment or a DaemonSet.
    pub struct UpdateStrategy {
        r#type: Name,
        rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate {
        max_surge: Value,
        max_unavailable: Value,
    }
}

/// Reads an object of a built-in kind. `namespace` applies if the object names none.
pub fn workload(
    kind: WorkloadKind,
    json: &str,
    namespace: &str,
) -> Result<model::Workload, DecodeError> {
    let (metadata, mut spec) = if kind == WorkloadKind::Pod {
        let mut pod: Pod = decode(json)?;
        (pod.metadata.take(), WorkloadSpec::with_template(pod))
    } else {
        let controller: Workload = decode(json)?;
        (controller.metadata, *controller.spec.unwrap_or_default())
    };
    let mut workload = without_template(kind, metadata.unwrap_or_default(), namespace);
    workload.suspended = spec.suspend == Some(true);
    if workload.kind == WorkloadKind::CronJob {
        let job = spec.job_template.unwrap_or_default();
        let job_metadata = job.metadata.unwrap_or_default();
        workload.misplaced_keys.extend(berth_keys_in(
            &job_metadata,
            &FieldPath::of("spec.jobTemplate"),
        ));
        workload.placed_by = workload
            .placed_by
            .or(placed_by(&job_metadata.into_model(namespace)));
        spec = *job.spec.unwrap_or_default();
        workload.suspended |= spec.suspend == Some(true);
    }
    workload.replicas = spec.concurrent_pods(&workload.kind);
    workload.first_ordinal = spec.first_ordinal(&workload.kind);
    workload.claim_templates = named_claims(spec.volume_claim_templates.unwrap_or_default());
    workload.omits_replicas = spec.replicas.is_none() && !runs_jobs(&workload.kind);
    workload.surge = match workload.kind {
        WorkloadKind::Deployment => spec.strategy.unwrap_or_default().surge(),
        WorkloadKind::DaemonSet => spec
            .update_strategy
            .and_then(UpdateStrategy::surge_on_each_node),
        _ => None,
    };
    workload.managed_by = non_empty(spec.managed_by).filter(|manager| manager != JOB_CONTROLLER);
    set_template(&mut workload, spec.template.unwrap_or_default())?;
    Ok(workload)
}

/// What an object's own metadata says of its workload.
pub(super) fn without_template(
    kind: WorkloadKind,
    metadata: ObjectMeta,
    namespace: &str,
) -> model::Workload {
    // A `berth/` key has an effect only as an annotation of the pod itself.
    let root = FieldPath::default();
    let is_pod = kind == WorkloadKind::Pod;
    let misplaced_keys = if is_pod {
        berth_labels(&metadata, &root).collect()
    } else {
        berth_keys_in(&metadata, &root).collect()
    };
    let display_name = non_empty(metadata.name.clone()).or(metadata.generate_name.clone());
    let metadata = metadata.into_model(namespace);
    model::Workload {
        kind,
        display_name: bounded(display_name.unwrap_or_default()),
        misplaced_keys,
        placed_by: if is_pod { None } else { placed_by(&metadata) },
        metadata,
        ..model::Pod::default().into()
    }
}

fn placed_by(metadata: &model::Metadata) -> Option<&'static str> {
    Some(metadata.find_known(ecosystem::PLACED_BY_OTHERS)?.project)
}

pub(super) fn set_template(
    workload: &mut model::Workload,
    template: Pod,
) -> Result<(), DecodeError> {
    let Some(spec) = template.spec else {
        let field = workload.template_path().field("spec");
        return Err(DecodeError::new(
            field,
            "it is missing; check its indentation",
        ));
    };
    let metadata = if workload.kind == WorkloadKind::Pod {
        workload.metadata.clone()
    } else {
        let written = template.metadata.unwrap_or_default();
        let path = workload.template_path();
        workload
            .misplaced_keys
            .extend(berth_labels(&written, &path));
        inherited_metadata(written, &workload.metadata.namespace)
    };
    workload.template = model::Pod {
        metadata,
        spec: spec.into(),
    };
    Ok(())
}

/// A controller copies only the labels and annotations from its template to its pods.
fn inherited_metadata(template: ObjectMeta, namespace: &Name) -> model::Metadata {
    let template = template.into_model("");
    model::Metadata {
        labels: template.labels,
        annotations: template.annotations,
        namespace: namespace.clone(),
        ..model::Metadata::default()
    }
}

pub(super) fn named_claims(
    templates: List<PersistentVolumeClaim>,
) -> List<(Name, model::PersistentVolumeClaim)> {
    let mut claims = List::new();
    for template in templates {
        let metadata = template.metadata.as_ref();
        let name = metadata.and_then(|metadata| metadata.name.clone());
        claims.push((name.unwrap_or_default(), template.into()));
    }
    claims
}

/// The paths of the `berth/` labels of the object at `object`.
fn berth_labels(metadata: &ObjectMeta, object: &FieldPath) -> impl Iterator<Item = FieldPath> {
    berth_keys(metadata.label_keys(), object, "metadata.labels")
}

/// The paths of the `berth/` labels and annotations of the object at `object`.
pub(super) fn berth_keys_in(
    metadata: &ObjectMeta,
    object: &FieldPath,
) -> impl Iterator<Item = FieldPath> {
    let annotations = berth_keys(metadata.annotation_keys(), object, "metadata.annotations");
    berth_labels(metadata, object).chain(annotations)
}

fn berth_keys<'a>(
    keys: impl Iterator<Item = &'a Name>,
    object: &FieldPath,
    map_field: &'static str,
) -> impl Iterator<Item = FieldPath> {
    keys.filter(|key| key.starts_with(BERTH_PREFIX))
        .map(move |key| object.clone().field(map_field).key(key))
}

impl WorkloadSpec {
    fn with_template(template: Pod) -> Self {
        Self {
            template: Some(template),
            ..Self::default()
        }
    }

    /// How many pods the workload wants at once.
    fn concurrent_pods(&self, kind: &WorkloadKind) -> usize {
        if runs_jobs(kind) {
            let parallelism = self.parallelism.unwrap_or(1);
            parallelism.min(self.completions.unwrap_or(usize::MAX))
        } else {
            self.replicas.unwrap_or(1)
        }
    }

    /// `None` unless the pods are numbered, as in a StatefulSet or an indexed Job.
    fn first_ordinal(&self, kind: &WorkloadKind) -> Option<usize> {
        if *kind == WorkloadKind::StatefulSet {
            let start = self.ordinals.as_ref().and_then(|ordinals| ordinals.start);
            Some(start.unwrap_or(0))
        } else if runs_jobs(kind) && self.completion_mode.as_deref() == Some("Indexed") {
            Some(0)
        } else {
            None
        }
    }
}

fn runs_jobs(kind: &WorkloadKind) -> bool {
    matches!(kind, WorkloadKind::Job | WorkloadKind::CronJob)
}

impl UpdateStrategy {
    fn surge(self) -> Option<Surge> {
        let is_rolling = self.r#type.as_deref() != Some("Recreate");
        self.rolling_update
            .unwrap_or_default()
            .surge(None)
            .filter(|_| is_rolling)
    }

    fn surge_on_each_node(self) -> Option<Surge> {
        let max_surge = self.rolling_update?.max_surge?;
        let is_rolling = self.r#type.as_deref() != Some("OnDelete");
        (is_rolling && !is_zero(&max_surge)).then_some(Surge::OnEachNode)
    }
}

impl RollingUpdate {
    /// `maxUnavailable` rounds down, so its default of 25% allows no unavailable pod for up to three
    /// replicas. A malformed value is one pod.
    pub(super) fn surge(self, field: Option<FieldPath>) -> Option<Surge> {
        if self.max_surge.as_ref().is_some_and(is_zero) {
            return None;
        }
        let replicas = match &self.max_unavailable {
            None => 100_usize.div_ceil(DEFAULT_ROLLOUT_PERCENT),
            Some(written) if is_zero(written) => usize::MAX,
            Some(written) => 100_usize.div_ceil(parse_percent(written)?),
        };
        Some(Surge::BelowReplicas { replicas, field })
    }
}

fn is_zero(count_or_percent: &Value) -> bool {
    *count_or_percent == 0 || parse_percent(count_or_percent) == Some(0)
}

fn parse_percent(written: &Value) -> Option<usize> {
    written.as_str()?.strip_suffix('%')?.parse().ok()
}
