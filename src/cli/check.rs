//! `berth check`.

use clap::Args;

use super::{Format, Status, inputs::Manifests, print, source::ClusterSource, workloads};
use crate::{
    decide::{Audience, Judge},
    manifest::{Item, Location},
    model::{Config, Kind, Name, Workload},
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

impl Check {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<Status> {
        let (node, source) = (self.node.as_deref(), self.cluster.open()?);
        workloads::judge(&self.manifests, &source, &[Kind::Node], config, |judge, workloads| {
            let nodes = &judge.cluster.nodes;
            if let Some(name) = node.filter(|name| nodes.id(name).is_none()) {
                let near = text::nearest(name, nodes.names(nodes.all()).map(Name::as_str));
                anyhow::bail!("--node: no node is named {name}{}", text::did_you_mean(near));
            }
            let judge = Judge { audience: Audience::Operator { node }, ..judge };
            let results: Vec<_> = workloads.into_iter().map(|(workload, item)| check(judge, workload, &item)).collect();
            print(|out| match self.output {
                Format::Text => render::text(out, &results),
                Format::Json => render::json(out, &results),
            })?;
            Ok(Status::objected_if(results.iter().any(|checked| checked.decision.is_denied())))
        })
    }
}

pub fn check(judge: Judge<'_>, workload: Workload, item: &Item<'_>) -> Checked {
    let decision = judge.decide(&workload, None);
    let field = decision.cause.as_ref().and_then(|cause| cause.field.clone()).unwrap_or_default();
    let Location { file, position } = item.locate(&field);
    let (line, column, text) = position.map_or((1, 1, String::new()), |at| (at.line, at.column, at.text));
    Checked { workload, decision, place: Place { file, line, column, text } }
}
