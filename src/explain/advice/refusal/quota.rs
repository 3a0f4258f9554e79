//! The `ResourceQuota` plugin, for a namespace in which nothing else runs. What others use comes and
//! goes, so it is left out.

use super::{AdviceContext, container_name, containers, limit_range, refusal, warning};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    explain::advice::replicas,
    model::{
        CPU, EPHEMERAL_STORAGE, MEMORY, Name, PODS, PersistentVolumeClaim, PodPattern, PodSpec,
        Requirement, ResourceList, ResourceQuota, ResourceRequirements, STORAGE, VolumeSource,
        WorkloadKind, amount, format_amount, is_huge_pages,
    },
    quantity::Quantity,
    text,
};

/// What one replica takes of one entry of a quota.
struct Charge<'a> {
    quota: &'a ResourceQuota,
    key: &'a str,
    /// The resource whose unit the amounts are in.
    resource: &'a str,
    each: i64,
    hard: i64,
}

/// Why not even one pod is within a quota.
pub fn find(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    if let Some(refusal) = quotas(context)
        .find_map(|quota| unspecified(context, quota).or_else(|| no_child(context, quota)))
    {
        return Some(refusal);
    }
    let tightest = tightest(context).filter(|charge| charge.replicas() == 0)?;
    let fix = if tightest.hard == 0 {
        "raise the quota"
    } else {
        "ask for less, or raise the quota"
    };
    Some(refusal(
        context,
        tightest.describe(),
        fix,
        &FieldPath::of("spec.containers"),
    ))
}

/// For a quota that takes some replicas, but not all of them or not the one more of a rollout.
pub fn too_small_for_replicas(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let workload = context.workload;
    if workload.pod_pattern() != PodPattern::ReplicaSet {
        return None;
    }
    let tightest = tightest(context)?;
    let allowed = tightest.replicas();
    if allowed < workload.replicas {
        let why = warning(tightest.describe(), FieldPath::default())
            .with_fix(Fix::Inline("ask for less, or raise the quota".into()));
        return Some(replicas::only_some_run(context, allowed, why));
    }
    (allowed == workload.replicas && workload.must_surge())
        .then(|| replicas::cannot_surge(context, "a rollout", &tightest.describe()))
}

impl Charge<'_> {
    fn replicas(&self) -> usize {
        usize::try_from(self.hard / self.each).unwrap_or(usize::MAX)
    }

    fn describe(&self) -> String {
        format!(
            "ResourceQuota {} limits {} to {}, and each pod takes {}",
            text::clip(&self.quota.name, 40),
            text::clip(self.key, 70),
            format_amount(self.resource, self.hard),
            format_amount(self.resource, self.each)
        )
    }
}

/// The quotas whose scopes include the pod.
fn quotas<'a>(context: &AdviceContext<'a>) -> impl Iterator<Item = &'a ResourceQuota> {
    let objects = &context.fit.context.cluster.objects;
    let in_namespace = objects.quotas(&context.workload.metadata.namespace);
    in_namespace.filter(|quota| quota.scopes.iter().all(|scope| is_in_scope(context, scope)))
}

fn is_in_scope(context: &AdviceContext<'_>, scope: &Requirement) -> bool {
    let filtered = context.fit.context;
    let spec = &filtered.pod.spec;
    match scope.key.as_str() {
        "Terminating" => spec.has_deadline,
        "NotTerminating" => !spec.has_deadline,
        "BestEffort" => is_best_effort(spec),
        "NotBestEffort" => !is_best_effort(spec),
        "CrossNamespacePodAffinity" => {
            let required = spec
                .required_pod_affinity()
                .iter()
                .chain(spec.required_pod_anti_affinity());
            let mut terms = required.chain(spec.preferred_pod_terms().map(|(_, term)| term));
            terms.any(|term| !term.applies_only_to_own_namespace())
        }
        "PriorityClass" => {
            let default = || Some(filtered.cluster.objects.default_priority_class()?.0);
            scope.matches_value(
                spec.priority_class
                    .as_ref()
                    .or_else(default)
                    .map(Name::as_str),
            )
        }
        _ => false,
    }
}

fn is_best_effort(spec: &PodSpec) -> bool {
    let ResourceRequirements { requests, limits } = spec.total_resources();
    let is_given = |resource| {
        [&requests, &limits]
            .iter()
            .any(|list| list.get(resource) > Some(&Quantity::default()))
    };
    !is_given(CPU) && !is_given(MEMORY)
}

/// A quota on CPU or memory makes every container state it.
fn unspecified(context: &AdviceContext<'_>, quota: &ResourceQuota) -> Option<Diagnostic> {
    let spec = &context.fit.context.pod.spec;
    if spec.has_pod_level_resources() {
        return None;
    }
    for key in quota.hard.keys() {
        let (is_limit, resource @ (CPU | MEMORY)) = split_key(key) else {
            continue;
        };
        for (container, field) in containers(spec) {
            let ResourceRequirements { requests, limits } = &container.resources;
            let (list, what) = if is_limit {
                (limits, "limit")
            } else {
                (requests, "request")
            };
            if !list.contains_key(resource) {
                let quota = text::clip(&quota.name, 40);
                let why = format!(
                    "{} has no {resource} {what}, which ResourceQuota {quota} asks for",
                    container_name(container)
                );
                return Some(refusal(
                    context,
                    why,
                    format!("set a {resource} {what}"),
                    &field().field("resources"),
                ));
            }
        }
    }
    None
}

/// A Deployment and a CronJob make their pods through another object, which a quota may forbid.
fn no_child(context: &AdviceContext<'_>, quota: &ResourceQuota) -> Option<Diagnostic> {
    let key = match context.workload.kind {
        WorkloadKind::Deployment => "count/replicasets.apps",
        WorkloadKind::CronJob => "count/jobs.batch",
        _ => return None,
    };
    (quota.scopes.is_empty() && quota.hard.get(key)?.units() == 0).then(|| {
        let why = format!(
            "ResourceQuota {} limits {key} to 0",
            text::clip(&quota.name, 40)
        );
        refusal(context, why, "raise the quota", &FieldPath::default())
    })
}

/// Whether a key is about limits, and its resource.
fn split_key(key: &str) -> (bool, &str) {
    match key.strip_prefix("limits.") {
        Some(resource) => (true, resource),
        None => (false, key.strip_prefix("requests.").unwrap_or(key)),
    }
}

/// The entry that allows the fewest replicas.
fn tightest<'a>(context: &AdviceContext<'a>) -> Option<Charge<'a>> {
    let mut quotas = quotas(context).peekable();
    quotas.peek()?;
    let spec = &context.fit.context.pod.spec;
    let total = spec.total_resources();
    let mut charges = Vec::new();
    for quota in quotas {
        for (key, hard) in &quota.hard {
            // A scope selects pods, and never their claims.
            let usage = of_pod(key, &total, &spec.overhead)
                .or_else(|| of_claims(context, key).filter(|_| quota.scopes.is_empty()));
            if let Some((resource, each)) = usage
                && each > 0
                && !limit_range::is_left_to_chance(context, resource)
            {
                charges.push(Charge {
                    quota,
                    key,
                    resource,
                    each,
                    hard: amount(resource, *hard),
                });
            }
        }
    }
    charges.into_iter().min_by_key(Charge::replicas)
}

fn of_pod<'k>(
    key: &'k str,
    total: &ResourceRequirements,
    overhead: &ResourceList,
) -> Option<(&'k str, i64)> {
    if matches!(key, PODS | "count/pods") {
        return Some((PODS, 1));
    }
    let (is_limit, resource) = split_key(key);
    let is_standard = matches!(resource, CPU | MEMORY | EPHEMERAL_STORAGE);
    let overhead = overhead.get(resource).copied().unwrap_or_default();
    let quantity = if is_limit {
        *total
            .limits
            .get(resource)
            .filter(|limit| is_standard && limit.millis() > 0)?
    } else if is_standard || is_huge_pages(resource) || (resource != key && resource.contains('/'))
    {
        total.requests.get(resource).copied().unwrap_or_default()
    } else {
        return None;
    };
    Some((resource, amount(resource, quantity + overhead)))
}

fn of_claims(context: &AdviceContext<'_>, key: &str) -> Option<(&'static str, i64)> {
    let (class, key) = match key.split_once(".storageclass.storage.k8s.io/") {
        Some((class, key)) => (Some(class), key),
        None => (None, key),
    };
    let default_class = || context.fit.context.cluster.objects.default_storage_class();
    let claims = new_claims(context).filter(|(_, claim)| {
        class.is_none_or(|class| {
            claim
                .class
                .as_ref()
                .or_else(default_class)
                .is_some_and(|own| own == class)
        })
    });
    let sizes = claims.map(|(_, claim)| claim.terms.bytes);
    match key {
        "requests.storage" => Some((STORAGE, sizes.fold(0, i64::saturating_add))),
        "persistentvolumeclaims" | "count/persistentvolumeclaims" => {
            Some(("claims", sizes.map(|_| 1).sum()))
        }
        _ => None,
    }
}

/// The claims that the controller must make for the first pod. One that exists is not checked again.
pub fn new_claims<'a>(
    context: &AdviceContext<'a>,
) -> impl Iterator<Item = (&'a Name, &'a PersistentVolumeClaim)> + use<'a> {
    let filtered = context.fit.context;
    filtered.pod.spec.volumes.iter().filter_map(move |volume| {
        let VolumeSource::Templated(name, claim) = &volume.source else {
            return None;
        };
        let stored = filtered
            .cluster
            .objects
            .claim(&filtered.pod.metadata.namespace, name);
        stored.is_none().then_some((name, &**claim))
    })
}
