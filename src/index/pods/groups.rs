//! Pods with equal [`PodInfo`], such as the replicas of one Deployment. They share one copy of it,
//! and a rule is tested once for them all.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use slab::Slab;

use super::{
    keys::{IndexKey, keys_of},
    labels::union,
    set::{PodId, PodSet, to_id},
};
use crate::{model::PodInfo, work::charge_each};

/// The number of a [`Group`]. It is reused once the group is empty.
pub type GroupId = u32;

/// The pods that have the same [`PodInfo`].
#[derive(Debug)]
pub struct Group {
    pub info: Arc<PodInfo>,
    pub(super) members: PodSet,
}

#[derive(Debug, Default)]
pub struct Groups {
    by_id: Slab<Group>,
    ids: HashMap<Arc<PodInfo>, GroupId>,
    /// These sets hold the numbers of groups.
    by_key: HashMap<IndexKey, PodSet>,
    /// How many groups have each priority.
    priorities: BTreeMap<i32, usize>,
}

impl Groups {
    pub fn info(&self, id: GroupId) -> &Arc<PodInfo> {
        &self.by_id[id as usize].info
    }

    pub fn all(&self) -> impl Iterator<Item = &Group> {
        charge_each(4, self.by_id.iter().map(|(_, group)| group))
    }

    /// The groups that have any of `keys`.
    pub fn with_keys(&self, keys: impl Iterator<Item = IndexKey>) -> Vec<&Group> {
        if self.by_key.is_empty() {
            return Vec::new();
        }
        let ids = union(charge_each(4, keys).filter_map(|key| self.by_key.get(&key)));
        let groups = ids.iter().map(|id| &self.by_id[id as usize]);
        charge_each(4, groups).collect()
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    /// Adds a pod to the group of its like.
    pub fn insert(&mut self, pod: PodId, info: Cow<'_, PodInfo>) -> GroupId {
        let id = match self.ids.get(&*info) {
            Some(id) => *id,
            None => self.insert_group(Arc::new(info.into_owned())),
        };
        self.by_id[id as usize].members.insert(pod);
        id
    }

    pub fn remove(&mut self, pod: PodId, id: GroupId) {
        let members = &mut self.by_id[id as usize].members;
        members.remove(pod);
        if members.is_empty() {
            self.remove_group(id);
        }
    }

    fn insert_group(&mut self, info: Arc<PodInfo>) -> GroupId {
        let id = to_id(self.by_id.insert(Group {
            info: info.clone(),
            members: PodSet::default(),
        }));
        for key in keys_of(&info) {
            self.by_key.entry(key).or_default().insert(id);
        }
        *self.priorities.entry(info.priority).or_default() += 1;
        self.ids.insert(info, id);
        id
    }

    fn remove_group(&mut self, id: GroupId) {
        let info = self.by_id.remove(id as usize).info;
        self.ids.remove(&info);
        for key in keys_of(&info) {
            if let Some(groups) = self.by_key.get_mut(&key) {
                groups.remove(id);
                if groups.is_empty() {
                    self.by_key.remove(&key);
                }
            }
        }
        *self.priorities.entry(info.priority).or_default() -= 1;
        self.priorities.retain(|_, groups| *groups > 0);
    }

    /// The size of each table, by which a test finds entries that were left behind.
    #[cfg(test)]
    pub fn table_sizes(&self) -> [usize; 4] {
        [
            self.by_id.len(),
            self.ids.len(),
            self.by_key.len(),
            self.priorities.len(),
        ]
    }
}
