//! berth beside its peers, in one run. The arguments name the parts to run, and the tables come out
//! as Markdown.

#![expect(clippy::print_stdout, reason = "the tables are the product")]
#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "measurements are approximate"
)]
#![expect(
    clippy::wildcard_imports,
    clippy::enum_glob_use,
    reason = "as in the tests"
)]

mod audit;
mod cluster;
mod devices;
mod files;
mod http;
mod limits;
mod live;
mod measure;
mod node_changes;
mod replay;
mod scale;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;

fn main() {
    let parts: [(&str, fn()); 14] = [
        ("http", http::run),
        ("placement", http::with_a_placement),
        ("replay", replay::run),
        ("audit", audit::run),
        ("outage", audit::outages),
        ("files", files::run),
        ("policy", live::beside_a_policy),
        ("scheduler", live::beside_the_scheduler),
        ("devices", devices::run),
        ("spread", live::spread_throughput),
        ("scale", scale::run),
        ("hard", http::on_the_hard_cluster),
        ("nodes", node_changes::run),
        ("limits", limits::run),
    ];
    measure::comparisons();
    for (_, run) in parts
        .into_iter()
        .filter(|(name, _)| std::env::args().any(|chosen| chosen == *name))
    {
        run();
    }
}
