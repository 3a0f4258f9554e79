//! Workloads that are stored in the cluster: from arguments in the style of `kubectl get` to
//! their JSON.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{anyhow, bail, ensure};
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    ClusterSource, FileProblems, roles,
    source::{self, DEFAULT_NAMESPACE},
};
use crate::{
    cluster::{ApiError, WorkloadQuery},
    config::Config,
    diagnostic::Step,
    manifest::{FileError, Item, Source},
    model::{Kind, WorkloadKind},
    render::print_warning,
    text,
};

/// The type that stands for every kind of workload.
pub const ALL: &str = "all";

/// `all` asks for dozens of kinds, most of which take a request to find missing.
pub const CONCURRENT_QUERIES: usize = 8;

/// What one argument asks for, such as `deploy/web` or `deploy,sts`.
struct ResourceArgument<'a> {
    /// One type, or several with commas between them.
    types: &'a str,
    name: Option<&'a str>,
}

/// One query for each kind and name in the arguments. No `namespace` means all of them.
pub fn parse_queries(
    arguments: &[&str],
    namespace: Option<&str>,
    config: &Config,
) -> anyhow::Result<Vec<WorkloadQuery>> {
    let mut queries = Vec::new();
    for ResourceArgument { types, name } in split_arguments(arguments) {
        if let Some(name) = name {
            ensure!(
                namespace.is_some(),
                "a name belongs to one namespace; give -n in place of -A"
            );
            // In a URL, a name of dots alone would lead to the collection or above it.
            ensure!(
                !name.trim_matches('.').is_empty(),
                "{types}/ needs a name after the slash"
            );
        }
        for type_name in types.split(',') {
            for kind in kinds_named(type_name, config)? {
                let is_optional = type_name == ALL && !kind.is_enforced();
                queries.push(WorkloadQuery {
                    kind,
                    namespace: namespace.map(Into::into),
                    name: name.map(Into::into),
                    is_optional,
                });
            }
        }
    }
    Ok(queries)
}

/// kubectl takes either `TYPE NAME...` or `TYPE/NAME...`.
fn split_arguments<'a>(arguments: &[&'a str]) -> Vec<ResourceArgument<'a>> {
    if let [types, names @ ..] = arguments
        && !types.contains('/')
        && !names.is_empty()
    {
        let with_name = |name: &&'a str| ResourceArgument {
            types,
            name: Some(name),
        };
        return names.iter().map(with_name).collect();
    }
    arguments.iter().copied().map(split_at_slash).collect()
}

fn split_at_slash(argument: &str) -> ResourceArgument<'_> {
    match argument.split_once('/') {
        Some((types, name)) => ResourceArgument {
            types,
            name: Some(name),
        },
        None => ResourceArgument {
            types: argument,
            name: None,
        },
    }
}

/// The kinds that a type such as `deploy`, `deployments.apps` or `all` stands for.
fn kinds_named(type_name: &str, config: &Config) -> anyhow::Result<Vec<WorkloadKind>> {
    let kinds: Vec<_> = WorkloadKind::all_built_in()
        .chain(config.custom_kinds())
        .collect();

    let lowercase = type_name.to_ascii_lowercase();
    let (resource, group) = lowercase.split_once('.').unwrap_or((&lowercase, ""));
    for kind in &kinds {
        // A version may come before the group, as in `deployments.v1.apps`.
        let is_in_group = match (group, kind.group()) {
            // Without a group, kubectl takes `service` for Kubernetes' own kind.
            ("", own) => own.is_empty() || Kind::named("", kind.name()).is_none(),
            (_, "") => !group.contains('.'),
            (_, own) => group.ends_with(own),
        };
        if is_in_group && kind.spellings().any(|spelling| spelling == resource) {
            return Ok(vec![kind.clone()]);
        }
    }
    if type_name == ALL {
        return Ok(kinds);
    }

    let spellings: Vec<_> = kinds.iter().flat_map(WorkloadKind::spellings).collect();
    let fix = match text::nearest(resource, spellings.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean {nearest}?"),
        None => "write one such as deploy/web, or -f FILE".into(),
    };
    bail!("{} is no type of workload; {fix}", text::quoted(type_name))
}

/// The objects that match each query. A missing name and a refusal are reported, so that the other
/// queries still count.
pub fn fetch(
    queries: &[WorkloadQuery],
    source: &ClusterSource<'_>,
    problems: &mut FileProblems,
) -> anyhow::Result<Vec<Source>> {
    let results = match source {
        _ if queries.is_empty() => Vec::new(),
        ClusterSource::Live(api, runtime) => {
            let answers = stream::iter(queries).map(|query| api.get_workloads(query));
            runtime.block_on(answers.buffered(CONCURRENT_QUERIES).collect())
        }
        ClusterSource::Files(paths) => find_in_files(paths, queries)?,
    };
    let mut sources = Vec::new();
    for (query, result) in queries.iter().zip(results) {
        sources.extend(into_source(query, result, problems)?);
    }
    Ok(sources)
}

fn into_source(
    query: &WorkloadQuery,
    result: Result<String, ApiError>,
    problems: &mut FileProblems,
) -> anyhow::Result<Option<Source>> {
    let title = title(query);
    match result {
        Ok(json) => return Ok(Some(Source::of_cluster(title, json))),
        Err(ApiError::NotFound) => {
            if query.name.is_some()
                && let Some(namespace) = &query.namespace
            {
                let message = format!("namespace {namespace} has none; check the name, or give -n");
                problems.report(FileError::of_file(title, message));
            }
        }
        Err(error) if query.is_optional => warn_of_unlisted(&query.kind, &error),
        Err(ApiError::Forbidden(reason)) => {
            let fix = roles::ask_for(roles::SNAPSHOT);
            problems.report(FileError::of_file(title, format!("{reason}; {fix}")));
        }
        Err(error) => {
            return Err(anyhow!(
                "cannot get {title}: {error}; check the kubeconfig, or give --cluster FILE"
            ));
        }
    }
    Ok(None)
}

/// For a kind that nobody asked for by name.
pub fn warn_of_unlisted(kind: &WorkloadKind, error: &ApiError) {
    print_warning(format_args!(
        "every {} of {} is left out: {error}",
        kind.name(),
        kind.group()
    ));
}

/// What stands in messages in place of a file's name, such as `deployment/web`.
fn title(query: &WorkloadQuery) -> String {
    let kind = query.kind.name().to_ascii_lowercase();
    match &query.name {
        Some(name) => format!("{kind}/{name}"),
        None => kind,
    }
}

/// A list of one object. It carries the type, which an item of a typed list need not repeat.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TypedList<'a> {
    api_version: &'a str,
    kind: String,
    items: [&'a RawValue; 1],
}

/// For each query, the matching objects in `--cluster` files, as a stream of JSON values.
fn find_in_files(
    paths: &[PathBuf],
    queries: &[WorkloadQuery],
) -> anyhow::Result<Vec<Result<String, ApiError>>> {
    ensure!(
        paths.iter().all(|path| path != "-"),
        "standard input can be read only once; give --cluster a file"
    );
    let mut found: Vec<_> = queries.iter().map(|_| Vec::new()).collect();
    source::for_each_item(paths, |item| {
        for (query, lists) in queries.iter().zip(&mut found) {
            if matches_query(item, query) && has_containers(item, &query.kind) {
                lists.push(as_typed_list(item));
            }
        }
    })?;
    let mut results = Vec::new();
    for lists in found {
        let lists: Vec<String> = lists.into_iter().collect::<Result<_, _>>()?;
        results.push(if lists.is_empty() {
            Err(ApiError::NotFound)
        } else {
            Ok(lists.join("\n"))
        });
    }
    Ok(results)
}

fn as_typed_list(item: &Item<'_>) -> serde_json::Result<String> {
    serde_json::to_string(&TypedList {
        api_version: &item.api_version,
        kind: format!("{}List", item.kind),
        items: [serde_json::from_str(item.json)?],
    })
}

fn matches_query(item: &Item<'_>, query: &WorkloadQuery) -> bool {
    let identity = &item.identity;
    let namespace = identity.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
    let wanted_namespace = query.namespace.as_deref();
    item.group() == query.kind.group()
        && item.kind == query.kind.name()
        && wanted_namespace.is_none_or(|wanted| wanted == namespace)
        && (query.name.is_none() || identity.name.as_deref() == query.name.as_deref())
}

/// A snapshot drops the pod template of a finished Job, and of a `ReplicaSet` that a Deployment
/// owns. What is left of such an object is not a workload.
fn has_containers(item: &Item<'_>, kind: &WorkloadKind) -> bool {
    if let WorkloadKind::Custom(_) = kind {
        return true;
    }
    let mut json = item.json;
    for step in kind.template_path().field("spec.containers").steps() {
        let Some(child) = child(json, step) else {
            return false;
        };
        json = child;
    }
    true
}

fn child<'a>(object: &'a str, step: &Step) -> Option<&'a str> {
    let (Step::Field(name) | Step::Key(name)) = step else {
        return None;
    };
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(object).ok()?;
    Some(fields.get(name.as_str())?.get())
}
