//! `NodeAffinity`: the node selector, and one of the required terms.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::{
    index::{NodeSet, Nodes},
    model::{Name, NodeSelectorTerm, Operator, Requirement},
    scheduler::{Constraint, FilterContext, NodeRequirement, Origin, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    let (nodes, spec) = (context.nodes(), &context.pod.spec);
    let mut require = |requirement: Cow<'a, Requirement>, origin| {
        let clause = NodeRequirement {
            requirement,
            origin,
        };
        let failing = nodes.all().without(&clause.meeting(nodes, nodes.all()));
        found.permanent(Constraint::Label(clause), failing);
    };
    for (key, value) in &spec.node_selector {
        require(
            Cow::Owned(Requirement::equals(key.clone(), value.clone())),
            Origin::NodeSelector,
        );
    }
    let Some(terms) = spec.required_node_terms() else {
        return;
    };

    // A clause that every term has is a demand of its own, so that a diagnosis can single it out.
    let real = || {
        terms
            .iter()
            .enumerate()
            .filter(|(_, term)| !term.is_empty())
    };
    let (common, mut failing) = (common_clauses(terms), nodes.all().clone());
    if real().count() == 1 {
        failing = NodeSet::default();
    } else {
        let shared: HashSet<_> = common.iter().map(NodeRequirement::meaning).collect();
        for (index, term) in real() {
            let own = clauses(index, term)
                .filter(|clause| shared.is_empty() || !shared.contains(&clause.meaning()));
            failing.remove(&own.fold(failing.clone(), |left, clause| clause.meeting(nodes, &left)));
        }
    }
    for clause in common {
        require(clause.requirement, clause.origin);
    }
    found.permanent(Constraint::AnyTerm(terms), failing);

    if let Some(names) = named(terms).filter(|_| !context.bypasses_scheduler()) {
        let named = names.iter().filter_map(|name| nodes.id(name)).collect();
        found.transient(
            Constraint::Named {
                conflict: names.is_empty(),
            },
            nodes.all().without(&named),
        );
    }
}

/// The clauses of the first term that every other term has too. Empty terms do not count.
fn common_clauses(terms: &[NodeSelectorTerm]) -> Vec<NodeRequirement<'_>> {
    let mut real = terms
        .iter()
        .enumerate()
        .filter(|(_, term)| !term.is_empty());
    let mut common: Vec<_> = real
        .next()
        .into_iter()
        .flat_map(|(index, term)| clauses(index, term))
        .collect();
    for (index, term) in real {
        if common.is_empty() {
            break;
        }
        let meanings: HashSet<_> = clauses(index, term)
            .map(|clause| clause.meaning())
            .collect();
        common.retain(|clause| meanings.contains(&clause.meaning()));
    }
    common
}

impl FilterContext<'_> {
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
        terms
            .iter()
            .filter(|one| !one.term.is_empty())
            .map(move |one| {
                (
                    one.weight.into(),
                    clauses(0, &one.term).fold(nodes.all().clone(), |left, clause| {
                        clause.meeting(nodes, &left)
                    }),
                )
            })
    }
}

pub fn clauses(term: usize, of: &NodeSelectorTerm) -> impl Iterator<Item = NodeRequirement<'_>> {
    let expressions = of
        .expressions
        .iter()
        .enumerate()
        .map(move |(index, one)| (one, Origin::Expression { term, index }));
    let fields = of
        .fields
        .iter()
        .enumerate()
        .map(move |(index, one)| (one, Origin::Field { term, index }));
    expressions
        .chain(fields)
        .map(|(requirement, origin)| NodeRequirement {
            requirement: Cow::Borrowed(requirement),
            origin,
        })
}

/// The only nodes that the scheduler looks at, if every term names some.
fn named(terms: &[NodeSelectorTerm]) -> Option<Vec<&Name>> {
    let mut names = Vec::new();
    for term in terms {
        let mut lists = term.fields.iter().filter(|field| {
            field.key == NodeSelectorTerm::NAME_FIELD && field.operator == Operator::In
        });
        let mut in_all = lists.next()?.values.iter().collect();
        lists.for_each(|other| other.keep_admitted(&mut in_all));
        names.append(&mut in_all);
    }
    (!terms.is_empty()).then_some(names)
}

impl NodeRequirement<'_> {
    pub fn is_on_name(&self) -> bool {
        matches!(self.origin, Origin::Field { .. })
    }

    /// Two clauses that mean the same are equal in this, whatever the order of their values.
    fn meaning(&self) -> (bool, Name, Operator, Vec<Name>) {
        let Requirement { key, operator, .. } = &*self.requirement;
        let values = self
            .requirement
            .distinct_values()
            .into_iter()
            .cloned()
            .collect();
        (self.is_on_name(), key.clone(), operator.clone(), values)
    }

    /// Why the scheduler cannot parse it, if it cannot.
    pub fn flaw(&self) -> Option<&'static str> {
        let Requirement {
            key,
            operator,
            values,
        } = &*self.requirement;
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
        let named = self
            .requirement
            .values
            .iter()
            .filter_map(|name| nodes.id(name))
            .collect();
        match self.requirement.operator {
            _ if self.flaw().is_some() => NodeSet::default(),
            Operator::In => among.and(&named),
            _ => among.without(&named),
        }
    }
}
