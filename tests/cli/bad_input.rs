//! What cannot be read gets one clear line, and exit status 2.

use std::slice;

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_fails(args: &[&str], input: impl AsRef<[u8]>, message: &str) {
    let ran = berth(args, input);
    assert_eq!(ran.status, 2, "{ran:?}");
    assert_eq!(ran.err.lines().count(), 1, "{ran:?}");
    assert_has(&ran.err, message);
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    assert_fails(
        &["rewrite", "-f", "absent.yaml"],
        "",
        "absent.yaml: cannot read it",
    );
    assert_fails(
        &[
            "check",
            "-f",
            "examples/web.yaml",
            "--cluster",
            "absent.yaml",
        ],
        "",
        "absent.yaml: cannot read it",
    );
    assert_fails(
        &[
            "serve",
            "--tls-cert",
            "absent.crt",
            "--tls-key",
            "absent.key",
        ],
        "",
        "absent.crt",
    );
}

#[test]
fn an_error_in_a_manifest_has_its_line() {
    for (input, message) in [
        (
            "apiVersion: v1\nkind: ConfigMap\n---\nkind: Pod\nspec: [a\n",
            "<stdin>:5:",
        ),
        (
            "{\"apiVersion\": \"v1\", \"kind\": \"Secret\"}\n{\"kind\": }",
            "<stdin>:2:10: invalid JSON",
        ),
        (
            "apiVersion: v1\nkind: Deployment\n",
            "<stdin>:1:1: apiVersion: Kubernetes has no Deployment in v1; \
             did you mean apiVersion: apps/v1",
        ),
        (
            "apiVersion: apps/v1\nkind: statefulset\n",
            "<stdin>:2:1: kind: Kubernetes has no statefulset in apps/v1; did you mean",
        ),
        (
            "apiVersion: apps/v1\nkind: Deployment\nspec: {replicas: '3'}\n",
            "expected a whole number from 0 up",
        ),
        ("just words", "this is not a Kubernetes object"),
        (
            "apiVersion: v1\nmetadata: {name: a}\n",
            ": object a: kind: it is missing",
        ),
        (
            "apiVersion: v1\nkind: Pod\nspec:\n  overhead:\n    memory: 1GB\n",
            "<stdin>:5:5: spec.overhead.memory: \"1GB\" is not a quantity",
        ),
        (
            "apiVersion: v1\nkind: Pod\nspec:\n  nodeSelector: {ssd: true}\n",
            "put it in quotes",
        ),
    ] {
        assert_fails(&["rewrite", "-f", "-"], input, message);
    }
}

#[test]
fn a_misspelt_workload_kind_is_an_error_and_other_kinds_get_no_message() {
    let check = ["check", "-f", "-", "--cluster", "examples/cluster.yaml"];
    let misspelt = "apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: web}\n";
    for args in [&check[..], &["rewrite"]] {
        assert_fails(
            args,
            misspelt,
            "did you mean apiVersion: apps/v1, kind: Deployment?",
        );
    }
    let others = format!(
        "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\n---\n\
         apiVersion: example.com/v1\nkind: Deployments\n---\n{}",
        pod("web")
    );
    assert_eq!(berth(&check, others).succeeded().err, "");
}

#[test]
fn bytes_that_are_not_text_are_refused_and_never_replaced() {
    let latin_1 = b"kind: caf\xe9\n".as_slice();
    let broken_utf8_with_mark = b"\xef\xbb\xbfkind: \xff\n";
    let utf16_cut_short = b"\xff\xfek\0i";
    let utf16_lone_surrogate = b"\xfe\xff\0k\xd8\0\0i";
    for bytes in [
        latin_1,
        broken_utf8_with_mark,
        utf16_cut_short,
        utf16_lone_surrogate,
    ] {
        assert_fails(
            &["rewrite"],
            bytes,
            "<stdin>: it is neither UTF-8 nor UTF-16 text; save it as UTF-8",
        );
    }

    let utf16_without_mark = b"a\0:\0 \0b\0".as_slice();
    let utf32 = b"\xff\xfe\0\0a\0\0\0";
    for bytes in [utf16_without_mark, utf32] {
        assert_fails(
            &["rewrite"],
            bytes,
            "UTF-32, or UTF-16 with no byte order mark",
        );
    }
}

#[test]
fn an_unusable_kubeconfig_is_reported_without_its_content() {
    assert_fails(
        &["check", "-f", "examples/web.yaml"],
        "",
        "cannot use the kubeconfig",
    );
    let broken = file("users:\n- user: {token: hunter2\n");
    let args = [
        "check",
        "-f",
        "examples/web.yaml",
        "--kubeconfig",
        path(&broken),
    ];
    assert_fails(&args, "", "cannot use the kubeconfig");
    assert!(!berth(&args, "").err.contains("hunter2"));
}

#[test]
fn an_error_in_the_configuration_has_its_line_and_a_fix() {
    for (config, message) in [
        (
            "fit: enforce\nignorNodes: []\n",
            ":2:1: ignorNodes: unknown key \"ignorNodes\"; did you mean ignoreNodes?",
        ),
        ("fit: warm\n", "did you mean warn?"),
        (
            "topology:\n- {name: a, label: b, weight: 0}\n",
            "topology[0].weight: 0 must be from 1 to 100",
        ),
    ] {
        assert_fails(
            &[
                "rewrite",
                "-f",
                "examples/web.yaml",
                "--config",
                path(&file(config)),
            ],
            "",
            message,
        );
    }
}

#[test]
fn one_bad_document_does_not_hide_the_others() {
    let input = format!("kind: [\n---\n{}\n", pod("web"));
    let ran = berth(
        &["check", "-f", "-", "--cluster", "examples/cluster.yaml"],
        input,
    );
    assert_eq!(ran.status, 2);
    assert_has(&ran.out, "Pod default/web: fits");
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal() {
    let hostile = pod("a\x1b[2J\nb").spec(json!({"nodeSelector": {"disk": "\x1b]0;x\x07"}}));
    let ran = berth(
        &["check", "-f", "-", "--cluster", "examples/cluster.yaml"],
        hostile.to_string(),
    );
    assert_has(&ran.out, r"a\u{1b}[2J\nb");
    assert!(!ran.out.contains(['\x1b', '\x07']), "{ran:?}");
}

/// What `check` prints on standard error, given a cluster of these objects.
fn warnings_about(objects: &[Value]) -> String {
    let cluster = file(list(objects).to_string());
    let args = ["check", "examples/web.yaml", "--cluster", path(&cluster)];
    berth(&args, "").err
}

#[test]
fn a_misspelt_type_in_a_cluster_file_gets_a_warning() {
    let object = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
    // This makes the file large enough to be streamed.
    let padding = object("v1", "Secret").with(json!({"data": {"a": "A".repeat(2 << 20)}}));
    for (api_version, kind, suggestion) in [
        ("v1", "NODE", "Node"),
        ("v1", "Nodes", "Node"),
        ("apps/v1", "Node", "v1"),
        ("v1", "StorageClass", "the API group storage.k8s.io"),
        ("karpenter.sh/v1", "Nodepool", "NodePool"),
    ] {
        let misspelt = object(api_version, kind);
        let warning = format!(
            "Kubernetes has no {kind} in {api_version}, so it is left out; \
             did you mean {suggestion}?"
        );
        assert_has(&warnings_about(slice::from_ref(&misspelt)), &warning);
        assert_has(&warnings_about(&[padding.clone(), misspelt]), &warning);
    }

    let others = [
        object("v1", "ServiceAccount"),
        object("v1", "Endpoints"),
        object("apps/v1", "DaemonSet"),
        object("rbac.authorization.k8s.io/v1", "Role"),
        object("karpenter.sh/v1", "NodeClaim"),
        object("cluster.x-k8s.io/v1beta1", "Machine"),
        object("longhorn.io/v1beta2", "Node"),
        object("serving.knative.dev/v1", "Service"),
    ];
    assert_eq!(warnings_about(&others), "");
}
