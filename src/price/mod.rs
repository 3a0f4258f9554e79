//! What a node or a pod costs an hour. A price that is not known is `None`, and never zero.
//!
//! [`Pricer`] tries the prices in berth's configuration first, and then the list prices of the
//! node's cloud. `provider` finds out which cloud that is, and `lists` holds the prices from
//! `data/prices`. AWS and Azure have one price for each instance type. Compute Engine prices a
//! machine by its parts, which `gce` adds up. `accelerators` tells which devices are too dear to
//! leave out of a price.

mod accelerators;
mod gce;
mod lists;
mod provider;

use itertools::Itertools;

pub use self::{accelerators::has_accelerators, lists::*, provider::Provider};
use crate::{
    config::ConfiguredPrices,
    model::{
        Amounts, CPU, EPHEMERAL_STORAGE, Labels, MEMORY, Name, Node, Pool, is_huge_pages, label,
    },
};

/// The hours in a month of 30 days, by which monthly and hourly prices are converted.
pub const HOURS_PER_MONTH: f64 = 720.0;

/// Prices nodes, node pools and pods.
#[derive(Clone, Copy)]
pub struct Pricer<'a> {
    pub lists: &'a PriceLists,
    /// The prices from berth's configuration, which win over the lists.
    pub configured: &'a ConfiguredPrices,
    /// The cloud of every node. If it is `None`, each node's cloud is detected.
    pub provider: Option<Provider>,
}

/// A price, and where it comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub hourly: f64,
    /// The provider whose list gave the price, or `None` if the configuration did.
    pub list: Option<Provider>,
}

impl Pricer<'_> {
    /// The cloud whose list prices apply to the node.
    pub fn provider_of(&self, node: &Node) -> Option<Provider> {
        self.provider.or_else(|| provider::detect(node, self.lists))
    }

    /// The price of a whole node.
    pub fn node(&self, node: &Node) -> Option<Price> {
        self.node_price(node, false)
    }

    /// `needs_more_accelerators` says that the node would have some that its size does not count.
    /// Only a price for the whole machine holds for such a node.
    fn node_price(&self, node: &Node, needs_more_accelerators: bool) -> Option<Price> {
        if let Some(hourly) = self.configured_node_price(node) {
            return Some(Price { hourly, list: None });
        }
        let provider = self.provider_of(node);
        let size = node_size(node);
        // Accelerators are not among a node's resources until a device plugin reports them.
        let labels_show_accelerators = accelerators::model(&node.labels).is_some()
            || (provider == Some(Provider::Gce)
                && accelerators::come_with_gce_machine(&node.labels));
        let has_uncounted_accelerators =
            needs_more_accelerators || (labels_show_accelerators && !has_accelerators(size));
        if !size.is_empty()
            && !has_uncounted_accelerators
            && let Some(hourly) = self.at_configured_rates(size)
        {
            return Some(Price { hourly, list: None });
        }
        let provider = provider?;
        let hourly = match provider {
            Provider::Gce => gce::node_price(&self.lists.gce, node, has_uncounted_accelerators)?,
            Provider::Aws => *self.lists.aws.hourly.get(instance_type(&node.labels)?)?,
            Provider::Azure => self
                .lists
                .azure
                .get_ignoring_case(instance_type(&node.labels)?)?,
        };
        Some(Price {
            hourly,
            list: Some(provider),
        })
    }

    /// The price of the node that a pool would add for a pod with these requests, if the pool fixes
    /// its nodes' instance type or size.
    pub fn pool(&self, pool: &Pool, requests: &Amounts) -> Option<Price> {
        let requirements = pool.labels.iter();
        let labels = requirements.filter_map(|requirement| fixed_label(pool, &requirement.key));
        let mut node = Node {
            labels: labels.collect(),
            ..Node::default()
        };
        if pool.has_known_size() {
            node.capacity = pool.max_allocatable.clone();
        }
        let is_uncounted = accelerators::among(requests)
            .chain(accelerators::among(&pool.max_allocatable))
            .any(|resource| !node.capacity.contains_key(resource));
        let has_open_model = accelerators::MODEL_LABELS.iter().any(|key| {
            let mut requirements = pool.requirements_on(key);
            !node.labels.contains_key(key)
                && requirements.any(|requirement| !requirement.matches_value(None))
        });
        self.node_price(&node, is_uncounted || has_open_model)
    }

    /// The price of a pod with these requests, on the cheapest of the `nodes` that it may use.
    pub fn pod<'n>(
        &self,
        requests: &Amounts,
        nodes: impl Iterator<Item = &'n Node>,
    ) -> Option<Price> {
        if let Some(hourly) = self.at_configured_rates(requests) {
            return Some(Price { hourly, list: None });
        }
        nodes
            .filter_map(|node| self.pod_on_node(requests, node))
            .min_by(|left, right| left.hourly.total_cmp(&right.hourly))
    }

    /// The price of a pod on Compute Engine, which has a rate for each resource.
    pub fn pod_on_gce(&self, requests: &Amounts) -> Option<Price> {
        Some(Price {
            hourly: gce::requests_price(&self.lists.gce, requests)?,
            list: Some(Provider::Gce),
        })
    }

    /// Where only the whole node has a price, the pod pays for the largest fraction that it takes
    /// of any resource.
    fn pod_on_node(&self, requests: &Amounts, node: &Node) -> Option<Price> {
        let node_price = self.node(node)?;
        if node_price.list == Some(Provider::Gce)
            && let Some(price) = self.pod_on_gce(requests)
        {
            return Some(price);
        }
        let mut largest_fraction = 0.0_f64;
        for resource in requests.keys() {
            let fraction = units(requests, resource) / units(&node.allocatable, resource);
            largest_fraction = largest_fraction.max(fraction);
        }
        Some(Price {
            hourly: node_price.hourly * largest_fraction.min(1.0),
            ..node_price
        })
    }

    /// The configuration prices a whole node by its labels, or else by its instance type.
    fn configured_node_price(&self, node: &Node) -> Option<f64> {
        for (labels, hourly) in &self.configured.nodes {
            if labels
                .iter()
                .all(|(key, value)| node.labels.get(key) == Some(value))
            {
                return Some(*hourly);
            }
        }
        let instance_type = instance_type(&node.labels)?;
        self.configured.instance_types.get(instance_type).copied()
    }

    /// `None` if no rates are configured, or if one that these amounts need is missing.
    fn at_configured_rates(&self, amounts: &Amounts) -> Option<f64> {
        if self.configured.resources.is_empty() {
            return None;
        }
        let mut total = 0.0;
        for resource in amounts.keys() {
            let units = units(amounts, resource);
            match self.configured.resources.get(resource) {
                Some(rate) => total += rate * units,
                None if needs_a_rate(resource) && units != 0.0 => return None,
                None => {}
            }
        }
        Some(total)
    }
}

/// The instance type in a node's labels, under the current key or the deprecated one.
pub fn instance_type(labels: &Labels) -> Option<&Name> {
    labels
        .get(label::INSTANCE_TYPE)
        .or_else(|| labels.get("beta.kubernetes.io/instance-type"))
}

/// A label's key and value, if every node of the pool has the same value.
fn fixed_label(pool: &Pool, key: &Name) -> Option<(Name, Name)> {
    let value = pool.values(key)?.exactly_one().ok()?;
    Some((key.clone(), value.clone()))
}

/// A price that left out CPU, memory or an accelerator would mislead. Any other resource may be
/// free.
fn needs_a_rate(resource: &str) -> bool {
    matches!(resource, CPU | MEMORY) || accelerators::is_accelerator(resource)
}

/// The amount of a resource in the unit that it is priced by: cores, GiB, or a plain count.
#[expect(clippy::cast_precision_loss, reason = "prices are approximate")]
fn units(amounts: &Amounts, resource: &str) -> f64 {
    let Some(amount) = amounts.get(resource) else {
        return 0.0;
    };
    let unit = if resource == CPU {
        1000.0
    } else if matches!(resource, MEMORY | EPHEMERAL_STORAGE) || is_huge_pages(resource) {
        f64::from(1 << 30)
    } else {
        1.0
    };
    *amount as f64 / unit
}

/// A cloud charges for a node's capacity. Allocatable stands in where a manifest gives only that.
fn node_size(node: &Node) -> &Amounts {
    if node.capacity.is_empty() {
        &node.allocatable
    } else {
        &node.capacity
    }
}
