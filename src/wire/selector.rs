//! Services and controllers. Only their selectors are read, because the scheduler's default
//! topology spread applies to the pods that they select.

use super::{
    affinity::LabelSelector,
    json::DecodeError,
    scalar::Strings,
    shape::{IntoEntry, shapes},
};
use crate::model::{Entry, Object, ObjectKey};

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

impl IntoEntry for Service {
    fn into_entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let Some(labels) = self.spec.unwrap_or_default().selector else {
            return Ok(Entry::default());
        };
        let selector = LabelSelector {
            match_labels: Some(labels),
            match_expressions: None,
        };
        Ok(Object::Selector(selector.into()).into())
    }
}

impl IntoEntry for ReplicaSet {
    fn into_entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let Some(selector) = self.spec.unwrap_or_default().selector else {
            return Ok(Entry::default());
        };
        Ok(Object::Selector(selector.into()).into())
    }
}
