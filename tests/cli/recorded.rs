//! 600 answers of kube-scheduler 1.34.3.

use crate::support::*;

#[test]
fn every_recorded_pod_agrees_on_nodes_verdict_and_reasons() {
    let mut compared = 0;
    for case in 1..=3 {
        let [cluster, pods, expected] = ["cluster", "pods", "expected"]
            .map(|name| format!("tests/cases/scheduler/{case}/{name}.json"));
        let expected = read_json(&expected);
        for checked in Checked::all(&berth(
            &["check", "-o", "json", "-f", &pods, "--cluster", &cluster],
            "",
        )) {
            let answer: SchedulerAnswer =
                serde_json::from_value(expected[&checked.name].clone()).unwrap();
            assert_eq!(answer.disagreement(&checked), None, "case {case}");
            match expected[&checked.name]["verdict"].as_str() {
                Some(verdict) => assert_eq!(checked.verdict, verdict, "case {case}: {checked:?}"),
                None => assert!(
                    matches!(checked.verdict.as_str(), "waits" | "never"),
                    "case {case}: {checked:?}"
                ),
            }
            compared += 1;
        }
    }
    assert_eq!(compared, 600);
}
