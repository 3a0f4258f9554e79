//! Why a pod fits no node, in names and numbers: the smallest set of its demands that no node meets.

mod cover;
mod labels;
mod resources;
mod taints;
mod waiting;

use itertools::Itertools;

use super::{Demand, Fit, Rejection};
use crate::{
    annotation::Placement,
    diagnostic::{Diagnostic, FieldPath},
    index::{NodeSet, Nodes},
    model::{Name, PODS, is_extended},
    text,
};

pub struct Diagnosis<'a> {
    pub fit: &'a Fit<'a>,
    /// Tells which clauses came from annotations.
    pub placement: &'a Placement,
}

/// A demand in a cover, with the nodes that fail it. All taints count as one, or each tainted pool would add a cause.
struct Cause<'a> {
    demand: &'a Demand<'a>,
    nodes: NodeSet,
}

/// Some nodes, as the subject of a sentence.
struct Those {
    nodes: NodeSet,
    subject: String,
    one: bool,
}

impl Those {
    fn have(&self) -> String {
        format!("{} {}", self.subject, if self.one { "has" } else { "have" })
    }

    fn are(&self) -> String {
        format!("{} {}", self.subject, if self.one { "is" } else { "are" })
    }
}

impl<'a> Diagnosis<'a> {
    fn nodes(&self) -> &'a Nodes {
        self.fit.question.nodes()
    }

    /// For a pod that every node rejects for good.
    pub fn never(&self) -> Diagnostic {
        let mut causes = self.smallest_cover(&self.fit.offered, |rejection| &rejection.lasting);
        causes.sort_by_key(|cause| blame(cause.demand));
        let Some((blamed, others)) = causes.split_last() else { return Diagnostic::new("there is no node to use.") };
        let those = self.meeting(others);
        let diagnostic = match *blamed.demand {
            Demand::NodeName(name) => self.absent_node(name),
            Demand::Toleration(_) => self.untolerated(&those),
            Demand::Resource(resource, amount) => self.too_large(resource, amount, &those),
            _ => self.unmatched(&causes),
        };
        if self.fit.question.is_for_kubelet() {
            return diagnostic.help("spec.nodeName bypasses the scheduler: only that node is judged, by its kubelet.");
        }
        diagnostic
    }

    fn smallest_cover(&self, nodes: &NodeSet, rejected: impl Fn(&'a Rejection<'a>) -> &'a NodeSet) -> Vec<Cause<'a>> {
        let mut causes: Vec<Cause<'a>> = Vec::new();
        for rejection in self.fit.rejections.iter().filter(|rejection| rejected(rejection).overlaps(nodes)) {
            match (causes.last_mut(), &rejection.demand) {
                (Some(Cause { demand: Demand::Toleration(_), nodes }), Demand::Toleration(_)) => {
                    nodes.add(rejected(rejection));
                }
                (_, demand) => causes.push(Cause { demand, nodes: rejected(rejection).clone() }),
            }
        }
        // Of equal covers, prefer what the pod asks for to what it lacks: a toleration is seldom the right mend.
        causes.sort_by_key(|cause| matches!(cause.demand, Demand::Toleration(_)));
        let sets: Vec<_> = causes.iter_mut().map(|cause| std::mem::take(&mut cause.nodes)).collect();
        let chosen = cover::smallest(&sets, nodes).into_iter();
        chosen.map(|index| Cause { demand: causes[index].demand, nodes: sets[index].clone() }).collect()
    }

    /// The nodes that meet all of `causes`.
    fn meeting(&self, causes: &[Cause<'_>]) -> Those {
        let mut nodes = self.fit.offered.clone();
        for cause in causes {
            nodes.remove(&cause.nodes);
        }
        let traits = text::some_of(causes.iter().map(|cause| Self::wanted(cause.demand)), 3);
        let subject = match (nodes.len(), causes.first().map(|cause| cause.demand)) {
            (_, Some(Demand::NodeName(name))) => format!("node {name}"),
            (1, None) => "the only node".into(),
            (count, None) => format!("all {count} nodes"),
            (1, _) => format!("the only node with {traits}"),
            (count, _) => format!("the {count} nodes with {traits}"),
        };
        Those { one: nodes.len() == 1, nodes, subject }
    }

    /// What a node that meets the demand has.
    fn wanted(demand: &Demand<'_>) -> String {
        match demand {
            Demand::NodeName(name) => format!("the name {name}"),
            Demand::Label(clause) => clause.requirement.to_string(),
            Demand::AnyTerm(terms) => terms.iter().take(3).map(|term| format!("({term})")).join(" or "),
            Demand::Toleration(_) => "no taint against this pod".into(),
            Demand::Resource(resource, amount) => resources::amount_of(resource, *amount),
            _ => format!("a pass on {}", demand.rule().name()),
        }
    }

    fn absent_node(&self, name: &str) -> Diagnostic {
        let message = if self.nodes().id(name).is_some() {
            format!("node {name} is listed under ignoreNodes in berth's configuration.")
        } else {
            let near = text::nearest(name, self.nodes().names(&self.fit.offered).map(Name::as_str));
            format!("no node is named {}{}", text::clip(name, 253), text::did_you_mean(near))
        };
        Diagnostic::new(message).at(FieldPath::of("spec.nodeName"))
    }
}

/// In a cover, the demand that ranks highest is the one to mend. The others only say which nodes are meant.
fn blame(demand: &Demand<'_>) -> u8 {
    match demand {
        Demand::NodeName(_) => 0,
        Demand::Label(_) | Demand::AnyTerm(_) => 1,
        // Asking for a GPU picks nodes, as a label does.
        Demand::Resource(resource, _) if is_extended(resource) || *resource == PODS => 2,
        Demand::Toleration(_) => 3,
        _ => 4,
    }
}
