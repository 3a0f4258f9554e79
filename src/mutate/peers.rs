//! Which pods a spread keeps apart.

use crate::{
    annotation::{PeerLabel, Placement, SPREAD, SPREAD_BY},
    diagnostic::{Diagnostic, FieldPath},
    model::{LabelSelector, Metadata, Name, Requirement, label},
    text,
};

/// Labels that differ between the pods of one workload.
const VARYING: [&str; 6] = [
    label::STATEFUL_POD_NAME,
    label::POD_INDEX,
    label::JOB_INDEX,
    label::CONTROLLER_REVISION,
    "app.kubernetes.io/version",
    "helm.sh/chart",
];

/// These always join, so that a rollout does not fight its own old pods.
const REVISIONS: [&str; 2] = [label::POD_TEMPLATE_HASH, label::ROLLOUT_HASH];

/// `None` if the pod does not spread.
pub fn selector(
    pod: &Metadata,
    placement: &Placement,
) -> Result<Option<LabelSelector>, Diagnostic> {
    let mut peers = if let Some(chosen) = &placement.spread_by {
        chosen
            .iter()
            .map(|peer| chosen_label(peer, pod))
            .collect::<Result<Vec<_>, _>>()?
    } else {
        let names_pod =
            |value: &Name| pod.controller.is_some() && !pod.name.is_empty() && *value == pod.name;
        let shared = pod
            .labels
            .iter()
            .filter(|(key, value)| !VARYING.contains(&key.as_str()) && !names_pod(value));
        shared
            .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
            .collect()
    };
    if placement.spread.is_empty() {
        return Ok(None);
    }
    for key in REVISIONS {
        if let Some(revision) = pod.labels.get(key) {
            peers.retain(|peer| peer.key != key);
            peers.push(Requirement::equals(key, revision.clone()));
        }
    }
    if peers.is_empty() {
        let message = format!(
            "{SPREAD}: the pod has no label that tells who its peers are; add one, or set {SPREAD_BY}: app=NAME."
        );
        return Err(Diagnostic::unconverted(message).at(FieldPath::annotation(SPREAD)));
    }
    Ok(Some(peers.into_iter().collect()))
}

fn chosen_label(peer: &PeerLabel, pod: &Metadata) -> Result<Requirement, Diagnostic> {
    let value = peer
        .value
        .as_ref()
        .or_else(|| pod.labels.get(&peer.key))
        .ok_or_else(|| {
            let key = &peer.key;
            let fix = match text::nearest(key, pod.labels.keys().map(Name::as_str)) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("add it, or write {key}=VALUE."),
            };
            Diagnostic::unconverted(format!("{SPREAD_BY}: the pod has no label {key}; {fix}"))
                .at(FieldPath::annotation(SPREAD_BY))
        })?;
    Ok(Requirement::equals(peer.key.clone(), value.clone()))
}
