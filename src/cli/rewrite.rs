//! `berth rewrite`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{ExitStatus, fail, print, print_verbatim};
use crate::{
    config::Config,
    diagnostic::FieldPath,
    explain::advice,
    load::{inputs, remarks::Remarks, workloads},
    manifest::{self, Document, Item, Source},
    mutate::{self, patch},
    render::print_warning,
    text::printable_json,
};

/// Print the manifests with the affinity that their annotations ask for written out
#[derive(Args)]
#[command(after_help = "Example:\n  berth rewrite -f web.yaml | kubectl apply -f -")]
pub struct Rewrite {
    /// A file or folder of YAML or JSON; repeat for more. Without it, standard input is read
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Read subfolders too, as is always done
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,

    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,

    /// How to print the manifests; json gives a v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

/// An object, and the patch for its pod if it needs one.
struct Planned<'a> {
    item: Item<'a>,
    patch: Option<(FieldPath, json_patch::Patch)>,
}

impl Rewrite {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<ExitStatus> {
        ensure!(
            !self.files.is_empty() || !io::stdin().is_terminal(),
            "give -f FILE, or pipe manifests in"
        );
        let (mut status, mut remarks, stdin) =
            (ExitStatus::Success, Remarks::default(), ["-".into()]);
        let sources = remarks.sources(Source::all(if self.files.is_empty() {
            &stdin
        } else {
            &self.files
        }));
        let documents: Vec<_> = sources.iter().flat_map(Source::documents).collect();
        let mut plans = Vec::new();
        for document in &documents {
            let items = remarks
                .items(document)
                .into_iter()
                .map(|item| self.plan(item, config, &mut remarks));
            plans.push((
                document,
                items
                    .filter_map(|planned| {
                        planned.map_err(|failure| status = status.max(failure)).ok()
                    })
                    .collect::<Vec<_>>(),
            ));
        }
        // Half of the manifests, piped to `kubectl apply --prune`, would delete the other half.
        status = status.max(remarks.status());
        if status == ExitStatus::Success {
            match self.output {
                Format::Yaml => print_verbatim(&as_yaml(
                    &plans,
                    sources.first().is_some_and(|first| first.had_mark),
                )?),
                Format::Json => {
                    let list = as_list(plans.iter().flat_map(|(_, items)| items))?;
                    print(|out| out.write_all(list.as_bytes()))
                }
            }?;
        }
        Ok(status)
    }

    fn plan<'a>(
        &self,
        item: Item<'a>,
        config: &Config,
        remarks: &mut Remarks,
    ) -> Result<Planned<'a>, ExitStatus> {
        // A slip in a workload that asks nothing of berth is no reason to hold up a release.
        if !inputs::report_near_misses(&item, config, item.json.contains("\"berth/"), remarks) {
            return Err(ExitStatus::Error);
        }
        let Some(workload) = remarks
            .keep(inputs::workload(&item, &self.namespace, config))
            .ok_or(ExitStatus::Error)?
        else {
            return Ok(Planned { item, patch: None });
        };
        let mutate::Rewrite {
            placement,
            additions,
        } = mutate::Rewrite::of_manifest(&workload, config)
            .map_err(|broken| workloads::refuse(&workload, &item, broken))?;
        let ignored = placement.warnings.iter().cloned();
        for warning in ignored.chain(mutate::contradictions(&placement, &workload.template.spec)) {
            print_warning(workloads::placed(&workload, &item, warning));
        }
        for warning in advice::misplaced_annotations(&workload) {
            let place = item.locate(&warning.field.clone().unwrap_or_default());
            print_warning(format!(
                "{place}: {} {}: {warning}",
                item.kind, workload.display_name
            ));
        }
        let patch = patch::render(additions, &workload.template.spec);
        let patch = patch
            .map(|patch| serde_json::from_slice(&patch))
            .transpose()
            .map_err(fail)?;
        Ok(Planned {
            item,
            patch: patch.map(|patch| (workload.kind.template_path(), patch)),
        })
    }
}

impl Planned<'_> {
    /// `object` is this item's own JSON.
    fn apply(&self, object: &mut Value) -> anyhow::Result<()> {
        let Some((template, patch)) = &self.patch else {
            return Ok(());
        };
        let pod = object
            .pointer_mut(&template.pointer())
            .context("the pod template is missing")?;
        json_patch::patch(pod, patch).with_context(|| self.item.locate(template).to_string())
    }
}

fn as_list<'a>(items: impl Iterator<Item = &'a Planned<'a>>) -> anyhow::Result<String> {
    let mut objects = Vec::new();
    for planned @ Planned { item, .. } in items {
        let mut object: Value = serde_json::from_str(item.json)
            .with_context(|| item.locate(&FieldPath::default()).to_string())?;
        planned.apply(&mut object)?;
        // An item of a typed list may lack these.
        (object["apiVersion"], object["kind"]) = (json!(item.api_version), json!(item.kind));
        objects.push(object);
    }
    Ok(format!(
        "{:#}\n",
        json!({"apiVersion": "v1", "kind": "List", "items": objects})
    ))
}

fn as_yaml(plans: &[(&Document<'_>, Vec<Planned<'_>>)], has_mark: bool) -> anyhow::Result<String> {
    let kept: Vec<_> = plans
        .iter()
        .filter(|(document, items)| !items.is_empty() || !document.may_be_a_stranger())
        .collect();
    let (mut out, is_alone) = (
        String::new(),
        kept.iter()
            .filter(|(document, _)| !document.text.trim().is_empty())
            .count()
            <= 1,
    );
    for (document, items) in kept {
        let mut text = rewritten(document, items)?;
        if document.is_json && !is_alone && !manifest::reads_as_yaml(&text) {
            text = manifest::to_yaml(&serde_json::from_str(&text)?);
        }
        if !text.trim().is_empty() {
            out.extend((!out.is_empty() && !out.ends_with('\n')).then_some('\n'));
            // kubectl takes a file that starts with a brace for JSON, in which there are no separators.
            if !is_alone && (document.is_json || !out.is_empty()) && !text.starts_with("---") {
                out.push_str("---\n");
            }
        } else if !is_alone {
            continue;
        }
        out.push_str(&text);
    }
    Ok(if has_mark {
        format!("\u{feff}{out}")
    } else {
        out
    })
}

fn rewritten(document: &Document<'_>, items: &[Planned<'_>]) -> anyhow::Result<String> {
    let Some(first) = items.iter().find(|planned| planned.patch.is_some()) else {
        return Ok(document.text.into());
    };
    let place = || first.item.locate(&FieldPath::default());
    let old: Value = serde_json::from_str(document.json()?).with_context(|| place().to_string())?;
    let mut new = old.clone();
    for planned in items {
        planned.apply(
            new.pointer_mut(&planned.item.path.pointer())
                .context("an item of the List is missing")?,
        )?;
    }
    Ok(document.edited(&old, &new).unwrap_or_else(|| {
        print_warning(format_args!(
                "{}: this document cannot be changed in place, so it is written afresh, without its comments",
                place()
            ),
        );
        if document.is_json { printable_json(&format!("{new:#}\n")).into() } else { manifest::to_yaml(&new) }
    }))
}
