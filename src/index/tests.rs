//! After any order of events and relists, the index equals one that is built afresh.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;

use super::{Cluster, GroupId, IndexKey, NodeSet};
use crate::model::{
    Amounts, AssignedPod, Autoscaler, CsiNode, Effect, Kind, Labels, List, Name, Node, Object,
    ObjectKey, PodAffinityTerm, PodInfo, Requirement, Taint, ViewEntry, VolumeAttachment,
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
        labels: labels(random),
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

fn describe_groups(cluster: &Cluster, ids: &[GroupId]) -> Vec<String> {
    let mut lines = Vec::new();
    for id in ids {
        let group = cluster.pods.group(*id);
        let members = group.members.iter();
        let members = members.map(|(node, name)| (&cluster.nodes.get(*node).name, name));
        lines.push(format!("{:?} {:?}", group.info, members.sorted()));
    }
    lines.sort();
    lines
}

fn describe_nodes(cluster: &Cluster) -> Vec<String> {
    let nodes = &cluster.nodes;
    let mut lines = vec![
        format!("{:?}", nodes.table_sizes()),
        node_names(cluster, nodes.cordoned()),
        node_names(cluster, &nodes.created().at_least(1)),
    ];
    for id in nodes.sorted_by_name(nodes.all()) {
        let on_node = cluster.pods.on_node(id);
        lines.push(format!(
            "{:?} {:?} {}",
            nodes.get(id),
            nodes.scoring_requests(id),
            on_node.volumes
        ));
        lines.extend(describe_groups(cluster, &on_node.groups));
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

fn describe_pods(cluster: &Cluster) -> Vec<String> {
    let pods = &cluster.pods;
    let mut lines = Vec::new();
    for (node, name, pod) in pods.nominated(..) {
        lines.push(format!("{} {name} {pod:?}", cluster.nodes.get(node).name));
    }
    lines.sort();
    lines.push(format!(
        "{:?} {:?}",
        pods.table_sizes(),
        pods.lowest_priority()
    ));
    for (first, second) in ["w0", "w1"].into_iter().cartesian_product(["w0", "w1"]) {
        for key in [
            IndexKey::Namespace(first.into()),
            IndexKey::Label(first.into(), second.into()),
            IndexKey::PersistentVolumeClaim(first.into(), second.into()),
            IndexKey::AntiAffinityFor(first.into(), second.into()),
            IndexKey::AntiAffinityForAny,
        ] {
            lines.extend(describe_groups(cluster, &pods.with_keys([key])));
        }
    }
    lines
}

/// All that the index can tell, and the size of each of its tables. Ids depend on the order of
/// events, so everything is given by name.
fn contents(cluster: &Cluster) -> Vec<String> {
    let mut lines = describe_nodes(cluster);
    lines.extend(describe_pods(cluster));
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
