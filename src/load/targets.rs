//! Which workloads a command is about: those in files, or as for `kubectl get`, those in the cluster.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use clap::Args;
use itertools::Itertools;
use serde_json::json;

use super::{
    remarks::Remarks,
    source::{self, ClusterSource},
};
use crate::{
    annotation,
    cluster::{ApiError, Query},
    config::Config,
    manifest::{self, Origin, Source},
    model::{LabelSelector, Name, Workload, WorkloadKind},
    text,
};

#[derive(Args)]
pub struct Targets {
    /// Workloads in the cluster, as in deploy/web, deploy web or deploy,sts; or manifest files
    #[arg(value_name = "TYPE/NAME")]
    words: Vec<String>,

    /// A file or folder of YAML or JSON, or - for standard input; repeat for more
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Read subfolders too, as is always done
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,

    /// The namespace to look in, and that of objects in files that name none
    #[arg(short, long)]
    namespace: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Only workloads that have these labels, or whose pods do, as in app=web
    #[arg(short = 'l', long, value_parser = annotation::plain_selector)]
    selector: Option<LabelSelector>,
}

fn is_file(word: &str) -> bool {
    manifest::is_manifest(Path::new(word))
}

impl Targets {
    pub fn has_files(&self) -> bool {
        !self.files.is_empty() || self.words.iter().any(|word| is_file(word))
    }

    /// With neither files nor types, a flag that says where to look asks for every workload there.
    fn wants_all(&self) -> bool {
        self.words.is_empty()
            && self.files.is_empty()
            && (self.all_namespaces || self.namespace.is_some() || self.selector.is_some())
    }

    pub fn are_named(&self) -> bool {
        !self.words.is_empty() || !self.files.is_empty() || self.wants_all()
    }

    pub fn require_some(&self) -> anyhow::Result<()> {
        ensure!(
            self.are_named(),
            "name some workloads: -f FILE, deploy/NAME, or -A for all in the cluster"
        );
        Ok(())
    }

    pub fn namespace<'a>(&'a self, source: &'a ClusterSource<'_>) -> &'a str {
        self.namespace
            .as_deref()
            .unwrap_or(source.default_namespace())
    }

    pub fn include(&self, workload: &Workload) -> bool {
        let takes_all = self.wants_all() || self.words.iter().any(|word| word == "all");
        let selects = |selector: &LabelSelector| {
            selector.requirements().iter().all(|one| {
                let value = workload.metadata.labels.get(&one.key).or(workload
                    .template
                    .metadata
                    .labels
                    .get(&one.key));
                one.admits(value.map(Name::as_str))
            })
        };
        // Its controller speaks for it.
        !(takes_all && workload.metadata.controller.is_some())
            && self.selector.as_ref().is_none_or(selects)
    }

    pub fn read(
        &self,
        source: &ClusterSource<'_>,
        config: &Config,
        remarks: &mut Remarks,
    ) -> anyhow::Result<Vec<Source>> {
        let (files, words): (Vec<_>, Vec<_>) = self
            .words
            .iter()
            .map(String::as_str)
            .partition(|word| is_file(word));
        // This is how a hook or `xargs` passes them, and not each need be a manifest.
        let found = files
            .into_iter()
            .map(|file| Ok(Source::read(Path::new(file))?.with_origin(Origin::Found)));
        let mut sources = remarks.sources(Source::all(&self.files).chain(found));
        let namespace = (!self.all_namespaces).then(|| self.namespace(source));
        for query in queries(
            if self.wants_all() { &["all"] } else { &words },
            namespace,
            config,
        )? {
            sources.extend(fetch(&query, source, remarks)?);
        }
        Ok(sources)
    }
}

fn queries(words: &[&str], namespace: Option<&str>, config: &Config) -> anyhow::Result<Vec<Query>> {
    let pairs: Vec<_> = match words {
        [] => Vec::new(),
        [types] if !types.contains('/') => vec![(*types, None)],
        [types, names @ ..] if !types.contains('/') => {
            names.iter().map(|name| (*types, Some(*name))).collect()
        }
        _ => words
            .iter()
            .map(|word| {
                word.split_once('/')
                    .map_or((*word, None), |(r#type, name)| (r#type, Some(name)))
            })
            .collect(),
    };
    let mut queries = Vec::new();
    for (types, name) in pairs {
        ensure!(
            name.is_none() || namespace.is_some(),
            "a name belongs to one namespace; give -n in place of -A"
        );
        ensure!(
            name.is_none_or(|name| !name.trim_matches('.').is_empty()),
            "{types}/ needs a name after the slash"
        );
        for kinds in types.split(',').map(|word| kinds_named(word, config)) {
            let query = |kind| Query {
                kind,
                namespace: namespace.map(Into::into),
                name: name.map(Into::into),
            };
            queries.extend(kinds?.into_iter().map(query));
        }
    }
    Ok(queries)
}

fn kinds_named(word: &str, config: &Config) -> anyhow::Result<Vec<WorkloadKind>> {
    let custom = config
        .workloads
        .iter()
        .map(|custom| WorkloadKind::Custom(Box::new(custom.clone())));
    let (kinds, lower): (Vec<_>, _) = (
        WorkloadKind::all_built_in().chain(custom).collect(),
        word.to_ascii_lowercase(),
    );
    let (name, group) = lower.split_once('.').unwrap_or((&lower, ""));
    let is_named = |kind: &&WorkloadKind| {
        kind.spellings().contains(name) && (group.is_empty() || group.ends_with(kind.group()))
    };
    match kinds.iter().find(is_named) {
        Some(kind) => Ok(vec![kind.clone()]),
        None if word == "all" => Ok(kinds),
        None => {
            let spellings: Vec<_> = kinds.iter().flat_map(WorkloadKind::spellings).collect();
            let near = text::nearest(name, spellings.iter().map(String::as_str))
                .map(|near| format!("did you mean {near}?"));
            bail!(
                "{} is no type of workload; {}",
                text::quoted(word),
                near.as_deref()
                    .unwrap_or("write one such as deploy/web, or -f FILE")
            )
        }
    }
}

fn fetch(
    query @ Query {
        kind,
        namespace,
        name,
    }: &Query,
    source: &ClusterSource<'_>,
    remarks: &mut Remarks,
) -> anyhow::Result<Option<Source>> {
    let title = kind
        .spellings()
        .nth(1)
        .into_iter()
        .chain(name.clone())
        .join("/");
    let json = match source {
        ClusterSource::Live(api, runtime) => runtime.block_on(api.stored(query)),
        ClusterSource::Files(paths) => stored_in(paths, query)?.ok_or(ApiError::Absent),
    };
    let message = match (json, namespace) {
        (Ok(json), _) => return Ok(Some(Source::of_cluster(title, json))),
        (Err(ApiError::Absent), Some(namespace)) if name.is_some() => {
            format!("namespace {namespace} has none; check the name, or give -n")
        }
        (Err(ApiError::Absent), _) => return Ok(None),
        (Err(ApiError::Forbidden(why)), _) => why,
        (Err(error), _) => {
            return Err(anyhow!(
                "cannot get {title}: {error}; check the kubeconfig, or give --cluster FILE"
            ));
        }
    };
    remarks.add(manifest::FileError::of_file(title, message), true);
    Ok(None)
}

fn stored_in(
    paths: &[PathBuf],
    Query {
        kind,
        namespace,
        name,
    }: &Query,
) -> anyhow::Result<Option<String>> {
    ensure!(
        paths.iter().all(|path| path != "-"),
        "standard input can be read only once; give --cluster a file"
    );
    let mut items = Vec::new();
    source::each_item(paths, |item| {
        let own = item.identity.namespace.as_deref().unwrap_or("default");
        // A snapshot keeps only the selector of a ReplicaSet that a Deployment made.
        if (item.group(), item.kind.as_str()) == (kind.group(), kind.name())
            && namespace.as_ref().is_none_or(|namespace| namespace == own)
            && name
                .as_ref()
                .is_none_or(|name| item.identity.name.as_deref() == Some(name))
            && item.json.contains("\"containers\"")
        {
            items.push(format!(
                r#"{{"apiVersion":{},"kind":{},"items":[{}]}}"#,
                json!(item.api_version),
                json!(format!("{}List", item.kind)),
                item.json
            ));
        }
    })?;
    Ok((!items.is_empty()).then(|| items.join("\n")))
}
