//! When berth cannot tell. A denied pod never becomes Pending, so doubt must never end in a denial.

use super::Judge;
use crate::{fit::Fit, index::Gap, model::Kind, text};

impl Judge<'_> {
    pub(super) fn doubt(&self, fit: &Fit<'_>) -> Option<String> {
        let spec = &fit.question.pod.spec;
        if let Some((kind, gap)) = self.cluster.gaps().next() {
            return Some(self.describe(kind, gap));
        }
        if let Some(scheduler) = spec.scheduler_name.as_ref().filter(|name| !self.config.schedules_as_default(name)) {
            return Some(format!("berth does not know the rules of scheduler {}", text::quoted(scheduler)));
        }
        if spec.gated {
            return Some("the pod has a scheduling gate, and may change before it is lifted".into());
        }
        if let Some(key) = self.cluster.unreadable().next().filter(|_| fit.feasible.is_empty()) {
            return Some(format!("{} {} could not be read", key.kind.name(), key.name));
        }
        fit.offered.is_empty().then(|| "the cluster has no nodes".into())
    }

    fn describe(&self, kind: Kind, gap: Gap) -> String {
        let resource = kind.resource();
        match gap {
            Gap::NotListedYet => format!("berth has not yet listed the {resource}"),
            Gap::Forbidden => format!("berth is not allowed to list and watch {resource}"),
            Gap::ListFailed => format!("berth could not list the {resource}"),
            Gap::StaleSince(since) => {
                let seconds = usize::try_from(self.now - since).unwrap_or(0);
                let age =
                    if seconds < 120 { text::count(seconds, "second") } else { text::count(seconds / 60, "minute") };
                format!("{} data is {age} old", kind.name().to_lowercase())
            }
        }
    }
}
