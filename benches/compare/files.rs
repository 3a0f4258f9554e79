//! `berth check` on a repository's worth of manifests, beside kustomize reading the same files, and
//! how `check` and `rewrite` grow with the objects in one file.

use std::{fs, process::Command, time::Instant};

use serde_json::{Value, json};

use crate::{
    cluster,
    measure::{Target::*, *},
    support::*,
};

const MANIFESTS: usize = 1000;

pub fn run() {
    let dir = tempfile::TempDir::new().unwrap();
    let web = fs::read_to_string(root("examples/web.yaml")).unwrap();
    let names: Vec<_> = (0..MANIFESTS)
        .map(|number| format!("app-{number}.yaml"))
        .collect();
    for name in &names {
        fs::write(
            dir.path().join(name),
            web.replace("web", name.trim_end_matches(".yaml")),
        )
        .unwrap();
    }
    fs::write(
        dir.path().join("kustomization.yaml"),
        json!({"resources": names}).to_string(),
    )
    .unwrap();
    let snapshot = file(
        berth(
            &[
                "snapshot",
                "--cluster",
                path(&cluster::write(cluster::objects(50))),
            ],
            "",
        )
        .succeeded()
        .out,
    );

    let milliseconds = |command: &mut Command, each: &str| {
        let began = Instant::now();
        let ran = crate::support::run(command.arg(dir.path()), "");
        let elapsed = began.elapsed().as_secs_f64() * 1e3;
        assert_eq!(ran.succeeded().out.matches(each).count(), MANIFESTS);
        elapsed
    };
    let [own, theirs] = medians(3, || {
        let own = milliseconds(
            berth_command().args(["check", "--cluster", path(&snapshot), "-f"]),
            ": fits ",
        );
        [
            own,
            milliseconds(tool("kubectl").arg("kustomize"), "kind: Deployment"),
        ]
    });
    compare(
        "`check` on 1,000 manifests, 50 nodes",
        "ms",
        own,
        ("kubectl kustomize", theirs),
        AtMost(1.0),
    );
    growth(&serde_saphyr::from_str(&web).unwrap());
}

/// Ten times the objects in one file should take ten times as long. The target leaves room for the
/// caches. The cluster is tiny, so that the time to load it does not flatter the ratio.
fn growth(object: &Value) {
    let layouts = |count: usize| {
        let yaml = |value: &Value| serde_saphyr::to_string(value).unwrap();
        let items = list(&vec![object.clone(); count]);
        [
            (
                "YAML documents",
                format!("---\n{}", yaml(object)).repeat(count),
            ),
            ("items of a YAML List", yaml(&items)),
            ("items of a JSON List", format!("{items:#}")),
            ("items of a JSON List on one line", items.to_string()),
            (
                "values of a JSON stream",
                format!("{object}\n").repeat(count),
            ),
        ]
    };
    for ((layout, few), (_, many)) in layouts(MANIFESTS).into_iter().zip(layouts(10 * MANIFESTS)) {
        let few = file(few);
        let many = file(many);
        for (args, each) in [
            (
                &["check", "--cluster", "examples/cluster.yaml"][..],
                ": fits ",
            ),
            (&["rewrite"], "nodeAffinity"),
        ] {
            let milliseconds = |manifests: &str, count: usize| {
                let began = Instant::now();
                let ran = berth(&[args, &["-f", manifests]].concat(), "");
                let elapsed = began.elapsed().as_secs_f64() * 1e3;
                assert_eq!(ran.succeeded().out.matches(each).count(), count);
                elapsed
            };
            let [small, large] = medians(3, || {
                [
                    milliseconds(path(&few), MANIFESTS),
                    milliseconds(path(&many), 10 * MANIFESTS),
                ]
            });
            compare(
                &format!("`{}` on 10,000 {layout}", args[0]),
                "ms",
                large,
                ("On 1,000", small),
                AtMost(13.0),
            );
        }
    }
}
