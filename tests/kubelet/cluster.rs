//! A cluster of `scripts/node`, one for each test.

use std::{
    env,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use serde_json::{Value, json};

use super::replica::Replica;
use crate::support::*;

/// Tells the test that it is the copy which runs in the node's namespaces.
const INSIDE: &str = "BERTH_TEST_ON_NODE";

/// Runs `test` against a new cluster. Only a process in the node's namespaces can reach the
/// cluster, so the calling test is run again there.
pub fn on_a_node(test: impl FnOnce(&Cluster)) {
    if env::var_os(INSIDE).is_some() {
        return test(&Cluster(Plane::running_in(path_from_env("NODE_DIR"))));
    }
    let mut node = tool_of("helm", root("scripts/node"));
    node.arg(env::current_exe().unwrap()).args([
        "--ignored",
        "--exact",
        thread::current().name().unwrap(),
    ]);
    let ran = run(node.env(INSIDE, "1"), "");
    assert!(
        ran.status == 0 && ran.out.contains(" 1 passed;"),
        "{}{}",
        ran.out,
        ran.err
    );
}

fn path_from_env(variable: &str) -> PathBuf {
    env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set; run `make test-kubelet`"))
        .into()
}

/// An image, and the chart that goes with it.
pub struct Version {
    pub repository: &'static str,
    image: PathBuf,
    chart: PathBuf,
}

impl Version {
    pub fn current() -> Self {
        Self {
            repository: "localhost/berth",
            image: path_from_env("IMAGE"),
            chart: root("deploy/chart"),
        }
    }

    pub fn released() -> Self {
        let dir = path_from_env("RELEASED");
        Self {
            repository: "localhost/released",
            image: dir.join("berth.oci.tar"),
            chart: dir.join("deploy/chart"),
        }
    }
}

/// The chart's values for a test that allows no failed call. A debug build on a busy machine may be
/// slow, and that is no failure.
pub fn patient() -> Value {
    json!({"webhook": {"mutateTimeoutSeconds": 25, "validateTimeoutSeconds": 25}})
}

/// A pod that the node can run.
pub fn sleeper(name: &str) -> Value {
    let container =
        json!({"name": "app", "image": "localhost/busybox:1", "imagePullPolicy": "Never"});
    pod(name).spec(json!({"containers": [container], "terminationGracePeriodSeconds": 0}))
}

pub fn real_node() -> Value {
    object("v1", "Node", "real")
}

pub fn is_ready(pod: &Value) -> bool {
    let conditions = pod["status"]["conditions"].as_array();
    conditions
        .into_iter()
        .flatten()
        .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

pub fn ctr(args: &[&str]) {
    run(
        Command::new("ctr")
            .args(["--namespace", "k8s.io"])
            .args(args),
        "",
    )
    .succeeded();
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub struct Cluster(Plane);

impl Deref for Cluster {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.0
    }
}

impl Cluster {
    /// Installs the chart into a namespace that enforces the restricted profile. It returns once
    /// both replicas serve.
    pub fn install(&self, version: &Version, values: Value) -> Vec<Replica<'_>> {
        let restricted =
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        self.create(&[object("v1", "Namespace", "berth").with(restricted)]);
        self.release("install", version, values);
        let replicas = self.await_replicas();
        self.await_webhooks();
        replicas
    }

    /// `verb` is Helm's: `install` or `upgrade`. Returns what Helm prints.
    pub fn release(&self, verb: &str, version: &Version, values: Value) -> String {
        ctr(&[
            "images",
            "import",
            "--base-name",
            version.repository,
            text(&version.image),
        ]);
        let values = json!({"image": {"repository": version.repository, "pullPolicy": "Never"}})
            .with(values);
        let chart = text(&version.chart);
        let kubeconfig = self.file("kubeconfig");
        helm(
            &[
                verb,
                "berth",
                chart,
                "--namespace",
                "berth",
                "--kubeconfig",
                &kubeconfig,
            ],
            &values,
        )
        .succeeded()
        .out
    }

    pub fn replicas(&self) -> Vec<Replica<'_>> {
        let pods =
            self.items("/api/v1/namespaces/berth/pods?labelSelector=app.kubernetes.io/name=berth");
        pods.into_iter()
            .map(|pod| Replica::new(self, pod))
            .collect()
    }

    /// Waits until two replicas of the latest template are Ready, and all others have gone.
    pub fn await_replicas(&self) -> Vec<Replica<'_>> {
        eventually("two ready replicas", || {
            let deployment = self
                .get(&object("apps/v1", "Deployment", "berth").within("berth"))
                .unwrap();
            let is_rolled_out = deployment["status"]["observedGeneration"]
                == deployment["metadata"]["generation"]
                && deployment["status"]["updatedReplicas"] == 2;
            let replicas = self.replicas();
            let are_ready = replicas.iter().all(Replica::is_ready);
            (is_rolled_out && replicas.len() == 2 && are_ready).then_some(replicas)
        })
    }

    /// Adds Nodes that are Ready and have no kubelet. They lack the label for Linux, so no replica
    /// goes there.
    pub fn add_nodes(&self, nodes: &[Value]) {
        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        for node in nodes {
            self.create(&[node.clone().with(ready.clone())]);
        }
        let is_tainted = |node| {
            self.get(node).unwrap()["spec"]
                .to_string()
                .contains("node.kubernetes.io/not-ready")
        };
        until("the nodes to be taken as ready", || {
            !nodes.iter().any(is_tainted)
        });
    }

    /// A dry run of an annotated pod. The pod may be refused, but is never admitted without its
    /// rewrite.
    pub fn try_rewrite(&self) -> Result<(), String> {
        let admitted = self.dry_run(&sleeper("web").annotated("berth/spread", "host"))?;
        assert!(
            admitted["spec"]["affinity"]["podAntiAffinity"].is_object(),
            "no rewrite in {admitted}"
        );
        Ok(())
    }

    /// How many calls to the validating webhook have failed open.
    pub fn failed_open(&self) -> u64 {
        let metrics = self
            .kubectl(&["get", "--raw", "/metrics"], "")
            .succeeded()
            .out;
        let series = "apiserver_admission_webhook_fail_open_count{name=\"validate.berth.svc\"";
        let line = metrics.lines().find(|line| line.starts_with(series));
        line.map_or(0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    }
}

impl Drop for Cluster {
    /// The cluster ends with its test, so this is the last chance to see why the test failed.
    fn drop(&mut self) {
        if !thread::panicking() {
            return;
        }
        for command in [
            "get pods --all-namespaces --output wide",
            "get pods --namespace berth \
             --output custom-columns=NAME:.metadata.name,ENDED:..terminated.reason",
            "events --all-namespaces",
            "logs --namespace berth --selector app.kubernetes.io/name --prefix --tail 20",
        ] {
            let ran = self.kubectl(&command.split(' ').collect::<Vec<_>>(), "");
            eprintln!("$ kubectl {command}\n{}{}", ran.out, ran.err);
        }
    }
}
