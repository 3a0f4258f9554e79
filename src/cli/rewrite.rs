//! `berth rewrite`.

use std::io::Write;

use anyhow::Context;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{
    Status, fail,
    inputs::{self, Manifests},
    print, tell,
};
use crate::{
    diagnostic::FieldPath,
    manifest::{self, Document, Item, Source},
    model::Config,
    mutate::{self, patch},
};

/// Print the manifests with the affinity that their annotations ask for written out
#[derive(Args)]
#[command(after_help = "Example:\n  berth rewrite -f web.yaml | kubectl apply -f -")]
pub struct Rewrite {
    #[command(flatten)]
    manifests: Manifests,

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
    pub(super) fn run(self, config: &Config) -> anyhow::Result<Status> {
        let mut status = Status::Clean;
        let sources = self.manifests.read(&mut status);
        let documents: Vec<_> = sources.iter().flat_map(Source::documents).collect();
        let mut plans = Vec::new();
        for document in &documents {
            let mut items = Vec::new();
            document.each_item(&mut |item| match item.map_err(fail).and_then(|item| self.plan(item, config)) {
                Ok(planned) => items.push(planned),
                Err(failure) => status = status.max(failure),
            });
            plans.push((document, items));
        }
        // Half of the manifests, piped to `kubectl apply --prune`, would delete the other half.
        if status == Status::Clean {
            let text = match self.output {
                Format::Yaml => as_yaml(&plans)?,
                Format::Json => as_list(plans.iter().flat_map(|(_, items)| items))?,
            };
            print(|out| out.write_all(text.as_bytes()))?;
        }
        Ok(status)
    }

    fn plan<'a>(&self, item: Item<'a>, config: &Config) -> Result<Planned<'a>, Status> {
        let namespace = self.manifests.namespace.as_deref().unwrap_or("default");
        let Some(workload) = inputs::workload(&item, namespace, config).map_err(fail)? else {
            return Ok(Planned { item, patch: None });
        };
        let template = workload.kind.template_path();
        let mutate::Rewrite { placement, additions } = mutate::Rewrite::of_manifest(&workload, config)
            .map_err(|broken| super::workloads::refuse(&workload, &item, broken))?;
        placement
            .warnings
            .iter()
            .for_each(|warning| tell("warning", format_args!("{}: {warning}", item.locate(&template))));
        let patch = patch::render(additions, workload.template.spec.affinity.as_ref());
        let patch = patch.map(|patch| serde_json::from_slice(&patch)).transpose().map_err(fail)?;
        Ok(Planned { item, patch: patch.map(|patch| (template, patch)) })
    }
}

impl Planned<'_> {
    /// `object` is this item's own JSON.
    fn apply(&self, object: &mut Value) -> anyhow::Result<()> {
        let Some((template, patch)) = &self.patch else { return Ok(()) };
        let pod = object.pointer_mut(&template.pointer()).context("the pod template is missing")?;
        json_patch::patch(pod, patch).with_context(|| self.item.locate(template).to_string())
    }
}

fn as_list<'a>(items: impl Iterator<Item = &'a Planned<'a>>) -> anyhow::Result<String> {
    let mut objects = Vec::new();
    for planned @ Planned { item, .. } in items {
        let mut object: Value =
            serde_json::from_str(item.json).with_context(|| item.locate(&FieldPath::default()).to_string())?;
        planned.apply(&mut object)?;
        // An item of a typed list may lack these.
        (object["apiVersion"], object["kind"]) = (json!(item.api_version), json!(item.kind));
        objects.push(object);
    }
    Ok(format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects})))
}

fn as_yaml(plans: &[(&Document<'_>, Vec<Planned<'_>>)]) -> anyhow::Result<String> {
    let mut out = Vec::new();
    for (document, items) in
        plans.iter().filter(|(document, items)| !items.is_empty() || document.json().is_ok_and(|json| json == "null"))
    {
        let unchanged = !document.is_json() && items.iter().all(|planned| planned.patch.is_none());
        if out.last().is_some_and(|last| *last != b'\n') {
            writeln!(out)?;
        }
        if !(out.is_empty() || unchanged && document.text.starts_with("---")) {
            writeln!(out, "---")?;
        }
        if unchanged {
            out.extend(document.text.bytes());
            continue;
        }
        let mut root: Value = serde_json::from_str(document.json()?)?;
        for planned in items {
            planned.apply(root.pointer_mut(&planned.item.path.pointer()).context("an item of the List is missing")?)?;
        }
        out.extend(manifest::to_yaml(&root)?.bytes());
    }
    Ok(String::from_utf8(out)?)
}
