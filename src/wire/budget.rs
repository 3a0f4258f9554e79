//! Disruption budgets.

use serde_json::Value;

use super::{DecodeError, Shape, affinity::LabelSelector};
use crate::{
    diagnostic::FieldPath,
    model::{self, Entry, Name, Object, ObjectKey, Share},
};

shapes! {
    pub struct Budget {
        spec: Spec,
        status: Status,
    }

    pub struct Spec {
        selector: LabelSelector,
        min_available: Value,
        max_unavailable: Value,
        unhealthy_pod_eviction_policy: Name,
    }

    pub struct Status {
        disruptions_allowed: i32,
        current_healthy: i32,
        desired_healthy: i32,
    }
}

impl Shape for Budget {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        let (spec, status) = (
            self.spec.unwrap_or_default(),
            self.status.unwrap_or_default(),
        );
        let [current, desired] = [status.current_healthy, status.desired_healthy]
            .map(|count| i64::from(count.unwrap_or(0)));
        let budget = model::Budget {
            selector: spec.selector.map(Into::into),
            min_available: spec
                .min_available
                .map(|written| share("spec.minAvailable", &written))
                .transpose()?,
            max_unavailable: spec
                .max_unavailable
                .map(|written| share("spec.maxUnavailable", &written))
                .transpose()?,
            reported_spare: status.disruptions_allowed.map(|allowed| {
                if allowed > 0 {
                    allowed.into()
                } else {
                    (current - desired).min(0)
                }
            }),
            lets_unready_go: spec
                .unhealthy_pod_eviction_policy
                .is_some_and(|policy| policy == "AlwaysAllow"),
        };
        Ok(Object::Budget(Box::new(budget)).into())
    }
}

fn share(field: &str, written: &Value) -> Result<Share, DecodeError> {
    let count = written
        .as_u64()
        .and_then(|count| count.try_into().ok())
        .map(Share::Count);
    count
        .or_else(|| {
            written
                .as_str()?
                .strip_suffix('%')?
                .parse()
                .ok()
                .map(Share::Percent)
        })
        .ok_or_else(|| {
            DecodeError::new(
                FieldPath::of(field),
                "write a whole number, or a percentage such as 25%",
            )
        })
}
