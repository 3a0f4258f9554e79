//! Wording for taints that keep a pod off the nodes that would suit it.

use itertools::Itertools;

use super::{Blame, Wording};
use crate::{
    annotation::{Annotation, Placement},
    diagnostic::{Diagnostic, FieldPath, Fix},
    ecosystem,
    explain::{
        Diagnosis, cover,
        never::{self, CandidateNodes},
    },
    index::{NodeId, NodeSet},
    model::{Taint, Toleration, TolerationOperator},
    scheduler::{Constraint, Fit, filter::taints::UntoleratedTaint},
    text,
};

const TAINTS_SHOWN: usize = 3;
const TOLERATIONS_SHOWN: usize = 8;

impl Wording for UntoleratedTaint<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        field_of_tolerations(diagnosis.placement)
    }

    fn describe_requirement(&self) -> String {
        "no taint against this pod".into()
    }

    fn describe_failing_nodes(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> String {
        // All taints are one cause, so this speaks for the other taints too.
        let mut keys = Vec::new();
        for rejection in &diagnosis.fit.rejections {
            if let Constraint::Taints(untolerated) = &rejection.constraint
                && rejection.nodes.intersects(nodes)
            {
                keys.push(&untolerated.taint.key);
            }
        }
        let keys = keys.into_iter().unique().collect_vec();
        format!("tainted {}", text::some_of(keys.iter(), 2))
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        let needed = NeededTolerations::for_any_of(diagnosis.fit, &candidates.nodes);
        let subject = if needed.nodes.len() == candidates.nodes.len() {
            candidates.have()
        } else {
            let count = needed.nodes.len();
            let have = never::has_or_have(count);
            format!("{} taints; {count} of them {have}", candidates.have())
        };
        Some(untolerated(diagnosis, &subject, &needed.taints))
    }

    fn blame(&self) -> Blame {
        Blame::Taints
    }

    fn reason_on_node(&self, diagnosis: &Diagnosis<'_>, node: NodeId) -> Option<String> {
        let name = &diagnosis.nodes().get(node).name;
        Some(format!("{name} is tainted {}", self.taint))
    }
}

/// The taints that the pod must tolerate to run on some node.
struct NeededTolerations<'a> {
    taints: Vec<&'a Taint>,
    /// The candidates that have all these taints.
    nodes: NodeSet,
}

impl<'a> NeededTolerations<'a> {
    /// Picks the most common taint, and repeats until some node has no other.
    fn for_any_of(fit: &Fit<'a>, candidates: &NodeSet) -> Self {
        let mut suitable = candidates.clone();
        let mut remaining: Vec<(&Taint, &NodeSet)> = Vec::new();
        for rejection in &fit.rejections {
            let Constraint::Taints(untolerated) = &rejection.constraint else {
                suitable.subtract(&rejection.permanent);
                continue;
            };
            if rejection.permanent.intersects(candidates) {
                remaining.push((untolerated.taint, &rejection.permanent));
            }
        }
        if suitable.is_empty() {
            suitable = candidates.clone();
        }

        let mut needed = Self {
            taints: Vec::new(),
            nodes: candidates.clone(),
        };
        while let Some(position) =
            cover::most_overlapping(remaining.iter().map(|(_, nodes)| *nodes), &suitable)
        {
            let (taint, tainted) = remaining.remove(position);
            needed.taints.push(taint);
            needed.nodes.intersect_with(tainted);
            suitable.intersect_with(tainted);

            let mut tolerated = suitable.clone();
            for (_, otherwise_tainted) in &remaining {
                tolerated.subtract(otherwise_tainted);
            }
            if !tolerated.is_empty() {
                break;
            }
        }
        needed
    }
}

/// If nothing but taints keeps the pod off some of `nodes`: those taints, and how to tolerate them.
pub fn all_that_keeps_off(diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> Option<(String, String)> {
    let mut suitable = nodes.clone();
    for rejection in &diagnosis.fit.rejections {
        if !matches!(rejection.constraint, Constraint::Taints(_)) {
            suitable.subtract(&rejection.permanent);
        }
    }
    if suitable.is_empty() {
        return None;
    }
    let taints = NeededTolerations::for_any_of(diagnosis.fit, &suitable).taints;
    Some((
        text::some_of(taints.iter(), 1),
        how_to_tolerate(&taints, diagnosis.placement),
    ))
}

/// For taints of nodes or of a pool. `subject` ends in "has" or "have".
pub fn untolerated(diagnosis: &Diagnosis<'_>, subject: &str, taints: &[&Taint]) -> Diagnostic {
    let tolerations = &diagnosis.fit.context.pod.spec.tolerations;
    let noun = if taints.len() == 1 { "taint" } else { "taints" };
    let listed = text::some_of(taints.iter(), TAINTS_SHOWN);
    let message = format!("{subject} {noun} {listed}, which this pod does not tolerate");

    // Correcting a toleration that nearly matches is the likelier fix, so it comes first.
    let mut fixes = Vec::new();
    for taint in taints.iter().take(TAINTS_SHOWN) {
        fixes.extend(near_miss(taint, tolerations));
    }
    let addition = how_to_tolerate(taints, diagnosis.placement);
    fixes.push(format!("If it belongs there, {addition}"));

    let mut fixes = fixes.into_iter();
    let mut diagnostic = never::error(message)
        .at(field_of_tolerations(diagnosis.placement))
        .with_fix(fixes.next().map(Fix::Line));
    diagnostic.notes.extend(fixes);
    diagnostic
}

fn field_of_tolerations(placement: &Placement) -> FieldPath {
    if placement.has_own_tolerations() {
        Annotation::Tolerate.field()
    } else {
        FieldPath::of("spec.tolerations")
    }
}

/// A workload that uses berth's annotations is offered one.
fn how_to_tolerate(taints: &[&Taint], placement: &Placement) -> String {
    let mut taints = taints.iter().take(TOLERATIONS_SHOWN);
    let annotation = Annotation::Tolerate;
    if !placement.uses_annotations() {
        let tolerations = taints.map(|taint| toleration_for(taint)).join(", ");
        format!("add: tolerations: [{tolerations}]")
    } else if !placement.has_own_tolerations() {
        format!("add the annotation {annotation}: \"{}\"", taints.join(", "))
    } else {
        format!("add to {annotation}: {}", taints.join(", "))
    }
}

/// Says why a toleration that has the taint's key does not match.
fn near_miss(taint: &Taint, tolerations: &[Toleration]) -> Option<String> {
    let key = &taint.key;
    if let Some(retired) = tolerations
        .iter()
        .find(|toleration| ecosystem::successor(&toleration.key) == Some(key))
    {
        return Some(format!(
            "It tolerates {}, which is retired; tolerate {key} too.",
            retired.key
        ));
    }
    let toleration = tolerations
        .iter()
        .find(|toleration| toleration.key == *key)?;
    if let TolerationOperator::Equal(value) = &toleration.operator
        && *value != taint.value
    {
        return Some(format!(
            "Its toleration for {key} has the value {}, not {}.",
            text::quoted(value),
            text::quoted(&taint.value)
        ));
    }
    Some(format!(
        "Its toleration for {key} has another effect or operator."
    ))
}

/// A toleration to paste, in YAML's flow style.
fn toleration_for(taint: &Taint) -> String {
    // With a key that several pools share, such as `dedicated`, `Exists` would open them all.
    let test = if taint.value.is_empty() || taint.key.contains('/') {
        "operator: Exists".into()
    } else {
        format!("value: \"{}\"", taint.value)
    };
    let effect = taint.effect.name();
    format!("{{key: {}, {test}, effect: {effect}}}", taint.key)
}
