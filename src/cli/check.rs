//! `berth check`.

use clap::{Args, ValueEnum};

use super::{ExitStatus, print, print_styled};
use crate::{
    config::Config,
    decide::{Audience, Evaluator},
    load::{ClusterFlags, remarks::Remarks, targets::Targets, workloads},
    manifest::{Item, Location, Position},
    model::{Kind, Name, Workload},
    render::{
        check as render,
        check::{Checked, Place},
        ci::{self, Note},
    },
    text,
};

/// Tell whether each workload can be placed, why not, and what to mend
#[derive(Args)]
#[command(
    after_help = "Examples:\n  berth check -f web.yaml\n  berth check deploy/web -n shop\n  berth check -f k8s --cluster snapshot.json -o github"
)]
pub struct Check {
    #[command(flatten)]
    targets: Targets,

    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Also give every reason for which each workload cannot use this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// Exit with 1 for a warning too
    #[arg(long)]
    warnings_as_errors: bool,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

impl Check {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<ExitStatus> {
        self.targets.require_some()?;
        let (node, source) = (self.node.as_deref(), self.cluster.open()?);
        let (mut remarks, mut results) = (Remarks::default(), Vec::new());
        let status = workloads::evaluate(
            &self.targets,
            &source,
            &[Kind::Node],
            config,
            &mut remarks,
            |evaluator, workloads| {
                let nodes = &evaluator.cluster.nodes;
                if let Some(name) = node.filter(|name| nodes.id(name).is_none()) {
                    let near = text::nearest(name, nodes.names(nodes.all()).map(Name::as_str));
                    anyhow::bail!(
                        "--node: no node is named {name}{}",
                        text::did_you_mean(near)
                    );
                }
                let evaluator = Evaluator {
                    audience: Audience::Operator { node },
                    ..evaluator
                };
                results.extend(
                    workloads
                        .into_iter()
                        .map(|(workload, item)| check(evaluator, workload, &item)),
                );
                Ok(ExitStatus::Success)
            },
        )?;
        let mut notes: Vec<_> = remarks
            .0
            .into_iter()
            .chain(results.iter().flat_map(Note::all_of))
            .collect();
        for note in &mut notes {
            note.is_error |= self.warnings_as_errors;
        }
        match self.output {
            Format::Text if results.is_empty() && status == ExitStatus::Error => Ok(()),
            Format::Text => print_styled(|out| render::text(out, &results)),
            Format::Json => print(|out| render::json(out, &results)),
            Format::Sarif => print(|out| ci::sarif(out, &notes)),
            Format::Github => {
                print(|out| ci::github(out, &notes).and_then(|()| render::tally(out, &results)))
            }
        }?;
        Ok(status.max(ExitStatus::findings_if(
            notes.iter().any(|note| note.is_error),
        )))
    }
}

pub fn check(evaluator: Evaluator<'_>, workload: Workload, item: &Item<'_>) -> Checked {
    let decision = evaluator.decide(&workload, None);
    let field = decision
        .cause
        .as_ref()
        .and_then(|cause| cause.field.clone())
        .unwrap_or_default();
    let Location { file, position } = item.locate(&field);
    Checked {
        workload,
        decision,
        place: position.map(|Position { line, column, text }| Place {
            file,
            line,
            column,
            text,
        }),
    }
}
