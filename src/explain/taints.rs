//! Taints that keep a pod off the nodes that would suit it.

use itertools::Itertools;

use super::{Diagnosis, Those};
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    index::NodeSet,
    model::{Taint, Toleration, ValueTest},
    scheduler::Constraint,
    text,
};

impl Diagnosis<'_> {
    pub(super) fn untolerated(&self, those: &Those) -> Diagnostic {
        let mut suitable = those.nodes.clone();
        let mut taints: Vec<(&Taint, &NodeSet)> = Vec::new();
        for rejection in &self.fit.rejections {
            match rejection.constraint {
                Constraint::Toleration(taint) => {
                    taints.extend(
                        rejection
                            .permanent
                            .overlaps(&those.nodes)
                            .then_some((taint, &rejection.permanent)),
                    );
                }
                _ => suitable.remove(&rejection.permanent),
            }
        }
        // Offer tolerations that open a node which the pod could use, one common taint at a time.
        let mut opened = if suitable.is_empty() {
            those.nodes.clone()
        } else {
            suitable
        };
        let mut needed: Vec<(&Taint, &NodeSet)> = Vec::new();
        let mut left = taints.clone();
        while let Some(next) = left
            .iter()
            .rev()
            .filter(|(_, nodes)| nodes.overlaps(&opened))
            .max_by_key(|(_, nodes)| nodes.count_in(&opened))
            .copied()
        {
            needed.push(next);
            left.retain(|(taint, _)| *taint != next.0);
            opened.keep(next.1);
            if !left
                .iter()
                .fold(opened.clone(), |free, (_, nodes)| free.without(nodes))
                .is_empty()
            {
                break;
            }
        }
        let named = needed.iter().map(|(taint, _)| *taint).collect_vec();
        let subject = if needed
            .iter()
            .all(|(_, nodes)| those.nodes.without(nodes).is_empty())
        {
            those.have()
        } else {
            format!(
                "{} taints; {} of them {}",
                those.have(),
                opened.len(),
                if opened.len() == 1 { "has" } else { "have" }
            )
        };
        untolerated(&subject, &named, &self.fit.context.pod.spec.tolerations)
    }
}

/// `subject` ends in "has" or "have".
pub(super) fn untolerated(
    subject: &str,
    taints: &[&Taint],
    tolerations: &[Toleration],
) -> Diagnostic {
    let noun = if taints.len() == 1 { "taint" } else { "taints" };
    let message = format!(
        "{subject} {noun} {}, which this pod does not tolerate.",
        text::some_of(taints.iter(), 3)
    );
    let mut diagnostic = Diagnostic::unconverted(message).at(FieldPath::of("spec.tolerations"));
    for taint in taints.iter().take(3) {
        if let Some(near) = tolerations
            .iter()
            .find(|toleration| toleration.key == taint.key)
        {
            diagnostic.notes.push(match &near.test {
                ValueTest::Equal(value) if *value != taint.value => {
                    format!(
                        "Its toleration for {} has the value {}, not {}.",
                        taint.key,
                        text::quoted(value),
                        text::quoted(&taint.value)
                    )
                }
                _ => format!(
                    "Its toleration for {} has another effect or operator.",
                    taint.key
                ),
            });
        }
    }
    // With a key that several pools share, such as `dedicated`, `Exists` would open them all.
    let toleration = |taint: &&Taint| {
        let test = if taint.value.is_empty() || taint.key.contains('/') {
            "operator: Exists".into()
        } else {
            format!("value: \"{}\"", taint.value)
        };
        format!(
            "{{key: {}, {test}, effect: {}}}",
            taint.key,
            taint.effect.name()
        )
    };
    diagnostic.with_note(format!(
        "If it belongs there, add: tolerations: [{}]",
        taints.iter().take(8).map(toleration).join(", ")
    ))
}
