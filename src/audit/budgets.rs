//! Disruption budgets, counted down as the Eviction API counts them.

use std::collections::BTreeMap;

use super::Destination;
use crate::{
    index::{Cluster, Records},
    model::{LabelSelector, Name, PodHealth, PodRecord},
};

/// The cluster's disruption budgets, and what the plan has asked of each.
pub struct DisruptionBudgets {
    by_namespace: BTreeMap<Name, Vec<BudgetState>>,
}

/// Why the Eviction API would refuse to evict a pod.
#[derive(Debug, PartialEq, Eq)]
pub enum BudgetRefusal {
    /// This budget allows no more disruptions.
    Exhausted(Name),
    /// These two budgets both select the pod, which the API does not support.
    Overlapping(Name, Name),
}

/// What a drain asks of one PodDisruptionBudget.
#[derive(Debug)]
pub struct BudgetPressure {
    pub namespace: Name,
    pub name: Name,
    /// How many disruptions the budget allows at once.
    pub allowed: usize,
    /// How many of its pods are on the drained nodes.
    pub pods: usize,
    /// How many of those pods have nowhere to go.
    pub stranded: usize,
    /// Another budget selects one of those pods too, so the API refuses to evict it.
    pub overlaps: bool,
}

impl BudgetPressure {
    /// Whether the drain could never finish. A pod that moves gives its
    /// disruption back once it is ready again, but a stranded pod never does.
    pub fn blocks_drain(&self) -> bool {
        self.overlaps || (self.pods > self.allowed && self.stranded >= self.allowed)
    }

    /// Whether the budget keeps its pods from all being evicted at once.
    fn holds_up_drain(&self) -> bool {
        self.overlaps || self.pods > self.allowed
    }
}

struct BudgetState {
    selector: LabelSelector,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    always_allows_unready: bool,
    /// The disruptions that the plan has not yet spent. It is negative while
    /// too few pods are ready.
    disruptions_left: i64,
    pressure: BudgetPressure,
}

impl BudgetState {
    fn selects(&self, pod: &PodRecord) -> bool {
        self.selector.matches(&pod.template.pod.metadata.labels)
    }

    /// The Eviction API checks no budget for a pod in the phase Pending.
    fn applies_to(&self, pod: &PodRecord) -> bool {
        self.selects(pod) && pod.health != PodHealth::Starting
    }

    /// Whether evicting the pod counts as a disruption. For a pod that is not
    /// ready, it counts only while the budget is already short of ready pods.
    fn is_disrupted_by(&self, pod: &PodRecord) -> bool {
        pod.health == PodHealth::Ready || (!self.always_allows_unready && self.disruptions_left < 0)
    }
}

impl DisruptionBudgets {
    pub fn of(cluster: &Cluster, records: &Records) -> Self {
        let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, budget) in cluster.objects.budgets() {
            let Some(selector) = budget.selector.clone() else {
                continue;
            };
            let disruptions_left =
                budget.disruptions_allowed(|| count_pods(records, &key.namespace, &selector));
            let state = BudgetState {
                selector,
                always_allows_unready: budget.always_evicts_unhealthy,
                disruptions_left,
                pressure: BudgetPressure {
                    namespace: key.namespace.clone(),
                    name: key.name.clone(),
                    allowed: disruptions_left.try_into().unwrap_or(0),
                    pods: 0,
                    stranded: 0,
                    overlaps: false,
                },
            };
            let namespace = key.namespace.clone();
            by_namespace.entry(namespace).or_default().push(state);
        }
        Self { by_namespace }
    }

    pub fn any_selects(&self, pod: &PodRecord) -> bool {
        let Some(budgets) = self.by_namespace.get(pod.namespace()) else {
            return false;
        };
        budgets.iter().any(|budget| budget.selects(pod))
    }

    /// Counts the pod's eviction against its budget, or fails as the Eviction
    /// API would.
    pub fn spend(&mut self, pod: &PodRecord) -> Result<(), BudgetRefusal> {
        match self.applying_to(pod).as_mut_slice() {
            [] => Ok(()),
            [budget] if !budget.is_disrupted_by(pod) => Ok(()),
            [budget] if budget.disruptions_left > 0 => {
                budget.disruptions_left -= 1;
                Ok(())
            }
            [budget] => Err(BudgetRefusal::Exhausted(budget.pressure.name.clone())),
            [first, second, ..] => Err(BudgetRefusal::Overlapping(
                first.pressure.name.clone(),
                second.pressure.name.clone(),
            )),
        }
    }

    /// Adds a pod of a drained node to the pressure on its budgets.
    pub fn count_drained(&mut self, pod: &PodRecord, destination: &Destination) {
        let is_stranded = matches!(destination, Destination::Nowhere(_));
        let budgets = self.applying_to(pod);
        let overlaps = budgets.len() > 1;
        for budget in budgets {
            if overlaps || budget.is_disrupted_by(pod) {
                budget.pressure.pods += 1;
                budget.pressure.stranded += usize::from(is_stranded);
                budget.pressure.overlaps |= overlaps;
            }
        }
    }

    /// The budgets that would slow or block the drain.
    pub fn into_pressures(self) -> Vec<BudgetPressure> {
        self.by_namespace
            .into_values()
            .flatten()
            .map(|budget| budget.pressure)
            .filter(BudgetPressure::holds_up_drain)
            .collect()
    }

    fn applying_to(&mut self, pod: &PodRecord) -> Vec<&mut BudgetState> {
        let Some(budgets) = self.by_namespace.get_mut(pod.namespace()) else {
            return Vec::new();
        };
        budgets
            .iter_mut()
            .filter(|budget| budget.applies_to(pod))
            .collect()
    }
}

/// How many pods a budget selects, and how many of them are ready.
fn count_pods(records: &Records, namespace: &str, selector: &LabelSelector) -> (i64, i64) {
    let mut selected = 0;
    let mut ready = 0;
    for pod in records.pods_in(namespace) {
        let metadata = &pod.template.pod.metadata;
        if metadata.deleting || !selector.matches(&metadata.labels) {
            continue;
        }
        selected += 1;
        if pod.health == PodHealth::Ready && pod.node.is_some() {
            ready += 1;
        }
    }
    (selected, ready)
}
