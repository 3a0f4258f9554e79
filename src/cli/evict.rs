//! `berth audit --evict`: carries out each eviction, and stops short rather than lose track of one.

use std::io;

use futures::FutureExt;
use tokio::{
    runtime::Runtime,
    signal::unix::{Signal, SignalKind, signal},
};

use crate::{
    audit::{Executor, Outcome},
    cluster::Evictions,
    model::PodRecord,
    render::print_warning,
};

pub struct Evictor<'a> {
    evictions: Evictions<'a>,
    runtime: &'a Runtime,
    emit_failure_events: bool,
    /// They are caught, so that the report of what was done is still printed.
    signals: [Signal; 2],
    stopped: Option<&'static str>,
}

impl<'a> Evictor<'a> {
    pub fn new(
        evictions: Evictions<'a>,
        runtime: &'a Runtime,
        emit_failure_events: bool,
    ) -> io::Result<Self> {
        let _within = runtime.enter();
        let signals = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ];
        Ok(Self {
            evictions,
            runtime,
            emit_failure_events,
            signals,
            stopped: None,
        })
    }

    async fn ask(&mut self, pod: &PodRecord, violation: &str) -> Outcome {
        // The runtime learns of a signal only while it runs.
        tokio::task::yield_now().await;
        if self
            .signals
            .iter_mut()
            .any(|signal| signal.recv().now_or_never().is_some())
        {
            self.stopped = Some("berth was told to stop.");
        }
        if let Some(why) = self.stopped {
            return Outcome::NotTried(why.into());
        }
        let (outcome, node) = (
            self.evictions.evict(pod).await,
            pod.node.as_deref().unwrap_or_default(),
        );
        let (r#type, reason, message) = match &outcome {
            _ if self.evictions.dry_run => return outcome,
            Outcome::Evicted => (
                "Normal",
                "Evicted",
                format!("berth evicted it from {node}: it {violation}."),
            ),
            Outcome::Refused(why) | Outcome::Failed(why) if self.emit_failure_events => (
                "Warning",
                "EvictionFailed",
                format!("berth could not evict it from {node}: {why}"),
            ),
            Outcome::Unknown(_) => {
                self.stopped = Some(
                    "an earlier eviction got no clear answer, so the plan may no longer hold.",
                );
                return outcome;
            }
            _ => return outcome,
        };
        if let Err(error) = self.evictions.record(pod, r#type, reason, &message).await {
            print_warning(format_args!(
                "no Event was recorded for pod {}/{}: {error}",
                pod.namespace(),
                pod.name
            ));
        }
        outcome
    }
}

impl Executor for Evictor<'_> {
    fn evict(&mut self, pod: &PodRecord, violation: &str) -> Outcome {
        self.runtime.block_on(self.ask(pod, violation))
    }

    fn spends_budgets(&self) -> bool {
        !self.evictions.dry_run
    }
}
