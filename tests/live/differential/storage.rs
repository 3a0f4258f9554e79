//! Random claims, volumes, classes and CSI objects.

use serde_json::{Value, json};

use super::cluster::{BETA_ZONE, NAMESPACES, NODES, ZONES, node_name};
use crate::support::*;

const CLAIMS: usize = 14;
const STORAGE: &str = "storage.k8s.io/v1";
const DRIVERS: [&str; 2] = ["disk.example.com", "ebs.csi.aws.com"];

pub fn claim_spec(dice: &Dice) -> Value {
    let class = dice.pick(&[
        "anywhere",
        "zonal",
        "zonal",
        "local",
        "local",
        "local",
        "measured",
        "measured",
        "in-tree",
        "immediate",
        "absent",
    ]);
    json!({
        "storageClassName": dice.maybe(90, class),
        "volumeMode": dice.maybe(8, "Block"),
        "accessModes": [
            dice.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"]),
        ],
        "resources": {"requests": {"storage": dice.pick(&["1Gi", "2Gi", "5Gi"])}},
        "selector": dice.maybe(8, json!({"matchLabels": {"tier": "fast"}})),
    })
}

pub fn volume(dice: &Dice, number: usize) -> Value {
    let id = dice.pick(&["d1", "d2"]);
    let read_only = dice.maybe(50, true);
    json!({"name": format!("v{number}")}).with(match dice.below(16) {
        0 => json!({"gcePersistentDisk": {"pdName": id, "readOnly": read_only}}),
        1 => json!({
            "awsElasticBlockStore": {"volumeID": format!("vol-{id}"), "readOnly": read_only},
        }),
        2 => json!({
            "iscsi": {
                "targetPortal": "127.0.0.1",
                "iqn": format!("iqn.2001-04.com.example:{id}"),
                "lun": dice.below(2),
                "readOnly": read_only,
            },
        }),
        3 => json!({
            "rbd": {
                "monitors": [dice.pick(&["m1", "m2"]), "m1"],
                "image": id,
                "pool": dice.maybe(50, dice.pick(&["rbd", "fast"])),
                "readOnly": read_only,
            },
        }),
        4 => json!({"csi": {"driver": DRIVERS[0]}}),
        5 => json!({"ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(dice)}}}),
        _ => json!({
            "persistentVolumeClaim": {
                "claimName": format!("c{}", dice.below(CLAIMS) + usize::from(dice.chance(20))),
            },
        }),
    })
}

fn persistent_volume(dice: &Dice, name: &str, class: &Value) -> Value {
    let term = |_| match dice.below(8) {
        0 => {
            json!({
                "matchFields": [{
                    "key": "metadata.name",
                    "operator": "In",
                    "values": [node_name(dice)],
                }],
            })
        }
        1..=3 => {
            json!({
                "matchExpressions": [{
                    "key": HOST,
                    "operator": "In",
                    "values": [node_name(dice), node_name(dice)],
                }],
            })
        }
        _ => {
            json!({
                "matchExpressions": [{
                    "key": dice.pick(&[ZONE, ZONE, BETA_ZONE]),
                    "operator": "In",
                    "values": [dice.pick(&ZONES)],
                }],
            })
        }
    };
    let source = match dice.below(6) {
        0 => json!({"awsElasticBlockStore": {"volumeID": format!("vol-{name}")}}),
        1 => json!({"hostPath": {"path": "/data"}}),
        _ => json!({"csi": {"driver": dice.pick(&DRIVERS), "volumeHandle": name}}),
    };
    let labels = json!({
        dice.pick(&[ZONE, BETA_ZONE]): dice.maybe(25, dice.pick(&["a", "b", "a__c"])),
        "tier": dice.maybe(50, "fast"),
    });
    object("v1", "PersistentVolume", name)
        .with(json!({"metadata": {"labels": labels}}))
        .spec(source)
        .spec(json!({
            "storageClassName": class,
            "capacity": {"storage": dice.pick(&["1Gi", "3Gi", "10Gi"])},
            "volumeMode": dice.maybe(8, "Block"),
            "accessModes": dice.pick(
                &[json!(["ReadWriteOnce"]), json!(["ReadWriteOnce", "ReadWriteMany"])]
            ),
            "nodeAffinity": dice.maybe(
                65,
                json!({"required": {"nodeSelectorTerms": dice.some(2, term)}}),
            ),
        }))
}

/// A claim, and what goes with it.
fn claim(dice: &Dice, namespace: &str, number: usize) -> Vec<Value> {
    let name = format!("c{number}");
    let volume_name = format!("{namespace}-{number}");
    let claim = object("v1", "PersistentVolumeClaim", &name)
        .within(namespace)
        .spec(claim_spec(dice));
    let volume = persistent_volume(dice, &volume_name, &claim["spec"]["storageClassName"])
        .spec(json!({"claimRef": {"namespace": namespace, "name": name}}));
    let bound = claim
        .clone()
        .spec(json!({"volumeName": volume_name}))
        .annotated("pv.kubernetes.io/bind-completed", "yes");
    // Left to chance, no running pod might hold such a claim.
    if (namespace, number) == ("red", 0) {
        let holder = running("holder", "n0")
            .within(namespace)
            .spec(mounting(&name));
        return vec![
            bound.spec(json!({"accessModes": ["ReadWriteOncePod"]})),
            volume,
            holder,
        ];
    }
    match dice.below(60) {
        0 => vec![bound],
        1 => vec![bound.with(json!({"status": {"phase": "Lost"}}))],
        2 => vec![
            bound.with(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})),
            volume,
        ],
        3 => vec![claim.spec(json!({"volumeName": volume_name})), volume],
        4..=6 => vec![claim, volume],
        7..=9 => vec![claim.annotated("volume.kubernetes.io/selected-node", &node_name(dice))],
        10..=11 => vec![claim.annotated("volume.beta.kubernetes.io/storage-class", "zonal")],
        12..=30 => vec![claim],
        _ => vec![bound, volume],
    }
}

fn classes(dice: &Dice) -> [Value; 6] {
    let class = |name, provisioner| {
        object(STORAGE, "StorageClass", name)
            .with(json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}))
    };
    let topology = |key, value| json!({"matchLabelExpressions": [{"key": key, "values": [value]}]});
    [
        class("anywhere", DRIVERS[0]).annotated(
            "storageclass.kubernetes.io/is-default-class",
            dice.pick(&["true", "false"]),
        ),
        class("zonal", DRIVERS[1]).with(
            json!({"allowedTopologies": [topology(ZONE, dice.pick(&ZONES)), topology(RACK, "r1")]}),
        ),
        class("local", "kubernetes.io/no-provisioner"),
        class("measured", "measured.example.com"),
        class("in-tree", "kubernetes.io/aws-ebs"),
        class("immediate", DRIVERS[0]).with(json!({"volumeBindingMode": "Immediate"})),
    ]
}

pub fn random(dice: &Dice) -> Vec<Value> {
    let mut objects: Vec<_> = classes(dice).into();
    objects.push(
        object(STORAGE, "CSIDriver", "measured.example.com").spec(json!({"storageCapacity": true})),
    );
    for number in 0..5 {
        let topology = dice.pick(&[
            json!({"matchLabels": {ZONE: dice.pick(&ZONES)}}),
            json!({"matchLabels": {RACK: "r2"}}),
            json!({}),
        ]);
        objects.push(
            object(STORAGE, "CSIStorageCapacity", &format!("s{number}"))
                .within("red")
                .with(json!({
                    "storageClassName": dice.pick(&["measured", "measured", "anywhere"]),
                    "nodeTopology": dice.maybe(90, topology),
                    "capacity": dice.maybe(85, dice.pick(&["1Gi", "3Gi"])),
                    "maximumVolumeSize": dice.maybe(30, dice.pick(&["1Gi", "5Gi"])),
                })),
        );
    }
    for number in (0..NODES).filter(|_| dice.chance(80)) {
        let driver = |name| {
            json!({
                "name": name,
                "nodeID": "id",
                "allocatable": dice.maybe(75, json!({"count": dice.below(4)})),
            })
        };
        let migrated = json!({
            "storage.alpha.kubernetes.io/migrated-plugins": dice.maybe(
                50,
                "kubernetes.io/aws-ebs,kubernetes.io/gce-pd",
            ),
        });
        let drivers = [DRIVERS[0], DRIVERS[1], "pd.csi.storage.gke.io"].map(driver);
        objects
            .push(object(STORAGE, "CSINode", &format!("n{number}")).with(
                json!({"metadata": {"annotations": migrated}, "spec": {"drivers": drivers}}),
            ));
    }
    for namespace in NAMESPACES {
        objects.extend((0..CLAIMS).flat_map(|number| claim(dice, namespace, number)));
    }
    for number in 0..10 {
        // Sizes differ, since the scheduler picks at random among equals.
        let volume = persistent_volume(
            dice,
            &format!("spare-{number}"),
            &json!(dice.pick(&["local", "local", "zonal", "measured"])),
        );
        let status = json!({
            "status": {"phase": dice.pick(&["Available", "Available", "Available", "Released"])},
        });
        objects.push(
            volume
                .spec(json!({"capacity": {"storage": format!("{}Mi", 1000 + 600 * number)}}))
                .with(status),
        );
        let source = json!({
            "persistentVolumeName": format!("{}-{}", dice.pick(&NAMESPACES), dice.below(CLAIMS)),
        });
        objects.push(
            object(STORAGE, "VolumeAttachment", &format!("a{number}")).spec(json!({
                "attacher": dice.pick(&DRIVERS),
                "nodeName": node_name(dice),
                "source": source,
            })),
        );
    }
    objects
}
