//! `VolumeZone`: a node that has any zone or region label must be where the volume's labels say.

use super::claims::Claimed;
use crate::{
    index::NodeSet,
    model::{Requirement, label},
    scheduler::{Constraint, FilterContext, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, claimed: &[Claimed<'a>], found: &mut Rejections<'a>) {
    let labels = context.nodes().labels();
    for one in claimed.iter().filter(|one| !one.ephemeral) {
        for zone in one.volume.iter().flat_map(|volume| volume.zones()) {
            let mut elsewhere = NodeSet::default();
            for key in label::ZONAL {
                elsewhere.add(&labels.with_key(key));
            }
            // The current label stands in for an obsolete one that the node lacks, and not the reverse.
            let current = Requirement {
                key: label::current(&zone.key).into(),
                ..zone.clone()
            };
            let by_current =
                labels.meeting(&current, &elsewhere.without(&labels.with_key(&zone.key)));
            elsewhere.remove(&labels.meeting(&zone, &elsewhere));
            elsewhere.remove(&by_current);
            found.permanent(Constraint::VolumeZone(one.at.clone(), zone), elsewhere);
        }
    }
}
