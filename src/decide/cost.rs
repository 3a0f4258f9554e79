//! What a workload costs, and what its constraints add to that.

use super::evaluation::Evaluation;
use crate::{
    index::NodeSet,
    model::Name,
    price::{Price, Pricer, Provider, has_accelerators},
    scheduler::{FilterPlugin, Fit},
};

/// The prices of one workload. Each is absent where berth does not know it.
pub struct Cost {
    /// The price of one pod's requests.
    pub pod: Option<Price>,
    pub replicas: usize,
    /// The cheapest node or pool that it may use.
    pub cheapest: Option<(Name, Price)>,
    /// The cheapest place for it if it had no selector, affinity or volume.
    pub cheapest_unconstrained: Option<(Name, Price)>,
}

impl Cost {
    pub(super) fn unknown(replicas: usize) -> Self {
        Self {
            pod: None,
            replicas,
            cheapest: None,
            cheapest_unconstrained: None,
        }
    }
}

pub fn cost(evaluation: &Evaluation<'_>, pricer: Pricer<'_>) -> Cost {
    let Evaluation { workload, fit, .. } = *evaluation;
    let replicas = if workload.runs_on_every_node() {
        fit.feasible_if_empty.len()
    } else {
        workload.replicas
    };
    Cost {
        pod: pod_price(evaluation, pricer),
        replicas,
        cheapest: cheapest(evaluation, &fit.feasible_if_empty, pricer),
        cheapest_unconstrained: cheapest(evaluation, &unconstrained_nodes(fit), pricer),
    }
}

/// Each pool that could add a node for the pod and has a price, named `pool/NAME`.
pub fn pool_prices(evaluation: &Evaluation<'_>, pricer: Pricer<'_>) -> Vec<(Name, Price)> {
    let mut offers = Vec::new();
    for pool in evaluation.scale_up().matching_pools() {
        if let Some(price) = pricer.pool(pool, evaluation.fit.context.requests) {
            offers.push((format!("pool/{}", pool.name).into(), price));
        }
    }
    offers
}

fn pod_price(evaluation: &Evaluation<'_>, pricer: Pricer<'_>) -> Option<Price> {
    let fit = evaluation.fit;
    // No list has the price of a claim's devices.
    if !fit.context.pod.spec.resource_claims.is_empty() {
        return None;
    }
    let nodes = fit.context.nodes();
    let requests = fit.context.requests;
    let price = pricer.pod(
        requests,
        nodes
            .sorted_by_name(&fit.feasible_if_empty)
            .map(|id| nodes.get(id)),
    );
    if price.is_some() || !fit.feasible_if_empty.is_empty() {
        return price;
    }
    // A pod that fits no node still has a price, if the cluster's provider prices each resource.
    let mut considered = nodes.sorted_by_name(&fit.considered);
    let provider = considered.find_map(|id| pricer.provider_of(nodes.get(id)));
    if pricer.provider.or(provider) != Some(Provider::Gce)
        || (has_accelerators(requests) && !is_base_gpu_rate_plausible(evaluation, pricer))
    {
        return None;
    }
    pricer.pod_on_gce(requests)
}

/// For a pod that fits no node. Either a pool with a price would take it, or nothing hints at a
/// model: there is no node and no pool for it, and it selects none.
fn is_base_gpu_rate_plausible(evaluation: &Evaluation<'_>, pricer: Pricer<'_>) -> bool {
    if !evaluation.scale_up().matching_pools().is_empty() {
        return !pool_prices(evaluation, pricer).is_empty();
    }
    let spec = &evaluation.fit.context.pod.spec;
    evaluation.fit.considered.is_empty()
        && spec.node_selector.is_empty()
        && spec.required_node_terms().is_none()
}

/// The nodes that only the pod's size, its devices and their taints could rule out.
fn unconstrained_nodes(fit: &Fit<'_>) -> NodeSet {
    let mut nodes = fit.considered.clone();
    for rejection in &fit.rejections {
        let plugin = rejection.constraint.plugin();
        if matches!(
            plugin,
            FilterPlugin::NodeResourcesFit
                | FilterPlugin::DynamicResources
                | FilterPlugin::TaintToleration
        ) {
            nodes.subtract(&rejection.permanent);
        }
    }
    nodes
}

fn cheapest(
    evaluation: &Evaluation<'_>,
    among: &NodeSet,
    pricer: Pricer<'_>,
) -> Option<(Name, Price)> {
    let nodes = &evaluation.evaluator.cluster.nodes;
    let node_prices = nodes.sorted_by_name(among).filter_map(|id| {
        let node = nodes.get(id);
        Some((node.name.clone(), pricer.node(node)?))
    });
    node_prices
        .chain(pool_prices(evaluation, pricer))
        .min_by(|(_, a), (_, b)| a.hourly.total_cmp(&b.hourly))
}
