//! The arithmetic that plugins share to bring raw scores into the range from 0 to 100.

use crate::index::NodeId;

/// The lowest and the highest of some raw scores. With no scores, `min` is above `max`.
pub struct ScoreRange {
    pub min: i64,
    pub max: i64,
}

impl ScoreRange {
    pub fn of(scores: impl Iterator<Item = i64>) -> Self {
        let mut min = i64::MAX;
        let mut max = i64::MIN;
        for score in scores {
            min = min.min(score);
            max = max.max(score);
        }
        Self { min, max }
    }
}

/// The raw scores of `nodes`, from a table by node id. A plugin leaves its table empty when it has
/// nothing to count, and then this yields nothing.
pub fn raw_scores(by_node: &[i64], nodes: &[NodeId]) -> impl Iterator<Item = i64> {
    nodes.iter().map_while(|node| by_node.get(*node).copied())
}

/// Wraps a function of the raw score in a small cache. Most nodes share a few raw scores, and
/// normalizing takes a division, which costs more than a look-up.
pub fn cached(normalize: impl Fn(i64) -> i64) -> impl FnMut(i64) -> i64 {
    let mut cache = [None; 64];
    move |raw| {
        let slot = &mut cache[usize::try_from(raw & 63).unwrap_or(0)];
        if let Some((cached_raw, score)) = *slot
            && cached_raw == raw
        {
            return score;
        }
        let score = normalize(raw);
        *slot = Some((raw, score));
        score
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_scores_that_share_a_slot_of_the_cache_are_not_confused() {
        let double = cached(|raw| 2 * raw);
        assert_eq!([1, 65, 1, 1, -63].map(double), [2, 130, 2, 2, -126]);
    }
}
