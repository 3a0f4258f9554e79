//! The work of `berth snapshot`: the cluster's objects, cut down to the fields that berth reads.
//!
//! `cluster::decode` cuts each object down, and `render::snapshot` prints the result.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf};

use crate::{
    cluster::{self, Api, ApiError, ListEvent, decode},
    config::Config,
    load::{
        ClusterLoader, ClusterSource,
        custom_resources::{self, CustomResource},
        own_namespace::{self, NamespaceLookup, ValidatingWebhookConfiguration},
        snapshot_info::SnapshotInfo,
        source::{self, DEFAULT_NAMESPACE},
    },
    manifest::{FileError, Item},
    model::{Kind, Name, ObjectKey, Workload, WorkloadKind},
    render::print_warning,
    wire::{DecodeError, custom_workload},
};

#[derive(Default)]
struct Snapshot {
    /// Each object as JSON. The order of the keys makes two snapshots easy to compare.
    objects: BTreeMap<ObjectKey, String>,
    /// The same for the custom resources that hold pod templates, by API, kind, namespace and name.
    custom_resources: BTreeMap<[Name; 4], String>,
    /// The namespace in which berth runs, if the cluster tells.
    own_namespace: Option<String>,
    info: SnapshotInfo,
}

/// The items of a snapshot, each as JSON.
pub fn take(loader: &ClusterLoader<'_>, config: &Config) -> anyhow::Result<Vec<String>> {
    let mut snapshot = Snapshot::default();
    match &loader.source {
        ClusterSource::Live(api, runtime) => runtime.block_on(snapshot.add_live(api, config))?,
        ClusterSource::Files(paths) => snapshot.add_files(paths, config)?,
    }

    // The version comes first, because a reader needs it to decode the pods.
    snapshot.info.version = loader.pinned_version.or(snapshot.info.version);
    let mut items = Vec::from_iter(snapshot.info.to_json());
    items.extend(snapshot.objects.into_values());
    items.extend(snapshot.custom_resources.into_values());
    let namespace_in_flag = loader.known_own_namespace().map(String::from);
    if let Some(namespace) = namespace_in_flag.or(snapshot.own_namespace) {
        let configuration = ValidatingWebhookConfiguration::recording(namespace);
        items.push(serde_json::to_string(&configuration)?);
    }
    Ok(items)
}

impl Snapshot {
    async fn add_live(&mut self, api: &Api, config: &Config) -> anyhow::Result<()> {
        let lookup = NamespaceLookup::start(api);
        self.info = SnapshotInfo {
            version: cluster::server_version(api).await,
            taken_at: jiff::Timestamp::from_second(cluster::now()).ok(),
        };
        for kind in cluster::kinds(config) {
            self.add_kind(api, kind).await?;
        }
        // Only the commands read the other kinds.
        for kind in Kind::ALL.iter().copied() {
            if !kind.is_watched() {
                self.add_kind(api, kind).await?;
            }
        }
        custom_resources::for_each(api, config, |object| self.add_custom(object)).await;
        self.own_namespace = lookup.finish().await;
        Ok(())
    }

    /// A list that bears on verdicts must not fail, because a snapshot without it would deny
    /// what can run.
    async fn add_kind(&mut self, api: &Api, kind: Kind) -> anyhow::Result<()> {
        let listing = api.list(kind, |api_version, listed| match listed {
            // A list starts again if it expires halfway.
            ListEvent::Start => self.objects.retain(|key, _| key.kind != kind),
            ListEvent::Item(json) => self.add_listed(kind, api_version, json),
        });
        match listing.await {
            // The definition is the sign of Karpenter, which counts even if it has no pool yet.
            Ok(Some(_)) if kind == Kind::NodePool => self.add_karpenter_definition(),
            Ok(_) => {}
            Err(ApiError::Forbidden(reason)) if kind.only_raises_doubt() => {
                print_warning(format_args!(
                    "{reason}; verdicts on this snapshot allow for any"
                ));
                self.mark_unreadable(
                    &ObjectKey::new(kind, "", "forbidden"),
                    &format!("{}/v1", kind.group()),
                );
            }
            Err(ApiError::Forbidden(reason)) if kind.only_advises() => {
                print_warning(format_args!(
                    "{reason}; check gives no warning from them on this snapshot"
                ));
            }
            Err(ApiError::Forbidden(reason)) if !kind.affects_verdicts() => {
                print_warning(format_args!(
                    "{reason}; rank and audit will miss them in this snapshot"
                ));
            }
            Err(error) => return Err(source::list_error(api, kind, &error)),
        }
        Ok(())
    }

    fn add_listed(&mut self, kind: Kind, api_version: &str, json: &str) {
        let Some(key) = cluster::key_of(kind, json) else {
            return;
        };
        if let Err(error) = self.add(&key, api_version, json) {
            warn_of_unreadable(format_args!("{} {}: {error}", kind.name(), key.name));
        }
    }

    fn add_karpenter_definition(&mut self) {
        let (key, json) = decode::karpenter_definition();
        if let Err(error) = self.add(&key, "apiextensions.k8s.io/v1", json) {
            warn_of_unreadable(error);
        }
    }

    fn add_files(&mut self, paths: &[PathBuf], config: &Config) -> Result<(), FileError> {
        source::for_each_item(paths, |item| self.add_item(item, config))
    }

    fn add_item(&mut self, item: &Item<'_>, config: &Config) {
        if let Some(key) = source::object_key(item, DEFAULT_NAMESPACE) {
            if let Err(error) = self.add(&key, &item.api_version, item.json) {
                warn_of_unreadable(item.error(&error));
            }
        } else if let Some(info) = source::snapshot_info(item) {
            self.info = info;
        } else if let Some(namespace) = own_namespace::in_object(&item.kind, item.json) {
            self.own_namespace = Some(namespace);
        } else if let Some(object) =
            CustomResource::of(&item.api_version, &item.kind, item.json, config)
        {
            self.add_custom(&object);
        }
    }

    fn add_custom(&mut self, object: &CustomResource<'_>) {
        if let WorkloadKind::Custom(kind) = &object.kind
            && let Some(Workload { metadata, .. }) = object.workloads().first()
            && let Ok(mut trimmed) = custom_workload::trimmed(kind, object.json)
        {
            trimmed["apiVersion"] = object.api_version.into();
            trimmed["kind"] = kind.kind.as_str().into();
            let key = [&kind.group, &kind.kind, &metadata.namespace, &metadata.name];
            self.custom_resources
                .insert(key.map(Name::clone), trimmed.to_string());
        }
    }

    /// An object that cannot be decoded is kept as a marker, so that verdicts on the snapshot
    /// still know that the view is incomplete.
    fn add(&mut self, key: &ObjectKey, api_version: &str, json: &str) -> Result<(), DecodeError> {
        match decode::for_snapshot(key, api_version, json) {
            Ok(Some(object)) => self.objects.insert(key.clone(), object.to_string()),
            Ok(None) => self.objects.remove(key),
            Err(error) => {
                self.mark_unreadable(key, api_version);
                return Err(error);
            }
        };
        Ok(())
    }

    fn mark_unreadable(&mut self, key: &ObjectKey, api_version: &str) {
        let marker = decode::unreadable(key, api_version);
        self.objects.insert(key.clone(), marker.to_string());
    }
}

fn warn_of_unreadable(problem: impl Display) {
    print_warning(format_args!("{problem}; it is marked as unreadable"));
}
