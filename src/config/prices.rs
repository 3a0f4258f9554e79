//! The `prices` section: hourly prices that win over the built-in lists.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    diagnostic::FieldPath,
    model::{self, CPU, EPHEMERAL_STORAGE, Labels, MEMORY, Map},
    text,
    wire::{
        DecodeError,
        convert::convert_or_default,
        scalar::{Entries, Strings},
        shapes,
    },
};

/// What to suggest in place of an unknown resource.
const COMMON_RESOURCES: [&str; 4] = [CPU, MEMORY, EPHEMERAL_STORAGE, "nvidia.com/gpu"];

/// The hourly prices that the configuration gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfiguredPrices {
    /// The price of a node that has all of these labels. The first match counts.
    pub nodes: Vec<(Labels, f64)>,
    /// The price of a node, by its instance type.
    pub instance_types: Map<f64>,
    /// The price of a core, a GiB, or one unit of any other resource.
    pub resources: Map<f64>,
}

shapes! {
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct PricesSection {
        nodes: Vec<NodePriceEntry>,
        instance_types: Entries<HourlyPrice>,
        resources: Entries<HourlyPrice>,
    }

    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct NodePriceEntry {
        labels: Strings,
        #[schemars(required)]
        hourly: HourlyPrice,
    }
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct HourlyPrice(#[schemars(range(min = 0))] f64);

/// The prices that the section gives, or the first fault in it.
pub fn validate(section: PricesSection) -> Result<ConfiguredPrices, DecodeError> {
    let resources_path = FieldPath::of("prices.resources");
    let resources = validate_map(section.resources, &resources_path)?;
    for resource in resources.keys() {
        if !model::is_schedulable_resource(resource) {
            let suggestion = text::suggest(resource, COMMON_RESOURCES);
            let message = format!("unknown resource {}{suggestion}", text::quoted(resource));
            return Err(DecodeError::new(resources_path.key(resource), message));
        }
    }

    let mut nodes = Vec::new();
    for (index, entry) in section.nodes.into_iter().flatten().enumerate() {
        let field = FieldPath::of("prices.nodes").index(index).field("hourly");
        let price = validate_price(entry.hourly, field)?;
        nodes.push((convert_or_default(entry.labels), price));
    }

    let instance_types_path = FieldPath::of("prices.instanceTypes");
    Ok(ConfiguredPrices {
        nodes,
        instance_types: validate_map(section.instance_types, &instance_types_path)?,
        resources,
    })
}

fn validate_map(
    entries: Option<Entries<HourlyPrice>>,
    path: &FieldPath,
) -> Result<Map<f64>, DecodeError> {
    let mut prices = Vec::new();
    for (key, written) in entries.into_iter().flat_map(|entries| entries.0) {
        let price = validate_price(Some(written), path.clone().key(&key))?;
        prices.push((key, price));
    }
    Ok(prices.into_iter().collect())
}

fn validate_price(written: Option<HourlyPrice>, field: FieldPath) -> Result<f64, DecodeError> {
    match written {
        Some(HourlyPrice(price)) if price >= 0.0 => Ok(price),
        _ => Err(DecodeError::new(
            field,
            "a price must be a number from 0 up",
        )),
    }
}
