//! Prometheus metrics. Every label has a fixed set of values, so no request can add a series.

use std::time::Duration;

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
use crate::{decide::Verdict, model::Mode};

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
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Objection {
    Annotation,
    Fit,
    /// `warn` allowed what `enforce` would have denied.
    LetThrough,
}

const ROUTES: [&str; 2] = ["mutate", "validate"];
const OUTCOMES: [&str; 6] = ["allowed", "patched", "denied", "invalid", "over_limit", "failed"];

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
    ("view_age_seconds", "For how long some list or watch has been missing; 0 while the view is current"),
    ("view_nodes", "Nodes in the view"),
    ("view_unreadable_objects", "Objects that could not be decoded"),
    ("certificate_expiry_timestamp_seconds", "When the serving certificate expires; 0 while there is none"),
];

/// Each series exists from the start, so that a rate over its first event is not lost.
pub struct Metrics {
    registry: Registry,
    requests: [[Counter; OUTCOMES.len()]; ROUTES.len()],
    durations: [Histogram; ROUTES.len()],
    verdicts: [[Counter; Mode::ALL.len()]; Verdict::ALL.len()],
    objections: [Counter; 3],
    gauges: [Gauge; GAUGES.len()],
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("berth");
        let requests = Family::<Labels<2>, Counter>::default();
        registry.register("requests", "Admission reviews", requests.clone());
        let durations =
            Family::<Labels<1>, _>::new_with_constructor(|| Histogram::new(exponential_buckets(1e-5, 2.5, 14)));
        registry.register("request_duration_seconds", "Time from a whole body to its answer", durations.clone());
        let verdicts = Family::<Labels<2>, Counter>::default();
        registry.register("verdicts", "Pods and workloads judged", verdicts.clone());
        let (denials, let_through) = (Family::<Labels<1>, Counter>::default(), Counter::default());
        registry.register("denials", "Objects denied, for a broken annotation or for fit", denials.clone());
        registry.register(
            "would_deny",
            "Objects that warn mode allowed and enforce mode would have denied",
            let_through.clone(),
        );
        let [annotation, fit] = ["annotation", "fit"].map(|cause| denials.get_or_create_owned(&[("cause", cause)]));
        let gauges = GAUGES.map(|(name, help)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        Self {
            registry,
            gauges,
            objections: [annotation, fit, let_through],
            requests: ROUTES.map(|route| {
                OUTCOMES.map(|outcome| requests.get_or_create_owned(&[("route", route), ("outcome", outcome)]))
            }),
            durations: ROUTES.map(|route| durations.get_or_create_owned(&[("route", route)])),
            verdicts: Verdict::ALL.map(|verdict| {
                Mode::ALL
                    .map(|mode| verdicts.get_or_create_owned(&[("verdict", verdict.name()), ("mode", mode.name())]))
            }),
        }
    }

    pub fn count_request(&self, route: Route, outcome: Outcome, took: Duration) {
        self.requests[route as usize][outcome as usize].inc();
        self.durations[route as usize].observe(took.as_secs_f64());
    }

    pub fn count_verdict(&self, verdict: Verdict, mode: Mode) {
        self.verdicts[verdict as usize][mode as usize].inc();
    }

    pub fn count_objection(&self, objection: Objection) {
        self.objections[objection as usize].inc();
    }

    pub fn encode(&self, readings: &Readings) -> String {
        let [nodes, unreadable] =
            [readings.nodes, readings.unreadable].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        for (gauge, value) in
            self.gauges.iter().zip([readings.view_age, nodes, unreadable, readings.certificate_expiry])
        {
            gauge.set(value);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a String takes every write");
        text
    }
}
