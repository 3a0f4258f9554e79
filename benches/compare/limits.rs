//! Objects that are costly to check, on 5,000 nodes: how long they take, and what they do to other
//! requests.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use berth::internals::bench::{Engine, Workload};
use serde_json::Value;

use crate::{cluster, measure::*, support::*};

const AT_ONCE: usize = 4;

pub fn run() {
    let class = storage_class("zonal", "disk.example.com", "WaitForFirstConsumer");
    let list = cluster::write(cluster::hard_objects(5000).chain([class]));
    let server = Server::start(&["--cluster", path(&list)]);

    // The first TLS handshake of a process seeds its random numbers.
    server.validate(&cluster::probe("500m"));

    heading(&[
        "Four at once",
        "Size",
        "Answer",
        "Slowest",
        "`/mutate`",
        "`/validate`",
        "`/readyz`",
        "Peak memory",
    ]);
    let ordinary = workload(
        "Deployment",
        30,
        &cluster::probe("500m").annotated("berth/spread", "host=required"),
    );
    for (name, object) in [("ordinary", ordinary)].into_iter().chain(costly_objects()) {
        let Crowd {
            answer,
            slowest,
            others: [mutate, validate, ready],
        } = crowd(&server, &object);
        let size = object.to_string().len() / 1000;
        let memory = mebibytes(server.kibibytes("VmHWM"));
        println!(
            "| `{name}` | {size} kB | {answer} | {slowest:.0} ms | {mutate:.0} ms | \
             {validate:.0} ms | {ready:.0} ms | {memory:.0} MiB |"
        );
    }

    let full = full_workload();
    let dice = Dice::new(1);
    let engine = Engine::load(&[list.path().into()]);
    let mut grown: Vec<_> = collections(&full)
        .into_iter()
        .map(|pointer| {
            let object = grown(&full, &[&pointer], &dice);
            let workload = Workload::parse(&object.to_string());
            (
                milliseconds(|| drop(engine.decide(&workload))),
                crowd(&server, &object).slowest,
                pointer,
            )
        })
        .collect();
    grown.sort_by(|a, b| b.0.total_cmp(&a.0));
    heading(&[
        &format!(
            "The slowest of {} lists and maps, each grown to 1.5 MB",
            grown.len()
        ),
        "One decision",
        "Four at once",
    ]);
    for (alone, together, pointer) in &grown[..5] {
        println!(
            "| `{}` | {alone:.0} ms | {together:.0} ms |",
            pointer.trim_start_matches("/spec/template")
        );
    }
    let slowest = quantile(
        grown.iter().map(|(_, together, _)| *together).collect(),
        1.0,
    );
    println!(
        "\nFour at once took at most {slowest:.0} ms, and memory peaked at {:.0} MiB.",
        mebibytes(server.kibibytes("VmHWM"))
    );

    let stored = (0..10).map(|number| large_stored_pod(number, "a1"));
    let small = cluster::write(usual_cluster().into_iter().chain(stored));
    let memory = mebibytes(Server::start(&["--cluster", path(&small)]).kibibytes("VmHWM"));
    println!("With ten large stored pods on eight nodes, it peaked at {memory:.0} MiB.");
}

/// In milliseconds, each the worst that was seen.
struct Crowd {
    answer: &'static str,
    slowest: f64,
    /// Ordinary requests that were sent meanwhile.
    others: [f64; 3],
}

fn crowd(server: &Server, object: &Value) -> Crowd {
    let body = review(object, None).to_string();
    let is_over = AtomicBool::new(false);
    let annotated = review(&requiring("disk=ssd"), None);
    let probe = cluster::probe("500m");
    let ask = || {
        let request = server
            .client
            .post(server.url("/validate"))
            .body(body.clone());
        let began = Instant::now();
        let answer = request
            .send()
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .unwrap();
        (began.elapsed().as_secs_f64() * 1e3, answer)
    };
    let others = || {
        let mut worst = [0.0_f64; 3];
        while !is_over.load(Ordering::Relaxed) {
            let round = [
                milliseconds(|| assert!(server.ask("/mutate", &annotated)["patch"].is_string())),
                milliseconds(|| assert!(server.validate(&probe)["warnings"].is_null())),
                milliseconds(|| assert_eq!(server.admin("/readyz").0, 200)),
            ];
            worst = std::array::from_fn(|index| worst[index].max(round[index]));
            thread::sleep(Duration::from_millis(2));
        }
        worst
    };
    thread::scope(|scope| {
        let others = scope.spawn(others);
        let answers = [(); AT_ONCE]
            .map(|()| scope.spawn(ask))
            .map(|asking| asking.join().unwrap());
        is_over.store(true, Ordering::Relaxed);
        let some_say = |part| answers.iter().any(|(_, answer)| answer.contains(part));
        let answer = match (some_say("fit not checked"), some_say("\"allowed\":false")) {
            (true, _) => "`unknown`",
            (_, true) => "denied",
            _ => "allowed",
        };
        let slowest = quantile(answers.iter().map(|(took, _)| *took).collect(), 1.0);
        Crowd {
            answer,
            slowest,
            others: others.join().unwrap(),
        }
    })
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}
