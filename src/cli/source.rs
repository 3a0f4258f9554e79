//! Where a command gets its cluster: the API server, or files.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;
use futures::future::join_all;

use super::{inputs, tell};
use crate::{
    cluster::{self, Api, ApiError, View},
    index::Cluster,
    manifest::{FileError, Item, Source},
    model::{Config, Kind, ObjectKey},
};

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
    pub fn load(&self, config: &Config) -> anyhow::Result<(Cluster, String)> {
        if !self.is_live() {
            return Ok((self.read_files()?, "default".into()));
        }
        super::runtime()?.block_on(async {
            let (api, view, kinds) = (self.connect().await?, View::default(), cluster::kinds(config));
            let lists = join_all(kinds.iter().map(|kind| cluster::list_into(&api, *kind, &view))).await;
            for (kind, error) in kinds.into_iter().zip(lists).filter_map(|(kind, listed)| Some((kind, listed.err()?))) {
                if !matches!(error, ApiError::Forbidden(_)) {
                    return Err(unlisted(&api, kind, &error));
                }
                tell("warning", &error);
                view.mark_failed(kind, &error);
            }
            let cluster = view.take();
            for key in cluster.unreadable() {
                tell("warning", format_args!("{} {} could not be read, and is left out", key.kind.name(), key.name));
            }
            Ok((cluster, api.default_namespace().into()))
        })
    }

    pub fn read_files(&self) -> Result<Cluster, FileError> {
        let mut cluster = Cluster::default();
        self.each_object(|key, item| cluster.set(&key, inputs::entry(&key, item)))?;
        Ok(cluster)
    }

    /// Each object in the files that is of a kind which berth reads.
    pub fn each_object(&self, mut each: impl FnMut(ObjectKey, &Item<'_>)) -> Result<(), FileError> {
        for source in Source::all(&self.cluster) {
            for document in source?.documents() {
                let mut failure = None;
                document.each_item(&mut |item| match item {
                    Ok(item) => drop(inputs::key(&item, "default").map(|key| each(key, &item))),
                    Err(error) => drop(failure.get_or_insert(error)),
                });
                failure.map_or(Ok(()), Err)?;
            }
        }
        Ok(())
    }
}

pub fn unlisted(api: &Api, kind: Kind, error: &ApiError) -> anyhow::Error {
    anyhow!(
        "cannot list the {} of {}: {error}; check the kubeconfig, or give --cluster FILE",
        kind.resource(),
        api.server
    )
}
