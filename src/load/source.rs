//! Where a command gets its cluster: the API server, or files.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::anyhow;
use clap::Args;
use futures::future::join_all;
use itertools::Itertools;
use tokio::runtime::Runtime;

use super::inputs;
use crate::{
    cluster::{self, Api, ApiError, View},
    index::Cluster,
    manifest::{self, FileError, Item, Source},
    model::{Detail, Kind, ObjectKey},
    render::print_warning,
    wire::{self, Header},
};

/// A smaller file is not worth streaming.
const LARGE_BYTES: u64 = 1 << 20;
const PROGRESS_PERIOD: Duration = Duration::from_millis(250);

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct SourceFlags {
    /// Read the cluster from files or folders of Kubernetes objects, in place of the live one; repeat for more
    #[arg(long = "cluster", value_name = "FILE", conflicts_with_all = ["kubeconfig", "context"])]
    cluster_files: Vec<PathBuf>,

    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

/// The flags of the commands that load the cluster once.
#[derive(Args)]
pub struct ClusterFlags {
    #[command(flatten)]
    source: SourceFlags,
}

impl ClusterFlags {
    pub fn is_chosen(&self) -> bool {
        self.source.is_chosen()
    }

    pub fn open(&self) -> anyhow::Result<ClusterLoader<'_>> {
        Ok(ClusterLoader {
            source: self.source.open()?,
        })
    }
}

/// Loads the cluster once, from its source.
pub struct ClusterLoader<'a> {
    pub source: ClusterSource<'a>,
}

pub enum ClusterSource<'a> {
    /// The client works only within its runtime.
    Live(Api, Runtime),
    Files(&'a [PathBuf]),
}

impl SourceFlags {
    /// Whether the user named a cluster, and did not leave it to the usual kubeconfig.
    pub fn is_chosen(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// Reads the kubeconfig, and nothing else yet.
    pub fn open(&self) -> anyhow::Result<ClusterSource<'_>> {
        if !self.cluster_files.is_empty() {
            return Ok(ClusterSource::Files(&self.cluster_files));
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok(ClusterSource::Live(
            runtime.block_on(cluster::connect(
                self.kubeconfig.as_deref(),
                self.context.clone(),
            ))?,
            runtime,
        ))
    }
}

impl ClusterSource<'_> {
    /// The one that kubectl would use.
    pub fn default_namespace(&self) -> &str {
        match self {
            Self::Live(api, _) => api.default_namespace(),
            Self::Files(_) => "default",
        }
    }
}

impl ClusterLoader<'_> {
    pub fn without_cluster() -> Self {
        Self {
            source: ClusterSource::Files(&[]),
        }
    }

    /// The namespace in which berth runs, which the webhook exempts. Call it after `load`.
    pub fn own_namespace(&self) -> &str {
        "berth"
    }

    /// The cluster as it is now. Of a live one, only `kinds` are listed.
    pub fn load(&self, kinds: &[Kind], detail: Detail) -> anyhow::Result<Cluster> {
        let (api, runtime, view) = match &self.source {
            ClusterSource::Live(api, runtime) => (api, runtime, View::of(Cluster::new(detail))),
            ClusterSource::Files(paths) => return Ok(read_files(paths, detail)?),
        };
        let lists = runtime.block_on(with_progress(
            &view,
            join_all(
                kinds
                    .iter()
                    .map(|kind| cluster::list_into(api, *kind, detail, &view)),
            ),
        ));
        let mut forbidden = Vec::new();
        for (kind, error) in kinds
            .iter()
            .zip(lists)
            .filter_map(|(kind, listed)| Some((*kind, listed.err()?)))
        {
            if !matches!(error, ApiError::Forbidden(_)) {
                return Err(unlisted(api, kind, &error));
            }
            cluster::mark_forbidden(kind, &view);
            forbidden.push((kind, error));
        }
        if let Some((_, first)) = forbidden.first() {
            let resources = forbidden.iter().map(|(kind, _)| kind.resource()).join(", ");
            print_warning(first);
            print_warning(format_args!(
                "you need a ClusterRole with the verb list on {resources}; or give --cluster a snapshot from someone who has one"
            ));
        }
        let cluster = runtime.block_on(view.take());
        for key in cluster.unreadable() {
            print_warning(format_args!(
                "{} {} could not be read, and is left out",
                key.kind.name(),
                key.name
            ));
        }
        Ok(cluster)
    }
}

/// Only on a terminal, and only if it takes a while.
async fn with_progress<T>(view: &View, loading: impl Future<Output = T>) -> T {
    let show = |text: std::fmt::Arguments<'_>| {
        if io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r\x1b[K{text}");
        }
    };
    let ticking = async {
        loop {
            tokio::time::sleep(PROGRESS_PERIOD).await;
            let status = view.status();
            show(format_args!(
                "Reading the cluster: {} nodes, {} pods",
                status.nodes, status.pods
            ));
        }
    };
    let loaded = tokio::select! {
        loaded = loading => loaded,
        never = ticking => never,
    };
    show(format_args!(""));
    loaded
}

pub fn read_files(paths: &[PathBuf], detail: Detail) -> Result<Cluster, FileError> {
    let mut cluster = Cluster::new(detail);
    for path in paths {
        // Setting an object twice does no harm, so the usual way can start again from the top.
        if !path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() > LARGE_BYTES)
            || stream(path, &mut cluster).is_none()
        {
            each_object(std::slice::from_ref(path), |key, item| {
                cluster.set(&key, inputs::entry(&key, item, detail))
            })?;
        }
    }
    Ok(cluster)
}

fn stream(path: &Path, cluster: &mut Cluster) -> Option<()> {
    manifest::each_listed(path, |json| {
        let Ok(Header {
            api_version: Some(api_version),
            kind: Some(kind),
            metadata: Some(identity),
            items: None,
        }) = wire::decode(json)
        else {
            return None;
        };
        if let Some(key) =
            Kind::named(wire::group(&api_version), &kind).map(|kind| identity.key(kind, "default"))
        {
            cluster.set(
                &key,
                crate::cluster::decode::entry(&key, json, cluster.detail()).ok()?,
            );
        }
        Some(())
    })
}

/// Each object in the files that is of a kind which berth reads.
pub fn each_object(
    paths: &[PathBuf],
    mut each: impl FnMut(ObjectKey, &Item<'_>),
) -> Result<(), FileError> {
    each_item(paths, |item| {
        if let Some(key) = inputs::key(item, "default") {
            each(key, item);
        }
    })
}

pub fn each_item(paths: &[PathBuf], mut each: impl FnMut(&Item<'_>)) -> Result<(), FileError> {
    for source in Source::all(paths) {
        for document in source?.documents() {
            let mut failure = None;
            document.each_item(&mut |item| match item {
                Ok(item) => each(&item),
                Err(error) => drop(failure.get_or_insert(error)),
            });
            failure.map_or(Ok(()), Err)?;
        }
    }
    Ok(())
}

pub fn unlisted(api: &Api, kind: Kind, error: &ApiError) -> anyhow::Error {
    anyhow!(
        "cannot list the {} of {}: {error}; check the kubeconfig, or give --cluster FILE",
        kind.resource(),
        api.server
    )
}
