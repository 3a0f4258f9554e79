//! From an AdmissionReview to its response, in two steps.
//!
//! [`Webhook::review`] evaluates the object and has no side effects, because a
//! costly review is tried several times, under growing limits.
//! [`Webhook::conclude`] runs once: it counts, logs and encodes the result.

use std::sync::{Arc, OnceLock};

use http::StatusCode;

use super::{
    Webhook,
    dry_run::DryRunRequest,
    limits::{HttpError, SMALL_BODY_BYTES},
    metrics::{DenialCause, RequestOutcome, Route},
    mutation::mutate,
    namespaces::{self, NamespacePlacement},
    node_changes::{self, NodeChangeDecision},
    review::{AdmissionRequest, AdmissionResponse},
    scaling,
};
use crate::{
    cluster::{self, Tier, ViewRevision},
    config::Config,
    decide::{Action, Audience, Decision, Dropped, Evaluator, Outcome},
    diagnostic::{Code, Diagnostic, FieldPath},
    model::{Kind, Name, Pod, Workload, WorkloadKind},
    render::admission,
    text,
    wire::{self, DecodeError},
    work::{Exceeded, Limit},
};

/// A body this short cannot take much memory once parsed, whatever it holds.
const MAX_ONE_PASS_BYTES: usize = 32 << 10;

/// A review that has been evaluated, and is yet to be counted, logged and answered.
pub struct Reviewed {
    request: RequestInfo,
    config: Arc<Config>,
    /// What the result takes the namespace's placement to be.
    pub placement: NamespacePlacement,
    pub result: ReviewResult,
}

/// The API server's answers to what an earlier evaluation of the same review called for.
#[derive(Default)]
pub struct Fetched {
    /// With the path of the template that it was made from.
    pub dry_run_pod: OnceLock<(FieldPath, Pod)>,
    pub namespace_placement: OnceLock<Option<Name>>,
}

/// What the response and the log need to know of the request.
#[derive(Clone)]
struct RequestInfo {
    uid: Name,
    kind: Name,
    namespace: Name,
    dry_run: bool,
    is_own_dry_run: bool,
}

/// What evaluating a review has found.
pub enum ReviewResult {
    /// There is nothing to count or log.
    Allowed(AdmissionResponse),
    /// `/validate` has answered for a Namespace.
    OfNamespace(AdmissionResponse),
    /// `/validate` has decided on a change to a Node or a NodePool.
    OfNodeChange(Box<NodeChangeDecision>),
    /// `/mutate` cannot apply the annotations.
    RewriteFailed {
        /// The name of the pod's controller, else of the pod.
        name: Name,
        cause: Diagnostic,
    },
    /// `/validate` has decided on a workload.
    Decided {
        name: Name,
        decision: Box<Decision>,
        /// The state of the view that the decision rests on.
        revision: ViewRevision,
        /// Present if a dry run is to be made before the decision stands.
        dry_run: Option<Box<DryRunRequest>>,
    },
}

impl Reviewed {
    fn new<Object>(
        request: &AdmissionRequest<'_, Object>,
        config: Arc<Config>,
        placement: NamespacePlacement,
        result: ReviewResult,
    ) -> Self {
        let request = RequestInfo {
            uid: request.uid.clone(),
            kind: request.kind.kind.clone(),
            namespace: request.namespace().into(),
            dry_run: request.dry_run == Some(true),
            is_own_dry_run: request.is_own_dry_run(),
        };
        Self {
            request,
            config,
            placement,
            result,
        }
    }

    pub fn namespace(&self) -> &str {
        &self.request.namespace
    }

    /// Whether the result would be wrong if the view lags behind the namespace's label.
    pub fn needs_current_namespace(&self) -> bool {
        if let ReviewResult::Decided { decision, .. } = &self.result {
            !self.config.placements.is_empty() && decision.needs_current_view()
        } else {
            self.placement.is_doubtful
        }
    }

    /// Turns a denial for fit into a warning, for a reason that has come up since.
    pub fn withdraw_denial(&mut self, why: &str) {
        match &mut self.result {
            ReviewResult::Decided { decision, .. } => decision.withdraw(why),
            ReviewResult::OfNodeChange(decision) => decision.withdraw(why),
            ReviewResult::Allowed(_)
            | ReviewResult::OfNamespace(_)
            | ReviewResult::RewriteFailed { .. } => {}
        }
    }

    /// Whether `/validate` reached a verdict before the limit on work.
    pub fn has_verdict(&self) -> bool {
        match &self.result {
            ReviewResult::Decided { decision, .. } => decision.dropped != Some(Dropped::Verdict),
            ReviewResult::Allowed(_)
            | ReviewResult::OfNamespace(_)
            | ReviewResult::OfNodeChange(_)
            | ReviewResult::RewriteFailed { .. } => false,
        }
    }
}

impl Webhook {
    /// Evaluates one review. Fails if the body is not an AdmissionReview.
    pub fn review(
        &self,
        route: Route,
        body: &[u8],
        fetched: &Fetched,
        tier: Tier,
    ) -> Result<Reviewed, HttpError> {
        let config = self.config.read().clone();
        let placement_of = |namespace: &str| match fetched.namespace_placement.get() {
            Some(name) => NamespacePlacement {
                name: name.clone(),
                is_doubtful: false,
            },
            None => self.placement_in_view(route, namespace, &config),
        };
        // A small, valid pod is decoded in the same pass as its review. Anything
        // else takes a second pass, which can tell which of the two is at fault.
        if !matches!(route, Route::Validate)
            && body.len() <= MAX_ONE_PASS_BYTES
            && let Ok(mut request) = AdmissionRequest::decode(body)
        {
            let placement = placement_of(request.namespace());
            let result = mutate(route, &mut request, Ok, &placement, &config);
            return Ok(Reviewed::new(&request, config, placement, result));
        }
        let mut request: AdmissionRequest<'_> = AdmissionRequest::decode(body).map_err(|why| {
            let message = format!("the body is not an AdmissionReview: {why}");
            HttpError(StatusCode::BAD_REQUEST, message)
        })?;
        let placement = placement_of(request.namespace());
        let result = match route {
            Route::Mutate | Route::MutatePlaced | Route::MutateLate => mutate(
                route,
                &mut request,
                |pod| wire::decode(pod.get()),
                &placement,
                &config,
            ),
            Route::Validate => {
                self.validate(&mut request, fetched.dry_run_pod.get(), &config, tier)
            }
        };
        Ok(Reviewed::new(&request, config, placement, result))
    }

    /// Counts and logs the result, and gives the body of the response.
    pub fn conclude(&self, reviewed: Reviewed) -> (RequestOutcome, Vec<u8>) {
        let request = &reviewed.request;
        let response = match reviewed.result {
            ReviewResult::Allowed(response) => response,
            ReviewResult::OfNamespace(response) => {
                if response.denial.is_some() {
                    self.metrics.count_denial(DenialCause::Annotation);
                }
                response
            }
            ReviewResult::OfNodeChange(decision) => {
                self.record_node_change(request, &decision);
                decision.into_response()
            }
            ReviewResult::RewriteFailed { name, cause } => {
                if !request.is_own_dry_run {
                    self.metrics.count_denial(DenialCause::Annotation);
                    log("denied", request, &name, &cause);
                }
                AdmissionResponse {
                    denial: Some(admission::denial(&cause)),
                    ..AdmissionResponse::default()
                }
            }
            ReviewResult::Decided { name, decision, .. } => {
                self.record_decision(request, &name, &decision);
                AdmissionResponse {
                    denial: admission::denial_of(&decision, &reviewed.config),
                    patch: None,
                    warnings: admission::warnings_of(&decision),
                }
            }
        };
        (RequestOutcome::of(&response), response.encode(&request.uid))
    }

    /// Fails open: what berth cannot read, it allows.
    fn validate(
        &self,
        request: &mut AdmissionRequest<'_>,
        dry_run_pod: Option<&(FieldPath, Pod)>,
        config: &Config,
        tier: Tier,
    ) -> ReviewResult {
        // Whoever made the dry run will judge the pod, and needs it back for that.
        if request.is_own_dry_run() {
            return allowed(&[]);
        }
        if request.kind.kind == Kind::Namespace.name() && request.kind.group.is_empty() {
            let response = Limit::FULL.run(|| namespaces::review(request, config));
            return ReviewResult::OfNamespace(response.unwrap_or_default());
        }
        if let Some(kind) = node_changes::kind_of(request) {
            return self.review_node_change(kind, request, config, tier);
        }
        let Some(kind) = config.workload_kind(&request.kind.group, &request.kind.kind) else {
            let warning = scaling::requested(request, config).and_then(|(target, scaler)| {
                let namespace = request.namespace().into();
                self.evaluate(config, tier, |evaluator| {
                    evaluator.advise_on_scaling(&namespace, &target, scaler)
                })
            });
            return allowed(warning.as_slice());
        };
        // No update of a pod can narrow where it may go.
        let operations: &[_] = if kind == WorkloadKind::Pod {
            &["CREATE"]
        } else {
            &["CREATE", "UPDATE"]
        };
        let Some(object) = request.take_object(operations) else {
            return allowed(&[]);
        };
        let submitted = match Limit::FULL
            .run(|| Submitted::decode(&kind, object.get(), dry_run_pod, request))
        {
            Ok(Ok(submitted)) => Ok(submitted),
            Ok(Err(error)) => {
                let message = format!("fit not checked: {error}");
                return allowed(&[Diagnostic::warning(Code::Unknown, message)]);
            }
            Err(Exceeded) => Err(Exceeded),
        };

        let revision = self.view.revision();
        let decided = self.evaluate(config, tier, |evaluator| match &submitted {
            Ok(Submitted { templates, old }) => evaluator.decide_object(templates, old),
            Err(Exceeded) => Some((0, evaluator.over_limit_decision(request.namespace(), None))),
        });
        let Some((position, decision)) = decided else {
            return allowed(&[]);
        };
        let workload = submitted
            .ok()
            .map(|mut submitted| submitted.templates.swap_remove(position));
        let name = workload
            .as_ref()
            .map(|workload| workload.display_name.clone());
        let needs_dry_run =
            config.dry_run_pods && decision.wants_dry_run && object.get().len() <= SMALL_BODY_BYTES;
        let dry_run = workload.filter(|_| needs_dry_run).map(|workload| {
            let json = object.get().into();
            Box::new(DryRunRequest { workload, json })
        });
        ReviewResult::Decided {
            name: name.unwrap_or_default(),
            decision: Box::new(decision),
            revision,
            dry_run,
        }
    }

    /// Lets `ask` put questions about the current view.
    pub(super) fn evaluate<T>(
        &self,
        config: &Config,
        tier: Tier,
        ask: impl FnOnce(Evaluator<'_>) -> T,
    ) -> T {
        self.view.read(tier, |cluster| {
            ask(Evaluator {
                cluster,
                config,
                now: cluster::now(),
                audience: Audience::Admission,
                own_namespace: &self.own_namespace,
            })
        })
    }

    fn record_node_change(&self, request: &RequestInfo, decision: &NodeChangeDecision) {
        let Some(cause) = &decision.stranded else {
            return;
        };
        let request = &RequestInfo {
            namespace: Name::default(),
            ..request.clone()
        };
        if decision.is_denied() {
            self.metrics.count_denial(DenialCause::Stranded);
            log("denied", request, &decision.name, cause);
        } else {
            log("strands workloads", request, &decision.name, cause);
        }
    }

    fn record_decision(&self, request: &RequestInfo, name: &str, decision: &Decision) {
        self.metrics
            .count_verdict(decision.verdict(), decision.mode);
        if let Some(dropped) = decision.dropped {
            self.metrics.count_dropped(dropped);
        }
        if let Some(advice) = decision
            .advice
            .iter()
            .find(|advice| advice.code == Code::NotApplied)
        {
            self.metrics.count_not_applied();
            log("not applied", request, name, advice);
        }
        let Some(cause) = &decision.cause else {
            return;
        };
        match decision.action {
            Action::Allow if decision.dropped == Some(Dropped::Verdict) => {
                log("not checked", request, name, cause);
            }
            Action::Allow => {}
            Action::WouldDeny => {
                self.metrics.count_would_deny();
                log("would be denied", request, name, cause);
            }
            Action::Deny => {
                self.metrics.count_denial(match decision.outcome {
                    Outcome::BrokenAnnotation => DenialCause::Annotation,
                    Outcome::Verdict(_) if decision.is_about_reservation() => DenialCause::Reserved,
                    Outcome::Verdict(_) => DenialCause::Fit,
                });
                log("denied", request, name, cause);
            }
        }
    }
}

/// The templates of the object in a review, and on an update those of the stored one.
struct Submitted {
    templates: Vec<Workload>,
    old: Vec<Workload>,
}

impl Submitted {
    fn decode(
        kind: &WorkloadKind,
        json: &str,
        dry_run_pod: Option<&(FieldPath, Pod)>,
        request: &AdmissionRequest<'_>,
    ) -> Result<Self, DecodeError> {
        let namespace = request.namespace();
        let mut templates = wire::workloads(kind.clone(), json, namespace)?;
        if let Some((path, pod)) = dry_run_pod
            && let Some(template) = templates
                .iter_mut()
                .find(|template| template.template_path() == *path)
        {
            template.dry_run_pod = Some(Box::new(pod.clone()));
        }
        let old = match request.old_object {
            Some(old) => wire::workloads(kind.clone(), old.get(), namespace)?,
            None => Vec::new(),
        };
        Ok(Self { templates, old })
    }
}

pub fn allowed(warnings: &[Diagnostic]) -> ReviewResult {
    ReviewResult::Allowed(AdmissionResponse {
        warnings: admission::warnings(warnings),
        ..AdmissionResponse::default()
    })
}

fn log(event: &str, request: &RequestInfo, name: &str, cause: &Diagnostic) {
    tracing::info!(
        kind = &*text::clip(&request.kind, 100),
        namespace = &*text::clip(&request.namespace, 100),
        name = &*text::clip(name, 253),
        dry_run = request.dry_run,
        cause = &*text::clip(&cause.to_string(), 900),
        "{event}",
    );
}
