//! Set cover: a few sets that together hold every node. The search is exact for small inputs, and
//! greedy for the rest.

use itertools::Itertools;

use crate::index::NodeSet;

/// Covers of up to this many sets are searched for exhaustively.
const MAX_EXACT_SIZE: usize = 3;
/// Among more sets than this, trying every triple would cost more than the answer is worth.
const MAX_SETS_TO_COMBINE: usize = 16;

/// Sorted indices into `sets`. Of equally small covers, the one with the earliest sets wins.
pub fn smallest(sets: &[NodeSet], nodes: &NodeSet) -> Vec<usize> {
    let max_size = if sets.len() <= MAX_SETS_TO_COMBINE {
        MAX_EXACT_SIZE
    } else {
        1
    };
    for size in 1..=max_size {
        for chosen in (0..sets.len()).combinations(size) {
            if covers(sets, &chosen, nodes) {
                return chosen;
            }
        }
    }
    greedy(sets, nodes)
}

/// Takes the largest set first, and then drops each set that the others make needless.
fn greedy(sets: &[NodeSet], nodes: &NodeSet) -> Vec<usize> {
    let mut chosen = Vec::new();
    let mut uncovered = nodes.clone();
    while let Some(largest) = most_overlapping(sets.iter(), &uncovered) {
        uncovered.subtract(&sets[largest]);
        chosen.push(largest);
    }
    for position in (0..chosen.len()).rev() {
        let dropped = chosen.remove(position);
        if !covers(sets, &chosen, nodes) {
            chosen.insert(position, dropped);
        }
    }
    chosen.sort_unstable();
    chosen
}

/// The position of the first set that holds the most of `nodes`, unless none holds any.
pub fn most_overlapping<'a>(
    sets: impl Iterator<Item = &'a NodeSet>,
    nodes: &NodeSet,
) -> Option<usize> {
    let mut best = None;
    let mut most = 0;
    for (position, set) in sets.enumerate() {
        if !set.intersects(nodes) {
            continue;
        }
        let count = set.count_in(nodes);
        if count > most {
            best = Some(position);
            most = count;
        }
    }
    best
}

fn covers(sets: &[NodeSet], chosen: &[usize], nodes: &NodeSet) -> bool {
    let mut uncovered = nodes.clone();
    for index in chosen {
        uncovered.subtract(&sets[*index]);
    }
    uncovered.is_empty()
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
