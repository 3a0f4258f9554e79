//! The things that a pod asks of a node, and kube-scheduler's words for failing each.

use std::borrow::Cow;

use crate::model::{NodeSelectorTerm, PODS, Requirement, Taint};

/// kube-scheduler's filters, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// What the scheduler settles before it looks at any node.
    PreFilter,
    Cordon,
    NodeName,
    Taints,
    NodeAffinity,
    Resources,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::PreFilter => "pre-filter",
            Self::Cordon => "cordon",
            Self::NodeName => "node name",
            Self::Taints => "taints",
            Self::NodeAffinity => "node affinity",
            Self::Resources => "resources",
        }
    }

    /// Other rules give only a node's first reason.
    pub fn gives_every_reason(self) -> bool {
        matches!(self, Self::Resources)
    }
}

#[derive(Clone, Debug)]
pub enum Demand<'a> {
    /// Every term names nodes, and this node is none of them.
    Named {
        conflict: bool,
    },
    Uncordoned,
    NodeName(&'a str),
    Toleration(&'a Taint),
    Label(Clause<'a>),
    /// One of several terms, beyond the clauses that they share.
    AnyTerm(&'a [NodeSelectorTerm]),
    Resource(&'a str, i64),
}

/// A requirement that every node must meet, whichever term it matches.
#[derive(Clone, Debug)]
pub struct Clause<'a> {
    pub requirement: Cow<'a, Requirement>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    NodeSelector,
    Expression { term: usize, index: usize },
    Field { term: usize, index: usize },
}

impl Demand<'_> {
    pub fn rule(&self) -> Rule {
        match self {
            Self::Named { .. } => Rule::PreFilter,
            Self::Uncordoned => Rule::Cordon,
            Self::NodeName(_) => Rule::NodeName,
            Self::Toleration(_) => Rule::Taints,
            Self::Label(_) | Self::AnyTerm(_) => Rule::NodeAffinity,
            Self::Resource(..) => Rule::Resources,
        }
    }

    /// As kube-scheduler 1.34 words it.
    pub fn reason(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Named { conflict: true } => "pod affinity terms conflict",
            Self::Named { conflict: false } => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Self::Uncordoned => "node(s) were unschedulable",
            Self::NodeName(_) => "node(s) didn't match the requested node name",
            Self::Toleration(_) => "node(s) had untolerated taint(s)",
            Self::Label(_) | Self::AnyTerm(_) => "node(s) didn't match Pod's node affinity/selector",
            Self::Resource(PODS, _) => "Too many pods",
            Self::Resource(name, _) => return format!("Insufficient {name}").into(),
        })
    }
}
