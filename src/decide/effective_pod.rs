//! A template is not yet its pod. This does to it what its controller, the API server and the rewrite will, in that order.

use foldhash::HashMap;

use super::{Audience, Evaluator};
use crate::{
    annotation::Placement,
    diagnostic::Diagnostic,
    model::{
        Controller, Effect, Name, Pod, PodSpec, ResourceList, Toleration, Volume, VolumeSource,
        Workload, WorkloadKind, combine, fill_from, label,
    },
    mutate::{self, Rewrite},
};

/// Stands for the hash of a revision that has no pods yet.
pub const REVISION: &str = "new";
pub const NEXT_REVISION: &str = "next";

pub struct EffectivePod {
    pub pod: Pod,
    pub placement: Placement,
    /// The API server and every mutating webhook have had their turn.
    pub is_admitted: bool,
}

impl Evaluator<'_> {
    /// The workload's pod number `index`. Fails for a broken annotation.
    pub(super) fn make(
        &self,
        workload: &Workload,
        index: usize,
        revision: &str,
    ) -> Result<EffectivePod, Diagnostic> {
        let is_admitted =
            workload.kind == WorkloadKind::Pod && self.audience == Audience::Admission;
        let mut pod = from_controller(workload, index, revision);
        pod.spec.apply_defaults();
        if !is_admitted {
            self.admit(&mut pod);
        }
        let Rewrite {
            placement,
            additions,
        } = if workload.metadata.is_tied_to_node() {
            Rewrite::default()
        } else {
            Rewrite::plan(
                &pod.metadata,
                pod.spec.affinity.as_ref(),
                mutate::author(&workload.metadata),
                self.config,
            )?
        };
        if workload.kind != WorkloadKind::DaemonSet {
            additions.apply(&mut pod.spec.affinity);
        }
        pod.merge_label_keys();
        Ok(EffectivePod {
            pod,
            placement,
            is_admitted,
        })
    }

    /// The API server's own admission plugins.
    fn admit(&self, Pod { metadata, spec }: &mut Pod) {
        let objects = &self.cluster.objects;
        // Which of several LimitRanges wins is not defined, so take the least.
        let mut defaults = ResourceList::new();
        for range in objects.limit_ranges(&metadata.namespace) {
            combine(&mut defaults, &range.0, Ord::min);
        }
        for container in spec.all_containers_mut() {
            fill_from(&mut container.resources.requests, &defaults);
        }
        if let Some(class) = objects
            .priority_class(spec.priority_class.as_deref())
            .filter(|_| spec.priority.is_none())
        {
            (spec.priority, spec.never_preempts) = (
                Some(class.value),
                spec.never_preempts || class.never_preempts,
            );
        }
        if let Some(class) = spec
            .runtime_class
            .as_ref()
            .and_then(|name| objects.runtime_class(name))
        {
            fill_from(&mut spec.overhead, &class.overhead);
            spec.node_selector.extend(class.node_selector.clone());
            spec.tolerations.extend(class.tolerations.iter().cloned());
        }
        for key in [
            "node.kubernetes.io/not-ready",
            "node.kubernetes.io/unreachable",
        ] {
            let covers = |own: &Toleration| {
                (own.key == key || own.key.is_empty())
                    && own.effect.is_none_or(|effect| effect == Effect::NoExecute)
            };
            if !spec.tolerations.iter().any(covers) {
                spec.tolerations.push(Toleration {
                    key: Name::new_static(key),
                    ..Toleration::of_key("", Some(Effect::NoExecute))
                });
            }
        }
        let of_namespace = objects
            .namespace(&metadata.namespace)
            .into_iter()
            .flat_map(|namespace| &namespace.default_tolerations);
        spec.tolerations
            .extend(of_namespace.chain(&self.config.added_tolerations).cloned());
    }
}

fn from_controller(workload: &Workload, index: usize, revision: &str) -> Pod {
    let (mut pod, name) = (workload.template.clone(), &workload.display_name);
    if workload.kind == WorkloadKind::Pod {
        return pod;
    }
    let ordinal = workload
        .first_ordinal
        .map(|first| first.saturating_add(index).to_string());
    let mut label = |key: &str, value: &str| {
        pod.metadata.labels.insert_if_absent(key, || value.into());
    };
    // No real pod has this name, unless the controller numbers its pods.
    let mut pod_name = format!("{name}-(new)");
    match (&workload.kind, &ordinal) {
        (WorkloadKind::Deployment, _) => label(label::POD_TEMPLATE_HASH, revision),
        (WorkloadKind::Custom(custom), _) if custom.kind == "Rollout" => {
            label(label::ROLLOUT_HASH, revision)
        }
        (WorkloadKind::StatefulSet, Some(ordinal)) => {
            pod_name = format!("{name}-{ordinal}");
            label(label::CONTROLLER_REVISION, revision);
            label(label::STATEFUL_POD_NAME, &pod_name);
            label(label::POD_INDEX, ordinal);
        }
        (WorkloadKind::Job | WorkloadKind::CronJob, _) => {
            let job = if workload.kind == WorkloadKind::Job {
                name.as_str()
            } else {
                revision
            };
            for (key, value) in [
                (label::JOB_NAME, job),
                ("job-name", job),
                ("batch.kubernetes.io/controller-uid", revision),
                ("controller-uid", revision),
            ] {
                label(key, value);
            }
            ordinal.inspect(|ordinal| label(label::JOB_INDEX, ordinal));
        }
        (WorkloadKind::DaemonSet, _) => {
            label(label::CONTROLLER_REVISION, revision);
            tolerate_as_daemon(&mut pod.spec);
        }
        _ => {}
    }
    add_templated_claims(&mut pod.spec, workload, &pod_name);
    pod.metadata.name = pod_name.into();
    pod.metadata.controller = Some(Controller {
        kind: workload.kind.name().into(),
        name: name.clone(),
    });
    pod
}

/// A claim template replaces the volume of its name.
fn add_templated_claims(spec: &mut PodSpec, workload: &Workload, pod_name: &str) {
    if workload.claim_templates.is_empty() {
        return;
    }
    let mut places: HashMap<_, _> = spec
        .volumes
        .iter()
        .enumerate()
        .map(|(at, one)| (one.name.clone(), at))
        .collect();
    for (template, claim) in &workload.claim_templates {
        let source = VolumeSource::Templated(
            format!("{template}-{pod_name}").into(),
            Box::new(claim.clone()),
        );
        let place = *places.entry(template.clone()).or_insert(spec.volumes.len());
        match spec.volumes.get_mut(place) {
            Some(replaced) => replaced.source = source,
            None => spec.volumes.push(Volume {
                name: template.clone(),
                source,
            }),
        }
    }
}

fn tolerate_as_daemon(spec: &mut PodSpec) {
    let evicting = ["not-ready", "unreachable"].map(|key| (key, Effect::NoExecute));
    let barring = [
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
        "unschedulable",
    ]
    .into_iter()
    .chain(spec.host_network.then_some("network-unavailable"));
    for (key, effect) in evicting
        .into_iter()
        .chain(barring.map(|key| (key, Effect::NoSchedule)))
    {
        spec.tolerations.push(Toleration::of_key(
            &format!("node.kubernetes.io/{key}"),
            Some(effect),
        ));
    }
}
