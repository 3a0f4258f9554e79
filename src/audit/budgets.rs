//! Disruption budgets, counted as the Eviction API counts them.

use std::collections::BTreeMap;

use crate::{
    index::{Cluster, Records},
    model::{Health, LabelSelector, Name, PodRecord},
};

/// By namespace.
pub struct Budgets(BTreeMap<Name, Vec<Tally>>);

struct Tally {
    selector: LabelSelector,
    lets_unready_go: bool,
    /// What the plan has not yet spent.
    spare: i64,
    strain: BudgetPressure,
}

/// What a drain asks of one budget.
#[derive(Clone)]
pub struct BudgetPressure {
    pub namespace: Name,
    pub name: Name,
    /// How many disruptions it allows at once.
    pub allowed: usize,
    /// Its pods on the drained nodes, and those of them that have nowhere to go.
    pub pods: usize,
    pub stranded: usize,
    /// One of them is under another budget too, and the Eviction API refuses such a pod.
    pub overlaps: bool,
}

impl BudgetPressure {
    /// A pod that moves gives its disruption back once it is ready again. One with nowhere to go never does.
    pub fn blocks(&self) -> bool {
        self.overlaps || self.pods > self.allowed && self.stranded >= self.allowed
    }
}

impl Tally {
    /// Whether evicting the pod needs this budget's leave.
    fn guards(&self, pod: &PodRecord) -> bool {
        self.selector.matches(&pod.template.pod.metadata.labels) && pod.health != Health::Starting
    }

    /// A pod that is not ready goes for free while enough others are.
    fn charges(&self, pod: &PodRecord) -> bool {
        pod.health == Health::Ready || !self.lets_unready_go && self.spare < 0
    }
}

impl Budgets {
    pub fn of(cluster: &Cluster, records: &Records) -> Self {
        let mut budgets: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, budget) in cluster.objects.budgets() {
            let Some(selector) = budget.selector.clone() else {
                continue;
            };
            let spare = budget.spare(|| {
                let own = records
                    .pods_in(&key.namespace)
                    .map(|pod| (pod, &pod.template.pod.metadata));
                let own = own.filter(|(_, metadata)| {
                    !metadata.deleting && selector.matches(&metadata.labels)
                });
                own.fold((0, 0), |(pods, ready), (pod, _)| {
                    (
                        pods + 1,
                        ready + i64::from(pod.health == Health::Ready && pod.node.is_some()),
                    )
                })
            });
            let (namespace, name, allowed) = (
                key.namespace.clone(),
                key.name.clone(),
                spare.try_into().unwrap_or(0),
            );
            let strain = BudgetPressure {
                namespace,
                name,
                allowed,
                pods: 0,
                stranded: 0,
                overlaps: false,
            };
            let tally = Tally {
                selector,
                lets_unready_go: budget.lets_unready_go,
                spare,
                strain,
            };
            budgets
                .entry(key.namespace.clone())
                .or_default()
                .push(tally);
        }
        Self(budgets)
    }

    pub fn cover(&self, pod: &PodRecord) -> bool {
        let mut tallies = self.0.get(pod.namespace()).into_iter().flatten();
        tallies.any(|tally| tally.selector.matches(&pod.template.pod.metadata.labels))
    }

    fn guarding(&mut self, pod: &PodRecord) -> Vec<&mut Tally> {
        self.0
            .get_mut(pod.namespace())
            .into_iter()
            .flatten()
            .filter(|tally| tally.guards(pod))
            .collect()
    }

    /// Fails with the refusal that the Eviction API would give.
    pub fn spend(&mut self, pod: &PodRecord) -> Result<(), String> {
        match self.guarding(pod).as_mut_slice() {
            [only] if only.charges(pod) && only.spare <= 0 => {
                return Err(format!(
                    "disruption budget {} allows no more evictions now",
                    only.strain.name
                ));
            }
            [only] if only.charges(pod) => only.spare -= 1,
            [one, other, ..] => {
                return Err(format!(
                    "disruption budgets {} and {} both select it, and the Eviction API refuses such a pod",
                    one.strain.name, other.strain.name
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// Counts a pod of a drained node.
    pub fn drain(&mut self, pod: &PodRecord, is_stranded: bool) {
        let tallies = self.guarding(pod);
        let overlaps = tallies.len() > 1;
        for Tally { strain, .. } in tallies
            .into_iter()
            .filter(|tally| overlaps || tally.charges(pod))
        {
            strain.pods += 1;
            strain.stranded += usize::from(is_stranded);
            strain.overlaps |= overlaps;
        }
    }

    /// Those that would not let all their drained pods go at once.
    pub fn strains(self) -> Vec<BudgetPressure> {
        let strains = self.0.into_values().flatten().map(|tally| tally.strain);
        strains
            .filter(|strain| strain.overlaps || strain.pods > strain.allowed)
            .collect()
    }
}
