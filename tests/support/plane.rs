//! A real control plane on loopback, one for each test.

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Stdio},
    sync::Mutex,
};

use reqwest::{Method, blocking::Client};
use serde_json::{Value, json};

use super::{Edit, Ran, root, run, tool, trusting, until};

pub struct Plane {
    script: Option<Mutex<(Child, BufReader<ChildStdout>)>>,
    pub dir: PathBuf,
    server: String,
    token: String,
    client: Client,
}

impl Plane {
    /// `parts` are what to run besides the API server: `scheduler`, `controllers`.
    pub fn start(parts: &[&str]) -> Self {
        let mut child = tool(root("scripts/control-plane"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap());
        let mut dir = String::new();
        answers.read_line(&mut dir).unwrap();
        assert!(!dir.is_empty(), "the control plane did not start");
        let mut plane = Self::running_in(dir.trim().into());
        plane.script = Some(Mutex::new((child, answers)));
        for part in parts {
            plane.command(&format!("start {part}"));
        }
        plane
    }

    /// Connects to a control plane that a script has already started, with its files in `dir`.
    pub fn running_in(dir: PathBuf) -> Self {
        let config: Value =
            serde_json::from_slice(&std::fs::read(dir.join("kubeconfig")).unwrap()).unwrap();
        let text = |pointer| {
            config
                .pointer(pointer)
                .unwrap()
                .as_str()
                .unwrap()
                .to_owned()
        };
        Self {
            script: None,
            server: text("/clusters/0/cluster/server"),
            token: text("/users/0/user/token"),
            client: trusting(&std::fs::read(dir.join("certs/apiserver.crt")).unwrap())
                .build()
                .unwrap(),
            dir,
        }
    }

    /// Sends one command to `scripts/control-plane`, which lists them.
    pub fn command(&self, line: &str) {
        let (child, answers) = &mut *self.script.as_ref().unwrap().lock().unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap();
        assert_eq!(answers.lines().next().unwrap().unwrap(), "ok");
    }

    /// Starts the API server again, with these flags besides its usual ones.
    pub fn restart_apiserver(&self, flags: &str) {
        self.command("stop apiserver");
        self.command(&format!("start apiserver {flags}"));
    }

    pub fn file(&self, name: &str) -> String {
        self.dir.join(name).to_str().unwrap().into()
    }

    pub fn kubectl(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        run(
            tool("kubectl")
                .args([
                    "--kubeconfig",
                    &self.file("kubeconfig"),
                    "--cache-dir",
                    &self.file("cache"),
                ])
                .args(args),
            input,
        )
    }

    /// Makes one request as the admin. Fails with the API server's message.
    pub fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, String> {
        let media = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = self
            .client
            .request(method, format!("{}{path}", self.server))
            .bearer_auth(&self.token);
        let response = request
            .header("content-type", media)
            .body(body.map(Value::to_string).unwrap_or_default())
            .send();
        let response = response.map_err(|error| error.to_string())?;
        let succeeded = response.status().is_success();
        let text = response.text().map_err(|error| error.to_string())?;
        let answer: Value = serde_json::from_str(&text).map_err(|_| text)?;
        if succeeded {
            Ok(answer)
        } else {
            Err(answer["message"].as_str().unwrap_or_default().into())
        }
    }

    pub fn try_create(&self, object: &Value) -> Result<Value, String> {
        let made = self.call(Method::POST, &collection(object), Some(object))?;
        // The API server resets the status of any new object but a Node.
        if object["status"].is_null() || object["kind"] == "Node" {
            return Ok(made);
        }
        self.call(
            Method::PATCH,
            &format!("{}/status", address(object)),
            Some(&json!({"status": object["status"]})),
        )
    }

    #[track_caller]
    pub fn create(&self, objects: &[Value]) {
        for object in objects {
            self.try_create(object)
                .unwrap_or_else(|error| panic!("{error}: {object}"));
        }
    }

    pub fn dry_run(&self, object: &Value) -> Result<Value, String> {
        self.call(
            Method::POST,
            &format!("{}?dryRun=All", collection(object)),
            Some(object),
        )
    }

    pub fn get(&self, object: &Value) -> Option<Value> {
        self.call(Method::GET, &address(object), None).ok()
    }

    pub fn patch(&self, object: &Value, patch: &Value) -> Result<Value, String> {
        self.call(Method::PATCH, &address(object), Some(patch))
    }

    pub fn delete(&self, object: &Value) {
        self.call(
            Method::DELETE,
            &format!("{}?gracePeriodSeconds=0", address(object)),
            None,
        )
        .unwrap();
    }

    pub fn items(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.call(Method::GET, path, None).unwrap()["items"].take()).unwrap()
    }

    /// Runs a command, written with spaces between its words, on this cluster. Any manifests are its `-f`.
    pub fn berth(&self, command: &str, manifests: &[Value]) -> Ran {
        let kubeconfig = self.file("kubeconfig");
        let mut args: Vec<_> = command
            .split(' ')
            .chain(["--kubeconfig", &kubeconfig])
            .collect();
        if !manifests.is_empty() {
            args.extend(["-f", "-"]);
        }
        super::berth(&args, super::list(manifests).to_string())
    }

    /// What `berth check` says of these workloads on this cluster.
    pub fn check(&self, workloads: &[Value]) -> Vec<super::Checked> {
        super::Checked::all(&self.berth("check -o json", workloads))
    }

    /// How many calls the API server has made to a webhook.
    pub fn calls_to(&self, webhook: &str) -> usize {
        let metrics = self
            .kubectl(&["get", "--raw", "/metrics"], "")
            .succeeded()
            .out;
        let series = metrics.lines().filter(|line| {
            line.starts_with("apiserver_admission_webhook_request_total{")
                && line.contains(&format!("name=\"{webhook}\""))
        });
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
            .sum()
    }

    pub fn pods_of(&self, app: &str) -> Vec<Value> {
        self.items(&format!("/api/v1/pods?labelSelector=app={app}"))
    }

    /// Makes each assigned pod Ready, and removes each pod that is terminating.
    pub fn act_as_kubelet(&self) {
        let ready = json!({
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        for pod in self.items("/api/v1/pods?fieldSelector=spec.nodeName!=") {
            let address = address(&pod.clone().with(json!({"apiVersion": "v1", "kind": "Pod"})));
            // Either request may lose a race with a controller, and is then tried again.
            if pod["metadata"]["deletionTimestamp"].is_string() {
                let options = json!({
                    "gracePeriodSeconds": 0,
                    "preconditions": {"uid": pod["metadata"]["uid"]},
                });
                let _ = self.call(Method::DELETE, &address, Some(&options));
            } else if pod["status"]["phase"] == "Pending" {
                let _ = self.call(Method::PATCH, &format!("{address}/status"), Some(&ready));
            }
        }
    }

    pub fn await_rollout(&self, deployment: &Value) {
        until("the rollout to complete", || {
            self.act_as_kubelet();
            let now = self.get(deployment).unwrap();
            let counts = ["replicas", "updatedReplicas", "availableReplicas"]
                .map(|count| &now["status"][count]);
            now["status"]["observedGeneration"] == now["metadata"]["generation"]
                && counts == [&now["spec"]["replicas"]; 3]
                && self
                    .items("/api/v1/pods")
                    .iter()
                    .all(|pod| pod["metadata"]["deletionTimestamp"].is_null())
        });
    }

    /// The nodes of the pods of `app`, in order, once `count` of them are placed.
    pub fn await_placed(&self, app: &str, count: usize) -> Vec<String> {
        super::eventually("pods to be placed", || {
            let mut nodes: Vec<String> = self
                .pods_of(app)
                .iter()
                .filter_map(|pod| Some(pod["spec"]["nodeName"].as_str()?.into()))
                .collect();
            nodes.sort();
            (nodes.len() == count).then_some(nodes)
        })
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        // Waiting closes the script's standard input, which stops the script.
        let _ = self
            .script
            .as_mut()
            .map(|script| script.get_mut().map(|(child, _)| child.wait()));
    }
}

fn collection(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" }),
    };
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .map_or_else(String::new, |name| format!("/namespaces/{name}"));
    format!(
        "/{}/{version}{namespace}/{plural}",
        if version == "v1" { "api" } else { "apis" }
    )
}

pub fn address(object: &Value) -> String {
    format!(
        "{}/{}",
        collection(object),
        object["metadata"]["name"].as_str().unwrap()
    )
}
