//! Wording that the volume filters share: where a claim is written, where its
//! volume can be used, and why it has none.

use super::{
    Diagnosis, labels,
    never::{self, CandidateNodes},
};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    model::{Operator, Requirement, VolumeSource, label},
    scheduler::{
        Constraint, NodeRequirement,
        filter::{
            claims::{self, ClaimVolume},
            node_affinity::NodeAffinityMismatch,
        },
    },
    text,
};

/// Where the pod mounts a claim.
pub fn field_of(diagnosis: &Diagnosis<'_>, claim: &ClaimVolume) -> FieldPath {
    let volume = &diagnosis.fit.context.pod.spec.volumes[claim.index];
    // A StatefulSet's controller adds this volume, so the template has no such entry.
    if matches!(volume.source, VolumeSource::Templated(..)) {
        FieldPath::of("spec")
    } else {
        FieldPath::of("spec.volumes").index(claim.index)
    }
}

/// What a node has if the claim's volume can be used from it.
pub fn access_to(claim: &ClaimVolume) -> String {
    format!("access to PVC {}", claim.name)
}

/// For a volume that none of the candidates can use. `topology` is where it can be used.
pub fn unreachable(
    diagnosis: &Diagnosis<'_>,
    candidates: &CandidateNodes<'_>,
    claim: &ClaimVolume,
    topology: &[Requirement],
) -> Diagnostic {
    for cause in candidates.passed {
        let Constraint::NodeAffinity(NodeAffinityMismatch::Requirement(required)) =
            cause.constraint
        else {
            continue;
        };
        let key = label::current(&required.requirement.key);
        if let Some(location) = topology
            .iter()
            .find(|location| label::current(&location.key) == key)
        {
            return pod_asks_for_elsewhere(diagnosis, claim, location, required);
        }
    }
    let labels = diagnosis.nodes().labels();
    for location in topology {
        if labels
            .matching(location, &diagnosis.fit.considered)
            .is_empty()
        {
            return no_node_is_there(diagnosis, claim, location);
        }
    }
    if topology.is_empty() {
        return never::error(format!(
            "PVC {} is out of reach of {}",
            claim.name, candidates.subject
        ));
    }
    let places = topology
        .iter()
        .map(|location| describe(diagnosis, location));
    never::error(format!(
        "PVC {} is tied to {}, out of reach of {}",
        claim.name,
        text::some_of(places, 2),
        candidates.subject
    ))
}

fn pod_asks_for_elsewhere(
    diagnosis: &Diagnosis<'_>,
    claim: &ClaimVolume,
    location: &Requirement,
    required: &NodeRequirement<'_>,
) -> Diagnostic {
    let requirement = &required.requirement;
    let source = diagnosis
        .placement
        .origin_of(requirement)
        .map_or_else(|| "the pod".into(), ToString::to_string);
    let asked = if requirement.operator == Operator::In {
        text::some_of(requirement.values.iter(), 3)
    } else {
        requirement.to_string()
    };
    let name = &claim.name;
    let place = describe(diagnosis, location);
    never::error(format!(
        "PVC {name} is tied to {place}, but {source} asks for {asked}"
    ))
    .with_fix(Fix::Line(format!("Allow {place}, or use another claim.")))
    .at(labels::field_of(diagnosis, required))
}

fn no_node_is_there(
    diagnosis: &Diagnosis<'_>,
    claim: &ClaimVolume,
    location: &Requirement,
) -> Diagnostic {
    let context = diagnosis.fit.context;
    let name = &claim.name;
    let stored = context
        .cluster
        .objects
        .claim(&context.pod.metadata.namespace, name);
    let volume = stored
        .and_then(|stored| stored.volume.as_deref())
        .unwrap_or_default();

    let key = &location.key;
    let current = label::current(key);
    if current != key && !diagnosis.nodes().labels().with_key(current).is_empty() {
        let message = format!(
            "PVC {name} is bound to PV {volume}, which needs the obsolete label {location}; \
             nodes have only {current}"
        );
        let fix = format!("Add {key} to the nodes, or create the PV again with {current}.");
        return never::error(message).with_fix(Fix::Line(fix));
    }
    let place = describe(diagnosis, location);
    let tied = format!("PVC {name} is tied to {place} by PV {volume}");
    let nodes = diagnosis.nodes();
    if !nodes.labels().matching(location, nodes.all()).is_empty() {
        return never::error(format!("{tied}, and the nodes there are under ignoreNodes"));
    }
    if let Some((node, fix)) = namesake(diagnosis, location) {
        return never::error(format!("{tied}, but {node}")).with_fix(Fix::Line(fix));
    }
    // A CSI driver has a key of its own, and labels only the nodes that it runs on.
    if context.config.level(current).is_none() {
        return never::error(format!("{tied}, and no node has that label"));
    }
    never::error(format!("{tied}, and no node is there"))
}

/// A volume often has a node's name where the node's hostname label is wanted. Gives a clause about
/// that node, and the fix.
fn namesake(diagnosis: &Diagnosis<'_>, location: &Requirement) -> Option<(String, String)> {
    let nodes = diagnosis.nodes();
    let key = &location.key;
    let node = nodes.get(location.values.iter().find_map(|value| nodes.id(value))?);
    Some(match node.labels.get(key) {
        Some(value) => (
            format!("the node of that name has {key}={value}"),
            format!("Create the PV again with {key}={value}."),
        ),
        None => (
            format!("the node of that name has no {key} label"),
            format!("Label the node {key}={}.", node.name),
        ),
    })
}

/// Such as "zone a", if the key is a configured level.
fn describe(diagnosis: &Diagnosis<'_>, location: &Requirement) -> String {
    let config = diagnosis.fit.context.config;
    if location.operator == Operator::In
        && let Some(level) = config.level(label::current(&location.key))
    {
        return format!(
            "{} {}",
            level.name,
            text::some_of(location.values.iter(), 3)
        );
    }
    location.to_string()
}

/// A clause that says why no volume is provisioned for an unbound claim.
pub fn why_not_provisioned(diagnosis: &Diagnosis<'_>, claim: &ClaimVolume) -> String {
    let (pod_claims, _) = claims::look_up(diagnosis.fit.context);
    let Some(pod_claim) = pod_claims
        .iter()
        .find(|found| found.source.index == claim.index)
    else {
        return "it does not exist".into();
    };
    if let Some(volume) = &pod_claim.claim.volume {
        return format!("it waits for PV {volume}");
    }
    if let Some(node) = &pod_claim.claim.selected_node {
        return format!("its volume is being made for node {node}");
    }
    let class_name = pod_claim.claim.class.as_deref().unwrap_or_default();
    match pod_claim.class {
        None if class_name.is_empty() => "it has no StorageClass".into(),
        None => format!("StorageClass {class_name} does not exist"),
        Some(class) if class.provisions() => {
            let topologies = text::some_of(class.topologies.iter(), 2);
            format!("StorageClass {class_name} provisions only for {topologies}")
        }
        Some(_) => format!("StorageClass {class_name} makes no volumes"),
    }
}
