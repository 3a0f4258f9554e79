//! A Pending pod for which preemption is clearing a node holds that node against pods of no higher priority.

use super::{FilterContext, Rejection};
use crate::index::NodeSet;

impl<'a> FilterContext<'a> {
    /// Such a node must pass both with and without its nominees. They bear on no other node, so one more pass over the
    /// rules does for all of them.
    pub(super) fn yield_to_nominated(self, rejections: &mut Vec<Rejection<'a>>) {
        let context = self.with_nominees();
        let held: NodeSet = context.nominees().map(|(node, _)| node).collect();
        if held.is_empty() || self.bypasses_scheduler() {
            return;
        }
        let (mut with_them, mut lost) = (context.rejections(), NodeSet::default());
        for rejection in &mut with_them {
            rejection.nodes.keep(&held);
            rejection.permanent = NodeSet::default();
            lost.add(&rejection.nodes);
        }
        for rejection in rejections.iter_mut() {
            rejection.nodes.remove(&lost);
        }
        rejections.extend(
            with_them
                .into_iter()
                .filter(|rejection| !rejection.nodes.is_empty()),
        );
    }
}
