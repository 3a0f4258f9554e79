//! Strings, quantities and maps of them, read as the API server reads them.

use std::{fmt, hash::BuildHasher, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{
    model::{self, Labels, List, Map, Name, ResourceList},
    quantity, text,
};

/// No valid name, label key or label value is longer.
const NAME_BYTES: usize = 320;

/// A step of the limit on work may compare or hash a name, so none may be long. One that is too long to be valid stays
/// so, and stays equal to just what it was equal to.
pub fn bounded(name: Name) -> Name {
    if name.len() <= NAME_BYTES {
        return name;
    }
    let hash = foldhash::quality::FixedState::default().hash_one(&name);
    format!(
        "{}...{hash:x}",
        &name[..name.floor_char_boundary(NAME_BYTES)]
    )
    .into()
}

/// A string in a map, where `null` is the empty one.
#[derive(Serialize)]
pub struct Text(pub Name);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Expect;
        impl Visitor<'_> for Expect {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string; put it in quotes")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(Text(text.into()))
            }

            fn visit_unit<E>(self) -> Result<Text, E> {
                Ok(Text(Name::default()))
            }
        }
        deserializer.deserialize_any(Expect)
    }
}

/// Read from the raw text, so that a bare number never passes through a float.
pub struct Quantity {
    pub value: quantity::Quantity,
    written: Name,
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match <&RawValue>::deserialize(deserializer)?.get() {
            "null" => "0",
            raw => raw.trim_matches('"'),
        };
        let value = written.parse().map_err(|error| {
            let fix = match quantity::meant_by(written) {
                _ if written.contains("{{") => text::UNRENDERED.into(),
                Some(meant) => format!("write {meant}, with no space and no B"),
                None => format!("{error}"),
            };
            de::Error::custom(format!(
                "{} is not a quantity: {fix}",
                text::quoted(written)
            ))
        })?;
        Ok(Self {
            value,
            written: written.into(),
        })
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

/// Which keys of a map are worth reading.
pub trait Keep {
    const HAS_LONG_VALUES: bool = false;

    fn keeps(key: &str) -> bool;
}

pub struct EveryKey;

impl Keep for EveryKey {
    fn keeps(_: &str) -> bool {
        true
    }
}

/// A JSON object, less the keys that `K` drops.
pub struct Entries<V, K = EveryKey>(pub List<(Name, V)>, PhantomData<K>);

pub type Strings = Entries<Text>;
pub type Quantities = Entries<Quantity>;

impl<V, K> Entries<V, K> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.0
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value)
    }

    fn into_map<T>(self, convert: impl Fn(V) -> T) -> Map<T> {
        self.0
            .into_iter()
            .map(|(key, value)| (bounded(key), convert(value)))
            .collect()
    }
}

impl<V, K> FromIterator<(Name, V)> for Entries<V, K> {
    fn from_iter<I: IntoIterator<Item = (Name, V)>>(entries: I) -> Self {
        Self(entries.into_iter().collect(), PhantomData)
    }
}

impl<'de, V: Deserialize<'de>, K: Keep> Deserialize<'de> for Entries<V, K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(List::new(), PhantomData))
    }
}

impl<'de, V: Deserialize<'de>, K: Keep> Visitor<'de> for Entries<V, K> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Name>()? {
            if K::keeps(&key) {
                self.0.push((key, map.next_value()?));
            } else {
                map.next_value::<de::IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

impl<V: Serialize, K> Serialize for Entries<V, K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<K: Keep> From<Entries<Text, K>> for Labels {
    fn from(entries: Entries<Text, K>) -> Self {
        entries.into_map(|text| {
            if K::HAS_LONG_VALUES {
                text.0
            } else {
                bounded(text.0)
            }
        })
    }
}

impl From<Quantities> for ResourceList {
    fn from(entries: Quantities) -> Self {
        entries.into_map(|quantity| quantity.value)
    }
}

impl From<Quantities> for model::Amounts {
    fn from(entries: Quantities) -> Self {
        model::amounts(&entries.into())
    }
}
