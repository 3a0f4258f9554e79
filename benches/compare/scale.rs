//! Cost against the size of the cluster.

use std::{fmt::Write, fs, time::Instant};

use berth::internals::bench::Engine;

use crate::{cluster, measure::*, support::*};

const SIZES: [usize; 4] = [50, 500, 5000, 50_000];

pub fn run() {
    heading(&[
        "Nodes",
        "Pods",
        "Load from a file",
        "Memory",
        "Quickest test pod",
        "Slowest test pod",
    ]);
    let costs = SIZES.map(|nodes| {
        let list = cluster::write(cluster::objects(nodes));
        let began = Instant::now();
        let server = Server::start(&["--cluster", path(&list)]);
        let seconds = began.elapsed().as_secs_f64();
        let memory = mebibytes(server.kibibytes("VmRSS"));
        drop(server);
        let engine = Engine::load(&[list.path().into()]);
        let times: Vec<_> = cluster::probes()
            .iter()
            .map(|(_, probe, _)| decision(&engine, probe))
            .collect();
        let least = quantile(times.clone(), 0.0);
        let most = quantile(times, 1.0);
        println!(
            "| {nodes} | {} | {seconds:.2} s | {memory:.0} MiB | {least:.1} µs | {most:.1} µs |",
            nodes * cluster::PODS_A_NODE
        );
        [most, memory, seconds]
    });
    fs::write(root("docs/cost.svg"), plot(&costs)).unwrap();
}

/// Both axes are logarithmic, so growth in step with the cluster is parallel to the dashed line.
fn plot(costs: &[[f64; 3]; SIZES.len()]) -> String {
    let x = |index: usize| 70 + 130 * index;
    let y = |value: f64| 190.0 - 55.0 * value.log10();
    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 680 360' font-family='sans-serif' \
         font-size='13'>\n",
    );
    svg.push_str(
        "<title>berth's cost against the number of nodes</title>\n<rect width='680' \
         height='360' fill='white'/>\n",
    );
    for value in [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0] {
        writeln!(
            svg,
            "<path d='M70 {0:.0}H460' stroke='#ddd'/><text x='60' y='{0:.0}' dy='4' \
             text-anchor='end'>{value}</text>",
            y(value)
        )
        .unwrap();
    }
    for (index, nodes) in SIZES.iter().enumerate() {
        writeln!(
            svg,
            "<text x='{}' y='335' text-anchor='middle'>{nodes} nodes</text>",
            x(index)
        )
        .unwrap();
    }
    let series = [
        ("slowest pod, µs", "#0072b2", "0"),
        ("memory, MiB", "#009e73", "0"),
        ("load from a file, s", "#d55e00", "0"),
        ("in step with the cluster", "#777", "5"),
    ];
    for (column, (label, colour, dashes)) in series.into_iter().enumerate() {
        let value = |index: usize| {
            costs[index]
                .get(column)
                .copied()
                .unwrap_or(SIZES[index] as f64 / 5e4 * 3.0 * 10.0)
        };
        let points = (0..SIZES.len())
            .map(|index| format!("{},{:.0}", x(index), y(value(index))))
            .collect::<Vec<_>>()
            .join(" ");
        writeln!(
            svg,
            "<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='2' \
             stroke-dasharray='{dashes}'/>"
        )
        .unwrap();
        writeln!(
            svg,
            "<text x='480' y='{}' fill='{colour}'>{label}</text>",
            40 + 22 * column
        )
        .unwrap();
    }
    svg + "</svg>\n"
}
