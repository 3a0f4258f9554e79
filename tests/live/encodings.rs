//! Pods are listed as protobuf and watched as JSON, and must mean the same in both.

use serde_json::{Value, json};

use crate::support::*;

fn expression() -> Value {
    json!([{"key": "a", "operator": "In", "values": ["", "b"]}])
}

fn selector() -> Value {
    json!({"matchLabels": {"app": "laden", "empty": ""}, "matchExpressions": expression()})
}

fn every_affinity() -> Value {
    let node_term = json!({
        "matchExpressions": expression(),
        "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["b"]}],
    });
    let term = json!({
        "topologyKey": ZONE,
        "labelSelector": selector(),
        "namespaces": ["a"],
        "namespaceSelector": {},
        "matchLabelKeys": ["x"],
        "mismatchLabelKeys": ["y"],
    });
    let side = json!({
        REQUIRED: [term],
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 7, "podAffinityTerm": term}],
    });
    json!({
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [node_term, {}]},
            "preferredDuringSchedulingIgnoredDuringExecution": [{
                "weight": 3,
                "preference": node_term,
            }],
        },
        "podAffinity": side,
        "podAntiAffinity": side,
    })
}

fn every_volume() -> Vec<Value> {
    let claim = claim("a").spec(json!({
        "storageClassName": "",
        "volumeName": "v",
        "volumeAttributesClassName": "fast",
        "selector": selector(),
    }));
    let sources = json!({
        "hostPath": {"path": "/a"},
        "emptyDir": {},
        "persistentVolumeClaim": {"claimName": "a"},
        "configMap": {"name": "a"},
        "image": {"reference": "example/data:1"},
        "ephemeral": {
            "volumeClaimTemplate": {"metadata": {"labels": {"a": "b"}}, "spec": claim["spec"]},
        },
        "gcePersistentDisk": {"pdName": "a", "readOnly": true},
        "awsElasticBlockStore": {"volumeID": "a", "readOnly": true},
        "iscsi": {
            "iqn": "iqn.2001-04.com.example:a",
            "targetPortal": "a",
            "lun": 1,
            "readOnly": true,
        },
        "rbd": {"monitors": ["a", "b"], "image": "i", "pool": "p", "readOnly": true},
        "cinder": {"volumeID": "a", "readOnly": true},
        "azureDisk": {"diskName": "a", "diskURI": "https://a/b", "readOnly": true},
        "portworxVolume": {"volumeID": "a", "readOnly": true},
    });
    sources
        .as_object()
        .unwrap()
        .iter()
        .map(|(kind, source)| json!({"name": kind.to_lowercase(), kind: source}))
        .collect()
}

/// It has every field that berth reads of a pod, but for those that exclude others.
fn pod_with_every_field() -> Value {
    let resources = json!({"requests": {"cpu": "100m", "memory": "1Gi"}, "limits": {"cpu": "1"}});
    let status =
        |name| json!([{"name": name, "allocatedResources": {"cpu": "2"}, "resources": resources}]);
    let pod = running("laden", "a1")
        .owned_by("ReplicaSet", "laden")
        .annotated("berth/spread", "\"é\"\n");
    pod.with(json!({
        "metadata": {"generateName": "laden-", "finalizers": ["example.com/hold"]},
        "spec": {
            "containers": [{
                "name": "app",
                "image": "a",
                "restartPolicy": "Never",
                "restartPolicyRules": [{"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}],
                "resources": resources,
                "ports": [{
                    "containerPort": 80,
                    "hostPort": 80,
                    "hostIP": "127.0.0.1",
                    "protocol": "UDP",
                }],
            }],
            "initContainers": [{"name": "side", "image": "b", "restartPolicy": "Always"}],
            "resources": {"limits": {"cpu": "4"}},
            "hostNetwork": true,
            "os": {"name": "linux"},
            "schedulerName": "other",
            "priorityClassName": "low",
            "activeDeadlineSeconds": 60,
            "serviceAccountName": "worker",
            "runtimeClassName": "boxed",
            "nodeSelector": {"a": ""},
            "volumes": every_volume(),
            "resourceClaims": [{"name": "gpu", "resourceClaimName": "a"}, {"name": "nic", "resourceClaimTemplateName": "b"}],
            "tolerations": [
                {
                    "key": "a",
                    "operator": "Equal",
                    "value": "b",
                    "effect": "NoExecute",
                    "tolerationSeconds": 0,
                },
                {"operator": "Exists"},
            ],
            "topologySpreadConstraints": [{
                "maxSkew": 2,
                "topologyKey": ZONE,
                "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": selector(),
                "minDomains": 3,
                "nodeAffinityPolicy": "Ignore",
                "nodeTaintsPolicy": "Honor",
                "matchLabelKeys": ["x"],
            }],
            "affinity": every_affinity(),
        },
        "status": {
            "phase": "Running",
            "startTime": "2026-01-02T03:04:05Z",
            "containerStatuses": status("app"),
            "initContainerStatuses": status("side"),
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}],
        },
    }))
}

#[test]
fn a_pod_reads_the_same_from_protobuf_as_from_json() {
    let plane = Plane::start(&[]);
    plane.restart_apiserver("--feature-gates ImageVolume=true,ContainerRestartRules=true");
    plane.create(&[
        object("scheduling.k8s.io/v1", "PriorityClass", "low")
            .with(json!({"value": -5, "preemptionPolicy": "Never"})),
        object("node.k8s.io/v1", "RuntimeClass", "boxed")
            .with(json!({"handler": "a", "overhead": {"podFixed": {"cpu": "250m"}}})),
        pod_with_every_field(),
        pod("gated").spec(json!({"schedulingGates": [{"name": "wait"}]})),
        pod("nominated").with(json!({"status": {"nominatedNodeName": "a1"}})),
    ]);
    plane.delete(&pod_with_every_field());
    let pods = |args: &[&str], input: &str| {
        let mut items = berth(&[&["snapshot"], args].concat(), input)
            .succeeded()
            .json()["items"]
            .as_array()
            .unwrap()
            .clone();
        items.retain(|item| item["kind"] == "Pod");
        items
    };
    let from_json = pods(
        &["--cluster", "-"],
        &plane
            .kubectl(&["get", "pods", "-o", "json"], "")
            .succeeded()
            .out,
    );
    assert_eq!(from_json.len(), 3);
    assert_eq!(
        pods(&["--kubeconfig", &plane.file("kubeconfig")], ""),
        from_json
    );
}
