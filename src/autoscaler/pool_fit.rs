//! Whether a node that a pool could add would take the pod.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::{
    model::{
        List, Name, NodeSelectorTerm, Operator, PersistentVolume, Pool, PoolSource, Requirement,
        Taint, label,
    },
    scheduler::{
        FilterContext,
        filter::{claims, node_affinity::clauses},
    },
};

/// Terms multiply with volumes. After this many tries, the pool gets the benefit of the doubt.
const TRIES: usize = 2000;

/// Why no node of a pool would do.
#[derive(Clone, Debug)]
pub enum PoolMismatch<'a> {
    Label(Requirement),
    Taints(Vec<&'a Taint>),
    Resource(&'a str, i64),
    /// No term can match any node at all.
    Terms,
}

/// Requirements of which all must hold. For a volume's, a pool's nodes may also have labels that it does not list,
/// since the volume's driver adds its own.
struct Alternative<'a> {
    requirements: List<Cow<'a, Requirement>>,
    of_volume: bool,
}

/// What a pod asks of a node's labels: one alternative from each of the choices.
pub struct PodRequirements<'a> {
    context: FilterContext<'a>,
    choices: Vec<Vec<Alternative<'a>>>,
}

impl<'a> PodRequirements<'a> {
    pub fn of(context: FilterContext<'a>) -> Self {
        let spec = &context.pod.spec;
        let keys = spec.hard_spread().map(|(_, one)| &one.topology_key).chain(
            spec.required_affinity()
                .iter()
                .map(|term| &term.topology_key),
        );
        let selector = spec
            .node_selector
            .iter()
            .map(|(key, value)| Requirement::equals(key.clone(), value.clone()));
        let requirements = selector
            .chain(keys.cloned().map(Requirement::exists))
            .map(Cow::Owned)
            .collect();
        let mut choices = vec![vec![Alternative {
            requirements,
            of_volume: false,
        }]];
        choices.extend(
            spec.required_node_terms()
                .map(|terms| terms.iter().filter_map(alternative).collect()),
        );
        for one in claims::look_up(context).0 {
            choices.extend(
                one.volume
                    .filter(|_| one.claim.bound_volume().is_some())
                    .into_iter()
                    .flat_map(places),
            );
        }
        Self { context, choices }
    }

    pub fn refusal(&self, pool: &'a Pool) -> Option<PoolMismatch<'a>> {
        let mut search = Search::of(pool);
        if !search.finds(&self.choices) {
            return Some(
                search
                    .obstacle
                    .map_or(PoolMismatch::Terms, PoolMismatch::Label),
            );
        }
        let too_large = self
            .context
            .requested()
            .find(|(resource, amount)| pool.max_of(resource).is_some_and(|most| most < *amount));
        let repels = |taint: &&Taint| {
            taint.repels(&self.context.pod.spec.tolerations)
                && !taint.is_transient(&self.context.config.transient_taints)
        };
        let taints: Vec<_> = pool.taints.iter().filter(repels).collect();
        too_large
            .map(|(resource, amount)| PoolMismatch::Resource(resource, amount))
            .or((!taints.is_empty()).then_some(PoolMismatch::Taints(taints)))
    }

    /// Whether no node at all could meet them.
    pub fn contradict_each_other(&self) -> bool {
        !Search::of(&Pool::universal()).finds(&self.choices)
    }
}

/// `None` for a term that can match no node.
fn alternative(term: &NodeSelectorTerm) -> Option<Alternative<'_>> {
    let requirements =
        clauses(0, term).map(|clause| clause.flaw().is_none().then_some(clause.requirement));
    Some(Alternative {
        requirements: requirements.collect::<Option<_>>()?,
        of_volume: false,
    })
    .filter(|_| !term.is_empty())
}

fn places<'a>(volume: &'a PersistentVolume) -> impl Iterator<Item = Vec<Alternative<'a>>> {
    let all_of = |requirements| Alternative {
        requirements,
        of_volume: true,
    };
    let by_term = move |terms: &'a List<NodeSelectorTerm>| {
        terms
            .iter()
            .map(|term| all_of(term.expressions.iter().map(Cow::Borrowed).collect()))
            .collect()
    };
    // A volume's zone labels do not bind a node that has none.
    let absent = |key: &Name| {
        Cow::Owned(Requirement {
            key: key.clone(),
            operator: Operator::DoesNotExist,
            values: List::new(),
        })
    };
    let by_label = volume.zones().map(move |zone| {
        vec![
            all_of([absent(&zone.key)].into()),
            all_of([Cow::Owned(zone)].into()),
        ]
    });
    volume.affinity.iter().map(by_term).chain(by_label)
}

struct Search<'a> {
    pool: &'a Pool,
    /// By label.
    chosen: HashMap<&'a str, List<&'a Requirement>>,
    /// The label of each, in the order of choosing, so that the latest can be taken back.
    trail: Vec<&'a str>,
    tries: usize,
    /// The first requirement that could not be met.
    obstacle: Option<Requirement>,
}

impl<'a> Search<'a> {
    fn of(pool: &'a Pool) -> Self {
        Self {
            pool,
            chosen: HashMap::default(),
            trail: Vec::new(),
            tries: 0,
            obstacle: None,
        }
    }

    fn finds(&mut self, choices: &'a [Vec<Alternative<'_>>]) -> bool {
        let Some((choice, rest)) = choices.split_first() else {
            return true;
        };
        let before = self.trail.len();
        choice.iter().any(|alternative| {
            for label in self.trail.drain(before..) {
                self.chosen.get_mut(label).and_then(|chosen| chosen.pop());
            }
            self.tries += 1;
            self.tries > TRIES
                || alternative
                    .requirements
                    .iter()
                    .all(|one| self.admits(one, alternative.of_volume))
                    && self.finds(rest)
        })
    }

    fn admits(&mut self, requirement: &'a Requirement, of_volume: bool) -> bool {
        let (pool, is_any_node) = (self.pool, self.pool.labels.is_empty());
        let label = if is_any_node {
            &requirement.key
        } else {
            label::current(&requirement.key)
        };
        self.chosen.entry(label).or_default().push(requirement);
        self.trail.push(label);
        let key = match requirement.key.as_str() {
            // A node's name is as unknown as its hostname, unless the node is there already.
            NodeSelectorTerm::NAME_FIELD if pool.source == PoolSource::StartingNode => {
                return requirement.admits(Some(&pool.name));
            }
            NodeSelectorTerm::NAME_FIELD if !is_any_node => label::HOSTNAME,
            key => key,
        };
        let together: Vec<_> = self.chosen[label]
            .iter()
            .copied()
            .chain(pool.requirements_on(key))
            .collect();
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
