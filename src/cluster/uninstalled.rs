//! The optional kinds whose CRD is not installed, such as NodePool without Karpenter.
//!
//! Such a kind cannot be watched, so its watcher polls for it, but seldom. An autoscaler that was
//! installed a moment ago could overturn a denial, so a review can ask for a check at once.

use std::{collections::BTreeMap, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::backoff::with_jitter;
use crate::model::Kind;

const POLL_INTERVAL: Duration = Duration::from_mins(2);
/// The API server delays the creation of a custom resource by 2 s while its CRD is new. So a kind
/// that was not installed a second ago has no object yet.
const CHECK_VALID_FOR: Duration = Duration::from_secs(1);

/// Where reviews ask for a check, and where watchers report one.
#[derive(Default)]
pub struct UninstalledKinds {
    /// For each kind that is not installed, when its last check began.
    last_checks: watch::Sender<BTreeMap<Kind, Instant>>,
    /// A review is waiting for checks that began no earlier than this.
    requested_since: watch::Sender<Option<Instant>>,
}

impl UninstalledKinds {
    /// For a review. Returns once each kind has a recent check, or has been removed.
    pub async fn recheck(&self) {
        let since = Instant::now() - CHECK_VALID_FOR;
        if all_checked_since(&self.last_checks.borrow(), since) {
            return;
        }
        self.requested_since
            .send_modify(|requested| *requested = Some(since).max(*requested));
        let mut last_checks = self.last_checks.subscribe();
        // Waiting fails only if the sender is dropped, and `self` owns the sender.
        _ = last_checks
            .wait_for(|checks| all_checked_since(checks, since))
            .await;
    }

    /// For a watcher. Records that `kind` was not installed at `checked_at`, and returns when the
    /// poll interval is over or a review asks for a newer check.
    pub async fn wait_for_next_check(&self, kind: Kind, checked_at: Instant) {
        self.last_checks.send_modify(|checks| {
            checks.insert(kind, checked_at);
        });
        let mut requested_since = self.requested_since.subscribe();
        let requested = requested_since.wait_for(|since| *since > Some(checked_at));
        _ = timeout(with_jitter(POLL_INTERVAL), requested).await;
    }

    /// For a watcher whose kind has been listed or has a sync error. Reviews stop waiting for it.
    pub fn remove(&self, kind: Kind) {
        self.last_checks
            .send_if_modified(|checks| checks.remove(&kind).is_some());
    }
}

fn all_checked_since(checks: &BTreeMap<Kind, Instant>, since: Instant) -> bool {
    checks.values().all(|checked_at| *checked_at >= since)
}
