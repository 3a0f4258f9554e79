//! Clocks, load, and the table.

use std::{
    fs,
    hint::black_box,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use berth::internals::bench::{Engine, Workload};
use serde_json::Value;

use crate::support::*;

pub fn peer(program: &str) -> Command {
    tool_of("peers", program)
}

/// A peer's process, which ends with this value.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Not KILL, or nginx would leave its workers behind.
        run(
            Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]),
            "",
        );
        let _ = self.0.wait();
    }
}

pub fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string()
}

pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share) as usize]
}

/// The median of each figure. A round takes all of them, so that a busy moment falls on all alike.
pub fn medians<const N: usize>(rounds: usize, round: impl Fn() -> [f64; N]) -> [f64; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| round()).collect();
    std::array::from_fn(|index| quantile(rounds.iter().map(|round| round[index]).collect(), 0.5))
}

/// The round in which the ratio of two figures is the median.
pub fn median_round(rounds: usize, round: impl Fn() -> [f64; 2]) -> [f64; 2] {
    let mut rounds: Vec<_> = (0..rounds).map(|_| round()).collect();
    rounds.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    rounds[rounds.len() / 2]
}

/// The median microseconds for a decision with its message.
pub fn decision(engine: &Engine, workload: &Value) -> f64 {
    timed(workload, |workload| engine.decide(workload))
}

pub fn timed<T>(workload: &Value, work: impl Fn(&Workload) -> T) -> f64 {
    let workload = Workload::parse(&workload.to_string());
    let batch = |_| {
        let began = Instant::now();
        let mut count = 0;
        while began.elapsed() < Duration::from_millis(20) {
            black_box(work(black_box(&workload)));
            count += 1;
        }
        began.elapsed().as_secs_f64() * 1e6 / f64::from(count)
    };
    quantile((0..9).map(batch).collect(), 0.5)
}

fn h2load(url: &str, body: &Value, args: &[&str]) -> String {
    let body = file(body.to_string());
    let out = run(
        peer("h2load")
            .args([
                "--h1",
                "--header",
                "content-type: application/json",
                "--data",
                path(&body),
                url,
            ])
            .args(args),
        "",
    )
    .succeeded()
    .out;
    assert!(
        out.contains(" 0 failed, 0 errored") && out.contains("0 3xx, 0 4xx, 0 5xx"),
        "{out}"
    );
    out
}

pub fn requests_a_second(url: &str, body: &Value) -> f64 {
    let out = h2load(url, body, &["--clients", "25", "--duration", "2"]);
    out.split(" req/s")
        .next()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

/// The microseconds of each request, on one connection. `extent` is h2load's `--requests` or
/// `--duration`.
pub fn round_trips(url: &str, body: &Value, extent: &str) -> Vec<f64> {
    let log = file("");
    h2load(
        url,
        body,
        &["--clients", "1", extent, "--log-file", path(&log)],
    );
    fs::read_to_string(&log)
        .unwrap()
        .lines()
        .map(|line| line.rsplit('\t').next().unwrap().parse().unwrap())
        .collect()
}

pub fn mebibytes(kibibytes: usize) -> f64 {
    kibibytes as f64 / 1024.0
}

pub fn heading(columns: &[&str]) {
    println!(
        "\n| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}

#[derive(Clone, Copy)]
pub enum Target {
    /// Of berth's figure over the peer's.
    AtLeast(f64),
    AtMost(f64),
    /// Of the peer's figure over berth's.
    TimesLess(f64),
}

pub fn comparisons() {
    heading(&["Work", "berth", "Baseline", "Ratio", "Target", "Met"]);
}

pub fn compare(work: &str, unit: &str, own: f64, (peer, theirs): (&str, f64), target: Target) {
    let (ratio, wanted, is_met) = match target {
        Target::AtLeast(bound) => (
            format!("{:.2}", own / theirs),
            format!("at least {bound}"),
            own / theirs >= bound,
        ),
        Target::AtMost(bound) => (
            format!("{:.2}", own / theirs),
            format!("at most {bound}"),
            own / theirs <= bound,
        ),
        Target::TimesLess(bound) => (
            format!("1/{:.0}", theirs / own),
            format!("at most 1/{bound}"),
            theirs / own >= bound,
        ),
    };
    let [own, theirs] = [own, theirs].map(|figure| {
        if figure < 20.0 {
            format!("{figure:.1} {unit}")
        } else {
            format!("{figure:.0} {unit}")
        }
    });
    println!(
        "| {work} | {own} | {peer}: {theirs} | {ratio} | {wanted} | {} |",
        if is_met { "yes" } else { "**no**" }
    );
}
