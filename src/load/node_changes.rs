//! Reads the files that `berth audit --if-applied` and `--if-deleted` name.

use std::path::PathBuf;

use anyhow::ensure;
use itertools::Itertools;

use super::source;
use crate::{
    audit::WhatIf,
    cluster::decode,
    manifest::{self, FileError, Item},
    model::{Kind, Object, ObjectKey, ViewDetail},
    render::print_warning,
};

pub fn applied(paths: &[PathBuf]) -> anyhow::Result<Vec<WhatIf>> {
    let what_if = |(ObjectKey { name, .. }, object)| match object {
        Some(Object::Node(node)) => WhatIf::NodeApplied(node),
        Some(Object::Pool(pool)) => WhatIf::PoolApplied {
            name,
            pool: Some(pool),
        },
        _ => WhatIf::PoolApplied { name, pool: None },
    };
    Ok(read(paths, lint)?.into_iter().map(what_if).collect())
}

pub fn deleted(paths: &[PathBuf]) -> anyhow::Result<Vec<WhatIf>> {
    let what_if = |(key, _): (ObjectKey, _)| match key.kind {
        Kind::Node => WhatIf::NodeDeleted(key.name),
        _ => WhatIf::PoolDeleted(key.name),
    };
    // A deletion needs only the name.
    Ok(read(paths, |_, _| Ok(()))?
        .into_iter()
        .map(what_if)
        .collect())
}

/// A taint in a misspelt field would strand nobody, and look like an all-clear.
fn lint(kind: Kind, item: &Item<'_>) -> Result<(), FileError> {
    let found = manifest::near_misses_of_node(kind, item.json);
    for warning in found.warnings {
        print_warning(item.located(warning));
    }
    match found.errors.into_iter().next() {
        Some(error) => Err(item.located(error)),
        None => Ok(()),
    }
}

/// The Nodes and NodePools in the files. One that cannot be read is an error, since leaving it out would
/// look like an all-clear.
fn read(
    paths: &[PathBuf],
    check: fn(Kind, &Item<'_>) -> Result<(), FileError>,
) -> anyhow::Result<Vec<(ObjectKey, Option<Object>)>> {
    let mut objects = Vec::new();
    source::for_each_item(paths, |item| match source::object_key(item, "") {
        Some(key) if is_node_or_pool(key.kind) => {
            let entry = decode::entry(&key, item.json, ViewDetail::Records);
            objects.push(match entry {
                Ok(entry) if entry.object == Some(Object::Unreadable) => return,
                Ok(entry) => check(key.kind, item).map(|()| (key, entry.object)),
                Err(error) => Err(item.error(&error)),
            });
        }
        Some(_) => {}
        None => {
            let meant = Kind::did_you_mean(item.group(), &item.kind);
            if let Some(meant) = meant.filter(|kind| is_node_or_pool(*kind)) {
                print_warning(source::misspelt_type(item, meant));
            }
        }
    })?;
    ensure!(
        paths.is_empty() || !objects.is_empty(),
        "{}: found no Node and no NodePool of Karpenter; for workloads, use berth check",
        paths.iter().map(|path| path.display()).join(", ")
    );
    Ok(objects.into_iter().try_collect()?)
}

fn is_node_or_pool(kind: Kind) -> bool {
    matches!(kind, Kind::Node | Kind::NodePool)
}
