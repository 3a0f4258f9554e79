//! Memory under churn.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;

const ALIVE: usize = 200;

/// Everything about it is new, so that whatever is kept by name would pile up.
fn churning(number: usize) -> [serde_json::Value; 2] {
    let name = format!("a-pod-with-a-name-of-usual-length-{number}");
    let host = format!("node-{}", number / 20);
    let pod = running(&name, &host)
        .spec(towards("podAntiAffinity", &name, HOST))
        .spec(mounting(&name));
    [
        pod.annotated("berth/spread", "all")
            .annotated("berth/fit", "warn")
            .requesting(json!({"cpu": format!("{}m", 1 + number % 100)})),
        node(&host, json!({"batch": host})),
    ]
}

#[test]
#[ignore = "takes ten minutes; run by `make soak`"]
fn ten_minutes_of_churn_end_at_the_memory_that_they_began_with() {
    let plane = Plane::start(&[]);
    let berth = plane.install(&[]);
    let mut number = 0;
    let mut churn_for = |length| {
        let end = Instant::now() + length;
        while Instant::now() < end {
            let [pod, node] = churning(number);
            plane.create(&if number % 20 == 0 {
                vec![node, pod]
            } else {
                vec![pod]
            });
            if let Some([pod, node]) = number.checked_sub(ALIVE).map(churning) {
                plane.delete(&pod);
                if number % 20 == 19 {
                    plane.delete(&node);
                }
            }
            number += 1;
        }
        (number, berth.kibibytes("VmRSS"))
    };
    let (warm_up, before) = churn_for(Duration::from_secs(30));
    let (total, after) = churn_for(Duration::from_mins(10));
    eprintln!(
        "{} pods came and went; {before} KiB before, {after} KiB after",
        total - warm_up
    );
    assert!(warm_up > 2 * ALIVE && after <= before + before / 20);
}
