//! Objects that have every list and map which berth reads, and a way to grow those to the API
//! server's size limit.

use serde_json::{Value, json};

use super::{Dice, Edit, HOST, PREFERRED, REQUIRED, ZONE, claim, object, pod, stateful};

/// The size of the largest object that etcd stores.
pub const OBJECT_BYTES: usize = 1_500_000;

/// The fields that are maps, with keys of the user's choice.
const MAPS: [&str; 11] = [
    "hard",
    "max",
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
    "requests",
    "limits",
    "overhead",
    "allocatedResources",
    "default",
];
/// The fields that tell one element of a list from the next.
const NAMES: [&str; 6] = ["name", "key", "topologyKey", "claimName", "pdName", "image"];

fn selector() -> Value {
    json!({
        "matchLabels": {"tier": "web"},
        "matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["v"]}],
    })
}

fn pod_affinity(key: &str) -> Value {
    let term = json!({
        "topologyKey": key,
        "labelSelector": selector(),
        "namespaces": ["team-1"],
        "matchLabelKeys": ["a"],
        "mismatchLabelKeys": ["b"],
        "namespaceSelector": {
            "matchExpressions": [{"key": "n", "operator": "NotIn", "values": ["v"]}],
        },
    });
    json!({REQUIRED: [term], PREFERRED: [{"weight": 1, "podAffinityTerm": term}]})
}

fn full_pod() -> Value {
    let resources = json!({"requests": {"cpu": "1m"}, "limits": {"memory": "1Mi"}});
    let container = |name: &str, port: u16| {
        let ports = json!([{"containerPort": port, "hostPort": port}]);
        json!({"name": name, "image": "example/app", "resources": resources, "ports": ports})
    };
    let node_term = json!({
        "matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["v"]}],
        "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["v"]}],
    });
    let mut anti_affinity = pod_affinity(HOST);
    anti_affinity[REQUIRED][0]["labelSelector"]["matchLabels"] = json!({"a": "1"});
    let metadata = json!({
        "labels": {"tier": "web", "a": "1", "b": "1"},
        "annotations": {"berth/spread": "zone"},
    });
    let spec = json!({
        "containers": [container("c", 1)],
        "initContainers": [
            container("i", 2).with(json!({"restartPolicy": "Always"})),
            container("j", 3),
        ],
        "resources": resources,
        "overhead": {"cpu": "1m"},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "t", "operator": "Exists"}],
        "affinity": {
            "nodeAffinity": {
                REQUIRED: {"nodeSelectorTerms": [node_term]},
                PREFERRED: [{"weight": 1, "preference": node_term}],
            },
            "podAffinity": pod_affinity(ZONE),
            "podAntiAffinity": anti_affinity,
        },
        "topologySpreadConstraints": [
            {
                "maxSkew": 1000,
                "topologyKey": ZONE,
                "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": selector(),
                "matchLabelKeys": ["a"],
            },
            {
                "maxSkew": 1,
                "topologyKey": HOST,
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": {"a": "1"}},
            },
        ],
        "volumes": [
            {"name": "disk", "gcePersistentDisk": {"pdName": "d"}},
            {"name": "ceph", "rbd": {"monitors": ["m"], "image": "i"}},
            {
                "name": "scratch",
                "ephemeral": {"volumeClaimTemplate": {"spec": full_claim()["spec"]}},
            },
        ],
    });
    pod("grown")
        .within("team-1")
        .with(json!({"metadata": metadata}))
        .spec(spec)
}

fn full_claim() -> Value {
    claim("grown")
        .within("team-1")
        .spec(json!({"storageClassName": "zonal", "selector": selector()}))
}

/// A workload with every list and map. It fits a cluster that has Linux nodes in zones, pods of the
/// `web` tier, and the storage class `zonal`.
pub fn full_workload() -> Value {
    let owners = json!({
        "metadata": {"ownerReferences": [{"kind": "Shop", "name": "o"}], "labels": {"a": "1"}},
    });
    stateful(32, &full_pod(), Some("zonal"))
        .spec(json!({"selector": null}))
        .with(owners)
}

/// One object of each kind that a tenant can store and that berth caches.
pub fn full_stored_objects(node: &str) -> [Value; 5] {
    let status = json!({
        "name": "c",
        "resources": {"requests": {"cpu": "1m"}},
        "allocatedResources": {"cpu": "1m"},
    });
    let status = json!({
        "status": {
            "containerStatuses": [status],
            "allocatedResources": {"cpu": "1m"},
            "resources": {"requests": {"cpu": "1m"}},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    let limits =
        json!({"limits": [{"type": "Container", "default": {"cpu": "1m"}, "max": {"cpu": "9"}}]});
    let scope = json!({"scopeName": "PriorityClass", "operator": "NotIn", "values": ["low"]});
    let quota = json!({"hard": {"pods": "9"}, "scopeSelector": {"matchExpressions": [scope]}});
    [
        full_pod().spec(json!({"nodeName": node})).with(status),
        full_claim(),
        object("v1", "LimitRange", "grown")
            .within("team-1")
            .spec(limits),
        object("v1", "ResourceQuota", "grown")
            .within("team-1")
            .spec(quota),
        object("v1", "Namespace", "team-1").with(json!({"metadata": {"labels": {"a": "1"}}})),
    ]
}

/// A JSON pointer to each list and map.
pub fn collections(value: &Value) -> Vec<String> {
    let under = |step: String, inner: &Value| {
        let is_collection = inner.is_array() || inner.is_object() && MAPS.contains(&step.as_str());
        let pointers = is_collection
            .then(String::new)
            .into_iter()
            .chain(collections(inner));
        pointers
            .map(|rest| format!("/{step}{rest}"))
            .collect::<Vec<_>>()
    };
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(at, item)| under(at.to_string(), item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| under(key.clone(), field))
            .collect(),
        _ => Vec::new(),
    }
}

/// Grows the collections at `pointers` until the object reaches the size limit. A collection that
/// lies within another is grown first, and only a little.
pub fn grown(object: &Value, pointers: &[&str], dice: &Dice) -> Value {
    let mut object = object.clone();
    let mut pointers = pointers.to_vec();
    pointers.sort_by_key(|pointer| std::cmp::Reverse(pointer.len()));
    for (done, pointer) in pointers.iter().enumerate() {
        let is_inner = pointers[done + 1..]
            .iter()
            .any(|outer| pointer.starts_with(outer));
        let left = OBJECT_BYTES.saturating_sub(object.to_string().len()) / (pointers.len() - done);
        grow(
            object.pointer_mut(pointer).unwrap(),
            pointer,
            if is_inner { 5000 } else { left },
            dice,
        );
    }
    object
}

fn grow(collection: &mut Value, pointer: &str, bytes: usize, dice: &Dice) {
    // Distinct copies defeat code that merges equal elements. Equal copies defeat code that stops
    // at the first element that fails.
    let are_distinct = dice.chance(75);
    let mut added = 0;
    let prefix = match pointer.rsplit('/').next() {
        Some("annotations") => "berth/",
        Some("labels" | "matchLabels" | "nodeSelector") => "",
        _ => "a.b/",
    };
    let originals = collection.as_array().cloned().unwrap_or_default();
    for number in 0.. {
        let word = format!("{number:x}");
        let size = if let Some(map) = collection.as_object_mut() {
            map.insert(format!("{prefix}{word}"), "1".into());
            prefix.len() + word.len() + 7
        } else {
            let mut copy = originals[number % originals.len()].clone();
            if are_distinct {
                rename(&mut copy, &word, number);
            }
            let size = copy.to_string().len() + 1;
            collection.as_array_mut().unwrap().push(copy);
            size
        };
        added += size;
        if added + size >= bytes {
            break;
        }
    }
}

fn rename(element: &mut Value, word: &str, number: usize) {
    match element {
        Value::String(text) => text.push_str(word),
        Value::Array(items) => {
            items
                .iter_mut()
                .filter(|item| item.is_object())
                .for_each(|item| rename(item, word, number));
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                if key == "hostPort" {
                    *field = (10 + number % 65_000).into();
                } else if NAMES.contains(&key.as_str()) && field != "metadata.name"
                    || !field.is_string()
                {
                    rename(field, word, number);
                }
            }
        }
        _ => {}
    }
}
