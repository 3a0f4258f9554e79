//! Whether a node that a pool could add would take the pod.

use std::borrow::Cow;

use super::{Question, claims, node_affinity::clauses};
use crate::model::{Name, NodeSelectorTerm, Operator, PersistentVolume, Pool, PoolSource, Requirement, Taint, label};

/// Terms multiply with volumes. After this many tries, the pool gets the benefit of the doubt.
const TRIES: usize = 2000;

/// Why no node of a pool would do.
#[derive(Clone, Debug)]
pub enum Refusal<'a> {
    Label(Requirement),
    Taints(Vec<&'a Taint>),
    Resource(&'a str, i64),
    /// No term can match any node at all.
    Terms,
}

/// Requirements of which all must hold. For a volume's, a pool's nodes may also have labels that it does not list,
/// since the volume's driver adds its own.
struct Alternative<'a> {
    requirements: Vec<Cow<'a, Requirement>>,
    of_volume: bool,
}

/// What a pod asks of a node's labels: one alternative from each of the choices.
pub struct Wishes<'a> {
    question: Question<'a>,
    choices: Vec<Vec<Alternative<'a>>>,
}

impl<'a> Wishes<'a> {
    pub fn of(question: Question<'a>) -> Self {
        let spec = &question.pod.spec;
        let keys = spec
            .hard_spread()
            .map(|(_, one)| &one.topology_key)
            .chain(spec.required_affinity().iter().map(|term| &term.topology_key));
        let selector = spec.node_selector.iter().map(|(key, value)| Requirement::equals(key.clone(), value.clone()));
        let requirements = selector.chain(keys.cloned().map(Requirement::exists)).map(Cow::Owned).collect();
        let mut choices = vec![vec![Alternative { requirements, of_volume: false }]];
        choices.extend(spec.required_node_terms().map(|terms| terms.iter().filter_map(alternative).collect()));
        for one in claims::look_up(question).0 {
            choices.extend(one.volume.filter(|_| one.claim.bound_volume().is_some()).into_iter().flat_map(places));
        }
        Self { question, choices }
    }

    pub fn refusal(&self, pool: &'a Pool) -> Option<Refusal<'a>> {
        let mut search = Search { pool, chosen: Vec::new(), tries: 0, obstacle: None };
        if !search.finds(&self.choices) {
            return Some(search.obstacle.map_or(Refusal::Terms, Refusal::Label));
        }
        let too_large = self
            .question
            .demanded()
            .find(|(resource, amount)| pool.most_of(resource).is_some_and(|most| most < *amount));
        let repels = |taint: &&Taint| {
            taint.repels(&self.question.pod.spec.tolerations) && !taint.is_passing(&self.question.config.passing_taints)
        };
        let taints: Vec<_> = pool.taints.iter().filter(repels).collect();
        too_large
            .map(|(resource, amount)| Refusal::Resource(resource, amount))
            .or((!taints.is_empty()).then_some(Refusal::Taints(taints)))
    }

    /// Whether no node at all could meet them.
    pub fn contradict_each_other(&self) -> bool {
        !Search { pool: &Pool::universal(), chosen: Vec::new(), tries: 0, obstacle: None }.finds(&self.choices)
    }
}

/// `None` for a term that can match no node.
fn alternative(term: &NodeSelectorTerm) -> Option<Alternative<'_>> {
    let requirements = clauses(0, term).map(|clause| clause.flaw().is_none().then_some(clause.requirement));
    Some(Alternative { requirements: requirements.collect::<Option<_>>()?, of_volume: false })
        .filter(|_| !term.is_empty())
}

fn places<'a>(volume: &'a PersistentVolume) -> impl Iterator<Item = Vec<Alternative<'a>>> {
    let all_of = |requirements| Alternative { requirements, of_volume: true };
    let by_term = move |terms: &'a Vec<NodeSelectorTerm>| {
        terms.iter().map(|term| all_of(term.expressions.iter().map(Cow::Borrowed).collect())).collect()
    };
    // A volume's zone labels do not bind a node that has none.
    let absent =
        |key: &Name| Cow::Owned(Requirement { key: key.clone(), operator: Operator::DoesNotExist, values: Vec::new() });
    let by_label =
        volume.zones().map(move |zone| vec![all_of(vec![absent(&zone.key)]), all_of(vec![Cow::Owned(zone)])]);
    volume.affinity.iter().map(by_term).chain(by_label)
}

struct Search<'a> {
    pool: &'a Pool,
    chosen: Vec<&'a Requirement>,
    tries: usize,
    /// The first requirement that could not be met.
    obstacle: Option<Requirement>,
}

impl<'a> Search<'a> {
    fn finds(&mut self, choices: &'a [Vec<Alternative<'_>>]) -> bool {
        let Some((choice, rest)) = choices.split_first() else { return true };
        let before = self.chosen.len();
        choice.iter().any(|alternative| {
            self.chosen.truncate(before);
            self.tries += 1;
            self.tries > TRIES
                || alternative.requirements.iter().all(|one| self.admits(one, alternative.of_volume))
                    && self.finds(rest)
        })
    }

    fn admits(&mut self, requirement: &'a Requirement, of_volume: bool) -> bool {
        self.chosen.push(requirement);
        let (pool, is_any_node) = (self.pool, self.pool.labels.is_empty());
        let key = match requirement.key.as_str() {
            // A node's name is as unknown as its hostname, unless the node is there already.
            NodeSelectorTerm::NAME_FIELD if pool.source == PoolSource::StartingNode => {
                return requirement.admits(Some(&pool.name));
            }
            NodeSelectorTerm::NAME_FIELD if !is_any_node => label::HOSTNAME,
            key => key,
        };
        let same_key = |other: &&Requirement| {
            if is_any_node { other.key == key } else { label::current(&other.key) == label::current(&requirement.key) }
        };
        let together: Vec<_> = self.chosen.iter().copied().filter(same_key).chain(pool.requirements_on(key)).collect();
        let admitted = if pool.may_have_label(key) || of_volume {
            Requirement::can_all_hold(&together)
        } else {
            requirement.admits(None)
        };
        if !admitted {
            self.obstacle.get_or_insert_with(|| requirement.clone());
        }
        admitted
    }
}
