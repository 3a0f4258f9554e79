//! The kubeconfigs and flags that kubectl takes, each put to the real kubectl and to berth.

use std::{
    fs,
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::support::*;

/// Nothing listens here.
const NOWHERE: &str = "http://127.0.0.1:1";

struct Clients {
    plane: Plane,
    admin: Value,
}

/// The environment and the flags of one run, besides `KUBECONFIG`.
#[derive(Clone, Copy, Default)]
struct Setting<'a> {
    variables: &'a [(&'a str, &'a str)],
    flags: &'a [&'a str],
}

impl Clients {
    fn new() -> Self {
        let plane = Plane::start(&[]);
        plane.create(&usual_cluster());
        let admin = serde_json::from_slice(&fs::read(plane.file("kubeconfig")).unwrap()).unwrap();
        Self { plane, admin }
    }

    fn token(&self) -> &str {
        self.admin["users"][0]["user"]["token"].as_str().unwrap()
    }

    fn with_user(&self, user: Value) -> NamedTempFile {
        let mut config = self.admin.clone();
        config["users"][0]["user"] = user;
        file(config.to_string())
    }

    fn with_cluster(&self, changes: Value) -> NamedTempFile {
        let mut config = self.admin.clone();
        let cluster = &mut config["clusters"][0]["cluster"];
        *cluster = cluster.take().with(changes);
        file(config.to_string())
    }

    /// Lists the nodes with kubectl, and with berth.
    fn run_both(&self, kubeconfig: &str, setting: Setting<'_>) -> [Ran; 2] {
        let mut kubectl = tool("kubectl");
        kubectl.args(["get", "nodes", "--cache-dir", &self.plane.file("cache")]);
        let mut berth = berth_command();
        berth.arg("price");
        [kubectl, berth].map(|mut command| {
            command
                .env_remove("NO_PROXY")
                .env_remove("no_proxy")
                .env("KUBECONFIG", kubeconfig);
            run(
                command
                    .envs(setting.variables.iter().copied())
                    .args(setting.flags),
                "",
            )
        })
    }

    #[track_caller]
    fn assert_both_work(&self, kubeconfig: &str, setting: Setting<'_>) {
        for ran in self.run_both(kubeconfig, setting) {
            assert_has(&ran.succeeded().out, "gpu-a");
        }
    }

    /// Returns what berth says.
    #[track_caller]
    fn assert_both_fail(&self, kubeconfig: &str, setting: Setting<'_>) -> String {
        let [kubectl, berth] = self.run_both(kubeconfig, setting);
        assert_eq!(
            [kubectl.status, berth.status],
            [1, 2],
            "{kubectl:?} {berth:?}"
        );
        berth.err
    }
}

fn with_flags<'a>(flags: &'a [&'a str]) -> Setting<'a> {
    Setting {
        flags,
        variables: &[],
    }
}

/// A SOCKS5 proxy for addresses on loopback, and the count of its connections.
fn socks_proxy() -> (String, Arc<AtomicUsize>) {
    fn serve(mut client: TcpStream) -> io::Result<u64> {
        let mut greeting = [0; 2];
        client.read_exact(&mut greeting)?;
        client.read_exact(&mut vec![0; greeting[1].into()])?;
        client.write_all(&[5, 0])?;
        let mut request = [0; 10];
        client.read_exact(&mut request)?;
        assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
        let port = u16::from_be_bytes([request[8], request[9]]);
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        io::copy(&mut client, &mut server)
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let counted = connections.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            counted.fetch_add(1, Ordering::Relaxed);
            thread::spawn(|| serve(client));
        }
    });
    (url, connections)
}

#[test]
fn files_flags_and_proxies_mean_what_they_mean_to_kubectl() {
    let clients = Clients::new();
    let admin = clients.plane.file("kubeconfig");
    let plain = Setting::default();

    let no_context = file(r#"{"apiVersion": "v1", "kind": "Config", "current-context": ""}"#);
    let empty = file("");
    for first in ["/nonexistent/config", path(&no_context), path(&empty), ""] {
        clients.assert_both_work(&format!("{first}:{admin}"), plain);
    }
    let token_file = file(format!("{}\n", clients.token()));
    clients.assert_both_work(
        path(&clients.with_user(json!({"tokenFile": path(&token_file)}))),
        plain,
    );

    for no_proxy in ["", "example.com,"] {
        let variables = &[("HTTPS_PROXY", NOWHERE), ("NO_PROXY", no_proxy)];
        clients.assert_both_work(
            &admin,
            Setting {
                variables,
                flags: &[],
            },
        );
    }
    let (proxy, connections) = socks_proxy();
    let proxied = clients.with_cluster(json!({"proxy-url": proxy}));
    clients.assert_both_work(
        path(&proxied),
        Setting {
            variables: &[("NO_PROXY", "127.0.0.1,")],
            flags: &[],
        },
    );
    let before = connections.load(Ordering::Relaxed);
    berth(&["price", "--kubeconfig", path(&proxied)], "").succeeded();
    assert!(connections.load(Ordering::Relaxed) > before);

    let server = clients.admin["clusters"][0]["cluster"]["server"]
        .as_str()
        .unwrap();
    let elsewhere = clients.with_cluster(json!({"server": NOWHERE}));
    clients.assert_both_work(
        path(&elsewhere),
        with_flags(&["--server", server, "--request-timeout", "60"]),
    );
    let mut nobody = clients.admin.clone();
    nobody["contexts"][0]["context"]["user"] = json!("nobody");
    clients.assert_both_work(
        path(&file(nobody.to_string())),
        with_flags(&["--user", "admin"]),
    );
    clients.assert_both_work(
        &admin,
        with_flags(&["--as", "dev", "--as-group", "system:masters"]),
    );
    for ran in clients.run_both(&admin, with_flags(&["--as", "dev"])) {
        assert_has(&ran.err, r#"User "dev" cannot list resource "nodes""#);
    }

    let no_scheme = clients.with_cluster(json!({"server": "127.0.0.1:1"}));
    assert_has(
        &clients.assert_both_fail(path(&no_scheme), plain),
        "is not a URL that starts with https://",
    );
    assert_has(
        &clients.assert_both_fail(&admin, with_flags(&["--user", "root"])),
        r#"no user named "root""#,
    );
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = [
        "--server",
        &format!("http://{}", silent.local_addr().unwrap()),
        "--request-timeout",
        "200ms",
    ];
    assert_has(
        &clients.assert_both_fail(&admin, with_flags(&flags)),
        "no answer came within 200ms",
    );
}

#[test]
fn credentials_are_chosen_as_by_kubectl_and_never_shown() {
    let clients = Clients::new();
    let admin = clients.plane.file("kubeconfig");
    let plain = Setting::default();
    let token_file = file(clients.token());
    for user in [
        json!({"token": "stale", "tokenFile": path(&token_file)}),
        json!({"token": clients.token(), "client-certificate": "", "client-key": "", "username": ""}),
    ] {
        clients.assert_both_work(path(&clients.with_user(user)), plain);
    }
    let unverified =
        clients.with_cluster(json!({"certificate-authority": "", "tls-server-name": ""}));
    clients.assert_both_work(
        path(&unverified),
        with_flags(&["--insecure-skip-tls-verify", "--context="]),
    );
    let stale = clients.with_user(json!({"token": "stale"}));
    clients.assert_both_work(
        path(&stale),
        with_flags(&["--token", clients.token(), "--kubeconfig="]),
    );

    let broken = clients.with_user(json!({"token": "first\nsecond"}));
    assert_has(
        &clients.assert_both_fail(path(&broken), plain),
        "the token has a new line",
    );
    let with_password = with_flags(&["--server", "https://me:hunter2@127.0.0.1:1"]);
    assert!(
        !clients
            .assert_both_fail(&admin, with_password)
            .contains("hunter2")
    );

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    berth(
        &[
            "price",
            "--kubeconfig",
            &admin,
            "--server",
            &url,
            "--request-timeout",
            "1",
        ],
        "",
    );
    let mut request = String::new();
    listener
        .accept()
        .unwrap()
        .0
        .read_to_string(&mut request)
        .unwrap();
    assert!(
        request.starts_with("GET ") && !request.contains(clients.token()),
        "{request}"
    );
}

#[test]
fn a_plugin_runs_once_and_a_certificate_may_be_of_version_1() {
    let clients = Clients::new();
    let plain = Setting::default();
    let dir = TempDir::new().unwrap();
    let inside = |name: &str| dir.path().join(name).to_str().unwrap().to_owned();
    let make_certificates = "
        key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
        openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.crt
        openssl req $key -subj /CN=old/O=system:masters -keyout user.key -out user.csr
        openssl req -x509v1 -in user.csr -CA ca.crt -CAkey ca.key -out user.crt ||
          openssl x509 -req -in user.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out user.crt
        openssl x509 -in user.crt -noout -text";
    let made = run(
        Command::new("sh")
            .args(["-c", make_certificates])
            .current_dir(&dir),
        "",
    );
    assert_has(&made.out, "Version: 1 ");
    clients
        .plane
        .restart_apiserver(&format!("--client-ca-file {}", inside("ca.crt")));
    let by_certificate =
        json!({"client-certificate": inside("user.crt"), "client-key": inside("user.key")});
    clients.assert_both_work(path(&clients.with_user(by_certificate)), plain);

    let api = "client.authentication.k8s.io/v1";
    let plugin = |command: &str, args: &[&str]| {
        let exec = json!({"apiVersion": api, "command": command, "args": args, "interactiveMode": "IfAvailable"});
        clients.with_user(
            json!({"exec": exec.with(json!({"installHint": "Get it from\nyour platform team."}))}),
        )
    };
    let pem = |name| fs::read_to_string(inside(name)).unwrap();
    let printing = |status: Value| {
        let credential = json!({"apiVersion": api, "kind": "ExecCredential", "status": status});
        fs::write(inside("credential"), credential.to_string()).unwrap();
        fs::write(inside("runs"), "").unwrap();
        plugin(
            "sh",
            &[
                "-c",
                r#"cat >/dev/null; echo >>"$0"; cat "$1""#,
                &inside("runs"),
                &inside("credential"),
            ],
        )
    };
    for status in [
        json!({"token": clients.token()}),
        json!({"token": clients.token(), "expirationTimestamp": "2999-01-01T00:00:00Z"}),
        json!({"clientCertificateData": pem("user.crt"), "clientKeyData": pem("user.key")}),
    ] {
        let kubeconfig = printing(status);
        clients.assert_both_work(path(&kubeconfig), plain);
        assert_eq!(pem("runs").len(), 2, "once for kubectl, and once for berth");
        let piped = berth(
            &["check", "-f", "-", "--kubeconfig", path(&kubeconfig)],
            pod("web").to_string(),
        );
        assert_has(&piped.succeeded().out, "1 workload checked");
    }
    let expired = json!({"token": clients.token(), "expirationTimestamp": "2000-01-01T00:00:00Z"});
    for status in [expired, json!({"token": "refused"})] {
        let kubeconfig = printing(status);
        let _server = Server::start(&["--kubeconfig", path(&kubeconfig)]);
        until("the plugin to run again", || pem("runs").len() > 1);
    }
    let beside_empty_token = printing(json!({"token": clients.token()}));
    let mut config: Value =
        serde_json::from_slice(&fs::read(&beside_empty_token).unwrap()).unwrap();
    config["users"][0]["user"]["token"] = json!("");
    clients.assert_both_work(path(&file(config.to_string())), plain);
    assert_has(
        &clients.assert_both_fail(path(&printing(json!({}))), plain),
        "with a token or a certificate",
    );

    assert_has(
        &clients.assert_both_fail(path(&plugin("no-such-plugin", &[])), plain),
        "plugin no-such-plugin was not found. Get it from your platform team.",
    );
    let failed = clients.assert_both_fail(
        path(&plugin("sh", &["-c", "echo $((6 * 7))secret; exit 3"])),
        plain,
    );
    assert!(
        failed.contains("failed, with exit status: 3") && !failed.contains("42secret"),
        "{failed}"
    );
}
