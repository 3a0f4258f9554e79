//! From a review to its answer. A review may be tried several times, so only its conclusion is counted and logged.

use std::sync::Arc;

use http::StatusCode;

use super::{
    Webhook,
    limits::Refusal,
    metrics::{Objection, Outcome, Route},
    review::{Answer, Request},
};
use crate::{
    cluster::{self, Pace, Revision},
    config::Config,
    decide::{Action, Audience, Decision, Dropped, Evaluator, Verdict},
    diagnostic::Diagnostic,
    model::{Name, WorkloadKind},
    mutate::{Rewrite, patch},
    render::admission,
    text,
    wire::{self, DecodeError, PlacementFields},
    work::Limit,
};

/// A body this short cannot become much, whatever it holds.
const ONE_PASS_BYTES: usize = 32 << 10;

/// What berth has found, before anything is done about it.
pub struct Reviewed {
    uid: Name,
    kind: Name,
    namespace: Name,
    dry_run: bool,
    config: Arc<Config>,
    pub finding: Finding,
}

pub enum Finding {
    /// There is nothing to count or log.
    Answer(Answer),
    /// By `/mutate`, with the name of the pod or its controller.
    Refused(Name, Diagnostic),
    /// By `/validate`, with the workload's name and the view's revision.
    Decided(Name, Box<Decision>, Revision),
}

impl Reviewed {
    fn of<Object>(request: &Request<'_, Object>, config: Arc<Config>, finding: Finding) -> Self {
        let (uid, kind, namespace) = (
            request.uid.clone(),
            request.kind.kind.clone(),
            request.namespace().into(),
        );
        Self {
            uid,
            kind,
            namespace,
            dry_run: request.dry_run == Some(true),
            config,
            finding,
        }
    }

    pub fn has_verdict(&self) -> bool {
        matches!(&self.finding, Finding::Decided(_, decision, _) if decision.dropped != Some(Dropped::Verdict))
    }
}

impl Webhook {
    /// It changes nothing.
    pub fn review(&self, route: Route, body: &[u8], pace: Pace) -> Result<Reviewed, Refusal> {
        let config = self.config.read().clone();
        // A sound pod is read in the same pass as its review. Anything else takes a second, which tells what is wrong.
        if let Route::Mutate = route
            && body.len() <= ONE_PASS_BYTES
            && let Ok(mut request) = Request::decode(body)
        {
            let finding = mutate(&mut request, Ok, &config);
            return Ok(Reviewed::of(&request, config, finding));
        }
        let mut request: Request<'_> = Request::decode(body).map_err(|why| {
            Refusal(
                StatusCode::BAD_REQUEST,
                format!("the body is not an AdmissionReview: {why}"),
            )
        })?;
        let finding = match route {
            Route::Mutate => mutate(&mut request, |pod| wire::decode(pod.get()), &config),
            Route::Validate => self.validate(&mut request, &config, pace),
        };
        Ok(Reviewed::of(&request, config, finding))
    }

    /// Fails open: what berth cannot read, it allows.
    fn validate(&self, request: &mut Request<'_>, config: &Config, pace: Pace) -> Finding {
        let allowed = |warnings| {
            Finding::Answer(Answer {
                warnings,
                ..Answer::default()
            })
        };
        let Some(kind) = config.workload_kind(&request.kind.group, &request.kind.kind) else {
            return allowed(Vec::new());
        };
        // No update of a pod changes where it may go for the worse.
        let operations: &[_] = if kind == WorkloadKind::Pod {
            &["CREATE"]
        } else {
            &["CREATE", "UPDATE"]
        };
        let Some(object) = request.take_object(operations) else {
            return allowed(Vec::new());
        };
        let read = |json| wire::workload(kind.clone(), json, request.namespace());
        let read_both = || {
            (
                read(object.get()),
                request.old_object.map(|old| read(old.get())).transpose(),
            )
        };
        let workloads = match Limit::FULL.run(read_both) {
            Ok((Ok(Some(workload)), Ok(old))) => Some((workload, old.flatten())),
            Ok((Ok(None), _)) => return allowed(Vec::new()),
            Ok((Err(error), _) | (_, Err(error))) => {
                return allowed(vec![format!("fit not checked: {error}")]);
            }
            Err(_) => None,
        };
        let revision = self.view.revision();
        self.view.read(pace, |cluster| {
            let (now, audience) = (cluster::now(), Audience::Admission);
            let evaluator = Evaluator {
                cluster,
                config,
                now,
                audience,
                own_namespace: &self.own_namespace,
            };
            let (name, decision) = match &workloads {
                Some((workload, old)) => (
                    workload.display_name.clone(),
                    evaluator.decide(workload, old.as_ref()),
                ),
                None => (
                    Name::default(),
                    evaluator.unchecked(request.namespace(), None),
                ),
            };
            Finding::Decided(name, decision.into(), revision)
        })
    }

    pub fn conclude(&self, mut reviewed: Reviewed) -> (Outcome, Vec<u8>) {
        let answer =
            match std::mem::replace(&mut reviewed.finding, Finding::Answer(Answer::default())) {
                Finding::Answer(answer) => answer,
                Finding::Refused(name, broken) => {
                    self.record(Objection::Annotation, &reviewed, &name, &broken);
                    Answer {
                        denial: Some(admission::denial(&broken)),
                        ..Answer::default()
                    }
                }
                Finding::Decided(name, decision, _) => {
                    self.record_decision(&reviewed, &name, &decision);
                    Answer {
                        denial: admission::denial_of(&decision, &reviewed.config),
                        patch: None,
                        warnings: decision.warnings,
                    }
                }
            };
        (Outcome::of(&answer), answer.encode(&reviewed.uid))
    }

    fn record_decision(&self, reviewed: &Reviewed, name: &str, decision: &Decision) {
        self.metrics.count_verdict(decision.verdict, decision.mode);
        if let Some(dropped) = decision.dropped {
            self.metrics.count_dropped(dropped);
        }
        let Some(cause) = &decision.cause else { return };
        match (decision.action, decision.verdict) {
            (Action::Allow, _) if decision.dropped == Some(Dropped::Verdict) => {
                log("not checked", reviewed, name, cause);
            }
            (Action::Allow, _) => {}
            (Action::LetThrough, _) => self.record(Objection::LetThrough, reviewed, name, cause),
            (Action::Deny, Verdict::Unknown) => {
                self.record(Objection::Annotation, reviewed, name, cause)
            }
            (Action::Deny, _) => self.record(Objection::Fit, reviewed, name, cause),
        }
    }

    fn record(&self, objection: Objection, reviewed: &Reviewed, name: &str, cause: &Diagnostic) {
        self.metrics.count_objection(objection);
        log(
            if objection == Objection::LetThrough {
                "would be denied"
            } else {
                "denied"
            },
            reviewed,
            name,
            cause,
        );
    }
}

/// Fails closed: a pod must not run without the constraint that it asked for.
fn mutate<Pod>(
    request: &mut Request<'_, Pod>,
    decode: fn(Pod) -> Result<PlacementFields, DecodeError>,
    config: &Config,
) -> Finding {
    let is_pod =
        WorkloadKind::built_in(&request.kind.group, &request.kind.kind) == Some(WorkloadKind::Pod);
    let Some(pod) = request.take_object(&["CREATE"]).filter(|_| is_pod) else {
        return Finding::Answer(Answer::default());
    };
    let refuse =
        |message: String| Finding::Refused(Name::default(), Diagnostic::unconverted(message));
    let rewrite = || {
        let (metadata, affinity) =
            match decode(pod).and_then(|fields| fields.read(request.namespace())) {
                Ok(fields) => fields,
                Err(error) => return refuse(format!("berth cannot read this pod: {error}")),
            };
        match Rewrite::of_pod(&metadata, affinity.as_ref(), config) {
            Ok(Rewrite {
                placement,
                additions,
            }) => Finding::Answer(Answer {
                denial: None,
                patch: patch::render(additions, affinity.as_ref()),
                warnings: placement.warnings.iter().map(ToString::to_string).collect(),
            }),
            Err(broken) => Finding::Refused(
                metadata
                    .controller
                    .map_or(metadata.name, |owner| owner.name),
                broken,
            ),
        }
    };
    Limit::FULL.run(rewrite).unwrap_or_else(|_| {
        let fix = "shorten its affinity and labels, or remove its berth/ annotations";
        refuse(format!(
            "rewriting this pod takes more work than berth's limit allows; {fix}."
        ))
    })
}

fn log(event: &str, reviewed: &Reviewed, name: &str, cause: &Diagnostic) {
    tracing::info!(
        kind = &*text::clip(&reviewed.kind, 100),
        namespace = &*text::clip(&reviewed.namespace, 100),
        name = &*text::clip(name, 253),
        dry_run = reviewed.dry_run,
        cause = &*text::clip(&cause.message, 900),
        "{event}",
    );
}
