//! A running `berth serve`.

use std::{
    fs,
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::Arc,
};

use reqwest::{
    Certificate,
    blocking::{Client, ClientBuilder},
};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::{berth_command, eventually, file, list, path, root, run, until};

pub const SERVICE: &str = "berth.berth.svc";

pub type Connection = StreamOwned<ClientConnection, TcpStream>;

/// A development CA and its serving pair, in a folder.
pub struct Pki(TempDir);

impl Pki {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        run(Command::new(root("certs/generate")).arg(dir.path()), "").succeeded();
        Self(dir)
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn ca(&self) -> Vec<u8> {
        fs::read(self.dir().join("ca.crt")).unwrap()
    }
}

pub fn tls_flags(dir: &Path) -> [PathBuf; 4] {
    [
        "--tls-cert".into(),
        dir.join("tls.crt"),
        "--tls-key".into(),
        dir.join("tls.key"),
    ]
}

pub fn trusting(ca: &[u8]) -> ClientBuilder {
    Client::builder()
        .no_proxy()
        .tls_certs_only(Certificate::from_pem_bundle(ca).unwrap())
}

pub struct Server {
    child: Child,
    log: NamedTempFile,
    pub address: String,
    pub admin: String,
    pub client: Client,
    pub pki: Option<Pki>,
    /// The configuration file, which the server reloads while it runs.
    config: Option<NamedTempFile>,
}

impl Server {
    pub fn on_files(cluster: &[Value], config: &Value) -> Self {
        let cluster = file(list(cluster).to_string());
        let config = file(config.to_string());
        let mut server = Self::start(&["--cluster", path(&cluster), "--config", path(&config)]);
        server.config = Some(config);
        server
    }

    /// Starts a server on a free port, with a development certificate.
    pub fn start(args: &[&str]) -> Self {
        let pki = Pki::new();
        let mut server = Self::spawn(
            berth_command()
                .args(["serve", "--listen", "127.0.0.1:0"])
                .args(args)
                .args(tls_flags(pki.dir())),
        );
        server.trust(&pki.ca());
        server.pki = Some(pki);
        server
    }

    pub fn spawn(serve: &mut Command) -> Self {
        let log = file("");
        let child = serve
            .args(["--admin-listen", "127.0.0.1:0"])
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        let mut server = Self {
            child,
            log,
            address: String::new(),
            admin: String::new(),
            client,
            pki: None,
            config: None,
        };
        let serving = eventually("berth to listen", || {
            assert!(server.is_running(), "berth ended: {}", server.log());
            server.logged("serving").pop()
        });
        [server.address, server.admin] =
            ["listen", "admin_listen"].map(|key| serving[key].as_str().unwrap().to_owned());
        server
    }

    pub fn trust(&mut self, ca: &[u8]) {
        self.client = self.client_trusting(ca).http1_only().build().unwrap();
    }

    /// A client that reaches this server under the name of berth's Service.
    pub fn client_trusting(&self, ca: &[u8]) -> ClientBuilder {
        trusting(ca).resolve(SERVICE, self.address.parse().unwrap())
    }

    /// A raw TLS connection, for a test that writes HTTP itself. `protocol` is the name in ALPN.
    pub fn connect(&self, protocol: &str) -> Connection {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(&self.ca()).unwrap())
            .unwrap();
        let config = ClientConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ));
        let mut config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols.push(protocol.into());
        let session = ClientConnection::new(Arc::new(config), SERVICE.try_into().unwrap()).unwrap();
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        StreamOwned::new(session, stream)
    }

    pub fn ca(&self) -> Vec<u8> {
        self.pki.as_ref().unwrap().ca()
    }

    pub fn configure(&self, text: &str) {
        fs::write(self.config.as_ref().unwrap(), text).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn logged(&self, message: &str) -> Vec<Value> {
        self.log()
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["message"] == message)
            .collect()
    }

    pub fn admin(&self, route: &str) -> (u16, String) {
        let response = self
            .client
            .get(format!("http://{}{route}", self.admin))
            .send()
            .unwrap();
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
        format!(
            "https://{SERVICE}:{}{route}?timeout=5s",
            self.address.rsplit(':').next().unwrap()
        )
    }

    /// Posts an AdmissionReview, and returns the `response` that comes back.
    pub fn ask(&self, route: &str, review: &Value) -> Value {
        let mut answer: Value = self
            .client
            .post(self.url(route))
            .json(review)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .unwrap();
        assert_eq!(answer["apiVersion"], review["apiVersion"]);
        assert_eq!(answer["kind"], review["kind"]);
        assert_eq!(answer["response"]["uid"], review["request"]["uid"]);
        answer["response"].take()
    }

    pub fn validate(&self, object: &Value) -> Value {
        self.ask("/validate", &review(object, None))
    }

    /// Waits until berth says `part` about an object, and returns whether it was allowed.
    #[track_caller]
    pub fn await_answer(&self, object: &Value, part: &str) -> bool {
        eventually(part, || {
            Some(self.validate(object)).filter(|response| response.to_string().contains(part))
        })["allowed"]
            == true
    }

    /// The server's memory. The measure `VmRSS` is its present use, and `VmHWM` is its peak.
    pub fn kibibytes(&self, measure: &str) -> usize {
        kibibytes_of(self.child.id(), measure).unwrap()
    }

    pub fn signal(&self, name: &str) {
        run(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]),
            "",
        )
        .succeeded();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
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

/// One measure of a process's memory, or `None` once the process has ended.
pub fn kibibytes_of(process: u32, measure: &str) -> Option<usize> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status
        .lines()
        .find(|line| line.starts_with(measure))?
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
}

/// A kubeconfig for a stand-in API server that speaks plain HTTP.
pub fn kubeconfig_for(address: &str) -> NamedTempFile {
    let cluster = json!({"name": "a", "cluster": {"server": format!("http://{address}")}});
    let context = json!({"name": "a", "context": {"cluster": "a"}});
    let kubeconfig = json!({"current-context": "a", "contexts": [context], "clusters": [cluster]});
    file(kubeconfig.to_string())
}

/// The AdmissionReview of a CREATE, or with `old` of an UPDATE.
pub fn review(object: &Value, old: Option<&Value>) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "7f3a", "kind": {"group": group, "version": version, "kind": object["kind"]},
        "namespace": object["metadata"]["namespace"],
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "object": object, "oldObject": old,
    }})
}

/// The AdmissionReview of an administrator's UPDATE of `old`, or without `new` of its DELETE.
pub fn review_of_change(old: &Value, new: Option<&Value>) -> Value {
    let mut review = review(old, Some(old));
    let request = &mut review["request"];
    request["operation"] = json!(if new.is_some() { "UPDATE" } else { "DELETE" });
    request["object"] = json!(new);
    request["userInfo"] = json!({"username": "admin"});
    review
}
