//! What sets a workload's number of replicas from outside: an autoscaler, or `kubectl scale`.

use super::{
    json::DecodeError,
    scalar::bounded,
    shape::{IntoViewEntry, shapes},
};
use crate::model::{Name, Object, ObjectKey, Owner, ScaleTarget, ViewEntry};

shapes! {
    /// A whole HorizontalPodAutoscaler. These fields are the same in each of its versions.
    pub struct HorizontalPodAutoscaler {
        spec: HorizontalPodAutoscalerSpec,
    }

    pub struct HorizontalPodAutoscalerSpec {
        scale_target_ref: ScaleTargetReference,
        min_replicas: usize,
        max_replicas: usize,
    }

    pub struct ScaleTargetReference {
        kind: Name,
        name: Name,
    }

    /// The `scale` subresource of a workload.
    pub struct Scale {
        spec: ScaleSpec,
    }

    pub struct ScaleSpec {
        replicas: usize,
    }
}

impl HorizontalPodAutoscaler {
    pub fn into_target(self) -> Option<ScaleTarget> {
        let spec = self.spec?;
        let target = spec.scale_target_ref?;
        Some(ScaleTarget {
            workload: Owner {
                kind: bounded(target.kind?),
                name: bounded(target.name?),
            },
            replicas: spec.max_replicas?,
            min_replicas: spec.min_replicas.unwrap_or(1),
        })
    }
}

impl IntoViewEntry for HorizontalPodAutoscaler {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        Ok(self.into_target().map(Object::ScaleTarget).into())
    }
}
