//! `berth check` on a repository's worth of manifests, beside kustomize reading the same files.

use std::{fs, process::Command, time::Instant};

use serde_json::json;

use crate::{
    cluster,
    measure::{Target::*, *},
    support::*,
};

const MANIFESTS: usize = 1000;

pub fn run() {
    let (dir, web) = (tempfile::TempDir::new().unwrap(), fs::read_to_string(root("examples/web.yaml")).unwrap());
    let names: Vec<_> = (0..MANIFESTS).map(|number| format!("app-{number}.yaml")).collect();
    for name in &names {
        fs::write(dir.path().join(name), web.replace("web", name.trim_end_matches(".yaml"))).unwrap();
    }
    fs::write(dir.path().join("kustomization.yaml"), json!({"resources": names}).to_string()).unwrap();
    let snapshot =
        file(berth(&["snapshot", "--cluster", path(&cluster::write(cluster::objects(50)))], "").succeeded().out);

    let milliseconds = |command: &mut Command, each: &str| {
        let (began, ran) = (Instant::now(), crate::support::run(command.arg(dir.path()), ""));
        let elapsed = began.elapsed().as_secs_f64() * 1e3;
        assert_eq!(ran.succeeded().out.matches(each).count(), MANIFESTS);
        elapsed
    };
    let [own, theirs] = medians(3, || {
        let own = milliseconds(berth_command().args(["check", "--cluster", path(&snapshot), "-f"]), ": fits ");
        [own, milliseconds(tool("kubectl").arg("kustomize"), "kind: Deployment")]
    });
    compare("`check` on 1,000 manifests, 50 nodes", "ms", own, ("kubectl kustomize", theirs), AtMost(1.0));
}
