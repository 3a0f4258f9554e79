//! Sets of nodes, as bits.

use fixedbitset::FixedBitSet;

use crate::work::charge;

/// A node's slot in the index.
pub type NodeId = usize;

#[derive(Debug, Default)]
pub struct NodeSet(FixedBitSet);

impl Clone for NodeSet {
    fn clone(&self) -> Self {
        Self(self.bits().clone())
    }
}

impl NodeSet {
    /// Charges one pass over the words.
    fn bits(&self) -> &FixedBitSet {
        charge(1 + self.0.len() / 2048);
        &self.0
    }

    /// Each word holds one bit a slot, lowest first.
    pub fn from_words(words: impl ExactSizeIterator<Item = usize>) -> Self {
        charge(words.len());
        Self(FixedBitSet::with_capacity_and_blocks(
            words.len() * usize::BITS as usize,
            words,
        ))
    }

    pub fn words(&self) -> &[usize] {
        self.bits().as_slice()
    }

    pub fn contains(&self, node: NodeId) -> bool {
        charge(1);
        self.0.contains(node)
    }

    pub fn set(&mut self, node: NodeId, present: bool) {
        charge(1);
        if present {
            if node >= self.0.len() {
                // In steps, or a set that is filled node by node would be moved again and again.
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

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.bits().ones().inspect(|_| charge(1))
    }

    pub fn add(&mut self, other: &Self) {
        self.0.union_with(other.bits());
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.difference_with(other.bits());
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.intersect_with(other.bits());
    }

    pub fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.keep(other);
        both
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.remove(other);
        rest
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(other.bits())
    }

    pub fn count_in(&self, other: &Self) -> usize {
        charge(self.0.len() / 512);
        self.0.intersection_count(other.bits())
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::default();
        nodes.into_iter().for_each(|node| set.set(node, true));
        set
    }
}

/// The nodes that have something. A bitset for each hostname would make memory grow with the square of the cluster.
#[derive(Clone, Debug)]
pub enum Posting {
    Few(Vec<NodeId>),
    Many(NodeSet),
}

impl Default for Posting {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Posting {
    const FEW: usize = 16;

    pub fn set(&mut self, node: NodeId, present: bool) {
        match self {
            Self::Many(set) => set.set(node, present),
            Self::Few(list) => {
                list.retain(|other| *other != node);
                list.extend(present.then_some(node));
                if list.len() > Self::FEW {
                    *self = Self::Many(list.iter().copied().collect());
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Few(list) => list.is_empty(),
            Self::Many(set) => set.is_empty(),
        }
    }

    pub fn add_to(&self, nodes: &mut NodeSet) {
        match self {
            Self::Few(list) => list.iter().for_each(|node| nodes.set(*node, true)),
            Self::Many(set) => nodes.add(set),
        }
    }

    pub fn count_in(&self, nodes: &NodeSet) -> usize {
        match self {
            Self::Few(list) => list.iter().filter(|node| nodes.contains(**node)).count(),
            Self::Many(set) => set.count_in(nodes),
        }
    }

    pub fn to_set(&self) -> NodeSet {
        let mut nodes = NodeSet::default();
        self.add_to(&mut nodes);
        nodes
    }
}
