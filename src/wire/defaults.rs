//! Namespaces, LimitRanges, and the classes that a pod can name.

use super::{
    DecodeError, Shape, decode, each,
    metadata::Metadata,
    node::Toleration,
    or_default,
    scalar::{Quantities, Strings},
};
use crate::model::{self, Entry, List, Name, Object, ObjectKey, ResourceList, fill_from, label};

pub const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";

shapes! {
    pub struct Namespace {
        metadata: Metadata,
    }

    pub struct LimitRange {
        spec: LimitRangeSpec,
    }

    pub struct LimitRangeSpec {
        limits: List<Limit>,
    }

    pub struct Limit {
        r#type: Name,
        default: Quantities,
        default_request: Quantities,
        max: Quantities,
        min: Quantities,
    }

    pub struct PriorityClass {
        value: i32,
        global_default: bool,
        preemption_policy: Name,
    }

    pub struct RuntimeClass {
        overhead: Overhead,
        scheduling: Scheduling,
    }

    pub struct Overhead {
        pod_fixed: Quantities,
    }

    pub struct Scheduling {
        node_selector: Strings,
        tolerations: List<Toleration>,
    }

    pub struct DeviceClass {
        spec: DeviceClassSpec,
    }

    pub struct DeviceClassSpec {
        extended_resource_name: Name,
    }
}

impl Shape for Namespace {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        // The plugin refuses every pod while this is broken, and without the plugin it means nothing.
        let tolerations = metadata
            .annotation(TOLERATIONS)
            .and_then(|json| decode::<List<Toleration>>(json).ok());
        let mut labels: model::Labels = or_default(metadata.labels);
        labels.insert(label::NAMESPACE_NAME.into(), key.name.clone());
        Ok(Object::Namespace(model::Namespace {
            labels,
            default_tolerations: each(tolerations),
        })
        .into())
    }
}

impl Shape for LimitRange {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let mut defaults = ResourceList::new();
        let limits = self.spec.and_then(|spec| spec.limits).unwrap_or_default();
        for limit in limits
            .into_iter()
            .filter(|limit| limit.r#type.as_deref() == Some("Container"))
        {
            // The API server fills the gaps like this when it stores the LimitRange.
            for list in [limit.default_request, limit.default, limit.max, limit.min] {
                fill_from(&mut defaults, &or_default(list));
            }
        }
        Ok(Object::LimitRange(model::LimitRange(defaults)).into())
    }
}

impl Shape for PriorityClass {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let class = model::PriorityClass {
            value: self.value.unwrap_or_default(),
            is_default: self.global_default.unwrap_or_default(),
            never_preempts: self
                .preemption_policy
                .is_some_and(|policy| policy == "Never"),
        };
        Ok(Object::PriorityClass(class).into())
    }
}

impl Shape for RuntimeClass {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let scheduling = self.scheduling.unwrap_or_default();
        let class = model::RuntimeClass {
            overhead: or_default(self.overhead.and_then(|overhead| overhead.pod_fixed)),
            node_selector: or_default(scheduling.node_selector),
            tolerations: each(scheduling.tolerations),
        };
        Ok(Object::RuntimeClass(class).into())
    }
}

impl Shape for DeviceClass {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        Ok(self
            .spec
            .and_then(|spec| spec.extended_resource_name)
            .map(Object::DeviceClass)
            .into())
    }
}
