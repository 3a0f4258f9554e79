//! The list prices in `data/prices`, in US dollars an hour unless a name says otherwise.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::Provider;
use crate::{
    model::{CPU, MEMORY, Name},
    wire::decode_built_in,
    work,
};

/// The lists that are built into the binary.
pub static PRICE_LISTS: LazyLock<PriceLists> = LazyLock::new(|| PriceLists {
    gce: decode_built_in(include_str!("../../data/prices/gce.json")),
    aws: decode_built_in(include_str!("../../data/prices/aws.json")),
    azure: decode_built_in(include_str!("../../data/prices/azure.json")),
});

/// Whether no listed instance type has this much of a resource. The largest, in both CPU and
/// memory, is AWS's `u7in-32tb.224xlarge`, with 896 vCPUs and 32 TiB. Azure's
/// `Standard_M896ixds_32_v3` has as many vCPUs, and no more memory.
pub fn exceeds_every_instance(resource: &str, amount: i64) -> bool {
    match resource {
        CPU => amount > 896_000,
        MEMORY => amount > 32 << 40,
        _ => false,
    }
}

/// The providers' list prices.
pub struct PriceLists {
    pub gce: GcePrices,
    pub aws: InstanceTypePrices,
    pub azure: InstanceTypePrices,
}

/// Where a list's figures come from, and for which region and date they hold.
#[derive(Clone, Debug, Deserialize)]
pub struct Provenance {
    pub source: String,
    pub region: String,
    pub date: String,
}

/// A list with one on-demand price for each instance type.
#[derive(Deserialize)]
pub struct InstanceTypePrices {
    #[serde(flatten)]
    pub provenance: Provenance,
    pub hourly: BTreeMap<Name, f64>,
}

/// Compute Engine's list, which prices the parts of a machine separately.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GcePrices {
    #[serde(flatten)]
    pub provenance: Provenance,
    /// The rates for a pod's requests, and for a machine of an unknown family.
    pub base: Rates,
    /// The price of a GPU that a pod requests, or whose node does not name its model.
    pub gpu_hour: f64,
    pub boot_disk: BootDisk,
    pub local_ssd: LocalSsd,
    /// The price of one GPU, by model.
    pub gpus: BTreeMap<Name, OnDemandAndSpot>,
    /// The rates of predefined machine types, by family.
    pub families: BTreeMap<Name, Rates>,
    /// The rates of custom machine types, by family.
    pub custom_families: BTreeMap<Name, Rates>,
    pub machine_types: BTreeMap<Name, OnDemandAndSpot>,
}

/// The prices of one core and of one GiB of memory.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub cpu_hour: f64,
    pub gib_hour: f64,
    /// What the on-demand price is multiplied by for a spot node.
    pub spot_factor: f64,
}

/// The on-demand price of something, and its spot price if it has one.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OnDemandAndSpot {
    pub on_demand: f64,
    pub spot: Option<f64>,
}

/// The prices of boot disks, and the disk that a node has unless it says otherwise.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BootDisk {
    pub default_type: Name,
    pub default_size_gb: u32,
    /// The monthly price of one GB, by disk type.
    pub gb_month: BTreeMap<Name, f64>,
}

/// The size of one local SSD, and the monthly price of one GiB.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalSsd {
    pub size_gib: f64,
    pub gib_month: OnDemandAndSpot,
}

impl PriceLists {
    /// Every provider's instance types.
    pub fn instance_types(&self) -> impl Iterator<Item = &str> {
        let by_instance = self.aws.hourly.keys().chain(self.azure.hourly.keys());
        work::charge_each(1, by_instance.chain(self.gce.machine_types.keys())).map(Name::as_str)
    }

    /// Whether some provider has an instance type of exactly this name.
    pub fn is_listed(&self, instance_type: &str) -> bool {
        let providers = [Provider::Gce, Provider::Aws, Provider::Azure];
        providers
            .into_iter()
            .any(|provider| self.has_instance_type(provider, instance_type))
    }

    pub(super) fn has_instance_type(&self, provider: Provider, instance_type: &str) -> bool {
        match provider {
            Provider::Gce => self.gce.machine_types.contains_key(instance_type),
            Provider::Aws => self.aws.hourly.contains_key(instance_type),
            Provider::Azure => self.azure.hourly.contains_key(instance_type),
        }
    }
}

impl InstanceTypePrices {
    /// The hourly price of an instance type, for a cloud whose names are not case-sensitive.
    pub(super) fn get_ignoring_case(&self, instance_type: &str) -> Option<f64> {
        let mut prices = self.hourly.iter();
        let (_, hourly) = prices.find(|(listed, _)| listed.eq_ignore_ascii_case(instance_type))?;
        Some(*hourly)
    }
}

impl BootDisk {
    /// The monthly price of one GB. A disk type that is not listed costs nothing.
    pub(super) fn gb_month_of(&self, disk_type: &str) -> f64 {
        self.gb_month.get(disk_type).copied().unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Newer lists must not outgrow the sizes in `exceeds_every_instance`.
    #[test]
    fn no_instance_type_is_named_as_larger_than_the_largest() {
        let number_before = |name: &str, unit: &str| -> Option<i64> {
            let (before, _) = name.split_once(unit)?;
            before.rsplit(['.', '-']).next()?.parse().ok()
        };
        let most = |unit| {
            let names = PRICE_LISTS.aws.hourly.keys();
            names
                .filter_map(|name| number_before(name, unit))
                .max()
                .unwrap()
        };
        // An `xlarge` has four vCPUs.
        for (resource, largest) in [(CPU, most("xlarge") * 4000), (MEMORY, most("tb") << 40)] {
            assert!(!exceeds_every_instance(resource, largest));
            assert!(exceeds_every_instance(resource, largest + 1));
        }
    }

    /// The first number in the name of an Azure size is at least its count of vCPUs.
    #[test]
    fn no_azure_size_is_named_as_larger_than_the_largest() {
        for name in PRICE_LISTS.azure.hourly.keys() {
            let mut numbers = name.split(|character: char| !character.is_ascii_digit());
            let cores = numbers.find_map(|digits| digits.parse::<i64>().ok());
            assert!(
                !exceeds_every_instance(CPU, cores.unwrap() * 1000),
                "{name}"
            );
        }
    }

    /// Azure's source has a zero for some sizes, which would rank as the cheapest.
    #[test]
    fn no_instance_type_is_free() {
        for (name, hourly) in PRICE_LISTS
            .aws
            .hourly
            .iter()
            .chain(&PRICE_LISTS.azure.hourly)
        {
            assert!(*hourly > 0.0, "{name}");
        }
    }
}
