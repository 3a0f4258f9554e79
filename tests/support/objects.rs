//! Short builders for Kubernetes objects.

use serde_json::{Value, json};

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const RACK: &str = "topology.kubernetes.io/rack";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub trait Edit: Sized {
    /// Applies a JSON merge patch.
    fn with(self, patch: Value) -> Self;

    fn spec(self, spec: Value) -> Self {
        self.with(Value::Object([("spec".into(), spec)].into_iter().collect()))
    }

    fn within(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Sets a label, or with `None` removes it.
    fn labelled(self, key: &str, value: Option<&str>) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    fn requesting(self, requests: Value) -> Self {
        let mut container = json!({"name": "app", "image": "example/app"});
        container["resources"]["requests"] = requests;
        self.spec(json!({"containers": [container]}))
    }

    fn node_terms(self, terms: Value) -> Self {
        let mut required = json!({});
        required["nodeSelectorTerms"] = terms;
        self.spec(json!({"affinity": {"nodeAffinity": {REQUIRED: required}}}))
    }

    fn owned_by(self, kind: &str, name: &str) -> Self {
        let owner = json!({
            "apiVersion": "apps/v1",
            "kind": kind,
            "name": name,
            "uid": "1",
            "controller": true,
        });
        self.with(json!({"metadata": {"ownerReferences": [owner]}}))
    }
}

impl Edit for Value {
    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }
}

pub fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn node(name: &str, labels: Value) -> Value {
    let allocatable = json!({"cpu": "3920m", "memory": "15Gi", "pods": "110"});
    let labels = json!({HOST: name}).with(labels);
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {"allocatable": allocatable},
    })
}

pub fn pod(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": "example/app"}]},
    })
}

/// A workload of `kind` with `pod` as its template, and with the pod's name.
pub fn workload(kind: &str, replicas: usize, pod: &Value) -> Value {
    let metadata =
        json!({"name": pod["metadata"]["name"], "namespace": pod["metadata"]["namespace"]});
    let labels = &pod["metadata"]["labels"];
    let template = pod.clone().with(
        json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}}),
    );
    let job = || {
        let template = template.clone().spec(json!({"restartPolicy": "Never"}));
        json!({"parallelism": replicas, "template": template})
    };
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", job()),
        "CronJob" => (
            "batch/v1",
            json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job()}}),
        ),
        "ReplicationController" => (
            "v1",
            json!({"replicas": replicas, "selector": labels, "template": template}),
        ),
        "DaemonSet" => (
            "apps/v1",
            json!({"selector": {"matchLabels": labels}, "template": template}),
        ),
        _ => (
            "apps/v1",
            json!({
                "replicas": replicas,
                "selector": {"matchLabels": labels},
                "template": template,
            }),
        ),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// Six general nodes in three zones, of which c2 has no rack, and two tainted GPU nodes.
pub fn usual_cluster() -> Vec<Value> {
    let mut nodes = Vec::new();
    for zone in ["a", "b", "c"] {
        for (number, disk) in [(1, "ssd"), (2, "hdd")] {
            let name = format!("{zone}{number}");
            let zone = format!("eu-1{zone}");
            let rack = Some(format!("r{number}")).filter(|_| name != "c2");
            nodes.push(node(
                &name,
                json!({ZONE: zone, RACK: rack, "pool": "general", "disktype": disk}),
            ));
        }
    }
    for zone in ["a", "b"] {
        let labels = json!({ZONE: format!("eu-1{zone}"), "pool": "gpu"});
        nodes.push(node(&format!("gpu-{zone}"), labels).with(json!({
            "spec": {
                "taints": [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}],
            },
            "status": {"allocatable": {"nvidia.com/gpu": "2"}},
        })));
    }
    nodes
}

pub fn sized_node(name: &str, zone: &str, cpus: usize) -> Value {
    let allocatable = json!({"cpu": cpus.to_string(), "memory": format!("{}Gi", 4 * cpus)});
    node(name, json!({ZONE: zone})).with(json!({"status": {"allocatable": allocatable}}))
}

pub fn pod_with_cpus(name: &str, cpus: usize) -> Value {
    pod(name).requesting(json!({"cpu": cpus.to_string()}))
}

/// Copies of a pod that run on these nodes, under a controller with the pod's name.
pub fn replicas_on(kind: &str, pod: &Value, nodes: &[&str]) -> Vec<Value> {
    let name = pod["metadata"]["name"].as_str().unwrap();
    let on_node = |(number, node)| {
        let own =
            json!({"metadata": {"name": format!("{name}-{number}")}, "spec": {"nodeName": node}});
        pod.clone().owned_by(kind, name).with(own)
    };
    nodes.iter().enumerate().map(on_node).collect()
}

/// A pod that is on a node.
pub fn running(name: &str, node: &str) -> Value {
    pod(name).spec(json!({"nodeName": node}))
}

/// A pod of the ReplicaSet `app`, on a node.
pub fn replica(app: &str, number: usize, node: &str) -> Value {
    running(app, node)
        .owned_by("ReplicaSet", app)
        .with(json!({"metadata": {"name": format!("{app}-{number}")}}))
}

/// A node's spec with one taint, which is written as `key=value:Effect`.
pub fn tainted(taint: &str) -> Value {
    let (pair, effect) = taint.split_once(':').unwrap();
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    json!({"taints": [{"key": key, "value": value, "effect": effect}]})
}

pub fn budget(app: &str, spec: Value) -> Value {
    let selector = json!({"selector": {"matchLabels": {"app": app}}});
    object("policy/v1", "PodDisruptionBudget", app)
        .within("default")
        .spec(selector)
        .spec(spec)
}

pub fn requiring(clauses: &str) -> Value {
    pod("web").annotated("berth/require", clauses)
}

/// Required pod affinity or anti-affinity towards the pods of `app`, as a pod's spec.
pub fn towards(affinity: &str, app: &str, key: &str) -> Value {
    json!({
        "affinity": {
            affinity: {
                REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}],
            },
        },
    })
}

pub fn mounting(claim: &str) -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]})
}

pub fn claim(name: &str) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name)
        .within("default")
        .spec(spec)
}

/// A volume that only nodes with this label reach.
pub fn volume(name: &str, key: &str, value: &str) -> Value {
    object("v1", "PersistentVolume", name).spec(json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": "disk.example.com", "volumeHandle": name},
        "nodeAffinity": {
            "required": {
                "nodeSelectorTerms": [
                    {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]},
                ],
            },
        },
    }))
}

pub fn bound_claim(name: &str, key: &str, value: &str) -> [Value; 2] {
    let volume_name = format!("pv-{name}");
    [
        claim(name)
            .spec(json!({"volumeName": volume_name}))
            .annotated("pv.kubernetes.io/bind-completed", "yes"),
        volume(&volume_name, key, value),
    ]
}

pub fn storage_class(name: &str, provisioner: &str, mode: &str) -> Value {
    object("storage.k8s.io/v1", "StorageClass", name)
        .with(json!({"provisioner": provisioner, "volumeBindingMode": mode}))
}

/// A StatefulSet with a claim template named `data`.
pub fn stateful(replicas: usize, pod: &Value, class: Option<&str>) -> Value {
    let claim = claim("data").spec(json!({"storageClassName": class}));
    let template = json!({"metadata": {"name": "data"}, "spec": claim["spec"]});
    workload("StatefulSet", replicas, pod).spec(json!({"volumeClaimTemplates": [template]}))
}

/// A Karpenter pool on AWS. Each requirement is a key, an operator and its values.
pub fn node_pool(name: &str, requirements: &[(&str, &str, &[&str])]) -> Value {
    let requirements: Vec<_> = requirements
        .iter()
        .map(|(key, operator, values)| json!({"key": key, "operator": operator, "values": values}))
        .collect();
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    object("karpenter.sh/v1", "NodePool", name)
        .spec(json!({"template": {"spec": {"requirements": requirements, "nodeClassRef": class}}}))
}

pub fn usual_cluster_with(more: &[Value]) -> Vec<Value> {
    [&usual_cluster(), more].concat()
}

/// A Cluster API group that is autoscaled, with these `capacity` annotations.
pub fn node_group(name: &str, capacity: &[(&str, &str)]) -> Value {
    let size = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";
    let group = object("cluster.x-k8s.io/v1beta1", "MachineDeployment", name).within("fleet");
    let group = group
        .annotated(&format!("{size}-min-size"), "0")
        .annotated(&format!("{size}-max-size"), "5");
    capacity.iter().fold(group, |group, (key, value)| {
        group.annotated(
            &format!("capacity.cluster-autoscaler.kubernetes.io/{key}"),
            value,
        )
    })
}

/// A CRD with the names of Karpenter's NodePool, and no schema.
pub fn node_pool_definition() -> Value {
    let spec = json!({
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"plural": "nodepools", "kind": "NodePool"},
        "versions": [
            {
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": true,
                    },
                },
            },
        ],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "nodepools.karpenter.sh",
    )
    .annotated("api-approved.kubernetes.io", "unapproved")
    .spec(spec)
}

/// cluster-autoscaler's status. Each group has a name, its ready nodes and its maximum size.
pub fn autoscaler_status(groups: &[(&str, usize, usize)]) -> Value {
    let groups = groups.iter().map(|(name, ready, max)| {
        format!(
            "- name: {name}\n  health:\n    status: Healthy\n    nodeCounts:\n      registered:\n        \
             total: {ready}\n        ready: {ready}\n    minSize: 0\n    maxSize: {max}\n"
        )
    });
    let status = format!(
        "autoscalerStatus: Running\nnodeGroups:\n{}",
        groups.collect::<Vec<_>>().concat()
    );
    object("v1", "ConfigMap", "cluster-autoscaler-status")
        .within("kube-system")
        .with(json!({"data": {"status": status}}))
}

/// A rule of a webhook or a policy that matches new pods.
pub fn new_pods_rule() -> Value {
    json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]})
}

/// A configuration with one webhook for new pods, to which `changes` apply.
pub fn mutating_webhook(name: &str, changes: Value) -> Value {
    let webhook = json!({
        "name": format!("{name}.example.com"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [new_pods_rule()],
    });
    object(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        name,
    )
    .with(json!({"webhooks": [webhook.with(changes)]}))
}

/// A policy for new pods with `spec` added to its own, and its binding.
pub fn mutating_policy(name: &str, spec: Value) -> [Value; 2] {
    let api_version = "admissionregistration.k8s.io/v1beta1";
    [
        object(api_version, "MutatingAdmissionPolicy", name)
            .spec(json!({"matchConstraints": {"resourceRules": [new_pods_rule()]}}))
            .spec(spec),
        object(api_version, "MutatingAdmissionPolicyBinding", name)
            .spec(json!({"policyName": name})),
    ]
}

/// The item in which a snapshot records these fields.
pub fn snapshot_info(fields: Value) -> Value {
    json!({"apiVersion": "berth/v1", "kind": "Snapshot"}).with(fields)
}

pub fn placed_namespace(name: &str, placement: &str) -> Value {
    object("v1", "Namespace", name)
        .with(json!({"metadata": {"labels": {"berth/placement": placement}}}))
}

/// A workload's template with this pod's metadata and spec.
pub fn template(pod: &Value) -> Value {
    workload("Deployment", 1, pod)["spec"]["template"].take()
}

/// A `RayCluster` with a plain head, and a worker group of one for each pod, named as the pod is.
pub fn ray_cluster(workers: &[Value]) -> Value {
    let groups = workers.iter().map(|pod| json!({"groupName": pod["metadata"]["name"], "replicas": 1, "template": template(pod)}));
    let spec = json!({"headGroupSpec": {"template": template(&pod("head"))}, "workerGroupSpecs": groups.collect::<Vec<_>>()});
    object("ray.io/v1", "RayCluster", "lab")
        .within("default")
        .spec(spec)
}

/// A LimitRange with one item.
pub fn limit_range(item: &Value) -> Value {
    object("v1", "LimitRange", "bounds")
        .within("default")
        .spec(json!({"limits": [item]}))
}

pub fn quota(hard: &Value) -> Value {
    object("v1", "ResourceQuota", "team")
        .within("default")
        .spec(json!({"hard": hard}))
}

/// A HorizontalPodAutoscaler for the Deployment of the same name.
pub fn autoscaler(name: &str, max_replicas: usize) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name)
        .within("default")
        .spec(json!({"scaleTargetRef": target, "maxReplicas": max_replicas}))
}

/// A pod's spec with a spread constraint over the pods of `app`, to which `changes` apply.
pub fn spread_over(key: &str, app: &str, changes: Value) -> Value {
    let constraint = json!({
        "maxSkew": 1,
        "topologyKey": key,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": app}},
    });
    json!({"topologySpreadConstraints": [constraint.with(changes)]})
}

/// A Karpenter pool whose nodes have the label `pool` with its name.
pub fn labelled_pool(name: &str) -> Value {
    node_pool(name, &[]).spec(json!({"template": {"metadata": {"labels": {"pool": name}}}}))
}

/// A workload of one replica in namespace `shop`, with this `berth/require`.
pub fn needing(kind: &str, name: &str, clauses: &str) -> Value {
    workload(
        kind,
        1,
        &pod(name).within("shop").annotated("berth/require", clauses),
    )
}
