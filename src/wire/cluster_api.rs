//! Cluster API's node groups, with the annotations that let cluster-autoscaler scale them from zero.

use serde::{Deserialize, de::IntoDeserializer};

use super::{DecodeError, Shape, each, metadata::Metadata, node::Taint, or_default};
use crate::{
    diagnostic::FieldPath,
    model::{
        self, Amounts, Autoscaler, CPU, EPHEMERAL_STORAGE, Effect, Entry, Labels, List, MEMORY,
        Object, ObjectKey, PODS, Pool, PoolSource,
    },
    text::quoted,
};

pub const SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-";
pub const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io/";
/// Only labels of these domains pass from a Machine to its Node.
const SYNCED: [&str; 3] = [
    "node-role.kubernetes.io",
    "node-restriction.kubernetes.io",
    "node.cluster.x-k8s.io",
];

shapes! {
    /// A MachineDeployment, MachineSet or MachinePool.
    pub struct NodeGroup {
        metadata: Metadata,
        spec: Spec,
    }

    pub struct Spec {
        template: Template,
    }

    pub struct Template {
        metadata: Metadata,
        spec: MachineSpec,
    }

    pub struct MachineSpec {
        taints: List<Taint>,
    }
}

impl Shape for NodeGroup {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let size = |bound| metadata.annotation(&format!("{SIZE}{bound}-size"));
        // A MachineDeployment copies its annotations to its MachineSets, old ones too.
        let is_copy = metadata
            .owner_references
            .iter()
            .flatten()
            .any(|owner| owner.kind.as_deref() == Some("MachineDeployment"));
        if size("min").is_none()
            || size("max").is_none_or(|max| max == "0")
            || is_copy
            || metadata.deletion_timestamp.is_some()
        {
            return Ok(Entry::default());
        }
        let most = capacity(&metadata)?;
        if !most.contains_key(CPU) || !most.contains_key(MEMORY) {
            // Its shape is then in the infrastructure provider's own objects.
            return Ok(Autoscaler::ClusterAutoscaler.into());
        }
        let template = self.spec.and_then(|spec| spec.template).unwrap_or_default();
        let mut labels: Labels = or_default(template.metadata.and_then(|metadata| metadata.labels));
        labels.retain(|key, _| {
            key.split('/')
                .next()
                .is_some_and(|domain| SYNCED.iter().any(|synced| domain.ends_with(synced)))
        });
        labels.extend(
            listed(&metadata, "labels")
                .map(pair)
                .map(|(key, value)| (key.into(), value.into())),
        );
        let mut taints: List<model::Taint> = each(template.spec.and_then(|spec| spec.taints));
        for written in listed(&metadata, "taints") {
            taints.push(taint(written).ok_or_else(|| {
                fault(
                    "taints",
                    format!("{} is not key=value:Effect", quoted(written)),
                )
            })?);
        }
        let (name, namespace) = (key.name.clone(), key.namespace.clone());
        let pool = Pool {
            name,
            namespace,
            source: PoolSource::ClusterApi,
            taints,
            most,
            lists_every_device: true,
            ..Pool::labelled(&labels)
        };
        Ok(Object::Pool(Box::new(pool)).into())
    }
}

fn annotation<'a>(metadata: &'a Metadata, name: &str) -> Option<&'a str> {
    metadata
        .annotation(&format!("{CAPACITY}{name}"))
        .map(|value| value.trim())
        .filter(|value| !value.is_empty())
}

fn fault(name: &str, message: String) -> DecodeError {
    DecodeError::new(FieldPath::annotation(&format!("{CAPACITY}{name}")), message)
}

fn capacity(metadata: &Metadata) -> Result<Amounts, DecodeError> {
    let gpu = annotation(metadata, "gpu-type").unwrap_or("nvidia.com/gpu");
    let mut most = Amounts::new();
    for (name, resource) in [
        ("cpu", CPU),
        ("memory", MEMORY),
        ("ephemeral-disk", EPHEMERAL_STORAGE),
        ("maxPods", PODS),
        ("gpu-count", gpu),
    ] {
        if let Some(written) = annotation(metadata, name) {
            let quantity = written.parse().map_err(|error| {
                fault(
                    name,
                    format!("{} is not a quantity: {error}", quoted(written)),
                )
            })?;
            most.insert(resource.into(), model::amount(resource, quantity));
        }
    }
    Ok(most)
}

fn listed<'a>(metadata: &'a Metadata, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    annotation(metadata, name)
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

fn pair(written: &str) -> (&str, &str) {
    written.split_once('=').unwrap_or((written, ""))
}

fn taint(written: &str) -> Option<model::Taint> {
    let (rest, effect) = written.rsplit_once(':')?;
    let effect: Result<_, serde::de::value::Error> =
        Effect::deserialize(effect.into_deserializer());
    let (key, value) = pair(rest);
    Some(model::Taint {
        key: key.into(),
        value: value.into(),
        effect: effect.ok()?,
    })
}
