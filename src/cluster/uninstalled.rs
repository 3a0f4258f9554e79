//! Kinds whose API is not installed. berth looks for them seldom, and again before each denial that one could overturn.

use std::{collections::BTreeMap, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::backoff::with_jitter;
use crate::model::Kind;

const PERIOD: Duration = Duration::from_mins(2);
/// The API server holds back a custom resource for 2 s if its definition is younger than that. So a kind that was
/// absent a second ago has no object yet.
const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct AbsentKinds {
    /// When the last look for each began.
    looked: watch::Sender<BTreeMap<Kind, Instant>>,
    /// Someone waits for looks that began no earlier than this.
    wanted: watch::Sender<Option<Instant>>,
}

impl AbsentKinds {
    /// Returns once each has been found absent just now, or has been listed, or has its gap.
    pub async fn confirm(&self) {
        let since = Instant::now() - FRESH_FOR;
        let is_fresh =
            |looked: &BTreeMap<Kind, Instant>| looked.values().all(|began| *began >= since);
        if !is_fresh(&self.looked.borrow()) {
            self.wanted
                .send_modify(|wanted| *wanted = Some(since).max(*wanted));
            drop(self.looked.subscribe().wait_for(is_fresh).await);
        }
    }

    /// Records a look that found nothing, and returns when the next is due.
    pub async fn await_next_look(&self, kind: Kind, began: Instant) {
        self.looked
            .send_modify(|looked| _ = looked.insert(kind, began));
        let mut wanted = self.wanted.subscribe();
        drop(
            timeout(
                with_jitter(PERIOD),
                wanted.wait_for(|since| *since > Some(began)),
            )
            .await,
        );
    }

    pub fn forget(&self, kind: Kind) {
        self.looked
            .send_if_modified(|looked| looked.remove(&kind).is_some());
    }
}
