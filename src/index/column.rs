//! One number for each node, laid out so that a comparison over all nodes is quick.
//!
//! The nodes are split into blocks of 64, which is one word of a [`NodeSet`]. Each block also keeps
//! its values sorted, and for each rank the nodes at that rank or before. With blocks of four:
//!
//! ```text
//! values       5      9      1      7        by node
//! sorted       9      7      5      1        by rank
//! up_to_rank   0010   1010   1011   1111     node 0 is the lowest bit
//! ```
//!
//! To find the nodes with at least 6, a binary search shows that two ranks qualify, and the second
//! mask is the answer: nodes 1 and 3.

use std::sync::Arc;

use super::{NodeId, NodeSet};
use crate::work::charge;

const BLOCK_LEN: usize = usize::BITS as usize;

/// A non-negative number for each node. A node that was never set holds 0.
///
/// Clones share the blocks that neither has changed.
#[derive(Clone, Debug, Default)]
pub struct Column(Arc<Vec<Arc<Block>>>);

#[derive(Clone, Debug)]
struct Block {
    /// The values by rank, with the greatest first.
    sorted: [i64; BLOCK_LEN],
    /// For each rank, a mask of the nodes at that rank or before.
    up_to_rank: [usize; BLOCK_LEN],
    /// The values by the node's offset in the block.
    values: [i64; BLOCK_LEN],
}

impl Block {
    fn new() -> Self {
        Self {
            sorted: [0; BLOCK_LEN],
            up_to_rank: std::array::from_fn(|rank| usize::MAX >> (BLOCK_LEN - 1 - rank)),
            values: [0; BLOCK_LEN],
        }
    }

    /// A mask of the nodes in the first `count` ranks.
    fn top(&self, count: usize) -> usize {
        if count == 0 {
            0
        } else {
            self.up_to_rank[count - 1]
        }
    }

    /// The first rank of any node in the mask, or `BLOCK_LEN` if the mask is empty.
    fn first_rank(&self, mask: usize) -> usize {
        self.up_to_rank.partition_point(|nodes| nodes & mask == 0)
    }

    /// A mask of the nodes that hold at least `amount`.
    fn at_least(&self, amount: i64) -> usize {
        match self.sorted {
            [.., min] if min >= amount => usize::MAX,
            [max, ..] if max < amount => 0,
            _ => self.top(self.sorted.partition_point(|value| *value >= amount)),
        }
    }

    /// Moves the node up or down the ranks to its new value, as one step of an insertion sort.
    fn set(&mut self, offset: usize, value: i64) {
        let node_bit = 1 << offset;
        let mut rank = self.first_rank(node_bit);
        while rank > 0 && self.sorted[rank - 1] < value {
            self.sorted[rank] = self.sorted[rank - 1];
            rank -= 1;
            self.up_to_rank[rank] = self.top(rank) | node_bit;
        }
        while rank + 1 < BLOCK_LEN && self.sorted[rank + 1] > value {
            self.sorted[rank] = self.sorted[rank + 1];
            self.up_to_rank[rank] = self.up_to_rank[rank + 1] & !node_bit;
            rank += 1;
        }
        self.sorted[rank] = value;
        self.values[offset] = value;
    }
}

impl Column {
    /// One node's value.
    pub fn get(&self, node: NodeId) -> i64 {
        match self.0.get(node / BLOCK_LEN) {
            Some(block) => block.values[node % BLOCK_LEN],
            None => 0,
        }
    }

    /// Sets one node's value. A negative value is stored as 0.
    pub fn set(&mut self, node: NodeId, value: i64) {
        let value = value.max(0);
        if self.get(node) == value {
            return;
        }
        let block = node / BLOCK_LEN;
        let blocks = Arc::make_mut(&mut self.0);
        if block >= blocks.len() {
            blocks.resize_with(block + 1, || Arc::new(Block::new()));
        }
        Arc::make_mut(&mut blocks[block]).set(node % BLOCK_LEN, value);
    }

    /// Whether every node holds 0.
    pub fn is_all_zero(&self) -> bool {
        self.0.iter().all(|block| block.sorted[0] == 0)
    }

    /// The nodes that hold at least `amount`, which must be above 0.
    pub fn at_least(&self, amount: i64) -> NodeSet {
        NodeSet::from_words(self.0.iter().map(|block| block.at_least(amount)))
    }

    /// The greatest value among `nodes`, or 0 if there are none.
    pub fn max_in(&self, nodes: &NodeSet) -> i64 {
        charge(self.0.len());
        let mut max = 0;
        for (block, mask) in self.0.iter().zip(nodes.words()) {
            if block.sorted[0] > max
                && let Some(max_in_block) = block.sorted.get(block.first_rank(*mask))
            {
                max = max.max(*max_in_block);
            }
        }
        max
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_agree_with_a_plain_scan() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut column = Column::default();
        let mut plain = [0; 200];
        for _ in 0..2000 {
            let node = random.usize(..200);
            let value = random.choice([1, 5, 6, 9, i64::MAX]).unwrap();
            column.set(node, value);
            plain[node] = value;

            let amount = random.i64(1..11);
            let expected = (0..200).filter(|node| plain[*node] >= amount);
            assert!(column.at_least(amount).iter().eq(expected));

            let sample: NodeSet = (0..200).filter(|_| random.u8(..40) == 0).collect();
            let expected = sample.iter().map(|node| plain[node]).max().unwrap_or(0);
            assert_eq!(column.max_in(&sample), expected);
        }
    }
}
