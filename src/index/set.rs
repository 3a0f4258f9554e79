//! Sets of nodes: [`NodeSet`] for queries, and [`PostingList`] for what the index stores.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use crate::work::{charge, charge_each};

/// The small number by which the index knows a node. It is reused once the node and its pods are
/// gone.
pub type NodeId = usize;

/// A set of nodes, with one bit for each [`NodeId`]. Every operation is charged to the limit on
/// work.
#[derive(Debug, Default)]
pub struct NodeSet(FixedBitSet);

impl Clone for NodeSet {
    fn clone(&self) -> Self {
        Self(self.bits().clone())
    }
}

impl NodeSet {
    /// The bits, for one pass over them, which this charges.
    fn bits(&self) -> &FixedBitSet {
        charge(1 + self.0.len() / 2048);
        &self.0
    }

    /// Builds a set from words of one bit for each node, with the lowest id in the lowest bit.
    pub fn from_words(words: impl ExactSizeIterator<Item = usize>) -> Self {
        charge(words.len());
        Self(FixedBitSet::with_capacity_and_blocks(
            words.len() * usize::BITS as usize,
            words,
        ))
    }

    /// The set as words, in the layout of [`Self::from_words`].
    pub fn words(&self) -> &[usize] {
        self.bits().as_slice()
    }

    pub fn contains(&self, node: NodeId) -> bool {
        charge(1);
        self.0.contains(node)
    }

    /// Inserts the node, or removes it if it is not `present`.
    pub fn set(&mut self, node: NodeId, present: bool) {
        charge(1);
        if present {
            if node >= self.0.len() {
                // Growing in large steps spares a set that is filled node by node many moves.
                self.0.grow((node + 1).next_multiple_of(1024));
            }
            self.0.insert(node);
        } else if node < self.0.len() {
            self.0.remove(node);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bits().is_clear()
    }

    pub fn len(&self) -> usize {
        charge(self.0.len() / 512);
        self.bits().count_ones(..)
    }

    /// The nodes in the order of their ids. For output, use `Nodes::sorted_by_name`.
    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        charge_each(1, self.bits().ones())
    }

    /// The position of the first of `nodes` that is in the set.
    pub fn position_of_first(
        &self,
        mut nodes: impl ExactSizeIterator<Item = NodeId>,
    ) -> Option<usize> {
        let count = nodes.len();
        let position = nodes.position(|node| self.0.contains(node));
        charge(1 + position.unwrap_or(count) / 4);
        position
    }

    /// The union, in place.
    pub fn union_with(&mut self, other: &Self) {
        self.0.union_with(other.bits());
    }

    /// The difference, in place.
    pub fn subtract(&mut self, other: &Self) {
        self.0.difference_with(other.bits());
    }

    /// The intersection, in place.
    pub fn intersect_with(&mut self, other: &Self) {
        self.0.intersect_with(other.bits());
    }

    /// The intersection, as a new set.
    pub fn intersection(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.intersect_with(other);
        both
    }

    /// The difference, as a new set.
    pub fn difference(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(other);
        rest
    }

    /// Whether any node is in both sets.
    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(other.bits())
    }

    /// The size of the intersection.
    pub fn count_in(&self, other: &Self) -> usize {
        charge(self.0.len() / 512);
        self.0.intersection_count(other.bits())
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::default();
        for node in nodes {
            set.set(node, true);
        }
        set
    }
}

/// The nodes that have one label value or taint, as in the posting list of a search index.
///
/// A small set is a list of ids. With a bitset for each hostname, memory would grow with the square
/// of the number of nodes.
#[derive(Clone, Debug)]
pub enum PostingList {
    Sparse(Vec<NodeId>),
    Dense(NodeSet),
}

impl Default for PostingList {
    fn default() -> Self {
        Self::Sparse(Vec::new())
    }
}

impl PostingList {
    const MAX_SPARSE_LEN: usize = 16;

    /// Inserts the node, or removes it if it is not `present`.
    pub fn set(&mut self, node: NodeId, present: bool) {
        match self {
            Self::Dense(set) => set.set(node, present),
            Self::Sparse(list) => {
                list.retain(|other| *other != node);
                if present {
                    list.push(node);
                }
                if list.len() > Self::MAX_SPARSE_LEN {
                    *self = Self::Dense(list.iter().copied().collect());
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Sparse(list) => list.is_empty(),
            Self::Dense(set) => set.is_empty(),
        }
    }

    /// Inserts these nodes into `nodes`.
    pub fn add_to(&self, nodes: &mut NodeSet) {
        match self {
            Self::Sparse(list) => {
                for node in list {
                    nodes.set(*node, true);
                }
            }
            Self::Dense(set) => nodes.union_with(set),
        }
    }

    /// Takes these nodes out of `nodes`.
    pub fn remove_from(&self, nodes: &mut NodeSet) {
        match self {
            Self::Sparse(list) => {
                for node in list {
                    nodes.set(*node, false);
                }
            }
            Self::Dense(set) => nodes.subtract(set),
        }
    }

    /// The node, if there is exactly one.
    pub fn only(&self) -> Option<NodeId> {
        match self {
            Self::Sparse(list) => list.iter().copied().exactly_one().ok(),
            Self::Dense(set) => set.iter().exactly_one().ok(),
        }
    }

    /// How many of these nodes are in `nodes`.
    pub fn count_in(&self, nodes: &NodeSet) -> usize {
        match self {
            Self::Sparse(list) => list.iter().filter(|node| nodes.contains(**node)).count(),
            Self::Dense(set) => set.count_in(nodes),
        }
    }

    /// These nodes as a new set.
    pub fn to_set(&self) -> NodeSet {
        let mut nodes = NodeSet::default();
        self.add_to(&mut nodes);
        nodes
    }
}
