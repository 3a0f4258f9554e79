//! Karpenter's NodePool, which EKS Auto Mode uses too.
//!
//! The catalogue of instance types is not in the API, so the size of a pool's nodes is known only
//! as far as its requirements and limits bound it.

use crate::{
    diagnostic::FieldPath,
    ecosystem,
    model::{
        self, Amounts, CPU, Labels, List, MEMORY, Name, Object, ObjectKey, Operator, Pool,
        PoolSource, Requirement, ViewEntry, label,
    },
    wire::{
        DecodeError, IntoViewEntry, affinity,
        convert::{convert_list, convert_or_default},
        metadata::ObjectMeta,
        scalar::Quantities,
        shapes,
        taint::Taint,
    },
};

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
const GPU_RESOURCES: [&str; 2] = ["nvidia.com/gpu", "amd.com/gpu"];

// A provider is known by the API group of its node class, which is also the domain of its labels.
const AWS: &str = "karpenter.k8s.aws";
const EKS_AUTO_MODE: &str = "eks.amazonaws.com";
const AZURE: &str = "karpenter.azure.com";

shapes! {
    /// A whole NodePool.
    pub struct NodePool {
        metadata: ObjectMeta,
        spec: NodePoolSpec,
    }

    pub struct NodePoolSpec {
        template: NodeClaimTemplate,
        limits: Quantities,
        replicas: usize,
    }

    pub struct NodeClaimTemplate {
        metadata: ObjectMeta,
        spec: NodeClaimTemplateSpec,
    }

    pub struct NodeClaimTemplateSpec {
        requirements: List<affinity::Requirement>,
        taints: List<Taint>,
        startup_taints: List<Taint>,
        node_class_ref: NodeClassReference,
    }

    pub struct NodeClassReference {
        group: Name,
        kind: Name,
        name: Name,
    }

    /// A `NodeOverlay`, which can give a node more of any extended resource than its instance has.
    pub struct NodeOverlay {}
}

impl IntoViewEntry for NodeOverlay {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        Ok(Object::NodeOverlay.into())
    }
}

impl IntoViewEntry for NodePool {
    fn into_view_entry(self, key: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let spec = self.spec.unwrap_or_default();
        // A pool that is not Ready still counts, because that is transient, as it is for a node.
        if self.metadata.unwrap_or_default().is_deleting() || spec.replicas == Some(0) {
            return Ok(ViewEntry::default());
        }
        let template = spec.template.unwrap_or_default();
        let node_claim = template.spec.unwrap_or_default();
        let node_class = node_claim.node_class_ref.unwrap_or_default();
        let provider = node_class.group.as_deref();

        let labels = fixed_labels(
            &key.name,
            template.metadata.unwrap_or_default(),
            &node_class,
        );
        let requirements = label_requirements(node_claim.requirements.unwrap_or_default(), labels)?;
        let startup_taints = node_claim.startup_taints.into_iter().flatten();
        let mut pool = Pool {
            name: key.name.clone(),
            source: PoolSource::Karpenter,
            open_labels: provider_label_patterns(provider),
            taints: convert_list(node_claim.taints),
            startup_taints: startup_taints.map(|taint| taint.key).collect(),
            ..Pool::with_requirements(requirements)
        };
        let instances = InstanceTypes {
            pool: &pool,
            provider: provider.unwrap_or_default(),
        };
        let limits: Amounts = convert_or_default(spec.limits);
        pool.max_allocatable = instances.max_resources(limits.clone());
        pool.limits = limits;
        // A static pool keeps this many nodes, whatever is Pending.
        if let Some(replicas) = spec.replicas {
            let replicas = i64::try_from(replicas).unwrap_or(i64::MAX);
            lower_to(&mut pool.limits, Pool::NODES, replicas);
        }
        Ok(Object::Pool(Box::new(pool)).into())
    }
}

/// The labels that every node of the pool has: the template's, and those that Karpenter adds.
fn fixed_labels(pool_name: &Name, template: ObjectMeta, node_class: &NodeClassReference) -> Labels {
    let mut labels: Labels = convert_or_default(template.labels);
    labels.insert(label::KARPENTER_POOL.into(), pool_name.clone());
    labels.insert("karpenter.sh/registered".into(), "true".into());
    labels.insert("karpenter.sh/initialized".into(), "true".into());
    if let Some(group) = &node_class.group
        && let Some(kind) = &node_class.kind
        && let Some(name) = &node_class.name
    {
        let key = format!("{group}/{}", kind.to_lowercase());
        labels.insert(key.into(), name.clone());
    }
    labels
}

/// All that is known about the labels of the pool's nodes.
fn label_requirements(
    written: List<affinity::Requirement>,
    fixed_labels: Labels,
) -> Result<Vec<Requirement>, DecodeError> {
    let mut requirements = Vec::new();
    for (index, shape) in written.into_iter().enumerate() {
        let requirement = with_kubernetes_operator(shape.into());
        if matches!(requirement.operator, Operator::Unknown(_)) {
            return Err(DecodeError::new(
                FieldPath::of("spec.template.spec.requirements").index(index),
                "the operator must be In, NotIn, Exists, DoesNotExist, or Gt, Lt, Gte or Lte with \
                 one whole number",
            ));
        }
        requirements.push(requirement);
    }

    let lists_capacity_types = requirements.iter().any(|requirement| {
        requirement.key == CAPACITY_TYPE && requirement.operator == Operator::In
    });
    if !lists_capacity_types && !fixed_labels.contains_key(CAPACITY_TYPE) {
        let capacity_types = ["on-demand", "spot", "reserved"];
        requirements.push(Requirement::one_of(CAPACITY_TYPE, capacity_types));
    }
    for (key, value) in fixed_labels {
        requirements.push(Requirement::equals(key, value));
    }
    Ok(requirements)
}

/// Rewrites `Gte` and `Lte`, which only Karpenter has, as `Gt` and `Lt`.
fn with_kubernetes_operator(requirement: Requirement) -> Requirement {
    let (operator, bound) = match (requirement.operator.name(), requirement.bound()) {
        // A label value cannot be negative, so this admits any number, and `Gt -1` is invalid.
        ("Gte", Some(..=0)) => (Operator::Lt, i64::MAX),
        ("Gte", Some(bound)) => (Operator::Gt, bound - 1),
        ("Lte", Some(bound)) => (Operator::Lt, bound.saturating_add(1)),
        _ => return requirement,
    };
    Requirement {
        key: requirement.key,
        operator,
        values: [bound.to_string().into()].into(),
    }
}

/// Each provider sets well-known labels that only its code lists. Those of a provider that berth
/// does not know can have any key. A pool that names no provider may be of any that it knows.
fn provider_label_patterns(provider: Option<&str>) -> List<Name> {
    let patterns: List<Name> = ecosystem::KARPENTER_PROVIDER_LABELS
        .iter()
        .filter(|known| provider.is_none_or(|provider| provider == known.project))
        .map(|known| known.key.into())
        .collect();
    if patterns.is_empty() {
        ["*".into()].into()
    } else {
        patterns
    }
}

/// What a pool's requirements on its provider's labels say about the instances that it can launch.
struct InstanceTypes<'a> {
    pool: &'a Pool,
    provider: &'a str,
}

impl InstanceTypes<'_> {
    /// The most that one node can have. `limits` are for the whole pool, so no node exceeds them.
    fn max_resources(&self, limits: Amounts) -> Amounts {
        let mut max = limits;
        max.retain(|resource, amount| limit_bounds_a_node(resource, *amount));
        if let Some(cores) = self.max_value("cpu") {
            lower_to(&mut max, CPU, cores.saturating_mul(1000));
        }
        if let Some(mebibytes) = self.max_value("memory") {
            lower_to(&mut max, MEMORY, mebibytes.saturating_mul(1 << 20));
        }
        if let Some(gpus) = self.max_gpus() {
            for resource in GPU_RESOURCES {
                lower_to(&mut max, resource, gpus);
            }
        }
        max
    }

    fn max_gpus(&self) -> Option<i64> {
        if self.forbids_gpu_labels() || self.lists_only_families_without_gpus() {
            Some(0)
        } else {
            self.max_value("gpu-count")
        }
    }

    fn forbids_gpu_labels(&self) -> bool {
        for property in ["gpu-count", "gpu-name", "gpu-manufacturer"] {
            for requirement in self.pool.requirements_on(&self.label_key(property)) {
                if requirement.operator == Operator::DoesNotExist {
                    return true;
                }
            }
        }
        false
    }

    /// On Azure only the N family has GPUs, and on EC2 only the G and P categories.
    fn lists_only_families_without_gpus(&self) -> bool {
        match self.provider {
            AZURE => self.lists_no_value_starting_with(&self.label_key("family"), &['N']),
            AWS | EKS_AUTO_MODE => {
                let category = self.label_key("category");
                let family = self.label_key("family");
                [&category, &family, label::INSTANCE_TYPE]
                    .iter()
                    .any(|key| self.lists_no_value_starting_with(key, &['g', 'p']))
            }
            _ => false,
        }
    }

    /// False if the pool does not list the label's values, since any value is then possible.
    fn lists_no_value_starting_with(&self, key: &str, initials: &[char]) -> bool {
        let Some(mut values) = self.pool.values(key) else {
            return false;
        };
        !values.any(|value| value.starts_with(initials))
    }

    /// The greatest value of a numeric property, if the pool lists its values or bounds it by `Lt`.
    fn max_value(&self, property: &str) -> Option<i64> {
        let key = self.label_key(property);
        let mut upper_bounds = Vec::new();
        for requirement in self.pool.requirements_on(&key) {
            if requirement.operator == Operator::Lt
                && let Some(bound) = requirement.bound()
            {
                upper_bounds.push(bound.saturating_sub(1).max(0));
            }
        }
        if let Some(values) = self.pool.values(&key) {
            upper_bounds.extend(values.filter_map(|value| value.parse::<i64>().ok()).max());
        }
        upper_bounds.into_iter().min()
    }

    /// The provider's label for a property, such as `karpenter.k8s.aws/instance-cpu`.
    fn label_key(&self, property: &str) -> String {
        let noun = if self.provider == AZURE {
            "sku"
        } else {
            "instance"
        };
        format!("{}/{noun}-{property}", self.provider)
    }
}

/// A limit of zero CPU or memory is the usual way to pause a pool, and says nothing of its nodes.
fn limit_bounds_a_node(resource: &str, limit: i64) -> bool {
    model::is_extended(resource) || (limit > 0 && matches!(resource, CPU | MEMORY))
}

fn lower_to(max: &mut Amounts, resource: &str, bound: i64) {
    let current = max.get(resource).copied().unwrap_or(i64::MAX);
    max.insert(resource.into(), current.min(bound));
}
