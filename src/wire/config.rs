//! The configuration file. Unlike an API object, it may hold no unknown key.

use super::{DecodeError, decode};
use crate::{
    diagnostic::FieldPath,
    model::{self, Level, Mode, Name, label},
    text::quoted,
};

shapes! {
    #[serde(deny_unknown_fields)]
    struct Config {
        fit: Name,
        topology: Vec<LevelShape>,
        ignore_nodes: Vec<Name>,
        passing_taints: Vec<Name>,
        scheduler_names: Vec<Name>,
    }

    #[serde(deny_unknown_fields)]
    struct LevelShape {
        name: Name,
        label: Name,
        weight: i32,
    }
}

pub fn config(json: &str) -> Result<model::Config, DecodeError> {
    let (shape, defaults) = (decode::<Config>(json)?, model::Config::default());
    let fit = shape.fit.map(|mode| Mode::named(&mode).map_err(|error| DecodeError::new(FieldPath::of("fit"), error)));
    Ok(model::Config {
        fit: fit.transpose()?.unwrap_or(defaults.fit),
        topology: shape.topology.map(levels).transpose()?.unwrap_or(defaults.topology),
        ignore_nodes: shape.ignore_nodes.unwrap_or_default(),
        passing_taints: shape.passing_taints.unwrap_or_default(),
        scheduler_names: shape.scheduler_names.unwrap_or_default(),
    })
}

fn levels(shapes: Vec<LevelShape>) -> Result<Vec<Level>, DecodeError> {
    let mut levels: Vec<Level> = Vec::new();
    for (index, shape) in shapes.into_iter().enumerate() {
        let error =
            |field, message: String| DecodeError::new(FieldPath::of("topology").index(index).field(field), message);
        let word = |field, word: Option<Name>| {
            let word = word.ok_or_else(|| error(field, "it is missing; a level needs a name and a label".into()))?;
            label::check_key(&word).map_err(|rule| error(field, format!("{} is not valid: {rule}", quoted(&word))))?;
            if levels.iter().any(|other| other.name == word || other.label == word) {
                return Err(error(field, format!("an earlier level already uses {word}; remove one")));
            }
            Ok(word)
        };
        let (name, label) = (word("name", shape.name)?, word("label", shape.label)?);
        let weight = shape.weight.unwrap_or(Level::DEFAULT_WEIGHT);
        if matches!(name.as_str(), "all" | "true") {
            return Err(error("name", format!("{name} means every level; choose another name")));
        }
        if !(1..=100).contains(&weight) {
            return Err(error("weight", format!("{weight} must be from 1 to 100")));
        }
        levels.push(Level { name, label, weight });
    }
    Ok(levels)
}
