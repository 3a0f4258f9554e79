//! The best node for each of many replicas, without scoring every node for each.
//!
//! Most nodes differ only in their free resources. So the nodes are sorted into classes, within
//! which every other plugin gives the same score, and only the best node of each class is scored.
//! Those few have the same lowest and highest raw scores as all the nodes, so the result is the
//! scheduler's. A node that gets a replica moves to the class of its like that have one too.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Scorer;
use crate::{
    index::{NodeId, NodeSet},
    work,
};

/// Chooses nodes for the copies of one pod.
pub struct ReplicaScorer<'a> {
    scorer: Scorer<'a>,
    classes: Vec<Class>,
}

/// Nodes that differ only in their resource scores.
#[derive(Default)]
struct Class {
    /// Sorted, which puts the best first.
    members: Vec<Member>,
    /// The class for a member that gets another replica.
    next: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    resource_score: Reverse<i64>,
    tie_position: usize,
    node: NodeId,
}

/// Nodes in classes, which each plugin splits further.
pub(super) struct Partition {
    /// Each node, in the order of ties, with the number of its class.
    nodes: Vec<(NodeId, usize)>,
    classes: usize,
}

impl Partition {
    /// Afterwards, the nodes of one class all have the same value.
    pub fn split_by(&mut self, value: impl Fn(NodeId) -> i64) {
        work::charge(self.nodes.len());
        let mut numbers = HashMap::default();
        for (node, class) in &mut self.nodes {
            let unused = numbers.len();
            *class = *numbers.entry((*class, value(*node))).or_insert(unused);
        }
        self.classes = numbers.len();
    }

    /// The same for a table by node id, which a plugin leaves empty if it has nothing to count.
    pub fn split_by_table(&mut self, by_node: &[i64]) {
        if !by_node.is_empty() {
            self.split_by(|node| by_node[node]);
        }
    }
}

impl<'a> ReplicaScorer<'a> {
    /// `candidates` must hold every node that will be feasible for some replica.
    pub fn new(scorer: Scorer<'a>, candidates: &NodeSet) -> Self {
        let nodes = scorer.in_tie_order(candidates).into_iter();
        let mut partition = Partition {
            nodes: nodes.map(|node| (node, 0)).collect(),
            classes: 1,
        };
        scorer.split(&mut partition);

        let mut classes = Vec::new();
        classes.resize_with(partition.classes, Class::default);
        work::charge(2 * partition.nodes.len());
        for (tie_position, (node, class)) in partition.nodes.into_iter().enumerate() {
            classes[class].members.push(Member {
                resource_score: Reverse(scorer.resources.total(node)),
                tie_position,
                node,
            });
        }
        for class in &mut classes {
            class.members.sort_by_key(|member| member.resource_score);
        }
        Self { scorer, classes }
    }

    /// Finds the node that [`Scorer::best`] would, and counts a copy of the pod as running there.
    pub fn place_on_best(&mut self, feasible: &NodeSet) -> Option<NodeId> {
        let mut leaders = Vec::new();
        for (class, Class { members, .. }) in self.classes.iter().enumerate() {
            let nodes = members.iter().map(|member| member.node);
            if let Some(position) = feasible.position_of_first(nodes) {
                leaders.push((members[position], class, position));
            }
        }
        work::charge(4 * leaders.len());
        leaders.sort_unstable_by_key(|(member, ..)| member.tie_position);
        let nodes: Vec<_> = leaders.iter().map(|(member, ..)| member.node).collect();
        let best = self.scorer.best_of(&nodes, feasible)?;

        let (_, class, position) = leaders
            .into_iter()
            .find(|(member, ..)| member.node == best)?;
        self.scorer.place(best);
        self.move_to_next_class(class, position);
        Some(best)
    }

    fn move_to_next_class(&mut self, class: usize, position: usize) {
        let mut member = self.classes[class].members.remove(position);
        member.resource_score = Reverse(self.scorer.resources.total(member.node));

        let unused = self.classes.len();
        let next = *self.classes[class].next.get_or_insert(unused);
        if next == unused {
            self.classes.push(Class::default());
        }
        let members = &mut self.classes[next].members;
        members.insert(members.partition_point(|other| *other < member), member);
    }
}
