//! Whether anything would make a new pod in place of one that is gone.

use super::MoveObstacle;
use crate::{
    config::Config,
    index::{Cluster, Records},
    model::{Kind, Name, PodRecord, WorkloadKind},
};

/// Why no pod would replace this one on another node, however much room there is.
pub fn why_not_recreated(
    records: &Records,
    config: &Config,
    pod: &PodRecord,
) -> Option<MoveObstacle> {
    if pod.template.pod.metadata.is_static() {
        Some(MoveObstacle::StaticPod)
    } else if !has_controller(pod) {
        Some(MoveObstacle::NoController)
    } else if let Some(kind) = unknown_controller_of_single_run(config, pod) {
        Some(MoveObstacle::RunsOnce(kind.clone()))
    } else if records
        .owner_of(pod)
        .is_some_and(|owner| owner.at_backoff_limit)
    {
        Some(MoveObstacle::JobWouldFail)
    } else if records.is_pinned(pod) {
        Some(MoveObstacle::Pinned)
    } else {
        None
    }
}

/// A built-in workload among the owners counts even if it is not marked as the
/// controller, because it adopts a pod that has none.
fn has_controller(pod: &PodRecord) -> bool {
    let template = &pod.template;
    template.pod.metadata.controller.is_some()
        || template
            .owners
            .iter()
            .any(|owner| creates_pods(&owner.kind))
}

/// A CI runner or a pipeline's step, for example, just fails if its pod goes.
fn unknown_controller_of_single_run<'a>(
    config: &Config,
    record: &'a PodRecord,
) -> Option<&'a Name> {
    let pod = &record.template.pod;
    let kind = &pod.metadata.controller.as_ref()?.kind;
    let mut configured = config.workloads.iter();
    let is_built_in = creates_pods(kind) && !pod.metadata.has_custom_controller;
    let is_known = is_built_in || configured.any(|custom| custom.kind == *kind);
    (pod.spec.runs_once && !is_known).then_some(kind)
}

fn creates_pods(kind: &str) -> bool {
    WorkloadKind::all_built_in().any(|known| known != WorkloadKind::Pod && known.name() == kind)
}

/// The pod itself may have its PriorityClass from a global default, which its template does not
/// need. So the template counts where it is known. A Deployment's does not, because the pod is made
/// again by its ReplicaSet, which may be of an older revision.
pub fn missing_class(
    records: &Records,
    cluster: &Cluster,
    pod: &PodRecord,
) -> Option<MoveObstacle> {
    let spec = match records.owner_of(pod) {
        Some(owner) if owner.kind != WorkloadKind::Deployment => &owner.template.spec,
        Some(_) | None => &pod.template.pod.spec,
    };
    let objects = &cluster.objects;
    // Every cluster has the two built-in classes, so files with none have left that kind out.
    let has_priority_classes = objects.of_kind(Kind::PriorityClass).next().is_some();
    let (kind, name) = match (&spec.priority_class, &spec.runtime_class) {
        (Some(name), _) if has_priority_classes && objects.priority_class(Some(name)).is_none() => {
            (Kind::PriorityClass, name)
        }
        (_, Some(name)) if objects.runtime_class(name).is_none() => (Kind::RuntimeClass, name),
        _ => return None,
    };
    Some(MoveObstacle::MissingClass {
        kind,
        name: name.clone(),
    })
}
