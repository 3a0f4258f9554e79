//! The cluster at a glance: its nodes and what they cost, the outages, and the audit's findings.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    audit::{
        self, AuditOptions, AuditReport,
        policy::{DeschedulerPolicy, PodScope},
    },
    config::Config,
    decide::{Audience, Evaluator},
    ecosystem,
    index::{Cluster, NodeId},
    model::{CPU, MEMORY, Name, Node, PODS, Timestamp, label},
    outage::{self, OutageOptions, OutageReport},
    plan::Progress,
    price::{Pricer, instance_type},
};

/// The inputs of a report, other than the cluster.
#[derive(Clone, Copy)]
pub struct ReportOptions<'a> {
    pub config: &'a Config,
    pub pricer: Pricer<'a>,
    pub own_namespace: &'a str,
    pub now: Timestamp,
}

/// All that `berth report` shows.
pub struct Report {
    /// When the cluster was as it is here.
    pub time: Timestamp,
    /// Sorted by name.
    pub nodes: Vec<NodeSummary>,
    /// Each namespace that has a pod on a node.
    pub namespaces: BTreeMap<Name, NamespaceSummary>,
    /// The configured name of the level whose domains are zones.
    pub zone_level: Name,
    pub outages: OutageReport,
    pub audit: AuditReport,
}

pub struct NodeSummary {
    pub name: Name,
    pub zone: Option<Name>,
    pub pool: Option<Name>,
    /// The percentages of its allocatable CPU, memory and pod slots that its pods take.
    pub fill: [u8; 3],
    pub is_ready: bool,
    pub is_cordoned: bool,
    pub hourly: Option<f64>,
    /// The namespaces of its pods.
    pub namespaces: BTreeSet<Name>,
}

#[derive(Default)]
pub struct NamespaceSummary {
    pub pods: usize,
    /// How many of them have a price, and the sum of those.
    pub priced_pods: usize,
    pub hourly: f64,
}

/// Reports on a cluster that was loaded with its records.
pub fn run(
    options: ReportOptions<'_>,
    cluster: Cluster,
    progress: Progress<'_>,
) -> Result<Report, String> {
    let ReportOptions {
        config,
        pricer,
        own_namespace,
        now,
    } = options;
    let evaluator = Evaluator {
        cluster: &cluster,
        config,
        now,
        audience: Audience::Cli { node: None },
        own_namespace,
    };
    let all_outages = OutageOptions {
        levels: &[],
        workloads: Vec::new(),
        namespace: None,
        pricer,
    };
    let outages = outage::run(evaluator, all_outages, progress)?;

    let zone = config
        .level("zone")
        .map_or(label::ZONE, |level| &level.label);
    let mut nodes = Vec::new();
    let mut namespaces = BTreeMap::new();
    for id in cluster.nodes.sorted_by_name(cluster.nodes.all()) {
        nodes.push(summarize_node(options, &cluster, id, zone));
        add_pods_of_node(&mut namespaces, pricer, &cluster, id);
    }

    let time = cluster.time(now);
    let whole_audit = AuditOptions {
        config,
        policy: &DeschedulerPolicy::built_in(),
        scope: &PodScope::default(),
        what_ifs: &[],
        own_namespace,
        now: time,
    };
    Ok(Report {
        time,
        nodes,
        namespaces,
        zone_level: config.level_name(zone).into(),
        outages,
        audit: audit::run(whole_audit, cluster, None)?,
    })
}

fn summarize_node(
    options: ReportOptions<'_>,
    cluster: &Cluster,
    id: NodeId,
    zone: &str,
) -> NodeSummary {
    let node = cluster.nodes.get(id);
    let percent_taken = |resource| {
        let columns = cluster.nodes.resource(resource);
        let allocatable = i128::from(columns.allocatable.get(id));
        let taken = i128::from(columns.requested(id));
        u8::try_from(100 * taken / allocatable.max(1)).unwrap_or(100)
    };
    NodeSummary {
        name: node.name.clone(),
        zone: node.labels.get(zone).cloned(),
        pool: pool_of(node, cluster, options.config).cloned(),
        fill: [CPU, MEMORY, PODS].map(percent_taken),
        is_ready: !node.unready,
        is_cordoned: node.cordoned,
        hourly: options.pricer.node(node).map(|price| price.hourly),
        namespaces: cluster
            .pods
            .on_node(id)
            .map(|pod| pod.info.namespace.clone())
            .collect(),
    }
}

/// A known pool, or else the pool that a label names, or else the instance type.
fn pool_of<'a>(node: &'a Node, cluster: &'a Cluster, config: &'a Config) -> Option<&'a Name> {
    let mut pools = config.pools.iter().chain(cluster.objects.pools());
    let known = pools
        .find(|pool| pool.has_node(node))
        .map(|pool| &pool.name);
    known
        .or_else(|| {
            ecosystem::POOL_NAME_LABELS
                .iter()
                .find_map(|key| node.labels.get(key))
        })
        .or_else(|| instance_type(&node.labels))
}

fn add_pods_of_node(
    namespaces: &mut BTreeMap<Name, NamespaceSummary>,
    pricer: Pricer<'_>,
    cluster: &Cluster,
    id: NodeId,
) {
    for pod in cluster.pods.on_node(id) {
        let namespace = namespaces.entry(pod.info.namespace.clone()).or_default();
        namespace.pods += 1;
        if let Some(price) = pricer.pod(&pod.info.requests, std::iter::once(cluster.nodes.get(id)))
        {
            namespace.priced_pods += 1;
            namespace.hourly += price.hourly;
        }
    }
}
