//! What the tests share.

mod audit;
mod command;
mod costly;
mod devices;
mod dice;
mod gateway;
mod growth;
mod install;
mod load;
mod objects;
mod other_webhook;
mod plane;
mod proxy;
mod scheduler;
mod server;

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

pub use self::{
    audit::*, command::*, costly::*, devices::*, dice::*, gateway::*, growth::*, install::*,
    load::*, objects::*, other_webhook::*, plane::*, proxy::*, scheduler::*, server::*,
};

/// A path from the root of the repository.
pub fn root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read_json(path: &str) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(root(path)).unwrap()).unwrap()
}

/// Waits for a condition. The deadline only ends a test that has already failed.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(2);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
