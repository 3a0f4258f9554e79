//! `berth rewrite` keeps a file's comments, order and style.

use serde_json::{Value, json};

use crate::support::*;

const HEAD: &str = "# top\napiVersion: v1\nkind: Pod # kind\nmetadata:\n  name: 'web'\n  \
                    labels: {app: web}\n  annotations:\n    berth/require: disk=ssd # why\n    \
                    berth/spread: host\n";

/// What `rewrite -o json` gives, with any `other/` annotation named `berth/` again.
fn as_json(text: &str) -> Value {
    let json = berth(&["rewrite", "-o", "json"], text).succeeded().out;
    serde_json::from_str(&json.replace("other/", "berth/")).unwrap()
}

/// Returns the output, which must mean what `-o json` gives, and be a fixed point.
#[track_caller]
fn rewritten(input: &str) -> String {
    let ran = berth(&["rewrite"], input).succeeded();
    assert_eq!(ran.err, "", "{input}");
    // With its annotations renamed, the output is read as it stands and not rewritten again.
    let inert = ran.out.replace("berth/", "other/");
    assert_eq!(as_json(&inert), as_json(input), "{input}");
    assert_ne!(ran.out, input);
    assert_eq!(berth(&["rewrite"], &ran.out).out, ran.out);
    ran.out
}

/// Whether every line of the input is still in the output, in order.
fn only_adds(input: &str, output: &str) -> bool {
    let mut lines = output.split_inclusive('\n');
    input
        .split_inclusive('\n')
        .all(|line| lines.any(|other| other.starts_with(line)))
}

#[test]
fn a_changed_document_keeps_every_line() {
    let terms =
        format!("  affinity:\n    nodeAffinity:\n      {REQUIRED}:\n        nodeSelectorTerms:\n");
    for spec in [
        "  containers:\n  - name: a # last\n    # under it\n\n# after\n".into(),
        "  containers:\n    - args:\n        - |+\n          # text\n\n".into(),
        "  containers:\n  - args:\n    - >\n      folded\nstatus: {}".into(),
        "  containers: []\n  hostname:".into(),
        format!(
            "{terms}        - matchExpressions:\n          - # on-demand\n            key: a\n"
        ),
        "  affinity: # none yet\n  containers: []\n".into(),
        "  affinity:\n    podAntiAffinity:\n  # between\n  containers: []\n".into(),
        format!(
            "{terms}        - matchExpressions: # first\n          - \
             {{key: a, operator: Exists}}\n        # second\n        - \
             matchFields:\n            - key: metadata.name\n"
        ),
    ] {
        for newline in ["\n", "\r\n"] {
            let input = format!("{HEAD}spec:\n{spec}").replace('\n', newline);
            let output = rewritten(&input);
            assert!(only_adds(&input, &output), "{output}");
            assert_eq!(
                output.matches('\n').count(),
                output.matches(newline).count()
            );
        }
    }
}

#[test]
fn additions_go_where_a_person_would_write_them() {
    let input = format!(
        "{}spec:\n  containers: [] # a\n    # b\nstatus: {{}}\n",
        HEAD.replace("    berth/spread: host\n", "")
    );
    let added = format!(
        "  affinity:\n    nodeAffinity:\n      {REQUIRED}:\n        nodeSelectorTerms:\n        - \
         matchExpressions:\n          - key: disk\n            operator: In\n            \
         values:\n            - ssd\n"
    );
    assert_eq!(
        rewritten(&input),
        input.replace("status", &format!("{added}status"))
    );
}

#[test]
fn flow_style_empty_values_and_aliases_keep_their_comments() {
    for spec in [
        "spec: {containers: []} # note\n",
        "spec: {containers: [], affinity: {}} # note\n",
        "spec: {\n  containers: [], # note\n}\n",
        "spec:\n  affinity: {} # note\n",
        "spec:\n  affinity: null # note\n",
        "spec:\n  affinity: {\n    # note\n  }\n",
        "x: &x {nodeAffinity: {}}\nspec:\n  affinity: *x # note\n",
        "x: &x {affinity: {}, hostname: a}\nspec:\n  <<: *x # note\n",
        "spec: &x\n  hostname: a # note\ncopy: *x\nmerged:\n  <<: *x\n",
    ] {
        let output = rewritten(&format!("{HEAD}{spec}"));
        assert!(
            output.starts_with(HEAD) && output.contains("# note"),
            "{output}"
        );
    }
}

#[test]
fn json_stays_json_and_each_item_of_a_list_is_changed() {
    let input = format!(
        "{:#}\n",
        list(&[
            requiring("disk=ssd"),
            pod("plain"),
            workload("CronJob", 1, &requiring("gpu"))
        ])
    );
    let output: Value = serde_json::from_str(&rewritten(&input)).unwrap();
    assert_eq!(output.to_string().matches("nodeAffinity").count(), 2);
}

#[test]
fn what_needs_no_change_comes_out_byte_for_byte() {
    let thing = "apiVersion: a.example/v1\nkind: Thing\n";
    for input in [
        String::new(),
        format!("\u{feff}---\n{thing}a:   0644\n...\n--- # b\n\n---\n{thing}b: yes")
            .replace('\n', "\r\n"),
        format!("{:#}\n\n", pod("web")),
    ] {
        assert_eq!(berth(&["rewrite"], &input).succeeded().out, input);
    }
    let files = [
        file(format!("{}{}", pod("a"), pod("b"))),
        file(format!("# c\n{thing}")),
    ];
    let joined = berth(
        &["rewrite", "-f", path(&files[0]), "-f", path(&files[1])],
        "",
    )
    .succeeded()
    .out;
    assert_eq!(
        joined,
        format!("---\n{}\n---\n{}\n---\n# c\n{thing}", pod("a"), pod("b"))
    );
}

#[test]
fn a_utf8_byte_order_mark_is_kept_and_utf16_becomes_plain_utf8() {
    let input = format!("{HEAD}spec:\n  containers: [] # é\n");
    let expected = rewritten(&input);
    let marked = format!("\u{feff}{input}");
    assert_eq!(
        berth(&["rewrite"], &marked).succeeded().out,
        format!("\u{feff}{expected}")
    );
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<u8> = marked.encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(berth(&["rewrite"], utf16).succeeded().out, expected);
    }
}

#[test]
fn an_annotation_that_is_edited_in_the_output_is_warned_of() {
    for (annotation, strength) in [("berth/require", "required"), ("berth/prefer", "preferred")] {
        let once = rewritten(&format!(
            "{}spec:\n  containers: []\n",
            HEAD.replace("berth/require", annotation)
        ));
        let warning = format!(
            "<stdin>:8:5: Pod web: {annotation}: disk=hdd contradicts disk=ssd \
             in the {strength} node affinity"
        );
        assert_has(
            &berth(&["rewrite"], once.replace("disk=ssd", "disk=hdd"))
                .succeeded()
                .err,
            &warning,
        );
    }
    let widened =
        rewritten(&format!("{HEAD}spec:\n  containers: []\n")).replace("disk=ssd", "disk=ssd,hdd");
    assert_has(
        &berth(&["rewrite"], widened).err,
        "excludes some of those values",
    );
    let term =
        |disk| json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": [disk]}]});
    let narrowing = requiring("disk=ssd").node_terms(json!([term("ssd"), term("hdd")]));
    assert_eq!(
        berth(&["rewrite"], narrowing.to_string()).succeeded().err,
        ""
    );
}
