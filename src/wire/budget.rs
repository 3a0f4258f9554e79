//! Pod disruption budgets.

use serde_json::Value;

use super::{
    affinity::LabelSelector,
    json::DecodeError,
    shape::{IntoViewEntry, shapes},
};
use crate::{
    diagnostic::FieldPath,
    model::{self, IntOrPercent, Name, Object, ObjectKey, ViewEntry},
};

shapes! {
    /// A whole PodDisruptionBudget.
    pub struct PodDisruptionBudget {
        spec: PodDisruptionBudgetSpec,
        status: PodDisruptionBudgetStatus,
    }

    pub struct PodDisruptionBudgetSpec {
        selector: LabelSelector,
        min_available: Value,
        max_unavailable: Value,
        unhealthy_pod_eviction_policy: Name,
    }

    pub struct PodDisruptionBudgetStatus {
        disruptions_allowed: i32,
        current_healthy: i32,
        desired_healthy: i32,
    }
}

impl IntoViewEntry for PodDisruptionBudget {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let spec = self.spec.unwrap_or_default();
        let budget = model::PodDisruptionBudget {
            selector: spec.selector.map(Into::into),
            min_available: read_share("spec.minAvailable", spec.min_available)?,
            max_unavailable: read_share("spec.maxUnavailable", spec.max_unavailable)?,
            status_disruptions_allowed: self.status.unwrap_or_default().spare_pods(),
            always_evicts_unhealthy: spec.unhealthy_pod_eviction_policy.as_deref()
                == Some("AlwaysAllow"),
        };
        Ok(Object::PodDisruptionBudget(Box::new(budget)).into())
    }
}

impl PodDisruptionBudgetStatus {
    /// How many pods may be evicted. It is negative if fewer pods are healthy than the budget
    /// wants, and `None` until the disruption controller has written the status.
    fn spare_pods(&self) -> Option<i64> {
        let allowed = self.disruptions_allowed?;
        if allowed > 0 {
            return Some(allowed.into());
        }
        let current = i64::from(self.current_healthy.unwrap_or(0));
        let desired = i64::from(self.desired_healthy.unwrap_or(0));
        Some((current - desired).min(0))
    }
}

fn read_share(field: &str, written: Option<Value>) -> Result<Option<IntOrPercent>, DecodeError> {
    let Some(written) = written else {
        return Ok(None);
    };
    match parse_int_or_percent(&written) {
        Some(share) => Ok(Some(share)),
        None => Err(DecodeError::new(
            FieldPath::of(field),
            "write a whole number, or a percentage such as 25%",
        )),
    }
}

fn parse_int_or_percent(written: &Value) -> Option<IntOrPercent> {
    if let Some(count) = written.as_u64() {
        return count.try_into().ok().map(IntOrPercent::Count);
    }
    let percent = written.as_str()?.strip_suffix('%')?;
    percent.parse().ok().map(IntOrPercent::Percent)
}
