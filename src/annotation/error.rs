//! A fault within an annotation's value, and the diagnostic that it becomes.

use crate::diagnostic::{Code, Diagnostic, Fix};

/// What is wrong at one place in a value.
#[derive(Debug)]
pub struct ValueError {
    /// In bytes, from the start of the value.
    offset: usize,
    diagnostic: Diagnostic,
}

impl ValueError {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self {
            offset,
            diagnostic: Diagnostic::error(Code::Annotation, message),
        }
    }

    /// For a fault of the value as a whole.
    pub fn of_whole(diagnostic: Diagnostic) -> Self {
        Self {
            offset: 0,
            diagnostic,
        }
    }

    /// Adds a clause that says what to write instead.
    pub fn fix(self, clause: impl Into<String>) -> Self {
        self.with_fix(Fix::Inline(clause.into()))
    }

    pub fn with_fix(mut self, fix: Fix) -> Self {
        self.diagnostic.fix = Some(fix);
        self
    }

    /// The diagnostic, with `subject` and the position in `value` in front of it.
    pub fn locate(self, subject: &str, value: &str) -> Diagnostic {
        let prefix = format!("{subject}{}: ", position(value, self.offset));
        // Whatever the parser stumbled on, the real fault is then the template.
        if value.contains("{{") && value.contains("}}") {
            let fix = "render it first, as in \"helm template CHART | berth check -f -\"";
            return Diagnostic::error(Code::Annotation, "this is an unrendered template, {{ }}")
                .with_fix(Fix::Inline(fix.into()))
                .prefixed(&prefix);
        }
        self.diagnostic.prefixed(&prefix)
    }
}

/// Such as ", line 2, column 5". A value of one line needs no line number.
fn position(value: &str, offset: usize) -> String {
    if value.trim().is_empty() {
        return String::new();
    }
    let before = &value[..offset];
    let line_so_far = before.rsplit('\n').next().unwrap_or_default();
    let column = line_so_far.chars().count() + 1;
    if value.trim_end().contains('\n') {
        let line = before.matches('\n').count() + 1;
        format!(", line {line}, column {column}")
    } else {
        format!(", column {column}")
    }
}
