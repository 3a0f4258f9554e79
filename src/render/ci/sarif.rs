//! A SARIF 2.1.0 log, which code scanning services read. The types have SARIF's own names.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::{CiMessage, FilePosition};
use crate::{diagnostic::Code, render::write_json};

/// The codes that `berth check` can give. The others are the audit's.
const RULES: [(Code, &str); 7] = [
    (Code::Never, "The workload could fit no node"),
    (Code::Waits, "The workload fits no node now"),
    (Code::Unknown, "berth cannot tell whether the workload fits"),
    (Code::Annotation, "A berth/ annotation is broken"),
    (
        Code::Advice,
        "The workload can run, but not as its author hopes",
    ),
    (Code::File, "The file is faulty or ambiguous"),
    (
        Code::Reserved,
        "The workload uses a placement that is reserved for other namespaces",
    ),
];
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

#[derive(Serialize)]
struct SarifLog {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [SarifRun; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifRun {
    tool: SarifTool,
    column_kind: &'static str,
    results: Vec<SarifResult>,
}

#[derive(Serialize)]
struct SarifTool {
    driver: ToolComponent,
}

#[derive(Serialize)]
struct ToolComponent {
    name: &'static str,
    version: &'static str,
    rules: Vec<ReportingDescriptor>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReportingDescriptor {
    id: &'static str,
    short_description: SarifMessage,
}

#[derive(Serialize)]
struct SarifMessage {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifResult {
    rule_id: &'static str,
    level: &'static str,
    message: SarifMessage,
    /// GitHub refuses a whole log if one result has none.
    locations: [SarifLocation; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifLocation {
    physical_location: PhysicalLocation,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: ArtifactLocation,
    region: SarifRegion,
}

#[derive(Serialize)]
struct ArtifactLocation {
    uri: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifRegion {
    start_line: usize,
    start_column: usize,
}

/// Writes a log of one run, with a result for each message.
pub fn sarif(out: &mut dyn Write, messages: &[CiMessage<'_>]) -> io::Result<()> {
    let driver = ToolComponent {
        name: "berth",
        version: env!("CARGO_PKG_VERSION"),
        rules: RULES.into_iter().map(rule).collect(),
    };
    let run = SarifRun {
        tool: SarifTool { driver },
        column_kind: "unicodeCodePoints",
        results: messages.iter().map(result).collect(),
    };
    let log = SarifLog {
        schema: "https://json.schemastore.org/sarif-2.1.0.json",
        version: "2.1.0",
        runs: [run],
    };
    write_json(out, &log)
}

fn rule((code, description): (Code, &str)) -> ReportingDescriptor {
    ReportingDescriptor {
        id: code.name(),
        short_description: SarifMessage {
            text: description.into(),
        },
    }
}

fn result(message: &CiMessage<'_>) -> SarifResult {
    SarifResult {
        rule_id: message.code.name(),
        level: message.level(),
        message: SarifMessage {
            text: escape(&message.text),
        },
        locations: [location(
            &message
                .position()
                .unwrap_or_else(|| message.position_outside_files()),
        )],
    }
}

/// In SARIF, braces mark an argument, and brackets before a parenthesis make a link.
fn escape(text: &str) -> String {
    text.replace('{', "{{")
        .replace('}', "}}")
        .replace("](", "] (")
}

fn location(position: &FilePosition<'_>) -> SarifLocation {
    let is_absolute = position.path.starts_with('/');
    let scheme = if is_absolute { "file://" } else { "" };
    let path = utf8_percent_encode(position.path, ESCAPED_IN_PATHS);
    SarifLocation {
        physical_location: PhysicalLocation {
            artifact_location: ArtifactLocation {
                uri: format!("{scheme}{path}"),
            },
            region: SarifRegion {
                start_line: position.line,
                start_column: position.column,
            },
        },
    }
}
