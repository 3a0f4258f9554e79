//! A misspelt or misplaced field is reported with its line, and its workload gets no verdict.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// Checks the example Deployment with its first `old` replaced by `new`, and then a sound pod.
fn check_edited(old: &str, new: &str, args: &[&str]) -> Ran {
    let web = fs::read_to_string(root("examples/web.yaml")).unwrap();
    assert_has(&web, old);
    let input = format!("{}---\n{}\n", web.replacen(old, new, 1), pod("other"));
    berth(
        &[
            &["check", "-f", "-", "--cluster", "examples/cluster.yaml"],
            args,
        ]
        .concat(),
        input,
    )
}

fn replacing(old: &str, new: &str) -> Ran {
    check_edited(old, new, &[])
}

fn adding_to_pod_spec(lines: &str) -> Ran {
    let containers = "      containers:\n";
    replacing(containers, &format!("      {lines}\n{containers}"))
}

/// There is one error, at this line and column, and it does not hide the sound pod's verdict.
#[track_caller]
fn assert_error(ran: &Ran, position: &str, cause: &str) {
    assert_eq!(ran.status, 2, "{ran:?}");
    assert_eq!(ran.err.lines().count(), 1, "{ran:?}");
    assert_has(&ran.err, &format!("<stdin>:{position}: "));
    assert_has(&ran.err, cause);
    assert!(ran.out.starts_with("Pod default/other: fits"), "{ran:?}");
}

#[test]
fn an_unrendered_template_is_an_error() {
    assert_error(
        &replacing("replicas: 3", "replicas: {{ .Values.replicas }}"),
        "6:13",
        "unrendered template",
    );
    assert_error(
        &replacing("name: web", "name: {{ .Release.Name }}-web"),
        "4:9",
        "unrendered template",
    );
    assert_error(
        &replacing("apiVersion", "{{- if .Values.web }}\napiVersion"),
        "1:1",
        "unrendered template",
    );
    assert_error(
        &adding_to_pod_spec("{{- with .Values.nodeSelector }}"),
        "16:7",
        "unrendered template",
    );
    assert_error(
        &adding_to_pod_spec("nodeSelector: {disk: \"{{ .Values.disk }}\"}"),
        "16:22",
        "unrendered template",
    );
}

#[test]
fn a_tab_or_a_no_break_space_is_named() {
    assert_error(
        &replacing("  replicas", "\treplicas"),
        "6:1",
        "a tab cannot indent",
    );
    assert_error(
        &replacing("          image", "\t\timage"),
        "18:1",
        "a tab cannot indent",
    );
    assert_error(&replacing("kind: ", "kind:\u{a0}"), "2:6", "no-break space");
}

#[test]
fn a_value_in_the_wrong_form_is_named() {
    assert_error(&replacing("128Mi", "1GB"), "20:35", "write 1Gi");
    assert_error(&replacing("128Mi", "1 Gi"), "20:35", "write 1Gi");
    assert_error(&replacing("100m", "100 m"), "20:24", "write 100m");
    assert_error(
        &replacing("spread: all", "spread: true"),
        "14:9",
        "reads this as a boolean",
    );
    assert_error(
        &replacing("berth/spread: all", "prometheus.io/port: 80"),
        "14:9",
        "reads this as a number",
    );
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    assert_error(
        &adding_to_pod_spec("nodeselector: {disk: ssd}"),
        "16:7",
        "did you mean nodeSelector?",
    );
    assert_error(
        &adding_to_pod_spec("toleration: []"),
        "16:7",
        "did you mean tolerations?",
    );
    assert_error(
        &adding_to_pod_spec("affinity: {podAntiaffinity: {}}"),
        "16:18",
        "did you mean podAntiAffinity?",
    );
    assert_error(
        &replacing("memory:", "memroy:"),
        "20:35",
        "did you mean memory?",
    );
    assert_error(
        &adding_to_pod_spec("volumes: [{persistentVolumeclaim: {}}]"),
        "16:18",
        "did you mean persistentVolumeClaim?",
    );
    assert_error(
        &replacing("  template:", "  podTemplate:"),
        "9:3",
        "did you mean template?",
    );
    assert_error(
        &replacing("requests:", "request:"),
        "20:13",
        "did you mean requests?",
    );
    assert_error(
        &replacing("annotations:", "annotation:"),
        "12:7",
        "did you mean annotations?",
    );
}

#[test]
fn a_field_at_the_wrong_depth_is_told_where_it_belongs() {
    assert_error(
        &replacing("requests: {cpu: 100m, memory: 128Mi}", "cpu: 1"),
        "20:13",
        "belongs in requests or limits",
    );
    assert_error(
        &replacing(
            "          image",
            "          nodeselector: {}\n          image",
        ),
        "18:11",
        "nodeSelector is at the wrong depth",
    );
    assert_error(
        &adding_to_pod_spec("securityContext: {tolerations: []}"),
        "16:25",
        "belongs in spec.template.spec",
    );
    assert_error(
        &adding_to_pod_spec("nodeSelector: {matchLabels: {}}"),
        "16:22",
        "remove matchLabels",
    );
    assert_error(
        &replacing("  replicas: 3", "  affinity: {}"),
        "6:3",
        "belongs in spec.template.spec",
    );
    assert_error(
        &replacing("    spec:", "    affinity: {}\n    spec:"),
        "15:5",
        "belongs in spec.template.spec",
    );
    assert_error(
        &replacing(
            "          image",
            "          tolerations: []\n          image",
        ),
        "18:11",
        "belongs in spec.template.spec",
    );
    assert_error(
        &adding_to_pod_spec("affinity:\n      nodeAffinity: {}"),
        "17:7",
        "belongs in spec.template.spec.affinity",
    );
    assert_error(
        &replacing("        berth/spread", "      berth/spread"),
        "14:7",
        "belongs in spec.template.metadata.annotations",
    );
    assert_error(
        &replacing("            requests", "          requests"),
        "20:11",
        "a container's resources",
    );
}

#[test]
fn what_may_be_meant_is_a_warning() {
    for (old, new, warning) in [
        (
            "      containers:",
            "      nodeSelector:\n      disk: hdd\n      containers:",
            "17:7: Deployment web: spec.template.spec.disk: unknown field",
        ),
        (
            "replicas: 3",
            "replicas: 1\n  replicas: 3",
            "7:3: \"replicas\" is written twice",
        ),
        (
            "berth/spread",
            "berth.io/spread",
            "did you mean berth/spread?",
        ),
        (
            "replicas: 3",
            "replicas: 1\n  <<: {replicas: 3}",
            "move << to the top",
        ),
    ] {
        assert_has(&check_edited(old, new, &[]).succeeded().err, warning);
        assert_eq!(check_edited(old, new, &["--warnings-as-errors"]).status, 1);
    }
    let templated = check_edited(
        "berth/spread: all",
        "vault/template: '{{ with secret }}'",
        &["--warnings-as-errors"],
    );
    assert_eq!(templated.succeeded().err, "");
}

#[test]
fn rewrite_stops_only_for_a_near_miss_in_a_workload_with_annotations() {
    let rewrite_misspelt = |pod: Value| {
        let misspelt = pod.spec(json!({"nodeselector": {}}));
        berth(&["rewrite"], misspelt.to_string())
    };
    assert_has(
        &rewrite_misspelt(pod("web")).succeeded().err,
        "did you mean nodeSelector?",
    );
    assert_eq!(rewrite_misspelt(requiring("disk=ssd")).status, 2);
}
