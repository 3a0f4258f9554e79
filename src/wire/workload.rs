//! Workloads of every judged kind.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{
    DecodeError, decode, job,
    metadata::{Condition, Metadata},
    non_empty,
    pod::Pod,
    scalar::bounded,
    storage::Claim,
};
use crate::{
    diagnostic::{FieldPath, Step},
    model::{self, CustomKind, List, Name, WorkloadKind},
};

shapes! {
    struct Workload {
        metadata: Metadata,
        spec: Box<Spec>,
    }

    struct Stored {
        spec: Box<Spec>,
        status: Status,
    }

    struct Status {
        conditions: List<Condition>,
    }

    struct Custom {
        metadata: Metadata,
    }

    /// The union of the built-in kinds' specs.
    struct Spec {
        template: Pod,
        replicas: usize,
        suspend: bool,
        parallelism: usize,
        completions: usize,
        completion_mode: Name,
        job_template: Workload,
        ordinals: Ordinals,
        volume_claim_templates: List<Claim>,
        strategy: Strategy,
    }

    struct Ordinals {
        start: usize,
    }

    struct Strategy {
        r#type: Name,
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate {
        max_surge: serde_json::Value,
        max_unavailable: serde_json::Value,
    }
}

/// `None` for a custom kind with no template of its own, such as a Rollout that refers to a Deployment.
pub fn workload(
    kind: WorkloadKind,
    json: &str,
    namespace: &str,
) -> Result<Option<model::Workload>, DecodeError> {
    let (metadata, mut spec) = match &kind {
        WorkloadKind::Pod => {
            let Pod { metadata, spec } = decode(json)?;
            (
                metadata,
                Spec {
                    template: Some(Pod {
                        metadata: None,
                        spec,
                    }),
                    ..Spec::default()
                },
            )
        }
        WorkloadKind::Custom(custom) => match custom_spec(custom, json)? {
            Some(spec) => (decode::<Custom>(json)?.metadata, spec),
            None => return Ok(None),
        },
        _ => {
            let Workload { metadata, spec } = decode(json)?;
            (metadata, *spec.unwrap_or_default())
        }
    };
    let metadata = metadata.unwrap_or_default();
    let mut misplaced = berth_keys(&metadata, &FieldPath::default(), kind != WorkloadKind::Pod);
    let display_name = non_empty(metadata.name.clone()).or_else(|| metadata.generate_name.clone());
    let display_name = bounded(display_name.unwrap_or_default());
    let metadata = metadata.in_namespace(namespace);

    let mut suspended = spec.suspend == Some(true);
    if kind == WorkloadKind::CronJob {
        let job = spec.job_template.unwrap_or_default();
        misplaced.extend(berth_keys(
            &job.metadata.unwrap_or_default(),
            &FieldPath::of("spec.jobTemplate"),
            true,
        ));
        spec = *job.spec.unwrap_or_default();
        suspended |= spec.suspend == Some(true);
    }
    let (replicas, first_ordinal) = spec.count(&kind);
    let Some(Pod {
        metadata: pod_metadata,
        spec: Some(pod_spec),
    }) = spec.template
    else {
        return Err(DecodeError::new(
            kind.template_path().field("spec"),
            "it is missing; check its indentation",
        ));
    };
    let pod_metadata = if kind == WorkloadKind::Pod {
        metadata.clone()
    } else {
        let written = pod_metadata.unwrap_or_default();
        misplaced.extend(berth_keys(&written, &kind.template_path(), false));
        // A controller takes only the labels and annotations from its template.
        let model::Metadata {
            labels,
            annotations,
            ..
        } = written.in_namespace("");
        model::Metadata {
            labels,
            annotations,
            namespace: metadata.namespace.clone(),
            ..model::Metadata::default()
        }
    };
    let named = |claim: Claim| {
        (
            claim
                .metadata
                .as_ref()
                .and_then(|metadata| metadata.name.clone())
                .unwrap_or_default(),
            claim.into(),
        )
    };
    Ok(Some(model::Workload {
        metadata,
        display_name,
        template: model::Pod {
            metadata: pod_metadata,
            spec: pod_spec.into(),
        },
        replicas,
        suspended,
        first_ordinal,
        claim_templates: spec
            .volume_claim_templates
            .into_iter()
            .flatten()
            .map(named)
            .collect(),
        must_surge: kind == WorkloadKind::Deployment
            && spec.strategy.unwrap_or_default().must_surge(replicas),
        on_last_try: false,
        misplaced,
        kind,
    }))
}

/// A workload in the cluster that may make pods.
pub fn record(key: &model::ObjectKey, json: &str) -> Result<Option<model::Workload>, DecodeError> {
    let Some(kind) = WorkloadKind::built_in(key.kind.group(), key.kind.name()) else {
        return Ok(None);
    };
    let Stored { spec, status } = decode(json)?;
    let has_template =
        spec.is_some_and(|spec| spec.template.is_some() || spec.job_template.is_some());
    let conditions = status.and_then(|status| status.conditions);
    let is_finished = ["Complete", "Failed"]
        .iter()
        .any(|end| Condition::holds(conditions.as_ref(), end) == Some(true));
    if !has_template || is_finished {
        return Ok(None);
    }
    let on_last_try = kind == WorkloadKind::Job && job::is_on_last_try(json)?;
    // Revisions are many, and their pods show all of their template but for `nodeName`.
    let is_plain_revision = |one: &model::Workload| {
        one.kind == WorkloadKind::ReplicaSet
            && one.metadata.controller.is_some()
            && one.template.spec.node_name.is_none()
    };
    let workload = workload(kind, json, &key.namespace)?.filter(|one| !is_plain_revision(one));
    Ok(workload.map(|workload| model::Workload {
        on_last_try,
        ..workload
    }))
}

pub fn slim(json: &str) -> Result<serde_json::Value, DecodeError> {
    Ok(serde_json::json!(decode::<Workload>(json)?))
}

impl Spec {
    /// How many pods it wants at once, and the first ordinal if they are numbered.
    fn count(&self, kind: &WorkloadKind) -> (usize, Option<usize>) {
        match kind {
            WorkloadKind::Job | WorkloadKind::CronJob => (
                self.parallelism
                    .unwrap_or(1)
                    .min(self.completions.unwrap_or(usize::MAX)),
                (self.completion_mode.as_deref() == Some("Indexed")).then_some(0),
            ),
            WorkloadKind::StatefulSet => (
                self.replicas.unwrap_or(1),
                Some(
                    self.ordinals
                        .as_ref()
                        .and_then(|ordinals| ordinals.start)
                        .unwrap_or(0),
                ),
            ),
            _ => (self.replicas.unwrap_or(1), None),
        }
    }
}

impl Strategy {
    /// A percentage of unavailable pods rounds down, so the default of 25% is none for up to three replicas.
    fn must_surge(self, replicas: usize) -> bool {
        let hundredths = |written: Option<serde_json::Value>| {
            let percent = written.as_ref().map_or(Some(25), |written| {
                written.as_str()?.strip_suffix('%')?.parse::<u64>().ok()
            });
            percent.map_or_else(
                || {
                    written
                        .and_then(|count| count.as_u64())
                        .unwrap_or(1)
                        .saturating_mul(100)
                },
                |percent| percent.saturating_mul(replicas as u64),
            )
        };
        let update = self.rolling_update.unwrap_or_default();
        self.r#type.as_deref() != Some("Recreate")
            && hundredths(update.max_unavailable) < 100
            && hundredths(update.max_surge) > 0
    }
}

fn custom_spec(kind: &CustomKind, json: &str) -> Result<Option<Spec>, DecodeError> {
    let Some(template) = field(json, &kind.template) else {
        return Ok(None);
    };
    let template = decode::<Pod>(template)
        .map_err(|error| DecodeError::new(kind.template.join(&error.field), error.message))?;
    let replicas = field(json, &kind.replicas).and_then(|count| count.parse().ok());
    Ok(template.spec.is_some().then(|| Spec {
        template: Some(template),
        replicas,
        ..Spec::default()
    }))
}

fn field<'a>(json: &'a str, path: &FieldPath) -> Option<&'a str> {
    path.steps().iter().try_fold(json, |json, step| {
        let Step::Field(name) = step else { return None };
        Some(
            decode::<BTreeMap<Name, &RawValue>>(json)
                .ok()?
                .get(name)?
                .get(),
        )
        .filter(|value| *value != "null")
    })
}

/// Where `metadata` has a `berth/` label, and with `annotations` also such an annotation.
fn berth_keys(metadata: &Metadata, object: &FieldPath, annotations: bool) -> List<FieldPath> {
    let labels = metadata
        .labels
        .iter()
        .flat_map(|labels| &labels.0)
        .map(|(key, _)| ("metadata.labels", key));
    let keys = labels.chain(
        metadata
            .annotation_keys()
            .filter(|_| annotations)
            .map(|key| ("metadata.annotations", key)),
    );
    keys.filter(|(_, key)| key.starts_with("berth/"))
        .map(|(map, key)| object.clone().field(map).key(key))
        .collect()
}
