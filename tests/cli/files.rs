//! A file means to berth what it means to the real kubectl.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const HEAD: &str = "apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: a\n";
const JSON: &str = concat!(
    r#"{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "b"}, "#,
    r#""spec": {"a": 1, "a": 2.0}}"#
);

/// The objects that kubectl finds in a file.
fn by_kubectl(input: &[u8]) -> Vec<Value> {
    let args = ["annotate", "--local", "-f", "-", "absent-", "-o", "json"];
    let out = run(tool("kubectl").args(args), input).succeeded().out;
    let mut objects = Vec::new();
    for value in serde_json::Deserializer::from_str(&out).into_iter::<Value>() {
        let value = value.unwrap();
        match value["items"].as_array() {
            Some(items) => objects.extend_from_slice(items),
            None => objects.push(value),
        }
    }
    objects
}

/// The parts of each object that `kubectl annotate` leaves alone.
fn meaning(objects: &[Value]) -> Vec<Value> {
    objects
        .iter()
        .map(|object| json!([object["kind"], object["metadata"]["name"], object["spec"]]))
        .collect()
}

#[track_caller]
fn assert_same(input: impl AsRef<[u8]>) {
    let by_berth = berth(&["rewrite", "-o", "json"], &input).succeeded().json();
    assert_eq!(
        meaning(by_berth["items"].as_array().unwrap()),
        meaning(&by_kubectl(input.as_ref())),
        "{}",
        String::from_utf8_lossy(input.as_ref())
    );
}

#[test]
fn scalars_keys_and_merges_mean_the_same() {
    let specs = [
        "[0644, 0o17, 0X1f, 0b11, 1_000, 08, 0, -0x1, +1, 1e3, 1.0, 1., .5, -.5, 1e-7, \
         1e400, _1, ._5, 1:30, 2001-01-02, 1.2.3, 0x, -inf, +]",
        "[y, N, yes, oN, off, tRuE, True, ~, Null, nULL, '', 'yes', \"1\"]",
        "[!!str 1, !!int '3', !!float 1, !!bool 'yes', !!null '', !!binary aGk=, \
         !own 1, ! 1, !own {a: 1}]",
        "{on: 1, 1: 2, 1.5: 3, 010: 4, 'n': 5, a: 1, a: 2, b: null}",
        "{a: &x {p: 1, q: 1}, b: {p: 2, <<: *x}, c: {<<: *x, p: 2}, \
         d: {<<: [{p: 3}, *x]}, e: {'<<': 1}, f: {<<: *x, <<: {r: 1}}, g: &x 1, h: *x}",
        "\n  a: 'x'#note\n  b: [a,#note\n    b]\n  c: \"it\\'s \\\\'\"\n  d: \
         [\ne,\n]\n  f: \"x\ny\"\n  g:\tb",
        "\n  a: |+\n    x\n\n  b: >-\n    x\n    y\n  c: |\n    at the end",
        "{a: [cat, -], b: [-, x], c: -}",
        "1\n...\nignored: 2",
    ];
    assert_same(
        specs
            .map(|spec| format!("{HEAD}spec: {spec}"))
            .join("\n---\n"),
    );
}

#[test]
fn streams_lists_and_encodings_mean_the_same() {
    let several =
        format!("# only a comment\n---\n---\n{HEAD}spec: |\n  é\n--- # next\n\u{feff}{HEAD}---\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", several.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(unit)
            .collect::<Vec<_>>()
    };
    for text in [
        several.clone(),
        format!("\u{feff}{}", several.replace('\n', "\r\n")),
        format!("{JSON}{JSON}\n\n{JSON}"),
        format!("{JSON}\n---\n{HEAD}"),
        format!("{JSON}\n# a comment\n"),
        "---\n{\n  apiVersion: \"example.com/v1\", # KYAML\n  kind: \"Thing\",\n  \
         metadata: {name: \"a\",},\n  spec: [\"a\\\n     b\",],\n}\n"
            .into(),
        format!("apiVersion: v1\nkind: List\nitems:\n- {JSON}\n"),
        "apiVersion: example.com/v1\nkind: ThingList\nitems:\n\
         - {metadata: {name: a}, spec: 1}\n"
            .into(),
    ] {
        assert_same(text);
    }
    assert_same(utf16(u16::to_le_bytes));
    assert_same(utf16(u16::to_be_bytes));
}

#[test]
fn documents_with_bare_cr_line_ends_are_all_read_with_a_warning() {
    let with_lf = format!("# a comment\n---\n{HEAD}spec: 1\n---\n{HEAD}spec: 2\n");
    let with_cr = with_lf.replace('\n', "\r");
    let expected = meaning(&by_kubectl(with_lf.as_bytes()));

    let ran = berth(&["rewrite", "-o", "json"], &with_cr).succeeded();
    assert_eq!(meaning(ran.json()["items"].as_array().unwrap()), expected);
    assert_eq!(ran.err.lines().count(), 1, "{ran:?}");
    assert_has(
        &ran.err,
        "<stdin>:8:1: kubectl ignores a document that follows a bare carriage return",
    );

    // The warning is true of the input, and not of what `rewrite` makes of it.
    assert_eq!(meaning(&by_kubectl(with_cr.as_bytes())), expected[..1]);
    let rewritten = berth(&["rewrite"], &with_cr).succeeded().out;
    assert_eq!(meaning(&by_kubectl(rewritten.as_bytes())), expected);
}

#[test]
fn what_berth_writes_means_the_same_to_kubectl() {
    let values = [
        "true",
        "y",
        "Null",
        "010",
        "1_000",
        "0X1f",
        "1e3",
        "",
        "a: b",
        "#",
        "- a",
        "é\u{85}\u{2028}\n",
        "<<",
        "~",
    ];
    let labels: serde_json::Map<_, _> = values
        .iter()
        .map(|value| ((*value).into(), json!(value)))
        .collect();
    let cluster = pod("web").spec(json!({"nodeSelector": labels})).to_string();
    let yaml = berth(&["snapshot", "--cluster", "-", "-o", "yaml"], cluster)
        .succeeded()
        .out;
    assert_eq!(
        by_kubectl(yaml.as_bytes())[0]["spec"]["nodeSelector"],
        json!(labels)
    );
}

#[test]
fn files_that_rewrite_joins_keep_their_meanings() {
    let escapes = JSON.replace("2.0", "\"\\/ \\ud83d\\ude80 \u{85}\"");
    let texts = [
        format!("{HEAD}spec: |\n  a"),
        "  # only a comment\n".into(),
        "apiVersion: v1\nkind: List\nitems: []\n".into(),
        escapes.repeat(2),
        "\n".into(),
        HEAD.into(),
    ];
    let files = texts.each_ref().map(file);
    let joined = berth(
        &["rewrite", "-f", &files.each_ref().map(path).join(",")],
        "",
    )
    .succeeded()
    .out;
    let separately: Vec<_> = [0, 3, 5]
        .into_iter()
        .flat_map(|index| by_kubectl(texts[index].as_bytes()))
        .collect();
    assert_eq!(by_kubectl(joined.as_bytes()), separately);
}

#[test]
fn null_stands_for_a_map_or_a_list_and_a_number_for_a_quantity() {
    let spec = "{affinity: null, tolerations: , nodeSelector: ~, \
                volumes: [{name: a, secret: {defaultMode: 0644}}], \
                containers: [{name: a, ports: null, \
                resources: {limits: null, requests: {cpu: 4.5, memory: 1e9}}}]}";
    let ran = berth(
        &["check", "-f", "-", "--cluster", "examples/cluster.yaml"],
        format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: a, labels: null}}\nspec: {spec}"),
    );
    assert_has(&ran.out, "needs 4500m CPU");
}

#[test]
fn a_folder_may_hold_other_files() {
    let dir = tempfile::TempDir::new().unwrap();
    for (name, text) in [
        ("web.yml", pod("web").to_string().as_str()),
        ("README.md", "a: ["),
        ("Chart.yaml", "apiVersion: v2\nname: a\n"),
        ("values.yaml", "kind: {a: 1}\n"),
        ("drone.yaml", "kind: pipeline\nmetadata: {title: a}\n"),
        ("kustomization.yaml", "kind: Kustomization\n"),
        ("cookie.yaml", "version: {{ a }}\n"),
        ("patch.yaml", "- {op: add}\n"),
        ("package.json", "{\"name\": \"a\"}"),
    ] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let check = || {
        berth(
            &[
                "check",
                "-R",
                "-f",
                dir.path().to_str().unwrap(),
                "--cluster",
                "examples/cluster.yaml",
            ],
            "",
        )
    };
    assert_has(&check().succeeded().out, "1 workload checked");
    assert_eq!(
        berth(&["rewrite", "-f", dir.path().to_str().unwrap()], "")
            .succeeded()
            .out,
        pod("web").to_string()
    );
    fs::write(
        dir.path().join("lost.yaml"),
        "apiVersion: v1\nmetadata: {name: a}\n",
    )
    .unwrap();
    assert_has(&check().err, "lost.yaml:1:1: ");
}

#[test]
fn limits_stop_an_alias_bomb_and_deep_nesting() {
    let level = |number: usize| {
        format!(
            "  - &a{} [{}]\n",
            number + 1,
            format!("*a{number},").repeat(9)
        )
    };
    for (spec, limit) in [
        (
            format!("\n  - &a0 x\n{}", (0..30).map(level).collect::<String>()),
            "aliases expand",
        ),
        ("[".repeat(200) + &"]".repeat(200), "over 120 deep"),
    ] {
        assert_has(
            &berth(&["rewrite"], format!("{HEAD}spec: {spec}")).err,
            limit,
        );
    }
}

#[test]
fn limits_allow_a_dump_that_is_full_of_aliases() {
    let anchored_status = "&room {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}";
    let node = |number| {
        format!(
            "  - {{apiVersion: v1, kind: Node, metadata: {{name: n{number}}}, status: {}}}\n",
            if number == 0 {
                anchored_status
            } else {
                "*room"
            }
        )
    };
    let dump = format!(
        "apiVersion: v1\nkind: List\nitems:\n{}",
        (0..5000).map(node).collect::<String>()
    );
    let manifest = file(pod("web").to_string());
    let ran = berth(&["check", "-f", path(&manifest), "--cluster", "-"], dump);
    assert_has(&ran.succeeded().out, "fits 5000 of 5000");
}
