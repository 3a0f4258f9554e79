//! Builds the view of the cluster once, for the commands that answer and exit.

use std::{cell::Cell, convert::Infallible, time::Duration};

use clap::{Args, builder::NonEmptyStringValueParser};
use futures::future::join_all;

use super::{
    cluster_config::{ClusterConfig, ConfigChoice},
    custom_resources::{self, CustomResource},
    own_namespace::{self, OwnNamespace},
    roles,
    source::{self, ClusterFiles, ClusterSource, SourceFlags},
};
use crate::{
    cluster::{self, Api, ApiError, View, WorkloadQuery, decode},
    config::Config,
    index::Cluster,
    model::{Kind, KubeVersion, ObjectKey, Owner, ViewDetail, WorkloadKind},
    render::{print_warning, replace_status_line},
};

const PROGRESS_PERIOD: Duration = Duration::from_millis(250);

/// The flags that make a [`ClusterLoader`].
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    #[command(flatten)]
    source: SourceFlags,

    /// The namespace that berth runs in, where nothing is denied for fit; without it, the one in
    /// berth's webhook configuration, or else berth
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub berth_namespace: Option<String>,
}

/// Loads the cluster from its source, and knows where berth runs there, and with what configuration.
pub struct ClusterLoader<'a> {
    pub source: ClusterSource<'a>,
    pub config: ConfigChoice,
    own_namespace: Option<String>,
    /// What the files hold. For a live cluster it is empty, and only has the settings for the view.
    opened: Cell<Cluster>,
}

impl ClusterFlags {
    /// Whether the user named a live cluster, and did not leave it to the usual kubeconfig.
    pub fn names_live_cluster(&self) -> bool {
        self.source.names_live_cluster()
    }

    pub fn pinned_version(&self) -> Option<KubeVersion> {
        self.source.version.kube_version
    }

    /// Reads the kubeconfig, and nothing else yet.
    pub fn source(&self) -> anyhow::Result<ClusterSource<'_>> {
        self.source.open()
    }

    /// Finds the configuration, unless `config` is the one that `--config` gave.
    pub fn open(
        &self,
        config: Option<Config>,
        detail: ViewDetail,
    ) -> anyhow::Result<ClusterLoader<'_>> {
        self.open_source(self.source()?, config, detail)
    }

    /// Files are read whole at once, since a pipe can be read only once.
    pub fn open_source<'a>(
        &self,
        source: ClusterSource<'a>,
        config: Option<Config>,
        detail: ViewDetail,
    ) -> anyhow::Result<ClusterLoader<'a>> {
        let mut config = ConfigChoice::new(config);
        let (opened, own_namespace) = match &source {
            ClusterSource::Files(paths) => {
                let files = ClusterFiles::read(paths, detail, self.pinned_version(), &mut config)?;
                (
                    files.cluster,
                    self.berth_namespace.clone().or(files.own_namespace),
                )
            }
            ClusterSource::Live(api, runtime) => {
                let flag = self.berth_namespace.as_deref();
                let namespace = runtime.block_on(OwnNamespace::of_live_cluster(api, flag));
                if !config.is_from_flag() {
                    config
                        .adopt(&runtime.block_on(ClusterConfig::of_live_cluster(api, &namespace)));
                }
                let empty = Cluster::new(detail).with_version(self.pinned_version());
                (empty, namespace.name().map(String::from))
            }
        };
        Ok(ClusterLoader {
            source,
            config,
            own_namespace,
            opened: Cell::new(opened),
        })
    }
}

impl ClusterLoader<'_> {
    /// The namespace in which berth runs, which the webhook exempts.
    pub fn own_namespace(&self) -> &str {
        self.own_namespace
            .as_deref()
            .unwrap_or(own_namespace::DEFAULT)
    }

    /// The cluster as it is now. Of a live one, only `kinds` are listed. Call it once.
    pub fn load(&self, kinds: &[Kind]) -> anyhow::Result<Cluster> {
        let mut cluster = self.opened.take();
        if let ClusterSource::Live(api, runtime) = &self.source {
            cluster = runtime.block_on(list_cluster(api, kinds, cluster))?;
            if let Some(records) = &mut cluster.records {
                let add = |object: &CustomResource<'_>| records.set_custom(object.workloads());
                runtime.block_on(custom_resources::for_each(api, self.config.get(), add));
            }
        }
        // Where the cluster cannot be reached at all, that error is enough.
        self.config.announce();
        Ok(cluster)
    }

    /// Adds a controller to the view of a live cluster, if the user may read it. Files hold
    /// theirs already.
    pub fn add_controller(&self, cluster: &mut Cluster, namespace: &str, controller: &Owner) {
        let ClusterSource::Live(api, runtime) = &self.source else {
            return;
        };
        let Some(kind) = Kind::named("apps", &controller.kind) else {
            return;
        };
        let Some(workload_kind) = WorkloadKind::built_in(kind.group(), kind.name()) else {
            return;
        };
        let query = WorkloadQuery {
            kind: workload_kind,
            namespace: Some(namespace.into()),
            name: Some(controller.name.to_string()),
            is_optional: true,
        };
        let key = ObjectKey::new(kind, namespace, controller.name.clone());
        if let Ok(json) = runtime.block_on(api.get_workloads(&query))
            && let Ok(entry) = decode::entry(&key, &json, cluster.decode_options())
        {
            cluster.set(&key, entry);
        }
    }
}

/// Lists all the kinds at once. A kind that the user may not list leaves the view incomplete,
/// which verdicts allow for. Any other failure is an error.
async fn list_cluster(api: &Api, kinds: &[Kind], empty: Cluster) -> anyhow::Result<Cluster> {
    let view = View::new(empty);
    view.refresh_version(api).await;
    let lists = kinds
        .iter()
        .map(|kind| cluster::list_into(api, *kind, &view));
    let results = with_progress(&view, join_all(lists)).await;

    let mut forbidden = Vec::new();
    for (kind, result) in kinds.iter().copied().zip(results) {
        match result {
            Ok(_) => {}
            Err(error @ ApiError::Forbidden(_)) => {
                cluster::mark_forbidden(kind, &view);
                if !kind.only_advises() {
                    forbidden.push((kind, error));
                }
            }
            Err(error) => return Err(source::list_error(api, kind, &error)),
        }
    }
    roles::warn_of_forbidden_kinds(&forbidden, kinds);

    let cluster = view.take().await;
    for key in cluster.unreadable() {
        print_warning(format_args!(
            "{} {} could not be read, and is left out",
            key.kind.name(),
            key.name
        ));
    }
    Ok(cluster)
}

/// Shows a count of what has been read, on a terminal, if `loading` takes a while.
async fn with_progress<T>(view: &View, loading: impl Future<Output = T>) -> T {
    let loaded = tokio::select! {
        loaded = loading => loaded,
        never = show_progress(view) => match never {},
    };
    replace_status_line("");
    loaded
}

async fn show_progress(view: &View) -> Infallible {
    loop {
        tokio::time::sleep(PROGRESS_PERIOD).await;
        let status = view.status();
        replace_status_line(&format!(
            "Reading the cluster: {} nodes, {} pods",
            status.nodes, status.pods
        ));
    }
}
