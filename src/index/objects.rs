//! Everything in the view but nodes and pods. These are only looked up by name, or are few.

use std::{borrow::Cow, collections::BTreeMap};

use foldhash::HashMap;

use super::TREE_STEPS;
use crate::{
    model::{
        Budget, Claim, Controller, CsiNode, Kind, LabelSelector, Labels, LimitRange, Name,
        Namespace, Object, ObjectKey, PersistentVolume, Pool, PriorityClass, RuntimeClass,
        StorageCapacity, StorageClass, VolumeAttachment, label,
    },
    work::charge,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Objects {
    /// By kind, since every review asks for several kinds of which most clusters have none.
    all: [BTreeMap<ObjectKey, Object>; Kind::ALL.len()],
    /// These two again by node, since the volume limits ask for them on every node.
    csi_nodes: HashMap<Name, CsiNode>,
    attachments: HashMap<Name, BTreeMap<Name, VolumeAttachment>>,
}

/// The inside of an `Object`, if it is of this variant.
macro_rules! as_a {
    ($variant:ident, $object:expr) => {
        if let Object::$variant(inner) = $object {
            Some(inner)
        } else {
            None
        }
    };
}

impl Objects {
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        charge(3 * TREE_STEPS);
        self.some_of(kind)?
            .get(&ObjectKey::new(kind, namespace, name))
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&ObjectKey, &Object)> {
        self.all[kind as usize].iter().inspect(|_| charge(2))
    }

    fn some_of(&self, kind: Kind) -> Option<&BTreeMap<ObjectKey, Object>> {
        Some(&self.all[kind as usize]).filter(|objects| !objects.is_empty())
    }

    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        as_a!(Namespace, self.get(Kind::Namespace, "", name)?)
    }

    /// Even a namespace that is not in the view has the label with its name.
    pub fn namespace_labels(&self, name: &Name) -> Cow<'_, Labels> {
        let implied = || {
            Cow::Owned(
                [(label::NAMESPACE_NAME.into(), name.clone())]
                    .into_iter()
                    .collect(),
            )
        };
        self.namespace(name)
            .map_or_else(implied, |namespace| Cow::Borrowed(&namespace.labels))
    }

    fn within<'a>(&'a self, kind: Kind, namespace: &'a str) -> impl Iterator<Item = &'a Object> {
        let from_here = self
            .some_of(kind)
            .into_iter()
            .flat_map(move |all| all.range(ObjectKey::new(kind, namespace, "")..));
        from_here
            .take_while(move |(key, _)| key.namespace == namespace)
            .map(|(_, object)| object)
            .inspect(|_| charge(2))
    }

    pub fn limit_ranges<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a LimitRange> {
        self.within(Kind::LimitRange, namespace)
            .filter_map(|object| as_a!(LimitRange, object))
    }

    pub fn selectors<'a>(
        &'a self,
        kind: Kind,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a LabelSelector> {
        self.within(kind, namespace)
            .filter_map(|object| as_a!(Selector, object))
    }

    pub fn selector_of(&self, controller: &Controller, namespace: &str) -> Option<&LabelSelector> {
        let kind = Kind::CONTROLLERS
            .into_iter()
            .find(|kind| kind.name() == controller.kind)?;
        as_a!(Selector, self.get(kind, namespace, &controller.name)?)
    }

    /// With no name, the default one.
    pub fn priority_class(&self, name: Option<&str>) -> Option<PriorityClass> {
        let Some(name) = name else {
            let classes = self
                .of_kind(Kind::PriorityClass)
                .filter_map(|(_, object)| as_a!(PriorityClass, object));
            return classes
                .filter(|class| class.is_default)
                .min_by_key(|class| class.value)
                .copied();
        };
        PriorityClass::built_in(name)
            .or_else(|| as_a!(PriorityClass, self.get(Kind::PriorityClass, "", name)?).copied())
    }

    pub fn runtime_class(&self, name: &str) -> Option<&RuntimeClass> {
        as_a!(RuntimeClass, self.get(Kind::RuntimeClass, "", name)?)
    }

    /// Whether dynamic resource allocation may stand in for an extended resource.
    pub fn has_device_class_for(&self, resource: &str) -> bool {
        resource.starts_with("deviceclass.resource.kubernetes.io/")
            || self.of_kind(Kind::DeviceClass).any(|(_, object)| {
                as_a!(DeviceClass, object).is_some_and(|provided| provided == resource)
            })
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Claim> {
        Some(as_a!(Claim, self.get(Kind::Claim, namespace, name)?)?)
    }

    pub fn volume(&self, name: &str) -> Option<&PersistentVolume> {
        Some(as_a!(
            PersistentVolume,
            self.get(Kind::PersistentVolume, "", name)?
        )?)
    }

    pub fn volumes(&self) -> impl Iterator<Item = (&Name, &PersistentVolume)> {
        self.of_kind(Kind::PersistentVolume)
            .filter_map(|(key, object)| Some((&key.name, &**as_a!(PersistentVolume, object)?)))
    }

    pub fn storage_class(&self, name: &str) -> Option<&StorageClass> {
        as_a!(StorageClass, self.get(Kind::StorageClass, "", name)?)
    }

    /// Of several, the newest.
    pub fn default_storage_class(&self) -> Option<&Name> {
        let classes = self
            .of_kind(Kind::StorageClass)
            .filter_map(|(key, object)| Some((&key.name, as_a!(StorageClass, object)?)));
        classes
            .filter(|(_, class)| class.is_default)
            .min_by_key(|(_, class)| std::cmp::Reverse(class.created))
            .map(|(name, _)| name)
    }

    pub fn publishes_capacity(&self, driver: &str) -> bool {
        self.get(Kind::CsiDriver, "", driver).is_some()
    }

    pub fn capacities(&self) -> impl Iterator<Item = &StorageCapacity> {
        self.of_kind(Kind::StorageCapacity)
            .filter_map(|(_, object)| as_a!(StorageCapacity, object))
    }

    pub fn csi_node(&self, node: &str) -> Option<&CsiNode> {
        charge(4);
        self.csi_nodes.get(node)
    }

    pub fn attachments(&self, node: &str) -> impl Iterator<Item = &VolumeAttachment> + use<'_> {
        self.attachments
            .get(node)
            .into_iter()
            .flat_map(BTreeMap::values)
            .inspect(|_| charge(1))
    }

    pub fn budgets(&self) -> impl Iterator<Item = (&ObjectKey, &Budget)> {
        self.of_kind(Kind::Budget)
            .filter_map(|(key, object)| Some((key, &**as_a!(Budget, object)?)))
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        Kind::POOLS
            .into_iter()
            .flat_map(|kind| self.of_kind(kind))
            .filter_map(|(_, object)| Some(&**as_a!(Pool, object)?))
    }

    pub(super) fn set(&mut self, key: &ObjectKey, object: Option<Object>) {
        match self.all[key.kind as usize].remove(key) {
            Some(Object::CsiNode(_)) => drop(self.csi_nodes.remove(&key.name)),
            Some(Object::VolumeAttachment(old))
                if self
                    .attachments
                    .get_mut(&old.node)
                    .is_some_and(|there| there.remove(&key.name).is_some() && there.is_empty()) =>
            {
                self.attachments.remove(&old.node);
            }
            _ => {}
        }
        match &object {
            Some(Object::CsiNode(node)) => {
                drop(self.csi_nodes.insert(key.name.clone(), node.clone()))
            }
            Some(Object::VolumeAttachment(new)) => {
                drop(
                    self.attachments
                        .entry(new.node.clone())
                        .or_default()
                        .insert(key.name.clone(), new.clone()),
                );
            }
            _ => {}
        }
        self.all[key.kind as usize].extend(object.map(|object| (key.clone(), object)));
    }
}
