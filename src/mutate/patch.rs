//! Additions as a JSON Patch. It adds at the deepest parent that exists, so that unknown fields survive.

use serde::Serialize;

use super::Additions;
use crate::{
    model::{Affinity, List, NodeAffinity, NodeSelectorTerm, PodAffinity},
    wire::{self, affinity as shape},
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The patch for a pod or template whose affinity is `own`, or `None` if there is nothing to add.
pub fn render(additions: Additions, own: Option<&Affinity>) -> Option<Vec<u8>> {
    if additions.is_empty() {
        return None;
    }
    let mut patch = Patch(Vec::with_capacity(2048));
    if let Some(own) = own {
        patch.node_affinity(own.node.as_ref(), &additions);
        patch.pod_anti_affinity(own.pod_anti.as_ref(), &additions.pod_anti);
    } else {
        let mut whole = None;
        additions.apply(&mut whole);
        patch.add("", whole.as_ref().map(shape::Affinity::from));
    }
    patch.0.push(b']');
    Some(patch.0)
}

struct Patch(Vec<u8>);

impl Patch {
    fn node_affinity(
        &mut self,
        own: Option<&NodeAffinity>,
        Additions {
            required,
            preferred,
            ..
        }: &Additions,
    ) {
        let first_term = || {
            required
                .get(&0)
                .map(|requirements| List::from([NodeSelectorTerm::of(requirements.clone())]))
        };
        let Some(own) = own else {
            if !required.is_empty() || !preferred.is_empty() {
                let whole = NodeAffinity {
                    required: first_term(),
                    preferred: preferred.clone(),
                };
                self.add("/nodeAffinity", shape::NodeAffinity::from(&whole));
            }
            return;
        };
        let path = format!("/nodeAffinity/{REQUIRED}");
        match &own.required {
            None => first_term()
                .iter()
                .for_each(|terms| self.add(&path, shape::NodeSelector::from(terms))),
            Some(terms) if terms.is_empty() => {
                self.append::<_, shape::Term>(
                    &format!("{path}/nodeSelectorTerms"),
                    &[],
                    &first_term().unwrap_or_default(),
                );
            }
            Some(terms) => {
                for (index, added) in required {
                    let path = format!("{path}/nodeSelectorTerms/{index}/matchExpressions");
                    self.append::<_, shape::Requirement>(&path, &terms[*index].expressions, added);
                }
            }
        }
        self.append::<_, shape::Preference>(
            &format!("/nodeAffinity/{PREFERRED}"),
            &own.preferred,
            preferred,
        );
    }

    fn pod_anti_affinity(&mut self, own: Option<&PodAffinity>, added: &PodAffinity) {
        match own {
            None if *added == PodAffinity::default() => {}
            None => self.add("/podAntiAffinity", shape::PodAffinity::from(added)),
            Some(own) => {
                let (required, preferred) = (
                    format!("/podAntiAffinity/{REQUIRED}"),
                    format!("/podAntiAffinity/{PREFERRED}"),
                );
                self.append::<_, shape::PodTerm>(&required, &own.required, &added.required);
                self.append::<_, shape::WeightedPodTerm>(
                    &preferred,
                    &own.preferred,
                    &added.preferred,
                );
            }
        }
    }

    /// An empty list may be absent or null in the document, so it is written whole.
    fn append<'a, T, Shape: From<&'a T> + Serialize>(
        &mut self,
        path: &str,
        own: &[T],
        added: &'a [T],
    ) {
        if own.is_empty() && !added.is_empty() {
            self.add(path, added.iter().map(Shape::from).collect::<Vec<_>>());
        } else {
            for item in added {
                self.add(&format!("{path}/-"), Shape::from(item));
            }
        }
    }

    fn add(&mut self, path: &str, value: impl Serialize) {
        #[derive(Serialize)]
        struct Operation<T> {
            op: &'static str,
            path: String,
            value: T,
        }
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        wire::write(
            &mut self.0,
            &Operation {
                op: "add",
                path: format!("/spec/affinity{path}"),
                value,
            },
        );
    }
}
