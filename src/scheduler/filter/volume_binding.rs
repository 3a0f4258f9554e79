//! `VolumeBinding`: a bound claim's volume must be usable from the node, and an
//! unbound claim must find a free volume there, or have one provisioned.

use std::borrow::Cow;

use super::{
    Constraint, Failure, FilterPlugin, Obstacle, Rejections,
    claims::{self, ClaimVolume, PodClaim},
};
use crate::{
    index::{NodeId, NodeSet, Nodes},
    model::{
        Feature, KubeVersion, List, Name, NodeSelectorTerm, PersistentVolume,
        PersistentVolumeClaim, Requirement, StorageCapacity, StorageClass, VolumeSource,
    },
    scheduler::FilterContext,
};

/// A claim that cannot have a volume on the node.
#[derive(Clone, Debug, PartialEq)]
pub struct BindingConflict<'a> {
    pub claim: ClaimVolume,
    pub kind: BindingConflictKind<'a>,
}

/// Why a claim cannot have a volume on a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BindingConflictKind<'a> {
    /// The claim is bound to this volume, whose node affinity excludes the node.
    NodeAffinity(&'a PersistentVolume),
    /// The claim is bound to a volume that does not exist.
    VolumeMissing,
    /// No free volume suits the claim, and its class provisions none for the node.
    NoVolumeToBind,
    /// The driver reports too little capacity to provision the volume.
    NotEnoughStorage,
}

impl Failure for BindingConflict<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::VolumeBinding
    }

    fn reason(&self, version: KubeVersion) -> Cow<'static, str> {
        Cow::Borrowed(match self.kind {
            BindingConflictKind::NodeAffinity(_)
                if version.has(Feature::RewordedVolumeAffinityReason) =>
            {
                "node(s) didn't match PersistentVolume's node affinity"
            }
            BindingConflictKind::NodeAffinity(_) => "node(s) had volume node affinity conflict",
            BindingConflictKind::VolumeMissing => {
                "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
            }
            BindingConflictKind::NoVolumeToBind => {
                "node(s) didn't find available persistent volumes to bind"
            }
            BindingConflictKind::NotEnoughStorage => "node(s) did not have enough free storage",
        })
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Unresolvable
    }
}

pub(super) fn check<'a>(
    context: FilterContext<'a>,
    pod_claims: &[PodClaim<'a>],
    rejections: &mut Rejections<'a>,
) {
    check_bound_claims(context, pod_claims, rejections);
    check_unbound_claims(context, pod_claims, rejections);
}

fn conflict<'a>(pod_claim: &PodClaim<'_>, kind: BindingConflictKind<'a>) -> Constraint<'a> {
    let claim = pod_claim.source.clone();
    Constraint::VolumeBinding(BindingConflict { claim, kind })
}

fn check_bound_claims<'a>(
    context: FilterContext<'a>,
    pod_claims: &[PodClaim<'a>],
    rejections: &mut Rejections<'a>,
) {
    let all = context.nodes().all();
    // The scheduler stops at a node's first bound claim that fails.
    let mut passing = all.clone();
    for pod_claim in pod_claims {
        if pod_claim.claim.bound_volume().is_none() {
            continue;
        }
        let Some(volume) = pod_claim.volume else {
            let constraint = conflict(pod_claim, BindingConflictKind::VolumeMissing);
            rejections.add_transient(constraint, std::mem::take(&mut passing));
            continue;
        };
        let usable_from = nodes_for_bound_volume(context, volume);
        passing.intersect_with(&usable_from);
        let constraint = conflict(pod_claim, BindingConflictKind::NodeAffinity(volume));
        rejections.add_permanent(constraint, all.difference(&usable_from));
    }
}

fn check_unbound_claims<'a>(
    context: FilterContext<'a>,
    pod_claims: &[PodClaim<'a>],
    rejections: &mut Rejections<'a>,
) {
    let nodes = context.nodes();
    // As with bound claims, only a node's first failure is reported.
    let mut passing = nodes.all().clone();
    // Each claim, with the nodes on which its volume would have to be provisioned.
    let mut to_provision = Vec::new();

    let mut to_match = Vec::new();
    for pod_claim in pod_claims {
        if !pod_claim.waits_for_consumer() {
            continue;
        }
        let Some(node_name) = &pod_claim.claim.selected_node else {
            to_match.push(pod_claim);
            continue;
        };
        // Provisioning has begun for this node, so no other will do.
        let selected = nodes.id(node_name).into_iter().collect();
        let constraint = conflict(pod_claim, BindingConflictKind::NoVolumeToBind);
        rejections.add_transient(constraint, passing.difference(&selected));
        passing.intersect_with(&selected);
        to_provision.push((pod_claim, nodes.all().clone()));
    }

    // The scheduler matches the smallest claim first.
    to_match.sort_by_key(|pod_claim| pod_claim.claim.terms.bytes);
    let mut taken = List::new();
    for pod_claim in to_match {
        to_provision.push((pod_claim, match_volumes(context, pod_claim, &mut taken)));
    }

    for (pod_claim, mut needing_volume) in to_provision {
        let Some(class) = pod_claim.class else {
            continue;
        };
        needing_volume.intersect_with(&passing);
        let no_volume = needing_volume.difference(&nodes_provisioned_by(nodes, class));
        let no_storage = needing_volume
            .difference(&no_volume)
            .difference(&nodes_with_capacity(context, &pod_claim.claim, class));
        passing.subtract(&no_volume);
        passing.subtract(&no_storage);
        rejections.add_transient(
            conflict(pod_claim, BindingConflictKind::NoVolumeToBind),
            no_volume,
        );
        rejections.add_transient(
            conflict(pod_claim, BindingConflictKind::NotEnoughStorage),
            no_storage,
        );
    }
}

/// Whether the pod has a volume whose node affinity admits only nodes among `nodes`.
pub fn is_tied_to(context: FilterContext<'_>, nodes: &NodeSet) -> bool {
    let (pod_claims, _) = claims::look_up(context);
    let mut volumes = pod_claims.iter().filter_map(|pod_claim| pod_claim.volume);
    volumes.any(|volume| {
        let usable_from = nodes_for_affinity(context.nodes(), volume.affinity.as_ref());
        usable_from.difference(nodes).is_empty()
    })
}

/// The existing volumes that the pod's claims would bind on a node. Only claims
/// from templates count, since every replica shares the others.
pub(in crate::scheduler) fn volumes_taken_on(
    context: FilterContext<'_>,
    node: NodeId,
) -> Vec<Name> {
    let (mut pod_claims, _) = claims::look_up(context);
    pod_claims.retain(|pod_claim| {
        let source = &context.pod.spec.volumes[pod_claim.source.index].source;
        pod_claim.waits_for_consumer() && !matches!(source, VolumeSource::PersistentVolumeClaim(_))
    });
    pod_claims.sort_by_key(|pod_claim| pod_claim.claim.terms.bytes);
    let mut taken = List::new();
    for pod_claim in &pod_claims {
        match_volumes(context, pod_claim, &mut taken);
    }
    taken
        .into_iter()
        .filter(|volume| volume.nodes.contains(node))
        .map(|volume| volume.name.clone())
        .collect()
}

/// The volume that an unbound claim would get, if the pod ran on one of `nodes`.
pub(in crate::scheduler) struct PlannedVolume<'a> {
    pub class: &'a Name,
    pub requested_bytes: i64,
    /// Whether the claim binds an existing volume. If not, one is provisioned.
    pub exists: bool,
    /// The size of the existing volume, or else the free storage that the driver reports.
    pub capacity_bytes: i64,
    pub nodes: NodeSet,
}

/// The volumes of the pod's unbound claims, as far as their storage has a known size.
pub(in crate::scheduler) fn planned_volumes(context: FilterContext<'_>) -> List<PlannedVolume<'_>> {
    let objects = &context.cluster.objects;
    let (mut pod_claims, _) = claims::look_up(context);
    pod_claims.retain(PodClaim::waits_for_consumer);
    pod_claims.sort_by_key(|pod_claim| pod_claim.claim.terms.bytes);
    let mut planned = List::new();
    let mut taken = List::new();
    for pod_claim in &pod_claims {
        let requested_bytes = pod_claim.claim.terms.bytes;
        let taken_before = taken.len();
        let mut to_provision = match_volumes(context, pod_claim, &mut taken);
        for taken in taken.iter().skip(taken_before) {
            planned.extend(objects.volume(taken.name).map(|volume| PlannedVolume {
                class: &volume.class,
                requested_bytes,
                exists: true,
                capacity_bytes: volume.terms.bytes,
                nodes: taken.nodes.clone(),
            }));
        }
        if !pod_claim
            .class
            .is_some_and(|class| publishes_capacity(context, class))
        {
            continue;
        }
        // The scheduler takes the first capacity that suits a node.
        for (capacity, mut nodes) in suitable_capacities(context, &pod_claim.claim) {
            nodes.intersect_with(&to_provision);
            to_provision.subtract(&nodes);
            planned.push(PlannedVolume {
                class: &capacity.class,
                requested_bytes,
                exists: false,
                capacity_bytes: capacity.free_bytes,
                nodes,
            });
        }
    }
    planned
}

/// A free volume that one of the pod's claims would bind, if the pod ran on one of `nodes`.
struct TakenVolume<'a> {
    name: &'a Name,
    nodes: NodeSet,
}

/// Gives the claim the smallest suitable volume on each node, and adds those
/// volumes to `taken`. Returns the nodes that have none.
fn match_volumes<'a>(
    context: FilterContext<'a>,
    pod_claim: &PodClaim<'_>,
    taken: &mut List<TakenVolume<'a>>,
) -> NodeSet {
    let nodes = context.nodes();
    let volumes = context.cluster.objects.volumes();
    let mut suitable: Vec<_> = volumes
        .filter(|(name, volume)| can_bind(context, pod_claim, name, volume))
        .collect();
    // A volume that is reserved for the claim comes first.
    suitable.sort_by_key(|(_, volume)| (volume.claim.is_none(), volume.terms.bytes));

    let taken_by_earlier_claims = taken.len();
    let mut unmatched = nodes.all().clone();
    let mut still_searching = unmatched.clone();
    for (name, volume) in suitable {
        let mut already_taken = NodeSet::default();
        for earlier in taken.iter().take(taken_by_earlier_claims) {
            if earlier.name == name {
                already_taken.union_with(&earlier.nodes);
            }
        }
        let matched = nodes_for_affinity(nodes, volume.affinity.as_ref())
            .intersection(&unmatched)
            .intersection(&still_searching)
            .difference(&already_taken);
        // A reserved volume is the claim's only choice, unless another mount of the same claim
        // has taken it.
        if volume.claim.is_some() {
            still_searching.intersect_with(&already_taken);
        }
        if !matched.is_empty() {
            unmatched.subtract(&matched);
            taken.push(TakenVolume {
                name,
                nodes: matched,
            });
        }
    }
    unmatched
}

/// Whether the volume suits the claim, wherever the pod runs.
fn can_bind(
    context: FilterContext<'_>,
    pod_claim: &PodClaim<'_>,
    volume_name: &Name,
    volume: &PersistentVolume,
) -> bool {
    let claim = &*pod_claim.claim;
    let offered = &volume.terms;
    let wanted = &claim.terms;
    let is_compatible = Some(&volume.class) == claim.class.as_ref()
        && offered.bytes >= wanted.bytes
        && offered.block == wanted.block
        && offered.attributes_class == wanted.attributes_class;
    if !is_compatible || volume.deleting || context.cluster.assumed.is_bound(volume_name) {
        return false;
    }
    if let Some(reserved_for) = &volume.claim {
        return reserved_for.name == pod_claim.source.name
            && reserved_for.namespace == context.pod.metadata.namespace
            && (reserved_for.uid.is_empty() || reserved_for.uid == claim.uid);
    }
    volume.available
        && claim
            .selector
            .as_ref()
            .is_none_or(|selector| selector.matches(&volume.labels))
        && wanted
            .access_modes
            .iter()
            .all(|mode| offered.access_modes.contains(mode))
}

/// The nodes from which a bound volume can be used. On a node whose in-tree
/// plugin has migrated to CSI, the volume's translated affinity applies.
fn nodes_for_bound_volume(context: FilterContext<'_>, volume: &PersistentVolume) -> NodeSet {
    let nodes = context.nodes();
    let mut usable_from = nodes_for_affinity(nodes, volume.affinity.as_ref());
    let Some(migration) = volume.migration() else {
        return usable_from;
    };
    let mut migrated = NodeSet::default();
    for node in nodes.all().iter() {
        if let Some(csi_node) = context.cluster.objects.csi_node(&nodes.get(node).name)
            && csi_node.has_migrated(migration.name)
        {
            migrated.set(node, true);
        }
    }
    let after_migration = nodes_for_affinity(nodes, volume.migrated_affinity().as_deref());
    usable_from.subtract(&migrated);
    usable_from.union_with(&migrated.intersection(&after_migration));
    usable_from
}

fn nodes_for_affinity(nodes: &Nodes, affinity: Option<&List<NodeSelectorTerm>>) -> NodeSet {
    match affinity {
        Some(terms) => nodes_matching_any(nodes, terms),
        None => nodes.all().clone(),
    }
}

/// For volumes the scheduler ignores `matchFields`, so a term with nothing else matches every node.
fn nodes_matching_any(nodes: &Nodes, terms: &[NodeSelectorTerm]) -> NodeSet {
    let mut matching = NodeSet::default();
    for term in terms {
        if !term.is_empty() {
            matching.union_with(&nodes_meeting_all(nodes, &term.expressions));
        }
    }
    matching
}

fn nodes_meeting_all(nodes: &Nodes, requirements: &[Requirement]) -> NodeSet {
    let mut meeting = nodes.all().clone();
    for requirement in requirements {
        meeting = nodes.labels().matching(requirement, &meeting);
    }
    meeting
}

/// The nodes for which the class would provision a volume.
fn nodes_provisioned_by(nodes: &Nodes, class: &StorageClass) -> NodeSet {
    if !class.provisions() {
        NodeSet::default()
    } else if class.topologies.is_empty() {
        nodes.all().clone()
    } else {
        nodes_matching_any(nodes, &class.topologies)
    }
}

/// The nodes that a large enough `CSIStorageCapacity` covers, or all if the driver publishes none.
fn nodes_with_capacity(
    context: FilterContext<'_>,
    claim: &PersistentVolumeClaim,
    class: &StorageClass,
) -> NodeSet {
    if !publishes_capacity(context, class) {
        return context.nodes().all().clone();
    }
    let mut with_capacity = NodeSet::default();
    for (_, nodes) in suitable_capacities(context, claim) {
        with_capacity.union_with(&nodes);
    }
    with_capacity
}

fn publishes_capacity(context: FilterContext<'_>, class: &StorageClass) -> bool {
    let driver = context.cluster.objects.csi_driver(&class.provisioner);
    driver.publishes_capacity
}

/// Each `CSIStorageCapacity` that is large enough for the claim, with the nodes that it covers.
fn suitable_capacities<'a>(
    context: FilterContext<'a>,
    claim: &PersistentVolumeClaim,
) -> impl Iterator<Item = (&'a StorageCapacity, NodeSet)> {
    let capacities = context.cluster.objects.capacities();
    capacities
        .filter(|capacity| {
            Some(&capacity.class) == claim.class.as_ref()
                && capacity.bytes >= Some(claim.terms.bytes)
        })
        .filter_map(move |capacity| {
            let requirements = capacity.topology.as_ref()?.requirements();
            Some((capacity, nodes_meeting_all(context.nodes(), requirements)))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        fixtures::cluster,
        index::Cluster,
        model::label,
        scheduler::tests::{
            Permanent, Transient, assert_rejects, bound_claim, claim, mounting, node_in_zone,
            storage_class, volume,
        },
    };

    const NO_VOLUME: &str = "node(s) didn't find available persistent volumes to bind";

    fn two_zones_with(mut objects: Vec<Value>) -> Cluster {
        objects.extend([node_in_zone("a", "a"), node_in_zone("b", "b")]);
        cluster(&objects)
    }

    fn volume_in_zone_a(name: &str) -> Value {
        let expression = json!({"key": label::ZONE, "operator": "In", "values": ["a"]});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [expression]}]});
        volume(
            name,
            &json!({"spec": {"nodeAffinity": {"required": required}}}),
        )
    }

    #[test]
    fn a_bound_volume_rejects_other_zones_permanently() {
        let cluster = two_zones_with(vec![bound_claim("data"), volume_in_zone_a("data")]);
        let reason = "node(s) didn't match PersistentVolume's node affinity";
        assert_rejects(&cluster, &mounting(&["data"]), &[("b", Permanent, reason)]);
    }

    #[test]
    fn each_unbound_claim_waits_for_a_free_volume_of_its_own() {
        let cluster = two_zones_with(vec![
            storage_class(&json!({"provisioner": "kubernetes.io/no-provisioner"})),
            volume_in_zone_a("free"),
            claim("first", &json!({})),
            claim("second", &json!({})),
            claim(
                "large",
                &json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}}),
            ),
        ]);
        let both = [("a", Transient, NO_VOLUME), ("b", Transient, NO_VOLUME)];
        assert_rejects(&cluster, &mounting(&["first"]), &both[1..]);
        assert_rejects(&cluster, &mounting(&["first", "second"]), &both);
        assert_rejects(&cluster, &mounting(&["large"]), &both);
    }

    #[test]
    fn a_volume_is_provisioned_only_where_the_class_and_the_selected_node_allow() {
        let zone_a = json!({"matchLabelExpressions": [{"key": label::ZONE, "values": ["a"]}]});
        let selected = json!({"annotations": {"volume.kubernetes.io/selected-node": "a"}});
        let only_a = vec![("b", Transient, NO_VOLUME)];
        for (class_changes, claim_changes, expected) in [
            (json!({}), json!({}), &vec![]),
            (json!({"allowedTopologies": [zone_a]}), json!({}), &only_a),
            (json!({}), json!({"metadata": selected}), &only_a),
        ] {
            let objects = vec![storage_class(&class_changes), claim("data", &claim_changes)];
            assert_rejects(&two_zones_with(objects), &mounting(&["data"]), expected);
        }
    }

    #[test]
    fn a_driver_that_publishes_capacity_provisions_only_where_it_has_enough() {
        let driver = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSIDriver",
            "metadata": {"name": "disk.example.com"},
            "spec": {"storageCapacity": true},
        });
        let capacity = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSIStorageCapacity",
            "metadata": {"name": "zone-a"},
            "storageClassName": "standard",
            "nodeTopology": {"matchLabels": {label::ZONE: "a"}},
            "capacity": "1Gi",
        });
        let class = storage_class(&json!({}));
        let cluster = two_zones_with(vec![driver, capacity, class, claim("data", &json!({}))]);
        let reason = "node(s) did not have enough free storage";
        assert_rejects(&cluster, &mounting(&["data"]), &[("b", Transient, reason)]);
    }
}
