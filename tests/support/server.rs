//! A running `berth serve`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use reqwest::{
    Certificate,
    blocking::{Client, ClientBuilder},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{berth_command, eventually, file, list, path, root, run, until};

pub const SERVICE: &str = "berth.berth.svc";

pub struct Server {
    child: Child,
    dir: TempDir,
    pub address: String,
    admin: String,
    pub client: Client,
}

pub fn trusting(ca: &Path) -> ClientBuilder {
    Client::builder().no_proxy().tls_certs_only(Certificate::from_pem_bundle(&fs::read(ca).unwrap()).unwrap())
}

impl Server {
    pub fn on_files(cluster: &[Value], config: &Value) -> Self {
        let (cluster, config) = (file(list(cluster).to_string()), file(config.to_string()));
        Self::start(&["--cluster", path(&cluster), "--config", path(&config)])
    }

    /// On a free port, with a development certificate.
    pub fn start(args: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        run(Command::new(root("certs/generate")).arg(dir.path()), "").succeeded();
        let tls = dir.path().to_owned();
        Self::spawn(dir, &tls, &[&["--listen", "127.0.0.1:0"], args].concat())
    }

    pub fn spawn(dir: TempDir, tls: &Path, args: &[&str]) -> Self {
        let mut command = berth_command();
        command.args(["serve", "--admin-listen", "127.0.0.1:0"]).args(args);
        command.arg("--tls-cert").arg(tls.join("tls.crt")).arg("--tls-key").arg(tls.join("tls.key"));
        let child = command.stderr(fs::File::create(dir.path().join("log")).unwrap()).spawn().unwrap();
        let mut server = Self { child, dir, address: String::new(), admin: String::new(), client: Client::new() };
        let serving = eventually("berth to listen", || {
            assert!(server.child.try_wait().unwrap().is_none(), "berth ended: {}", server.log());
            server.logged("serving").pop()
        });
        [server.address, server.admin] =
            ["listen", "admin_listen"].map(|key| serving[key].as_str().unwrap().to_owned());
        server.client = server.client_trusting(&tls.join("ca.crt")).http1_only().build().unwrap();
        server
    }

    /// It reaches this server under the name of berth's Service.
    pub fn client_trusting(&self, ca: &Path) -> ClientBuilder {
        trusting(ca).resolve(SERVICE, self.address.parse().unwrap())
    }

    pub fn ca(&self) -> PathBuf {
        self.dir.path().join("ca.crt")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    pub fn logged(&self, message: &str) -> Vec<Value> {
        self.log()
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["message"] == message)
            .collect()
    }

    pub fn admin(&self, route: &str) -> (u16, String) {
        let response = self.client.get(format!("http://{}{route}", self.admin)).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    pub fn await_ready(&self) {
        until("berth to be ready", || self.admin("/readyz").0 == 200);
    }

    /// The value of one series, written as the exposition writes it.
    pub fn metric(&self, series: &str) -> String {
        let (_, text) = self.admin("/metrics");
        text.lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))
            .unwrap_or_else(|| panic!("no {series} in {text}"))
            .into()
    }

    pub fn url(&self, route: &str) -> String {
        format!("https://{SERVICE}:{}{route}?timeout=5s", self.address.rsplit(':').next().unwrap())
    }

    /// The `response` of the answer.
    pub fn ask(&self, route: &str, review: &Value) -> Value {
        let mut answer: Value =
            self.client.post(self.url(route)).json(review).send().unwrap().error_for_status().unwrap().json().unwrap();
        assert_eq!((&answer["apiVersion"], &answer["kind"]), (&review["apiVersion"], &review["kind"]));
        assert_eq!(answer["response"]["uid"], review["request"]["uid"]);
        answer["response"].take()
    }

    pub fn validate(&self, object: &Value) -> Value {
        self.ask("/validate", &review(object, None))
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]), "").succeeded();
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        eventually("berth to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A CREATE, or with `old` an UPDATE.
pub fn review(object: &Value, old: Option<&Value>) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "7f3a", "kind": {"group": group, "version": version, "kind": object["kind"]},
        "namespace": object["metadata"]["namespace"], "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "object": object, "oldObject": old,
    }})
}
