//! Additions as a JSON Patch. Each operation adds at the deepest parent that
//! exists, so that fields which berth does not know survive.

use std::collections::BTreeMap;

use serde::Serialize;

use super::additions::{Added, Additions, rules, split_tolerations};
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
        pod_affinity,
        pod_anti_affinity,
        topology_spread,
        tolerations,
    } = additions;
    let affinity = AddedAffinity {
        node: AddedNodeAffinity {
            required: required_node_requirements,
            preferred: rules(preferred_node_affinity),
        },
        pod: pod_affinity.into_rules(),
        pod_anti: pod_anti_affinity.into_rules(),
    };
    let mut patch = Patch(Vec::with_capacity(2048));
    add_affinity(&mut patch, spec.affinity.as_ref(), affinity);
    patch.append::<_, shape::TopologySpreadConstraint>(
        "/topologySpreadConstraints",
        &spec.topology_spread,
        &rules(topology_spread),
    );
    let (first, last) = split_tolerations(tolerations, spec);
    for (index, toleration) in first.iter().enumerate() {
        patch.add(
            &format!("/tolerations/{index}"),
            wire::taint::Toleration::from(toleration),
        );
    }
    patch.append::<_, wire::taint::Toleration>("/tolerations", &spec.tolerations, &last);
    Some(patch.finish())
}

struct AddedAffinity {
    node: AddedNodeAffinity,
    pod: Option<PodAffinity>,
    pod_anti: Option<PodAffinity>,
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

fn add_affinity(patch: &mut Patch, existing: Option<&Affinity>, added: AddedAffinity) {
    let Some(existing) = existing else {
        let whole = Affinity {
            node: added.node.into_whole(),
            pod: added.pod,
            pod_anti: added.pod_anti,
        };
        if whole != Affinity::default() {
            patch.add("/affinity", shape::Affinity::from(&whole));
        }
        return;
    };
    if let Some(existing) = &existing.node {
        extend_node_affinity(patch, existing, added.node);
    } else if let Some(whole) = added.node.into_whole() {
        patch.add("/affinity/nodeAffinity", shape::NodeAffinity::from(&whole));
    }
    if let Some(added) = &added.pod {
        add_pod_affinity(patch, "/affinity/podAffinity", existing.pod.as_ref(), added);
    }
    if let Some(added) = &added.pod_anti {
        add_pod_affinity(
            patch,
            "/affinity/podAntiAffinity",
            existing.pod_anti.as_ref(),
            added,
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

fn add_pod_affinity(
    patch: &mut Patch,
    parent: &str,
    existing: Option<&PodAffinity>,
    added: &PodAffinity,
) {
    let Some(existing) = existing else {
        return patch.add(parent, shape::PodAffinity::from(added));
    };
    let pointer = format!("{parent}/{REQUIRED}");
    patch.append::<_, shape::PodAffinityTerm>(&pointer, &existing.required, &added.required);
    let pointer = format!("{parent}/{PREFERRED}");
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
