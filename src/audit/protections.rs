//! The rules of the descheduler's `DefaultEvictor`: which pods are left alone,
//! whatever they violate.

use super::{
    budgets::DisruptionBudgets,
    context::AuditContext,
    policy::{DefaultEvictor, DeschedulerPolicy, PodProtection, PriorityThreshold},
};
use crate::{
    ecosystem,
    index::Cluster,
    model::{EVICT_ANNOTATION, NO_EVICTION_ANNOTATION, Name, PodRecord, VolumeSource},
    text,
};

/// The priority of the class `system-cluster-critical`.
const SYSTEM_CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// What protects a pod from eviction. If several profiles protect it for
/// different reasons, the last in this order is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProtectionReason {
    Pvc,
    LocalStorage,
    ResourceClaims,
    DaemonSetPod,
    BarePod,
    MirrorPod,
    StaticPod,
    NoEvictionAnnotation,
    /// It has the label or the annotation with this key.
    DoNotEvict(&'static str),
    OutsideLabelSelector,
    YoungerThanMinPodAge,
    OutsideNamespaceSelector,
    FewerThanMinReplicas,
    SystemCriticalPriority,
    PriorityThreshold,
    /// Its owner's template sets `nodeName`, so it fits no other node.
    Pinned,
    NoDisruptionBudget,
}

/// Fails if a `priorityThreshold` in use names a PriorityClass that does not exist.
pub fn check_priority_thresholds(
    policy: &DeschedulerPolicy,
    cluster: &Cluster,
) -> Result<(), String> {
    for profile in &policy.profiles {
        let evictor = &profile.evictor;
        if evictor
            .protections
            .contains(&PodProtection::SystemCriticalPods)
            && let Some(PriorityThreshold::Class(name)) = &evictor.priority_threshold
            && class_priority(cluster, name).is_none()
        {
            return Err(format!(
                "priorityThreshold: the cluster has no PriorityClass {}; \
                 name another, or give a value",
                text::quoted(name)
            ));
        }
    }
    Ok(())
}

fn class_priority(cluster: &Cluster, name: &Name) -> Option<i32> {
    Some(cluster.objects.priority_class(Some(name))?.value)
}

/// One pod, to be checked against one profile's evictor.
pub struct ProtectionCheck<'a> {
    pub audit: &'a AuditContext<'a>,
    pub cluster: &'a Cluster,
    pub budgets: &'a DisruptionBudgets,
    pub evictor: &'a DefaultEvictor,
    pub pod: &'a PodRecord,
}

impl ProtectionCheck<'_> {
    /// What protects the pod, if anything does.
    pub fn reason(&self) -> Option<ProtectionReason> {
        let namespace_labels = self.cluster.objects.namespace_labels(self.pod.namespace());
        if !self.evictor.namespace_selector.matches(&namespace_labels) {
            return Some(ProtectionReason::OutsideNamespaceSelector);
        }
        let annotations = &self.pod.template.pod.metadata.annotations;
        if !annotations.contains_key(EVICT_ANNOTATION)
            && let Some(reason) = self.overridable_reason()
        {
            return Some(reason);
        }
        if self.evictor.node_fit && self.audit.records.is_pinned(self.pod) {
            return Some(ProtectionReason::Pinned);
        }
        None
    }

    /// The protections that the descheduler's `evict` annotation lifts.
    fn overridable_reason(&self) -> Option<ProtectionReason> {
        let evictor = self.evictor;
        let metadata = &self.pod.template.pod.metadata;
        if metadata.is_mirror() {
            Some(ProtectionReason::MirrorPod)
        } else if metadata.is_static() {
            Some(ProtectionReason::StaticPod)
        } else if self.pod.template.owners.is_empty() {
            Some(ProtectionReason::BarePod)
        } else if evictor.no_eviction_is_mandatory
            && metadata.annotations.contains_key(NO_EVICTION_ANNOTATION)
        {
            Some(ProtectionReason::NoEvictionAnnotation)
        } else if evictor.heeds_other_projects
            && let Some(known) = metadata.find_known(ecosystem::DO_NOT_EVICT)
        {
            Some(ProtectionReason::DoNotEvict(known.key))
        } else if !evictor.label_selector.matches(&metadata.labels) {
            Some(ProtectionReason::OutsideLabelSelector)
        } else if self.is_too_young() {
            Some(ProtectionReason::YoungerThanMinPodAge)
        } else if self.has_too_few_replicas() {
            Some(ProtectionReason::FewerThanMinReplicas)
        } else {
            let mut protections = evictor.protections.iter();
            protections.find_map(|protection| self.reason_under(*protection))
        }
    }

    /// How one of the evictor's `podProtections` applies to the pod, if it does.
    fn reason_under(&self, protection: PodProtection) -> Option<ProtectionReason> {
        let template = &self.pod.template;
        let (applies, reason) = match protection {
            PodProtection::SystemCriticalPods => return self.priority_reason(),
            // Turning this off frees only failed pods, which the audit skips.
            PodProtection::FailedBarePods => return None,
            PodProtection::DaemonSetPods => (
                template
                    .owners
                    .iter()
                    .any(|owner| owner.kind == "DaemonSet"),
                ProtectionReason::DaemonSetPod,
            ),
            PodProtection::PodsWithLocalStorage => {
                (template.local_storage, ProtectionReason::LocalStorage)
            }
            PodProtection::PodsWithPVC => (self.has_protected_claim(), ProtectionReason::Pvc),
            PodProtection::PodsWithoutPDB => (
                !self.budgets.any_selects(self.pod),
                ProtectionReason::NoDisruptionBudget,
            ),
            PodProtection::PodsWithResourceClaims => (
                !template.pod.spec.resource_claims.is_empty(),
                ProtectionReason::ResourceClaims,
            ),
        };
        if applies { Some(reason) } else { None }
    }

    fn priority_reason(&self) -> Option<ProtectionReason> {
        let spec = &self.pod.template.pod.spec;
        let priority = match spec.priority {
            Some(priority) => priority,
            None => class_priority(self.cluster, spec.priority_class.as_ref()?)?,
        };
        let threshold = match &self.evictor.priority_threshold {
            None => SYSTEM_CRITICAL_PRIORITY,
            Some(PriorityThreshold::Value(value)) => *value,
            // A class that an incomplete view lacks protects every priority.
            Some(PriorityThreshold::Class(name)) => {
                class_priority(self.cluster, name).unwrap_or(i32::MIN)
            }
        };
        if priority >= SYSTEM_CRITICAL_PRIORITY {
            Some(ProtectionReason::SystemCriticalPriority)
        } else if priority >= threshold {
            Some(ProtectionReason::PriorityThreshold)
        } else {
            None
        }
    }

    /// A pod that has not started counts as too young.
    fn is_too_young(&self) -> bool {
        match (self.evictor.min_pod_age_seconds, self.pod.started) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(min_age), Some(started)) => self.audit.options.now - started < min_age,
        }
    }

    /// The descheduler applies `minReplicas` only to a pod with exactly one owner.
    fn has_too_few_replicas(&self) -> bool {
        let min_replicas = self.evictor.min_replicas;
        let [owner] = self.pod.template.owners.as_slice() else {
            return false;
        };
        let replicas = self
            .audit
            .records
            .pods_in(self.pod.namespace())
            .filter(|other| other.template.owners.contains(owner));
        min_replicas > 1 && replicas.take(min_replicas).count() < min_replicas
    }

    fn has_protected_claim(&self) -> bool {
        for volume in &self.pod.template.pod.spec.volumes {
            if let VolumeSource::PersistentVolumeClaim(claim) = &volume.source
                && self.is_protected_claim(claim)
            {
                return true;
            }
        }
        false
    }

    /// A claim whose StorageClass cannot be told is protected too.
    fn is_protected_claim(&self, name: &str) -> bool {
        let protected = &self.evictor.protected_storage_classes;
        let Some(claim) = self.cluster.objects.claim(self.pod.namespace(), name) else {
            return true;
        };
        let Some(class) = &claim.class else {
            return true;
        };
        protected.is_empty() || class.is_empty() || protected.contains(class)
    }
}
