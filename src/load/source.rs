//! Where a command gets its cluster: the API server, or files.

use std::{
    path::{Path, PathBuf},
    slice,
};

use anyhow::anyhow;
use clap::Args;
use tokio::runtime::Runtime;

use super::{
    cluster_config::ConfigChoice, connect_flags::ConnectFlags, custom_resources::CustomResource,
    own_namespace, roles, snapshot_info::SnapshotInfo,
};
use crate::{
    cluster::{self, Api, ApiError, decode},
    diagnostic::{Code, Diagnostic, FieldPath, Fix},
    index::{Cluster, ReadTime},
    manifest::{self, FileError, Item, Source},
    model::{DecodeOptions, Kind, KubeVersion, Object, ObjectKey, ViewDetail, ViewEntry},
    render::print_warning,
    wire::{self, Header},
};

/// The namespace of an object in a `--cluster` file that names none.
pub const DEFAULT_NAMESPACE: &str = "default";
/// A smaller file is not worth streaming.
const LARGE_FILE_BYTES: u64 = 1 << 20;

/// The flags that choose a [`ClusterSource`].
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct SourceFlags {
    /// Read the cluster from files or folders of Kubernetes objects, in place of the live one;
    /// repeat for more
    #[arg(long = "cluster", value_name = "FILE", conflicts_with = "ConnectFlags")]
    cluster_files: Vec<PathBuf>,

    #[command(flatten)]
    connect: ConnectFlags,

    #[command(flatten)]
    pub version: VersionFlag,
}

/// `--kube-version`.
#[derive(Args)]
pub struct VersionFlag {
    /// Follow the rules of this Kubernetes version, such as 1.33, in place of the cluster's own
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    pub kube_version: Option<KubeVersion>,
}

/// YAML reads an unquoted 1.30 as 1.3, which must not pass for a version.
fn parse_version(text: &str) -> Result<KubeVersion, String> {
    let version: KubeVersion = text.parse()?;
    if version.without_patch() < KubeVersion::OLDEST {
        return Err(format!(
            "the oldest version that berth knows is {}",
            KubeVersion::OLDEST
        ));
    }
    Ok(version)
}

/// Where the cluster's objects come from.
pub enum ClusterSource<'a> {
    /// The API server. Its client works only within this runtime.
    Live(Api, Runtime),
    /// The files and folders that `--cluster` names.
    Files(&'a [PathBuf]),
}

impl SourceFlags {
    /// Whether the user named a live cluster, and did not leave it to the usual kubeconfig.
    pub fn names_live_cluster(&self) -> bool {
        self.connect.names_cluster()
    }

    /// Reads the kubeconfig, and nothing else yet.
    pub fn open(&self) -> anyhow::Result<ClusterSource<'_>> {
        if !self.cluster_files.is_empty() {
            return Ok(ClusterSource::Files(&self.cluster_files));
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let api = runtime.block_on(cluster::connect(self.connect.options()))?;
        Ok(ClusterSource::Live(api, runtime))
    }
}

impl ClusterSource<'_> {
    /// The namespace that kubectl would use without `-n`.
    pub fn default_namespace(&self) -> &str {
        match self {
            Self::Live(api, _) => api.default_namespace(),
            Self::Files(_) => DEFAULT_NAMESPACE,
        }
    }
}

/// What `--cluster` files hold.
pub(super) struct ClusterFiles<'a> {
    /// A snapshot's own replaces the defaults as soon as it is read, which is before any object.
    config: &'a mut ConfigChoice,
    pub cluster: Cluster,
    /// Present if berth's webhook configuration is among the objects.
    pub own_namespace: Option<String>,
}

/// The view of the cluster that these files and folders describe.
pub fn read_files(
    paths: &[PathBuf],
    detail: ViewDetail,
    version: Option<KubeVersion>,
) -> Result<Cluster, FileError> {
    Ok(ClusterFiles::read(paths, detail, version, &mut ConfigChoice::new(None))?.cluster)
}

impl<'a> ClusterFiles<'a> {
    pub fn read(
        paths: &[PathBuf],
        detail: ViewDetail,
        version: Option<KubeVersion>,
        config: &'a mut ConfigChoice,
    ) -> Result<Self, FileError> {
        let mut files = Self {
            config,
            cluster: Cluster::new(detail).with_version(version),
            own_namespace: None,
        };
        files.cluster.read_time = ReadTime::Unknown;
        for path in paths {
            if is_large_file(path) && files.stream(path).is_some() {
                continue;
            }
            // Setting an object twice does no harm, so it is safe to start again from the top
            // after streaming gave up.
            for_each_item(slice::from_ref(path), |item| files.add_item(item))?;
        }
        Ok(files)
    }

    fn add_item(&mut self, item: &Item<'_>) {
        if let Some(key) = object_key(item, DEFAULT_NAMESPACE) {
            let entry = decode_entry(&key, item, self.cluster.decode_options());
            self.cluster.set(&key, entry);
        } else if let Some(info) = snapshot_info(item) {
            info.apply_to(&mut self.cluster, self.config);
        } else if let Some(namespace) = own_namespace::in_object(&item.kind, item.json) {
            self.own_namespace = Some(namespace);
        } else if let Some(meant) = Kind::did_you_mean(item.group(), &item.kind) {
            print_warning(misspelt_type(item, meant));
        } else {
            self.add_custom(&item.api_version, &item.kind, item.json);
        }
    }

    fn add_custom(&mut self, api_version: &str, kind: &str, json: &str) {
        if let Some(records) = &mut self.cluster.records
            && let Some(object) = CustomResource::of(api_version, kind, json, self.config.get())
        {
            records.set_custom(object.workloads());
        }
    }

    /// Reads a large List one item at a time. `None` means that it gave up.
    fn stream(&mut self, path: &Path) -> Option<()> {
        manifest::each_listed(path, |json| self.add_streamed(json))
    }

    /// Gives up on anything but a plain, valid object, because streaming cannot give the line of
    /// a problem.
    fn add_streamed(&mut self, json: &str) -> Option<()> {
        let Ok(Header {
            api_version: Some(api_version),
            kind: Some(kind_name),
            metadata: Some(identity),
            items: None,
        }) = wire::decode(json)
        else {
            return None;
        };
        let group = wire::group(&api_version);
        if let Some(kind) = Kind::named(group, &kind_name) {
            let key = identity.key(kind, DEFAULT_NAMESPACE);
            let entry = decode::entry(&key, json, self.cluster.decode_options()).ok()?;
            self.cluster.set(&key, entry);
        } else if SnapshotInfo::is_item(&api_version, &kind_name) {
            SnapshotInfo::decode(json)
                .ok()?
                .apply_to(&mut self.cluster, self.config);
        } else if let Some(namespace) = own_namespace::in_object(&kind_name, json) {
            self.own_namespace = Some(namespace);
        } else if Kind::did_you_mean(group, &kind_name).is_some() {
            return None;
        } else {
            self.add_custom(&api_version, &kind_name, json);
        }
        Some(())
    }
}

/// The warning for an object that would have been in the view, but for its kind or its API group.
pub(super) fn misspelt_type(item: &Item<'_>, meant: Kind) -> FileError {
    let (field, suggestion) = match meant.group() {
        _ if item.kind != meant.name() => ("kind", meant.name().to_owned()),
        "" => ("apiVersion", "v1".to_owned()),
        group => ("apiVersion", format!("the API group {group}")),
    };
    let message = format!(
        "Kubernetes has no {} in {}, so it is left out",
        item.kind, item.api_version
    );
    item.located(
        Diagnostic::error(Code::File, message)
            .at(FieldPath::of(field))
            .with_fix(Fix::DidYouMean(suggestion)),
    )
}

fn is_large_file(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.len() > LARGE_FILE_BYTES)
}

/// Visits each object in the files, and stops after the first document that has an error.
pub fn for_each_item(paths: &[PathBuf], mut visit: impl FnMut(&Item<'_>)) -> Result<(), FileError> {
    for source in Source::all(paths) {
        for document in source?.documents() {
            let mut first_error = None;
            document.each_item(&mut |item| match item {
                Ok(item) => visit(&item),
                Err(error) => {
                    first_error.get_or_insert(error);
                }
            });
            if let Some(error) = first_error {
                return Err(error);
            }
        }
    }
    Ok(())
}

/// The object's key in the view, or `None` for a kind that is no part of the view.
pub fn object_key(item: &Item<'_>, default_namespace: &str) -> Option<ObjectKey> {
    let kind = Kind::named(item.group(), &item.kind)?;
    Some(item.identity.key(kind, default_namespace))
}

/// Decodes an object for the view. If that fails, it warns, and marks the object as unreadable.
pub(super) fn decode_entry(key: &ObjectKey, item: &Item<'_>, options: DecodeOptions) -> ViewEntry {
    match decode::entry(key, item.json, options) {
        Ok(entry) => entry,
        Err(error) => {
            print_warning(format_args!("{}; it is left out", item.error(&error)));
            Object::Unreadable.into()
        }
    }
}

/// What the item records, if it is a snapshot's own. If it cannot be read, this warns.
pub fn snapshot_info(item: &Item<'_>) -> Option<SnapshotInfo> {
    if !SnapshotInfo::is_item(&item.api_version, &item.kind) {
        return None;
    }
    let warn = |error: &_| print_warning(format_args!("{}; it is left out", item.error(error)));
    SnapshotInfo::decode(item.json).inspect_err(warn).ok()
}

/// The error for a kind that the API server did not list.
pub fn list_error(api: &Api, kind: Kind, error: &ApiError) -> anyhow::Error {
    if let ApiError::Forbidden(reason) = error {
        return anyhow!("{reason}; {}", roles::ask_for(roles::SNAPSHOT));
    }
    anyhow!(
        "cannot list the {} of {}: {error}; check the kubeconfig, or give --cluster FILE",
        kind.resource(),
        api.server
    )
}
