//! What a pod waits for, and what is wrong with one node.

use itertools::Itertools;

use super::{Cause, Diagnosis, Those, resources};
use crate::{diagnostic::Diagnostic, fit::Demand, index::NodeSet, model::PODS, text};

impl Diagnosis<'_> {
    /// For a pod that some node could take, but none can now. The message lacks its full stop.
    pub fn waits(&self) -> Diagnostic {
        let possible = &self.fit.possible;
        let causes = self.smallest_cover(possible, |rejection| &rejection.nodes);
        let count = possible.len();
        if let [Cause { demand, .. }] = causes[..] {
            let subject =
                if count == 1 { "the only matching node".into() } else { format!("all {count} matching nodes") };
            let those = Those { nodes: possible.clone(), subject, one: count == 1 };
            return Diagnostic::new(format!("{} {}", those.are(), self.state(demand, possible)));
        }
        let mut left = possible.clone();
        let parts = causes.iter().map(|cause| {
            let nodes = left.and(&cause.nodes);
            left.remove(&nodes);
            format!(
                "{} {} {}",
                nodes.len(),
                if nodes.len() == 1 { "is" } else { "are" },
                self.state(cause.demand, &nodes)
            )
        });
        Diagnostic::new(format!("of the {count} matching nodes, {}", text::some_of(parts.collect_vec().into_iter(), 3)))
    }

    /// Completes "these nodes are ...".
    fn state(&self, demand: &Demand<'_>, nodes: &NodeSet) -> String {
        match *demand {
            Demand::Uncordoned => "cordoned".into(),
            Demand::Toleration(_) => {
                let taints = self.fit.rejections.iter().filter(|rejection| rejection.nodes.overlaps(nodes));
                let keys = taints
                    .filter_map(|one| if let Demand::Toleration(taint) = one.demand { Some(&taint.key) } else { None });
                format!("tainted {}", text::some_of(keys.dedup().collect_vec().into_iter(), 2))
            }
            Demand::Resource(PODS, _) => "out of pod slots".into(),
            Demand::Resource(resource, amount) => format!("short of {}", resources::amount_of(resource, amount)),
            _ => format!("without {}", Self::wanted(demand)),
        }
    }
}
