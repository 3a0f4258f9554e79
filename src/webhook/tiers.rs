//! Slow reviews must not hold up quick ones, and a review's cost shows only as it runs. So each begins on its
//! connection's thread under a small limit. One that meets it starts again on a thread for medium ones, and then on a
//! thread for slow ones. Each route has its own two.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use tokio::{
    sync::oneshot,
    time::{Instant, timeout, timeout_at},
};

use super::{
    Webhook,
    admit::Reviewed,
    body::Received,
    limits::{self, Refusal},
    metrics::Route,
};
use crate::{
    cluster::Pace,
    work::{Limit, Stop},
};

/// About 1.5 ms, which is enough for nearly every verdict.
const QUICK: Limit = Limit {
    steps: 150_000,
    bytes: 2 << 20,
};
/// About 30 ms, which is enough to place an ordinary workload's replicas on 5,000 nodes.
const MEDIUM: Limit = Limit {
    steps: 3_000_000,
    bytes: 8 << 20,
};
/// Only the limits of reading and judging themselves apply.
const SLOW: Limit = Limit {
    steps: u32::MAX,
    bytes: u32::MAX,
};

/// How long a review may wait and run in all. The API server waits 2 s for `/validate`.
const DEADLINE: Duration = Duration::from_millis(750);
/// Merely reading a body takes time, so the deadline of a huge one is a second later for each MiB over this.
const HUGE_MEBIBYTES: usize = 4;
/// For work that was told to stop to hand over what it has.
const GRACE: Duration = Duration::from_millis(50);

/// A try at a review, and whether a slower one might do better.
type Attempt = Result<(Reviewed, bool), Refusal>;

pub struct Lanes {
    medium: Lane,
    slow: Lane,
}

/// A thread and its queue. The bodies in flight bound the queue.
struct Lane {
    queue: mpsc::Sender<Box<dyn FnOnce() + Send>>,
    unfinished: Arc<AtomicUsize>,
}

/// hyper drops a request when its caller goes, and this stops the work on it.
struct StopOnDrop(Stop);

impl Lanes {
    pub fn start() -> Self {
        Self {
            medium: Lane::start(),
            slow: Lane::start(),
        }
    }
}

impl Lane {
    fn start() -> Self {
        let ((queue, jobs), unfinished) =
            (mpsc::channel::<Box<dyn FnOnce() + Send>>(), Arc::default());
        thread::spawn(move || jobs.iter().for_each(|job| job()));
        Self { queue, unfinished }
    }

    fn is_busy(&self) -> bool {
        self.unfinished.load(Ordering::Relaxed) > 0
    }

    /// `None` if its turn did not come by the deadline.
    async fn run(
        &self,
        deadline: Instant,
        work: impl FnOnce(Stop) -> Attempt + Send + 'static,
    ) -> Option<Attempt> {
        let ((sender, mut outcome), stop) = (oneshot::channel(), StopOnDrop(Stop::default()));
        let (signal, unfinished) = (stop.0.clone(), self.unfinished.clone());
        unfinished.fetch_add(1, Ordering::Relaxed);
        let job = move || {
            let attempt = (!signal.is_signalled()).then(|| work(signal));
            unfinished.fetch_sub(1, Ordering::Relaxed);
            drop(sender.send(attempt));
        };
        self.queue.send(Box::new(job)).ok()?;
        if let Ok(attempt) = timeout_at(deadline, &mut outcome).await {
            return attempt.ok()?;
        }
        drop(stop);
        timeout(GRACE, outcome).await.ok()?.ok()?
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.signal();
    }
}

impl Webhook {
    /// The best review of the body that can be had in time.
    pub(super) async fn review_in_turn(
        self: &Arc<Self>,
        route: Route,
        body: &Arc<Received>,
    ) -> Result<Reviewed, Refusal> {
        let mut best = None;
        if body.bytes.len() <= limits::SMALL_BODY_BYTES {
            match self.attempt(route, body, Pace::Quick, None)? {
                (reviewed, false) => return Ok(reviewed),
                (reviewed, true) => best = Some(reviewed),
            }
        }
        let reading =
            Duration::from_secs((body.bytes.len() >> 20).saturating_sub(HUGE_MEBIBYTES) as u64);
        let (deadline, lanes) = (
            Instant::now() + DEADLINE + reading,
            &self.lanes[route as usize],
        );
        for (pace, lane) in [(Pace::Medium, &lanes.medium), (Pace::Slow, &lanes.slow)] {
            // One review's advice is dropped before another's verdict is.
            let has_verdict = best.as_ref().is_some_and(Reviewed::has_verdict);
            if has_verdict && pace == Pace::Slow && lane.is_busy() {
                break;
            }
            let (webhook, body) = (self.clone(), body.clone());
            let attempt = lane
                .run(deadline, move |stop| {
                    webhook.attempt(route, &body, pace, Some(stop))
                })
                .await;
            match attempt.transpose()? {
                Some((reviewed, false)) => return Ok(reviewed),
                Some((reviewed, true)) if reviewed.has_verdict() || !has_verdict => {
                    best = Some(reviewed)
                }
                Some(_) => {}
                None => break,
            }
        }
        match (route, best) {
            (Route::Validate, Some(reviewed)) => Ok(reviewed),
            // A quick try finds little, but it reads the uid, without which there is no answer.
            (Route::Validate, None) if reading.is_zero() => {
                Ok(self.attempt(route, body, Pace::Quick, None)?.0)
            }
            // Half a rewrite is no answer either.
            _ => Err(Refusal::busy("too many slow reviews are waiting")),
        }
    }

    fn attempt(&self, route: Route, body: &Received, pace: Pace, stop: Option<Stop>) -> Attempt {
        let limit = match pace {
            Pace::Quick => QUICK,
            Pace::Medium => MEDIUM,
            Pace::Slow => SLOW,
        };
        let (reviewed, was_interrupted) = limit.cap(stop, || {
            Refusal::on_panic(|| self.review(route, &body.bytes, pace))
        });
        Ok((reviewed?, was_interrupted))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_stops_when_its_caller_goes_and_is_not_begun_if_it_has_gone() {
        let (lane, deadline) = (Lane::start(), Instant::now() + Duration::from_hours(1));
        let (events, happened) = mpsc::channel();
        let work = |name: &'static str| {
            let events = events.clone();
            move |stop: Stop| {
                events.send(name).unwrap();
                while !stop.is_signalled() {
                    thread::yield_now();
                }
                Err(Refusal::busy("stopped"))
            }
        };
        let mut first = Box::pin(lane.run(deadline, work("first")));
        assert!((&mut first).now_or_never().is_none());
        assert_eq!(happened.recv(), Ok("first"));
        assert!(lane.run(deadline, work("second")).now_or_never().is_none());
        let mut third = Box::pin(lane.run(deadline, work("third")));
        assert!((&mut third).now_or_never().is_none());
        drop(first);
        assert_eq!(happened.recv_timeout(Duration::from_mins(2)), Ok("third"));
    }
}
