//! What is wrong, where, and how to fix it.
//!
//! Denials, advice, lint and audit findings are all a [`Diagnostic`]. It stays
//! data until it is printed: code changes its fields, and never edits or
//! searches a finished sentence. `headline` joins the fields into the one line
//! that every output format starts from.

mod field_path;
mod headline;

use strum::IntoStaticStr;

pub use self::field_path::{FieldPath, Step};
use crate::text;

/// One problem with an object. `Display` gives its headline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    /// What is wrong, as a clause with no closing punctuation.
    pub message: String,
    /// The field at fault. The rules give it from the root of the pod, and
    /// [`Self::with_field_prefix`] moves it to the root of the workload.
    pub field: Option<FieldPath>,
    pub fix: Option<Fix>,
    /// A sentence that follows in the headline, such as the values that exist.
    pub detail: Option<String>,
    /// What berth or the scheduler does about it.
    pub consequence: Option<Consequence>,
    /// Sentences for the lines under the headline.
    pub notes: Vec<String>,
}

/// The kind of problem. Users see these names as SARIF's rule ids and as the
/// audit's `rules`, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    /// The workload could fit no node.
    Never,
    /// The workload fits no node now.
    Waits,
    /// berth cannot tell whether the workload fits.
    Unknown,
    /// A `berth/` annotation is broken.
    Annotation,
    /// The workload uses a placement that is reserved for other namespaces.
    Reserved,
    /// The workload can run, but not as its author hopes.
    Advice,
    /// A file is faulty or ambiguous.
    File,
    /// A running pod loses its node in a what-if.
    NodeGone,
    /// A running pod does not tolerate a taint of its node.
    Taint,
    /// A running pod's node no longer meets its selector or required affinity.
    NodeAffinity,
    /// A running pod breaks its required anti-affinity.
    AntiAffinity,
    /// A running pod prefers another node.
    Preference,
    /// A running pod's annotations were never applied.
    NotApplied,
    /// Running replicas are not spread as they ask to be.
    Spread,
    /// A pod has no node yet.
    Pending,
    /// A stored workload would be denied if it were applied now.
    Denied,
    /// A change to the nodes or the pools leaves a stored workload with no node.
    Stranded,
    /// A running pod takes more work to audit than the limit allows.
    Unchecked,
}

/// How much a problem matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// No rule is broken.
    Advisory,
    Warning,
    /// The object is denied or unreadable, or the pod cannot go on running.
    Error,
}

/// What to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// The name that was probably meant. It ends the headline.
    DidYouMean(String),
    /// A short clause that ends the headline, such as "use fewer terms".
    Inline(String),
    /// A whole sentence or a snippet to paste, for a line of its own.
    Line(String),
}

/// What follows from a problem. A long headline is cut before this part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Consequence {
    /// A clause about what happens next, such as "pods will wait".
    Expected(String),
    /// A clause that says why the object is not denied after all.
    NotDenied(String),
    /// An autoscaler of this name may add a node that berth cannot foresee.
    MayScaleUp(&'static str),
    /// cluster-autoscaler may add one in these groups, which have no node to go by.
    MayScaleUpGroups(String),
    /// Something may change the pod. `remedy` completes "to be sure, ...".
    MayChangePod { why: String, remedy: &'static str },
}

impl Diagnostic {
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(code, Severity::Error, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(code, Severity::Warning, message)
    }

    pub fn new(code: Code, severity: Severity, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            message: message.into(),
            field: None,
            fix: None,
            detail: None,
            consequence: None,
            notes: Vec::new(),
        }
    }

    pub fn at(mut self, field: FieldPath) -> Self {
        self.field = Some(field);
        self
    }

    pub fn with_fix(mut self, fix: impl Into<Option<Fix>>) -> Self {
        self.fix = fix.into();
        self
    }

    pub fn with_detail(mut self, sentence: impl Into<String>) -> Self {
        self.detail = Some(sentence.into());
        self
    }

    pub fn with_consequence(mut self, consequence: Consequence) -> Self {
        self.consequence = Some(consequence);
        self
    }

    pub fn with_note(mut self, sentence: impl Into<String>) -> Self {
        self.notes.push(sentence.into());
        self
    }

    /// Puts words in front of the message, such as "ignored: ".
    pub fn prefixed(mut self, words: &str) -> Self {
        self.message.insert_str(0, words);
        self
    }

    /// Removes the spelling suggestion. A name that a running pod uses is no typo.
    pub fn without_did_you_mean(mut self) -> Self {
        self.fix.take_if(|fix| matches!(fix, Fix::DidYouMean(_)));
        self
    }

    /// Removes a fix that needs a line. It would send the user to change what may not be wrong.
    pub fn without_fix_line(mut self) -> Self {
        self.fix.take_if(|fix| matches!(fix, Fix::Line(_)));
        self
    }

    /// Moves the field from the root of a pod to the root of the object that
    /// holds its template.
    pub fn with_field_prefix(mut self, template: &FieldPath) -> Self {
        self.field = self.field.map(|field| template.join(&field));
        self
    }

    /// The lines that go under the headline: a fix that needs one, and notes.
    pub fn further_lines(&self) -> impl Iterator<Item = &str> {
        let fix = match &self.fix {
            Some(Fix::Line(line)) => Some(line),
            Some(Fix::DidYouMean(_) | Fix::Inline(_)) | None => None,
        };
        fix.into_iter().chain(&self.notes).map(String::as_str)
    }
}

impl Code {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Fix {
    /// The candidate that `word` most likely misspells, if one is near.
    pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        text::nearest(word, candidates).map(|near| Self::DidYouMean(near.into()))
    }

    /// The nearest candidate if there is one, and otherwise a list of them all.
    pub fn choose<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> Self {
        Self::nearest(word, candidates.clone()).unwrap_or_else(|| {
            let choice: Vec<_> = candidates.into_iter().collect();
            Self::Inline(format!("use one of {}", choice.join(", ")))
        })
    }
}
