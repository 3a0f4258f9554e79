//! Which cloud a node runs in.

use super::{PriceLists, instance_type};
use crate::model::Node;

/// A cloud for which berth has list prices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    Gce,
    Aws,
    Azure,
}

/// What shows that a node belongs to a provider.
struct ProviderMarkers {
    provider: Provider,
    /// The scheme of the node's `providerID`.
    scheme: &'static str,
    label_prefixes: [&'static str; 2],
}

/// The first row that matches a node wins.
const PROVIDERS: [ProviderMarkers; 3] = [
    ProviderMarkers {
        provider: Provider::Gce,
        scheme: "gce",
        label_prefixes: ["cloud.google.com/", "topology.gke.io/"],
    },
    ProviderMarkers {
        provider: Provider::Aws,
        scheme: "aws",
        label_prefixes: ["eks.amazonaws.com/", "topology.ebs.csi.aws.com/"],
    },
    ProviderMarkers {
        provider: Provider::Azure,
        scheme: "azure",
        label_prefixes: ["kubernetes.azure.com/", "topology.disk.csi.azure.com/"],
    },
];

/// Goes by the node's `providerID`. For a node without one, it goes by the labels, and then by
/// which price list has the instance type.
pub fn detect(node: &Node, lists: &PriceLists) -> Option<Provider> {
    if !node.provider_id_scheme.is_empty() {
        let markers = PROVIDERS
            .iter()
            .find(|markers| node.provider_id_scheme == markers.scheme)?;
        return Some(markers.provider);
    }
    for markers in &PROVIDERS {
        if node.labels.keys().any(|key| markers.matches_label(key)) {
            return Some(markers.provider);
        }
    }
    let instance_type = instance_type(&node.labels)?;
    let mut providers = PROVIDERS.iter().map(|markers| markers.provider);
    providers.find(|provider| lists.has_instance_type(*provider, instance_type))
}

impl ProviderMarkers {
    fn matches_label(&self, key: &str) -> bool {
        self.label_prefixes
            .iter()
            .any(|prefix| key.starts_with(prefix))
    }
}
