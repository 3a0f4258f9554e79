//! The places that a workload fits, best first, and where its replicas would land.

use super::{Evaluation, Evaluator};
use crate::{
    index::NodeId,
    model::{Kind, LabelSelector, Name, Requirement, Workload, WorkloadKind},
    price::{Price, Pricer},
    scheduler::score::{self, CLASSIC_PARTS, PLUGINS, Scorer},
};

#[derive(Clone, Copy)]
pub enum Scoring<'a> {
    Scheduler,
    Classic,
    Price(Pricer<'a>),
}

#[derive(Default)]
pub struct Ranking {
    pub part_names: Vec<&'static str>,
    pub places: Vec<Ranked>,
    /// Each place's parts, one place after another.
    parts: Vec<f64>,
}

pub struct Ranked {
    /// A node's, or `pool/` and a pool's.
    pub name: Name,
    /// Absent where a price is unknown.
    pub score: Option<f64>,
    first_part: usize,
}

impl Ranking {
    pub fn parts(&self, place: &Ranked) -> impl Iterator<Item = (&'static str, f64)> {
        let parts = if place.score.is_some() {
            &self.parts[place.first_part..]
        } else {
            &[]
        };
        self.part_names.iter().copied().zip(parts.iter().copied())
    }

    fn push(&mut self, name: Name, score: Option<f64>, parts: impl IntoIterator<Item = f64>) {
        self.places.push(Ranked {
            name,
            score,
            first_part: self.parts.len(),
        });
        self.parts.extend(parts);
    }
}

impl Evaluator<'_> {
    /// Empty for a broken annotation and past the limit on work, which [`Evaluator::decide`] explains.
    pub fn rank(&self, workload: &Workload, scoring: Scoring<'_>) -> Ranking {
        self.evaluate(workload, |evaluation| evaluation.rank(scoring))
            .unwrap_or_default()
    }

    /// The node of each replica that can run, in the order in which they are placed.
    pub fn land(&self, workload: &Workload) -> Vec<NodeId> {
        self.evaluate(workload, |evaluation| evaluation.land())
            .unwrap_or_default()
    }
}

impl<'a> Evaluation<'a> {
    #[expect(clippy::cast_precision_loss, reason = "scores are small")]
    fn rank(&self, scoring: Scoring<'_>) -> Ranking {
        let (nodes, mut ranking) = (&self.evaluator.cluster.nodes, Ranking::default());
        match scoring {
            Scoring::Scheduler => {
                ranking.part_names.extend(PLUGINS.map(|(name, _)| name));
                for (node, parts) in self.scorer().parts(&self.fit.feasible) {
                    ranking.push(
                        nodes.get(node).name.clone(),
                        Some(parts.iter().sum::<i64>() as f64),
                        parts.map(|part| part as f64),
                    );
                }
            }
            Scoring::Classic => {
                ranking.part_names.extend(CLASSIC_PARTS);
                let selectors: Vec<_> = Kind::CONTROLLERS
                    .into_iter()
                    .flat_map(|kind| self.selecting(kind))
                    .collect();
                for (node, parts) in score::classic(self.fit, &selectors) {
                    ranking.push(
                        nodes.get(node).name.clone(),
                        Some(parts.iter().sum::<f64>() / 3.0),
                        parts,
                    );
                }
            }
            Scoring::Price(pricer) => self.rank_by_price(pricer, &mut ranking),
        }
        // No score is negative, so their bits are in the same order, and equal ones stay in the order of their names.
        ranking
            .places
            .sort_by_cached_key(|place| std::cmp::Reverse(place.score.map(f64::to_bits)));
        ranking
    }

    /// The cheapest scores 100, and one at twice its price 50.
    fn rank_by_price(&self, pricer: Pricer<'_>, ranking: &mut Ranking) {
        let nodes = &self.evaluator.cluster.nodes;
        let of_nodes = nodes
            .in_order(&self.fit.feasible)
            .map(|node| (nodes.get(node).name.clone(), pricer.node(nodes.get(node))));
        let places: Vec<_> = of_nodes
            .chain(
                self.priced_pools(pricer)
                    .map(|(name, price)| (name, Some(price))),
            )
            .collect();
        let least = places
            .iter()
            .filter_map(|(_, price)| Some(price.as_ref()?.hourly))
            .fold(f64::INFINITY, f64::min);
        ranking.part_names.push("hourly");
        for (name, hourly) in places
            .into_iter()
            .map(|(name, price)| (name, price.map(|price| price.hourly)))
        {
            // A free place would make every other score 0, and lose their order.
            ranking.push(
                name,
                hourly.map(|hourly| 100.0 * (least.max(1e-9) / hourly.max(1e-9))),
                hourly,
            );
        }
    }

    pub(super) fn priced_pools(&self, pricer: Pricer<'_>) -> impl Iterator<Item = (Name, Price)> {
        self.serving_pools().into_iter().filter_map(move |pool| {
            Some((format!("pool/{}", pool.name).into(), pricer.pool(pool)?))
        })
    }

    fn selecting(&self, kind: Kind) -> impl Iterator<Item = &'a LabelSelector> {
        let own = &self.effective.pod.metadata;
        self.evaluator
            .cluster
            .objects
            .selectors(kind, &own.namespace)
            .filter(|selector| selector.matches(&own.labels))
    }

    /// By default, the scheduler spreads a pod from those that its Services and its controller all select.
    pub(super) fn scorer(&self) -> Scorer<'a> {
        let (own, objects) = (
            &self.effective.pod.metadata,
            &self.evaluator.cluster.objects,
        );
        let mut requirements: Vec<_> = self
            .selecting(Kind::Service)
            .flat_map(LabelSelector::requirements)
            .cloned()
            .collect();
        match self.workload.kind {
            WorkloadKind::Pod => {
                let of_controller = own
                    .controller
                    .as_ref()
                    .and_then(|controller| objects.selector_of(controller, &own.namespace));
                requirements.extend(
                    of_controller
                        .into_iter()
                        .flat_map(LabelSelector::requirements)
                        .cloned(),
                );
            }
            WorkloadKind::Job | WorkloadKind::CronJob | WorkloadKind::DaemonSet => {}
            // A controller's selector matches its template, and in a sound cluster no pods but its own.
            _ => {
                let is_shared = |key: &Name| {
                    self.workload.template.metadata.labels.contains_key(key)
                        || key.ends_with("pod-template-hash")
                };
                requirements.extend(
                    own.labels
                        .iter()
                        .filter(|(key, _)| is_shared(key))
                        .map(|(key, value)| Requirement::equals(key.clone(), value.clone())),
                );
            }
        }
        let peers = (!requirements.is_empty()).then(|| requirements.into_iter().collect());
        Scorer::new(self.fit, peers.as_ref())
    }
}
