//! `NodeName`: a pod that names its node may use no other.

use crate::scheduler::{Constraint, FilterContext, Rejections};

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    if let Some(name) = &context.pod.spec.node_name {
        let named = context.nodes().id(name).into_iter().collect();
        found.permanent(
            Constraint::NodeName(name),
            context.nodes().all().without(&named),
        );
    }
}
