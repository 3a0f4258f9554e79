//! `scripts/tools`, against a local stand-in for the release servers.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::symlink,
    process::Command,
    thread,
};

use tempfile::TempDir;

use crate::support::{Ran, assert_has, root, run};

/// A machine with the usual utilities, no control plane and no micromamba.
pub struct BareMachine(TempDir);

impl BareMachine {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        fs::create_dir(dir.path().join("bin")).unwrap();
        for program in
            "bash curl awk sha256sum uname mktemp mkdir rm mv install tar gzip dirname".split(' ')
        {
            let found = run(
                Command::new("sh").args(["-c", &format!("command -v {program}")]),
                "",
            )
            .succeeded();
            symlink(found.out.trim(), dir.path().join("bin").join(program)).unwrap();
        }
        fs::create_dir(dir.path().join("site")).unwrap();
        Self(dir)
    }

    fn publish(&self, then: &str) {
        let script = r#"
            for name in kube-apiserver kube-scheduler kube-controller-manager kubectl kubelet kube-proxy; do
                printf '#!/bin/sh\necho %s\n' $name >$name
                sha256sum $name | cut -c1-64 >$name.sha256
            done
            for arch in amd64 arm64; do
                folder=etcd-v$(sed -n 's/.* etcd=\([0-9.]*\).*/\1/p' "$0")-linux-$arch
                mkdir $folder && install kubectl $folder/etcd && tar -czf $folder.tar.gz $folder
            done
            sha256sum *.tar.gz >SHA256SUMS"#;
        let mut shell = Command::new("sh");
        run(
            shell
                .args(["-ec", &format!("{script}\n{then}")])
                .arg(root("scripts/tools"))
                .current_dir(self.0.path().join("site")),
            "",
        )
        .succeeded();
    }

    /// Runs a script, with the files of `site` served by the last part of their path.
    pub fn run(&self, script: &str, args: &[&str]) -> Ran {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = self.0.path().join("site");
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let name = head[0]
                    .split(' ')
                    .nth(1)
                    .unwrap()
                    .rsplit('/')
                    .next()
                    .unwrap();
                let (status, body) =
                    fs::read(site.join(name)).map_or((404, Vec::new()), |body| (200, body));
                write!(
                    stream,
                    "HTTP/1.0 {status} -\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                )
                .unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        let mut command = Command::new(root(script));
        command
            .args(args)
            .env_clear()
            .env("PATH", self.0.path().join("bin"))
            .env("TOOLS_DIR", self.0.path().join("tools"));
        run(
            command.envs(["KUBERNETES_RELEASES", "ETCD_RELEASES"].map(|name| (name, &url))),
            "",
        )
    }
}

#[test]
fn releases_are_downloaded_once_and_can_be_run() {
    let machine = BareMachine::new();
    machine.publish("");
    let path = machine.run("scripts/tools", &[]).succeeded().out;
    assert_eq!(
        run(Command::new("kube-scheduler").env("PATH", path.trim()), "").out,
        "kube-scheduler\n"
    );
    run(Command::new("etcd").env("PATH", path.trim()), "").succeeded();
    let again = machine.run("scripts/tools", &[]).succeeded();
    assert_eq!(again.out, path);
    assert_eq!(again.err, String::new());
}

#[test]
fn a_nodes_programs_are_a_set_of_their_own() {
    let machine = BareMachine::new();
    machine.publish("rm SHA256SUMS");
    let path = machine.run("scripts/tools", &["node"]).succeeded().out;
    for program in ["kubelet", "kube-proxy"] {
        assert_eq!(
            run(Command::new(program).env("PATH", path.trim()), "")
                .out
                .trim(),
            program
        );
    }
}

#[test]
fn a_download_that_fails_its_checksum_leaves_nothing() {
    for damage in [
        "echo >>kubectl",
        "for archive in *.tar.gz; do echo >>$archive; done",
        ": >SHA256SUMS",
    ] {
        let machine = BareMachine::new();
        machine.publish(damage);
        let ran = machine.run("scripts/tools", &[]);
        assert_eq!(ran.status, 1);
        assert_has(&ran.err, "does not match its published checksum");
        assert_eq!(
            fs::read_dir(machine.0.path().join("tools/control-plane"))
                .unwrap()
                .count(),
            0
        );
    }
}
