//! The entries. To add one, add a line under its project and source. `decide/ecosystem_tests.rs`
//! then makes a case of it, and `tests/cases/ecosystem.json` is the place for one from a real cluster.
//!
//! A source is a GitHub repository and a path in it, or a URL. A `*` matches any run of characters.

use super::{Field, Known};

/// Makes a table. The source is for readers, and is not compiled in.
///
/// ```text
/// "Project", from "source" {
///     Label "key" = "value";
///     Taint "key";              any value will do
/// }
/// ```
macro_rules! table {
    (@value) => { "*" };
    (@value $value:literal) => { $value };
    ($($project:expr, from $source:literal { $($field:ident $key:literal $(= $value:literal)?;)+ })*) => {
        &[$($(Known {
            field: Field::$field,
            key: $key,
            value: table!(@value $($value)?),
            project: $project,
        },)+)*]
    };
}

// The projects that have rules of their own in `autoscaler`.
pub const CLUSTER_AUTOSCALER: &str = "cluster-autoscaler";
pub const GKE: &str = "GKE";
pub const KARPENTER: &str = "Karpenter";

/// The label that every node of GKE has.
pub const GKE_NODE_POOL: &str = "cloud.google.com/gke-nodepool";

/// Labels whose value names a node's pool: those of Karpenter, GKE, EKS, eksctl, AKS and kOps, and then
/// two that people write themselves. They only group the nodes of a report.
pub const POOL_NAME_LABELS: [&str; 8] = [
    "karpenter.sh/nodepool",
    GKE_NODE_POOL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "pool",
    "nodepool",
];

/// The users that manage nodes, whose changes are never reviewed. The chart has a copy, with which
/// the API server spares them the call.
pub const NODE_CONTROLLERS: &[&str] = &[
    // Kubernetes' own, from kubernetes/kubernetes plugin/pkg/auth/authorizer/rbac/bootstrappolicy.
    "system:node:*",
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:*",
    // Cloud controllers and autoscalers, under the names that their own manifests give them.
    "*cloud-controller-manager*",
    "*cluster-autoscaler*",
    "system:serviceaccount:*karpenter*",
    // The control planes of EKS, GKE, AKS and K3s, as their audit logs name them.
    "eks:*",
    "system:gcp-controller-manager",
    "aksService",
    "system:k3s-controller",
];

/// Decoding drops every annotation that berth does not read, so it must know these tables.
pub(super) const TABLES_WITH_ANNOTATIONS: [&[Known]; 4] = [
    PROVIDER_NODES,
    PLACED_BY_OTHERS,
    NAMESPACE_NODE_SELECTORS,
    DO_NOT_EVICT,
];

/// Taints that go away by themselves, or that mark a node which will be replaced.
pub const TRANSIENT_TAINTS: &[Known] = table! {
    "Kubernetes", from "kubernetes/api core/v1/well_known_taints.go" {
        Taint "node.kubernetes.io/not-ready";
        Taint "node.kubernetes.io/unreachable";
        Taint "node.kubernetes.io/unschedulable";
        Taint "node.kubernetes.io/memory-pressure";
        Taint "node.kubernetes.io/disk-pressure";
        Taint "node.kubernetes.io/pid-pressure";
        Taint "node.kubernetes.io/network-unavailable";
        Taint "node.kubernetes.io/out-of-service";
    }
    CLUSTER_AUTOSCALER, from "kubernetes/autoscaler cluster-autoscaler/utils/taints/taints.go" {
        Taint "node.cloudprovider.kubernetes.io/uninitialized";
        Taint "node.cloudprovider.kubernetes.io/shutdown";
        Taint "cloud.google.com/impending-node-termination";
        Taint "NodeWithImpairedVolumes";
        Taint "ToBeDeletedByClusterAutoscaler";
        Taint "DeletionCandidateOfClusterAutoscaler";
        Taint "startup-taint.cluster-autoscaler.kubernetes.io/*";
        Taint "status-taint.cluster-autoscaler.kubernetes.io/*";
        Taint "ignore-taint.cluster-autoscaler.kubernetes.io/*";
    }
    "Cluster API", from "kubernetes-sigs/cluster-api api/core/v1beta2/common_types.go" {
        Taint "node.cluster.x-k8s.io/uninitialized";
    }
    "AWS", from "aws/aws-node-termination-handler pkg/node/node.go" {
        Taint "aws-node-termination-handler/*";
    }
    KARPENTER, from "kubernetes-sigs/karpenter pkg/apis/v1/taints.go" {
        Taint "karpenter.sh/disrupted";
        Taint "karpenter.sh/unregistered";
    }
    KARPENTER, from "kubernetes-sigs/karpenter pkg/apis/v1beta1/taints.go, at v0.37.0" {
        Taint "karpenter.sh/disruption";
    }
    "Cilium, and CSI drivers after it", from "cilium/cilium Documentation/installation/taints.rst" {
        Taint "*/agent-not-ready";
    }
    "Istio", from "istio/istio pilot/pkg/controllers/untaint/nodeuntainter.go" {
        Taint "cni.istio.io/not-ready";
    }
    "Node Readiness Controller", from "kubernetes-sigs/node-readiness-controller README.md" {
        Taint "readiness.k8s.io/*";
    }
    "Gardener", from "gardener/gardener docs/usage/advanced/node-readiness.md" {
        Taint "node.gardener.cloud/critical-components-not-ready";
    }
    "AKS", from "https://learn.microsoft.com/en-us/azure/aks/node-auto-drain" {
        Taint "remediator.kubernetes.azure.com/unschedulable";
    }
    "CAST AI", from "castai/spot-handler" {
        Taint "autoscaling.cast.ai/draining";
    }
    GKE, from "GoogleCloudPlatform/cluster-autoscaler pkg/defrag/defrag.go" {
        Taint "autoscaling.gke.io/defrag-candidate";
    }
    "Escalator", from "atlassian/escalator pkg/k8s/taint.go" {
        Taint "atlassian.com/escalator";
        Taint "atlassian.com/escalator-force";
    }
    "Medik8s", from "medik8s/self-node-remediation internal/controller/selfnoderemediation_controller.go" {
        Taint "remediation.medik8s.io/self-node-remediation";
    }
};

/// On a node: something provides nodes whose shapes berth cannot see. The first entry that matches
/// names the node's provider.
pub const PROVIDER_NODES: &[Known] = table! {
    GKE, from "GoogleCloudPlatform/cluster-autoscaler pkg/cloudprovider/gke" {
        Label "cloud.google.com/gke-nodepool" = "nap-*";
        Label "cloud.google.com/compute-class";
        Name "gk3-*";
    }
    GKE, from "no primary source was found" {
        Label "cloud.google.com/gke-autoprovisioned" = "true";
    }
    "Fargate", from "focaaby/ironman-eks-example docs/example/ch09, a record from a cluster" {
        Label "eks.amazonaws.com/compute-type" = "fargate";
        Taint "eks.amazonaws.com/compute-type";
    }
    "Spot Ocean", from "spotinst/help src/docs/ocean/features/labels-and-taints.md" {
        Label "spotinst.io/node-lifecycle";
    }
    "CAST AI", from "https://docs.cast.ai/docs/autoscaler-reference-node-labels-and-taints" {
        Label "provisioner.cast.ai/managed-by";
        Label "provisioner.cast.ai/node-id";
    }
    "vcluster's host", from "loft-sh/vcluster pkg/controllers/resources/nodes/fake_syncer.go" {
        Label "vcluster.loft.sh/fake-node";
    }
    CLUSTER_AUTOSCALER, from "kubernetes/autoscaler cluster-autoscaler/utils/taints/taints.go" {
        Taint "*ClusterAutoscaler";
        Taint "*cluster-autoscaler.kubernetes.io/*";
    }
    KARPENTER, from "kubernetes-sigs/karpenter pkg/apis/v1/labels.go" {
        Label "karpenter.sh/nodepool";
    }
    CLUSTER_AUTOSCALER, from "kubernetes/autoscaler cluster-autoscaler/FAQ.md" {
        Annotation "cluster-autoscaler.kubernetes.io/*";
    }
};

/// On a running pod: the same. The `safe-to-evict` annotation is no such sign, because charts set it
/// on every cluster.
pub const PROVIDER_PODS: &[Known] = table! {
    CLUSTER_AUTOSCALER, from "kubernetes/autoscaler cluster-autoscaler/charts" {
        Name "*cluster-autoscaler*";
        Image "*cluster-autoscaler*";
        Label "app" = "*cluster-autoscaler*";
        Label "k8s-app" = "*cluster-autoscaler*";
        Label "app.kubernetes.io/name" = "*cluster-autoscaler*";
    }
    "Fargate", from "focaaby/ironman-eks-example docs/example/ch09, a record from a cluster" {
        SchedulerName "fargate-scheduler";
    }
};

/// On a running pod: it only looks like one in [`PROVIDER_PODS`].
pub const NOT_PROVIDER_PODS: &[Known] = table! {
    "OpenShift", from "openshift/cluster-autoscaler-operator install" {
        Name "cluster-autoscaler-operator-*";
        Image "*cluster-autoscaler-operator*";
        Label "k8s-app" = "cluster-autoscaler-operator";
    }
};

/// On a workload or its pods: a queue or another scheduler decides where they run.
pub const PLACED_BY_OTHERS: &[Known] = table! {
    "Kueue", from "kubernetes-sigs/kueue pkg/controller/constants/constants.go" {
        Label "kueue.x-k8s.io/queue-name";
    }
    "Kueue", from "kubernetes-sigs/kueue pkg/controller/jobs/pod/constants/constants.go" {
        Annotation "kueue.x-k8s.io/pod-suspending-parent";
        Label "kueue.x-k8s.io/pod-group-name";
    }
    "Fargate", from "awsdocs/amazon-eks-user-guide latest/ug/nodes/fargate-profile.adoc" {
        Label "eks.amazonaws.com/fargate-profile";
    }
    "Admiralty", from "admiraltyio/admiralty pkg/webhooks/proxypod/proxypod.go" {
        Annotation "multicluster.admiralty.io/elect";
    }
    "Alibaba ECI", from "https://www.alibabacloud.com/help/en/ack/ack-managed-and-ack-dedicated/user-guide/comparison-and-introduction-of-virtual-node-scheduling-scheme-ack" {
        Label "alibabacloud.com/eci" = "true";
    }
    "Koordinator", from "koordinator-sh/koordinator examples/spark-jobs/cluster-colocation-profile.yaml" {
        Label "koordinator.sh/enable-colocation" = "true";
    }
};

/// On a namespace: the same, for all its pods.
pub const NAMESPACES_PLACED_BY_OTHERS: &[Known] = table! {
    "Alibaba ECI", from "https://www.alibabacloud.com/help/en/asm/user-guide/use-asm-to-manage-applications-in-eci-pods-running-on-virtual-nodes-of-ack-clusters" {
        Label "alibabacloud.com/eci" = "true";
    }
    GKE, from "https://docs.cloud.google.com/kubernetes-engine/docs/how-to/run-pods-default-compute-classes" {
        Label "cloud.google.com/default-compute-class*";
    }
    "Koordinator", from "koordinator-sh/koordinator examples/spark-jobs/cluster-colocation-profile.yaml" {
        Label "koordinator.sh/enable-colocation" = "true";
    }
};

/// On a namespace: its pods' requests for CPU and memory may be lowered.
pub const NAMESPACES_WITH_LOWERED_REQUESTS: &[Known] = table! {
    "OpenShift's ClusterResourceOverride", from "openshift/cluster-resource-override-admission artifacts/manifests/600_mutating.yaml" {
        Label "clusterresourceoverrides.admission.autoscaling.openshift.io/enabled" = "true";
    }
};

/// On a namespace: its pods may be given tolerations.
pub const NAMESPACES_WITH_ADDED_TOLERATIONS: &[Known] = table! {
    "Liqo", from "liqotech/liqo pkg/webhooks/pod/mutations.go" {
        Label "liqo.io/scheduling-enabled" = "true";
    }
};

/// On a namespace: a node selector that its pods may be given.
pub const NAMESPACE_NODE_SELECTORS: &[Known] = table! {
    "PodNodeSelector", from "kubernetes/kubernetes plugin/pkg/admission/podnodeselector" {
        Annotation "scheduler.alpha.kubernetes.io/node-selector";
    }
    "OpenShift", from "openshift/api project/v1/types.go" {
        Annotation "openshift.io/node-selector";
    }
};

/// Taints that a pod is made to tolerate if it selects the node label with the same key and value.
pub const TOLERATED_WHEN_SELECTED: &[Known] = table! {
    GKE, from "https://docs.cloud.google.com/kubernetes-engine/docs/how-to/prepare-arm-workloads-for-deployment" {
        Taint "kubernetes.io/arch" = "arm64";
    }
    GKE, from "GoogleCloudPlatform/cluster-autoscaler pkg/autoprovisioning/injection.go" {
        Taint "cloud.google.com/compute-class";
        Taint "cloud.google.com/machine-family";
    }
};

/// Resources that something other than kube-scheduler hands out, so that no node need list them.
pub const UNLISTED_RESOURCES: &[Known] = table! {
    "HAMi", from "Project-HAMi/HAMi charts/hami/values.yaml" {
        Resource "nvidia.com/gpumem";
        Resource "nvidia.com/gpumem-percentage";
        Resource "nvidia.com/gpucores";
        Resource "nvidia.com/priority";
        Resource "amd.com/gpumem";
        Resource "amd.com/gpucores";
        Resource "cambricon.com/mlu.smlu.*";
        Resource "hygon.com/dcumem";
        Resource "hygon.com/dcucores";
        Resource "metax-tech.com/vcore";
        Resource "metax-tech.com/vmemory";
        Resource "enflame.com/gcu-memory";
        Resource "enflame.com/gcu-core";
        Resource "kunlunxin.com/vxpu-memory";
    }
    "HAMi", from "Project-HAMi/HAMi charts/hami/templates/scheduler/device-configmap.yaml" {
        Resource "mthreads.com/sgpu-*";
        Resource "iluvatar.ai/*.vMem";
        Resource "iluvatar.ai/*.vCore";
        Resource "huawei.com/Ascend*-memory";
        Resource "huawei.com/Ascend*-core";
    }
    "Volcano", from "volcano-sh/volcano pkg/scheduler/api/devices/config/vgpu.go" {
        Resource "volcano.sh/vgpu-cores";
        Resource "volcano.sh/vgpu-memory-percentage";
    }
};

/// Labels that the kubelet, a cloud provider or its CSI driver may put on any node. They differ
/// even between the nodes of one group.
pub const AUTOMATIC_NODE_LABELS: &[Known] = table! {
    "Kubernetes", from "kubernetes/api core/v1/well_known_labels.go" {
        Label "topology.kubernetes.io/zone";
        Label "topology.kubernetes.io/region";
        Label "node.kubernetes.io/instance-type";
        Label "node.kubernetes.io/windows-build";
    }
    "AWS", from "kubernetes-sigs/cluster-autoscaler pkg/processors/nodegroupset/aws_nodegroups.go" {
        Label "topology.k8s.aws/*";
        Label "topology.ebs.csi.aws.com/*";
    }
    GKE, from "kubernetes-sigs/cluster-autoscaler pkg/processors/nodegroupset/gce_nodegroups.go" {
        Label "topology.gke.io/*";
    }
    "AKS", from "kubernetes-sigs/cluster-autoscaler pkg/processors/nodegroupset/azure_nodegroups.go" {
        Label "topology.disk.csi.azure.com/*";
    }
    "OpenStack", from "kubernetes/cloud-provider-openstack pkg/csi/cinder/driver.go" {
        Label "topology.cinder.csi.openstack.org/*";
    }
};

/// More labels that may differ between the nodes of one of cluster-autoscaler's groups, chiefly those
/// for the capacity type.
pub const LABELS_THAT_VARY_IN_A_GROUP: &[Known] = table! {
    "AWS", from "kubernetes-sigs/cluster-autoscaler pkg/processors/nodegroupset/aws_nodegroups.go" {
        Label "*lifecycle";
        Label "k8s.amazonaws.com/eniConfig";
    }
    "EKS", from "awsdocs/amazon-eks-user-guide latest/ug/nodes/managed-node-groups.adoc" {
        Label "eks.amazonaws.com/capacityType";
        Label "eks.amazonaws.com/nodegroup-image";
    }
    KARPENTER, from "kubernetes-sigs/karpenter pkg/apis/v1/labels.go" {
        Label "*/capacity-type";
    }
    "AKS", from "kubernetes-sigs/cluster-autoscaler pkg/processors/nodegroupset/azure_nodegroups.go" {
        Label "kubernetes.azure.com/node-image-version";
    }
    "AKS", from "https://learn.microsoft.com/en-us/azure/aks/spot-node-pool" {
        Label "kubernetes.azure.com/scalesetpriority";
        Label "kubernetes.azure.com/priority";
    }
    GKE, from "GoogleCloudPlatform/cluster-autoscaler pkg/cloudprovider/gke/labels/system_labels.go" {
        Label "cloud.google.com/gke-spot";
        Label "cloud.google.com/gke-preemptible";
        Label "cloud.google.com/gke-provisioning";
    }
    "Cluster API", from "kubernetes-sigs/cluster-api api/core/v1beta2/common_types.go" {
        Label "cluster.x-k8s.io/interruptible";
    }
};

/// Google's own node labels. Auto-provisioning may add a node with any value of them.
pub const GKE_NODE_LABELS: &[Known] = table! {
    GKE, from "GoogleCloudPlatform/cluster-autoscaler pkg/cloudprovider/gke/labels/system_labels.go" {
        Label "*cloud.google.com/*";
        Label "*gke.io/*";
        Label "kubernetes.io/arch";
    }
};

/// The labels that each of Karpenter's providers may give a node. The project is the API group of
/// the provider's node class.
pub const KARPENTER_PROVIDER_LABELS: &[Known] = table! {
    "karpenter.k8s.aws", from "aws/karpenter-provider-aws pkg/apis/v1/labels.go" {
        Label "karpenter.k8s.aws/*";
    }
    "eks.amazonaws.com", from "awsdocs/amazon-eks-user-guide latest/ug/automode/create-node-pool.adoc" {
        Label "eks.amazonaws.com/*";
    }
    "karpenter.azure.com", from "Azure/karpenter-provider-azure pkg/apis/v1beta1/labels.go" {
        Label "karpenter.azure.com/*";
        Label "kubernetes.azure.com/*";
    }
};

/// Taints that keep only other pods off a node. The node's own pod runs without a toleration.
pub const TAINTS_OF_DEDICATED_NODES: &[Known] = table! {
    "Fargate", from "focaaby/ironman-eks-example docs/example/ch09, a record from a cluster" {
        Taint "eks.amazonaws.com/compute-type" = "fargate";
    }
};

/// On a pod: it asks not to be moved.
pub const DO_NOT_EVICT: &[Known] = table! {
    KARPENTER, from "kubernetes-sigs/karpenter pkg/utils/pod/scheduling.go" {
        Annotation "karpenter.sh/do-not-disrupt" = "true";
        Annotation "karpenter.sh/do-not-disrupt" = "*h";
        Annotation "karpenter.sh/do-not-disrupt" = "*m";
        Annotation "karpenter.sh/do-not-disrupt" = "*s";
    }
    KARPENTER, from "kubernetes-sigs/karpenter pkg/apis/v1alpha5/labels.go, at v0.37.0" {
        Annotation "karpenter.sh/do-not-evict" = "true";
    }
    CLUSTER_AUTOSCALER, from "kubernetes-sigs/cluster-autoscaler pkg/utils/drain/drain.go" {
        Annotation "cluster-autoscaler.kubernetes.io/safe-to-evict" = "false";
        Annotation "cluster-autoscaler.kubernetes.io/safe-to-evict" = "on-completion";
    }
    "the descheduler", from "kubernetes-sigs/descheduler pkg/descheduler/evictions/utils/utils.go" {
        Annotation "descheduler.alpha.kubernetes.io/prefer-no-eviction";
    }
    "Spot Ocean", from "spotinst/help src/docs/ocean/features/labels-and-taints.md" {
        Label "spotinst.io/restrict-scale-down" = "true";
    }
    "CAST AI", from "https://kyverno.io/policies/castai/add-castai-removal-disabled/add-castai-removal-disabled/" {
        Label "autoscaling.cast.ai/removal-disabled" = "true";
    }
    "Koordinator", from "koordinator-sh/koordinator apis/extension/descheduling.go" {
        Annotation "scheduling.koordinator.sh/eviction-cost" = "2147483647";
    }
};

/// On a pod: labels that differ between the pods of one workload, such as an ordinal or a role.
pub const LABELS_THAT_VARY_AMONG_PEERS: &[Known] = table! {
    "Kubernetes", from "https://kubernetes.io/docs/reference/labels-annotations-taints/" {
        Label "statefulset.kubernetes.io/pod-name";
        Label "apps.kubernetes.io/pod-index";
        Label "batch.kubernetes.io/job-completion-index";
        Label "controller-revision-hash";
        Label "app.kubernetes.io/version";
    }
    "Helm", from "https://helm.sh/docs/chart_best_practices/labels/" {
        Label "helm.sh/chart";
    }
    "Spark", from "apache/spark resource-managers/kubernetes/core/src/main/scala/org/apache/spark/deploy/k8s/Constants.scala" {
        Label "spark-exec-id";
        Label "spark-exec-inactive";
    }
    "CloudNativePG", from "cloudnative-pg/cloudnative-pg pkg/utils/labels_annotations.go" {
        Label "cnpg.io/instanceName";
        Label "cnpg.io/instanceRole";
    }
    "LeaderWorkerSet", from "kubernetes-sigs/lws api/leaderworkerset/v1/leaderworkerset_types.go" {
        Label "leaderworkerset.sigs.k8s.io/worker-index";
        Label "leaderworkerset.sigs.k8s.io/role";
        Label "leaderworkerset.sigs.k8s.io/group-index";
        Label "leaderworkerset.sigs.k8s.io/group-key";
        Label "leaderworkerset.sigs.k8s.io/subgroup-index";
        Label "leaderworkerset.sigs.k8s.io/subgroup-key";
    }
};

/// The same, for keys that anyone might use. Each counts only beside its project's own label, which
/// comes second. The sources are those above.
pub const PLAIN_LABELS_THAT_VARY_AMONG_PEERS: &[(&str, &str)] = &[("role", "cnpg.io/cluster")];

/// Keys of node labels and taints that are no longer set, each with the one that took its place.
/// `model::label::current` has those that Kubernetes' own rules still take for their successors.
pub(super) const RETIRED_KEYS: &[(&str, &str)] = &[
    // From kubernetes/enhancements keps/sig-cluster-lifecycle/kubeadm/2067-rename-master-label-taint.
    (
        "node-role.kubernetes.io/master",
        "node-role.kubernetes.io/control-plane",
    ),
    // From aws/karpenter-provider-aws designs/v1beta1-api.md.
    ("karpenter.sh/provisioner-name", "karpenter.sh/nodepool"),
];
