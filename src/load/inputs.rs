//! What several commands read: the configuration and manifests.

use std::path::Path;

use anyhow::bail;

use super::remarks::Remarks;
use crate::{
    config::Config,
    diagnostic::FieldPath,
    index::Cluster,
    manifest::{Document, FileError, Item, NearMisses, Source},
    model::{Detail, Entry, Kind, Object, ObjectKey, Workload, WorkloadKind},
    render::print_warning,
    text,
    wire::{self, DecodeError},
};

pub fn config(path: Option<&Path>) -> anyhow::Result<Config> {
    let Some(path) = path else {
        return Ok(Config::default());
    };
    let read = |document: &Document<'_>| {
        crate::config::file::config(document.json()?).map_err(|error| document.error(&error))
    };
    Ok(only_document(path, "the configuration", read)?.unwrap_or_default())
}

/// `None` if the file is empty.
pub fn only_document<T>(
    path: &Path,
    what: &str,
    read: impl Fn(&Document<'_>) -> Result<T, FileError>,
) -> anyhow::Result<Option<T>> {
    let (source, mut only) = (Source::read(path)?, None);
    for document in source.documents() {
        if let Some(ambiguity) = document.warnings.first() {
            bail!("{ambiguity}");
        }
        if document.json()? != "null" && only.replace(read(&document)?).is_some() {
            bail!("{}: {what} must be one document; merge them", source.name);
        }
    }
    Ok(only)
}

/// A misspelt namespace would look like one with nothing wrong in it.
pub fn warn_of_unknown_namespace(name: &str, cluster: &Cluster) {
    let names = || {
        cluster
            .objects
            .of_kind(Kind::Namespace)
            .map(|(key, _)| key.name.as_str())
    };
    if names().next().is_some() && cluster.objects.namespace(name).is_none() {
        print_warning(format_args!(
            "no namespace is named {}{}",
            text::quoted(name),
            text::did_you_mean(text::nearest(name, names()))
        ));
    }
}

/// `None` for a kind that makes no pods.
pub fn workload(
    item: &Item<'_>,
    namespace: &str,
    config: &Config,
) -> Result<Option<Workload>, FileError> {
    let Some(kind) = config.workload_kind(item.group(), &item.kind) else {
        // Passing over it as some other kind would look like a clean result.
        return WorkloadKind::meant_by(item.group(), &item.kind).map_or(Ok(None), |(api_version, kind)| {
            let message = format!(
                "Kubernetes has no {} in {}; did you mean apiVersion: {api_version}, kind: {kind}?",
                item.kind, item.api_version
            );
            Err(item.error(&DecodeError::new(
                FieldPath::of(if item.kind == kind { "apiVersion" } else { "kind" }),
                message,
            )))
        });
    };
    wire::workload(kind, item.json, namespace).map_err(|error| item.error(&error))
}

/// Returns whether the item is worth reading. Unless `is_strict`, it always is.
pub fn report_near_misses(
    item: &Item<'_>,
    config: &Config,
    is_strict: bool,
    remarks: &mut Remarks,
) -> bool {
    // The API server has vetted what it stores.
    let Some(kind) = config
        .workload_kind(item.group(), &item.kind)
        .filter(|_| !item.is_stored())
    else {
        return true;
    };
    let NearMisses { errors, warnings } = crate::manifest::near_misses(&kind, item.json);
    for (found, is_error) in [(&errors, is_strict), (&warnings, false)] {
        found
            .iter()
            .take(10)
            .for_each(|miss| remarks.add(item.located(miss.clone()), is_error));
    }
    errors.is_empty() || !is_strict
}

/// `None` for a kind that is no part of the view.
pub fn key(item: &Item<'_>, namespace: &str) -> Option<ObjectKey> {
    Some(
        item.identity
            .key(Kind::named(item.group(), &item.kind)?, namespace),
    )
}

/// An object that cannot be decoded is reported, and marked as such.
pub fn entry(key: &ObjectKey, item: &Item<'_>, detail: Detail) -> Entry {
    crate::cluster::decode::entry(key, item.json, detail).unwrap_or_else(|error| {
        print_warning(format_args!("{}; it is left out", item.error(&error)));
        Object::Unreadable.into()
    })
}

/// Counts an object that is applied with the workloads as present.
pub fn add_to(cluster: &mut Cluster, item: &Item<'_>, namespace: &str) {
    let Some(key) = key(item, namespace).filter(|key| !matches!(key.kind, Kind::Node | Kind::Pod))
    else {
        return;
    };
    // Applying a claim or a volume again does not undo its binding.
    if matches!(key.kind, Kind::Claim | Kind::PersistentVolume)
        && cluster
            .objects
            .get(key.kind, &key.namespace, &key.name)
            .is_some()
    {
        return;
    }
    let mut entry = entry(&key, item, Detail::PodInfo);
    if let Some(Object::Claim(claim)) = &mut entry.object {
        claim.class = claim
            .class
            .take()
            .or_else(|| cluster.objects.default_storage_class().cloned());
    }
    cluster.set(&key, entry);
}
