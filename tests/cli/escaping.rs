//! No output passes on a character that steers a terminal or reorders text.

use serde_json::{Value, json};

use crate::support::*;

/// An escape, DEL, the C1 controls for a new line and for a command, and marks of direction and of
/// no width.
const STEERING: &str =
    "\u{1b}\u{7f}\u{85}\u{9b}\u{61c}\u{200b}\u{2028}\u{202e}\u{2060}\u{2066}\u{feff}";

#[track_caller]
fn assert_escaped(text: &str) {
    assert!(!text.contains(|c| STEERING.contains(c)), "{text:?}");
    assert!(
        text.contains("202e"),
        "the name is not there at all: {text}"
    );
}

fn name() -> String {
    format!("é{STEERING}船")
}

fn cluster() -> Value {
    let stray = running(&name(), &name()).spec(json!({"nodeSelector": {"disk": "ssd"}}));
    list(&[node(&name(), json!({"note": name()})), stray])
}

#[test]
fn every_format_escapes_and_json_keeps_its_values() {
    let cluster = file(cluster().to_string());
    let manifests = list(&[
        pod(&name()),
        pod(&name()).spec(json!({"nodeSelector": {"note": "x"}})),
    ])
    .to_string();
    for (command, others, pointer) in [
        ("check -f -", "text sarif github", "/results/0/name"),
        ("rank -f -", "text", "/results/0/nodes/0/name"),
        ("price -f -", "text", "/workloads/0/name"),
        ("audit", "text", "/findings/0/name"),
        ("plan -f -", "text", "/results/0/name"),
        ("outage -f -", "text", "/applied/0/name"),
        ("snapshot", "yaml", "/items/0/metadata/name"),
    ] {
        let print = |format| {
            let args: Vec<_> = command
                .split(' ')
                .chain(["--cluster", path(&cluster), "-o", format])
                .collect();
            let ran = berth(&args, &manifests);
            assert_escaped(&format!("{}{}", ran.out, ran.err));
            ran
        };
        assert_eq!(
            print("json").json().pointer(pointer),
            Some(&json!(name())),
            "{command}"
        );
        others.split(' ').for_each(|format| drop(print(format)));
    }
}

#[test]
fn an_escaped_snapshot_reads_back_the_same() {
    let snapshot = |text: &str, format| {
        berth(&["snapshot", "--cluster", "-", "-o", format], text)
            .succeeded()
            .out
    };
    let json = snapshot(&cluster().to_string(), "json");
    for written in [&json, &snapshot(&json, "yaml")] {
        assert_eq!(snapshot(written, "json"), json);
    }
}

#[test]
fn rewrite_escapes_what_it_writes_and_leaves_the_users_own_bytes() {
    let ran = berth(&["rewrite", "-o", "json"], pod(&name()).to_string()).succeeded();
    assert_escaped(&ran.out);
    assert_eq!(ran.json()["items"][0]["metadata"]["name"], name());

    // The merged spec has to be written out, and the note with it.
    let own = "x: &x\n  spec: {note: \"a\u{202e}b\"} # \u{202e}\n<<: *x\n";
    let input = format!(
        "{own}apiVersion: v1\nkind: Pod\nmetadata:\n  annotations: {{berth/require: gpu}}\n"
    );
    assert_escaped(
        berth(&["rewrite"], &input)
            .succeeded()
            .out
            .strip_prefix(&input)
            .unwrap(),
    );

    let stream = format!("{}\n", pod("a\u{202e}b"));
    assert_eq!(
        berth(&["rewrite"], stream.repeat(2)).succeeded().out,
        format!("---\n{stream}").repeat(2)
    );
}

#[test]
fn a_log_line_is_escaped_and_keeps_its_values() {
    let server = Server::on_files(&usual_cluster(), &Value::Null);
    server.validate(&pod(&name()).spec(json!({"nodeSelector": {"disktype": "tape"}})));
    assert_eq!(
        eventually("the denial to be logged", || server.logged("denied").pop())["name"],
        name()
    );
    assert_escaped(&server.log());
}
