//! After any order of events and relists, the view equals one that is built afresh.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;

use super::{Cluster, IndexKey, NodeSet};
use crate::model::{
    AssignedPod, Autoscaler, CsiNode, Effect, Entry, Kind, Labels, List, Name, Node, Object,
    ObjectKey, PodAffinityTerm, PodInfo, Requirement, Taint, VolumeAttachment,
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

fn key(random: &mut Rng, kind: Kind) -> ObjectKey {
    ObjectKey::new(
        kind,
        if kind.is_namespaced() {
            word(random, 2)
        } else {
            Name::default()
        },
        word(random, 40),
    )
}

fn entry(random: &mut Rng, key: &ObjectKey) -> Entry {
    let amounts = |random: &mut Rng| {
        (0..random.u8(..3))
            .map(|_| {
                (
                    random.choice(RESOURCES).unwrap().into(),
                    random.choice([1, 7, i64::MAX]).unwrap(),
                )
            })
            .collect()
    };
    let object = match key.kind {
        _ if random.u8(..20) == 0 => Object::Unreadable,
        Kind::Node => Object::Node(Box::new(Node {
            name: key.name.clone(),
            labels: labels(random),
            taints: (0..random.u8(..3))
                .map(|_| Taint {
                    key: word(random, 2),
                    value: "".into(),
                    effect: Effect::NoSchedule,
                })
                .collect(),
            cordoned: random.bool(),
            allocatable: amounts(random),
            capacity: amounts(random),
            created: random.bool().then_some(5),
            ..Node::default()
        })),
        Kind::Pod => {
            let selector = Some(
                labels(random)
                    .into_iter()
                    .map(|(key, value)| Requirement::equals(key, value))
                    .collect(),
            );
            let mut info = PodInfo {
                namespace: key.namespace.clone(),
                labels: labels(random),
                ..PodInfo::default()
            };
            if random.bool() {
                (info.requests, info.claims) = (amounts(random), [word(random, 2)].into());
                (info.priority, info.tied_to_node) = (random.i32(0..3), random.bool());
                info.load.assumed = [random.i128(0..3), 1];
                info.anti_affinity = [PodAffinityTerm {
                    selector,
                    ..PodAffinityTerm::default()
                }]
                .into();
            }
            Object::Pod(Box::new(AssignedPod {
                node: word(random, 40),
                nominated: random.u8(..8) == 0,
                info,
            }))
        }
        Kind::CsiNode => Object::CsiNode(CsiNode {
            limits: amounts(random),
            migrated_plugins: List::new(),
        }),
        _ => Object::VolumeAttachment(VolumeAttachment {
            node: word(random, 3),
            driver: word(random, 2),
            volume: word(random, 2),
        }),
    };
    Entry {
        record: None,
        object: Some(object).filter(|_| random.u8(..4) > 0),
        autoscaler: (random.u8(..30) == 0).then_some(Autoscaler::Fargate),
    }
}

/// All that the view can tell, by name and not by slot, and the size of each of its tables.
fn contents(cluster: &Cluster) -> Vec<String> {
    let Cluster {
        nodes,
        pods,
        signs,
        unreadable,
        ..
    } = cluster;
    let names = |set: &NodeSet| set.iter().map(|id| &nodes.get(id).name).sorted().join(",");
    let group = |id| {
        format!(
            "{:?} {:?}",
            pods.group(id).info,
            pods.group(id)
                .members
                .iter()
                .map(|(node, name)| (&nodes.get(*node).name, name))
                .sorted()
        )
    };
    let mut lines = vec![format!(
        "{:?} {:?} {signs:?} {unreadable:?} {:?}",
        nodes.entries(),
        pods.entries(),
        pods.nominated(..)
            .map(|(node, name, pod)| format!("{} {name} {pod:?}", nodes.get(node).name))
            .sorted()
    )];
    lines.push(format!(
        "{} {} {:?}",
        names(nodes.cordoned()),
        names(&nodes.created().at_least(1)),
        pods.lowest_priority()
    ));
    for id in nodes.in_order(nodes.all()) {
        let on_node = pods.on_node(id);
        lines.push(format!(
            "{:?} {:?} {} {:?}",
            nodes.get(id),
            nodes.load(id),
            on_node.volumes,
            on_node.groups.iter().copied().map(group).sorted()
        ));
    }
    for resource in nodes.resources() {
        let room = nodes.room(resource);
        for column in [
            &room.capacity,
            &room.allocatable,
            &room.beside_daemons,
            &room.free,
        ] {
            lines.push(format!(
                "{resource} {:?}",
                [1, 6, 7, i64::MAX].map(|amount| names(&column.at_least(amount)))
            ));
        }
    }
    for key in nodes.labels().keys() {
        lines.push(names(&nodes.labels().with_key(key)));
        lines.extend(
            nodes
                .labels()
                .values(key)
                .map(|(value, some)| format!("{key}={value} {}", names(&some.to_set()))),
        );
    }
    lines.extend(
        nodes
            .taints()
            .map(|(taint, some)| format!("{taint} {}", names(&some.to_set()))),
    );
    for (a, b) in ["w0", "w1"].into_iter().cartesian_product(["w0", "w1"]) {
        for tag in [
            IndexKey::Namespace(a.into()),
            IndexKey::Label(a.into(), b.into()),
            IndexKey::Claim(a.into(), b.into()),
            IndexKey::Repels(a.into(), b.into()),
            IndexKey::RepelsAny,
        ] {
            lines.extend(pods.with_keys([tag]).into_iter().map(group).sorted());
        }
    }
    lines
}

#[test]
fn after_any_events_and_relists_the_view_equals_one_built_afresh() {
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let (mut view, mut truth) = (Cluster::default(), BTreeMap::new());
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
            truth.retain(|_, entry| *entry != Entry::default());
            if missed > 0 {
                let mut unlisted = view.keys(kind);
                for (key, entry) in truth.iter().filter(|(key, _)| key.kind == kind) {
                    unlisted.remove(key);
                    view.set(key, entry.clone());
                }
                for key in unlisted.iter().sorted() {
                    view.set(key, Entry::default());
                }
            }
        }
        let mut fresh = Cluster::default();
        for (key, entry) in &truth {
            fresh.set(key, entry.clone());
        }
        assert_eq!(contents(&view), contents(&fresh), "seed {seed}");
        assert_eq!(view.objects, fresh.objects, "seed {seed}");

        for key in truth.keys() {
            view.set(key, Entry::default());
        }
        assert_eq!(
            contents(&view),
            contents(&Cluster::default()),
            "seed {seed}"
        );
    }
}
