//! `NodeAffinity`: the node selector, and one of the required terms.

use std::borrow::Cow;

use super::{Clause, Demand, Origin, Question, Rejections};
use crate::{
    index::{NodeSet, Nodes},
    model::{Name, NodeSelectorTerm, Operator, Requirement},
};

pub(super) fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    let (nodes, spec) = (question.nodes(), &question.pod.spec);
    let mut require = |requirement: Cow<'a, Requirement>, origin| {
        let clause = Clause { requirement, origin };
        let failing = nodes.all().without(&clause.meeting(nodes, nodes.all()));
        found.lasting(Demand::Label(clause), failing);
    };
    for (key, value) in &spec.node_selector {
        require(Cow::Owned(Requirement::equals(key.clone(), value.clone())), Origin::NodeSelector);
    }
    let Some(terms) = spec.required_node_terms() else { return };

    // A clause that every term has is a demand of its own, so that a diagnosis can single it out.
    let real = || terms.iter().enumerate().filter(|(_, term)| !term.is_empty());
    let shared = |clause: &Clause<'_>| {
        real().all(|(_, term)| {
            let own = if clause.is_on_name() { &term.fields } else { &term.expressions };
            own.iter().any(|other| other.same_as(&clause.requirement))
        })
    };
    let common: Vec<_> = real().take(1).flat_map(|(index, term)| clauses(index, term)).filter(shared).collect();
    let mut failing = nodes.all().clone();
    for (index, term) in real() {
        let is_common = |clause: &Clause<'_>| {
            common.iter().any(|other| {
                other.is_on_name() == clause.is_on_name() && other.requirement.same_as(&clause.requirement)
            })
        };
        let own = clauses(index, term).filter(|clause| !is_common(clause));
        failing.remove(&own.fold(failing.clone(), |left, clause| clause.meeting(nodes, &left)));
    }
    for clause in common {
        require(clause.requirement, clause.origin);
    }
    found.lasting(Demand::AnyTerm(terms), failing);

    if let Some(names) = named(terms).filter(|_| !question.is_for_kubelet()) {
        let named = names.iter().filter_map(|name| nodes.id(name)).collect();
        found.passing(Demand::Named { conflict: names.is_empty() }, nodes.all().without(&named));
    }
}

impl Question<'_> {
    /// By node, the sum of the weights of the preferred terms that it meets.
    pub fn preference_by_node(self) -> Vec<i64> {
        let mut sums = vec![0; self.nodes().slots()];
        for (weight, nodes) in self.preferred_nodes() {
            for node in nodes.iter() {
                sums[node] += weight;
            }
        }
        sums
    }

    /// Each preferred term's weight, and the nodes that meet it.
    pub fn preferred_nodes(self) -> impl Iterator<Item = (i64, NodeSet)> {
        let (nodes, terms) = (self.nodes(), self.pod.spec.preferred_node_terms());
        terms.iter().filter(|one| !one.term.is_empty()).map(move |one| {
            (
                one.weight.into(),
                clauses(0, &one.term).fold(nodes.all().clone(), |left, clause| clause.meeting(nodes, &left)),
            )
        })
    }
}

pub fn clauses(term: usize, of: &NodeSelectorTerm) -> impl Iterator<Item = Clause<'_>> {
    let expressions =
        of.expressions.iter().enumerate().map(move |(index, one)| (one, Origin::Expression { term, index }));
    let fields = of.fields.iter().enumerate().map(move |(index, one)| (one, Origin::Field { term, index }));
    expressions.chain(fields).map(|(requirement, origin)| Clause { requirement: Cow::Borrowed(requirement), origin })
}

/// The only nodes that the scheduler looks at, if every term names some.
fn named(terms: &[NodeSelectorTerm]) -> Option<Vec<&Name>> {
    let mut names = Vec::new();
    for term in terms {
        let mut lists = term
            .fields
            .iter()
            .filter(|field| field.key == NodeSelectorTerm::NAME_FIELD && field.operator == Operator::In);
        let first = lists.next()?;
        names.extend(first.values.iter().filter(|name| lists.clone().all(|other| other.values.contains(name))));
    }
    (!terms.is_empty()).then_some(names)
}

impl Clause<'_> {
    pub fn is_on_name(&self) -> bool {
        matches!(self.origin, Origin::Field { .. })
    }

    /// Why the scheduler cannot parse it, if it cannot.
    pub fn flaw(&self) -> Option<&'static str> {
        let Requirement { key, operator, values } = &*self.requirement;
        if !self.is_on_name() {
            return self.requirement.flaw();
        }
        let sound = key == NodeSelectorTerm::NAME_FIELD
            && matches!(operator, Operator::In | Operator::NotIn)
            && values.len() == 1;
        (!sound).then_some("matchFields takes metadata.name, In or NotIn, and one value")
    }

    /// Those of `among` that meet it.
    pub fn meeting(&self, nodes: &Nodes, among: &NodeSet) -> NodeSet {
        if !self.is_on_name() {
            return nodes.labels().meeting(&self.requirement, among);
        }
        let named = self.requirement.values.iter().filter_map(|name| nodes.id(name)).collect();
        match self.requirement.operator {
            _ if self.flaw().is_some() => NodeSet::default(),
            Operator::In => among.and(&named),
            _ => among.without(&named),
        }
    }
}
