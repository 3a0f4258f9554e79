//! Clauses that are valid, and most likely not what was meant.

use crate::{
    annotation::Strength,
    decide::Evaluation,
    model::{Name, Requirement},
};

impl Evaluation<'_> {
    fn could_be_met(&self, requirement: &Requirement) -> bool {
        !self
            .evaluator
            .cluster
            .nodes
            .labels()
            .meeting(requirement, &self.fit.offered)
            .is_empty()
            || self.pools.iter().any(|pool| pool.admits(requirement))
    }

    pub(super) fn idle_preferences(&self) -> impl Iterator<Item = String> {
        let preferred = self
            .effective
            .placement
            .node_clauses
            .iter()
            .filter(|clause| clause.strength != Strength::Required);
        let idle = preferred.filter(|clause| {
            !self.fit.offered.is_empty() && !self.could_be_met(&clause.requirement)
        });
        idle.take(3).map(|clause| {
            format!(
                "{} {} matches no node and has no effect.",
                clause.annotation, clause.requirement
            )
        })
    }

    /// The API server takes it, and the scheduler then fails on it whenever it has more than one node to choose from.
    pub(super) fn malformed_preference(&self) -> Option<String> {
        let preferred = &self
            .effective
            .pod
            .spec
            .affinity
            .as_ref()?
            .node
            .as_ref()?
            .preferred;
        let (requirement, flaw) = preferred
            .iter()
            .flat_map(|one| &one.term.expressions)
            .find_map(|one| Some((one, one.flaw()?)))?;
        Some(format!(
            "the preferred node affinity {requirement} will make the scheduler fail on these pods: {flaw}."
        ))
    }

    /// `disk=ssd,gpu` asks for one of two disks.
    pub(super) fn keys_among_values(&self) -> impl Iterator<Item = String> {
        let is_key = |word: &Name| {
            self.evaluator.config.level(word).is_some()
                || !self
                    .evaluator
                    .cluster
                    .nodes
                    .labels()
                    .with_key(word)
                    .is_empty()
                || self
                    .pools
                    .iter()
                    .any(|pool| pool.requirements_on(word).next().is_some())
        };
        self.effective.placement.node_clauses.iter().filter(|clause| clause.open_list).filter_map(move |clause| {
            let Requirement { key, values, .. } = &clause.requirement;
            let word = values.iter().skip(1).find(|word| is_key(word) && !self.could_be_met(&Requirement::equals(key.clone(), (*word).clone())))?;
            Some(format!("{}: {word} is read as one more value of {key}, but it is a label key; to ask for that label, put ';' before it.", clause.annotation))
        })
    }
}
