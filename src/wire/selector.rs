//! Services and controllers, of which only the selector is read: the scheduler spreads the pods that they select.

use super::{DecodeError, Shape, affinity::LabelSelector, scalar::Strings};
use crate::model::{Entry, Object, ObjectKey};

shapes! {
    /// A Service or a ReplicationController.
    pub struct ByLabels {
        spec: LabelsSpec,
    }

    pub struct LabelsSpec {
        selector: Strings,
    }

    /// A ReplicaSet or a StatefulSet.
    pub struct BySelector {
        spec: SelectorSpec,
    }

    pub struct SelectorSpec {
        selector: LabelSelector,
    }
}

impl Shape for ByLabels {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        let selector = self
            .spec
            .and_then(|spec| spec.selector)
            .map(|labels| LabelSelector {
                match_labels: Some(labels),
                match_expressions: None,
            });
        BySelector {
            spec: Some(SelectorSpec { selector }),
        }
        .entry(key)
    }
}

impl Shape for BySelector {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        Ok(self
            .spec
            .and_then(|spec| spec.selector)
            .map(|selector| Object::Selector(selector.into()))
            .into())
    }
}
