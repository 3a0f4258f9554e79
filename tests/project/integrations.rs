//! berth under the real helm and kustomize, as a hook, and as a release.

use std::{fs, path::Path, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// The Deployment of `examples/web.yaml`, once it has been rewritten.
#[track_caller]
fn assert_rewritten(yaml: &str) {
    let spec = |text: &str| {
        berth(&["rewrite", "-o", "json"], text).succeeded().json()["items"][0]["spec"]["template"]["spec"].take()
    };
    assert_eq!(
        spec(&yaml.replace("berth/", "other/")),
        spec(&fs::read_to_string(root("examples/web.yaml")).unwrap())
    );
}

fn copy(from: &str, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::copy(root(from), to).unwrap();
}

#[test]
fn helm_runs_it_as_a_post_renderer() {
    let dir = TempDir::new().unwrap();
    let chart = dir.path().join("chart");
    let helm = |args: &[&str]| {
        run(
            tool_of("helm", "helm")
                .env_remove("HELM_PLUGINS")
                .env("HELM_DATA_HOME", dir.path())
                .args(args),
            "",
        )
    };
    copy("examples/web.yaml", &chart.join("templates/web.yaml"));
    fs::write(
        chart.join("Chart.yaml"),
        "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    )
    .unwrap();
    let mut args = vec![
        "template",
        chart.to_str().unwrap(),
        "--post-renderer",
        "berth",
    ];
    if helm(&["version", "--short"]).out.starts_with("v3") {
        args.extend(["--post-renderer-args", "rewrite"]);
    } else {
        helm(&["plugin", "install", "integrations/helm"]).succeeded();
    }
    assert_rewritten(&helm(&args).succeeded().out);
    let checked = berth(
        &["check", "-f", "-", "--cluster", "examples/cluster.yaml"],
        helm(&["template", "deploy/chart"]).out,
    );
    assert!(checked.out.ends_with("1 workload checked, 0 denied.\n"));
    assert_eq!(checked.err.as_str(), "");
}

#[test]
fn kustomize_runs_it_as_a_function() {
    let dir = TempDir::new().unwrap();
    copy("examples/web.yaml", &dir.path().join("web.yaml"));
    copy(
        "integrations/kustomize/berth.yaml",
        &dir.path().join("berth.yaml"),
    );
    fs::write(
        dir.path().join("kustomization.yaml"),
        "resources: [web.yaml]\ntransformers: [berth.yaml]\n",
    )
    .unwrap();
    let build = || {
        run(
            tool_of("kustomize", "kustomize")
                .args(["build", "--enable-alpha-plugins", "--enable-exec"])
                .arg(dir.path()),
            "",
        )
    };
    assert_rewritten(&build().succeeded().out);
    fs::write(
        dir.path().join("web.yaml"),
        pod("web").annotated("berth/spread", "zoen").to_string(),
    )
    .unwrap();
    assert_has(&build().err, "did you mean zone?");
}

#[test]
fn the_hook_takes_any_yaml_files_after_its_arguments() {
    let hooks = fs::read_to_string(root(".pre-commit-hooks.yaml")).unwrap();
    let entry = hooks
        .lines()
        .find_map(|line| line.strip_prefix("  entry: "))
        .unwrap();
    let command = format!(
        "{entry} --cluster examples/cluster.yaml .pre-commit-hooks.yaml \
         deploy/chart/values.yaml examples/typo.yaml examples/web.yaml"
    );
    let ran = run(tool("sh").args(["-c", &command]), "");
    assert_eq!(ran.status, 1);
    assert_eq!(
        ran.out.lines().last(),
        Some("2 workloads checked, 1 denied.")
    );
    assert_eq!(ran.err.as_str(), "");
}

#[test]
fn the_release_archive_matches_its_krew_manifest() {
    let dir = TempDir::new().unwrap();
    run(
        Command::new(root("scripts/release"))
            .arg(programs().join("berth"))
            .arg(dir.path())
            .arg("https://example.com/v/"),
        "",
    )
    .succeeded();
    let mut manifest = berth(
        &["rewrite", "-o", "json"],
        fs::read(dir.path().join("berth.yaml")).unwrap(),
    )
    .json();
    let platform: Value = manifest["items"][0]["spec"]["platforms"][0].take();
    let archive = platform["uri"]
        .as_str()
        .unwrap()
        .strip_prefix("https://example.com/v/")
        .unwrap();
    let script = format!(
        "sha256sum {archive} && tar -xf {archive} && ./{} --version && ./kubectl-berth -h",
        platform["bin"].as_str().unwrap()
    );
    let out = run(
        Command::new("sh").args(["-c", &script]).current_dir(&dir),
        "",
    )
    .succeeded()
    .out;
    for part in [
        platform["sha256"].as_str().unwrap(),
        env!("CARGO_PKG_VERSION"),
        "Usage: kubectl berth",
    ] {
        assert_has(&out, part);
    }
}
