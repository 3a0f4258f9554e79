//! Denials and warnings, as kubectl and events will show them.

use std::fmt::Write;

use crate::{
    config::Config,
    decide::{Decision, Verdict},
    diagnostic::Diagnostic,
    text::{WARNING_LENGTH, clip, one_line},
};

/// The API server passes on 4,096 characters of warnings in all.
const WARNINGS: usize = 16;
const LINE_LENGTH: usize = 900;

pub fn denial(cause: &Diagnostic) -> String {
    let from = cause.field.iter().map(|field| format!("From: {field}"));
    let mut text = clip(&one_line(&cause.message), LINE_LENGTH).into_owned();
    for line in cause.notes.iter().cloned().chain(from) {
        let _ = write!(text, "\n  {}", clip(&one_line(&line), LINE_LENGTH));
    }
    text
}

pub fn denial_of(decision: &Decision, config: &Config) -> Option<String> {
    let mut text = denial(decision.cause.as_ref().filter(|_| decision.is_denied())?);
    text.push_str(match decision.verdict {
        Verdict::Never | Verdict::Waits if !config.pods_may_weaken_fit => {
            "\n  Details: berth check -f FILE"
        }
        Verdict::Never => {
            "\n  If these nodes are coming, set berth/fit: warn. Details: berth check -f FILE"
        }
        Verdict::Waits => {
            "\n  To let it wait, set berth/fit: enforce. Details: berth check -f FILE"
        }
        Verdict::Fits | Verdict::Unknown => "",
    });
    Some(text)
}

/// The API server drops a warning that has a control character.
pub fn warnings(warnings: &[String]) -> Vec<String> {
    warnings
        .iter()
        .take(WARNINGS)
        .map(|warning| clip(&one_line(warning), WARNING_LENGTH).into_owned())
        .collect()
}
