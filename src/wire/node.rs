//! Nodes.

use super::{
    convert::{convert_list, convert_or_default},
    metadata::{Condition, ObjectMeta},
    scalar::Quantities,
    shape::shapes,
    taint::Taint,
};
use crate::model::{self, List, Name};

shapes! {
    /// A whole Node.
    pub struct Node {
        metadata: ObjectMeta,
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
        images: List<ContainerImage>,
        conditions: List<Condition>,
        declared_features: List<Name>,
    }

    pub struct ContainerImage {
        names: List<Name>,
        size_bytes: i64,
    }
}

impl From<Node> for model::Node {
    fn from(shape: Node) -> Self {
        let metadata = shape.metadata.unwrap_or_default();
        let spec = shape.spec.unwrap_or_default();
        let status = shape.status.unwrap_or_default();

        let capacity: model::Amounts = convert_or_default(status.capacity);
        // The API server defaults `allocatable` to `capacity`.
        let allocatable = match status.allocatable {
            Some(allocatable) => allocatable.into(),
            None => capacity.clone(),
        };
        let features = status.declared_features.unwrap_or_default();
        let (created, deleting) = (metadata.created(), metadata.is_deleting());
        let mut annotations: model::Labels = convert_or_default(metadata.annotations);
        annotations.retain(|key, _| key.starts_with(Self::GCE_ANNOTATIONS));
        Self {
            name: metadata.name.unwrap_or_default(),
            labels: convert_or_default(metadata.labels),
            taints: convert_list(spec.taints),
            cordoned: spec.unschedulable.unwrap_or_default(),
            deleting,
            unready: Condition::is_true(status.conditions.as_ref(), "Ready") == Some(false),
            allocatable,
            capacity,
            created,
            provider_id_scheme: cloud_of(&spec.provider_id.unwrap_or_default()),
            annotations,
            images: sorted_image_sizes(status.images.unwrap_or_default()),
            can_restart_all_containers: features
                .iter()
                .any(|feature| feature == Self::RESTART_ALL_CONTAINERS),
        }
    }
}

/// The scheme of a provider ID, such as `aws` in `aws:///eu-west-1a/i-0123`.
fn cloud_of(provider_id: &str) -> Name {
    match provider_id.split_once("://") {
        Some((scheme, _)) => scheme.into(),
        None => Name::default(),
    }
}

/// One item for each name of each image, with the image's size in bytes.
fn sorted_image_sizes(images: List<ContainerImage>) -> List<(model::Image, i64)> {
    let mut sizes = List::new();
    for image in images {
        let bytes = image.size_bytes.unwrap_or(0);
        for name in image.names.into_iter().flatten() {
            sizes.push((model::Image::named(&name), bytes));
        }
    }
    sizes.sort_unstable();
    sizes.shrink_to_fit();
    sizes
}
