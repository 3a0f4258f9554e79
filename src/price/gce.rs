//! cluster-autoscaler's model of Compute Engine's prices.

use super::{GPU, GcePrices, HOURS_A_MONTH, Offer, Rates, instance_type, size, units};
use crate::model::{Amounts, CPU, EPHEMERAL_STORAGE, MEMORY, Name, Node};

/// The machine, its local SSDs, its boot disk and its GPUs. `None` for one of unknown type and no size.
pub fn node(prices: &GcePrices, node: &Node) -> Option<f64> {
    let label = |name: &str| {
        node.labels
            .get(format!("cloud.google.com/gke-{name}").as_str())
    };
    let annotation = |name: &str| {
        node.annotations
            .get(format!("{}{name}", Node::GCE_ANNOTATIONS).as_str())
    };
    let number = |name| annotation(name).and_then(|text| text.parse::<u32>().ok());
    let is_true = |value: Option<&Name>| value.is_some_and(|value| value == "true");
    let is_spot = is_true(label("spot")) || is_true(label("preemptible"));
    let of = |offer: &Offer| {
        if is_spot {
            offer.spot
        } else {
            Some(offer.on_demand)
        }
    };

    let name = instance_type(&node.labels);
    let listed = name.and_then(|name| of(prices.machine_types.get(name)?));
    let machine = listed.or_else(|| {
        let rates = rates(prices, name.map_or("", Name::as_str));
        Some(
            by_size(prices, rates, size(node))
                * if is_spot && name.is_some() {
                    rates.spot_factor
                } else {
                    1.0
                },
        )
        .filter(|_| !size(node).is_empty())
    })?;

    let has_ssds = is_true(label("ephemeral-storage-local-ssd"))
        || is_true(annotation("ephemeral-storage-local-ssd"));
    let ssds = f64::from(number("local-ssd-count").filter(|_| has_ssds).unwrap_or(0))
        * prices.local_ssd.size_gib
        * of(&prices.local_ssd.gib_month)?;

    let disk_type = label("boot-disk")
        .or(annotation("boot-disk-type"))
        .filter(|name| !name.is_empty())
        .unwrap_or(&prices.boot_disk.default_type);
    let disk_size = number("boot-disk-size")
        .filter(|size| *size > 0)
        .unwrap_or(prices.boot_disk.default_size_gb);
    let disk = f64::from(disk_size) * prices.boot_disk.gb_month.get(disk_type).unwrap_or(&0.0);

    let gpu = label("accelerator")
        .and_then(|model| of(prices.gpus.get(model)?))
        .unwrap_or(prices.gpu_hour);
    Some(machine + (ssds + disk) / HOURS_A_MONTH + units(size(node), GPU) * gpu)
}

/// What a pod's requests cost, wherever it runs.
pub fn resources(prices: &GcePrices, requests: &Amounts) -> f64 {
    by_size(prices, prices.base, requests) + units(requests, GPU) * prices.gpu_hour
}

fn by_size(prices: &GcePrices, rates: Rates, amounts: &Amounts) -> f64 {
    let disk = prices
        .boot_disk
        .gb_month
        .get(&prices.boot_disk.default_type)
        .unwrap_or(&0.0)
        / HOURS_A_MONTH;
    units(amounts, CPU) * rates.cpu_hour
        + units(amounts, MEMORY) * rates.gib_hour
        + units(amounts, EPHEMERAL_STORAGE) * disk
}

fn rates(prices: &GcePrices, machine_type: &str) -> Rates {
    let Some((first, _)) = machine_type.split_once('-') else {
        return prices.base;
    };
    let family = if matches!(first, "custom" | "f1" | "g1") {
        "n1"
    } else {
        first
    };
    let is_custom = machine_type.split('-').take(2).any(|part| part == "custom");
    *(if is_custom {
        &prices.custom_families
    } else {
        &prices.families
    })
    .get(family)
    .unwrap_or(&prices.base)
}
