//! The work on a file grows with its size, and not with its size times its objects.
//!
//! Most files here start with megabytes that are cheap to read once. A run that reads them again
//! for each object needs minutes of CPU, and is stopped. One that does not needs a second or two.

use std::{fmt::Write, process::Command};

use serde_json::{Value, json};

use crate::support::*;

const OBJECTS: usize = 1000;
const PADDING: usize = 6 << 20;
const CPU_SECONDS: usize = 40;

/// The file is found in a folder, so it need not be a manifest.
fn limited(command: &str, text: &str) -> Ran {
    let dir = tempfile::TempDir::new().unwrap();
    std::fs::write(dir.path().join("all.yaml"), text).unwrap();
    let script = format!("ulimit -t {CPU_SECONDS} && exec \"$0\" {command} -f \"$1\"");
    run(
        Command::new("sh")
            .args(["-c", &script])
            .arg(programs().join("berth"))
            .arg(dir.path())
            .current_dir(root("")),
        "",
    )
}

fn check(format: &str, text: &str) -> Ran {
    limited(
        &format!("check --cluster examples/cluster.yaml -o {format}"),
        text,
    )
}

/// `object` over and over in each form of file, after a ConfigMap that is padded with `blank`.
fn layouts(object: &Value, blank: &str) -> [String; 4] {
    let padded = format!(
        r#"{{"apiVersion": "v1", "kind": "ConfigMap"{}}}"#,
        blank.repeat(PADDING)
    );
    let yaml = |value: &Value| format!("\n---\n{}", serde_saphyr::to_string(value).unwrap());
    [
        format!("{padded}{}", format!("{blank}{object}").repeat(OBJECTS)),
        format!(
            r#"{{"apiVersion": "v1", "kind": "List", "items": [{padded}{}]}}"#,
            format!(",{blank}{object}").repeat(OBJECTS)
        ),
        format!("{padded}{}", yaml(object).repeat(OBJECTS)),
        format!("{padded}{}", yaml(&list(&vec![object.clone(); OBJECTS]))),
    ]
}

#[test]
fn check_places_a_denial_of_every_object() {
    let [stream, list, ..] = layouts(&requiring("disk=tape"), " ");
    let texts = layouts(&requiring("disk=tape"), "\n")
        .into_iter()
        .chain([stream, list]);
    for (text, format) in texts.zip(["text", "json", "sarif", "github"].into_iter().cycle()) {
        let ran = check(format, &text);
        assert_eq!(ran.status, 1);
        assert_eq!(ran.err.as_str(), "");
        assert_eq!(ran.out.matches("all.yaml").count(), OBJECTS);
    }
}

#[test]
fn rewrite_places_a_fault_in_every_object() {
    for text in layouts(
        &requiring("disk=ssd").spec(json!({"nodeSelectr": {}})),
        "\n",
    ) {
        let ran = limited("rewrite", &text);
        let last_line = text[..text.rfind("nodeSelectr").unwrap()]
            .matches('\n')
            .count()
            + 1;
        assert_eq!(ran.status, 2);
        assert_eq!(ran.err.lines().count(), OBJECTS);
        assert_has(
            ran.err.lines().last().unwrap(),
            &format!("all.yaml:{last_line}:"),
        );
    }
}

#[test]
fn broken_documents_in_a_file_that_is_no_manifest_are_passed_over() {
    let ran = check(
        "text",
        &format!(
            "{{{}}}\n{}",
            " ".repeat(PADDING),
            "---\n[\n".repeat(20 * OBJECTS)
        ),
    );
    assert_eq!(ran.succeeded().out, "0 workloads checked, 0 denied.\n");
}

#[test]
fn rewrite_edits_a_document_with_very_many_keys() {
    let mut text = "apiVersion: v1\nkind: Pod\nmetadata: {annotations: {berth/require: gpu}}\nspec:\n containers: []\n securityContext:\n".to_owned();
    (0..150_000).for_each(|number| writeln!(text, "  k{number}: 0").unwrap());
    assert_has(
        limited("rewrite", &text)
            .succeeded()
            .out
            .strip_prefix(&text)
            .unwrap(),
        "nodeAffinity",
    );
}
