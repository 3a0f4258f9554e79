//! Pods as they are submitted, and pod templates.

use super::{
    affinity::{Affinity, TopologySpreadConstraint},
    convert::{convert_list, convert_or_default, non_empty},
    metadata::ObjectMeta,
    resources::ResourceRequirements,
    scalar::{Quantities, Strings, bounded},
    shape::{Complete, shapes},
    taint::Toleration,
    volume::Volume,
};
use crate::model::{self, ClaimSource, List, Name, UnknownField};

shapes! {
    /// A Pod without its status, which is also the shape of a `PodTemplateSpec`.
    pub struct Pod {
        metadata: ObjectMeta,
        spec: PodSpec,
    }

    /// The fields of a pod's `spec` that affect where it can run.
    pub struct PodSpec {
        node_name: Name,
        scheduler_name: Name,
        scheduling_gates: List<NameOnly>,
        node_selector: Strings,
        affinity: Complete<Affinity>,
        tolerations: Complete<List<Toleration>>,
        containers: List<Container>,
        init_containers: List<Container>,
        resources: ResourceRequirements,
        overhead: Quantities,
        topology_spread_constraints: Complete<List<TopologySpreadConstraint>>,
        volumes: List<Volume>,
        host_network: bool,
        os: NameOnly,
        runtime_class_name: Name,
        priority_class_name: Name,
        priority: i32,
        preemption_policy: Name,
        resource_claims: List<PodResourceClaim>,
        workload_ref: NameOnly,
        scheduling_group: NameOnly,
        restart_policy: Name,
        active_deadline_seconds: i64,
        service_account_name: Name,
        service_account: Name,
    }

    /// Any type of which only `name` is read, such as `PodOS` or `PodSchedulingGate`.
    pub struct NameOnly {
        name: Name,
    }

    pub struct PodResourceClaim {
        name: Name,
        resource_claim_name: Name,
        resource_claim_template_name: Name,
    }

    pub struct Container {
        name: Name,
        resources: ResourceRequirements,
        restart_policy: Name,
        restart_policy_rules: List<ContainerRestartRule>,
        image: Name,
        ports: List<ContainerPort>,
    }

    pub struct ContainerRestartRule {
        action: Name,
    }

    pub struct ContainerPort {
        container_port: u16,
        host_port: u16,
        protocol: Name,
        #[serde(rename = "hostIP")]
        host_ip: Name,
    }

}

impl From<PodSpec> for model::PodSpec {
    fn from(shape: PodSpec) -> Self {
        let (affinity, in_affinity) = Complete::into_parts(shape.affinity);
        let (tolerations, in_tolerations) = Complete::into_parts(shape.tolerations);
        let (topology_spread, in_spread) = Complete::into_parts(shape.topology_spread_constraints);
        let unknown_fields = [
            in_affinity.map(UnknownField::InAffinity),
            in_tolerations.map(UnknownField::InTolerations),
            in_spread.map(UnknownField::InTopologySpread),
        ];
        let volumes = shape.volumes.iter().flatten();
        let volume_images = volumes.filter_map(Volume::image_reference).collect();
        Self {
            node_name: non_empty(shape.node_name),
            scheduler_name: non_empty(shape.scheduler_name),
            has_scheduling_gates: has_items(shape.scheduling_gates),
            node_selector: convert_or_default(shape.node_selector),
            affinity: affinity.map(Into::into),
            tolerations: convert_list(tolerations),
            containers: convert_list(shape.containers),
            init_containers: convert_list(shape.init_containers),
            resources: convert_or_default(shape.resources),
            overhead: convert_or_default(shape.overhead),
            topology_spread: convert_list(topology_spread),
            volumes: convert_list(shape.volumes),
            host_network: shape.host_network.unwrap_or_default(),
            os: non_empty(shape.os.unwrap_or_default().name),
            runtime_class: non_empty(shape.runtime_class_name),
            priority_class: non_empty(shape.priority_class_name),
            priority: shape.priority,
            never_preempts: shape.preemption_policy.as_deref() == Some("Never"),
            resource_claims: convert_list(shape.resource_claims),
            has_scheduling_group: shape.workload_ref.is_some() || shape.scheduling_group.is_some(),
            runs_once: matches!(shape.restart_policy.as_deref(), Some("Never" | "OnFailure")),
            has_deadline: shape.active_deadline_seconds.is_some(),
            service_account: non_empty(shape.service_account_name)
                .or(non_empty(shape.service_account)),
            volume_images,
            unknown_fields: unknown_fields.into_iter().flatten().collect(),
        }
    }
}

fn has_items<T>(list: Option<List<T>>) -> bool {
    list.is_some_and(|items| !items.is_empty())
}

impl From<PodResourceClaim> for model::PodResourceClaim {
    fn from(shape: PodResourceClaim) -> Self {
        let shared = non_empty(shape.resource_claim_name).map(bounded);
        let template = non_empty(shape.resource_claim_template_name).map(bounded);
        Self {
            name: bounded(shape.name.unwrap_or_default()),
            source: shared
                .map(ClaimSource::Shared)
                .or(template.map(ClaimSource::Template)),
        }
    }
}

impl From<Container> for model::Container {
    fn from(shape: Container) -> Self {
        let mut rules = shape.restart_policy_rules.iter().flatten();
        Self {
            restarts_all_containers: rules
                .any(|rule| rule.action.as_deref() == Some("RestartAllContainers")),
            name: shape.name.unwrap_or_default(),
            resources: convert_or_default(shape.resources),
            sidecar: shape.restart_policy.as_deref() == Some("Always"),
            image: shape.image.unwrap_or_default(),
            ports: convert_list(shape.ports),
        }
    }
}

impl From<ContainerPort> for model::Port {
    fn from(shape: ContainerPort) -> Self {
        Self {
            container: shape.container_port.unwrap_or_default(),
            host: shape.host_port.unwrap_or_default(),
            protocol: non_empty(shape.protocol).unwrap_or(Name::new_inline("TCP")),
            ip: non_empty(shape.host_ip).unwrap_or_else(|| Self::ANY_IP.into()),
        }
    }
}
