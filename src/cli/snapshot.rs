//! `berth snapshot`.

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};
use serde_json::Value;

use super::{ExitStatus, print};
use crate::{
    cluster::{self, Api, ApiError, Listed},
    config::Config,
    load::{ClusterFlags, ClusterSource, source},
    manifest,
    model::{Kind, ObjectKey},
    render::print_warning,
    wire::DecodeError,
};

/// Print the cluster, as far as berth reads it, as a v1 List for --cluster
#[derive(Args)]
#[command(after_help = "Example:\n  berth snapshot > cluster.json")]
pub struct Snapshot {
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "json")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Yaml,
}

/// Each object as JSON, in an order that makes two snapshots easy to compare.
#[derive(Default)]
struct Objects(BTreeMap<ObjectKey, String>);

impl Objects {
    /// A list that bears on verdicts must not fail: a snapshot with such a hole in it would deny what can run.
    async fn list(&mut self, api: &Api, config: &Config) -> anyhow::Result<()> {
        for kind in cluster::kinds(config).into_iter().chain(
            Kind::ALL
                .iter()
                .copied()
                .filter(|kind| !kind.bears_on_verdicts()),
        ) {
            let add = |api_version: &str, listed: Listed<'_>| {
                let Listed::Item(json) = listed else {
                    return self.0.retain(|key, _| key.kind != kind);
                };
                if let Some(key) = cluster::key_of(kind, json) {
                    let name = format!("{} {}", kind.name(), key.name);
                    self.add(key, api_version, json, |error| format!("{name}: {error}"));
                }
            };
            let listed = match api.list(kind, add).await {
                Err(ApiError::Forbidden(why)) if !kind.bears_on_verdicts() => {
                    print_warning(format_args!(
                        "{why}; rank and audit will miss them in this snapshot"
                    ));
                    continue;
                }
                listed => listed.map_err(|error| source::unlisted(api, kind, &error))?,
            };
            if kind == Kind::NodePool && listed.is_some() {
                let (key, json) = crate::cluster::decode::karpenter_definition();
                self.add(key, "apiextensions.k8s.io/v1", json, ToString::to_string);
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        key: ObjectKey,
        api_version: &str,
        json: &str,
        describe: impl FnOnce(&DecodeError) -> String,
    ) {
        let slim = crate::cluster::decode::slim(&key, api_version, json).unwrap_or_else(|error| {
            print_warning(format_args!(
                "{}; it is marked as unreadable",
                describe(&error)
            ));
            Some(crate::cluster::decode::unreadable(&key, api_version))
        });
        match slim {
            Some(slim) => self.0.insert(key, slim.to_string()),
            None => self.0.remove(&key),
        };
    }
}

impl Snapshot {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<ExitStatus> {
        let mut objects = Objects::default();
        match self.cluster.open()?.source {
            ClusterSource::Live(api, runtime) => runtime.block_on(objects.list(&api, config))?,
            ClusterSource::Files(paths) => source::each_object(paths, |key, item| {
                objects.add(key, &item.api_version, item.json, |error| {
                    item.error(error).to_string()
                });
            })?,
        }
        let items = objects.0.into_values();
        match self.output {
            Format::Json => print(|out| {
                write!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
                items.enumerate().try_for_each(|(index, item)| {
                    write!(out, "{}\n{item}", if index > 0 { "," } else { "" })
                })?;
                writeln!(out, "\n]}}")
            }),
            Format::Yaml => print(|out| {
                writeln!(
                    out,
                    "apiVersion: v1\nkind: List\nitems:{}",
                    if items.len() == 0 { " []" } else { "" }
                )?;
                for item in items {
                    let yaml = manifest::to_yaml(&Value::Array(vec![serde_json::from_str(&item)?]));
                    out.write_all(yaml.as_bytes())?;
                }
                Ok(())
            }),
        }?;
        Ok(ExitStatus::Success)
    }
}
