//! The annotations that berth knows.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{
    diagnostic::{Code, Diagnostic, FieldPath, Fix},
    text,
    wire::annotations::BERTH_PREFIX,
};

/// One `berth/` annotation. `Display` gives its key.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
pub enum Annotation {
    /// Preferred node affinity for topology levels, and required for other labels.
    #[strum(serialize = "berth/node-selector")]
    NodeSelector,
    /// Required node affinity.
    #[strum(serialize = "berth/require")]
    Require,
    /// Preferred node affinity.
    #[strum(serialize = "berth/prefer")]
    Prefer,
    /// Tolerations.
    #[strum(serialize = "berth/tolerate")]
    Tolerate,
    /// Pod affinity to other pods of the namespace.
    #[strum(serialize = "berth/near")]
    Near,
    /// Pod anti-affinity to other pods of the namespace.
    #[strum(serialize = "berth/avoid")]
    Avoid,
    /// Pod anti-affinity or a topology spread constraint over the pod's peers, for each level.
    #[strum(serialize = "berth/spread")]
    Spread,
    /// The labels that tell which pods are the peers.
    #[strum(serialize = "berth/spread-by")]
    SpreadBy,
    /// The rules of a named placement. As a label, it works on a namespace too.
    #[strum(serialize = "berth/placement")]
    Placement,
    /// The mode, which says what is denied. As a label, it works on a namespace too.
    #[strum(serialize = "berth/fit")]
    Fit,
}

impl Annotation {
    pub fn key(self) -> &'static str {
        self.into()
    }

    /// Where it is written, from the root of the pod.
    pub fn field(self) -> FieldPath {
        FieldPath::annotation(self.key())
    }

    /// An error at this annotation. `message` names the annotation itself.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::Annotation, message).at(self.field())
    }

    /// The error for a key that has berth's prefix, and is none of these.
    pub(super) fn unknown(key: &str) -> Diagnostic {
        // The shared prefix would make any two keys look alike.
        let names = Self::VARIANTS
            .iter()
            .map(|known| without_prefix(known.key()));
        let fix = match Fix::choose(without_prefix(key), names) {
            Fix::DidYouMean(name) => Fix::DidYouMean(format!("{BERTH_PREFIX}{name}")),
            whole_choice => whole_choice,
        };
        let message = format!("unknown annotation {}", text::clip(key, 80));
        Diagnostic::error(Code::Annotation, message)
            .with_fix(fix)
            .at(FieldPath::annotation(key))
    }
}

fn without_prefix(key: &str) -> &str {
    key.strip_prefix(BERTH_PREFIX).unwrap_or(key)
}
