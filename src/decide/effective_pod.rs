//! From a template to the pod that the scheduler will see. It does what the
//! controller, the API server and berth's rewrite will do, in that order.

use std::mem;

use foldhash::HashMap;

use super::{Audience, Evaluator};
use crate::{
    annotation::{self, Author, Inherited, Origin, Placement},
    config::Config,
    diagnostic::Diagnostic,
    ecosystem,
    index::Objects,
    model::{
        Effect, Feature, KubeVersion, Name, Owner, Pod, PodAffinityTerm, PodSpec,
        ResourceRequirements, Toleration, Volume, VolumeSource, Workload, WorkloadKind, combine,
        fill_from, label,
    },
    mutate::{self, Rewrite},
};

/// Stands for the hash of the revision that is being applied, which has no pods yet.
pub const REVISION: &str = "new";
/// Stands for the hash of the revision after that.
pub const NEXT_REVISION: &str = "next";

/// Stands for the labels by which an operator finds its pods, where they are not known.
const OPERATORS_LABEL: &str = "(operator's labels)";

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// A pod as it will be stored.
pub struct EffectivePod {
    pub pod: Pod,
    /// What its `berth/` annotations ask for. `pod` already has these rules.
    pub placement: Placement,
    /// Whether the API server and every mutating webhook have already acted on it.
    pub is_admitted: bool,
    /// For a Pod under review: the origin of a requirement that it should have had, and lacked.
    pub not_applied: Option<Origin>,
}

impl EffectivePod {
    /// The workload's pod number `index`. Fails for a broken annotation.
    pub fn new(
        evaluator: &Evaluator<'_>,
        workload: &Workload,
        index: usize,
        revision: &str,
    ) -> Result<Self, Diagnostic> {
        Self::on_version(
            evaluator.cluster.version(),
            evaluator,
            workload,
            index,
            revision,
        )
    }

    /// The same pod as another version of Kubernetes would make it.
    pub fn on_version(
        version: KubeVersion,
        evaluator: &Evaluator<'_>,
        workload: &Workload,
        index: usize,
        revision: &str,
    ) -> Result<Self, Diagnostic> {
        let is_in_review = evaluator.audience == Audience::Admission;
        let is_pod_in_review = is_in_review && workload.kind == WorkloadKind::Pod;
        let is_admitted = workload.dry_run_pod.is_some() || is_pod_in_review;
        let mut pod = create_as_controller(workload, index, revision);
        if workload.custom_template.is_some() {
            add_labels_named_as_peers(&mut pod, evaluator.config);
        }
        if let Some(admitted) = &workload.dry_run_pod {
            let is_same_pod = index == 0 && revision == REVISION;
            take_changes_of_admission(&mut pod, admitted, is_same_pod);
            add_templated_claims(&mut pod.spec, workload, &pod.metadata.name);
        } else if !is_in_review && !workload.metadata.is_stored {
            // A field that has come through the API server is one that it keeps.
            drop_unsupported_fields(&mut pod.spec, version);
        }
        pod.spec.apply_defaults(version);
        if !is_admitted {
            run_admission_plugins(evaluator, &mut pod);
        }
        pod.spec.apply_late_defaults(version);
        remove_ignored_resources(&mut pod.spec, evaluator.config);
        let rewrite = if workload.metadata.is_daemon_or_mirror() {
            Rewrite::default()
        } else {
            let author = mutate::author(&workload.metadata);
            Rewrite::plan(
                &pod.metadata,
                &pod.spec,
                evaluator.inherited_by(workload),
                author,
                evaluator.config,
            )?
        };
        let not_applied = rewrite
            .additions
            .origin_of_a_requirement()
            .filter(|_| is_pod_in_review)
            .cloned();
        // A DaemonSet's controller picks the nodes before any webhook runs.
        if !workload.runs_on_every_node() {
            rewrite.additions.apply(&mut pod.spec);
        }
        if workload.kind == WorkloadKind::Pod {
            pod.forget_merged_label_keys();
        }
        pod.merge_label_keys();
        Ok(Self {
            pod,
            placement: rewrite.placement,
            is_admitted,
            not_applied,
        })
    }

    /// A pod that is already in the cluster.
    pub fn stored(mut pod: Pod, config: &Config) -> Self {
        remove_ignored_resources(&mut pod.spec, config);
        Self {
            pod,
            placement: Placement::default(),
            is_admitted: true,
            not_applied: None,
        }
    }
}

/// The workload's first pod, as its controller would submit it.
pub fn first_pod(workload: &Workload) -> Pod {
    create_as_controller(workload, 0, REVISION)
}

/// A dry run gives one pod. Its rules about other pods may name its own revision and ordinal, so
/// the workload's other pods keep those of the template.
fn take_changes_of_admission(pod: &mut Pod, admitted: &Pod, is_same_pod: bool) {
    let submitted = mem::replace(&mut pod.spec, admitted.spec.clone());
    for (key, value) in &admitted.metadata.labels {
        pod.metadata.labels.insert_if_absent(key, || value.clone());
    }
    pod.metadata.annotations = admitted.metadata.annotations.clone();
    if !is_same_pod {
        let written = submitted.affinity.unwrap_or_default();
        let affinity = pod.spec.affinity.get_or_insert_default();
        affinity.pod = written.pod;
        affinity.pod_anti = written.pod_anti;
        pod.spec.topology_spread = submitted.topology_spread;
    }
}

/// The API server drops these without a word.
fn drop_unsupported_fields(spec: &mut PodSpec, version: KubeVersion) {
    if !version.has(Feature::PodLevelResources) {
        spec.resources = ResourceRequirements::default();
    }
    if !version.has(Feature::AffinityLabelKeys) {
        spec.pod_affinity_terms_mut()
            .for_each(PodAffinityTerm::drop_label_keys);
    }
}

fn remove_ignored_resources(spec: &mut PodSpec, config: &Config) {
    let ignored = &config.ignored_resources;
    if !ignored.is_empty() {
        spec.remove_requests(|resource| {
            ignored
                .iter()
                .any(|pattern| ecosystem::matches(pattern, resource))
        });
    }
}

fn create_as_controller(workload: &Workload, index: usize, revision: &str) -> Pod {
    let mut pod = workload.template.clone();
    if workload.kind == WorkloadKind::Pod {
        return pod;
    }
    let name = &workload.display_name;
    let ordinal = workload
        .first_ordinal
        .map(|first| first.saturating_add(index).to_string());
    pod.metadata.name = match (&workload.kind, &ordinal) {
        (WorkloadKind::StatefulSet | WorkloadKind::Custom(_), Some(ordinal)) => {
            format!("{name}-{ordinal}").into()
        }
        // No real pod can have this name.
        _ => format!("{name}-(new)").into(),
    };
    pod.metadata.controller = Some(Owner {
        kind: workload.kind.name().into(),
        name: name.clone(),
    });
    add_controller_labels(&mut pod, workload, ordinal.as_deref(), revision);
    if workload.runs_on_every_node() {
        add_daemon_tolerations(&mut pod.spec);
    }
    add_templated_claims(&mut pod.spec, workload, &pod.metadata.name);
    pod
}

fn add_controller_labels(
    pod: &mut Pod,
    workload: &Workload,
    ordinal: Option<&str>,
    revision: &str,
) {
    let labels = &mut pod.metadata.labels;
    let mut add = |key: &str, value: &str| {
        labels.insert_if_absent(key, || value.into());
    };
    match &workload.kind {
        WorkloadKind::Deployment => add(label::POD_TEMPLATE_HASH, revision),
        WorkloadKind::Custom(custom) if custom.kind == "Rollout" => {
            add(label::ROLLOUT_HASH, revision);
        }
        WorkloadKind::StatefulSet => {
            if let Some(ordinal) = ordinal {
                add(label::CONTROLLER_REVISION, revision);
                add(label::STATEFUL_POD_NAME, &pod.metadata.name);
                add(label::POD_INDEX, ordinal);
            }
        }
        WorkloadKind::Job | WorkloadKind::CronJob => {
            // Each run of a CronJob is a Job with a new name.
            let job_name = if workload.kind == WorkloadKind::Job {
                workload.display_name.as_str()
            } else {
                revision
            };
            add(label::JOB_NAME, job_name);
            add("job-name", job_name);
            add("batch.kubernetes.io/controller-uid", revision);
            add("controller-uid", revision);
            if let Some(ordinal) = ordinal {
                add(label::JOB_INDEX, ordinal);
            }
        }
        WorkloadKind::DaemonSet => add(label::CONTROLLER_REVISION, revision),
        WorkloadKind::Custom(_) => match workload.name_label() {
            Some((key, name)) => add(key, name),
            None if workload.template.metadata.labels.is_empty() => add(OPERATORS_LABEL, revision),
            None => {}
        },
        WorkloadKind::Pod | WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController => {}
    }
}

/// A key with a prefix in `berth/spread-by` may be one that the operator adds to each pod.
fn add_labels_named_as_peers(pod: &mut Pod, config: &Config) {
    let annotations = &pod.metadata.annotations;
    let read = annotation::read(
        annotations,
        Inherited::default(),
        Author::Controller,
        config,
    );
    let spread_by = read.ok().and_then(|placement| placement.spread_by);
    for label in spread_by.into_iter().flat_map(|spread_by| spread_by.labels) {
        if label.key.contains('/') && label.value.is_none() {
            pod.metadata
                .labels
                .insert_if_absent(&label.key, || REVISION.into());
        }
    }
}

/// The tolerations that the DaemonSet controller gives every pod.
fn add_daemon_tolerations(spec: &mut PodSpec) {
    let mut taints = vec![
        (NOT_READY, Effect::NoExecute),
        (UNREACHABLE, Effect::NoExecute),
        ("node.kubernetes.io/disk-pressure", Effect::NoSchedule),
        ("node.kubernetes.io/memory-pressure", Effect::NoSchedule),
        ("node.kubernetes.io/pid-pressure", Effect::NoSchedule),
        ("node.kubernetes.io/unschedulable", Effect::NoSchedule),
    ];
    if spec.host_network {
        taints.push(("node.kubernetes.io/network-unavailable", Effect::NoSchedule));
    }
    for (key, effect) in taints {
        spec.tolerations.push(Toleration::of_key(key, Some(effect)));
    }
}

/// A StatefulSet's claim template becomes a volume, and replaces one of the same name.
fn add_templated_claims(spec: &mut PodSpec, workload: &Workload, pod_name: &str) {
    if workload.claim_templates.is_empty() {
        return;
    }
    let mut index_by_name = HashMap::default();
    for (index, volume) in spec.volumes.iter().enumerate() {
        index_by_name.insert(volume.name.clone(), index);
    }
    for (name, claim) in &workload.claim_templates {
        let claim_name = format!("{name}-{pod_name}");
        let source = VolumeSource::Templated(claim_name.into(), Box::new(claim.clone()));
        let index = *index_by_name
            .entry(name.clone())
            .or_insert(spec.volumes.len());
        match spec.volumes.get_mut(index) {
            Some(replaced) => replaced.source = source,
            None => spec.volumes.push(Volume {
                name: name.clone(),
                source,
            }),
        }
    }
}

/// The API server's built-in admission plugins that bear on placement.
fn run_admission_plugins(evaluator: &Evaluator<'_>, pod: &mut Pod) {
    let objects = &evaluator.cluster.objects;
    let spec = &mut pod.spec;
    apply_limit_ranges(objects, &pod.metadata.namespace, spec);
    apply_priority_class(objects, spec);
    apply_runtime_class(objects, spec);
    add_default_tolerations(spec);
    if let Some(namespace) = objects.namespace(&pod.metadata.namespace) {
        spec.tolerations
            .extend(namespace.default_tolerations.iter().cloned());
    }
    spec.tolerations
        .extend(evaluator.config.added_tolerations.iter().cloned());
}

fn apply_limit_ranges(objects: &Objects, namespace: &Name, spec: &mut PodSpec) {
    // Kubernetes does not define which of several LimitRanges wins, so take the most lenient.
    let mut defaults = ResourceRequirements::default();
    for range in objects.limit_ranges(namespace) {
        combine(&mut defaults.requests, &range.defaults.requests, Ord::min);
        combine(&mut defaults.limits, &range.defaults.limits, Ord::max);
    }
    for container in spec.all_containers_mut() {
        fill_from(&mut container.resources.requests, &defaults.requests);
        fill_from(&mut container.resources.limits, &defaults.limits);
    }
}

fn apply_priority_class(objects: &Objects, spec: &mut PodSpec) {
    if spec.priority.is_none()
        && let Some(class) = objects.priority_class(spec.priority_class.as_deref())
    {
        spec.priority = Some(class.value);
        spec.never_preempts |= class.never_preempts;
    }
}

fn apply_runtime_class(objects: &Objects, spec: &mut PodSpec) {
    if let Some(name) = &spec.runtime_class
        && let Some(class) = objects.runtime_class(name)
    {
        fill_from(&mut spec.overhead, &class.overhead);
        spec.node_selector.extend(class.node_selector.clone());
        spec.tolerations.extend(class.tolerations.iter().cloned());
    }
}

/// As the `DefaultTolerationSeconds` plugin does.
fn add_default_tolerations(spec: &mut PodSpec) {
    for key in [NOT_READY, UNREACHABLE] {
        let is_tolerated = spec.tolerations.iter().any(|toleration| {
            (toleration.key == key || toleration.key.is_empty())
                && matches!(toleration.effect, None | Some(Effect::NoExecute))
        });
        if !is_tolerated {
            // A static name saves an allocation in every review.
            let mut toleration = Toleration::of_key("", Some(Effect::NoExecute));
            toleration.key = Name::new_static(key);
            toleration.expires = true;
            spec.tolerations.push(toleration);
        }
    }
}
