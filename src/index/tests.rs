//! After any order of events and relists, the index equals one that is built afresh.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;

use super::{Cluster, IndexKey, IndexedPod, Namespaces, NodeSet, PodSet, Pods, Simulation};
use crate::model::{
    Amounts, AssignedPod, Autoscaler, CsiNode, Effect, Kind, LabelSelector, Labels, List, Name,
    Node, Object, ObjectKey, Operator, PodAffinityTerm, PodInfo, Requirement, Taint, ViewEntry,
    VolumeAttachment,
};

const KINDS: [Kind; 6] = [
    Kind::Node,
    Kind::Pod,
    Kind::Pod,
    Kind::Pod,
    Kind::CsiNode,
    Kind::VolumeAttachment,
];
const RESOURCES: [&str; 3] = ["cpu", "pods", "example.com/gpu"];

fn word(random: &mut Rng, choices: u8) -> Name {
    format!("w{}", random.u8(..choices)).into()
}

fn labels(random: &mut Rng) -> Labels {
    (0..random.u8(..3))
        .map(|_| (word(random, 2), word(random, 2)))
        .collect()
}

fn amounts(random: &mut Rng) -> Amounts {
    let mut amounts = Amounts::new();
    for _ in 0..random.u8(..3) {
        let resource = random.choice(RESOURCES).unwrap();
        amounts.insert(resource.into(), random.choice([1, 7, i64::MAX]).unwrap());
    }
    amounts
}

fn key(random: &mut Rng, kind: Kind) -> ObjectKey {
    let namespace = if kind.is_namespaced() {
        word(random, 2)
    } else {
        Name::default()
    };
    ObjectKey::new(kind, namespace, word(random, 40))
}

fn taint(random: &mut Rng) -> Taint {
    Taint {
        key: word(random, 2),
        value: "".into(),
        effect: Effect::NoSchedule,
    }
}

fn node(random: &mut Rng, name: &Name) -> Node {
    Node {
        name: name.clone(),
        labels: labels(random),
        taints: (0..random.u8(..3)).map(|_| taint(random)).collect(),
        cordoned: random.bool(),
        allocatable: amounts(random),
        capacity: amounts(random),
        created: if random.bool() { Some(5) } else { None },
        ..Node::default()
    }
}

fn pod(random: &mut Rng, namespace: &Name) -> AssignedPod {
    let selected_labels = labels(random).into_iter();
    let selector = selected_labels.map(|(key, value)| Requirement::equals(key, value));
    let term = PodAffinityTerm {
        selector: Some(selector.collect()),
        ..PodAffinityTerm::default()
    };
    let mut info = PodInfo {
        namespace: namespace.clone(),
        deleting: random.u8(..8) == 0,
        ..PodInfo::default()
    };
    if random.bool() {
        info.requests = amounts(random);
        info.claims = [word(random, 2)].into();
        info.priority = random.i32(0..3);
        info.is_daemon_or_mirror = random.bool();
        info.scoring_requests.non_zero_requested = [random.i128(0..3), 1];
        info.anti_affinity = [term].into();
    }
    AssignedPod {
        node: word(random, 40),
        nominated: random.u8(..8) == 0,
        labels: labels(random),
        info,
        planned_claims: [].into(),
    }
}

fn entry(random: &mut Rng, key: &ObjectKey) -> ViewEntry {
    let object = match key.kind {
        _ if random.u8(..20) == 0 => Object::Unreadable,
        Kind::Node => Object::Node(Box::new(node(random, &key.name))),
        Kind::Pod => Object::Pod(Box::new(pod(random, &key.namespace))),
        Kind::CsiNode => Object::CsiNode(CsiNode {
            drivers: List::new(),
            limits: amounts(random),
            migrated_plugins: List::new(),
        }),
        _ => Object::VolumeAttachment(VolumeAttachment {
            node: word(random, 3),
            driver: word(random, 2),
            volume: word(random, 2),
        }),
    };
    let mut entry = ViewEntry::default();
    if random.u8(..4) > 0 {
        entry.object = Some(object);
    }
    if random.u8(..30) == 0 {
        entry.autoscaler = Some(Autoscaler::GKE);
    }
    entry
}

fn node_names(cluster: &Cluster, set: &NodeSet) -> String {
    set.iter()
        .map(|id| &cluster.nodes.get(id).name)
        .sorted()
        .join(",")
}

fn describe<'a>(
    cluster: &Cluster,
    index: &Pods,
    pods: impl Iterator<Item = IndexedPod<'a>>,
) -> String {
    let lines = pods.map(|pod| {
        let node = &cluster.nodes.get(pod.node).name;
        format!(
            "{} {node} {:?} {:?}",
            pod.name,
            index.labels_of(pod.id),
            pod.info
        )
    });
    lines.sorted().join("\n")
}

fn describe_nodes(cluster: &Cluster) -> Vec<String> {
    let nodes = &cluster.nodes;
    let mut lines = vec![
        node_names(cluster, nodes.cordoned()),
        node_names(cluster, &nodes.created().at_least(1)),
    ];
    for id in nodes.sorted_by_name(nodes.all()) {
        lines.push(format!(
            "{:?} {:?}",
            nodes.get(id),
            nodes.scoring_requests(id)
        ));
        lines.push(describe(cluster, &cluster.pods, cluster.pods.on_node(id)));
    }
    for resource in nodes.resources() {
        let columns = nodes.resource(resource);
        for column in [
            &columns.capacity,
            &columns.allocatable,
            &columns.allocatable_after_daemons,
            &columns.free,
        ] {
            for amount in [1, 6, 7, i64::MAX] {
                let names = node_names(cluster, &column.at_least(amount));
                lines.push(format!("{resource} {amount} {names}"));
            }
        }
    }
    for key in nodes.labels().keys() {
        lines.push(node_names(cluster, &nodes.labels().with_key(key)));
        lines.push(node_names(cluster, &nodes.labels().with_unique_value(key)));
        for (value, labelled) in nodes.labels().values(key) {
            lines.push(format!(
                "{key}={value} {}",
                node_names(cluster, &labelled.to_set())
            ));
        }
    }
    for (taint, tainted) in nodes.taints() {
        lines.push(format!(
            "{taint} {}",
            node_names(cluster, &tainted.to_set())
        ));
    }
    lines
}

fn describe_pods(cluster: &Cluster, pods: &Pods) -> Vec<String> {
    let describe_set = |set: PodSet| describe(cluster, pods, set.iter().map(|id| pods.get(id)));
    let mut lines = vec![
        pods.count().to_string(),
        describe(cluster, pods, pods.iter()),
    ];
    for (first, second) in ["w0", "w1"].into_iter().cartesian_product(["w0", "w1"]) {
        for key in [
            IndexKey::PersistentVolumeClaim(first.into(), second.into()),
            IndexKey::AntiAffinityFor(first.into(), second.into()),
            IndexKey::AntiAffinityForAny,
        ] {
            lines.push(describe_set(pods.with_key(key)));
        }
        let selector = LabelSelector::from_iter([Requirement::equals(first, second)]);
        let mut selected = pods.selected(&selector, Namespaces::All);
        pods.subtract_deleting(&mut selected);
        lines.push(describe_set(selected));
    }
    lines
}

/// All that the index can tell. Ids depend on the order of events, so everything is given by name.
fn answers(cluster: &Cluster) -> Vec<String> {
    let mut lines = describe_nodes(cluster);
    lines.extend(describe_pods(cluster, &cluster.pods));
    lines.extend(describe_pods(cluster, &cluster.nominated_pods));
    lines
}

/// The answers, and the size of each table.
fn contents(cluster: &Cluster) -> Vec<String> {
    let Cluster { nodes, pods, .. } = cluster;
    let volumes = nodes
        .sorted_by_name(nodes.all())
        .map(|id| pods.most_volumes_on(id));
    let mut lines = answers(cluster);
    lines.push(format!(
        "{:?}",
        (volumes.collect_vec(), pods.lowest_priority())
    ));
    lines.push(format!("{:?}", (nodes.ids_in_use(), pods.table_sizes())));
    lines.push(format!("{:?}", cluster.nominated_pods.table_sizes()));
    lines.push(format!("{:?}", cluster.autoscaler_evidence));
    lines.push(format!("{:?}", cluster.unreadable));
    lines
}

fn relist(view: &mut Cluster, kind: Kind, truth: &BTreeMap<ObjectKey, ViewEntry>) {
    let mut unlisted = view.keys(kind);
    for (key, entry) in truth.iter().filter(|(key, _)| key.kind == kind) {
        unlisted.remove(key);
        view.set(key, entry.clone());
    }
    for key in unlisted.iter().sorted() {
        view.set(key, ViewEntry::default());
    }
}

#[test]
fn after_any_events_and_relists_the_view_equals_one_built_afresh() {
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let mut view = Cluster::default();
        let mut truth = BTreeMap::new();
        for _ in 0..600 {
            let kind = random.choice(KINDS).unwrap();
            // A watch that breaks misses some events, and a relist makes up for them.
            let missed = if random.u8(..30) == 0 {
                random.usize(1..30)
            } else {
                0
            };
            for _ in 0..=missed {
                let key = key(random, kind);
                let entry = entry(random, &key);
                if missed == 0 {
                    view.set(&key, entry.clone());
                }
                truth.insert(key, entry);
            }
            truth.retain(|_, entry| *entry != ViewEntry::default());
            if missed > 0 {
                relist(&mut view, kind, &truth);
            }
        }
        let mut fresh = Cluster::default();
        for (key, entry) in &truth {
            fresh.set(key, entry.clone());
        }
        assert_eq!(contents(&view), contents(&fresh), "seed {seed}");
        assert_eq!(view.objects, fresh.objects, "seed {seed}");

        for key in truth.keys() {
            view.set(key, ViewEntry::default());
        }
        assert_eq!(
            contents(&view),
            contents(&Cluster::default()),
            "seed {seed}"
        );
    }
}

/// A pod or a node, or its deletion.
fn change(random: &mut Rng) -> (ObjectKey, Option<Object>) {
    let kind = random.choice([Kind::Node, Kind::Pod, Kind::Pod]).unwrap();
    let key = key(random, kind);
    let object = match kind {
        Kind::Node => Object::Node(Box::new(node(random, &key.name))),
        _ => Object::Pod(Box::new(pod(random, &key.namespace))),
    };
    (key, Some(object).filter(|_| random.u8(..4) > 0))
}

fn cluster_after(changes: &[(ObjectKey, Option<Object>)]) -> Cluster {
    let mut cluster = Cluster::default();
    for (key, object) in changes {
        cluster.set(key, object.clone().into());
    }
    cluster
}

fn simulate(cluster: &Cluster, changes: &[(ObjectKey, Option<Object>)]) -> Simulation {
    let mut simulation = Simulation::of(cluster);
    for (key, object) in changes.iter().cloned() {
        match object {
            Some(Object::Node(node)) => simulation.set_node(&key.name, Some(*node)),
            Some(Object::Pod(pod)) => simulation.move_pod(&key, Some(*pod)),
            _ if key.kind == Kind::Node => simulation.set_node(&key.name, None),
            _ => simulation.move_pod(&key, None),
        }
    }
    simulation
}

#[test]
fn a_simulation_answers_as_the_changed_cluster_would_and_leaves_the_original_as_it_is() {
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let changes = (0..300).map(|_| change(random)).collect_vec();
        let original = cluster_after(&changes[..200]);
        let first = simulate(&original, &changes[200..250]);
        let second = simulate(first.cluster(), &changes[250..]);

        for (cluster, count) in [(first.cluster(), 250), (second.cluster(), 300)] {
            let expected = cluster_after(&changes[..count]);
            assert_eq!(answers(cluster), answers(&expected), "seed {seed}");
        }
        let untouched = cluster_after(&changes[..200]);
        assert_eq!(contents(&original), contents(&untouched), "seed {seed}");
    }
}

fn requirement(random: &mut Rng) -> Requirement {
    let operators = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Like"];
    Requirement {
        key: random.choice(["w0", "w1", "absent", "own"]).unwrap().into(),
        operator: Operator::named(random.choice(operators).unwrap()),
        values: (0..random.u8(..3))
            .map(|_| random.choice(["w0", "w1", "7"]).unwrap().into())
            .collect(),
    }
}

#[test]
fn a_selector_finds_the_pods_that_it_matches_and_their_nodes() {
    let random = &mut Rng::with_seed(1);
    let mut cluster = Cluster::default();
    for number in 0..600 {
        let namespace = word(random, 3);
        let mut pod = pod(random, &namespace);
        pod.labels.insert("own".into(), number.to_string().into());
        let key = ObjectKey::new(Kind::Pod, namespace, number.to_string());
        cluster.set(&key, Object::Pod(Box::new(pod)).into());
    }
    let pods = &cluster.pods;
    let listed = [Name::from("w0"), Name::from("w2")];
    let is_listed = |name: &Name| listed.contains(name);
    for _ in 0..300 {
        let selector: LabelSelector = (0..random.u8(..3)).map(|_| requirement(random)).collect();
        let scopes = [
            Namespaces::All,
            Namespaces::Listed(&listed),
            Namespaces::Matching(&is_listed),
        ];
        for namespaces in scopes {
            let matching = pods.iter().filter(|pod| {
                selector.matches(&pods.labels_of(pod.id))
                    && (matches!(namespaces, Namespaces::All) || is_listed(&pod.info.namespace))
            });
            let (ids, nodes): (Vec<_>, Vec<_>) = matching.map(|pod| (pod.id, pod.node)).unzip();
            let selected = pods.selected(&selector, namespaces);
            assert_eq!(selected.iter().collect_vec(), ids, "{selector}");
            let nodes = nodes.into_iter().sorted().dedup().collect_vec();
            assert_eq!(
                pods.nodes_of(&selected).iter().collect_vec(),
                nodes,
                "{selector}"
            );
        }
    }
}
