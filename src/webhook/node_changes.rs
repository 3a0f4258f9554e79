//! The review of a change to a Node or a NodePool, and the count of the workloads that have no node.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
    time::Duration,
};

use serde_json::value::RawValue;

use super::{
    Webhook,
    admit::{ReviewResult, allowed},
    review::{AdmissionRequest, AdmissionResponse},
};
use crate::{
    annotation::{self, Annotation},
    cluster::{Tier, ViewRevision, decode},
    config::{Config, Mode, NodeChangeMode},
    diagnostic::{Consequence, Diagnostic},
    guard::{self, Change, Impact, NodeEdit, Survey},
    model::{Kind, Metadata, Name, Object, ObjectKey, ViewDetail},
    render::{admission, node_change},
    wire,
};

/// The pause between two counts. One takes a fifth of a second at most.
const COUNT_INTERVAL: Duration = Duration::from_secs(5);

/// What berth found out about a change, and what it does about it.
pub struct NodeChangeDecision {
    pub name: Name,
    change: Change,
    impact: Impact,
    /// Present if the change leaves a workload with no node.
    pub stranded: Option<Diagnostic>,
    is_enforced: bool,
    /// The state of the view that the decision rests on.
    pub revision: ViewRevision,
}

impl NodeChangeDecision {
    pub fn is_denied(&self) -> bool {
        self.is_enforced && self.stranded.is_some()
    }

    /// Turns a denial into a warning, for a reason that has come up since.
    pub fn withdraw(&mut self, why: &str) {
        if self.is_denied() {
            self.is_enforced = false;
            let consequence = Consequence::NotDenied(why.into());
            self.stranded = self
                .stranded
                .take()
                .map(|cause| cause.with_consequence(consequence));
        }
    }

    pub fn into_response(self) -> AdmissionResponse {
        let mut warnings = node_change::other_warnings(&self.change, &self.impact);
        let mut denial = None;
        match self.stranded {
            Some(cause) if self.is_enforced => {
                denial = Some(admission::denial(&node_change::with_override(
                    cause,
                    &self.change,
                )));
            }
            Some(cause) => warnings.insert(0, cause),
            None => {}
        }
        AdmissionResponse {
            denial,
            patch: None,
            warnings: admission::warnings(&warnings),
        }
    }
}

/// The kind of the object under review, if it is a Node or a NodePool.
pub fn kind_of(request: &AdmissionRequest<'_>) -> Option<Kind> {
    let mut kinds = [Kind::Node, Kind::NodePool].into_iter();
    kinds.find(|kind| kind.name() == request.kind.kind && kind.group() == request.kind.group)
}

impl Webhook {
    /// Fails open: what berth cannot read, it allows.
    pub(super) fn review_node_change(
        &self,
        kind: Kind,
        request: &AdmissionRequest<'_>,
        config: &Config,
        tier: Tier,
    ) -> ReviewResult {
        let username = request.username().unwrap_or_default();
        if config.node_changes == NodeChangeMode::Skip
            || config.is_node_controller(&username)
            || request.is_about_subresource()
        {
            return allowed(&[]);
        }
        let Some((metadata, change)) = read_change(kind, request) else {
            return allowed(&[]);
        };
        let annotated = metadata.annotations.get(Annotation::Fit.key());
        let own_mode = annotated.and_then(|name| annotation::mode_named(name).ok());
        if own_mode == Some(Mode::Skip) {
            return allowed(&[]);
        }
        // No list can name every controller that labels or taints nodes, but they all run as
        // ServiceAccounts. The one that changes a NodePool is a pipeline, whose owner sees a denial.
        let may_be_controller =
            kind == Kind::Node && username.starts_with("system:serviceaccount:");

        let revision = self.view.revision();
        let impact = self.evaluate(config, tier, |evaluator| guard::assess(evaluator, &change));
        ReviewResult::OfNodeChange(Box::new(NodeChangeDecision {
            name: metadata.name,
            stranded: node_change::stranded(&change, &impact),
            is_enforced: config.node_changes == NodeChangeMode::Enforce
                && own_mode != Some(Mode::Warn)
                && !may_be_controller,
            change,
            impact,
            revision,
        }))
    }

    /// Keeps the gauge of the workloads that are `never` current, for as long as the process runs.
    pub(super) fn keep_counting_workloads(&self) {
        loop {
            // The hook logs a panic, and the next count may well succeed.
            _ = catch_unwind(AssertUnwindSafe(|| self.count_workloads()));
            thread::sleep(COUNT_INTERVAL);
        }
    }

    fn count_workloads(&self) {
        let config = self.config.read().clone();
        let survey = match config.node_changes {
            NodeChangeMode::Skip => Survey::default(),
            NodeChangeMode::Warn | NodeChangeMode::Enforce => {
                self.evaluate(&config, Tier::Slow, guard::never_workloads)
            }
        };
        let mut by_namespace = BTreeMap::new();
        for workload in survey.found {
            *by_namespace.entry(workload.namespace).or_default() += 1;
        }
        self.metrics.workloads.set(by_namespace, survey.unchecked);
    }
}

/// The change, with the metadata that the object has after an update or before a deletion.
fn read_change(kind: Kind, request: &AdmissionRequest<'_>) -> Option<(Metadata, Change)> {
    let old = request.old_object?;
    let new = match request.operation.as_str() {
        "UPDATE" => Some(*request.object()?),
        "DELETE" => None,
        _ => return None,
    };
    let metadata = wire::metadata_of(new.unwrap_or(old).get()).ok()?;
    // The deletion was reviewed when it began, and nothing may hold up its end.
    if metadata.deleting {
        return None;
    }
    let key = ObjectKey::new(kind, "", metadata.name.clone());
    let read = |json: &RawValue| decode::entry(&key, json.get(), ViewDetail::Records).ok();
    let new = match new {
        Some(json) => Some(read(json)?.object),
        None => None,
    };
    let change = match (read(old)?.object?, new) {
        (Object::Node(old), Some(Some(Object::Node(new)))) => {
            Change::EditNode(Box::new(NodeEdit::new(*old, *new)))
        }
        (Object::Node(old), None) => Change::DeleteNode(old),
        (Object::Pool(old), Some(Some(Object::Pool(new)))) => Change::EditPool {
            old,
            new: Some(new),
        },
        (Object::Pool(old), Some(None)) => Change::EditPool { old, new: None },
        (Object::Pool(_), None) => Change::DeletePool {
            name: key.name.clone(),
            with_nodes: !request.orphans_dependents(),
        },
        _ => return None,
    };
    Some((metadata, change))
}
