//! Amounts of CPU, memory and every other resource.

use super::Map;
use crate::quantity::{self, Quantity};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
pub const STORAGE: &str = "storage";
pub const PODS: &str = "pods";

/// Exact amounts, as a manifest gives them.
pub type ResourceList = Map<Quantity>;

/// Amounts as the scheduler counts them: millicores of CPU, and whole units of the rest.
pub type Amounts = Map<i64>;

/// The `resources` of a container, or of a whole pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ResourceRequirements {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

/// Converts a quantity to the scheduler's units, rounding up.
pub fn amount(resource: &str, quantity: Quantity) -> i64 {
    if resource == CPU {
        quantity.millis()
    } else {
        quantity.units()
    }
}

/// Converts each quantity to the scheduler's units, rounding up.
pub fn amounts(list: &ResourceList) -> Amounts {
    list.iter()
        .map(|(name, quantity)| (name.clone(), amount(name, *quantity)))
        .collect()
}

/// Adds the entries of `other` to `total`. For a resource that is in both, `merge` is given the two
/// quantities in that order, and returns the one to keep.
pub fn combine(
    total: &mut ResourceList,
    other: &ResourceList,
    merge: fn(Quantity, Quantity) -> Quantity,
) {
    let mut missing = Vec::new();
    for (name, quantity) in other {
        match total.get_mut(name) {
            Some(existing) => *existing = merge(*existing, *quantity),
            None => missing.push((name.clone(), *quantity)),
        }
    }
    if !missing.is_empty() {
        total.extend(missing);
    }
}

/// Copies from `defaults` the entries that `list` lacks.
pub fn fill_from(list: &mut ResourceList, defaults: &ResourceList) {
    combine(list, defaults, |existing, _| existing);
}

/// Whether this is an extended resource, which a device plugin or an operator advertises, such as
/// `nvidia.com/gpu`.
pub fn is_extended(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/")
}

/// Whether this is a size of huge pages, such as `hugepages-2Mi`.
pub fn is_huge_pages(resource: &str) -> bool {
    resource.starts_with("hugepages-")
}

/// Whether the scheduler checks requests for this resource. It ignores any other name.
pub fn is_schedulable_resource(resource: &str) -> bool {
    matches!(resource, CPU | MEMORY | EPHEMERAL_STORAGE)
        || resource.contains('/')
        || is_huge_pages(resource)
        || resource.starts_with("attachable-volumes-")
}

/// Writes an amount as it would appear in a manifest.
pub fn format_amount(resource: &str, amount: i64) -> String {
    match resource {
        CPU => quantity::format_millis(amount),
        MEMORY | EPHEMERAL_STORAGE | STORAGE => quantity::format_bytes(amount),
        _ if is_huge_pages(resource) => quantity::format_bytes(amount),
        _ => amount.to_string(),
    }
}
