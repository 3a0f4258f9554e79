//! The kinds from which admission fills in a pod: namespaces, LimitRanges, quotas, and the classes that a
//! pod can name.

use super::{
    annotations,
    convert::{convert_list, convert_or_default},
    json::{DecodeError, decode},
    metadata::ObjectMeta,
    scalar::{Quantities, Strings, bounded},
    shape::{IntoViewEntry, shapes},
    taint::Toleration,
};
use crate::{
    ecosystem,
    model::{
        self, List, Name, Object, ObjectKey, Operator, Requirement, ResourceBounds, ViewEntry,
        fill_from, label,
    },
};

shapes! {
    /// A whole Namespace.
    pub struct Namespace {
        metadata: ObjectMeta,
    }

    /// A whole LimitRange.
    pub struct LimitRange {
        spec: LimitRangeSpec,
    }

    pub struct LimitRangeSpec {
        limits: List<LimitRangeItem>,
    }

    pub struct LimitRangeItem {
        r#type: Name,
        default: Quantities,
        default_request: Quantities,
        max: Quantities,
        min: Quantities,
        max_limit_request_ratio: Quantities,
    }

    /// A whole ResourceQuota.
    pub struct ResourceQuota {
        spec: ResourceQuotaSpec,
    }

    pub struct ResourceQuotaSpec {
        hard: Quantities,
        scopes: List<Name>,
        scope_selector: ScopeSelector,
    }

    pub struct ScopeSelector {
        match_expressions: List<ScopeRequirement>,
    }

    pub struct ScopeRequirement {
        scope_name: Name,
        operator: Name,
        values: List<Name>,
    }

    /// A whole ServiceAccount.
    pub struct ServiceAccount {}

    /// A whole PriorityClass.
    pub struct PriorityClass {
        value: i32,
        global_default: bool,
        preemption_policy: Name,
    }

    /// A whole RuntimeClass.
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
}

impl IntoViewEntry for Namespace {
    fn into_view_entry(self, key: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let default_tolerations = tolerations_in(&metadata, annotations::DEFAULT_TOLERATIONS);
        let allowed_tolerations = tolerations_in(&metadata, annotations::ALLOWED_TOLERATIONS);
        let node_selector = node_selector(&metadata);
        let mut labels: model::Labels = convert_or_default(metadata.labels);
        labels.insert(label::NAMESPACE_NAME.into(), key.name.clone());
        let namespace = model::Namespace {
            labels,
            default_tolerations,
            allowed_tolerations,
            node_selector,
        };
        Ok(Object::Namespace(namespace).into())
    }
}

/// A broken annotation is ignored. If the admission plugin is on, it refuses every pod of the
/// namespace anyway, and if it is off, the annotation means nothing.
fn tolerations_in(namespace: &ObjectMeta, key: &str) -> List<model::Toleration> {
    let json = namespace.annotation(key);
    convert_list::<Toleration, _>(json.and_then(|json| decode(json).ok()))
}

/// Reads `key=value` pairs that are separated by commas, and skips anything else.
fn node_selector(namespace: &ObjectMeta) -> model::Labels {
    let mut pairs = List::new();
    for known in ecosystem::NAMESPACE_NODE_SELECTORS {
        let written = namespace.annotation(known.key).map_or("", Name::as_str);
        for (key, value) in written.split(',').filter_map(|pair| pair.split_once('=')) {
            pairs.push((bounded(key.trim().into()), bounded(value.trim().into())));
        }
    }
    pairs.into_iter().collect()
}

impl IntoViewEntry for LimitRange {
    fn into_view_entry(self, key: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let mut range = model::LimitRange {
            name: key.name.clone(),
            ..Default::default()
        };
        for item in self.spec.unwrap_or_default().limits.unwrap_or_default() {
            let bounds = ResourceBounds {
                min: convert_or_default(item.min),
                max: convert_or_default(item.max),
                max_ratio: convert_or_default(item.max_limit_request_ratio),
            };
            match item.r#type.as_deref() {
                Some("Container") => {
                    // The API server fills these in, in this order, when it stores the object.
                    let model::ResourceRequirements { requests, limits } = &mut range.defaults;
                    fill_from(limits, &convert_or_default(item.default));
                    fill_from(limits, &bounds.max);
                    fill_from(requests, &convert_or_default(item.default_request));
                    fill_from(requests, limits);
                    fill_from(requests, &bounds.min);
                    range.container = bounds;
                }
                Some("Pod") => range.pod = bounds,
                Some("PersistentVolumeClaim") => range.claim = bounds,
                _ => {}
            }
        }
        Ok(Object::LimitRange(Box::new(range)).into())
    }
}

/// The API server enforces `status.hard`, which a controller copies from the spec. A manifest has
/// only the spec.
impl IntoViewEntry for ResourceQuota {
    fn into_view_entry(self, key: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let spec = self.spec.unwrap_or_default();
        let named = spec.scopes.unwrap_or_default().into_iter();
        let mut scopes: List<_> = named
            .map(|scope| Requirement::exists(bounded(scope)))
            .collect();
        for scope in spec
            .scope_selector
            .unwrap_or_default()
            .match_expressions
            .unwrap_or_default()
        {
            scopes.push(Requirement {
                key: bounded(scope.scope_name.unwrap_or_default()),
                operator: Operator::named(&scope.operator.unwrap_or_default()),
                values: scope
                    .values
                    .unwrap_or_default()
                    .into_iter()
                    .map(bounded)
                    .collect(),
            });
        }
        let quota = model::ResourceQuota {
            name: key.name.clone(),
            hard: convert_or_default(spec.hard),
            scopes,
        };
        Ok(Object::ResourceQuota(Box::new(quota)).into())
    }
}

impl IntoViewEntry for ServiceAccount {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        Ok(Object::ServiceAccount.into())
    }
}

impl IntoViewEntry for PriorityClass {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let class = model::PriorityClass {
            value: self.value.unwrap_or_default(),
            is_default: self.global_default.unwrap_or_default(),
            never_preempts: self.preemption_policy.as_deref() == Some("Never"),
        };
        Ok(Object::PriorityClass(class).into())
    }
}

impl IntoViewEntry for RuntimeClass {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let scheduling = self.scheduling.unwrap_or_default();
        let class = model::RuntimeClass {
            overhead: convert_or_default(self.overhead.unwrap_or_default().pod_fixed),
            node_selector: convert_or_default(scheduling.node_selector),
            tolerations: convert_list(scheduling.tolerations),
        };
        Ok(Object::RuntimeClass(class).into())
    }
}
