//! Which of the nodes with the highest score gets the pod.

use fastrand::Rng;

use crate::index::NodeId;

#[derive(Clone, Copy)]
pub enum TieBreak {
    /// The first by name, so that berth's answers repeat.
    ByName,
    /// At random, as in the scheduler. The same seed gives the same choice.
    Random { seed: u64 },
}

impl TieBreak {
    /// Takes nodes that are sorted by name, and puts them in the order in which they win a tie.
    pub(super) fn arrange(self, nodes: &mut [NodeId]) {
        if let Self::Random { seed } = self {
            Rng::with_seed(seed).shuffle(nodes);
        }
    }

    /// Moves on to another random order, so that one node does not win every tie.
    pub fn advance(&mut self) -> Self {
        if let Self::Random { seed } = self {
            *seed = Rng::with_seed(*seed).u64(..);
        }
        *self
    }
}
