//! What the commands that weigh workloads against a cluster have in common.

use super::{ClusterLoader, ExitStatus, inputs, remarks::Remarks, targets::Targets};
use crate::{
    cluster,
    config::Config,
    decide::{Audience, Evaluator},
    diagnostic::Diagnostic,
    manifest::{Item, Source},
    model::{Detail, Kind, Workload},
    render::{print_error, print_warning},
};

/// Reads the workloads, and then as much of the cluster as they need, and `also` these kinds.
pub fn evaluate(
    targets: &Targets,
    loader: &ClusterLoader<'_>,
    also: &[Kind],
    config: &Config,
    remarks: &mut Remarks,
    then: impl FnOnce(Evaluator<'_>, Vec<(Workload, Item<'_>)>) -> anyhow::Result<ExitStatus>,
) -> anyhow::Result<ExitStatus> {
    let (sources, namespace) = (
        targets.read(&loader.source, config, remarks)?,
        targets.namespace(&loader.source),
    );
    if sources.is_empty() && remarks.status() != ExitStatus::Success {
        return Ok(remarks.status());
    }
    let documents: Vec<_> = sources.iter().flat_map(Source::documents).collect();
    let (mut workloads, mut others) = (Vec::new(), Vec::new());
    for document in &documents {
        for item in remarks.items(document) {
            let is_sound = inputs::report_near_misses(&item, config, true, remarks);
            match is_sound
                .then(|| remarks.keep(inputs::workload(&item, namespace, config)))
                .flatten()
            {
                Some(Some(workload)) if targets.include(&workload) => {
                    workloads.push((workload, item))
                }
                Some(None) => others.push(item),
                _ => {}
            }
        }
    }
    if workloads.is_empty() && targets.are_named() && remarks.status() == ExitStatus::Success {
        print_warning("found no pod and no workload");
    }

    let mut kinds = cluster::kinds(config);
    kinds.retain(|kind| {
        !also.contains(kind)
            && workloads
                .iter()
                .any(|(workload, _)| workload.depends_on(*kind))
    });
    let mut cluster = loader.load(&[also, &kinds].concat(), Detail::PodInfo)?;
    // A claim takes the default class, which may come later in the files.
    others.sort_by_key(|item| item.kind == "PersistentVolumeClaim");
    for item in &others {
        inputs::add_to(&mut cluster, item, namespace);
    }
    let evaluator = Evaluator {
        cluster: &cluster,
        config,
        now: cluster::now(),
        audience: Audience::Operator { node: None },
        own_namespace: loader.own_namespace(),
    };
    Ok(remarks.status().max(then(evaluator, workloads)?))
}

/// Reports a broken annotation, for a command that gives no verdicts.
pub fn refuse(workload: &Workload, item: &Item<'_>, broken: Diagnostic) -> ExitStatus {
    print_error(placed(workload, item, broken));
    ExitStatus::Findings
}

/// `about` is about the workload's pod.
pub fn placed(workload: &Workload, item: &Item<'_>, about: Diagnostic) -> String {
    let place = item.locate(
        &workload
            .kind
            .template_path()
            .join(&about.field.clone().unwrap_or_default()),
    );
    let lines = [about.to_string()]
        .into_iter()
        .chain(about.further_lines().map(String::from))
        .collect::<Vec<_>>()
        .join(" ");
    format!("{place}: {} {}: {lines}", item.kind, workload.display_name)
}
