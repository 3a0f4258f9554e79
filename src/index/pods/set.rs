//! Sets of pods, and of the groups that they form.

use std::borrow::Cow;

use itertools::Either;
use roaring::RoaringBitmap;

use crate::work::{charge, charge_each};

/// The small number by which the index knows a pod. It is reused once the pod is gone.
pub type PodId = u32;

/// A set of pods, or of other things that have such numbers. Every operation is charged to the limit
/// on work.
#[derive(Clone, Debug)]
pub struct PodSet(Members);

#[derive(Clone, Debug)]
enum Members {
    /// Many labels are on one pod only, and a bitmap for each would triple the size of the index.
    One(PodId),
    Any(RoaringBitmap),
}

impl Default for PodSet {
    fn default() -> Self {
        Self(Members::Any(RoaringBitmap::new()))
    }
}

impl PodSet {
    pub fn len(&self) -> usize {
        match &self.0 {
            Members::One(_) => 1,
            Members::Any(pods) => usize::try_from(pods.len()).unwrap_or(usize::MAX),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Members::Any(pods) if pods.is_empty())
    }

    pub fn contains(&self, pod: PodId) -> bool {
        charge(1);
        match &self.0 {
            Members::One(only) => *only == pod,
            Members::Any(pods) => pods.contains(pod),
        }
    }

    /// The pods in the order of their ids, which depends on the order of watch events.
    pub fn iter(&self) -> impl Iterator<Item = PodId> {
        let pods = match &self.0 {
            Members::One(only) => Either::Left(std::iter::once(*only)),
            Members::Any(pods) => Either::Right(pods.iter()),
        };
        charge_each(1, pods)
    }

    pub fn insert(&mut self, pod: PodId) {
        charge(2);
        match &mut self.0 {
            Members::Any(pods) if pods.is_empty() => self.0 = Members::One(pod),
            Members::Any(pods) => _ = pods.insert(pod),
            Members::One(only) => self.0 = Members::Any([*only, pod].into()),
        }
    }

    pub fn remove(&mut self, pod: PodId) {
        charge(2);
        match &mut self.0 {
            Members::One(only) if *only == pod => *self = Self::default(),
            Members::One(_) => {}
            Members::Any(pods) => _ = pods.remove(pod),
        }
    }

    /// The union, in place.
    pub fn union_with(&mut self, other: &Self) {
        match &other.0 {
            Members::One(only) => self.insert(*only),
            Members::Any(pods) if pods.is_empty() => {}
            Members::Any(_) => self.0 = Members::Any(&*self.bitmap() | &*other.bitmap()),
        }
    }

    /// The difference, in place.
    pub fn subtract(&mut self, other: &Self) {
        match &other.0 {
            Members::One(only) => self.remove(*only),
            Members::Any(pods) if pods.is_empty() => {}
            Members::Any(_) => self.0 = Members::Any(&*self.bitmap() - &*other.bitmap()),
        }
    }

    /// The intersection, as a new set.
    pub fn intersection(&self, other: &Self) -> Self {
        Self(Members::Any(&*self.bitmap() & &*other.bitmap()))
    }

    /// The bitmap, for one pass over it, which this charges. A dense one has a word for 64 ids.
    fn bitmap(&self) -> Cow<'_, RoaringBitmap> {
        match &self.0 {
            Members::One(only) => {
                charge(8);
                Cow::Owned([*only].into())
            }
            Members::Any(pods) => {
                let if_dense = 256 + pods.max().unwrap_or(0) as usize / 256;
                charge(8 + if_dense.min(self.len() / 8));
                Cow::Borrowed(pods)
            }
        }
    }
}

impl FromIterator<PodId> for PodSet {
    fn from_iter<I: IntoIterator<Item = PodId>>(pods: I) -> Self {
        let mut set = Self::default();
        for pod in pods {
            set.insert(pod);
        }
        set
    }
}

/// A position in a table, as a number for a set.
pub(super) fn to_id(position: usize) -> u32 {
    u32::try_from(position).expect("no machine has the memory for four billion pods")
}
