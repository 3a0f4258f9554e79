//! The map that the model uses for labels, annotations and resources.

use std::hash::{Hash, Hasher};

use litemap::LiteMap;

use smol_str::SmolStr;

use super::{charge, charge_each, charge_sorting};

/// A small map from strings, sorted by key. Like a [`List`](super::List), it charges each operation
/// to the limit on work.
#[derive(Debug)]
pub struct Map<V>(LiteMap<SmolStr, V>);

impl<V> Map<V> {
    pub const fn new() -> Self {
        Self(LiteMap::new_vec())
    }

    pub fn len(&self) -> usize {
        charge(1);
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        self.charge_search();
        self.0.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut V> {
        self.charge_search();
        self.0.get_mut(key)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SmolStr, &V)> + Clone {
        self.into_iter()
    }

    pub fn keys(&self) -> impl Iterator<Item = &SmolStr> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn insert(&mut self, key: SmolStr, value: V) {
        self.charge_shift();
        self.0.insert(key, value);
    }

    /// Inserts the result of `value`, unless the key is there already.
    pub fn insert_if_absent(&mut self, key: &str, value: impl FnOnce() -> V) {
        if !self.contains_key(key) {
            self.insert(key.into(), value());
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.charge_shift();
        self.0.remove(key);
    }

    pub fn retain(&mut self, keep: impl FnMut(&SmolStr, &V) -> bool) {
        charge(self.0.len());
        self.0.retain(keep);
    }

    fn charge_search(&self) {
        charge(1 + self.0.len().max(1).ilog2() as usize / 2);
    }

    /// Charges for an insertion or a removal, which moves every later entry by one.
    fn charge_shift(&self) {
        charge(2 + self.0.len() / 8);
    }
}

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: Clone> Clone for Map<V> {
    fn clone(&self) -> Self {
        charge(1 + self.0.len());
        Self(self.0.clone())
    }
}

impl<V: PartialEq> PartialEq for Map<V> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl<V: Eq> Eq for Map<V> {}

impl<V: Hash> Hash for Map<V> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        charge(1 + self.0.len());
        self.0.hash(state);
    }
}

/// Of two entries with the same key, the later one wins.
impl<V> Extend<(SmolStr, V)> for Map<V> {
    fn extend<I: IntoIterator<Item = (SmolStr, V)>>(&mut self, entries: I) {
        self.0.extend(charge_each(1, entries.into_iter()));
        charge_sorting(self.0.len());
    }
}

impl<V> FromIterator<(SmolStr, V)> for Map<V> {
    fn from_iter<I: IntoIterator<Item = (SmolStr, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<V> IntoIterator for Map<V> {
    type Item = (SmolStr, V);
    type IntoIter = std::vec::IntoIter<(SmolStr, V)>;

    fn into_iter(self) -> Self::IntoIter {
        charge(self.0.len());
        self.0.into_tuple_vec().into_iter()
    }
}

impl<'a, V> IntoIterator for &'a Map<V> {
    type Item = (&'a SmolStr, &'a V);
    type IntoIter = <&'a LiteMap<SmolStr, V> as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        charge(1 + self.0.len());
        (&self.0).into_iter()
    }
}
