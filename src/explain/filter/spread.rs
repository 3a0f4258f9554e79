//! Wording for a topology spread constraint.

use super::{Wording, wording};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    explain::{Diagnosis, labels, never::CandidateNodes},
    index::{NodeId, NodeSet},
    model::{SpreadConstraint, label},
    scheduler::{
        Constraint, FilterPlugin, StuckMinimum,
        filter::spread::{self, SpreadViolation, SpreadViolationKind},
    },
    text,
};

impl Wording for SpreadViolation<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        if let Some(origin) = diagnosis
            .placement
            .origin_of_even_spread(&self.constraint.topology_key)
        {
            return origin.field();
        }
        FieldPath::of("spec.topologySpreadConstraints").index(self.index)
    }

    fn describe_requirement(&self) -> String {
        let key = &self.constraint.topology_key;
        match self.kind {
            SpreadViolationKind::MissingLabel => format!("a {key} label"),
            SpreadViolationKind::Skew => format!("room within maxSkew over {key}"),
        }
    }

    fn describe_failing_nodes(&self, diagnosis: &Diagnosis<'_>, _: &NodeSet) -> String {
        match self.kind {
            SpreadViolationKind::MissingLabel => format!("without {}", self.describe_requirement()),
            SpreadViolationKind::Skew => {
                let in_a_domain = diagnosis.in_a_domain(&self.constraint.topology_key);
                let max_skew = self.constraint.max_skew;
                let exceeds = format!("{in_a_domain} that would exceed maxSkew {max_skew}");
                match self.lasting_cause(diagnosis) {
                    Some((why, _)) => format!("{exceeds}, as {why}"),
                    None => exceeds,
                }
            }
        }
    }

    fn wait_fix(&self, diagnosis: &Diagnosis<'_>) -> Option<Fix> {
        self.lasting_cause(diagnosis)?.1
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        match self.kind {
            SpreadViolationKind::MissingLabel => Some(labels::missing_topology_key(
                diagnosis,
                candidates,
                &self.constraint.topology_key,
                "topology spread constraint",
            )),
            SpreadViolationKind::Skew => None,
        }
    }
}

impl SpreadViolation<'_> {
    /// What the skew is really due to, if the emptiest domain can never take a pod.
    fn lasting_cause(&self, diagnosis: &Diagnosis<'_>) -> Option<(String, Option<Fix>)> {
        let (fit, constraint) = (diagnosis.fit, self.constraint);
        let stuck = fit
            .stuck_minimum(constraint)
            .filter(|_| self.kind == SpreadViolationKind::Skew)?;
        let minimum = spread::fewest_peers(fit.context, constraint, &fit.counted_by(constraint));
        (stuck.peers() == minimum).then(|| describe_stuck_minimum(diagnosis, constraint, stuck))
    }
}

/// A clause that completes "the skew is too large, as ...", and the fix.
pub fn describe_stuck_minimum(
    diagnosis: &Diagnosis<'_>,
    constraint: &SpreadConstraint,
    stuck: StuckMinimum,
) -> (String, Option<Fix>) {
    let level = diagnosis
        .fit
        .context
        .config
        .level_name(&constraint.topology_key);
    let (why, fix) = match stuck {
        StuckMinimum::TooFewDomains(domains) => (
            format!(
                "minDomains is {} and it counts {}",
                constraint.min_domains,
                text::count(domains, level)
            ),
            format!("set minDomains: {domains}"),
        ),
        StuckMinimum::UnusableDomain { .. } if diagnosis.hides_node_details => {
            return (format!("it counts a {level} that it cannot use"), None);
        }
        StuckMinimum::UnusableDomain { node, .. } => {
            describe_unusable_domain(diagnosis, constraint, node)
        }
    };
    (why, Some(Fix::Inline(fix)))
}

fn describe_unusable_domain(
    diagnosis: &Diagnosis<'_>,
    constraint: &SpreadConstraint,
    node: NodeId,
) -> (String, String) {
    let fit = diagnosis.fit;
    let key = &constraint.topology_key;
    let stored = diagnosis.nodes().get(node);
    let name = text::clip(&stored.name, 45);
    let subject = match stored.labels.get(key) {
        Some(value) if key != label::HOSTNAME => format!(
            "{} {value}, whose node {name}",
            fit.context.config.level_name(key)
        ),
        _ => format!("node {name}, which"),
    };
    let mut rejections: Vec<_> = fit
        .rejections
        .iter()
        .filter(|rejection| rejection.permanent.contains(node))
        .collect();
    // A node that the pod does not select is no place for it, whatever its taints.
    rejections.sort_by_key(|rejection| rejection.constraint.plugin() != FilterPlugin::NodeAffinity);
    let (state, fix) = match rejections.first().map(|rejection| &rejection.constraint) {
        Some(Constraint::Taints(untolerated)) => (
            format!("has taint {}", untolerated.taint.key),
            "set nodeTaintsPolicy: Honor",
        ),
        Some(Constraint::NodeAffinity(mismatch)) => {
            (format!("lacks {mismatch}"), "set nodeAffinityPolicy: Honor")
        }
        Some(other) => (
            format!("lacks {}", wording(other).describe_requirement()),
            "select only nodes that it can use",
        ),
        None => (
            "is under ignoreNodes".into(),
            "select only nodes that it can use",
        ),
    };
    (format!("it counts {subject} {state}"), fix.into())
}
