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
const MAX_NAME_BYTES: usize = 320;

/// Shortens an over-long name, because comparing or hashing a name counts as one step of the limit
/// on work. The result is still too long to be valid, and it ends in a hash of the whole name, so
/// that different names stay different.
pub fn bounded(name: Name) -> Name {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let start = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let hash = foldhash::quality::FixedState::default().hash_one(&name);
    format!("{start}...{hash:x}").into()
}

/// A string in a map or a list, where Go reads `null` as the empty string.
#[derive(Serialize)]
pub struct Text(pub Name);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor)
    }
}

struct TextVisitor;

impl Visitor<'_> for TextVisitor {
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

/// A resource quantity, as a string or a number. It is read from the raw text, so that a number
/// never passes through a float.
pub struct Quantity {
    pub value: quantity::Quantity,
    /// The original spelling, which a snapshot keeps.
    written: Name,
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match <&RawValue>::deserialize(deserializer)?.get() {
            "null" => "0",
            raw => raw.trim_matches('"'),
        };
        match written.parse() {
            Ok(value) => Ok(Self {
                value,
                written: written.into(),
            }),
            Err(error) => Err(de::Error::custom(invalid_quantity(written, &error))),
        }
    }
}

fn invalid_quantity(written: &str, error: &impl fmt::Display) -> String {
    let fix = if written.contains("{{") {
        text::UNRENDERED.into()
    } else if let Some(meant) = quantity::meant_by(written) {
        format!("write {meant}, with no space and no B")
    } else {
        error.to_string()
    };
    format!("{} is not a quantity: {fix}", text::quoted(written))
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

/// Chooses which keys of a map are decoded.
pub trait KeyFilter {
    /// Whether a valid value can be longer than a name, so that it must not be [`bounded`].
    const HAS_LONG_VALUES: bool = false;

    fn keeps(key: &str) -> bool;
}

/// Keeps every key.
pub struct AllKeys;

impl KeyFilter for AllKeys {
    fn keeps(_: &str) -> bool {
        true
    }
}

/// The entries of a JSON map in their written order, without the keys that `Filter` drops.
pub struct Entries<V, Filter = AllKeys>(pub List<(Name, V)>, PhantomData<Filter>);

/// Go's `map[string]string`, such as labels.
pub type Strings = Entries<Text>;

/// Kubernetes' `ResourceList`.
pub type Quantities = Entries<Quantity>;

impl<V, Filter> Entries<V, Filter> {
    pub fn get(&self, wanted: &str) -> Option<&V> {
        let (_, value) = self.0.iter().find(|(key, _)| key == wanted)?;
        Some(value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn into_map<T>(self, convert: impl Fn(V) -> T) -> Map<T> {
        self.0
            .into_iter()
            .map(|(key, value)| (bounded(key), convert(value)))
            .collect()
    }
}

impl<Filter> Entries<Text, Filter> {
    /// Each key with its value.
    pub fn pairs(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.0.iter().map(|(key, Text(value))| (key, value))
    }
}

impl<V, Filter> FromIterator<(Name, V)> for Entries<V, Filter> {
    fn from_iter<I: IntoIterator<Item = (Name, V)>>(entries: I) -> Self {
        Self(entries.into_iter().collect(), PhantomData)
    }
}

impl<'de, V: Deserialize<'de>, Filter: KeyFilter> Deserialize<'de> for Entries<V, Filter> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(List::new(), PhantomData))
    }
}

impl<'de, V: Deserialize<'de>, Filter: KeyFilter> Visitor<'de> for Entries<V, Filter> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Name>()? {
            if Filter::keeps(&key) {
                self.0.push((key, map.next_value()?));
            } else {
                map.next_value::<de::IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

impl<V: Serialize, Filter> Serialize for Entries<V, Filter> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<Filter: KeyFilter> From<Entries<Text, Filter>> for Labels {
    fn from(entries: Entries<Text, Filter>) -> Self {
        if Filter::HAS_LONG_VALUES {
            entries.into_map(|Text(value)| value)
        } else {
            entries.into_map(|Text(value)| bounded(value))
        }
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
