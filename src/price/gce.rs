//! cluster-autoscaler's model of Compute Engine's prices.

use super::{
    GcePrices, HOURS_PER_MONTH, OnDemandAndSpot, Rates,
    accelerators::{self, NVIDIA_GPU},
    instance_type, node_size, units,
};
use crate::model::{Amounts, CPU, EPHEMERAL_STORAGE, MEMORY, Name, Node};

/// The hourly price of a node: its machine, local SSDs, boot disk and GPUs. It is `None` for a
/// node with an unknown machine type and no size, or with an accelerator that has no price.
pub fn node_price(
    prices: &GcePrices,
    node: &Node,
    has_uncounted_accelerators: bool,
) -> Option<f64> {
    let includes_accelerators = accelerators::come_with_gce_machine(&node.labels);
    let is_spot = is_true(gke_label(node, "spot")) || is_true(gke_label(node, "preemptible"));
    let node = GceNode {
        prices,
        node,
        is_spot,
    };
    let machine = if includes_accelerators {
        // A price by size would leave them out.
        node.listed_hourly()?
    } else if has_uncounted_accelerators {
        return None;
    } else {
        node.machine_hourly()? + node.gpus_hourly()?
    };
    let disks = node.local_ssds_monthly()? + node.boot_disk_monthly();
    Some(machine + disks / HOURS_PER_MONTH)
}

/// The hourly price of a pod's requests at the base rates, if each of its accelerators has one.
pub fn requests_price(prices: &GcePrices, requests: &Amounts) -> Option<f64> {
    Some(price_by_size(prices, prices.base, requests) + gpu_count(requests)? * prices.gpu_hour)
}

/// `None` if there is any accelerator besides NVIDIA's whole GPUs, since the list has no other.
fn gpu_count(amounts: &Amounts) -> Option<f64> {
    accelerators::among(amounts)
        .all(|resource| resource == NVIDIA_GPU)
        .then(|| units(amounts, NVIDIA_GPU))
}

/// A node that is being priced.
struct GceNode<'a> {
    prices: &'a GcePrices,
    node: &'a Node,
    /// Spot and preemptible nodes have the same prices.
    is_spot: bool,
}

impl GceNode<'_> {
    fn listed_hourly(&self) -> Option<f64> {
        let machine_type = instance_type(&self.node.labels)?;
        self.applicable(self.prices.machine_types.get(machine_type)?)
    }

    /// The listed price of the machine type, or else the node's size at its family's rates.
    fn machine_hourly(&self) -> Option<f64> {
        if let Some(hourly) = self.listed_hourly() {
            return Some(hourly);
        }
        let size = node_size(self.node);
        if size.is_empty() {
            return None;
        }
        let Some(machine_type) = instance_type(&self.node.labels) else {
            return Some(price_by_size(self.prices, self.prices.base, size));
        };
        let rates = family_rates(self.prices, machine_type).unwrap_or(self.prices.base);
        let mut hourly = price_by_size(self.prices, rates, size);
        if self.is_spot {
            hourly *= rates.spot_factor;
        }
        Some(hourly)
    }

    /// Only the local SSDs that back ephemeral storage are counted.
    fn local_ssds_monthly(&self) -> Option<f64> {
        let has_local_ssds = is_true(gke_label(self.node, "ephemeral-storage-local-ssd"))
            || is_true(self.annotation("ephemeral-storage-local-ssd"));
        let count = if has_local_ssds {
            self.numeric_annotation("local-ssd-count").unwrap_or(0)
        } else {
            0
        };
        let local_ssd = &self.prices.local_ssd;
        Some(f64::from(count) * local_ssd.size_gib * self.applicable(&local_ssd.gib_month)?)
    }

    fn boot_disk_monthly(&self) -> f64 {
        let boot_disk = &self.prices.boot_disk;
        let disk_type =
            match gke_label(self.node, "boot-disk").or(self.annotation("boot-disk-type")) {
                Some(disk_type) if !disk_type.is_empty() => disk_type,
                _ => &boot_disk.default_type,
            };
        let size_gb = match self.numeric_annotation("boot-disk-size") {
            None | Some(0) => boot_disk.default_size_gb,
            Some(size_gb) => size_gb,
        };
        f64::from(size_gb) * boot_disk.gb_month_of(disk_type)
    }

    /// The price of the GPUs that are attached to a machine.
    fn gpus_hourly(&self) -> Option<f64> {
        let count = gpu_count(node_size(self.node))?;
        if count <= 0.0 {
            return Some(0.0);
        }
        Some(count * self.price_of_one_gpu()?)
    }

    fn price_of_one_gpu(&self) -> Option<f64> {
        let labels = &self.node.labels;
        if let Some(model) = accelerators::model(labels) {
            // The list has a zero for a model that it prices only as a part of a machine type.
            let listed = self.prices.gpus.get(model)?;
            return self.applicable(listed).filter(|hourly| *hourly > 0.0);
        }
        // A family that is newer than the list has GPUs that are newer too.
        let is_newer =
            instance_type(labels).is_some_and(|name| family_rates(self.prices, name).is_none());
        (!is_newer).then_some(self.prices.gpu_hour)
    }

    /// The spot price for a spot node, if the list has one, and the on-demand price for any other.
    fn applicable(&self, listed: &OnDemandAndSpot) -> Option<f64> {
        if self.is_spot {
            listed.spot
        } else {
            Some(listed.on_demand)
        }
    }

    fn annotation(&self, name: &str) -> Option<&Name> {
        self.node
            .annotations
            .get(&format!("{}{name}", Node::GCE_ANNOTATIONS))
    }

    fn numeric_annotation(&self, name: &str) -> Option<u32> {
        self.annotation(name)?.parse().ok()
    }
}

fn gke_label<'a>(node: &'a Node, name: &str) -> Option<&'a Name> {
    node.labels.get(&format!("cloud.google.com/gke-{name}"))
}

fn is_true(value: Option<&Name>) -> bool {
    value.is_some_and(|value| value == "true")
}

/// The hourly price of CPU and memory at `rates`, and of ephemeral storage as a default boot disk.
fn price_by_size(prices: &GcePrices, rates: Rates, amounts: &Amounts) -> f64 {
    let boot_disk = &prices.boot_disk;
    let storage_rate = boot_disk.gb_month_of(&boot_disk.default_type) / HOURS_PER_MONTH;
    units(amounts, CPU) * rates.cpu_hour
        + units(amounts, MEMORY) * rates.gib_hour
        + units(amounts, EPHEMERAL_STORAGE) * storage_rate
}

/// The rates for a machine type such as `n2-standard-4` or `n2-custom-4-8192`, whose first part
/// names its family. It is `None` for an unknown family.
fn family_rates(prices: &GcePrices, machine_type: &str) -> Option<Rates> {
    let family = match machine_type.split_once('-')? {
        ("custom" | "f1" | "g1", _) => "n1",
        (family, _) => family,
    };
    let is_custom = machine_type.split('-').take(2).any(|part| part == "custom");
    let families = if is_custom {
        &prices.custom_families
    } else {
        &prices.families
    };
    families.get(family).copied()
}
