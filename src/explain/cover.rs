//! The fewest sets that together hold every node.

use itertools::Itertools;

use crate::index::NodeSet;

/// Past this many sets, trying every triple would cost more than the answer is worth.
const SEARCHED: usize = 16;

/// Indices into `sets`. Of equally small covers, the one with the earliest sets wins.
pub fn smallest(sets: &[NodeSet], nodes: &NodeSet) -> Vec<usize> {
    let covers = |chosen: &[usize]| {
        let mut left = nodes.clone();
        for index in chosen {
            left.remove(&sets[*index]);
        }
        left.is_empty()
    };
    let sizes = 1..=if sets.len() <= SEARCHED { 3 } else { 1 };
    if let Some(chosen) = sizes
        .flat_map(|size| (0..sets.len()).combinations(size))
        .find(|chosen| covers(chosen))
    {
        return chosen;
    }
    // Otherwise take the largest first, and then drop each that the rest make needless.
    let (mut chosen, mut left) = (Vec::new(), nodes.clone());
    while let Some(next) = (0..sets.len())
        .rev()
        .filter(|index| sets[*index].overlaps(&left))
        .max_by_key(|index| sets[*index].count_in(&left))
    {
        left.remove(&sets[next]);
        chosen.push(next);
    }
    for index in (0..chosen.len()).rev() {
        let dropped = chosen.remove(index);
        if !covers(&chosen) {
            chosen.insert(index, dropped);
        }
    }
    chosen.sort_unstable();
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cover_holds_every_node_and_has_no_needless_set() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let count = random.usize(1..30);
            let sets: Vec<NodeSet> = (0..count)
                .map(|_| (0..20).filter(|_| random.u8(..4) == 0).collect())
                .collect();
            let union = |chosen: &[usize]| {
                chosen
                    .iter()
                    .flat_map(|index| sets[*index].iter())
                    .collect::<NodeSet>()
            };
            let nodes = union(&(0..count).collect_vec());
            let chosen = smallest(&sets, &nodes);
            assert_eq!(union(&chosen).len(), nodes.len());
            for fewer in chosen
                .iter()
                .copied()
                .combinations(chosen.len() - 1)
                .filter(|_| !nodes.is_empty())
            {
                assert!(union(&fewer).len() < nodes.len());
            }
        }
    }
}
