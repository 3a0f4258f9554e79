//! Files that hold a single document, such as the configuration, and a check on `-n`.

use std::path::Path;

use anyhow::bail;
use serde_json::Value;

use crate::{
    annotation,
    config::{self, Config},
    index::Cluster,
    manifest::{Document, FileError, Source},
    model::Kind,
    render::print_warning,
    text,
    wire::DecodeError,
};

/// Reads berth's configuration. An empty file gives the defaults.
pub fn config(path: &Path) -> anyhow::Result<Config> {
    let config = only_document(path, "the configuration", decode_config)?;
    Ok(config.unwrap_or_default())
}

fn decode_config(document: &Document<'_>) -> Result<Config, FileError> {
    config_of_json(document.json()?).map_err(|error| document.error(&error))
}

pub(super) fn config_of_json(json: &str) -> Result<Config, DecodeError> {
    config::file::config(json).and_then(annotation::check_placements)
}

/// A configuration's text as JSON, not yet validated.
pub(super) fn only_json(source: &Source) -> anyhow::Result<Value> {
    let json = only_document_of(source, "the configuration", |document| {
        Ok(document.json()?.to_owned())
    })?;
    Ok(serde_json::from_str(json.as_deref().unwrap_or("{}"))?)
}

/// Decodes the one document of a file, or gives `None` if the file is empty. `subject` names the
/// file's content in the error for a second document.
pub fn only_document<T>(
    path: &Path,
    subject: &str,
    decode: impl Fn(&Document<'_>) -> Result<T, FileError>,
) -> anyhow::Result<Option<T>> {
    only_document_of(&Source::read(path)?, subject, decode)
}

fn only_document_of<T>(
    source: &Source,
    subject: &str,
    decode: impl Fn(&Document<'_>) -> Result<T, FileError>,
) -> anyhow::Result<Option<T>> {
    let mut decoded = None;
    for document in source.documents() {
        // What is only ambiguous in a manifest, such as a repeated key, is an error here.
        if let Some(ambiguity) = document.warnings.first() {
            bail!("{ambiguity}");
        }
        let is_empty = document.json()? == "null";
        if is_empty {
            continue;
        }
        let value = decode(&document)?;
        if decoded.is_some() {
            bail!(
                "{}: {subject} must be one document; merge them",
                source.name
            );
        }
        decoded = Some(value);
    }
    Ok(decoded)
}

/// Warns if the cluster has namespaces, but none of this name. A misspelt namespace would
/// otherwise look like one with nothing wrong in it.
pub fn warn_of_unknown_namespace(name: &str, cluster: &Cluster) {
    if cluster.objects.namespace(name).is_some() {
        return;
    }
    let known_names: Vec<&str> = cluster
        .objects
        .of_kind(Kind::Namespace)
        .map(|(key, _)| key.name.as_str())
        .collect();
    if known_names.is_empty() {
        return;
    }
    print_warning(format_args!(
        "no namespace is named {}{}",
        text::quoted(name),
        text::did_you_mean(text::nearest(name, known_names))
    ));
}
