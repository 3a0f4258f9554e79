//! Reads the file that `berth audit --policy` names.

use std::path::Path;

use anyhow::bail;

use super::inputs;
use crate::{
    audit::policy::{self, DeschedulerPolicy},
    manifest::{Document, FileError},
    render::print_warning,
};

/// Reads a DeschedulerPolicy, and prints a warning for each part that berth ignores.
pub fn read(path: &Path) -> anyhow::Result<DeschedulerPolicy> {
    let Some(policy) = inputs::only_document(path, "the policy", parse_document)? else {
        bail!(
            "{}: it is empty; write a DeschedulerPolicy, or leave out --policy",
            path.display()
        );
    };
    Ok(policy)
}

fn parse_document(document: &Document<'_>) -> Result<DeschedulerPolicy, FileError> {
    let parsed = policy::file::parse(document.json()?).map_err(|error| document.error(&error))?;
    for warning in &parsed.warnings {
        print_warning(document.error(warning));
    }
    Ok(parsed.policy)
}
