//! What cluster-autoscaler's status proves about the nodes that it can add.
//!
//! To see whether a group would help a pod, cluster-autoscaler simulates a copy of one of the
//! group's nodes (`mixed_nodeinfos_processor.go` in `kubernetes/autoscaler`). Its status lists
//! every group, empty ones too. So if each group has a ready node, it adds no node for a pod that
//! no existing node could hold.

use std::collections::BTreeSet;

use super::UnseenNodes;
use crate::{
    ecosystem,
    model::{
        Autoscaler, AutoscalerStatus, Kind, List, Name, NodeSelectorTerm, Operator, Pod, PodSpec,
        Pool, Requirement, Toleration, label,
    },
    scheduler::FilterContext,
    work,
};

/// A leader renews its Lease every two seconds. A cluster that has moved to another autoscaler
/// keeps the old Lease.
const LEASE_LIFETIME_SECONDS: i64 = 10 * 60;
/// The status is written after each scan, which is every ten seconds by default.
const STATUS_LIFETIME_SECONDS: i64 = 5 * 60;
/// Where it writes its status by default, wherever its pod runs.
const DEFAULT_NAMESPACE: &str = "kube-system";

/// Whether anything shows that cluster-autoscaler runs. Even a stale status does, because the
/// autoscaler deletes its status when it is stopped in good order.
pub fn is_present(context: FilterContext<'_>) -> bool {
    let cluster = context.cluster;
    cluster
        .evidence_of(Autoscaler::CLUSTER_AUTOSCALER)
        .next()
        .is_some()
        || cluster.objects.autoscaler_statuses().next().is_some()
        || namespaces_of_leaders(context).next().is_some()
}

/// What it may add besides the nodes of `pools`.
pub fn unseen_nodes<'a>(context: FilterContext<'a>, pools: &[&Pool]) -> UnseenNodes<'a> {
    let any_nodes = UnseenNodes::Any(Autoscaler::CLUSTER_AUTOSCALER);
    let own_namespaces = own_namespaces(context);
    let mut statuses = Vec::new();
    for (namespace, status) in context.cluster.objects.autoscaler_statuses() {
        // Anywhere else, a tenant may have written the status. That can add doubt, but proves
        // nothing, and its words must not reach other tenants.
        let is_own = own_namespaces.contains(namespace.as_str());
        if !is_proof(context, status) || (!is_own && !status.empty_groups.is_empty()) {
            return any_nodes;
        }
        if is_own {
            statuses.push(status);
        }
    }
    if statuses.is_empty() || !has_status_of_each_instance(context) {
        return any_nodes;
    }

    let empty_groups = statuses.iter().flat_map(|status| &status.empty_groups);
    let undeclared: Vec<_> = work::charge_each(4, empty_groups)
        .filter(|group| !is_declared(group, pools))
        .collect();
    if !undeclared.is_empty() {
        return UnseenNodes::OfEmptyGroups(undeclared);
    }
    let has_gke_nodes = !context
        .nodes()
        .labels()
        .with_key(ecosystem::GKE_NODE_POOL)
        .is_empty();
    UnseenNodes::LikeExisting {
        is_on_gke: has_gke_nodes || statuses.iter().any(|status| status.is_on_gke),
    }
}

/// The namespaces in which a status is believed to be the autoscaler's own.
fn own_namespaces(context: FilterContext<'_>) -> BTreeSet<&str> {
    let namespaces = namespaces_of_leaders(context).chain(namespaces_of_pods(context));
    namespaces
        .map(Name::as_str)
        .chain([DEFAULT_NAMESPACE])
        .collect()
}

fn namespaces_of_pods(context: FilterContext<'_>) -> impl Iterator<Item = &Name> {
    let evidence = context.cluster.evidence_of(Autoscaler::CLUSTER_AUTOSCALER);
    evidence
        .filter(|key| key.kind == Kind::Pod)
        .map(|pod| &pod.namespace)
}

fn namespaces_of_leaders(context: FilterContext<'_>) -> impl Iterator<Item = &Name> {
    let cluster = context.cluster;
    let leases = cluster.objects.autoscaler_leases();
    leases
        .filter(move |(_, renewed)| {
            !cluster.is_older_than(*renewed, LEASE_LIFETIME_SECONDS, context.now)
        })
        .map(|(namespace, _)| namespace)
}

/// A cluster can have several instances. So each Lease needs a status beside it, and each pod one
/// beside it or in the default namespace.
fn has_status_of_each_instance(context: FilterContext<'_>) -> bool {
    let cluster = context.cluster;
    let has_status = |namespace: &str| {
        let name = Kind::ConfigMap.only_name().unwrap_or_default();
        cluster
            .objects
            .get(Kind::ConfigMap, namespace, name)
            .is_some()
    };
    namespaces_of_leaders(context).all(|namespace| has_status(namespace))
        && (has_status(DEFAULT_NAMESPACE)
            || namespaces_of_pods(context).all(|namespace| has_status(namespace)))
}

fn is_proof(context: FilterContext<'_>, status: &AutoscalerStatus) -> bool {
    let is_stale =
        context
            .cluster
            .is_older_than(status.updated, STATUS_LIFETIME_SECONDS, context.now);
    status.is_complete && !is_stale
}

fn is_declared(group: &str, pools: &[&Pool]) -> bool {
    let mut patterns = work::charge_each(4, pools.iter()).filter_map(|pool| pool.group.as_ref());
    patterns.any(|pattern| {
        ecosystem::matches(pattern, group) || ecosystem::matches(pattern, short_name(group))
    })
}

/// A group's name without the URL or the path that some providers put before it.
pub fn short_name(group: &str) -> &str {
    group.rsplit('/').next().unwrap_or(group)
}

/// The pod without the demands in which a new node may differ from the existing ones of its group.
/// If this pod fits no existing node either, no new node will help.
///
/// A group can span zones, instance types and capacity types, on which volumes depend too. Any
/// taint may be one that `--startup-taint` names. GKE's status does not show auto-provisioning,
/// which adds groups of any size, and with any label that the pod both selects and tolerates.
pub fn without_open_demands(pod: &Pod, is_on_gke: bool) -> Pod {
    let is_open =
        |key: &str| varies_in_a_group(key) || (is_on_gke && is_provisioned(key, &pod.spec));
    let mut relaxed = pod.clone();
    let spec = &mut relaxed.spec;
    spec.tolerations = [Toleration::of_everything()].into();
    spec.volumes = List::new();
    spec.node_selector.retain(|key, _| !is_open(key));
    spec.topology_spread
        .retain(|constraint| !is_open(&constraint.topology_key));
    if let Some(affinity) = &mut spec.affinity {
        if let Some(pod_affinity) = &mut affinity.pod {
            pod_affinity
                .required
                .retain(|term| !is_open(&term.topology_key));
        }
        if let Some(node_affinity) = &mut affinity.node {
            let required = node_affinity.required.take();
            node_affinity.required =
                required.and_then(|terms| without_open_requirements(terms, is_open));
        }
    }
    if is_on_gke {
        spec.remove_requests(|_| true);
        spec.resource_claims = List::new();
    }
    relaxed
}

/// `None` if some term has nothing left, so that any node meets it.
fn without_open_requirements(
    mut terms: List<NodeSelectorTerm>,
    is_open: impl Fn(&str) -> bool,
) -> Option<List<NodeSelectorTerm>> {
    let is_closed =
        |requirement: &Requirement| !is_open(&requirement.key) && !excludes_names(requirement);
    terms.retain(|term| !term.is_empty());
    for term in &mut terms {
        term.expressions.retain(is_closed);
        term.fields.retain(is_closed);
        if term.is_empty() {
            return None;
        }
    }
    Some(terms)
}

/// A new node has a new name, so it is on no list of names to avoid.
fn excludes_names(requirement: &Requirement) -> bool {
    requirement.operator == Operator::NotIn
        && matches!(
            requirement.key.as_str(),
            label::HOSTNAME | NodeSelectorTerm::NAME_FIELD
        )
}

fn varies_in_a_group(key: &str) -> bool {
    let tables = [
        ecosystem::AUTOMATIC_NODE_LABELS,
        ecosystem::LABELS_THAT_VARY_IN_A_GROUP,
    ];
    tables
        .into_iter()
        .any(|table| ecosystem::find_key(table, label::current(key)).is_some())
}

fn is_provisioned(key: &str, spec: &PodSpec) -> bool {
    ecosystem::find_key(ecosystem::GKE_NODE_LABELS, label::current(key)).is_some()
        || spec
            .tolerations
            .iter()
            .any(|toleration| toleration.key == key)
}
