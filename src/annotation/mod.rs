//! Reads a pod's `berth/` annotations into a [`Placement`].

mod clause;
mod spread;
mod syntax;
#[cfg(test)]
mod tests;

use itertools::Itertools;

pub use self::spread::{PeerLabel, Spread, Strength};
use self::syntax::{AfterComma, Clause, Relation, SyntaxError};
use crate::{
    config::{Config, Mode, TopologyLevel},
    diagnostic::{Diagnostic, FieldPath},
    model::{LabelSelector, Map, Name, Operator, Requirement},
    text, work,
};

pub const PREFIX: &str = "berth/";
pub const NODE_SELECTOR: &str = "berth/node-selector";
pub const REQUIRE: &str = "berth/require";
pub const PREFER: &str = "berth/prefer";
pub const SPREAD: &str = "berth/spread";
pub const SPREAD_BY: &str = "berth/spread-by";
pub const FIT: &str = "berth/fit";
const KEYS: [&str; 6] = [NODE_SELECTOR, REQUIRE, PREFER, SPREAD, SPREAD_BY, FIT];

const MAX_BYTES: usize = 64 * 1024;
const MAX_CLAUSES: usize = 256;

/// What the annotations ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub node_clauses: Vec<NodeClause>,
    pub spread: Vec<Spread>,
    pub spread_by: Option<Vec<PeerLabel>>,
    pub mode: Option<Mode>,
    /// Faults that were let pass.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeClause {
    pub requirement: Requirement,
    pub strength: Strength,
    pub annotation: &'static str,
    /// Written as `k=a,b`, where `b` may have been meant as a key.
    pub open_list: bool,
}

/// Who wrote the object. A controller copies a stored template, which must outlive a rollback of berth or a change of
/// its levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Person,
    Controller,
}

impl Placement {
    pub fn read(
        annotations: &Map<Name>,
        author: Author,
        config: &Config,
    ) -> Result<Self, Diagnostic> {
        let mut placement = Self::default();
        for (key, value) in annotations
            .iter()
            .filter(|(key, _)| key.starts_with(PREFIX))
        {
            work::charge(100 + value.len());
            let Some(key) = KEYS.into_iter().find(|known| known == key) else {
                let near = text::suggest(
                    &key[PREFIX.len()..],
                    KEYS.map(|known| &known[PREFIX.len()..]),
                );
                let near = near.replace("did you mean ", "did you mean berth/");
                let unknown = Diagnostic::unconverted(format!(
                    "unknown annotation {}{near}",
                    text::clip(key, 80)
                ));
                placement.let_pass(unknown.at(FieldPath::annotation(key)), author)?;
                continue;
            };
            let mut unknown_levels = Vec::new();
            placement
                .add(key, value, config, &mut unknown_levels)
                .map_err(|error| located(key, value, &error))?;
            for unknown in unknown_levels {
                placement.let_pass(located(key, value, &unknown), author)?;
            }
        }
        placement.check_for_contradiction()?;
        Ok(placement)
    }

    pub fn required(&self) -> impl Iterator<Item = &NodeClause> {
        self.node_clauses
            .iter()
            .filter(|clause| clause.strength == Strength::Required)
    }

    /// The annotation that asks for `requirement`, if one does.
    pub fn source_of(&self, requirement: &Requirement) -> Option<&'static str> {
        let clause = self
            .required()
            .find(|clause| clause.requirement.same_as(requirement));
        clause
            .map(|clause| clause.annotation)
            .or_else(|| self.spread_labels().contains(requirement).then_some(SPREAD))
    }

    /// Whether `berth/spread` allows only one pod for each value of this label.
    pub fn requires_spread_over(&self, label: &str) -> bool {
        self.spread
            .iter()
            .any(|spread| spread.label == label && spread.strength == Strength::Required)
    }

    fn spread_labels(&self) -> impl Iterator<Item = Requirement> {
        self.spread.iter().filter_map(Spread::node_requirement)
    }

    fn let_pass(&mut self, fault: Diagnostic, author: Author) -> Result<(), Diagnostic> {
        match author {
            Author::Person => return Err(fault),
            Author::Controller => self.warnings.push(fault.prefixed("ignored: ")),
        }
        Ok(())
    }

    fn add(
        &mut self,
        key: &'static str,
        value: &str,
        config: &Config,
        unknown: &mut Vec<SyntaxError>,
    ) -> Result<(), SyntaxError> {
        let whole = |message: String| SyntaxError { at: 0, message };
        if value.len() > MAX_BYTES {
            return Err(whole(format!(
                "it is over {} KiB; label the nodes and select on that label.",
                MAX_BYTES / 1024
            )));
        }
        let about_nodes = matches!(key, NODE_SELECTOR | REQUIRE | PREFER);
        let clauses = syntax::parse(
            value,
            if about_nodes {
                AfterComma::Value
            } else {
                AfterComma::Clause
            },
        )?;
        if clauses.is_empty() {
            let hint = if about_nodes {
                " Quote a value that starts with '!', or YAML takes it for a tag."
            } else {
                ""
            };
            return Err(whole(format!(
                "it is empty; give it a value or remove it.{hint}"
            )));
        }
        if let Some(excess) = clauses.get(MAX_CLAUSES) {
            return Err(excess.key.error(format!(
                "it has over {MAX_CLAUSES} clauses; list values as k in (a, b)."
            )));
        }
        match key {
            SPREAD => self.spread = spread::levels(&clauses, config, unknown)?,
            SPREAD_BY => self.spread_by = Some(spread::peer_labels(&clauses)?),
            FIT => {
                let word = match clauses.as_slice() {
                    [
                        Clause {
                            key,
                            relation: Relation::Present,
                            weight: None,
                            ..
                        },
                    ] => key.text,
                    _ => value,
                };
                self.mode = Some(Mode::named(word).map_err(whole)?);
            }
            _ => clauses
                .iter()
                .try_for_each(|clause| self.add_node_clause(key, clause, config))?,
        }
        Ok(())
    }

    fn add_node_clause(
        &mut self,
        annotation: &'static str,
        clause: &Clause<'_>,
        config: &Config,
    ) -> Result<(), SyntaxError> {
        let requirement = clause::requirement(clause, config)?;
        let level_weight = config.level(clause.key.text).map(|level| level.weight);
        let strength = match (annotation, clause.weight, level_weight) {
            (PREFER, Some(weight), _) => Strength::Preferred(clause::weight(weight)?),
            (PREFER, None, weight) => {
                Strength::Preferred(weight.unwrap_or(TopologyLevel::DEFAULT_WEIGHT))
            }
            (_, Some(weight), _) => {
                return Err(weight.error(format!(
                    "a weight belongs in {PREFER}; move the clause there."
                )));
            }
            // A chart can write `zone={{ .Values.zone }}` and leave the value unset.
            (NODE_SELECTOR, _, Some(_))
                if requirement.operator == Operator::In && *requirement.values == [""] =>
            {
                return Ok(());
            }
            (NODE_SELECTOR, _, Some(weight)) => Strength::Preferred(weight),
            _ => Strength::Required,
        };
        self.node_clauses.push(NodeClause {
            requirement,
            strength,
            annotation,
            open_list: clause.open_list,
        });
        Ok(())
    }

    fn check_for_contradiction(&self) -> Result<(), Diagnostic> {
        let spread_labels: Vec<_> = self.spread_labels().collect();
        let mut required: Vec<_> = self
            .required()
            .map(|clause| (&clause.requirement, clause.annotation))
            .collect();
        required.extend(
            spread_labels
                .iter()
                .map(|requirement| (requirement, SPREAD)),
        );
        required.sort_by_key(|(requirement, _)| &requirement.key);

        for same_key in required.chunk_by(|(a, _), (b, _)| a.key == b.key) {
            let requirements: Vec<_> = same_key
                .iter()
                .map(|(requirement, _)| *requirement)
                .collect();
            if Requirement::can_all_hold(&requirements) {
                continue;
            }
            let (first, annotation) = same_key[0];
            let annotations = same_key
                .iter()
                .map(|(_, annotation)| annotation)
                .unique()
                .join(" and ");
            let clauses = text::some_of(requirements.iter(), 4);
            let fix = if requirements
                .iter()
                .all(|requirement| requirement.operator == Operator::In)
            {
                let values = requirements
                    .iter()
                    .flat_map(|requirement| &requirement.values)
                    .unique()
                    .take(4)
                    .join(",");
                format!("For any one of these values, write {}={values}", first.key)
            } else {
                "Remove or widen one of them.".into()
            };
            let message = format!(
                "{annotations}: these clauses contradict each other, so no node can meet them: {clauses}."
            );
            return Err(Diagnostic::unconverted(message)
                .with_note(fix)
                .at(FieldPath::annotation(annotation)));
        }
        Ok(())
    }
}

impl Spread {
    /// A node without the label escapes anti-affinity, so a required spread must keep off it. Every node has a
    /// hostname, and Karpenter adds no node for a pod that requires one.
    pub fn node_requirement(&self) -> Option<Requirement> {
        (self.strength == Strength::Required && self.label != crate::model::label::HOSTNAME)
            .then(|| Requirement::exists(self.label.clone()))
    }
}

/// A label selector as kubectl takes it. The name of any of the `config`'s levels stands for its label.
pub fn selector(text: &str, config: &Config) -> Result<LabelSelector, String> {
    let requirement = |clause: &Clause<'_>| match clause.weight {
        Some(weight) => Err(weight.error("a selector takes no weight.")),
        None => clause::requirement(clause, config),
    };
    let selector = syntax::parse(text, AfterComma::Clause)
        .and_then(|clauses| clauses.iter().map(requirement).collect());
    selector.map_err(|error| located(&text::quoted(text), text, &error).message)
}

/// One in which every word is a label's own key.
pub fn plain_selector(text: &str) -> Result<LabelSelector, String> {
    selector(
        text,
        &Config {
            topology: Vec::new(),
            ..Config::default()
        },
    )
}

fn located(key: &str, value: &str, error: &SyntaxError) -> Diagnostic {
    let before = &value[..error.at];
    let column = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count()
        + 1;
    let place = if value.trim_end().contains('\n') {
        format!(
            ", line {}, column {column}",
            before.matches('\n').count() + 1
        )
    } else if value.trim().is_empty() {
        String::new()
    } else {
        format!(", column {column}")
    };
    let message = if value.contains("{{") && value.contains("}}") {
        text::UNRENDERED
    } else {
        &error.message
    };
    Diagnostic::unconverted(format!("{key}{place}: {message}")).at(FieldPath::annotation(key))
}
