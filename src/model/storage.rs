//! Claims, persistent volumes, storage classes and the CSI objects.

use std::borrow::Cow;

use super::{
    Disk, LabelSelector, Labels, List, Map, Migration, Name, NodeSelectorTerm, Operator,
    Requirement, Timestamp, label,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Claim {
    pub uid: Name,
    /// Absent, the default class is filled in when the claim is created.
    pub class: Option<Name>,
    pub terms: VolumeTerms,
    pub selector: Option<LabelSelector>,
    pub volume: Option<Name>,
    /// The controller has finished binding it. The scheduler does not go by the phase.
    pub bind_completed: bool,
    pub lost: bool,
    pub deleting: bool,
    pub selected_node: Option<Name>,
}

/// What a claim asks for, or a volume offers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VolumeTerms {
    pub bytes: i64,
    pub access_modes: List<Name>,
    pub block: bool,
    pub attributes_class: Name,
}

impl Claim {
    pub fn bound_volume(&self) -> Option<&Name> {
        self.volume.as_ref().filter(|_| self.bind_completed)
    }

    pub fn is_for_one_pod(&self) -> bool {
        self.terms
            .access_modes
            .iter()
            .any(|mode| mode == "ReadWriteOncePod")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PersistentVolume {
    pub labels: Labels,
    pub class: Name,
    pub terms: VolumeTerms,
    pub affinity: Option<List<NodeSelectorTerm>>,
    pub claim: Option<ClaimReference>,
    pub available: bool,
    pub deleting: bool,
    /// The driver and the handle.
    pub csi: Option<(Name, Name)>,
    pub disk: Option<Disk>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimReference {
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
}

impl PersistentVolume {
    /// Its zone and region labels, each as the values that a node may have.
    pub fn zones(&self) -> impl Iterator<Item = Requirement> {
        label::ZONAL.into_iter().filter_map(|key| {
            let values: List<Name> = self
                .labels
                .get(key)?
                .split("__")
                .map(|value| value.trim().into())
                .collect();
            values
                .iter()
                .all(|value| !value.is_empty())
                .then(|| Requirement {
                    key: key.into(),
                    operator: Operator::In,
                    values,
                })
        })
    }

    pub fn migration(&self) -> Option<&'static Migration> {
        Migration::of(self.disk.as_ref()?.plugin)
    }

    /// Its affinity on a node where a CSI driver has taken over its plugin, and has a zone label of its own.
    pub fn migrated_affinity(&self) -> Option<Cow<'_, List<NodeSelectorTerm>>> {
        let Some(own_label) = self.migration().and_then(|migration| migration.zone_label) else {
            return self.affinity.as_ref().map(Cow::Borrowed);
        };
        let mut terms = self.affinity.clone().unwrap_or_default();
        let in_terms = |key: &&str| {
            terms
                .iter()
                .flat_map(|term| &term.expressions)
                .any(|one| one.key == *key)
        };
        let keys = [label::ZONE, label::BETA_ZONE];
        let required = keys.into_iter().find(in_terms);
        let zone = required
            .or_else(|| keys.into_iter().find(|key| self.labels.contains_key(key)))
            .unwrap_or(label::ZONE);
        for requirement in terms.iter_mut().flat_map(|term| &mut term.expressions) {
            if requirement.key == zone {
                requirement.key = own_label.into();
            } else if requirement.key == label::BETA_REGION && zone == label::BETA_ZONE {
                requirement.key = label::REGION.into();
            }
        }
        if let Some(labelled) = self
            .zones()
            .find(|one| required.is_none() && one.key == zone)
        {
            if terms.is_empty() {
                terms.push(NodeSelectorTerm::default());
            }
            for term in &mut terms {
                term.expressions.push(Requirement {
                    key: own_label.into(),
                    ..labelled.clone()
                });
            }
        }
        (!terms.is_empty()).then_some(Cow::Owned(terms))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageClass {
    pub provisioner: Name,
    pub waits_for_consumer: bool,
    /// With none, it provisions anywhere.
    pub topologies: List<NodeSelectorTerm>,
    pub is_default: bool,
    pub created: Option<Timestamp>,
}

impl StorageClass {
    pub fn provisions(&self) -> bool {
        !matches!(
            self.provisioner.as_str(),
            "" | "kubernetes.io/no-provisioner"
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CsiNode {
    /// The most volumes that each driver attaches.
    pub limits: Map<i64>,
    pub migrated_plugins: List<Name>,
}

impl CsiNode {
    pub fn has_migrated(&self, plugin: &str) -> bool {
        self.migrated_plugins
            .iter()
            .any(|migrated| migrated == plugin)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageCapacity {
    pub class: Name,
    pub topology: Option<LabelSelector>,
    /// The largest volume that can be made.
    pub bytes: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeAttachment {
    pub node: Name,
    pub driver: Name,
    pub volume: Name,
}
