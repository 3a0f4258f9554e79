//! The configuration file. Unlike an API object, it may hold no unknown key.

use super::{Mode, TopologyLevel};
use crate::wire::{non_empty, shapes};
use crate::{
    diagnostic::FieldPath,
    model::{self, List, Name, label},
    text::quoted,
    wire::{
        DecodeError, decode, each,
        node::{Taint, Toleration},
        or_default,
        scalar::{Quantities, Strings},
    },
};

shapes! {
    #[serde(deny_unknown_fields)]
    struct Config {
        fit: Name,
        topology: Vec<LevelShape>,
        ignore_nodes: Vec<Name>,
        passing_taints: Vec<Name>,
        scheduler_names: Vec<Name>,
        pools: Vec<Pool>,
        autoscaler: Autoscaler,
        workloads: Vec<Workload>,
        added_tolerations: List<Toleration>,
        pods_may_weaken_fit: bool,
        brief_messages: bool,
        read_pods: bool,
        prices: super::prices::Prices,
    }

    #[serde(deny_unknown_fields)]
    struct Pool {
        name: Name,
        labels: Strings,
        taints: List<Taint>,
        allocatable: Quantities,
    }

    #[serde(deny_unknown_fields)]
    struct Workload {
        group: Name,
        kind: Name,
        /// Only the chart reads it, for the webhook's rule.
        resource: Name,
        template: Name,
        replicas: Name,
    }

    /// Taints and tolerations are decoded as the API's are, which may have more keys. This holds them to their own.
    struct Strictly {
        pools: Vec<PoolTaints>,
        added_tolerations: Vec<TolerationKeys>,
    }

    struct PoolTaints {
        taints: Vec<TaintKeys>,
    }

    #[serde(deny_unknown_fields)]
    struct TaintKeys {
        key: Name,
        value: Name,
        effect: Name,
    }

    #[serde(deny_unknown_fields)]
    struct TolerationKeys {
        key: Name,
        operator: Name,
        value: Name,
        effect: Name,
        toleration_seconds: i64,
    }

    #[serde(deny_unknown_fields)]
    struct LevelShape {
        name: Name,
        label: Name,
        weight: i32,
    }
}

#[derive(serde::Deserialize, serde::Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Autoscaler {
    Detect,
    Declared,
}

pub fn config(json: &str) -> Result<super::Config, DecodeError> {
    decode::<Strictly>(json)?;
    let (shape, defaults) = (decode::<Config>(json)?, super::Config::default());
    let fit = shape.fit.map(|mode| {
        Mode::named(&mode).map_err(|error| DecodeError::new(FieldPath::of("fit"), error))
    });
    Ok(super::Config {
        fit: fit.transpose()?.unwrap_or(defaults.fit),
        topology: shape
            .topology
            .map(levels)
            .transpose()?
            .unwrap_or(defaults.topology),
        ignore_nodes: shape.ignore_nodes.unwrap_or_default(),
        transient_taints: shape.passing_taints.unwrap_or_default(),
        scheduler_names: shape.scheduler_names.unwrap_or_default(),
        pools: shape
            .pools
            .into_iter()
            .flatten()
            .enumerate()
            .map(pool)
            .collect::<Result<_, _>>()?,
        autoscaler_declared: shape.autoscaler == Some(Autoscaler::Declared),
        workloads: shape
            .workloads
            .into_iter()
            .flatten()
            .enumerate()
            .map(workload)
            .collect::<Result<_, _>>()?,
        added_tolerations: each(shape.added_tolerations),
        pods_may_weaken_fit: shape
            .pods_may_weaken_fit
            .unwrap_or(defaults.pods_may_weaken_fit),
        brief_messages: shape.brief_messages.unwrap_or(defaults.brief_messages),
        prices: super::prices::own(shape.prices.unwrap_or_default())?,
        read_pods: shape.read_pods.unwrap_or(defaults.read_pods),
    })
}

fn pool((index, shape): (usize, Pool)) -> Result<model::Pool, DecodeError> {
    let place = |field| FieldPath::of("pools").index(index).field(field);
    let name = non_empty(shape.name)
        .ok_or_else(|| DecodeError::new(place("name"), "it is missing; a pool needs a name"))?;
    let labels: model::Labels = or_default(shape.labels);
    for (key, value) in &labels {
        let checked = label::check_key(key).and_then(|()| label::check_value(value));
        checked.map_err(|rule| {
            DecodeError::new(
                place("labels").key(key),
                format!("this is not a valid label: {rule}"),
            )
        })?;
    }
    let (lists_every_device, most) = (
        shape.allocatable.is_some(),
        or_default::<_, model::Amounts>(shape.allocatable),
    );
    if let Some(unknown) = most
        .keys()
        .find(|resource| !model::is_scheduled(resource) && *resource != model::PODS)
    {
        let fix = crate::text::suggest(
            unknown,
            [
                model::CPU,
                model::MEMORY,
                model::EPHEMERAL_STORAGE,
                model::PODS,
                "nvidia.com/gpu",
            ],
        );
        return Err(DecodeError::new(
            place("allocatable").key(unknown),
            format!("unknown resource {}{fix}", quoted(unknown)),
        ));
    }
    Ok(model::Pool {
        name,
        taints: each(shape.taints),
        most,
        lists_every_device,
        ..model::Pool::labelled(&labels)
    })
}

fn workload((index, shape): (usize, Workload)) -> Result<model::CustomKind, DecodeError> {
    let error = |field, message| {
        DecodeError::new(
            FieldPath::of("workloads").index(index).field(field),
            message,
        )
    };
    let needed = |field, value| {
        non_empty(value).ok_or_else(|| error(field, "it is missing; give the group and the kind"))
    };
    let (group, kind) = (needed("group", shape.group)?, needed("kind", shape.kind)?);
    if group.contains('/') {
        return Err(error("group", "leave out the version, as in argoproj.io"));
    }
    let path = |field, given: Option<Name>, usual| match given
        .as_deref()
        .unwrap_or(usual)
        .trim_start_matches('.')
    {
        dotted
            if dotted
                .split('.')
                .all(|name| !name.is_empty() && name.chars().all(char::is_alphanumeric)) =>
        {
            Ok(FieldPath::of(dotted))
        }
        _ => Err(error(
            field,
            "write field names with dots between them, as in spec.template",
        )),
    };
    let (template, replicas) = (
        path("template", shape.template, "spec.template")?,
        path("replicas", shape.replicas, "spec.replicas")?,
    );
    Ok(model::CustomKind {
        group,
        kind,
        template,
        replicas,
    })
}

fn levels(shapes: Vec<LevelShape>) -> Result<Vec<TopologyLevel>, DecodeError> {
    let mut levels: Vec<TopologyLevel> = Vec::new();
    for (index, shape) in shapes.into_iter().enumerate() {
        let error = |field, message: String| {
            DecodeError::new(FieldPath::of("topology").index(index).field(field), message)
        };
        let word = |field, word: Option<Name>| {
            let word = word.ok_or_else(|| {
                error(
                    field,
                    "it is missing; a level needs a name and a label".into(),
                )
            })?;
            label::check_key(&word)
                .map_err(|rule| error(field, format!("{} is not valid: {rule}", quoted(&word))))?;
            if levels
                .iter()
                .any(|other| other.name == word || other.label == word)
            {
                return Err(error(
                    field,
                    format!("an earlier level already uses {word}; remove one"),
                ));
            }
            Ok(word)
        };
        let (name, label) = (word("name", shape.name)?, word("label", shape.label)?);
        let weight = shape.weight.unwrap_or(TopologyLevel::DEFAULT_WEIGHT);
        if matches!(name.as_str(), "all" | "true") {
            return Err(error(
                "name",
                format!("{name} means every level; choose another name"),
            ));
        }
        if !(1..=100).contains(&weight) {
            return Err(error("weight", format!("{weight} must be from 1 to 100")));
        }
        levels.push(TopologyLevel {
            name,
            label,
            weight,
        });
    }
    Ok(levels)
}
