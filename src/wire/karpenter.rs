//! Karpenter's NodePool, which EKS Auto Mode uses too. Its catalogue of instances is not in the API, so a pool's size is
//! known only as far as its requirements bound it.

use super::{
    DecodeError, Shape, affinity::Requirement as RequirementShape, each, metadata::Metadata,
    node::Taint, or_default, scalar::Quantities,
};
use crate::{
    diagnostic::FieldPath,
    model::{
        self, Amounts, CPU, Entry, Labels, List, MEMORY, Name, Object, ObjectKey, Operator, Pool,
        PoolSource, Requirement, label,
    },
};

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
const GPUS: [&str; 2] = ["nvidia.com/gpu", "amd.com/gpu"];
const AWS: [&str; 2] = ["karpenter.k8s.aws", "eks.amazonaws.com"];
const AZURE: &str = "karpenter.azure.com";

shapes! {
    pub struct NodePool {
        metadata: Metadata,
        spec: Spec,
    }

    pub struct Spec {
        template: Template,
        limits: Quantities,
        replicas: usize,
    }

    pub struct Template {
        metadata: Metadata,
        spec: NodeSpec,
    }

    pub struct NodeSpec {
        requirements: List<RequirementShape>,
        taints: List<Taint>,
        startup_taints: List<Taint>,
        node_class_ref: NodeClass,
    }

    pub struct NodeClass {
        group: Name,
        kind: Name,
        name: Name,
    }
}

impl Shape for NodePool {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        let spec = self.spec.unwrap_or_default();
        // A pool that is not Ready still counts: that passes, as a node's own unreadiness does.
        if self
            .metadata
            .is_some_and(|metadata| metadata.deletion_timestamp.is_some())
            || spec.replicas == Some(0)
        {
            return Ok(Entry::default());
        }
        let template = spec.template.unwrap_or_default();
        let node = template.spec.unwrap_or_default();
        let class = node.node_class_ref.unwrap_or_default();

        let mut labels: Labels = or_default(template.metadata.and_then(|metadata| metadata.labels));
        labels.insert("karpenter.sh/nodepool".into(), key.name.clone());
        labels.extend(
            ["karpenter.sh/registered", "karpenter.sh/initialized"]
                .map(|key| (key.into(), "true".into())),
        );
        if let NodeClass {
            group: Some(group),
            kind: Some(kind),
            name: Some(name),
        } = &class
        {
            labels.insert(
                format!("{group}/{}", kind.to_lowercase()).into(),
                name.clone(),
            );
        }
        let mut requirements = node
            .requirements
            .into_iter()
            .flatten()
            .enumerate()
            .map(requirement)
            .collect::<Result<Vec<_>, _>>()?;
        if !requirements
            .iter()
            .any(|one| one.key == CAPACITY_TYPE && one.operator == Operator::In)
            && !labels.contains_key(CAPACITY_TYPE)
        {
            requirements.push(Requirement::one_of(
                CAPACITY_TYPE,
                ["on-demand", "spot", "reserved"],
            ));
        }
        requirements.extend(
            labels
                .into_iter()
                .map(|(key, value)| Requirement::equals(key, value)),
        );

        // Each provider has well-known labels of its own, which only its code lists.
        let groups = class
            .group
            .as_deref()
            .map_or_else(|| [AWS[0], AWS[1], AZURE].into(), |group| vec![group]);
        let mut pool = Pool {
            name: key.name.clone(),
            source: PoolSource::Karpenter,
            open_labels: groups
                .iter()
                .chain(groups.contains(&AZURE).then_some(&"kubernetes.azure.com"))
                .map(|group| format!("{group}/*").into())
                .collect(),
            taints: each(node.taints),
            startup_taints: each::<_, model::Taint>(node.startup_taints)
                .into_iter()
                .map(|taint| taint.key)
                .collect(),
            ..Pool::with_labels(requirements)
        };
        pool.most = bounds(
            &pool,
            class.group.as_deref().unwrap_or_default(),
            or_default(spec.limits),
        );
        Ok(Object::Pool(Box::new(pool)).into())
    }
}

/// Karpenter has two operators more than Kubernetes.
fn requirement((index, shape): (usize, RequirementShape)) -> Result<Requirement, DecodeError> {
    let mut requirement = Requirement::from(shape);
    let strict = match (requirement.operator.name(), requirement.bound()) {
        ("Gte", Some(..=0)) => Some((Operator::Lt, i64::MAX)),
        ("Gte", Some(bound)) => Some((Operator::Gt, bound - 1)),
        ("Lte", Some(bound)) => Some((Operator::Lt, bound.saturating_add(1))),
        _ => None,
    };
    if let Some((operator, bound)) = strict {
        (requirement.operator, requirement.values) = (operator, [bound.to_string().into()].into());
    }
    match requirement.operator {
        Operator::Unknown(_) => Err(DecodeError::new(
            FieldPath::of("spec.template.spec.requirements").index(index),
            "the operator must be In, NotIn, Exists, DoesNotExist, or Gt, Lt, Gte or Lte with one whole number",
        )),
        _ => Ok(requirement),
    }
}

/// `limits` are for the whole pool, so no one node is larger.
fn bounds(pool: &Pool, provider: &str, mut limits: Amounts) -> Amounts {
    // A limit of no CPU or memory at all is how a pool is paused.
    limits.retain(|resource, amount| {
        model::is_extended(resource) || *amount > 0 && matches!(resource.as_str(), CPU | MEMORY)
    });
    let mut most = limits;
    let mut bound = |resource: &str, amount: Option<i64>| {
        if let Some(amount) = amount.into_iter().chain(most.get(resource).copied()).min() {
            most.insert(resource.into(), amount);
        }
    };
    let prefix = format!(
        "{provider}/{}-",
        if provider == AZURE { "sku" } else { "instance" }
    );
    let key = |name: &str| format!("{prefix}{name}");
    bound(
        CPU,
        greatest(pool, &key("cpu")).map(|cores| cores.saturating_mul(1000)),
    );
    bound(
        MEMORY,
        greatest(pool, &key("memory")).map(|mebibytes| mebibytes.saturating_mul(1 << 20)),
    );

    let lists_none_of = |key: &str, initials: &[char]| {
        pool.values(key)
            .is_some_and(|mut values| !values.any(|value| value.starts_with(initials)))
    };
    let forbids = |name| {
        pool.requirements_on(&key(name))
            .any(|one| one.operator == Operator::DoesNotExist)
    };
    let has_no_gpu = ["gpu-count", "gpu-name", "gpu-manufacturer"].into_iter().any(forbids)
        || provider == AZURE && lists_none_of(&key("family"), &['N'])
        // On EC2, only the G and P categories have GPUs.
        || AWS.contains(&provider) && [&key("category"), &key("family"), label::INSTANCE_TYPE].iter().any(|key| lists_none_of(key, &['g', 'p']));
    for gpu in GPUS {
        bound(
            gpu,
            if has_no_gpu {
                Some(0)
            } else {
                greatest(pool, &key("gpu-count"))
            },
        );
    }
    most
}

/// The greatest number that a label can be.
fn greatest(pool: &Pool, key: &str) -> Option<i64> {
    let below = pool
        .requirements_on(key)
        .filter(|one| one.operator == Operator::Lt)
        .filter_map(Requirement::bound);
    let listed = pool
        .values(key)
        .and_then(|values| values.filter_map(|value| value.parse().ok()).max());
    below
        .map(|bound| bound.saturating_sub(1).max(0))
        .chain(listed)
        .min()
}
