//! Does to a workload what a message says.

use super::{capture, claims::millis, world::Workload};

/// Each fix changes the workload, and gives words of the cause that must then be gone.
type Remedy = (&'static str, fn(&mut Workload, &[&str]) -> &'static str);

const REMEDIES: &[Remedy] = &[
    ("did you mean {}?", |workload, words| {
        workload.disk = Some(words[0].into());
        "no node has"
    }),
    ("Request at most {} in all", |workload, words| {
        (workload.cpu, workload.sidecar_cpu, workload.init_cpu) = (millis(words[0]), 0, 0);
        "the largest node"
    }),
    ("tolerations: [{key: {},", |workload, words| {
        workload.tolerated.push(words[0].into());
        "does not tolerate"
    }),
    ("set nodeTaintsPolicy: Honor", |workload, _| {
        workload.honors_taints = true;
        "has taint"
    }),
    ("set minDomains: {}", |workload, words| {
        workload.min_domains = words[0].parse().ok();
        "minDomains"
    }),
    ("use a topology spread constraint", |workload, _| {
        (workload.spread_by, workload.min_domains) = (workload.apart_by.take(), None);
        "allows one per"
    }),
    ("to maxUnavailable: 1", |workload, _| {
        workload.may_stop_one = true;
        "cannot surge"
    }),
];

pub const COUNT: usize = REMEDIES.len();

pub struct AppliedFix {
    pub pattern: &'static str,
    pub workload: Workload,
    pub ends: &'static str,
}

pub fn apply(workload: &Workload, text: &str) -> Option<AppliedFix> {
    REMEDIES.iter().find_map(|(pattern, remedy)| {
        let (words, _) = capture(pattern, text)?;
        let mut workload = workload.clone();
        let ends = remedy(&mut workload, &words);
        Some(AppliedFix {
            pattern,
            workload,
            ends,
        })
    })
}
