//! The audit, beside the time that it takes to load its cluster.

use std::{process::Stdio, time::Instant};

use berth::internals::bench::Auditor;

use crate::{
    cluster,
    measure::{Target::*, *},
    support::*,
};

pub fn run() {
    // With owners, or no pod could be moved.
    let list = cluster::write(cluster::objects(5000).map(|object| {
        match object["metadata"]["labels"]["app"].as_str() {
            Some(app) => object.clone().owned_by("ReplicaSet", app),
            None => object,
        }
    }));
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
        compare(
            "Its memory, at the peak",
            "MiB",
            peak(&list, gone),
            ("Budget", 200.0),
            AtMost(1.0),
        );
    }
}

/// The kernel keeps the high-water mark, but only while the process lives.
fn peak(list: &tempfile::NamedTempFile, gone: Option<&str>) -> f64 {
    let mut command = berth_command();
    command
        .args(["audit", "-o", "json", "--cluster", path(list)])
        .args(gone.iter().flat_map(|nodes| ["--if-gone", nodes]));
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(kibibytes_of(child.id(), "VmHWM").unwrap_or(0));
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    mebibytes(peak)
}
