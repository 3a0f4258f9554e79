//! The prices in the configuration.

use crate::wire::shapes;
use crate::{
    diagnostic::FieldPath,
    model::{self, Labels, Map},
    text,
    wire::{
        DecodeError, or_default,
        scalar::{Entries, Strings},
    },
};

/// From the configuration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnPrices {
    /// For a node with all of these labels. The first that matches counts.
    pub nodes: Vec<(Labels, f64)>,
    pub instance_types: Map<f64>,
    /// For a core, a GiB, or one of anything else.
    pub resources: Map<f64>,
}

shapes! {
    #[serde(deny_unknown_fields)]
    pub struct Prices {
        nodes: Vec<NodePrice>,
        instance_types: Entries<f64>,
        resources: Entries<f64>,
    }

    #[serde(deny_unknown_fields)]
    pub struct NodePrice {
        labels: Strings,
        hourly: f64,
    }
}

pub fn own(shape: Prices) -> Result<OwnPrices, DecodeError> {
    let place = |list| FieldPath::of("prices").field(list);
    let checked = |field: FieldPath, price: Option<f64>| {
        price
            .filter(|price| *price >= 0.0)
            .ok_or_else(|| DecodeError::new(field, "a price must be a number from 0 up"))
    };
    let map = |list, entries: Option<Entries<f64>>| -> Result<Map<f64>, DecodeError> {
        entries
            .into_iter()
            .flat_map(|entries| entries.0)
            .map(|(key, price)| Ok((key.clone(), checked(place(list).key(&key), Some(price))?)))
            .collect()
    };
    let node = |(index, one): (usize, NodePrice)| {
        Ok((
            or_default(one.labels),
            checked(place("nodes").index(index).field("hourly"), one.hourly)?,
        ))
    };
    let resources = map("resources", shape.resources)?;
    if let Some(unknown) = resources
        .keys()
        .find(|resource| !model::is_scheduled(resource))
    {
        let fix = text::suggest(
            unknown,
            [
                model::CPU,
                model::MEMORY,
                model::EPHEMERAL_STORAGE,
                "nvidia.com/gpu",
            ],
        );
        return Err(DecodeError::new(
            place("resources").key(unknown),
            format!("unknown resource {}{fix}", text::quoted(unknown)),
        ));
    }
    let nodes = shape
        .nodes
        .into_iter()
        .flatten()
        .enumerate()
        .map(node)
        .collect::<Result<_, DecodeError>>()?;
    Ok(OwnPrices {
        nodes,
        instance_types: map("instanceTypes", shape.instance_types)?,
        resources,
    })
}
