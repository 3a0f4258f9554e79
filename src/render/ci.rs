//! The results of `berth check` as notes on lines of files: SARIF, and GitHub's workflow commands.

use std::io::{self, Write};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::check::Checked;
use crate::{diagnostic::Severity, text::one_line};

const RULES: [(&str, &str); 6] = [
    ("never", "The workload could fit no node"),
    ("waits", "The workload fits no node now"),
    ("unknown", "berth cannot tell whether the workload fits"),
    ("annotation", "A berth/ annotation is broken"),
    (
        "advice",
        "The workload can run, but not as its author hopes",
    ),
    ("file", "The file is faulty or ambiguous"),
];
const NOT_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

#[derive(Clone)]
pub struct Note {
    /// One of [`RULES`].
    pub rule: &'static str,
    pub is_error: bool,
    pub lines: Vec<String>,
    /// The file, the line and the column.
    pub place: Option<(String, usize, usize)>,
}

impl Note {
    pub fn all_of(
        checked @ Checked {
            decision, place, ..
        }: &Checked,
    ) -> impl Iterator<Item = Self> {
        let note = move |rule, is_error, message: &str, help: &[String]| Self {
            rule,
            is_error,
            lines: [&[format!("{}: {message}", checked.title())], help].concat(),
            place: place
                .as_ref()
                .map(|place| (place.file.clone(), place.line, place.column)),
        };
        // Where the webhook would say nothing, as in the mode `skip`, neither does this.
        let reported = decision
            .reported_cause()
            .into_iter()
            .chain(&decision.advice);
        reported.map(move |diagnostic| {
            let further: Vec<_> = diagnostic.further_lines().map(String::from).collect();
            let is_error = diagnostic.severity == Severity::Error;
            note(
                diagnostic.code.name(),
                is_error,
                &diagnostic.to_string(),
                &further,
            )
        })
    }

    fn level(&self) -> &'static str {
        if self.is_error { "error" } else { "warning" }
    }

    fn message(&self) -> String {
        self.lines.iter().map(|line| one_line(line)).join("\n")
    }

    fn file(&self) -> Option<(&str, usize, usize)> {
        let (file, line, column) = self.place.as_ref().filter(|(file, ..)| file != "<stdin>")?;
        Some((file.strip_prefix("./").unwrap_or(file), *line, *column))
    }
}

pub fn github(out: &mut dyn Write, notes: &[Note]) -> io::Result<()> {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    for note in notes {
        let place = note.file().map(|(file, line, column)| {
            format!(
                "file={},line={line},col={column},",
                data(&one_line(file))
                    .replace(':', "%3A")
                    .replace(',', "%2C")
            )
        });
        writeln!(
            out,
            "::{} {}title=berth {}::{}",
            note.level(),
            place.unwrap_or_default(),
            note.rule,
            data(&note.message())
        )?;
    }
    Ok(())
}

pub fn sarif(out: &mut dyn Write, notes: &[Note]) -> io::Result<()> {
    let result = |note: &Note| {
        // In SARIF, braces mark an argument, and brackets before a parenthesis make a link.
        let text = note
            .message()
            .replace('{', "{{")
            .replace('}', "}}")
            .replace("](", "] (");
        let locations = note.file().map(|(file, line, column)| {
            let uri = format!("{}{}", if file.starts_with('/') { "file://" } else { "" }, utf8_percent_encode(file, NOT_IN_PATHS));
            json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line, "startColumn": column}}})
        });
        json!({"ruleId": note.rule, "level": note.level(), "message": {"text": text}, "locations": locations.as_slice()})
    };
    let rules = RULES.map(|(id, text)| json!({"id": id, "shortDescription": {"text": text}}));
    let run = json!({
        "tool": {"driver": {"name": "berth", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": notes.iter().map(result).collect::<Value>(),
    });
    writeln!(
        out,
        "{:#}",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}
