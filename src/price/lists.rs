//! Prices, in US dollars an hour unless their name says otherwise.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use crate::{model::Name, wire::decode};

pub static PRICE_LISTS: LazyLock<PriceLists> = LazyLock::new(|| PriceLists {
    gce: decode(include_str!("../../data/prices/gce.json")).expect("the tests read this list"),
    aws: decode(include_str!("../../data/prices/aws.json")).expect("the tests read this list"),
    azure: decode(include_str!("../../data/prices/azure.json")).expect("the tests read this list"),
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    Gce,
    Aws,
    Azure,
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
