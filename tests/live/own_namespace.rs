//! The commands learn from the live cluster which namespace berth runs in.

use serde_json::json;

use crate::support::*;

#[test]
fn check_and_snapshot_find_berths_namespace_and_do_without_it_in_silence() {
    let plane = Plane::start(&[]);
    // It has no rules, so the API server never calls it.
    let webhook = json!({
        "name": "validate.berth.svc",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": "berth", "namespace": "platform"}},
    });
    plane.create(&usual_cluster_with(&[
        object("v1", "Namespace", "berth"),
        object("v1", "Namespace", "platform"),
    ]));
    let configuration = webhook_configuration("Validating").with(json!({"webhooks": [webhook]}));
    plane.create(&[configuration]);

    let pods = ["berth", "platform"].map(|namespace| requiring("disktype=sdd").within(namespace));
    let defaults = file("");
    let denials = |source: &[&str]| {
        let args = [
            &[
                "check",
                "-f",
                "-",
                "-o",
                "json",
                "--config",
                path(&defaults),
            ],
            source,
        ]
        .concat();
        let ran = berth(&args, list(&pods).to_string());
        assert_eq!(ran.err, "");
        let results = Checked::all(&ran);
        [results[0].denied, results[1].denied]
    };
    let gateway = Gateway::before(&plane);
    let live = ["--kubeconfig", path(&gateway.kubeconfig)];
    assert_eq!(denials(&live), [true, false]);

    let snapshot = berth(&["snapshot", live[0], live[1]], "").succeeded();
    let snapshot = file(snapshot.out);
    assert_eq!(denials(&["--cluster", path(&snapshot)]), [true, false]);

    let failures: [fn() -> Treatment; 2] = [|| Treatment::Refuse(403), || Treatment::Hang];
    for failure in failures {
        gateway.treat(move |target| {
            if target.contains("validatingwebhookconfigurations") {
                failure()
            } else {
                Treatment::Forward
            }
        });
        assert_eq!(denials(&live), [false, true]);
    }
}
