//! One number for each node, laid out so that a comparison over all nodes is quick.

use super::{NodeId, NodeSet};
use crate::work::charge;

const WIDTH: usize = usize::BITS as usize;

/// A node that was never set holds 0.
#[derive(Clone, Debug, Default)]
pub struct Column(Vec<Block>);

/// One word's worth of nodes, kept in order too, so that a comparison is a search and not a scan.
#[derive(Clone, Debug)]
struct Block {
    /// The greatest first.
    sorted: [i64; WIDTH],
    /// For each place in that order, the nodes that come up to it.
    leaders: [usize; WIDTH],
    values: [i64; WIDTH],
}

impl Block {
    fn new() -> Self {
        Self {
            sorted: [0; WIDTH],
            leaders: std::array::from_fn(|place| usize::MAX >> (WIDTH - 1 - place)),
            values: [0; WIDTH],
        }
    }

    /// The nodes in the first `count` places.
    fn first(&self, count: usize) -> usize {
        count.checked_sub(1).map_or(0, |last| self.leaders[last])
    }

    /// The place of the greatest of `nodes`, or `WIDTH` if there are none.
    fn place_of(&self, nodes: usize) -> usize {
        self.leaders.partition_point(|leaders| leaders & nodes == 0)
    }

    fn set(&mut self, lane: usize, value: i64) {
        let (node, mut place) = (1 << lane, self.place_of(1 << lane));
        while place > 0 && self.sorted[place - 1] < value {
            self.sorted[place] = self.sorted[place - 1];
            place -= 1;
            self.leaders[place] = self.first(place) | node;
        }
        while place + 1 < WIDTH && self.sorted[place + 1] > value {
            self.sorted[place] = self.sorted[place + 1];
            self.leaders[place] = self.leaders[place + 1] & !node;
            place += 1;
        }
        (self.sorted[place], self.values[lane]) = (value, value);
    }
}

impl Column {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(&self, node: NodeId) -> i64 {
        self.0
            .get(node / WIDTH)
            .map_or(0, |block| block.values[node % WIDTH])
    }

    /// A negative value counts as 0.
    pub fn set(&mut self, node: NodeId, value: i64) {
        if self.get(node) != value.max(0) {
            self.0
                .resize_with(self.0.len().max(node / WIDTH + 1), Block::new);
            self.0[node / WIDTH].set(node % WIDTH, value.max(0));
        }
    }

    pub fn is_all_zero(&self) -> bool {
        self.0.iter().all(|block| block.sorted[0] == 0)
    }

    /// The nodes that hold at least `amount`, which must be above 0.
    pub fn at_least(&self, amount: i64) -> NodeSet {
        NodeSet::from_words(self.0.iter().map(|block| match block.sorted {
            [.., least] if least >= amount => usize::MAX,
            [most, ..] if most < amount => 0,
            _ => block.first(block.sorted.partition_point(|value| *value >= amount)),
        }))
    }

    /// The greatest value among `nodes`.
    pub fn max_in(&self, nodes: &NodeSet) -> i64 {
        charge(self.0.len());
        self.0
            .iter()
            .zip(nodes.words())
            .fold(0, |max, (block, word)| {
                if block.sorted[0] <= max {
                    max
                } else {
                    block
                        .sorted
                        .get(block.place_of(*word))
                        .map_or(max, |own| max.max(*own))
                }
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_agree_with_a_plain_scan() {
        let mut random = fastrand::Rng::with_seed(2);
        let (mut column, mut plain) = (Column::default(), [0; 200]);
        for _ in 0..2000 {
            let (node, value) = (
                random.usize(..200),
                random.choice([1, 5, 6, 9, i64::MAX]).unwrap(),
            );
            column.set(node, value);
            plain[node] = value;
            let amount = random.i64(1..11);
            assert!(
                column
                    .at_least(amount)
                    .iter()
                    .eq((0..200).filter(|node| plain[*node] >= amount))
            );
            let some: NodeSet = (0..200).filter(|_| random.u8(..40) == 0).collect();
            assert_eq!(
                column.max_in(&some),
                some.iter().map(|node| plain[node]).max().unwrap_or(0)
            );
        }
    }
}
