//! Carries out the evictions of `berth audit --evict` on the live cluster. It
//! stops evicting rather than lose track of what happened to a pod.

use anyhow::bail;
use futures::FutureExt;
use tokio::{
    runtime::Runtime,
    signal::unix::{Signal, SignalKind, signal},
};

use super::ClusterSource;
use crate::{
    audit::{EvictionExecutor, EvictionOutcome, join_violations, policy::DeschedulerPolicy},
    cluster::Evictions,
    diagnostic::Diagnostic,
    model::PodRecord,
    render::print_warning,
};

const INTERRUPTED: &str = "berth was told to stop.";
const LOST_TRACK: &str = "an earlier eviction got no clear answer, so the plan may no longer hold.";

/// Evicts pods through the Eviction API, and records an Event on each.
pub struct ApiEvictor<'a> {
    evictions: Evictions<'a>,
    runtime: &'a Runtime,
    emit_failure_events: bool,
    /// SIGINT and SIGTERM, once they are being caught.
    signals: Vec<Signal>,
    /// Why no more evictions are tried.
    stop_reason: Option<&'static str>,
}

impl<'a> ApiEvictor<'a> {
    /// Fails if the cluster comes from files.
    pub fn new(
        source: &'a ClusterSource<'_>,
        policy: &DeschedulerPolicy,
        dry_run: bool,
    ) -> anyhow::Result<Self> {
        let ClusterSource::Live(api, runtime) = source else {
            bail!("--evict needs the live cluster; leave out --cluster");
        };
        Ok(Self {
            evictions: Evictions {
                api,
                dry_run,
                grace_seconds: policy.grace_period_seconds,
            },
            runtime,
            emit_failure_events: policy.emit_failure_events,
            signals: Vec::new(),
            stop_reason: None,
        })
    }

    /// From now on, SIGINT and SIGTERM stop the evictions and not the process,
    /// so that the report of what was done is still printed.
    pub fn catch_signals(&mut self) -> anyhow::Result<()> {
        let _runtime_guard = self.runtime.enter();
        self.signals = vec![
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ];
        Ok(())
    }

    async fn evict_pod(&mut self, pod: &PodRecord, violations: &[Diagnostic]) -> EvictionOutcome {
        if self.was_signalled().await {
            self.stop_reason = Some(INTERRUPTED);
        }
        if let Some(reason) = self.stop_reason {
            return EvictionOutcome::NotTried(reason.into());
        }
        let outcome = self.evictions.evict(pod).await;
        if self.evictions.dry_run {
            return outcome;
        }

        let node = pod.node.as_deref().unwrap_or_default();
        match &outcome {
            EvictionOutcome::Evicted => {
                let violations = join_violations(violations);
                let message = format!("berth evicted it from {node}: it {violations}.");
                self.record_event(pod, "Normal", "Evicted", &message).await;
            }
            EvictionOutcome::Refused(why) | EvictionOutcome::Failed(why) => {
                if self.emit_failure_events {
                    let message = format!("berth could not evict it from {node}: {why}");
                    self.record_event(pod, "Warning", "EvictionFailed", &message)
                        .await;
                }
            }
            EvictionOutcome::Unknown(_) => self.stop_reason = Some(LOST_TRACK),
            EvictionOutcome::DryRun | EvictionOutcome::Gone | EvictionOutcome::NotTried(_) => {}
        }
        outcome
    }

    async fn was_signalled(&mut self) -> bool {
        // The runtime learns of a signal only while it runs.
        tokio::task::yield_now().await;
        self.signals
            .iter_mut()
            .any(|signal| signal.recv().now_or_never().is_some())
    }

    async fn record_event(&self, pod: &PodRecord, event_type: &str, reason: &str, message: &str) {
        let recorded = self.evictions.record(pod, event_type, reason, message);
        if let Err(error) = recorded.await {
            print_warning(format_args!(
                "no Event was recorded for pod {}/{}: {error}",
                pod.namespace(),
                pod.name
            ));
        }
    }
}

impl EvictionExecutor for ApiEvictor<'_> {
    fn evict(&mut self, pod: &PodRecord, violations: &[Diagnostic]) -> EvictionOutcome {
        self.runtime.block_on(self.evict_pod(pod, violations))
    }

    fn spends_budgets(&self) -> bool {
        !self.evictions.dry_run
    }
}
