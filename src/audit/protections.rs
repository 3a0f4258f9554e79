//! The descheduler's `DefaultEvictor`: the pods that are left alone, whatever they break.

use super::{
    AuditContext,
    budgets::Budgets,
    policy::{Evictor, Policy, Protection, Threshold},
};
use crate::{
    index::Cluster,
    model::{EVICT_ANNOTATION, NO_EVICTION_ANNOTATION, PodRecord, Template, VolumeSource},
    text,
};

const SYSTEM_CRITICAL: i32 = 2_000_000_000;

pub fn check_thresholds(policy: &Policy, cluster: &Cluster) -> Result<(), String> {
    let evictors = policy.profiles.iter().map(|profile| &profile.evictor);
    let mut heeding = evictors.filter(|evictor| {
        evictor
            .protections
            .contains(&Protection::SystemCriticalPods)
    });
    heeding.try_for_each(|evictor| threshold(evictor, cluster).map(drop))
}

/// The least priority that is protected.
fn threshold(evictor: &Evictor, cluster: &Cluster) -> Result<i32, String> {
    let value = match &evictor.priority_threshold {
        None => SYSTEM_CRITICAL,
        Some(Threshold::Value(value)) => *value,
        Some(Threshold::Class(name)) => {
            let missing = || {
                format!(
                    "priorityThreshold: the cluster has no PriorityClass {}; name another, or give a value",
                    text::quoted(name)
                )
            };
            cluster
                .objects
                .priority_class(Some(name))
                .ok_or_else(missing)?
                .value
        }
    };
    Ok(value.min(SYSTEM_CRITICAL))
}

impl AuditContext<'_> {
    /// What protects the pod, if anything does.
    pub(super) fn protection(
        &self,
        evictor: &Evictor,
        pod: &PodRecord,
        cluster: &Cluster,
        budgets: &Budgets,
    ) -> Option<String> {
        let metadata = &pod.template.pod.metadata;
        if !evictor
            .namespace_labels
            .matches(&cluster.objects.namespace_labels(pod.namespace()))
        {
            return Some("its namespace is outside the policy's namespaceLabelSelector".into());
        }
        if metadata.annotations.contains_key(EVICT_ANNOTATION) {
            return None;
        }
        let is_young = |least| {
            pod.started
                .is_none_or(|started| self.audit.now - started < least)
        };
        let why = if metadata.is_mirror() {
            "it is a mirror pod"
        } else if metadata.is_static() {
            "it is a static pod"
        } else if pod.template.owners.is_empty() {
            // Switching FailedBarePods off frees only pods that have failed, and those break nothing.
            "it is a bare pod, which no owner would make again"
        } else if evictor.heeds_no_eviction
            && metadata.annotations.contains_key(NO_EVICTION_ANNOTATION)
        {
            "it is annotated prefer-no-eviction"
        } else if !evictor.labels.matches(&metadata.labels) {
            "it is outside the evictor's labelSelector"
        } else if evictor.min_age_seconds.is_some_and(is_young) {
            "it is younger than minPodAge"
        } else if self.has_too_few_replicas(pod, evictor.min_replicas) {
            "its owner has fewer pods than minReplicas"
        } else {
            return evictor.protections.iter().find_map(|protection| {
                Some(format!(
                    "{} ({protection:?})",
                    applies(*protection, evictor, pod, cluster, budgets)?
                ))
            });
        };
        Some(why.into())
    }

    fn has_too_few_replicas(&self, pod: &PodRecord, least: usize) -> bool {
        let [owner] = pod.template.owners.as_slice() else {
            return false;
        };
        let siblings = self
            .records
            .pods_in(pod.namespace())
            .filter(|other| other.template.owners.contains(owner));
        least > 1 && siblings.take(least).count() < least
    }
}

fn applies(
    protection: Protection,
    evictor: &Evictor,
    record: &PodRecord,
    cluster: &Cluster,
    budgets: &Budgets,
) -> Option<&'static str> {
    let Template {
        pod,
        owners,
        local_storage,
    } = &*record.template;
    match protection {
        Protection::DaemonSetPods => owners
            .iter()
            .any(|owner| owner.kind == "DaemonSet")
            .then_some("it is a DaemonSet's pod"),
        Protection::SystemCriticalPods => {
            let of_class = || {
                Some(
                    cluster
                        .objects
                        .priority_class(Some(pod.spec.priority_class.as_ref()?))?
                        .value,
                )
            };
            let priority = pod.spec.priority.or_else(of_class)?;
            let is_above = threshold(evictor, cluster)
                .ok()
                .is_none_or(|least| priority >= least);
            is_above.then_some(if priority >= SYSTEM_CRITICAL {
                "its priority is system-critical"
            } else {
                "its priority reaches priorityThreshold"
            })
        }
        Protection::FailedBarePods => None,
        Protection::PodsWithLocalStorage => {
            local_storage.then_some("it has local storage, an emptyDir or a hostPath")
        }
        Protection::PodsWithPVC => {
            // A claim whose class cannot be told is protected too.
            let is_protected = |claim: &str| {
                let class = cluster
                    .objects
                    .claim(record.namespace(), claim)
                    .and_then(|claim| claim.class.as_ref());
                evictor.protected_classes.is_empty()
                    || class.is_none_or(|class| {
                        class.is_empty() || evictor.protected_classes.contains(class)
                    })
            };
            let mut volumes = pod.spec.volumes.iter();
            volumes
                .any(|volume| matches!(&volume.source, VolumeSource::Claim(claim) if is_protected(claim)))
                .then_some("it has a PVC")
        }
        Protection::PodsWithoutPDB => {
            (!budgets.cover(record)).then_some("no disruption budget selects it")
        }
        Protection::PodsWithResourceClaims => {
            pod.spec.claims_devices.then_some("it has resource claims")
        }
    }
}
