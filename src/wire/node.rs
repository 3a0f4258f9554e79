//! Nodes, taints and tolerations.

use serde::{Deserialize, Serialize};

use super::{
    DecodeError, Shape, autoscaler, each,
    metadata::{Condition, Metadata},
    or_default,
    scalar::Quantities,
};
use crate::model::{self, Effect, List, Name, ValueTest};

shapes! {
    pub struct Node {
        metadata: Metadata,
        spec: NodeSpec,
        status: NodeStatus,
    }

    pub struct NodeSpec {
        unschedulable: bool,
        taints: List<Taint>,
        #[serde(rename = "providerID")]
        provider_id: Name,
    }

    pub struct NodeStatus {
        allocatable: Quantities,
        capacity: Quantities,
        images: List<Image>,
        conditions: List<Condition>,
    }

    pub struct Image {
        names: List<Name>,
        size_bytes: i64,
    }

    pub struct Toleration {
        key: Name,
        operator: Name,
        value: Name,
        effect: ToleratedEffect,
        toleration_seconds: i64,
    }
}

#[derive(Deserialize, Serialize)]
#[serde(expecting = "a map with key, value and effect")]
pub struct Taint {
    key: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Name>,
    effect: Effect,
}

#[derive(Deserialize, Serialize)]
pub enum ToleratedEffect {
    #[serde(rename = "")]
    Any,
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Shape for Node {
    fn entry(self, _: &model::ObjectKey) -> Result<model::Entry, DecodeError> {
        let annotated = self
            .metadata
            .as_ref()
            .and_then(autoscaler::of_node_annotations);
        let node = model::Node::from(self);
        Ok(model::Entry {
            autoscaler: autoscaler::of_node(&node).or(annotated),
            ..model::Object::Node(Box::new(node)).into()
        })
    }
}

impl From<Node> for model::Node {
    fn from(shape: Node) -> Self {
        let (metadata, spec, status) = (
            shape.metadata.unwrap_or_default(),
            shape.spec.unwrap_or_default(),
            shape.status.unwrap_or_default(),
        );
        let capacity: model::Amounts = or_default(status.capacity);
        let named = |image: Image| {
            image
                .names
                .into_iter()
                .flatten()
                .map(move |name| (model::Image::named(&name), image.size_bytes.unwrap_or(0)))
        };
        let mut images: List<_> = status
            .images
            .into_iter()
            .flatten()
            .flat_map(named)
            .collect();
        images.sort_unstable();
        images.shrink_to_fit();
        let created = metadata.created();
        let mut annotations: model::Labels = or_default(metadata.annotations);
        annotations.retain(|key, _| key.starts_with(Self::GCE_ANNOTATIONS));
        Self {
            images,
            unready: Condition::holds(status.conditions.as_ref(), "Ready") == Some(false),
            annotations,
            cloud: spec
                .provider_id
                .as_ref()
                .and_then(|id| id.split_once("://"))
                .map(|(scheme, _)| scheme.into())
                .unwrap_or_default(),
            created,
            name: metadata.name.unwrap_or_default(),
            labels: or_default(metadata.labels),
            taints: each(spec.taints),
            cordoned: spec.unschedulable.unwrap_or_default(),
            allocatable: status
                .allocatable
                .map_or_else(|| capacity.clone(), Into::into),
            capacity,
        }
    }
}

impl From<Taint> for model::Taint {
    fn from(Taint { key, value, effect }: Taint) -> Self {
        Self {
            key,
            value: value.unwrap_or_default(),
            effect,
        }
    }
}

impl From<Toleration> for model::Toleration {
    fn from(shape: Toleration) -> Self {
        let value = shape.value.unwrap_or_default();
        let test = match shape.operator.unwrap_or_default().as_str() {
            "Exists" => ValueTest::Any,
            "Equal" | "" => ValueTest::Equal(value),
            "Gt" => model::canonical_integer(&value).map_or(ValueTest::Nothing, ValueTest::Above),
            "Lt" => model::canonical_integer(&value).map_or(ValueTest::Nothing, ValueTest::Below),
            _ => ValueTest::Nothing,
        };
        let effect = shape.effect.and_then(|effect| match effect {
            ToleratedEffect::Any => None,
            ToleratedEffect::NoSchedule => Some(Effect::NoSchedule),
            ToleratedEffect::PreferNoSchedule => Some(Effect::PreferNoSchedule),
            ToleratedEffect::NoExecute => Some(Effect::NoExecute),
        });
        Self {
            key: shape.key.unwrap_or_default(),
            test,
            effect,
            expires: shape.toleration_seconds.is_some(),
        }
    }
}
