//! Prometheus metrics. Every label of a counter has a fixed set of values, so no
//! request can add a series. Each of those series exists from the start, so that
//! a rate over its first event is not lost.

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
use strum::{IntoStaticStr, VariantArray};

use super::{review::AdmissionResponse, workload_gauges::WorkloadGauges};
use crate::{
    config::Mode,
    decide::{Dropped, Verdict},
};

/// The paths that take admission reviews.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Route {
    Mutate,
    /// The same rewrite, for a pod whose namespace has the label of a placement.
    MutatePlaced,
    /// The same for every pod: for the default placement, and annotations that a later webhook adds.
    MutateLate,
    Validate,
}

/// How a request ended.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum RequestOutcome {
    Allowed,
    Patched,
    Denied,
    Invalid,
    OverLimit,
    Failed,
    /// The caller went away first.
    Abandoned,
}

/// What an object was denied for.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum DenialCause {
    Annotation,
    Fit,
    Reserved,
    Stranded,
}

/// What became of a dry run that a review called for.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum DryRunOutcome {
    Answered,
    Failed,
    TimedOut,
    RateLimited,
}

/// Why berth closed a connection.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum CloseReason {
    /// To make room for a new connection.
    Idle,
    /// To free the bytes that it held.
    Stalled,
    /// It was new, and no other connection could be closed for it.
    Full,
}

impl CloseReason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl RequestOutcome {
    /// For a request that gets no AdmissionReview in return.
    pub fn of_status(status: StatusCode) -> Self {
        match status {
            StatusCode::BAD_REQUEST => Self::Invalid,
            StatusCode::INTERNAL_SERVER_ERROR => Self::Failed,
            _ => Self::OverLimit,
        }
    }

    pub fn of(response: &AdmissionResponse) -> Self {
        if response.denial.is_some() {
            Self::Denied
        } else if response.patch.is_some() {
            Self::Patched
        } else {
            Self::Allowed
        }
    }
}

/// The values of the gauges, which are read at each scrape.
pub struct GaugeReadings {
    pub view_age: i64,
    pub nodes: usize,
    pub unreadable: usize,
    pub certificate_expiry: i64,
}

type Counters<const LABELS: usize> = Family<[(&'static str, &'static str); LABELS], Counter>;

/// Every series. Those with labels are kept in lists, indexed by the enums of
/// their labels, so that counting takes no lock.
pub struct Metrics {
    registry: Registry,
    /// By route, then by outcome.
    requests: Vec<Vec<Counter>>,
    /// By route.
    durations: Vec<Histogram>,
    /// By verdict, then by mode.
    verdicts: Vec<Vec<Counter>>,
    denials: Vec<Counter>,
    would_deny: Counter,
    not_applied: Counter,
    dropped: Vec<Counter>,
    dry_runs: Vec<Counter>,
    gauges: Gauges,
    pub workloads: WorkloadGauges,
    pub review_port: ConnectionMetrics,
    pub admin_port: ConnectionMetrics,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("berth");
        let requests = register_requests(&mut registry);
        let durations = register_durations(&mut registry);
        let verdicts = register_verdicts(&mut registry);
        let help = "Objects denied, for a broken annotation, for fit, for a reserved placement, or for stranding a workload";
        let denials = register_for_each::<DenialCause>(&mut registry, "denials", help, "cause");
        let would_deny = Counter::default();
        let help = "Objects that warn mode allowed and enforce mode would have denied";
        registry.register("would_deny", help, would_deny.clone());
        let not_applied = Counter::default();
        let help = "Pods that reached validation without a requirement of their annotations";
        registry.register("pods_not_applied", help, not_applied.clone());
        let help = "Decisions that met the limit on work, by what was dropped";
        let dropped =
            register_for_each::<Dropped>(&mut registry, "decisions_over_limit", help, "dropped");
        let help = "Dry runs of a template's pod that reviews called for";
        let dry_runs =
            register_for_each::<DryRunOutcome>(&mut registry, "dry_runs", help, "outcome");
        let [review_port, admin_port] = ConnectionMetrics::register(&mut registry);
        let gauges = Gauges::register(&mut registry);
        let workloads = WorkloadGauges::register(&mut registry);
        Self {
            registry,
            requests,
            durations,
            verdicts,
            denials,
            would_deny,
            not_applied,
            dropped,
            dry_runs,
            gauges,
            workloads,
            review_port,
            admin_port,
        }
    }

    pub fn begin_request(&self, route: Route) -> RequestCount<'_> {
        RequestCount {
            metrics: self,
            route,
            began: Instant::now(),
            outcome: RequestOutcome::Abandoned,
        }
    }

    pub fn count_dropped(&self, dropped: Dropped) {
        self.dropped[dropped as usize].inc();
    }

    pub fn count_verdict(&self, verdict: Verdict, mode: Mode) {
        self.verdicts[verdict as usize][mode as usize].inc();
    }

    pub fn count_denial(&self, cause: DenialCause) {
        self.denials[cause as usize].inc();
    }

    pub fn count_dry_run(&self, outcome: DryRunOutcome) {
        self.dry_runs[outcome as usize].inc();
    }

    pub fn count_not_applied(&self) {
        self.not_applied.inc();
    }

    pub fn count_would_deny(&self) {
        self.would_deny.inc();
    }

    /// Every series, in the OpenMetrics text format.
    pub fn encode(&self, readings: &GaugeReadings) -> String {
        self.gauges.set(readings);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes every write");
        text
    }
}

fn register_requests(registry: &mut Registry) -> Vec<Vec<Counter>> {
    let family = Counters::<2>::default();
    registry.register("requests", "Admission reviews", family.clone());
    let mut by_route = Vec::new();
    for route in Route::VARIANTS {
        let mut by_outcome = Vec::new();
        for outcome in RequestOutcome::VARIANTS {
            let labels = [("route", route.into()), ("outcome", outcome.into())];
            by_outcome.push(family.get_or_create_owned(&labels));
        }
        by_route.push(by_outcome);
    }
    by_route
}

fn register_durations(registry: &mut Registry) -> Vec<Histogram> {
    let family = Family::<[(&str, &str); 1], _>::new_with_constructor(|| {
        Histogram::new(exponential_buckets(1e-5, 2.5, 14))
    });
    let help = "Time from a whole body to its answer";
    registry.register("request_duration_seconds", help, family.clone());
    let routes = Route::VARIANTS.iter();
    routes
        .map(|route| family.get_or_create_owned(&[("route", route.into())]))
        .collect()
}

fn register_verdicts(registry: &mut Registry) -> Vec<Vec<Counter>> {
    let family = Counters::<2>::default();
    registry.register("verdicts", "Pods and workloads checked", family.clone());
    let mut by_verdict = Vec::new();
    for verdict in Verdict::VARIANTS {
        let mut by_mode = Vec::new();
        for mode in Mode::ALL {
            let labels = [("verdict", verdict.name()), ("mode", mode.name())];
            by_mode.push(family.get_or_create_owned(&labels));
        }
        by_verdict.push(by_mode);
    }
    by_verdict
}

/// Registers a counter with one label, and gives a series for each of its values.
fn register_for_each<Value>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    label: &'static str,
) -> Vec<Counter>
where
    Value: VariantArray + Copy + Into<&'static str>,
{
    let family = Counters::<1>::default();
    registry.register(name, help, family.clone());
    let values = Value::VARIANTS.iter().copied();
    values
        .map(|value| family.get_or_create_owned(&[(label, value.into())]))
        .collect()
}

struct Gauges {
    view_age: Gauge,
    nodes: Gauge,
    unreadable: Gauge,
    certificate_expiry: Gauge,
}

impl Gauges {
    fn register(registry: &mut Registry) -> Self {
        let mut gauge = |name: &str, help: &str| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        };
        Self {
            view_age: gauge(
                "view_age_seconds",
                "Time since the view was last known to be current; 0 while it is",
            ),
            nodes: gauge("view_nodes", "Nodes in the view"),
            unreadable: gauge(
                "view_unreadable_objects",
                "Objects that could not be decoded",
            ),
            certificate_expiry: gauge(
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires; 0 while there is none",
            ),
        }
    }

    fn set(&self, readings: &GaugeReadings) {
        self.view_age.set(readings.view_age);
        self.nodes
            .set(readings.nodes.try_into().unwrap_or(i64::MAX));
        self.unreadable
            .set(readings.unreadable.try_into().unwrap_or(i64::MAX));
        self.certificate_expiry.set(readings.certificate_expiry);
    }
}

/// The series about the connections to one port.
#[derive(Clone)]
pub struct ConnectionMetrics {
    pub open: Gauge,
    closures: Vec<Counter>,
}

impl ConnectionMetrics {
    /// For the review port and the admin port.
    fn register(registry: &mut Registry) -> [Self; 2] {
        let open = Family::<[(&str, &str); 1], Gauge>::default();
        registry.register("connections", "Open connections", open.clone());
        let closed = Counters::<2>::default();
        let help = "Connections closed to make room for other clients";
        registry.register("connections_closed", help, closed.clone());
        ["reviews", "admin"].map(|port| {
            let mut closures = Vec::new();
            for why in CloseReason::VARIANTS {
                closures
                    .push(closed.get_or_create_owned(&[("port", port), ("reason", why.name())]));
            }
            Self {
                open: open.get_or_create_owned(&[("port", port)]),
                closures,
            }
        })
    }

    pub fn count_closed(&self, why: CloseReason) {
        self.closures[why as usize].inc();
    }
}

/// Counts a request when it is dropped, so that one whose caller has gone is counted too.
pub struct RequestCount<'a> {
    metrics: &'a Metrics,
    route: Route,
    pub began: Instant,
    pub outcome: RequestOutcome,
}

impl Drop for RequestCount<'_> {
    fn drop(&mut self) {
        let route = self.route as usize;
        self.metrics.requests[route][self.outcome as usize].inc();
        if !matches!(self.outcome, RequestOutcome::Abandoned) {
            self.metrics.durations[route].observe(self.began.elapsed().as_secs_f64());
        }
    }
}
