//! What the commands that weigh workloads against a cluster have in common.

use super::{
    Status, fail,
    inputs::{self, Manifests},
    source::Opened,
    tell,
};
use crate::{
    cluster,
    decide::{Audience, Judge},
    diagnostic::Diagnostic,
    manifest::{Item, Source},
    model::{Config, Detail, Kind, Workload},
};

/// Reads the files, and then as much of the cluster as their workloads need, and `also` these kinds.
pub fn judge(
    manifests: &Manifests,
    source: &Opened<'_>,
    also: &[Kind],
    config: &Config,
    then: impl FnOnce(Judge<'_>, Vec<(Workload, Item<'_>)>) -> anyhow::Result<Status>,
) -> anyhow::Result<Status> {
    let mut status = Status::Clean;
    let (files, namespace) =
        (manifests.read(&mut status), manifests.namespace.as_deref().unwrap_or(source.default_namespace()));
    if files.is_empty() && status != Status::Clean {
        return Ok(status);
    }
    let documents: Vec<_> = files.iter().flat_map(Source::documents).collect();
    let (mut workloads, mut others) = (Vec::new(), Vec::new());
    for document in &documents {
        document.each_item(&mut |item| match item
            .and_then(|item| Ok((inputs::workload(&item, namespace, config)?, item)))
        {
            Ok((Some(workload), item)) => workloads.push((workload, item)),
            Ok((None, item)) => others.push(item),
            Err(error) => status = fail(error),
        });
    }
    if workloads.is_empty() && !files.is_empty() && status == Status::Clean {
        tell("warning", "the files hold no pod and no workload");
    }

    let mut kinds = cluster::kinds(config);
    kinds.retain(|kind| !also.contains(kind) && workloads.iter().any(|(workload, _)| workload.depends_on(*kind)));
    let mut cluster = source.load(&[&kinds, also].concat(), Detail::Footprints)?;
    // A claim takes the default class, which may come later in the files.
    others.sort_by_key(|item| item.kind == "PersistentVolumeClaim");
    for item in &others {
        inputs::add_to(&mut cluster, item, namespace);
    }
    let judge = Judge {
        cluster: &cluster,
        config,
        now: cluster::now(),
        audience: Audience::Operator { node: None },
        own_namespace: "berth",
    };
    Ok(status.max(then(judge, workloads)?))
}

/// Reports a broken annotation, for a command that gives no verdicts.
pub fn refuse(workload: &Workload, item: &Item<'_>, broken: Diagnostic) -> Status {
    let place = item.locate(&workload.kind.template_path().join(&broken.field.unwrap_or_default()));
    let lines = [broken.message].into_iter().chain(broken.help).collect::<Vec<_>>().join(" ");
    tell("error", format_args!("{place}: {} {}: {lines}", item.kind, workload.display_name));
    Status::Objected
}
