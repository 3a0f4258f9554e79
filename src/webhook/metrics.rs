//! Prometheus metrics. Every label has a fixed set of values, so no request can add a series.

use std::time::Instant;

use http::StatusCode;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::review::Answer;
use crate::{
    config::Mode,
    decide::{Dropped, Verdict},
};

#[derive(Clone, Copy)]
pub enum Route {
    Mutate,
    Validate,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Allowed,
    Patched,
    Denied,
    Invalid,
    OverLimit,
    Failed,
    /// The caller went away first.
    Abandoned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Objection {
    Annotation,
    Fit,
    /// `warn` allowed what `enforce` would have denied.
    LetThrough,
}

/// Why berth closed a connection.
#[derive(Clone, Copy)]
pub enum Closure {
    /// To give its place to a new one.
    Idle,
    /// To free the bytes that it held.
    Stalled,
    /// It was new, and no other could give way.
    Full,
}

impl Closure {
    const ALL: [Self; 3] = [Self::Idle, Self::Stalled, Self::Full];

    pub fn name(self) -> &'static str {
        ["idle", "stalled", "full"][self as usize]
    }
}

const ROUTES: [&str; 2] = ["mutate", "validate"];
const OUTCOMES: [&str; 7] = [
    "allowed",
    "patched",
    "denied",
    "invalid",
    "over_limit",
    "failed",
    "abandoned",
];

impl Outcome {
    pub fn of_status(status: StatusCode) -> Self {
        match status {
            StatusCode::BAD_REQUEST => Self::Invalid,
            StatusCode::INTERNAL_SERVER_ERROR => Self::Failed,
            _ => Self::OverLimit,
        }
    }

    pub fn of(answer: &Answer) -> Self {
        match (&answer.denial, &answer.patch) {
            (Some(_), _) => Self::Denied,
            (None, Some(_)) => Self::Patched,
            (None, None) => Self::Allowed,
        }
    }
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// What is read at each scrape.
pub struct Readings {
    pub view_age: i64,
    pub nodes: usize,
    pub unreadable: usize,
    pub certificate_expiry: i64,
}

const GAUGES: [(&str, &str); 4] = [
    (
        "view_age_seconds",
        "Time since the view was last known to be current; 0 while it is",
    ),
    ("view_nodes", "Nodes in the view"),
    (
        "view_unreadable_objects",
        "Objects that could not be decoded",
    ),
    (
        "certificate_expiry_timestamp_seconds",
        "When the serving certificate expires; 0 while there is none",
    ),
];

/// Each series exists from the start, so that a rate over its first event is not lost.
pub struct Metrics {
    registry: Registry,
    requests: [[Counter; OUTCOMES.len()]; ROUTES.len()],
    durations: [Histogram; ROUTES.len()],
    verdicts: [[Counter; Mode::ALL.len()]; Verdict::ALL.len()],
    objections: [Counter; 3],
    dropped: [Counter; 2],
    gauges: [Gauge; GAUGES.len()],
    pub review_port: ConnectionMetrics,
    pub admin_port: ConnectionMetrics,
}

#[derive(Clone)]
pub struct ConnectionMetrics {
    pub open: Gauge,
    closures: [Counter; Closure::ALL.len()],
}

/// Counts a request when it is dropped, so that one whose caller has gone is counted too.
pub struct RequestCount<'a> {
    metrics: &'a Metrics,
    route: Route,
    pub began: Instant,
    pub outcome: Outcome,
}

impl ConnectionMetrics {
    fn register(registry: &mut Registry) -> [Self; 2] {
        let (open, closed) = (
            Family::<Labels<1>, Gauge>::default(),
            Family::<Labels<2>, Counter>::default(),
        );
        registry.register("connections", "Open connections", open.clone());
        registry.register(
            "connections_closed",
            "Connections closed to make room for other clients",
            closed.clone(),
        );
        ["reviews", "admin"].map(|port| Self {
            open: open.get_or_create_owned(&[("port", port)]),
            closures: Closure::ALL
                .map(|why| closed.get_or_create_owned(&[("port", port), ("reason", why.name())])),
        })
    }

    pub fn count_closure(&self, why: Closure) {
        self.closures[why as usize].inc();
    }
}

impl Drop for RequestCount<'_> {
    fn drop(&mut self) {
        self.metrics.requests[self.route as usize][self.outcome as usize].inc();
        if !matches!(self.outcome, Outcome::Abandoned) {
            self.metrics.durations[self.route as usize].observe(self.began.elapsed().as_secs_f64());
        }
    }
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("berth");
        let requests = Family::<Labels<2>, Counter>::default();
        registry.register("requests", "Admission reviews", requests.clone());
        let durations = Family::<Labels<1>, _>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(1e-5, 2.5, 14))
        });
        registry.register(
            "request_duration_seconds",
            "Time from a whole body to its answer",
            durations.clone(),
        );
        let verdicts = Family::<Labels<2>, Counter>::default();
        registry.register("verdicts", "Pods and workloads judged", verdicts.clone());
        let (denials, let_through) = (Family::<Labels<1>, Counter>::default(), Counter::default());
        registry.register(
            "denials",
            "Objects denied, for a broken annotation or for fit",
            denials.clone(),
        );
        registry.register(
            "would_deny",
            "Objects that warn mode allowed and enforce mode would have denied",
            let_through.clone(),
        );
        let [annotation, fit] =
            ["annotation", "fit"].map(|cause| denials.get_or_create_owned(&[("cause", cause)]));
        let dropped = Family::<Labels<1>, Counter>::default();
        registry.register(
            "decisions_over_limit",
            "Decisions that met the limit on work, by what was dropped",
            dropped.clone(),
        );
        let [review_port, admin_port] = ConnectionMetrics::register(&mut registry);
        let gauges = GAUGES.map(|(name, help)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        Self {
            registry,
            gauges,
            review_port,
            admin_port,
            dropped: ["advice", "verdict"]
                .map(|part| dropped.get_or_create_owned(&[("dropped", part)])),
            objections: [annotation, fit, let_through],
            requests: ROUTES.map(|route| {
                OUTCOMES.map(|outcome| {
                    requests.get_or_create_owned(&[("route", route), ("outcome", outcome)])
                })
            }),
            durations: ROUTES.map(|route| durations.get_or_create_owned(&[("route", route)])),
            verdicts: Verdict::ALL.map(|verdict| {
                Mode::ALL.map(|mode| {
                    verdicts
                        .get_or_create_owned(&[("verdict", verdict.name()), ("mode", mode.name())])
                })
            }),
        }
    }

    pub fn begin_request(&self, route: Route) -> RequestCount<'_> {
        RequestCount {
            metrics: self,
            route,
            began: Instant::now(),
            outcome: Outcome::Abandoned,
        }
    }

    pub fn count_dropped(&self, dropped: Dropped) {
        self.dropped[dropped as usize].inc();
    }

    pub fn count_verdict(&self, verdict: Verdict, mode: Mode) {
        self.verdicts[verdict as usize][mode as usize].inc();
    }

    pub fn count_objection(&self, objection: Objection) {
        self.objections[objection as usize].inc();
    }

    pub fn encode(&self, readings: &Readings) -> String {
        let [nodes, unreadable] = [readings.nodes, readings.unreadable]
            .map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        for (gauge, value) in self.gauges.iter().zip([
            readings.view_age,
            nodes,
            unreadable,
            readings.certificate_expiry,
        ]) {
            gauge.set(value);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes every write");
        text
    }
}
