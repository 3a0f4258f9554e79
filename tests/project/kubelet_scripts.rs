//! The scripts of `make test-kubelet` say why, where they cannot do their work.

use std::{
    fs,
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::Command,
};

use tempfile::TempDir;

use crate::support::*;

const NOBODY: u32 = 65534;

#[test]
fn a_node_is_refused_without_root() {
    let mut shell = Command::new("bash");
    if file("").path().metadata().unwrap().uid() == 0 {
        shell.uid(NOBODY).gid(NOBODY);
    }
    // On standard input, since that user may have no right to enter the checkout.
    let ran = run(
        shell.args(["-s", "echo", "ran"]).current_dir("/"),
        fs::read(root("scripts/node")).unwrap(),
    );
    assert_eq!(ran.status, 1);
    assert_eq!(&*ran.out, "");
    assert_eq!(&*ran.err, "A kubelet cannot run here: it needs root.\n");
}

#[test]
fn the_release_is_refused_without_its_commit() {
    let no_history = TempDir::new().unwrap();
    let target = TempDir::new().unwrap();
    let ran = run(
        Command::new(root("scripts/released"))
            .arg(target.path())
            .env("GIT_DIR", no_history.path()),
        "",
    );
    assert_eq!(ran.status, 1);
    assert_eq!(&*ran.out, "");
    assert_has(&ran.err, "is not in this checkout's history");
}
