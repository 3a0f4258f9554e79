//! The series about the workloads that are stored.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::model::{Name, label};

type NamespaceLabel = [(&'static str, String); 1];

/// A namespace has a series only while it has a workload that is `never`.
#[derive(Default)]
pub struct WorkloadGauges {
    never: Family<NamespaceLabel, Gauge>,
    unchecked: Gauge,
    /// The counts that `never` has now.
    published: Mutex<BTreeMap<Name, i64>>,
}

impl WorkloadGauges {
    pub fn register(registry: &mut Registry) -> Self {
        let gauges = Self::default();
        let help = "Stored workloads that no node and no pool could run";
        registry.register("workloads_never", help, gauges.never.clone());
        let help = "Stored workloads that are too large or too costly to check";
        registry.register("workloads_unchecked", help, gauges.unchecked.clone());
        gauges
    }

    /// No series is missing for a moment, since that would end its alert.
    pub fn set(&self, never_by_namespace: BTreeMap<Name, i64>, unchecked: usize) {
        let mut published = self.published.lock();
        for namespace in published.keys() {
            if !never_by_namespace.contains_key(namespace) {
                self.never.remove(&label_of(namespace));
            }
        }
        for (namespace, count) in &never_by_namespace {
            self.never.get_or_create(&label_of(namespace)).set(*count);
        }
        *published = never_by_namespace;
        self.unchecked.set(unchecked.try_into().unwrap_or(i64::MAX));
    }
}

/// The encoder escapes nothing, and an object in a file may have any text as its namespace.
fn label_of(namespace: &str) -> NamespaceLabel {
    let is_valid = label::check_value(namespace).is_ok();
    [(
        "namespace",
        if is_valid { namespace } else { "(invalid)" }.into(),
    )]
}
