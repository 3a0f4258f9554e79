//! Headless Chromium, driven by `chromedriver` on loopback.

use std::{
    io::{BufRead, BufReader},
    os::unix::fs::MetadataExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::blocking::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Keys, as the protocol spells them.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Child,
    client: Client,
    session: String,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn()
            .expect("Chromium and chromedriver are installed");
        let port = BufReader::new(driver.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| {
                let line = line.unwrap();
                let (_, port) = line.split_once("started successfully on port ")?;
                Some(port.trim_end_matches('.').to_owned())
            });

        let profile = TempDir::new().unwrap();
        let user_data = format!("--user-data-dir={}", profile.path().display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--window-size=1280,1100",
            &user_data,
        ];
        // Chromium does not start as root with its sandbox.
        if profile.path().metadata().unwrap().uid() == 0 {
            args.push("--no-sandbox");
        }
        let mut browser = Self {
            driver,
            client: Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .timeout(None)
                .build()
                .unwrap(),
            session: format!("http://127.0.0.1:{}/session", port.unwrap()),
            _profile: profile,
        };
        let capabilities = json!({
            "goog:chromeOptions": {"args": args},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        });
        let started = browser.post("", &json!({"capabilities": {"alwaysMatch": capabilities}}));
        browser.session = format!(
            "{}/{}",
            browser.session,
            started["sessionId"].as_str().unwrap()
        );
        browser
    }

    fn post(&self, path: &str, body: &Value) -> Value {
        let response = self
            .client
            .post(format!("{}{path}", self.session))
            .json(body)
            .send()
            .unwrap();
        let succeeded = response.status().is_success();
        let value = response.json::<Value>().unwrap()["value"].take();
        assert!(succeeded, "{path} {body}: {value}");
        value
    }

    /// Opens a file, and forgets what the browser logged before.
    pub fn open(&self, file: &Path) {
        self.post("/url", &json!({"url": "about:blank"}));
        self.log("performance");
        self.post(
            "/url",
            &json!({"url": format!("file://{}", file.display())}),
        );
    }

    pub fn click(&self, selector: &str) {
        let found = self.post(
            "/element",
            &json!({"using": "css selector", "value": selector}),
        );
        let id = found
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_str()
            .unwrap();
        self.post(&format!("/element/{id}/click"), &json!({}));
    }

    pub fn press(&self, key: &str) {
        let actions = ["keyDown", "keyUp"].map(|action| json!({"type": action, "value": key}));
        self.post(
            "/actions",
            &json!({"actions": [{"type": "key", "id": "keyboard", "actions": actions}]}),
        );
    }

    /// The value of a JavaScript expression.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            &json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The text that a reader sees in an element.
    pub fn text(&self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector('{selector}').innerText"))
            .as_str()
            .unwrap()
            .into()
    }

    /// `scheme` is `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", &features);
    }

    /// The window's content, as PNG.
    pub fn screenshot(&self) -> Vec<u8> {
        let image = self.devtools("Page.captureScreenshot", &json!({}));
        BASE64_STANDARD
            .decode(image["data"].as_str().unwrap())
            .unwrap()
    }

    fn devtools(&self, command: &str, parameters: &Value) -> Value {
        self.post(
            "/goog/cdp/execute",
            &json!({"cmd": command, "params": parameters}),
        )
    }

    fn log(&self, kind: &str) -> Vec<String> {
        let entries = self.post("/se/log", &json!({"type": kind}));
        let entries = entries.as_array().unwrap().iter();
        entries
            .map(|entry| entry["message"].as_str().unwrap().into())
            .collect()
    }

    /// All that was written to the console since the last call.
    pub fn console(&self) -> Vec<String> {
        self.log("browser")
    }

    /// The address of each request since the file was opened, its own included.
    pub fn requests(&self) -> Vec<String> {
        let events = self
            .log("performance")
            .into_iter()
            .map(|event| serde_json::from_str::<Value>(&event).unwrap());
        events
            .filter(|event| event["message"]["method"] == "Network.requestWillBeSent")
            .map(|event| {
                event["message"]["params"]["request"]["url"]
                    .as_str()
                    .unwrap()
                    .into()
            })
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session closes Chromium.
        let _ = self.client.delete(&self.session).send();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
