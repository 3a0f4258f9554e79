//! `berth check`.

use clap::{Args, ValueEnum};

use super::{
    Status, fail,
    inputs::{self, ClusterSource, Manifests},
    print,
};
use crate::{
    cluster,
    decide::{Audience, Judge},
    manifest::{Item, Location, Source},
    model::{Config, Workload},
    render::check::{self as render, Checked, Place},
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
        let (cluster, usual_namespace) = self.cluster.load()?;
        let namespace = self.manifests.namespace.as_deref().unwrap_or(&usual_namespace);

        let documents: Vec<_> = sources.iter().flat_map(Source::documents).collect();
        let mut workloads = Vec::new();
        for document in &documents {
            document.each_item(
                &mut |item| match item.and_then(|item| Ok((inputs::workload(&item, namespace)?, item))) {
                    Ok((Some(workload), item)) => workloads.push((workload, item)),
                    Ok((None, _)) => {}
                    Err(error) => status = fail(error),
                },
            );
        }

        let judge = Judge {
            cluster: &cluster,
            config,
            now: cluster::now(),
            audience: Audience::Operator,
            own_namespace: "berth",
        };
        let results: Vec<_> = workloads.into_iter().map(|(workload, item)| check(judge, workload, &item)).collect();
        print(|out| match self.output {
            Format::Text => render::text(out, &results),
            Format::Json => render::json(out, &results),
        })?;
        let denied = results.iter().any(|checked| checked.decision.denied);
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
