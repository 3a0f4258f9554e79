//! One number for each node, laid out so that a comparison over all nodes is quick.

use super::{NodeId, NodeSet};

const WIDTH: usize = usize::BITS as usize;
/// Multiplying by this gathers the lowest bit of each of eight bytes in the highest byte.
const GATHER: u64 = 0x0102_0408_1020_4080;

/// A node that was never set holds 0.
#[derive(Clone, Debug, Default)]
pub struct Column(Vec<Block>);

/// Its bounds settle most comparisons without a look at the values.
#[derive(Clone, Debug)]
struct Block {
    least: i64,
    most: i64,
    values: [i64; WIDTH],
}

impl Column {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(&self, node: NodeId) -> i64 {
        self.0.get(node / WIDTH).map_or(0, |block| block.values[node % WIDTH])
    }

    /// Takes no negative value, so that a difference of two cannot overflow.
    pub fn set(&mut self, node: NodeId, value: i64) {
        if self.get(node) == value.max(0) {
            return;
        }
        if node / WIDTH >= self.0.len() {
            self.0.resize(node / WIDTH + 1, Block { least: 0, most: 0, values: [0; WIDTH] });
        }
        let block = &mut self.0[node / WIDTH];
        block.values[node % WIDTH] = value.max(0);
        (block.least, block.most) =
            block.values.iter().fold((i64::MAX, 0), |(least, most), &value| (least.min(value), most.max(value)));
    }

    pub fn is_all_zero(&self) -> bool {
        self.0.iter().all(|block| block.most == 0)
    }

    /// The nodes that hold at least `amount`, which must be above 0.
    pub fn at_least(&self, amount: i64) -> NodeSet {
        NodeSet::from_words(self.0.iter().map(|block| {
            if block.least >= amount {
                usize::MAX
            } else if block.most < amount {
                0
            } else {
                // Sign bits, since the baseline instruction set cannot compare 64-bit lanes.
                let signs = block.values.map(|value| (value - amount).to_le_bytes()[7] >> 7);
                let bytes = signs
                    .as_chunks::<8>()
                    .0
                    .iter()
                    .map(|eight| (u64::from_le_bytes(*eight).wrapping_mul(GATHER)).to_le_bytes()[7]);
                !bytes.rev().fold(0, |word, byte| word << 8 | usize::from(byte))
            }
        }))
    }

    /// The greatest value among `nodes`.
    pub fn max_in(&self, nodes: &NodeSet) -> i64 {
        self.0.iter().zip(nodes.words()).fold(0, |max, (block, &word)| {
            let mut max = max;
            let mut left = word;
            while left != 0 && max < block.most {
                max = max.max(block.values[left.trailing_zeros() as usize]);
                left &= left - 1;
            }
            max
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
            let (node, value) = (random.usize(..200), random.choice([1, 5, 6, 9, i64::MAX]).unwrap());
            column.set(node, value);
            plain[node] = value;
            let amount = random.i64(1..11);
            assert!(column.at_least(amount).iter().eq((0..200).filter(|node| plain[*node] >= amount)));
            let some: NodeSet = (0..200).filter(|_| random.u8(..40) == 0).collect();
            assert_eq!(column.max_in(&some), some.iter().map(|node| plain[node]).max().unwrap_or(0));
        }
    }
}
