//! Whether a node that a pool could add would take the pod.
//!
//! A pod's demands on labels are a list of choices: its required node affinity offers a choice of
//! terms, and so does each of its bound volumes. A pool fits if one alternative from each choice
//! can hold on a single node, which a backtracking search finds out.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::{
    model::{
        Kind, List, NodeSelectorTerm, Operator, PersistentVolume, PodSpec, Pool, PoolSource,
        Requirement, Taint, UnlistedLabel, is_extended, label,
    },
    scheduler::{
        FilterContext,
        filter::{claims, node_affinity::clauses},
    },
};

/// The combinations multiply with each volume. After this many tries, the pool is assumed to fit.
const MAX_TRIES: usize = 2000;

/// Why no node of a pool would take the pod.
#[derive(Clone, Debug)]
pub enum PoolMismatch<'a> {
    /// The first requirement that the pool's labels could not meet.
    Label(Requirement),
    /// The pool's permanent taints that the pod does not tolerate.
    Taints(Vec<&'a Taint>),
    /// A resource, and a request for it that exceeds the pool's largest node.
    Resource(&'a str, i64),
    /// No term of the pod's node affinity can match any node at all.
    Terms,
}

/// Alternatives of which one must hold.
type Choice<'a> = Vec<Alternative<'a>>;

/// Requirements that must all hold.
struct Alternative<'a> {
    requirements: List<Cow<'a, Requirement>>,
    unlisted_label: UnlistedLabel,
}

impl<'a> Alternative<'a> {
    fn of_pod(requirements: List<Cow<'a, Requirement>>) -> Self {
        Self {
            requirements,
            unlisted_label: UnlistedLabel::Absent,
        }
    }

    /// A volume's CSI driver puts its own topology labels on nodes, and no pool lists those.
    fn of_volume(requirements: List<Cow<'a, Requirement>>) -> Self {
        Self {
            requirements,
            unlisted_label: UnlistedLabel::Possible,
        }
    }
}

/// What a pod needs of a new node, prepared once to be matched against every pool.
pub struct PodRequirements<'a> {
    context: FilterContext<'a>,
    choices: Vec<Choice<'a>>,
}

impl<'a> PodRequirements<'a> {
    /// Collects the requirements of the context's pod and of its bound volumes.
    pub fn of(context: FilterContext<'a>) -> Self {
        let spec = &context.pod.spec;
        let mut choices = vec![vec![unconditional_requirements(spec)]];
        if let Some(terms) = spec.required_node_terms() {
            choices.push(terms.iter().filter_map(node_affinity_term).collect());
        }
        for claimed in claims::look_up(context).0 {
            if let Some(volume) = claimed.volume
                && claimed.claim.bound_volume().is_some()
            {
                add_volume_choices(volume, &mut choices);
            }
        }
        Self { context, choices }
    }

    /// Why no node of the pool would take the pod, or `None` if one might.
    pub fn mismatch(&self, pool: &'a Pool) -> Option<PoolMismatch<'a>> {
        let mut search = LabelSearch::new(pool);
        if !search.satisfies(&self.choices) {
            return Some(match search.first_unmet {
                Some(requirement) => PoolMismatch::Label(requirement),
                None => PoolMismatch::Terms,
            });
        }
        for (resource, amount) in self.context.requested() {
            if pool.max_of(resource).is_some_and(|max| max < amount)
                && !self.may_be_overlaid(pool, resource)
                && self
                    .context
                    .cluster
                    .objects
                    .class_providing(resource)
                    .is_none()
            {
                return Some(PoolMismatch::Resource(resource, amount));
            }
        }
        let taints = pool.taints.iter();
        let untolerated: Vec<_> = taints.filter(|taint| self.is_kept_off_by(taint)).collect();
        if untolerated.is_empty() {
            None
        } else {
            Some(PoolMismatch::Taints(untolerated))
        }
    }

    /// Whether no node at all could meet the requirements on labels.
    pub fn contradict_each_other(&self) -> bool {
        !LabelSearch::new(&Pool::universal()).satisfies(&self.choices)
    }

    fn may_be_overlaid(&self, pool: &Pool, resource: &str) -> bool {
        let cluster = self.context.cluster;
        let has_overlay = || {
            cluster.objects.of_kind(Kind::NodeOverlay).next().is_some()
                || cluster.may_lack(Kind::NodeOverlay)
        };
        pool.source == PoolSource::Karpenter && is_extended(resource) && has_overlay()
    }

    fn is_kept_off_by(&self, taint: &Taint) -> bool {
        taint.blocks_scheduling(&self.context.pod.spec.tolerations)
            && !taint.has_transient_key(&self.context.config.transient_taints)
    }
}

/// The node selector, and the topology keys that a node must have for the pod's hard spread
/// constraints and required pod affinity.
fn unconditional_requirements(spec: &PodSpec) -> Alternative<'_> {
    let mut requirements = List::new();
    for (key, value) in &spec.node_selector {
        requirements.push(Cow::Owned(Requirement::equals(key.clone(), value.clone())));
    }
    for (_, constraint) in spec.required_topology_spread() {
        requirements.push(Cow::Owned(Requirement::exists(
            constraint.topology_key.clone(),
        )));
    }
    for term in spec.required_pod_affinity() {
        requirements.push(Cow::Owned(Requirement::exists(term.topology_key.clone())));
    }
    Alternative::of_pod(requirements)
}

/// `None` for an empty or invalid term, which matches no node.
fn node_affinity_term(term: &NodeSelectorTerm) -> Option<Alternative<'_>> {
    if term.is_empty() {
        return None;
    }
    let mut requirements = List::new();
    for clause in clauses(0, term) {
        if clause.validation_error().is_some() {
            return None;
        }
        requirements.push(clause.requirement);
    }
    Some(Alternative::of_pod(requirements))
}

fn add_volume_choices<'a>(volume: &'a PersistentVolume, choices: &mut Vec<Choice<'a>>) {
    if let Some(terms) = &volume.affinity {
        choices.push(terms.iter().map(volume_affinity_term).collect());
    }
    for in_zone in volume.zones() {
        // A volume's zone label does not constrain a node that lacks the label.
        let without_label = Requirement {
            key: in_zone.key.clone(),
            operator: Operator::DoesNotExist,
            values: List::new(),
        };
        choices.push(vec![
            Alternative::of_volume([Cow::Owned(without_label)].into()),
            Alternative::of_volume([Cow::Owned(in_zone)].into()),
        ]);
    }
}

fn volume_affinity_term(term: &NodeSelectorTerm) -> Alternative<'_> {
    Alternative::of_volume(term.expressions.iter().map(Cow::Borrowed).collect())
}

/// A backtracking search for alternatives that one node of a pool could meet together.
struct LabelSearch<'a> {
    pool: &'a Pool,
    /// The requirements of the alternatives that are chosen so far, by label.
    chosen: HashMap<&'a str, List<&'a Requirement>>,
    /// The label of each chosen requirement, in order, so that the latest can be undone.
    chosen_order: Vec<&'a str>,
    tries: usize,
    first_unmet: Option<Requirement>,
}

impl<'a> LabelSearch<'a> {
    fn new(pool: &'a Pool) -> Self {
        Self {
            pool,
            chosen: HashMap::default(),
            chosen_order: Vec::new(),
            tries: 0,
            first_unmet: None,
        }
    }

    /// Whether one alternative of each choice can hold, together with what is chosen already.
    fn satisfies(&mut self, choices: &'a [Choice<'_>]) -> bool {
        let Some((choice, later_choices)) = choices.split_first() else {
            return true;
        };
        let checkpoint = self.chosen_order.len();
        for alternative in choice {
            self.undo_to(checkpoint);
            self.tries += 1;
            if self.tries > MAX_TRIES {
                return true;
            }
            if self.choose_all(alternative) && self.satisfies(later_choices) {
                return true;
            }
        }
        false
    }

    fn undo_to(&mut self, checkpoint: usize) {
        for label in self.chosen_order.drain(checkpoint..) {
            if let Some(requirements) = self.chosen.get_mut(label) {
                requirements.pop();
            }
        }
    }

    fn choose_all(&mut self, alternative: &'a Alternative<'_>) -> bool {
        for requirement in &alternative.requirements {
            if !self.choose(requirement, alternative.unlisted_label) {
                return false;
            }
        }
        true
    }

    /// Adds a requirement, and returns whether all the requirements on its label can still hold.
    fn choose(&mut self, requirement: &'a Requirement, unlisted_label: UnlistedLabel) -> bool {
        let pool = self.pool;
        // A pool's nodes have the same value under a label's beta key and its current key. An
        // arbitrary node need not.
        let label = if pool.is_universal() {
            &requirement.key
        } else {
            label::current(&requirement.key)
        };
        let on_label = self.chosen.entry(label).or_default();
        on_label.push(requirement);
        self.chosen_order.push(label);

        let mut key = requirement.key.as_str();
        if key == NodeSelectorTerm::NAME_FIELD {
            if pool.source == PoolSource::StartingNode {
                return requirement.matches_value(Some(&pool.name));
            }
            // The name of a future node is as unknown as its hostname.
            if !pool.is_universal() {
                key = label::HOSTNAME;
            }
        }
        let is_admitted = pool.could_match_all(key, on_label, unlisted_label);
        if !is_admitted && self.first_unmet.is_none() {
            self.first_unmet = Some(requirement.clone());
        }
        is_admitted
    }
}
