//! Requirements on labels, and the selectors made of them.

use std::fmt;

use foldhash::HashSet;

use super::{Labels, List, Name, label};
use crate::{text, work};

/// Up to this many values, looking through them costs less than making a set of them.
const FEW_VALUES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// Kept, because a term that holds one is false and does not spoil the others.
    Unknown(Name),
}

impl Operator {
    pub fn named(name: &str) -> Self {
        [
            Self::In,
            Self::NotIn,
            Self::Exists,
            Self::DoesNotExist,
            Self::Gt,
            Self::Lt,
        ]
        .into_iter()
        .find(|operator| operator.name() == name)
        .unwrap_or_else(|| Self::Unknown(name.into()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::In => "In",
            Self::NotIn => "NotIn",
            Self::Exists => "Exists",
            Self::DoesNotExist => "DoesNotExist",
            Self::Gt => "Gt",
            Self::Lt => "Lt",
            Self::Unknown(name) => name,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
    pub values: List<Name>,
}

impl Requirement {
    pub fn equals(key: impl Into<Name>, value: impl Into<Name>) -> Self {
        Self {
            key: key.into(),
            operator: Operator::In,
            values: [value.into()].into(),
        }
    }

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

    pub fn exists(key: impl Into<Name>) -> Self {
        Self {
            key: key.into(),
            operator: Operator::Exists,
            values: List::new(),
        }
    }

    /// Why the scheduler cannot parse this requirement, if it cannot. Such a one matches nothing.
    pub fn flaw(&self) -> Option<&'static str> {
        match self.operator {
            Operator::Unknown(_) => {
                Some("the operator must be In, NotIn, Exists, DoesNotExist, Gt or Lt")
            }
            Operator::In | Operator::NotIn if self.values.is_empty() => {
                Some("In and NotIn need a value")
            }
            Operator::Exists | Operator::DoesNotExist if !self.values.is_empty() => {
                Some("Exists and DoesNotExist take no values")
            }
            Operator::Gt | Operator::Lt if self.bound().is_none() => {
                Some("Gt and Lt take one whole number")
            }
            _ if label::check_key(&self.key).is_err() => Some("the key is not a valid label key"),
            _ if self
                .values
                .iter()
                .any(|value| label::check_value(value).is_err()) =>
            {
                Some("a value is not a valid label value")
            }
            _ => None,
        }
    }

    /// Whether a label with this value, or without one, meets the requirement.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let numbers = || value.and_then(label::number).zip(self.bound());
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
            Operator::Unknown(_) => false,
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.admits(labels.get(&self.key).map(Name::as_str))
    }

    /// Equality, whatever the order of the values.
    pub fn same_as(&self, other: &Self) -> bool {
        self.key == other.key
            && self.operator == other.operator
            && (self.values == other.values || self.distinct_values() == other.distinct_values())
    }

    /// In order, and each once.
    pub fn distinct_values(&self) -> Vec<&Name> {
        work::charge_sorting(self.values.len());
        let mut values: Vec<_> = self.values.iter().collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    /// Keeps those of `values` that meet the requirement, in one pass over each list.
    pub fn keep_admitted(&self, values: &mut Vec<&Name>) {
        work::charge(values.len());
        if values.len() > FEW_VALUES && matches!(self.operator, Operator::In | Operator::NotIn) {
            let listed: HashSet<_> = self.values.iter().collect();
            values.retain(|value| listed.contains(value) == (self.operator == Operator::In));
        } else {
            values.retain(|value| self.admits(Some(value)));
        }
    }

    pub fn bound(&self) -> Option<i64> {
        match self.values.as_slice() {
            [only] => label::number(only),
            _ => None,
        }
    }

    /// Whether one label, present or absent, could meet all of `requirements`, which share a key.
    pub fn can_all_hold(requirements: &[&Self]) -> bool {
        work::charge(requirements.len());
        let with = |operator: Operator| {
            requirements
                .iter()
                .filter(move |other| other.operator == operator)
        };
        if let Some(shortest) = with(Operator::In).min_by_key(|listing| listing.values.len()) {
            let mut values = shortest.values.iter().collect();
            for requirement in requirements {
                requirement.keep_admitted(&mut values);
            }
            return !values.is_empty();
        }
        if with(Operator::DoesNotExist).next().is_some() {
            return requirements
                .iter()
                .all(|requirement| requirement.admits(None));
        }
        // A label is never negative, and `NotIn` cannot exhaust a range, since 7 can also be spelt 07.
        let above = with(Operator::Gt)
            .filter_map(|other| other.bound())
            .max()
            .unwrap_or(-1);
        let below = with(Operator::Lt).filter_map(|other| other.bound()).min();
        above
            .checked_add(1)
            .is_some_and(|least| below.is_none_or(|below| least < below))
    }
}

/// In the syntax of berth's annotations.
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

/// Requirements that must all hold. With none, it selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelSelector(List<Requirement>);

impl LabelSelector {
    pub fn requirements(&self) -> &List<Requirement> {
        &self.0
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }

    /// Adds `key operator (value)` for each key that `labels` has, as the API server does for `matchLabelKeys`.
    pub fn merge(&mut self, keys: &[Name], operator: &Operator, labels: &Labels) {
        if keys.is_empty() {
            return;
        }
        let added = keys.iter().filter_map(|key| {
            Some(Requirement {
                key: key.clone(),
                operator: operator.clone(),
                values: [labels.get(key)?.clone()].into(),
            })
        });
        *self = self.0.drain(..).chain(added).collect();
    }
}

/// Sorted and without repeats, so that selectors compare by content.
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
        // A revision's hash means nothing to a reader, and on a template it is only a stand-in.
        let shown: Vec<_> = self
            .0
            .iter()
            .filter(|one| !one.key.ends_with(label::POD_TEMPLATE_HASH))
            .collect();
        if shown.is_empty() {
            f.write_str("any labels")
        } else {
            f.write_str(&text::some_of(shown.into_iter(), 3))
        }
    }
}

/// One alternative of a node selector. An empty one matches no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeSelectorTerm {
    pub expressions: List<Requirement>,
    pub fields: List<Requirement>,
}

impl NodeSelectorTerm {
    /// The only field that a term can test.
    pub const NAME_FIELD: &str = "metadata.name";

    pub fn of(expressions: List<Requirement>) -> Self {
        Self {
            expressions,
            fields: List::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.expressions.is_empty() && self.fields.is_empty()
    }

    pub fn has(&self, requirement: &Requirement) -> bool {
        self.expressions.iter().any(|own| own.same_as(requirement))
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
