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
    pub origin: Origin,
}

/// Where in a pod's spec a [`NodeRequirement`] is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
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
        matches!(self.origin, Origin::Field { .. })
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
    pub fn flaw(&self) -> Option<&'static str> {
        let requirement = &*self.requirement;
        if !self.is_on_name() {
            return requirement.flaw();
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
    pub fn meeting(&self, nodes: &Nodes, among: &NodeSet) -> NodeSet {
        if !self.is_on_name() {
            return nodes.labels().meeting(&self.requirement, among);
        }
        if self.flaw().is_some() {
            return NodeSet::default();
        }
        let names = self.requirement.values.iter();
        let listed = names.filter_map(|name| nodes.id(name)).collect();
        if self.requirement.operator == Operator::In {
            among.and(&listed)
        } else {
            among.without(&listed)
        }
    }
}
