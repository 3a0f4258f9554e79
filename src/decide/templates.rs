//! One decision for an object with several pod templates, since a review has one answer.

use super::{Action, Decision, Evaluator, Outcome, Verdict};
use crate::{model::Workload, work::Limit};

impl Evaluator<'_> {
    /// Whether to admit the object that has these templates. `old` has those of the stored object.
    ///
    /// The decision is that of the worst template, whose position is returned too. What there is to
    /// say of the others is in its advice. It is `None` for an object with no template.
    pub fn decide_object(
        &self,
        templates: &[Workload],
        old: &[Workload],
    ) -> Option<(usize, Decision)> {
        let decide = |template| {
            let mut decision = self.decide(template, stored_counterpart(template, old));
            name_template(&mut decision, template);
            decision
        };
        if let [only] = templates {
            return Some((0, decide(only)));
        }

        // The templates share one limit on work.
        let namespace = &templates.first()?.metadata.namespace;
        let mut decisions = Vec::new();
        let finished = Limit::FULL.run(|| {
            for template in templates {
                decisions.push(decide(template));
            }
        });
        if finished.is_err() && decisions.len() < templates.len() {
            decisions.push(self.over_limit_decision(namespace, None));
        }

        let worst = (0..decisions.len())
            .rev()
            .max_by_key(|index| gravity(&decisions[*index]))?;
        let mut decision = decisions.remove(worst);
        for other in decisions {
            decision.dropped = decision.dropped.or(other.dropped);
            decision.advice.extend(other.reported_cause().cloned());
            decision.advice.extend(other.advice);
        }
        Some((worst, decision))
    }
}

/// An update may reorder a list, so a template's place is the last thing to go by.
fn stored_counterpart<'a>(new: &Workload, old: &'a [Workload]) -> Option<&'a Workload> {
    let Some(template) = &new.custom_template else {
        return old.first();
    };
    let is_at_same_place = |old: &&Workload| {
        old.custom_template
            .as_ref()
            .is_some_and(|old| match &template.name {
                Some(_) => old.name == template.name,
                None => old.path == template.path,
            })
    };
    let unchanged = old.iter().find(|old| old.template == new.template);
    unchanged.or_else(|| old.iter().find(is_at_same_place))
}

fn name_template(decision: &mut Decision, workload: &Workload) {
    let Some(template) = workload.template_to_name() else {
        return;
    };
    let prefix = format!("{template}: ");
    decision.cause = decision.cause.take().map(|cause| cause.prefixed(&prefix));
    for warning in &mut decision.advice {
        warning.message.insert_str(0, &prefix);
    }
}

/// A denial for an annotation comes before one for fit, which may yet be withdrawn.
fn gravity(decision: &Decision) -> impl Ord {
    let verdict = match decision.outcome {
        Outcome::Verdict(Verdict::Fits) => 0,
        Outcome::Verdict(Verdict::Unknown) => 1,
        Outcome::Verdict(Verdict::Waits) => 2,
        Outcome::Verdict(Verdict::Never) => 3,
        Outcome::BrokenAnnotation => 4,
    };
    (
        decision.is_denied(),
        decision.action == Action::WouldDeny,
        verdict,
    )
}
