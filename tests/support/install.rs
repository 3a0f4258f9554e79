//! berth on a control plane, as `deploy/` installs it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    Edit, Plane, Ran, Server, berth_command, file, object, path, pod, root, run, tool, tool_of,
    until,
};

pub fn helm(args: &[&str], values: &Value) -> Ran {
    let values = (!values.is_null()).then(|| file(values.to_string()));
    run(
        tool_of("helm", "helm")
            .args(args)
            .args(values.iter().flat_map(|values| ["--values", path(values)])),
        "",
    )
}

pub fn tls_secret() -> Value {
    object("v1", "Secret", "berth-tls").within("berth")
}

pub fn webhook_configuration(kind: &str) -> Value {
    object(
        "admissionregistration.k8s.io/v1",
        &format!("{kind}WebhookConfiguration"),
        "berth",
    )
}

impl Plane {
    /// Applies `deploy/`, and returns the address of its Service.
    pub fn deploy(&self) -> String {
        run(tool(root("scripts/install-local")).arg(&self.dir), "")
            .succeeded()
            .out
    }

    /// Starts one replica, under berth's `ServiceAccount`.
    pub fn replica(&self, address: &str, args: &[&str]) -> Server {
        Server::spawn(
            berth_command()
                .args([
                    "serve",
                    "--listen",
                    address,
                    "--kubeconfig",
                    &self.file("berth.kubeconfig"),
                ])
                .args(args),
        )
    }

    /// Applies `deploy/`, and runs one replica behind its Service.
    pub fn install(&self, args: &[&str]) -> Server {
        self.serve(&self.deploy(), args)
    }

    /// The same with the chart, for this configuration.
    pub fn install_chart(&self, config: &Value) -> Server {
        let values = file(json!({"config": config}).to_string());
        let mut install = tool_of("helm", root("scripts/install-local"));
        let address = run(install.arg(&self.dir).args(["--values", path(&values)]), "")
            .succeeded()
            .out;
        let config_file = self.file("config.json");
        std::fs::write(&config_file, config.to_string()).unwrap();
        self.serve(&address, &["--config", &config_file])
    }

    fn serve(&self, address: &str, args: &[&str]) -> Server {
        let mut server = self.replica(address, args);
        server.await_ready();
        server.trust(&self.stored("ca.crt"));
        self.await_webhooks();
        server
    }

    /// The value of one key of berth's Secret.
    pub fn stored(&self, key: &str) -> Vec<u8> {
        BASE64_STANDARD
            .decode(
                self.get(&tls_secret()).unwrap()["data"][key]
                    .as_str()
                    .unwrap(),
            )
            .unwrap()
    }

    /// Waits until the API server calls both webhooks. It learns of them through a watch, so that
    /// takes a moment.
    pub fn await_webhooks(&self) {
        for (key, webhook) in [("berth/require", "mutate"), ("berth/fit", "validate")] {
            let refused = || {
                self.dry_run(&pod("probe").annotated(key, "?"))
                    .err()
                    .unwrap_or_default()
            };
            until("the webhooks to be called", || {
                refused().contains(&format!("\"{webhook}.berth.svc\" denied"))
            });
        }
    }
}
