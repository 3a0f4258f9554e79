//! A template is not yet its pod. This does to it what its controller, the rewrite and the API server will.

use crate::{
    annotation::Placement,
    diagnostic::Diagnostic,
    model::{Config, Pod, Workload, fill_from},
    mutate::Rewrite,
};

pub struct Made {
    pub pod: Pod,
    pub placement: Placement,
}

pub fn make(workload: &Workload, config: &Config) -> Result<Made, Diagnostic> {
    let mut pod = workload.template.clone();
    let Rewrite { placement, additions } = Rewrite::of_manifest(workload, config)?;
    additions.apply(&mut pod.spec.affinity);
    for container in pod.spec.containers.iter_mut().chain(&mut pod.spec.init_containers) {
        fill_from(&mut container.resources.requests, &container.resources.limits);
    }
    Ok(Made { pod, placement })
}
