//! `NodeAffinity`: a node must meet the node selector, and one of the required terms.

use std::{borrow::Cow, fmt};

use foldhash::HashSet;
use itertools::Itertools;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    index::{NodeSet, Nodes},
    model::{KubeVersion, Name, NodeSelectorTerm, Operator, PodSpec, Requirement},
    scheduler::{FilterContext, NodeRequirement, RequirementOrigin},
};

const TERMS_SHOWN: usize = 3;

/// The part of the selector or of the affinity that a node fails. `Display`
/// says what a matching node has.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeAffinityMismatch<'a> {
    /// A requirement of the node selector, or one that every term has.
    Requirement(NodeRequirement<'a>),
    /// The node matches none of the terms, apart from the requirements that they share.
    Terms(&'a [NodeSelectorTerm]),
    /// Every term names nodes in `matchFields`, and this node is not among them.
    NotNamed,
    /// Every term names nodes in `matchFields`, in ways that contradict each other.
    ConflictingNames,
}

impl NodeAffinityMismatch<'_> {
    /// Such a rejection only repeats what the terms say, under another of the scheduler's reasons.
    pub fn is_from_pre_filter(&self) -> bool {
        match self {
            Self::Requirement(_) | Self::Terms(_) => false,
            Self::NotNamed | Self::ConflictingNames => true,
        }
    }
}

impl Failure for NodeAffinityMismatch<'_> {
    fn plugin(&self) -> FilterPlugin {
        if self.is_from_pre_filter() {
            FilterPlugin::PreFilter
        } else {
            FilterPlugin::NodeAffinity
        }
    }

    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Requirement(_) | Self::Terms(_) => {
                "node(s) didn't match Pod's node affinity/selector"
            }
            Self::NotNamed => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Self::ConflictingNames => "pod affinity terms conflict",
        })
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Unresolvable
    }
}

impl fmt::Display for NodeAffinityMismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requirement(required) => write!(f, "{}", required.requirement),
            Self::Terms(terms) => {
                let mut shown = terms
                    .iter()
                    .take(TERMS_SHOWN)
                    .map(|term| format!("({term})"));
                f.write_str(&shown.join(" or "))
            }
            Self::NotNamed | Self::ConflictingNames => f.write_str("a name that matchFields lists"),
        }
    }
}

pub(in crate::scheduler) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    let nodes = context.nodes();
    let spec = &context.pod.spec;
    for required in selector_requirements(spec) {
        check_requirement(nodes, required, rejections);
    }
    let Some(terms) = spec.required_node_terms() else {
        return;
    };

    // A requirement that every term has is checked alone, so that a diagnosis can single it out.
    let shared = shared_requirements(terms);
    let matching_no_term = nodes_matching_no_term(nodes, terms, &shared);
    for required in shared {
        check_requirement(nodes, required, rejections);
    }
    let mismatch = NodeAffinityMismatch::Terms(terms);
    rejections.add_permanent(Constraint::NodeAffinity(mismatch), matching_no_term);

    if !context.bypasses_scheduler() {
        pre_filter(nodes, terms, rejections);
    }
}

/// What every node must meet, whichever term it matches.
pub fn unconditional_requirements(spec: &PodSpec) -> impl Iterator<Item = NodeRequirement<'_>> {
    let shared = spec
        .required_node_terms()
        .map(|terms| shared_requirements(terms));
    selector_requirements(spec).chain(shared.into_iter().flatten())
}

fn selector_requirements(spec: &PodSpec) -> impl Iterator<Item = NodeRequirement<'_>> {
    spec.node_selector
        .iter()
        .map(|(key, value)| NodeRequirement {
            requirement: Cow::Owned(Requirement::equals(key.clone(), value.clone())),
            origin: RequirementOrigin::NodeSelector,
        })
}

fn check_requirement<'a>(
    nodes: &Nodes,
    required: NodeRequirement<'a>,
    rejections: &mut Rejections<'a>,
) {
    let failing = nodes
        .all()
        .difference(&required.matching(nodes, nodes.all()));
    let mismatch = NodeAffinityMismatch::Requirement(required);
    rejections.add_permanent(Constraint::NodeAffinity(mismatch), failing);
}

/// The terms with their positions, less the empty ones, which match no node.
pub fn non_empty_terms(
    terms: &[NodeSelectorTerm],
) -> impl Iterator<Item = (usize, &NodeSelectorTerm)> {
    terms
        .iter()
        .enumerate()
        .filter(|(_, term)| !term.is_empty())
}

/// The requirements of the first term that every other term has too.
fn shared_requirements(terms: &[NodeSelectorTerm]) -> Vec<NodeRequirement<'_>> {
    let mut terms = non_empty_terms(terms);
    let Some((position, first)) = terms.next() else {
        return Vec::new();
    };
    let mut shared: Vec<_> = clauses(position, first).collect();
    for (position, term) in terms {
        if shared.is_empty() {
            break;
        }
        let in_term: HashSet<_> = clauses(position, term)
            .map(|required| required.normalized())
            .collect();
        shared.retain(|required| in_term.contains(&required.normalized()));
    }
    shared
}

/// The nodes that fail every term, even if the `shared` requirements are left out.
fn nodes_matching_no_term(
    nodes: &Nodes,
    terms: &[NodeSelectorTerm],
    shared: &[NodeRequirement<'_>],
) -> NodeSet {
    // All the requirements of an only term are shared.
    if non_empty_terms(terms).count() == 1 {
        return NodeSet::default();
    }
    let shared: HashSet<_> = shared.iter().map(NodeRequirement::normalized).collect();
    let mut unmatched = nodes.all().clone();
    for (position, term) in non_empty_terms(terms) {
        let mut matching = unmatched.clone();
        for required in clauses(position, term) {
            if shared.is_empty() || !shared.contains(&required.normalized()) {
                matching = required.matching(nodes, &matching);
            }
        }
        unmatched.subtract(&matching);
    }
    unmatched
}

/// If every term names nodes, the scheduler looks at no other node.
fn pre_filter(nodes: &Nodes, terms: &[NodeSelectorTerm], rejections: &mut Rejections<'_>) {
    let Some(names) = named_nodes(terms) else {
        return;
    };
    let mismatch = if names.is_empty() {
        NodeAffinityMismatch::ConflictingNames
    } else {
        NodeAffinityMismatch::NotNamed
    };
    let listed = names.iter().filter_map(|name| nodes.id(name)).collect();
    // The terms themselves already reject these nodes permanently.
    rejections.add_transient(
        Constraint::NodeAffinity(mismatch),
        nodes.all().difference(&listed),
    );
}

/// The names that the terms allow, or `None` unless every term lists some.
fn named_nodes(terms: &[NodeSelectorTerm]) -> Option<Vec<&Name>> {
    if terms.is_empty() {
        return None;
    }
    let mut names = Vec::new();
    for term in terms {
        let mut name_lists = term.fields.iter().filter(|field| {
            field.key == NodeSelectorTerm::NAME_FIELD && field.operator == Operator::In
        });
        let mut in_every_list = name_lists.next()?.values.iter().collect();
        for list in name_lists {
            list.retain_matching(&mut in_every_list);
        }
        names.append(&mut in_every_list);
    }
    Some(names)
}

/// The nodes that meet every requirement of a term.
pub fn matching_nodes(nodes: &Nodes, term: &NodeSelectorTerm) -> NodeSet {
    let mut matching = nodes.all().clone();
    for required in clauses(0, term) {
        matching = required.matching(nodes, &matching);
    }
    matching
}

/// The `matchExpressions` and `matchFields` of the term at `position` in `nodeSelectorTerms`.
pub fn clauses(
    position: usize,
    term: &NodeSelectorTerm,
) -> impl Iterator<Item = NodeRequirement<'_>> {
    let expressions = term.expressions.iter().enumerate();
    let expressions = expressions.map(move |(index, requirement)| NodeRequirement {
        requirement: Cow::Borrowed(requirement),
        origin: RequirementOrigin::Expression {
            term: position,
            index,
        },
    });
    let fields = term.fields.iter().enumerate();
    let fields = fields.map(move |(index, requirement)| NodeRequirement {
        requirement: Cow::Borrowed(requirement),
        origin: RequirementOrigin::Field {
            term: position,
            index,
        },
    });
    expressions.chain(fields)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        fixtures::cluster,
        index::Cluster,
        scheduler::tests::{Permanent, Transient, assert_rejects, labelled_node, plain_node},
    };

    const REASON: &str = "node(s) didn't match Pod's node affinity/selector";

    fn hdd_and_ssd() -> Cluster {
        cluster(&[
            labelled_node("hdd", "disk", "hdd"),
            labelled_node("ssd", "disk", "ssd"),
        ])
    }

    fn requiring(terms: &[Value]) -> Value {
        let required = json!({"nodeSelectorTerms": terms});
        let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": required});
        json!({"spec": {"affinity": {"nodeAffinity": affinity}}})
    }

    fn disk_is(value: &str) -> Value {
        json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": [value]}]})
    }

    #[test]
    fn a_node_must_meet_the_selector_and_one_term() {
        let only_ssd = vec![("hdd", Permanent, REASON)];
        let neither = vec![("hdd", Permanent, REASON), ("ssd", Permanent, REASON)];
        for (changes, expected) in [
            (
                json!({"spec": {"nodeSelector": {"disk": "ssd"}}}),
                &only_ssd,
            ),
            (requiring(&[disk_is("ssd")]), &only_ssd),
            (requiring(&[disk_is("nvme"), disk_is("ssd")]), &only_ssd),
            (requiring(&[json!({}), disk_is("ssd")]), &only_ssd),
            (requiring(&[disk_is("hdd"), disk_is("ssd")]), &vec![]),
            (requiring(&[json!({})]), &neither),
        ] {
            assert_rejects(&hdd_and_ssd(), &changes, expected);
        }
    }

    #[test]
    fn terms_that_name_nodes_are_also_settled_in_pre_filter() {
        let field = json!({"key": "metadata.name", "operator": "In", "values": ["a"]});
        let changes = requiring(&[json!({"matchFields": [field]})]);
        let expected = [
            (
                "b",
                Transient,
                "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            ),
            ("b", Permanent, REASON),
        ];
        assert_rejects(
            &cluster(&[plain_node("a"), plain_node("b")]),
            &changes,
            &expected,
        );
    }
}
