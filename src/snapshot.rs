//! The work of `berth snapshot`: the cluster's objects, cut down to the fields that berth reads.
//!
//! `cluster::decode` cuts each object down, and `render::snapshot` prints the result.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf};

use crate::{
    cluster::{self, Api, ApiError, ListEvent, decode},
    config::Config,
    load::{
        ClusterFlags, ClusterSource,
        cluster_config::{ClusterConfig, ConfigChoice},
        custom_resources::{self, CustomResource},
        own_namespace::{self, OwnNamespace, ValidatingWebhookConfiguration},
        roles,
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
pub fn take(flags: &ClusterFlags, config: Option<Config>) -> anyhow::Result<Vec<String>> {
    let mut snapshot = Snapshot::default();
    let mut config = ConfigChoice::new(config);
    let namespace_in_flag = flags.berth_namespace.clone();
    match flags.source()? {
        ClusterSource::Live(api, runtime) => {
            runtime.block_on(snapshot.add_live(&api, namespace_in_flag.as_deref(), &mut config))?;
        }
        ClusterSource::Files(paths) => snapshot.add_files(paths, &mut config)?,
    }
    config.announce();
    // The version and the configuration come first, because a reader needs them to decode the objects.
    snapshot.info.version = flags.pinned_version().or(snapshot.info.version);
    let mut items = Vec::from_iter(snapshot.info.into_json());
    items.extend(snapshot.objects.into_values());
    items.extend(snapshot.custom_resources.into_values());
    if let Some(namespace) = namespace_in_flag.or(snapshot.own_namespace) {
        let configuration = ValidatingWebhookConfiguration::recording(namespace);
        items.push(serde_json::to_string(&configuration)?);
    }
    Ok(items)
}

impl Snapshot {
    async fn add_live(
        &mut self,
        api: &Api,
        namespace_in_flag: Option<&str>,
        config: &mut ConfigChoice,
    ) -> anyhow::Result<()> {
        let namespace = OwnNamespace::of_live_cluster(api, namespace_in_flag).await;
        self.own_namespace = namespace.name().map(String::from);
        self.info = SnapshotInfo {
            version: cluster::server_version(api).await,
            taken_at: jiff::Timestamp::from_second(cluster::now()).ok(),
            config: ClusterConfig::of_live_cluster(api, &namespace).await,
        };
        config.adopt(&self.info.config);
        let config = config.get();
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
            Err(ApiError::Forbidden(reason)) if !kind.affects_verdicts() => {
                self.do_without(kind, &reason);
            }
            Err(error) => return Err(source::list_error(api, kind, &error)),
        }
        Ok(())
    }

    fn do_without(&mut self, kind: Kind, reason: &str) {
        let consequence = if kind.only_raises_doubt() {
            let key = ObjectKey::new(kind, "", "forbidden");
            self.mark_unreadable(&key, &format!("{}/v1", kind.group()));
            "verdicts on this snapshot allow for any"
        } else if kind.only_advises() {
            "check gives no warning from them on this snapshot"
        } else {
            "rank and audit will miss them in this snapshot"
        };
        let fix = roles::ask_for(roles::SNAPSHOT);
        print_warning(format_args!("{reason}; {consequence}; {fix}"));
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

    fn add_files(&mut self, paths: &[PathBuf], config: &mut ConfigChoice) -> Result<(), FileError> {
        source::for_each_item(paths, |item| self.add_item(item, config))
    }

    fn add_item(&mut self, item: &Item<'_>, config: &mut ConfigChoice) {
        if let Some(key) = source::object_key(item, DEFAULT_NAMESPACE) {
            if let Err(error) = self.add(&key, &item.api_version, item.json) {
                warn_of_unreadable(item.error(&error));
            }
        } else if let Some(info) = source::snapshot_info(item) {
            config.adopt(&info.config);
            self.info = info;
        } else if let Some(namespace) = own_namespace::in_object(&item.kind, item.json) {
            self.own_namespace = Some(namespace);
        } else if let Some(object) =
            CustomResource::of(&item.api_version, &item.kind, item.json, config.get())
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
