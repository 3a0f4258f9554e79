//! What several commands read: the configuration, manifests and the cluster.

use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::Args;

use super::{Status, fail, tell};
use crate::{
    cluster::{self, Api, ApiError, View},
    index::Cluster,
    manifest::{FileError, Item, Source},
    model::{Config, Kind, Object, ObjectKey, Workload, WorkloadKind},
    wire,
};

pub fn config(path: Option<&Path>) -> anyhow::Result<Config> {
    let Some(path) = path else { return Ok(Config::default()) };
    let (source, mut config) = (Source::read(path)?, None);
    for document in source.documents() {
        let json = document.json()?;
        if json != "null"
            && config.replace(wire::config::config(json).map_err(|error| document.error(&error))?).is_some()
        {
            bail!("{}: the configuration must be one document; merge them", source.name);
        }
    }
    Ok(config.unwrap_or_default())
}

#[derive(Args)]
pub struct Manifests {
    /// A file or folder of YAML or JSON, or - for standard input; repeat for more
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The namespace of objects that name none
    #[arg(short, long)]
    pub namespace: Option<String>,
}

impl Manifests {
    /// Reports each file that cannot be read, and goes on with the rest.
    pub fn read(&self, status: &mut Status) -> Vec<Source> {
        Source::all(&self.files).filter_map(|source| source.map_err(|error| *status = fail(error)).ok()).collect()
    }
}

/// `None` for a kind that makes no pods.
pub fn workload(item: &Item<'_>, namespace: &str) -> Result<Option<Workload>, FileError> {
    let kind = WorkloadKind::built_in(item.group(), &item.kind);
    kind.map(|kind| wire::workload(kind, item.json, namespace).map_err(|error| item.error(&error))).transpose()
}

/// `None` for a kind that is no part of the view. One that cannot be decoded is reported, and marked as such.
pub fn object(item: &Item<'_>, namespace: &str) -> Option<(ObjectKey, Option<Object>)> {
    let key = item.identity.key(Kind::named(item.group(), &item.kind)?, namespace);
    let object = wire::object(&key, item.json).unwrap_or_else(|error| {
        tell("warning", format_args!("{}; it is left out", item.error(&error)));
        Some(Object::Unreadable)
    });
    Some((key, object))
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterSource {
    /// Read the cluster from files or folders of Kubernetes objects, in place of the live one; repeat for more
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kubeconfig", "context"])]
    cluster: Vec<PathBuf>,

    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterSource {
    pub fn is_live(&self) -> bool {
        self.cluster.is_empty()
    }

    pub async fn connect(&self) -> anyhow::Result<Api> {
        Ok(cluster::connect(self.kubeconfig.as_deref(), self.context.clone()).await?)
    }

    /// The cluster as it is now, and the namespace that kubectl would use on it.
    pub fn load(&self) -> anyhow::Result<(Cluster, String)> {
        if !self.is_live() {
            return Ok((self.read_files()?, "default".into()));
        }
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let (api, view) = (self.connect().await?, View::default());
            for kind in Kind::ALL {
                match cluster::list_into(&api, kind, &view).await {
                    Ok(_) => {}
                    Err(error @ ApiError::Forbidden(_)) => {
                        tell("warning", &error);
                        view.mark_failed(kind, &error);
                    }
                    Err(error) => bail!(
                        "cannot list the {} of {}: {error}; check the kubeconfig, or give --cluster FILE",
                        kind.resource(),
                        api.server
                    ),
                }
            }
            Ok((view.take(), api.default_namespace().into()))
        })
    }

    pub fn read_files(&self) -> Result<Cluster, FileError> {
        let mut cluster = Cluster::default();
        for source in Source::all(&self.cluster) {
            for document in source?.documents() {
                let mut failure = None;
                document.each_item(&mut |item| match item {
                    Ok(item) => {
                        if let Some((key, object)) = object(&item, "default") {
                            cluster.set(&key, object);
                        }
                    }
                    Err(error) => drop(failure.get_or_insert(error)),
                });
                failure.map_or(Ok(()), Err)?;
            }
        }
        Ok(cluster)
    }
}
