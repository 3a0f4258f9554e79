//! Cluster API's node groups, with the annotations that let cluster-autoscaler scale them up from
//! zero. Whatever the annotations leave out may come from the infrastructure provider's template,
//! which berth does not read.

use crate::{
    diagnostic::FieldPath,
    model::{
        self, Amounts, Autoscaler, CPU, EPHEMERAL_STORAGE, Labels, List, MEMORY, Name, Object,
        ObjectKey, PODS, Pool, PoolSource, ViewEntry,
    },
    text::quoted,
    wire::{
        DecodeError, IntoViewEntry,
        annotations::{NODE_GROUP_CAPACITY_PREFIX, NODE_GROUP_SIZE_PREFIX},
        convert::{convert_list, convert_or_default},
        metadata::ObjectMeta,
        shapes,
        taint::Taint,
    },
};

/// Cluster API copies only the labels of these domains from a Machine to its Node.
const SYNCED_LABEL_DOMAINS: [&str; 3] = [
    "node-role.kubernetes.io",
    "node-restriction.kubernetes.io",
    "node.cluster.x-k8s.io",
];

shapes! {
    /// A whole MachineDeployment, MachineSet or MachinePool.
    pub struct NodeGroup {
        metadata: ObjectMeta,
        spec: NodeGroupSpec,
        status: NodeGroupStatus,
    }

    pub struct NodeGroupStatus {
        ready_replicas: i64,
    }

    pub struct NodeGroupSpec {
        replicas: i64,
        template: MachineTemplateSpec,
    }

    pub struct MachineTemplateSpec {
        metadata: ObjectMeta,
        spec: MachineSpec,
    }

    pub struct MachineSpec {
        taints: List<Taint>,
    }
}

impl IntoViewEntry for NodeGroup {
    fn into_view_entry(self, key: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let spec = self.spec.unwrap_or_default();
        let is_autoscaled = is_autoscaled(&metadata);
        let replicas = spec.replicas.unwrap_or(0);
        let ready_replicas = self.status.unwrap_or_default().ready_replicas.unwrap_or(0);
        let is_starting_nodes = replicas > ready_replicas;
        if is_revision(&metadata) || metadata.is_deleting() || !(is_autoscaled || is_starting_nodes)
        {
            return Ok(ViewEntry::default());
        }
        let capacity = node_capacity(&metadata)?;
        if !capacity.contains_key(CPU) || !capacity.contains_key(MEMORY) {
            // Its nodes are then described only in the infrastructure provider's own objects.
            let autoscaler = if is_autoscaled {
                Autoscaler::CLUSTER_AUTOSCALER
            } else {
                Autoscaler::CLUSTER_API
            };
            return Ok(autoscaler.into());
        }
        let template = spec.template.unwrap_or_default();
        let labels = node_labels(&metadata, template.metadata.unwrap_or_default());
        let pool = Pool {
            name: key.name.clone(),
            namespace: key.namespace.clone(),
            source: PoolSource::ClusterApi,
            taints: node_taints(&metadata, template.spec.unwrap_or_default())?,
            max_allocatable: capacity,
            limits: limits(&metadata, replicas),
            ready_nodes: usize::try_from(ready_replicas).ok(),
            // This is how cluster-autoscaler names the group.
            group: Some(format!("{}/{}/{}", key.kind.name(), key.namespace, key.name).into()),
            ..Pool::with_labels(&labels)
        };
        Ok(Object::Pool(Box::new(pool)).into())
    }
}

/// Whether cluster-autoscaler may add a node to this group. It takes a missing minimum to be 0.
fn is_autoscaled(group: &ObjectMeta) -> bool {
    max_size(group).is_some_and(|max| max != "0")
}

fn max_size(group: &ObjectMeta) -> Option<&Name> {
    group.annotation(&format!("{NODE_GROUP_SIZE_PREFIX}max-size"))
}

/// A group gets the replicas that it has been given, even if those are more than its maximum.
fn limits(group: &ObjectMeta, replicas: i64) -> Amounts {
    let mut limits = Amounts::new();
    if let Ok(max) = max_size(group).map_or(Ok(0), |max| max.parse()) {
        limits.insert(Pool::NODES.into(), replicas.max(max));
    }
    limits
}

/// A MachineDeployment copies its annotations to its MachineSets, including the old ones.
fn is_revision(group: &ObjectMeta) -> bool {
    let mut owners = group.owners();
    owners.any(|owner| owner.kind.as_deref() == Some("MachineDeployment"))
}

fn node_capacity(group: &ObjectMeta) -> Result<Amounts, DecodeError> {
    let gpu_resource = capacity_annotation(group, "gpu-type").unwrap_or("nvidia.com/gpu");
    let mut capacity = Amounts::new();
    for (name, resource) in [
        ("cpu", CPU),
        ("memory", MEMORY),
        ("ephemeral-disk", EPHEMERAL_STORAGE),
        ("maxPods", PODS),
        ("gpu-count", gpu_resource),
    ] {
        let Some(written) = capacity_annotation(group, name) else {
            continue;
        };
        match written.parse() {
            Ok(quantity) => capacity.insert(resource.into(), model::amount(resource, quantity)),
            Err(error) => {
                let message = format!("{} is not a quantity: {error}", quoted(written));
                return Err(annotation_error(name, message));
            }
        }
    }
    Ok(capacity)
}

fn node_labels(group: &ObjectMeta, machine: ObjectMeta) -> Labels {
    let mut labels: Labels = convert_or_default(machine.labels);
    labels.retain(|key, _| is_synced_to_node(key));
    labels.extend(capacity_list(group, "labels").map(parse_key_value));
    labels
}

fn is_synced_to_node(label_key: &str) -> bool {
    let domain = label_key.split('/').next().unwrap_or_default();
    SYNCED_LABEL_DOMAINS
        .iter()
        .any(|synced| domain.ends_with(synced))
}

fn node_taints(
    group: &ObjectMeta,
    machine: MachineSpec,
) -> Result<List<model::Taint>, DecodeError> {
    let mut taints = convert_list(machine.taints);
    for written in capacity_list(group, "taints") {
        let Some(taint) = parse_taint(written) else {
            let message = format!("{} is not key=value:Effect", quoted(written));
            return Err(annotation_error("taints", message));
        };
        taints.push(taint);
    }
    Ok(taints)
}

/// The value of `capacity.cluster-autoscaler.kubernetes.io/NAME`, unless it is blank.
fn capacity_annotation<'a>(group: &'a ObjectMeta, name: &str) -> Option<&'a str> {
    let key = format!("{NODE_GROUP_CAPACITY_PREFIX}{name}");
    let value = group.annotation(&key)?.trim();
    if value.is_empty() { None } else { Some(value) }
}

/// The comma-separated items of such an annotation.
fn capacity_list<'a>(group: &'a ObjectMeta, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let items = capacity_annotation(group, name)
        .unwrap_or_default()
        .split(',');
    items.map(str::trim).filter(|item| !item.is_empty())
}

fn annotation_error(name: &str, message: String) -> DecodeError {
    let key = format!("{NODE_GROUP_CAPACITY_PREFIX}{name}");
    DecodeError::new(FieldPath::annotation(&key), message)
}

/// Parses `key=value`, or a bare key, whose value is empty.
fn parse_key_value(written: &str) -> (Name, Name) {
    let (key, value) = written.split_once('=').unwrap_or((written, ""));
    (key.into(), value.into())
}

/// Parses `key=value:Effect`.
fn parse_taint(written: &str) -> Option<model::Taint> {
    let (key_and_value, effect) = written.rsplit_once(':')?;
    let (key, value) = parse_key_value(key_and_value);
    Some(model::Taint {
        key,
        value,
        effect: effect.parse().ok()?,
    })
}
