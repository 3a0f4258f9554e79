//! Requirements on labels, and the label selectors and node selector terms that are made of them.

use std::{cmp::Ordering, fmt};

use foldhash::HashSet;
use strum::{AsRefStr, EnumString};

use super::{Labels, List, Name, label};
use crate::{text, work};

/// Up to this many values, scanning a list costs less than building a set.
const MAX_SCANNED_VALUES: usize = 16;

/// The operator of a label or node selector requirement.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, AsRefStr, EnumString)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// Any other spelling. It is kept because only its own term fails to match, and the other terms
    /// still count.
    #[strum(default, transparent)]
    Unknown(Name),
}

impl Operator {
    /// The operator that the API spells this way.
    pub fn named(name: &str) -> Self {
        Self::from(name)
    }

    /// The operator as the API spells it.
    pub fn name(&self) -> &str {
        self.as_ref()
    }
}

/// One of a selector's `matchExpressions` or `matchFields`, or one pair of its `matchLabels`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
    pub values: List<Name>,
}

impl Requirement {
    /// The requirement `key=value`.
    pub fn equals(key: impl Into<Name>, value: impl Into<Name>) -> Self {
        Self {
            key: key.into(),
            operator: Operator::In,
            values: [value.into()].into(),
        }
    }

    /// The requirement `key in (values)`.
    pub fn one_of<V: Into<Name>>(
        key: impl Into<Name>,
        values: impl IntoIterator<Item = V>,
    ) -> Self {
        Self {
            key: key.into(),
            operator: Operator::In,
            values: values.into_iter().map(Into::into).collect(),
        }
    }

    /// The requirement that the label is present, with any value.
    pub fn exists(key: impl Into<Name>) -> Self {
        Self {
            key: key.into(),
            operator: Operator::Exists,
            values: List::new(),
        }
    }

    /// Why the scheduler cannot parse this requirement, if it cannot. An invalid requirement
    /// matches nothing.
    pub fn validation_error(&self) -> Option<&'static str> {
        if let Some(error) = self.operator_error() {
            return Some(error);
        }
        if label::check_key(&self.key).is_err() {
            return Some("the key is not a valid label key");
        }
        for value in &self.values {
            if label::check_value(value).is_err() {
                return Some("a value is not a valid label value");
            }
        }
        None
    }

    /// Why the operator is invalid, or does not suit the values.
    fn operator_error(&self) -> Option<&'static str> {
        let (is_valid, rule) = match self.operator {
            Operator::In | Operator::NotIn => {
                (!self.values.is_empty(), "In and NotIn need a value")
            }
            Operator::Exists | Operator::DoesNotExist => (
                self.values.is_empty(),
                "Exists and DoesNotExist take no values",
            ),
            Operator::Gt | Operator::Lt => {
                (self.bound().is_some(), "Gt and Lt take one whole number")
            }
            Operator::Unknown(_) => (
                false,
                "the operator must be In, NotIn, Exists, DoesNotExist, Gt or Lt",
            ),
        };
        if is_valid { None } else { Some(rule) }
    }

    /// Whether a label with this value matches. `None` stands for an absent label.
    pub fn matches_value(&self, value: Option<&str>) -> bool {
        let Some(value) = value else {
            return matches!(self.operator, Operator::NotIn | Operator::DoesNotExist);
        };
        match self.operator {
            Operator::In => self.lists(value),
            Operator::NotIn => !self.lists(value),
            Operator::Exists => true,
            Operator::Gt => self.compare_with_bound(value) == Some(Ordering::Greater),
            Operator::Lt => self.compare_with_bound(value) == Some(Ordering::Less),
            Operator::DoesNotExist | Operator::Unknown(_) => false,
        }
    }

    fn lists(&self, value: &str) -> bool {
        self.values.iter().any(|listed| listed == value)
    }

    /// `None` if the value or the bound is not a whole number.
    fn compare_with_bound(&self, value: &str) -> Option<Ordering> {
        let bound = self.bound();
        Some(label::number(value)?.cmp(&bound?))
    }

    /// Whether an object with these labels matches.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_value(labels.get(&self.key).map(Name::as_str))
    }

    /// Whether the two are equal, ignoring the order and repetition of values.
    pub fn same_as(&self, other: &Self) -> bool {
        self.key == other.key
            && self.operator == other.operator
            && (self.values == other.values || self.distinct_values() == other.distinct_values())
    }

    /// The values, sorted and without repeats.
    pub fn distinct_values(&self) -> Vec<&Name> {
        work::charge_sorting(self.values.len());
        let mut values: Vec<_> = self.values.iter().collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    /// Removes from `values` those that do not match, in one pass over each list.
    pub fn retain_matching(&self, values: &mut Vec<&Name>) {
        work::charge(values.len());
        if values.len() > MAX_SCANNED_VALUES
            && matches!(self.operator, Operator::In | Operator::NotIn)
        {
            let listed: HashSet<_> = self.values.iter().collect();
            values.retain(|value| listed.contains(value) == (self.operator == Operator::In));
        } else {
            values.retain(|value| self.matches_value(Some(value)));
        }
    }

    /// The number that `Gt` and `Lt` compare with, if the only value is a whole number.
    pub fn bound(&self) -> Option<i64> {
        match self.values.as_slice() {
            [only] => label::number(only),
            _ => None,
        }
    }

    /// Whether one label, present or absent, could match all of `requirements`, which must have the
    /// same key.
    pub fn are_compatible(requirements: &[&Self]) -> bool {
        work::charge(requirements.len());
        let with_values = with_operator(requirements, Operator::In);
        if let Some(shortest) = with_values.min_by_key(|requirement| requirement.values.len()) {
            let mut values = shortest.values.iter().collect();
            for requirement in requirements {
                requirement.retain_matching(&mut values);
            }
            return !values.is_empty();
        }
        if with_operator(requirements, Operator::DoesNotExist)
            .next()
            .is_some()
        {
            return requirements
                .iter()
                .all(|requirement| requirement.matches_value(None));
        }
        // Only the numeric bounds are left to conflict. `NotIn` cannot exhaust a range, because 7
        // can also be spelt 07. A label value cannot be negative.
        let lower_bounds = with_operator(requirements, Operator::Gt).filter_map(Self::bound);
        let upper_bounds = with_operator(requirements, Operator::Lt).filter_map(Self::bound);
        let Some(lowest_value) = lower_bounds.max().unwrap_or(-1).checked_add(1) else {
            return false;
        };
        upper_bounds.min().is_none_or(|bound| lowest_value < bound)
    }
}

fn with_operator<'a>(
    requirements: &[&'a Requirement],
    operator: Operator,
) -> impl Iterator<Item = &'a Requirement> {
    let requirements = requirements.iter().copied();
    requirements.filter(move |requirement| requirement.operator == operator)
}

/// Writes the requirement in the syntax of berth's annotations.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = text::clip(&self.key, 120);
        let values = text::some_of(self.values.iter().map(|value| text::clip(value, 70)), 4);
        match (&self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, 0) => write!(f, "{key}"),
            (Operator::DoesNotExist, 0) => write!(f, "!{key}"),
            (Operator::Gt, 1) => write!(f, "{key}>{values}"),
            (Operator::Lt, 1) => write!(f, "{key}<{values}"),
            (operator, _) => write!(f, "{key} {} ({values})", text::clip(operator.name(), 30)),
        }
    }
}

/// Requirements that must all match. A selector with none selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelSelector(List<Requirement>);

impl LabelSelector {
    /// The requirements, sorted and without repeats.
    pub fn requirements(&self) -> &List<Requirement> {
        &self.0
    }

    /// Whether an object with these labels matches every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }

    /// Whether it tests a label in which the pods of a StatefulSet or an indexed Job differ.
    pub fn tests_an_ordinal(&self) -> bool {
        let mut keys = self.0.iter().map(|requirement| requirement.key.as_str());
        keys.any(|key| label::ORDINAL.contains(&key))
    }

    /// Adds `key operator (value)` for each of `keys` that `labels` has, as the API server does for
    /// `matchLabelKeys`.
    pub fn merge(&mut self, keys: &[Name], operator: &Operator, labels: &Labels) {
        if keys.is_empty() {
            return;
        }
        let mut requirements = std::mem::take(&mut self.0);
        for key in keys {
            if let Some(value) = labels.get(key) {
                requirements.push(Requirement {
                    key: key.clone(),
                    operator: operator.clone(),
                    values: [value.clone()].into(),
                });
            }
        }
        *self = requirements.into_iter().collect();
    }
}

/// Sorts the requirements and drops repeats, so that selectors compare by content.
impl FromIterator<Requirement> for LabelSelector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        let mut requirements: List<_> = requirements.into_iter().collect();
        work::charge_sorting(requirements.len());
        requirements.sort_unstable();
        requirements.dedup();
        Self(requirements)
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A revision's hash means nothing to a reader, and for a template it is a placeholder.
        let shown: Vec<_> = self
            .0
            .iter()
            .filter(|requirement| !requirement.key.ends_with(label::POD_TEMPLATE_HASH))
            .collect();
        if shown.is_empty() {
            f.write_str("any labels")
        } else {
            f.write_str(&text::some_of(shown.into_iter(), 3))
        }
    }
}

/// One of the alternatives in `nodeSelectorTerms`. An empty term matches no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeSelectorTerm {
    /// `matchExpressions`.
    pub expressions: List<Requirement>,
    /// `matchFields`.
    pub fields: List<Requirement>,
}

impl NodeSelectorTerm {
    /// The only field that a term can test.
    pub const NAME_FIELD: &str = "metadata.name";

    /// A term with these `matchExpressions` and no `matchFields`.
    pub fn of(expressions: List<Requirement>) -> Self {
        Self {
            expressions,
            fields: List::new(),
        }
    }

    /// Whether the term has no requirement of either sort.
    pub fn is_empty(&self) -> bool {
        self.expressions.is_empty() && self.fields.is_empty()
    }

    /// Whether this requirement is among the term's `matchExpressions`.
    pub fn has(&self, requirement: &Requirement) -> bool {
        self.expressions
            .iter()
            .any(|expression| expression.same_as(requirement))
    }
}

impl fmt::Display for NodeSelectorTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.expressions.iter().chain(&self.fields).collect();
        if parts.is_empty() {
            f.write_str("{}")
        } else {
            f.write_str(&text::some_of(parts.into_iter(), 3))
        }
    }
}
