//! Builds the view of the cluster once, for the commands that answer and exit.

use std::{
    cell::OnceCell,
    convert::Infallible,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use clap::{Args, builder::NonEmptyStringValueParser};
use futures::future::join_all;
use itertools::Itertools;

use super::{
    custom_resources::{self, CustomResource},
    own_namespace::{self, NamespaceLookup},
    source::{self, ClusterFiles, ClusterSource, SourceFlags},
};
use crate::{
    cluster::{self, Api, ApiError, View, WorkloadQuery, decode},
    config::Config,
    index::Cluster,
    model::{Kind, KubeVersion, ObjectKey, Owner, ViewDetail, WorkloadKind},
    render::print_warning,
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
    berth_namespace: Option<String>,
}

/// Loads the cluster from its source, and learns on the way where berth runs.
pub struct ClusterLoader<'a> {
    pub source: ClusterSource<'a>,
    /// Set by `--kube-version`.
    pub pinned_version: Option<KubeVersion>,
    /// Set by `--berth-namespace`, or else by [`Self::load`] if the cluster tells.
    own_namespace: OnceCell<String>,
}

impl ClusterFlags {
    /// Whether the user named a live cluster, and did not leave it to the usual kubeconfig.
    pub fn names_live_cluster(&self) -> bool {
        self.source.names_live_cluster()
    }

    /// Reads the kubeconfig, and nothing else yet.
    pub fn open(&self) -> anyhow::Result<ClusterLoader<'_>> {
        let mut loader = ClusterLoader::new(self.source.open()?);
        loader.pinned_version = self.source.version.kube_version;
        loader.learn_own_namespace(self.berth_namespace.clone());
        Ok(loader)
    }
}

impl<'a> ClusterLoader<'a> {
    fn new(source: ClusterSource<'a>) -> Self {
        Self {
            source,
            pinned_version: None,
            own_namespace: OnceCell::new(),
        }
    }

    /// A loader of an empty cluster.
    pub fn without_cluster() -> Self {
        Self::new(ClusterSource::Files(&[]))
    }

    /// The namespace in which berth runs, which the webhook exempts. Call it after [`Self::load`].
    pub fn own_namespace(&self) -> &str {
        self.known_own_namespace().unwrap_or(own_namespace::DEFAULT)
    }

    /// berth's namespace, or `None` if neither the flag nor the cluster gave one.
    pub fn known_own_namespace(&self) -> Option<&str> {
        self.own_namespace.get().map(String::as_str)
    }

    /// The first answer stands, so the flag overrides the cluster.
    fn learn_own_namespace(&self, namespace: Option<String>) {
        if let Some(namespace) = namespace {
            let _ = self.own_namespace.set(namespace);
        }
    }

    /// The cluster as it is now. Of a live one, only `kinds` are listed.
    pub fn load(
        &self,
        kinds: &[Kind],
        detail: ViewDetail,
        config: &Config,
    ) -> anyhow::Result<Cluster> {
        match &self.source {
            ClusterSource::Files(paths) => {
                let files = ClusterFiles::read(paths, detail, self.pinned_version, config)?;
                self.learn_own_namespace(files.own_namespace);
                Ok(files.cluster)
            }
            ClusterSource::Live(api, runtime) => {
                let mut cluster = runtime.block_on(self.load_live(api, kinds, detail))?;
                if let Some(records) = &mut cluster.records {
                    let add = |object: &CustomResource<'_>| records.set_custom(object.workloads());
                    runtime.block_on(custom_resources::for_each(api, config, add));
                }
                Ok(cluster)
            }
        }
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

    async fn load_live(
        &self,
        api: &Api,
        kinds: &[Kind],
        detail: ViewDetail,
    ) -> anyhow::Result<Cluster> {
        let empty = Cluster::new(detail).with_version(self.pinned_version);
        if self.known_own_namespace().is_some() {
            return list_cluster(api, kinds, empty).await;
        }
        let lookup = NamespaceLookup::start(api);
        let cluster = list_cluster(api, kinds, empty).await?;
        self.learn_own_namespace(lookup.finish().await);
        Ok(cluster)
    }
}

/// Lists all the kinds at once. A kind that the user may not list leaves the view incomplete,
/// which verdicts allow for. Any other failure is an error.
async fn list_cluster(api: &Api, kinds: &[Kind], empty: Cluster) -> anyhow::Result<Cluster> {
    let detail = empty.detail();
    let view = View::new(empty);
    view.refresh_version(api).await;
    let lists = kinds
        .iter()
        .map(|kind| cluster::list_into(api, *kind, detail, &view));
    let results = with_progress(&view, join_all(lists)).await;

    let mut forbidden = Vec::new();
    for (kind, result) in kinds.iter().copied().zip(results) {
        match result {
            Ok(_) => {}
            Err(error @ ApiError::Forbidden(_)) => {
                cluster::mark_forbidden(kind, &view);
                // A verdict that depends on such a kind says so itself, and advice is optional.
                if !kind.only_raises_doubt() && !kind.only_advises() {
                    forbidden.push((kind, error));
                }
            }
            Err(error) => return Err(source::list_error(api, kind, &error)),
        }
    }
    warn_of_forbidden_kinds(&forbidden);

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

fn warn_of_forbidden_kinds(forbidden: &[(Kind, ApiError)]) {
    let Some((_, first_error)) = forbidden.first() else {
        return;
    };
    let resources = forbidden.iter().map(|(kind, _)| kind.resource()).join(", ");
    print_warning(first_error);
    print_warning(format_args!(
        "you need a ClusterRole with the verb list on {resources}; \
         or give --cluster a snapshot from someone who has one"
    ));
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

fn replace_status_line(text: &str) {
    const CLEAR_LINE: &str = "\r\x1b[K";
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "{CLEAR_LINE}{text}");
    }
}
