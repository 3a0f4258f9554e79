//! Every object but nodes and pods. These are only looked up by name, or are few enough to scan.

use std::{array, borrow::Cow, cmp::Reverse, collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use super::{Devices, TREE_STEPS};
use crate::{
    model::{
        AutoscalerStatus, CsiDriver, CsiNode, DeviceClass, DeviceTaintRule, Kind, LabelSelector,
        Labels, LimitRange, Metadata, Name, Namespace, Object, ObjectKey, Owner, PersistentVolume,
        PersistentVolumeClaim, PodDisruptionBudget, Pool, PriorityClass, ResourceClaim,
        ResourceQuota, RuntimeClass, ScaleTarget, StorageCapacity, StorageClass, TemplateSummary,
        Timestamp, VolumeAttachment, Workload, label,
    },
    work::{charge, charge_each},
};

/// The objects of every kind but Node and Pod, with a typed accessor for each use.
///
/// A clone shares the kinds that it does not change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objects {
    /// One map for each kind. Every review asks for kinds of which most clusters have no object,
    /// and an empty map answers at once.
    by_kind: [Arc<BTreeMap<ObjectKey, Object>>; Kind::ALL.len()],
    /// A second copy of the `CSINodes`, by node name. The volume limits read them for every node.
    csi_nodes: Arc<HashMap<Name, CsiNode>>,
    /// A second copy of the `VolumeAttachments`, by node name and then by their own.
    attachments: Arc<HashMap<Name, BTreeMap<Name, VolumeAttachment>>>,
    devices: Arc<Devices>,
}

impl Default for Objects {
    fn default() -> Self {
        Self {
            by_kind: array::from_fn(|_| Arc::default()),
            csi_nodes: Arc::default(),
            attachments: Arc::default(),
            devices: Arc::default(),
        }
    }
}

/// The contents of an [`Object`], if it is of this variant.
macro_rules! downcast {
    ($variant:ident, $object:expr) => {
        if let Object::$variant(inner) = $object {
            Some(inner)
        } else {
            None
        }
    };
}

fn pod_selector(object: &Object) -> Option<&LabelSelector> {
    match object {
        Object::Selector(selector) => Some(selector),
        Object::Controller(controller) => Some(&controller.selector),
        _ => None,
    }
}

impl Objects {
    /// One object. The namespace is empty for a cluster-scoped kind.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        charge(3 * TREE_STEPS);
        let objects = self.non_empty(kind)?;
        objects.get(&ObjectKey::new(kind, namespace, name))
    }

    /// The objects of one kind, sorted by namespace and name.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&ObjectKey, &Object)> {
        charge_each(2, self.by_kind[kind as usize].iter())
    }

    /// A Namespace by name.
    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        downcast!(Namespace, self.get(Kind::Namespace, "", name)?)
    }

    /// A namespace's labels. One that does not exist yet gets the label with its name, as the API
    /// server would give it.
    pub fn namespace_labels(&self, name: &Name) -> Cow<'_, Labels> {
        if let Some(namespace) = self.namespace(name) {
            return Cow::Borrowed(&namespace.labels);
        }
        Cow::Owned(Labels::from_iter([(
            label::NAMESPACE_NAME.into(),
            name.clone(),
        )]))
    }

    /// The LimitRanges of one namespace.
    pub fn limit_ranges<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a LimitRange> {
        self.in_namespace(Kind::LimitRange, namespace)
            .filter_map(|object| downcast!(LimitRange, object).map(Box::as_ref))
    }

    /// The ResourceQuotas of one namespace.
    pub fn quotas<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a ResourceQuota> {
        self.in_namespace(Kind::ResourceQuota, namespace)
            .filter_map(|object| downcast!(ResourceQuota, object).map(Box::as_ref))
    }

    /// The bounds that a HorizontalPodAutoscaler sets on a workload's replicas.
    pub fn scale_target<'a>(
        &'a self,
        workload: &Owner,
        namespace: &'a str,
    ) -> Option<&'a ScaleTarget> {
        self.in_namespace(Kind::HorizontalPodAutoscaler, namespace)
            .filter_map(|object| downcast!(ScaleTarget, object))
            .filter(|target| target.workload == *workload)
            .max_by_key(|target| target.replicas)
    }

    /// The pod selectors of one namespace's objects of a kind in [`Kind::SELECTORS`].
    pub fn selectors<'a>(
        &'a self,
        kind: Kind,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a LabelSelector> {
        self.in_namespace(kind, namespace).filter_map(pod_selector)
    }

    /// The pod selector of a controller, if its kind is in [`Kind::CONTROLLERS`].
    pub fn selector_of(&self, controller: &Owner, namespace: &str) -> Option<&LabelSelector> {
        let kind = Kind::CONTROLLERS
            .into_iter()
            .find(|kind| kind.name() == controller.kind)?;
        pod_selector(self.get(kind, namespace, &controller.name)?)
    }

    /// The template of a ReplicaSet or a StatefulSet. The webhook watches neither.
    pub fn template_of(&self, controller: &Owner, namespace: &str) -> Option<&TemplateSummary> {
        let object = self.get(
            Kind::named("apps", &controller.kind)?,
            namespace,
            &controller.name,
        )?;
        downcast!(Controller, object)?.template.as_ref()
    }

    /// The names of the mutating webhook configurations that are called for a new pod.
    pub fn webhooks_for<'a>(&'a self, pod: &'a Metadata) -> impl Iterator<Item = &'a Name> {
        let namespace_labels = self.namespace_labels(&pod.namespace);
        self.of_kind(Kind::MutatingWebhookConfiguration)
            .filter_map(move |(key, object)| {
                let mut webhooks = downcast!(MutatingWebhooks, object)?.iter();
                let is_called =
                    webhooks.any(|matched| matched.includes(&pod.labels, &namespace_labels));
                is_called.then_some(&key.name)
            })
    }

    /// The names of the mutating policies that are bound to a new pod, once for each binding.
    pub fn policies_for<'a>(&'a self, pod: &'a Metadata) -> impl Iterator<Item = &'a Name> {
        let namespace_labels = self.namespace_labels(&pod.namespace);
        self.of_kind(Kind::MutatingAdmissionPolicyBinding)
            .filter_map(move |(_, object)| {
                let Object::PolicyBinding(name, by_binding) = object else {
                    return None;
                };
                let policy = self.get(Kind::MutatingAdmissionPolicy, "", name)?;
                let both = [downcast!(MutatingPolicy, policy)?, by_binding];
                let is_bound = both
                    .iter()
                    .all(|matched| matched.includes(&pod.labels, &namespace_labels));
                is_bound.then_some(name)
            })
    }

    /// cluster-autoscaler's status ConfigMaps, each with its namespace.
    pub fn autoscaler_statuses(&self) -> impl Iterator<Item = (&Name, &AutoscalerStatus)> {
        self.of_kind(Kind::ConfigMap).filter_map(|(key, object)| {
            Some((&key.namespace, &**downcast!(AutoscalerStatus, object)?))
        })
    }

    /// The namespace of each of cluster-autoscaler's Leases, and when the Lease was renewed.
    pub fn autoscaler_leases(&self) -> impl Iterator<Item = (&Name, Option<Timestamp>)> {
        self.of_kind(Kind::Lease).filter_map(|(key, object)| {
            Some((&key.namespace, *downcast!(AutoscalerLease, object)?))
        })
    }

    /// The PriorityClass of a pod with this `priorityClassName`, or with none.
    pub fn priority_class(&self, name: Option<&str>) -> Option<PriorityClass> {
        let Some(name) = name else {
            return Some(self.default_priority_class()?.1);
        };
        if let Some(built_in) = PriorityClass::built_in(name) {
            return Some(built_in);
        }
        downcast!(PriorityClass, self.get(Kind::PriorityClass, "", name)?).copied()
    }

    /// The global default, with its name. Of several, the API server takes the lowest.
    pub fn default_priority_class(&self) -> Option<(&Name, PriorityClass)> {
        self.of_kind(Kind::PriorityClass)
            .filter_map(|(key, object)| Some((&key.name, *downcast!(PriorityClass, object)?)))
            .filter(|(_, class)| class.is_default)
            .min_by_key(|(_, class)| class.value)
    }

    /// A RuntimeClass by name.
    pub fn runtime_class(&self, name: &str) -> Option<&RuntimeClass> {
        downcast!(RuntimeClass, self.get(Kind::RuntimeClass, "", name)?)
    }

    /// The published devices, and the claims that hold them.
    pub fn devices(&self) -> &Devices {
        &self.devices
    }

    /// A `DeviceClass` by name.
    pub fn device_class(&self, name: &str) -> Option<&DeviceClass> {
        downcast!(DeviceClass, self.get(Kind::DeviceClass, "", name)?).map(Box::as_ref)
    }

    /// Every `DeviceClass`, with its name.
    pub fn device_classes(&self) -> impl Iterator<Item = (&Name, &DeviceClass)> {
        self.of_kind(Kind::DeviceClass)
            .filter_map(|(key, object)| Some((&key.name, &**downcast!(DeviceClass, object)?)))
    }

    /// The name of the class that provides an extended resource. Of several, the scheduler takes
    /// the newest, and then the first by name.
    /// A resource that is named after a class is that class's, even before the class exists.
    pub fn class_providing(&self, resource: &str) -> Option<Name> {
        if let Some(class) = resource.strip_prefix(DeviceClass::RESOURCE_PREFIX) {
            return Some(class.into());
        }
        // Only an extended resource has a slash.
        if !resource.contains('/') {
            return None;
        }
        let (name, _) = self
            .device_classes()
            .filter(|(_, class)| class.extended_resource.as_deref() == Some(resource))
            .min_by_key(|(_, class)| Reverse(class.created))?;
        Some(name.clone())
    }

    /// Every `DeviceTaintRule`.
    pub fn device_taint_rules(&self) -> impl Iterator<Item = &DeviceTaintRule> {
        self.of_kind(Kind::DeviceTaintRule)
            .filter_map(|(_, object)| downcast!(DeviceTaintRule, object).map(Box::as_ref))
    }

    /// A `ResourceClaim` or a `ResourceClaimTemplate`, by namespace and name.
    pub fn resource_claim(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Option<&ResourceClaim> {
        downcast!(ResourceClaim, self.get(kind, namespace, name)?).map(Box::as_ref)
    }

    /// A PersistentVolumeClaim by namespace and name.
    pub fn claim(&self, namespace: &str, name: &str) -> Option<&PersistentVolumeClaim> {
        let object = self.get(Kind::PersistentVolumeClaim, namespace, name)?;
        downcast!(PersistentVolumeClaim, object).map(Box::as_ref)
    }

    /// A PersistentVolume by name.
    pub fn volume(&self, name: &str) -> Option<&PersistentVolume> {
        let object = self.get(Kind::PersistentVolume, "", name)?;
        downcast!(PersistentVolume, object).map(Box::as_ref)
    }

    /// Every PersistentVolume, with its name.
    pub fn volumes(&self) -> impl Iterator<Item = (&Name, &PersistentVolume)> {
        self.of_kind(Kind::PersistentVolume)
            .filter_map(|(key, object)| {
                let volume = downcast!(PersistentVolume, object)?;
                Some((&key.name, volume.as_ref()))
            })
    }

    /// A StorageClass by name.
    pub fn storage_class(&self, name: &str) -> Option<&StorageClass> {
        downcast!(StorageClass, self.get(Kind::StorageClass, "", name)?)
    }

    /// The name of the default StorageClass. Of several, Kubernetes takes the newest, and then the
    /// first by name.
    pub fn default_storage_class(&self) -> Option<&Name> {
        let (name, _) = self
            .of_kind(Kind::StorageClass)
            .filter_map(|(key, object)| Some((&key.name, downcast!(StorageClass, object)?)))
            .filter(|(_, class)| class.is_default)
            .min_by_key(|(_, class)| Reverse(class.created))?;
        Some(name)
    }

    /// A `CSIDriver` by name. A driver that has no such object gets the defaults.
    pub fn csi_driver(&self, name: &str) -> CsiDriver {
        match self.get(Kind::CsiDriver, "", name) {
            Some(Object::CsiDriver(driver)) => *driver,
            _ => CsiDriver::default(),
        }
    }

    /// Every `CSIStorageCapacity`.
    pub fn capacities(&self) -> impl Iterator<Item = &StorageCapacity> {
        self.of_kind(Kind::StorageCapacity)
            .filter_map(|(_, object)| downcast!(StorageCapacity, object))
    }

    /// The `CSINode` of the node with this name.
    pub fn csi_node(&self, node: &str) -> Option<&CsiNode> {
        charge(4);
        self.csi_nodes.get(node)
    }

    /// The `VolumeAttachments` of the node with this name.
    pub fn attachments(&self, node: &str) -> impl Iterator<Item = &VolumeAttachment> + use<'_> {
        let on_node = self.attachments.get(node);
        charge_each(1, on_node.into_iter().flat_map(BTreeMap::values))
    }

    /// Every PodDisruptionBudget, with its key.
    pub fn budgets(&self) -> impl Iterator<Item = (&ObjectKey, &PodDisruptionBudget)> {
        self.of_kind(Kind::PodDisruptionBudget)
            .filter_map(|(key, object)| {
                Some((key, downcast!(PodDisruptionBudget, object)?.as_ref()))
            })
    }

    /// The node pools that Karpenter's and Cluster API's objects describe.
    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        Kind::POOLS
            .into_iter()
            .flat_map(|kind| self.of_kind(kind))
            .filter_map(|(_, object)| downcast!(Pool, object).map(Box::as_ref))
    }

    /// The workloads, in a view that has their templates.
    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        Kind::WORKLOADS
            .into_iter()
            .flat_map(|kind| self.of_kind(kind))
            .filter_map(|(_, object)| downcast!(Workload, object).map(Box::as_ref))
    }

    /// `None` for a kind with no objects, which spares the caller from building a key.
    fn non_empty(&self, kind: Kind) -> Option<&BTreeMap<ObjectKey, Object>> {
        let objects = &self.by_kind[kind as usize];
        if objects.is_empty() {
            None
        } else {
            Some(objects)
        }
    }

    fn in_namespace<'a>(
        &'a self,
        kind: Kind,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a Object> {
        let objects = self
            .non_empty(kind)
            .map(|objects| objects.range(ObjectKey::new(kind, namespace, "")..))
            .unwrap_or_default()
            .take_while(move |(key, _)| key.namespace == namespace)
            .map(|(_, object)| object);
        charge_each(2, objects)
    }

    /// Adds or replaces one object.
    pub(super) fn insert(&mut self, key: &ObjectKey, object: Object) {
        self.remove(key);
        if let Object::CsiNode(csi_node) = &object {
            Arc::make_mut(&mut self.csi_nodes).insert(key.name.clone(), csi_node.clone());
        }
        if let Object::VolumeAttachment(attachment) = &object {
            let on_node = Arc::make_mut(&mut self.attachments)
                .entry(attachment.node.clone())
                .or_default();
            on_node.insert(key.name.clone(), attachment.clone());
        }
        match &object {
            Object::ResourceSlice(slice) => {
                Arc::make_mut(&mut self.devices).add_slice(&key.name, slice);
            }
            Object::ResourceClaim(claim) => Arc::make_mut(&mut self.devices).add_claim(key, claim),
            _ => {}
        }
        Arc::make_mut(&mut self.by_kind[key.kind as usize]).insert(key.clone(), object);
    }

    pub(super) fn remove(&mut self, key: &ObjectKey) {
        let removed = Arc::make_mut(&mut self.by_kind[key.kind as usize]).remove(key);
        match &removed {
            Some(Object::ResourceSlice(slice)) => {
                Arc::make_mut(&mut self.devices).remove_slice(&key.name, slice);
            }
            Some(Object::ResourceClaim(claim)) => {
                Arc::make_mut(&mut self.devices).remove_claim(key, claim);
            }
            _ => {}
        }
        if let Some(Object::CsiNode(_)) = removed {
            Arc::make_mut(&mut self.csi_nodes).remove(&key.name);
        }
        if let Some(Object::VolumeAttachment(attachment)) = removed
            && let Some(on_node) = Arc::make_mut(&mut self.attachments).get_mut(&attachment.node)
        {
            on_node.remove(&key.name);
            if on_node.is_empty() {
                Arc::make_mut(&mut self.attachments).remove(&attachment.node);
            }
        }
    }
}
