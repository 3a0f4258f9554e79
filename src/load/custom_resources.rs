//! The custom resources of a cluster that hold pod templates, for an audit or a snapshot.

use futures::{StreamExt, stream};
use serde_json::value::RawValue;

use super::{source::DEFAULT_NAMESPACE, stored};
use crate::{
    cluster::{Api, ApiError, WorkloadQuery},
    config::Config,
    model::{Workload, WorkloadKind},
    render::print_warning,
    wire::{self, Header, stored_workload},
    work::Limit,
};

/// One stored object of a custom kind.
pub struct CustomResource<'a> {
    pub kind: WorkloadKind,
    pub api_version: &'a str,
    pub json: &'a str,
}

impl<'a> CustomResource<'a> {
    /// `None` unless berth checks this kind, and it is a custom one.
    pub fn of(api_version: &'a str, kind: &str, json: &'a str, config: &Config) -> Option<Self> {
        let kind = config.workload_kind(wire::group(api_version), kind)?;
        matches!(kind, WorkloadKind::Custom(_)).then_some(Self {
            kind,
            api_version,
            json,
        })
    }

    /// The templates from which it may still make pods. If it cannot be read, this warns.
    pub fn workloads(&self) -> Vec<Workload> {
        let read =
            || stored_workload::custom_records(self.kind.clone(), self.json, DEFAULT_NAMESPACE);
        let why = match Limit::FULL.run(read) {
            Ok(Ok(workloads)) => return workloads,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it is too large".into(),
        };
        let name = wire::metadata_of(self.json).unwrap_or_default().name;
        print_warning(format_args!(
            "{} {name} is left out: {why}",
            self.kind.name()
        ));
        Vec::new()
    }
}

/// Visits those of every namespace. A kind that cannot be listed gets a warning, since no verdict
/// on anything else depends on it.
pub async fn for_each(api: &Api, config: &Config, mut visit: impl FnMut(&CustomResource<'_>)) {
    let list = async |kind| {
        let query = WorkloadQuery {
            kind,
            namespace: None,
            name: None,
            is_optional: true,
        };
        (api.get_workloads(&query).await, query.kind)
    };
    let mut lists = stream::iter(config.custom_kinds())
        .map(list)
        .buffered(stored::CONCURRENT_QUERIES);
    while let Some((listed, kind)) = lists.next().await {
        match listed {
            Ok(json) => visit_items(&kind, &json, &mut visit).unwrap_or_default(),
            Err(ApiError::NotFound) => {}
            Err(error) => stored::warn_of_unlisted(&kind, &error),
        }
    }
}

fn visit_items(
    kind: &WorkloadKind,
    list: &str,
    visit: &mut impl FnMut(&CustomResource<'_>),
) -> Option<()> {
    let list: Header<'_> = wire::decode(list).ok()?;
    let api_version = &list.api_version?;
    for item in wire::decode::<Vec<&RawValue>>(list.items?.get()).ok()? {
        visit(&CustomResource {
            kind: kind.clone(),
            api_version,
            json: item.get(),
        });
    }
    Some(())
}
