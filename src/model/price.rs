//! Prices, in US dollars an hour unless their name says otherwise.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Labels, Map, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    Gce,
    Aws,
    Azure,
}

/// From the configuration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnPrices {
    /// For a node with all of these labels. The first that matches counts.
    pub nodes: Vec<(Labels, f64)>,
    pub instance_types: Map<f64>,
    /// For a core, a GiB, or one of anything else.
    pub resources: Map<f64>,
}

/// The providers' list prices.
pub struct PriceLists {
    pub gce: GcePrices,
    pub aws: TypePrices,
    pub azure: TypePrices,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Provenance {
    pub source: String,
    pub region: String,
    pub date: String,
}

#[derive(Deserialize)]
pub struct TypePrices {
    #[serde(flatten)]
    pub provenance: Provenance,
    pub hourly: BTreeMap<Name, f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GcePrices {
    #[serde(flatten)]
    pub provenance: Provenance,
    pub base: Rates,
    pub gpu_hour: f64,
    pub boot_disk: BootDisk,
    pub local_ssd: LocalSsd,
    pub gpus: BTreeMap<Name, Offer>,
    pub families: BTreeMap<Name, Rates>,
    pub custom_families: BTreeMap<Name, Rates>,
    pub machine_types: BTreeMap<Name, Offer>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub cpu_hour: f64,
    pub gib_hour: f64,
    pub spot_factor: f64,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    pub on_demand: f64,
    pub spot: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BootDisk {
    pub default_type: Name,
    pub default_size_gb: u32,
    pub gb_month: BTreeMap<Name, f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalSsd {
    pub size_gib: f64,
    pub gib_month: Offer,
}
