//! The kinds of object that berth reads, in one table, and the objects themselves.

use std::sync::Arc;

use super::{
    AssignedPod, AutoscalerStatus, Controller, CsiDriver, CsiNode, DeviceClass, DeviceTaintRule,
    LabelSelector, LimitRange, List, MatchedPods, Name, Namespace, Node, PersistentVolume,
    PersistentVolumeClaim, PodDisruptionBudget, Pool, PriorityClass, ResourceClaim, ResourceQuota,
    ResourceSlice, RuntimeClass, ScaleTarget, StorageCapacity, StorageClass, Timestamp,
    VolumeAttachment, Workload,
};
use crate::text;

/// One row of the table of kinds.
struct KindInfo {
    group: &'static str,
    version: Option<&'static str>,
    name: &'static str,
    resource: &'static str,
    scope: ApiScope,
    properties: &'static [KindProperty],
    only_name: Option<&'static str>,
}

/// The version of an API that every supported cluster serves.
const V1: Option<&str> = Some("v1");
/// A cluster may lack the API, or serve any version of it. Discovery finds the best one.
const DISCOVERED: Option<&str> = None;

#[derive(PartialEq)]
enum ApiScope {
    Cluster,
    Namespaced,
}

/// What berth uses the objects of a kind for.
#[derive(Clone, Copy)]
enum KindProperty {
    /// They can change any verdict.
    AffectsVerdicts,
    /// Only some verdicts depend on them. While they cannot be read, those are `unknown`, and berth
    /// goes on denying the rest.
    RaisesDoubt,
    /// They can only lead to a warning, so berth does without them if it must.
    Advises,
    /// The same, and only the commands read them.
    AdvisesCommands,
    /// They matter only to a pod with claims or disks.
    Storage,
    /// They matter only to a pod with resource claims or extended resources.
    Devices,
    /// Each describes nodes that an autoscaler could add.
    NodePool,
    /// Each has a pod selector, which gives the scheduler's default topology spread its peers.
    SelectsPods,
    /// Each also owns the pods that it selects.
    OwnsSelectedPods,
    /// Each has a pod template, which a change to the nodes can leave with no node.
    HasTemplate,
}

/// Defines [`Kind`] from its table. A row is:
///
/// ```text
/// Variant: group, version, kind, resource,
///     scope, [properties], and optionally the name of the only object to read;
/// ```
macro_rules! kinds {
    (@optional) => { None };
    (@optional $value:literal) => { Some($value) };
    ($(
        $variant:ident: $group:literal, $version:ident, $name:literal, $resource:literal,
        $scope:ident, [$($property:ident),*] $(, only $only_name:literal)?;
    )*) => {
        /// A kind of object that berth reads from a cluster. Kinds are listed and sorted in the
        /// order of the table, which has no other meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($variant),* }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            const fn info(self) -> &'static KindInfo {
                match self {$(
                    Self::$variant => &KindInfo {
                        group: $group,
                        version: $version,
                        name: $name,
                        resource: $resource,
                        scope: ApiScope::$scope,
                        properties: &[$(KindProperty::$property),*],
                        only_name: kinds!(@optional $($only_name)?),
                    },
                )*}
            }
        }
    };
}

kinds! {
    Node: "", V1, "Node", "nodes",
        Cluster, [AffectsVerdicts];
    Pod: "", V1, "Pod", "pods",
        Namespaced, [AffectsVerdicts];
    Namespace: "", V1, "Namespace", "namespaces",
        Cluster, [AffectsVerdicts];
    LimitRange: "", V1, "LimitRange", "limitranges",
        Namespaced, [AffectsVerdicts];
    ResourceQuota: "", V1, "ResourceQuota", "resourcequotas",
        Namespaced, [Advises];
    ServiceAccount: "", V1, "ServiceAccount", "serviceaccounts",
        Namespaced, [AdvisesCommands];
    HorizontalPodAutoscaler: "autoscaling", V1, "HorizontalPodAutoscaler", "horizontalpodautoscalers",
        Namespaced, [Advises];
    PriorityClass: "scheduling.k8s.io", V1, "PriorityClass", "priorityclasses",
        Cluster, [AffectsVerdicts];
    RuntimeClass: "node.k8s.io", V1, "RuntimeClass", "runtimeclasses",
        Cluster, [AffectsVerdicts];
    PersistentVolumeClaim: "", V1, "PersistentVolumeClaim", "persistentvolumeclaims",
        Namespaced, [AffectsVerdicts, Storage];
    PersistentVolume: "", V1, "PersistentVolume", "persistentvolumes",
        Cluster, [AffectsVerdicts, Storage];
    StorageClass: "storage.k8s.io", V1, "StorageClass", "storageclasses",
        Cluster, [AffectsVerdicts, Storage];
    CsiNode: "storage.k8s.io", V1, "CSINode", "csinodes",
        Cluster, [AffectsVerdicts, Storage];
    CsiDriver: "storage.k8s.io", V1, "CSIDriver", "csidrivers",
        Cluster, [AffectsVerdicts, Storage];
    StorageCapacity: "storage.k8s.io", V1, "CSIStorageCapacity", "csistoragecapacities",
        Namespaced, [AffectsVerdicts, Storage];
    VolumeAttachment: "storage.k8s.io", V1, "VolumeAttachment", "volumeattachments",
        Cluster, [AffectsVerdicts, Storage];
    DeviceClass: "resource.k8s.io", DISCOVERED, "DeviceClass", "deviceclasses",
        Cluster, [AffectsVerdicts];
    ResourceSlice: "resource.k8s.io", DISCOVERED, "ResourceSlice", "resourceslices",
        Cluster, [RaisesDoubt, Devices];
    DeviceTaintRule: "resource.k8s.io", DISCOVERED, "DeviceTaintRule", "devicetaintrules",
        Cluster, [RaisesDoubt, Devices];
    ResourceClaim: "resource.k8s.io", DISCOVERED, "ResourceClaim", "resourceclaims",
        Namespaced, [RaisesDoubt, Devices];
    ResourceClaimTemplate: "resource.k8s.io", DISCOVERED, "ResourceClaimTemplate", "resourceclaimtemplates",
        Namespaced, [RaisesDoubt, Devices];
    NodePool: "karpenter.sh", DISCOVERED, "NodePool", "nodepools",
        Cluster, [AffectsVerdicts, NodePool];
    MachineDeployment: "cluster.x-k8s.io", DISCOVERED, "MachineDeployment", "machinedeployments",
        Namespaced, [AffectsVerdicts, NodePool];
    MachineSet: "cluster.x-k8s.io", DISCOVERED, "MachineSet", "machinesets",
        Namespaced, [AffectsVerdicts, NodePool];
    MachinePool: "cluster.x-k8s.io", DISCOVERED, "MachinePool", "machinepools",
        Namespaced, [AffectsVerdicts, NodePool];
    ComputeClass: "cloud.google.com", DISCOVERED, "ComputeClass", "computeclasses",
        Cluster, [AffectsVerdicts];
    NodeOverlay: "karpenter.sh", DISCOVERED, "NodeOverlay", "nodeoverlays",
        Cluster, [RaisesDoubt];
    MutatingWebhookConfiguration: "admissionregistration.k8s.io", V1, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations",
        Cluster, [RaisesDoubt];
    MutatingAdmissionPolicy: "admissionregistration.k8s.io", DISCOVERED, "MutatingAdmissionPolicy", "mutatingadmissionpolicies",
        Cluster, [RaisesDoubt];
    MutatingAdmissionPolicyBinding: "admissionregistration.k8s.io", DISCOVERED, "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings",
        Cluster, [RaisesDoubt];
    ConfigMap: "", V1, "ConfigMap", "configmaps",
        Namespaced, [AffectsVerdicts], only "cluster-autoscaler-status";
    Lease: "coordination.k8s.io", V1, "Lease", "leases",
        Namespaced, [AffectsVerdicts], only "cluster-autoscaler";
    Service: "", V1, "Service", "services",
        Namespaced, [SelectsPods];
    ReplicationController: "", V1, "ReplicationController", "replicationcontrollers",
        Namespaced, [SelectsPods, OwnsSelectedPods, HasTemplate];
    ReplicaSet: "apps", V1, "ReplicaSet", "replicasets",
        Namespaced, [SelectsPods, OwnsSelectedPods, HasTemplate];
    StatefulSet: "apps", V1, "StatefulSet", "statefulsets",
        Namespaced, [SelectsPods, OwnsSelectedPods, HasTemplate];
    Deployment: "apps", V1, "Deployment", "deployments",
        Namespaced, [HasTemplate];
    Job: "batch", V1, "Job", "jobs",
        Namespaced, [HasTemplate];
    CronJob: "batch", V1, "CronJob", "cronjobs",
        Namespaced, [HasTemplate];
    PodDisruptionBudget: "policy", V1, "PodDisruptionBudget", "poddisruptionbudgets",
        Namespaced, [];
    CustomResourceDefinition: "apiextensions.k8s.io", V1, "CustomResourceDefinition", "customresourcedefinitions",
        Cluster, [AffectsVerdicts], only "nodepools.karpenter.sh";
}

impl Kind {
    /// The kinds that describe nodes which an autoscaler could add.
    pub const POOLS: [Self; 4] = Self::all_with(KindProperty::NodePool);

    /// The kinds whose pod selectors the scores read.
    pub const SELECTORS: [Self; 4] = Self::all_with(KindProperty::SelectsPods);

    /// The kinds in [`Self::SELECTORS`] that own the pods which they select.
    pub const CONTROLLERS: [Self; 3] = Self::all_with(KindProperty::OwnsSelectedPods);

    /// The built-in workloads, without DaemonSets, for which it is normal to suit no node.
    pub const WORKLOADS: [Self; 6] = Self::all_with(KindProperty::HasTemplate);

    /// The kind with this API group and `kind` field, if berth reads it.
    pub fn named(group: &str, kind: &str) -> Option<Self> {
        let mut kinds = Self::ALL.iter().copied();
        kinds.find(|known| known.name() == kind && known.group() == group)
    }

    /// The kind that was probably meant by an API group and `kind` field that name none.
    pub fn did_you_mean(group: &str, kind: &str) -> Option<Self> {
        // Another group with a dot may belong to a custom resource, which may be called anything.
        let candidates = Self::ALL
            .iter()
            .copied()
            .filter(|known| known.group() == group || !group.contains('.'));
        let nearest = text::nearest(kind, candidates.clone().map(Self::name));
        let named = |name| candidates.clone().find(|known| known.name() == name);
        named(kind).or_else(|| named(nearest?))
    }

    /// The API group, which is empty for the core group.
    pub fn group(self) -> &'static str {
        self.info().group
    }

    /// The API version within the group, or `None` if discovery must find it.
    pub fn version(self) -> Option<&'static str> {
        self.info().version
    }

    /// The `kind` field of its objects, such as `PersistentVolumeClaim`.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// The plural name in URLs and RBAC rules, such as `persistentvolumeclaims`.
    pub fn resource(self) -> &'static str {
        self.info().resource
    }

    /// Whether its objects live in namespaces.
    pub fn is_namespaced(self) -> bool {
        self.info().scope == ApiScope::Namespaced
    }

    /// Whether a cluster may lack its API.
    pub fn is_optional(self) -> bool {
        self.version().is_none()
    }

    /// Whether the webhook reads its objects. Any other kind is only for the commands.
    pub fn is_watched(self) -> bool {
        self.affects_verdicts() || self.only_raises_doubt() || self.has(KindProperty::Advises)
    }

    /// Whether its objects can only lead to a warning.
    pub fn only_advises(self) -> bool {
        self.has(KindProperty::Advises) || self.has(KindProperty::AdvisesCommands)
    }

    /// Whether berth goes on without its objects, and answers `unknown` where they would matter.
    pub fn only_raises_doubt(self) -> bool {
        self.has(KindProperty::RaisesDoubt)
    }

    /// Whether its objects can change any verdict, so that nothing is denied without them.
    pub fn affects_verdicts(self) -> bool {
        self.has(KindProperty::AffectsVerdicts)
    }

    /// Whether its objects matter only to a pod with claims or disks.
    pub fn is_storage(self) -> bool {
        self.has(KindProperty::Storage)
    }

    /// Whether its objects matter only to a pod with resource claims or extended resources.
    pub fn is_for_devices(self) -> bool {
        self.has(KindProperty::Devices)
    }

    /// The name of the only object of this kind that berth reads, to detect an autoscaler.
    pub fn only_name(self) -> Option<&'static str> {
        self.info().only_name
    }

    // These two run at compile time, where iterators and `PartialEq` are not available.

    const fn has(self, property: KindProperty) -> bool {
        let mut properties = self.info().properties;
        while let [first, rest @ ..] = properties {
            if *first as u8 == property as u8 {
                return true;
            }
            properties = rest;
        }
        false
    }

    /// The kinds that have a property. The build fails unless there are exactly `N`.
    const fn all_with<const N: usize>(property: KindProperty) -> [Self; N] {
        let mut found = [Self::Node; N];
        let mut count = 0;
        let mut kinds = Self::ALL;
        while let [kind, rest @ ..] = kinds {
            if kind.has(property) {
                found[count] = *kind;
                count += 1;
            }
            kinds = rest;
        }
        assert!(count == N, "the length must match the table of kinds");
        found
    }
}

/// What identifies an object in a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub kind: Kind,
    /// It is empty for a cluster-scoped kind.
    pub namespace: Name,
    pub name: Name,
}

impl ObjectKey {
    pub fn new(kind: Kind, namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

/// An object of the cluster, cut down to the fields that berth reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Node(Box<Node>),
    Pod(Box<AssignedPod>),
    Namespace(Namespace),
    LimitRange(Box<LimitRange>),
    ResourceQuota(Box<ResourceQuota>),
    /// Of a ServiceAccount, only the presence matters.
    ServiceAccount,
    /// The target of a HorizontalPodAutoscaler, with its `maxReplicas`.
    ScaleTarget(ScaleTarget),
    PriorityClass(PriorityClass),
    RuntimeClass(RuntimeClass),
    PersistentVolumeClaim(Box<PersistentVolumeClaim>),
    PersistentVolume(Box<PersistentVolume>),
    StorageClass(StorageClass),
    CsiNode(CsiNode),
    CsiDriver(CsiDriver),
    StorageCapacity(StorageCapacity),
    VolumeAttachment(VolumeAttachment),
    DeviceClass(Box<DeviceClass>),
    ResourceSlice(Arc<ResourceSlice>),
    DeviceTaintRule(Box<DeviceTaintRule>),
    /// A `ResourceClaim` or a `ResourceClaimTemplate`.
    ResourceClaim(Box<ResourceClaim>),
    /// An object of a kind in [`Kind::POOLS`].
    Pool(Box<Pool>),
    /// A `NodeOverlay` of Karpenter, of which only the presence matters.
    NodeOverlay,
    AutoscalerStatus(Box<AutoscalerStatus>),
    /// When cluster-autoscaler last renewed its Lease, if the Lease says.
    AutoscalerLease(Option<Timestamp>),
    /// The new pods that each webhook of a configuration is called for.
    MutatingWebhooks(List<MatchedPods>),
    MutatingPolicy(MatchedPods),
    /// The name of the policy, and the pods to which the binding narrows it.
    PolicyBinding(Name, MatchedPods),
    /// The pod selector of a Service or a ReplicationController.
    Selector(LabelSelector),
    /// A ReplicaSet or a StatefulSet.
    Controller(Box<Controller>),
    /// An object of a kind in [`Kind::WORKLOADS`], in a view that has their templates.
    Workload(Box<Workload>),
    PodDisruptionBudget(Box<PodDisruptionBudget>),
    /// An object that exists but could not be decoded.
    Unreadable,
}
