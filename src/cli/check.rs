//! `berth check`.

use clap::{Args, ValueEnum};

use super::{
    Status, fail,
    inputs::{self, Manifests},
    print,
    source::ClusterSource,
};
use crate::{
    cluster,
    decide::{Audience, Judge},
    manifest::{Item, Location, Source},
    model::{Config, Name, Workload},
    render::check::{self as render, Checked, Place},
    text,
};

/// Tell whether each workload can be placed, why not, and what to mend
#[derive(Args)]
#[command(after_help = "Example:\n  berth check -f web.yaml")]
pub struct Check {
    #[command(flatten)]
    manifests: Manifests,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Also give every reason for which each workload cannot use this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    #[command(flatten)]
    cluster: ClusterSource,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Check {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<Status> {
        let mut status = Status::Clean;
        let sources = self.manifests.read(&mut status);
        if sources.is_empty() {
            return Ok(status);
        }
        let source = self.cluster.open()?;
        let namespace = self.manifests.namespace.as_deref().unwrap_or(source.default_namespace());

        let documents: Vec<_> = sources.iter().flat_map(Source::documents).collect();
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

        if workloads.is_empty() && status == Status::Clean {
            super::tell("warning", "the files hold no pod and no workload");
        }
        let mut kinds = cluster::kinds(config);
        kinds.retain(|kind| workloads.iter().any(|(workload, _)| workload.depends_on(*kind)));
        let mut cluster = source.load(&kinds)?;
        if let Some(name) = self.node.as_ref().filter(|name| !workloads.is_empty() && cluster.nodes.id(name).is_none())
        {
            let near = text::nearest(name, cluster.nodes.names(cluster.nodes.all()).map(Name::as_str));
            anyhow::bail!("--node: no node is named {name}{}", text::did_you_mean(near));
        }
        // A claim takes the default class, which may come later in the files.
        others.sort_by_key(|item| item.kind == "PersistentVolumeClaim");
        for item in &others {
            inputs::add_to(&mut cluster, item, namespace);
        }

        let audience = Audience::Operator { node: self.node.as_deref() };
        let judge = Judge { cluster: &cluster, config, now: cluster::now(), audience, own_namespace: "berth" };
        let results: Vec<_> = workloads.into_iter().map(|(workload, item)| check(judge, workload, &item)).collect();
        print(|out| match self.output {
            Format::Text => render::text(out, &results),
            Format::Json => render::json(out, &results),
        })?;
        let denied = results.iter().any(|checked| checked.decision.is_denied());
        Ok(status.max(if denied { Status::Objected } else { Status::Clean }))
    }
}

fn check(judge: Judge<'_>, workload: Workload, item: &Item<'_>) -> Checked {
    let decision = judge.decide(&workload, None);
    let field = decision.cause.as_ref().and_then(|cause| cause.field.clone()).unwrap_or_default();
    let Location { file, position } = item.locate(&field);
    let (line, column, text) = position.map_or((1, 1, String::new()), |at| (at.line, at.column, at.text));
    Checked { workload, decision, place: Place { file, line, column, text } }
}
