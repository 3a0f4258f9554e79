//! When berth cannot tell. A denied pod never becomes Pending, so doubt must never end in a denial.

use super::{Evaluation, verdict::Finding};
use crate::{
    config::Mode,
    index::SyncError,
    model::{Kind, ObjectKey},
    text,
};

pub struct Uncertainty {
    pub why: String,
    /// So a diagnosis about them is still worth giving.
    pub nodes_are_known: bool,
}

impl Evaluation<'_> {
    pub(super) fn doubt(&self, finding: &Finding) -> Option<Uncertainty> {
        let (cluster, fits) = (self.evaluator.cluster, matches!(finding, Finding::Fits));
        if let Some((kind, gap)) = cluster.sync_errors().find(|(kind, _)| {
            if fits {
                self.could_spoil_a_fit(*kind)
            } else {
                kind.bears_on_verdicts()
            }
        }) {
            return Some(Uncertainty {
                why: self.describe(kind, gap),
                nodes_are_known: kind != Kind::Node,
            });
        }
        if self.fit.offered.is_empty() && self.pools.is_empty() {
            return Some(Uncertainty {
                why: "the cluster has no nodes and no known pools".into(),
                nodes_are_known: false,
            });
        }
        let why = self
            .about_the_pod(fits)
            .or_else(|| self.about_truncated_pods(finding))
            .or_else(|| {
                let key = cluster
                    .unreadable()
                    .find(|key| !fits && self.could_mend(key))?;
                let name = if self.diagnosis().may_name(&key.namespace) {
                    &key.name
                } else {
                    "of another namespace"
                };
                Some(format!("{} {name} could not be read", key.kind.name()))
            })?;
        Some(Uncertainty {
            why,
            nodes_are_known: true,
        })
    }

    fn about_the_pod(&self, fits: bool) -> Option<String> {
        let (context, objects) = (self.fit.context, &self.evaluator.cluster.objects);
        let (spec, is_scheduled) = (&context.pod.spec, !context.bypasses_scheduler());
        if let Some(other) = spec
            .scheduler_name
            .as_ref()
            .filter(|name| is_scheduled && !context.config.schedules_as_default(name))
        {
            Some(format!(
                "berth does not know the rules of scheduler {}",
                text::quoted(other)
            ))
        } else if spec.gated {
            Some("the pod has a scheduling gate, and may change before it is lifted".into())
        } else if spec.in_gang && fits {
            Some("the pod is placed with its group or not at all".into())
        } else if spec.claims_devices && fits {
            Some("its resource claims decide, and berth does not allocate devices".into())
        } else if fits {
            None
        } else if let Some(class) = self.missing_runtime_class() {
            Some(format!(
                "RuntimeClass {} does not exist yet, and may add tolerations",
                text::quoted(class)
            ))
        } else {
            let resource = context
                .requests
                .keys()
                .find(|resource| objects.has_device_class_for(resource))?;
            Some(format!(
                "a DeviceClass provides {resource}, and berth does not allocate devices"
            ))
        }
    }

    /// No pod makes a node unsuitable for good, so `never` is not in doubt.
    fn about_truncated_pods(&self, finding: &Finding) -> Option<String> {
        let other = match finding {
            Finding::Fits => self.fit.truncated_obstacle(),
            Finding::Waits(..) => self.fit.truncated_peer(),
            Finding::Never(_) | Finding::Unknown(_) => None,
        };
        Some(format!(
            "{} is too large for berth to keep whole",
            self.diagnosis().who([other?])
        ))
    }

    pub(super) fn missing_runtime_class(&self) -> Option<&str> {
        let class = self.effective.pod.spec.runtime_class.as_deref()?;
        (!self.effective.is_admitted
            && self
                .evaluator
                .cluster
                .objects
                .runtime_class(class)
                .is_none())
        .then_some(class)
    }

    fn could_spoil_a_fit(&self, kind: Kind) -> bool {
        matches!(kind, Kind::Node | Kind::Pod)
            || kind.is_storage() && self.workload.depends_on(kind)
    }

    /// Whether an object that could not be read might be what lets the pod run.
    fn could_mend(&self, key: &ObjectKey) -> bool {
        let pod = &self.effective.pod;
        let is_near = key.namespace.is_empty() || key.namespace == pod.metadata.namespace;
        match key.kind {
            Kind::Pod | Kind::PriorityClass => {
                self.mode().0 == Mode::Strict && !self.fit.possible.is_empty()
            }
            Kind::Namespace => key.name == pod.metadata.namespace,
            Kind::LimitRange => is_near,
            Kind::RuntimeClass => Some(&key.name) == pod.spec.runtime_class.as_ref(),
            kind if kind.is_storage() => {
                self.workload.depends_on(kind) && (is_near || kind != Kind::Claim)
            }
            kind => kind.bears_on_verdicts(),
        }
    }

    fn describe(&self, kind: Kind, gap: SyncError) -> String {
        let resource = kind.resource();
        match gap {
            SyncError::NotListedYet => format!("berth has not yet listed the {resource}"),
            SyncError::Forbidden => format!("berth is forbidden to list or watch {resource}"),
            SyncError::ListFailed => format!("berth could not list the {resource}"),
            SyncError::StaleSince(since) => {
                let seconds = usize::try_from(self.evaluator.now - since).unwrap_or(0);
                let age = if seconds < 120 {
                    text::count(seconds, "second")
                } else {
                    text::count(seconds / 60, "minute")
                };
                format!(
                    "the watch is cut off, and {} data is {age} old",
                    kind.name().to_lowercase()
                )
            }
        }
    }
}
