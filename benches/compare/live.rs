//! On a real control plane: beside kube-scheduler, and beside a MutatingAdmissionPolicy.

use std::{fs, thread, time::Instant};

use berth::internals::bench::{Engine, Workload};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    cluster,
    measure::{Target::*, *},
    support::*,
};

const NODES: usize = 5000;

/// The sum of the series of `name` whose labels hold every one of `parts`.
fn total(metrics: &str, name: &str, parts: &[&str]) -> f64 {
    let series = metrics.lines().filter(|line| {
        line.strip_prefix(name).is_some_and(|rest| {
            rest.starts_with('{') && parts.iter().all(|part| rest.contains(part))
        })
    });
    series
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

pub fn await_attempt(plane: &Plane, pod: &Value) {
    plane.create(std::slice::from_ref(pod));
    until("the scheduler's answer", || {
        plane.get(pod).unwrap()["status"]["conditions"].is_array()
    });
    plane.delete(pod);
}

/// A control plane that holds the large cluster.
fn large_plane() -> Plane {
    let plane = Plane::start(&[]);
    plane.command("stop apiserver");
    plane.command("start apiserver --enable-priority-and-fairness=false");
    plane.create(&cluster::objects(NODES).take(50).collect::<Vec<_>>());
    thread::scope(|scope| {
        for part in 0..6 {
            let plane = &plane;
            scope.spawn(move || {
                cluster::objects(NODES)
                    .skip(50 + part)
                    .step_by(6)
                    .for_each(|object| plane.create(&[object]));
            });
        }
    });
    plane
}

/// A kube-scheduler whose metrics can be read.
pub struct Scheduler {
    process: Running,
    address: String,
    certificate: String,
}

impl Scheduler {
    pub fn start(plane: &Plane) -> Self {
        let address = free_address();
        Self {
            process: start_scheduler(plane, &address),
            address,
            certificate: plane.file("scheduler/kube-scheduler.crt"),
        }
    }

    /// The microseconds in `PreFilter` and `Filter`, for each pod that `schedule` has it try.
    pub fn filter_time(&self, schedule: impl FnOnce()) -> f64 {
        let before = self.seconds_and_attempts();
        schedule();
        let after = self.seconds_and_attempts();
        (after.0 - before.0) / (after.1 - before.1) * 1e6
    }

    fn seconds_and_attempts(&self) -> (f64, f64) {
        let client = trusting(&fs::read(&self.certificate).unwrap())
            .build()
            .unwrap();
        let response = client
            .get(format!("https://{}/metrics", self.address))
            .send();
        let metrics = response.unwrap().text().unwrap();
        let of = |part, point| {
            total(
                &metrics,
                &format!("scheduler_framework_extension_point_duration_seconds_{part}"),
                &[&format!("extension_point=\"{point}\"")],
            )
        };
        (
            of("sum", "PreFilter") + of("sum", "Filter"),
            of("count", "Filter"),
        )
    }
}

fn start_scheduler(plane: &Plane, address: &str) -> Running {
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": false},
        "clientConnection": {"kubeconfig": plane.file("kubeconfig"), "qps": 2000, "burst": 2000},
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
    });
    let config_path = plane.file("scheduler.json");
    fs::write(&config_path, config.to_string()).unwrap();
    let (host, port) = address.split_once(':').unwrap();
    let mut command = tool("kube-scheduler");
    command.args(["--config", &config_path]);
    command.args(["--bind-address", host, "--secure-port", port]);
    command.args(["--authorization-always-allow-paths", "/metrics"]);
    command.args(["--cert-dir", &plane.file("scheduler")]);
    Running::start(&mut command)
}

pub fn beside_the_scheduler() {
    let plane = large_plane();
    let began = Instant::now();
    let berth = Server::start(&["--kubeconfig", &plane.file("kubeconfig")]);
    // Readiness also comes after 15 s with no view, so wait for the view itself.
    until("berth's view", || {
        berth.metric("berth_view_age_seconds") == "0"
    });
    let ready = began.elapsed().as_secs_f64();
    let memory = mebibytes(berth.kibibytes("VmRSS"));
    drop(berth);

    let began = Instant::now();
    let scheduler = Scheduler::start(&plane);
    await_attempt(&plane, &cluster::probes()[1].1);
    compare(
        "From start-up until the cache is synced",
        "s",
        ready,
        (
            "kube-scheduler's first answer",
            began.elapsed().as_secs_f64(),
        ),
        AtMost(1.0),
    );

    let list = cluster::write(cluster::objects(NODES));
    let engine = Engine::load(&[list.path().into()]);
    for (name, probe, verdict) in cluster::probes() {
        assert_eq!(
            engine.decide(&Workload::parse(&probe.to_string())).0,
            verdict
        );
        let theirs = scheduler.filter_time(|| {
            for number in 0..50 {
                await_attempt(
                    &plane,
                    &probe
                        .clone()
                        .with(json!({"metadata": {"name": format!("{name}-{number}")}})),
                );
            }
        });
        compare(
            &format!("Decision with its message, {name}"),
            "µs",
            decision(&engine, &probe),
            ("PreFilter and Filter", theirs),
            TimesLess(1000.0),
        );
        if verdict == "fits" {
            ranking_and_placing(&engine, theirs);
        }
    }
    compare(
        "Memory, live",
        "MiB",
        memory,
        ("Budget", 100.0),
        AtMost(1.0),
    );
    compare(
        "The same",
        "MiB",
        memory,
        (
            "kube-scheduler",
            mebibytes(kibibytes_of(scheduler.process.0.id(), "VmRSS").unwrap()),
        ),
        AtMost(1.0),
    );
}

pub fn beside_a_policy() {
    let plane = Plane::start(&[]);
    plane.command("stop apiserver");
    plane.command("start apiserver --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true");
    plane.create(&usual_cluster());
    let small = requiring("disktype=ssd")
        .annotated("berth/spread-by", "app")
        .annotated("berth/spread", "all");
    let env: Vec<_> = (0..30)
        .map(|number| json!({"name": format!("VAR_{number}"), "value": "x".repeat(24)}))
        .collect();
    let large = small.clone().spec(json!({
        "containers": (
            ["a", "b", "c"].map(
                |name| json!({"name": name, "image": "example/app", "env": env})
            )
        ),
    }));

    // The policy takes a namespace that berth leaves alone, so that the two can take turns.
    plane
        .kubectl(&["create", "-f", "benches/peers/rewrite-policy.yaml"], "")
        .succeeded();
    let only = json!({
        "spec": {
            "matchResources": {
                "namespaceSelector": {
                    "matchLabels": {"kubernetes.io/metadata.name": "kube-system"},
                },
            },
        },
    });
    plane
        .kubectl(
            &[
                "patch",
                "mutatingadmissionpolicybinding/placement",
                "--type=merge",
                "-p",
                &only.to_string(),
            ],
            "",
        )
        .succeeded();
    let _berth = plane.install(&[]);

    // Microseconds a pod in the policy, the mutating webhooks and the validating ones, as the API
    // server counts them.
    let cost = |pod: &Value| {
        let spent = || {
            let metrics = plane.call(Method::GET, "/metrics", None).unwrap_err();
            [
                "MutatingAdmissionPolicy",
                "MutatingAdmissionWebhook",
                "ValidatingAdmissionWebhook",
            ]
            .map(|plugin| {
                total(
                    &metrics,
                    "apiserver_admission_controller_admission_duration_seconds_sum",
                    &[&format!("name=\"{plugin}\""), "CREATE"],
                )
            })
        };
        until("the rewrite", || {
            plane.dry_run(pod).is_ok_and(|pod| {
                pod["spec"]["affinity"]
                    .to_string()
                    .matches("topologyKey")
                    .count()
                    == 4
            })
        });
        let before = spent();
        for _ in 0..200 {
            plane.dry_run(pod).unwrap();
        }
        let after = spent();
        [0, 1, 2].map(|index| (after[index] - before[index]) / 200.0 * 1e6)
    };
    for (size, pod) in [("small", small), ("large", large)] {
        let for_policy = pod
            .clone()
            .with(json!({"metadata": {"namespace": "kube-system"}}));
        let [theirs, mutating, both] = medians(9, || {
            let [theirs, ..] = cost(&for_policy);
            let [_, mutating, validating] = cost(&pod);
            [theirs, mutating, mutating + validating]
        });
        compare(
            &format!("Added to creating a {size} pod, the rewrite"),
            "µs",
            mutating,
            ("The policy", theirs),
            AtMost(1.0),
        );
        compare(
            "The same, with the fit check too",
            "µs",
            both,
            ("The policy", theirs),
            AtMost(1.0),
        );
    }
}

/// What `berth/spread` costs kube-scheduler itself.
pub fn spread_throughput() {
    let plane = Plane::start(&[]);
    plane.create(&cluster::objects(500).take(550).collect::<Vec<_>>());
    let _berth = plane.install(&[]);
    heading(&["300 pods on 500 nodes", "Placed a second"]);
    for (app, levels) in [
        ("plain", None),
        ("two", Some("zone, host")),
        ("all", Some("all")),
    ] {
        let replica = |number| {
            pod(app).with(json!({
                "metadata": {
                    "name": format!("{app}-{number}"),
                    "annotations": {"berth/spread": levels},
                },
            }))
        };
        plane.create(&(0..300).map(replica).collect::<Vec<_>>());
        plane.command("start scheduler --kube-api-qps 2000 --kube-api-burst 2000");
        let is_pending =
            |number| plane.get(&replica(number)).unwrap()["spec"]["nodeName"].is_null();
        until("the first pod", || !(0..300).step_by(100).all(is_pending));
        let began = Instant::now();
        until("every pod", || {
            plane
                .items("/api/v1/pods?fieldSelector=spec.nodeName=&limit=1")
                .is_empty()
        });
        println!(
            "| {} | {:.0} |",
            levels.unwrap_or("No spread"),
            300.0 / began.elapsed().as_secs_f64()
        );
        plane.command("stop scheduler");
    }
}

/// `filter_time` is the scheduler's for the pod that fits, in microseconds. It stops once it has a
/// tenth of the nodes.
fn ranking_and_placing(engine: &Engine, filter_time: f64) {
    let (_, pod, _) = &cluster::probes()[0];
    compare(
        "Ranking the pod that fits",
        "µs",
        timed(pod, |pod| assert_eq!(engine.rank(pod), 2000)),
        ("PreFilter and Filter", filter_time),
        AtMost(0.1),
    );
    let list = cluster::write(cluster::hard_objects(NODES));
    let hard = Engine::load(&[list.path().into()]);
    for (name, levels) in [
        ("no spread", None),
        ("soft spread", Some("all")),
        ("one to a host", Some("host=required")),
        ("`zone=even`", Some("zone=even")),
    ] {
        let annotations = json!({"metadata": {"annotations": {"berth/spread": levels}}});
        let replicas = workload("Deployment", 1000, &pod.clone().with(annotations));
        let own = timed(&replicas, |replicas| {
            assert_eq!(hard.assign_replicas(replicas), 1000);
        });
        compare(
            &format!("Placing 1,000 replicas of it on the hard cluster, {name}"),
            "ms",
            own / 1000.0,
            ("Filtering ten pods", filter_time / 100.0),
            AtMost(0.5),
        );
    }
}
