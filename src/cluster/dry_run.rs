//! Creates a workload's pod as a dry run, to learn what admission would make of it.
//!
//! The pod passes through every admission plugin, webhook and policy, and is not stored.

use http::Method;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Api, ApiError, workloads::escaped};
use crate::{
    decide,
    model::{Pod, VolumeSource, Workload, WorkloadKind},
    wire,
    work::Limit,
};

/// By this field manager, the webhook knows berth's own dry runs when they come to it.
pub const FIELD_MANAGER: &str = "berth-dry-run";
/// An owner reference needs a uid, and nothing checks it in a dry run.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

/// The workload's first pod, as the API server would store it. `json` is the whole workload.
pub async fn admitted_pod(api: &Api, workload: &Workload, json: &str) -> Result<Pod, ApiError> {
    let namespace = &workload.metadata.namespace;
    let pod = manifest(workload, json).ok_or(ApiError::other("it has no pod template"))?;
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", escaped(namespace));
    let answer = api
        .write_as(FIELD_MANAGER, Method::POST, &path, &pod)
        .await?;
    let answer = str::from_utf8(&answer).map_err(ApiError::other)?;
    match Limit::FULL.run(|| wire::workload(WorkloadKind::Pod, answer, namespace)) {
        Ok(Ok(admitted)) => Ok(admitted.template),
        _ => Err(ApiError::other("berth cannot read the pod that came back")),
    }
}

/// The pod as its controller would submit it, with every field of the template. Only its name
/// differs, because a StatefulSet's pod or a bare Pod may exist already.
fn manifest(workload: &Workload, json: &str) -> Option<Value> {
    let object: Value = serde_json::from_str(json).ok()?;
    let template = object.pointer(&workload.template_path().pointer())?;
    let first_pod = decide::first_pod(workload);
    let labels: serde_json::Map<_, _> = first_pod
        .metadata
        .labels
        .iter()
        .map(|(key, value)| (key.to_string(), value.as_str().into()))
        .collect();
    let mut spec = template.get("spec")?.as_object()?.clone();
    if !workload.claim_templates.is_empty() {
        spec.insert(
            "volumes".into(),
            volumes(&template["spec"]["volumes"], &first_pod).into(),
        );
    }
    let name = workload.display_name.trim_end_matches(['-', '.']);
    Some(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": format!("{name}-"),
            "labels": labels,
            "annotations": template["metadata"]["annotations"],
            "ownerReferences": owner_references(workload, &object, name),
        },
        "spec": spec,
    }))
}

/// The written volumes, with those of a StatefulSet's claim templates in place of any namesakes.
fn volumes(written: &Value, first_pod: &Pod) -> Vec<Value> {
    let mut by_name = IndexMap::new();
    for volume in written.as_array().into_iter().flatten() {
        by_name.insert(volume["name"].as_str().unwrap_or_default(), volume.clone());
    }
    for volume in &first_pod.spec.volumes {
        if let VolumeSource::Templated(claim, _) = &volume.source {
            let claimed =
                json!({"name": volume.name, "persistentVolumeClaim": {"claimName": claim}});
            by_name.insert(&volume.name, claimed);
        }
    }
    by_name.into_values().collect()
}

/// Webhooks often go by a pod's owner, so the pod names one of the kind that a real pod would.
fn owner_references(workload: &Workload, object: &Value, name: &str) -> Value {
    let (api_version, kind) = match workload.kind {
        WorkloadKind::Pod => return object["metadata"]["ownerReferences"].clone(),
        WorkloadKind::Deployment => (json!("apps/v1"), "ReplicaSet"),
        WorkloadKind::CronJob => (json!("batch/v1"), "Job"),
        _ if object["apiVersion"].is_string() => {
            (object["apiVersion"].clone(), workload.kind.name())
        }
        // The items of a typed list have no `apiVersion`.
        _ => (
            json!(format!("{}/v1", workload.kind.group()).trim_start_matches('/')),
            workload.kind.name(),
        ),
    };
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": NO_UID, "controller": true}])
}
