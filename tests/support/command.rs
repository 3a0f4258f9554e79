//! Runs berth and other programs.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::Write,
    process::{Command, Stdio},
    sync::Mutex,
};

use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{list, root};

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{self:?}");
        self
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let input = file(input);
    let output = command
        .stdin(input.reopen().map(Stdio::from).unwrap())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().expect("a signal ended it"),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// A `berth` command that can reach no cluster unless the test names one.
pub fn berth_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_berth"));
    command
        .env("KUBECONFIG", "/nonexistent/kubeconfig")
        .current_dir(root(""));
    for proxy in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
        command.env_remove(proxy);
    }
    command
}

/// The folder that holds `berth` and `kubectl-berth`.
pub fn programs() -> &'static std::path::Path {
    std::path::Path::new(env!("CARGO_BIN_EXE_berth"))
        .parent()
        .unwrap()
}

/// A command with the control plane's programs on its `PATH`.
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    tool_of("control-plane", program)
}

/// A command with berth and one set of `scripts/tools` on its `PATH`. If the tools cannot be
/// fetched, every test that needs them fails.
pub fn tool_of(set: &'static str, program: impl AsRef<OsStr>) -> Command {
    static PATHS: Mutex<BTreeMap<&str, String>> = Mutex::new(BTreeMap::new());
    let mut paths = PATHS.lock().unwrap();
    let mut command = Command::new(program);
    let path = paths.entry(set).or_insert_with(|| {
        run(Command::new(root("scripts/tools")).arg(set), "")
            .succeeded()
            .out
    });
    command
        .env("PATH", format!("{}:{}", programs().display(), path.trim()))
        .env("NO_PROXY", "*")
        .current_dir(root(""));
    command
}

pub fn berth(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run(berth_command().args(args), input)
}

pub fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

pub fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

/// One result of `berth check -o json`.
#[derive(Debug, Deserialize, PartialEq)]
pub struct Checked {
    pub name: String,
    pub verdict: String,
    pub denied: bool,
    pub message: String,
    pub field: Option<String>,
    pub warnings: Vec<String>,
    pub nodes: Vec<String>,
    pub reasons: Vec<Reason>,
    pub replicas: Replicas,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Replicas {
    pub wanted: usize,
    pub fit: usize,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Reason {
    pub reason: String,
    pub nodes: usize,
}

impl Checked {
    pub fn all(ran: &Ran) -> Vec<Self> {
        let results: Vec<Self> = serde_json::from_value(ran.json()["results"].take()).unwrap();
        assert_eq!(
            ran.status,
            i32::from(results.iter().any(|result| result.denied)),
            "{ran:?}"
        );
        results
    }

    pub fn first_line(&self) -> &str {
        self.message.lines().next().unwrap()
    }
}

/// Runs a command, written with spaces between its words, on files. Any manifests are its `-f`.
pub fn on_files(command: &str, config: &Value, cluster: &[Value], manifests: &[Value]) -> Ran {
    let config = file(config.to_string());
    let cluster = file(list(cluster).to_string());
    let mut args: Vec<_> = command.split(' ').collect();
    args.extend(["--cluster", path(&cluster), "--config", path(&config)]);
    if !manifests.is_empty() {
        args.extend(["-f", "-"]);
    }
    berth(&args, list(manifests).to_string())
}

pub fn check_all(config: &Value, cluster: &[Value], manifests: &[Value]) -> Vec<Checked> {
    Checked::all(&on_files("check -o json", config, cluster, manifests))
}

pub fn check_with(config: &Value, cluster: &[Value], workload: &Value) -> Checked {
    check_all(config, cluster, std::slice::from_ref(workload)).remove(0)
}

pub fn check(cluster: &[Value], workload: &Value) -> Checked {
    check_with(&Value::Null, cluster, workload)
}

/// The object as `berth rewrite` leaves it. A Pod reaches `/validate` in this form.
pub fn rewritten(object: &Value) -> Value {
    let ran = berth(&["rewrite", "-o", "json"], object.to_string()).succeeded();
    ran.json()["items"][0].take()
}
