//! What a node or a pod costs an hour. A price that is not known is `None`, and never zero.

mod gce;
mod lists;

pub use self::lists::*;
use crate::{
    config::OwnPrices,
    model::{
        Amounts, CPU, EPHEMERAL_STORAGE, Labels, MEMORY, Name, Node, Pool, PoolSource, is_extended,
        is_huge_pages, label,
    },
};

pub const HOURS_A_MONTH: f64 = 720.0;
const GPU: &str = "nvidia.com/gpu";

#[derive(Clone, Copy)]
pub struct Pricer<'a> {
    pub lists: &'a PriceLists,
    pub own: &'a OwnPrices,
    /// Absent, it is read from each node.
    pub provider: Option<Provider>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub hourly: f64,
    /// Whose list it is from. Absent for one from the configuration.
    pub list: Option<Provider>,
}

/// In cores, GiB or pieces.
#[expect(clippy::cast_precision_loss, reason = "prices are approximate")]
fn units(amounts: &Amounts, resource: &str) -> f64 {
    let unit = match resource {
        CPU => 1000.0,
        _ if matches!(resource, MEMORY | EPHEMERAL_STORAGE) || is_huge_pages(resource) => {
            f64::from(1 << 30)
        }
        _ => 1.0,
    };
    amounts
        .get(resource)
        .map_or(0.0, |amount| *amount as f64 / unit)
}

pub fn instance_type(labels: &Labels) -> Option<&Name> {
    labels
        .get(label::INSTANCE_TYPE)
        .or_else(|| labels.get("beta.kubernetes.io/instance-type"))
}

fn size(node: &Node) -> &Amounts {
    if node.capacity.is_empty() {
        &node.allocatable
    } else {
        &node.capacity
    }
}

impl Pricer<'_> {
    /// By its `providerID`, else by its labels, else by whose list has its type.
    pub fn provider_of(&self, node: &Node) -> Option<Provider> {
        let clouds = [
            (
                Provider::Gce,
                "gce",
                ["cloud.google.com/", "topology.gke.io/"],
            ),
            (
                Provider::Aws,
                "aws",
                ["eks.amazonaws.com/", "topology.ebs.csi.aws.com/"],
            ),
            (
                Provider::Azure,
                "azure",
                ["kubernetes.azure.com/", "topology.disk.csi.azure.com/"],
            ),
        ];
        let has_label = |prefixes: &[&str]| {
            node.labels
                .keys()
                .any(|key| prefixes.iter().any(|prefix| key.starts_with(prefix)))
        };
        let named = clouds.iter().find(|(_, scheme, prefixes)| {
            if node.cloud.is_empty() {
                has_label(prefixes)
            } else {
                node.cloud == *scheme
            }
        });
        let listed = || {
            let (name, lists) = (
                instance_type(&node.labels).filter(|_| node.cloud.is_empty())?,
                self.lists,
            );
            let lists = [
                lists.gce.machine_types.contains_key(name),
                lists.aws.hourly.contains_key(name),
                lists.azure.hourly.contains_key(name),
            ];
            clouds
                .iter()
                .zip(lists)
                .find(|(_, has_it)| *has_it)
                .map(|(cloud, _)| cloud.0)
        };
        self.provider.or(named.map(|cloud| cloud.0)).or_else(listed)
    }

    pub fn node(&self, node: &Node) -> Option<Price> {
        let name = instance_type(&node.labels);
        let by_labels = self.own.nodes.iter().find(|(labels, _)| {
            labels
                .iter()
                .all(|(key, value)| node.labels.get(key) == Some(value))
        });
        let own = by_labels
            .map(|(_, hourly)| *hourly)
            .or_else(|| self.own.instance_types.get(name?).copied());
        if let Some(hourly) = own.or_else(|| {
            self.at_own_rates(size(node))
                .filter(|_| !size(node).is_empty())
        }) {
            return Some(Price { hourly, list: None });
        }
        let provider = self.provider_of(node)?;
        let hourly = match provider {
            Provider::Gce => gce::node(&self.lists.gce, node)?,
            Provider::Aws => *self.lists.aws.hourly.get(name?)?,
            Provider::Azure => {
                *self
                    .lists
                    .azure
                    .hourly
                    .iter()
                    .find(|(known, _)| name.is_some_and(|name| known.eq_ignore_ascii_case(name)))?
                    .1
            }
        };
        Some(Price {
            hourly,
            list: Some(provider),
        })
    }

    /// `None` unless the pool says what its nodes are: one instance type, or their size.
    pub fn pool(&self, pool: &Pool) -> Option<Price> {
        let only = |key: &Name| {
            Some((
                key.clone(),
                itertools::Itertools::exactly_one(pool.values(key)?)
                    .ok()?
                    .clone(),
            ))
        };
        let labels = pool
            .labels
            .iter()
            .filter_map(|one| only(&one.key))
            .collect();
        // Karpenter's figures are bounds, not a size.
        let is_sized = pool.source != PoolSource::Karpenter
            && pool.most.contains_key(CPU)
            && pool.most.contains_key(MEMORY);
        self.node(&Node {
            labels,
            capacity: if is_sized {
                pool.most.clone()
            } else {
                Amounts::new()
            },
            ..Node::default()
        })
    }

    /// `nodes` are those that it may use. Where only whole machines have a price, the pod costs the largest share that
    /// it takes of one, on the machine where that is least.
    pub fn pod<'n>(
        &self,
        requests: &Amounts,
        nodes: impl Iterator<Item = &'n Node>,
    ) -> Option<Price> {
        if let Some(hourly) = self.at_own_rates(requests) {
            return Some(Price { hourly, list: None });
        }
        let by_rates = Price {
            hourly: gce::resources(&self.lists.gce, requests),
            list: Some(Provider::Gce),
        };
        let on = |node: &Node| match self.node(node)? {
            Price {
                list: Some(Provider::Gce),
                ..
            } => Some(by_rates),
            whole => {
                let shares = requests
                    .keys()
                    .map(|resource| units(requests, resource) / units(&node.allocatable, resource));
                Some(Price {
                    hourly: whole.hourly * shares.fold(0.0, f64::max).min(1.0),
                    ..whole
                })
            }
        };
        nodes
            .filter_map(on)
            .min_by(|a, b| a.hourly.total_cmp(&b.hourly))
            .or((self.provider == Some(Provider::Gce)).then_some(by_rates))
    }

    /// `None` if there are none, or CPU, memory or a GPU has no rate.
    fn at_own_rates(&self, amounts: &Amounts) -> Option<f64> {
        let must_have_rate = |resource: &str| {
            matches!(resource, CPU | MEMORY) || is_extended(resource) && resource.ends_with("/gpu")
        };
        let cost = |resource: &Name| match self.own.resources.get(resource) {
            Some(rate) => Some(rate * units(amounts, resource)),
            None => (!must_have_rate(resource) || units(amounts, resource) == 0.0).then_some(0.0),
        };
        amounts
            .keys()
            .map(cost)
            .sum::<Option<f64>>()
            .filter(|_| !self.own.resources.is_empty())
            .map(f64::abs)
    }
}
