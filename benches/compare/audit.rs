//! The audit and the outages, beside the time that it takes to load their cluster.

use std::{process::Stdio, time::Instant};

use berth::internals::bench::Auditor;
use serde_json::Value;

use crate::{
    cluster,
    measure::{Target::*, *},
    support::*,
};

/// Without owners, no pod could be moved.
fn with_owners() -> impl Iterator<Item = Value> {
    cluster::objects(5000).map(
        |object| match object["metadata"]["labels"]["app"].as_str() {
            Some(app) => object.clone().owned_by("ReplicaSet", app),
            None => object,
        },
    )
}

pub fn outages() {
    let list = cluster::write(with_owners());
    let [own, loading] = median_round(3, || {
        let began = Instant::now();
        let auditor = Auditor::load(&[list.path().into()]);
        let loading = began.elapsed().as_secs_f64();
        let began = Instant::now();
        assert_eq!(auditor.outages(), 3 + 126 + 5000);
        [began.elapsed().as_secs_f64(), loading]
    });
    compare(
        "Every zone, rack and host outage",
        "s",
        own,
        ("Loading", loading),
        AtMost(5.0),
    );
    let memory = peak(&list, &["outage", "-o", "json"]);
    compare(
        "Their memory, at the peak",
        "MiB",
        memory,
        ("Budget", 300.0),
        AtMost(1.0),
    );
    let page = berth(&["report", "--cluster", path(&list)], "")
        .succeeded()
        .out;
    compare(
        "The report's size",
        "MB",
        page.len() as f64 / 1e6,
        ("Budget", 5.0),
        AtMost(1.0),
    );
}

pub fn run() {
    let list = cluster::write(with_owners());
    for (name, gone) in [
        ("The audit", None),
        ("The audit, with a zone gone", Some("zone=eu-1a")),
    ] {
        let [own, loading] = medians(3, || {
            let began = Instant::now();
            let auditor = Auditor::load(&[list.path().into()]);
            let loading = began.elapsed().as_secs_f64();
            let began = Instant::now();
            assert!(auditor.audit(gone) > 0);
            [began.elapsed().as_secs_f64() * 1e3, loading * 1e3]
        });
        compare(name, "ms", own, ("Loading", loading), AtMost(1.0));
        let what_if = gone.iter().flat_map(|nodes| ["--if-gone", nodes]);
        let args: Vec<_> = ["audit", "-o", "json"].into_iter().chain(what_if).collect();
        compare(
            "Its memory, at the peak",
            "MiB",
            peak(&list, &args),
            ("Budget", 200.0),
            AtMost(1.0),
        );
    }
}

/// The kernel keeps the high-water mark, but only while the process lives.
fn peak(list: &tempfile::NamedTempFile, args: &[&str]) -> f64 {
    let mut command = berth_command();
    command.args(args).args(["--cluster", path(list)]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(kibibytes_of(child.id(), "VmHWM").unwrap_or(0));
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    mebibytes(peak)
}
