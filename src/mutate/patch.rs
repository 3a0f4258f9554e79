//! Additions as a JSON Patch. Each operation adds at the deepest parent that
//! exists, so that fields which berth does not know survive.

use std::collections::BTreeMap;

use serde::Serialize;

use super::additions::{Added, Additions, rules};
use crate::{
    model::{
        Affinity, List, NodeAffinity, NodeSelectorTerm, PodAffinity, PodSpec, Requirement, Weighted,
    },
    wire::{self, affinity as shape},
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The patch for the pod or template whose spec the additions were planned
/// for, or `None` if there is nothing to add.
pub fn render(additions: Additions, spec: &PodSpec) -> Option<Vec<u8>> {
    if additions.is_empty() {
        return None;
    }
    let Additions {
        required_node_requirements,
        preferred_node_affinity,
        required_anti_affinity,
        preferred_anti_affinity,
    } = additions;
    let node_affinity = AddedNodeAffinity {
        required: required_node_requirements,
        preferred: rules(preferred_node_affinity),
    };
    let anti_affinity = PodAffinity {
        required: rules(required_anti_affinity),
        preferred: rules(preferred_anti_affinity),
    };
    let mut patch = Patch(Vec::with_capacity(2048));
    add_affinity(
        &mut patch,
        spec.affinity.as_ref(),
        node_affinity,
        anti_affinity,
    );
    Some(patch.finish())
}

struct AddedNodeAffinity {
    required: BTreeMap<usize, List<Added<Requirement>>>,
    preferred: List<Weighted<NodeSelectorTerm>>,
}

impl AddedNodeAffinity {
    /// The node selector terms for a pod that has none.
    fn take_first_term(&mut self) -> Option<List<NodeSelectorTerm>> {
        let added = self.required.remove(&0)?;
        Some([NodeSelectorTerm::of(rules(added))].into())
    }

    /// The node affinity for a pod that has none.
    fn into_whole(mut self) -> Option<NodeAffinity> {
        if self.required.is_empty() && self.preferred.is_empty() {
            return None;
        }
        Some(NodeAffinity {
            required: self.take_first_term(),
            preferred: self.preferred,
        })
    }
}

fn add_affinity(
    patch: &mut Patch,
    existing: Option<&Affinity>,
    node_affinity: AddedNodeAffinity,
    anti_affinity: PodAffinity,
) {
    let has_anti_affinity = anti_affinity != PodAffinity::default();
    let Some(existing) = existing else {
        let mut whole = Affinity {
            node: node_affinity.into_whole(),
            ..Affinity::default()
        };
        if has_anti_affinity {
            whole.pod_anti = Some(anti_affinity);
        }
        if whole != Affinity::default() {
            patch.add("/affinity", shape::Affinity::from(&whole));
        }
        return;
    };
    if let Some(existing) = &existing.node {
        extend_node_affinity(patch, existing, node_affinity);
    } else if let Some(whole) = node_affinity.into_whole() {
        patch.add("/affinity/nodeAffinity", shape::NodeAffinity::from(&whole));
    }
    if let Some(existing) = &existing.pod_anti {
        extend_anti_affinity(patch, existing, &anti_affinity);
    } else if has_anti_affinity {
        patch.add(
            "/affinity/podAntiAffinity",
            shape::PodAffinity::from(&anti_affinity),
        );
    }
}

fn extend_node_affinity(patch: &mut Patch, existing: &NodeAffinity, mut added: AddedNodeAffinity) {
    let pointer = format!("/affinity/nodeAffinity/{REQUIRED}");
    match &existing.required {
        None => {
            if let Some(terms) = added.take_first_term() {
                patch.add(&pointer, shape::NodeSelector::from(&terms));
            }
        }
        Some(terms) if terms.is_empty() => {
            let new_terms = added.take_first_term().unwrap_or_default();
            patch.append::<_, shape::NodeSelectorTerm>(
                &format!("{pointer}/nodeSelectorTerms"),
                terms,
                &new_terms,
            );
        }
        Some(terms) => {
            for (index, requirements) in added.required {
                let pointer = format!("{pointer}/nodeSelectorTerms/{index}/matchExpressions");
                let expressions = &terms[index].expressions;
                patch.append::<_, shape::Requirement>(&pointer, expressions, &rules(requirements));
            }
        }
    }
    let pointer = format!("/affinity/nodeAffinity/{PREFERRED}");
    patch.append::<_, shape::PreferredSchedulingTerm>(
        &pointer,
        &existing.preferred,
        &added.preferred,
    );
}

fn extend_anti_affinity(patch: &mut Patch, existing: &PodAffinity, added: &PodAffinity) {
    let pointer = format!("/affinity/podAntiAffinity/{REQUIRED}");
    patch.append::<_, shape::PodAffinityTerm>(&pointer, &existing.required, &added.required);
    let pointer = format!("/affinity/podAntiAffinity/{PREFERRED}");
    patch.append::<_, shape::WeightedPodAffinityTerm>(
        &pointer,
        &existing.preferred,
        &added.preferred,
    );
}

/// The operations so far, as JSON. Each path is from the pod's `spec`.
struct Patch(Vec<u8>);

#[derive(Serialize)]
struct Operation<T> {
    op: &'static str,
    path: String,
    value: T,
}

impl Patch {
    /// Adds items to the list at `path`, each written as a `Shape`. `existing` must be the pod's
    /// own list, as `wire::PodToMutate` decodes it, or the patch would replace that list.
    fn append<'a, T, Shape>(&mut self, path: &str, existing: &[T], added: &'a [T])
    where
        Shape: From<&'a T> + Serialize,
    {
        // An empty list may be absent or null in the document, so it is written whole.
        if existing.is_empty() && !added.is_empty() {
            self.add(path, added.iter().map(Shape::from).collect::<Vec<_>>());
            return;
        }
        for item in added {
            self.add(&format!("{path}/-"), Shape::from(item));
        }
    }

    fn add(&mut self, path: &str, value: impl Serialize) {
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        let operation = Operation {
            op: "add",
            path: format!("/spec{path}"),
            value,
        };
        wire::write(&mut self.0, &operation);
    }

    /// There must be at least one operation.
    fn finish(mut self) -> Vec<u8> {
        self.0.push(b']');
        self.0
    }
}
