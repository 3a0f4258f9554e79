//! The variable `device`, and the types that Kubernetes adds to CEL for it.

use std::{any::Any, collections::HashMap};

use cel::{
    ExecutionError,
    common::{
        traits::{Container, Indexer, Iterable, Sizer},
        types::{CelBool, CelInt, CelMap, CelMapKey, CelString, Kind, Type},
        value::{CowVal, StaticVal, Val},
    },
};
use itertools::Itertools;

use super::Reads;
use crate::{
    model::{Attribute, Device, Map, QualifiedName},
    work,
};

/// A quantity, in thousandths. Unlike a resource, it may be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(pub i128);

/// A semantic version without its build metadata, which plays no part in a comparison.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Semver(pub semver::Version);

impl Semver {
    pub fn parse(text: &str) -> Option<Self> {
        let mut version = semver::Version::parse(text).ok()?;
        version.build = semver::BuildMetadata::EMPTY;
        Some(Self(version))
    }
}

/// Makes a type a CEL value that has only equality and the functions in `library`.
macro_rules! opaque_value {
    ($type:ty, $name:literal) => {
        impl Val for $type {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }

            fn cel_type() -> &'static Type {
                static TYPE: Type = Type::simple_type(Kind::Opaque, $name);
                &TYPE
            }

            fn equals(&self, other: &dyn Val) -> bool {
                other.downcast_ref::<Self>() == Some(self)
            }

            fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
                Box::new(self.to_owned())
            }

            fn as_any(&self) -> Option<&dyn Any> {
                Some(self)
            }
        }

        impl StaticVal for $type {}
    };
}

opaque_value!(Quantity, "kubernetes.Quantity");
opaque_value!(Semver, "kubernetes.Semver");

/// The value of `device`, with the parts that an expression reads. It is `None` if berth does not
/// know the type of one of them.
pub fn device(driver: &str, device: &Device, reads: &Reads) -> Option<Box<dyn Val>> {
    let is_unlimited = reads.is_unlimited;
    let attributes = ByDomain::of(&device.attributes, driver, attribute, |name| {
        is_unlimited || reads.attributes.contains(name)
    })?;
    let capacity = ByDomain::of(
        &device.capacity,
        driver,
        |capacity| Some(Box::new(Quantity(capacity.value.thousandths()))),
        |name| is_unlimited || reads.capacities.contains(name),
    )?;
    let fields: [(&str, Box<dyn Val>); 4] = [
        ("driver", Box::new(string(driver))),
        ("attributes", Box::new(attributes)),
        ("capacity", Box::new(capacity)),
        (
            "allowMultipleAllocations",
            Box::new(CelBool::from(device.is_shareable)),
        ),
    ];
    Some(Box::new(map(fields)))
}

fn attribute(attribute: &Attribute) -> Option<Box<dyn Val>> {
    Some(match attribute {
        Attribute::Int(number) => Box::new(CelInt::from(*number)),
        Attribute::Bool(flag) => Box::new(CelBool::from(*flag)),
        Attribute::String(text) => Box::new(string(text)),
        Attribute::Version(text) => Box::new(Semver::parse(text)?),
        Attribute::Unknown => return None,
    })
}

fn string(text: &str) -> CelString<'static> {
    text.to_owned().into()
}

fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Box<dyn Val>)>) -> CelMap<'static> {
    let entries = entries.into_iter();
    let keyed = entries.map(|(key, value)| (CelMapKey::String(string(key)), value));
    keyed.collect::<HashMap<_, _>>().into()
}

/// A map of maps in which a missing domain is an empty map, although `in` does not find it.
#[derive(Clone, Debug)]
struct ByDomain(CelMap<'static>);

impl ByDomain {
    fn of<T>(
        entries: &Map<T>,
        driver: &str,
        convert: impl Fn(&T) -> Option<Box<dyn Val>>,
        is_read: impl Fn(&QualifiedName) -> bool,
    ) -> Option<Self> {
        let mut converted = Vec::new();
        for (written, value) in entries {
            work::charge(20);
            let (domain, name) = QualifiedName::split(written, driver);
            if is_read(&QualifiedName::new(domain, name)) {
                converted.push((domain, (name, convert(value)?)));
            }
        }
        let domains = converted.into_iter().into_group_map().into_iter();
        Some(Self(map(domains.map(|(domain, entries)| {
            (domain, Box::new(map(entries)) as Box<dyn Val>)
        }))))
    }
}

impl Indexer for ByDomain {
    fn get<'b, 'v>(&'b self, domain: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        match Indexer::get(&self.0, domain) {
            Err(ExecutionError::NoSuchKey(_)) => Ok(CowVal::owned(CelMap::default())),
            found => found,
        }
    }

    fn steal<'v>(self: Box<Self>, domain: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(self.get(domain)?.into_owned())
    }
}

impl Val for ByDomain {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        CelMap::cel_type()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(&self.0)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(&self.0)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(&self.0)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.0.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }
}
