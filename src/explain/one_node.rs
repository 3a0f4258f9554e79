//! Lists everything that keeps a pod off one node.

use super::{Diagnosis, filter::wording};
use crate::{
    index::{NodeId, NodeSet},
    scheduler::{Constraint, Fit},
};

/// One thing that keeps a pod off a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeReason {
    /// A clause, such as "node-1 is cordoned".
    pub message: String,
    /// Whether it would hold even in an empty and healthy cluster.
    pub is_permanent: bool,
}

pub fn reasons(diagnosis: &Diagnosis<'_>, node: NodeId) -> Vec<NodeReason> {
    let fit = diagnosis.fit;
    let name = &diagnosis.nodes().get(node).name;
    let only_node = NodeSet::from_iter([node]);
    let mut reasons = Vec::new();
    if !fit.considered.contains(node) {
        reasons.push(NodeReason {
            message: format!("{name} is listed under ignoreNodes"),
            is_permanent: true,
        });
    }
    for rejection in &fit.rejections {
        let constraint = &rejection.constraint;
        if !rejection.nodes.contains(node) {
            continue;
        }
        if let Constraint::NodeAffinity(mismatch) = constraint
            && mismatch.is_from_pre_filter()
        {
            continue;
        }
        let wording = wording(constraint);
        let message = match wording.reason_on_node(diagnosis, node) {
            Some(reason) => reason,
            None => format!(
                "{name} is {}",
                wording.describe_failing_nodes(diagnosis, &only_node)
            ),
        };
        reasons.push(NodeReason {
            message,
            is_permanent: is_permanent(fit, constraint, node),
        });
    }
    reasons
}

/// On a node with nominated pods a constraint has two rejections, and only the
/// first says whether it is permanent.
fn is_permanent(fit: &Fit<'_>, constraint: &Constraint<'_>, node: NodeId) -> bool {
    let mut rejections = fit.rejections.iter();
    rejections
        .any(|rejection| rejection.permanent.contains(node) && rejection.constraint == *constraint)
}
