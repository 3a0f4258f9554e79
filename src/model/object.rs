//! The objects that make up berth's view of a cluster.

use super::{
    AssignedPod, Autoscaler, Budget, Claim, CsiNode, LabelSelector, LimitRange, Name, Namespace,
    Node, PersistentVolume, Pool, PriorityClass, Record, RuntimeClass, StorageCapacity,
    StorageClass, VolumeAttachment,
};

macro_rules! kinds {
    ($($variant:ident: $group:literal, $kind:literal, $resource:literal, $namespaced:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($variant),* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn group(self) -> &'static str { [$($group),*][self as usize] }

            pub fn name(self) -> &'static str { [$($kind),*][self as usize] }

            pub fn resource(self) -> &'static str { [$($resource),*][self as usize] }

            pub fn is_namespaced(self) -> bool { [$($namespaced),*][self as usize] }
        }
    };
}

kinds! {
    Node: "", "Node", "nodes", false;
    Pod: "", "Pod", "pods", true;
    Namespace: "", "Namespace", "namespaces", false;
    LimitRange: "", "LimitRange", "limitranges", true;
    PriorityClass: "scheduling.k8s.io", "PriorityClass", "priorityclasses", false;
    RuntimeClass: "node.k8s.io", "RuntimeClass", "runtimeclasses", false;
    Claim: "", "PersistentVolumeClaim", "persistentvolumeclaims", true;
    PersistentVolume: "", "PersistentVolume", "persistentvolumes", false;
    StorageClass: "storage.k8s.io", "StorageClass", "storageclasses", false;
    CsiNode: "storage.k8s.io", "CSINode", "csinodes", false;
    CsiDriver: "storage.k8s.io", "CSIDriver", "csidrivers", false;
    StorageCapacity: "storage.k8s.io", "CSIStorageCapacity", "csistoragecapacities", true;
    VolumeAttachment: "storage.k8s.io", "VolumeAttachment", "volumeattachments", false;
    DeviceClass: "resource.k8s.io", "DeviceClass", "deviceclasses", false;
    NodePool: "karpenter.sh", "NodePool", "nodepools", false;
    MachineDeployment: "cluster.x-k8s.io", "MachineDeployment", "machinedeployments", true;
    MachineSet: "cluster.x-k8s.io", "MachineSet", "machinesets", true;
    MachinePool: "cluster.x-k8s.io", "MachinePool", "machinepools", true;
    ComputeClass: "cloud.google.com", "ComputeClass", "computeclasses", false;
    ConfigMap: "", "ConfigMap", "configmaps", true;
    Lease: "coordination.k8s.io", "Lease", "leases", true;
    Service: "", "Service", "services", true;
    ReplicationController: "", "ReplicationController", "replicationcontrollers", true;
    ReplicaSet: "apps", "ReplicaSet", "replicasets", true;
    StatefulSet: "apps", "StatefulSet", "statefulsets", true;
    Deployment: "apps", "Deployment", "deployments", true;
    Job: "batch", "Job", "jobs", true;
    CronJob: "batch", "CronJob", "cronjobs", true;
    Budget: "policy", "PodDisruptionBudget", "poddisruptionbudgets", true;
    Definition: "apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", false;
}

impl Kind {
    pub const POOLS: [Self; 4] = [
        Self::NodePool,
        Self::MachineDeployment,
        Self::MachineSet,
        Self::MachinePool,
    ];

    pub const CONTROLLERS: [Self; 3] = [
        Self::ReplicationController,
        Self::ReplicaSet,
        Self::StatefulSet,
    ];
    /// What the scores read, besides the kinds that bear on verdicts.
    pub const SELECTORS: [Self; 4] = [
        Self::Service,
        Self::ReplicationController,
        Self::ReplicaSet,
        Self::StatefulSet,
    ];

    pub fn named(group: &str, kind: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|known| known.name() == kind && known.group() == group)
    }

    /// Whether a cluster may lack its API.
    pub fn is_optional(self) -> bool {
        (Self::DeviceClass..=Self::ComputeClass).contains(&self)
    }

    /// The webhook watches these, and no others.
    pub fn bears_on_verdicts(self) -> bool {
        !(Self::Service..=Self::Budget).contains(&self)
    }

    pub fn is_storage(self) -> bool {
        (Self::Claim..=Self::VolumeAttachment).contains(&self)
    }

    /// The name of the one object of this kind that berth reads, as the sign of an autoscaler.
    pub fn only_name(self) -> Option<&'static str> {
        match self {
            Self::ConfigMap => Some("cluster-autoscaler-status"),
            Self::Lease => Some("cluster-autoscaler"),
            Self::Definition => Some("nodepools.karpenter.sh"),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub kind: Kind,
    /// Empty for a kind that has none.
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Node(Box<Node>),
    Pod(Box<AssignedPod>),
    Namespace(Namespace),
    LimitRange(LimitRange),
    PriorityClass(PriorityClass),
    RuntimeClass(RuntimeClass),
    Claim(Box<Claim>),
    PersistentVolume(Box<PersistentVolume>),
    StorageClass(StorageClass),
    CsiNode(CsiNode),
    /// One that publishes its free storage.
    CsiDriver,
    StorageCapacity(StorageCapacity),
    VolumeAttachment(VolumeAttachment),
    /// The extended resource that it provides.
    DeviceClass(Name),
    Pool(Box<Pool>),
    /// The pods of a Service or a controller.
    Selector(LabelSelector),
    Budget(Box<Budget>),
    /// It exists and could not be decoded.
    Unreadable,
}

/// What berth learns from one object. With no part, it is as if the object were gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub object: Option<Object>,
    pub autoscaler: Option<Autoscaler>,
    /// Only with [`Detail::Records`].
    pub record: Option<Record>,
}

/// How much is kept of pods and workloads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// What they mean to other pods.
    #[default]
    PodInfo,
    /// What they ask for themselves too.
    Records,
}

impl From<Option<Object>> for Entry {
    fn from(object: Option<Object>) -> Self {
        Self {
            object,
            ..Self::default()
        }
    }
}

impl From<Object> for Entry {
    fn from(object: Object) -> Self {
        Some(object).into()
    }
}

impl From<Autoscaler> for Entry {
    fn from(autoscaler: Autoscaler) -> Self {
        Self {
            autoscaler: Some(autoscaler),
            ..Self::default()
        }
    }
}
