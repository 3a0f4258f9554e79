//! One requirement of a node selector or of a node affinity term.

use std::borrow::Cow;

use crate::{
    index::{NodeSet, Nodes},
    model::{Name, NodeSelectorTerm, Operator, Requirement},
};

/// A requirement on a node's labels or name, and where the pod states it.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeRequirement<'a> {
    pub requirement: Cow<'a, Requirement>,
    pub origin: RequirementOrigin,
}

/// Where in a pod's spec a [`NodeRequirement`] is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequirementOrigin {
    NodeSelector,
    /// `nodeSelectorTerms[term].matchExpressions[index]`.
    Expression {
        term: usize,
        index: usize,
    },
    /// `nodeSelectorTerms[term].matchFields[index]`.
    Field {
        term: usize,
        index: usize,
    },
}

/// A requirement without its origin or the order of its values, for comparing.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct NormalizedRequirement {
    is_on_name: bool,
    key: Name,
    operator: Operator,
    values: Vec<Name>,
}

impl NodeRequirement<'_> {
    /// Whether it tests the node's name rather than a label.
    pub fn is_on_name(&self) -> bool {
        matches!(self.origin, RequirementOrigin::Field { .. })
    }

    pub(super) fn normalized(&self) -> NormalizedRequirement {
        let values = self.requirement.distinct_values();
        NormalizedRequirement {
            is_on_name: self.is_on_name(),
            key: self.requirement.key.clone(),
            operator: self.requirement.operator.clone(),
            values: values.into_iter().cloned().collect(),
        }
    }

    /// Why the scheduler cannot parse the requirement. Then it matches no node.
    pub fn validation_error(&self) -> Option<&'static str> {
        let requirement = &*self.requirement;
        if !self.is_on_name() {
            return requirement.validation_error();
        }
        let is_valid = requirement.key == NodeSelectorTerm::NAME_FIELD
            && matches!(requirement.operator, Operator::In | Operator::NotIn)
            && requirement.values.len() == 1;
        if is_valid {
            None
        } else {
            Some("matchFields takes metadata.name, In or NotIn, and one value")
        }
    }

    /// The nodes of `among` that meet the requirement.
    pub fn matching(&self, nodes: &Nodes, among: &NodeSet) -> NodeSet {
        if !self.is_on_name() {
            return nodes.labels().matching(&self.requirement, among);
        }
        if self.validation_error().is_some() {
            return NodeSet::default();
        }
        let names = self.requirement.values.iter();
        let listed = names.filter_map(|name| nodes.id(name)).collect();
        if self.requirement.operator == Operator::In {
            among.intersection(&listed)
        } else {
            among.difference(&listed)
        }
    }
}
