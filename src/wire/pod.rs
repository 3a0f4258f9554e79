//! Pods and pod templates.

use super::{
    DecodeError,
    affinity::{Affinity, SpreadConstraint},
    each,
    metadata::Metadata,
    node::Toleration,
    non_empty, or_default,
    scalar::{Quantities, Strings},
    volume::Volume,
};
use crate::model::{self, List, Name};

shapes! {
    pub struct Pod {
        metadata: Metadata,
        spec: PodSpec,
    }

    pub struct PodSpec {
        node_name: Name,
        scheduler_name: Name,
        scheduling_gates: List<Named>,
        node_selector: Strings,
        affinity: Affinity,
        tolerations: List<Toleration>,
        containers: List<Container>,
        init_containers: List<Container>,
        resources: Resources,
        overhead: Quantities,
        topology_spread_constraints: List<SpreadConstraint>,
        volumes: List<Volume>,
        host_network: bool,
        os: Named,
        runtime_class_name: Name,
        priority_class_name: Name,
        priority: i32,
        preemption_policy: Name,
        resource_claims: List<Named>,
        workload_ref: Named,
        scheduling_group: Named,
    }

    pub struct Named {
        name: Name,
    }

    pub struct Container {
        name: Name,
        resources: Resources,
        restart_policy: Name,
        image: Name,
        ports: List<Port>,
    }

    pub struct Port {
        container_port: u16,
        host_port: u16,
        protocol: Name,
        #[serde(rename = "hostIP")]
        host_ip: Name,
    }

    pub struct Resources {
        requests: Quantities,
        limits: Quantities,
    }

    /// All that the rewrite reads. It runs before validation, so the rest of the pod may be anything.
    pub struct PlacementFields {
        metadata: Metadata,
        spec: AffinityField,
    }

    pub struct AffinityField {
        affinity: Affinity,
    }
}

impl PlacementFields {
    pub fn read(
        self,
        namespace: &str,
    ) -> Result<(model::Metadata, Option<model::Affinity>), DecodeError> {
        let spec = self.spec.ok_or_else(|| {
            DecodeError::new(crate::diagnostic::FieldPath::of("spec"), "it is missing")
        })?;
        Ok((
            self.metadata.unwrap_or_default().in_namespace(namespace),
            spec.affinity.map(Into::into),
        ))
    }
}

impl From<PodSpec> for model::PodSpec {
    fn from(shape: PodSpec) -> Self {
        Self {
            node_name: non_empty(shape.node_name),
            scheduler_name: non_empty(shape.scheduler_name),
            gated: shape
                .scheduling_gates
                .is_some_and(|gates| !gates.is_empty()),
            node_selector: or_default(shape.node_selector),
            affinity: shape.affinity.map(Into::into),
            tolerations: each(shape.tolerations),
            containers: each(shape.containers),
            init_containers: each(shape.init_containers),
            resources: or_default(shape.resources),
            overhead: or_default(shape.overhead),
            spread: each(shape.topology_spread_constraints),
            volumes: each(shape.volumes),
            host_network: shape.host_network.unwrap_or_default(),
            os: shape.os.and_then(|os| non_empty(os.name)),
            runtime_class: non_empty(shape.runtime_class_name),
            priority_class: non_empty(shape.priority_class_name),
            priority: shape.priority,
            never_preempts: shape
                .preemption_policy
                .is_some_and(|policy| policy == "Never"),
            claims_devices: shape
                .resource_claims
                .is_some_and(|claims| !claims.is_empty()),
            in_gang: shape.workload_ref.is_some() || shape.scheduling_group.is_some(),
        }
    }
}

impl From<Container> for model::Container {
    fn from(shape: Container) -> Self {
        Self {
            name: shape.name.unwrap_or_default(),
            resources: or_default(shape.resources),
            sidecar: shape
                .restart_policy
                .is_some_and(|policy| policy == "Always"),
            image: shape.image.unwrap_or_default(),
            ports: each(shape.ports),
        }
    }
}

impl From<Port> for model::Port {
    fn from(shape: Port) -> Self {
        Self {
            container: shape.container_port.unwrap_or_default(),
            host: shape.host_port.unwrap_or_default(),
            protocol: non_empty(shape.protocol).unwrap_or_else(|| "TCP".into()),
            ip: non_empty(shape.host_ip).unwrap_or_else(|| Self::ANY_IP.into()),
        }
    }
}

impl From<Resources> for model::Resources {
    fn from(shape: Resources) -> Self {
        Self {
            requests: or_default(shape.requests),
            limits: or_default(shape.limits),
        }
    }
}
