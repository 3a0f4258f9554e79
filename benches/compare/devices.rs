//! A claim with a selector and a constraint, beside kube-scheduler.

use berth::internals::bench::{Engine, Workload};
use serde_json::{Value, json};

use crate::{
    cluster,
    live::{Scheduler, await_attempt},
    measure::{Target::*, *},
    support::*,
};

const NODES: usize = 1000;

fn nodes() -> impl Iterator<Item = Value> {
    (0..NODES).map(|number| node(&format!("n{number}"), json!({})))
}

/// Eight GPUs on each node, of four models, with the attributes of a real driver. About a third are
/// taken, at random.
fn devices() -> Vec<Value> {
    let dice = Dice::new(0);
    let mut objects = vec![device_class("gpu")];
    for number in 0..NODES {
        let node = format!("n{number}");
        let mut gpus = gpus(["a100", "h100", "l4", "t4"][number % 4], 8);
        for (index, gpu) in gpus.iter_mut().enumerate() {
            *gpu = gpu.take().with(json!({"attributes": {
                "uuid": {"string": format!("GPU-{number:08x}-0000-0000-0000-{index:012x}")},
                "index": {"int": index},
                "brand": {"string": "example"},
                "architecture": {"string": "newest"},
                "driverVersion": {"version": "550.54.15"},
                "computeCapability": {"version": "9.0.0"},
                "resource.kubernetes.io/pcieRoot": {"string": format!("pci0000:{:02x}", index / 2)},
            }}));
        }
        objects.push(slice("gpu", &node, &gpus));
        for device in (0..8)
            .filter(|_| dice.chance(33))
            .map(|index| format!("d{index}"))
        {
            objects.push(holding(
                &format!("{node}-{device}"),
                "gpu",
                &node,
                &[&device],
            ));
        }
    }
    objects
}

pub fn run() {
    let probes = [("fits", 3), ("never", 5)].map(|(verdict, count)| {
        let selector = selecting("A.model == 'h100' && C.memory.compareTo(quantity('40Gi')) >= 0");
        let devices = json!({
            "requests": [request("r", "gpu", count, selector)],
            "constraints": [{"matchAttribute": "gpu.example.com/numa"}],
        });
        (verdict, resource_claim(verdict, &devices))
    });
    let claims = probes.iter().map(|(_, claim)| claim.clone());
    let objects: Vec<_> = nodes().chain(devices()).chain(claims).collect();
    let lists = [
        cluster::write(nodes()),
        cluster::write(objects.iter().cloned()),
    ];
    let engine = Engine::load(&[lists[1].path().into()]);

    let plane = Plane::start(&[]);
    plane.restart_apiserver("--enable-priority-and-fairness=false");
    plane.create(&objects);
    // A pod that fits would be bound and take its devices, so it gets a claim of its own each time.
    let scheduler = Scheduler::start(&plane);
    await_attempt(&plane, &pod("first"));
    for (verdict, claim) in &probes {
        let probe = pod("probe").spec(claiming(claim));
        assert_eq!(
            engine.decide(&Workload::parse(&probe.to_string())).0,
            *verdict
        );
        let theirs = scheduler.filter_time(|| {
            for number in 0..10 {
                let named = json!({"metadata": {"name": format!("{verdict}-{number}")}});
                let claim = claim.clone().with(named.clone());
                plane.create(std::slice::from_ref(&claim));
                await_attempt(&plane, &pod("probe").with(named).spec(claiming(&claim)));
            }
        });
        compare(
            &format!("A claim on 1,000 nodes with 8 devices each, {verdict}"),
            "µs",
            decision(&engine, &probe),
            ("PreFilter and Filter", theirs),
            TimesLess(100.0),
        );
    }

    let [without, with] = lists
        .each_ref()
        .map(|list| mebibytes(Server::start(&["--cluster", path(list)]).kibibytes("VmRSS")));
    compare(
        "Memory for those devices and their claims",
        "MiB",
        with - without,
        ("Budget", 20.0),
        AtMost(1.0),
    );
}
