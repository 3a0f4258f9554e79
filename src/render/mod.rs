//! Results as text, as JSON, and in the formats of CI systems.
//!
//! Nothing here decides anything. There is one file for each reader:
//!
//! - `admission` words denials and warnings for the API server, and `check` quotes them in JSON.
//!   `node_change` words those for a change to a Node or a NodePool.
//! - `check`, `rank`, `price`, `audit`, `plan`, `outage` and `snapshot` print the results of those
//!   commands, and `report` writes a page for a browser.
//! - `ci` prints the results of `check` as SARIF and as GitHub's workflow commands.
//! - `stderr` prints errors and warnings about the command itself, and `progress` how far it is.
//!
//! Text from users and from the cluster must not be able to steer a terminal. `line` escapes it in
//! lines of text, and `printable` in JSON.

pub mod admission;
pub mod audit;
pub mod check;
pub mod ci;
mod line;
pub mod node_change;
pub mod outage;
pub mod plan;
pub mod price;
mod printable;
mod progress;
pub mod rank;
pub mod report;
pub mod snapshot;
mod stderr;

use std::io::{self, Write};

use serde::Serialize;

pub use self::{
    line::Tone,
    printable::Printable,
    progress::{ProgressLine, replace_status_line},
    stderr::{print_error, print_note, print_warning},
};
use crate::model::{CustomTemplate, Workload};

/// Writes indented JSON, and ends the line.
fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// Such as `Deployment shop/web`.
fn workload_title(workload: &Workload) -> String {
    format!(
        "{} {}/{}{}",
        workload.kind.name(),
        workload.metadata.namespace,
        workload.display_name,
        template_suffix(workload.template_to_name())
    )
}

/// What follows an object's name to say which of its templates is meant.
pub fn template_suffix(template: Option<&CustomTemplate>) -> String {
    template
        .map(|template| format!(", {template}"))
        .unwrap_or_default()
}

/// The fields that say which template of a custom resource a result is about.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TemplateJson<'a> {
    template: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    template_name: Option<&'a str>,
}

impl<'a> From<&'a CustomTemplate> for TemplateJson<'a> {
    fn from(template: &'a CustomTemplate) -> Self {
        Self {
            template: template.path.to_string(),
            template_name: template.name.as_deref(),
        }
    }
}
