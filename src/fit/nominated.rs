//! A Pending pod for which preemption is clearing a node holds that node against pods of no higher priority.

use std::collections::BTreeMap;

use super::{Question, Rejection};
use crate::index::NodeSet;

impl<'a> Question<'a> {
    /// Such a node must pass both with and without its nominees. They bear on no other node.
    pub(super) fn yield_to_nominated(self, rejections: &mut Vec<Rejection<'a>>) {
        if self.is_for_kubelet() {
            return;
        }
        // By name, so that the message does not depend on the order in which the nodes were seen.
        let held: BTreeMap<_, _> = self.nominees().map(|(node, _)| (&self.nodes().get(node).name, node)).collect();
        for node in held.into_values() {
            let only: NodeSet = [node].into_iter().collect();
            let mut with_them = Self { nominees_of: Some(node), ..self }.rejections();
            with_them.retain(|rejection| rejection.nodes.contains(node));
            if with_them.is_empty() {
                continue;
            }
            for rejection in rejections.iter_mut() {
                rejection.nodes.set(node, false);
            }
            rejections.extend(with_them.into_iter().map(|one| Rejection {
                nodes: only.clone(),
                lasting: NodeSet::default(),
                ..one
            }));
        }
    }
}
