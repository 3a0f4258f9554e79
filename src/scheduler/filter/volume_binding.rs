//! `VolumeBinding`: a bound claim's volume must reach the node, and an unbound one must find or get a volume there.

use super::claims::{self, Claimed};
use crate::{
    index::{NodeId, NodeSet, Nodes},
    model::{
        Claim, ClaimReference, List, Name, NodeSelectorTerm, PersistentVolume, Requirement,
        StorageClass, VolumeSource,
    },
    scheduler::{Constraint, FilterContext, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, claimed: &[Claimed<'a>], found: &mut Rejections<'a>) {
    let all = context.nodes().all();
    // The scheduler stops at a node's first bound claim that fails.
    let mut unfailed = all.clone();
    for one in claimed
        .iter()
        .filter(|one| one.claim.bound_volume().is_some())
    {
        let Some(volume) = one.volume else {
            found.transient(
                Constraint::ExistingVolume(one.at.clone()),
                std::mem::take(&mut unfailed),
            );
            continue;
        };
        let reached = reach(context, volume, true);
        unfailed.keep(&reached);
        found.permanent(
            Constraint::VolumeAffinity(one.at.clone(), volume),
            all.without(&reached),
        );
    }

    let unbound: Vec<_> = claimed.iter().filter(|one| one.awaits_node()).collect();
    let (mut chosen, mut open): (Vec<_>, Vec<_>) = unbound
        .into_iter()
        .partition(|one| one.claim.selected_node.is_some());
    let mut undecided = all.clone();
    for one in &chosen {
        let selected = one
            .claim
            .selected_node
            .iter()
            .filter_map(|name| context.nodes().id(name))
            .collect();
        found.transient(
            Constraint::Volume(one.at.clone()),
            undecided.without(&selected),
        );
        undecided.keep(&selected);
    }
    open.sort_by_key(|one| one.claim.terms.bytes);
    let mut taken = List::new();
    let mut unmatched = vec![all.clone(); chosen.len()];
    unmatched.extend(
        open.iter()
            .map(|one| match_volumes(context, one, &mut taken)),
    );
    chosen.append(&mut open);

    for (one, mut needing) in chosen.into_iter().zip(unmatched) {
        let Some(class) = one.class else { continue };
        needing.keep(&undecided);
        let unserved = needing.without(&provisioning(context.nodes(), class));
        let full = needing
            .without(&unserved)
            .without(&with_capacity(context, &one.claim, class));
        undecided.remove(&unserved);
        undecided.remove(&full);
        found.transient(Constraint::Volume(one.at.clone()), unserved);
        found.transient(Constraint::Storage(one.at.clone()), full);
    }
}

/// The existing volumes that the claims which are this pod's alone would be bound to on a node.
pub fn taken_on(context: FilterContext<'_>, node: NodeId) -> Vec<Name> {
    let (mut own, mut taken) = (claims::look_up(context).0, List::new());
    own.retain(|one| {
        one.awaits_node()
            && !matches!(
                context.pod.spec.volumes[one.at.index].source,
                VolumeSource::Claim(_)
            )
    });
    own.sort_by_key(|one| one.claim.terms.bytes);
    for one in &own {
        match_volumes(context, one, &mut taken);
    }
    taken
        .into_iter()
        .filter(|(_, nodes)| nodes.contains(node))
        .map(|(name, _)| name.clone())
        .collect()
}

/// The nodes from which a volume can be used.
fn reach(context: FilterContext<'_>, volume: &PersistentVolume, bound: bool) -> NodeSet {
    let nodes = context.nodes();
    let reached = |terms: Option<&List<NodeSelectorTerm>>| {
        terms.map_or_else(|| nodes.all().clone(), |terms| matching(nodes, terms))
    };
    let mut usual = reached(volume.affinity.as_ref());
    if let Some(migration) = volume.migration().filter(|_| bound) {
        let has_migrated = |node: &usize| {
            context
                .cluster
                .objects
                .csi_node(&nodes.get(*node).name)
                .is_some_and(|csi| csi.has_migrated(migration.name))
        };
        let migrated: NodeSet = nodes.all().iter().filter(has_migrated).collect();
        usual.remove(&migrated);
        usual.add(&migrated.and(&reached(volume.migrated_affinity().as_deref())));
    }
    usual
}

/// For volumes the scheduler ignores `matchFields`, so a term that has nothing else matches every node.
fn matching(nodes: &Nodes, terms: &[NodeSelectorTerm]) -> NodeSet {
    let mut any = NodeSet::default();
    for term in terms.iter().filter(|term| !term.is_empty()) {
        any.add(&meeting_all(nodes, &term.expressions));
    }
    any
}

fn meeting_all(nodes: &Nodes, requirements: &[Requirement]) -> NodeSet {
    requirements
        .iter()
        .fold(nodes.all().clone(), |left, requirement| {
            nodes.labels().meeting(requirement, &left)
        })
}

/// Gives the claim the smallest free volume on each node, and returns the nodes that have none. `taken` holds the nodes
/// on which each volume went to an earlier claim.
fn match_volumes<'a>(
    context: FilterContext<'a>,
    one: &Claimed<'_>,
    taken: &mut List<(&'a Name, NodeSet)>,
) -> NodeSet {
    let claim = &*one.claim;
    let names_claim = |owner: &ClaimReference| {
        owner.name == one.at.name
            && owner.namespace == context.pod.metadata.namespace
            && (owner.uid.is_empty() || owner.uid == claim.uid)
    };
    let mut suitable: Vec<_> = context
        .cluster
        .objects
        .volumes()
        .filter(|(name, volume)| {
            let (has, wants) = (&volume.terms, &claim.terms);
            let is_free = || {
                volume.available
                    && claim
                        .selector
                        .as_ref()
                        .is_none_or(|selector| selector.matches(&volume.labels))
                    && wants
                        .access_modes
                        .iter()
                        .all(|mode| has.access_modes.contains(mode))
            };
            Some(&volume.class) == claim.class.as_ref()
                && has.bytes >= wants.bytes
                && (has.block, &has.attributes_class) == (wants.block, &wants.attributes_class)
                && !volume.deleting
                && !context.simulation.bound_volumes.contains(name)
                && volume.claim.as_ref().map_or_else(is_free, names_claim)
        })
        .collect();
    suitable.sort_by_key(|(_, volume)| (volume.claim.is_none(), volume.terms.bytes));

    let (mut unmatched, earlier) = (context.nodes().all().clone(), taken.len());
    let mut still_open = unmatched.clone();
    for (name, volume) in suitable {
        let mut gone = NodeSet::default();
        for (_, there) in taken
            .iter()
            .take(earlier)
            .filter(|(other, _)| *other == name)
        {
            gone.add(there);
        }
        let here = reach(context, volume, false)
            .and(&unmatched)
            .and(&still_open)
            .without(&gone);
        // A volume that names the claim is its only choice, unless another mount of the same claim has taken it.
        if volume.claim.is_some() {
            still_open.keep(&gone);
        }
        if !here.is_empty() {
            unmatched.remove(&here);
            taken.push((name, here));
        }
    }
    unmatched
}

/// The nodes for which the class would make a volume.
fn provisioning(nodes: &Nodes, class: &StorageClass) -> NodeSet {
    match (class.provisions(), class.topologies.as_slice()) {
        (false, _) => NodeSet::default(),
        (true, []) => nodes.all().clone(),
        (true, topologies) => matching(nodes, topologies),
    }
}

fn with_capacity(context: FilterContext<'_>, claim: &Claim, class: &StorageClass) -> NodeSet {
    let (nodes, objects) = (context.nodes(), &context.cluster.objects);
    if !objects.publishes_capacity(&class.provisioner) {
        return nodes.all().clone();
    }
    let mut roomy = NodeSet::default();
    let enough = objects.capacities().filter(|one| {
        Some(&one.class) == claim.class.as_ref() && one.bytes >= Some(claim.terms.bytes)
    });
    for topology in enough.filter_map(|one| one.topology.as_ref()) {
        roomy.add(&meeting_all(nodes, topology.requirements()));
    }
    roomy
}
