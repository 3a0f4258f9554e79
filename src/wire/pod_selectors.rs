//! Services and controllers. Only their selectors are read, because the scheduler's default
//! topology spread applies to the pods that they select.

use super::{
    affinity::LabelSelector,
    json::DecodeError,
    scalar::Strings,
    shape::{IntoViewEntry, shapes},
};
use crate::model::{Object, ObjectKey, ViewEntry};

shapes! {
    /// A Service, or a ReplicationController, whose selector is a map of labels too.
    pub struct Service {
        spec: ServiceSpec,
    }

    pub struct ServiceSpec {
        selector: Strings,
    }

    /// A ReplicaSet, or a StatefulSet, which has the same kind of selector.
    pub struct ReplicaSet {
        spec: ReplicaSetSpec,
    }

    pub struct ReplicaSetSpec {
        selector: LabelSelector,
    }
}

impl IntoViewEntry for Service {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let Some(labels) = self.spec.unwrap_or_default().selector else {
            return Ok(ViewEntry::default());
        };
        let selector = LabelSelector {
            match_labels: Some(labels),
            match_expressions: None,
        };
        Ok(Object::Selector(selector.into()).into())
    }
}

impl IntoViewEntry for ReplicaSet {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let Some(selector) = self.spec.unwrap_or_default().selector else {
            return Ok(ViewEntry::default());
        };
        Ok(Object::Selector(selector.into()).into())
    }
}
