//! One of berth's pods.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::cluster::{ctr, is_ready};
use crate::support::*;

pub struct Replica<'a> {
    plane: &'a Plane,
    /// The pod as it was when it was listed.
    pub pod: Value,
}

impl<'a> Replica<'a> {
    pub fn new(plane: &'a Plane, listed: Value) -> Self {
        Self {
            plane,
            pod: listed.with(json!({"apiVersion": "v1", "kind": "Pod"})),
        }
    }

    pub fn name(&self) -> &str {
        self.pod["metadata"]["name"].as_str().unwrap()
    }

    pub fn ip(&self) -> &str {
        self.pod["status"]["podIP"].as_str().unwrap()
    }

    /// Whether the pod was Ready when it was listed. `ip` reads the same copy, so a ready replica
    /// has an address.
    pub fn is_ready(&self) -> bool {
        is_ready(&self.pod) && self.pod["metadata"]["deletionTimestamp"].is_null()
    }

    /// The present status of the replica's container.
    pub fn status(&self) -> Value {
        self.plane.get(&self.pod).unwrap()["status"]["containerStatuses"][0].take()
    }

    #[track_caller]
    pub fn assert_never_ended(&self) {
        let status = self.status();
        assert!(
            status["restartCount"] == 0 && status["state"]["running"].is_object(),
            "{} ended: {status}",
            self.name()
        );
    }

    pub fn signal(&self, name: &str) {
        let status = self.status();
        let container = status["containerID"]
            .as_str()
            .unwrap()
            .strip_prefix("containerd://")
            .unwrap();
        ctr(&[
            "tasks",
            "kill",
            "--signal",
            &format!("SIG{name}"),
            container,
        ]);
    }

    /// Asks this replica alone, on a new connection that trusts only `ca`.
    pub fn validate(&self, ca: &[u8], object: &Value) -> reqwest::Result<String> {
        let client = trusting(ca)
            .resolve(SERVICE, SocketAddr::new(self.ip().parse().unwrap(), 8443))
            .build()?;
        let request = client
            .post(format!("https://{SERVICE}:8443/validate"))
            .json(&review(object, None));
        request.send()?.error_for_status()?.text()
    }

    /// Waits until the replica denies a misspelt host, which it does only once its view is synced.
    pub fn await_verdicts(&self, ca: &[u8]) {
        until("the replica to check fit", || {
            let answer = self.validate(ca, &requiring("host=reel")).unwrap();
            answer.contains("did you mean real?") && answer.contains(r#""allowed":false"#)
        });
    }
}
