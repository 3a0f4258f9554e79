//! A slip in a manifest is named with its line, and gets no verdict.

use std::fs;

use crate::support::*;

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

#[test]
fn each_near_miss_is_named_and_placed_and_hides_no_other_result() {
    let in_spec = |lines: &str| {
        (
            "      containers:\n",
            format!("      {lines}\n      containers:\n"),
        )
    };
    let plainly = |old, new: &str| (old, new.to_owned());
    for ((old, new), place, cause) in [
        (
            plainly("replicas: 3", "replicas: {{ .Values.replicas }}"),
            "6:13",
            "unrendered template",
        ),
        (
            plainly("name: web", "name: {{ .Release.Name }}-web"),
            "4:9",
            "unrendered template",
        ),
        (
            plainly("apiVersion", "{{- if .Values.web }}\napiVersion"),
            "1:1",
            "unrendered template",
        ),
        (
            in_spec("{{- with .Values.nodeSelector }}"),
            "16:7",
            "unrendered template",
        ),
        (
            in_spec("nodeSelector: {disk: \"{{ .Values.disk }}\"}"),
            "16:22",
            "unrendered template",
        ),
        (
            plainly("  replicas", "\treplicas"),
            "6:1",
            "a tab cannot indent",
        ),
        (
            plainly("          image", "\t\timage"),
            "18:1",
            "a tab cannot indent",
        ),
        (plainly("kind: ", "kind:\u{a0}"), "2:6", "no-break space"),
        (plainly("128Mi", "1GB"), "20:35", "write 1Gi"),
        (plainly("128Mi", "1 Gi"), "20:35", "write 1Gi"),
        (plainly("100m", "100 m"), "20:24", "write 100m"),
        (
            plainly("spread: all", "spread: true"),
            "14:9",
            "reads this as a boolean",
        ),
        (
            plainly("berth/spread: all", "prometheus.io/port: 80"),
            "14:9",
            "reads this as a number",
        ),
        (
            in_spec("nodeselector: {disk: ssd}"),
            "16:7",
            "did you mean nodeSelector?",
        ),
        (
            in_spec("toleration: []"),
            "16:7",
            "did you mean tolerations?",
        ),
        (
            in_spec("affinity: {podAntiaffinity: {}}"),
            "16:18",
            "did you mean podAntiAffinity?",
        ),
        (
            plainly("memory:", "memroy:"),
            "20:35",
            "did you mean memory?",
        ),
        (
            plainly("requests: {cpu: 100m, memory: 128Mi}", "cpu: 1"),
            "20:13",
            "belongs in requests or limits",
        ),
        (
            plainly(
                "          image",
                "          nodeselector: {}\n          image",
            ),
            "18:11",
            "nodeSelector is at the wrong depth",
        ),
        (
            in_spec("securityContext: {tolerations: []}"),
            "16:25",
            "belongs in spec.template.spec",
        ),
        (
            in_spec("volumes: [{persistentVolumeclaim: {}}]"),
            "16:18",
            "did you mean persistentVolumeClaim?",
        ),
        (
            in_spec("nodeSelector: {matchLabels: {}}"),
            "16:22",
            "remove matchLabels",
        ),
        (
            plainly("  template:", "  podTemplate:"),
            "9:3",
            "did you mean template?",
        ),
        (
            plainly("requests:", "request:"),
            "20:13",
            "did you mean requests?",
        ),
        (
            plainly("annotations:", "annotation:"),
            "12:7",
            "did you mean annotations?",
        ),
        (
            plainly("  replicas: 3", "  affinity: {}"),
            "6:3",
            "belongs in spec.template.spec",
        ),
        (
            plainly("    spec:", "    affinity: {}\n    spec:"),
            "15:5",
            "belongs in spec.template.spec",
        ),
        (
            plainly(
                "          image",
                "          tolerations: []\n          image",
            ),
            "18:11",
            "belongs in spec.template.spec",
        ),
        (
            in_spec("affinity:\n      nodeAffinity: {}"),
            "17:7",
            "belongs in spec.template.spec.affinity",
        ),
        (
            plainly("        berth/spread", "      berth/spread"),
            "14:7",
            "belongs in spec.template.metadata.annotations",
        ),
        (
            plainly("            requests", "          requests"),
            "20:11",
            "a container's resources",
        ),
    ] {
        let ran = check_edited(old, &new, &[]);
        assert_eq!(
            (ran.status, ran.err.lines().count()),
            (2, 1),
            "{new}: {ran:?}"
        );
        assert_has(&ran.err, &format!("<stdin>:{place}: "));
        assert_has(&ran.err, cause);
        assert!(ran.out.starts_with("Pod default/other: fits"), "{ran:?}");
    }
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
fn rewrite_stops_only_for_a_slip_in_a_workload_with_annotations() {
    let slip = |pod: serde_json::Value| {
        berth(
            &["rewrite"],
            pod.spec(serde_json::json!({"nodeselector": {}}))
                .to_string(),
        )
    };
    assert_has(
        &slip(pod("web")).succeeded().err,
        "did you mean nodeSelector?",
    );
    assert_eq!(slip(requiring("disk=ssd")).status, 2);
}
